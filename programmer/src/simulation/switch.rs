//! A bridge's OpenFlow side, with the quirks of Open vSwitch's bundles.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use ofproto::message::{
    ALL_TABLES, AggregateStats, AsyncProperty, BundleControl, BundleStep, Counters, Entries,
    ErrorCode, ErrorMessage, Features, FlowFilter, FlowMod, FlowStats, FlowUpdate, GroupMod,
    GroupStats, Hello, Message, MeterMod, MeterStats, MonitorFlags, MultipartReply,
    PortDescription, PortReason, PortState, PortStatus, RemovalReason, ReplyBody, RequestBody,
    SwitchConfig, TableFeatures, TableStats, TlvTable,
};
use ofproto::{FlowView, MacAddr, PortNo};

use super::edit::{Change, Modification, remove};
use super::monitor::FlowMonitor;
use super::rules::{Bridge, HIDDEN_TABLE, Item, Key, OURS, Port, Ports, THEIRS, TIMEOUT};
use super::script::{Event, Monitor, Setup};
use super::wire::{encode, frame};

/// A real reply holds hundreds. This few makes every reply come in parts.
const ENTRIES_PER_PART: usize = 4;
/// With a small socket, an update behind this many unread messages pauses the monitor.
const BACKLOG_TO_PAUSE: usize = 5;
/// With a small socket, the switch stops reading at this many unread messages.
const BACKLOG_TO_BLOCK: usize = 8;
/// The switch frees a flow this long after it goes. Until then, its TLV mapping cannot be deleted.
const FREEING_DELAY: Duration = Duration::from_millis(30);
/// How old the bridge is when a run starts.
const FIRST_AGE: Duration = Duration::from_secs(100);

#[derive(Debug)]
struct OpenBundle {
    id: u32,
    opened_by: u32,
    members: Vec<(u32, Modification)>,
}

#[derive(Debug, Default)]
struct Connection {
    bundle: Option<OpenBundle>,
    monitor: Option<FlowMonitor>,
    wants_ports: bool,
    wants_resources: bool,
}

#[derive(Debug, Default)]
pub(super) struct Switch {
    pub(super) bridge: Bridge,
    pub(super) ports: Ports,
    /// For the oracle to take.
    pub(super) journal: Vec<Change>,
    pub(super) output: Vec<Bytes>,
    lacks_monitor: bool,
    standalone: bool,
    small_socket: bool,
    /// How many of its messages wait on the wire.
    unread: usize,
    /// The time since the start of the run.
    now: Duration,
    restarted_at: Option<Duration>,
    /// When each flow was added, and when a packet last matched any.
    added_at: BTreeMap<Key, Duration>,
    traffic_at: Duration,
    /// When the flows that used each TLV mapping, and are gone, will have been freed.
    freed_at: BTreeMap<Key, Duration>,
    /// Zero beside the real switch, whose delay does not follow the fake clock.
    freeing_delay: Duration,
    limit: Option<u8>,
    connection: Option<Connection>,
}

impl Switch {
    pub(super) fn new(setup: Setup) -> Self {
        let mut switch = Self {
            lacks_monitor: setup.monitor == Monitor::Lacking,
            standalone: setup.standalone,
            small_socket: setup.small_socket,
            freeing_delay: FREEING_DELAY,
            ..Self::default()
        };
        switch.add_default_flow();
        switch
    }

    pub(super) fn set_time(&mut self, now: Duration) {
        self.now = now;
    }

    pub(super) fn set_unread(&mut self, unread: usize) {
        self.unread = unread;
    }

    pub(super) fn is_reading(&self) -> bool {
        !self.small_socket || self.unread < BACKLOG_TO_BLOCK
    }

    /// Whether the backlog that paused the monitor has been read.
    pub(super) fn is_ready_to_resume(&self) -> bool {
        self.unread == 0 && self.monitor().is_some_and(FlowMonitor::has_backlog)
    }

    /// Whether the monitor has shown no flow that is still there, apart from the default one.
    pub(super) fn seems_empty(&self) -> bool {
        self.bridge.iter().all(|(key, item)| {
            let is_new = self
                .monitor()
                .is_some_and(|monitor| monitor.holds_back(key));
            item.flow().is_none() || item.is_default_normal() || is_new
        })
    }

