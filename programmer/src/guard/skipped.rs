//! The flows that the guard leaves out, whatever they do.

use std::collections::BTreeSet;

use ofproto::FlowView;

use super::Guard;
use crate::bridge::View;
use crate::openflow::INTERNAL_TABLE;

/// Neutron's agent learns that the switch has restarted by finding this table empty.
const CANARY: (&str, u8) = ("br-int", 23);

#[derive(Debug, Default)]
pub(super) struct Skipped {
    tables: BTreeSet<u8>,
    canary: bool,
}

impl Skipped {
    pub(super) fn new(settings: &Guard, bridge: &str) -> Self {
        Self {
            tables: settings.skipped_tables.clone(),
            canary: bridge == CANARY.0 && !settings.restore_canary,
        }
    }

    /// Neutron's canary, if it is left out and is on the switch.
    pub(super) fn canary<'a>(&self, bridge: View<'a>) -> Option<FlowView<'a>> {
        if !self.canary || self.tables.contains(&CANARY.1) {
            return None;
        }
        let found = bridge.flows().find(|it| it.table() == CANARY.1)?;
        self.contains(found, || bridge.flows()).then_some(found)
    }

    /// `all` gives the bridge's flows. OVN and Antrea have a `br-int` too, with a stage in that table.
    pub(super) fn contains<'a, All: Iterator<Item = FlowView<'a>>>(
        &self,
        flow: FlowView<'_>,
        all: impl FnOnce() -> All,
    ) -> bool {
        let is_canary =
            |it: FlowView<'_>| it.matching().as_bytes().is_empty() && it.instructions().is_empty();
        let is_alone = || all().all(|it| it.table() != CANARY.1 || is_canary(it));
        // Snapshots of the first release can have flows of the switch's own table.
        flow.table() == INTERNAL_TABLE
            || self.tables.contains(&flow.table())
            || self.canary && flow.table() == CANARY.1 && is_canary(flow) && is_alone()
    }
}
