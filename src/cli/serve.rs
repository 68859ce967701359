//! `serve` and `worker`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use dpc_core::{Code, Error, Result};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::input::UnpackArgs;
use super::tools::ToolArgs;
use super::units::{parse_age, parse_size, parse_time};
use super::{Outcome, block_on};
use crate::api::{self, guard};
use crate::service::{Service, ServiceLimits};
use crate::store::{Opening, Store, StoreLocation};
use crate::{jobs, web};

const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 300.0];

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

// What a server and a worker share. A doc comment here would replace their descriptions.
#[derive(clap::Args)]
pub struct ProcessArgs {
    #[command(flatten)]
    location: StoreLocation,
    /// Jobs that run at once in this process; 0 for a server that runs none
    #[arg(long, env = "DPC_WORKERS", value_name = "N", default_value_t = 2)]
    workers: usize,
    /// Refuse to start without this backend
    #[arg(long, env = "DPC_REQUIRE_BACKEND", value_name = "NAME", value_delimiter = ',')]
    require_backend: Vec<String>,
    /// Free modules and locations that are unused for this long, such as 90d [default: keep them]
    #[arg(long, env = "DPC_RETENTION", value_name = "TIME", value_parser = parse_age)]
    retention: Option<Duration>,
    /// How long a silent worker keeps its job
    #[arg(long, env = "DPC_LEASE", value_name = "TIME", default_value = "30s", value_parser = parse_time)]
    lease: Duration,
    /// How many workers may die on a job before it fails
    #[arg(long, env = "DPC_MAX_ATTEMPTS", value_name = "N", default_value_t = 5)]
    max_attempts: u64,
    /// How long requests and jobs get to finish after SIGTERM
    #[arg(long, env = "DPC_DRAIN", value_name = "TIME", default_value = "25s", value_parser = parse_time)]
    drain: Duration,
    /// The largest request body
    #[arg(long, env = "DPC_MAX_UPLOAD", value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    max_upload: u64,
    /// The largest reference or sample file
    #[arg(long, env = "DPC_MAX_REFERENCE", value_name = "SIZE", default_value = "256MiB", value_parser = parse_size)]
    max_reference: u64,
    /// The most addresses in a request
    #[arg(long, env = "DPC_MAX_ADDRESSES", value_name = "N", default_value_t = 1_000_000)]
    max_addresses: usize,
    /// The most jobs that may wait
    #[arg(long, env = "DPC_MAX_QUEUE", value_name = "N", default_value_t = 10_000)]
    max_queue: u64,
    /// Memory for decoded modules and tables
    #[arg(long, env = "DPC_CACHE", value_name = "SIZE", default_value = "256MiB", value_parser = parse_size)]
    cache: u64,
    #[command(flatten)]
    unpack: UnpackArgs,
    /// The form of log lines [default: text on a terminal, otherwise json]
    #[arg(long, env = "DPC_LOG_FORMAT", value_enum, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// What to log, such as warn or dwarf_parser_check=debug
    #[arg(long, env = "DPC_LOG", value_name = "FILTER", default_value = "warn,dwarf_parser_check=info")]
    log: String,
    #[command(flatten)]
    tools: ToolArgs,
}

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The host and port to serve on
    #[arg(long, env = "DPC_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    listen: SocketAddr,
    /// Need no token on an address other than loopback, until the first token is made
    #[arg(long, env = "DPC_ALLOW_OPEN", value_parser = clap::builder::BoolishValueParser::new())]
    allow_open: bool,
    /// A site whose pages may call the API, such as https://grafana.example.com
    #[arg(long, env = "DPC_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    cors_origin: Vec<String>,
    /// Requests a second for each token or address; 0 for no limit [default: 500, and none when open on loopback]
    #[arg(long, env = "DPC_RATE_LIMIT", value_name = "N")]
    rate_limit: Option<u32>,
    /// How long a client may send or read nothing
    #[arg(long, env = "DPC_IDLE_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = parse_time)]
    idle_timeout: Duration,
    /// The most open connections; further ones wait
    #[arg(long, env = "DPC_MAX_CONNECTIONS", value_name = "N", default_value_t = 900, value_parser = clap::value_parser!(u32).range(1..1 << 20))]
    max_connections: u32,
    /// Load the bundled example builds into the project `examples`
    #[arg(long, env = "DPC_EXAMPLES", value_parser = clap::builder::BoolishValueParser::new())]
    examples: bool,
    #[command(flatten)]
    process: ProcessArgs,
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    /// Serve /healthz, /readyz and /metrics here, without a token
    #[arg(long, env = "DPC_METRICS_LISTEN", value_name = "ADDRESS", value_parser = parse_address)]
    metrics_listen: Option<SocketAddr>,
    #[command(flatten)]
    process: ProcessArgs,
}

