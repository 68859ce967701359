//! What is kept between requests.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use dpc_core::Resolution;
use dpc_core::source::SourceRules;
use dpc_core::symbolizer::{LoadedModule, SelectionKey, TableCache, TableKey};
use dpc_core::table::KernelTable;
use moka::policy::EvictionPolicy;
use rustc_hash::FxBuildHasher;

use crate::access::Access;
use crate::ids::{ContentId, JobId, Project};

/// How long a process may act on a token, a setting or a module that another process has changed.
pub const STALE_FOR: Duration = Duration::from_millis(250);
const UNUSED_FOR: Duration = Duration::from_secs(600);

type CacheMap<K, V> = moka::sync::Cache<K, V, FxBuildHasher>;

pub struct Cache {
    pub modules: CacheMap<ContentId, Arc<LoadedModule>>,
    tables: CacheMap<TableKey, Arc<KernelTable>>,
    selections: CacheMap<SelectionKey, Vec<usize>>,
    /// Finished jobs' locations.
    pub jobs: CacheMap<JobId, Arc<Resolution>>,
    /// An entry shows that the project has the module. Its value is the project's rules.
    pub project_modules: CacheMap<(Project, ContentId), Arc<SourceRules>>,
    /// By the token's secret.
    pub access: CacheMap<Option<String>, Access>,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let sixteenth = bytes / 16;
        Self {
            modules: bounded(7 * sixteenth, module_size),
            tables: bounded(5 * sixteenth, table_size),
            jobs: bounded(3 * sixteenth, job_size),
            selections: bounded(sixteenth, |key, chosen: &Vec<usize>| selection_size(key, chosen)),
            project_modules: short_lived(),
            access: short_lived(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.modules.run_pending_tasks();
        self.tables.run_pending_tasks();
        self.jobs.run_pending_tasks();
        self.modules.weighted_size() + self.tables.weighted_size() + self.jobs.weighted_size()
    }
}

impl TableCache for Cache {
    fn table(&self, key: &TableKey) -> Option<Arc<KernelTable>> {
        self.tables.get(key)
    }

    fn add_table(&self, key: TableKey, table: Arc<KernelTable>) {
        self.tables.insert(key, table);
    }

    fn selection(&self, key: &SelectionKey) -> Option<Vec<usize>> {
        self.selections.get(key)
    }

    fn add_selection(&self, key: SelectionKey, kernels: Vec<usize>) {
        self.selections.insert(key, kernels);
    }

    fn record_use(&self, hits: usize, misses: usize) {
        metrics::counter!("dpc_cache_hits_total").increment(hits as u64);
        if misses > 0 {
            metrics::counter!("dpc_cache_misses_total").increment(misses as u64);
        }
    }
}

fn bounded<K, V>(bytes: u64, size_of_entry: fn(&K, &V) -> usize) -> CacheMap<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    moka::sync::Cache::builder()
        // What was just uploaded is about to be used, so recency decides and not past frequency.
        .eviction_policy(EvictionPolicy::lru())
        .max_capacity(bytes)
        .weigher(move |key: &K, value: &V| size_of_entry(key, value).try_into().unwrap_or(u32::MAX))
        .time_to_idle(UNUSED_FOR)
        .build_with_hasher(FxBuildHasher)
}

fn short_lived<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static>() -> CacheMap<K, V> {
    moka::sync::Cache::builder().max_capacity(1024).time_to_live(STALE_FOR).build_with_hasher(FxBuildHasher)
}

/// The file itself is mapped. The heap holds what was unpacked, and relocations at about an eighth of the images' size.
fn module_size(_: &ContentId, loaded: &Arc<LoadedModule>) -> usize {
    let relocations: usize = loaded.module.images.iter().map(|image| image.bytes.len() / 8).sum();
    (128 << 10) + relocations + loaded.module.unpacked as usize
}

fn table_size(key: &TableKey, table: &Arc<KernelTable>) -> usize {
    table.weight() + texts_size(&key.rules.project_roots)
}

fn job_size(_: &JobId, job: &Arc<Resolution>) -> usize {
    let tables: usize = job.tables.iter().map(|table| table.weight()).sum();
    tables + job.located.as_deref().map_or(0, size_of_val)
}

fn selection_size(key: &SelectionKey, chosen: &[usize]) -> usize {
    256 + texts_size(&key.selector.kernels) + size_of_val(chosen)
}

fn texts_size(texts: &[String]) -> usize {
    texts.iter().map(|text| size_of::<String>() + text.len()).sum()
}
