//! Checks that the README, the pages in `docs/` and the built-in help match the product.

mod help;
mod pages;
mod readme;