    pub(super) fn next_expiry(&self) -> Option<Duration> {
        self.expiries().map(|(_, at, _)| at).min()
    }

    fn expiries(&self) -> impl Iterator<Item = (&Key, Duration, RemovalReason)> {
        let timed = self.bridge.iter().filter(|(_, item)| item.has_timeout());
        timed.map(|(key, item)| {
            let (added, timeout) = (self.added_at[key], Duration::from_secs(TIMEOUT.into()));
            if item.flow().is_some_and(|flow| flow.hard_timeout() > 0) {
                (key, added + timeout, RemovalReason::HardTimeout)
            } else {
                let used = added.max(self.traffic_at);
                (key, used + timeout, RemovalReason::IdleTimeout)
            }
        })
    }

    pub(super) fn connect(&mut self) {
        self.connection = Some(Connection::default());
        self.send(0, Message::Hello(Hello::default()));
    }

    pub(super) fn disconnect(&mut self) {
        self.connection = None;
    }

    pub(super) fn has_bundle(&self) -> bool {
        (self.connection.as_ref()).is_some_and(|open| open.bundle.is_some())
    }

    /// Nothing, unless a monitor is set.
    pub(super) fn is_paused(&self) -> Option<bool> {
        self.monitor().map(FlowMonitor::is_paused)
    }

    fn monitor(&self) -> Option<&FlowMonitor> {
        self.connection.as_ref()?.monitor.as_ref()
    }

    fn monitor_mut(&mut self) -> Option<&mut FlowMonitor> {
        self.connection.as_mut()?.monitor.as_mut()
    }

    pub(super) fn set_ports(&mut self, mut ports: Ports) {
        ports.retain(|_, number| number.is_some());
        let old = std::mem::replace(&mut self.ports, ports.clone());
        if !(self.connection.as_ref()).is_some_and(|open| open.wants_ports) {
            return;
        }
        for (reason, these, those) in [
            (PortReason::Deleted, &old, &ports),
            (PortReason::Added, &ports, &old),
        ] {
            let differs = |(port, number): &(&Port, &Option<u16>)| those.get(port) != Some(number);
            for port in these.iter().filter(differs).map(describe) {
                self.send(0, Message::PortStatus(PortStatus::new(reason, port)));
            }
        }
    }

    pub(super) fn disturb(&mut self, event: Event) {
        let remove = Modification::remove;
        let edits = match event {
            Event::WriteForeign(rule) => vec![Modification::Put(rule.fixed(THEIRS))],
            Event::WriteOurs(rule) => vec![Modification::Put(rule.fixed(OURS))],
            Event::Modify(rule) => {
                let old = self.bridge.get(&rule.fixed(OURS).key());
                let cookie = old
                    .and_then(|old| old.flow())
                    .map_or(OURS, |it| it.cookie());
                vec![Modification::ModifyFlow(rule.fixed(cookie))]
            }
            Event::Delete(rule) => vec![remove(rule.fixed(OURS).key())],
            Event::WriteGroup(id) => vec![Modification::Put(Item::group(id, 9))],
            Event::DeleteGroup(id) => vec![remove(Key::Group(id))],
            Event::DeleteMeter(id) => vec![remove(Key::Meter(id))],
            Event::DeleteMapping(index) => vec![remove(Key::Mapping(index))],
            Event::Learn(value) => return self.learn(Item::learned(value)),
            Event::Traffic => return self.traffic_at = self.now,
            Event::ExpireFlows => return self.expire_flows(),
            Event::RebalanceBond => return self.rebalance_bond(),
            Event::Flush => {
                self.flush();
                return self.add_default_flow();
            }
            Event::RestartSwitch => return self.restart(),
            Event::ExitSwitch => {
                self.flush();
                return self.restart();
            }
            Event::PauseMonitor => return self.pause(false),
            Event::ResumeMonitor => return self.resume(),
            Event::ExpireBundle => return self.expire_bundle(),
            Event::Limit(limit) => return self.limit = limit,
            _ => return,
        };
        self.edit(edits);
    }

