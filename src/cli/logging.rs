//! Writes a server's log from a thread of its own, so that a log which cannot be written stops nothing.

use std::io::{self, BufWriter, IsTerminal, Stderr, Write};
use std::time::Duration;

use dpc_core::{Code, Error, Result};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

/// Lines that wait for a slow reader. Further ones are dropped.
const WAITING_LINES: usize = 16_384;

/// After each batch, lines gather for this long. Waking the thread for every line costs a seventh of a lookup's time.
const PAUSE: Duration = Duration::from_millis(5);

/// It is flushed whenever no more lines wait.
struct BatchedLog(BufWriter<Stderr>);

impl Write for BatchedLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.0.flush();
        std::thread::sleep(PAUSE);
        flushed
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

// A doc comment here would replace the description of each command that has these flags.
#[derive(clap::Args)]
pub struct LogArgs {
    /// The form of log lines [default: text on a terminal, otherwise json]
    #[arg(long, env = "DPC_LOG_FORMAT", value_enum, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// What to log, such as warn or dwarf_parser_check=debug
    #[arg(long, env = "DPC_LOG", value_name = "FILTER", default_value = "warn,dwarf_parser_check=info")]
    log: String,
}

impl LogArgs {
    /// Dropping the result writes the lines that still wait.
    pub fn start(&self) -> Result<WorkerGuard> {
        let filter = EnvFilter::try_new(&self.log)
            .map_err(|error| Error::invalid(Code::BadSetting, format!("--log: {error}")))?;
        let (writer, guard) = NonBlockingBuilder::default()
            .buffered_lines_limit(WAITING_LINES)
            .finish(BatchedLog(BufWriter::with_capacity(64 << 10, io::stderr())));
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer).log_internal_errors(false);
        let is_terminal = io::stderr().is_terminal();
        match self.log_format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Json => log.json().flatten_event(true).with_span_list(false).with_target(false).init(),
            LogFormat::Text => log.with_ansi(is_terminal).with_target(false).init(),
        }
        Ok(guard)
    }
}
