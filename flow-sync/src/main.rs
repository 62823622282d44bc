//! The `flow-sync` command.

mod cli;
mod commands;
mod control;
mod daemon;
mod failure;
mod hold;
mod input;
mod logging;
mod output;
mod progress;
mod runtime;

use std::process::ExitCode;

use cli::Cli;

fn main() -> ExitCode {
    let cli = Cli::from_arguments();
    let log_format = cli.log_format();
    logging::init(cli.is_verbose(), log_format);
    match commands::execute(cli.command, cli.json) {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) => failure::report(&error, cli.json, log_format),
    }
}
