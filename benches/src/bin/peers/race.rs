//! Runs contenders in turn, and prints their rows.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Does the task once, checks the result, and says how long the task alone took.
type Run<'a> = Box<dyn FnMut() -> Result<Duration> + 'a>;

/// The contenders for one task. Times are given relative to the first.
#[derive(Default)]
pub struct Race<'a> {
    contenders: Vec<(String, Run<'a>, Vec<Duration>)>,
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
            for (name, run, times) in &mut self.contenders {
                let time = run().with_context(|| format!("{task}: {name}"))?;
                times.extend((round > 0).then_some(time));
            }
        }
        let mut first = None;
        for (name, _, mut times) in self.contenders {
            times.sort();
            let median = times[times.len() / 2];
            let ratio = median.div_duration_f64(*first.get_or_insert(median));
            let [median, least, most] =
                [median, times[0], times[times.len() - 1]].map(|time| show(time / items.into()));
            println!("| {task} | {name} | {median} | {least} to {most} | {ratio:.2} |");
        }
        for reason in self.absent {
            println!("| {task} | {reason} | not run | | |");
        }
        Ok(())
    }
}

fn show(time: Duration) -> String {
    match time.as_nanos() {
        nanos @ ..1000 => format!("{nanos} ns"),
        1000..1_000_000 => format!("{:.1} µs", time.as_secs_f64() * 1e6),
        _ => format!("{:.0} ms", time.as_secs_f64() * 1e3),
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
