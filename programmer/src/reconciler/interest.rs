//! Which events the switch is asked for.

use ofproto::message::AsyncConfig;

/// The kinds of event that are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interest {
    pub(crate) packets: bool,
    pub(crate) ports: bool,
    pub(crate) removals: bool,
}

impl Interest {
    /// Every reason that OpenFlow 1.3 has for each wanted kind, in every role.
    pub(super) fn config(self) -> AsyncConfig {
        let mask = |wanted: bool, reasons: u32| [if wanted { reasons } else { 0 }; 2];
        AsyncConfig::new(
            mask(self.packets, 0b111),
            mask(self.ports, 0b111),
            mask(self.removals, 0b1111),
        )
    }
}

/// What one connection has asked for.
#[derive(Debug, Default)]
pub(super) struct Asked {
    /// Whether the sync itself needs port events.
    pub(super) ports_for_sync: bool,
    pub(super) interest: Interest,
    pub(super) xid: Option<u32>,
}
