//! What is wanted on the bridge: named scopes, each with its current version, and with the version
//! to go back to until the switch has accepted that.

mod batch;
mod claims;
mod extras;
mod group_usage;
mod handover;
mod holders;
mod inherited;
mod keys;
mod retired;
mod tlv_lengths;
mod usage;
mod validity;
mod versions;
mod withheld;

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::{Cookie, Flow, FlowView};

pub(crate) use batch::Batch;
use extras::Extras;
use handover::{Marks, hand_over};
use inherited::Inherited;
pub(super) use keys::{KeyId, KeyObserver, Keys};
use retired::Retired;
use tlv_lengths::TlvLengths;
use usage::Usage;
pub(super) use versions::{FlowRef, VersionId};
pub(crate) use withheld::Withheld;

use crate::model::{
    BridgeSpec, Contents, Error, Held, Installed, Place, PortSpec, Resource, ResourceKey,
    Resources, Subject, Tunnel, has_timeout, is_part, is_unread, part_name,
};
use crate::vswitch::PortMap;

/// A scope, and a version of it or none.
type ScopeChange = (Arc<str>, Option<VersionId>);

#[derive(Debug, Default)]
pub(super) struct Desired {
    keys: Keys,
    scopes: HashMap<Arc<str>, VersionId>,
    /// Those among them that are parts of another.
    parts: BTreeSet<Arc<str>>,
    /// Scopes changed since the last sync, each with the version to go back to if it is refused.
    pending: HashMap<Arc<str>, Option<VersionId>>,
    /// For some of those earlier versions, the flows that passed their keys on. It is dropped when
    /// the heirs may have changed.
    handed_over: HashMap<VersionId, Marks>,
    extras: Extras,
    usage: Usage,
    retired: Retired,
    inherited: Inherited,
    /// The numbers that the flows' port names stand for. They are unknown at first.
    ports: Option<Arc<PortMap>>,
}

impl Desired {
    pub(super) fn keys(&self) -> &Keys {
        &self.keys
    }

    pub(super) fn extras(&self) -> &Extras {
        &self.extras
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        &mut self.extras
    }

    pub(super) fn retired(&self) -> &Retired {
        &self.retired
    }

    pub(super) fn retired_mut(&mut self) -> &mut Retired {
        &mut self.retired
    }

    pub(super) fn inherited(&self) -> &Inherited {
        &self.inherited
    }

    /// Call this before the first plan.
    pub(super) fn inherit(&mut self, earlier: Installed) {
        let bindings = earlier.bindings.unwrap_or_default();
        for contents in earlier
            .scopes
            .into_values()
            .chain([earlier.kept.drops.into()])
        {
            self.inherited.add_desired(contents, &bindings);
        }
        self.inherited.add_loose(earlier.loose);
        self.extras.inherit_tunnels(self.inherited.tunnels());
    }

    /// What an earlier process left is off the switch, but for the resources in `kept`.
    pub(super) fn forget_inherited(&mut self, kept: &[ResourceKey]) {
        let inherited = std::mem::take(&mut self.inherited);
        (self.retired).add_resources(inherited.resource_keys().filter(|it| kept.contains(it)));
    }

    pub(super) fn withheld(&self) -> &Withheld {
        self.keys.versions().withheld()
    }

    pub(super) fn set_withheld(&mut self, withheld: Withheld, observer: &mut impl KeyObserver) {
        let (versions, old, new) = (
            self.keys.versions(),
            &self.withheld().flows,
            &withheld.flows,
        );
        let toggled = (old.keys().chain(new.keys()))
            .filter(|id| old.contains_key(id) != new.contains_key(id));
        let affected: Vec<FlowRef> = toggled.flat_map(|&id| versions.refs(id)).collect();
        let earlier = &versions.withheld().resources;
        (self.extras).unsettle(earlier.keys().chain(withheld.resources.keys()).copied());
        self.keys.versions_mut().set_withheld(withheld);
        for at in affected {
            self.keys.detach(at, observer);
            let versions = self.keys.versions();
            if versions.get(at.version).sent {
                self.retired.add_flow(versions.flow(at).clone(), observer);
            }
            self.keys.settle_claims(observer);
            self.keys.attach(at, self.ports.as_deref(), observer);
            self.keys.settle_claims(observer);
        }
    }

