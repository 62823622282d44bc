//! A bridge's OpenFlow side, with the quirks of Open vSwitch's bundles and flow monitor.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use ofproto::message::{
    BundleControl, BundleStep, Entries, ErrorCode, ErrorMessage, Features, FlowCommand, FlowStats,
    FlowUpdate, GroupCommand, Hello, Message, MeterCommand, MultipartReply, PortDescription,
    PortReason, PortState, PortStatus, RemovalReason, ReplyBody, RequestBody, TlvTable,
};
use ofproto::{MacAddr, PortNo};

use super::rules::{Action, Bridge, Item, Key, OURS, Port, Ports, Rule, SMALL_TABLE, THEIRS};
use super::script::{Event, Monitor};
use super::wire::{encode, frame};

/// A real reply holds hundreds. This few makes every reply come in parts.
const ENTRIES_PER_PART: usize = 4;

/// One thing that was written or removed, even if that changed nothing.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) before: Option<Rc<Item>>,
    pub(super) after: Option<Rc<Item>>,
    reason: RemovalReason,
}

#[derive(Debug)]
enum Edit {
    Put(Rc<Item>),
    /// Fails with this error if the key is taken.
    Create(Rc<Item>, ErrorCode),
    /// Fails with this error if it is not.
    Modify(Rc<Item>, ErrorCode),
    /// With a cookie and its mask.
    Remove(Key, u64, u64),
}

#[derive(Debug)]
struct Bundle {
    id: u32,
    opened_by: u32,
    members: Vec<(u32, Edit)>,
}

#[derive(Debug, Default)]
struct Connection {
    bundle: Option<Bundle>,
    monitoring: bool,
    /// While the monitor is paused, the flows that were written since.
    held_back: Option<BTreeSet<Key>>,
    wants_ports: bool,
}

#[derive(Debug, Default)]
pub(super) struct Switch {
    pub(super) bridge: Bridge,
    pub(super) ports: Ports,
    /// For the oracle to take.
    pub(super) journal: Vec<Change>,
    pub(super) output: Vec<Bytes>,
    lacks_monitor: bool,
    limit: Option<u8>,
    connection: Option<Connection>,
}

