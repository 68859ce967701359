//! A tool's name in; a [`Session`] that runs it, locally or in a container, out.
//!
//! Nothing is looked for until a tool is wanted, and what was found is remembered.

mod options;
mod output;
mod sandbox;
mod session;
mod tool;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use options::Mode;
pub use options::ToolOptions;
pub use output::{Output, excerpt};
pub use sandbox::Place;
pub use session::{Session, Usage};
pub use tool::Tool;

use super::{BackendInfo, Cancel, Supplier};
use crate::error::{Error, Result};

/// How long a missing image is believed to stay missing, so that a running server notices a new one.
const RECHECK: Duration = Duration::from_secs(30);
const BUILD: &str = "build the image with `docker build -t dpc-toolchain - < docker/toolchain.Dockerfile`";

pub struct Toolchain {
    pub options: ToolOptions,
    image: Mutex<Option<(Instant, Result<(), String>)>>,
    versions: [OnceLock<String>; Tool::ALL.len()],
}

impl Toolchain {
    pub fn new(options: &ToolOptions) -> Self {
        Self { options: options.clone(), image: Mutex::default(), versions: Default::default() }
    }

    /// Where `tool` would run. This starts no container.
    pub fn place(&self, tool: Tool) -> Result<Place> {
        let (program, _, packages) = tool.facts();
        let mode = self.options.toolchain;
        if mode != Mode::Container && find_program(Path::new(program)).is_some() {
            return Ok(Place::Local);
        }
        let install = format!("install it (Debian: {packages})");
        let message = match (mode != Mode::Local).then(|| self.image()) {
            Some(Ok(())) => return Ok(Place::Container),
            Some(Err(why)) if mode == Mode::Container => format!("{program} needs the container, but {why}; {BUILD}"),
            Some(Err(why)) => format!("{program} is not on PATH, and {why}; {install} or {BUILD}"),
            None => format!("{program} is not on PATH; {install} or pass --toolchain container"),
        };
        Err(Error::unusable("backend_unavailable", message))
    }

    fn image(&self) -> Result<(), String> {
        let mut known = self.image.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some((at, found)) if found.is_ok() || at.elapsed() < RECHECK => found.clone(),
            _ => known.insert((Instant::now(), sandbox::find_image(&self.options.toolchain_image))).1.clone(),
        }
    }

    /// A sandbox for one run of `tool`, and the tool's name and version.
    pub fn open<'a>(&'a self, tool: Tool, cancel: &'a Cancel) -> Result<(Session<'a>, Supplier)> {
        let mut session = Session::open(self.place(tool)?, &self.options, cancel)?;
        let version = self.version(tool, &mut session)?;
        Ok((session, Supplier { name: tool.program().into(), version }))
    }

    fn version(&self, tool: Tool, session: &mut Session<'_>) -> Result<String> {
        let known = &self.versions[tool as usize];
        if let Some(version) = known.get() {
            return Ok(version.clone());
        }
        let (program, flag, _) = tool.facts();
        // Some releases lack the flag, so only a program that cannot start at all is a failure.
        let script = r#"text=$("$@" 2>&1); [ $? -ne 127 ] || { echo "$text" >&2; exit 127; }; echo "$text""#;
        let text = session.run(program, &["sh", "-c", script, "sh", program, flag], &[])?.text()?;
        Ok(known.get_or_init(|| version_in(&text).into()).clone())
    }

    /// Asks every tool in the same place for its version at once, so that a list of backends starts one container.
    pub fn describe(&self, tool: Tool, name: &str, description: &str) -> BackendInfo {
        let version = self.place(tool).and_then(|place| {
            if let Some(version) = self.versions[tool as usize].get() {
                return Ok(version.clone());
            }
            let cancel = Cancel::default();
            let mut session = Session::open(place, &self.options, &cancel)?;
            let version = self.version(tool, &mut session)?;
            for other in Tool::ALL.into_iter().filter(|&other| self.place(other).is_ok_and(|at| at == place)) {
                // Its own description reports a failure.
                let _ = self.version(other, &mut session);
            }
            Ok(version)
        });
        BackendInfo::new(name, description, version)
    }
}

/// The first word that looks like a version number or a release date.
fn version_in(text: &str) -> &str {
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(['.', '-']);
    text.split([' ', '\n', '(', ')', '[', ']']).find(is_version).unwrap_or("unknown")
}

/// The absolute path of an executable that is named by a path, or by a bare name on `PATH`.
pub fn find_program(program: &Path) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let found = match program.components().count() {
        1 => std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(runs),
        _ => Some(program.to_owned()).filter(runs),
    };
    std::path::absolute(found?).ok()
}

#[cfg(test)]
mod tests {
    use super::version_in;

    #[test]
    fn a_version_is_found_in_each_tools_banner() {
        assert_eq!(version_in("26.27.039122\n"), "26.27.039122");
        assert_eq!(version_in("llvm-symbolizer\nDebian LLVM version 21.1.8\n"), "21.1.8");
        assert_eq!(version_in("dwarfdump [Apr 23 2026 20:39:42 (libdwarf 1.11.1 dwarfdump 1.11.1)]"), "1.11.1");
        assert_eq!(version_in("Invalid option"), "unknown");
    }
}
