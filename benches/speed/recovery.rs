//! Measures what recovering frames from SPIR-V costs, against the same command with `--no-recover`.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::large::{LargeModule, all_chains};
use crate::measure::{executable, medians_in_turns, output, time_command};
use crate::table::Goal::{self, RatioAtMost};
use crate::table::Unit::Seconds;
use crate::table::print_row;

pub fn run(large: &LargeModule) {
    compare("All chains, with recovery", 21, || all_chains(&large.zebin), RatioAtMost { reach: 1.3, aim: None });

    let in_kernel = |flags: &[&str]| {
        let mut command = executable();
        command.arg("--dwarf-file").arg(&large.zebin);
        command.args(["--kernel", &large.sample().kernel, "--format", "ndjson"]).args(flags);
        command
    };
    let printed = output(&mut in_kernel(&["--all-ips"]));
    let locations: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let address = |is_recovered: bool| {
        let fits = |found: &&Value| found["via"] == "inline" && found.get("recovered_frames").is_some() == is_recovered;
        locations.iter().find(fits).unwrap()["ip"].as_str().unwrap()
    };
    let (plain, recovered) = (address(false), address(true));
    compare("A lookup that needs none", 101, || in_kernel(&["--ip", plain]), RatioAtMost { reach: 1.05, aim: None });
    compare("A lookup that needs it", 101, || in_kernel(&["--ip", recovered]), Goal::None);
}

fn compare(work: &str, rounds: usize, command: impl Fn() -> Command, goal: Goal) {
    let [with, without] = medians_in_turns(rounds, &[None, Some("--no-recover")], |flag| {
        let mut command = command();
        command.args(flag);
        time_command(command, Stdio::null())
    });
    print_row(work, Seconds, with, ("`--no-recover`", without), goal);
}
