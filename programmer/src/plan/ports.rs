//! Which of our surplus tunnel ports nothing will use once a plan is carried out.

use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::PortNo;

use super::{Deletions, Op, Plan, Planner};
use crate::inventory::Interface;
use crate::resource::Resource;

impl Planner<'_> {
    /// Picks the ports to delete. What the bridge learned from them goes too, or frames for those
    /// MACs would be dropped until it expired, instead of flooded.
    pub(super) fn delete_ports(self, plan: &mut Plan) {
        plan.unused_ports = self.unused_ports();
        let numbers: HashSet<PortNo> = plan
            .unused_ports
            .iter()
            .filter_map(|port| port.number())
            .collect();
        if numbers.is_empty() {
            return;
        }
        let desired = self.judge.desired;
        let learned = desired
            .table
            .others
            .all()
            .filter(|&flow| desired.learned(flow));
        let stale = learned.filter(|flow| flow.ports().any(|port| numbers.contains(&port)));
        plan.ops
            .extend(stale.map(|flow| Op::Delete(Box::new(flow.to_flow()))));
    }

    fn unused_ports(self) -> Vec<Arc<Interface>> {
        if self.surplus_ports.is_empty() || self.deletions != Deletions::All {
            return Vec::new();
        }

        let desired = self.judge.desired;
        let flows = self
            .flows_afterwards()
            .filter(|&flow| !desired.learned(flow));
        let mut used: HashSet<PortNo> = flows.flat_map(|flow| flow.ports()).collect();
        let groups = self
            .resources
            .values()
            .chain(desired.resources().map(|(resource, _)| resource));
        for group in groups.filter_map(Resource::as_group) {
            used.extend(
                group.ports().chain(
                    group
                        .port_names()
                        .filter_map(|name| self.ports.resolve(name)),
                ),
            );
        }
        let unused =
            |port: &&Arc<Interface>| port.number().is_none_or(|number| !used.contains(&number));
        self.surplus_ports.iter().filter(unused).cloned().collect()
    }
}
