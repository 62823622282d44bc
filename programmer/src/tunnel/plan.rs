//! Which port serves each desired tunnel, and which ports to create, put right or delete.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::IpAddr;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::Cookie;

use super::{FarEnd, Tunnel, far_end_of, name};
use crate::inventory::{BridgeRecord, Interface, Inventory};
use crate::ownership::CookieRange;
use crate::place::Place;
use crate::report::{Change, Subject};

/// The `external_ids` that mark an interface as one that we created: whose it is, and for which
/// tunnel. The second finds it again however its options are altered.
const OWNER_KEY: &str = "flow-sync-owner";
const TUNNEL_KEY: &str = "flow-sync-tunnel";

/// An interface as it should be, and as it is if it exists.
#[derive(Debug)]
pub(crate) struct PortEdit {
    pub(super) found: Option<Arc<Interface>>,
    pub(super) wanted: Interface,
    /// Whether the port leads to the right host as it is.
    pub(crate) can_wait: bool,
    place: Place,
}

impl PortEdit {
    pub(crate) fn describe(&self) -> Change {
        Change {
            subject: Subject::Port,
            before: self.found.as_deref().map(text),
            after: Some(text(&self.wanted)),
            place: Some(self.place.clone()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct TunnelPlan {
    /// Each desired tunnel's name, and the interface that serves it now, if any.
    pub(crate) serving: Vec<(Arc<str>, Option<Arc<Interface>>)>,
    pub(crate) edits: Vec<PortEdit>,
    /// Ports that we created and that serve no tunnel.
    pub(crate) surplus: Vec<Arc<Interface>>,
    /// Whether the switch could not create a port of ours.
    pub(crate) any_failed: bool,
}

pub(crate) struct TunnelPlanner<'a> {
    pub(crate) inventory: &'a Inventory,
    pub(crate) bridge: &'a BridgeRecord,
    /// Whether a port marked with this cookie is ours.
    pub(crate) owns: &'a dyn Fn(Cookie) -> bool,
}

impl TunnelPlanner<'_> {
    pub(crate) fn plan<'t>(
        &self,
        tunnels: impl Iterator<Item = (&'t Tunnel, Place)>,
    ) -> TunnelPlan {
        let mut ours: HashMap<&str, &Arc<Interface>> = HashMap::new();
        let mut adoptable: HashMap<FarEnd<'_>, Vec<&Arc<Interface>>> = HashMap::new();
        let mut plan = TunnelPlan::default();
        for interface in &self.bridge.interfaces {
            match self.created_for(interface) {
                Some(tunnel) => plan.surplus.extend(ours.insert(tunnel, interface).cloned()),
                None => far_end_of(interface)
                    .into_iter()
                    .for_each(|end| adoptable.entry(end).or_default().push(interface)),
            }
        }

        let mut taken: Option<HashSet<Arc<str>>> = None;
        let mut unserved: Vec<(&Tunnel, Place)> = Vec::new();
        for (tunnel, place) in tunnels {
            let adopted = adoptable
                .get(&tunnel.far_end())
                .and_then(|ports| best_match(ports, tunnel.local));
            // A port of ours that duplicates a working one can never work itself.
            let prefer_own =
                |own: &&Arc<Interface>| works(own) || !adopted.is_some_and(|port| works(port));
            if ours.get(&*tunnel.name).is_some_and(prefer_own) {
                ours.remove(&*tunnel.name)
                    .into_iter()
                    .for_each(|own| plan.keep(tunnel, own, place.clone()));
            } else if let Some(port) = adopted {
                plan.serving.push((tunnel.name.clone(), Some(port.clone())));
            } else {
                unserved.push((tunnel, place));
            }
        }

        // A tunnel's name can change while its endpoints do not, as with a respelled IPv6 address.
        let mut leftovers: HashMap<FarEnd<'_>, &Arc<Interface>> = HashMap::new();
        for own in ours.into_values() {
            let displaced = far_end_of(own).map_or(Some(own), |end| leftovers.insert(end, own));
            plan.surplus.extend(displaced.cloned());
        }
        for (tunnel, place) in unserved {
            if let Some(own) = leftovers.remove(&tunnel.far_end()) {
                plan.keep(tunnel, own, place);
            } else {
                let name = self.free_name(tunnel, taken.get_or_insert_with(|| self.names_in_use()));
                plan.serving.push((tunnel.name.clone(), None));
                plan.edits.push(PortEdit {
                    found: None,
                    can_wait: false,
                    wanted: interface_for(tunnel, name),
                    place,
                });
            }
        }
        plan.surplus.extend(leftovers.into_values().cloned());
        plan.surplus.sort_by(|a, b| a.name.cmp(&b.name));
        plan.edits.sort_by(|a, b| a.wanted.name.cmp(&b.wanted.name));
        plan
    }

    /// The tunnel that we created an interface for.
    fn created_for<'i>(&self, interface: &'i Interface) -> Option<&'i str> {
        let owner: CookieRange = interface.external_ids.get(OWNER_KEY)?.parse().ok()?;
        interface
            .external_ids
            .get(TUNNEL_KEY)
            .filter(|_| (self.owns)(owner.value()))
            .map(String::as_str)
    }

