//! The questions of an incident, put to a guard's long history, and `lint` on the same flows.

use anyhow::{Result, ensure};
use flow_programmer::Programmer;
use flow_programmer::guard::Guard;
use flow_programmer::history::Mark;
use ofproto::Flow;
use ofproto::message::{FlowMod, Message};
use serde_json::Value;

use crate::Setup;
use crate::arena::{Arena, BRIDGE, STATE_DIR};
use crate::floor::RawSwitch;
use crate::measure::sample_without_file;
use crate::owner::TABLE;
use crate::table::Row;

/// Each revision rewrites this many flows, of ten thousand that take turns.
const CHANGES_PER_REVISION: usize = 5;

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let arena = Arena::new(&setup.workload, setup)?;
    let revisions = if setup.smoke { 10 } else { 10_000 };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(record(&arena, revisions))?;
    drop(runtime);

    let list = ["history", BRIDGE, "--state-dir", STATE_DIR, "--json"];
    let listed: Value = serde_json::from_slice(&arena.flow_sync(&list).output()?.stdout)?;
    let kept = listed["revisions"].as_array().map_or(0, Vec::len);
    ensure!(kept > revisions, "only {kept} revisions are kept");

    let questions = [
        ("history", 0),
        ("history --table 20", 0),
        ("history --port vxlan-c6120001", 0),
        ("history --match reg0=7", 0),
        ("dump --at 5", 0),
        ("diff --since 1", 1),
    ];
    let (state, flows) = (arena.state_dir(), arena.flow_file.to_string_lossy());
    let state = state.to_string_lossy();
    let commands = questions.map(|(words, code)| {
        let args = words.split(' ').chain([BRIDGE, "--state-dir", &state]);
        (words, Vec::from_iter(args), code)
    });
    // The workload has only some of a tunnel bridge's tables, so there are findings.
    let lint = ("lint", vec!["lint", &flows], 1);
    let row = |(name, args, code): (&'static str, Vec<&str>, i32)| {
        let mut row = Row::new("With 10,000 revisions", name, Vec::new());
        for _ in 0..setup.rounds {
            let sample = sample_without_file(&arena, &args, code)?;
            row.seconds.push(sample.seconds);
            row.peak_bytes.extend(sample.peak_bytes);
        }
        Ok(row)
    };
    commands.into_iter().chain([lint]).map(row).collect()
}

/// A mark ends each revision, as waiting for the bridge to go quiet would take hours.
async fn record(arena: &Arena, revisions: usize) -> Result<()> {
    let builder = Programmer::builder(BRIDGE).run_dir(arena.ovs.dir());
    let guard = Guard::new().state_dir(arena.state_dir());
    let (guard, driver) = builder.guard(guard).build()?;
    tokio::spawn(driver.run());
    guard.events().next().await;
    let mut owner = RawSwitch::connect(&arena.ovs.mgmt_socket(BRIDGE))?;
    for revision in 0..=revisions {
        guard.status().await?;
        guard.mark_history(Mark::Revision).await?;
        for number in (revision * CHANGES_PER_REVISION..).take(CHANGES_PER_REVISION) {
            let key = number % 10_000;
            let flow: Flow =
                format!("table={TABLE},reg0={key},actions=load:{number}->reg1[]").parse()?;
            owner.send(Message::FlowMod(FlowMod::add(flow.view())))?;
        }
        owner.barrier()?;
    }
    Ok(())
}
