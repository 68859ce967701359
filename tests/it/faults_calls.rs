//! Call graphs that could give no answer, or a wrong one.

use serde_json::{Value, json};

use crate::generated_zebin::{ADD, Kernel, Zebin, resolve};

/// An instruction. Functions are given by the position of their first.
#[derive(Clone, Copy)]
enum Step {
    Add,
    Call(u64),
    /// A register, and the function whose address it gets.
    Load(u8, u64),
    CallThrough(u8),
}
use Step::*;

/// The line of an instruction in a system header.
const HEADER: u64 = 999;

/// For each instruction: `via`, and the line of its answer or those of its callers.
fn follow(program: &[(Step, u64)]) -> Vec<Value> {
    let lines: Vec<u64> = program.iter().map(|step| step.1).collect();
    let mut kernel = Kernel::new("k", &lines)
        .with(|unit| unit.sequences[0].rows.iter_mut().for_each(|row| row.1 = usize::from(row.2 == HEADER)));
    kernel.code.clear();
    for (at, &(step, _)) in (0..).zip(program) {
        let mut bytes = ADD;
        match step {
            Add => {}
            Call(target) => {
                bytes[0] = 0x2c;
                bytes[12..].copy_from_slice(&(16 * (target as i32 - at as i32)).to_le_bytes());
            }
            Load(register, target) => {
                (bytes[0], bytes[5], bytes[6], bytes[7]) = (0x61, 0x40, 4, register);
                kernel.loads.push((16 * at + 12, kernel.functions.len()));
                kernel.functions.push(16 * target);
            }
            CallThrough(register) => (bytes[0], bytes[8], bytes[9]) = (0x2b, 4, register),
        }
        kernel.code.extend(bytes);
    }
    let show = |location: &Value| match location["callers"].as_array() {
        Some(callers) => json!([location["via"], callers.iter().map(|site| &site["line"]).collect::<Vec<_>>()]),
        None => json!([location["via"], location["line"]]),
    };
    resolve(&Zebin::new([kernel]).bytes()).iter().map(show).collect()
}

#[test]
fn recursion_ends_at_the_users_call() {
    // The function at 1 calls itself and the one at 4, which calls it back.
    let found = follow(&[(Call(1), 5), (Add, HEADER), (Call(1), HEADER), (Call(4), HEADER), (Call(1), HEADER)]);
    assert_eq!(found[1..], vec![json!(["call", 5]); 4]);
}

#[test]
fn hoisted_loads_are_followed_by_their_register() {
    let loads = [(Load(10, 4), 1), (Load(11, 5), 1), (CallThrough(11), 5), (CallThrough(10), 6)];
    let found = follow(&[&loads[..], &[(Add, HEADER); 2]].concat());
    assert_eq!(found[4..], [json!(["call", 6]), json!(["call", 5])]);
}

#[test]
fn a_function_that_a_pointer_may_reach_gets_a_list() {
    // The function at 3 is called by name. Its address goes to the one at 4, which calls through a pointer.
    let found = follow(&[(Call(3), 5), (Load(10, 3), 6), (Call(4), 6), (Add, HEADER), (CallThrough(20), 9)]);
    assert_eq!(found[3], json!(["none", [5, 9]]));
}

#[test]
fn a_second_load_of_a_called_function_counts_as_a_pointer() {
    let caller = [(Load(10, 4), 5), (CallThrough(10), 5), (Load(11, 4), 6), (Call(5), 6)];
    let found = follow(&[&caller[..], &[(Add, HEADER), (CallThrough(20), 9)]].concat());
    assert_eq!(found[4], json!(["none", [5, 9]]));
}

#[test]
fn a_register_loaded_on_two_branches_leads_to_both_functions() {
    let branches = [(Load(10, 5), 1), (Load(10, 6), 2), (CallThrough(10), 5), (Load(10, 5), 6), (CallThrough(10), 6)];
    let found = follow(&[&branches[..], &[(Add, HEADER); 2]].concat());
    assert_eq!(found[5], json!(["none", [5, 6]]));
}
