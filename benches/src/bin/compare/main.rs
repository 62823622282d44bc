//! Compares `flow-sync apply` with `ovs-ofctl replace-flows`, end to end, on a private switch.
//!
//! Run it with `cargo run -p flow-sync-benches --bin compare`. To compare more, add to the tables
//! in `lineup.rs`.

mod arena;
mod lineup;
mod measure;
mod report;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use flow_sync_benches::Workload;

use arena::Arena;
use lineup::{CASES, CONTENDERS, Case};
use measure::Sample;

/// Compares flow-sync with ovs-ofctl on a private switch, and prints a table of medians.
#[derive(Parser)]
struct Options {
    /// Remote hosts, each with a VXLAN port and one flow
    #[arg(long, default_value_t = 1000)]
    hosts: u32,
    /// Networks, each with two flows
    #[arg(long, default_value_t = 200)]
    networks: u32,
    /// MAC addresses, each with two flows
    #[arg(long, default_value_t = 50_000)]
    macs: u32,
    /// How often each contender runs each case
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// The binary to measure [default: a fresh release build]
    #[arg(long, value_name = "PATH")]
    flow_sync: Option<PathBuf>,
    #[arg(long = measure::FLAG, hide = true, num_args = 1.., allow_hyphen_values = true)]
    measure: Option<Vec<OsString>>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some([program, args @ ..]) = options.measure.as_deref() {
        return measure::run_and_print(program, args);
    }
    let workload = Workload::new(options.hosts, options.networks, options.macs)?;
    let flow_sync = match options.flow_sync {
        Some(path) => path::absolute(path)?,
        None => build_flow_sync()?,
    };
    let arena = Arena::new(&workload, flow_sync)?;
    let results = CASES
        .iter()
        .map(|case| run_case(&arena, case, options.rounds.get()))
        .collect::<Result<Vec<_>>>()?;

    println!(
        "{} flows, {} VXLAN ports, {}, medians of {} rounds\n",
        workload.flow_count(),
        options.hosts,
        arena.switch_version()?,
        options.rounds,
    );
    print!("{}", report::table(&results));
    Ok(())
}

/// Gives each contender's samples. They take turns, so that the machine's moods hit all alike.
fn run_case(arena: &Arena, case: &Case, rounds: usize) -> Result<Vec<Vec<Sample>>> {
    let mut samples = vec![Vec::new(); CONTENDERS.len()];
    for round in 0..rounds {
        eprintln!("{}: round {} of {rounds}", case.name, round + 1);
        for turn in 0..CONTENDERS.len() {
            let index = (round + turn) % CONTENDERS.len();
            let contender = &CONTENDERS[index];
            (case.prepare)(arena)?;
            arena.settle()?;
            let sample = (contender.run)(arena)
                .and_then(|sample| arena.check_flows().map(|()| sample))
                .with_context(|| format!("{} failed the case \"{}\"", contender.name, case.name))?;
            samples[index].push(sample);
        }
    }
    Ok(samples)
}

/// Brings the release binary up to date, and says where Cargo keeps it.
fn build_flow_sync() -> Result<PathBuf> {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--release", "-p", "ovs-flow-sync"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo; name a binary with --flow-sync")?;
    ensure!(build.status.success(), "cannot build flow-sync");
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter::<serde_json::Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .context("cargo did not say where flow-sync is; name it with --flow-sync")
}
