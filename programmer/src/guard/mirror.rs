//! The owner's flows, as it last left them.

use std::time::Instant;

use hashbrown::HashMap;
use ofproto::{Cookie, Flow, FlowView};

use super::naming::{fill_vacancies, has_vacancy, name_flow};
use super::snapshot::SavedFlow;
use crate::desired::{Desired, VersionId};
use crate::flow_map::{FlowMap, has_timeout, same_but_for_flags};
use crate::learners::Learners;
use crate::ports::PortMap;

#[derive(Clone, Copy, Debug)]
struct Standing {
    /// The order of writing. If two flows come to one key through their ports, the later wins.
    order: u64,
    /// When the flow was first lost, if the owner has not written it since.
    unconfirmed: Option<Instant>,
}

/// Each flow is in one of two places. On the switch, it keeps the numbers that it was written
/// with, as the owner will delete it by those. Lost, it is desired state and follows its ports.
#[derive(Debug, Default)]
pub(super) struct Mirror {
    live: FlowMap<Standing>,
    lost: HashMap<VersionId, Option<Instant>>,
    /// The flows that have a `learn` action, live or lost.
    learners: FlowMap,
    /// The same, by what they fill.
    learner_index: Learners<Flow>,
    writes: u64,
    /// Whether a live flow may use a number that had no port.
    vacancies: bool,
    /// Whether anything has changed since this was last cleared.
    pub(super) changed: bool,
}

impl Mirror {
    pub(super) fn len(&self) -> usize {
        self.live.len() + self.lost.len()
    }

    pub(super) fn live(&self) -> usize {
        self.live.len()
    }

    pub(super) fn any_live(&self) -> bool {
        !self.live.is_empty()
    }

    pub(super) fn any_lost(&self) -> bool {
        !self.lost.is_empty()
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
        let mut learners = self.learner_index.candidates(flow);
        has_timeout(flow) || learners.any(|learner| learner.view().could_have_learned(flow))
    }

    /// The owner has written the flow. Whatever we meant to restore there is out of date.
    pub(super) fn write(&mut self, mut flow: Flow, ports: &PortMap, desired: &mut Desired) {
        self.forget(flow.view(), desired);
        desired.unretire(flow.view());
        name_flow(&mut flow, ports);
        self.keep(flow, None);
    }

    /// Takes the flags from `flow` if the mirror has it otherwise. Returns whether it does.
    pub(super) fn confirm_flags(&mut self, flow: FlowView<'_>) -> bool {
        let Some(known) = self
            .live
            .get_mut(flow)
            .filter(|known| same_but_for_flags(known.view(), flow))
        else {
            return false;
        };
        self.changed |= known.view().flags() != flow.flags();
        known.set_flags(flow.flags());
        true
    }