impl Switch {
    pub(super) fn new(monitor: Monitor) -> Self {
        Self {
            lacks_monitor: monitor == Monitor::Lacking,
            ..Self::default()
        }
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
        let open = self.connection.as_ref().filter(|open| open.monitoring)?;
        Some(open.held_back.is_some())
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
        let remove = |key| Edit::Remove(key, 0, 0);
        let edits = match event {
            Event::WriteForeign(rule) => vec![Edit::Put(rule.fixed(THEIRS))],
            Event::WriteOurs(rule) => vec![Edit::Put(rule.fixed(OURS))],
            Event::Delete(rule) => vec![remove(rule.fixed(OURS).key())],
            Event::WriteGroup(id) => vec![Edit::Put(Item::group(id, 9))],
            Event::DeleteGroup(id) => vec![remove(Key::Group(id))],
            Event::DeleteMeter(id) => vec![remove(Key::Meter(id))],
            Event::Flush | Event::RestartSwitch => {
                self.connection
                    .take_if(|_| matches!(event, Event::RestartSwitch));
                self.bridge.keys().cloned().map(remove).collect()
            }
            Event::PauseMonitor => return self.pause(),
            Event::ResumeMonitor => return self.resume(),
            Event::ExpireBundle => return self.expire_bundle(),
            Event::Limit(limit) => return self.limit = limit,
            _ => return,
        };
        // The second writer can be refused too.
        let _ = self.apply(edits.into_iter().map(|edit| (0, edit)), false);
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
            Message::TlvTableRequest => {
                let table = TlvTable::new(256, 64, Entries::default());
                self.send(xid, Message::TlvTableReply(table))
            }
            Message::MultipartRequest(request) => self.answer(xid, request.body()),
            Message::BundleControl(control) => self.control(xid, control),
            Message::BundleAdd(add) => match edit(&add.message().expect("a valid member")) {
                // An add to a bundle that has timed out opens another, without a word.
                Ok(edit) => {
                    let fresh = || Bundle::new(add.id(), xid);
                    let bundle = open.bundle.get_or_insert_with(fresh);
                    bundle.members.push((xid, edit));
                }
                // The bundle stays open, and its other members can be committed.
                Err(code) => self.refuse(xid, code),
            },
            _ => {
                let edit = edit(&message).map_err(|code| (xid, code));
                if let Err((_, code)) = edit.and_then(|edit| self.apply([(xid, edit)], true)) {
                    self.refuse(xid, code);
                }
            }
        }
    }

    fn answer(&mut self, xid: u32, request: RequestBody<'_>) {
        let items: Vec<Rc<Item>> = self.bridge.values().cloned().collect();
        let (mut flows, mut groups, mut meters) = (Vec::new(), Vec::new(), Vec::new());
        for item in &items {
            match &**item {
                Item::Flow(flow) => {
                    flows.push(FlowStats::new(flow.view(), Duration::ZERO.into(), 0, 0))
                }
                Item::Group(group) => groups.push(group.view()),
                Item::Meter(meter) => meters.push(meter.view()),
            }
        }
        match request {
            RequestBody::Flows(_) => self.send_parts(xid, &flows, ReplyBody::Flows),
            RequestBody::Groups => self.send_parts(xid, &groups, ReplyBody::Groups),
            RequestBody::Meters(_) => self.send_parts(xid, &meters, ReplyBody::Meters),
            RequestBody::Ports => {
                let ports: Vec<_> = self.ports.iter().map(describe).collect();
                self.send_parts(xid, &ports, ReplyBody::Ports)
            }
            RequestBody::Monitor(_) if !self.lacks_monitor => {
                (self.connection.iter_mut()).for_each(|open| open.monitoring = true);
                self.send_parts(xid, &[], ReplyBody::Monitor)
            }
            _ => self.refuse(xid, ErrorCode::OFPBRC_BAD_SUBTYPE),
        }
    }

    fn control(&mut self, xid: u32, control: BundleControl<'_>) {
        let (id, Some(open)) = (control.id(), &mut self.connection) else {
            return;
        };
        let done = match (control.step(), open.bundle.take_if(|open| open.id == id)) {
            (BundleStep::Open, None) => {
                let abandoned = open.bundle.replace(Bundle::new(id, xid));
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
        edits: impl IntoIterator<Item = (u32, Edit)>,
        own: bool,
    ) -> Result<(), (u32, ErrorCode)> {
        let (mut bridge, mut changes) = (self.bridge.clone(), Vec::new());
        for (xid, edit) in edits {
            (self.try_edit(edit, &mut bridge, &mut changes)).map_err(|code| (xid, code))?;
        }
        self.bridge = bridge;
        self.report(&changes, own);
        self.journal.append(&mut changes);
        Ok(())
    }

    fn try_edit(
        &self,
        edit: Edit,
        bridge: &mut Bridge,
        changes: &mut Vec<Change>,
    ) -> Result<(), ErrorCode> {
        let item = match edit {
            Edit::Create(item, code) if bridge.contains_key(&item.key()) => return Err(code),
            Edit::Modify(item, code) if !bridge.contains_key(&item.key()) => return Err(code),
            Edit::Put(item) | Edit::Create(item, _) | Edit::Modify(item, _) => item,
            Edit::Remove(key, cookie, mask) => {
                let found = bridge.get(&key).and_then(|item| item.flow());
                if found.is_none_or(|flow| (flow.cookie().get() ^ cookie) & mask == 0) {
                    remove(key, RemovalReason::Delete, bridge, changes);
                }
                return Ok(());
            }
        };
        let key = item.key();
        match item.need().filter(|need| !bridge.contains_key(need)) {
            Some(Key::Group(_)) => return Err(ErrorCode::OFPBAC_BAD_OUT_GROUP),
            Some(_) => return Err(ErrorCode::OFPMMFC_INVALID_METER),
            None => {}
        }
        let small = |key: &&Key| key.is_in_table(SMALL_TABLE);
        let full = |limit| bridge.keys().filter(small).count() >= usize::from(limit);
        if small(&&key) && !bridge.contains_key(&key) && self.limit.is_some_and(full) {
            return Err(ErrorCode::OFPFMFC_TABLE_FULL);
        }
        changes.push(Change {
            before: bridge.insert(key.clone(), item.clone()),
            after: Some(item),
            key,
            reason: RemovalReason::Delete,
        });
        Ok(())
    }

    fn report(&mut self, changes: &[Change], own: bool) {
        let Some(open) = self.connection.as_mut().filter(|open| open.monitoring) else {
            return;
        };
        let (mut updates, mut abbreviated) = (Vec::new(), false);
        for change in changes {
            let item = change.after.as_ref().or(change.before.as_ref());
            let Some(flow) = item.and_then(|item| item.flow()) else {
                continue;
            };
            let deleted = FlowUpdate::Deleted(flow, change.reason);
            updates.extend(match (&mut open.held_back, &change.after) {
                (Some(held_back), Some(_)) => {
                    held_back.insert(change.key.clone());
                    None
                }
                // An add makes a new flow even of one that was there, so its deletion goes untold.
                (Some(held_back), None) => (!held_back.remove(&change.key)).then_some(deleted),
                _ if own && change.reason == RemovalReason::Delete => {
                    let first = !std::mem::replace(&mut abbreviated, true);
                    first.then_some(FlowUpdate::Abbreviated(0))
                }
                (None, Some(_)) => Some(FlowUpdate::Added(flow)),
                (None, None) => Some(deleted),
            });
        }
        if !updates.is_empty() {
            self.send_parts(0, &updates, ReplyBody::Monitor);
        }
    }

    fn pause(&mut self) {
        if self.is_paused() == Some(false) {
            (self.connection.iter_mut()).for_each(|open| open.held_back = Some(BTreeSet::new()));
            self.send(0, Message::MonitorPaused);
        }
    }

    fn resume(&mut self) {
        let Some(keys) = (self.connection.as_mut()).and_then(|open| open.held_back.take()) else {
            return;
        };
        let items: Vec<Rc<Item>> = keys.iter().map(|key| self.bridge[key].clone()).collect();
        let flows = items.iter().filter_map(|item| item.flow());
        let updates: Vec<_> = flows.map(FlowUpdate::Added).collect();
        self.send_parts(0, &updates, ReplyBody::Monitor);
        self.send(0, Message::MonitorResumed);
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

impl Bundle {
    fn new(id: u32, opened_by: u32) -> Self {
        let members = Vec::new();
        Self {
            id,
            opened_by,
            members,
        }
    }
}

/// A group or a meter takes the flows that use it along.
fn remove(key: Key, reason: RemovalReason, bridge: &mut Bridge, changes: &mut Vec<Change>) {
    let Some(item) = bridge.remove(&key) else {
        return;
    };
    let cascade = match key {
        Key::Flow(..) => None,
        Key::Group(_) => Some(RemovalReason::GroupDelete),
        Key::Meter(_) => Some(RemovalReason::MeterDelete),
    };
    if let Some(reason) = cascade {
        let users = (bridge.values()).filter(|user| user.need().as_ref() == Some(&key));
        for user in users.map(|user| user.key()).collect::<Vec<Key>>() {
            remove(user, reason, bridge, changes);
        }
    }
    changes.push(Change {
        key,
        before: Some(item),
        after: None,
        reason,
    });
}

/// The errors are those that the switch finds as soon as it reads the message.
fn edit(message: &Message<'_>) -> Result<Edit, ErrorCode> {
    thread_local!(static UNMAPPED: Rc<Item> = Rule(0, 0, Action::RefusedAtAdd).fixed(OURS));
    Ok(match message {
        Message::FlowMod(change) => {
            let flow = change.flow();
            let actions = Some(flow.instructions().as_bytes());
            if UNMAPPED.with(|bad| bad.flow().map(|bad| bad.instructions().as_bytes()) == actions) {
                return Err(ErrorCode::NXFMFC_INVALID_TLV_FIELD);
            }
            match change.command() {
                FlowCommand::Add => Edit::Put(Item::Flow(flow.to_flow()).into()),
                // No match in a script is narrower than another, so a loose delete is a strict one.
                _ => Edit::Remove(Key::of(flow), flow.cookie().get(), change.cookie_mask()),
            }
        }
        Message::GroupMod(change) => {
            let group = Rc::new(Item::Group(change.group().to_group()));
            match change.command() {
                GroupCommand::Add => Edit::Create(group, ErrorCode::OFPGMFC_GROUP_EXISTS),
                GroupCommand::Delete => Edit::Remove(group.key(), 0, 0),
                _ => Edit::Put(group),
            }
        }
        Message::MeterMod(change) => {
            let meter = Rc::new(Item::Meter(change.meter().to_meter()));
            match change.command() {
                MeterCommand::Add => Edit::Create(meter, ErrorCode::OFPMMFC_METER_EXISTS),
                MeterCommand::Delete => Edit::Remove(meter.key(), 0, 0),
                _ => Edit::Modify(meter, ErrorCode::OFPMMFC_UNKNOWN_METER),
            }
        }
        _ => return Err(ErrorCode::OFPBRC_BAD_TYPE),
    })
}

fn describe((port, number): (&Port, &Option<u16>)) -> PortDescription {
    let number = PortNo::new(number.unwrap_or_default().into());
    PortDescription::new(number, MacAddr::from([0; 6]), port.name(), PortState::LIVE)
}
