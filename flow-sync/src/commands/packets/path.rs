//! A packet's path through the tables, in terms of the user's files.

use ofproto::Flow;

use super::pass::{Pass, hexadecimal, output_of};
use super::pipeline::{Pipeline, Source};
use super::stand_ins::StandIns;

/// The switch says these of most packets, and they explain nothing.
const ROUTINE_NOTES: [&str; 8] = [
    "Sets the packet to an untracked state",
    "A clone of the packet is forked",
    "suppressing side effects",
    "Nonexistent output port",
    " is now ",
    "conj. ",
    "action set is",
    "queue = ",
];

/// One lookup in a table.
pub struct Step<'a> {
    pub table: u8,
    /// There is none if no flow matched.
    pub flow: Option<&'a Source<'a, Flow>>,
    /// What the flow's text does not tell, such as the bucket that its group took.
    pub notes: Vec<String>,
}

pub fn steps<'a>(
    passes: &[Pass],
    pipeline: &'a Pipeline<'a>,
    stand_ins: &StandIns,
) -> Vec<Step<'a>> {
    let mut steps: Vec<Step<'a>> = Vec::new();
    for pass in passes {
        let first = steps.len();
        // The steps whose actions are still running, each with its depth in the trace.
        let mut running: Vec<(usize, usize)> = Vec::new();
        for line in &pass.lines {
            let text = line.trim_start();
            let depth = (line.len() - text.len()) / 4;
            running.retain(|&(outer, _)| outer < depth);
            if let Some(step) = lookup(text, pipeline) {
                running.push((depth, steps.len()));
                steps.push(step);
            } else if let Some(note) = note(text, pipeline, stand_ins) {
                let owner = running.last().map(|it| it.1).or(steps.len().checked_sub(1));
                if let Some(step) = owner.and_then(|it| steps.get_mut(it)) {
                    step.notes.push(note);
                }
            }
        }
        if let Some((step, state)) = steps.get_mut(first).zip(pass.ct_state.as_ref()) {
            step.notes
                .insert(0, format!("after ct, with ct_state={state}"));
        }
        if let Some(step) = steps.last_mut() {
            step.notes.extend(pass.failure.clone());
        }
    }
    steps
}

/// Reads a line such as `20. dl_vlan=1, priority 2, cookie 0x7`, or `3. No match.`
fn lookup<'a>(line: &str, pipeline: &'a Pipeline<'a>) -> Option<Step<'a>> {
    let (table, rule) = line.split_once(". ")?;
    let cookie = rule
        .rsplit_once(", cookie ")
        .and_then(|it| hexadecimal(it.1));
    Some(Step {
        table: table.parse().ok()?,
        flow: cookie.and_then(|it| pipeline.flow(it)),
        notes: Vec::new(),
    })
}

fn note(line: &str, pipeline: &Pipeline<'_>, stand_ins: &StandIns) -> Option<String> {
    if let Some(id) = line.strip_prefix("group:") {
        let group = pipeline.group(id.parse().ok()?)?;
        return Some(format!("{group}: {}", group.item));
    }
    if let Some(port) = output_of(line).filter(|_| line.starts_with("->")) {
        return Some(format!("output port is {}", stand_ins.spelling(port)));
    }
    if line.ends_with("decrement TTL exception") {
        return Some("the TTL runs out; it is 0 unless the packet gives nw_ttl".to_owned());
    }
    let remark = ["-> ", ">> ", ">>>> "]
        .iter()
        .find_map(|it| line.strip_prefix(it))?;
    let is_routine = ROUTINE_NOTES.iter().any(|it| remark.contains(it));
    (!is_routine).then(|| remark.trim_end_matches([' ', '<']).to_owned())
}
