//! All that is remembered of the owner's bridge: its flows, resources, settings and ports.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashSet;
use ofproto::{Cookie, Flow, FlowView};

use super::flows::{FlowMirror, Origin};
use super::labels::Labels;
use super::registers::{PortRegisters, Rule};
use super::resources::ResourceMirror;
use super::settings::SettingsMirror;
use super::skipped::Skipped;
use super::unsaved::Unsaved;
use crate::bridge::{Txn, View, Withheld};
use crate::model::{Held, Resources};
use crate::openflow::{Spellings, Unspelled};
use crate::store::{
    BridgeId, Checkpoint, Delta, Item, KnownPort, RecordId, Setting, Snapshot, Whole,
};
use crate::vswitch::{Interface, PortMap};

#[derive(Debug, Default)]
pub(super) struct Mirror {
    flows: FlowMirror,
    resources: ResourceMirror,
    settings: SettingsMirror,
    labels: Labels,
    unsaved: Unsaved,
    /// Whether a restore has been tried since the last loss.
    restored: bool,
}

impl Mirror {
    /// Starts with the ports of a snapshot, so that they are followed before it is loaded.
    pub(super) fn for_snapshot(snapshot: &Snapshot) -> Self {
        let former = snapshot.ports.values().flat_map(|it| &it.former_numbers);
        let ids = snapshot.records.keys().chain(former.map(|(_, id)| id));
        Self {
            labels: Labels::from_snapshot(snapshot),
            unsaved: Unsaved::after(ids.max().copied().unwrap_or_default()),
            ..Self::default()
        }
    }

    pub(super) fn flows(&self) -> &FlowMirror {
        &self.flows
    }

    pub(super) fn resources(&self) -> &ResourceMirror {
        &self.resources
    }

    pub(super) fn settings(&self) -> &SettingsMirror {
        &self.settings
    }

    pub(super) fn settings_mut(&mut self) -> &mut SettingsMirror {
        &mut self.settings
    }

    /// What is not as the owner left it, or is not guarded, beside what a plan holds.
    pub(super) fn holds(&self) -> impl Iterator<Item = Held> {
        self.settings.holds().chain(self.resources.holds())
    }

    /// How many flows and resources it holds.
    pub(super) fn len(&self) -> usize {
        self.flows.len() + self.resources.len()
    }

    /// How many of them were on the switch when it was last seen.
    pub(super) fn live(&self) -> usize {
        self.flows.live() + self.resources.live()
    }

    pub(super) fn last_id(&self) -> RecordId {
        self.unsaved.last_id()
    }

    pub(super) fn is_restored(&self) -> bool {
        self.restored
    }

    /// Takes a flow that the owner has written. A dump `has_flags`, and the monitor has not. Returns
    /// whether it is one to remember.
    pub(super) fn write(
        &mut self,
        flow: Flow,
        has_flags: bool,
        is_skipped: bool,
        tx: &mut Txn<'_>,
    ) -> bool {
        if is_skipped || self.flows.is_transient(flow.view()) {
            self.forget(flow.view(), tx);
            self.flows.note_learner(flow.view());
            return false;
        }
        self.flows.write(flow, has_flags, tx, &mut self.unsaved);
        true
    }

    pub(super) fn note_learner(&mut self, flow: FlowView<'_>) {
        self.flows.note_learner(flow);
    }

    /// If the mirror has this flow but for its flags, takes those. Returns whether it has.
    pub(super) fn confirm_flags(&mut self, flow: FlowView<'_>) -> bool {
        self.flows.confirm_flags(flow, &mut self.unsaved)
    }

    pub(super) fn take_unspelled(&mut self) -> Unspelled {
        self.flows.take_unspelled()
    }

    pub(super) fn ask_again(&mut self, flows: Unspelled) {
        self.flows.ask_again(flows);
    }

    pub(super) fn respell(&mut self, spellings: &Spellings, bridge: View<'_>) {
        (spellings.iter()).for_each(|it| self.flows.respell(it, bridge, &mut self.unsaved));
    }

    /// Returns whether `flow` is our stand-in for a flow that it has.
    pub(super) fn take_stand_in(&mut self, flow: FlowView<'_>, tx: &mut Txn<'_>) -> bool {
        let is_ours = flow.is_stand_in()
            && (self.flows.find(flow, tx.view()))
                .is_some_and(|(known, _)| !known.view().is_stand_in());
        if is_ours {
            self.flows.note_stand_in(flow, tx, &mut self.unsaved);
        }
        is_ours
    }

    pub(super) fn forget(&mut self, key: FlowView<'_>, tx: &mut Txn<'_>) {
        self.flows.forget(key, tx, &mut self.unsaved);
    }

