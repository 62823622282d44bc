//! One flow, group, meter or TLV mapping of a snapshot, as bytes:
//!
//! ```text
//! u8 1 if lost or 3 if back in part, and 4 more if it is extended
//! u64 when it became unconfirmed, or else all ones
//! plain:     u16 n, n x u32 indexes into the header's ports, one message
//! extended:  u32 n, n x u32 indexes, u16 importance, u32 m, m messages
//! ```
//!
//! Numbers are big-endian, and times are milliseconds since boot. The indexes belong to the item's
//! ordinary port numbers, in order. A message adds the item, with OpenFlow 1.3's layout around
//! actions of any version. A record is extended if that does not hold all of it. A group is then an
//! add and inserts in OpenFlow 1.5, and so is a flow that is too large otherwise.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{Buf, BufMut, BytesMut};
use ofproto::message::{FlowMod, Frame, GroupMod, Message};
use ofproto::{EncodeError, PortNo, Version};

use super::format::Clock;
use super::snapshot::{Item, Record};
use crate::model::Resource;

const CONFIRMED: u64 = u64::MAX;
const LOST: u8 = 1;
const PARTIAL: u8 = 2;
const EXTENDED: u8 = 4;

/// Returns whether the record is extended.
pub(super) fn encode(
    mut record: Record,
    indexes: &BTreeMap<&str, u32>,
    clock: &Clock,
    out: &mut BytesMut,
) -> Result<bool, EncodeError> {
    // What is lost may have no numbers. It gets new ones when it is restored, so any will do.
    if record.lost {
        record.item.link(|_| Some(PortNo::new(1)));
    }
    let start = out.len();
    out.put_u8((u8::from(record.lost) * LOST) | (u8::from(record.partial) * PARTIAL));
    out.put_u64((record.unconfirmed).map_or(CONFIRMED, |since| clock.millis(since)));
    let (labels, head) = (record.item.port_labels(), out.len());
    let put_labels = |out: &mut BytesMut| labels.iter().for_each(|it| out.put_u32(indexes[&***it]));

    let (message, importance) = match &record.item {
        Item::Flow(flow) => (
            Message::FlowMod(FlowMod::add(flow.view().with_importance(0))),
            flow.view().importance(),
        ),
        Item::Resource(resource) => (resource.add_message(), 0),
    };
    let group = match &record.item {
        Item::Resource(resource) => resource.as_group(),
        Item::Flow(_) => None,
    };
    if let (0, Ok(count)) = (importance, u16::try_from(labels.len()))
        && !group.is_some_and(|it| it.clone().strip_for_1_3())
    {
        out.put_u16(count);
        put_labels(out);
        if message.encode(0, out).is_ok() {
            return Ok(false);
        }
        out.truncate(head);
    }
    out[start] |= EXTENDED;
    out.put_u32(labels.len() as u32);
    put_labels(out);
    out.put_u16(importance);
    if let Some(group) = group {
        let parts = GroupMod::add(group).parts(Version::V1_5)?;
        out.put_u32(parts.len() as u32);
        parts.iter().for_each(|part| out.put_slice(part.as_bytes()));
    } else {
        out.put_u32(1);
        (message.encode(0, out)).or_else(|_| message.encode_as(Version::V1_5, 0, out))?;
    }
    Ok(true)
}

/// Takes one record from `bytes`. A message can add several TLV mappings.
pub(super) fn decode(
    bytes: &mut BytesMut,
    labels: &[Arc<str>],
    clock: &Clock,
    decoded: &mut Vec<Record>,
) -> Option<()> {
    let state = bytes.try_get_u8().ok()?;
    let (is_extended, state) = (state & EXTENDED != 0, state & !EXTENDED);
    let unconfirmed = Some(bytes.try_get_u64().ok()?)
        .filter(|&since| since != CONFIRMED)
        .map(|since| clock.instant(since));
    let count = match is_extended {
        true => bytes.try_get_u32().ok()?,
        false => bytes.try_get_u16().ok()?.into(),
    };
    let indexes = (0..count).map(|_| bytes.try_get_u32().ok());
    let ports = indexes.map(|index| labels.get(index? as usize).cloned());
    let mut ports = ports.collect::<Option<Vec<Arc<str>>>>()?.into_iter();
    let (importance, messages) = match is_extended {
        true => (bytes.try_get_u16().ok()?, bytes.try_get_u32().ok()?),
        false => (0, 1),
    };
    let mut keep = |item: Item| {
        decoded.push(Record {
            item,
            lost: state & !PARTIAL == LOST,
            partial: state == LOST | PARTIAL,
            unconfirmed,
        })
    };
    let frame = Frame::split(bytes).ok()??;
    match (
        if is_extended {
            frame.decode()
        } else {
            frame.message()
        }
        .ok()?,
        messages,
    ) {
        (Message::FlowMod(message), 1) => {
            let mut flow = message.flow().with_importance(importance).to_flow();
            flow.name_ports(|_| ports.next());
            keep(Item::Flow(flow));
        }
        (Message::GroupMod(message), 1..) => {
            let mut group = message.group().to_group();
            for _ in 1..messages {
                match Frame::split(bytes).ok()??.decode().ok()? {
                    Message::GroupMod(insert) => group.append_buckets(insert.group()),
                    _ => return None,
                }
            }
            group.name_ports(|_| ports.next());
            keep(Item::Resource(Resource::Group(group).into()));
        }
        (Message::MeterMod(it), 1) => keep(Item::Resource(
            Resource::Meter(it.meter().to_meter()).into(),
        )),
        (Message::TlvTableMod(message), 1) => {
            for mapping in message.mappings().iter() {
                keep(Item::Resource(Resource::TlvMapping(mapping).into()));
            }
        }
        _ => return None,
    }
    ports.next().is_none().then_some(())
}
