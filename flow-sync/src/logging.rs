//! Logs go to standard error, one line for each event.

use std::io;

use tracing::Level;
use tracing_subscriber::fmt::format::debug_fn;

use crate::cli::LogFormat;
use crate::output::one_line;

pub fn init(verbose: bool, format: LogFormat) {
    let logger = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .with_max_level(if verbose { Level::DEBUG } else { Level::INFO })
        .log_internal_errors(false);
    // The other fields repeat the message, for programs that read JSON.
    let text = debug_fn(|line, field, value| match field.name() {
        "message" => line.write_str(&one_line(&format!("{value:?}"))),
        "bridge" => write!(line, " bridge={value:?}"),
        _ => Ok(()),
    });
    match format {
        LogFormat::Text => logger.fmt_fields(text).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}

/// Runs `work` without the log, for commands whose output says the same.
pub fn silenced<T>(work: impl FnOnce() -> T) -> T {
    if tracing::enabled!(Level::DEBUG) {
        return work();
    }
    tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::default(), work)
}
