//! One module for each verb.

mod check;
mod control;
mod decode;
mod demo;
mod dump;
mod guard;
mod manual;
mod once;
mod run;

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::Command;
use crate::control::Request;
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
        Command::Status(args) => control::ask(&args, Request::Status, json),
        Command::Pause(args) => control::ask(&args, Request::Pause, json),
        Command::Resume(args) => control::ask(&args, Request::Resume, json),
        Command::Dump(args) => logging::silenced(|| dump::dump(&args, json)),
        Command::Decode { file } => decode::decode(&file, json),
        Command::Demo => logging::silenced(|| demo::demo(json)),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { dir } => manual::man(dir.as_deref()),
    }
}
