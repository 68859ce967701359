//! Which GPU an image was compiled for.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// As ocloc spells it, or the IP version or core number of a device that is newer than the table.
    pub name: String,
    /// `architecture.release.revision`, where the image states it.
    pub version: Option<String>,
    /// The name that `iga64 -p=` takes.
    pub iga_platform: Option<&'static str>,
}

/// Name, architecture, first and last release, core family, IGA platform. A core's first row names an image that
/// states no IP version.
const DEVICES: &[(&str, u32, u32, u32, u32, &str)] = &[
    ("skl", 9, 0, 0, 12, "9"),
    ("kbl", 9, 1, 1, 12, "9"),
    ("cfl", 9, 2, 2, 12, "9"),
    ("icllp", 11, 0, 0, 15, "11"),
    ("ehl", 11, 2, 2, 16, "11"),
    ("tgllp", 12, 0, 0, 18, "12p1"),
    ("tgllp", 12, 0, 0, 17, "12p1"),
    ("rkl", 12, 1, 1, 18, "12p1"),
    ("adl-s", 12, 2, 2, 18, "12p1"),
    ("adl-p", 12, 3, 3, 18, "12p1"),
    ("adl-n", 12, 4, 4, 18, "12p1"),
    ("dg1", 12, 10, 10, 18, "12p1"),
    ("dg2", 12, 55, 57, 0xc07, "12p71"),
    ("mtl", 12, 70, 71, 0xc07, "12p71"),
    ("arl", 12, 74, 74, 0xc07, "12p71"),
    ("pvc", 12, 60, 61, 0xc08, "12p72"),
    ("bmg", 20, 1, 2, 0xc09, "xe2"),
    ("lnl", 20, 4, 4, 0xc09, "xe2"),
    ("ptl", 30, 0, 1, 0x1e00, "xe3"),
    ("wcl", 30, 3, 3, 0x1e00, "xe3"),
    ("nvl", 30, 4, 5, 0x1e00, "xe3"),
    ("cri", 35, 11, 11, 0x2300, "xe3pxpc"),
    ("nvl-p", 35, 10, 10, 0x2300, "xe3pxpc"),
];

impl Device {
    /// The IP version decides where there is one: a core family has several devices.
    pub fn identify(ip_version: Option<u32>, core: Option<u32>) -> Self {
        let parts = ip_version.filter(|&ip| ip != 0).map(|ip| (ip >> 22, (ip >> 14) & 0xff, ip & 0x3f));
        let version = parts.map(|(architecture, release, revision)| format!("{architecture}.{release}.{revision}"));
        let by_version = parts.and_then(|(architecture, release, _)| {
            DEVICES.iter().find(|row| row.1 == architecture && (row.2..=row.3).contains(&release))
        });
        let by_core = DEVICES.iter().find(|row| Some(row.4) == core);
        let name = match (by_version, &version, by_core, core) {
            (Some(row), ..) | (None, None, Some(row), _) => row.0.to_owned(),
            (None, Some(version), ..) => version.clone(),
            (None, None, None, Some(core)) => format!("core-{core:#x}"),
            (None, None, None, None) => "unknown".to_owned(),
        };
        Self { name, version, iga_platform: by_version.or(by_core).map(|row| row.5) }
    }

    /// Whether a user means this device: by name, by a stepping such as `bmg-g21`, or by IP version.
    pub fn is_called(name: &str, version: Option<&str>, wanted: &str) -> bool {
        let wanted = wanted.trim().to_ascii_lowercase().replace('_', "-");
        let is_listed = DEVICES.iter().any(|row| row.0 == wanted);
        let extends = |long: &str, short: &str, by: char| long.strip_prefix(short).is_some_and(|s| s.starts_with(by));
        wanted == name
            || (!is_listed && extends(&wanted, name, '-'))
            || version.is_some_and(|version| version == wanted || extends(version, &wanted, '.'))
    }
}
