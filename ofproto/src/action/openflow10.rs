//! OpenFlow 1.0's actions, to and from the form in which OpenFlow 1.3 dumps them.
//!
//! That dump loses two details, which the stored form keeps in bytes that mean nothing to it:
//! `set_tunnel64` has the NXM header of `tun_id`, and the output of `enqueue` has a `max_len`.

use bytes::BytesMut;

use super::coding::{records, take_record};
use super::instructions::Stage;
use super::prelude::*;
use super::set_field::{BitWrite, SET_FIELD, VLAN_PRESENT};
use super::translate::put_with;
use super::view::{inner_actions, put_container, read_record};
use super::{
    ActionsView, Instruction, InstructionsView, MAX_NESTING, PopQueue, PushVlan, SetQueue,
};
use crate::field::{
    ETH_DST, ETH_SRC, Header, IP_DSCP, IP_DST, IP_SRC, Layers, MPLS_LABEL, MPLS_TC, SCTP_DST,
    SCTP_SRC, TCP_DST, TCP_SRC, TUN_ID, UDP_DST, UDP_SRC, VLAN_PCP, VLAN_VID, to_number,
};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, NICIRA, Reader, padding, with_length};

/// An action's type in OpenFlow 1.0, or its subtype among Nicira's.
#[derive(Clone, Copy, PartialEq)]
enum Code {
    Standard(u8),
    Nicira(u8),
}

const OUTPUT: Code = Code::Standard(0);
const ENQUEUE: Code = Code::Standard(11);
const SET_TUNNEL_64: Code = Code::Nicira(9);
const WRITE_METADATA: Code = Code::Nicira(22);

/// What a later version has in place of an action.
#[derive(Clone, Copy, PartialEq)]
enum Successor {
    Action(u8),
    Write(Field),
}

/// The actions that hold at most one number: their code, the number's length, and their successor.
/// Of several rows for one code, the first that suits the packet applies, or else the last.
const PLAIN: [(Code, usize, Successor); 27] = {
    use {Code::*, Successor::*};
    [
        (Standard(1), 2, Write(VLAN_VID.field())),
        (Standard(2), 1, Write(VLAN_PCP.field())),
        (Standard(3), 0, Action(18)),
        (Standard(4), 6, Write(ETH_SRC.field())),
        (Standard(5), 6, Write(ETH_DST.field())),
        (Standard(6), 4, Write(IP_SRC.field())),
        (Standard(7), 4, Write(IP_DST.field())),
        (Standard(8), 1, Write(IP_DSCP.field())),
        (Standard(9), 2, Write(TCP_SRC.field())),
        (Standard(9), 2, Write(UDP_SRC.field())),
        (Standard(9), 2, Write(SCTP_SRC.field())),
        (Standard(9), 2, Action(9)),
        (Standard(10), 2, Write(TCP_DST.field())),
        (Standard(10), 2, Write(UDP_DST.field())),
        (Standard(10), 2, Write(SCTP_DST.field())),
        (Standard(10), 2, Action(10)),
        (Nicira(2), 4, Write(TUN_ID.field())),
        (SET_TUNNEL_64, 8, Write(TUN_ID.field())),
        (Nicira(4), 4, Action(21)),
        (Nicira(18), 0, Action(24)),
        (Nicira(23), 2, Action(19)),
        (Nicira(24), 2, Action(20)),
        (Nicira(25), 1, Action(15)),
        (Nicira(26), 0, Action(16)),
        (Nicira(30), 4, Write(MPLS_LABEL.field())),
        (Nicira(31), 1, Write(MPLS_TC.field())),
        (Nicira(40), 4, Action(22)),
    ]
};

/// OpenFlow 1.0 dumps a `set_field` of these as a `load`, and not as the action that writes them.
const DUMPED_AS_LOAD: [Field; 5] = [
    TUN_ID.field(),
    SCTP_SRC.field(),
    SCTP_DST.field(),
    MPLS_LABEL.field(),
    MPLS_TC.field(),
];

