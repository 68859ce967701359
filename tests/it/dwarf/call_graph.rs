//! Following calls from code in a system header back to the user's line, where that could fail or go wrong.

use serde_json::Value;

use self::Operation::{Add, Call, CallThrough, LoadAddress};
use crate::support::generate::zebin::{ADD, AddressLoad, Kernel, SYSTEM_HEADER, Zebin};
use crate::support::json::{JsonExt, values_of};
use crate::support::program::all_locations;

/// A function is given as the index of its first instruction.
#[derive(Clone, Copy)]
enum Operation {
    Add,
    Call { function: u64 },
    LoadAddress { register: u8, function: u64 },
    CallThrough { register: u8 },
}

#[derive(Clone, Copy)]
struct Statement {
    operation: Operation,
    /// `None` for an instruction in a system header.
    user_line: Option<u64>,
}

fn at_line(line: u64, operation: Operation) -> Statement {
    Statement { operation, user_line: Some(line) }
}

fn in_header(operation: Operation) -> Statement {
    Statement { operation, user_line: None }
}

/// The instruction at `index`, with only the fields that the product decodes.
fn encode(operation: Operation, index: u64) -> [u8; 16] {
    const CALLA: u8 = 0x2b;
    const CALL: u8 = 0x2c;
    const MOV: u8 = 0x61;
    let mut bytes = ADD;
    match operation {
        Add => {}
        Call { function } => {
            let distance = 16 * (function as i32 - index as i32);
            bytes[0] = CALL;
            bytes[12..].copy_from_slice(&distance.to_le_bytes());
        }
        LoadAddress { register, .. } => {
            bytes[0] = MOV;
            bytes[5..8].copy_from_slice(&[0x40, 4, register]);
        }
        CallThrough { register } => {
            bytes[0] = CALLA;
            bytes[8..10].copy_from_slice(&[4, register]);
        }
    }
    bytes
}

fn assemble(program: &[Statement]) -> Kernel {
    let lines: Vec<u64> = program.iter().map(|statement| statement.user_line.unwrap_or(999)).collect();
    let mut kernel = Kernel::new("k", &lines).edit_unit(|unit| {
        for (row, statement) in unit.sequences[0].rows.iter_mut().zip(program) {
            if statement.user_line.is_none() {
                row.file = SYSTEM_HEADER;
            }
        }
    });
    kernel.code.clear();
    for (index, statement) in (0..).zip(program) {
        kernel.code.extend(encode(statement.operation, index));
        if let LoadAddress { function, .. } = statement.operation {
            // The address is the instruction's last four bytes.
            kernel.address_loads.push(AddressLoad { offset: 16 * index + 12, function_offset: 16 * function });
        }
    }
    kernel
}

/// Each instruction's `via`, with the line of its answer or else the lines of its callers.
fn answers(program: &[Statement]) -> Vec<String> {
    let describe = |location: &Value| match location["callers"].as_array() {
        Some(callers) => {
            format!("via {}, callers {}", location["via"].string(), Value::from(values_of(callers, "line")))
        }
        None => format!("via {}, line {}", location["via"].string(), location["line"]),
    };
    all_locations(&Zebin::new([assemble(program)]).bytes()).iter().map(describe).collect()
}

#[test]
fn recursion_ends_at_the_users_call() {
    let found = answers(&[
        at_line(5, Call { function: 1 }),
        // Function 1 calls itself and function 4.
        in_header(Add),
        in_header(Call { function: 1 }),
        in_header(Call { function: 4 }),
        // Function 4 calls it back.
        in_header(Call { function: 1 }),
    ]);
    assert_eq!(found[1..], ["via call, line 5"; 4]);
}

#[test]
fn hoisted_loads_are_followed_by_their_register() {
    let found = answers(&[
        at_line(1, LoadAddress { register: 10, function: 4 }),
        at_line(1, LoadAddress { register: 11, function: 5 }),
        at_line(5, CallThrough { register: 11 }),
        at_line(6, CallThrough { register: 10 }),
        in_header(Add),
        in_header(Add),
    ]);
    assert_eq!(found[4..], ["via call, line 6", "via call, line 5"]);
}

#[test]
fn a_function_that_a_pointer_may_reach_gets_a_list() {
    let found = answers(&[
        at_line(5, Call { function: 3 }),
        at_line(6, LoadAddress { register: 10, function: 3 }),
        at_line(6, Call { function: 4 }),
        // Function 3 is called directly, and its address is passed to function 4.
        in_header(Add),
        // Function 4 calls through a pointer.
        at_line(9, CallThrough { register: 20 }),
    ]);
    assert_eq!(found[3], "via none, callers [5,9]");
}

#[test]
fn a_second_load_of_a_called_function_counts_as_a_pointer() {
    let found = answers(&[
        at_line(5, LoadAddress { register: 10, function: 4 }),
        at_line(5, CallThrough { register: 10 }),
        at_line(6, LoadAddress { register: 11, function: 4 }),
        at_line(6, Call { function: 5 }),
        in_header(Add),
        at_line(9, CallThrough { register: 20 }),
    ]);
    assert_eq!(found[4], "via none, callers [5,9]");
}

#[test]
fn a_register_loaded_on_two_branches_leads_to_both_functions() {
    let found = answers(&[
        at_line(1, LoadAddress { register: 10, function: 5 }),
        at_line(2, LoadAddress { register: 10, function: 6 }),
        at_line(5, CallThrough { register: 10 }),
        at_line(6, LoadAddress { register: 10, function: 5 }),
        at_line(6, CallThrough { register: 10 }),
        in_header(Add),
        in_header(Add),
    ]);
    assert_eq!(found[5], "via none, callers [5,6]");
}
