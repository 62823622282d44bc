//! Adding, changing and deleting groups and their buckets.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::macros::{record, wire_enum};
use super::{Bucket, Entries, Entry, Frame, GroupType, GroupView, Message};
use crate::Version;
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, MAX_BUNDLED_LEN, Reader};

wire_enum! {
    /// What a [`GroupMod`] does.
    pub enum GroupCommand: u16 {
        /// Adds a group, and fails if it exists.
        Add = 0,
        /// Replaces a group's type and buckets, and fails if it is absent.
        Modify = 1,
        /// Deletes a group and the flows that use it.
        Delete = 2,
        /// Adds or modifies, as needed. An Open vSwitch extension.
        AddOrModify = 0x8000,
        /// Adds buckets to a group. It needs OpenFlow 1.5.
        InsertBuckets = 3,
        /// Takes buckets out of a group. It needs OpenFlow 1.5.
        RemoveBuckets = 5,
    }
}

/// Which of a group's buckets a command is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BucketPosition {
    /// The first. An insert goes before it.
    First,
    /// The last. An insert goes after it.
    Last,
    /// All of them.
    All,
    /// The one with this id. An insert goes after it.
    Id(u32),
}

impl BucketPosition {
    pub(crate) const NAMED: [(&str, Self); 3] = [
        ("first", Self::First),
        ("last", Self::Last),
        ("all", Self::All),
    ];

    fn from_wire(number: u32) -> Self {
        let mut named = Self::NAMED.into_iter().map(|(_, position)| position);
        named
            .find(|it| it.to_wire() == number)
            .unwrap_or(Self::Id(number))
    }

    fn to_wire(self) -> u32 {
        match self {
            Self::First => 0xffff_fffd,
            Self::Last => 0xffff_fffe,
            Self::All => 0xffff_ffff,
            Self::Id(id) => id,
        }
    }
}

impl fmt::Display for BucketPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|row| row.1 == *self) {
            Some((name, _)) => f.write_str(name),
            None => self.to_wire().fmt(f),
        }
    }
}

record! {
    /// A change to the group table.
    pub struct GroupMod<'a> {
        /// What to do.
        command: GroupCommand,
        /// The group. For a delete, only its id counts.
        group: GroupView<'a>,
        /// Where to insert buckets, or which to remove.
        position: BucketPosition = BucketPosition::All,
    }
    fn new(command: GroupCommand, group: GroupView<'a>);
}

impl<'a> GroupMod<'a> {
    /// Adds `group`, and fails if its id is in use.
    pub fn add(group: impl Into<GroupView<'a>>) -> Self {
        Self::new(GroupCommand::Add, group.into())
    }

    /// Replaces the group with this id and keeps its flows. Fails if there is none.
    pub fn modify(group: impl Into<GroupView<'a>>) -> Self {
        Self::new(GroupCommand::Modify, group.into())
    }

    /// Adds `group`, or replaces the one with its id. An Open vSwitch extension.
    pub fn add_or_modify(group: impl Into<GroupView<'a>>) -> Self {
        Self::new(GroupCommand::AddOrModify, group.into())
    }

    /// Deletes group `id`, or [`ALL_GROUPS`](super::ALL_GROUPS), and the flows that use it.
    pub fn delete(id: u32) -> Self {
        let group = GroupView::new(id, GroupType::All, Entries::default());
        Self::new(GroupCommand::Delete, group)
    }

    /// Adds the buckets of `group` to the group with its id. Their ids must be new to it.
    pub fn insert_buckets(group: impl Into<GroupView<'a>>, position: BucketPosition) -> Self {
        let group = group.into();
        let buckets = GroupView::new(group.id(), group.kind(), group.buckets());
        let change = Self::new(GroupCommand::InsertBuckets, buckets);
        Self { position, ..change }
    }

    /// Takes buckets out of group `id`.
    pub fn remove_buckets(id: u32, position: BucketPosition) -> Self {
        let command = GroupCommand::RemoveBuckets;
        Self {
            command,
            position,
            ..Self::delete(id)
        }
    }

    /// The change as messages that each fit in a bundle: itself, with as many buckets as fit, and
    /// then inserts for the rest. Put them in one bundle, so that no packet sees part of the group.
    ///
    /// # Errors
    ///
    /// `version` cannot carry the group, or one bucket alone is too large.
    pub fn parts(&self, version: Version) -> Result<Vec<Frame>, EncodeError> {
        let encode = |change: GroupMod<'_>| {
            let mut out = BytesMut::new();
            Message::GroupMod(change).encode_as(version, 0, &mut out)?;
            match out.len() {
                ..=MAX_BUNDLED_LEN => Ok(Frame::whole(out.freeze())),
                size => Err(EncodeError::too_large(size)),
            }
        };
        let whole = encode(*self);
        if !whole.as_ref().is_err_and(|error| error.size() > 0) {
            return Ok(vec![whole?]);
        }
        if version < Version::V1_5 || self.command == GroupCommand::InsertBuckets {
            let what = "a group that is too large for one message";
            return Err(EncodeError::lacking(version.into(), what));
        }
        let buckets: Vec<Bucket<'_>> = self.group.numbered_buckets().collect();
        let head = encode(Self::new(
            self.command,
            self.group.with_buckets(Entries::default()),
        ))?;
        let (mut parts, mut rest, mut scratch) = (Vec::new(), &buckets[..], BytesMut::new());
        while !rest.is_empty() {
            scratch.clear();
            let fits = |bucket: &&Bucket<'_>| {
                bucket.put_in_1_5(self.group.kind(), &mut scratch).is_ok()
                    && head.as_bytes().len() + scratch.len() <= MAX_BUNDLED_LEN
            };
            let (some, others) = rest.split_at(rest.iter().take_while(fits).count().max(1));
            let group = self.group.with_buckets(Entries::new(some));
            parts.push(encode(match parts.len() {
                0 => GroupMod::new(self.command, group),
                _ => GroupMod::insert_buckets(group, BucketPosition::Last),
            })?);
            rest = others;
        }
        Ok(parts)
    }
}

impl<'a> Entry<'a> for GroupMod<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let command = reader.u16()?.into();
        let (group, position) = GroupView::decode_body(reader)?;
        let position = position.map_or(BucketPosition::All, BucketPosition::from_wire);
        Ok(Self {
            command,
            group,
            position,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        if self.position != BucketPosition::All && dialect < Dialect::V1_5 {
            return Err(EncodeError::lacking(dialect, "a command for buckets"));
        }
        out.put_u16(self.command.into());
        self.group
            .encode_body(self.position.to_wire(), dialect, out)
    }
}
