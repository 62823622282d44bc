//! Ports of an overlay's networks whose packets are too large for its tunnels.

use flow_programmer::overlay::host::Record;

use super::Case;
use super::rows::Interface;
use crate::output::Finding;

pub(super) fn check(case: &Case<'_>) -> Vec<Finding> {
    let record = Record::parse(&case.bridge.networks);
    let limits = record.mtus();
    let too_large = |port: &Interface| {
        let (name, network) = (&port.name, port.network.as_deref()?.trim());
        let (mtu, &limit) = (port.mtu?, limits.get(network)?);
        (mtu > limit.into()).then(|| {
            let message = format!(
                "port {name:?} has the MTU {mtu}, but the tunnels of network {network:?} carry \
                 {limit}, so its full-size packets vanish; lower it here, and inside its VM or container"
            );
            let setting = format!("mtu_request={limit}");
            let fix = case.shell.vsctl(["set", "interface", name, &setting]);
            case.finding("mtu", message, fix)
        })
    };
    case.bridge
        .interfaces
        .iter()
        .filter_map(too_large)
        .collect()
}
