//! Whose a source file is.

use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    User,
    System,
    Generated,
}

impl Origin {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::System => "system",
            Self::Generated => "generated",
        }
    }
}

/// Files that are not the user's; the first match wins. Letter case is ignored, and `*` spans folders. A rule names
/// what is inside a toolchain rather than where one is installed, since users' projects live in those places too.
#[rustfmt::skip]
const BUILT_IN: &[(Origin, &[&str])] = &[
    (Origin::Generated, &[
        "/opt/renderscriptdebugger/*", "*/generated.rs", "*/<built-in>", "*/<command line>", "*/<artificial>",
        "*/<compiler-generated>", "*/icpx-*/*-header-*.h", "*/icpx-*/*-footer-*.h", "/tmp/*-header-??????.h",
        "/tmp/*-footer-??????.h",
    ]),
    // A compiler finds its own headers from its own folder, wherever that is.
    (Origin::System, &["*/bin/../include/*", "*/bin/../lib/*", "*/bin/compiler/../../*", "*/bin-llvm/../*"]),
    // Compilers, SYCL and OpenCL.
    (Origin::System, &[
        "*/intel/oneapi/*", "*/oneapi/compiler/*", "*/include/oneapi/*", "*/lib/clang/*/include/*", "*/lib/gcc/*",
        "*/include/sycl/detail/*", "*/include/sycl/ext/*", "*/include/sycl/__spirv/*", "*/include/sycl/stl_wrappers/*",
        "*/include/sycl/cl/*", "*/include/cl/*", "*/include/syclcompat/*", "*/include/dpct/*", "*/include/adaptivecpp/*",
        "*/libdevice/*", "*/igc/bifmodule/*", "*/opencl-c.h", "*/opencl-c-base.h", "*/cthheader.h",
    ]),
    // The operating system and its standard library.
    (Origin::System, &[
        "/usr/include/*", "/usr/local/include/*", "/usr/lib/*", "/usr/lib64/*", "*/include/c++/*",
        "*/sysroot/usr/include/*", "*/microsoft visual studio/*", "*/vc/tools/msvc/*", "*/windows kits/*",
    ]),
    // Fetched dependencies.
    (Origin::System, &[
        "*/_deps/*", "*/vcpkg_installed/*", "*/vcpkg/installed/*", "*/vcpkg/buildtrees/*", "*/vcpkg/packages/*",
        "*/.conan/*", "*/.conan2/*", "*/site-packages/*", "*/dist-packages/*", "*/spack/opt/*",
    ]),
];

/// The SYCL headers proper. A project may have a folder of this name too, so it is judged by where it stands.
const SYCL_HEADERS: &str = "/include/sycl/";

static PATTERNS: LazyLock<Vec<(WildMatch, &str, Origin)>> = LazyLock::new(|| {
    let compile = |pattern: &'static str, origin: Origin| {
        let literal = pattern.split(['*', '?']).max_by_key(|part| part.len()).unwrap_or("");
        (WildMatch::new(pattern), literal, origin)
    };
    BUILT_IN.iter().flat_map(|&(origin, patterns)| patterns.iter().map(move |text| compile(text, origin))).collect()
});

/// A project's own rule, which goes before the built-in ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct OriginRule {
    /// A folder, or a pattern in which `*` stands for any text. One that is not absolute may start at any folder.
    #[cfg_attr(feature = "openapi", schema(example = "third_party"))]
    pub pattern: String,
    pub origin: Origin,
}

impl FromStr for OriginRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.rsplit_once('=').and_then(|(pattern, name)| {
            let origins = [Origin::User, Origin::System, Origin::Generated];
            Some((pattern, origins.into_iter().find(|origin| origin.as_str().eq_ignore_ascii_case(name))?))
        });
        let (pattern, origin) = parts.ok_or("write PATTERN=user, PATTERN=system or PATTERN=generated")?;
        Ok(Self { pattern: pattern.into(), origin })
    }
}

