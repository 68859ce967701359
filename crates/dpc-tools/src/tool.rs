//! Lists the external programs that backends run.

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

    pub fn program(self) -> &'static str {
        match self {
            Self::Ocloc => "ocloc",
            Self::Iga => "iga64",
            Self::Llvm => "llvm-symbolizer",
            Self::Libdw => "eu-addr2line",
            Self::Libdwarf => "dwarfdump",
        }
    }

    /// The argument that makes the program print its version.
    pub fn version_flag(self) -> &'static str {
        match self {
            Self::Ocloc | Self::Llvm | Self::Libdw => "--version",
            Self::Iga => "--help",
            Self::Libdwarf => "-V",
        }
    }

    pub fn debian_packages(self) -> &'static str {
        match self {
            Self::Ocloc => "intel-ocloc libigc2 libigdfcl2",
            Self::Iga => "libigc2-tools",
            Self::Llvm => "llvm",
            Self::Libdw => "elfutils",
            Self::Libdwarf => "dwarfdump",
        }
    }
}