    /// Makes another program's atomic change, which can be refused too.
    pub(super) fn edit(&mut self, edits: Vec<Modification>) {
        let first = self.journal.len();
        self.edit_unannounced(edits);
        if (self.connection.as_ref()).is_some_and(|open| open.wants_resources) {
            (self.output).extend(self.journal[first..].iter().filter_map(forwarded));
        }
    }

    fn edit_unannounced(&mut self, edits: Vec<Modification>) {
        let _ = self.apply(edits.into_iter().map(|edit| (0, edit)), false);
    }

    /// The monitor reports each table by itself. TLV mappings stay.
    fn flush(&mut self) {
        let mut keys: Vec<Key> = self.bridge.keys().cloned().collect();
        keys.retain(|key| !matches!(key, Key::Mapping(_)));
        let same_table =
            |a: &Key, b: &Key| matches!(a, Key::Flow(table, ..) if b.is_in_table(*table));
        for table in keys.chunk_by(same_table) {
            self.edit_unannounced(table.iter().cloned().map(Modification::remove).collect());
        }
    }

    fn restart(&mut self) {
        self.connection = None;
        self.restarted_at = Some(self.now);
        let mut changes = Vec::new();
        while let Some(key) = self.bridge.keys().next().cloned() {
            remove(key, RemovalReason::Delete, &mut self.bridge, &mut changes);
        }
        self.journal.append(&mut changes);
        self.freed_at.clear();
        self.add_default_flow();
    }

    fn add_default_flow(&mut self) {
        if self.standalone {
            self.edit(vec![Modification::Put(Item::default_normal())]);
        }
    }

    /// Learning a flow again only refreshes it, which is not reported.
    fn learn(&mut self, flow: Rc<Item>) {
        let can_learn = self.bridge.values().any(|item| item.is_learner());
        if can_learn && !self.bridge.contains_key(&flow.key()) {
            self.edit(vec![Modification::Put(flow)]);
        }
    }

    fn expire_flows(&mut self) {
        let due = self.expiries().filter(|(_, at, _)| *at <= self.now);
        let due: Vec<_> = due.map(|(key, _, reason)| (key.clone(), reason)).collect();
        for (key, reason) in due {
            let mut changes = Vec::new();
            remove(key, reason, &mut self.bridge, &mut changes);
            self.report(&changes, None);
            self.journal.append(&mut changes);
        }
    }

    fn rebalance_bond(&mut self) {
        if self.is_paused() == Some(false) {
            let flow = hidden_flow(20);
            let update: Vec<_> = flow.flow().into_iter().map(FlowUpdate::Added).collect();
            self.send_parts(0, &update, ReplyBody::Monitor);
        }
    }

    pub(super) fn handle(&mut self, bytes: &[u8]) {
        let frame = frame(bytes);
        let (xid, message) = (frame.xid(), frame.message().expect("a valid request"));
        let Some(open) = &mut self.connection else {
            return;
        };
        match message {
            Message::Hello(_) | Message::EchoReply(_) => {}
            Message::EchoRequest(payload) => self.send(xid, Message::EchoReply(payload)),
            Message::FeaturesRequest => {
                self.send(xid, Message::FeaturesReply(Features::new(1, 254, 0)))
            }
            Message::BarrierRequest => self.send(xid, Message::BarrierReply),
            Message::SetAsync(_) => open.wants_ports = true,
            Message::SetAsync2(properties) => {
                let has = |wanted: AsyncProperty<'_>| properties.iter().any(|it| it == wanted);
                open.wants_ports = has(AsyncProperty::PortStatus(0b111));
                open.wants_resources = has(AsyncProperty::RequestForward(0b11));
            }
            Message::MonitorCancel(_) => {
                (open.monitor.iter_mut()).for_each(|it| it.has_instructions = false)
            }
            Message::GetConfigRequest => {
                self.send(xid, Message::GetConfigReply(SwitchConfig::new(0, 0)))
            }
            Message::TlvTableRequest => {
                let mappings = self.bridge.values().filter_map(|item| match &**item {
                    Item::Mapping(mapping) => Some(*mapping),
                    _ => None,
                });
                let mappings: Vec<_> = mappings.collect();
                let table = TlvTable::new(256, 64, Entries::new(&mappings));
                self.send(xid, Message::TlvTableReply(table))
            }
            Message::MultipartRequest(request) => self.answer(xid, request.body()),
            Message::BundleControl(control) => self.control(xid, control),
            Message::BundleAdd(add) => {
                match Modification::decode(&add.message().expect("a valid member"), &self.bridge) {
                    // An add to a bundle that has timed out opens another, without a word.
                    Ok(edit) => {
                        let fresh = || OpenBundle::new(add.id(), xid);
                        let bundle = open.bundle.get_or_insert_with(fresh);
                        bundle.members.push((xid, edit));
                    }
                    // The bundle stays open, and its other members can be committed.
                    Err(code) => self.refuse(xid, code),
                }
            }
            _ => {
                let edit = Modification::decode(&message, &self.bridge).map_err(|code| (xid, code));
                if let Err((_, code)) = edit.and_then(|edit| self.apply([(xid, edit)], true)) {
                    self.refuse(xid, code);
                }
            }
        }
    }

