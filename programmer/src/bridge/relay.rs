//! Carries an agent's packets, requests and events, turning port names into numbers and back.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::action::Action;
use ofproto::message::{Frame, Message, PacketOut, PortDescription};
use ofproto::{Port, PortNo};

use super::{Context, Output};
use crate::model::{
    Answer, FlowMap, FlowRemoved, Notice, PacketIn, PortEvent, Request, RequestError, RequestId,
    Warning,
};
use crate::openflow::{Fault, Interest, Question, check_permission};
use crate::vswitch::{BridgeRecord, OPENFLOW_NAME_BYTES, PortMap};

#[derive(Debug, Default)]
pub(super) struct Relay {
    /// The ports of the latest inventory. The desired state's can be older, as they stand still
    /// during a commit.
    ports: Option<Arc<PortMap>>,
    /// The last name at each number, if OpenFlow cuts it short. These are kept because a port
    /// leaves the database before the switch reports its deletion.
    long_names: HashMap<PortNo, Arc<str>>,
}

impl Relay {
    pub(super) fn send_request(
        &mut self,
        id: RequestId,
        request: Request,
        cx: &mut Context<'_>,
    ) -> Result<(), RequestError> {
        // Only its size keeps a message from being encoded.
        let too_large = |_: Fault| RequestError::TooLarge;
        // The subscriptions go first, or a packet-in that this request causes could be missed.
        (cx.connection.subscribe(cx.controls.interest)).map_err(too_large)?;
        let sent = match request {
            Request::PacketOut { .. } if cx.config.observe => return Err(RequestError::Observing),
            Request::PacketOut {
                in_port,
                mut actions,
                packet,
            } => {
                let ports = self.ports(cx);
                let unknown = |name: &str| RequestError::UnknownPort(ports.explain(name));
                let in_port = match in_port {
                    Port::Number(number) => number,
                    Port::Name(name) => ports.resolve(&name).ok_or_else(|| unknown(&name))?,
                    other => {
                        return Err(RequestError::UnknownPort(format!("{other} is not a port")));
                    }
                };
                if let Some(name) = actions.port_names().find(|it| ports.resolve(it).is_none()) {
                    return Err(unknown(name));
                }
                let _ = actions.link(|name| ports.resolve(name));
                let actions = actions.view().instructions().applied();
                let message = Message::PacketOut(PacketOut::new(in_port, actions, &packet));
                cx.connection.ask(id, Question::Message(message), cx.now)
            }
            Request::Counters(frame) => {
                let message = frame.message().map_err(|_| RequestError::TooLarge)?;
                cx.connection.ask(id, Question::Message(message), cx.now)
            }
            Request::Message(frame) => {
                let message = frame.decode().map_err(unsupported)?;
                check_permission(&message, cx.connection.version(), cx.config.observe)?;
                let sent = cx.connection.ask(id, Question::Verbatim(message), cx.now);
                return sent.map_err(unsupported);
            }
            Request::ScopeCounters(scope) => {
                let mut flows = FlowMap::default();
                for flow in cx.ledger.desired().wanted_by(&scope) {
                    flows.insert(flow.to_flow(), ());
                }
                cx.connection.ask(id, Question::CountersOf(flows), cx.now)
            }
        };
        sent.map_err(too_large)
    }

    pub(super) fn pass_answer(&mut self, id: RequestId, mut answer: Answer, cx: &mut Context<'_>) {
        if let Ok(response) = &mut answer {
            let ports = self.ports(cx);
            let name_of = &|number| ports.shared_name(number);
            response.replies.name_ports(name_of);
            for counters in &mut response.counters {
                if let Some(written) = cx.ledger.desired().keys().wanted_at(counters.flow().view())
                {
                    counters.spell_as(written);
                }
                counters.name_ports(name_of);
            }
        }
        cx.reporter.send(Output::Answer(id, answer));
    }

