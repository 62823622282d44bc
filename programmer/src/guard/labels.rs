//! Gives each port a label that follows it through edits, new numbers and being made again.
//!
//! What the guard remembers names its ports by these labels. A label reads as the port's first
//! [identity], but only this module knows which port it stands for now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::{Flow, Group, PortNo};
use ovsdb_proto::Uuid;

use super::identity::{Newcomers, Port, core_of, describe, identity};
use crate::model::Resource;
use crate::store::{KnownPort, RecordId, Snapshot};
use crate::vswitch::{Interface, PortMap, ShownLabel, vacant_number};

type Label = Arc<str>;

#[derive(Debug, Default)]
pub(super) struct Labels {
    known: BTreeMap<Label, KnownPort>,
    unsaved: BTreeSet<Label>,
    /// How many were left when those that nothing uses were last dropped.
    pruned_to: usize,
}

impl Labels {
    pub(super) fn from_snapshot(snapshot: &Snapshot) -> Self {
        let mut known = snapshot.ports.clone();
        for (label, name) in &snapshot.names {
            if vacant_number(label).is_none() {
                known.entry(label.clone()).or_insert_with(|| KnownPort {
                    row: None,
                    identity: label.clone(),
                    name: name.clone(),
                    number: None,
                    former_numbers: Vec::new(),
                });
            }
        }
        Self {
            known,
            ..Self::default()
        }
    }

    pub(super) fn known(&self) -> &BTreeMap<Label, KnownPort> {
        &self.known
    }

    /// Finds each label's port among `interfaces`, labels the rest, and adds the labels to `map`.
    /// `last_id` is the last record that was written for the old numbers.
    pub(super) fn update(
        &mut self,
        interfaces: &[Arc<Interface>],
        last_id: RecordId,
        map: &mut PortMap,
    ) {
        let ports: Vec<Port<'_>> = interfaces.iter().map(|it| (&**it, identity(it))).collect();
        let by_row: HashMap<String, &Port<'_>> = (ports
            .iter()
            .filter_map(|port| Some((row_of(port.0)?, port))))
        .collect();
        let by_own_row = |known: &KnownPort| by_row.get(known.row.as_ref()?).copied();
        let unchanged: HashSet<&Arc<str>> = (self.known.values())
            .filter_map(|known| by_own_row(known).filter(|port| is_as_known(port, known)))
            .map(|port| &port.0.name)
            .collect();
        let mut newcomers = Newcomers::default();
        (ports.iter().filter(|it| !unchanged.contains(&it.0.name)))
            .for_each(|it| newcomers.add(it));

