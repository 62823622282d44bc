//! Contenders that run in a Python process, and time themselves there.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::race::Race;

const SCRIPT: &str = include_str!("../../../peers/peer.py");

/// Enters `library` once for each interpreter that has it. `check` is given each time and tally.
pub fn enter<'a>(
    race: &mut Race<'a>,
    library: &str,
    interpreters: &[PathBuf],
    arguments: &[&OsStr],
    check: impl Fn((Duration, u64)) -> Result<Duration> + Copy + 'a,
) -> Result<()> {
    let mut reasons = Vec::new();
    for interpreter in interpreters {
        let mut peer = Peer::start(interpreter, arguments)?;
        match peer.reply()? {
            (word, name) if word == "ready" => race.enter(&name, move || check(peer.run()?)),
            (_, reason) => reasons.push(reason),
        }
    }
    if reasons.len() == interpreters.len() {
        reasons.dedup();
        race.excuse(format!("{library}: {}", reasons.join("; ")));
    }
    Ok(())
}

struct Peer {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Peer {
    fn start(interpreter: &Path, arguments: &[&OsStr]) -> Result<Self> {
        let mut process = Command::new(interpreter)
            .args(["-c", SCRIPT])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}; see --python", interpreter.display()))?;
        Ok(Self {
            input: process.stdin.take().context("no pipe")?,
            output: BufReader::new(process.stdout.take().context("no pipe")?),
            process,
        })
    }

    fn run(&mut self) -> Result<(Duration, u64)> {
        writeln!(self.input)?;
        let (seconds, tally) = self.reply()?;
        Ok((
            Duration::try_from_secs_f64(seconds.parse()?)?,
            tally.parse()?,
        ))
    }

    /// The next line's first word, and the rest of it.
    fn reply(&mut self) -> Result<(String, String)> {
        let mut line = String::new();
        ensure!(
            self.output.read_line(&mut line)? > 0,
            "Python stopped early"
        );
        let (word, rest) = line
            .trim()
            .split_once(' ')
            .context("Python's reply is cut short")?;
        Ok((word.into(), rest.into()))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
