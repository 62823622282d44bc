//! One module for each verb.

mod check;
mod decode;
mod demo;
mod dump;
mod guard;
mod once;
mod run;

use std::process::ExitCode;

use anyhow::Result;
use flow_programmer::Driver;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::Command;
use crate::logging;

/// How a command that ran to its end turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    AsDesired,
    Differs,
    /// It met errors, and has reported them itself.
    Failed,
}

impl From<Verdict> for ExitCode {
    fn from(verdict: Verdict) -> Self {
        Self::from(match verdict {
            Verdict::AsDesired => 0,
            Verdict::Differs => 1,
            Verdict::Failed => 2,
        })
    }
}

pub fn execute(command: Command, json: bool) -> Result<Verdict> {
    match command {
        Command::Check(files) => check::check(&files, json),
        Command::Diff(args) => logging::silenced(|| once::sync(&args, once::Mode::Diff, json)),
        Command::Apply(args) => logging::silenced(|| once::sync(&args, once::Mode::Apply, json)),
        Command::Run(args) => run::run(&args),
        Command::Guard(args) => guard::guard(&args),
        Command::Dump(args) => logging::silenced(|| dump::dump(&args, json)),
        Command::Decode { file } => decode::decode(&file, json),
        Command::Demo => logging::silenced(|| demo::demo(json)),
    }
}

/// Runs a daemon's `work` until SIGTERM or SIGINT.
async fn until_stopped(work: impl Future<Output = Result<Verdict>>) -> Result<Verdict> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::select! {
        failed = work => failed,
        _ = terminate.recv() => Ok(Verdict::AsDesired),
        _ = interrupt.recv() => Ok(Verdict::AsDesired),
    }
}

/// Runs the driver for as long as `work` takes.
fn drive<T>(driver: Driver, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        tokio::select! {
            biased;
            Err(error) = driver.run() => Err(error.into()),
            result = work => result,
        }
    });
    // A reload that is still reading must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Runs `load` on a thread of its own, so that the switch can prepare its dump meanwhile, and then
/// `work`. What is wrong with the input comes before what is wrong with the switch.
fn drive_after<L: Send + 'static, T>(
    driver: Driver,
    load: impl FnOnce() -> Result<L> + Send + 'static,
    work: impl AsyncFnOnce(L) -> Result<T>,
) -> Result<T> {
    let (sender, mut loaded) = tokio::sync::oneshot::channel();
    let loader = std::thread::spawn(move || drop(sender.send(load())));
    let mut loading = true;
    let result = drive(driver, async {
        let input = (&mut loaded).await?;
        loading = false;
        work(input?).await
    });
    if loading && loader.join().is_ok() {
        loaded.try_recv()??;
    }
    result
}
