//! The text of whole messages, and of the bodies that are not declared with their text.

use std::fmt::{Display, Formatter, Result};

use super::style::{buffer, bytes, count, each, flags, hex, id, list, plain, word};
use super::*;
use crate::{MatchView, PortNo};

/// Writes what follows the message's name.
pub(super) fn details(f: &mut Formatter<'_>, message: &Message<'_>) -> Result {
    match message {
        Message::Hello(hello) => {
            let versions = hello.versions().map(|version| format!("{version:#04x}"));
            list(f, " versions=", versions)
        }
        Message::Error(error) => {
            plain(f, " ", error)?;
            bytes(f, "\n data=", error.data())
        }
        Message::MultipartRequest(request) => request.describe(f),
        Message::MultipartReply(reply) => reply.describe(f),
        Message::BundleAdd(add) => {
            hex(f, " bundle_id=", add.id())?;
            flags(f, " flags=", add.flags())?;
            match add.message() {
                Ok(member) => plain(f, "\n ", member),
                Err(error) => plain(f, "\n malformed: ", error),
            }
        }
        Message::RequestForward(forward) => match forward.message() {
            Ok(request) => plain(f, "\n ", request),
            Err(error) => plain(f, "\n malformed: ", error),
        },
        Message::GetAsyncReply2(properties) => each(f, " ", *properties),
        Message::NiciraFlowMod(change) => plain(f, " ", change),
        Message::Experimenter(raw) => plain(f, " ", raw),
        Message::Opaque(raw) => {
            plain(f, " type=", raw.kind())?;
            bytes(f, " body=", raw.body())
        }
        _ => message.describe_listed(f),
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
            GroupCommand::InsertBuckets => {
                write!(f, "INSERT_BUCKET command_bucket_id:{},{}", it.position(), it.group())
            }
            GroupCommand::RemoveBuckets => {
                write!(f, "REMOVE_BUCKET command_bucket_id:{},", it.position())?;
                id(f, "group_id=", it.group().id())
            }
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
    MonitorRequest<'_> => |it, f| {
        plain(f, "id=", it.id())?;
        if it.is_cancel() {
            return f.write_str(" cancel");
        }
        flags(f, " flags=", it.flags())?;
        outputs(f, it.out_port(), it.out_group())?;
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
            FlowUpdate::Paused => f.write_str("event=PAUSED"),
            FlowUpdate::Resumed => f.write_str("event=RESUMED"),
            FlowUpdate::Abbreviated(xid) => hex(f, "event=ABBREV xid=", xid),
        }
    }
    PacketOut<'_> => |it, f| {
        plain(f, "in_port=", it.in_port())?;
        if !it.metadata().is_empty() {
            plain(f, ",", it.metadata())?;
        }
        plain(f, " actions=", it.actions())?;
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
