//! The owner's flows, as it last left them.

use std::collections::BTreeSet;
use std::time::Instant;

use ofproto::{Cookie, Flow, FlowView, Learners};
use vec_map::VecMap;

use super::labels::{fill_vacancies, has_vacancy, label_flow};
use super::place;
use super::unsaved::Unsaved;
use crate::bridge::{ItemId, Txn, View};
use crate::model::{FlowMap, has_timeout, same_but_for_flags};
use crate::openflow::{Spelling, Unspelled};
use crate::store::{Item, Record, RecordId};

const RESTORED_BATCHES: usize = 4;

/// What is known of a flow beside its contents.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    /// If two flows come to one key through their ports, the later wins.
    pub(super) id: RecordId,
    /// When the flow was first lost, if the owner has not written it since.
    pub(super) unconfirmed: Option<Instant>,
    /// Whether a lost flow is back on the switch, without some or all of its actions.
    pub(super) partial: bool,
    /// Whether this process has considered reading it in the version that wrote it.
    pub(super) is_spelled: bool,
}

impl Origin {
    fn record(self, flow: &Flow, lost: bool) -> Record {
        Record {
            item: Item::Flow(flow.clone()),
            lost,
            partial: self.partial,
            unconfirmed: self.unconfirmed,
        }
    }
}

/// Each flow is either live or lost. A live flow is on the switch, and keeps the port numbers that
/// it was written with, as the owner will delete it by those. A lost flow is an item of the
/// bridge's desired state, and follows its ports to their new numbers.
#[derive(Debug, Default)]
pub(super) struct FlowMirror {
    live: FlowMap<Origin>,
    /// By item.
    lost: VecMap<Origin>,
    /// The flows that have a `learn` action, whether or not they are mirrored.
    learners: FlowMap,
    /// The same flows, by what they learn.
    learner_index: Learners<Flow>,
    /// Whether a live flow may use a number that had no port.
    vacancies: bool,
    /// The live flows that have yet to be read in the version that wrote them.
    unspelled: Unspelled,
}

impl FlowMirror {
    pub(super) fn len(&self) -> usize {
        self.live.len() + self.lost.len()
    }

    pub(super) fn live(&self) -> usize {
        self.live.len()
    }

    pub(super) fn any_lost(&self) -> bool {
        !self.lost.is_empty()
    }

    /// The live flow with this key.
    pub(super) fn get(&self, key: FlowView<'_>) -> Option<FlowView<'_>> {
        self.live.get(key).map(|(flow, _)| flow.view())
    }

    /// The flow with this key, live or lost.
    pub(super) fn find<'a>(
        &'a self,
        key: FlowView<'_>,
        bridge: View<'a>,
    ) -> Option<(&'a Flow, Origin)> {
        if let Some((flow, origin)) = self.live.get(key) {
            return Some((flow, *origin));
        }
        let item = bridge.item_at(key)?;
        Some((
            bridge.item(item).flows.first()?,
            *self.lost.get(item as usize)?,
        ))
    }

    pub(super) fn note_learner(&mut self, flow: FlowView<'_>) {
        self.forget_learner(flow);
        if flow.learn_targets().next().is_some() {
            self.learners.insert(flow.to_flow(), ());
            self.learner_index.add(flow, || flow.to_flow());
        }
    }

    fn forget_learner(&mut self, key: FlowView<'_>) {
        if let Some(flow) = self.learners.remove(key) {
            self.learner_index.remove(flow.view(), || flow.clone());
        }
    }

    /// Whether the flow comes and goes by itself.
    pub(super) fn is_transient(&self, flow: FlowView<'_>) -> bool {
        has_timeout(flow) || (self.learner_index).any(flow, |it| it.view().could_have_learned(flow))
    }

    /// The owner has written the flow. Whatever we meant to restore there is out of date.
    pub(super) fn write(
        &mut self,
        mut flow: Flow,
        has_flags: bool,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        self.forget(flow.view(), tx, unsaved);
        tx.keep(flow.view());
        label_flow(&mut flow, tx.view().ports());
        let origin = Origin {
            id: unsaved.new_id(),
            unconfirmed: None,
            partial: false,
            is_spelled: has_flags,
        };
        if has_flags {
            self.unspelled.add(flow.view());
        }
        self.add_live(flow, origin, unsaved);
    }

