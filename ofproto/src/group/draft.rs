//! A group being put together.
//!
//! Text and the builder both pass through here, so they refuse the same groups and give the same
//! bytes.

use std::collections::BTreeSet;

use bytes::BufMut;

use super::{ACTIONS_AT, Group, watch_place};
use crate::field::{DL_VLAN, DL_VLAN_PCP, Field, VLAN_PCP, VLAN_VID};
use crate::message::{ANY_GROUP, Bucket, GroupType};
use crate::port::{NamedPort, Notes, PORT_RANGE_HELP};
use crate::table::TableLinks;
use crate::wire::MAX_BUNDLED_LEN;
use crate::{ActionsView, BuildError, MatchView, Port, PortNo};

/// The highest number of a group or a bucket. Those above it are reserved.
pub(super) const LAST_ID: u32 = 0xffff_ff00;
/// A group-mod's fixed part takes 16 bytes.
const MAX_BUCKET_LEN: usize = MAX_BUNDLED_LEN - 16;

pub(super) const HASH: &str = "hash";
pub(super) const DP_HASH: &str = "dp_hash";

pub(super) fn default_weight(kind: GroupType) -> u16 {
    (kind == GroupType::Select).into()
}

/// Everything in a bucket but its actions.
#[derive(Clone, Debug)]
pub(super) struct BucketSettings {
    pub(super) id: Option<u32>,
    pub(super) weight: Option<u16>,
    pub(super) watch_port: Port,
    pub(super) watch_group: Option<u32>,
}

impl Default for BucketSettings {
    fn default() -> Self {
        Self {
            id: None,
            weight: None,
            watch_port: PortNo::ANY.into(),
            watch_group: None,
        }
    }
}

impl BucketSettings {
    fn watches(&self) -> bool {
        self.watch_port != PortNo::ANY.into() || self.watch_group.is_some()
    }

    /// Refuses a setting that a bucket cannot have in this type of group.
    pub(super) fn check(&self, kind: GroupType) -> Result<(), BuildError> {
        let watched = self.watch_port.number();
        let (problem, fix) = if self.weight.unwrap_or(0) != 0 && kind != GroupType::Select {
            (
                "a bucket can have a weight only in a `select` group",
                "remove the weight, or change the group's type",
            )
        } else if self.watches() && !matches!(kind, GroupType::Select | GroupType::FastFailover) {
            (
                "a bucket can watch only in a `select` or `ff` group",
                "remove the watch, or change the group's type",
            )
        } else if watched.is_reserved() && !matches!(watched, PortNo::ANY | PortNo::CONTROLLER) {
            (
                "this reserved port cannot be watched",
                "watch an interface's port, or CONTROLLER",
            )
        } else if matches!(self.watch_port, Port::Number(_)) && watched.to_u16().is_none() {
            ("the watched port is out of range", PORT_RANGE_HELP)
        } else {
            return Ok(());
        };
        Err(BuildError::new(problem, fix))
    }

    /// Refuses a bucket that lacks a setting which this type of group needs.
    pub(super) fn check_complete(&self, kind: GroupType) -> Result<(), BuildError> {
        if kind == GroupType::FastFailover && !self.watches() {
            return Err(BuildError::new(
                "a bucket of an `ff` group needs a `watch_port` or a `watch_group`",
                "watch the port or the group that the bucket sends to",
            ));
        }
        Ok(())
    }
}

/// Gives an empty group its buckets.
pub(super) struct BucketWriter<'g> {
    group: &'g mut Group,
    /// The weight of a bucket that states none.
    default_weight: u16,
    ids: BTreeSet<u32>,
    ports: Vec<NamedPort>,
}

impl<'g> BucketWriter<'g> {
    pub(super) fn new(group: &'g mut Group, default_weight: u16) -> Self {
        Self {
            group,
            default_weight,
            ids: BTreeSet::new(),
            ports: Vec::new(),
        }
    }

    /// Whether an earlier bucket has stated this id.
    pub(super) fn has_id(&self, id: u32) -> bool {
        self.ids.contains(&id)
    }

    /// Adds a bucket whose settings have been checked. The places of the `named` ports count from
    /// the start of the actions.
    pub(super) fn push(
        &mut self,
        settings: BucketSettings,
        actions: ActionsView<'_>,
        named: Vec<NamedPort>,
    ) -> Result<(), BuildError> {
        let start = self.group.buckets.len();
        let encoded = Bucket::new(actions).and_then(|bucket| {
            bucket
                .with_weight(settings.weight.unwrap_or(self.default_weight))
                .with_watch_port(settings.watch_port.number())
                .with_watch_group(settings.watch_group.unwrap_or(ANY_GROUP))
                .with_id(settings.id)
                .put_stored(&mut self.group.buckets)
        });
        if encoded.is_err() || self.group.buckets.len() - start > MAX_BUCKET_LEN {
            let message = format!(
                "the bucket is too large for one OpenFlow message: it passes {MAX_BUCKET_LEN} bytes"
            );
            return Err(BuildError::new(
                message,
                "move some actions to another group",
            ));
        }

        self.ids.extend(settings.id);
        if let Port::Name(name) = settings.watch_port {
            let place = watch_place(start);
            self.ports.push(NamedPort { place, name });
        }
        for mut port in named {
            port.place.offset += start + ACTIONS_AT;
            self.ports.push(port);
        }
        Ok(())
    }

    /// Tells the group which ports and tables its buckets name.
    pub(super) fn finish(mut self) {
        let notes = Notes::take_from(&mut self.ports);
        if !notes.tables.is_empty() {
            self.group.tables = TableLinks::new(notes.tables, &self.group.table_places());
            self.group.lacks_table = true;
        }
        self.group.ports = self.ports.into();
        self.group.has_ids = !self.ids.is_empty();
    }
}

/// Refuses a group with a number of buckets that its type does not allow.
pub(super) fn check_bucket_count(group: &Group) -> Result<(), BuildError> {
    if group.kind == GroupType::Indirect && group.view().buckets().iter().count() != 1 {
        return Err(BuildError::new(
            "an `indirect` group needs exactly one bucket",
            "give it one, or make it an `all` group",
        ));
    }
    Ok(())
}

/// The field that the switch hashes for `field`, which may be a spelling with no wire form.
pub(super) fn hashed_field(field: Field) -> Field {
    if field == DL_VLAN {
        *VLAN_VID
    } else if field == DL_VLAN_PCP {
        *VLAN_PCP
    } else {
        field
    }
}

/// Adds a field to hash, with the mask of the bits that count. A repeat adds nothing.
pub(super) fn put_hashed_field(field: Field, mask: &[u8], fields: &mut Vec<u8>) {
    let is_repeat = MatchView::from_checked(fields).get(field).is_some();
    if !is_repeat && let Some(header) = field.oxm_header() {
        header.with_value_len(mask.len(), false).put(fields);
        fields.put_slice(mask);
    }
}
