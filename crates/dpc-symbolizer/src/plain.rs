//! The LLVM and GNU styles. LLVM's has columns, and an empty line after each reply.

use crate::flags::{FunctionNames, Options, Style};
use crate::printer::ShownFrame;
use crate::resolver::Reply;
use crate::warnings::on_one_line;

/// `chain` is what [`push_chain`] wrote.
pub fn push_reply(reply: &Reply, chain: &[u8], options: &Options, out: &mut Vec<u8>) {
    if options.prints_addresses {
        push_hex(reply.address.unwrap_or(0), out);
        out.extend_from_slice(if options.is_pretty { b": " } else { b"\n" });
    }
    out.extend_from_slice(chain);
}

pub fn push_chain(frames: &[ShownFrame<'_>], options: &Options, out: &mut Vec<u8>) {
    for (depth, frame) in frames.iter().enumerate() {
        if options.functions != FunctionNames::None {
            if options.is_pretty && depth > 0 {
                out.extend_from_slice(b" (inlined by) ");
            }
            push_name(frame.function, out);
            out.extend_from_slice(if options.is_pretty { b" at " } else { b"\n" });
        }
        push_name(frame.file, out);
        push_after_colon(frame.line, out);
        if options.style == Style::Llvm {
            push_after_colon(frame.column, out);
        }
        out.push(b'\n');
    }
    if options.style == Style::Llvm {
        out.push(b'\n');
    }
}

fn push_name(name: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(on_one_line(if name.is_empty() { "??" } else { name }).as_bytes());
}

fn push_after_colon(number: u32, out: &mut Vec<u8>) {
    out.push(b':');
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// This runs for every address, so it avoids `write!`.
pub fn push_hex(number: u64, out: &mut Vec<u8>) {
    let digits = number.max(1).ilog2() / 4 + 1;
    out.extend_from_slice(b"0x");
    out.extend((0..digits).rev().map(|position| b"0123456789abcdef"[(number >> (4 * position)) as usize & 15]));
}
