//! `flow-sync test`: what the files do to packets, on a private switch.

mod appctl;
mod file;
mod packet;
mod pass;
mod path;
mod pipeline;
mod report;
mod stand_ins;
mod switch;
mod tables;
mod words;

use std::collections::HashSet;

use anyhow::{Result, ensure};
use flow_programmer::overlay::DEFAULT_COOKIE;

use super::Outcome;
use crate::cli::Test;
use crate::input::{self, Input};
use crate::output;
use crate::progress::Indicator;
use file::{Case, PacketsFile};
use pipeline::Pipeline;
use report::Verdict;
use stand_ins::StandIns;
use switch::{PrivateSwitch, TraceError};
use words::Fault;

pub fn test(args: &Test, json: bool) -> Result<Outcome> {
    let paths = &args.files.paths;
    ensure!(
        !(input::is_stdin(&args.packets) && paths.iter().any(|it| input::is_stdin(it))),
        "standard input can hold the flows or the packets, not both; put one of them in a file"
    );
    let file = PacketsFile::read(&args.packets)?;
    let cases = file.cases()?;

    let bar = Indicator::reading(paths);
    let inputs = input::load(paths, DEFAULT_COOKIE)?;
    let pipeline = Pipeline::new(&inputs)?;
    drop(bar);
    let mut warnings = input::warnings(&inputs);
    warnings.extend(inputs.iter().filter_map(unread_fdb));
    warnings.extend(output::first_warnings(pipeline.overridden()));
    let scopes = inputs.iter().map(|it| (it.name.as_str(), &it.contents));
    warnings.extend(output::first_warnings(
        flow_programmer::undefined_resources(scopes),
    ));
    let stand_ins = StandIns::new(&pipeline, &cases, &args.ports)?;
    warnings.extend(output::first_warnings(mistyped_drops(
        file.name(),
        &cases,
        &stand_ins,
    )));
    output::warn(&warnings);

    let tables = tables::number(&pipeline, &args.tables)?;
    let mut switch = PrivateSwitch::start(&stand_ins)?;
    switch.load(&pipeline, &stand_ins, &tables)?;

    let (mut verdicts, mut faults) = (Vec::new(), Vec::new());
    for case in &cases {
        match switch.trace(&case.packet, &stand_ins) {
            Ok(passes) => verdicts.push(Verdict::new(case, &passes, &pipeline, &stand_ins)),
            Err(TraceError::Refused(reason)) => faults.push(Fault::at(case.packet.text, reason)),
            Err(TraceError::Endless) => {
                // The switch is still busy with this packet, so it can trace no other.
                faults.push(Fault::at(case.packet.text, TraceError::Endless));
                break;
            }
            Err(TraceError::Switch(error)) => {
                return Err(error.context(format!("{}:{}", file.name(), case.line)));
            }
        }
    }
    drop(switch);
    file.refuse(faults)?;

    if json {
        report::print_json(file.name(), &verdicts, &stand_ins, &warnings)?;
    } else {
        report::print(file.name(), &verdicts, &stand_ins)?;
    }
    Ok(Outcome::of(!verdicts.iter().all(Verdict::passed)))
}

/// A packet from a mistyped port matches no flow, so its `drop` would pass and prove nothing.
fn mistyped_drops(file: &str, cases: &[Case<'_>], stand_ins: &StandIns) -> Vec<String> {
    let mut seen = HashSet::new();
    let drops = cases.iter().filter(|it| it.expected.is_empty());
    let warning = |case: &Case<'_>| {
        let port = stand_ins.number(case.packet.in_port.as_ref()?)?;
        let is_mistyped = seen.insert(port) && stand_ins.looks_mistyped(port);
        let hint = is_mistyped.then(|| stand_ins.hint(port))??;
        Some(format!("{file}:{}: {hint}", case.line))
    };
    drops.filter_map(warning).collect()
}

fn unread_fdb(input: &Input) -> Option<String> {
    let name = &input.name;
    input.has_fdb().then(|| {
        format!("{name}: test does not read the fdb, so only the hosts in the file have tunnels")
    })
}
