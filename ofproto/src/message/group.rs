//! Groups on the wire.

use std::collections::BTreeSet;

use bytes::{BufMut, BytesMut};

use super::layout::put_property;
use super::macros::{record, wire_enum};
use super::{ANY_GROUP, Entries, Entry, Selection};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, length_field, with_length};
use crate::{ActionsView, Group, PortNo};

// The properties of a bucket in OpenFlow 1.5.
const WEIGHT: u16 = 0;
const WATCH_PORT: u16 = 1;
const WATCH_GROUP: u16 = 2;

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

/// One list of actions in a group.
#[derive(Clone, Copy, Debug)]
pub struct Bucket<'a> {
    /// `None` leaves the weight to the type of the group.
    weight: Option<u16>,
    watch_port: PortNo,
    watch_group: u32,
    actions: ActionsView<'a>,
    id: Option<u32>,
}

impl<'a> Bucket<'a> {
    pub(crate) const HEADER_LEN: usize = 16;

    /// A bucket that watches nothing. As in text, a select group gives it weight 1 unless
    /// [`with_weight`](Self::with_weight) states another.
    ///
    /// # Errors
    ///
    /// The actions are too long for a bucket.
    pub fn new(actions: ActionsView<'a>) -> Result<Self, EncodeError> {
        length_field(Self::HEADER_LEN + actions.as_bytes().len())?;
        Ok(Self {
            weight: None,
            watch_port: PortNo::ANY,
            watch_group: ANY_GROUP,
            actions,
            id: None,
        })
    }

    /// Its share of a select group's traffic. Zero in other groups, and in a new bucket that is in
    /// no group yet.
    pub fn weight(&self) -> u16 {
        self.weight.unwrap_or(0)
    }

    /// Sets [`weight`](Self::weight).
    #[must_use]
    pub fn with_weight(mut self, weight: u16) -> Self {
        self.weight = Some(weight);
        self
    }

    /// The port whose being live makes the bucket live, or [`PortNo::ANY`].
    pub fn watch_port(&self) -> PortNo {
        self.watch_port
    }

    /// Sets [`watch_port`](Self::watch_port).
    #[must_use]
    pub fn with_watch_port(mut self, watch_port: PortNo) -> Self {
        self.watch_port = watch_port;
        self
    }

    /// The group whose being live makes the bucket live, or [`ANY_GROUP`].
    pub fn watch_group(&self) -> u32 {
        self.watch_group
    }

    /// Sets [`watch_group`](Self::watch_group).
    #[must_use]
    pub fn with_watch_group(mut self, watch_group: u32) -> Self {
        self.watch_group = watch_group;
        self
    }

    /// What it does.
    pub fn actions(&self) -> ActionsView<'a> {
        self.actions
    }

    /// The id that names it within its group, which only OpenFlow 1.5 carries. A bucket with none
    /// gets the lowest that is free.
    pub fn id(&self) -> Option<u32> {
        self.id
    }

    /// Sets [`id`](Self::id).
    #[must_use]
    pub fn with_id(mut self, id: Option<u32>) -> Self {
        self.id = id;
        self
    }

    /// Writes it as a [`Group`] keeps it: as in OpenFlow 1.3, with one more than the id as padding.
    pub(crate) fn put_stored(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.put_before_1_5(
            self.id.map_or(0, |id| id.wrapping_add(1)),
            Dialect::Stored,
            out,
        )
    }

    fn put_before_1_5(
        &self,
        padding: u32,
        dialect: Dialect,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        with_length(out, 0, |out| {
            [0, self.weight()].encode(out)?;
            [self.watch_port.get(), self.watch_group, padding].encode(out)?;
            self.actions.put_in(dialect, out)
        })
    }

    pub(super) fn put_in_1_5(
        &self,
        kind: GroupType,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        with_length(out, 0, |out| {
            let start = out.len();
            [0, self.id.unwrap_or_default()].encode(out)?;
            self.actions.put_in(Dialect::V1_5, out)?;
            let length = length_field(out.len() - start - 8)?;
            out[start + 2..start + 4].copy_from_slice(&length.to_be_bytes());
            if kind == GroupType::Select || self.weight() != 0 {
                put_property(out, WEIGHT, |out| [self.weight(), 0].encode(out))?;
            }
            if self.watch_port != PortNo::ANY {
                put_property(out, WATCH_PORT, |out| self.watch_port.encode(out))?;
            }
            if self.watch_group != ANY_GROUP {
                put_property(out, WATCH_GROUP, |out| self.watch_group.encode(out))?;
            }
            Ok(())
        })
    }

    fn read_1_5(mut bucket: Reader<'a>) -> Result<Self, DecodeError> {
        let (length, id) = (bucket.u16()?, bucket.u32()?);
        let too_long = bucket.error("oversized bucket");
        let actions = ActionsView::decode(&mut bucket.sub(length.into())?)?;
        let mut read = Self::new(actions).map_err(|_| too_long)?.with_id(Some(id));
        read.weight = Some((bucket.dialect() == Dialect::V1_5Select).into());
        while !bucket.is_empty() {
            match bucket.property()? {
                (WEIGHT, mut value) => read.weight = Some(value.u16()?),
                (WATCH_PORT, mut value) => read.watch_port = PortNo::decode(&mut value)?,
                (WATCH_GROUP, mut value) => read.watch_group = value.u32()?,
                _ => {}
            }
        }
        Ok(read)
    }
}

/// Compares what the getters give, so a weight that was never stated equals 0.
impl PartialEq for Bucket<'_> {
    fn eq(&self, other: &Self) -> bool {
        let settings = |it: &Self| (it.weight(), it.watch_port, it.watch_group, it.id);
        settings(self) == settings(other) && self.actions == other.actions
    }
}

