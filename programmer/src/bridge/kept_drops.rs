//! Keeps a flow that drops while the flow that replaces it is held.
//!
//! A mistyped port name would otherwise delete the old flow, hold the new one, and so let the
//! packets through. A replacement is a new flow that an absent port or table keeps off the switch,
//! and that has the old flow's table, priority and match but for that name.

use hashbrown::HashMap;
use ofproto::field::{ACTSET_OUTPUT, IN_PORT, IN_PORT_OXM};
use ofproto::{Flow, FlowView, Link, PortNo};

use super::actual::Actual;
use super::desired::{Desired, VersionId};
use super::dropping::Dropping;
use super::plan::{Comparison, Surplus};
use crate::model::{FlowMap, Kept, same_key, same_value};
use crate::vswitch::PortMap;

/// Where reports say that such a flow is desired.
const PLACE: &str = "an earlier version";

/// A flow's priority, and its match without ports.
type Shape = (u16, Vec<u8>);

#[derive(Debug, Default)]
pub(super) struct KeptDrops {
    /// As of the last sync. Each plan starts from here, as its changes may be taken back.
    confirmed: Kept,
    planned: Kept,
    /// The planned drops, as part of the desired state.
    items: Vec<VersionId>,
}

impl KeptDrops {
    pub(super) fn inherit(&mut self, kept: Kept) {
        self.confirmed = kept;
    }

    pub(super) fn confirmed(&self) -> &Kept {
        &self.confirmed
    }

    pub(super) fn confirm(&mut self) {
        self.confirmed.clone_from(&self.planned);
    }

    /// Stops desiring the drops until the next plan, so that they collide with no new flow. Returns
    /// whether there were any.
    pub(super) fn release(&mut self, desired: &mut Desired, actual: &mut Actual) -> bool {
        let had_any = desired.retire_stand_ins(actual.flows_mut()) || !self.items.is_empty();
        for id in self.items.drain(..) {
            for flow in desired.remove_item(id, actual.flows_mut()).flows {
                desired.retired_mut().add_flow(flow, actual.flows_mut());
            }
        }
        had_any
    }

    /// Desires the drops that [`find`] has found.
    pub(super) fn keep(&mut self, kept: Kept, desired: &mut Desired, actual: &mut Actual) {
        for flow in &kept.drops {
            let keys = desired.keys();
            if keys
                .find(flow.view())
                .is_some_and(|id| keys.wanted(id).is_none())
            {
                desired.stand_in(flow.clone(), actual.flows_mut());
            } else {
                let id = desired.add_item(PLACE.into(), [flow.clone()].into(), actual.flows_mut());
                desired.mark_item_sent(id);
                self.items.push(id);
            }
        }
        self.planned = kept;
    }
}

/// What has to stay, given what `earlier` stayed. Also gives each replacement with its forerunner.
pub(super) fn find(
    bridge: Comparison<'_>,
    ports: &PortMap,
    earlier: &Kept,
) -> (Kept, FlowMap<String>) {
    let (mut kept, mut replacing) = (Kept::default(), FlowMap::default());
    let replacements = replacements(bridge.desired, earlier);
    if replacements.is_empty() {
        return (kept, replacing);
    }
    let dropping = Dropping::new(bridge);
    let is_replaced = |flow: FlowView<'_>| replacements.contains_key(&shape(flow));
    let known = (earlier.drops.iter()).chain(forerunners(bridge.desired));
    // A stray's number is all that is known of its port, so it means nothing once that has gone.
    let strays = (bridge.actual.flows().unmatched().unexamined())
        .filter(|&it| bridge.surplus(it) == Some(Surplus::Stray) && is_replaced(it))
        .filter(|it| it.ports().all(|port| is_present(port, ports)))
        .map(|it| with_names(it, ports));
    let mut seen: FlowMap = FlowMap::default();
    for mut old in known
        .filter(|it| is_replaced(it.view()))
        .cloned()
        .chain(strays)
    {
        old.link_tables(|name| ports.tables.resolve(name));
        let is_linked = old.link(|name| ports.resolve(name)) == Link::Complete;
        if !is_displaced(old.view(), is_linked, bridge.desired)
            || seen.get(old.view()).is_some()
            || !dropping.drops(old.view())
        {
            continue;
        }
        let alike = replacements.get(&shape(old.view())).into_iter().flatten();
        let mut news = alike
            .filter(|new| replaces(new, old.view(), ports))
            .peekable();
        if news.peek().is_none() {
            continue;
        }
        // One pass over the replacements of a shape is enough to mark them all.
        for &new in news
            .take_while(|new| replacing.get(new.view()).is_none())
            .collect::<Vec<_>>()
        {
            replacing.insert(new.clone(), old.to_string());
            kept.replacements.push(new.clone());
        }
        seen.insert(old.clone(), ());
        kept.drops.push(old);
    }
    (kept, replacing)
}

