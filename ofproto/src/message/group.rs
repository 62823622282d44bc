//! Groups on the wire.

use bytes::{BufMut, BytesMut};

use super::macros::{dump_entry, record, wire_enum};
use super::{ANY_GROUP, Entries, Entry};
use crate::PortNo;
use crate::action::ActionsView;
use crate::wire::{DecodeError, EncodeError, LengthPrefixed, Reader, length_field};

wire_enum! {
    /// Which of a group's buckets get a packet.
    pub enum GroupType: u8 {
        /// Every bucket.
        All = 0,
        /// One live bucket, by a hash and the weights.
        Select = 1,
        /// The only bucket.
        Indirect = 2,
        /// The first live bucket.
        FastFailover = 3,
    }
}

record! {
    /// One list of actions in a group.
    pub struct Bucket<'a> {
        /// Its share of a select group's traffic. Zero in other groups.
        weight: u16,
        /// The port whose being live makes the bucket live, or [`PortNo::ANY`].
        watch_port: PortNo,
        /// The group whose being live makes the bucket live, or [`ANY_GROUP`].
        watch_group: u32,
        /// What it does.
        actions: ActionsView<'a>,
    }
}

impl<'a> Bucket<'a> {
    pub(crate) const HEADER_LEN: usize = 16;

    /// A bucket that has no weight and watches nothing.
    ///
    /// # Errors
    ///
    /// The actions are too long for a bucket.
    pub fn new(actions: ActionsView<'a>) -> Result<Self, EncodeError> {
        length_field(Self::HEADER_LEN + actions.as_bytes().len())?;
        Ok(Self {
            weight: 0,
            watch_port: PortNo::ANY,
            watch_group: ANY_GROUP,
            actions,
        })
    }

    /// Sets the [`weight`](Self::weight).
    #[must_use]
    pub fn with_weight(self, weight: u16) -> Self {
        Self { weight, ..self }
    }

    /// Sets the [`watch_port`](Self::watch_port).
    #[must_use]
    pub fn with_watch_port(self, watch_port: PortNo) -> Self {
        Self { watch_port, ..self }
    }

    /// Sets the [`watch_group`](Self::watch_group).
    #[must_use]
    pub fn with_watch_group(self, watch_group: u32) -> Self {
        Self {
            watch_group,
            ..self
        }
    }
}

impl<'a> Entry<'a> for Bucket<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut bucket = reader.record(0)?;
        bucket.skip(2)?;
        let (weight, watch_port, watch_group) = (bucket.u16()?, bucket.u32()?, bucket.u32()?);
        bucket.skip(4)?;
        Ok(Self {
            weight,
            watch_port: PortNo::new(watch_port),
            watch_group,
            actions: ActionsView::decode(&mut bucket)?,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        let mut bucket = LengthPrefixed::new(out, 0);
        bucket.put_u16(0);
        bucket.put_u16(self.weight);
        bucket.put_u32(self.watch_port.get());
        bucket.put_u32(self.watch_group);
        bucket.put_u32(0);
        bucket.put_slice(self.actions.as_bytes());
        bucket.finish()
    }
}

record! {
    /// A borrowed group, from a dump, a [`GroupMod`] or a [`Group`](crate::Group).
    pub struct GroupView<'a> {
        /// The number by which flows name it.
        id: u32,
        /// Which buckets get a packet.
        kind: GroupType,
        /// Its buckets.
        buckets: Entries<'a, Bucket<'a>>,
    }
}

impl<'a> GroupView<'a> {
    /// A group to send.
    pub fn new(id: u32, kind: GroupType, buckets: Entries<'a, Bucket<'a>>) -> Self {
        Self { id, kind, buckets }
    }

    /// Reads what follows a dump entry's length or a group-mod's command.
    fn decode_body(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let [kind, _] = reader.array()?;
        let id = reader.u32()?;
        Ok(Self::new(id, kind.into(), Entries::decode(reader)?))
    }

    fn encode_body(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_slice(&[self.kind.into(), 0]);
        out.put_u32(self.id);
        self.buckets.encode(out)
    }
}

dump_entry!(GroupView);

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
    }
}

record! {
    /// A change to the group table.
    pub struct GroupMod<'a> {
        /// What to do.
        command: GroupCommand,
        /// The group. For a delete, only its id counts.
        group: GroupView<'a>,
    }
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

    fn new(command: GroupCommand, group: GroupView<'a>) -> Self {
        Self { command, group }
    }
}

impl<'a> Entry<'a> for GroupMod<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let command = reader.u16()?.into();
        Ok(Self::new(command, GroupView::decode_body(reader)?))
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        out.put_u16(self.command.into());
        self.group.encode_body(out)
    }
}
