//! The handle on a bridge.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use ofproto::action::Action;
use ofproto::message::{
    ALL_GROUPS, ALL_METERS, FlowFilter, Message, PortConfig, PortDescription, PortMod, PortStats,
    RequestBody, TableStats,
};
use ofproto::{Cookie, Flow, Port, PortNo};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, oneshot};

use super::{Builder, Events, Revision, Subscription, Transaction};
use crate::bridge::{Batch, Config, Inspection};
use crate::io::{Channels, Command, SubscriberChange};
use crate::model::{
    Answer, BridgePort, Contents, CookieRange, Error, FlowCounters, FlowRemoved, Forget, Ownership,
    PacketIn, PortEvent, Progress, Replies, Request, RequestError, ResourceStats, Status,
    TrackedConnections,
};
use crate::store::history::Mark;
use crate::store::{Health, StoredState};

/// How many bytes of requests may await the switch. It is less than the chunk in which a bundle is
/// encoded, so every write has room for some of the bundle.
const REQUEST_WINDOW: usize = 96 << 10;
/// How much of that window a request takes, beside the caller's bytes.
const REQUEST_OVERHEAD: usize = 256;

/// A handle on one bridge. Its clones share one desired state.
///
/// The switch is asked for a kind of event only while somebody subscribes to it, and before any
/// transaction or request that follows the subscription.
#[derive(Clone, Debug)]
pub struct Programmer {
    driver: Channels,
    window: Arc<Semaphore>,
    /// `None` for a guard, which owns nothing and takes no transactions.
    ownership: Option<Ownership>,
    config: Arc<Config>,
    state: Option<Arc<StoredState>>,
    disk: Option<Arc<Health>>,
}

impl Programmer {
    /// Starts on the settings for a bridge, given by name or by a connection string such as
    /// `tcp:192.0.2.1:6653`.
    pub fn builder(bridge: impl Into<String>) -> Builder {
        Builder::new(bridge.into())
    }

    pub(super) fn new(
        driver: Channels,
        ownership: Option<Ownership>,
        config: Config,
        state: Option<StoredState>,
        disk: Option<Health>,
    ) -> Self {
        Self {
            driver,
            window: Arc::new(Semaphore::new(REQUEST_WINDOW)),
            ownership,
            config: Arc::new(config),
            state: state.map(Arc::new),
            disk: disk.map(Arc::new),
        }
    }

    /// The cookie that flows without one are given.
    pub(crate) fn cookie(&self) -> Option<Cookie> {
        self.ownership?.range.map(CookieRange::value)
    }