    pub(super) fn forget_abandoned(&mut self, cookies: BTreeSet<Cookie>, tx: &mut Txn<'_>) {
        (self.flows).forget_abandoned(cookies, tx, &mut self.unsaved);
    }

    /// Forgets the flows that `goes` picks, and has them deleted from the switch. Returns them.
    pub(super) fn withdraw(
        &mut self,
        goes: impl Fn(Origin) -> bool,
        tx: &mut Txn<'_>,
    ) -> Vec<Flow> {
        let flows = self.disown(goes, tx);
        flows.iter().for_each(|flow| tx.delete(flow.clone()));
        flows
    }

    /// The same, but leaves the switch as it is.
    pub(super) fn disown(&mut self, goes: impl Fn(Origin) -> bool, tx: &mut Txn<'_>) -> Vec<Flow> {
        self.flows.disown(goes, tx, &mut self.unsaved)
    }

    pub(super) fn read_resources(&mut self, found: Resources, tx: &mut Txn<'_>) {
        self.resources.read(found, tx, &mut self.unsaved);
    }

    pub(super) fn lose_all(&mut self, tx: &mut Txn<'_>, now: Instant) {
        self.flows.lose_all(tx, &mut self.unsaved, now);
        self.lose_resources(tx);
        self.restored = false;
        // Flows that lack an output were desired all along, and are missing now.
        tx.request_sync();
    }

    pub(super) fn lose_resources(&mut self, tx: &mut Txn<'_>) {
        self.resources.lose_all(tx, &mut self.unsaved);
    }

    /// A sync has ended. One that only `observed` has restored nothing.
    pub(super) fn note_synced(&mut self, observed: bool, tx: &mut Txn<'_>) {
        self.flows.note_restored(tx, &mut self.unsaved);
        self.resources.note_restored(tx, &mut self.unsaved);
        self.restored = !observed;
    }

    pub(super) fn forget_flows(&mut self, tx: &mut Txn<'_>) {
        self.flows.forget_all(tx, &mut self.unsaved);
    }

    pub(super) fn forget_lost(&mut self, tx: &mut Txn<'_>) {
        self.flows.forget_lost(tx, &mut self.unsaved);
        self.resources.forget_lost(tx, &mut self.unsaved);
        self.settings.forget_lost();
    }

    /// What is on the switch now is all that is meant to be there, but for the flows of absent ports.
    pub(super) fn confirm_all(&mut self, tx: &mut Txn<'_>) {
        self.flows.forget_restorable(tx, &mut self.unsaved);
        self.resources.forget_lost(tx, &mut self.unsaved);
        self.flows.confirm_all(&mut self.unsaved);
    }

    /// Until a restore has been tried, what is lost may merely be waiting for it.
    pub(super) fn forget_held(&mut self, tx: &mut Txn<'_>) {
        match self.restored {
            true => self.forget_lost(tx),
            false => self.flows.forget_portless(tx, &mut self.unsaved),
        }
    }

    pub(super) fn forget_all(&mut self, tx: &mut Txn<'_>) {
        self.forget_flows(tx);
        self.resources.forget_all(tx, &mut self.unsaved);
        self.settings.forget_all();
    }

    pub(super) fn label_ports(&mut self, interfaces: &[Arc<Interface>], ports: &mut PortMap) {
        (self.labels).update(interfaces, self.unsaved.last_id(), ports);
        self.settings.note_ports(interfaces);
    }

    /// Call this after the ports have changed, and after a loss.
    pub(super) fn follow_ports(&mut self, tx: &mut Txn<'_>) {
        self.flows.follow_ports(tx, &mut self.unsaved);
        let bridge = tx.view();
        self.resources.follow_ports(bridge, &mut self.unsaved);
        if self.labels.is_overgrown() {
            let in_flows = self.flows.all(bridge).flat_map(|it| it.0.port_names());
            let in_groups = self.resources.all(bridge).flat_map(|it| it.1.port_names());
            let kept = self.settings.kept();
            let in_settings = kept.live.iter().chain(&kept.lost).filter_map(Setting::port);
            let used: HashSet<Arc<str>> = in_flows
                .chain(in_groups)
                .chain(in_settings)
                .cloned()
                .collect();
            self.labels.prune(&used);
        }
        let any_lost = self.flows.any_lost() || self.resources.any_lost();
        let mut held_for: BTreeSet<u32> = BTreeSet::new();
        if any_lost {
            tx.withhold(self.find_stale_numbers(bridge, &mut held_for));
        }
        if self.restored || !any_lost {
            self.labels.forget_numbers_of_absent(&held_for);
        }
    }

