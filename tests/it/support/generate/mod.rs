//! Writes small modules, so that tests can cover forms that no compiler at hand produces.

pub mod containers;
pub mod dwarf;
pub mod elf;
pub mod spirv;
pub mod zebin;

use proptest::test_runner::{Config, RngSeed};

/// Makes a property test draw the same cases on every run.
pub fn fixed_seed(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 400, ..Config::default() }
}
