//! What is kept between requests.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use dpc_core::module::Module;
use dpc_core::resolver::{Catalog, Resolution};
use dpc_core::source::SourceRules;
use dpc_core::table::{KernelSelector, KernelTable};
use rustc_hash::FxBuildHasher;

use super::access::Access;
use crate::store::{ContentId, JobId, Project};

/// How long a process may act on a token, a setting or a module that another process has changed.
pub const STALE_FOR: Duration = Duration::from_millis(250);

type Map<K, V> = moka::sync::Cache<K, V, FxBuildHasher>;

pub struct Loaded {
    pub id: ContentId,
    pub module: Module,
    pub catalog: Catalog,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TableKey {
    pub module: ContentId,
    pub kernel: usize,
    pub rules: Arc<SourceRules>,
    pub recompiled: Option<String>,
}

pub struct Cache {
    pub modules: Map<ContentId, Arc<Loaded>>,
    /// From the default backend only.
    pub tables: Map<TableKey, Arc<KernelTable>>,
    /// Finding a kernel by a part of its name demangles every name.
    pub selections: Map<(ContentId, KernelSelector), Vec<usize>>,
    pub jobs: Map<JobId, Arc<Resolution>>,
    /// That a project has a module, with the project's rules.
    pub links: Map<(Project, ContentId), Arc<SourceRules>>,
    /// By secret.
    pub access: Map<Option<String>, Access>,
}

fn bounded<K, V>(bytes: u64, weigh: impl Fn(&K, &V) -> usize + Send + Sync + 'static) -> Map<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let weigher = move |key: &K, value: &V| weigh(key, value).try_into().unwrap_or(u32::MAX);
    // What was just uploaded is about to be used, so recency decides and not past frequency.
    let builder = moka::sync::Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
    builder.max_capacity(bytes).weigher(weigher).time_to_idle(Duration::from_secs(600)).build_with_hasher(FxBuildHasher)
}

fn brief<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>() -> Map<K, V> {
    moka::sync::Cache::builder().max_capacity(1024).time_to_live(STALE_FOR).build_with_hasher(FxBuildHasher)
}

fn text_size<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| text.len() + 24).sum()
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        // The bytes are mapped. On the heap are what was unpacked, and relocations at about an eighth of the size.
        let module = |_: &_, loaded: &Arc<Loaded>| {
            let images = loaded.module.images.iter().map(|image| image.bytes.len() / 8).sum::<usize>();
            (128 << 10) + images + loaded.module.unpacked as usize
        };
        let table = |key: &TableKey, table: &Arc<KernelTable>| table.weight() + text_size(&key.rules.project_roots);
        let job = |_: &_, job: &Arc<Resolution>| {
            job.tables.iter().map(|table| table.weight()).sum::<usize>() + job.located.as_deref().map_or(0, size_of_val)
        };
        Self {
            modules: bounded(bytes / 16 * 7, module),
            tables: bounded(bytes / 16 * 5, table),
            jobs: bounded(bytes / 16 * 3, job),
            selections: bounded(bytes / 16, |key: &(_, KernelSelector), chosen: &Vec<usize>| {
                256 + text_size(&key.1.kernels) + 8 * chosen.len()
            }),
            links: brief(),
            access: brief(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.modules.run_pending_tasks();
        self.tables.run_pending_tasks();
        self.jobs.run_pending_tasks();
        self.modules.weighted_size() + self.tables.weighted_size() + self.jobs.weighted_size()
    }
}

impl super::Service {
    /// Updates the gauges, just before they are read.
    pub async fn measure(&self) {
        metrics::gauge!("dpc_cache_bytes").set(self.cache.bytes() as f64);
        let state = self.store.queue_state().await;
        metrics::gauge!("dpc_database_up").set(u8::from(state.is_ok()));
        if let Ok((depth, age)) = state {
            metrics::gauge!("dpc_queue_depth").set(depth as f64);
            metrics::gauge!("dpc_queue_oldest_seconds").set(age);
        }
    }
}