    /// If the mirror has this flow but for its flags, takes those and its importance. Returns
    /// whether it has.
    pub(super) fn confirm_flags(&mut self, flow: FlowView<'_>, unsaved: &mut Unsaved) -> bool {
        let Some((known, origin)) = self.live.get_mut(flow) else {
            return false;
        };
        let is_same = same_but_for_flags(known.view(), flow);
        let unshown = |it: FlowView<'_>| (it.flags(), it.importance());
        if is_same && unshown(known.view()) != unshown(flow) {
            known.set_flags(flow.flags());
            known.set_importance(flow.importance());
            unsaved.write(origin.id, || origin.record(known, false));
        }
        // The flags tell which versions may have written it.
        if is_same && !std::mem::replace(&mut origin.is_spelled, true) {
            self.unspelled.add(flow);
        }
        is_same
    }

    pub(super) fn unspelled(&self) -> &Unspelled {
        &self.unspelled
    }

    pub(super) fn take_unspelled(&mut self) -> Unspelled {
        std::mem::take(&mut self.unspelled)
    }

    pub(super) fn ask_again(&mut self, flows: Unspelled) {
        self.unspelled.append(flows);
    }

    pub(super) fn respell(
        &mut self,
        spelling: Spelling<'_>,
        bridge: View<'_>,
        unsaved: &mut Unsaved,
    ) {
        let Some((known, origin)) = self.live.get_mut(spelling.key()) else {
            return;
        };
        let Some(mut flow) = spelling.respell(known.view()) else {
            return;
        };
        // The ports may have changed since it was labelled.
        if flow.view().ports().eq(known.view().ports()) {
            let mut labels = known.port_names().cloned();
            flow.name_ports(|_| labels.next());
        } else {
            label_flow(&mut flow, bridge.ports());
        }
        unsaved.write(origin.id, || origin.record(&flow, false));
        *known = flow;
    }

