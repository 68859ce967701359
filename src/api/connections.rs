//! Counts open connections against their limits.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::watch;

/// Tools inherit the limit, and some take long to close every descriptor up to it.
const MOST_OPEN_FILES: u64 = 1 << 16;
/// Descriptors that connections leave to the database, the bucket, scratch files and tools.
const SPARE_FILES: u64 = 96;

/// Raises the soft limit on open files as far as the hard one allows.
pub fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(MOST_OPEN_FILES);
    if current.is_some_and(|current| current < wanted) {
        // Where this fails, the old limit still gets its 503.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

pub(super) struct Connections {
    open: watch::Sender<usize>,
    /// How many of them only wait for a job.
    waiting: watch::Receiver<usize>,
    max_busy: usize,
    max_open: u64,
}

/// It counts as open until it is dropped.
pub(super) struct OpenConnection(Arc<Connections>);

impl Connections {
    pub fn new(max_busy: u32, waiting: watch::Receiver<usize>) -> Arc<Self> {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let max_open = files - SPARE_FILES.min(files / 2);
        Arc::new(Self { open: watch::Sender::new(0), waiting, max_busy: max_busy as usize, max_open })
    }

    /// Waits until another connection may be accepted.
    pub async fn wait_for_room(&self) {
        let mut open = self.open.subscribe();
        let mut waiting = self.waiting.clone();
        loop {
            let open_count = *open.borrow_and_update();
            if open_count.saturating_sub(*waiting.borrow_and_update()) < self.max_busy {
                return;
            }
            tokio::select! {
                _ = open.changed() => {}
                _ = waiting.changed() => {}
            }
        }
    }

    /// `None` if the limit on open files leaves no room.
    pub fn add(self: &Arc<Self>) -> Option<OpenConnection> {
        if *self.open.borrow() as u64 >= self.max_open {
            return None;
        }
        self.open.send_modify(|count| *count += 1);
        Some(OpenConnection(self.clone()))
    }

    pub async fn wait_until_all_closed(&self) {
        let _ = self.open.subscribe().wait_for(|&count| count == 0).await;
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.0.open.send_modify(|count| *count -= 1);
    }
}