        let mut left: HashSet<(u32, RecordId)> = self.former_holders().into_keys().collect();
        let mut bound: Vec<(Label, Option<&Interface>)> = Vec::with_capacity(self.known.len());
        for (label, known) in &mut self.known {
            let works = |port: &&Port<'_>| port.0.number().is_some();
            let port = match by_own_row(known) {
                Some(own) if works(&own) => Some(own),
                // Of two tunnels that are the same to the switch, either may be the one that works.
                Some(own) => (newcomers.successor(known))
                    .filter(|twin| works(twin) && twin.1 == own.1)
                    .or(Some(own)),
                None => newcomers.successor(known),
            };
            let before = known.clone();
            follow(known, port);
            // If nothing was written since the number's last holder left, nothing can mean this one.
            if let Some(number) = before.number.filter(|&it| Some(it) != known.number)
                && left.insert((number, last_id))
            {
                known.former_numbers.push((number, last_id));
            }
            if *known != before {
                self.unsaved.insert(label.clone());
            }
            bound.push((label.clone(), port.map(|port| port.0)));
        }
        let labelled: HashSet<&Arc<str>> = bound
            .iter()
            .flat_map(|it| it.1)
            .map(|it| &it.name)
            .collect();
        for port in ports.iter().filter(|it| !labelled.contains(&it.0.name)) {
            bound.push((self.add(port), Some(port.0)));
        }
        map.add_labels(bound.iter().map(|(label, port)| {
            let known = &self.known[label];
            let shown = ShownLabel {
                name: known.name.clone(),
                detail: port.map_or_else(|| describe(&known.identity), |_| String::new()),
            };
            (label, shown, *port)
        }));
    }

    fn add(&mut self, port: &Port<'_>) -> Label {
        let (interface, identity) = port;
        let (mut label, mut count) = (identity.clone(), 1);
        while self.known.contains_key(&label) {
            count += 1;
            label = format!("{identity} ({count})").into();
        }
        let known = KnownPort {
            row: row_of(interface),
            identity: identity.clone(),
            name: interface.name.clone(),
            number: interface.number().map(PortNo::get),
            former_numbers: Vec::new(),
        };
        self.known.insert(label.clone(), known);
        self.unsaved.insert(label.clone());
        label
    }

    /// The first release gave tunnels that differ only in a few options one label. Where that fits
    /// several ports now, the numbers in a live flow tell them apart.
    pub(super) fn tell_twins_apart(&self, flow: &Flow, ports: &PortMap) -> Flow {
        let mut labels = flow.port_names().cloned();
        let mut labelled = flow.view().to_flow();
        labelled.name_ports(|number| {
            let (shared, own) = (labels.next()?, ports.label(number));
            let is_twin =
                (self.known.get(&own)).is_some_and(|it| core_of(&it.identity) == &*shared);
            Some(if is_twin && ports.resolve(&shared).is_none() {
                own
            } else {
                shared
            })
        });
        labelled
    }

    /// By number: the last record from the time when a port had it, and that port.
    pub(super) fn former_holders(&self) -> BTreeMap<(u32, RecordId), &KnownPort> {
        let known = self.known.values();
        (known.flat_map(|port| port.former_numbers.iter().map(move |&it| (it, port)))).collect()
    }

    /// Call this while no restore is due. The owner has then seen the ports go that are absent, so
    /// what its registers hold is its own affair. The numbers that flows are `held_for` stay.
    pub(super) fn forget_numbers_of_absent(&mut self, held_for: &BTreeSet<u32>) {
        for (label, known) in self.known.iter_mut().filter(|it| it.1.number.is_none()) {
            let count = known.former_numbers.len();
            (known.former_numbers).retain(|(number, _)| held_for.contains(number));
            if known.former_numbers.len() < count {
                self.unsaved.insert(label.clone());
            }
        }
    }

    pub(super) fn is_overgrown(&self) -> bool {
        self.known.len() > 2 * self.pruned_to + 100
    }

    /// Drops the labels of absent ports, but for those in use.
    pub(super) fn prune(&mut self, used: &HashSet<Label>) {
        self.known.retain(|label, known| {
            known.number.is_some() || !known.former_numbers.is_empty() || used.contains(label)
        });
        self.pruned_to = self.known.len();
    }

    pub(super) fn is_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub(super) fn take_unsaved(&mut self) -> BTreeMap<Label, KnownPort> {
        let labels = std::mem::take(&mut self.unsaved).into_iter();
        (labels.filter_map(|label| Some((label.clone(), self.known.get(&label)?.clone()))))
            .collect()
    }
}

/// A port that only OpenFlow has listed has no row.
fn row_of(interface: &Interface) -> Option<String> {
    (interface.uuid != Uuid::default()).then(|| interface.uuid.to_string())
}

fn is_as_known((interface, identity): &Port<'_>, known: &KnownPort) -> bool {
    *identity == known.identity && interface.number().is_some() == known.number.is_some()
}

/// Brings `known` up to date with its port.
fn follow(known: &mut KnownPort, port: Option<&Port<'_>>) {
    known.number = port.and_then(|port| port.0.number()).map(PortNo::get);
    if let Some((interface, identity)) = port {
        known.row = row_of(interface).or(known.row.take());
        known.identity = identity.clone();
        known.name = interface.name.clone();
    }
}

pub(super) fn label_flow(flow: &mut Flow, ports: &PortMap) {
    flow.name_ports(|number| Some(ports.label(number)));
}

pub(super) fn label_resource(resource: &mut Resource, ports: &PortMap) {
    if let Resource::Group(group) = resource {
        group.name_ports(|number| Some(ports.label(number)));
    }
}

/// Whether the flow uses a number that had no port when it was written.
pub(super) fn has_vacancy(flow: &Flow) -> bool {
    flow.port_names().any(|name| vacant_number(name).is_some())
}

/// Labels the ports that have appeared at numbers which were vacant when the flow was written.
pub(super) fn fill_vacancies(flow: &Flow, ports: &PortMap) -> Flow {
    let mut labels = flow.port_names().map(|it| filled(it, ports));
    let mut labelled = flow.view().to_flow();
    labelled.name_ports(|_| labels.next());
    labelled
}

/// The same for a group.
pub(super) fn fill_group_vacancies(group: &Group, ports: &PortMap) -> Group {
    let mut labels = group.port_names().map(|it| filled(it, ports));
    let mut labelled = group.view().to_group();
    labelled.name_ports(|_| labels.next());
    labelled
}

fn filled(label: &Label, ports: &PortMap) -> Label {
    vacant_number(label).map_or_else(|| label.clone(), |number| ports.label(number))
}
