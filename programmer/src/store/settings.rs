//! The settings that a snapshot holds beside its records.

use std::collections::BTreeSet;
use std::sync::Arc;

use ofproto::message::PortConfig;
use serde::{Deserialize, Serialize};

/// Something that is not at its default.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Setting {
    Fragments(u16),
    TableName(u8, Arc<str>),
    /// A port's label, and one bit of its configuration.
    Port(Arc<str>, u32),
}

impl Setting {
    pub(crate) fn port(&self) -> Option<&Arc<str>> {
        match self {
            Self::Port(label, _) => Some(label),
            _ => None,
        }
    }

    pub(crate) fn has_subject_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fragments(_), Self::Fragments(_)) => true,
            (Self::TableName(ours, _), Self::TableName(theirs, _)) => ours == theirs,
            _ => self == other,
        }
    }

    /// As the `ovs-ofctl` command that makes it, without the bridge. `name` gives a label's port.
    pub(crate) fn describe(&self, name: impl Fn(&str) -> Option<Arc<str>>) -> String {
        const PORT_WORDS: [(PortConfig, &str); 7] = [
            (PortConfig::from_bits_retain(2), "no-stp"),
            (PortConfig::from_bits_retain(8), "no-receive-stp"),
            (PortConfig::PORT_DOWN, "down"),
            (PortConfig::NO_RECV, "no-receive"),
            (PortConfig::NO_FLOOD, "no-flood"),
            (PortConfig::NO_FWD, "no-forward"),
            (PortConfig::NO_PACKET_IN, "no-packet-in"),
        ];
        match self {
            Self::Fragments(mode) => {
                let word = ["normal", "drop", "reassemble", "nx-match"].get(usize::from(*mode));
                format!("set-frags {}", word.unwrap_or(&"?"))
            }
            Self::TableName(table, name) => {
                format!("mod-table {table} name:{}", name.escape_debug())
            }
            Self::Port(label, bit) => {
                let word = PORT_WORDS
                    .iter()
                    .find(|it| it.0.bits() == *bit)
                    .map_or("?", |it| it.1);
                let port = name(label).unwrap_or_else(|| label.clone());
                format!("mod-port {} {word}", port.escape_debug())
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptSettings {
    /// Those that the switch had when it was last read.
    pub(crate) live: BTreeSet<Setting>,
    /// Those that wait to be restored.
    pub(crate) lost: BTreeSet<Setting>,
}

impl KeptSettings {
    pub(crate) fn is_empty(&self) -> bool {
        self.live.is_empty() && self.lost.is_empty()
    }
}
