//! Which port serves each desired tunnel, and which ports to create, correct or delete.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::Cookie;

use super::inventory::OWNER_KEY;
use super::port_rows::{PortEdit, TRIAL_KEY, TUNNEL_KEY, Trial};
use super::{BridgeRecord, Interface, Inventory, PortPlan};
use crate::model::{FarEnd, Place, Tunnel, TunnelType};

pub(crate) struct TunnelPlanner<'a> {
    pub(crate) inventory: &'a Inventory,
    pub(crate) bridge: &'a BridgeRecord,
    /// Whether a port marked with this cookie is ours.
    pub(crate) owns: &'a dyn Fn(Cookie) -> bool,
}

impl TunnelPlanner<'_> {
    pub(crate) fn plan<'t>(&self, tunnels: impl Iterator<Item = (&'t Tunnel, Place)>) -> PortPlan {
        let mut ours: HashMap<&str, &Arc<Interface>> = HashMap::new();
        let mut adoptable: HashMap<FarEnd<'_>, Vec<&Arc<Interface>>> = HashMap::new();
        let mut plan = PortPlan {
            bridge: Some(self.bridge.uuid),
            ..PortPlan::default()
        };
        let mut trials: HashMap<&str, &Arc<Interface>> = HashMap::new();
        for interface in &self.bridge.interfaces {
            if let Some(tunnel) = self.created_for(interface, TRIAL_KEY) {
                plan.stale_trials
                    .extend(trials.insert(tunnel, interface).cloned());
                continue;
            }
            match self.created_for(interface, TUNNEL_KEY) {
                Some(tunnel) => plan.surplus.extend(ours.insert(tunnel, interface).cloned()),
                None => far_end_of(interface)
                    .into_iter()
                    .for_each(|end| adoptable.entry(end).or_default().push(interface)),
            }
        }

        let mut taken: Option<HashSet<Arc<str>>> = None;
        let mut kept: Vec<(&Tunnel, &Arc<Interface>, Place)> = Vec::new();
        let mut unserved: Vec<(&Tunnel, Place)> = Vec::new();
        for (tunnel, place) in tunnels {
            let adopted = adoptable
                .get(&tunnel.far_end())
                .and_then(|ports| best_match(ports, tunnel.local));
            // A port of ours that duplicates a working one can never work itself.
            let prefer_own =
                |own: &&Arc<Interface>| works(own) || !adopted.is_some_and(|port| works(port));
            if ours.get(&*tunnel.name).is_some_and(prefer_own) {
                if let Some(own) = ours.remove(&*tunnel.name) {
                    kept.push((tunnel, own, place));
                }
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
                kept.push((tunnel, own, place));
            } else {
                let name = self.free_name(tunnel, &mut taken);
                plan.serving.push((tunnel.name.clone(), None));
                plan.edits.push(PortEdit {
                    found: None,
                    can_wait: false,
                    trial: Trial::Needless,
                    wanted: interface_for(tunnel, name),
                    place,
                });
            }
        }
        for (tunnel, own, place) in kept {
            let trial = if moves(own, tunnel) {
                self.trial(tunnel, &mut trials, &mut taken)
            } else {
                Trial::Needless
            };
            plan.any_failed |= matches!(&trial, Trial::Made(port) if !works(port));
            keep(&mut plan, tunnel, own, trial, place);
        }
        plan.stale_trials.extend(trials.into_values().cloned());
        plan.stale_trials.sort_by(|a, b| a.name.cmp(&b.name));
        plan.surplus.extend(leftovers.into_values().cloned());
        plan.surplus.sort_by(|a, b| a.name.cmp(&b.name));
        plan.edits.sort_by(|a, b| a.wanted.name.cmp(&b.wanted.name));
        plan
    }

    /// Takes the tunnel's trial port out of `trials`, or describes a new one.
    fn trial(
        &self,
        tunnel: &Tunnel,
        trials: &mut HashMap<&str, &Arc<Interface>>,
        taken: &mut Option<HashSet<Arc<str>>>,
    ) -> Trial {
        if let Some(port) = trials
            .get(&*tunnel.name)
            .copied()
            .filter(|port| has_endpoints(port, tunnel))
        {
            trials.remove(&*tunnel.name);
            return Trial::Made(port.clone());
        }
        let mut port = interface_for(tunnel, self.free_name(tunnel, taken));
        port.external_ids.remove(TUNNEL_KEY);
        port.external_ids
            .insert(TRIAL_KEY.to_owned(), tunnel.name.to_string());
        Trial::Due(port)
    }

    /// The tunnel that we created an interface for, if it has this mark.
    fn created_for<'i>(&self, interface: &'i Interface, mark: &str) -> Option<&'i str> {
        let tunnel = interface.external_ids.get(mark)?;
        (self.owns)(interface.owner()?).then_some(tunnel)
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

    fn free_name(&self, tunnel: &Tunnel, taken: &mut Option<HashSet<Arc<str>>>) -> Arc<str> {
        let taken = taken.get_or_insert_with(|| self.names_in_use());
        let mut name = tunnel.name.clone();
        while !taken.insert(name.clone()) {
            name = tunnel
                .other_name(&format!("{}/{name}", self.bridge.name))
                .into();
        }
        name
    }
}

