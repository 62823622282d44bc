//! `flow-sync diff`, with the two forms that need no switch.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flow_programmer::history::{History, Point};
use flow_programmer::{Contents, Report};
use serde_json::{Value, json};

use super::history::describe;
use super::{Outcome, once};
use crate::cli::Diff;
use crate::input::{self, Input};
use crate::output::{self, JsonReport};

pub fn diff(args: &Diff, json: bool) -> Result<Outcome> {
    let (bridge, ownership) = (&args.once.switch.bridge, &args.once.ownership);
    match args.since.zip(ownership.state_dir.as_deref()) {
        Some((since, state_dir)) => since_revision(bridge, state_dir, since, json),
        None if args.from.is_empty() => once::diff(&args.once, json),
        None => between_files(args, json),
    }
}

fn since_revision(bridge: &str, state_dir: &Path, since: Point, json: bool) -> Result<Outcome> {
    let history = History::read(state_dir, bridge)?;
    let from = match since {
        Point::Time(time) => history.in_force_at(time)?,
        _ => history.find(since)?,
    };
    let to = history.latest_like(from);
    let report = history.diff(from, to)?;
    output::note(&format!("from {} to {}", describe(from), describe(to)));
    let unseen = history.unseen_since(from);
    let warnings = Vec::from_iter((unseen > 0).then(|| {
        format!(
            "this leaves out {} from another daemon or cookie; `flow-sync history` lists them",
            output::counted(unseen, "later revision")
        )
    }));
    output::warn(&warnings);
    if matches!(since, Point::Time(time) if time < from.time()) {
        output::note("the history does not reach back that far");
    }
    let mut object = json!(JsonReport::new(bridge, &report, warnings));
    (object["from"], object["to"]) = (from.number().into(), to.number().into());
    let outcome = print(&report, json.then_some(object))?;
    Ok(if unseen > 0 {
        Outcome::Differs
    } else {
        outcome
    })
}

fn between_files(args: &Diff, json: bool) -> Result<Outcome> {
    let reads_stdin = |paths: &[PathBuf]| paths.iter().any(|it| input::is_stdin(it));
    if reads_stdin(&args.from) && reads_stdin(&args.new_files()) {
        bail!("standard input can be read only once, so put one side in a file");
    }
    let load = |paths: &[PathBuf]| input::load(paths, args.once.ownership.overlay_cookie());
    let (before, after) = (load(&args.from)?, load(&args.new_files())?);
    let warnings = input::warnings(&after);
    let scope = |input: Input| -> (String, Contents) { (input.name, input.contents) };
    let [before, after] = [before, after].map(|inputs| inputs.into_iter().map(scope));
    let report = flow_programmer::difference(before, after)?;
    output::warn(&warnings);
    let object = json.then(|| {
        let mut object = json!(JsonReport::new("", &report, warnings));
        object["bridge"] = Value::Null;
        object
    });
    print(&report, object)
}

fn print(report: &Report, json: Option<Value>) -> Result<Outcome> {
    match json {
        Some(object) => output::print_json(&object)?,
        None => output::print(|out| output::write_diff(out, report, ""))?,
    }
    Ok(Outcome::of(report.has_changes()))
}
