//! Finds device images inside archives, compressed streams and host binaries.

mod damage;
mod limits;
mod nesting;
