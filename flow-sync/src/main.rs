//! The `flow-sync` command.

mod cli;
mod commands;
mod control;
mod daemon;
mod failure;
mod input;
mod logging;
mod output;
mod progress;
mod runtime;

use std::process::ExitCode;

use clap::Parser;

use cli::Cli;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let log_format = cli.log_format();
    logging::init(cli.verbose, log_format);
    let failed = |error| failure::report(&error, cli.json, log_format);
    commands::execute(cli.command, cli.json).map_or_else(failed, ExitCode::from)
}
