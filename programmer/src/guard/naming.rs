//! Replaces the port numbers in what the switch holds with the ports' identities.

use std::sync::Arc;

use ofproto::{Flow, PortNo};

use crate::ports::{PortMap, vacant_number};
use crate::resource::Resource;

pub(super) fn name_flow(flow: &mut Flow, ports: &PortMap) {
    flow.name_ports(|number| Some(ports.identity(number)));
}

pub(super) fn name_resource(resource: &mut Resource, ports: &PortMap) {
    if let Resource::Group(group) = resource {
        group.name_ports(|number| Some(ports.identity(number)));
    }
}

pub(super) fn has_vacancy(flow: &Flow) -> bool {
    flow.port_names().any(|name| vacant_number(name).is_some())
}

/// Names the ports that have appeared at numbers which were vacant when the flow was written.
pub(super) fn fill_vacancies(flow: &Flow, ports: &PortMap) -> Flow {
    let current = |name: &Arc<str>| {
        vacant_number(name).map_or_else(|| name.clone(), |number| ports.identity(number))
    };
    let mut names = flow.port_names().map(current);
    let mut named = flow.view().to_flow();
    named.name_ports(|_: PortNo| names.next());
    named
}
