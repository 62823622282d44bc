//! What a programmer has installed, as it is handed from one process to the next.

use std::collections::BTreeMap;
use std::sync::Arc;

use ofproto::{Flow, PortNo};

use super::Contents;

/// The dropping flows that stay because the flows which replace them are held.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Kept {
    pub(crate) drops: Vec<Flow>,
    pub(crate) replacements: Vec<Flow>,
}

/// The numbers that names stood for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings {
    pub(crate) ports: BTreeMap<Arc<str>, PortNo>,
    pub(crate) tables: BTreeMap<Arc<str>, u8>,
}

impl Bindings {
    /// Without a database, the ports are known by names that OpenFlow has cut to 15 bytes.
    pub(crate) fn port(&self, name: &str) -> Option<PortNo> {
        let cut = || self.ports.get(name.get(..15)?);
        self.ports.get(name).or_else(cut).copied()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Installed {
    /// As the switch last accepted them.
    pub(crate) scopes: BTreeMap<Arc<str>, Contents>,
    pub(crate) kept: Kept,
    /// What else of ours may be on the switch, with numbers in place of names.
    pub(crate) loose: Contents,
    /// `None` in an update that leaves them as they were.
    pub(crate) bindings: Option<Bindings>,
}

/// What a process finds in the state folder.
#[derive(Debug, Default)]
pub(crate) struct Inheritance {
    pub(crate) installed: Installed,
    /// Says so if the store is damaged, and so counts as empty.
    pub(crate) damage: Option<String>,
}

/// Contents with numbers in place of names, of which nothing more is known.
impl From<Contents> for Inheritance {
    fn from(loose: Contents) -> Self {
        let installed = Installed {
            loose,
            ..Installed::default()
        };
        Self {
            installed,
            damage: None,
        }
    }
}

/// A change to what is installed.
#[derive(Debug, Default)]
pub(crate) struct Installation {
    /// How a sync has left the switch. It has only the scopes that have changed, unless `is_whole`.
    pub(crate) settled: Option<Installed>,
    pub(crate) is_whole: bool,
    /// Whether that leaves out something which is installed, so that what was loose has to stay so.
    pub(crate) keeps_loose: bool,
    /// What has been sent since. The process may end before the answer comes.
    pub(crate) sending: Contents,
}

impl Installation {
    /// Adds a later change, so that a slow disk needs no more memory than one version of each scope.
    pub(crate) fn follow_with(&mut self, next: Self) {
        let Some(mut settled) = next.settled else {
            return self.sending.append(next.sending);
        };
        let sent = std::mem::replace(&mut self.sending, next.sending);
        let earlier = self.settled.take();
        self.keeps_loose = next.keeps_loose && (self.keeps_loose || earlier.is_none());
        let mut earlier = earlier.unwrap_or_default();
        if next.keeps_loose {
            settled.loose.append(earlier.loose);
            settled.loose.append(sent);
        }
        if !next.is_whole {
            earlier.scopes.extend(settled.scopes);
            settled.scopes = earlier.scopes;
        }
        settled.bindings = settled.bindings.or(earlier.bindings);
        self.is_whole |= next.is_whole;
        self.settled = Some(settled);
    }
}
