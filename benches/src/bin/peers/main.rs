//! Times both codecs beside other libraries, checks each result, and prints a table of medians.

mod openflow;
mod ovsdb;
mod python;
mod race;
#[cfg(feature = "rovs")]
mod rovs;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, value_parser};

/// Times flow-sync's codecs beside os-ken, rovs-openflow, the Python IDL and ovsdb-client.
#[derive(Parser)]
struct Options {
    /// An interpreter that may have `os_ken` or `ovs`. Repeat it to try several.
    #[arg(long, value_name = "PATH", default_value = "python3")]
    python: Vec<PathBuf>,
    /// How many times each contender is timed, after one round to warm up.
    #[arg(long, default_value_t = 9, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
    /// One tiny round, to see that everything works.
    #[arg(long, conflicts_with = "rounds")]
    smoke: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (rounds, flows, interfaces) = match options.smoke {
        true => (1, 20, 20),
        false => (options.rounds, 2000, 10_000),
    };
    println!("| Task | Contender | Median | Range | Relative time |");
    println!("|---|---|--:|--:|--:|");
    openflow::compare(flows, rounds, &options.python)?;
    ovsdb::compare(interfaces, rounds, &options.python)
}
