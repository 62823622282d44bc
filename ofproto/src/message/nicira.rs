//! Nicira's flow messages, which give OpenFlow 1.0 every field and every table.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::flow_stats::FlowFilter;
use super::monitor::{MonitorFlags, MonitorRequest, read_update_head};
use super::{Age, Entry, FlowCommand, FlowMod, FlowStats, FlowUpdate};
use crate::action::{check_actions_1_0, instructions_of_1_0};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, Reader, length_field, padding, with_length};
use crate::{Cookie, Flow, FlowFlags, FlowView, InstructionsView, MatchView, PortNo};

/// The headers of the cookie, which these messages hold among the fields of a match.
const COOKIE: [u8; 4] = [0, 1, 30 << 1, 8];
const MASKED_COOKIE: [u8; 4] = [0, 1, 30 << 1 | 1, 16];

/// A flow-mod, an entry of a dump or a monitor's update, as OpenFlow 1.0 sent it. Its actions have
/// other forms than in later versions, so the [`head`](Self::head) has none.
///
/// To send one, encode the later version's message for [`Version::V1_0`](crate::Version::V1_0).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nicira<'a, T> {
    head: T,
    flow: Option<FlowView<'a>>,
    actions: &'a [u8],
    /// All of it, to encode as it came.
    bytes: &'a [u8],
}

impl<T: Copy> Nicira<'_, T> {
    /// Everything but the actions.
    pub fn head(&self) -> T {
        self.head
    }

    /// The whole flow as OpenFlow 1.3 would dump it, but with its [exact](FlowView::exact) match
    /// and without flags. It is `None` if there is no flow, or an action is not OpenFlow 1.0's.
    pub fn flow(&self) -> Option<Flow> {
        let head = self.flow?.exact();
        let instructions = instructions_of_1_0(self.actions, head.view().matching().layers())?;
        let instructions = InstructionsView::trusted(&instructions);
        Some(head.view().with_instructions(instructions).to_flow())
    }
}

/// What Nicira has a form of.
pub(super) trait Head<'a>: Copy {
    /// Reads all that comes before the actions, and gives the flow in it.
    fn read(record: &mut Reader<'a>) -> Result<(Self, Option<FlowView<'a>>), DecodeError>;

    fn record(reader: &mut Reader<'a>) -> Result<Reader<'a>, DecodeError> {
        reader.record(0)
    }

    /// Prints it with `flow` in place of its own.
    fn print(&self, flow: FlowView<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl<'a, T: Head<'a>> Entry<'a> for Nicira<'a, T> {
    fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let mut record = T::record(reader)?;
        let bytes = record.peek();
        let (head, flow) = T::read(&mut record)?;
        check_actions_1_0(record, 1)?;
        Ok(Self {
            head,
            flow,
            actions: record.rest(),
            bytes,
        })
    }

    fn encode(&self, out: &mut BytesMut) -> Result<(), EncodeError> {
        self.bytes.encode(out)
    }
}

impl<'a, T: Head<'a> + fmt::Display> fmt::Display for Nicira<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.flow(), self.flow) {
            (Some(flow), _) => self.head.print(flow.view(), f),
            (None, None) => self.head.fmt(f),
            (None, Some(_)) => {
                self.head.fmt(f)?;
                super::style::bytes(f, " unknown_actions=", self.actions)
            }
        }
    }
}

/// Reads a padded list of fields, and the cookie and mask at its end.
fn read_match<'a>(
    reader: &mut Reader<'a>,
    length: u16,
) -> Result<(MatchView<'a>, Cookie, u64), DecodeError> {
    let all = MatchView::decode_fields(reader.sub(length.into())?)?;
    reader.skip(padding(length.into()))?;
    let number = |bytes: &[u8]| crate::field::to_number(bytes) as u64;
    let is_cookie = |bytes: &[u8]| bytes.starts_with(&COOKIE) || bytes.starts_with(&MASKED_COOKIE);
    Ok(
        match all.iter().last().filter(|it| is_cookie(it.as_bytes())) {
            Some(cookie) => {
                let fields = &all.as_bytes()[..usize::from(length) - cookie.as_bytes().len()];
                let mask = cookie.mask().map_or(u64::MAX, number);
                (
                    MatchView::from_checked(fields),
                    Cookie::new(number(cookie.value())),
                    mask,
                )
            }
            None => (all, Cookie::default(), 0),
        },
    )
}