    pub(super) fn ports(&self) -> Option<&Arc<PortMap>> {
        self.ports.as_ref()
    }

    pub(super) fn has_scopes(&self) -> bool {
        !self.scopes.is_empty()
    }

    pub(super) fn has_scope(&self, scope: &str) -> bool {
        self.scopes.contains_key(scope) || self.parts_of(scope).next().is_some()
    }

    pub(super) fn parts_of(&self, scope: &str) -> impl Iterator<Item = &Arc<str>> {
        // Most agents have no parts, and may have many scopes.
        let first = (!self.parts.is_empty()).then(|| part_name(scope, ""));
        first.into_iter().flat_map(|first| {
            let rest = self.parts.range(first.clone()..);
            rest.take_while(move |it| it.starts_with(&*first))
        })
    }

    pub(super) fn scope_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.scopes.keys()
    }

    /// The scopes that have changed since the last sync.
    pub(super) fn pending_scopes(&self) -> impl Iterator<Item = &Arc<str>> {
        self.pending.keys()
    }

    pub(super) fn is_pending(&self, at: FlowRef) -> bool {
        let scope = &self.keys.versions().get(at.version).scope;
        self.pending.contains_key(scope) && self.scopes.get(scope) == Some(&at.version)
    }

    /// The flows of the versions that the pending changes replace.
    pub(super) fn replaced_flows(&self) -> impl Iterator<Item = &Flow> {
        let replaced = self.pending.values().flatten();
        replaced.flat_map(|&id| self.keys.versions().flows(id))
    }

    pub(super) fn contents_of(&self, scope: &str) -> Option<&Contents> {
        Some(&self.keys.versions().get(*self.scopes.get(scope)?).contents)
    }

    /// Each group or meter that is used and not desired, its first user, and how many it has.
    pub(super) fn undefined(&self) -> impl Iterator<Item = (ResourceKey, Place, usize)> {
        let is_undefined = |key: &&ResourceKey| self.resources_at(**key).next().is_none();
        (self.usage.doubtful.iter().filter(is_undefined)).filter_map(|&key| {
            let flows = self.usage.resources.get(&key);
            let mut first = flows.and_then(|it| Some(self.keys.versions().place(*it.first()?)));
            let mut users = flows.map_or(0, BTreeSet::len);
            let groups = self.extras.groups().users_of(key);
            for (group, place) in groups.filter_map(|it| self.resources_at(it).next()) {
                first.get_or_insert(place);
                users += group.needs().filter(|&it| it == key).count();
            }
            Some((key, first?, users))
        })
    }

    /// Whether a refusal of the scope's contents should take back its last change.
    pub(super) fn can_revert(&self, scope: &str) -> bool {
        let holds = |&id: &VersionId| self.keys.versions().get(id).hold_refused;
        self.pending.contains_key(scope) && !self.scopes.get(scope).is_some_and(holds)
    }

    /// What the switch should hold for each of the scope's flows.
    pub(super) fn wanted_by(&self, scope: &str) -> impl Iterator<Item = FlowView<'_>> {
        let versions = self.keys.versions();
        let parts = self.parts_of(scope).filter_map(|it| self.scopes.get(it));
        let flows =
            (self.scopes.get(scope).into_iter().chain(parts)).flat_map(|&id| versions.refs(id));
        flows.filter_map(|at| self.keys.wanted_at(versions.flow(at).view()))
    }

    /// Each desired resource once, in the order of their keys.
    pub(super) fn resources(&self) -> impl Iterator<Item = (&Resource, Place)> {
        self.extras.resources(self.keys.versions())
    }

    /// One resource, once for each scope that holds it.
    pub(super) fn resources_at(
        &self,
        key: ResourceKey,
    ) -> impl Iterator<Item = (&Resource, Place)> {
        self.extras.resources_at(key, self.keys.versions())
    }

    pub(super) fn tunnels(&self) -> impl Iterator<Item = (&Tunnel, Place)> {
        self.extras.tunnels(self.keys.versions())
    }

    pub(super) fn port_specs(&self) -> impl Iterator<Item = (&PortSpec, Place)> {
        self.extras.ports(self.keys.versions())
    }

    pub(super) fn bridge_spec(&self) -> Option<(&BridgeSpec, Place)> {
        self.extras.bridge(self.keys.versions())
    }

    pub(super) fn scopes_with_port(&self, name: &str) -> impl Iterator<Item = Arc<str>> {
        let versions = self.extras.versions_with_port(name);
        versions.map(|id| self.keys.versions().get(id).scope.clone())
    }

    /// Whether a desired flow has this cookie.
    pub(super) fn uses_cookie(&self, cookie: Cookie) -> bool {
        self.usage.cookies.contains_key(&cookie)
    }

    /// Whether a desired `learn` action could have made `flow`.
    pub(super) fn learned(&self, flow: FlowView<'_>) -> bool {
        let known = match is_unread(flow) {
            true => flow.with_instructions(Default::default()),
            false => flow,
        };
        self.usage.learners.any(known, |&at| {
            let learner = self.keys.versions().flow(at).view();
            learner.could_have_learned(flow)
                || is_unread(flow) && learner.could_have_learned_match(flow)
        })
    }

    /// The tables that flows and groups name, with repeats.
    pub(super) fn table_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.usage
            .tables
            .keys()
            .chain(self.extras.groups().tables())
    }

    /// Where each flow that has an importance is desired.
    pub(super) fn important_flows(&self) -> impl Iterator<Item = Place> {
        (self.usage.important.iter()).map(|&at| self.keys.versions().place(at))
    }

    /// The error for the first port name in a flow or a group that fits several ports.
    pub(super) fn ambiguous_port(&self) -> Option<Error> {
        let names = self.usage.ports.keys().chain(self.extras.groups().ports());
        self.ports()?.refuse_ambiguous(names.map(AsRef::as_ref))
    }

    /// The error for the first flow or group of a pending change with a value that is too long for
    /// its tunnel option. The switch would take it, and keep only the value's first bytes.
    pub(super) fn overlong_option(&self, on_switch: &Resources) -> Option<Error> {
        let (lengths, versions) = (self.tlv_lengths(on_switch)?, self.keys.versions());
        let in_flows = (self.pending_flows())
            .filter_map(|at| lengths.check_flow(versions.flow(at), || versions.place(at)));
        let in_groups = (self.extras.unsettled().iter())
            .flat_map(|&key| self.resources_at(key))
            .filter_map(|(it, place)| lengths.check_group(it, place));
        let held = (in_flows.chain(in_groups)).find(|held| self.can_revert(&held.place.scope))?;
        Some(Error::Refused(vec![held]))
    }

    /// How many flows the pending changes take out of the desired state.
    pub(super) fn leaving(&self) -> usize {
        (self.pending.values().flatten())
            .flat_map(|&id| self.left_behind(id))
            .filter(|it| self.keys.find(it.view()).is_none())
            .count()
    }

    /// How many of the flows that an earlier process desired are desired no longer.
    pub(super) fn inherited_leaving(&self) -> usize {
        let Some(ports) = &self.ports else {
            return 0;
        };
        let is_leaving = |flow: &&Flow| {
            let mut flow = (*flow).clone();
            flow.link_tables(|name| ports.tables.resolve(name));
            let _ = flow.link(|name| ports.resolve(name));
            self.keys.find(flow.view()).is_none()
        };
        self.inherited.desired_flows().filter(is_leaving).count()
    }

    /// Has the switch hold `stand_in` under its key, for as long as the flow there is blocked.
    pub(super) fn stand_in(&mut self, stand_in: Flow, observer: &mut impl KeyObserver) {
        if let Some(at) = self
            .keys
            .find(stand_in.view())
            .map(|id| self.keys.leader(id))
        {
            self.keys.detach(at, observer);
            self.keys.settle_claims(observer);
            self.keys.versions_mut().set_stand_in(at, stand_in);
            self.keys.attach(at, None, observer);
            self.keys.settle_claims(observer);
        }
    }

    /// Undoes each [`Self::stand_in`]. Returns whether there was any.
    pub(super) fn retire_stand_ins(&mut self, observer: &mut impl KeyObserver) -> bool {
        let stood_in = self.keys.versions().stood_in();
        for &at in &stood_in {
            let stand_in = self.keys.versions().linked(at).map(Flow::bare_copy);
            self.keys.detach(at, observer);
            self.keys.settle_claims(observer);
            self.keys.attach(at, self.ports.as_deref(), observer);
            self.keys.settle_claims(observer);
            stand_in
                .into_iter()
                .for_each(|it| self.retired.add_flow(it, observer));
        }
        !stood_in.is_empty()
    }

    /// Makes the whole batch the desired state, or none of it if it collides with something.
    /// Returns the flows with timeouts that it took out.
    pub(super) fn apply(
        &mut self,
        batch: Batch,
        observer: &mut impl KeyObserver,
    ) -> Result<Vec<Flow>, Error> {
        let mut changes: Vec<ScopeChange> = Vec::with_capacity(batch.scopes.len());
        for (scope, contents) in batch.scopes {
            let versions = self.keys.versions_mut();
            let version = (!contents.is_empty())
                .then(|| versions.insert(scope.clone(), contents, batch.hold_refused));
            changes.push((scope, version));
        }
        let added: HashSet<VersionId> = changes.iter().filter_map(|(_, id)| *id).collect();
        self.swap(&mut changes, observer);
        // With `hold_refused`, a flow that collides is held and the batch stands.
        if !batch.hold_refused
            && let Some(collision) = self.collision_among(&added)
        {
            self.swap(&mut changes, observer);
            added.into_iter().for_each(|id| self.discard(id, observer));
            return Err(collision);
        }
        let mut timed: Vec<Flow> = Vec::new();
        for (scope, replaced) in changes {
            let flows = replaced.iter().flat_map(|&id| self.left_behind(id));
            let left = |it: &&Flow| has_timeout(it.view()) && self.keys.find(it.view()).is_none();
            timed.extend(flows.filter(left).cloned());
            if !self.pending.contains_key(&scope) {
                self.pending.insert(scope, replaced);
            } else if let Some(id) = replaced {
                self.discard(id, observer);
            }
        }
        Ok(timed)
    }

    /// Puts a scope with a pending change back to what the switch last accepted.
    pub(super) fn revert(&mut self, scope: &str, observer: &mut impl KeyObserver) {
        let Some(change) = self.pending.remove_entry(scope) else {
            return;
        };
        let mut changes = [change];
        self.swap(&mut changes, observer);
        if let [(_, Some(refused))] = changes {
            self.discard(refused, observer);
        }
    }

    /// The pending changes have been sent, and the switch may have applied them.
    pub(super) fn mark_pending_sent(&mut self) {
        for id in self.pending.keys().filter_map(|it| self.scopes.get(it)) {
            self.keys.versions_mut().mark_sent(*id);
        }
    }

    /// The switch holds the current versions, so there is no going back to earlier ones.
    pub(super) fn confirm(&mut self) {
        self.mark_pending_sent();
        self.usage.doubtful = self.undefined().map(|(key, ..)| key).collect();
        self.handed_over = HashMap::new();
        for replaced in std::mem::take(&mut self.pending).into_values().flatten() {
            self.keys.versions_mut().remove(replaced);
        }
    }

    /// Desires something outside any scope. It is held if it is refused, and never taken back.
    pub(super) fn add_item(
        &mut self,
        place: Arc<str>,
        contents: Contents,
        observer: &mut impl KeyObserver,
    ) -> VersionId {
        let id = self.keys.versions_mut().insert_item(place, contents);
        self.activate(id, &Marks::default(), observer);
        self.keys.settle_claims(observer);
        id
    }

    pub(super) fn reserve_items(&mut self, items: usize) {
        self.keys.reserve(items);
        self.keys.versions_mut().reserve(items);
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.keys.shrink_to_fit();
    }

    /// Stops desiring an item, without having it deleted from the switch.
    pub(super) fn remove_item(
        &mut self,
        id: VersionId,
        observer: &mut impl KeyObserver,
    ) -> Contents {
        self.deactivate(id, &Marks::default(), observer);
        self.keys.settle_claims(observer);
        self.keys.versions_mut().remove(id).contents
    }

    /// Returns whether it had not been marked before.
    pub(super) fn mark_item_sent(&mut self, id: VersionId) -> bool {
        self.keys.versions_mut().mark_sent(id)
    }

    /// Completes the pending changes, which is best done once, just before they are planned.
    pub(super) fn prepare_pending(
        &mut self,
        on_switch: &Resources,
        observer: &mut impl KeyObserver,
    ) {
        // The switch pads each tun_metadata value to its option's length, so we do the same.
        if let Some(lengths) = self.tlv_lengths(on_switch) {
            for at in self.pending_flows().collect::<Vec<FlowRef>>() {
                if let Some(fitted) = lengths.fit(self.keys.versions().flow(at)) {
                    self.keys.detach(at, observer);
                    self.keys.settle_claims(observer);
                    self.keys.versions_mut().replace_flow(at, fitted);
                    self.handed_over.clear();
                    self.keys.attach(at, self.ports.as_deref(), observer);
                    self.keys.settle_claims(observer);
                }
            }
        }
        // Most flows of a replaced version are desired again, and need no copy.
        for &id in self.pending.values().flatten() {
            let on_switch = self
                .left_behind(id)
                .filter(|it| observer.reconsider(it.view()));
            for flow in on_switch.cloned().collect::<Vec<Flow>>() {
                self.retired.add_flow(flow, observer);
            }
            let replaced = &self.keys.versions().get(id).contents;
            (self.retired).add_resources(replaced.resources().iter().map(Resource::key));
        }
    }

    /// Takes the bridge's ports as they are now. Returns whether any desired state uses a change.
    pub(super) fn set_ports(&mut self, ports: PortMap, observer: &mut impl KeyObserver) -> bool {
        let old = self.ports.take();
        let moved = |name: &Arc<str>| {
            (old.as_ref()).is_none_or(|old| old.resolve(name) != ports.resolve(name))
        };
        let users = self.usage.ports.iter().filter(|(name, _)| moved(name));
        let table_moved = |name: &Arc<str>| {
            (old.as_ref()).is_none_or(|old| old.tables.resolve(name) != ports.tables.resolve(name))
        };
        let users = users.chain(
            self.usage
                .tables
                .iter()
                .filter(|(name, _)| table_moved(name)),
        );
        let (users, versions) = (users.flat_map(|(_, users)| users), self.keys.versions());
        let users: BTreeSet<VersionId> = users.copied().chain(versions.items()).collect();
        let affected: Vec<FlowRef> = (users.into_iter().flat_map(|id| versions.refs(id)))
            .filter(|&at| {
                let flow = versions.flow(at);
                flow.port_names().any(moved) || flow.table_names().any(table_moved)
            })
            .collect();
        let groups = self.extras.groups();
        let groups_affected = groups.ports().any(moved) || groups.tables().any(table_moved);
        if groups_affected {
            self.extras.note_resources_changed();
        }

        if !affected.is_empty() {
            self.handed_over.clear();
        }
        // All are detached before any is attached, or two ports that swap numbers would collide.
        for &at in &affected {
            self.keys.detach(at, observer);
            self.retire_if_sent(at, observer);
        }
        self.keys.settle_claims(observer);
        for &at in &affected {
            self.keys.attach(at, Some(&ports), observer);
        }
        self.keys.settle_claims(observer);
        self.ports = Some(Arc::new(ports));
        groups_affected || !affected.is_empty()
    }

    /// Makes each listed version current, and puts the one that it replaced in the list instead.
    fn swap(&mut self, changes: &mut [ScopeChange], observer: &mut impl KeyObserver) {
        let mut arriving: Vec<(VersionId, Marks)> = Vec::new();
        for (scope, version) in changes {
            let new = *version;
            let earliest = self.pending.get(scope).copied().flatten();
            for id in earliest.iter().chain(&new) {
                self.handed_over.remove(id);
            }
            *version = match new {
                Some(id) => self.scopes.insert(scope.clone(), id),
                None => self.scopes.remove(scope),
            };
            if is_part(scope) {
                match new {
                    Some(_) => self.parts.insert(scope.clone()),
                    None => self.parts.remove(scope),
                };
            }
            // A version that comes back has the port numbers of the time when it left.
            if let Some(id) = new.filter(|&id| self.keys.versions().get(id).sent) {
                (self.keys.versions().refs(id)).for_each(|at| self.retire_if_sent(at, observer));
            }
            let (ports, are_plain) = (self.ports.as_deref(), self.usage.is_plain());
            let (given, taken) = (version.zip(new))
                .map(|(old, new)| hand_over(&mut self.keys, old, new, ports, are_plain))
                .unwrap_or_default();
            if let Some(replaced) = *version {
                self.deactivate(replaced, &given, observer);
                if new.is_some() {
                    self.handed_over.insert(replaced, given);
                }
            }
            arriving.extend(new.map(|id| (id, taken)));
        }
        self.keys.settle_claims(observer);
        for (id, taken) in arriving {
            self.activate(id, &taken, observer);
        }
        self.keys.settle_claims(observer);
    }

    /// The flows that are marked in `taken` have their keys already.
    fn activate(&mut self, id: VersionId, taken: &Marks, observer: &mut impl KeyObserver) {
        let refs = self.keys.versions().refs(id);
        let others = refs.filter(|&at| !taken.has(at));
        self.keys.reserve(others.clone().count());
        for at in others {
            self.keys.attach(at, self.ports.as_deref(), observer);
        }
        let version = self.keys.versions().get(id);
        self.usage.add(id, version, taken);
        self.extras.add(id, &version.contents);
        if version.contents.owned_cookie().is_some() {
            observer.reconsider_all();
        }
    }

    /// The flows that are marked in `given` have passed their keys on.
    fn deactivate(&mut self, id: VersionId, given: &Marks, observer: &mut impl KeyObserver) {
        for at in (self.keys.versions().refs(id)).filter(|&at| !given.has(at)) {
            self.keys.detach(at, observer);
        }
        let version = self.keys.versions().get(id);
        // The flows that its `learn` actions made are no longer protected.
        if self.usage.remove(id, version, given) {
            observer.reconsider_all();
        }
        self.extras.remove(id, &version.contents);
    }

    /// The flows of a replaced version, but for those that are known to be desired still.
    fn left_behind(&self, id: VersionId) -> impl Iterator<Item = &Flow> {
        let (given, versions) = (self.handed_over.get(&id), self.keys.versions());
        let left = (versions.refs(id)).filter(move |&at| !given.is_some_and(|it| it.has(at)));
        left.map(|at| versions.flow(at))
    }

    /// A flow's port numbers are about to change, so the switch may be left with the old ones.
    fn retire_if_sent(&mut self, at: FlowRef, observer: &mut impl KeyObserver) {
        let (versions, flow) = (self.keys.versions(), self.keys.versions().flow(at));
        if versions.get(at.version).sent
            && flow.port_names().chain(flow.table_names()).next().is_some()
        {
            self.retired.add_flow(flow.clone(), observer);
        }
    }

    /// Drops a version that is not current, remembering what it may have left on the switch.
    fn discard(&mut self, id: VersionId, observer: &mut impl KeyObserver) {
        self.handed_over.remove(&id);
        let version = self.keys.versions_mut().remove(id);
        if version.sent {
            let resources = version.contents.resources().iter().map(Resource::key);
            self.retired.add_resources(resources);
            for flow in version.contents.flows {
                self.retired.add_flow(flow, observer);
            }
        }
    }

    fn collision_among(&self, added: &HashSet<VersionId>) -> Option<Error> {
        let versions = self.keys.versions();
        let flows = (self.keys.collisions())
            .filter(|(loser, _)| added.contains(&loser.version))
            .min_by_key(|&(loser, winner)| (versions.place(loser), versions.place(winner)));
        if let Some((loser, winner)) = flows {
            let (second, first) = (versions.place(loser), versions.place(winner));
            if let Some(reason) = self.keys.conjunction_overflow(loser, winner) {
                let held = Held::refused(Subject::Flow, second, versions.flow(loser), reason);
                return Some(Error::Refused(vec![held]));
            }
            return Some(Error::Collision {
                subject: Subject::Flow,
                first,
                second,
            });
        }
        (added.iter()).find_map(|&id| self.extras.collision(id, versions))
    }

    pub(super) fn pending_flows(&self) -> impl Iterator<Item = FlowRef> {
        let current = self.pending.keys().filter_map(|it| self.scopes.get(it));
        current.flat_map(|&id| self.keys.versions().refs(id))
    }

    /// `None` if no change is pending, or no TLV mapping is known.
    fn tlv_lengths(&self, on_switch: &Resources) -> Option<TlvLengths> {
        if self.pending.is_empty() {
            return None;
        }
        let resources = self.resources().map(|(resource, _)| resource);
        TlvLengths::new(
            on_switch,
            resources.take_while(|it| it.as_tlv_mapping().is_some()),
        )
    }
}
