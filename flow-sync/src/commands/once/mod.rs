//! `flow-sync diff` and `flow-sync apply`

mod rivals;

use std::time::Duration;

use anyhow::{Result, anyhow};
use flow_programmer::{Error, Event, Events, ProblemKind, Warning};

use super::Outcome;
use crate::cli::Once;
use crate::input::{Fleets, Input};
use crate::output::{JsonReport, counted};
use crate::progress::Indicator;
use crate::runtime::{self, drive, drive_after};
use crate::{input, output};
use rivals::Rivals;

/// Long enough to give up on one silent `fdb` server and reach the next.
const FLEET_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Diff,
    Apply,
}

pub fn sync(args: &Once, mode: Mode, json: bool) -> Result<Outcome> {
    let tls = args.switch.tls()?;
    let mut builder = args.ownership.configure(args.switch.builder(tls.as_ref()));
    builder = builder
        .give_up_after(args.wait.timeout)
        .observe(mode == Mode::Diff);
    if json || mode == Mode::Diff {
        builder = builder.report_limit(usize::MAX);
    }
    // The switch prepares its dump on one core while the files are parsed on another.
    let paths = args.files.paths.clone();
    // A stream may take any time, which must not count against the switch.
    let overlap = !paths.iter().any(|path| input::is_stream(path));
    let (bridge, driver) = builder.read_ahead(overlap).build()?;
    let events = bridge.events();
    let cookie = args.ownership.overlay_cookie();
    let mut findings = Findings::default();
    let bar = Indicator::reading(&paths);
    let ahead = bridge.clone();
    let load = move || {
        anyhow::Ok(match mode {
            Mode::Apply if overlap => {
                input::load_announcing(&paths, cookie, |it| ahead.send_ahead(it))
            }
            _ => input::load(&paths, cookie),
        }?)
    };
    let work = async |mut inputs: Vec<Input>| {
        findings.warnings = input::warnings(&inputs);
        let mut fleets = Fleets::connect(&inputs, &Fleets::default(), tls.as_ref())?;
        let had_hosts = fleets.recall_last_good(&bridge).await?;
        fleets
            .fill_within(&mut inputs, FLEET_TIMEOUT.min(args.wait.timeout / 2))
            .await?;
        findings.warnings.extend(fleets.warnings());
        let rivals = match mode {
            Mode::Apply => Rivals::of(&args.switch.bridge).await,
            Mode::Diff => Rivals::default(),
        };
        let revision = input::transaction(&bridge, inputs, []).submit()?;
        bridge.start();
        let report = tokio::select! {
            biased;
            error = findings.collect(events, mode) => return Err(error),
            report = revision.settled() => report?,
            never = bar.follow(&bridge) => match never {},
        };
        let is_outage = had_hosts || report.spared() > 0;
        findings.falls_short |= is_outage && !fleets.missing_networks().is_empty();
        Ok((report, rivals))
    };
    let report = if overlap {
        drive_after(driver, load, work)
    } else {
        drive(driver, work(load()?))
    };
    drop(bar);
    // The switch has the change by now, so nothing that follows may be reported as an error.
    if let Ok((report, rivals)) = &report {
        let undone = async {
            let unsaved = bridge.saved().await.err().map(|error| error.to_string());
            let undone = if report.has_changes() {
                rivals.undoing().await
            } else {
                Vec::new()
            };
            Ok(Vec::from_iter(undone.into_iter().chain(unsaved)))
        };
        let shortfalls = runtime::block_on(undone)?;
        findings.falls_short |= !shortfalls.is_empty();
        findings.warnings.extend(shortfalls);
    }
    output::warn(&findings.warnings);
    let (report, _) = report?;
    if json {
        output::print_json(&JsonReport::new(
            &args.switch.bridge,
            &report,
            findings.warnings,
        ))?;
    } else {
        output::print(|out| output::write_diff(out, &report, " (--json lists all)"))?;
    }
    if mode == Mode::Apply && args.ownership.state_dir.is_none() && report.other_flows() > 0 {
        output::note(&format!(
            "left {} on the bridge; with --state-dir, apply deletes the flows that it installed \
             once they leave the files",
            counted(report.other_flows(), "other flow")
        ));
    }
    let would_change = mode == Mode::Diff && report.has_changes();
    Ok(Outcome::of(
        report.held() > 0 || would_change || findings.falls_short,
    ))
}

/// What has turned up beside the changes.
#[derive(Default)]
struct Findings {
    warnings: Vec<String>,
    /// Whether traffic does not flow as the files mean, although nothing may be held.
    falls_short: bool,
}

impl Findings {
    /// Collects warnings until one of them is a reason to give up, and returns that.
    async fn collect(&mut self, mut events: Events, mode: Mode) -> anyhow::Error {
        while let Some(event) = events.next().await {
            let Event::Warning(warning) = event else {
                continue;
            };
            match &warning {
                // One sync needs no monitor.
                Warning::NoMonitor => continue,
                Warning::NoDatabase => return anyhow!("{warning}; name it with --db"),
                // The other problems are the host's, and a script may be just about to mend them.
                Warning::Problem(problem) if problem.kind() == ProblemKind::Undefined => {
                    self.falls_short |= mode == Mode::Diff;
                }
                _ => {}
            }
            self.warnings.push(warning.to_string());
        }
        Error::Stopped.into()
    }
}
