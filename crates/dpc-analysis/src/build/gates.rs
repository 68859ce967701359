//! The verdict, and the gates that need no thresholds.

use std::collections::BTreeSet;

use super::digest::{Digest, KernelDigest};
use super::figure_gates::{Against, FIGURES, counted};
use super::judgement::{Blame, Gate, GateStatus, Judgement, Verdict};
use super::pairing::Pairing;
use super::settings::GateSettings;

const NO_BASELINE: &str = "there is no baseline";

pub fn judge(new: &Digest, baseline: Option<&Digest>, settings: &GateSettings) -> Judgement {
    let against = baseline.map(|digest| Against { digest, pairing: Pairing::of(digest, new) });
    let against = against.as_ref();
    let mut gates = vec![
        (settings.debug_info.enabled, debug_info(new, baseline)),
        (settings.kernel_lines.enabled, kernel_lines(new, against)),
        (settings.devices.enabled, devices(new, baseline)),
    ];
    for figure in &FIGURES {
        let limits = (figure.thresholds)(settings);
        gates.push((limits.enabled, figure.judge(new, against, limits)));
    }
    gates.push((settings.warnings.enabled, warnings(new, baseline, &settings.warnings.ignore)));
    let gates: Vec<Gate> =
        gates.into_iter().map(|(is_on, gate)| if is_on { gate } else { gate.skip("turned off") }).collect();
    Judgement {
        verdict: if gates.iter().any(|gate| gate.status == GateStatus::Fail) { Verdict::Fail } else { Verdict::Pass },
        gates,
        changes: against.map(|against| against.pairing.changes(against.digest, new)).unwrap_or_default(),
    }
}

fn counting(name: &str, new: &Digest, baseline: Option<&Digest>, count: impl Fn(&Digest) -> usize) -> Gate {
    Gate::new(name, baseline.map(|old| count(old) as f64), Some(count(new) as f64))
}

fn has_lines(kernel: &KernelDigest) -> bool {
    kernel.figures.with_line + kernel.figures.with_user_line > 0
}

/// A shared section that holds only its stub has no lines in any build, so it is not judged.
fn kernels(digest: &Digest, with_lines: bool) -> impl Iterator<Item = &KernelDigest> {
    digest.kernels.iter().filter(move |kernel| !kernel.is_shared_section() && has_lines(kernel) == with_lines)
}

/// Counts the kernels that have lines.
fn debug_info(new: &Digest, baseline: Option<&Digest>) -> Gate {
    let gate = counting("debug_info", new, baseline, |digest| kernels(digest, true).count());
    match kernels(new, true).count() {
        0 => {
            let blame = kernels(new, false).map(|kernel| Blame::of(new, kernel)).collect();
            gate.fail("the build has no debug info; compile its device code with -g", blame)
        }
        count => gate.pass(format!("{} with debug info", counted(count, "kernel"))),
    }
}

/// Counts the kernels that have none.
fn kernel_lines(new: &Digest, against: Option<&Against<'_>>) -> Gate {
    let gate = counting("kernel_lines", new, against.map(|old| old.digest), |digest| kernels(digest, false).count());
    let blame: Vec<Blame> = match against {
        None => kernels(new, false).map(|kernel| Blame::of(new, kernel)).collect(),
        Some(Against { digest, pairing }) => {
            let added = pairing.added.iter().filter(|kernel| !kernel.is_shared_section() && !has_lines(kernel));
            let lost =
                pairing.pairs.iter().filter(|(old, now)| !now.is_shared_section() && has_lines(old) && !has_lines(now));
            let lost = lost.map(|(old, now)| Blame { lines: Blame::of(digest, old).lines, ..Blame::of(new, now) });
            added.map(|kernel| Blame::of(new, kernel)).chain(lost).collect()
        }
    };
    match (blame.as_slice(), kernels(new, false).count()) {
        ([], 0) => gate.pass("every kernel has lines"),
        ([], _) => gate.pass("the kernels without lines had none in the baseline"),
        _ => gate
            .fail(format!("{} without lines; compile each source file with -g", counted(blame.len(), "kernel")), blame),
    }
}

fn devices(new: &Digest, baseline: Option<&Digest>) -> Gate {
    fn of(digest: &Digest) -> BTreeSet<&str> {
        digest.kernels.iter().map(|kernel| kernel.device.as_str()).collect()
    }
    let gate = counting("devices", new, baseline, |digest| of(digest).len());
    let Some(old) = baseline else { return gate.skip(NO_BASELINE) };
    let gone: Vec<&str> = of(old).difference(&of(new)).copied().collect();
    if gone.is_empty() {
        return gate.pass("every device of the baseline has code");
    }
    let lost =
        old.kernels.iter().filter(|kernel| !kernel.is_shared_section() && gone.contains(&kernel.device.as_str()));
    gate.fail(
        format!("there is no code for {} any more", gone.join(", ")),
        lost.map(|kernel| Blame::of(old, kernel)).collect(),
    )
}

/// Counts the kinds of warning.
fn warnings(new: &Digest, baseline: Option<&Digest>, ignored: &[String]) -> Gate {
    let gate = counting("warnings", new, baseline, |digest| digest.warnings.len());
    let Some(old) = baseline else { return gate.skip(NO_BASELINE) };
    if old.resolver_version != new.resolver_version {
        return gate.skip("the baseline was checked by a release that may know other warnings");
    }
    let fresh = || new.warnings.iter().filter(|(code, _)| !old.warnings.contains_key(*code) && !ignored.contains(code));
    let reasons: Vec<String> = fresh().map(|(code, warning)| format!("{code} ({})", warning.message)).collect();
    if reasons.is_empty() {
        return gate.pass("no new kind of warning");
    }
    let kernels: BTreeSet<u32> = fresh().flat_map(|(_, warning)| warning.kernels.iter().copied()).collect();
    let blame =
        kernels.into_iter().filter_map(|index| new.kernels.get(index as usize)).map(|kernel| Blame::of(new, kernel));
    gate.fail(format!("new: {}", reasons.join("; ")), blame.collect())
}
