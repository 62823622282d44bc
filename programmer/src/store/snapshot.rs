//! What a guard remembered of a bridge at one moment, and how that changes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashSet;
use ofproto::{Flow, PortNo};
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::format::Clock;
use super::{KeptSettings, load};
use crate::model::{Contents, Element, Resource, legacy_remark};
use crate::vswitch::{PortMap, vacant_number};

/// Which bridge a snapshot is of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BridgeId {
    pub(crate) name: String,
    /// Its row in OVSDB, if that was within reach.
    pub(crate) row: Option<String>,
    pub(crate) datapath_id: u64,
    /// The settings whose change can make the switch flush it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) flush_settings: Option<String>,
}

impl BridgeId {
    /// Why a snapshot of this bridge does not fit `other`. A datapath id can change when a port is
    /// added, so it decides only when there is no row to go by.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<String> {
        let same = match (&self.row, &other.row) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.datapath_id == other.datapath_id,
        };
        let called = if self.name == other.name {
            "which was also called "
        } else {
            ""
        };
        (!same).then(|| format!("it is from another bridge, {called}{:?}", self.name))
    }
}

/// Numbers each write of the owner's, in order.
pub(crate) type RecordId = u64;

/// Its ports are named by their labels.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    Flow(Flow),
    Resource(Box<Resource>),
}

impl Item {
    pub(crate) fn as_flow(&self) -> Option<&Flow> {
        match self {
            Self::Flow(flow) => Some(flow),
            Self::Resource(_) => None,
        }
    }

    /// Writes the numbers of its ports in place.
    pub(crate) fn link(&mut self, resolve: impl FnMut(&str) -> Option<PortNo>) {
        match self {
            Self::Flow(flow) => drop(flow.link(resolve)),
            Self::Resource(resource) => {
                if let Resource::Group(group) = &mut **resource {
                    let _ = group.link(resolve);
                }
            }
        }
    }

    /// Gives each port another name, or with `None` leaves it the number that it has.
    pub(crate) fn rename_ports(
        &self,
        mut rename: impl FnMut(&Arc<str>) -> Option<Arc<str>>,
    ) -> Self {
        let mut labels = self.port_labels().into_iter();
        self.name_ports(|_| rename(labels.next()?))
    }

    /// A copy in which each port number for which `name` has an answer is a use of that name.
    pub(crate) fn name_ports(&self, name: impl FnMut(PortNo) -> Option<Arc<str>>) -> Self {
        match self {
            Self::Flow(flow) => {
                let mut flow = flow.bare_copy();
                flow.name_ports(name);
                Self::Flow(flow)
            }
            Self::Resource(resource) => {
                let mut resource = resource.as_dumped();
                if let Resource::Group(group) = &mut resource {
                    group.name_ports(name);
                }
                Self::Resource(Box::new(resource))
            }
        }
    }

    pub(crate) fn port_labels(&self) -> Vec<&Arc<str>> {
        match self {
            Self::Flow(flow) => flow.port_names().collect(),
            Self::Resource(resource) => resource.port_names().collect(),
        }
    }
}

impl From<Item> for Element {
    fn from(item: Item) -> Self {
        match item {
            Item::Flow(flow) => Self::flow(flow),
            Item::Resource(resource) => Self::resource(*resource),
        }
    }
}

/// A second `FromIterator` for `Contents` would break the inference of types in users' code.
pub(crate) fn contents_of(items: impl IntoIterator<Item = Item>) -> Contents {
    let mut contents = Contents::default();
    for item in items {
        match item {
            Item::Flow(flow) => contents.flows.push(flow),
            Item::Resource(resource) => contents.extras_mut().resources.push(*resource),
        }
    }
    contents
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub(crate) item: Item,
    /// Whether it was waiting to be restored.
    pub(crate) lost: bool,
    /// Whether a lost flow was on the switch meanwhile, without some or all of its actions.
    pub(crate) partial: bool,
    /// When a flow was first lost, if the owner has not written it since.
    pub(crate) unconfirmed: Option<Instant>,
}

impl Record {
    pub(crate) fn live(item: Item) -> Self {
        Self {
            item,
            lost: false,
            partial: false,
            unconfirmed: None,
        }
    }

    pub(crate) fn lose(&mut self, at: Instant) {
        self.lost = true;
        self.partial = false;
        if let Item::Flow(_) = self.item {
            self.unconfirmed.get_or_insert(at);
        }
    }
}

/// The port that a label stands for, as it was last seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownPort {
    /// Its `Interface` row, if OVSDB was within reach.
    pub(crate) row: Option<String>,
    /// What it is known by if it is deleted and made again.
    pub(crate) identity: Arc<str>,
    pub(crate) name: Arc<str>,
    pub(crate) number: Option<u32>,
    /// Each number that it has left, and the last record from the time when it had that number.
    pub(crate) former_numbers: Vec<(u32, RecordId)>,
}