    /// The lost flows and groups that have a number in a register which its port has left since.
    /// Those numbers go in `stale`.
    fn find_stale_numbers(&self, bridge: View<'_>, stale: &mut BTreeSet<u32>) -> Withheld {
        let (mut withheld, holders) = (Withheld::default(), self.labels.former_holders());
        if (holders.iter()).all(|(&(number, _), port)| port.number == Some(number)) {
            return withheld;
        }
        let groups = || {
            let all = self.resources.all(bridge);
            all.filter_map(|(id, it, lost)| Some((id, it.key(), Rule::Group(it.as_group()?), lost)))
        };
        let flows = self.flows.all(bridge).map(|it| Rule::Flow(it.0.view()));
        let registers = PortRegisters::find(flows.chain(groups().map(|it| it.2)));
        let mut reason = |id: RecordId, rule: Rule<'_>| {
            let mut first = None;
            for number in registers.numbers(rule) {
                let holder = holders.range((number, id)..=(number, RecordId::MAX)).next();
                if let Some((_, port)) = holder.filter(|it| it.1.number != Some(number)) {
                    stale.insert(number);
                    first.get_or_insert_with(|| describe_stale(number, port));
                }
            }
            first
        };
        for (item, flow, origin) in self.flows.lost_flows(bridge) {
            let reason = reason(origin.id, Rule::Flow(flow.view()));
            withheld.flows.extend(reason.map(|it| (item, it)));
        }
        for (id, key, group, _) in groups().filter(|it| it.3) {
            (withheld.resources).extend(reason(id, group).map(|it| (key, it)));
        }
        withheld
    }

    pub(super) fn is_unsaved(&self) -> bool {
        !self.unsaved.is_empty() || self.labels.is_unsaved() || self.settings.is_unsaved()
    }

    /// Whether saving it means copying every flow.
    pub(super) fn is_wholly_unsaved(&self) -> bool {
        self.unsaved.is_everything()
    }

    pub(super) fn save(&mut self, id: BridgeId, verified: Instant, bridge: View<'_>) -> Checkpoint {
        let ports = self.labels.take_unsaved();
        self.settings.note_saved();
        let Some(changes) = self.unsaved.take(self.len()) else {
            return Checkpoint::Whole(self.snapshot(id, verified, bridge));
        };
        Checkpoint::Changes(Box::new(Delta {
            lost_at: changes.lost_at,
            deleted: changes.deleted,
            written: Snapshot::new(id, verified, changes.written, ports, self.labels.known())
                .with_settings(self.settings.kept()),
        }))
    }

    pub(super) fn snapshot(&self, id: BridgeId, verified: Instant, bridge: View<'_>) -> Box<Whole> {
        let mut records = Vec::with_capacity(self.len());
        records.extend((self.resources.records(bridge)).chain(self.flows.records(bridge)));
        let (ports, settings) = (self.labels.known().clone(), self.settings.kept());
        Box::new(Whole::new(id, verified, records, ports, settings))
    }

    /// Takes the records of the snapshot that it was made for, but for the `skipped` flows.
    pub(super) fn load(&mut self, mut snapshot: Snapshot, skipped: &Skipped, tx: &mut Txn<'_>) {
        let (unsaved, is_from_first_release) = (&mut self.unsaved, snapshot.ports.is_empty());
        let flows = || {
            snapshot
                .records
                .iter()
                .filter_map(|(&id, it)| Some((id, it.item.as_flow()?.view())))
        };
        let left_out = flows().filter(|it| skipped.contains(it.1, || flows().map(|it| it.1)));
        for id in left_out.map(|it| it.0).collect::<Vec<RecordId>>() {
            snapshot.records.remove(&id);
        }
        self.settings.load(snapshot.settings);
        for (id, record) in snapshot.records {
            let lost = record.lost;
            let origin = Origin {
                id,
                unconfirmed: record.unconfirmed,
                partial: record.partial,
                is_spelled: false,
            };
            match record.item {
                Item::Resource(resource) => self.resources.load(id, *resource, lost, tx, unsaved),
                Item::Flow(flow) if is_from_first_release && !lost => {
                    let flow = self.labels.tell_twins_apart(&flow, tx.view().ports());
                    self.flows.load(flow, origin, lost, tx, unsaved);
                }
                Item::Flow(flow) => self.flows.load(flow, origin, lost, tx, unsaved),
            }
        }
    }
}

pub(super) fn describe_stale(number: u32, port: &KnownPort) -> String {
    let name = &port.name;
    let now = (port.number).map_or("absent".to_owned(), |it| format!("now number {it}"));
    format!(
        "it has port number {number} in a register, and port {name:?}, which had that number, is {now}"
    )
}
