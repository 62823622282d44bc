//! Measures flow-sync beside its peers, on private switches, and prints a table of medians.

mod arena;
mod bridge;
mod change;
mod chart;
mod daemon;
mod echo;
mod fleet;
mod floor;
mod growth;
mod guard;
mod history;
mod hosts;
mod large;
mod measure;
mod owner;
mod reload;
mod small;
mod table;

use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use flow_sync_benches::Workload;

use table::Row;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The workload beside the floor and ovs-ofctl
    Bridge,
    /// Restarts and idling with 500 flows
    Small,
    /// One FDB change through the library
    Change,
    /// The guard beside a busy owner
    Guard,
    /// Reloads: what they cost, and how long they and status requests delay a repair
    Reload,
    /// Each dimension of the input at one and at ten times
    Growth,
    /// One MAC in a fleet's database, among few and among many
    Fleet,
    /// 200 hosts that publish and follow 20,000 MACs
    Hosts,
    /// Questions to a long history, and lint
    History,
    /// Ten times the workload
    Large,
}

/// Measures flow-sync beside its peers, on private switches, and prints a table of medians.
#[derive(Parser)]
struct Options {
    /// The parts to run (default: all)
    parts: Vec<Part>,
    /// How often each contender runs each case
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// Check that everything runs, at a size and with waits too small to mean anything
    #[arg(long)]
    smoke: bool,
    /// Draw the `bridge` part in this SVG file
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    /// The binary to measure (default: a fresh release build)
    #[arg(long, value_name = "PATH")]
    flow_sync: Option<PathBuf>,
    #[arg(long = measure::FLAG, hide = true, num_args = 1.., allow_hyphen_values = true)]
    measure: Option<Vec<OsString>>,
}

/// What every part is given.
struct Setup {
    workload: Workload,
    rounds: usize,
    smoke: bool,
    flow_sync: PathBuf,
}

impl Setup {
    fn scaled(&self, wait: Duration) -> Duration {
        if self.smoke { wait / 100 } else { wait }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some([program, args @ ..]) = options.measure.as_deref() {
        return measure::run_and_print(program, args);
    }
    let setup = Setup {
        workload: if options.smoke {
            Workload::new(20, 5, 200)
        } else {
            Workload::new(1000, 200, 50_000)
        }?,
        rounds: if options.smoke {
            1
        } else {
            options.rounds.get()
        },
        smoke: options.smoke,
        flow_sync: options
            .flow_sync
            .map_or_else(build_flow_sync, |path| Ok(path::absolute(path)?))?,
    };
    let mut rows: Vec<Row> = Vec::new();
    for part in Part::value_variants()
        .iter()
        .filter(|part| options.parts.is_empty() || options.parts.contains(part))
    {
        let measured = match part {
            Part::Bridge => bridge::measure(&setup),
            Part::Small => small::measure(&setup),
            Part::Change => change::measure(&setup),
            Part::Guard => guard::measure(&setup),
            Part::Reload => reload::measure(&setup),
            Part::Growth => growth::measure(&setup),
            Part::Fleet => fleet::measure(&setup),
            Part::Hosts => hosts::measure(&setup),
            Part::History => history::measure(&setup),
            Part::Large => large::measure(&setup),
        }?;
        if let (Part::Bridge, Some(path)) = (part, &options.chart) {
            fs::write(path, chart::svg(&measured))?;
        }
        rows.extend(measured);
    }
    println!(
        "The workload is {} flows.\n\n{}",
        setup.workload.flow_count(),
        table::markdown(&rows)
    );
    Ok(())
}

/// Brings the release binary up to date, and says where Cargo keeps it.
fn build_flow_sync() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    // `cargo run` sets these for us, and build scripts that watch them would all run again.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let build = cargo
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