impl KnownPort {
    /// An absent port does not go by its name, which may be another port's by now.
    pub(crate) fn shown_as(&self) -> &Arc<str> {
        match self.number {
            Some(_) => &self.name,
            None => &self.identity,
        }
    }
}

/// What a guard remembered of a bridge. It prints as a flow file.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub(crate) bridge: BridgeId,
    /// When it was last known to be right.
    pub(crate) verified: Instant,
    /// The label of each port that the records use, and the name to print for it.
    pub(crate) names: BTreeMap<Arc<str>, Arc<str>>,
    /// The ports by their labels. The first release kept none: its labels are identities.
    pub(crate) ports: BTreeMap<Arc<str>, KnownPort>,
    pub(crate) records: BTreeMap<RecordId, Record>,
    /// A delta has all of these.
    pub(crate) settings: KeptSettings,
    pub(crate) damage: Option<String>,
}

/// A snapshot on its way to the disk. A plain list of records is the quickest to make, and the
/// smallest.
#[derive(Debug)]
pub(crate) struct Whole {
    /// All but the records.
    pub(crate) head: Snapshot,
    pub(super) records: Vec<(RecordId, Record)>,
}

impl Whole {
    pub(crate) fn new(
        bridge: BridgeId,
        verified: Instant,
        records: Vec<(RecordId, Record)>,
        ports: BTreeMap<Arc<str>, KnownPort>,
        settings: &KeptSettings,
    ) -> Self {
        let mut head = Snapshot::new(bridge, verified, BTreeMap::new(), ports, &BTreeMap::new());
        head.names = names_in(records.iter().map(|it| &it.1), &head.ports);
        let head = head.with_settings(settings);
        Self { head, records }
    }
}

impl From<Snapshot> for Whole {
    fn from(mut head: Snapshot) -> Self {
        let records = std::mem::take(&mut head.records).into_iter().collect();
        Self { head, records }
    }
}

impl From<Whole> for Snapshot {
    fn from(Whole { head, records }: Whole) -> Self {
        let records = records.into_iter().collect();
        Self { records, ..head }
    }
}

/// The label of each port that the records use, and the name to print for it.
fn names_in<'a>(
    records: impl Iterator<Item = &'a Record>,
    known: &BTreeMap<Arc<str>, KnownPort>,
) -> BTreeMap<Arc<str>, Arc<str>> {
    let labels: HashSet<&Arc<str>> = records.flat_map(|it| it.item.port_labels()).collect();
    let name = |label: &Arc<str>| known.get(label).map_or(label, KnownPort::shown_as).clone();
    (labels.into_iter().map(|it| (it.clone(), name(it)))).collect()
}

/// How a snapshot differs from the one before.
#[derive(Debug)]
pub(crate) struct Delta {
    /// When the switch lost all that the earlier snapshot had, if it did.
    pub(crate) lost_at: Option<Instant>,
    pub(crate) deleted: Vec<RecordId>,
    /// The records and the ports that are new or have changed.
    pub(crate) written: Snapshot,
}

/// What a guard finds on disk when it starts.
#[derive(Debug, Default)]
pub(crate) enum Stored {
    #[default]
    Nothing,
    /// All of it is damaged, or from another boot.
    Unusable,
    Snapshot(Box<Snapshot>),
}

impl Stored {
    pub(crate) fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Snapshot(snapshot) => Some(snapshot),
            _ => None,
        }
    }
}

/// Why a snapshot cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct SnapshotError {
    pub(crate) path: PathBuf,
    pub(crate) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("cannot read the snapshot: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is damaged, or no snapshot: {0}")]
    Damaged(String),
    #[error("it has format {0}, which needs a later version of flow-sync")]
    Later(u32),
    #[error("it is from another boot, since when ports and VLANs may have gone to other tenants")]
    AnotherBoot,
}

impl Problem {
    pub(super) fn damaged(how: impl fmt::Display) -> Self {
        Self::Damaged(how.to_string())
    }

    /// As the reason why a write failed.
    pub(super) fn cause(&self) -> String {
        match self {
            Self::Unreadable(error) => error.to_string(),
            other => other.to_string(),
        }
    }

    pub(super) fn is_lack_of_space(&self) -> bool {
        matches!(self, Self::Unreadable(error) if error.kind() == io::ErrorKind::StorageFull)
    }

    pub(super) fn is_absence(&self) -> bool {
        matches!(self, Self::Unreadable(error) if error.kind() == io::ErrorKind::NotFound)
    }
}

