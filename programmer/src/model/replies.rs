//! The switch's replies to an agent's own request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use getset::CopyGetters;
use ofproto::PortNo;
use ofproto::message::{
    Counters, Frame, Message, PortDescription, PortStats, ReplyBody, TableStats,
};

use super::BridgePort;
use super::notice::NameOf;

/// All that the switch said in reply to [one request](crate::Programmer::request). Many
/// requests have no reply.
#[derive(Clone, Debug, Default)]
pub struct Replies {
    frames: Vec<Frame>,
    /// The full names of the ports in them.
    names: BTreeMap<PortNo, Arc<str>>,
}

impl Replies {
    /// The messages, in the order in which they came.
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.frames.iter().filter_map(|frame| frame.decode().ok())
    }

    /// What the parts of a dump or of statistics hold.
    pub fn bodies(&self) -> impl Iterator<Item = ReplyBody<'_>> {
        self.messages().filter_map(|message| match message {
            Message::MultipartReply(reply) => Some(reply.body()),
            _ => None,
        })
    }

    pub(crate) fn push(&mut self, frame: Frame) {
        self.frames.push(frame);
    }

    pub(crate) fn name_ports(&mut self, name_of: NameOf<'_>) {
        let described = self.ports().into_iter().map(|it| it.0);
        let ports = described.chain(self.port_stats().into_iter().map(|it| it.0));
        let names = ports.filter_map(|it| Some((it.number(), name_of(it.number())?)));
        self.names = names.collect();
    }

    pub(crate) fn ports(&self) -> Vec<(BridgePort, PortDescription)> {
        let lists = self.bodies().filter_map(|body| match body {
            ReplyBody::Ports(ports) => Some(ports),
            _ => None,
        });
        let named = |it: PortDescription| {
            let name = self.names.get(&it.number()).cloned();
            let name = name.unwrap_or_else(|| it.name().into());
            (BridgePort::new(it.number(), Some(name)), it)
        };
        lists.flatten().map(named).collect()
    }

    pub(crate) fn port_stats(&self) -> Vec<(BridgePort, PortStats)> {
        let lists = self.bodies().filter_map(|body| match body {
            ReplyBody::PortStats(ports) => Some(ports),
            _ => None,
        });
        let port = |number: PortNo| BridgePort::new(number, self.names.get(&number).cloned());
        lists.flatten().map(|it| (port(it.port()), it)).collect()
    }

    pub(crate) fn table_stats(&self) -> Vec<TableStats> {
        let lists = self.bodies().filter_map(|body| match body {
            ReplyBody::TableStats(tables) => Some(tables),
            _ => None,
        });
        lists.flatten().collect()
    }

    pub(crate) fn resource_stats(&self) -> Vec<ResourceStats> {
        let mut all: Vec<ResourceStats> = Vec::new();
        for body in self.bodies() {
            match body {
                ReplyBody::GroupStats(groups) => {
                    all.extend(groups.iter().map(|it| ResourceStats {
                        id: it.id(),
                        users: it.references(),
                        total: it.total(),
                        age: it.age().duration().unwrap_or_default(),
                        parts: it.buckets().iter().collect(),
                    }))
                }
                ReplyBody::MeterStats(meters) => {
                    all.extend(meters.iter().map(|it| ResourceStats {
                        id: it.id(),
                        users: it.flows(),
                        total: it.total(),
                        age: it.age().duration().unwrap_or_default(),
                        parts: it.bands().iter().collect(),
                    }))
                }
                _ => {}
            }
        }
        all.sort_by_key(|it| it.id);
        all
    }
}

/// The counters of a group or a meter.
#[derive(Clone, Debug, CopyGetters)]
pub struct ResourceStats {
    /// Its id.
    #[getset(get_copy = "pub")]
    id: u32,
    /// How many flows and groups use it.
    #[getset(get_copy = "pub")]
    users: u32,
    /// All its traffic.
    #[getset(get_copy = "pub")]
    total: Counters,
    /// How long it has existed.
    #[getset(get_copy = "pub")]
    age: Duration,
    parts: Vec<Counters>,
}

impl ResourceStats {
    /// The traffic of each of a group's buckets, or that each of a meter's bands acted on.
    pub fn parts(&self) -> &[Counters] {
        &self.parts
    }
}
