//! Which of our surplus ports nothing will use once a plan is carried out.

use hashbrown::HashSet;
use ofproto::PortNo;

use super::{Deletions, Inputs, Op, Plan, flows};
use crate::model::Resource;

/// Picks the ports to delete. What the bridge learned from them goes too, or frames for those MACs
/// would be dropped until it expired, instead of flooded.
pub(super) fn delete(inputs: Inputs<'_>, plan: &mut Plan) {
    if inputs.surplus_ports.is_empty() || inputs.deletions != Deletions::All {
        return;
    }
    let used = ports_in_use(inputs);
    plan.unused_ports = inputs.surplus_ports.to_vec();
    (plan.unused_ports).retain(|port| port.number().is_none_or(|it| !used.contains(&it)));

    let numbers: HashSet<PortNo> = plan
        .unused_ports
        .iter()
        .flat_map(|it| it.number())
        .collect();
    for flow in inputs.bridge.actual.flows().unmatched().all() {
        if inputs.bridge.desired.learned(flow) && flow.ports().any(|it| numbers.contains(&it)) {
            plan.ops.push(Op::Delete(Box::new(flow.to_flow())));
        }
    }
}

fn ports_in_use(inputs: Inputs<'_>) -> HashSet<PortNo> {
    let desired = inputs.bridge.desired;
    let flows = flows::afterwards(inputs).filter(|&flow| !desired.learned(flow));
    let mut used: HashSet<PortNo> = flows.flat_map(|flow| flow.ports()).collect();
    let on_switch = inputs.bridge.actual.resources().values();
    let resources = on_switch.chain(desired.resources().map(|(resource, _)| resource));
    for group in resources.filter_map(Resource::as_group) {
        used.extend(group.ports());
        used.extend(group.port_names().flat_map(|it| inputs.ports.resolve(it)));
    }
    used
}
