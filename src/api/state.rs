//! What handlers share.

use std::sync::Arc;
use std::time::Duration;

use metrics_exporter_prometheus::PrometheusHandle;

use super::guard::Guard;
use super::known_parameters::KnownParameters;
use crate::service::Services;

pub type App = Arc<AppState>;

pub struct AppState {
    pub services: Arc<Services>,
    pub guard: Guard,
    pub(super) parameters: KnownParameters,
    pub metrics: PrometheusHandle,
    /// How long a client may send nothing.
    pub idle_timeout: Duration,
}
