//! Walks through the actions of flows and groups.

use ofproto::action::{Action, Instruction, LearnSpec, List, ObservationId, Zone};
use ofproto::field::Field;
use ofproto::{FlowView, Group};

pub type Actions<'a> = List<'a, Action<'a>>;

/// The lists that a flow applies and writes.
pub fn lists<'a>(flow: FlowView<'a>) -> impl Iterator<Item = Actions<'a>> {
    flow.instructions().iter().filter_map(|it| match it {
        Instruction::ApplyActions(list) | Instruction::WriteActions(list) => Some(list.iter()),
        _ => None,
    })
}

pub fn buckets(group: &Group) -> impl Iterator<Item = Actions<'_>> {
    (group.view().buckets().into_iter()).map(|bucket| bucket.actions().iter())
}

/// Every action of a flow, however deep.
pub fn of_flow<'a>(flow: FlowView<'a>) -> impl Iterator<Item = Action<'a>> {
    lists(flow).flat_map(flatten)
}

pub fn of_group(group: &Group) -> impl Iterator<Item = Action<'_>> {
    buckets(group).flat_map(flatten)
}

fn flatten(list: Actions<'_>) -> impl Iterator<Item = Action<'_>> {
    let mut open = vec![list];
    std::iter::from_fn(move || {
        loop {
            if let Some(action) = open.last_mut()?.next() {
                open.extend(nested(&action));
                return Some(action);
            }
            open.pop();
        }
    })
}

/// The actions within `clone` or `ct`.
pub fn nested<'a>(action: &Action<'a>) -> Option<Actions<'a>> {
    match action {
        Action::Fork(fork) => Some(fork.actions()),
        Action::Conntrack(ct) => Some(ct.actions()),
        _ => None,
    }
}

pub fn goto(flow: FlowView<'_>) -> Option<u8> {
    flow.instructions().iter().find_map(|it| match it {
        Instruction::GotoTable(table) => Some(table),
        _ => None,
    })
}

/// The table that it sends the packet to. A `resubmit` that names none stays in its own.
pub fn jump(action: &Action<'_>) -> Option<u8> {
    match action {
        Action::Resubmit(resubmit) => resubmit.table(),
        Action::Conntrack(ct) => ct.table(),
        _ => None,
    }
}

/// Whether all that the flow does is to go on in another table.
pub fn only_jumps(flow: FlowView<'_>) -> bool {
    let mut actions = of_flow(flow);
    match (actions.next(), actions.next()) {
        (None, _) => goto(flow).is_some(),
        (Some(Action::Resubmit(_)), None) => goto(flow).is_none(),
        _ => false,
    }
}

pub fn written_field(action: &Action<'_>) -> Option<Field> {
    match action {
        Action::SetField(set) => Some(set.field()),
        Action::Load(load) => Some(load.target().field()),
        Action::Move(copy) => Some(copy.target().field()),
        Action::Pop(pop) => Some(pop.subfield().field()),
        Action::DeleteField(delete) => Some(delete.field()),
        Action::CheckPacketLarger(check) => Some(check.result().field()),
        Action::Multipath(multipath) => Some(multipath.target().field()),
        Action::Bundle(bundle) => Some(bundle.target()?.field()),
        Action::Learn(learn) => Some(learn.result()?.field()),
        _ => None,
    }
}

/// The fields that it reads or writes, or has a learned flow use.
pub fn fields(action: &Action<'_>) -> Vec<Field> {
    let mut others = Vec::new();
    match action {
        Action::Move(copy) => others.push(copy.source()),
        Action::Push(push) => others.push(push.subfield()),
        Action::OutputField(output) => others.push(output.source()),
        Action::Conntrack(ct) => {
            if let Zone::Field(zone) = ct.zone() {
                others.push(zone);
            }
        }
        Action::Sample(sample) => {
            for id in [sample.domain(), sample.point()] {
                if let ObservationId::Field(source) = id {
                    others.push(source);
                }
            }
        }
        Action::Learn(learn) => {
            for spec in learn.specs() {
                match spec {
                    LearnSpec::MatchField(a, b) | LearnSpec::LoadField(a, b) => {
                        others.extend([a, b]);
                    }
                    LearnSpec::MatchValue(it, _)
                    | LearnSpec::LoadValue(it, _)
                    | LearnSpec::Output(it) => others.push(it),
                    _ => {}
                }
            }
        }
        _ => {}
    }
    let others = others.into_iter().map(|it| it.field());
    others.chain(written_field(action)).collect()
}
