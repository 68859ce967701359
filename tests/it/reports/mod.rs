//! Checks the subcommands that describe one module: `kernels`, `quality`, `listing` and `relink`.

mod kernels;
mod listing;
mod quality;
mod relink;
