//! Which internal, system and patch ports to create, correct or delete.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::Cookie;

use super::inventory::OWNER_KEY;
use super::port_rows::{PORT_KEY, PortEdit, Trial, is_from_spec, listed_keys, text};
use super::{BridgeRecord, Interface, Inventory, PortPlan};
use crate::model::{Held, HoldKind, Place, PortSpec, Subject};

const PEER: &str = "peer";

pub(crate) struct PortPlanner<'a> {
    pub(crate) inventory: &'a Inventory,
    pub(crate) bridge: &'a BridgeRecord,
    /// The cookie that new ports are marked with.
    pub(crate) owner: Cookie,
    /// Whether a port marked with this cookie is ours.
    pub(crate) owns: &'a dyn Fn(Cookie) -> bool,
}

impl PortPlanner<'_> {
    pub(crate) fn add_to<'p>(
        &self,
        plan: &mut PortPlan,
        specs: impl Iterator<Item = (&'p PortSpec, Place)>,
    ) {
        let interfaces = self.bridge.interfaces.iter();
        let ours = interfaces.filter(|it| self.is_ours(it));
        let mut ours: HashMap<&str, &Arc<Interface>> = ours.map(|it| (&*it.name, it)).collect();
        for (spec, place) in specs {
            if let Some(own) = ours.remove(&**spec.name()) {
                self.keep(plan, spec, own, place);
            } else if let Some((bridge, other)) = self.inventory.find_interface(spec.name()) {
                let problem = self.rivalry(spec, bridge, other);
                (plan.unserved).extend(problem.map(|it| hold(spec, place, it)));
            } else if self.inventory.has_bond(spec.name()) {
                let reason = "a bond has that name; choose another".to_owned();
                plan.unserved
                    .push(hold(spec, place, (HoldKind::Conflict, reason)));
            } else {
                plan.serving.push((spec.name().clone(), None));
                plan.edits.push(self.edit(spec, None, place));
            }
        }
        plan.surplus.extend(ours.into_values().cloned());
        plan.surplus.sort_by(|a, b| a.name.cmp(&b.name));
    }

    fn is_ours(&self, interface: &Interface) -> bool {
        is_from_spec(interface) && interface.owner().is_some_and(self.owns)
    }

    fn keep(&self, plan: &mut PortPlan, spec: &PortSpec, own: &Arc<Interface>, place: Place) {
        let edit = self.edit(spec, Some(own), place);
        if !has_settings(own, &edit.wanted) {
            return plan.edits.push(edit);
        }
        plan.any_failed |= own.ofport == Some(-1);
        (plan.unserved).extend(absence(own).map(|it| hold(spec, edit.place, it)));
    }

    /// Why another program's port cannot stand for the desired one.
    fn rivalry(
        &self,
        spec: &PortSpec,
        bridge: &BridgeRecord,
        other: &Interface,
    ) -> Option<(HoldKind, String)> {
        let mut wanted = interface_for(spec, Some(other));
        wanted.mtu = wanted.mtu.or(other.mtu);
        let reason = if bridge.uuid != self.bridge.uuid {
            let bridge = &bridge.name;
            format!("bridge {bridge} has a port of that name; choose another name")
        } else if !has_settings(other, &wanted) {
            format!(
                "it is not ours, and has other settings ({}); delete it, or choose another name",
                text(other)
            )
        } else {
            return absence(other);
        };
        Some((HoldKind::Conflict, reason))
    }

    fn edit(&self, spec: &PortSpec, found: Option<&Arc<Interface>>, place: Place) -> PortEdit {
        let mut wanted = interface_for(spec, found.map(AsRef::as_ref));
        let marks = [
            (PORT_KEY.to_owned(), listed_keys(&wanted.external_ids)),
            (OWNER_KEY.to_owned(), self.owner.to_string()),
        ];
        wanted.external_ids.extend(marks);
        PortEdit {
            found: found.cloned(),
            wanted,
            can_wait: found.is_some_and(|it| it.number().is_some()),
            trial: Trial::Needless,
            place,
        }
    }
}

/// The options that a spec says nothing of stay as they are `found`.
fn interface_for(spec: &PortSpec, found: Option<&Interface>) -> Interface {
    let mut options = found.map(|it| it.options.clone()).unwrap_or_default();
    options.remove(PEER);
    options.extend(spec.0.peer.clone().map(|peer| (PEER.to_owned(), peer)));
    Interface {
        name: spec.name().clone(),
        kind: spec.0.kind.clone(),
        options,
        external_ids: spec.0.external_ids.clone(),
        tag: spec.0.tag.map(i64::from),
        mtu: spec.0.mtu.map(i64::from),
        ..Interface::default()
    }
}

fn has_settings(found: &Interface, wanted: &Interface) -> bool {
    // An empty type means the same as `system`.
    let is_same_kind =
        found.kind == wanted.kind || found.kind.is_empty() && wanted.kind == "system";
    is_same_kind
        && (&found.options, found.tag, found.mtu) == (&wanted.options, wanted.tag, wanted.mtu)
        && found.has_external_ids(&wanted.external_ids)
}

/// Why a port that is in the database is not on the bridge.
fn absence(interface: &Interface) -> Option<(HoldKind, String)> {
    if interface.number().is_some() {
        return None;
    }
    let error = (interface.error.as_deref()).unwrap_or("the switch has yet to create it");
    Some((HoldKind::AbsentPort, error.to_owned()))
}

fn hold(spec: &PortSpec, place: Place, (kind, reason): (HoldKind, String)) -> (Arc<str>, Held) {
    let held = Held {
        subject: Subject::Port,
        kind,
        place,
        text: spec.to_string(),
        reason,
    };
    (spec.name().clone(), held)
}
