//! Fits an old revision of a guard's to the bridge as it is now.

use std::collections::BTreeMap;
use std::sync::Arc;

use ofproto::message::{Entries, GroupType, GroupView};
use ofproto::{Flow, Learners, PortNo};

use super::Guard;
use super::labels::Labels;
use super::mirror::describe_stale;
use super::registers::{PortRegisters, Rule};
use super::skipped::Skipped;
use crate::bridge::Inspection;
use crate::model::{Contents, Element, FlowMap, Held, HoldKind, Place, Resource, has_timeout};
use crate::store::{Item, KnownPort, Snapshot, contents_of};
use crate::vswitch::vacant_number;

/// What each of these guards would remember of the bridge. A rollback leaves the rest alone.
pub(crate) fn guarded_part(guards: &[Guard], found: &Inspection) -> Contents {
    let bridge = found.ports.shared_name(PortNo::LOCAL).unwrap_or_default();
    let skipped = Vec::from_iter(guards.iter().map(|it| Skipped::new(it, &bridge)));
    let mut learners: Learners<usize> = Learners::default();
    for (at, flow) in found.flows.iter().enumerate() {
        learners.add(flow.view(), || at);
    }
    let is_guarded = |flow: &&Flow| {
        let flow = flow.view();
        !has_timeout(flow)
            && !learners.any(flow, |&at| found.flows[at].view().could_have_learned(flow))
            && !(skipped.iter()).any(|it| it.contains(flow, || found.flows.iter().map(Flow::view)))
    };
    let flows: Contents = found.flows.iter().filter(is_guarded).cloned().collect();
    let resources = found.resources.values().filter(|it| !it.is_unread());
    flows.with_resources(resources.cloned())
}

/// The revision with the names that its ports have now. Also returns the flows that are replaced by
/// a drop, because a register holds a port's old number. With `only_missing`, it leaves out
/// whatever has its place taken on the bridge.
pub(crate) fn rebind(
    revision: &Snapshot,
    found: &Inspection,
    scope: &Arc<str>,
    only_missing: bool,
) -> (Contents, Vec<Held>) {
    let (mut labels, mut ports) = (Labels::from_snapshot(revision), found.ports.clone());
    labels.update(&found.interfaces, 0, &mut ports);
    let now = labels.known();
    let moved: BTreeMap<u32, &KnownPort> = (revision.ports.iter())
        .filter_map(|(label, then)| Some((then.number?, now.get(label)?)))
        .filter(|(number, port)| port.number != Some(*number))
        .collect();
    // A name that the bridge lacks holds the flow. An absent port's own may be another's by now.
    let name = |label: &Arc<str>| match (ports.resolve(label), now.get(label)) {
        (Some(number), Some(port)) if found.ports.resolve(&port.name) == Some(number) => {
            Some(port.name.clone())
        }
        (Some(_), _) => None,
        (None, Some(port)) => Some(format!("{}-gone", port.name).into()),
        (None, None) => Some(format!("vacant-{}", vacant_number(label)?.get()).into()),
    };

    let items = || revision.records.values().map(|it| &it.item);
    let registers = PortRegisters::find(items().filter_map(rule_of));
    let mut holds = Vec::new();
    let mut taken: FlowMap = FlowMap::default();
    for flow in found.flows.iter().filter(|_| only_missing) {
        taken.insert(flow.clone(), ());
    }
    let is_taken = |item: &&Item| match item {
        Item::Flow(flow) => {
            let mut flow = flow.clone();
            let _ = flow.link(|label| ports.resolve(label));
            taken.get(flow.view()).is_some()
        }
        Item::Resource(resource) => found.resources.contains_key(&resource.key()),
    };
    let wanted = items().filter(|it| !only_missing || !is_taken(it));
    let rebound = wanted.map(|item| {
        let numbers = rule_of(item).filter(|_| !moved.is_empty());
        let numbers = numbers.map(|it| registers.numbers(it)).unwrap_or_default();
        let stale = numbers.iter().find_map(|it| moved.get_key_value(it));
        let mut item = numbered(item, |label| ports.resolve(label));
        if let Some((&number, port)) = stale {
            let whole = item.rename_ports(name);
            holds.push(hold(whole, describe_stale(number, port), scope));
            item = dropping(&item);
        }
        item.rename_ports(name)
    });
    (contents_of(rebound), holds)
}

fn rule_of(item: &Item) -> Option<Rule<'_>> {
    match item {
        Item::Flow(flow) => Some(Rule::Flow(flow.view())),
        Item::Resource(resource) => resource.as_group().map(Rule::Group),
    }
}

/// An absent port gets any ordinary number, so that it can be given a name.
fn numbered(item: &Item, resolve: impl Fn(&str) -> Option<PortNo>) -> Item {
    let mut item = item.clone();
    item.link(|label| resolve(label).or(Some(PortNo::new(1))));
    item
}

/// A stand-in, so that the packets cannot fall through to another flow.
fn dropping(item: &Item) -> Item {
    match item {
        Item::Flow(flow) => {
            let mut labels = flow.port_names().cloned();
            let mut drop = flow.view().with_instructions(Default::default()).to_flow();
            drop.name_ports(|_| labels.next());
            Item::Flow(drop)
        }
        Item::Resource(resource) => {
            let empty = GroupView::new(resource.key().1, GroupType::All, Entries::default());
            Item::Resource(Box::new(Resource::Group(empty.to_group())))
        }
    }
}

fn hold(item: Item, reason: String, scope: &Arc<str>) -> Held {
    let element = Element::from(item);
    Held {
        subject: element.subject(),
        kind: HoldKind::AbsentPort,
        place: Place {
            scope: scope.clone(),
            line: None,
        },
        text: element.to_string(),
        reason: format!("{reason}; its packets are dropped"),
    }
}
