//! Logs go to standard error.

use std::io;

use tracing::Level;

pub fn init(verbose: bool) {
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_target(false)
        .with_max_level(if verbose { Level::DEBUG } else { Level::INFO })
        .log_internal_errors(false)
        .init();
}

/// Runs `work` without the log, for commands whose output says the same.
pub fn silenced<T>(work: impl FnOnce() -> T) -> T {
    if tracing::enabled!(Level::DEBUG) {
        return work();
    }
    tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::default(), work)
}