    pub(super) fn get(&self, key: FlowView<'_>) -> Option<FlowView<'_>> {
        self.live.get(key).map(|(flow, _)| flow.view())
    }

    pub(super) fn forget(&mut self, key: FlowView<'_>, desired: &mut Desired) {
        self.forget_learner(key);
        self.changed |= self.live.remove(key).is_some();
        if let Some(id) = desired.table.find(key) {
            self.drop_lost(desired.table.leader(id).version, desired);
        }
    }

    /// Forgets the live flows that are not `present`, and returns their cookies.
    pub(super) fn retain_live(&mut self, present: impl Fn(FlowView<'_>) -> bool) -> Vec<Cookie> {
        let gone: Vec<Flow> = self
            .live
            .flows()
            .filter(|&flow| !present(flow))
            .map(|flow| flow.to_flow())
            .collect();
        for flow in &gone {
            self.live.remove(flow.view());
            self.forget_learner(flow.view());
        }
        self.changed |= !gone.is_empty();
        gone.iter().map(|flow| flow.view().cookie()).collect()
    }

    /// The switch has lost every live flow.
    pub(super) fn lose_all(&mut self, ports: &PortMap, desired: &mut Desired, now: Instant) {
        let mut flows: Vec<(Flow, Standing)> = self.live.take_entries().collect();
        flows.sort_unstable_by_key(|(_, standing)| standing.order);
        self.lost.reserve(flows.len());
        for (flow, standing) in flows {
            self.lose(flow, standing.unconfirmed.or(Some(now)), ports, desired);
        }
    }

    fn lose(
        &mut self,
        mut flow: Flow,
        unconfirmed: Option<Instant>,
        ports: &PortMap,
        desired: &mut Desired,
    ) {
        let _ = flow.link(|name| ports.resolve(name));
        if let Some(id) = desired.table.find(flow.view()) {
            self.drop_lost(desired.table.leader(id).version, desired);
        }
        self.lost
            .insert(desired.add_unscoped([flow].into()), unconfirmed);
        self.changed = true;
    }

    fn drop_lost(
        &mut self,
        version: VersionId,
        desired: &mut Desired,
    ) -> Option<(Flow, Option<Instant>)> {
        let unconfirmed = self.lost.remove(&version)?;
        self.changed = true;
        Some((desired.remove_unscoped(version).flows.pop()?, unconfirmed))
    }

    fn keep(&mut self, flow: Flow, unconfirmed: Option<Instant>) {
        self.note_learner(flow.view());
        self.vacancies |= has_vacancy(&flow);
        self.writes += 1;
        self.live.insert(
            flow,
            Standing {
                order: self.writes,
                unconfirmed,
            },
        );
        self.changed = true;
    }

    /// Lost flows that are wholly back become live. One that lacks an output stays desired, so
    /// that it mends when its port appears. Returns whether any is newly back.
    pub(super) fn note_restored(&mut self, desired: &mut Desired) -> bool {
        let table = &desired.table;
        let in_place = table
            .ids()
            .filter(|&id| table.is_in_place(id))
            .map(|id| table.leader(id));
        let back: Vec<_> = in_place
            .map(|at| (at.version, table.versions.is_whole(at)))
            .collect();
        let mut any = false;
        for (version, whole) in back {
            if !whole {
                any |= !std::mem::replace(&mut desired.table.versions.get_mut(version).live, true);
            } else if let Some((flow, unconfirmed)) = self.drop_lost(version, desired) {
                self.keep(flow, unconfirmed);
                any = true;
            }
        }
        any
    }

    /// After ports have changed: a lost flow may now have the key of one that the owner has written.
    pub(super) fn follow_ports(&mut self, ports: &PortMap, desired: &mut Desired) {
        self.drop_lost_where(desired, |mirror, flow, _| {
            mirror.live.get(flow.view()).is_some()
        });
        if std::mem::take(&mut self.vacancies) {
            for flow in self.live.flows_mut().filter(|flow| has_vacancy(flow)) {
                let named = fill_vacancies(flow, ports);
                self.changed |= named != *flow;
                self.vacancies |= has_vacancy(&named);
                *flow = named;
            }
        }
    }

    /// An owner that has dropped a cookie cannot delete the flows of it that we are holding back.
    pub(super) fn drop_abandoned(&mut self, cookie: Cookie, desired: &mut Desired) {
        if desired.uses_cookie(cookie) && !self.live.flows().any(|flow| flow.cookie() == cookie) {
            self.drop_lost_where(desired, |_, flow, _| flow.view().cookie() == cookie);
        }
    }

    /// Has the flows that were lost before `cutoff`, and not written since, deleted.
    pub(super) fn expire(&mut self, cutoff: Instant, desired: &mut Desired) {
        let due = |unconfirmed: Option<Instant>| unconfirmed.is_some_and(|since| since <= cutoff);
        let mut expired = self.drop_lost_where(desired, |_, _, unconfirmed| due(unconfirmed));
        // What was held back is not ours to delete, whatever has its key.
        expired.retain(|flow| self.live.get(flow.view()).is_none());
        let live = self
            .live
            .entries()
            .filter(|(_, standing)| due(standing.unconfirmed));
        expired.extend(live.map(|(flow, _)| flow.clone()));
        for flow in expired {
            self.forget(flow.view(), desired);
            desired.retire(flow);
        }
    }

    fn drop_lost_where(
        &mut self,
        desired: &mut Desired,
        doomed: impl Fn(&Self, &Flow, Option<Instant>) -> bool,
    ) -> Vec<Flow> {
        let lost = self
            .lost_flows(desired)
            .filter(|&(_, flow, unconfirmed)| doomed(self, flow, unconfirmed));
        let versions: Vec<VersionId> = lost.map(|(version, ..)| version).collect();
        versions
            .into_iter()
            .filter_map(|version| Some(self.drop_lost(version, desired)?.0))
            .collect()
    }

    fn lost_flows<'a>(
        &'a self,
        desired: &'a Desired,
    ) -> impl Iterator<Item = (VersionId, &'a Flow, Option<Instant>)> {
        self.lost.iter().filter_map(|(&version, &unconfirmed)| {
            Some((
                version,
                desired.table.versions.get(version).contents.flows.first()?,
                unconfirmed,
            ))
        })
    }

    /// Each flow that the owner has not written since it was lost, and when that was.
    pub(super) fn unconfirmed<'a>(
        &'a self,
        desired: &'a Desired,
    ) -> impl Iterator<Item = (&'a Flow, Instant)> {
        let live = self
            .live
            .entries()
            .map(|(flow, standing)| (flow, standing.unconfirmed));
        let lost = self
            .lost_flows(desired)
            .map(|(_, flow, unconfirmed)| (flow, unconfirmed));
        live.chain(lost)
            .filter_map(|(flow, unconfirmed)| Some((flow, unconfirmed?)))
    }

    pub(super) fn drop_all_lost(&mut self, desired: &mut Desired) {
        self.drop_lost_where(desired, |_, _, _| true);
    }

    pub(super) fn clear(&mut self, desired: &mut Desired) {
        self.drop_all_lost(desired);
        *self = Self::default();
    }

    /// The lost flows, then the live ones in the order of writing.
    pub(super) fn save(&self, desired: &Desired) -> Vec<SavedFlow> {
        let mut live: Vec<&(Flow, Standing)> = self.live.entries().collect();
        live.sort_unstable_by_key(|(_, standing)| standing.order);
        let saved = |flow: &Flow, lost: bool, unconfirmed: Option<Instant>| SavedFlow {
            flow: flow.clone(),
            lost,
            unconfirmed,
        };
        let lost = self
            .lost_flows(desired)
            .map(|(_, flow, unconfirmed)| saved(flow, true, unconfirmed));
        lost.chain(
            live.into_iter()
                .map(|(flow, standing)| saved(flow, false, standing.unconfirmed)),
        )
        .collect()
    }

    pub(super) fn load(
        &mut self,
        SavedFlow {
            flow,
            lost,
            unconfirmed,
        }: SavedFlow,
        ports: &PortMap,
        desired: &mut Desired,
    ) {
        if lost {
            self.note_learner(flow.view());
            self.lose(flow, unconfirmed, ports, desired);
        } else {
            self.keep(flow, unconfirmed);
        }
    }
}
