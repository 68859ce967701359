//! How a file's path is put together from `comp_dir`, its directory and its name.

use crate::support::generate::dwarf::SourceFile;
use crate::support::generate::zebin::{Kernel, USER_FILE, Zebin};
use crate::support::json::{JsonExt, values_of};
use crate::support::program::{all_locations, diagnostics};

struct Resolved {
    path: String,
    diagnostics: Vec<String>,
}

/// Resolves one instruction in `file`, and asserts that DWARF 4 and 5 give the same answer.
#[track_caller]
fn resolve(comp_dir: &str, file: SourceFile) -> Resolved {
    let kernel = Kernel::new("a", &[1]).edit_unit(|unit| {
        unit.comp_dir = comp_dir.into();
        unit.files[USER_FILE] = file;
    });
    let dwarf_4 = Zebin { dwarf_version: 4, ..Zebin::new([kernel.clone()]) }.bytes();
    let dwarf_5 = Zebin { dwarf_version: 5, ..Zebin::new([kernel]) }.bytes();
    let from_4 = all_locations(&dwarf_4);
    let from_5 = all_locations(&dwarf_5);
    for key in ["file", "line", "status"] {
        assert_eq!(values_of(&from_4, key), values_of(&from_5, key), "{key} in DWARF 4 and 5");
    }
    Resolved { path: from_5[0]["file"].string().into(), diagnostics: diagnostics(&dwarf_5) }
}

#[test]
fn a_relative_comp_dir_is_not_doubled() {
    let in_comp_dir = resolve("build", SourceFile::new("", "a.cl"));
    assert_eq!(in_comp_dir.path, "build/a.cl");
    assert_eq!(in_comp_dir.diagnostics, Vec::<String>::new());
    assert_eq!(resolve("build", SourceFile::new("../src", "a.cl")).path, "src/a.cl");
}

#[test]
fn a_drive_path_is_not_joined_to_comp_dir() {
    assert_eq!(resolve("/app", SourceFile::new("", "C:/work/a.cl")).path, "C:/work/a.cl");
    assert_eq!(resolve(r"D:\build", SourceFile::new(r"C:\work", "a.cl")).path, "C:/work/a.cl");
}

#[test]
fn a_list_in_comp_dir_means_its_first_folder() {
    for (directory, path) in [("", "/app/a.cl"), ("src", "/app/src/a.cl")] {
        let resolved = resolve("/app:/opt/other", SourceFile::new(directory, "a.cl"));
        assert_eq!(resolved.path, path);
        assert_eq!(resolved.diagnostics, ["comp_dir_normalized a"]);
    }
}