    fn answer(&mut self, xid: u32, request: RequestBody<'_>) {
        let items: Vec<Rc<Item>> = self.bridge.values().cloned().collect();
        let (mut groups, mut meters) = (Vec::new(), Vec::new());
        for item in &items {
            match &**item {
                Item::Group(group) => groups.push(group.view()),
                Item::Meter(meter) => meters.push(meter.view()),
                _ => {}
            }
        }
        match request {
            RequestBody::Flows(filter) => self.send_flows(xid, filter),
            RequestBody::Groups => self.send_parts(xid, &groups, ReplyBody::Groups),
            RequestBody::GroupStats(_) => {
                let stats = |id| GroupStats::new(id, 0, Counters::new(0, 0), Entries::default());
                let stats: Vec<_> = groups.iter().map(|group| stats(group.id())).collect();
                self.send_parts(xid, &stats, ReplyBody::GroupStats)
            }
            // Only the search for hidden VLAN matches asks, and no script has one.
            RequestBody::Aggregate(_) => {
                let none = ReplyBody::Aggregate(AggregateStats::new(0, 0, 0));
                self.send(
                    xid,
                    Message::MultipartReply(MultipartReply::new(none, false)),
                )
            }
            RequestBody::TableFeatures(_) => {
                let tables = [TableFeatures::new(0, u32::MAX, Entries::default())];
                self.send_parts(xid, &tables, ReplyBody::TableFeatures)
            }
            RequestBody::Meters(_) => self.send_parts(xid, &meters, ReplyBody::Meters),
            RequestBody::MeterStats(_) => {
                let stats = |id| MeterStats::new(id, 0, Counters::new(0, 0), Entries::default());
                let stats: Vec<_> = meters.iter().map(|meter| stats(meter.id())).collect();
                self.send_parts(xid, &stats, ReplyBody::MeterStats)
            }
            RequestBody::TableStats => {
                let flows = items.iter().filter(|item| item.flow().is_some()).count();
                // Only the sum is ever used.
                let tables = [TableStats::new(0, flows as u32, 0, 0)];
                self.send_parts(xid, &tables, ReplyBody::TableStats)
            }
            RequestBody::Ports => {
                let ports: Vec<_> = self.ports.iter().map(describe).collect();
                self.send_parts(xid, &ports, ReplyBody::Ports)
            }
            RequestBody::Monitor(requests) if !self.lacks_monitor => {
                if let Some(open) = &mut self.connection {
                    open.monitor.get_or_insert_default().has_instructions |= requests
                        .iter()
                        .any(|it| it.flags().contains(MonitorFlags::ACTIONS));
                }
                self.send_parts(xid, &[], ReplyBody::Monitor)
            }
            _ => self.refuse(xid, ErrorCode::OFPBRC_BAD_SUBTYPE),
        }
    }