impl<'a> Entry<'a> for Bucket<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut bucket = reader.record(0)?;
        bucket.skip(2)?;
        if bucket.dialect() >= Dialect::V1_5 {
            return Self::read_1_5(bucket);
        }
        let (weight, [watch_port, watch_group, padding]) =
            (bucket.u16()?, <[u32; 3]>::decode(&mut bucket)?);
        Ok(Self {
            weight: Some(weight),
            watch_port: PortNo::new(watch_port),
            watch_group,
            id: (padding.checked_sub(1)).filter(|_| bucket.dialect() == Dialect::Stored),
            actions: ActionsView::decode(&mut bucket)?,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.put_before_1_5(0, dialect, out)
    }

    /// Only a select group asks for this. It would send nothing to a bucket of weight 0.
    fn with_defaults(self) -> Self {
        self.with_weight(self.weight.unwrap_or(1))
    }
}

record! {
    /// A borrowed group, from a dump, a [`GroupMod`](super::GroupMod) or a [`Group`].
    pub struct GroupView<'a> {
        /// The number by which flows name it.
        id: u32,
        /// Which buckets get a packet.
        kind: GroupType,
        /// Its buckets.
        buckets: Entries<'a, Bucket<'a>> = buckets.filling_defaults(kind == GroupType::Select),
        /// How a select group picks a bucket, if not by the switch's default. It needs OpenFlow 1.5.
        selection: Option<Selection<'a>> [with_selection] = None,
    }
    /// A group to send. In a select group, a bucket that states no weight has weight 1.
    pub fn new(id: u32, kind: GroupType, buckets: Entries<'a, Bucket<'a>>);
}

impl<'a> GroupView<'a> {
    /// A copy, byte for byte.
    pub fn to_group(&self) -> Group {
        Group::copy_of(*self)
    }

    pub(super) fn with_buckets(self, buckets: Entries<'a, Bucket<'a>>) -> Self {
        Self { buckets, ..self }
    }

    /// Its buckets, each with the id that it has on the switch.
    pub(crate) fn numbered_buckets(&self) -> impl Iterator<Item = Bucket<'a>> + use<'a> {
        let taken: BTreeSet<u32> = self.buckets.iter().filter_map(|it| it.id).collect();
        let mut free = (0..).filter(move |id| !taken.contains(id));
        (self.buckets.iter()).map(move |it| it.with_id(it.id.or_else(|| free.next())))
    }

    /// Whether its buckets have other ids than the switch would give them, which count up from 0.
    pub(crate) fn has_own_ids(&self) -> bool {
        (self.numbered_buckets().zip(0..)).any(|(bucket, index)| bucket.id != Some(index))
    }

    /// Reads what follows a dump entry's length or a group-mod's command. In OpenFlow 1.5, it also
    /// returns the four bytes that hold a command's bucket.
    pub(super) fn decode_body(reader: &mut Reader<'a>) -> Result<(Self, Option<u32>), DecodeError> {
        let [kind, _] = reader.array()?;
        let (id, kind) = (reader.u32()?, GroupType::from(kind));
        if reader.dialect() < Dialect::V1_5 {
            // Padding from the wire must not pass for a stored id.
            let mut buckets = reader
                .sub(reader.len())?
                .with_dialect(reader.dialect().max(Dialect::V1_3));
            return Ok((Self::new(id, kind, Entries::decode(&mut buckets)?), None));
        }
        let ([length, _], position) = (<[u16; 2]>::decode(reader)?, reader.u32()?);
        // The length wraps if the group has passed 64 KiB, but the properties are always short.
        let properties = usize::from((reader.len() as u16).wrapping_sub(length));
        let length = reader.len().checked_sub(properties);
        let mut buckets = reader.sub(length.ok_or_else(|| reader.error("bad length"))?)?;
        if kind == GroupType::Select {
            buckets = buckets.with_dialect(Dialect::V1_5Select);
        }
        let group = Self::new(id, kind, Entries::decode(&mut buckets)?);
        Ok((
            group.with_selection(Selection::find(reader)?),
            Some(position),
        ))
    }

    pub(super) fn encode_body(
        &self,
        position: u32,
        dialect: Dialect,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        out.put_slice(&[self.kind.into(), 0]);
        out.put_u32(self.id);
        match dialect {
            Dialect::V1_5 => {}
            Dialect::Stored => return self.buckets.encode(out),
            _ if self.selection.is_some() => {
                return Err(EncodeError::lacking(dialect, "`selection_method`"));
            }
            _ if self.has_own_ids() => return Err(EncodeError::lacking(dialect, "`bucket_id`")),
            _ => return self.buckets.encode_in(dialect, out),
        }
        let start = out.len();
        [0, position].encode(out)?;
        (self.numbered_buckets()).try_for_each(|bucket| bucket.put_in_1_5(self.kind, out))?;
        let length = length_field(out.len() - start - 8)?;
        out[start..start + 2].copy_from_slice(&length.to_be_bytes());
        self.selection
            .map_or(Ok(()), |selection| selection.put(out))
    }
}

impl<'a> Entry<'a> for GroupView<'a> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut entry = reader.wrapped_record()?;
        entry.skip(2)?;
        Ok(Self::decode_body(&mut entry)?.0)
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.encode_in(Dialect::Stored, out)
    }

    fn encode_in(&self, dialect: Dialect, out: &mut BytesMut) -> Result<(), EncodeError> {
        with_length(out, 0, |out| {
            out.put_u16(0);
            self.encode_body(0, dialect, out)
        })
    }
}
