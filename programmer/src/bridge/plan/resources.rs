//! The group, meter and TLV steps of a plan: what flows need comes before them, and goes after.

use std::collections::{BTreeMap, BTreeSet};

use ofproto::{Group, Link};

use super::listing::{Listing, absence, absent_names, needs_held};
use super::{Comparison, Edit, Inputs, Op, Plan, Surplus, flows};
use crate::model::{Change, Held, HoldKind, Place, Resource, ResourceKey, Subject, needs};

type Wanted<'a> = BTreeMap<ResourceKey, (&'a Resource, Place)>;

/// The keys under which something may be amiss. All others are as the last sync left them.
pub(super) fn unsettled(bridge: Comparison<'_>) -> BTreeSet<ResourceKey> {
    let desired = bridge.desired;
    let changed = (desired.extras().unsettled().iter()).chain(bridge.actual.changed_resources());
    let mut reached: Vec<ResourceKey> = (changed.copied())
        .chain(desired.retired().resource_keys())
        .chain(desired.inherited().resource_keys())
        .collect();
    let mut keys: BTreeSet<ResourceKey> = BTreeSet::new();
    while let Some(key) = reached.pop() {
        if keys.insert(key) {
            reached.extend(desired.extras().groups().users_of(key));
        }
    }
    keys
}

fn is_wanted(inputs: Inputs<'_>, key: ResourceKey) -> bool {
    inputs.bridge.desired.resources_at(key).next().is_some()
}

/// Adds and changes resources. Returns the desired ones that the switch will still lack.
pub(super) fn write(
    inputs: Inputs<'_>,
    plan: &mut Plan,
    listing: &mut Listing,
) -> BTreeSet<ResourceKey> {
    let desired = inputs.bridge.desired;
    let wanted: Wanted<'_> = (plan.examined.iter())
        .filter_map(|&key| Some((key, desired.resources_at(key).next()?)))
        .collect();
    listing.counts.unchanged += desired.extras().resource_count() - wanted.len();
    let mut unavailable: BTreeSet<ResourceKey> = BTreeSet::new();
    let mut edits: Vec<Edit> = Vec::new();
    for key in needed_first(&wanted) {
        let (resource, place) = &wanted[&key];
        let found = inputs.bridge.actual.resources().get(&key);
        let (linked, hold) = link(inputs, resource, &unavailable);
        match linked {
            None => unavailable.extend(found.is_none().then_some(key)),
            Some(linked) if found.is_some_and(|found| linked.same_as_dumped(found)) => {
                listing.counts.unchanged += usize::from(hold.is_none());
            }
            after => {
                let edit = Edit {
                    before: found.cloned(),
                    after,
                    place: Some(place.clone()),
                };
                listing.write(found.is_some(), || change(inputs, &edit));
                edits.push(edit);
                plan.unsettled.insert(key);
            }
        }
        if let Some((kind, reason)) = hold {
            plan.unsettled.insert(key);
            listing.hold(desired.resources_at(key).map(|it| it.1), || Held {
                subject: key.0,
                kind,
                place: place.clone(),
                text: inputs.ports.show_resource(resource),
                reason,
            });
        }
    }

    let order = inputs.bridge.actual.meter_order();
    edits.sort_by_key(|edit| match edit.resource().map(Resource::key) {
        Some((Subject::Meter, id)) => (Some(Subject::Meter), order.rank(id)),
        key => (key.map(|it| it.0), 0),
    });

    // A TLV mapping cannot be changed, only deleted and added.
    for edit in &mut edits {
        if let Some(Resource::TlvMapping(_)) = edit.before {
            plan.ops.push(Op::Edit(Box::new(Edit {
                before: edit.before.take(),
                after: None,
                place: edit.place.clone(),
            })));
        }
    }
    for edit in deletions(inputs, &plan.examined) {
        if displaced(&edit, inputs) {
            listing.delete(|| change(inputs, &edit));
            plan.ops.push(Op::Edit(Box::new(edit)));
        }
    }
    plan.bundled.start = plan.ops.len() + edits.iter().filter(|edit| !is_group(edit)).count();
    (plan.ops).extend(edits.into_iter().map(|edit| Op::Edit(Box::new(edit))));
    unavailable
}

/// What can be sent for a resource, and why that is not all of it.
fn link(
    inputs: Inputs<'_>,
    resource: &Resource,
    unavailable: &BTreeSet<ResourceKey>,
) -> (Option<Resource>, Option<(HoldKind, String)>) {
    let withheld = &inputs.bridge.desired.withheld().resources;
    if let Some(reason) = withheld.get(&resource.key()) {
        return (None, Some((HoldKind::AbsentPort, reason.clone())));
    }
    if resource.is_unread() {
        let reason = format!(
            "group {} could not be read, so only its owner can restore it",
            resource.key().1
        );
        return (None, Some((HoldKind::Unguarded, reason)));
    }
    let (mut linked, mut hold) = (resource.clone(), None);
    if let Resource::Group(group) = &mut linked {
        group.link_tables(|name| inputs.ports.tables.resolve(name));
        let link = group.link(|name| inputs.ports.resolve(name));
        let absent = || absent_names(group.port_names(), group.table_names(), inputs.ports);
        match link {
            Link::Complete => {}
            Link::Partial(rest) => {
                let reason = format!("an output is left out: {}", absent());
                hold = Some((HoldKind::OutputLeftOut, reason));
                *group = rest;
            }
            _ => {
                return (
                    None,
                    Some((absence(group.table_names(), inputs.ports), absent())),
                );
            }
        }
    }
    if let Some(hold) = needs_held(linked.needs(), unavailable) {
        return (None, Some(hold));
    }
    match inputs.carryover.refused_resources.get(&linked.key()) {
        Some(reason) => (None, Some((HoldKind::Refused, reason.clone()))),
        None => (Some(linked), hold),
    }
}