/// Rewrites a folder of the build machine.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PathMap {
    #[cfg_attr(feature = "openapi", schema(example = "/home/ci/app"))]
    pub from: String,
    #[cfg_attr(feature = "openapi", schema(example = "src"))]
    pub to: String,
}

impl FromStr for PathMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) = text.split_once('=').ok_or("write FROM=TO, such as /home/ci/app=src")?;
        Ok(Self { from: from.into(), to: to.into() })
    }
}

/// What a project says about its source files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct SourceRules {
    /// Folders of the user's own code. Frames under one are preferred as the answer.
    pub project_roots: Vec<String>,
    /// Folders or patterns that are not the user's: short for an origin rule that says `system`.
    pub excludes: Vec<String>,
    pub origin_rules: Vec<OriginRule>,
    pub path_maps: Vec<PathMap>,
}

/// A file of a line table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// Normalised and mapped.
    pub path: String,
    /// Folder and name as the DWARF has them.
    pub raw: String,
    pub origin: Origin,
    pub in_project: bool,
}

impl SourceRules {
    /// These rules, followed by `other`'s.
    pub fn then(mut self, other: &Self) -> Self {
        self.project_roots.extend_from_slice(&other.project_roots);
        self.excludes.extend_from_slice(&other.excludes);
        self.origin_rules.extend_from_slice(&other.origin_rules);
        self.path_maps.extend_from_slice(&other.path_maps);
        self
    }

    /// `build_folder` is the unit's normalised `comp_dir`.
    pub fn classify(&self, raw: &str, build_folder: &str) -> SourceFile {
        let built = path::normalize(raw);
        let mapped = self.map(&built);
        let forms = [built.as_str(), mapped.as_str()];
        let roots = self.project_roots.iter().map(|root| path::normalize(root));
        let inside =
            roots.filter_map(|root| forms.iter().find_map(|form| path::below(form, &root))).min_by_key(|r| r.len());
        let excludes = self.excludes.iter().map(|pattern| (pattern, Origin::System));
        let mut own = self.origin_rules.iter().map(|rule| (&rule.pattern, rule.origin)).chain(excludes);
        let own = own.find(|(pattern, _)| forms.iter().any(|form| covers(pattern, form))).map(|rule| rule.1);
        let origin = own.unwrap_or_else(|| built_in(raw, &built, inside, build_folder));
        SourceFile { in_project: origin == Origin::User && inside.is_some(), path: mapped, raw: raw.to_owned(), origin }
    }

    /// Rewrites a normalised path by the map with the longest folder that holds it.
    pub fn map(&self, built: &str) -> String {
        let fits =
            self.path_maps.iter().filter_map(|map| Some((map, path::below(built, &path::normalize(&map.from))?)));
        let best = fits.min_by_key(|(_, rest)| rest.len());
        best.map_or_else(|| built.to_owned(), |(map, rest)| path::normalize(&path::join(&map.to, rest)))
    }
}

fn covers(pattern: &str, file: &str) -> bool {
    let pattern = path::normalize(pattern);
    let (anchor, file) = if path::is_absolute(&pattern) { ("", file.to_owned()) } else { ("*/", format!("/{file}")) };
    ["", "/*"].iter().any(|rest| WildMatch::new_case_insensitive(&format!("{anchor}{pattern}{rest}")).matches(&file))
}

/// Under a project root only the part below it is judged, so that where the project lies never counts against it.
fn built_in(raw: &str, built: &str, inside_root: Option<&str>, build_folder: &str) -> Origin {
    let judged = match inside_root {
        None if path::is_absolute(built) => built.to_lowercase(),
        relative => format!("./{}", relative.unwrap_or(built).to_lowercase()),
    };
    let detour = if raw.contains("..") { raw.replace('\\', "/").to_lowercase() } else { String::new() };
    // A project may be built in its own `bin` folder, and reach its headers from there.
    let is_own_detour = path::file_name(build_folder) == "bin" && raw.starts_with(build_folder);
    let matches = |(pattern, literal, _): &&(WildMatch, &str, Origin)| {
        let text = if literal.contains("..") && !is_own_detour { &detour } else { &judged };
        text.contains(literal) && pattern.matches(text)
    };
    if let Some(rule) = PATTERNS.iter().find(matches) {
        return rule.2;
    }
    let is_beside_the_build =
        |prefix: &str| prefix == "." || path::below(&build_folder.to_lowercase(), prefix).is_some();
    match judged.split_once(SYCL_HEADERS) {
        Some((prefix, _)) if inside_root.is_none() && !is_beside_the_build(prefix) => Origin::System,
        _ => Origin::User,
    }
}

