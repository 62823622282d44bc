//! Desired state: named scopes, the versions that the switch has not yet confirmed, and what has
//! left the scopes but may still be on the switch.

mod batch;
mod claims;
mod contents;
mod extras;
mod holders;
mod table;
mod tunnel_options;
mod unscoped;
mod usage;
mod versions;

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::{Cookie, Flow, FlowView};

pub(crate) use batch::Batch;
pub use contents::Contents;
use extras::ExtrasIndex;
pub(crate) use table::{FlowTable, SlotId};
use usage::Usage;
pub(crate) use versions::{FlowRef, VersionId};

use crate::error::Error;
use crate::flow_map::{FlowMap, has_timeout};
use crate::ports::PortMap;
use crate::report::Subject;
use crate::resource::{Resource, ResourceKey};

#[derive(Debug, Default)]
pub(crate) struct Desired {
    pub(crate) table: FlowTable,
    scopes: HashMap<Arc<str>, VersionId>,
    /// Scopes changed since the last sync, each with the version to go back to if it is refused.
    unconfirmed: HashMap<Arc<str>, Option<VersionId>>,
    extras: ExtrasIndex,
    usage: Usage,
    /// Unknown until the bridge has been seen.
    ports: Option<Arc<PortMap>>,
    /// Counts the changes to what is desired outside any scope.
    unscoped_revision: u64,
    /// Flows that were ours and are no longer desired.
    retired: FlowMap,
    /// Flows with timeouts that have left. If one comes back, it is a new flow that has not expired.
    pub(crate) departed: Vec<Flow>,
    retired_resources: BTreeSet<ResourceKey>,
}

impl Desired {
    pub(crate) fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// Whether a refusal of the scope's contents should take back its last change.
    pub(crate) fn can_revert(&self, scope: &str) -> bool {
        let holds = self
            .scopes
            .get(scope)
            .is_some_and(|&id| self.table.versions.get(id).hold_refused);
        self.unconfirmed.contains_key(scope) && !holds
    }

    pub(crate) fn has_scope(&self, scope: &str) -> bool {
        self.scopes.contains_key(scope)
    }

