//! Findings about ports that the database alone shows.

use std::collections::BTreeMap;

use super::Case;
use super::rows::Interface;
use super::shell::value;
use crate::output::Finding;

pub(super) fn check(case: &Case<'_>) -> Vec<Finding> {
    let interfaces = case.bridge.interfaces.iter();
    let faults = interfaces.filter_map(|it| match it.is_patch() {
        true => patch_peer(case, it),
        false => port_error(case, it),
    });
    faults.chain(clashes(case)).collect()
}

/// The words for `ovs-vsctl` that take an interface off its bridge.
pub(super) fn removal<'a>(bridge: &'a str, interface: &'a Interface) -> [&'a str; 3] {
    match interface.is_in_bond {
        true => ["del-bond-iface", &interface.port, &interface.name],
        false => ["del-port", bridge, &interface.port],
    }
}

fn port_error(case: &Case<'_>, interface: &Interface) -> Option<Finding> {
    let reason = match (&interface.error, interface.ofport) {
        (Some(error), _) => error,
        (None, Some(-1)) => "the switch's log says why",
        (None, _) => return None,
    };
    let (name, bridge) = (&interface.name, &case.bridge.name);
    let mut message = format!("port {name:?} could not be made: {}", reason.trim_end());
    // A bridge cannot do without its own port.
    let fix = if name == bridge {
        case.shell
            .vsctl(["set", "interface", name, "type=internal"])
    } else {
        message += "; mend that if the port is needed, or else delete it";
        case.shell.vsctl(removal(bridge, interface))
    };
    Some(case.finding("port_error", message, fix))
}

/// Two patch ports carry packets only if each names the other.
fn patch_peer(case: &Case<'_>, patch: &Interface) -> Option<Finding> {
    let cause = match (&patch.peer, peer_of(case, patch)) {
        (None, _) => "it names no peer".to_owned(),
        (Some(name), None) => format!("its peer {name:?} does not exist"),
        (Some(name), _) if *name == patch.name => "it names itself as its peer".to_owned(),
        (Some(name), _) if !is_paired(case, patch) => {
            format!("its peer {name:?} does not lead back")
        }
        // The `error` column proves nothing here, as it may date from before the peer was made.
        (Some(name), _) if !shares_datapath(case, name) => {
            format!("its peer {name:?} is on a bridge with another datapath_type")
        }
        _ => return port_error(case, patch).filter(|_| patch.ofport == Some(-1)),
    };
    let mut message = format!(
        "patch port {:?} drops all that is sent to it: {cause}",
        patch.name
    );
    let fix = pairing(case, patch).unwrap_or_else(|| {
        message += "; give it a peer on the bridge that it should lead to, or else delete it";
        case.shell.vsctl(removal(&case.bridge.name, patch))
    });
    Some(case.finding("patch_peer", message, fix))
}

fn peer_of<'a>(case: &Case<'a>, patch: &Interface) -> Option<&'a Interface> {
    case.rows.interface(patch.peer.as_ref()?)
}

fn shares_datapath(case: &Case<'_>, interface: &str) -> bool {
    let bridge = case.rows.bridge_of(interface);
    bridge.is_some_and(|it| it.datapath() == case.bridge.datapath())
}

fn is_paired(case: &Case<'_>, patch: &Interface) -> bool {
    peer_of(case, patch).is_some_and(|peer| {
        peer.is_patch() && peer.name != patch.name && peer.peer.as_ref() == Some(&patch.name)
    })
}

/// The command that joins a patch port to its peer, if it is plain which that is.
fn pairing(case: &Case<'_>, patch: &Interface) -> Option<String> {
    let lead = |from: &str, to: &str| {
        let setting = format!("options:peer={}", value(to));
        case.shell.vsctl(["set", "interface", from, &setting])
    };
    let is_free = |it: &&Interface| it.is_patch() && it.name != patch.name && !is_paired(case, it);
    let everywhere = case.rows.bridges.iter().flat_map(|it| &it.interfaces);
    let mut callers = everywhere.filter(|it| it.peer.as_ref() == Some(&patch.name));
    if let Some(caller) = callers.find(is_free).filter(|_| !is_paired(case, patch)) {
        return Some(lead(&patch.name, &caller.name));
    }
    let name = patch.peer.as_ref()?;
    if let Some(peer) = peer_of(case, patch) {
        return is_free(&peer).then(|| lead(name, &patch.name));
    }
    let bridge = case.rows.bridge(neutron_bridge_of(name)?)?;
    let setting = format!("options:peer={}", value(&patch.name));
    let add = ["add-port", &bridge.name, name, "--"];
    let set = ["set", "interface", name, "type=patch", &setting];
    (bridge.name != case.bridge.name).then(|| case.shell.vsctl(add.into_iter().chain(set)))
}

/// The bridge on which Neutron's agent puts a patch port of this name.
fn neutron_bridge_of(port: &str) -> Option<&str> {
    match port {
        "patch-int" => Some("br-tun"),
        "patch-tun" => Some("br-int"),
        _ if port.starts_with("int-") => Some("br-int"),
        _ => port.strip_prefix("phy-"),
    }
}

/// The ports that ask for a number which another port has.
fn clashes(case: &Case<'_>) -> Vec<Finding> {
    let interfaces = &case.bridge.interfaces;
    let holders: BTreeMap<i64, &Interface> =
        (interfaces.iter().filter_map(|it| Some((it.ofport?, it)))).collect();
    let clash = |interface: &Interface| {
        let (name, wanted, number) = (
            &interface.name,
            interface.ofport_request?,
            interface.number()?,
        );
        let holder = holders.get(&wanted).filter(|it| it.name != *name)?;
        // The switch does not heed a request of the bridge's own port.
        if *name == case.bridge.name {
            return None;
        }
        let message = format!(
            "port {name:?} is number {number} but asks for {wanted}, which port {:?} has; a later \
             change or restart can renumber both, and send their flows' packets astray",
            holder.name
        );
        let setting = format!("ofport_request={number}");
        let fix = case.shell.vsctl(["set", "interface", name, &setting]);
        Some(case.finding("port_clash", message, fix))
    };
    interfaces.iter().filter_map(clash).collect()
}
