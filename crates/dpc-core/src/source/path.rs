//! Joins, normalises and compares source paths as plain text.
//!
//! A path may come from a build on any operating system, so the rules of the one that runs this never apply.

/// Whether `path` starts with a Windows drive, as in `C:/`.
pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// The path after a `host:` prefix, if there is one.
fn after_host(path: &str) -> Option<&str> {
    let (host, rest) = path.split_once(':')?;
    // A single letter is a drive.
    let is_host = host.len() > 1 && !host.contains(['/', '\\']);
    (is_host && (rest.starts_with('/') || has_drive(rest))).then_some(rest)
}

pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\']) || has_drive(path) || after_host(path).is_some()
}

/// Puts `folder` before `name`, unless `name` is absolute.
pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || is_absolute(name) { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The one folder that a `comp_dir` means: without a host, and the first of a colon-separated list.
pub fn compilation_folder(raw: &str) -> &str {
    let path = after_host(raw).unwrap_or(raw);
    let is_drive_colon = |at: usize| at == 1 && has_drive(path);
    let first_separator = path.match_indices(":/").map(|(at, _)| at).find(|&at| !is_drive_colon(at));
    first_separator.map_or(path, |at| &path[..at])
}

/// Gives a path one form, so that paths can be compared.
///
/// The result has forward slashes, and no `.` or `..` except a relative path's leading `..`. A `host:` prefix is
/// dropped, and so is anything before a drive.
pub fn normalize(raw: &str) -> String {
    let slashed = raw.replace('\\', "/");
    let path = after_host(&slashed).unwrap_or(&slashed);
    // A tool on Unix takes `C:/x` for a relative path and puts a folder before it.
    let drive = path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).find(|rest| has_drive(rest));
    let path = drive.unwrap_or(path);
    let root = if has_drive(path) {
        &path[..3]
    } else if raw.starts_with("\\\\") || (path.starts_with("//") && !path.starts_with("///")) {
        // A network share.
        "//"
    } else if path.starts_with('/') {
        "/"
    } else {
        ""
    };
    let mut components: Vec<&str> = Vec::new();
    for component in path.get(root.len()..).unwrap_or("").split('/') {
        match component {
            "" | "." => {}
            ".." if components.last().is_some_and(|last| *last != "..") => {
                components.pop();
            }
            ".." if !root.is_empty() => {}
            component => components.push(component),
        }
    }
    [root, &components.join("/")].concat()
}

/// What is left of the normalised `path` below the normalised `folder`. The empty folder holds all relative paths.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    if folder.is_empty() {
        return (!is_absolute(path)).then_some(path);
    }
    let (head, rest) = path.split_at_checked(folder.len())?;
    let is_same_folder = if has_drive(path) { head.eq_ignore_ascii_case(folder) } else { head == folder };
    if !is_same_folder {
        return None;
    }
    if folder.ends_with('/') || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// How many trailing components two normalised paths share. Letter case counts unless one is a Windows path.
pub fn shared_tail(a: &str, b: &str) -> usize {
    let is_windows = has_drive(a) || has_drive(b);
    let same = |(a, b): &(&str, &str)| a == b || (is_windows && a.to_lowercase() == b.to_lowercase());
    a.rsplit('/').zip(b.rsplit('/')).take_while(same).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_from_any_host_get_one_form() {
        for (raw, expected) in [
            ("/opt/bin/compiler/../../include/./a.hpp", "/opt/include/a.hpp"),
            (r"W:\work\poc/a3cb.cl", "W:/work/poc/a3cb.cl"),
            ("/home/ci/app/C:/Users/a.cl", "C:/Users/a.cl"),
            ("buildhost:/home/ci/a.cpp", "/home/ci/a.cpp"),
            (r"\\server\share\a.cpp", "//server/share/a.cpp"),
            ("./../src//a.cpp", "../src/a.cpp"),
            ("/../a.cpp", "/a.cpp"),
            (".", ""),
        ] {
            assert_eq!(normalize(raw), expected, "{raw}");
        }
    }

    #[test]
    fn a_host_or_a_list_in_comp_dir_leaves_one_folder() {
        for (raw, expected) in [
            ("host:/a/b", "/a/b"),
            ("/a/b:/c/d", "/a/b"),
            ("host:/a:/b", "/a"),
            ("C:/work", "C:/work"),
            (r"C:\work", r"C:\work"),
            ("/builds/12:30/x", "/builds/12:30/x"),
        ] {
            assert_eq!(compilation_folder(raw), expected, "{raw}");
        }
    }

    #[test]
    fn a_folder_holds_whole_components_only() {
        assert_eq!(below("/home/app/a.cpp", "/home/app"), Some("a.cpp"));
        assert_eq!(below("/home/app2/a.cpp", "/home/app"), None);
        assert_eq!(below("C:/Work/a.cpp", "c:/work"), Some("a.cpp"));
        assert_eq!(below("/Home/a.cpp", "/home"), None);
    }
}
