use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::ledger::{Heading, Ledger};
use super::recorder::Kind;
use super::*;
use crate::history::{Filter, History, Point};

const HOUR: Duration = Duration::from_secs(3600);

/// One source's flows, each known by a number, and what they were at each revision.
struct Scene {
    dir: tempfile::TempDir,
    ledger: Ledger,
    limits: Limits,
    flows: BTreeSet<u32>,
    past: Vec<BTreeSet<u32>>,
}

fn line(flow: u32) -> Entry {
    Entry::Line(format!("flow reg0={flow},actions=note:{}", "00".repeat(40)).into())
}

impl Scene {
    fn new(limits: Limits) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(dir.path().join("br0.history"), Source::Files(None)).unwrap();
        Self {
            dir,
            ledger,
            limits,
            flows: BTreeSet::new(),
            past: Vec::new(),
        }
    }

    /// Adds each flow that is absent, and deletes each that is there. Returns the revision.
    fn toggle(&mut self, flows: impl IntoIterator<Item = u32>, kind: Kind, age: Duration) -> u64 {
        for flow in flows {
            let digest = self.ledger.digest(&line(flow)).unwrap();
            if self.flows.insert(flow) {
                self.ledger.add(digest, line(flow));
            } else {
                self.flows.remove(&flow);
                self.ledger.remove(digest);
            }
        }
        let heading = Heading {
            kind,
            time: SystemTime::now() - age,
            settings: "",
        };
        self.ledger.write(&heading, self.limits).unwrap();
        self.past.push(self.flows.clone());
        self.past.len() as u64
    }

    /// Checks what each revision that is left holds and counts. Returns their numbers.
    fn check(&self) -> Vec<u64> {
        let history = History::read(self.dir.path(), "br0").unwrap();
        let (mut earlier, mut numbers) = (&BTreeSet::new(), Vec::new());
        for step in history.steps(|_| true, &Filter::default(), 0).unwrap() {
            let (revision, changes) = (step.revision(), step.changes());
            let expected = &self.past[revision.number() as usize - 1];
            let flows = ofproto::parse_flows(&history.text(revision).unwrap()).unwrap();
            let value = |it: &ofproto::Flow| it.view().matching().value(ofproto::field::REG0);
            assert_eq!(BTreeSet::from_iter(flows.iter().flat_map(value)), *expected);
            let counts = ((expected - earlier).len(), (earlier - expected).len());
            assert_eq!((changes.added(), changes.deleted()), counts);
            earlier = expected;
            numbers.push(revision.number());
        }
        numbers
    }
}

#[test]
fn the_revision_before_an_incident_outlives_churn_within_the_size() {
    let bytes = 200 << 10;
    let mut scene = Scene::new(Limits {
        bytes,
        ..Limits::default()
    });
    let before_deletion = scene.toggle(1..=200, Kind::Change, HOUR);
    scene.toggle(101..=200, Kind::Change, HOUR);
    let before_restart = scene.toggle([300], Kind::Change, HOUR);
    scene.toggle([], Kind::Restore(101), HOUR);
    let mut last = 0;
    for round in 0..300 {
        last = scene.toggle(1000 + 8 * round..1016 + 8 * round, Kind::Change, HOUR);
    }
    let kept = scene.check();
    assert_eq!(kept[..2], [before_deletion, before_restart]);
    assert!(kept.len() > 20 && kept.len() < 200 && kept.ends_with(&[last - 1, last]));
    let size = fs::metadata(scene.dir.path().join("br0.history"))
        .unwrap()
        .len();
    assert!(size < bytes + bytes / 10, "{size}");
    let history = History::read(scene.dir.path(), "br0").unwrap();
    let error = history.find(Point::Number(5)).unwrap_err().to_string();
    assert!(error.contains("no longer kept"), "{error}");
}

#[test]
fn old_revisions_are_thinned_and_then_dropped() {
    let mut scene = Scene::new(Limits::default());
    let mut ages = BTreeMap::new();
    for (flow, hours) in (1..).zip([300, 200, 200, 50, 50, 50, 50, 50, 2, 2, 2, 2]) {
        ages.insert(scene.toggle([flow], Kind::Change, hours * HOUR), hours);
    }
    // A process looks at ages with its first revision, and then once a minute.
    let path = scene.dir.path().join("br0.history");
    scene.ledger = Ledger::open(path, Source::Files(None)).unwrap();
    let flows = std::mem::take(&mut scene.flows);
    let last = scene.toggle(flows.into_iter().chain([99]), Kind::Change, Duration::ZERO);
    ages.insert(last, 0);
    let mut kept = Vec::from_iter(scene.check().iter().map(|it| ages[it]));
    // The revisions of one moment can fall into two intervals.
    if kept[2] == 50 {
        kept.remove(2);
    }
    assert_eq!(kept, [200, 50, 2, 2, 2, 2, 0]);
}

#[test]
fn changes_that_cancel_out_are_no_revision() {
    let mut scene = Scene::new(Limits::default());
    scene.toggle([1, 2], Kind::Change, HOUR);
    scene.toggle([1, 3, 1, 3], Kind::Change, HOUR);
    assert_eq!(scene.check(), [1]);
}

/// Written by the release that brought history format 1. It has to open, whole, in every later one.
const FORMAT_1: &[u8] = include_bytes!("format-1.history");

#[test]
fn format_1_opens_whole() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("br0.history"), FORMAT_1).unwrap();
    assert_eq!(describe(dir.path()), include_str!("format-1.txt"));
}

fn describe(dir: &Path) -> String {
    let history = History::read(dir, "br0").unwrap();
    let steps = history.steps(|_| true, &Filter::default(), 0).unwrap();
    let text = steps.iter().map(|step| {
        let revision = step.revision();
        history.rollback(revision).unwrap();
        let (number, cause) = (revision.number(), revision.cause());
        format!("# {number} {cause}\n{}", history.text(revision).unwrap())
    });
    text.collect()
}

#[test]
fn another_sources_size_costs_no_revision() {
    let mut scene = Scene::new(Limits {
        bytes: 100 << 10,
        ..Limits::default()
    });
    let path = scene.dir.path().join("br0.history");
    let large = Ledger::open(path, Source::Files("0x5".parse().ok())).unwrap();
    let small = std::mem::replace(&mut scene.ledger, large);
    scene.toggle(1000..4000, Kind::Change, HOUR);
    scene.ledger = small;
    for flow in 1..=5 {
        scene.toggle([flow], Kind::Change, HOUR);
    }
    let history = History::read(scene.dir.path(), "br0").unwrap();
    assert!(history.find(Point::Number(2)).is_ok());
}

#[test]
fn a_damaged_entry_is_written_anew() {
    let mut scene = Scene::new(Limits::default());
    scene.toggle([1, 2], Kind::Change, HOUR);
    let path = scene.dir.path().join("br0.history");
    let spoil = "UPDATE versions SET entry = substr(entry, 1, 20) WHERE rowid = 1";
    (rusqlite::Connection::open(&path)
        .unwrap()
        .execute(spoil, ()))
    .unwrap();
    scene.ledger = Ledger::open(path, Source::Files(None)).unwrap();
    let flows = std::mem::take(&mut scene.flows);
    scene.toggle(flows, Kind::Change, HOUR);
    let history = History::read(scene.dir.path(), "br0").unwrap();
    let text = |number| history.text(history.find(Point::Number(number)).unwrap());
    assert!(text(1).is_err());
    assert_eq!(text(2).unwrap().lines().count(), 2);
}