/// The deletions that ownership and the safety limits allow, groups first.
fn deletions(inputs: Inputs<'_>, examined: &BTreeSet<ResourceKey>) -> Vec<Edit> {
    surplus(inputs, examined)
        .filter(|&(why, _)| inputs.deletions.allow(why))
        .map(|(_, found)| Edit {
            before: Some(found.clone()),
            after: None,
            place: None,
        })
        .collect()
}

fn surplus<'a>(
    inputs: Inputs<'a>,
    examined: &'a BTreeSet<ResourceKey>,
) -> impl Iterator<Item = (Surplus, &'a Resource)> {
    let (bridge, keys) = (inputs.bridge, examined.iter().rev());
    keys.filter(move |&&key| !is_wanted(inputs, key))
        .filter_map(move |key| {
            Some((
                bridge.surplus_resource(*key)?,
                bridge.actual.resources().get(key)?,
            ))
        })
}

pub(super) fn delete(inputs: Inputs<'_>, plan: &mut Plan, listing: &mut Listing) {
    let mut edits = deletions(inputs, &plan.examined);
    listing.counts.spared += surplus(inputs, &plan.examined).count() - edits.len();
    (plan.unsettled).extend(surplus(inputs, &plan.examined).map(|(_, it)| it.key()));

    edits.retain(|edit| !displaced(edit, inputs));
    if !edits.is_empty() {
        // Deleting a group or a meter deletes every flow that uses it, whoever owns that flow.
        let used = in_use(inputs);
        let keys = edits.iter().filter_map(Edit::resource).map(Resource::key);
        plan.kept.extend(keys.filter(|key| used.contains(key)));
        edits.retain(|edit| edit.resource().is_some_and(|it| !used.contains(&it.key())));
    }
    plan.bundled.end = plan.ops.len() + edits.iter().filter(|edit| is_group(edit)).count();
    for edit in edits {
        listing.delete(|| change(inputs, &edit));
        plan.ops.push(Op::Edit(Box::new(edit)));
    }
}

/// The resources that a flow or a group will use once the plan is carried out.
fn in_use(inputs: Inputs<'_>) -> BTreeSet<ResourceKey> {
    let (bridge, on_switch) = (inputs.bridge, inputs.bridge.actual.resources());
    let foreign = (on_switch.values())
        .filter(|it| !is_wanted(inputs, it.key()) && bridge.surplus_resource(it.key()).is_none());
    let groups = bridge.desired.resources().map(|(it, _)| it).chain(foreign);
    let mut reached: Vec<ResourceKey> = flows::afterwards(inputs)
        .flat_map(|flow| needs(flow).chain(flow.tunnel_option_lengths().map(mapping)))
        .chain(groups.flat_map(uses))
        .collect();
    let mut used: BTreeSet<ResourceKey> = BTreeSet::new();
    while let Some(key) = reached.pop() {
        if used.insert(key) && !is_wanted(inputs, key) {
            reached.extend(on_switch.get(&key).into_iter().flat_map(uses));
        }
    }
    used
}

fn change(inputs: Inputs<'_>, edit: &Edit) -> Change {
    let text = |resource: &Resource| resource.text(inputs.ports);
    Change {
        subject: edit.resource().map_or(Subject::Group, |it| it.key().0),
        before: edit.before.as_ref().map(text),
        after: edit.after.as_ref().map(text),
        place: edit.place.clone(),
    }
}

fn mapping((index, _): (u8, usize)) -> ResourceKey {
    (Subject::TlvMapping, index.into())
}

/// The groups, meters and TLV mappings that a group uses.
fn uses(resource: &Resource) -> impl Iterator<Item = ResourceKey> {
    let options = resource
        .as_group()
        .into_iter()
        .flat_map(Group::tunnel_option_lengths);
    resource.needs().chain(options.map(mapping))
}

fn is_group(edit: &Edit) -> bool {
    matches!(edit.resource(), Some(Resource::Group(_)))
}

/// Whether this deletes a mapping of an option that is desired under another index. The switch
/// takes each option once, so it has to go first.
fn displaced(edit: &Edit, inputs: Inputs<'_>) -> bool {
    let option = |resource: &Resource| {
        resource
            .as_tlv_mapping()
            .map(|mapping| (mapping.class(), mapping.option_type()))
    };
    let old = edit.resource().and_then(option);
    let mut desired = (inputs.bridge.desired.resources()).map_while(|(it, _)| option(it));
    desired.any(|it| Some(it) == old)
}

/// Orders the keys so that a group follows the groups that it refers to, loops aside.
fn needed_first(wanted: &Wanted<'_>) -> Vec<ResourceKey> {
    let mut order: Vec<ResourceKey> = Vec::with_capacity(wanted.len());
    let mut entered: BTreeSet<ResourceKey> = BTreeSet::new();
    let mut stack: Vec<(ResourceKey, bool)> =
        wanted.keys().rev().map(|&key| (key, false)).collect();
    while let Some((key, needs_done)) = stack.pop() {
        if needs_done {
            order.push(key);
        } else if let Some((resource, _)) = wanted.get(&key)
            && entered.insert(key)
        {
            stack.push((key, true));
            stack.extend(resource.needs().map(|need| (need, false)));
        }
    }
    order
}