    /// Passes an event on to its subscribers. Returns whether the sync has no use for the message.
    pub(super) fn pass_event(
        &mut self,
        frame: &Frame,
        message: &Message<'_>,
        cx: &mut Context<'_>,
    ) -> bool {
        let interest = cx.controls.interest;
        let notice = match message {
            Message::PacketIn(_) | Message::PacketIn2(_) if interest.packets => {
                let ports = self.ports(cx);
                match PacketIn::new(message, frame, &|it| ports.shared_name(it)) {
                    Some(packet) => Notice::PacketIn(packet),
                    None => return false,
                }
            }
            Message::FlowRemoved(flow) if interest.removals => {
                let ports = self.ports(cx);
                Notice::FlowRemoved(FlowRemoved::new(flow, frame, &|it| ports.shared_name(it)))
            }
            Message::PortStatus(status) if interest.ports => {
                let name = self.full_name(&status.port(), cx.bridge_record());
                Notice::Port(PortEvent::new(status.reason(), status.port(), name))
            }
            _ => return false,
        };
        let for_sync = matches!(notice, Notice::Port(_)) && cx.connection.follows_ports();
        cx.reporter.send(Output::Notice(notice));
        !for_sync
    }

    /// Call this before the inventory is replaced, with the bridge's row in the old one.
    pub(super) fn forget_inventory(&mut self, bridge: Option<&BridgeRecord>, interest: Interest) {
        self.ports = None;
        let (Some(bridge), true) = (bridge, interest.ports) else {
            return self.long_names.clear();
        };
        for interface in &bridge.interfaces {
            match interface.number() {
                Some(number) if interface.name.len() > OPENFLOW_NAME_BYTES => {
                    self.long_names.insert(number, interface.name.clone())
                }
                number => number.and_then(|number| self.long_names.remove(&number)),
            };
        }
    }

    fn ports(&mut self, cx: &Context<'_>) -> Arc<PortMap> {
        if self.ports.is_none() {
            self.ports = cx.bridge_record().map(PortMap::from_database).map(Arc::new);
        }
        let ports = self.ports.as_ref().or(cx.ledger.desired().ports());
        ports.cloned().unwrap_or_default()
    }

    /// Completes a name that OpenFlow has cut short. The switch reports a new port before it
    /// writes its number in the database, so a port with no number there may be the one.
    fn full_name(&self, port: &PortDescription, bridge: Option<&BridgeRecord>) -> Arc<str> {
        let short = port.name();
        if short.len() < OPENFLOW_NAME_BYTES {
            return short.into();
        }
        let fits = |name: &&Arc<str>| name.starts_with(&*short);
        let only_one_at = |number: Option<PortNo>| {
            let there = (bridge?.interfaces.iter()).filter(|other| other.number() == number);
            let mut names = there.map(|interface| &interface.name).filter(fits);
            match (names.next(), names.next()) {
                (only, None) => only,
                _ => None,
            }
        };
        only_one_at(Some(port.number()))
            .or_else(|| self.long_names.get(&port.number()).filter(fits))
            .or_else(|| only_one_at(None))
            .map_or_else(|| short.as_ref().into(), Arc::clone)
    }
}

fn unsupported(error: impl ToString) -> RequestError {
    RequestError::Unsupported(error.to_string())
}

/// Tells an agent that waits for packets of a new flow that will never send it any.
pub(super) fn warn_of_other_controllers(cx: &mut Context<'_>) {
    if !cx.controls.interest.packets {
        return;
    }
    let (desired, own) = (cx.ledger.desired(), cx.config.controller_id);
    let versions = desired.keys().versions();
    let first = desired.pending_flows().find_map(|at| {
        let actions = versions.flow(at).view().instructions().applied().iter();
        let mut ids = actions.filter_map(|action| match action {
            Action::Controller(it) => Some(it.id()),
            Action::Output(it) if it.port() == PortNo::CONTROLLER.into() => Some(0),
            _ => None,
        });
        let id = ids
            .next()
            .filter(|&id| id != own && !ids.any(|id| id == own))?;
        Some((versions.place(at), id))
    });
    if let Some((place, id)) = first {
        cx.reporter.send(Warning::OtherController { place, id });
    }
}
