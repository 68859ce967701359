//! Readiness and gauges, for probes and monitoring.

use std::sync::Arc;

use dpc_core::{Code, Error, ErrorKind, Result};

use super::context::Context;

#[derive(Clone)]
pub struct Health {
    context: Arc<Context>,
}

impl Health {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone() }
    }

    /// Whether this process should be sent requests.
    pub async fn check_ready(&self) -> Result<()> {
        if self.context.stopping.is_cancelled() {
            return Err(Error::new(ErrorKind::Unavailable, Code::Stopping, "the server is stopping"));
        }
        self.context.store.ping().await
    }

    /// Call it just before the metrics are read.
    pub async fn update_gauges(&self) {
        metrics::gauge!("dpc_cache_bytes").set(self.context.cache.bytes() as f64);
        // A counter is shown only once it has been used.
        metrics::counter!("dpc_cache_hits_total").increment(0);
        metrics::counter!("dpc_cache_misses_total").increment(0);
        metrics::counter!("dpc_memory_waits_total").increment(0);
        metrics::gauge!("dpc_waiting_requests").set(*self.context.job_watch.waiter_count().borrow() as f64);
        let queue = self.context.store.queue_state().await;
        metrics::gauge!("dpc_database_up").set(u8::from(queue.is_ok()));
        if let Ok(queue) = queue {
            metrics::gauge!("dpc_queue_depth").set(queue.depth as f64);
            metrics::gauge!("dpc_queue_oldest_seconds").set(queue.oldest);
        }
    }
}