/// The fields and the cookie, without padding.
fn match_bytes(matching: MatchView<'_>, cookie: Cookie, mask: u64) -> Vec<u8> {
    let mut bytes = matching.as_bytes().to_vec();
    if mask != 0 {
        bytes.put_slice(if mask == u64::MAX {
            &COOKIE
        } else {
            &MASKED_COOKIE
        });
        bytes.put_u64(cookie.get() & mask);
    }
    if mask != 0 && mask != u64::MAX {
        bytes.put_u64(mask);
    }
    bytes
}

fn put_padded(fields: &[u8], out: &mut BytesMut) {
    out.put_slice(fields);
    out.put_bytes(0, padding(fields.len()));
}

fn narrow(port: PortNo) -> u16 {
    port.to_u16().unwrap_or(u16::MAX)
}

fn put_actions(flow: FlowView<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
    if flow.importance() != 0 {
        return Err(EncodeError::lacking(Dialect::V1_0, "`importance`"));
    }
    (flow
        .instructions()
        .put_in_1_0(flow.matching().layers(), out))
    .map(drop)
}

impl<'a> Head<'a> for FlowMod<'a> {
    fn record(reader: &mut Reader<'a>) -> Result<Reader<'a>, DecodeError> {
        reader.sub(reader.len())
    }

    fn read(record: &mut Reader<'a>) -> Result<(Self, Option<FlowView<'a>>), DecodeError> {
        let mut flow = FlowView::default();
        let (new_cookie, [table, command]) = (record.u64()?, record.array()?);
        (flow.idle_timeout, flow.hard_timeout) = (record.u16()?, record.u16()?);
        flow.priority = record.u16()?;
        let (buffer_id, out_port) = (record.u32()?, PortNo::from_u16(record.u16()?));
        let (flags, length) = (record.u16()?, record.u16()?);
        record.skip(6)?;
        let (matching, cookie, mask) = read_match(record, length)?;
        flow.table = table;
        flow.flags = FlowFlags::from_bits_retain(flags);
        flow.matching = matching;
        flow.cookie = match FlowCommand::from(command) {
            FlowCommand::Add => Cookie::new(new_cookie),
            _ => cookie,
        };
        let change = FlowMod::new(command.into(), flow).with_cookie_mask(mask);
        Ok((
            change.with_out_port(out_port).with_buffer_id(buffer_id),
            Some(flow),
        ))
    }

    fn print(&self, flow: FlowView<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = FlowMod::new(self.command(), flow).with_cookie_mask(self.cookie_mask());
        let change = change.with_out_port(self.out_port());
        write!(f, "{}", change.with_buffer_id(self.buffer_id()))
    }
}

/// The table goes in the command's upper byte, which [`FlowModTableId`](super::Message::FlowModTableId) enables.
pub(super) fn put_flow_mod(change: &FlowMod<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
    let flow = change.flow();
    // OpenFlow 1.0 always resets the counts.
    let flags = flow.flags() - FlowFlags::RESET_COUNTS;
    if !(FlowFlags::SEND_FLOW_REM | FlowFlags::CHECK_OVERLAP).contains(flags) {
        return Err(EncodeError::lacking(
            Dialect::V1_0,
            "a flow without counters",
        ));
    }
    if change.out_group() != super::ANY_GROUP {
        return Err(EncodeError::lacking(Dialect::V1_0, "`out_group`"));
    }
    let fields = match_bytes(flow.matching(), flow.cookie(), change.cookie_mask());
    out.put_u64(match change.command() {
        FlowCommand::Add => flow.cookie().get(),
        // This keeps the cookies, as later versions do.
        _ => u64::MAX,
    });
    out.put_slice(&[flow.table(), change.command().into()]);
    for value in [flow.idle_timeout(), flow.hard_timeout(), flow.priority()] {
        out.put_u16(value);
    }
    out.put_u32(change.buffer_id());
    for value in [
        narrow(change.out_port()),
        flags.bits(),
        length_field(fields.len())?,
    ] {
        out.put_u16(value);
    }
    out.put_bytes(0, 6);
    put_padded(&fields, out);
    put_actions(flow, out)
}

