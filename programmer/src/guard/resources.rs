//! The owner's groups, meters and TLV mappings.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::labels::{fill_group_vacancies, label_resource};
use super::place;
use super::unsaved::Unsaved;
use crate::bridge::{ItemId, Txn, View};
use crate::model::{
    Contents, Held, HoldKind, Place, Resource, ResourceKey, Resources, Subject, were_flushed,
};
use crate::store::{Item, Record, RecordId};
use crate::vswitch::vacant_number;

#[derive(Debug)]
struct Lost {
    id: RecordId,
    item: ItemId,
    /// What we have put on the switch, if it is a group that lacks some of its ports.
    partial: Option<Resource>,
}

/// Each resource is either live on the switch, or lost and an item of the desired state.
#[derive(Debug, Default)]
pub(super) struct ResourceMirror {
    live: BTreeMap<ResourceKey, (RecordId, Resource)>,
    lost: BTreeMap<ResourceKey, Lost>,
}

impl ResourceMirror {
    pub(super) fn len(&self) -> usize {
        self.live.len() + self.lost.len()
    }

    pub(super) fn live(&self) -> usize {
        self.live.len()
    }

    pub(super) fn any_lost(&self) -> bool {
        !self.lost.is_empty()
    }

    /// Takes what the switch holds, when it has lost nothing since the last reading.
    pub(super) fn read(&mut self, found: Resources, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        let deleted = self.live.keys().filter(|key| !found.contains_key(key));
        // The owner has written or deleted these itself, so they are not restored.
        let touched = (self.lost.iter()).filter(|(key, it)| it.partial.as_ref() != found.get(key));
        let gone: Vec<ResourceKey> = deleted.chain(touched.map(|it| it.0)).copied().collect();
        gone.into_iter()
            .for_each(|key| self.forget(key, tx, unsaved));
        for (key, mut resource) in found {
            let is_known = |known: &(RecordId, Resource)| is_as_found(&known.1, &resource);
            if !self.lost.contains_key(&key) && !self.live.get(&key).is_some_and(is_known) {
                label_resource(&mut resource, tx.view().ports());
                let id = match self.live.get(&key) {
                    Some(&(id, Resource::Meter(_))) => id,
                    _ => unsaved.new_id(),
                };
                self.load(id, resource, false, tx, unsaved);
            }
        }
        self.order_meters(tx, unsaved);
    }

    /// A snapshot keeps the order in which the meters were made as the order of their records.
    fn order_meters(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        let meters = (self.live).range((Subject::Meter, 0)..=(Subject::Meter, u32::MAX));
        let mut meters: Vec<(RecordId, Resource)> = meters.map(|it| it.1.clone()).collect();
        meters.sort_by_key(|(_, it)| tx.view().meter_rank(it.key().1));
        let in_order = meters.windows(2).take_while(|it| it[0].0 < it[1].0).count();
        for (_, meter) in meters.into_iter().skip(in_order + 1) {
            self.load(unsaved.new_id(), meter, false, tx, unsaved);
        }
    }

    /// The live groups of which only the id is known. Once they are lost, each plan holds them.
    pub(super) fn holds(&self) -> impl Iterator<Item = Held> {
        let unread = self.live.iter().filter(|(_, (_, it))| it.is_unread());
        unread.map(|((_, id), _)| {
            let (scope, line) = (place(), None);
            let reason =
                format!("group {id} is not guarded, as only OpenFlow15 can read it safely");
            Held {
                subject: Subject::Group,
                kind: HoldKind::Unguarded,
                place: Place { scope, line },
                text: format!("group_id={id}"),
                reason,
            }
        })
    }

    pub(super) fn were_flushed(&self, found: &Resources) -> bool {
        were_flushed(&self.live, found)
    }

    pub(super) fn any_gone_from(&self, found: &Resources) -> bool {
        self.live.keys().any(|key| !found.contains_key(key))
    }

