//! Where one run's tools work: an empty folder and a process group, or a container.
//!
//! Either is held by a *keeper*, a process that waits for the end of its input and then clears everything away. So
//! nothing is left behind even when this program is killed.

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use dpc_core::{Code, Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use super::ToolOptions;
use crate::output::excerpt;

/// How long Docker may take to answer a question or remove a container.
const DOCKER_PATIENCE: Duration = Duration::from_secs(20);
const LOCAL_KEEPER: &str = r#"trap '' TERM; read -r _; kill -s TERM 0; rm -rf "$1"; kill -s KILL 0"#;
/// The rest of the environment may hold the server's secrets.
const PASSED_ON: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxKind {
    Local,
    Container,
}

pub struct Sandbox {
    keeper: Child,
    home: Home,
}

enum Home {
    Folder(TempDir),
    Container(String),
}

impl Sandbox {
    /// `keep_waiting` ends the wait for a container with its error.
    pub fn start(place: SandboxKind, options: &ToolOptions, keep_waiting: &dyn Fn() -> Result<()>) -> Result<Self> {
        if place == SandboxKind::Local {
            let folder = tempfile::Builder::new().prefix("dpc-tool-").tempdir()?;
            let mut keeper = Command::new("/bin/sh");
            keeper.args(["-c", LOCAL_KEEPER, "sh"]).arg(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());
            return Ok(Self {
                keeper: keeper.stdin(Stdio::piped()).process_group(0).spawn()?,
                home: Home::Folder(folder),
            });
        }
        let name = format!("dpc-{}-{}", std::process::id(), uuid::Uuid::new_v4().simple());
        let (ready, mut messages) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut keeper = docker_run(&name, options);
        keeper.stdin(Stdio::piped()).stdout(ready.try_clone()?).stderr(messages.try_clone()?).process_group(0);
        let mut sandbox = Self { keeper: keeper.spawn()?, home: Home::Container(name) };
        while ready.metadata()?.len() == 0 {
            keep_waiting()?;
            if sandbox.keeper.try_wait()?.is_some() {
                let mut said = Vec::new();
                messages.rewind().and_then(|()| messages.read_to_end(&mut said))?;
                let message = format!("the toolchain container did not start: {}", excerpt(&said));
                return Err(Error::unusable(Code::BackendUnavailable, message));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(sandbox)
    }

    /// A shell inside the sandbox, which still needs its arguments.
    pub fn shell(&self) -> Command {
        let mut command;
        match &self.home {
            Home::Folder(folder) => {
                command = Command::new("/bin/sh");
                let kept = PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                command.current_dir(folder).env_clear().envs(kept).env("LC_ALL", "C.UTF-8");
                command.env("HOME", folder.path()).env("TMPDIR", folder.path());
            }
            Home::Container(name) => {
                command = Command::new("docker");
                command.args(["exec", "--interactive", name, "/bin/sh"]);
            }
        }
        command.process_group(self.keeper.id() as i32);
        command
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Home::Container(name) = &self.home {
            // The keeper's end stops all else in the container, and its client returns once Docker has removed it.
            drop(self.keeper.stdin.take());
            if wait(&mut self.keeper, DOCKER_PATIENCE).is_some() {
                return;
            }
            let _ = docker(&["rm", "--force", name]);
        }
        let _ = kill_process_group(Pid::from_child(&self.keeper), Signal::KILL);
        let _ = self.keeper.wait();
    }
}

fn docker_run(name: &str, options: &ToolOptions) -> Command {
    let memory = options.max_memory.to_string();
    let mut command = Command::new("docker");
    command.args(["run", "--rm", "--interactive", "--pull", "never", "--name", name, "--label", "dwarf-parser-check"]);
    command.args(["--network", "none", "--read-only", "--user", "65534:65534", "--log-driver", "none"]);
    command.args(["--cap-drop", "ALL", "--security-opt", "no-new-privileges"]);
    command.args(["--memory", &memory, "--memory-swap", &memory, "--pids-limit", &options.max_processes.to_string()]);
    command.args(["--tmpfs", &format!("/tmp:mode=1777,size={memory}"), "--workdir", "/tmp"]);
    command.args(["--env", "HOME=/tmp", "--env", "LC_ALL=C.UTF-8", "--entrypoint", "/bin/sh"]);
    command.args(["--", &options.image, "-c", "echo ready; read -r _"]);
    command
}

/// Fails with a clause that says why the image cannot be used.
pub fn find_image(image: &str) -> Result<(), String> {
    match docker(&["image", "inspect", "--", image]) {
        Ok((Some(status), _)) if status.success() => Ok(()),
        Ok((Some(_), said)) if said.contains("No such image") => Err(format!("Docker has no image `{image}`")),
        Ok((Some(_), said)) => Err(format!("Docker cannot be used ({said})")),
        Ok((None, _)) => Err("Docker does not answer".into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err("Docker is not installed".into()),
        Err(error) => Err(format!("Docker cannot be run ({error})")),
    }
}

/// Its status, unless it hung, and its messages.
fn docker(arguments: &[&str]) -> io::Result<(Option<ExitStatus>, String)> {
    let mut command = Command::new("docker");
    let mut child =
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let status = wait(&mut child, DOCKER_PATIENCE);
    child.kill()?;
    Ok((status, excerpt(&child.wait_with_output()?.stderr)))
}

fn wait(child: &mut Child, patience: Duration) -> Option<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < patience {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    None
}