impl<'a> Head<'a> for FlowStats<'a> {
    fn read(record: &mut Reader<'a>) -> Result<(Self, Option<FlowView<'a>>), DecodeError> {
        let mut flow = FlowView::default();
        [_, _, flow.table, _] = record.array()?;
        let age = Age::decode(record)?;
        let length;
        [
            flow.priority,
            flow.idle_timeout,
            flow.hard_timeout,
            length,
            _,
            _,
        ] = Entry::decode(record)?;
        flow.cookie = Cookie::decode(record)?;
        let [packets, bytes] = Entry::decode(record)?;
        (flow.matching, ..) = read_match(record, length)?;
        Ok((FlowStats::new(flow, age, packets, bytes), Some(flow)))
    }

    fn print(&self, flow: FlowView<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}",
            FlowStats::new(flow, self.age(), self.packets(), self.bytes())
        )
    }
}

pub(super) fn put_flow_stats(stats: &FlowStats<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
    let (flow, fields) = (stats.flow(), stats.flow().matching().as_bytes());
    with_length(out, 0, |out| {
        out.put_slice(&[0, 0, flow.table(), 0]);
        stats.age().encode(out)?;
        let length = length_field(fields.len())?;
        [
            flow.priority(),
            flow.idle_timeout(),
            flow.hard_timeout(),
            length,
            0,
            0,
        ]
        .encode(out)?;
        [flow.cookie().get(), stats.packets(), stats.bytes()].encode(out)?;
        put_padded(fields, out);
        put_actions(flow, out)
    })
}

impl<'a> Head<'a> for FlowUpdate<'a> {
    fn read(record: &mut Reader<'a>) -> Result<(Self, Option<FlowView<'a>>), DecodeError> {
        let (update, length) = read_update_head(record)?;
        let Some(flow) = update.flow() else {
            return Ok((update, None));
        };
        let flow = flow.with_matching(read_match(record, length)?.0);
        Ok((update.with_flow(flow), Some(flow)))
    }

    fn print(&self, flow: FlowView<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.with_flow(flow))
    }
}

/// Writes what follows the head of an update.
pub(super) fn put_update_body(flow: FlowView<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
    put_padded(flow.matching().as_bytes(), out);
    put_actions(flow.with_importance(0), out)
}

pub(super) fn read_filter<'a>(reader: &mut Reader<'a>) -> Result<FlowFilter<'a>, DecodeError> {
    let (out_port, length) = (PortNo::from_u16(reader.u16()?), reader.u16()?);
    let [table, ..] = reader.array::<4>()?;
    let (matching, cookie, mask) = read_match(reader, length)?;
    let filter = FlowFilter::default()
        .with_table(table)
        .with_out_port(out_port);
    Ok(filter.with_matching(matching).with_cookie(cookie, mask))
}

pub(super) fn put_filter(filter: &FlowFilter<'_>, out: &mut BytesMut) -> Result<(), EncodeError> {
    if filter.out_group() != super::ANY_GROUP {
        return Err(EncodeError::lacking(Dialect::V1_0, "`out_group`"));
    }
    let fields = match_bytes(filter.matching(), filter.cookie(), filter.cookie_mask());
    [narrow(filter.out_port()), length_field(fields.len())?].encode(out)?;
    out.put_slice(&[filter.table(), 0, 0, 0]);
    put_padded(&fields, out);
    Ok(())
}

pub(super) fn read_monitor<'a>(reader: &mut Reader<'a>) -> Result<MonitorRequest<'a>, DecodeError> {
    let (id, [flags, out_port, length]) = (reader.u32()?, Entry::decode(reader)?);
    let [table, ..] = reader.array::<6>()?;
    let request = MonitorRequest::new(id, MonitorFlags::from_bits_retain(flags));
    let request = request.with_out_port(PortNo::from_u16(out_port));
    Ok(request
        .with_table(table)
        .with_matching(read_match(reader, length)?.0))
}

pub(super) fn put_monitor(
    request: &MonitorRequest<'_>,
    out: &mut BytesMut,
) -> Result<(), EncodeError> {
    let fields = request.matching().as_bytes();
    out.put_u32(request.id());
    let length = length_field(fields.len())?;
    [request.flags().bits(), narrow(request.out_port()), length].encode(out)?;
    out.put_slice(&[request.table(), 0, 0, 0, 0, 0]);
    put_padded(fields, out);
    Ok(())
}
