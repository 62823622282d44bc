//! Runs contenders in turn, and prints their rows.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flow_sync_benches::samples::{cells, median, turns};

/// Does the task once, checks the result, and says how long the task alone took.
type Run<'a> = Box<dyn FnMut() -> Result<Duration> + 'a>;

/// The contenders for one task. Times are given relative to the first.
#[derive(Default)]
pub struct Race<'a> {
    contenders: Vec<(String, Run<'a>, Vec<f64>)>,
    absent: Vec<String>,
}

impl<'a> Race<'a> {
    pub fn enter(&mut self, name: &str, run: impl FnMut() -> Result<Duration> + 'a) {
        self.contenders
            .push((name.into(), Box::new(run), Vec::new()));
    }

    pub fn excuse(&mut self, reason: String) {
        self.absent.push(reason);
    }

    /// Prints the time for one of the `items` that each run handles.
    pub fn run(mut self, task: &str, items: u16, rounds: u16) -> Result<()> {
        for round in 0..=rounds {
            for index in turns(round.into(), self.contenders.len()) {
                let (name, run, seconds) = &mut self.contenders[index];
                let time = run().with_context(|| format!("{task}: {name}"))?;
                seconds.extend((round > 0).then(|| time.as_secs_f64() / f64::from(items)));
            }
        }
        let mut first = None;
        for (name, _, seconds) in self.contenders {
            let reference = *first.get_or_insert(median(&seconds));
            println!("| {task} | {name} | {} |", cells(&seconds, reference));
        }
        for reason in self.absent {
            println!("| {task} | {reason} | not run | | |");
        }
        Ok(())
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed(), result))
}

/// The time of a run, if its tally is right.
pub fn tallied((time, tally): (Duration, u64), expected: u64) -> Result<Duration> {
    ensure!(tally == expected, "its tally is {tally}, not {expected}");
    Ok(time)
}