    /// Begins a change to the desired state.
    pub fn transaction(&self) -> Transaction<'_> {
        Transaction::new(self)
    }

    /// Checks a batch, and marks it as ours.
    pub(super) fn prepare(&self, mut batch: Batch) -> Result<Batch, Error> {
        let ownership = self.ownership.ok_or(Error::Guarding)?;
        batch.check(&self.config)?;
        batch.stamp(ownership)?;
        Ok(batch)
    }

    pub(super) fn submit(&self, batch: Batch) -> Result<Revision, Error> {
        let batch = self.prepare(batch)?;
        let scopes = batch.scopes.keys().cloned().collect();
        let (driver, (reply, result)) = (self.driver.commands.clone(), oneshot::channel());
        match driver.try_send(Command::Submit(batch, reply)) {
            Ok(()) => Ok(Revision::new(result, scopes, driver, self.config.observe)),
            Err(TrySendError::Full(_)) => Err(Error::QueueFull),
            Err(TrySendError::Closed(_)) => Err(Error::Stopped),
        }
    }

    /// Tells of flows that the first transaction will probably hold, while the caller is still
    /// loading the rest. It is only a hint, and needs [`Builder::read_ahead`].
    ///
    /// If the bridge is empty, they go into an open bundle at once. That bundle is committed only
    /// as part of the first sync, and only if the sync writes all of their keys.
    pub fn send_ahead(&self, mut flows: Vec<Flow>) {
        if let Some(cookie) = self.cookie() {
            let unmarked = flows.iter_mut().filter(|it| it.view().cookie().get() == 0);
            unmarked.for_each(|it| it.set_cookie(cookie));
        }
        let _ = self.driver.commands.try_send(Command::SendAhead(flows));
    }

    /// Says that the desired state is complete. Until then nothing is written to the switch, so
    /// an agent that is still loading its state deletes nothing.
    pub fn start(&self) {
        self.driver.started.send_replace(true);
    }

    /// Subscribes to what happens from now on.
    pub fn events(&self) -> Events {
        Events(
            self.driver
                .events
                .upgrade()
                .map(|events| events.subscribe()),
        )
    }

    /// Compares the bridge with the desired state, and says how it stands.
    ///
    /// It takes a round trip to the switch, and a dump if there is no flow monitor. If the switch
    /// has not answered after a second, the state is [`State::Busy`](crate::State::Busy).
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn status(&self) -> Result<Status, Error> {
        self.command(Command::Status).await
    }

    /// How far the sync in progress has got, if there is one. It costs the switch nothing.
    pub fn progress(&self) -> Option<Progress> {
        *self.driver.progress.borrow()
    }

    /// Stops syncing, and waits for the end of any change that is on its way to the switch.
    ///
    /// The driver stays connected and follows the switch. Transactions are accepted, and settle
    /// after [`resume`](Self::resume).
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn pause(&self) -> Result<(), Error> {
        self.command(Command::Pause).await
    }

    /// Ends a pause. Whatever has gone wrong meanwhile is then repaired.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn resume(&self) -> Result<(), Error> {
        self.command(Command::Resume).await
    }

    /// Reads the bridge's TLV mappings, meters, groups and flows, as the text of a flow file.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn dump(&self) -> Result<String, Error> {
        self.command(Command::Dump).await
    }

    /// Reads the scopes that the switch last accepted from the [state folder](Builder::state_dir).
    ///
    /// An agent that cannot load its own state can submit these instead, as
    /// [incomplete](Transaction::incomplete) and with [`Transaction::hold_refused`].
    ///
    /// # Errors
    ///
    /// [`Error::InvalidStateDir`] if the folder cannot be read.
    pub async fn last_good(&self) -> Result<Vec<(String, Contents)>, Error> {
        let Some(state) = self.state.clone() else {
            return Ok(Vec::new());
        };
        let read = tokio::task::spawn_blocking(move || state.read()).await;
        let scopes = read.map_err(|_| Error::Stopped)??.installed.scopes;
        let named = scopes.into_iter().map(|(name, it)| (name.to_string(), it));
        Ok(named.collect())
    }

    /// Waits until the state folder, if there is one, has all that has settled or been forgotten.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidStateDir`] if it cannot be written. The driver keeps trying.
    pub async fn saved(&self) -> Result<(), Error> {
        match &self.disk {
            Some(disk) => disk.saved().await,
            None => Ok(()),
        }
    }

    /// Has a guard drop some of what it remembers, and leaves the switch as it is. Returns how many
    /// flows, groups, meters and TLV mappings went.
    ///
    /// # Errors
    ///
    /// [`Error::NotGuarding`], [`Error::Unavailable`] until the guard has first seen the switch, or
    /// [`Error::Stopped`].
    pub async fn forget(&self, what: Forget) -> Result<usize, Error> {
        self.command(|reply| Command::Forget(what, reply)).await?
    }

    /// Sets a mark in the bridge's history, and waits until that is on disk. A guard takes in what
    /// it has seen so far, so ask for its status first.
    #[doc(hidden)]
    pub async fn mark_history(&self, mark: Mark) -> Result<(), Error> {
        self.command(|reply| Command::Mark(mark, reply)).await?;
        self.saved().await
    }

    /// The numbers of the tables that the last [`dump`](Self::dump) printed by name.
    #[doc(hidden)]
    pub async fn table_numbers(&self) -> Result<BTreeMap<Arc<str>, u8>, Error> {
        Ok(self
            .command(Command::Inspect)
            .await?
            .ports
            .bindings()
            .tables)
    }

    pub(crate) fn stored_state(&self) -> Option<Arc<StoredState>> {
        self.state.clone()
    }

    /// Reads all that the switch holds, as exactly as a dump does.
    pub(crate) async fn inspect(&self) -> Result<Inspection, Error> {
        self.dump().await?;
        self.command(Command::Inspect).await
    }

    /// Makes these ours to delete or replace, as they are on the switch. Call it before the start.
    pub(crate) async fn take_over(&self, found: Contents) -> Result<(), Error> {
        self.command(|reply| Command::TakeOver(found, reply)).await
    }

    async fn command<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<T>) -> Command,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let sent = self.driver.commands.send(command(reply)).await;
        sent.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)
    }

    /// Subscribes to the packets that flows send to the controller.
    pub fn packet_ins(&self) -> Subscription<PacketIn> {
        Subscription::new(&self.driver.subscriptions, SubscriberChange::Packets)
    }

    /// Subscribes to ports that come, go or change.
    pub fn port_events(&self) -> Subscription<PortEvent> {
        Subscription::new(&self.driver.subscriptions, SubscriberChange::Ports)
    }

    /// Subscribes to the expiry and deletion of flows that have the `send_flow_rem` flag.
    pub fn flow_removals(&self) -> Subscription<FlowRemoved> {
        Subscription::new(&self.driver.subscriptions, SubscriberChange::Removals)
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
    /// It takes one request, however many they are.
    ///
    /// # Errors
    ///
    /// If the switch is away or refuses, or the driver has stopped.
    pub async fn scope_counters(&self, scope: &str) -> Result<Vec<FlowCounters>, RequestError> {
        let request = Request::ScopeCounters(scope.into());
        Ok(self.ask(request).await?.counters)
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
        Ok(self.ask(Request::counters(filter)?).await?.counters)
    }

    /// Sends a [paused](PacketIn::is_paused) packet on from where it stopped, and waits until the
    /// switch has done so.
    ///
    /// # Errors
    ///
    /// [`RequestError::NotPaused`], or any other. A switch that has restarted since refuses it.
    pub async fn resume_packet(&self, packet: &PacketIn) -> Result<(), RequestError> {
        let request = Request::message(packet.resumption().ok_or(RequestError::NotPaused)?)?;
        self.ask(request).await.map(drop)
    }

    /// Lists the bridge's ports, with their addresses, configuration and link state.
    ///
    /// # Errors
    ///
    /// If the switch is away or refuses, or the driver has stopped.
    pub async fn ports(&self) -> Result<Vec<(BridgePort, PortDescription)>, RequestError> {
        Ok(self.request(RequestBody::Ports).await?.ports())
    }

    /// Reads the counters of every port. It fails as [`ports`](Self::ports) does.
    pub async fn port_stats(&self) -> Result<Vec<(BridgePort, PortStats)>, RequestError> {
        let replies = self.request(RequestBody::PortStats(PortNo::ANY)).await?;
        Ok(replies.port_stats())
    }

    /// Reads the counters of every table. It fails as [`ports`](Self::ports) does.
    pub async fn table_stats(&self) -> Result<Vec<TableStats>, RequestError> {
        Ok(self.request(RequestBody::TableStats).await?.table_stats())
    }

    /// Reads the counters of every group. It fails as [`ports`](Self::ports) does.
    pub async fn group_stats(&self) -> Result<Vec<ResourceStats>, RequestError> {
        let replies = self.request(RequestBody::GroupStats(ALL_GROUPS)).await?;
        Ok(replies.resource_stats())
    }

    /// Reads the counters of every meter. It fails as [`ports`](Self::ports) does.
    pub async fn meter_stats(&self) -> Result<Vec<ResourceStats>, RequestError> {
        let replies = self.request(RequestBody::MeterStats(ALL_METERS)).await?;
        Ok(replies.resource_stats())
    }

    /// Sets the bits of a port's configuration that are in `mask` to those in `config`, as
    /// `ovs-ofctl mod-port` does. This is no desired state, so a restart of the switch undoes it.
    ///
    /// # Errors
    ///
    /// [`RequestError::UnknownPort`], or any other.
    pub async fn modify_port(
        &self,
        port: Port,
        config: PortConfig,
        mask: PortConfig,
    ) -> Result<(), RequestError> {
        // The switch wants to be told the port's address.
        let mut ports = self.ports().await?.into_iter();
        let (_, found) = ports.find(|(it, _)| it.is(&port)).ok_or_else(|| {
            RequestError::UnknownPort(format!("port {:?} is not on the bridge", port.to_string()))
        })?;
        let change = PortMod::new(found.number(), found.address(), config, mask);
        self.request(Message::PortMod(change)).await.map(drop)
    }

    /// Has the connection tracker forget some connections. It serves all bridges of a datapath.
    ///
    /// # Errors
    ///
    /// Any [`RequestError`]. Before Open vSwitch 3.1, the switch refuses all but a whole zone.
    pub async fn flush_conntrack(&self, which: &TrackedConnections) -> Result<(), RequestError> {
        if let Some(fault) = which.fault() {
            return Err(RequestError::Unsupported(fault.to_owned()));
        }
        let request = which.with_flush_message(Request::message)?;
        self.ask(request).await.map(drop)
    }

    /// Sends any other message, and waits until the switch has dealt with it and sent all its replies.
    ///
    /// ```no_run
    /// use flow_programmer::ofproto::message::{ReplyBody, RequestBody};
    ///
    /// # async fn show(bridge: flow_programmer::Programmer) -> Result<(), flow_programmer::RequestError> {
    /// for body in bridge.request(RequestBody::Description).await?.bodies() {
    ///     if let ReplyBody::Description(switch) = body {
    ///         println!("{}", switch.software());
    ///     }
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`RequestError::Reserved`] for a message that belongs in a transaction, that would change
    /// the driver's connection, or that could harm the switch. Also any other [`RequestError`].
    pub fn request<'a, M: Into<Message<'a>>>(
        &self,
        message: M,
    ) -> impl Future<Output = Result<Replies, RequestError>> + Send + use<'_, 'a, M> {
        let request = Request::message(message.into());
        async move { Ok(self.ask(request?).await?.replies) }
    }

    async fn ask(&self, request: Request) -> Answer {
        let cost = (request.size() + REQUEST_OVERHEAD).min(REQUEST_WINDOW);
        let room = self.window.clone().acquire_many_owned(cost as u32).await;
        let room = room.map_err(|_| RequestError::Stopped)?;
        let (reply, answer) = oneshot::channel();
        let command = Command::Request(Box::new(request), (reply, room));
        (self.driver.commands.send(command).await).map_err(|_| RequestError::Stopped)?;
        answer.await.unwrap_or(Err(RequestError::Stopped))
    }
}
