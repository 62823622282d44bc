//! What the switch is known to hold. A dump rebuilds it, and the flow monitor and our own commits
//! keep it current.

mod flows;
mod lifetimes;
mod meter_order;
mod unmatched;

use std::collections::BTreeSet;
use std::time::Instant;

use ofproto::message::RemovalReason;
use ofproto::{Flow, FlowView};

use super::desired::Keys;
use crate::model::{FlowMap, Resource, ResourceKey, Resources, Subject, Warning, has_timeout};
pub(super) use flows::ActualFlows;
use lifetimes::Lifetimes;
pub(super) use meter_order::MeterOrder;
pub(super) use unmatched::Unmatched;

#[derive(Debug, Default)]
pub(super) struct Actual {
    flows: ActualFlows,
    resources: Resources,
    /// The resources that have changed since the last sync.
    changed_resources: BTreeSet<ResourceKey>,
    meter_order: MeterOrder,
    lifetimes: Lifetimes,
    /// Desired flows that the last audit found in another form, and whether that was reported.
    altered: FlowMap<bool>,
    /// Whether the bridge's fail mode is secure, if the database has said.
    secure: Option<bool>,
}

impl Actual {
    pub(super) fn flows(&self) -> &ActualFlows {
        &self.flows
    }

    pub(super) fn flows_mut(&mut self) -> &mut ActualFlows {
        &mut self.flows
    }

    pub(super) fn flows_mut_and_resources(&mut self) -> (&mut ActualFlows, &Resources) {
        (&mut self.flows, &self.resources)
    }

    pub(super) fn resources(&self) -> &Resources {
        &self.resources
    }

    pub(super) fn set_resources(&mut self, resources: Resources) {
        let meters = self.meter_order.ids().map(|id| (Subject::Meter, id));
        let gone = (self.resources.keys().copied().chain(meters))
            .filter(|key| !resources.contains_key(key));
        let new = (resources.iter()).filter(|&(key, it)| self.resources.get(key) != Some(it));
        (self.changed_resources).extend(gone.chain(new.map(|(&key, _)| key)));
        self.resources = resources;
    }

    pub(super) fn changed_resources(&self) -> &BTreeSet<ResourceKey> {
        &self.changed_resources
    }

    pub(super) fn replace_resource(&mut self, before: Option<&Resource>, after: Option<&Resource>) {
        (self.changed_resources).extend(before.into_iter().chain(after).map(Resource::key));
        if let Some(before) = before {
            self.resources.remove(&before.key());
        }
        self.resources
            .extend(after.map(|new| (new.key(), new.clone())));
    }

    pub(super) fn meter_order(&self) -> &MeterOrder {
        &self.meter_order
    }

    pub(super) fn meter_order_mut(&mut self) -> &mut MeterOrder {
        &mut self.meter_order
    }

    /// A plan has examined every change. Of the `undesired` meters, those that are not on the switch
    /// lose their place.
    pub(super) fn note_examined(&mut self, undesired: impl Iterator<Item = ResourceKey>) {
        self.changed_resources.clear();
        for key in undesired.filter(|it| it.0 == Subject::Meter) {
            if !self.resources.contains_key(&key) {
                self.meter_order.forget(key.1);
            }
        }
    }

    pub(super) fn is_secure(&self) -> bool {
        self.secure == Some(true)
    }

    /// Returns whether it is news that the bridge is standalone.
    pub(super) fn set_secure(&mut self, secure: Option<bool>) -> bool {
        std::mem::replace(&mut self.secure, secure) != secure && secure == Some(false)
    }

    pub(super) fn lifetimes(&self) -> &Lifetimes {
        &self.lifetimes
    }

    pub(super) fn lifetimes_mut(&mut self) -> &mut Lifetimes {
        &mut self.lifetimes
    }

    /// Takes in a deletion from the monitor. Returns whether a desired flow now needs attention,
    /// which one that has only reached its timeout does not.
    pub(super) fn saw_deleted(
        &mut self,
        keys: &Keys,
        flow: FlowView<'_>,
        reason: RemovalReason,
    ) -> bool {
        let mut expired = false;
        if let Some(wanted) = (self.flows.in_place_at(keys, flow)).and_then(|id| keys.wanted(id))
            && has_timeout(wanted)
        {
            expired = matches!(
                reason,
                RemovalReason::IdleTimeout | RemovalReason::HardTimeout
            );
            self.lifetimes.ended(wanted, expired);
        }
        self.flows.saw_removed(keys, flow) && !expired
    }

    /// Looks for flows that the switch shows differently from how they were written, and counts
    /// them as in place, since rewriting them would never end.
    ///
    /// Call this after a dump that the monitor should have made needless.
    pub(super) fn accept_altered_flows(&mut self, keys: &Keys) -> Vec<Warning> {
        let earlier = std::mem::take(&mut self.altered);
        let mut warnings = Vec::new();
        for id in self.flows.unexpectedly_missing(keys) {
            let Some(wanted) = keys.wanted(id) else {
                continue;
            };
            let Some(shown) = self.flows.unmatched().altered_form_of(wanted) else {
                continue;
            };
            let shown: Flow = shown.to_flow();
            // The first time it may be a change that we missed, so the flow is rewritten once.
            let reported = earlier.get_exact(wanted);
            self.altered.insert(wanted.to_flow(), reported.is_some());
            if reported == Some(&false) {
                warnings.push(Warning::ReadsBackDifferently {
                    place: keys.versions().place(keys.leader(id)),
                    text: shown.to_string(),
                });
            }
            if reported.is_some() {
                self.flows.unmatched_mut().remove(shown.view());
                self.flows.mark_in_place(keys, id);
            }
        }
        warnings
    }

    /// After a dump, decides which of the desired flows with timeouts have expired.
    pub(super) fn review_timeouts(&mut self, keys: &Keys, reconnected: bool, now: Instant) {
        let wiped = reconnected && self.flows.in_place() == 0;
        self.lifetimes.retain(|flow| keys.find(flow).is_some());
        for id in keys.ids() {
            match keys.wanted(id).filter(|&flow| has_timeout(flow)) {
                Some(flow) if self.flows.is_in_place(id) => self.lifetimes.found(flow, None),
                Some(flow) => self.lifetimes.vanished(flow, wiped, now),
                None => {}
            }
        }
    }
}