    fn send_flows(&mut self, xid: u32, filter: FlowFilter<'_>) {
        let mut found: Vec<(Rc<Item>, Duration)> = Vec::new();
        if filter.table() == HIDDEN_TABLE {
            let age = match self.restarted_at {
                Some(at) => self.now - at,
                None => self.now + FIRST_AGE,
            };
            found.push((hidden_flow(0).into(), age));
        }
        for (key, item) in &self.bridge {
            if item.flow().is_some_and(|flow| selects(filter, flow)) {
                found.push((item.clone(), self.now - self.added_at[key]));
            }
        }
        let stats = found
            .iter()
            .filter_map(|(item, age)| Some(FlowStats::new(item.flow()?, (*age).into(), 0, 0)));
        self.send_parts(xid, &stats.collect::<Vec<_>>(), ReplyBody::Flows);
    }

    fn control(&mut self, xid: u32, control: BundleControl<'_>) {
        let (id, Some(open)) = (control.id(), &mut self.connection) else {
            return;
        };
        let done = match (control.step(), open.bundle.take_if(|open| open.id == id)) {
            (BundleStep::Open, None) => {
                let abandoned = open.bundle.replace(OpenBundle::new(id, xid));
                assert!(abandoned.is_none(), "a bundle was left open");
                BundleStep::Opened
            }
            (BundleStep::Discard, Some(_)) => BundleStep::Discarded,
            (BundleStep::Commit, Some(bundle)) => match self.apply(bundle.members, true) {
                Ok(()) => BundleStep::Committed,
                Err((culprit, code)) => {
                    self.refuse(culprit, code);
                    return self.refuse(xid, ErrorCode::OFPBFC_MSG_FAILED);
                }
            },
            _ => return self.refuse(xid, ErrorCode::OFPBFC_BAD_ID),
        };
        self.send(xid, Message::BundleControl(BundleControl::new(id, done)));
    }

    fn expire_bundle(&mut self) {
        if let Some(bundle) = self.connection.as_mut().and_then(|open| open.bundle.take()) {
            self.refuse(bundle.opened_by, ErrorCode::OFPBFC_TIMEOUT);
        }
    }

    /// Makes all the edits, or names the first that fails.
    fn apply(
        &mut self,
        edits: impl IntoIterator<Item = (u32, Modification)>,
        own: bool,
    ) -> Result<(), (u32, ErrorCode)> {
        let (mut bridge, mut changes) = (self.bridge.clone(), Vec::new());
        let mut first_xid = None;
        for (xid, edit) in edits {
            if matches!(&edit, Modification::Remove(key @ Key::Mapping(_), ..) if self.is_still_held(key))
            {
                return Err((xid, ErrorCode::NXTTMFC_INVALID_TLV_DEL));
            }
            (edit.apply(&mut bridge, self.limit, &mut changes)).map_err(|code| (xid, code))?;
            // An abbreviation bears the xid of the first message that changed a flow.
            if first_xid.is_none()
                && changes
                    .iter()
                    .any(|it| matches!(it.key, Key::Flow(..)) && it.reason == RemovalReason::Delete)
            {
                first_xid = Some(xid);
            }
        }
        self.bridge = bridge;
        for change in changes.iter().filter(|change| !change.modified) {
            self.added_at.insert(change.key.clone(), self.now);
        }
        for need in changes.iter().filter_map(|it| it.before.as_ref()?.need()) {
            self.freed_at.insert(need, self.now + self.freeing_delay);
        }
        self.report(&changes, first_xid.filter(|_| own));
        self.journal.append(&mut changes);
        Ok(())
    }

    /// Whether a flow that waits in a bundle, or has yet to be freed, uses the TLV mapping.
    fn is_still_held(&self, mapping: &Key) -> bool {
        let bundle = self.connection.iter().flat_map(|open| &open.bundle);
        let mut members = bundle.flat_map(|bundle| &bundle.members);
        members.any(|(_, edit)| matches!(edit, Modification::Put(item) if item.needs(mapping)))
            || self.freed_at.get(mapping).is_some_and(|&at| self.now < at)
    }