    /// Names are unique across all bridges.
    fn names_in_use(&self) -> HashSet<Arc<str>> {
        let interfaces = self
            .inventory
            .bridges
            .iter()
            .flat_map(|bridge| &bridge.interfaces);
        interfaces.map(|interface| interface.name.clone()).collect()
    }

    fn free_name(&self, tunnel: &Tunnel, taken: &mut HashSet<Arc<str>>) -> Arc<str> {
        let mut name = tunnel.name.clone();
        while !taken.insert(name.clone()) {
            name = name::hashed(tunnel.kind, &format!("{}/{name}", self.bridge.name)).into();
        }
        name
    }
}

impl TunnelPlan {
    fn keep(&mut self, tunnel: &Tunnel, own: &Arc<Interface>, place: Place) {
        // A port that leads to the wrong host must carry nothing until it is put right.
        let usable = works(own)
            && far_end_of(own).is_some_and(|(kind, remote, _)| {
                (kind, remote) == (tunnel.interface_type(), tunnel.remote)
            });
        let wanted = interface_for(tunnel, own.name.clone());
        let marked = wanted
            .external_ids
            .iter()
            .all(|(key, value)| own.external_ids.get(key) == Some(value));
        if marked && (&wanted.kind, &wanted.options) == (&own.kind, &own.options) {
            self.any_failed |= own.ofport == Some(-1);
        } else {
            self.edits.push(PortEdit {
                found: Some(own.clone()),
                can_wait: usable,
                wanted,
                place,
            });
        }

        self.serving.push((
            tunnel.name.clone(),
            (usable || !works(own)).then(|| own.clone()),
        ));
    }

    pub(crate) fn describe_deletion(interface: &Interface) -> Change {
        Change {
            subject: Subject::Port,
            before: Some(text(interface)),
            after: None,
            place: None,
        }
    }

    /// Each tunnel that an edit is for, and its interface as it will be.
    pub(crate) fn outcomes(&self) -> impl Iterator<Item = (&str, &Arc<str>, Option<&Interface>)> {
        self.edits.iter().filter_map(|edit| {
            let tunnel = edit.wanted.external_ids.get(TUNNEL_KEY)?;
            Some((tunnel.as_str(), &edit.wanted.name, edit.found.as_deref()))
        })
    }
}

fn works(interface: &Interface) -> bool {
    interface.ofport != Some(-1)
}

/// Of the ports to one far end, the one to adopt. One with no local address serves any.
fn best_match<'a>(ports: &[&'a Arc<Interface>], local: IpAddr) -> Option<&'a Arc<Interface>> {
    let rank = |port: &Interface| match port.options.get("local_ip") {
        Some(address) => (address.parse() == Ok(local)).then_some((!works(port), false)),
        None => Some((!works(port), true)),
    };
    let ranked = ports.iter().filter_map(|&port| Some((rank(port)?, port)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, port)| port)
}

fn interface_for(tunnel: &Tunnel, name: Arc<str>) -> Interface {
    let marks = [
        (OWNER_KEY, tunnel.owner.to_string()),
        (TUNNEL_KEY, tunnel.name.to_string()),
    ];
    Interface {
        name,
        kind: tunnel.interface_type().to_owned(),
        options: tunnel.interface_options(),
        external_ids: BTreeMap::from(marks.map(|(key, value)| (key.to_owned(), value))),
        ..Interface::default()
    }
}

fn text(interface: &Interface) -> String {
    let mut text = format!(
        "port {} type={}",
        interface.name.escape_debug(),
        interface.kind.escape_debug()
    );
    for (key, value) in &interface.options {
        // Writing to a string cannot fail.
        let _ = write!(text, " {}={}", key.escape_debug(), value.escape_debug());
    }
    text
}