#[cfg(test)]
mod tests {
    use super::Origin::*;
    use super::*;

    #[test]
    fn toolchains_are_known_anywhere_and_projects_stay_the_users() {
        for (raw, build_folder, expected) in [
            ("/home/me/miniconda/envs/x/bin/compiler/../../include/sycl/id.hpp", "/home/me/app", System),
            ("/home/me/bin/../include/sycl/id.hpp", "/home/me/app", System),
            ("/tools/dpcpp/include/sycl/id.hpp", "/home/me/app", System),
            (r"D:\Tools\oneAPI\compiler\2025.3\include\sycl\id.hpp", "C:/app", System),
            (r"C:\Program Files\Microsoft Visual Studio\2022\VC\include\algorithm", "C:/app", System),
            ("/usr/lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/cmath", "/a", System),
            ("/home/ci/app/opencl-c-base.h", "/home/ci/app", System),
            ("/home/me/app/build/_deps/eigen-src/Core", "/home/me/app/build", System),
            ("/home/me/.conan2/p/b/eigen/p/include/Core", "/home/me/app", System),
            ("vcpkg_installed/x64-linux/include/a.h", "", System),
            ("/opt/renderscriptdebugger/1/generated.rs", "/a", Generated),
            ("/opt/acme/solver.cpp", "/opt/acme", User),
            ("/usr/src/app/main.cpp", "/usr/src/app", User),
            ("/home/me/sycl/include/kernels.hpp", "/home/me/sycl", User),
            ("/home/me/oneapi/samples/include/a.hpp", "/home/me/oneapi/samples", User),
            ("/home/me/app/include/sycl/kernels.hpp", "/home/me/app/build", User),
            ("/home/me/app/bin/../include/a.hpp", "/home/me/app/bin", User),
            ("include/sycl/kernels.hpp", "", User),
            ("/home/ci/app/<stdin>", "/home/ci/app", User),
        ] {
            assert_eq!(SourceRules::default().classify(raw, build_folder).origin, expected, "{raw}");
        }
    }

    #[test]
    fn a_root_claims_its_files_but_not_the_dependencies_in_it() {
        let rules = SourceRules { project_roots: vec!["/opt/intel/oneapi/mine/".into()], ..SourceRules::default() };
        assert!(rules.classify("/opt/intel/oneapi/mine/a.cpp", "").in_project);
        assert_eq!(rules.classify("/opt/intel/oneapi/mine/build/_deps/x/a.h", "").origin, System);
        assert!(!rules.classify("/elsewhere/a.cpp", "").in_project);
    }

    #[test]
    fn a_projects_rules_go_first_and_maps_rewrite_whole_folders() {
        let rules = SourceRules {
            excludes: vec!["third_party".into()],
            origin_rules: vec!["/usr/include/mine=user".parse().unwrap(), "*.gen.hpp=generated".parse().unwrap()],
            path_maps: vec!["/ci=/x".parse().unwrap(), "/ci/app=src".parse().unwrap()],
            ..SourceRules::default()
        };
        assert_eq!(rules.classify("/ci/app/third_party/a.h", "").origin, System);
        assert_eq!(rules.classify("/usr/include/mine/a.h", "").origin, User);
        assert_eq!(rules.classify("/ci/app/k.gen.hpp", "").origin, Generated);
        assert_eq!(rules.classify("/ci/app/a.cpp", "").path, "src/a.cpp");
        assert_eq!(rules.classify("/ci/apple/a.cpp", "").path, "/x/apple/a.cpp");
    }
}
