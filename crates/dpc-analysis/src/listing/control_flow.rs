//! Tells from an instruction's assembly text whether it ends a basic block.

use dpc_core::table::Assembly;

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionFlow {
    /// Always goes on to the next instruction.
    Straight,
    /// Ends its block, and may go on to the next instruction.
    Branches,
    /// Ends its block, and never goes on to the next instruction.
    Leaves,
}

impl InstructionFlow {
    /// The text has the form `(predicate) opcode.modifier operands {options} // comment`.
    pub fn of(assembly: &Assembly) -> Self {
        let code = assembly.text.split("//").next().unwrap_or_default();
        let ends_thread = code.rsplit_once('{').is_some_and(|(_, options)| options.contains("EOT"));
        if ends_thread {
            return Self::Leaves;
        }

        let (predicate, rest) = code.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", code));
        // `(W)` only overrides the channel mask. A condition names a flag register, as in `(W&~f0.0)`.
        let is_conditional = predicate.contains('f');
        let opcode = rest.trim_start().split([' ', '.']).next().unwrap_or_default();
        match opcode {
            "jmpi" | "goto" | "ret" if !is_conditional => Self::Leaves,
            "jmpi" | "ret" | "call" | "calla" => Self::Branches,
            _ if assembly.targets.is_empty() => Self::Straight,
            _ => Self::Branches,
        }
    }
}

#[cfg(test)]
mod tests {
    use dpc_core::Offset;

    use super::*;

    #[test]
    fn only_an_unconditional_jump_or_the_threads_end_does_not_fall_through() {
        let flow = |text: &str, targets: &[u32]| {
            InstructionFlow::of(&Assembly { text: text.into(), targets: targets.iter().copied().map(Offset).collect() })
        };
        assert_eq!(flow("(W) jmpi L944", &[944]), InstructionFlow::Leaves);
        assert_eq!(flow("(W&~f0.0) jmpi L680", &[680]), InstructionFlow::Branches);
        assert_eq!(flow("join (32|M0) L2240", &[2240]), InstructionFlow::Branches);
        assert_eq!(flow("calla (16|M0) r127.0 r127.0 {A@1}", &[]), InstructionFlow::Branches);
        assert_eq!(flow("ret (16|M0) r127.0 {A@1}", &[]), InstructionFlow::Leaves);
        assert_eq!(
            flow("(W) send.gtwy (1|M0) null r127 {EOT,F@1} // wr:1+0; end of thread", &[]),
            InstructionFlow::Leaves
        );
        assert_eq!(flow("(f0.0) sel (16|M0) r1.0<1>:f r2.0<1;1,0>:f 0.0:f", &[]), InstructionFlow::Straight);
    }
}
