//! The table, printed a row at a time.

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    PerSecond,
}

/// Three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.max(0.01).log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let (scale, name) = match self {
            Self::Seconds if value < 1.0 => (1e-3, "ms"),
            Self::Seconds => (1.0, "s"),
            Self::Bytes if value < 1e4 => (1.0, "B"),
            Self::Bytes if value < 1e6 => (1e3, "kB"),
            Self::Bytes => (1e6, "MB"),
            Self::PerSecond => (1e3, "k/s"),
        };
        format!("{} {name}", rounded(value / scale))
    }
}

/// What a row must reach and, for some, the further aim.
#[derive(Clone, Copy)]
pub enum Goal {
    /// Their figure over ours is at least this.
    Faster(f64, Option<f64>),
    /// Our figure over theirs is at least this.
    AtLeast(f64, Option<f64>),
    /// Our figure over theirs is at most this.
    AtMost(f64, Option<f64>),
    /// Our figure itself is at most this.
    Under(f64, Option<f64>),
    /// The row is there for scale: their figure over ours.
    None,
}

pub fn header() {
    println!("| Work | Ours | Against | Theirs | Ratio | Reach | Aim | Met |\n|---|--:|---|--:|--:|--:|--:|---|");
}

pub fn row(work: &str, unit: Unit, ours: f64, (against, theirs): (&str, f64), goal: Goal) {
    let ratio = match goal {
        Goal::AtLeast(..) | Goal::AtMost(..) => rounded(ours / theirs),
        _ => format!("{}×", rounded(theirs / ours)),
    };
    let judge = |level: f64| match goal {
        Goal::Faster(..) | Goal::None => (format!("{level}×"), theirs / ours >= level),
        Goal::AtLeast(..) => (format!("≥ {level}"), ours / theirs >= level),
        Goal::AtMost(..) => (format!("≤ {level}"), ours / theirs <= level),
        Goal::Under(..) => (format!("≤ {}", unit.show(level)), ours <= level),
    };
    let (reach, aim) = match goal {
        Goal::Faster(reach, aim) | Goal::AtLeast(reach, aim) | Goal::AtMost(reach, aim) | Goal::Under(reach, aim) => {
            (Some(judge(reach)), aim.map(judge))
        }
        Goal::None => (None, None),
    };
    let met = match (&reach, &aim) {
        (_, Some((_, true))) => "aim",
        (Some((_, true)), _) => "reach",
        (Some(_), _) => "**no**",
        (None, _) => "",
    };
    let [reach, aim] = [reach, aim].map(|level| level.unwrap_or_default().0);
    let [ours, theirs] = [ours, theirs].map(|value| unit.show(value));
    println!("| {work} | {ours} | {against} | {theirs} | {ratio} | {reach} | {aim} | {met} |");
}

/// A figure that is compared with nothing.
pub fn fact(work: &str, unit: Unit, ours: f64) {
    println!("| {work} | {} | | | | | | |", unit.show(ours));
}
