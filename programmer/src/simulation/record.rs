//! A run as text, so that `diff` shows how two builds behave differently.
//!
//! It uses only the product's public interface, so a change of private names leaves it alone.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use super::agent::Output;
use super::script::{Lane, Link, Step};
use super::wire::frame;
use crate::{Event, Held, Report, Status, Warning};

/// Takes the lines of a run, if a test wants them.
#[derive(Default)]
pub(super) struct Record<'a> {
    lines: Option<&'a mut Vec<String>>,
    time: Duration,
}

impl<'a> Record<'a> {
    #[cfg(test)]
    pub(super) fn new(lines: Option<&'a mut Vec<String>>) -> Self {
        let time = Duration::ZERO;
        Self { lines, time }
    }

    pub(super) fn set_time(&mut self, time: Duration) {
        self.time = time;
    }

    pub(super) fn step(&mut self, step: &Step) {
        if let Some(lines) = &mut self.lines {
            lines.push(format!("# {step:?}"));
        }
    }

    pub(super) fn connection(&mut self, link: Link, change: &str) {
        self.push(|| format!("{link:?} {change}"));
    }

    /// The product has written or read a message. A checksum stands for what the text leaves out.
    pub(super) fn message(&mut self, lane: Lane, bytes: &[u8]) {
        self.push(|| match lane {
            Lane::To(Link::Switch) | Lane::From(Link::Switch) => {
                let (frame, mut checksum) = (frame(bytes), DefaultHasher::new());
                checksum.write(bytes);
                let (xid, checksum) = (frame.xid(), checksum.finish() as u32);
                let message = frame.message().expect("a valid message");
                format!("{lane:?} {xid} [{checksum:08x}] {message}")
            }
            Lane::To(_) => format!("{lane:?} {}", String::from_utf8_lossy(bytes)),
            _ => format!("{lane:?} {:.200}", String::from_utf8_lossy(bytes)),
        });
    }

    pub(super) fn output(&mut self, output: &Output) {
        self.push(|| match output {
            Output::Event(Event::Synced(report)) => format!("Synced {}", describe_report(report)),
            Output::Event(Event::Rejected(error)) => format!("Rejected {error}"),
            // Which flows serve as examples is up to a hash table.
            Output::Event(Event::Warning(Warning::Unconfirmed { count, examples }))
                if *count > examples.len() =>
            {
                format!("Warning unconfirmed: {count}")
            }
            Output::Event(Event::Warning(warning)) => format!("Warning {warning}"),
            Output::Event(event) => format!("{event:?}"),
            Output::Settled(id, Ok(report)) => format!("Settled {id} {}", describe_report(report)),
            Output::Settled(id, Err(error)) => format!("Settled {id} {error}"),
            Output::Status(status) => format!("Status {}", describe_status(status)),
            Output::Dump(text) => format!("Dump\n{}", text.trim_end()),
            Output::Saved(snapshot) => format!("Saved{}", sorted(snapshot.to_string().lines())),
        });
    }

    fn push(&mut self, text: impl FnOnce() -> String) {
        if let Some(lines) = &mut self.lines {
            let text = text().trim_end().replace('\n', "\n            ");
            lines.push(format!("{:10.4} {text}", self.time.as_secs_f64()));
        }
    }
}

fn describe_report(report: &Report) -> String {
    let (cause, duration) = (report.cause(), report.duration());
    let counts = [
        report.added(),
        report.modified(),
        report.deleted(),
        report.unchanged(),
        report.held(),
        report.spared(),
        report.ports_added(),
        report.ports_modified(),
        report.ports_deleted(),
    ];
    let (changes, holds) = (
        sorted(report.changes()),
        describe_holds(report.holds(), report.held()),
    );
    format!("{cause} {duration:?} {counts:?}{changes}{holds}")
}

fn describe_status(status: &Status) -> String {
    format!(
        "{} paused={} desired={} in_place={} held={} extra={} ports_pending={}{}",
        status.state(),
        status.is_paused(),
        status.desired(),
        status.in_place(),
        status.held(),
        status.extra(),
        status.ports_pending(),
        describe_holds(status.holds(), status.held()),
    )
}

/// Which holds a shortened list keeps is up to a hash table, so only a whole list is recorded.
fn describe_holds(holds: &[Held], count: usize) -> String {
    if holds.len() < count {
        return format!(" ({} listed)", holds.len());
    }
    sorted(holds.iter().map(|held| format!("{:?} {held}", held.kind())))
}

/// One to a line. Some lists come in the order of a hash table.
fn sorted(items: impl IntoIterator<Item: Display>) -> String {
    let mut lines: Vec<String> = items.into_iter().map(|item| format!("\n{item}")).collect();
    lines.sort();
    lines.concat()
}