/// Has a port of ours serve the tunnel, and corrects it if need be.
fn keep(plan: &mut PortPlan, tunnel: &Tunnel, own: &Arc<Interface>, trial: Trial, place: Place) {
    // A port that leads to the wrong host must carry nothing until it is corrected.
    let usable = works(own)
        && far_end_of(own).is_some_and(|(kind, remote, _)| {
            (kind, remote) == (tunnel.interface_type(), tunnel.remote)
        });
    let wanted = Interface {
        tag: own.tag,
        mtu: own.mtu,
        ..interface_for(tunnel, own.name.clone())
    };
    let marked = own.has_external_ids(&wanted.external_ids);
    if marked && (&wanted.kind, &wanted.options) == (&own.kind, &own.options) {
        plan.any_failed |= own.ofport == Some(-1);
    } else {
        plan.edits.push(PortEdit {
            found: Some(own.clone()),
            can_wait: usable,
            trial,
            wanted,
            place,
        });
    }

    plan.serving.push((
        tunnel.name.clone(),
        (usable || !works(own)).then(|| own.clone()),
    ));
}

/// Whether correcting a working port gives it endpoints that the switch may refuse in silence.
fn moves(own: &Interface, tunnel: &Tunnel) -> bool {
    let Some((kind, remote, udp_port)) = far_end_of(own) else {
        return false;
    };
    // Two ports that lead to each other's hosts would block each other's trials for ever.
    let may_be_swapped = remote != tunnel.remote && udp_port == tunnel.far_end().2;
    works(own) && kind == tunnel.interface_type() && !has_endpoints(own, tunnel) && !may_be_swapped
}

fn has_endpoints(port: &Interface, tunnel: &Tunnel) -> bool {
    let local = port.options.get("local_ip").and_then(|it| it.parse().ok());
    far_end_of(port) == Some(tunnel.far_end()) && local == Some(tunnel.local)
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

/// The tunnel that we made this interface for.
pub(crate) fn tunnel_of(interface: &Interface) -> Option<Tunnel> {
    let mut tunnel = Tunnel::from_interface(&interface.kind, &interface.options)?;
    tunnel.name = interface.external_ids.get(TUNNEL_KEY)?.as_str().into();
    Some(tunnel.owned_by(interface.owner()?))
}

/// The far end of an Ethernet tunnel that takes its key from flows, as ours do.
fn far_end_of(interface: &Interface) -> Option<FarEnd<'_>> {
    let option = |key: &str| interface.options.get(key).map(String::as_str);
    let keyed_by_flow = |key: &str| option(key).or(option("key")) == Some("flow");
    let ethernet = option("packet_type").is_none_or(|packets| packets != "legacy_l3");
    if !(keyed_by_flow("in_key") && keyed_by_flow("out_key") && ethernet) {
        return None;
    }
    let default_port = interface
        .kind
        .parse()
        .ok()
        .and_then(TunnelType::default_udp_port);
    let udp_port = default_port.map(|default| {
        option("dst_port")
            .and_then(|port| port.parse().ok())
            .unwrap_or(default)
    });
    Some((
        &interface.kind,
        option("remote_ip")?.parse().ok()?,
        udp_port,
    ))
}
