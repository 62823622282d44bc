//! Tells the state folder what is installed.

use std::collections::BTreeSet;
use std::sync::Arc;

use ofproto::Flow;

use super::plan::{Comparison, Plan, Surplus};
use super::revisions::Revisions;
use crate::model::{Contents, Installation, Installed, Kept, Resource, ResourceKey};
use crate::vswitch::PortMap;

/// What the state folder has been told, so that a sync which changes nothing writes nothing.
#[derive(Debug, Default)]
pub(super) struct Recorder {
    /// The scopes that the switch has accepted since.
    changed: BTreeSet<Arc<str>>,
    /// Whether it has been told of a complete desired state, which replaces an earlier process's.
    has_told_all: bool,
    ports: Option<Arc<PortMap>>,
    kept: Kept,
    has_loose: bool,
}

impl Recorder {
    /// What the plan may leave on the switch, if this process ends before it hears the outcome.
    pub(super) fn sending(&mut self, plan: &Plan, bridge: Comparison<'_>) -> Installation {
        self.has_loose = true;
        let flows = (plan.ops.iter()).filter_map(|op| op.desired(bridge.desired.keys()));
        let edits = plan
            .ops
            .iter()
            .filter_map(|op| op.as_edit()?.after.as_ref());
        let flows: Contents = flows.map(Flow::bare_copy).collect();
        Installation {
            sending: flows.with_resources(edits.map(|it| it.as_dumped())),
            ..Installation::default()
        }
    }

    pub(super) fn note_accepted<'a>(&mut self, scopes: impl Iterator<Item = &'a Arc<str>>) {
        self.changed.extend(scopes.cloned());
    }

    /// `is_all` says that the desired scopes are all that there should be.
    pub(super) fn settled(
        &mut self,
        bridge: Comparison<'_>,
        revisions: &Revisions,
        kept: &Kept,
        is_all: bool,
    ) -> Option<Installation> {
        let desired = bridge.desired;
        let is_whole = is_all && !std::mem::replace(&mut self.has_told_all, true);
        let mut changed = std::mem::take(&mut self.changed);
        if is_whole {
            changed.extend(desired.scope_names().cloned());
        }
        changed.retain(|scope| revisions.is_complete(scope));
        let ports = (desired.ports()).filter(|&it| self.ports.as_ref() != Some(it));
        let loose = loose(bridge).with_tunnels(desired.inherited().tunnels().cloned());
        // What was sent for an incomplete scope is on record only as loose.
        let keeps_loose = revisions
            .incomplete_scopes()
            .any(|it| desired.has_scope(it));
        let has_gone = self.has_loose && !keeps_loose;
        self.has_loose = !loose.is_empty() || keeps_loose;
        let is_news = is_whole || has_gone || !loose.is_empty() || self.kept != *kept;
        if !is_news && changed.is_empty() && ports.is_none() {
            return None;
        }
        self.kept.clone_from(kept);
        let bindings = ports.map(|ports| self.ports.insert(ports.clone()).bindings());
        let scopes = changed.into_iter().map(|scope| {
            let contents = desired.contents_of(&scope).cloned();
            (scope, contents.unwrap_or_default())
        });
        let installed = Installed {
            scopes: scopes.collect(),
            kept: kept.clone(),
            loose,
            bindings,
        };
        Some(Installation {
            settled: Some(installed),
            is_whole,
            keeps_loose,
            sending: Contents::default(),
        })
    }
}

/// What we installed and no longer desire, and the switch still has.
fn loose(bridge: Comparison<'_>) -> Contents {
    let is_ours = |why| matches!(why, Some(Surplus::Retired | Surplus::Inherited));
    let flows = (bridge.actual.flows().unmatched().unexamined())
        .filter(|&it| bridge.desired.keys().wanted_at(it).is_none() && is_ours(bridge.surplus(it)));
    let (desired, on_switch) = (bridge.desired, bridge.actual.resources());
    let keys: BTreeSet<ResourceKey> = (desired.retired().resource_keys())
        .chain(desired.inherited().resource_keys())
        .filter(|&key| {
            is_ours(bridge.surplus_resource(key)) && desired.resources_at(key).next().is_none()
        })
        .collect();
    let resources = keys.iter().filter_map(|key| on_switch.get(key));
    let flows: Contents = flows.map(|it| it.to_flow()).collect();
    flows.with_resources(resources.map(Resource::as_dumped))
}