/// Whether the desired flows leave the bridge without what `old` did.
fn is_displaced(old: FlowView<'_>, is_linked: bool, desired: &Desired) -> bool {
    let keys = desired.keys();
    match keys.find(old).map(|id| keys.wanted(id)) {
        None => true,
        Some(None) => is_linked,
        // Conjunctions on one match merge, so the key may be desired for another's sake.
        Some(Some(wanted)) => (wanted
            .merge_conjunctions(old)
            .zip(wanted.merge_conjunctions(wanted)))
        .is_some_and(|(with, without)| !same_value(with.view(), without.view())),
    }
}

fn is_present(port: PortNo, ports: &PortMap) -> bool {
    port.is_reserved() || ports.shared_name(port).is_some()
}

/// The blocked flows that are new, or that were replacements before.
fn replacements<'a>(desired: &'a Desired, earlier: &Kept) -> HashMap<Shape, Vec<&'a Flow>> {
    let versions = desired.keys().versions();
    let mut known: FlowMap = FlowMap::default();
    for flow in &earlier.replacements {
        known.insert(by_names(flow), ());
    }
    let mut found: FlowMap<(&Flow, bool)> = FlowMap::default();
    for at in versions.blocked() {
        if desired.is_pending(at) || !known.is_empty() {
            let (flow, name) = (versions.flow(at), by_names(versions.flow(at)));
            let is_known = known.get(name.view()).is_some();
            if is_known || desired.is_pending(at) {
                found.insert(name, (flow, is_known));
            }
        }
    }
    if found.entries().any(|(_, (_, is_known))| !is_known) {
        for old in forerunners(desired).filter(|it| has_names(it)) {
            let name = by_names(old);
            let is_unchanged = |(new, (_, is_known)): &(Flow, (&Flow, bool))| {
                !is_known && new.view().instructions() == name.view().instructions()
            };
            if found.get(name.view()).is_some_and(is_unchanged) {
                found.remove(name.view());
            }
        }
    }
    let mut by_shape: HashMap<Shape, Vec<&Flow>> = HashMap::new();
    for (_, (flow, _)) in found.take_entries() {
        by_shape.entry(shape(flow.view())).or_default().push(flow);
    }
    by_shape
}

/// What was desired before the pending changes.
fn forerunners(desired: &Desired) -> impl Iterator<Item = &Flow> {
    (desired.replaced_flows()).chain(desired.inherited().desired_flows())
}

fn replaces(new: &Flow, old: FlowView<'_>, ports: &PortMap) -> bool {
    let lacks_table = new.view().table_key() > u8::MAX.into();
    let mut matched = new.view().with_instructions(Default::default()).ports();
    let lacks_port = matched.any(|it| !is_present(it, ports));
    same_key(new.view(), old)
        || (lacks_table || new.view().table() == old.table())
            && (lacks_port || new.view().matching() == old.matching())
}

fn shape(flow: FlowView<'_>) -> Shape {
    let ports = [IN_PORT.into(), IN_PORT_OXM.into(), ACTSET_OUTPUT.into()].map(Some);
    let bytes = flow
        .matching()
        .iter()
        .flat_map(|it| match ports.contains(&it.field()) {
            true => &[0],
            false => it.as_bytes(),
        });
    (flow.priority(), bytes.copied().collect())
}

fn has_names(flow: &Flow) -> bool {
    flow.port_names().chain(flow.table_names()).next().is_some()
}

/// A copy whose bytes depend on the names that it uses, and not on their numbers.
fn by_names(flow: &Flow) -> Flow {
    let mut flow = flow.clone();
    flow.link_tables(|_| None);
    let _ = flow.link(|_| None);
    flow
}

fn with_names(flow: FlowView<'_>, ports: &PortMap) -> Flow {
    let mut flow = flow.to_flow();
    flow.name_ports(|number| ports.shared_name(number));
    flow
}
