//! The switch's whole state as a flow file.

use std::fmt::Write;

use ofproto::FlowView;

use crate::desired::Desired;
use crate::ports::PortMap;
use crate::resource::Resources;

pub(super) fn render(desired: &Desired, resources: &Resources) -> String {
    let no_ports = PortMap::default();
    let ports = desired.ports().unwrap_or(&no_ports);
    let mut flows: Vec<FlowView<'_>> = desired.table.on_switch().collect();
    flows.sort_by_key(|flow| {
        (
            flow.table(),
            u16::MAX - flow.priority(),
            flow.matching().as_bytes(),
        )
    });

    let mut text: String = resources
        .values()
        .map(|resource| resource.text(ports) + "\n")
        .collect();
    for flow in flows {
        // Writing to a string cannot fail.
        let _ = writeln!(text, "{}", flow.display_with(ports));
    }
    text
}