    /// What the switch should hold for each of the scope's flows.
    pub(crate) fn wanted_by(&self, scope: &str) -> impl Iterator<Item = FlowView<'_>> {
        let (table, version) = (&self.table, self.scopes.get(scope));
        (version.into_iter().flat_map(|&id| table.versions.refs(id)))
            .filter_map(|at| table.wanted(table.find(table.versions.flow(at).view())?))
    }

    pub(crate) fn ports(&self) -> Option<&PortMap> {
        self.ports.as_deref()
    }

    /// The error for the first port name in a flow or a group that fits several ports.
    pub(crate) fn ambiguous_port(&self) -> Option<Error> {
        let groups = self.resources().filter_map(|(item, _)| item.as_group());
        let in_groups = groups.flat_map(|group| group.port_names());
        let names = self.usage.ports.keys().chain(in_groups);
        self.ports()?.refuse_ambiguous(names.map(AsRef::as_ref))
    }

    pub(crate) fn shared_ports(&self) -> Option<Arc<PortMap>> {
        self.ports.clone()
    }

    /// Whether a desired flow has this cookie.
    pub(crate) fn uses_cookie(&self, cookie: Cookie) -> bool {
        self.usage.cookies.contains_key(&cookie)
    }

    /// Whether a desired `learn` action could have made `flow`.
    pub(crate) fn learned(&self, flow: FlowView<'_>) -> bool {
        let mut learners = self.usage.learners.candidates(flow);
        learners.any(|&at| self.table.versions.flow(at).view().could_have_learned(flow))
    }

    pub(crate) fn is_retired(&self, flow: FlowView<'_>) -> bool {
        self.retired
            .get(flow)
            .is_some_and(|(ours, ())| ours.view().cookie() == flow.cookie())
    }

    pub(crate) fn is_resource_retired(&self, key: ResourceKey) -> bool {
        self.retired_resources.contains(&key)
    }

    /// Makes the whole batch the desired state, or none of it if it collides with something.
    pub(crate) fn apply(&mut self, batch: Batch) -> Result<(), Error> {
        let mut changes: Vec<(Arc<str>, Option<VersionId>)> =
            Vec::with_capacity(batch.scopes.len());
        for (scope, contents) in batch.scopes {
            let versions = &mut self.table.versions;
            let version = (!contents.is_empty())
                .then(|| versions.insert(scope.clone(), contents, batch.hold_refused));
            changes.push((scope, version));
        }
        let added: HashSet<VersionId> =
            changes.iter().filter_map(|(_, version)| *version).collect();
        self.swap(&mut changes);
        // What insists on staying is held if it collides.
        if !batch.hold_refused
            && let Some(collision) = self.collision_among(&added)
        {
            self.swap(&mut changes);
            added.into_iter().for_each(|id| self.discard(id));
            return Err(collision);
        }
        for (scope, replaced) in changes {
            let flows = replaced
                .iter()
                .flat_map(|&id| &self.table.versions.get(id).contents.flows);
            let gone =
                |flow: &&Flow| has_timeout(flow.view()) && self.table.find(flow.view()).is_none();
            self.departed.extend(flows.filter(gone).cloned());
            if !self.unconfirmed.contains_key(&scope) {
                self.unconfirmed.insert(scope, replaced);
            } else if let Some(id) = replaced {
                self.discard(id);
            }
        }
        Ok(())
    }

    /// Puts an unconfirmed scope back to what the switch last accepted.
    pub(crate) fn revert(&mut self, scope: &str) {
        let Some(change) = self.unconfirmed.remove_entry(scope) else {
            return;
        };
        let mut changes = [change];
        self.swap(&mut changes);
        if let [(_, Some(refused))] = changes {
            self.discard(refused);
        }
    }

    /// The switch may hold the unconfirmed versions although it has not said so.
    pub(crate) fn mark_live(&mut self) {
        for id in self
            .unconfirmed
            .keys()
            .filter_map(|scope| self.scopes.get(scope))
        {
            self.table.versions.get_mut(*id).live = true;
        }
    }

    /// The switch holds the current versions, so there is no going back to earlier ones.
    pub(crate) fn confirm(&mut self) {
        self.mark_live();
        for replaced in std::mem::take(&mut self.unconfirmed)
            .into_values()
            .flatten()
        {
            self.table.versions.remove(replaced);
        }
    }

    /// How many flows the unconfirmed changes take out of the desired state.
    pub(crate) fn leaving(&self) -> usize {
        let replaced = self
            .unconfirmed
            .values()
            .flatten()
            .map(|&id| &self.table.versions.get(id).contents);
        let gone = |flow: &&Flow| self.table.find(flow.view()).is_none();
        replaced
            .map(|contents| contents.flows.iter().filter(gone).count())
            .sum()
    }

    /// Notes which of the switch's flows and resources belong to replaced versions.
    pub(crate) fn retire_replaced(&mut self) {
        let FlowTable {
            versions, others, ..
        } = &mut self.table;
        for replaced in self
            .unconfirmed
            .values()
            .flatten()
            .map(|&id| &versions.get(id).contents)
        {
            for flow in &replaced.flows {
                if others.get(flow.view()).is_some() {
                    others.reconsider(flow.view());
                    self.retired.insert(flow.clone(), ());
                }
            }
            self.retired_resources
                .extend(replaced.resources().iter().map(Resource::key));
        }
    }

    /// Everything retired is off the switch, but for the resources in `kept`.
    pub(crate) fn forget_retired(&mut self, kept: &[ResourceKey]) {
        self.retired = FlowMap::default();
        self.retired_resources
            .retain(|resource| kept.contains(resource));
    }

    /// Takes the bridge's ports as they are now. Returns whether any desired state uses a change.
    pub(crate) fn set_ports(&mut self, ports: PortMap) -> bool {
        let moved = |name: &str| {
            self.ports
                .as_ref()
                .is_none_or(|old| old.resolve(name) != ports.resolve(name))
        };
        let users = self.usage.ports.iter().filter(|(name, _)| moved(name));
        let users: BTreeSet<VersionId> = users.flat_map(|(_, users)| users).copied().collect();
        let versions = &self.table.versions;
        let affected: Vec<FlowRef> = (users.into_iter().flat_map(|id| versions.refs(id)))
            .filter(|&at| versions.flow(at).port_names().any(|name| moved(name)))
            .collect();
        let groups_affected = (self
            .resources()
            .filter_map(|(resource, _)| resource.as_group()))
        .any(|group| group.port_names().any(|name| moved(name)));
        self.extras.resources_changed |= groups_affected;

        // All leave before any returns, or two ports that swap numbers would collide.
        for &at in &affected {
            self.table.detach(at);
            self.table.versions.unlink(at);
            if self.table.versions.get(at.version).live {
                self.retire(self.table.versions.flow(at).clone());
            }
        }
        self.table.settle_claims();
        for &at in &affected {
            self.table.versions.link(at, &ports);
            self.table.attach(at);
        }
        self.ports = Some(Arc::new(ports));
        groups_affected || !affected.is_empty()
    }

    /// Makes each listed version current, and leaves the one that it replaced in its stead.
    fn swap(&mut self, changes: &mut [(Arc<str>, Option<VersionId>)]) {
        let mut arriving: Vec<VersionId> = Vec::new();
        for (scope, version) in changes {
            arriving.extend(*version);
            *version = match *version {
                Some(id) => self.scopes.insert(scope.clone(), id),
                None => self.scopes.remove(scope),
            };
            if let Some(replaced) = *version {
                self.deactivate(replaced);
            }
        }
        self.table.settle_claims();
        arriving.into_iter().for_each(|id| self.activate(id));
    }

    fn activate(&mut self, id: VersionId) {
        self.table
            .reserve(self.table.versions.get(id).contents.flows.len());
        for at in self.table.versions.refs(id) {
            // A version that comes back has the port numbers of the time when it left.
            let flow = self.table.versions.flow(at);
            if self.table.versions.get(id).live && flow.port_names().next().is_some() {
                self.retire(flow.clone());
            }
            if let Some(ports) = &self.ports {
                self.table.versions.link(at, ports);
            }
            self.usage.add(at, self.table.versions.flow(at));
            self.table.attach(at);
        }
        self.add_extras(id);
    }

    fn deactivate(&mut self, id: VersionId) {
        let mut learned = false;
        for at in self.table.versions.refs(id) {
            self.table.detach(at);
            self.table.versions.unlink(at);
            learned |= self.usage.remove(at, self.table.versions.flow(at));
        }
        if learned {
            self.table.others.reconsider_all();
        }
        self.remove_extras(id);
    }

    /// Drops a version that is not current, remembering what it may have left on the switch.
    fn discard(&mut self, id: VersionId) {
        let version = self.table.versions.remove(id);
        if version.live {
            self.retired_resources
                .extend(version.contents.resources().iter().map(Resource::key));
            version
                .contents
                .flows
                .into_iter()
                .for_each(|flow| self.retire(flow));
        }
    }

    /// Has the flow deleted, if the switch holds it under its cookie and it is not desired.
    pub(crate) fn retire(&mut self, flow: Flow) {
        self.table.others.reconsider(flow.view());
        self.retired.insert(flow, ());
    }

    /// Has the resource deleted, if the switch holds it and it is not desired.
    pub(crate) fn retire_resource(&mut self, key: ResourceKey) {
        self.retired_resources.insert(key);
    }

    fn collision_among(&self, added: &HashSet<VersionId>) -> Option<Error> {
        let versions = &self.table.versions;
        let flows = (self.table.collisions())
            .filter(|(loser, _)| added.contains(&loser.version))
            .map(|(loser, winner)| (versions.place(loser), versions.place(winner)))
            .min();
        if let Some((second, first)) = flows {
            return Some(Error::Collision {
                subject: Subject::Flow,
                first,
                second,
            });
        }
        added.iter().find_map(|&id| self.extras_collision(id))
    }
}
