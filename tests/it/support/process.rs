//! Programs that run beside a test.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};

use super::program::run_command;

/// A child process that is killed when dropped.
pub struct Process {
    pub child: Child,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")) }
    }

    /// Sends the signal with this name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        run_command(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())])).ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Finds a free port below the range that the system hands out, so that no client takes it while its server is down.
pub fn free_port() -> u16 {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    // Test processes that run at once start from different ports.
    let first = 12000 + (std::process::id() % 400) as u16 * 40;
    let candidates = std::iter::repeat_with(|| first + TRIED.fetch_add(1, Ordering::Relaxed));
    candidates.take(1000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