    fn report(&mut self, changes: &[Change], own_xid: Option<u32>) {
        let Some(monitor) = self.monitor_mut() else {
            return;
        };
        let updates = monitor.updates(changes, own_xid);
        if updates.is_empty() {
            return;
        }
        self.send_parts(0, &updates, ReplyBody::Monitor);
        // Whatever is unread counts, so a client's own dump can pause its monitor.
        if self.small_socket && self.unread + self.output.len() > BACKLOG_TO_PAUSE {
            self.pause(true);
        }
    }

    fn pause(&mut self, has_backlog: bool) {
        if let Some(monitor) = self.monitor_mut().filter(|monitor| !monitor.is_paused()) {
            monitor.pause(has_backlog);
            self.send(0, Message::MonitorPaused);
        }
    }

    fn resume(&mut self) {
        let bridge = self.bridge.clone();
        if let Some(monitor) = self.monitor_mut().filter(|monitor| monitor.is_paused()) {
            let updates = monitor.resume(&bridge);
            self.send_parts(0, &updates, ReplyBody::Monitor);
            self.send(0, Message::MonitorResumed);
        }
    }

    fn send_parts<'a, T>(
        &mut self,
        xid: u32,
        mut entries: &'a [T],
        body: fn(Entries<'a, T>) -> ReplyBody<'a>,
    ) {
        loop {
            let (part, rest) = entries.split_at(entries.len().min(ENTRIES_PER_PART));
            let reply = MultipartReply::new(body(Entries::new(part)), !rest.is_empty());
            self.send(xid, Message::MultipartReply(reply));
            if rest.is_empty() {
                return;
            }
            entries = rest;
        }
    }

    fn refuse(&mut self, xid: u32, code: ErrorCode) {
        self.send(xid, Message::Error(ErrorMessage::new(code, &[])));
    }

    fn send(&mut self, xid: u32, message: Message<'_>) {
        self.output.push(encode(xid, &message));
    }
}

impl OpenBundle {
    fn new(id: u32, opened_by: u32) -> Self {
        let members = Vec::new();
        Self {
            id,
            opened_by,
            members,
        }
    }
}

/// The message that tells of another program's change to a group or a meter. Only its id is used.
fn forwarded(change: &Change) -> Option<Bytes> {
    const REQUEST_FORWARD: &[u8] = b"ONF\0\0\0\x09\x2e";
    let request = encode(
        0,
        &match change.key {
            Key::Group(id) => Message::GroupMod(GroupMod::delete(id)),
            Key::Meter(id) => Message::MeterMod(MeterMod::delete(id)),
            _ => return None,
        },
    );
    let length = (16 + request.len() as u16).to_be_bytes();
    Some(
        [&[4, 4], &length[..], &[0; 4], REQUEST_FORWARD, &request]
            .concat()
            .into(),
    )
}

/// The parser refuses the hidden table, so its number is put into an encoded flow.
fn hidden_flow(priority: u16) -> Item {
    const TABLE_OFFSET: usize = 24;
    let visible = Item::parse(format!("priority={priority},reg0=1,actions=drop"));
    let add = Message::FlowMod(FlowMod::add(visible.flow().expect("a flow")));
    let mut bytes = Vec::from(encode(0, &add));
    bytes[TABLE_OFFSET] = HIDDEN_TABLE;
    match frame(&bytes).message() {
        Ok(Message::FlowMod(add)) => Item::Flow(add.flow().to_flow()),
        other => panic!("a flow-mod became {other:?}"),
    }
}

/// The only match in a script that is wider than another is the empty one.
fn selects(filter: FlowFilter<'_>, flow: FlowView<'_>) -> bool {
    let matching = filter.matching().as_bytes();
    [ALL_TABLES, flow.table()].contains(&filter.table())
        && (flow.cookie().get() ^ filter.cookie().get()) & filter.cookie_mask() == 0
        && (matching.is_empty() || matching == flow.matching().as_bytes())
}

fn describe((port, number): (&Port, &Option<u16>)) -> PortDescription {
    let number = PortNo::new(number.unwrap_or_default().into());
    PortDescription::new(number, MacAddr::from([0; 6]), port.name(), PortState::LIVE)
}
