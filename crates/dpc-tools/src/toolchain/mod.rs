//! A tool's name in; a [`Session`] that runs it, locally or in a container, out.
//!
//! Nothing is looked for until a tool is wanted, and what was found is remembered.

mod options;
mod sandbox;
mod session;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use dpc_core::backend::{CancelToken, Supplier};
use dpc_core::{Code, Error, Result, Setting};
pub use options::{ToolOptions, ToolchainMode};
use sandbox::SandboxKind;
use session::SandboxSession;

use crate::runner::{Session, ToolRunner};
use crate::tool::Tool;

/// How long a missing image is believed to stay missing, so that a running server notices a new one.
const RECHECK: Duration = Duration::from_secs(30);
const BUILD: &str = "build the image with `docker build -t dpc-toolchain - < docker/toolchain.Dockerfile`";

pub struct Toolchain {
    options: ToolOptions,
    image: Mutex<Option<(Instant, Result<(), String>)>>,
    versions: [OnceLock<String>; Tool::ALL.len()],
}

impl Toolchain {
    pub fn new(options: &ToolOptions) -> Self {
        Self { options: options.clone(), image: Mutex::default(), versions: Default::default() }
    }

    /// Where `tool` would run. This starts no container.
    fn place(&self, tool: Tool) -> Result<SandboxKind> {
        let (program, _, packages) = tool.facts();
        let mode = self.options.mode;
        if mode != ToolchainMode::Container && find_program(Path::new(program)).is_some() {
            return Ok(SandboxKind::Local);
        }
        let install = format!("install it (Debian: {packages})");
        let message = match (mode != ToolchainMode::Local).then(|| self.image()) {
            Some(Ok(())) => return Ok(SandboxKind::Container),
            Some(Err(why)) if mode == ToolchainMode::Container => {
                format!("{program} needs the container, but {why}; {BUILD}")
            }
            Some(Err(why)) => format!("{program} is not on PATH, and {why}; {install} or {BUILD}"),
            None => format!("{program} is not on PATH; {install} or pass {}", Setting::ContainerToolchain),
        };
        Err(Error::unusable(Code::BackendUnavailable, message))
    }

    fn image(&self) -> Result<(), String> {
        let mut known = self.image.lock().unwrap_or_else(PoisonError::into_inner);
        match &*known {
            Some((at, found)) if found.is_ok() || at.elapsed() < RECHECK => found.clone(),
            _ => known.insert((Instant::now(), sandbox::find_image(&self.options.image))).1.clone(),
        }
    }

    fn ask_version(&self, tool: Tool, session: &mut dyn Session) -> Result<String> {
        let known = &self.versions[tool as usize];
        if let Some(version) = known.get() {
            return Ok(version.clone());
        }
        let (program, flag, _) = tool.facts();
        // Some releases lack the flag, so only a program that cannot start at all is a failure.
        let script = r#"text=$("$@" 2>&1); [ $? -ne 127 ] || { echo "$text" >&2; exit 127; }; echo "$text""#;
        let text = session.run(program, &["sh", "-c", script, "sh", program, flag].map(OsStr::new), &[])?.text()?;
        Ok(known.get_or_init(|| version_in(&text).into()).clone())
    }
}

impl ToolRunner for Toolchain {
    fn check(&self, tool: Tool) -> Result<()> {
        self.place(tool).map(drop)
    }

    /// Asks every tool in the same place at once, so that a list of backends starts one container.
    fn version(&self, tool: Tool) -> Result<String> {
        let place = self.place(tool)?;
        if let Some(version) = self.versions[tool as usize].get() {
            return Ok(version.clone());
        }
        let cancel = CancelToken::default();
        let mut session = SandboxSession::open(place, &self.options, &cancel)?;
        let version = self.ask_version(tool, &mut session)?;
        for other in Tool::ALL.into_iter().filter(|&other| self.place(other).is_ok_and(|at| at == place)) {
            // A failure is reported when that tool's own version is asked for.
            let _ = self.ask_version(other, &mut session);
        }
        Ok(version)
    }

    fn open<'a>(&'a self, tool: Tool, cancel: &'a CancelToken) -> Result<(Box<dyn Session + 'a>, Supplier)> {
        let mut session = SandboxSession::open(self.place(tool)?, &self.options, cancel)?;
        let version = self.ask_version(tool, &mut session)?;
        Ok((Box::new(session), Supplier { name: tool.program().into(), version }))
    }

    fn command_path(&self) -> Result<PathBuf> {
        let missing = |message| Error::unusable(Code::BackendUnavailable, message);
        let named = self.options.backend_command.as_ref();
        let named = named
            .ok_or_else(|| missing(format!("no program is configured; name one with {}", Setting::BackendCommand)))?;
        find_program(named).ok_or_else(|| {
            missing(format!("{} names no executable file; check its path and mode", Setting::BackendCommand))
        })
    }

    fn open_local<'a>(&'a self, cancel: &'a CancelToken) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(SandboxSession::open(SandboxKind::Local, &self.options, cancel)?))
    }
}

/// The first word that looks like a version number or a release date.
fn version_in(text: &str) -> &str {
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(['.', '-']);
    text.split([' ', '\n', '(', ')', '[', ']']).find(is_version).unwrap_or("unknown")
}

/// The absolute path of an executable that is named by a path, or by a bare name on `PATH`.
fn find_program(program: &Path) -> Option<PathBuf> {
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
