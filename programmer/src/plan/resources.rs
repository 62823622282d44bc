//! The group, meter and TLV steps of a plan: what flows need comes before them, and goes after.

use std::collections::{BTreeMap, BTreeSet};

use ofproto::{Group, Link};

use super::listing::{Listing, absent_ports};
use super::{Edit, Op, Plan, Planner, Surplus};
use crate::place::Place;
use crate::report::{Change, Held, HoldKind, Subject};
use crate::resource::{Resource, ResourceKey, needs};

type Wanted<'a> = BTreeMap<ResourceKey, (&'a Resource, Place)>;

impl<'a> Planner<'a> {
    fn wanted_resources(self) -> Wanted<'a> {
        self.judge
            .desired
            .resources()
            .map(|entry| (entry.0.key(), entry))
            .collect()
    }

    /// Returns the desired resources that the switch will still lack.
    pub(super) fn put_resources(
        self,
        plan: &mut Plan,
        listing: &mut Listing,
    ) -> BTreeSet<ResourceKey> {
        let wanted = self.wanted_resources();
        let mut unavailable: BTreeSet<ResourceKey> = BTreeSet::new();
        let mut edits: Vec<Edit> = Vec::new();
        for key in needed_first(&wanted) {
            let (resource, place) = &wanted[&key];
            let found = self.resources.get(&key);
            let (linked, hold) = self.link(resource, &unavailable);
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
                    listing.write(found.is_some(), || self.resource_change(&edit));
                    edits.push(edit);
                }
            }
            if let Some((kind, reason)) = hold {
                listing.hold(|| Held {
                    subject: key.0,
                    kind,
                    place: place.clone(),
                    text: resource.to_string(),
                    reason,
                });
            }
        }

        // A TLV mapping cannot be changed, only deleted and added.
        for edit in edits
            .iter_mut()
            .filter(|edit| matches!(edit.before, Some(Resource::TlvMapping(_))))
        {
            plan.ops.push(Op::Edit(Box::new(Edit {
                before: edit.before.take(),
                after: None,
                place: edit.place.clone(),
            })));
        }
        for edit in self
            .surplus_resources(&wanted)
            .into_iter()
            .filter(|edit| displaced(edit, &wanted))
        {
            listing.delete(|| self.resource_change(&edit));
            plan.ops.push(Op::Edit(Box::new(edit)));
        }
        plan.bundled.start = plan.ops.len() + edits.iter().filter(|edit| !is_group(edit)).count();
        plan.ops
            .extend(edits.into_iter().map(|edit| Op::Edit(Box::new(edit))));
        unavailable
    }

    /// What can be sent for a resource, and why that is not all of it.
    fn link(
        self,
        resource: &Resource,
        unavailable: &BTreeSet<ResourceKey>,
    ) -> (Option<Resource>, Option<(HoldKind, String)>) {
        let (linked, hold) = match resource.clone() {
            Resource::Group(mut group) => {
                let link = group.link(|name| self.ports.resolve(name));
                let absent = || absent_ports(group.port_names().map(AsRef::as_ref), self.ports);
                match link {
                    Link::Complete => (Resource::Group(group), None),
                    Link::Partial(rest) => {
                        let reason = format!("an output is left out: {}", absent());
                        (
                            Resource::Group(rest),
                            Some((HoldKind::OutputLeftOut, reason)),
                        )
                    }
                    _ => return (None, Some((HoldKind::AbsentPort, absent()))),
                }
            }
            other => (other, None),
        };
        if let Some((subject, number)) = linked.needs().find(|key| unavailable.contains(key)) {
            return (
                None,
                Some((
                    HoldKind::Dependency,
                    format!("it needs {subject} {number}, which is held"),
                )),
            );
        }
        match self.history.refused_resources.get(&linked.key()) {
            Some(reason) => (None, Some((HoldKind::Refused, reason.clone()))),
            None => (Some(linked), hold),
        }
    }

    fn why_surplus(self, key: ResourceKey) -> Option<Surplus> {
        match self.judge.desired.is_resource_retired(key) {
            true => Some(Surplus::Retired),
            false => self.judge.ownership.exclusive.then_some(Surplus::Stray),
        }
    }

    /// The deletions that ownership and the safety limits allow, groups first.
    fn surplus_resources(self, wanted: &Wanted<'_>) -> Vec<Edit> {
        let unwanted = self
            .resources
            .iter()
            .rev()
            .filter(|(key, _)| !wanted.contains_key(key));
        unwanted
            .filter(|(key, _)| {
                self.why_surplus(**key)
                    .is_some_and(|why| self.deletions.allow(why))
            })
            .map(|(_, found)| Edit {
                before: Some(found.clone()),
                after: None,
                place: None,
            })
            .collect()
    }

    pub(super) fn delete_resources(self, plan: &mut Plan, listing: &mut Listing) {
        let wanted = self.wanted_resources();
        let mut edits = self.surplus_resources(&wanted);
        let surplus = self
            .resources
            .keys()
            .filter(|key| !wanted.contains_key(key) && self.why_surplus(**key).is_some());
        listing.counts.spared += surplus.count() - edits.len();

        edits.retain(|edit| !displaced(edit, &wanted));
        if !edits.is_empty() {
            // Deleting a group or a meter deletes every flow that uses it, whoever owns that flow.
            let used = self.resources_in_use(&wanted);
            let keys = edits.iter().filter_map(Edit::resource).map(Resource::key);
            plan.kept.extend(keys.filter(|key| used.contains(key)));
            edits.retain(|edit| {
                edit.resource()
                    .is_some_and(|resource| !used.contains(&resource.key()))
            });
        }
        plan.bundled.end = plan.ops.len() + edits.iter().filter(|edit| is_group(edit)).count();
        for edit in edits {
            listing.delete(|| self.resource_change(&edit));
            plan.ops.push(Op::Edit(Box::new(edit)));
        }
    }

    fn resources_in_use(self, wanted: &Wanted<'_>) -> BTreeSet<ResourceKey> {
        let flows = self.flows_afterwards();
        let foreign = self
            .resources
            .iter()
            .filter(|(key, _)| !wanted.contains_key(key) && self.why_surplus(**key).is_none());
        let groups = wanted
            .values()
            .map(|(resource, _)| *resource)
            .chain(foreign.map(|(_, found)| found));

        let mut reached: Vec<ResourceKey> = flows
            .flat_map(|flow| needs(flow).chain(flow.tunnel_option_lengths().map(mapping)))
            .chain(groups.flat_map(uses))
            .collect();
        let mut used: BTreeSet<ResourceKey> = BTreeSet::new();
        while let Some(key) = reached.pop() {
            if used.insert(key) && !wanted.contains_key(&key) {
                reached.extend(self.resources.get(&key).into_iter().flat_map(uses));
            }
        }
        used
    }

    fn resource_change(self, edit: &Edit) -> Change {
        let text = |resource: &Resource| resource.text(self.ports);
        Change {
            subject: edit
                .resource()
                .map_or(Subject::Group, |resource| resource.key().0),
            before: edit.before.as_ref().map(text),
            after: edit.after.as_ref().map(text),
            place: edit.place.clone(),
        }
    }
}

fn mapping((index, _): (u8, usize)) -> ResourceKey {
    (Subject::TlvMapping, index.into())
}

/// The groups and TLV mappings that a group uses.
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
fn displaced(edit: &Edit, wanted: &Wanted<'_>) -> bool {
    let option = |resource: &Resource| {
        resource
            .as_tlv_mapping()
            .map(|mapping| (mapping.class(), mapping.option_type()))
    };
    let old = edit.resource().and_then(option);
    old.is_some() && wanted.values().any(|(resource, _)| option(resource) == old)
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
        } else if let Some((resource, _)) = wanted.get(&key).filter(|_| entered.insert(key)) {
            stack.push((key, true));
            stack.extend(resource.needs().map(|need| (need, false)));
        }
    }
    order
}
