//! One round of reading the switch: requests, then a barrier whose reply ends the round.

use std::sync::Arc;

use ofproto::PortNo;
use ofproto::message::{
    ALL_METERS, AsyncConfig, Entries, FlowFilter, Message, MonitorFlags, MonitorRequest, ReplyBody,
    RequestBody,
};

use super::Fault;
use super::outbox::Outbox;
use crate::desired::FlowTable;
use crate::resource::{Resource, Resources};

const MONITOR_ID: u32 = 1;
/// Every reason for a port change, in every role.
const PORT_CHANGES: [u32; 2] = [0b111; 2];

/// What to read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Questions {
    pub(super) monitor: bool,
    pub(super) ports: bool,
    pub(super) resources: bool,
    pub(super) flows: bool,
}

#[derive(Debug)]
pub(super) struct Survey {
    pub(super) asked: Questions,
    pub(super) ports: Vec<(Arc<str>, PortNo)>,
    pub(super) resources: Resources,
    /// The requests without whose answers we cannot go on. A switch may lack the others.
    essential: Vec<u32>,
    dump_begun: bool,
    barrier: u32,
}

impl Survey {
    pub(super) fn start(asked: Questions, outbox: &mut Outbox) -> Result<Self, Fault> {
        let mut essential: Vec<u32> = Vec::new();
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
            // Set-config would also turn these on, but it changes how the bridge handles fragments.
            let events = AsyncConfig::new([0; 2], PORT_CHANGES, [0; 2]);
            outbox.send(Message::SetAsync(events))?;
            essential.push(outbox.send(RequestBody::Ports)?);
        }
        if asked.resources {
            outbox.send(Message::TlvTableRequest)?;
            outbox.send(RequestBody::Meters(ALL_METERS))?;
            outbox.send(RequestBody::Groups)?;
        }
        if asked.flows {
            essential.push(outbox.send(RequestBody::Flows(FlowFilter::default()))?);
        }
        let barrier = outbox.send(Message::BarrierRequest)?;
        essential.push(barrier);
        let (ports, resources) = (Vec::new(), Resources::new());
        Ok(Self {
            asked,
            ports,
            resources,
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
            Message::TlvTableReply(reply) => {
                self.keep(reply.mappings().iter().map(Resource::TlvMapping))
            }
            Message::MultipartReply(reply) => self.handle_part(reply.body(), table),
            _ => {}
        }
        Ok(false)
    }

    fn handle_part(&mut self, body: ReplyBody<'_>, table: &mut FlowTable) {
        match body {
            ReplyBody::Flows(entries) if self.asked.flows => {
                if !std::mem::replace(&mut self.dump_begun, true) {
                    table.forget_switch();
                }
                entries
                    .iter()
                    .for_each(|entry| table.saw_dumped(entry.flow()));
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
