//! Looks up addresses on the command line.

mod addresses;
mod answers;
mod errors;
mod formats;
mod kernel_names;
mod twins;
