//! `flow-sync completions` and `flow-sync man`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::Outcome;
use crate::cli::Cli;
use crate::output;

pub fn completions(shell: Shell) -> Result<Outcome> {
    // The generator panics if it cannot write.
    let mut script: Vec<u8> = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "flow-sync", &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(Outcome::AsDesired)
}

pub fn man(dir: Option<&Path>) -> Result<Outcome> {
    let command = Cli::command().disable_help_subcommand(true);
    match dir {
        Some(dir) => fs::create_dir_all(dir)
            .and_then(|()| clap_mangen::generate_to(command, dir))
            .with_context(|| format!("cannot write the manual in {dir:?}"))?,
        None => output::print(|out| Man::new(command).render(out))?,
    }
    Ok(Outcome::AsDesired)
}