    /// Whatever survived the loss becomes live again with the next reading.
    pub(super) fn lose_all(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        self.lost.values_mut().for_each(|lost| lost.partial = None);
        for (id, resource) in std::mem::take(&mut self.live).into_values() {
            self.load(id, resource, true, tx, unsaved);
        }
    }

    /// Lost resources that are wholly back become live.
    pub(super) fn note_restored(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        for key in self.lost.keys().copied().collect::<Vec<ResourceKey>>() {
            let bridge = tx.view();
            let (Some(lost), Some(found)) = (self.lost.get_mut(&key), bridge.resources().get(&key))
            else {
                continue;
            };
            let desired = bridge.item(lost.item).resources().iter();
            let is_there = |name: &Arc<str>| bridge.ports().resolve(name).is_some();
            if desired.flat_map(Resource::port_names).all(is_there) {
                let (id, mut resource) = (lost.id, found.clone());
                label_resource(&mut resource, bridge.ports());
                self.load(id, resource, false, tx, unsaved);
            } else {
                lost.partial = Some(found.as_dumped());
            }
        }
    }

    /// Call this after the ports have changed.
    pub(super) fn follow_ports(&mut self, bridge: View<'_>, unsaved: &mut Unsaved) {
        for (id, resource) in self.live.values_mut() {
            if let Resource::Group(group) = resource
                && group.port_names().any(|it| vacant_number(it).is_some())
            {
                let labelled = fill_group_vacancies(group, bridge.ports());
                if std::mem::replace(group, labelled) != *group {
                    unsaved.write(*id, || record(resource, false));
                }
            }
        }
    }

    fn forget(&mut self, key: ResourceKey, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        if let Some((id, _)) = self.live.remove(&key) {
            unsaved.delete(id);
        }
        if let Some(lost) = self.lost.remove(&key) {
            tx.remove(lost.item);
            unsaved.delete(lost.id);
        }
    }

    pub(super) fn forget_lost(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        while let Some(&key) = self.lost.keys().next() {
            self.forget(key, tx, unsaved);
        }
    }

    pub(super) fn forget_all(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        self.forget_lost(tx, unsaved);
        self.read(Resources::new(), tx, unsaved);
    }

    /// Each resource, and whether it is lost.
    pub(super) fn all<'a>(
        &'a self,
        bridge: View<'a>,
    ) -> impl Iterator<Item = (RecordId, &'a Resource, bool)> {
        let lost = (self.lost.values())
            .filter_map(move |it| Some((it.id, bridge.item(it.item).resources().first()?, true)));
        lost.chain(self.live.values().map(|(id, it)| (*id, it, false)))
    }

    pub(super) fn records<'a>(
        &'a self,
        bridge: View<'a>,
    ) -> impl Iterator<Item = (RecordId, Record)> {
        (self.all(bridge)).map(|(id, resource, lost)| (id, record(resource, lost)))
    }

    pub(super) fn load(
        &mut self,
        id: RecordId,
        resource: Resource,
        lost: bool,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        let key = resource.key();
        self.forget(key, tx, unsaved);
        if let Resource::Meter(meter) = &resource {
            tx.expect_meter(meter.id());
        }
        unsaved.write(id, || record(&resource, lost));
        if lost {
            let item = tx.add(place(), Contents::default().with_resources([resource]));
            let partial = None;
            self.lost.insert(key, Lost { id, item, partial });
        } else {
            self.live.insert(key, (id, resource));
        }
    }
}

/// A stored group may lack ids. It then equals a dumped one only if that has the default ids.
fn is_as_found(known: &Resource, found: &Resource) -> bool {
    match known.as_group().zip(found.as_group()) {
        Some((known, found)) => {
            known.view() == found.view()
                || known.same_as_dumped(found) && !found.clone().strip_for_1_3()
        }
        None => known == found,
    }
}

fn record(resource: &Resource, lost: bool) -> Record {
    Record {
        item: Item::Resource(Box::new(resource.clone())),
        lost,
        partial: false,
        unconfirmed: None,
    }
}
