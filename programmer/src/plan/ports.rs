//! Which of our surplus tunnel ports nothing will use once a plan is carried out.

use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::PortNo;

use super::{Deletions, Planner};
use crate::inventory::Interface;
use crate::resource::Resource;

impl Planner<'_> {
    pub(super) fn unused_ports(self) -> Vec<Arc<Interface>> {
        if self.surplus_ports.is_empty() || self.deletions != Deletions::All {
            return Vec::new();
        }
        // A learned flow only follows where a MAC was last seen, and expires.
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