impl Code {
    fn of(record: &[u8]) -> Option<Self> {
        match *record {
            [0, kind, ..] => Some(Self::Standard(kind)),
            [0xff, 0xff, _, _, 0, 0, 0x23, 0x20, 0, subtype, ..] => Some(Self::Nicira(subtype)),
            _ => None,
        }
    }

    /// Where an argument of this length lies. Nicira aligns it.
    fn argument_at(self, length: usize) -> usize {
        match self {
            Self::Standard(_) => 4,
            Self::Nicira(_) => 10_usize.next_multiple_of(length.clamp(1, 8)),
        }
    }

    fn put(self, argument: &[u8], out: &mut BytesMut) {
        let (start, at) = (out.len(), self.argument_at(argument.len()));
        let length = (at + argument.len()).next_multiple_of(8);
        match self {
            Self::Standard(kind) => out.put_slice(&[0, kind, 0, length as u8]),
            Self::Nicira(subtype) => {
                out.put_slice(&[0xff, 0xff, 0, length as u8]);
                out.put_u32(NICIRA);
                out.put_u16(subtype.into());
            }
        }
        out.resize(start + at, 0);
        out.put_slice(argument);
        out.resize(start + length, 0);
    }
}

/// The actions inside a `clone` or a `ct`.
fn nested(record: Reader<'_>) -> Option<Reader<'_>> {
    inner_actions(record, Form::of(record.peek()))
}

/// Checks the framing of a list that lies `depth` lists deep, counting itself.
pub(crate) fn check_actions_1_0(mut list: Reader<'_>, depth: usize) -> Result<(), DecodeError> {
    if depth > MAX_NESTING {
        return Err(list.error("actions nested too deep"));
    }
    while !list.is_empty() {
        if let Some(inner) = nested(take_record(&mut list)?) {
            check_actions_1_0(inner, depth + 1)?;
        }
    }
    Ok(())
}

/// The stored instructions for a checked list of actions, in a flow whose match gives `layers`.
/// It is `None` if an action is not OpenFlow 1.0's, or the result would be too long.
pub(crate) fn instructions_of_1_0(actions: &[u8], layers: Layers) -> Option<BytesMut> {
    let last = records(Reader::new(actions)).last();
    let metadata = last.filter(|it| Code::of(it.peek()) == Some(WRITE_METADATA));
    let applied = &actions[..actions.len() - metadata.map_or(0, |it| it.len())];
    let mut out = BytesMut::new();
    if !applied.is_empty() {
        let (mut header, mut is_known) = (BytesMut::new(), None);
        Instruction::ApplyActions(ActionsView::default()).put(&mut header);
        put_container(&header, &mut out, |out| {
            is_known = read_list(Reader::new(applied), Context::new(layers), out);
        })?;
        is_known?;
    }
    if let Some(mut record) = metadata {
        record.skip(16).ok()?;
        let (value, mask) = (record.u64().ok()?, record.u64().ok()?);
        Instruction::WriteMetadata { value, mask }.put(&mut out);
    }
    InstructionsView::decode(&mut Reader::new(&out)).ok()?;
    Some(out)
}

fn read_list(list: Reader<'_>, mut context: Context, out: &mut BytesMut) -> Option<()> {
    for record in records(list) {
        if let Some(inner) = nested(record) {
            let (header, mut is_known) = (&record.peek()[..record.len() - inner.len()], None);
            put_container(header, out, |out| is_known = read_list(inner, context, out))?;
            is_known?;
            continue;
        }
        let start = out.len();
        read_action(record.peek(), &context, out)?;
        for action in ActionsView::trusted(&out[start..]) {
            // OpenFlow 1.0 waives the checks. This only follows the packet's headers.
            let _ = action.check(&mut context);
        }
    }
    Some(())
}

fn read_action(record: &[u8], context: &Context, out: &mut BytesMut) -> Option<()> {
    let code = Code::of(record);
    let argument = |at: usize, length: usize| record.get(at..at + length);
    let put_output = |out: &mut BytesMut, max_len: &[u8]| {
        let port = PortNo::from_u16(to_number(argument(4, 2)?) as u16).get();
        OUTPUT.put(&[&port.to_be_bytes(), max_len].concat(), out);
        Some(())
    };
    if code == Some(OUTPUT) {
        return put_output(out, argument(6, 2)?);
    }
    if code == Some(ENQUEUE) {
        Code::Standard(21).put(argument(12, 4)?, out);
        put_output(out, &[0xff; 2])?;
        Code::Nicira(5).put(&[], out);
        return Some(());
    }
    let rows = || PLAIN.iter().filter(|row| Some(row.0) == code);
    // The switch goes by the protocol's number alone, even in a later fragment.
    let mut whole = *context;
    whole.change(|layers| layers.is_later_fragment = false);
    let suits = |row: &&(Code, usize, Successor)| match row.2 {
        Successor::Write(field) => whole.knows(field.prerequisite()),
        Successor::Action(_) => false,
    };
    let Some(&(code, length, successor)) = rows().find(suits).or_else(|| rows().next_back()) else {
        // Every version has Nicira's other actions.
        return record
            .starts_with(&[0xff; 2])
            .then(|| out.put_slice(record));
    };
    let argument = argument(code.argument_at(length), length)?;
    match successor {
        Successor::Action(kind) => Code::Standard(kind).put(argument, out),
        Successor::Write(field) => {
            if is_in_tag(field) && !context.knows(Prerequisite::Vlan) {
                Code::Standard(17).put(&PushVlan::CUSTOMER.to_be_bytes(), out);
            }
            let value = match to_number(argument) {
                id if field == VLAN_VID => id | u128::from(VLAN_PRESENT),
                tos if field == IP_DSCP => tos >> 2,
                value => value,
            };
            let header = match code {
                SET_TUNNEL_64 => field.nxm_header(),
                _ => field.oxm_header(),
            };
            let length = 8 + field.bytes();
            out.put_u16(SET_FIELD.code() as u16);
            out.put_u16((length + padding(length)) as u16);
            header?.put(out);
            out.put_slice(&field.number_bytes(value));
            out.put_bytes(0, padding(length));
        }
    }
    Some(())
}

fn is_in_tag(field: Field) -> bool {
    field == VLAN_VID || field == VLAN_PCP
}

/// Whether `action` and `next` are how later versions dump a write that adds a tag only if the
/// packet has none. Written so in those versions, they always add one.
pub(super) fn implies_push(action: &Action<'_>, next: Option<&Action<'_>>, at: &Context) -> bool {
    *action == PushVlan::new(PushVlan::CUSTOMER).into()
        && matches!(next, Some(Action::SetField(set)) if is_in_tag(set.field()) && set.mask().is_none())
        && !at.knows(Prerequisite::Vlan)
}

/// What writing some instructions in OpenFlow 1.0 has shown.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fit {
    /// A write to a tag adds one only if there is none.
    pub(crate) implies_push: bool,
    /// An action has a form of its own in 1.0, which a later version would not give back.
    pub(crate) has_own_form: bool,
    /// A `set_field` had to become a `load`.
    pub(crate) is_respelled: bool,
}

