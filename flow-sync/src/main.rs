//! The `flow-sync` command.

mod cli;
mod commands;
mod failure;
mod input;
mod logging;
mod output;

use std::process::ExitCode;

use clap::Parser;

use cli::Cli;

fn main() -> ExitCode {
    let cli = Cli::parse();
    logging::init(cli.verbose);
    commands::execute(cli.command, cli.json)
        .map_or_else(|error| failure::report(&error, cli.json), ExitCode::from)
}
