//! `flow-sync diff` and `flow-sync apply`

use std::time::Duration;

use anyhow::{Result, anyhow};
use flow_programmer::{Error, Event, Events, Warning};

use super::Verdict;
use crate::cli::Once;
use crate::input::{Fleets, Input};
use crate::output::JsonReport;
use crate::progress::Bar;
use crate::runtime::{drive, drive_after};
use crate::{input, output};

/// Long enough to pass a silent server and reach the next.
const FLEET_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Diff,
    Apply,
}

pub fn sync(args: &Once, mode: Mode, json: bool) -> Result<Verdict> {
    let tls = args.switch.tls()?;
    let mut builder = args.ownership.configure(args.switch.builder(tls.as_ref()));
    builder = builder
        .give_up_after(args.patience.timeout)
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
    let mut warnings: Vec<String> = Vec::new();
    let bar = Bar::reading(&paths);
    let load = move || anyhow::Ok(input::load(&paths, cookie)?);
    let work = async |mut inputs: Vec<Input>| {
        warnings = input::warnings(&inputs);
        let mut fleets = Fleets::connect(&inputs, &Fleets::default(), tls.as_ref())?;
        fleets
            .fill_within(&mut inputs, FLEET_PATIENCE.min(args.patience.timeout / 2))
            .await?;
        warnings.extend(fleets.warnings());
        let revision = input::transaction(&bridge, inputs, []).submit()?;
        bridge.start();
        tokio::select! {
            biased;
            error = collect_warnings(events, &mut warnings) => Err(error),
            report = revision.settled() => Ok(report?),
            never = bar.follow(&bridge) => match never {},
        }
    };
    let report = if overlap {
        drive_after(driver, load, work)
    } else {
        drive(driver, work(load()?))
    };
    drop(bar);
    output::warn(&warnings);
    let report = report?;
    if json {
        output::print_json(&JsonReport::new(&args.switch.bridge, &report, &warnings))?;
    } else {
        output::print(|out| output::write_diff(out, &report))?;
    }
    let differs = report.held() > 0 || mode == Mode::Diff && report.has_changes();
    Ok(if differs {
        Verdict::Differs
    } else {
        Verdict::AsDesired
    })
}

/// Returns only with a reason to give up.
async fn collect_warnings(mut events: Events, warnings: &mut Vec<String>) -> anyhow::Error {
    while let Some(event) = events.next().await {
        match event {
            // One sync needs no monitor.
            Event::Warning(Warning::NoMonitor) => {}
            Event::Warning(warning @ Warning::NoDatabase) => {
                return anyhow!("{warning}; name it with --db");
            }
            Event::Warning(warning) => warnings.push(warning.to_string()),
            _ => {}
        }
    }
    Error::Stopped.into()
}
