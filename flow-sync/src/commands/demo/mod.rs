//! `flow-sync demo`: the outage and its repair, on a private switch.

mod switch;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use flow_programmer::overlay::OverlayFile;
use flow_programmer::{Event, Events, Programmer, Report};
use serde_json::json;

use super::Outcome;
use crate::output;
use crate::runtime::drive;
use switch::{BRIDGE, DemoSwitch};

const OVERLAY: &str = include_str!("overlay.toml");

pub fn demo(json: bool) -> Result<Outcome> {
    let switch = DemoSwitch::new(json)?;

    switch.heading("1. A tunnel bridge, made once from this overlay file")?;
    for line in OVERLAY.lines() {
        switch.say(format_args!("| {line}"))?;
    }
    let report = with_flow_sync(&switch, async |report, _| Ok(report))?;
    switch.say(format_args!("flow-sync apply: {report}"))?;
    ensure!(switch.trace()?, "the packet should have been forwarded");

    switch.heading("2. The switch crashes and restarts, with nothing to put the flows back")?;
    switch.crash()?;
    switch.count()?;
    ensure!(!switch.trace()?, "the packet should have been dropped");

    switch.heading("3. The same crash, with flow-sync running")?;
    let repair = with_flow_sync(&switch, async |report, mut events| {
        switch.say(format_args!("flow-sync run: {report}"))?;
        let crashing = switch.clone();
        let (crashed, repair) = tokio::join!(
            tokio::task::spawn_blocking(move || crashing.crash()),
            next_sync(&mut events)
        );
        crashed??;
        repair
    })?;
    let millis = repair.duration().as_secs_f64() * 1e3;
    switch.say(format_args!(
        "flow-sync run: repaired in {millis:.1} ms from the switch's return: {repair}"
    ))?;
    switch.count()?;
    ensure!(
        switch.trace()?,
        "the packet should have been forwarded again"
    );

    if json {
        output::print_json(&json!({ "restored_flows": repair.added(), "repair_ms": millis }))?;
    }
    Ok(Outcome::AsDesired)
}

/// Syncs the demo's bridge, and keeps it so until `then` returns.
fn with_flow_sync<T>(
    switch: &DemoSwitch,
    then: impl AsyncFnOnce(Arc<Report>, Events) -> Result<T>,
) -> Result<T> {
    let (bridge, driver) = Programmer::builder(BRIDGE)
        .run_dir(switch.run_dir())
        .build()?;
    let mut overlay = OverlayFile::from_toml(OVERLAY, &[])?.into_overlay();
    let revision = overlay.submit(&bridge)?;
    bridge.start();
    drive(driver, async {
        then(revision.settled().await?, bridge.events()).await
    })
}

async fn next_sync(events: &mut Events) -> Result<Arc<Report>> {
    let synced = async {
        loop {
            if let Event::Synced(report) = events.next().await? {
                return Some(report);
            }
        }
    };
    let repair = tokio::time::timeout(std::time::Duration::from_secs(60), synced).await;
    repair.ok().flatten().context("the flows did not come back")
}
