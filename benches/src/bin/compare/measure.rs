//! The wall time and peak memory of one command.
//!
//! The kernel keeps one peak for all of a process's children, and counts in it the size of the
//! parent at the fork. So each command is started by a fresh, small copy of this program.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};

use crate::arena::Arena;

/// The option that makes this program [`run_and_print`] the rest of its command line.
pub const FLAG: &str = "measure";

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    pub peak_bytes: Option<f64>,
}

/// Measures `program`, given `args` and then the arena's flow file.
pub fn sample(arena: &Arena, program: impl AsRef<OsStr>, args: &[&str]) -> Result<Sample> {
    let file = arena.flow_file.to_string_lossy();
    take(arena, program.as_ref(), &[args, &[&file]].concat(), 0)
}

/// Measures flow-sync, which has to exit with `code`.
pub fn sample_without_file(arena: &Arena, args: &[&str], code: i32) -> Result<Sample> {
    take(arena, arena.flow_sync.as_ref(), args, code)
}

fn take(arena: &Arena, program: &OsStr, args: &[&str], code: i32) -> Result<Sample> {
    let output = arena
        .ovs
        .command(env::current_exe()?)
        .arg(format!("--{FLAG}"))
        .arg(program)
        .args(args)
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", stderr.trim());
    let (seconds, peak_bytes, found): (_, _, Option<i32>) = serde_json::from_slice(&output.stdout)?;
    ensure!(
        found == Some(code),
        "{args:?} exited with {found:?}: {stderr}"
    );
    Ok(Sample {
        seconds,
        peak_bytes,
    })
}

pub fn run_and_print(program: &OsStr, args: &[OsString]) -> Result<()> {
    let start = Instant::now();
    let status = Command::new(program)
        .args(args)
        .stdout(Stdio::null())
        .status()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let seconds = start.elapsed().as_secs_f64();
    let peak_bytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() * 1024;
    println!(
        "{}",
        serde_json::json!([seconds, peak_bytes, status.code()])
    );
    Ok(())
}