impl InstructionsView<'_> {
    /// Writes them as a list of OpenFlow 1.0 actions, for a flow whose match gives `layers`.
    pub(crate) fn put_in_1_0(
        &self,
        layers: Layers,
        out: &mut BytesMut,
    ) -> Result<Fit, EncodeError> {
        let mut fit = Fit::default();
        for instruction in self.in_order() {
            match instruction {
                Instruction::ApplyActions(actions) => {
                    let list = Reader::new(actions.as_bytes());
                    write_list(list, Context::new(layers), &mut fit, out)?;
                }
                Instruction::WriteMetadata { value, mask } => {
                    WRITE_METADATA.put(&[value, mask].map(u64::to_be_bytes).concat(), out);
                }
                other if other.stage() == Stage::Meter => return Err(lacking("a meter")),
                _ => return Err(lacking("`goto_table` or the action set")),
            }
        }
        Ok(fit)
    }
}

fn lacking(what: &'static str) -> EncodeError {
    EncodeError::lacking(Dialect::V1_0, what)
}

fn write_list(
    list: Reader<'_>,
    mut context: Context,
    fit: &mut Fit,
    out: &mut BytesMut,
) -> Result<(), EncodeError> {
    let mut rest = records(list);
    while let Some(record) = rest.next() {
        let action = read_record(record);
        let next = || rest.clone().next().map(read_record);
        if let Some(inner) = nested(record) {
            with_length(out, 2, |out| {
                out.put_slice(&record.peek()[..record.len() - inner.len()]);
                write_list(inner, context, fit, out)
            })?;
        } else if matches!(action, Action::PushVlan(_))
            && implies_push(&action, next().as_ref(), &context)
        {
            fit.implies_push = true;
        } else if let Action::SetQueue(queue) = action
            && let Some(argument) = enqueue(queue, rest.clone())
        {
            fit.has_own_form = true;
            ENQUEUE.put(&argument, out);
            rest.nth(1);
        } else {
            write_action(record, &action, fit, out)?;
        }
        let _ = action.check(&mut context);
    }
    Ok(())
}

