//! IGA's assembly syntax, which iga64 and ocloc both print.

use dpc_core::backend::Supplier;
use dpc_core::module::{Instruction, Kernel};
use dpc_core::table::Assembly;
use dpc_core::{Code, Diagnostic, Offset};

/// One kernel's instructions as a disassembler gives them.
#[derive(Default)]
pub struct Disassembly {
    pub instructions: Vec<Instruction>,
    pub assembly: Vec<Assembly>,
}

impl Disassembly {
    /// Adds the instruction at `offset`, unless it is padding, and gives its size. The listing's labels count from
    /// `base` bytes before the kernel.
    pub fn push(&mut self, offset: u32, line: &[u8], base: u64) -> Option<u8> {
        let mut assembly = Assembly { text: String::with_capacity(line.len()), targets: Vec::new() };
        let mut size = 16;
        let mut in_comment = false;
        for word in str::from_utf8(line).ok()?.split_ascii_whitespace() {
            if !assembly.text.is_empty() {
                assembly.text.push(' ');
            }
            in_comment |= word.starts_with("//");
            match label(word.as_bytes())
                .filter(|_| !in_comment)
                .and_then(|at| u32::try_from(at.checked_sub(base)?).ok())
            {
                Some(target) => {
                    assembly.text.push('L');
                    assembly.text.push_str(itoa::Buffer::new().format(target));
                    if !assembly.targets.contains(&Offset(target)) {
                        assembly.targets.push(Offset(target));
                    }
                }
                None => assembly.text.push_str(word),
            }
            if word.ends_with('}') && !in_comment && word.contains("Compacted") {
                size = 8;
            }
        }
        let follows = self.instructions.last().is_none_or(|last| last.offset + u32::from(last.size) <= offset);
        if assembly.text.is_empty() || !follows {
            return None;
        }
        if !assembly.text.starts_with("illegal") {
            self.instructions.push(Instruction { offset, size });
            self.assembly.push(assembly);
        }
        Some(size)
    }
}

/// The offset that a label such as `L680` stands for.
pub fn label(word: &[u8]) -> Option<u64> {
    str::from_utf8(word.strip_prefix(b"L")?).ok()?.parse().ok()
}

/// A warning if a tool's instructions are not those of the built-in walk.
pub fn disagreement(tool: &Supplier, kernel: &Kernel, theirs: &[Instruction]) -> Option<Diagnostic> {
    let ours = kernel.instructions();
    let index = (0..ours.len().max(theirs.len())).find(|&index| ours.get(index) != theirs.get(index))?;
    let offset = ours.get(index).into_iter().chain(theirs.get(index)).map(|found| found.offset).min()?;
    let message = format!(
        "{} finds {} instructions and the built-in reader {}, and they first differ at {offset:#x}; this run uses the \
         tool's, so compare it with one of the default backend",
        tool.name,
        theirs.len(),
        ours.len()
    );
    Some(Diagnostic::warning(Code::BoundariesDiffer, message).for_kernel(&kernel.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_become_kernel_offsets_and_padding_is_left_out() {
        let mut code = Disassembly::default();
        assert_eq!(code.push(0, b"(~f0.0) goto (16|M0)     L1056    L1088   ", 1024), Some(16));
        assert_eq!(code.push(16, b"   mov (1|M0) r1.0<1>:d  0:w  {Compacted,I@1} // L1040", 1024), Some(8));
        assert_eq!(code.push(24, b"        illegal   ", 1024), Some(16));
        assert_eq!(
            code.assembly[0],
            Assembly { text: "(~f0.0) goto (16|M0) L32 L64".into(), targets: vec![Offset(32), Offset(64)] }
        );
        assert!(code.assembly[1].targets.is_empty());
        assert_eq!(code.instructions.len(), 2);
        assert_eq!(code.push(16, b"nop", 0), None, "it overlaps the one before");
    }

    #[test]
    fn boundaries_that_differ_from_ours_are_reported_with_the_first_offset() {
        use dpc_core::module::{InMemory, Module, UnpackLimits};
        let bytes = include_bytes!("../../../testdata/modules/basic-bmg.zebin");
        let module = Module::parse(bytes.as_slice().into(), &InMemory, UnpackLimits::DEFAULT).unwrap();
        let (tool, kernel) = (Supplier::built_in(), &module.images[0].kernels[0]);
        let mut theirs = kernel.instructions();
        assert_eq!(disagreement(&tool, kernel, &theirs), None);
        theirs.remove(1);
        assert!(disagreement(&tool, kernel, &theirs).unwrap().message.contains("first differ at 0x10;"));
    }
}
