//! The mirror at one moment.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use ofproto::text::PortNames;
use ofproto::{Flow, PortNo};
use serde::{Deserialize, Serialize};

use crate::ports::{PortMap, vacant_number};
use crate::resource::Resource;

/// Which bridge a mirror is of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BridgeId {
    pub(crate) name: String,
    /// Its row in OVSDB, if that was within reach.
    pub(crate) row: Option<String>,
    pub(crate) datapath_id: u64,
}

impl BridgeId {
    /// Why a snapshot of this bridge does not fit `other`. A datapath id can change when a port is
    /// added, so it decides only when there is no row to go by.
    pub(super) fn mismatch(&self, other: &Self) -> Option<String> {
        let same = match (&self.row, &other.row) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.datapath_id == other.datapath_id,
        };
        match (same, self.name == other.name) {
            (true, _) => None,
            (false, true) => Some(format!(
                "it is from another bridge, which was also called {:?}",
                self.name
            )),
            (false, false) => Some(format!("it is from another bridge, {:?}", self.name)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct SavedFlow {
    /// Its ports are named by their identities.
    pub(super) flow: Flow,
    /// Whether it was waiting to be restored.
    pub(super) lost: bool,
    pub(super) unconfirmed: Option<Instant>,
}

/// What a guard remembered of a bridge. It prints as a flow file.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub(super) bridge: BridgeId,
    /// When it was last known to be right.
    pub(super) verified: Instant,
    /// The identity of each port that it uses, and the name that the port had.
    pub(super) ports: BTreeMap<Arc<str>, String>,
    /// Each, and whether it was waiting to be restored.
    pub(super) resources: Vec<(Resource, bool)>,
    pub(super) flows: Vec<SavedFlow>,
}

/// What a guard finds on disk when it starts.
#[derive(Debug, Default)]
pub(crate) enum Inheritance {
    #[default]
    Nothing,
    /// Every generation is damaged, or from another boot.
    Unusable,
    Snapshot(Snapshot),
}

impl Inheritance {
    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Snapshot(snapshot) => Some(snapshot),
            _ => None,
        }
    }
}

/// Something for the store.
#[derive(Debug)]
pub(crate) enum Memo {
    Changed(Box<Snapshot>),
    /// The last snapshot was still right at this time.
    StillRight(Instant),
}

/// Why a snapshot cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct SnapshotError {
    pub(super) path: PathBuf,
    pub(super) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("cannot read the snapshot: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is damaged, or no snapshot: {0}")]
    Damaged(&'static str),
    #[error("it has format {0}, which needs a later version of flow-sync")]
    Later(u32),
    #[error("it is from another boot, since when ports and VLANs may have gone to other tenants")]
    AnotherBoot,
}

impl Snapshot {
    pub(super) fn new(
        bridge: BridgeId,
        verified: Instant,
        flows: Vec<SavedFlow>,
        resources: Vec<(Resource, bool)>,
        ports: &PortMap,
    ) -> Self {
        let in_groups = resources
            .iter()
            .filter_map(|(resource, _)| resource.as_group())
            .flat_map(|group| group.port_names());
        let mut names: BTreeMap<Arc<str>, String> = BTreeMap::new();
        for identity in flows
            .iter()
            .flat_map(|saved| saved.flow.port_names())
            .chain(in_groups)
        {
            let name = || {
                ports
                    .resolve(identity)
                    .and_then(|number| ports.name(number))
                    .unwrap_or(identity)
                    .to_owned()
            };
            if !names.contains_key(identity) {
                names.insert(identity.clone(), name());
            }
        }
        Self {
            bridge,
            verified,
            ports: names,
            resources,
            flows,
        }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Any numbers will do to carry the names, as long as they avoid those that have none.
        let mut ports = PortMap::default();
        let vacant: Vec<PortNo> = self
            .ports
            .keys()
            .filter_map(|identity| vacant_number(identity))
            .collect();
        let named = self
            .ports
            .iter()
            .filter(|(identity, _)| vacant_number(identity).is_none());
        let named: Vec<(&str, Arc<str>)> = named
            .map(|(identity, name)| (&**identity, name.as_str().into()))
            .collect();
        ports.invent(
            named.iter().map(|(identity, name)| (*identity, name, None)),
            &vacant,
        );
        let resolve = |identity: &str| vacant_number(identity).or_else(|| ports.resolve(identity));

        for (resource, _) in &self.resources {
            let mut resource = resource.clone();
            if let Resource::Group(group) = &mut resource {
                let _ = group.link(resolve);
            }
            writeln!(f, "{}", resource.text(&ports))?;
        }
        let mut flows: Vec<&SavedFlow> = self.flows.iter().collect();
        flows.sort_by_key(|saved| {
            (
                saved.flow.view().table(),
                u16::MAX - saved.flow.view().priority(),
            )
        });
        for saved in flows {
            let mut flow = saved.flow.clone();
            let _ = flow.link(resolve);
            let remark = if saved.unconfirmed.is_some() {
                " # unconfirmed"
            } else {
                ""
            };
            writeln!(f, "{}{remark}", flow.view().display_with(&ports))?;
        }
        Ok(())
    }
}