impl Snapshot {
    /// Reads the latest revision in a store, or a snapshot file, of whatever boot and age.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, has a later format, or is damaged with nothing to fall back to.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, SnapshotError> {
        load::at_path(path.as_ref(), &Clock::read()).map(|decoded| decoded.snapshot)
    }

    /// Where a guard keeps a bridge's latest snapshot, for [`read`](Self::read).
    pub fn path(state_dir: impl AsRef<Path>, bridge: &str) -> PathBuf {
        Files::new(state_dir.as_ref(), bridge).store()
    }

    /// Deletes all that a guard has saved of a bridge.
    ///
    /// # Errors
    ///
    /// [`WouldBlock`](std::io::ErrorKind::WouldBlock) if a guard is using it, or what the disk says.
    pub fn delete(state_dir: impl AsRef<Path>, bridge: &str) -> std::io::Result<()> {
        Files::new(state_dir.as_ref(), bridge).delete()
    }

    /// If the store is damaged and this is only its last good revision, a sentence that says so.
    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    /// Decodes a file that lacks its checksum, which a fuzzer could not guess.
    #[cfg(feature = "fuzzing")]
    #[doc(hidden)]
    pub fn from_body(body: &[u8]) -> Result<Self, impl std::error::Error + use<>> {
        use super::format;
        let bytes = [body, &format::checksum(body)].concat();
        format::decode(&bytes, &format::STILL).map(|decoded| decoded.snapshot)
    }

    #[cfg(feature = "fuzzing")]
    #[doc(hidden)]
    pub fn to_body(&self) -> Result<Vec<u8>, ofproto::EncodeError> {
        use super::format;
        let encoded = format::encode(self.clone(), &format::STILL)?;
        let mut bytes = encoded.to_vec();
        bytes.truncate(bytes.len() - encoded.checksum.len());
        Ok(bytes)
    }

    /// `known` has every port, and `ports` those to include.
    pub(crate) fn new(
        bridge: BridgeId,
        verified: Instant,
        records: BTreeMap<RecordId, Record>,
        ports: BTreeMap<Arc<str>, KnownPort>,
        known: &BTreeMap<Arc<str>, KnownPort>,
    ) -> Self {
        Self {
            bridge,
            verified,
            names: names_in(records.values(), known),
            ports,
            records,
            settings: KeptSettings::default(),
            damage: None,
        }
    }

    /// By label. An absent port gives way to any other port that has its name.
    fn printed_names(&self) -> BTreeMap<&Arc<str>, Arc<str>> {
        let present = self.ports.values().filter(|it| it.number.is_some());
        let mut taken: BTreeSet<Arc<str>> = present.map(|it| it.name.clone()).collect();
        let mut gone = 0;
        let labels = self.names.iter().filter(|it| vacant_number(it.0).is_none());
        let printed = labels.map(|(label, name)| match self.ports.get(label) {
            Some(port) if port.number.is_none() && !taken.insert(port.name.clone()) => {
                gone += 1;
                (label, format!("{}-gone{gone}", port.name).into())
            }
            Some(port) => (label, port.name.clone()),
            None => (label, name.clone()),
        });
        printed.collect()
    }

    pub(crate) fn with_settings(mut self, settings: &KeptSettings) -> Self {
        self.settings = settings.clone();
        self
    }

    pub(crate) fn apply(&mut self, delta: Delta) {
        if let Some(at) = delta.lost_at {
            self.records.values_mut().for_each(|it| it.lose(at));
        }
        for id in &delta.deleted {
            self.records.remove(id);
        }
        let written = delta.written;
        self.bridge = written.bridge;
        self.verified = written.verified;
        self.names.extend(written.names);
        self.ports.extend(written.ports);
        self.records.extend(written.records);
        self.settings = written.settings;
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A flow prints port names by looking up its numbers, so each name gets a made-up number.
        // The numbers that had no port are avoided, as those print as numbers.
        let mut ports = PortMap::default();
        let vacant: Vec<PortNo> = self.names.keys().flat_map(|it| vacant_number(it)).collect();
        let names = self.printed_names();
        let named = names.iter().map(|(label, name)| (&***label, name, None));
        ports.invent(named, &vacant);
        let resolve = |label: &str| vacant_number(label).or_else(|| ports.resolve(label));

        for setting in self.settings.live.iter().chain(&self.settings.lost) {
            let name = |label: &str| Some(self.ports.get(label)?.name.clone());
            writeln!(f, "# {}", setting.describe(name))?;
        }
        let (mut resources, mut flows) = (Vec::new(), Vec::new());
        for record in self.records.values() {
            match &record.item {
                Item::Resource(resource) => resources.push((**resource).clone()),
                Item::Flow(flow) => flows.push((flow, record.unconfirmed)),
            }
        }
        resources.sort_by_key(Resource::key);
        for mut resource in resources {
            if let Resource::Group(group) = &mut resource {
                let _ = group.link(resolve);
            }
            writeln!(f, "{}", resource.text(&ports))?;
        }
        flows.sort_by_key(|(flow, _)| (flow.view().table(), Reverse(flow.view().priority())));
        for (flow, unconfirmed) in flows {
            let mut flow = flow.clone();
            let _ = flow.link(resolve);
            let remark = unconfirmed.map_or("", |_| " # unconfirmed");
            writeln!(
                f,
                "{}{remark}{}",
                flow.view().display_with(&ports),
                legacy_remark(flow.view())
            )?;
        }
        Ok(())
    }
}
