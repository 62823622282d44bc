//! `flow-sync diff` and `flow-sync apply`

mod confirm;
mod rivals;
mod sources;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use flow_programmer::{Builder, Error, Event, Events, ProblemKind, Remote, Report, Tls, Warning};
use serde_json::json;

use super::Outcome;
use crate::cli::{Apply, Once};
use crate::output::{JsonReport, counted};
use crate::progress::Indicator;
use crate::runtime::{self, beside, drive_after};
use crate::{input, output};
use confirm::Trial;
use rivals::Rivals;
use sources::Sources;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Diff,
    Apply,
    /// An `apply` that may have to be undone.
    Trial,
}

/// How a sync has ended. Nothing has been printed but for an error.
struct Synced {
    report: Arc<Report>,
    findings: Findings,
    trial: Option<Trial>,
}

pub fn diff(args: &Once, json: bool) -> Result<Outcome> {
    let tls = args.switch.tls()?;
    let builder = args.switch.builder(tls.as_ref()).report_limit(usize::MAX);
    let Synced {
        report, findings, ..
    } = sync(args, builder, tls.as_ref(), Mode::Diff)?;
    print(&args.switch.bridge, &report, &findings, json)?;
    let host_differs = findings.host_changes.is_some_and(|it| !it.is_empty());
    let differs = report.has_changes() || report.held() > 0 || host_differs;
    Ok(Outcome::of(differs || findings.falls_short))
}

pub fn apply(flags: &Apply, json: bool) -> Result<Outcome> {
    let (args, tls) = (&flags.once, flags.once.switch.tls()?);
    let mode = flags.confirm.map_or(Mode::Apply, |_| Mode::Trial);
    if mode == Mode::Trial && args.files.paths.iter().any(|it| input::is_stdin(it)) {
        bail!("--confirm reads its answer from standard input, so put the flows in a file");
    }
    let mut builder = flags.history.configure(args.switch.builder(tls.as_ref()));
    if json || mode == Mode::Trial {
        builder = builder.report_limit(usize::MAX);
    }
    let Synced {
        report,
        mut findings,
        trial,
    } = sync(args, builder.clone(), tls.as_ref(), mode)?;
    let bridge = &args.switch.bridge;
    if let Some((trial, patience)) = trial.zip(flags.confirm) {
        let shown = (bridge.clone(), report.clone(), findings.clone());
        let show = move || match json {
            true => output::warn(&shown.2.warnings),
            false => _ = print(&shown.0, &shown.1, &shown.2, false),
        };
        let answer = match report.has_changes() {
            true => trial.ask(patience, show),
            false => {
                show();
                Ok(())
            }
        };
        if let Err(reason) = answer {
            let builder = builder.give_up_after(args.wait.timeout);
            let shortfalls = trial.undo(bridge, &report, &builder, args.wait.timeout)?;
            let _ = writeln!(io::stderr());
            let extent = if shortfalls.is_empty() {
                ""
            } else {
                " in part"
            };
            output::note(&format!("undid the change{extent}, as {reason}"));
            output::warn(&shortfalls);
            findings.warnings.extend(shortfalls);
            findings.falls_short = true;
        }
        if json {
            let mut object = json!(JsonReport::new(bridge, &report, findings.warnings));
            object["confirmed"] = answer.is_ok().into();
            output::print_json(&object)?;
        }
    } else {
        print(bridge, &report, &findings, json)?;
        if args.ownership.state_dir.is_none() && report.other_flows() > 0 {
            output::note(&format!(
                "left {} on the bridge; with --state-dir, apply deletes the flows that it installed \
                 once they leave the files",
                counted(report.other_flows(), "other flow")
            ));
        }
    }
    Ok(Outcome::of(report.held() > 0 || findings.falls_short))
}

fn print(bridge: &str, report: &Report, findings: &Findings, json: bool) -> io::Result<()> {
    output::warn(&findings.warnings);
    if json {
        let mut object = JsonReport::new(bridge, report, findings.warnings.clone());
        object.host_changes.clone_from(&findings.host_changes);
        return output::print_json(&object);
    }
    output::print(|out| {
        let mut host_changes = findings.host_changes.iter().flatten();
        host_changes.try_for_each(|it| writeln!(out, "{}", output::one_line(it)))?;
        output::write_diff(out, report, " (--json lists all)")
    })
}

fn sync(args: &Once, builder: Builder, tls: Option<&Tls>, mode: Mode) -> Result<Synced> {
    let builder = (args.ownership.configure(builder))
        .give_up_after(args.wait.timeout)
        .observe(mode == Mode::Diff);
    // The switch prepares its dump on one core while the files are parsed on another.
    let paths = args.files.paths.clone();
    // A stream may take any time, which must not count against the switch.
    let is_prompt = mode != Mode::Trial && !paths.iter().any(|path| input::is_stream(path));
    // The files may be what makes the bridge.
    let remote = Remote::for_bridge(&args.switch.bridge)?;
    let overlap = is_prompt && remote.unix_path().is_none_or(Path::exists);
    let (bridge, driver) = builder.read_ahead(overlap).build()?;
    let events = bridge.events();
    let cookie = args.ownership.overlay_cookie();
    let (mut findings, mut trial) = (Findings::default(), None);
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
    let open = async |inputs| Sources::open(inputs, args, tls, &bridge, mode).await;
    let work = async |mut sources: Sources| {
        let inputs = sources.fill(&mut findings).await?;
        if !sources.has_bridge() {
            let scopes = inputs.into_iter().map(|it| (it.name, it.contents));
            let report = Arc::new(flow_programmer::difference([], scopes)?);
            sources.finish(&report, &mut findings).await?;
            return Ok((report, Rivals::default()));
        }
        let rivals = match mode {
            Mode::Apply | Mode::Trial => Rivals::of(&args.switch.bridge).await,
            Mode::Diff => Rivals::default(),
        };
        if mode == Mode::Trial {
            trial = Some(Trial::begin(&bridge).await?);
        }
        let revision = input::transaction(&bridge, inputs, []).submit()?;
        bridge.start();
        let report = tokio::select! {
            biased;
            error = findings.collect(events, mode) => return Err(error),
            report = revision.settled() => report?,
            never = bar.follow(&bridge) => match never {},
        };
        sources.finish(&report, &mut findings).await?;
        Ok((report, rivals))
    };
    let report = if overlap {
        drive_after(driver, load, async |inputs| work(open(inputs).await?).await)
    } else {
        let inputs = load()?;
        runtime::block_on(async {
            match open(inputs).await? {
                sources if sources.has_bridge() => beside(driver, work(sources)).await,
                sources => work(sources).await,
            }
        })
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
    let (report, _) = report.inspect_err(|_| output::warn(&findings.warnings))?;
    Ok(Synced {
        report,
        findings,
        trial,
    })
}

/// What has turned up beside the changes.
#[derive(Clone, Default)]
struct Findings {
    warnings: Vec<String>,
    /// What an overlay's `[host]` has changed elsewhere than on the bridge.
    host_changes: Option<Vec<String>>,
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
