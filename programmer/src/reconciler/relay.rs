//! Asks the switch for the events that somebody wants, and passes them on with their ports named.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::PortNo;
use ofproto::message::{Frame, Message, PortDescription};

use super::connection::Connection;
use super::interest::Interest;
use super::notice::{BridgePort, FlowRemoved, Notice, PacketIn, PortEvent};
use super::{Fault, Output, Reconciler};
use crate::inventory::BridgeRecord;
use crate::ports::{OPENFLOW_NAME_BYTES, PortMap};

#[derive(Debug, Default)]
pub(super) struct Relay {
    interest: Interest,
    /// The latest inventory's ports. The desired state's stand still during a commit.
    ports: Option<Arc<PortMap>>,
    /// The last name at each number that OpenFlow cuts short. A port leaves OVSDB before the switch
    /// reports its deletion.
    long_names: HashMap<PortNo, Arc<str>>,
}

impl Relay {
    pub(super) fn has_subscribers(&self) -> bool {
        self.interest != Interest::default()
    }
}

impl Reconciler {
    pub(crate) fn set_interest(&mut self, interest: Interest) {
        self.relay.interest = interest;
    }

    /// Tells the switch of any change in what is wanted.
    pub(super) fn ask_for_events(&self, connection: &mut Connection) -> Result<(), Fault> {
        let mut wanted = self.relay.interest;
        wanted.ports |= connection.asked.ports_for_sync;
        if connection.datapath_id.is_some() && wanted != connection.asked.interest {
            // Set-config would also turn events on, but it changes how the bridge handles fragments.
            let xid = connection.outbox.send(Message::SetAsync(wanted.config()))?;
            (connection.asked.interest, connection.asked.xid) = (wanted, Some(xid));
        }
        Ok(())
    }

    /// Returns whether the message is none of the sync's business.
    pub(super) fn relay(
        &mut self,
        connection: &Connection,
        frame: &Frame,
        message: &Message<'_>,
    ) -> bool {
        let (interest, datapath_id) = (self.relay.interest, connection.datapath_id);
        let notice = match message {
            Message::PacketIn(packet) if interest.packets => Notice::PacketIn(PacketIn::new(
                packet,
                frame,
                &self.latest_ports(datapath_id),
            )),
            Message::FlowRemoved(flow) if interest.removals => Notice::FlowRemoved(
                FlowRemoved::new(flow, frame, &self.latest_ports(datapath_id)),
            ),
            Message::PortStatus(status) if interest.ports => {
                let description = status.port();
                let name = self.full_name(&description, datapath_id);
                Notice::Port(PortEvent {
                    port: BridgePort::new(description.number(), Some(name)),
                    reason: status.reason(),
                    description,
                })
            }
            Message::Error(error) if connection.asked.xid == Some(frame.xid()) => {
                tracing::warn!("the switch refused to send events: {error}");
                return true;
            }
            _ => return false,
        };
        let for_sync = matches!(notice, Notice::Port(_)) && connection.asked.ports_for_sync;
        self.outputs.push_back(Output::Notice(notice));
        !for_sync
    }

    /// Call this before the inventory is replaced.
    pub(super) fn leave_inventory(&mut self) {
        self.relay.ports = None;
        let mut names = std::mem::take(&mut self.relay.long_names);
        let datapath_id = self.connection.as_ref().and_then(|open| open.datapath_id);
        if self.relay.interest.ports
            && let Some(bridge) = self.bridge_record(datapath_id)
        {
            for interface in &bridge.interfaces {
                match interface.number() {
                    Some(number) if interface.name.len() > OPENFLOW_NAME_BYTES => {
                        names.insert(number, interface.name.clone())
                    }
                    number => number.and_then(|number| names.remove(&number)),
                };
            }
            self.relay.long_names = names;
        }
    }

    pub(super) fn latest_ports(&mut self, datapath_id: Option<u64>) -> Arc<PortMap> {
        if self.relay.ports.is_none() {
            let bridge = self.bridge_record(datapath_id);
            self.relay.ports = bridge.map(PortMap::from_database).map(Arc::new);
        }
        (self.relay.ports.clone())
            .or_else(|| self.desired.shared_ports())
            .unwrap_or_default()
    }

    fn bridge_record(&self, datapath_id: Option<u64>) -> Option<&BridgeRecord> {
        self.port_source
            .bridge(self.config.bridge_name.as_deref(), datapath_id?)
    }

    /// The switch reports a port before it writes the port's number in OVSDB.
    fn full_name(&self, port: &PortDescription, datapath_id: Option<u64>) -> Arc<str> {
        let short = port.name();
        if short.len() < OPENFLOW_NAME_BYTES {
            return short.into();
        }
        let fits = |name: &&Arc<str>| name.starts_with(&*short);
        let bridge = self.bridge_record(datapath_id);
        let only_one_at = |number: Option<PortNo>| {
            let there = (bridge?.interfaces.iter()).filter(|other| other.number() == number);
            let mut names = there.map(|interface| &interface.name).filter(fits);
            names.next().filter(|_| names.next().is_none())
        };
        only_one_at(Some(port.number()))
            .or_else(|| self.relay.long_names.get(&port.number()).filter(fits))
            .or_else(|| only_one_at(None))
            .map_or_else(|| short.as_ref().into(), Arc::clone)
    }
}
