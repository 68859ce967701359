//! Asks one line at a time through pipes, and reads each reply before it asks again.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{BINARY, TESTDATA, command};

const MISS: [&str; 2] = ["??", "??:0:0"];
/// At `Gemm+0x398`, without folders. The DWARF lacks the second frame.
const GEMM_CHAIN: [&str; 8] = [
    "fma",
    "math_functions.inc:163:1",
    "accumulate",
    "numerics.hpp:8:10",
    "lambda in run",
    "gemm.cpp:12:13",
    "Gemm",
    "kernel_launch_helper.hpp:115:5",
];

struct Conversation {
    child: Child,
    lines: Receiver<String>,
}

impl Conversation {
    fn start(flags: &[&str]) -> Self {
        let mut command = command(BINARY, flags);
        command.arg("--basenames").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { child, lines }
    }

    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn next_line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(60)).expect("the reply was held back")
    }

    /// For the LLVM style.
    fn next_reply(&self) -> Vec<String> {
        std::iter::repeat_with(|| self.next_line()).take_while(|line| !line.is_empty()).collect()
    }

    fn ask(&mut self, line: &str) -> Vec<String> {
        self.send(&format!("{line}\n"));
        self.next_reply()
    }

    fn ask_json(&mut self, line: &str) -> Value {
        self.send(&format!("{line}\n"));
        serde_json::from_str(&self.next_line()).unwrap()
    }

    /// Returns the warnings.
    fn end(self) -> String {
        let output = self.child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}

fn run(args: &[&str]) -> Output {
    command(BINARY, args).output().unwrap()
}

#[test]
fn each_form_of_a_line_is_answered_as_it_arrives() {
    let mut symbolizer = Conversation::start(&["--obj=gemm-bmg.so"]);
    for line in [
        "\u{feff}_ZTS4Gemm+0x398",
        "Gemm+920",
        "  Gemm + 0X39A\r",
        "typeinfo name for Gemm+0x398",
        "gemm.cpp:9+0x398",
        "Gemm (gemm.cpp:9)+0x398",
        "0x120398",
        "CODE Gemm+0x398",
        "gemm-bmg.zebin.zst\tGemm+0x398",
        "CODE \"gemm-bmg-loaded.zebin\" 0xffff8000ffbe0d98",
        "FILE:gemm-bmg-loaded.zebin 0x8000ffbe0d98",
    ] {
        assert_eq!(symbolizer.ask(line), GEMM_CHAIN, "{line}");
    }
    symbolizer.send("Gemm+0x398\nGemm+0x3");
    assert_eq!(symbolizer.next_reply(), GEMM_CHAIN);
    assert_eq!(symbolizer.ask("98"), GEMM_CHAIN);
    assert_eq!(symbolizer.end(), "");
}

#[test]
fn a_miss_gets_question_marks_and_its_cause_is_said_once() {
    let mut symbolizer = Conversation::start(&[]);
    let causes = [
        ("gemm-bmg.so Gem_m+0", "no kernel is named `Gem_m`"),
        ("gemm-bmg.so Gemm+0398", "`0398` is not an address"),
        ("absent.so Gemm+0", "absent.so"),
        ("gemm-jit.so Gemm+0", "only SPIR-V"),
        ("gemm-release.so Gemm+0", "no debug info"),
        ("basic-fat.ar saxpy+0", "choose one with --device or --image"),
        ("basic-fat.ar 0x100000", "ask for KERNEL+OFFSET"),
        ("DATA gemm-bmg.so 0", "only CODE"),
        ("0x398", "name the module"),
        ("", "no address"),
    ];
    let silent = ["gemm-bmg.so Gemm+0x100000", "gemm-bmg.so 0x398"];
    for line in causes.iter().chain(&causes).map(|(line, _)| *line).chain(silent) {
        assert_eq!(symbolizer.ask(line), MISS, "{line}");
    }
    assert_eq!(symbolizer.ask("gemm-bmg.so Gemm+0x398"), GEMM_CHAIN);
    let warnings = symbolizer.end();
    assert_eq!(warnings.lines().count(), causes.len(), "{warnings}");
    for (warning, (_, cause)) in warnings.lines().zip(causes) {
        assert!(warning.contains(cause), "{warning}");
    }
}

#[test]
fn warnings_that_nobody_reads_do_not_stop_it() {
    let mut symbolizer = Conversation::start(&["--obj=basic-bmg.zebin"]);
    for number in 0..2000 {
        assert_eq!(symbolizer.ask(&format!("absent{number}+0")), MISS);
    }
    assert!(symbolizer.end().ends_with("further warnings are left out\n"));
}

#[test]
fn a_module_stays_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my app.so");
    fs::copy(format!("{TESTDATA}/modules/gemm-bmg.so"), &path).unwrap();
    let mut symbolizer = Conversation::start(&["--output-style=JSON"]);
    let ask = |place: &str| format!("'{}' {place}", path.display());
    assert_eq!(symbolizer.ask_json(&ask("Gemm+0x398"))["Symbol"][1]["Line"], 8);
    fs::remove_file(&path).unwrap();
    assert_eq!(symbolizer.ask_json(&ask("Activate+0x9b0"))["ModuleName"], json!(path));
    assert!(symbolizer.ask_json("absent.so 0")["Error"]["Message"].as_str().unwrap().contains("absent.so"));
    symbolizer.end();
}

#[test]
fn flags_choose_the_device_and_turn_recovery_off() {
    let lines = |args: &[&str]| Vec::from_iter(run(args).stdout.lines().map(Result::unwrap));
    for (device, position) in [("--device=bmg", GEMM_CHAIN[1]), ("--device=pvc", "gemm.cpp:11:23")] {
        assert_eq!(lines(&["-se", "gemm-fat-compressed.so", device, "Gemm+0x398"])[1], position);
    }
    assert_eq!(lines(&["-se", "gemm-bmg.so", "--adjust-vma=0x1000", "0x121398"])[..8], GEMM_CHAIN);
    let from_dwarf = lines(&["-se", "gemm-bmg.so", "--no-recover", "--functions=none", "Gemm+0x398"]);
    assert_eq!(from_dwarf, ["math_functions.inc:163:1", "kernel_launch_helper.hpp:115:0", ""]);
}

#[test]
fn json_has_the_addresses_of_the_command_line_as_one_list() {
    for flags in [&[][..], &["--pretty-print"]] {
        let output = run(&[flags, &["--output-style=JSON", "-e", "gemm-bmg.so", "Gemm+0x398", "0x5"]].concat());
        let replies: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!([&replies[0]["Symbol"][1]["Line"], &replies[1]["Symbol"][0]["Line"]], [8, 0]);
        assert_eq!(output.stdout.lines().count() > 1, !flags.is_empty());
    }
}

#[test]
fn a_flag_that_it_lacks_and_a_missing_module_are_refused_by_name() {
    for argument in ["--verbose", "--relative-address", "--obj=absent.so"] {
        let output = run(&[argument, "0"]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&output.stderr).contains(argument.trim_start_matches("--obj=")));
    }
}
