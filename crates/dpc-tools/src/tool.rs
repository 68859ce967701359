//! The outside programs that backends run.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Ocloc,
    Iga,
    Llvm,
    Libdw,
    Libdwarf,
}

impl Tool {
    pub const ALL: [Self; 5] = [Self::Ocloc, Self::Iga, Self::Llvm, Self::Libdw, Self::Libdwarf];

    /// The program, the flag that makes it print its version, and its Debian packages.
    pub fn facts(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Ocloc => ("ocloc", "--version", "intel-ocloc libigc2 libigdfcl2"),
            Self::Iga => ("iga64", "--help", "libigc2-tools"),
            Self::Llvm => ("llvm-symbolizer", "--version", "llvm"),
            Self::Libdw => ("eu-addr2line", "--version", "elfutils"),
            Self::Libdwarf => ("dwarfdump", "-V", "dwarfdump"),
        }
    }

    pub fn program(self) -> &'static str {
        self.facts().0
    }
}
