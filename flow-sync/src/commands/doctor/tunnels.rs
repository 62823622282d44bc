//! Finds the tunnels that have outlived their flows, as they do when the switch restarts.

use std::collections::BTreeSet;

use ofproto::field::{IN_PORT, IN_PORT_OXM};
use ofproto::{FlowView, PortNo};

use super::contents::Contents;
use super::dead_ports::has_unnamed_outputs;
use super::rows::Interface;
use super::{Case, listed, ports};
use crate::output::{Finding, counted};

pub(super) fn check(case: &Case<'_>, contents: &Contents) -> Option<Finding> {
    let is_tunnel = |it: &&Interface| it.has_remote_ip && !it.is_mirror_output;
    let tunnels = Vec::from_iter(case.bridge.interfaces.iter().filter(is_tunnel));
    let is_partial = contents.oversized_flows + contents.unread_groups > 0;
    if tunnels.is_empty() || is_partial || serves_any_port(case, contents) {
        return None;
    }
    let in_groups = contents.groups.iter().flat_map(|it| it.ports());
    let used = BTreeSet::from_iter(contents.flows().flat_map(|it| it.ports()).chain(in_groups));
    let is_unused = |it: &&Interface| {
        let number = it.number().map(PortNo::new);
        number.is_some_and(|it| contents.ports.contains(&it) && !used.contains(&it))
    };
    let unused = Vec::from_iter(tunnels.into_iter().filter(is_unused));
    let (advice, fix) = match unused.first()? {
        it if it.is_ovn_tunnel => restart("ovn-controller"),
        it if is_neutron_tunnel(it) => restart("neutron-openvswitch-agent"),
        // Packets may still leave by it.
        _ if has_unnamed_outputs(contents) => (
            "have the owner write the flows again",
            case.command("flow-sync dump"),
        ),
        _ => {
            let removals = unused
                .iter()
                .map(|it| ports::removal(&case.bridge.name, it));
            let words = Vec::from_iter(removals.map(Vec::from)).join(&"--");
            let advice = "have the owner write the flows again, or else delete what is not needed";
            (advice, case.shell.vsctl(words))
        }
    };
    let message = format!(
        "no flow uses {}, so all that arrives there is dropped: {}; {advice}",
        counted(unused.len(), "tunnel port"),
        listed(unused.iter().map(|it| &*it.name))
    );
    Some(case.finding("unused_tunnel", message, fix))
}

fn restart(unit: &str) -> (&'static str, String) {
    let advice = "the owner writes the flows again when it starts";
    (advice, format!("systemctl restart {unit}"))
}

/// Whether a packet may get somewhere from a port that no flow names.
fn serves_any_port(case: &Case<'_>, contents: &Contents) -> bool {
    let is_general = |it: &FlowView<'_>| {
        let fields = it.matching();
        it.table() == 0 && fields.get(IN_PORT).or(fields.get(IN_PORT_OXM)).is_none()
    };
    let general = || contents.flows().filter(is_general);
    // A miss goes to a controller that speaks an old version, or to a bridge that has failed open.
    let bridge = case.bridge;
    let takes_misses = bridge.is_controlled || bridge.has_controller && !bridge.is_secure;
    general().any(|it| !it.instructions().is_empty())
        || takes_misses && !general().any(|it| it.matching().is_empty())
}

/// Neutron's agent names a tunnel for its type and its remote address.
fn is_neutron_tunnel(tunnel: &Interface) -> bool {
    let kind = tunnel.kind.strip_prefix("ip6").unwrap_or(&tunnel.kind);
    let address = (tunnel.name.strip_prefix(kind)).and_then(|it| it.strip_prefix('-'));
    address.is_some_and(|it| it.len() >= 8 && it.chars().all(|c| c.is_ascii_alphanumeric()))
}
