//! Maps Intel GPU kernel instruction pointers to the user's source lines.
//!
//! Give a [`Symbolizer`] the bytes of a module: a zebin, or an executable, library or object that holds some.
//! Then ask it with a [`ResolveRequest`].
//!
//! ```
//! use dpc_core::{ResolveRequest, Symbolizer};
//!
//! # std::env::set_current_dir("../..")?;
//! let symbolizer = Symbolizer::from_bytes(std::fs::read("samples/gemm-bmg.zebin.zst")?)?;
//! let request = ResolveRequest::new().kernel("Activate").ips([0x9b0]);
//! for location in symbolizer.resolve(&request)?.locations() {
//!     let answer = location.answer;
//!     println!("{} is at {:?}:{:?}", location.ip, answer.file, answer.line);
//!     assert_eq!(answer.line, Some(12));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The answer is the innermost frame that the user wrote. [`Answer::whole_chain`] has the inline chain, with the
//! frames that the GPU compiler dropped from the DWARF recovered from the module's SPIR-V.
//!
//! Only what these pages show is supported. The hidden items serve the other crates of the workspace, and may change
//! in any release.

#![deny(missing_docs)]

mod address;
mod code;
mod diagnostic;
mod error;
mod memory;
mod setting;
mod spirv_debug;

#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod isa;
#[doc(hidden)]
pub mod module;
#[doc(hidden)]
pub mod names;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod stored;
#[doc(hidden)]
pub mod symbolizer;
#[doc(hidden)]
pub mod table;

pub use address::RuntimeAddress;
#[doc(hidden)]
pub use address::{FileOffset, Offset};
pub use code::Code;
#[doc(hidden)]
pub use diagnostic::first_few;
pub use diagnostic::{Diagnostic, Severity};
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use memory::{MemoryMeter, Unmetered};
#[doc(hidden)]
pub use setting::Setting;
#[doc(inline)]
pub use source::{Origin, Via};
#[doc(inline)]
pub use symbolizer::{Resolution, ResolveRequest, Symbolizer};
#[doc(inline)]
pub use table::{AddressSpace, Answer, CallerView, FrameView, KernelSummary, Location, Resources, Status};
