//! One attempt at one job, from its claim to its commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dpc_core::backend::CancelToken;
use dpc_core::{Code, Error, ErrorKind, Result};
use tracing::Instrument;

use super::WorkerOptions;
use crate::service::Services;
use crate::service::job_view::Failure;
use crate::store::{Claim, JobOutput, to_json};

/// How soon a cancelled job's tools are stopped.
const CHECK: Duration = Duration::from_millis(250);

pub fn failure(error: &Error) -> String {
    to_json(&Failure { code: error.code.to_string(), message: error.message.clone() }).unwrap_or_default()
}

pub async fn run(services: &Arc<Services>, claim: Arc<Claim>, options: WorkerOptions) {
    let (job, started, cancel) = (&claim.job, Instant::now(), CancelToken::default());
    let span = tracing::info_span!("job", id = %job.id, backend = job.backend, attempt = job.attempts);
    let (runner, claimed, token) = (services.clone(), claim.clone(), cancel.clone());
    let mut work =
        tokio::spawn(async move { runner.job_runner.run(&claimed.job, &token).await }.instrument(span.clone()));
    let outcome = tokio::select! {
        outcome = &mut work => outcome.unwrap_or_else(|panic| Err(Error::internal(panic))),
        () = hold_lease(services, &claim, options) => {
            cancel.cancel();
            let _ = work.await;
            Err(Error::new(ErrorKind::Unavailable, Code::Cancelled, "the job was cancelled, taken over, or handed back"))
        }
    };
    let status = commit(services, &claim, outcome, options).instrument(span.clone()).await;
    span.in_scope(|| tracing::info!(status, seconds = started.elapsed().as_secs_f64(), "attempt ended"));
    metrics::counter!("dpc_jobs_total", "backend" => job.backend.clone(), "status" => status).increment(1);
    metrics::histogram!("dpc_job_seconds", "backend" => job.backend.clone()).record(started.elapsed());
}

/// Ends when the lease is lost, or the process has been stopping for too long.
async fn hold_lease(services: &Services, claim: &Claim, options: WorkerOptions) {
    let (mut renewed, mut stopping_since) = (Instant::now(), None);
    loop {
        tokio::time::sleep(CHECK).await;
        let renew = (renewed.elapsed() > options.lease / 4).then_some(options.lease);
        match services.context.store.holds(claim, renew).await {
            Ok(false) => return,
            Ok(true) if renew.is_some() => renewed = Instant::now(),
            // The database may be back before the lease runs out.
            _ => {}
        }
        if services.context.stopping.is_cancelled()
            && stopping_since.get_or_insert_with(Instant::now).elapsed() > options.drain
        {
            return;
        }
    }
}

/// Tries for as long as the lease lasts. After that another worker takes the job over.
async fn commit(
    services: &Services,
    claim: &Claim,
    mut outcome: Result<JobOutput>,
    options: WorkerOptions,
) -> &'static str {
    let (store, started) = (&services.context.store, Instant::now());
    loop {
        let written = match &outcome {
            Ok(output) => store.finish(claim, Ok(output)).await.map(|held| if held { "succeeded" } else { "lost" }),
            // An outage is not the job's fault. The pause keeps it from spinning until the outage ends.
            Err(error) if error.kind == ErrorKind::Unavailable => {
                services.context.stopping.run_until_cancelled(tokio::time::sleep(4 * CHECK)).await;
                store.release(claim).await.map(|()| "released")
            }
            Err(error) => {
                store.finish(claim, Err(&failure(error))).await.map(|held| if held { "failed" } else { "lost" })
            }
        };
        match written {
            Ok(status) => return status,
            Err(error) if error.kind != ErrorKind::Unavailable && outcome.is_ok() => outcome = Err(error),
            Err(error) if started.elapsed() > options.lease => {
                tracing::warn!(%error, "the outcome could not be stored");
                return "lost";
            }
            Err(_) => tokio::time::sleep(CHECK).await,
        }
    }
}