    /// The switch has our stand-in under this key, so the flow there is still to be restored.
    pub(super) fn note_stand_in(
        &mut self,
        key: FlowView<'_>,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        if let Some((flow, mut origin)) = self.live.remove_entry(key) {
            origin.partial = true;
            unsaved.write(origin.id, || origin.record(&flow, true));
            self.add_lost(flow, origin, tx, unsaved);
        }
        tx.retire(key.to_flow());
    }

    pub(super) fn forget(&mut self, key: FlowView<'_>, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        self.forget_live(key, unsaved);
        if let Some(item) = tx.view().item_at(key) {
            self.forget_item(item, tx, unsaved);
        }
    }

    fn forget_live(&mut self, key: FlowView<'_>, unsaved: &mut Unsaved) {
        self.forget_learner(key);
        if let Some((_, origin)) = self.live.remove_entry(key) {
            unsaved.delete(origin.id);
        }
    }

    fn forget_item(
        &mut self,
        item: ItemId,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) -> Option<Flow> {
        unsaved.delete(self.lost.remove(item as usize)?.id);
        tx.remove(item).flows.pop()
    }

    /// The flows that were last seen on the switch, wholly or in part.
    pub(super) fn on_switch<'a>(&'a self, bridge: View<'a>) -> impl Iterator<Item = FlowView<'a>> {
        let partial = self.lost_flows(bridge).filter(|it| it.2.partial);
        self.live.flows().chain(partial.map(|it| it.1.view()))
    }

    /// Those among them that are not `present`.
    pub(super) fn missing_from<'a>(
        &'a self,
        present: &'a FlowMap,
        bridge: View<'a>,
    ) -> impl Iterator<Item = FlowView<'a>> {
        (self.on_switch(bridge)).filter(|&flow| present.get(flow).is_none())
    }

    /// The switch has lost every live flow.
    pub(super) fn lose_all(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved, now: Instant) {
        unsaved.lose_all(now);
        self.lost.values_mut().for_each(|it| it.partial = false);
        let mut flows: Vec<(Flow, Origin)> = self.live.take_entries().collect();
        flows.sort_unstable_by_key(|(_, origin)| origin.id);
        self.lost.reserve_len(flows.len());
        tx.reserve(flows.len());
        for (flow, mut origin) in flows {
            origin.unconfirmed.get_or_insert(now);
            self.add_lost(flow, origin, tx, unsaved);
        }
    }

    fn add_lost(
        &mut self,
        mut flow: Flow,
        origin: Origin,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        let _ = flow.link(|name| tx.view().ports().resolve(name));
        if let Some(item) = tx.view().item_at(flow.view()) {
            self.forget_item(item, tx, unsaved);
        }
        (self.lost).insert(tx.add(place(), [flow].into()) as usize, origin);
    }

    fn add_live(&mut self, flow: Flow, origin: Origin, unsaved: &mut Unsaved) {
        self.forget_live(flow.view(), unsaved);
        self.note_learner(flow.view());
        self.vacancies |= has_vacancy(&flow);
        unsaved.write(origin.id, || origin.record(&flow, false));
        self.live.insert(flow, origin);
    }

    /// Lost flows that are wholly back become live. One that lacks an output stays desired, so
    /// that it is completed when its port appears.
    pub(super) fn note_restored(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        let installed: Vec<(ItemId, bool)> = tx.view().installed().collect();
        let restored = installed.iter().filter(|(_, whole)| *whole).count();
        self.live.reserve(restored);
        tx.reserve_removed(restored);
        unsaved.expect(restored);
        let is_most = 2 * restored > self.lost.len();
        // The items' memory is freed from the end as they move, so that it is not all held twice.
        for batch in installed.rchunks(installed.len() / RESTORED_BATCHES + 1) {
            for &(item, whole) in batch {
                self.note_installed(item, whole, tx, unsaved);
            }
            if is_most {
                self.lost.shrink_to_fit();
                tx.shrink_to_fit();
            }
        }
    }

    fn note_installed(
        &mut self,
        item: ItemId,
        whole: bool,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        if !whole {
            tx.mark_installed(item);
            if let Some(origin) = self.lost.get_mut(item as usize).filter(|it| !it.partial)
                && let Some(flow) = tx.view().item(item).flows.first()
            {
                origin.partial = true;
                unsaved.write(origin.id, || origin.record(flow, true));
            }
        } else if let Some(origin) = self.lost.remove(item as usize)
            && let Some(flow) = tx.remove(item).flows.pop()
        {
            let partial = false;
            self.add_live(flow, Origin { partial, ..origin }, unsaved);
        }
    }

    /// Call this after the ports have changed.
    pub(super) fn follow_ports(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        // With its new numbers, a lost flow may have the key of one that the owner has written.
        self.forget_lost_where(tx, unsaved, |this, flow, _| this.get(flow.view()).is_some());
        if !std::mem::take(&mut self.vacancies) {
            return;
        }
        for (flow, origin) in self.live.entries_mut().filter(|it| has_vacancy(&it.0)) {
            let labelled = fill_vacancies(flow, tx.view().ports());
            self.vacancies |= has_vacancy(&labelled);
            if labelled != *flow {
                unsaved.write(origin.id, || origin.record(&labelled, false));
                *flow = labelled;
            }
        }
    }

    /// If the owner has deleted its last flow with one of these cookies, the lost flows that have
    /// it are forgotten too. The owner could not delete those, as they are not on the switch.
    pub(super) fn forget_abandoned(
        &mut self,
        mut cookies: BTreeSet<Cookie>,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        cookies.retain(|&it| tx.view().uses_cookie(it));
        for flow in self.on_switch(tx.view()) {
            cookies.remove(&flow.cookie());
            if cookies.is_empty() {
                return;
            }
        }
        if !cookies.is_empty() {
            self.forget_lost_where(tx, unsaved, |_, it, _| {
                cookies.contains(&it.view().cookie())
            });
        }
    }

    /// Forgets the flows that `goes` picks, and returns them.
    pub(super) fn disown(
        &mut self,
        goes: impl Fn(Origin) -> bool,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) -> Vec<Flow> {
        let mut flows = self.forget_lost_where(tx, unsaved, |_, _, origin| goes(origin));
        // If a live flow has the key of a lost one, it is the owner's and must stay.
        flows.retain(|flow| self.live.get(flow.view()).is_none());
        let live = self.live.entries().filter(|(_, origin)| goes(*origin));
        flows.extend(live.map(|(flow, _)| flow.clone()));
        for flow in &flows {
            self.forget(flow.view(), tx, unsaved);
        }
        flows
    }

    pub(super) fn forget_lost(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        self.forget_lost_where(tx, unsaved, |_, _, _| true);
    }

    pub(super) fn confirm_all(&mut self, unsaved: &mut Unsaved) {
        for (flow, origin) in self.live.entries_mut() {
            if origin.unconfirmed.take().is_some() {
                unsaved.write(origin.id, || origin.record(flow, false));
            }
        }
    }

    /// Forgets the lost flows that use no absent port.
    pub(super) fn forget_restorable(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        let ports = tx.view().ports().clone();
        self.forget_lost_where(tx, unsaved, |_, flow, _| {
            (flow.port_names()).all(|label| ports.resolve(label).is_some())
        });
    }

    /// Forgets the lost flows that use an absent port.
    pub(super) fn forget_portless(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        let ports = tx.view().ports().clone();
        self.forget_lost_where(tx, unsaved, |_, flow, _| {
            flow.port_names()
                .any(|label| ports.resolve(label).is_none())
        });
    }

    pub(super) fn forget_all(&mut self, tx: &mut Txn<'_>, unsaved: &mut Unsaved) {
        self.forget_lost(tx, unsaved);
        (self.live.entries()).for_each(|(_, origin)| unsaved.delete(origin.id));
        *self = Self::default();
    }

    fn forget_lost_where(
        &mut self,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
        goes: impl Fn(&Self, &Flow, Origin) -> bool,
    ) -> Vec<Flow> {
        let items: Vec<ItemId> = (self.lost_flows(tx.view()))
            .filter(|&(_, flow, origin)| goes(self, flow, origin))
            .map(|(item, ..)| item)
            .collect();
        let forgotten = items
            .into_iter()
            .map(|item| self.forget_item(item, tx, unsaved));
        forgotten.flatten().collect()
    }

    pub(super) fn lost_flows<'a>(
        &'a self,
        bridge: View<'a>,
    ) -> impl Iterator<Item = (ItemId, &'a Flow, Origin)> {
        let lost = self.lost.iter();
        lost.filter_map(move |(item, &origin)| {
            let item = item as ItemId;
            Some((item, bridge.item(item).flows.first()?, origin))
        })
    }

    /// Each flow, and whether it is lost.
    pub(super) fn all<'a>(
        &'a self,
        bridge: View<'a>,
    ) -> impl Iterator<Item = (&'a Flow, Origin, bool)> {
        let live = (self.live.entries()).map(|(flow, origin)| (flow, *origin, false));
        live.chain((self.lost_flows(bridge)).map(|(_, flow, origin)| (flow, origin, true)))
    }

    /// Each flow that the owner has not written since it was lost, and when that was.
    pub(super) fn unconfirmed<'a>(
        &'a self,
        bridge: View<'a>,
    ) -> impl Iterator<Item = (&'a Flow, Instant)> {
        (self.all(bridge)).filter_map(|(flow, origin, _)| Some((flow, origin.unconfirmed?)))
    }

    pub(super) fn records<'a>(
        &'a self,
        bridge: View<'a>,
    ) -> impl Iterator<Item = (RecordId, Record)> {
        (self.all(bridge)).map(|(flow, origin, lost)| (origin.id, origin.record(flow, lost)))
    }

    pub(super) fn load(
        &mut self,
        flow: Flow,
        origin: Origin,
        lost: bool,
        tx: &mut Txn<'_>,
        unsaved: &mut Unsaved,
    ) {
        if lost {
            self.note_learner(flow.view());
            self.add_lost(flow, origin, tx, unsaved);
        } else {
            self.add_live(flow, origin, unsaved);
        }
    }
}
