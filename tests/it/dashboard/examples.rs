//! The example project that `serve --examples` loads.

use crate::support::assertions::eventually;
use crate::support::json::{JsonExt, values_of};
use crate::support::store::Store;

#[test]
fn the_examples_load_once_with_passing_and_failing_builds() {
    let store = Store::sqlite();
    for starts in 1..=2 {
        let server = store.serve(&["--examples"]);
        eventually("the examples load", || store.log().matches("the examples are loaded").count() == starts);
        let history = server.get("/v1/projects/examples/history").json();
        let mut verdicts = values_of(history["items"].items(), "verdict");
        verdicts.reverse();
        assert_eq!(
            verdicts,
            ["pass", "fail", "pass", "fail", "pass", "fail", "pass", "fail", "pass"],
            "start {starts}"
        );
        let profile = server.get("/v1/projects/examples/profile").json();
        assert_eq!(profile["lines"][0]["text"], "  return sycl::fma(a, b, sum);");
    }
}
