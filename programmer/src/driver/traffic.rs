//! The handle's dealings with packets, events and counters.

use bytes::Bytes;
use ofproto::Port;
use ofproto::action::Action;
use ofproto::message::FlowFilter;
use tokio::sync::oneshot;

use super::handle::{Programmer, REQUEST_WINDOW};
use super::mailbox::Command;
use super::subscription::{Change, Subscription};
use crate::reconciler::{
    Answer, FlowCounters, FlowRemoved, PacketIn, PortEvent, Request, RequestError,
};

/// What a request counts for beside the caller's bytes.
const REQUEST_OVERHEAD: usize = 256;

/// The switch is asked for a kind of event only while somebody subscribes to it, and before any
/// transaction or request that follows the subscription.
impl Programmer {
    /// Subscribes to the packets that flows send to the controller.
    pub fn packet_ins(&self) -> Subscription<PacketIn> {
        Subscription::new(&self.subscriptions, Change::Packets)
    }

    /// Subscribes to ports that come, go or change.
    pub fn port_events(&self) -> Subscription<PortEvent> {
        Subscription::new(&self.subscriptions, Change::Ports)
    }

    /// Subscribes to the expiry and deletion of flows that have the `send_flow_rem` flag.
    pub fn flow_removals(&self) -> Subscription<FlowRemoved> {
        Subscription::new(&self.subscriptions, Change::Removals)
    }

    /// Applies `actions` to an Ethernet frame, as if it came from `in_port`, and waits until the
    /// switch has done so. For a packet from no port, give [`PortNo::CONTROLLER`](ofproto::PortNo).
    ///
    /// It does not wait for transactions: await a revision first if the packet needs its flows.
    ///
    /// # Errors
    ///
    /// Any [`RequestError`]. A packet is never kept for a switch that is away.
    pub fn packet_out<'a, P, A, B>(
        &self,
        in_port: P,
        actions: A,
        packet: B,
    ) -> impl Future<Output = Result<(), RequestError>> + Send + use<'_, 'a, P, A, B>
    where
        P: Into<Port>,
        A: IntoIterator<Item: Into<Action<'a>>>,
        B: Into<Bytes>,
    {
        let request = Request::packet_out(in_port.into(), actions, packet.into());
        async move { self.ask(request?).await.map(drop) }
    }

    /// Reads the counters of those of a scope's flows that are on the switch, in no set order.
    ///
    /// # Errors
    ///
    /// If the switch is away or refuses, or the driver has stopped.
    pub async fn scope_counters(&self, scope: &str) -> Result<Vec<FlowCounters>, RequestError> {
        self.ask(Request::ScopeCounters(scope.into())).await
    }

    /// Reads the counters of the flows that `filter` selects, whoever owns them, in no set order.
    ///
    /// # Errors
    ///
    /// If the switch is away or refuses, or the driver has stopped.
    pub async fn flow_counters(
        &self,
        filter: FlowFilter<'_>,
    ) -> Result<Vec<FlowCounters>, RequestError> {
        self.ask(Request::counters(filter)?).await
    }

    async fn ask(&self, request: Request) -> Answer {
        let cost = (request.size() + REQUEST_OVERHEAD).min(REQUEST_WINDOW);
        let room = self.window.clone().acquire_many_owned(cost as u32).await;
        let room = room.map_err(|_| RequestError::Stopped)?;
        let (reply, answer) = oneshot::channel();
        let command = Command::Request(Box::new(request), (reply, room));
        (self.commands.send(command).await).map_err(|_| RequestError::Stopped)?;
        answer.await.unwrap_or(Err(RequestError::Stopped))
    }
}