/// The argument of the `enqueue` that `queue` and the next two actions stand for, if they do.
fn enqueue<'a>(queue: SetQueue, mut rest: impl Iterator<Item = Reader<'a>>) -> Option<Vec<u8>> {
    let [0, 0, 0, 16, _, _, high, low, 0xff, 0xff, ..] = *rest.next()?.peek() else {
        return None;
    };
    let is_to_controller = PortNo::from_u16(u16::from_be_bytes([high, low])) == PortNo::CONTROLLER;
    (!is_to_controller && read_record(rest.next()?) == PopQueue.into()).then(|| {
        [
            &[high, low, 0, 0, 0, 0, 0, 0][..],
            &queue.id().to_be_bytes(),
        ]
        .concat()
    })
}

fn write_action(
    record: Reader<'_>,
    action: &Action<'_>,
    fit: &mut Fit,
    out: &mut BytesMut,
) -> Result<(), EncodeError> {
    let bytes = record.peek();
    let row = |successor: Successor| PLAIN.iter().find(|row| row.2 == successor);
    match (action, Code::of(bytes)) {
        (Action::Output(output), _) => {
            let port = output.port().number().to_u16().unwrap_or(u16::MAX);
            OUTPUT.put(&[&port.to_be_bytes(), &bytes[8..10]].concat(), out);
        }
        (Action::Move(_), _) => put_with(record, out, Action::encode),
        (Action::SetField(set), Some(Code::Standard(_))) => {
            let field = set.field();
            let whole = BitWrite::of(action).filter(|_| set.mask().is_none());
            let Some((write, &(mut code, mut length, _))) = whole.zip(row(Successor::Write(field)))
            else {
                fit.is_respelled = true;
                put_with(record, out, |_, out| set.encode_as_loads(out));
                return Ok(());
            };
            let is_wide =
                Header::parse(&bytes[4..]) == field.nxm_header() || write.value >> 32 != 0;
            if field == TUN_ID && is_wide {
                (code, length) = (SET_TUNNEL_64, 8);
            }
            let value = match write.value {
                id if field == VLAN_VID => id & !u128::from(VLAN_PRESENT),
                dscp if field == IP_DSCP => dscp << 2,
                value => value,
            };
            fit.has_own_form |= DUMPED_AS_LOAD.contains(&field);
            code.put(&value.to_be_bytes()[16 - length..], out);
        }
        (Action::Encap(_) | Action::Decap(_) | Action::DecNshTtl(_), _) => {
            return Err(lacking("`encap`, `decap` or `dec_nsh_ttl`"));
        }
        (_, Some(Code::Standard(kind))) => {
            let unknown = || lacking("`push_vlan`, `mod_nw_ttl` or a meter");
            let &(code, length, _) = row(Successor::Action(kind)).ok_or_else(unknown)?;
            code.put(&bytes[4..][..length], out);
        }
        _ => out.put_slice(bytes),
    }
    Ok(())
}