fn parse_address(text: &str) -> std::result::Result<SocketAddr, String> {
    let found = std::net::ToSocketAddrs::to_socket_addrs(text).ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "write a host and a port, such as 127.0.0.1:8080".into())
}

impl ProcessArgs {
    /// A service that stops on SIGTERM or SIGINT.
    async fn service(&self) -> Result<Arc<Service>> {
        let filter = EnvFilter::try_new(&self.log)
            .map_err(|error| Error::invalid(Code::BadSetting, format!("--log: {error}")))?;
        let (log, is_terminal) = (
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr),
            std::io::stderr().is_terminal(),
        );
        match self.log_format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Json => log.json().flatten_event(true).with_span_list(false).with_target(false).init(),
            LogFormat::Text => log.with_ansi(is_terminal).with_target(false).init(),
        }
        let backends = self.tools.backends();
        for name in &self.require_backend {
            if let Some(reason) =
                Some(backends.require(name)?.describe()).filter(|info| !info.available).and_then(|info| info.reason)
            {
                return Err(Error::unusable(
                    Code::BackendUnavailable,
                    format!("the {name} backend is not available: {reason}"),
                ));
            }
        }
        let Self {
            max_upload: upload,
            max_reference: reference,
            max_addresses: addresses,
            max_queue: queue,
            cache,
            ..
        } = *self;
        let limits = ServiceLimits { module: self.unpack.limits(), upload, reference, addresses, queue, cache };
        let service = Arc::new(Service::new(
            Store::open(&self.location, Opening::Create).await?,
            backends,
            limits,
            self.workers,
        )?);
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stopping = service.stopping.clone();
        tokio::spawn(async move {
            futures_util::future::select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await;
            tracing::info!("stopping");
            stopping.cancel();
        });
        Ok(service)
    }

    /// Runs jobs until the service has stopped and `serving` has ended.
    async fn work_beside(&self, service: &Arc<Service>, serving: impl Future<Output = ()>) -> Result<Outcome> {
        let Self { workers: slots, lease, max_attempts, drain, retention, .. } = *self;
        let workers =
            jobs::start(service.clone(), jobs::Options { slots, lease, max_attempts, drain, retention }).await?;
        tokio::join!(serving, workers.join_all());
        service.store.close().await;
        Ok(Outcome::Done)
    }
}

fn app(service: &Arc<Service>, options: guard::Options, idle: Duration) -> Result<api::App> {
    let metrics = PrometheusBuilder::new()
        .set_buckets(&BUCKETS)
        .and_then(PrometheusBuilder::install_recorder)
        .map_err(Error::internal)?;
    Ok(Arc::new(api::Shared { service: service.clone(), guard: guard::Guard::new(options), metrics, idle }))
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .map_err(|error| Error::from(error).about(format_args!("cannot listen on {address}")))?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(listener)
}

pub fn serve(args: ServeArgs) -> Result<Outcome> {
    block_on(async {
        let (service, is_loopback) = (args.process.service().await?, args.listen.ip().is_loopback());
        let may_be_open = is_loopback || args.allow_open;
        if !may_be_open && !service.store.has_tokens().await? {
            let message = format!(
                "anyone who reaches {} could use this server; run `token create` first, or pass --allow-open",
                args.listen
            );
            return Err(Error::invalid(Code::OpenServer, message));
        }
        let options =
            guard::Options { is_loopback, may_be_open, cors_origins: args.cors_origin, rate: args.rate_limit };
        let app = app(&service, options, args.idle_timeout)?;
        let (router, listener) =
            (web::with_error_pages(api::router(app.clone(), web::pages())), bind(args.listen).await?);
        if args.examples {
            tokio::spawn(service.clone().load_examples());
        }
        args.process
            .work_beside(&service, api::server::serve(listener, app, router, args.max_connections, args.process.drain))
            .await
    })
}

pub fn worker(args: WorkerArgs) -> Result<Outcome> {
    block_on(async {
        if args.process.workers == 0 {
            return Err(Error::invalid(Code::BadSetting, "a worker needs --workers of at least 1"));
        }
        let service = args.process.service().await?;
        let Some(address) = args.metrics_listen else { return args.process.work_beside(&service, async {}).await };
        let options =
            guard::Options { is_loopback: false, may_be_open: false, cors_origins: Vec::new(), rate: Some(0) };
        let (app, listener) = (app(&service, options, Duration::from_secs(60))?, bind(address).await?);
        let serving = api::server::serve(listener, app.clone(), api::probes(app), 64, Duration::ZERO);
        args.process.work_beside(&service, serving).await
    })
}
