//! `flow-sync diff` and `flow-sync apply`

use anyhow::Result;
use flow_programmer::{Event, Events};

use super::{Verdict, drive};
use crate::cli::Once;
use crate::output::JsonReport;
use crate::{input, output};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Diff,
    Apply,
}

pub fn sync(args: &Once, mode: Mode, json: bool) -> Result<Verdict> {
    let mut builder = args.ownership.configure(args.switch.builder());
    builder = builder
        .give_up_after(args.patience.timeout)
        .observe(mode == Mode::Diff);
    if json || mode == Mode::Diff {
        builder = builder.report_limit(usize::MAX);
    }
    let (bridge, driver) = builder.build()?;
    let events = bridge.events();
    let inputs = input::load(&args.files.paths, args.ownership.overlay_cookie())?;
    let mut warnings = input::warnings(&inputs);
    let revision = input::submit(&bridge, inputs, [])?;
    bridge.start();

    let report = drive(driver, async {
        tokio::select! {
            biased;
            () = collect_warnings(events, &mut warnings) => Err(flow_programmer::Error::Stopped.into()),
            report = revision.settled() => Ok(report?),
        }
    });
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

async fn collect_warnings(mut events: Events, warnings: &mut Vec<String>) {
    while let Some(event) = events.next().await {
        match event {
            // One sync needs no monitor.
            Event::Warning(flow_programmer::Warning::NoMonitor) => {}
            Event::Warning(warning) => warnings.push(warning.to_string()),
            _ => {}
        }
    }
}
