//! Flows that the monitor has reported without their instructions.

use std::sync::LazyLock;

use ofproto::text::PortNames;
use ofproto::{Flow, FlowView};

/// Its instructions stand for those that are unknown, and so equal no desired flow's.
static MARKED: LazyLock<Flow> =
    LazyLock::new(|| format!("actions={MARK}").parse().expect("a constant"));
/// "flow-sync: not read", padded as the switch pads a note.
const MARK: &str = "note:66.6c.6f.77.2d.73.79.6e.63.3a.20.6e.6f.74.20.72.65.61.64.00.00.00";

pub(crate) fn unread(flow: FlowView<'_>) -> FlowView<'_> {
    flow.with_instructions(MARKED.view().instructions())
}

pub(crate) fn is_unread(flow: FlowView<'_>) -> bool {
    flow.instructions().as_bytes() == unread(flow).instructions().as_bytes()
}

/// A flow's text, for a report.
pub(crate) fn describe(flow: FlowView<'_>, names: &dyn PortNames) -> String {
    let text = flow.display_with(names).to_string();
    match is_unread(flow) {
        true => text.replace(MARK, "(not read)"),
        false => text,
    }
}
