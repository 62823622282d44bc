//! One module for each verb.

mod check;
mod control;
mod decode;
mod demo;
mod diff;
mod doctor;
mod dump;
mod forget;
mod guard;
mod history;
mod hitless;
mod host;
mod host_table;
mod hosting;
mod job;
mod lint;
mod manual;
mod once;
mod packets;
mod reload;
mod remove_host;
mod rollback;
mod run;

use anyhow::Result;

use crate::cli::{Command, Reload};
use crate::control::Request;
use crate::logging;
use job::Job;

/// How a command that ran to its end turned out. The value is the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    AsDesired = 0,
    Differs = 1,
    /// It met errors, and has reported them itself.
    Failed = 2,
}

impl Outcome {
    fn of(differs: bool) -> Self {
        if differs {
            Self::Differs
        } else {
            Self::AsDesired
        }
    }
}

pub fn execute(command: Command, json: bool) -> Result<Outcome> {
    match command {
        Command::Check(files) => check::check(&files, json),
        Command::Lint(args) => lint::lint(&args, json),
        Command::Test(args) => logging::silenced(|| packets::test(&args, json)),
        Command::Doctor(args) => logging::silenced(|| doctor::doctor(&args, json)),
        Command::Diff(args) => logging::silenced(|| diff::diff(&args, json)),
        Command::Apply(args) => logging::silenced(|| once::apply(&args, json)),
        Command::Run(args) => Job::Run(args).serve(),
        Command::Guard(args) => Job::Guard(args).serve(),
        Command::Host(args) => host::host(&args),
        Command::Hitless(args) => hitless::hitless(&args, json),
        Command::Status(args) => match args.for_bridge() {
            Some(args) => control::ask(&args, Request::Status, json),
            None => host_table::status(args.timeout, json),
        },
        Command::Pause(args) => control::ask(&args, Request::Pause, json),
        Command::Resume(args) => control::ask(&args, Request::Resume, json),
        Command::Reload(Reload { target }) => match target.for_bridge() {
            Some(args) => reload::reload(&args, json),
            None => reload::reload_host(target.timeout, json),
        },
        Command::Forget(args) => forget::forget(&args, json),
        Command::RemoveHost(args) => logging::silenced(|| remove_host::remove_host(&args, json)),
        Command::History(args) => history::history(&args, json),
        Command::Rollback(args) => logging::silenced(|| rollback::rollback(&args, json)),
        Command::Dump(args) => dump::dump(&args, json),
        Command::Decode { file } => decode::decode(&file, json),
        Command::Demo => logging::silenced(|| demo::demo(json)),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { dir } => manual::man(dir.as_deref()),
    }
}
