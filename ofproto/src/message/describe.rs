//! The text of whole messages, and of the bodies that are not declared with their text.

use std::fmt::{Display, Formatter, Result};

use super::style::{buffer, bytes, count, each, flags, from_fn, hex, id, list, plain, word};
use super::*;
use crate::{MatchView, PortNo};

impl Message<'_> {
    /// What follows the [heading](Frame::heading) in print: nothing, or text that starts with a
    /// space or a newline. Each entry of a list has an indented line, and text from the wire is
    /// escaped. The wording is for people, and may change.
    pub fn details(&self) -> impl Display + '_ {
        from_fn(move |f| match self {
            Self::Hello(hello) => {
                let versions = hello.versions().map(|version| format!("{version:#04x}"));
                list(f, " versions=", versions)
            }
            Self::Error(error) => {
                plain(f, " ", error)?;
                bytes(f, "\n data=", error.data())
            }
            Self::MultipartRequest(request) => request.describe(f),
            Self::MultipartReply(reply) => reply.describe(f),
            Self::BundleAdd(add) => {
                hex(f, " bundle_id=", add.id())?;
                flags(f, " flags=", add.flags())?;
                match add.message() {
                    Ok(member) => plain(f, "\n ", member),
                    Err(error) => plain(f, "\n malformed: ", error),
                }
            }
            Self::Experimenter(raw) => plain(f, " ", raw),
            Self::Opaque(raw) => {
                plain(f, " type=", raw.kind())?;
                bytes(f, " body=", raw.body())
            }
            _ => self.describe_listed(f),
        })
    }
}

/// The [name](Message::name), a colon and the [details](Message::details).
impl Display for Message<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}:{}", self.name(), self.details())
    }
}

macro_rules! display {
    ($($type:ty => |$it:ident, $f:ident| $body:block)*) => {$(
        impl Display for $type {
            fn fmt(&self, $f: &mut Formatter<'_>) -> Result {
                let $it = self;
                $body
            }
        }
    )*};
}

