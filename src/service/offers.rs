//! What workers can run, and what jobs need of them.

use std::time::Duration;

use dpc_core::backend::{self, BackendInfo};
use dpc_core::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::Service;
use crate::store::from_json;

/// Workers report far more often than this.
const ALIVE_FOR: Duration = Duration::from_secs(20);
/// What a scorecard needs where any worker has outside tools, so that it goes to one that does.
pub const ANY_TOOL: &str = "*";
const WITH_COMPILER: &str = "+compiler";

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub backends: Vec<BackendInfo>,
    pub can_compile: bool,
}

/// Stored with each queued job, so its form never changes.
pub fn need(backend: &str, compiles: bool) -> String {
    format!("{backend}{}", if compiles { WITH_COMPILER } else { "" })
}

pub fn in_words(need: &str) -> String {
    need.replace(ANY_TOOL, "any tool").replace(WITH_COMPILER, " and ocloc's compiler")
}

impl Offer {
    /// The needs that it meets.
    pub fn meets(&self) -> Vec<String> {
        let mut names: Vec<&str> = self.backends.iter().filter(|info| info.available).map(|info| &*info.name).collect();
        names.extend(names.iter().any(|name| *name != backend::DEFAULT).then_some(ANY_TOOL));
        let compiling = names.iter().filter(|_| self.can_compile).map(|name| need(name, true));
        names.iter().map(|name| need(name, false)).chain(compiling).collect()
    }
}

impl Service {
    /// What this process can run. The first call probes the tools.
    pub fn own_offer(&self) -> Offer {
        tokio::task::block_in_place(|| Offer {
            backends: self.backends.iter().map(|backend| backend.describe()).collect(),
            can_compile: self.backends.can_compile(),
        })
    }

    /// Each offer of the last day, and whether a worker that makes it is alive.
    async fn offers(&self) -> Result<Vec<(Offer, bool)>> {
        self.store
            .workers()
            .await?
            .iter()
            .map(|row| Ok((from_json(&row.offers)?, row.silent_for < ALIVE_FOR)))
            .collect()
    }

    /// A backend is available if this process or any living worker has it.
    pub async fn available_backends(&self) -> Result<Vec<BackendInfo>> {
        let mut all = self.own_offer().backends;
        let living = self.offers().await?.into_iter().filter(|(_, is_alive)| *is_alive);
        for offered in living.flat_map(|(offer, _)| offer.backends).filter(|info| info.available) {
            if let Some(info) = all.iter_mut().find(|info| info.name == offered.name && !info.available) {
                *info = offered;
            }
        }
        Ok(all)
    }

    pub(super) async fn is_offered(&self, need: &str) -> Result<bool> {
        Ok(self
            .offers()
            .await?
            .iter()
            .any(|(offer, is_alive)| *is_alive && offer.meets().iter().any(|met| met == need)))
    }

    /// Refuses a job that no worker of the last day could run. One whose workers are only away is queued.
    pub(super) async fn require_worker(&self, backend: &str, compiles: bool) -> Result<String> {
        let (need, offers) = (need(backend, compiles), self.offers().await?);
        if need == backend::DEFAULT || offers.iter().any(|(offer, _)| offer.meets().contains(&need)) {
            return Ok(need);
        }
        let own = self.own_offer();
        if offers.is_empty() || own.meets().contains(&need) {
            return Ok(need);
        }
        let lacking =
            own.backends.into_iter().filter(|info| info.name == backend || (compiles && info.name == "ocloc"));
        let reason = lacking.filter_map(|info| info.reason).next().unwrap_or_else(|| "start one that has".into());
        Err(Error::unusable(Code::BackendUnavailable, format!("no worker has {}: {reason}", in_words(&need))))
    }
}
