//! Assertions that show the wrong value when they fail.

use std::time::{Duration, Instant};

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_starts_with(text: &str, start: &str) {
    assert!(text.starts_with(start), "expected {start:?} at the start of:\n{text}");
}

/// Compares two long lists, and shows only the first item that differs.
#[track_caller]
pub fn assert_same_items<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], context: &str) {
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found, expected, "item {index} of {context}");
    }
    assert_eq!(found.len(), expected.len(), "the length of {context}");
}

/// Waits for something that must happen. The time limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, has_happened: impl FnMut() -> bool) {
    eventually_within(Duration::from_secs(120), what, has_happened);
}

#[track_caller]
pub fn eventually_within(limit: Duration, what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < limit, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
