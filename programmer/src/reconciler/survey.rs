//! One round of reading the switch: requests, then a barrier whose reply ends the round.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use ofproto::message::{
    ALL_METERS, Entries, FlowFilter, FlowStats, Message, MonitorFlags, MonitorRequest, ReplyBody,
    RequestBody,
};
use ofproto::{Flow, PortNo};

use super::Fault;
use super::outbox::Outbox;
use crate::desired::FlowTable;
use crate::flow_map::{has_timeout, key_hash};
use crate::resource::{Resource, Resources};

const MONITOR_ID: u32 = 1;
/// The switch fills this hidden table when it creates a bridge, and no flush touches it.
const INTERNAL_TABLE: u8 = 254;

/// What to read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Questions {
    pub(super) monitor: bool,
    pub(super) ports: bool,
    pub(super) resources: bool,
    pub(super) flows: bool,
    /// When the bridge was created, and which of its flows are younger than this.
    pub(super) ages: Option<Duration>,
}

#[derive(Debug)]
pub(super) struct Survey {
    pub(super) asked: Questions,
    pub(super) ports: Vec<(Arc<str>, PortNo)>,
    /// Whether a port changed meanwhile, perhaps after they were listed.
    pub(super) ports_changed: bool,
    pub(super) resources: Resources,
    /// The single flows that were asked for, and any with a narrower match.
    pub(super) probed: Vec<Flow>,
    /// The latest time at which the bridge can have been created.
    pub(super) born: Option<Instant>,
    /// The key hashes of the flows that are younger than [`Questions::ages`].
    pub(super) rewritten: HashSet<u64>,
    /// Desired flows with timeouts, and when each was added.
    pub(super) timed: Vec<(Flow, Instant)>,
    dump_xid: Option<u32>,
    /// The requests without whose answers we cannot go on. A switch may lack the others.
    essential: Vec<u32>,
    pub(super) dump_begun: bool,
    barrier: u32,
}

impl Survey {
    pub(super) fn start(
        asked: Questions,
        probes: &[Flow],
        outbox: &mut Outbox,
    ) -> Result<Self, Fault> {
        let mut essential: Vec<u32> = Vec::new();
        if asked.ages.is_some() {
            outbox.send(RequestBody::Flows(
                FlowFilter::default().with_table(INTERNAL_TABLE),
            ))?;
        }
        // The monitor goes first, so that no change falls between it and the dump.
        if asked.monitor {
            let flags = MonitorFlags::ADD
                | MonitorFlags::DELETE
                | MonitorFlags::MODIFY
                | MonitorFlags::ACTIONS;
            outbox.send(RequestBody::Monitor(Entries::new(&[MonitorRequest::new(
                MONITOR_ID, flags,
            )])))?;
        }
        if asked.ports {
            essential.push(outbox.send(RequestBody::Ports)?);
        }
        if asked.resources {
            outbox.send(Message::TlvTableRequest)?;
            outbox.send(RequestBody::Meters(ALL_METERS))?;
            outbox.send(RequestBody::Groups)?;
        }
        for flow in probes.iter().map(Flow::view) {
            let filter = FlowFilter::default()
                .with_table(flow.table())
                .with_cookie(flow.cookie(), u64::MAX);
            outbox.send(RequestBody::Flows(filter.with_matching(flow.matching())))?;
        }
        let dump_xid = asked
            .flows
            .then(|| outbox.send(RequestBody::Flows(FlowFilter::default())))
            .transpose()?;
        essential.extend(dump_xid);
        let barrier = outbox.send(Message::BarrierRequest)?;
        essential.push(barrier);
        let (ports, resources) = (Vec::new(), Resources::new());
        Ok(Self {
            asked,
            ports,
            resources,
            ports_changed: false,
            probed: Vec::new(),
            born: None,
            rewritten: HashSet::new(),
            timed: Vec::new(),
            dump_xid,
            essential,
            dump_begun: false,
            barrier,
        })
    }

    /// Returns whether the survey is over.
    pub(super) fn handle(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        table: &mut FlowTable,
        now: Instant,
    ) -> Result<bool, Fault> {
        match message {
            Message::BarrierReply if xid == self.barrier => {
                if self.asked.flows && !self.dump_begun {
                    return Err(Fault::Protocol(
                        "it did not answer the request for its flows".into(),
                    ));
                }
                return Ok(true);
            }
            Message::Error(error) if self.essential.contains(&xid) => {
                return Err(Fault::Protocol(format!("it refused to be read: {error}")));
            }
            Message::PortStatus(_) => self.ports_changed = true,
            Message::TlvTableReply(reply) => {
                self.keep(reply.mappings().iter().map(Resource::TlvMapping))
            }
            Message::MultipartReply(reply) => self.handle_part(xid, reply.body(), table, now),
            _ => {}
        }
        Ok(false)
    }

    fn handle_part(&mut self, xid: u32, body: ReplyBody<'_>, table: &mut FlowTable, now: Instant) {
        match body {
            ReplyBody::Flows(entries) if Some(xid) == self.dump_xid => {
                if !std::mem::replace(&mut self.dump_begun, true) {
                    table.forget_switch();
                }

                for entry in entries.iter() {
                    table.saw_dumped(entry.flow());
                    if has_timeout(entry.flow()) {
                        let wanted = table.find(entry.flow()).and_then(|id| table.wanted(id));
                        let wanted = wanted.filter(|&wanted| wanted == entry.flow());
                        let timed = wanted.map(|flow| flow.to_flow()).zip(added(&entry, now));
                        self.timed.extend(timed);
                    }
                    if self
                        .asked
                        .ages
                        .is_some_and(|limit| entry.age().duration().is_some_and(|age| age < limit))
                    {
                        self.rewritten
                            .insert(key_hash(entry.flow().canonical().view()));
                    }
                }
            }
            ReplyBody::Flows(entries) => {
                for entry in entries.iter() {
                    match entry.flow().table() {
                        INTERNAL_TABLE => {
                            self.born = self.born.into_iter().chain(added(&entry, now)).min()
                        }
                        _ => self.probed.push(entry.flow().canonical()),
                    }
                }
            }
            ReplyBody::Groups(groups) => {
                self.keep(groups.iter().map(|group| Resource::Group(group.to_group())))
            }
            ReplyBody::Meters(meters) => {
                self.keep(meters.iter().map(|meter| Resource::Meter(meter.to_meter())))
            }
            ReplyBody::Ports(ports) => self
                .ports
                .extend(ports.iter().map(|port| (port.name().into(), port.number()))),
            _ => {}
        }
    }

    fn keep(&mut self, found: impl Iterator<Item = Resource>) {
        self.resources
            .extend(found.map(|resource| (resource.key(), resource)));
    }
}

fn added(entry: &FlowStats<'_>, now: Instant) -> Option<Instant> {
    now.checked_sub(entry.age().duration()?)
}
