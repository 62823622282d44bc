//! What a flow keeps beside its bytes.

use std::sync::Arc;

use crate::action::Joins;
use crate::port::{PortLinks, PortNo};
use crate::table::TableLinks;

/// Many flows have nothing here, and few have more than named ports. Clones share it.
#[derive(Clone, Debug, Default)]
pub(super) struct Beside(Option<Arc<Parts>>);

#[derive(Clone, Debug, Default)]
struct Parts {
    ports: PortLinks,
    rare: Option<Box<Rare>>,
}

/// What few flows have.
#[derive(Clone, Debug, Default)]
pub(super) struct Rare {
    pub(super) importance: u16,
    /// The name of the flow's own table.
    pub(super) table_name: Option<Arc<str>>,
    /// See [`FlowView::table_key`](super::FlowView::table_key).
    pub(super) unbound_table: u32,
    /// The named tables in its instructions, and whether one of them has no number.
    pub(super) tables: TableLinks,
    pub(super) lacks_table: bool,
    pub(super) joins: Joins,
}

impl Beside {
    #[inline]
    pub(super) fn ports(&self) -> &PortLinks {
        static NONE: PortLinks = PortLinks::NONE;
        self.0.as_ref().map_or(&NONE, |parts| &parts.ports)
    }

    pub(super) fn set_ports(&mut self, ports: PortLinks) {
        if self.0.is_some() || !ports.is_empty() {
            self.parts_mut().ports = ports;
        }
    }

    #[inline]
    pub(super) fn rare(&self) -> Option<&Rare> {
        self.0.as_ref()?.rare.as_deref()
    }

    pub(super) fn rare_mut(&mut self) -> &mut Rare {
        self.parts_mut().rare.get_or_insert_default()
    }

    /// The same with other ports.
    pub(super) fn with_ports(&self, ports: PortLinks) -> Self {
        let mut copy = self.clone();
        copy.set_ports(ports);
        copy
    }

    fn parts_mut(&mut self) -> &mut Parts {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

/// Tells a name from others while it has no number. It is never zero, and has 24 bits.
pub(super) fn hash_table_name(name: &str) -> u32 {
    PortNo::placeholder(name).get() % 0xff_ffff + 1
}
