//! Time and memory of whole processes.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The executable under test.
pub fn ours() -> Command {
    Command::new(env!("CARGO_BIN_EXE_dwarf-parser-check"))
}

/// Standard output of a run that must succeed.
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// From start to exit, with standard output sent to `sink`.
pub fn seconds(mut command: Command, sink: impl Into<Stdio>) -> f64 {
    command.stdout(sink).stderr(Stdio::null());
    timed(|| assert!(command.status().unwrap().success(), "{command:?}"))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median for each of `sides`. They take turns, so that a busy moment costs all of them alike.
pub fn in_turns<T, const N: usize>(rounds: usize, sides: &[T; N], mut measure: impl FnMut(&T) -> f64) -> [f64; N] {
    let all: Vec<[f64; N]> = (0..rounds).map(|_| sides.each_ref().map(&mut measure)).collect();
    std::array::from_fn(|side| median(all.iter().map(|round| round[side]).collect()))
}

/// What is resident of a process's heap and stacks, by its name in `/proc`.
pub const HEAP: &str = "RssAnon:";
/// The same with the files that it maps.
pub const RESIDENT: &str = "VmRSS:";

/// The most bytes of that kind which a process holds during `work`.
pub fn peak(kind: &str, process: u32, work: impl FnOnce()) -> f64 {
    let sample = || {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.split_once(kind)?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let is_done = AtomicBool::new(false);
    let watch = || {
        let samples = std::iter::repeat_with(sample).inspect(|_| std::thread::sleep(Duration::from_micros(200)));
        samples
            .take_while(|_| !is_done.load(Ordering::Relaxed))
            .flatten()
            .max()
            .expect("the process ended before it was sampled")
    };
    std::thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        worked.unwrap();
        watcher.join().unwrap() as f64 * 1024.0
    })
}

pub fn peak_of(kind: &str, mut command: Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    peak(kind, child.id(), || assert!(child.wait().unwrap().success(), "{command:?}"))
}
