//! A copy of what the switch is known to hold.

use std::sync::Arc;

use ofproto::Flow;

use super::View;
use crate::model::{Resources, is_unread};
use crate::vswitch::{BridgeRecord, Interface, PortMap};

#[derive(Debug)]
pub(crate) struct Inspection {
    /// With numbers in place of names.
    pub(crate) flows: Vec<Flow>,
    pub(crate) resources: Resources,
    pub(crate) ports: PortMap,
    pub(crate) interfaces: Vec<Arc<Interface>>,
}

impl Inspection {
    pub(super) fn new(bridge: View<'_>, row: Option<&BridgeRecord>) -> Self {
        let (mut flows, ports) = (bridge.copy_flows(), bridge.ports().clone());
        flows.retain(|it| !is_unread(it.view()));
        Self {
            flows,
            resources: bridge.resources().clone(),
            interfaces: row.map_or_else(|| ports.to_interfaces(), |it| it.interfaces.clone()),
            ports,
        }
    }
}