display! {
    Experimenter<'_> => |it, f| {
        write!(f, "experimenter={:#x} subtype={}", it.id(), it.subtype())?;
        bytes(f, " data=", it.data())
    }
    Features => |it, f| {
        write!(f, "dpid:{:016x} n_tables:{}", it.datapath_id(), it.tables())?;
        write!(f, " n_buffers:{} auxiliary_id:{}", it.buffers(), it.auxiliary_id())?;
        hex(f, " capabilities:", it.capabilities())
    }
    SwitchConfig => |it, f| {
        match ["normal", "drop", "reassemble", "nx-match"].get(usize::from(it.flags())) {
            Some(name) => plain(f, "frags=", name)?,
            None => hex(f, "flags=", it.flags())?,
        }
        plain(f, " miss_send_len=", it.miss_send_len())
    }
    PortDescription => |it, f| {
        let name = it.name();
        write!(f, "{}({}): addr:{}", it.number(), name.as_bytes().escape_ascii(), it.address())?;
        flags(f, " config=", it.config())?;
        flags(f, " state=", it.state())?;
        write!(f, " current={:#x} advertised={:#x}", it.current(), it.advertised())?;
        write!(f, " supported={:#x} peer={:#x}", it.supported(), it.peer())?;
        write!(f, " speed={}kbps max_speed={}kbps", it.speed(), it.max_speed())
    }
    PortStatus => |it, f| {
        word(f, "", it.reason())?;
        plain(f, ": ", it.port())
    }
    FlowMod<'_> => |it, f| {
        match it.command() {
            FlowCommand::Add => f.write_str("ADD")?,
            FlowCommand::Modify => f.write_str("MOD")?,
            FlowCommand::ModifyStrict => f.write_str("MOD_STRICT")?,
            FlowCommand::Delete => f.write_str("DEL")?,
            FlowCommand::DeleteStrict => f.write_str("DEL_STRICT")?,
            FlowCommand::Other(command) => plain(f, "cmd:", command)?,
        }
        if it.cookie_mask() != 0 {
            hex(f, " cookie_mask=", it.cookie_mask())?;
        }
        buffer(f, " buffer=", it.buffer_id())?;
        outputs(f, it.out_port(), it.out_group())?;
        plain(f, " ", it.flow())
    }
    GroupMod<'_> => |it, f| {
        match it.command() {
            GroupCommand::Add => plain(f, "ADD ", it.group()),
            GroupCommand::Modify => plain(f, "MOD ", it.group()),
            GroupCommand::AddOrModify => plain(f, "ADD_OR_MOD ", it.group()),
            GroupCommand::Delete => id(f, "DEL group_id=", it.group().id()),
            GroupCommand::Other(command) => write!(f, "cmd:{command} {}", it.group()),
        }
    }
    MeterMod<'_> => |it, f| {
        match it.command() {
            MeterCommand::Add => plain(f, "ADD ", it.meter()),
            MeterCommand::Modify => plain(f, "MOD ", it.meter()),
            MeterCommand::Delete => id(f, "DEL meter=", it.meter().id()),
            MeterCommand::Other(command) => write!(f, "cmd:{command} {}", it.meter()),
        }
    }
    TlvTableMod<'_> => |it, f| {
        word(f, "", it.command())?;
        each(f, "\n ", it.mappings())
    }
    TlvTable<'_> => |it, f| {
        write!(f, "max_option_space={} max_fields={}", it.max_option_space(), it.max_fields())?;
        each(f, "\n ", it.mappings())
    }
    BundleControl<'_> => |it, f| {
        hex(f, "bundle_id=", it.id())?;
        word(f, " type=", it.step())?;
        flags(f, " flags=", it.flags())?;
        bytes(f, " properties=", it.properties())
    }
    FlowFilter<'_> => |it, f| {
        if it.cookie_mask() != 0 {
            write!(f, " cookie={}/{:#x}", it.cookie(), it.cookie_mask())?;
        }
        outputs(f, it.out_port(), it.out_group())?;
        scope(f, it.table(), it.matching())
    }
    FlowStats<'_> => |it, f| {
        plain(f, "duration=", it.age())?;
        count(f, ", n_packets=", it.packets())?;
        count(f, ", n_bytes=", it.bytes())?;
        plain(f, ", ", it.flow())
    }
    AggregateStats => |it, f| {
        count(f, "packet_count=", it.packets())?;
        count(f, " byte_count=", it.bytes())?;
        plain(f, " flow_count=", it.flows())
    }
    MonitorRequest<'_> => |it, f| {
        plain(f, "id=", it.id())?;
        flags(f, " flags=", it.flags())?;
        outputs(f, it.out_port(), ANY_GROUP)?;
        scope(f, it.table(), it.matching())
    }
    FlowUpdate<'_> => |it, f| {
        match it {
            FlowUpdate::Added(flow) => plain(f, "event=ADDED ", flow),
            FlowUpdate::Modified(flow) => plain(f, "event=MODIFIED ", flow),
            FlowUpdate::Deleted(flow, reason) => {
                word(f, "event=DELETED reason=", reason)?;
                plain(f, " ", flow)
            }
            FlowUpdate::Abbreviated(xid) => hex(f, "event=ABBREV xid=", xid),
        }
    }
    PacketOut<'_> => |it, f| {
        write!(f, "in_port={} actions={}", it.in_port(), it.actions())?;
        buffer(f, " buffer=", it.buffer_id())?;
        bytes(f, "\n packet=", it.packet())
    }
}

fn outputs(f: &mut Formatter<'_>, port: PortNo, group: u32) -> Result {
    if port != PortNo::ANY {
        plain(f, " out_port=", port)?;
    }
    if group != ANY_GROUP {
        plain(f, " out_group=", group)?;
    }
    Ok(())
}

fn scope(f: &mut Formatter<'_>, table: u8, matching: MatchView<'_>) -> Result {
    if table != ALL_TABLES {
        plain(f, " table=", table)?;
    }
    if !matching.is_empty() {
        plain(f, " ", matching)?;
    }
    Ok(())
}
