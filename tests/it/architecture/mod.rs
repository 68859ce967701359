//! The layers that `docs/architecture.md` describes, where the compiler cannot hold them.

mod crates;
mod imports;
