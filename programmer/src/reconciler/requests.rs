//! Sends an agent's requests, and takes their answers out of the stream before the sync sees them.
//!
//! A commit blames any stray error on its bundle, and a survey keeps any stray flows.

use ofproto::message::{FlowFilter, Message, PacketOut, ReplyBody, RequestBody};
use ofproto::{Flow, Port};

use super::connection::Connection;
use super::exchange::{Exchange, RequestId};
use super::outbox::Outbox;
use super::request::{FlowCounters, Request, RequestError};
use super::{Fault, Output, Reconciler};
use crate::flow_map::FlowMap;
use crate::ports::PortMap;

/// Each request has the switch search a table, so a scope with more flows is read in one.
const MAX_SINGLE_READS: usize = 16;

impl Reconciler {
    /// The result comes as an [`Output::Answer`].
    pub(crate) fn request(&mut self, id: RequestId, request: Request) {
        let mut connection = self.connection.take();
        let sent = match connection.as_mut() {
            Some(open) if open.datapath_id.is_some() => self.send_request(open, id, request),
            _ => Err(RequestError::NotConnected),
        };
        self.connection = connection;
        if let Err(error) = sent {
            self.outputs.push_back(Output::Answer(id, Err(error)));
        }
    }

    fn send_request(
        &mut self,
        connection: &mut Connection,
        id: RequestId,
        request: Request,
    ) -> Result<(), RequestError> {
        // A subscriber must hear of what its own packet causes.
        self.ask_for_events(connection).map_err(unsendable)?;
        let outbox = &mut connection.outbox;
        let first_xid = outbox.reserve_xids(0);
        let mut sought = None;
        match request {
            Request::PacketOut { .. } if self.config.observe => {
                return Err(RequestError::Observing);
            }
            Request::PacketOut {
                in_port,
                actions,
                packet,
            } => {
                let ports = self.latest_ports(connection.datapath_id);
                send_packet(&in_port, actions, &packet, &ports, outbox)?;
            }
            Request::Counters(frame) => {
                let message = frame.message().map_err(|_| RequestError::TooLarge)?;
                outbox.send(message).map_err(unsendable)?;
            }
            Request::ScopeCounters(scope) => {
                let flows = sought.insert(FlowMap::default());
                for flow in self.desired.wanted_by(&scope) {
                    flows.insert(flow.to_flow(), ());
                }
                for filter in filters_for(flows) {
                    (outbox.send(RequestBody::Flows(filter))).map_err(unsendable)?;
                }
            }
        }
        let barrier = outbox.send(Message::BarrierRequest).map_err(unsendable)?;
        connection.unanswered.push_back(Exchange {
            id,
            first_xid,
            barrier,
            sought,
            found: Vec::new(),
            refusal: None,
        });
        Ok(())
    }

    /// Returns whether the message answers a request.
    pub(super) fn take_answer(
        &mut self,
        connection: &mut Connection,
        xid: u32,
        message: &Message<'_>,
    ) -> bool {
        // Nothing overtakes a barrier, so only the oldest can be answered.
        let unanswered = &mut connection.unanswered;
        let Some(exchange) = unanswered.front_mut().filter(|oldest| oldest.covers(xid)) else {
            return false;
        };
        match message {
            Message::Error(error) => exchange.refusal = exchange.refusal.or(Some(error.code())),
            Message::MultipartReply(reply) => {
                let ReplyBody::Flows(entries) = reply.body() else {
                    return false;
                };
                let ports = self.latest_ports(connection.datapath_id);
                for entry in entries.iter() {
                    let flow = entry.flow().canonical();
                    if exchange.claims(flow.view()) {
                        exchange.found.push(FlowCounters::new(flow, &entry, &ports));
                    }
                }
            }
            Message::BarrierReply => {}
            _ => return false,
        }
        if xid == exchange.barrier
            && let Some(done) = unanswered.pop_front()
        {
            let refusal = done.refusal.map(RequestError::Refused);
            let answer = refusal.map_or(Ok(done.found), Err);
            self.outputs.push_back(Output::Answer(done.id, answer));
        }
        true
    }

    /// Call this before the connection is dropped.
    pub(super) fn interrupt_requests(&mut self) {
        let open = self.connection.iter_mut();
        let lost = open.flat_map(|connection| connection.unanswered.drain(..));
        self.outputs
            .extend(lost.map(|lost| Output::Answer(lost.id, Err(RequestError::Interrupted))));
    }
}

/// Only its size keeps a message from being encoded.
fn unsendable(_: Fault) -> RequestError {
    RequestError::TooLarge
}

fn send_packet(
    in_port: &Port,
    mut actions: Flow,
    packet: &[u8],
    ports: &PortMap,
    outbox: &mut Outbox,
) -> Result<(), RequestError> {
    let resolve = |name: &str| {
        (ports.resolve(name)).ok_or_else(|| RequestError::UnknownPort(ports.explain(name)))
    };
    let in_port = match in_port {
        Port::Number(number) => *number,
        Port::Name(name) => resolve(name)?,
        other => return Err(RequestError::UnknownPort(format!("{other} is not a port"))),
    };
    (actions.port_names()).try_for_each(|name| resolve(name).map(drop))?;
    let _ = actions.link(|name| ports.resolve(name));
    let actions = actions.view().instructions().applied();
    let message = Message::PacketOut(PacketOut::new(in_port, actions, packet));
    outbox.send(message).map(drop).map_err(unsendable)
}

/// Filters that between them select all of the flows, and few others.
fn filters_for(flows: &FlowMap) -> Vec<FlowFilter<'_>> {
    let all = FlowFilter::default();
    match flows.flows().next() {
        Some(first) if flows.len() > MAX_SINGLE_READS => {
            let cookie = first.cookie();
            let differences = flows.flows().map(|flow| flow.cookie().get() ^ cookie.get());
            let filter = all.with_cookie(cookie, !differences.fold(0, |all, bits| all | bits));
            match flows.flows().all(|flow| flow.table() == first.table()) {
                true => vec![filter.with_table(first.table())],
                false => vec![filter],
            }
        }
        _ => (flows.flows())
            .map(|flow| {
                all.with_table(flow.table())
                    .with_cookie(flow.cookie(), u64::MAX)
                    .with_matching(flow.matching())
            })
            .collect(),
    }
}
