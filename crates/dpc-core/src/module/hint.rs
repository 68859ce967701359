//! What to tell someone whose file holds no kernels.

use crate::{Code, Error};

/// What a file without device code seems to be, from the weakest sign to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    Host,
    EmptyImage,
    Bitcode,
    LegacyWithoutDebug,
    SplitDebug,
}

pub fn explain(hint: Option<Hint>, bytes: &[u8]) -> Error {
    let (code, message) = match hint {
        Some(Hint::SplitDebug) => (
            Code::SplitDebugFile,
            "this is a split debug file (objcopy --only-keep-debug), which loses the GPU code and its DWARF; \
             send the binary itself, which keeps both even when stripped",
        ),
        Some(Hint::Bitcode) => (
            Code::NotDeviceLinked,
            "this holds LLVM bitcode that is not device-linked yet; send the linked executable or library, \
             or compile with -fno-sycl-rdc",
        ),
        Some(Hint::LegacyWithoutDebug) => {
            (Code::NoDebugInfo, "this legacy binary has no debug section; rebuild it with -g, or send its .dbg file")
        }
        Some(Hint::EmptyImage) => {
            (Code::NoDeviceCode, "the device image holds no kernels; send the module that the kernels are linked into")
        }
        Some(Hint::Host) => (
            Code::NoDeviceCode,
            "this binary holds no Intel GPU code; send the executable or library that the kernels are linked into",
        ),
        None if bytes.starts_with(b"PK\x03\x04") => (Code::NotAModule, "this is a zip file; send the module inside it"),
        None => (
            Code::NotAModule,
            "this is not an Intel GPU module; send a zebin, a fat binary, a legacy .bin or .dbg, \
             or the executable or library that holds one",
        ),
    };
    Error::unusable(code, message)
}
