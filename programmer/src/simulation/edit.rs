//! One change to a bridge, and the reasons for which the switch refuses it.

use std::rc::Rc;

use ofproto::message::{
    ErrorCode, FlowCommand, GroupCommand, Message, MeterCommand, RemovalReason, TlvCommand,
};

use super::rules::{Action, Bridge, HIDDEN_TABLE, Item, Key, OURS, Rule, SMALL_TABLE};

/// One thing that was written or removed, even if that changed nothing.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) before: Option<Rc<Item>>,
    pub(super) after: Option<Rc<Item>>,
    pub(super) reason: RemovalReason,
    /// Whether only a flow's actions were replaced.
    pub(super) modified: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Modification {
    Put(Rc<Item>),
    /// Gives a flow these actions, if it is there.
    ModifyFlow(Rc<Item>),
    /// Fails with this error if the key is taken.
    Create(Rc<Item>, ErrorCode),
    /// Fails with this error if it is not.
    Modify(Rc<Item>, ErrorCode),
    /// With a cookie and its mask.
    Remove(Key, u64, u64),
}

impl Modification {
    pub(super) fn remove(key: Key) -> Self {
        Self::Remove(key, 0, 0)
    }

    /// The errors are those that the switch finds as soon as it reads the message.
    pub(super) fn decode(message: &Message<'_>, bridge: &Bridge) -> Result<Self, ErrorCode> {
        thread_local!(static UNMAPPED: Rc<Item> = Rule(0, 0, Action::RefusedAtAdd).fixed(OURS));
        Ok(match message {
            Message::FlowMod(change) => {
                let flow = change.flow();
                let actions = Some(flow.instructions().as_bytes());
                if UNMAPPED
                    .with(|bad| bad.flow().map(|bad| bad.instructions().as_bytes()) == actions)
                {
                    return Err(ErrorCode::NXFMFC_INVALID_TLV_FIELD);
                }
                if flow.table() == HIDDEN_TABLE {
                    return Err(ErrorCode::OFPBRC_EPERM);
                }
                let is_unmapped =
                    |(index, _): (u8, _)| !bridge.contains_key(&Key::Mapping(index.into()));
                if flow.tunnel_option_lengths().any(is_unmapped) {
                    return Err(ErrorCode::NXFMFC_INVALID_TLV_FIELD);
                }
                match change.command() {
                    FlowCommand::Add => Self::Put(Item::Flow(flow.to_flow()).into()),
                    // No match in a script is narrower than another, so a loose delete is a strict one.
                    _ => Self::Remove(Key::of(flow), flow.cookie().get(), change.cookie_mask()),
                }
            }
            Message::GroupMod(change) => {
                let group = Rc::new(Item::Group(change.group().to_group()));
                match change.command() {
                    GroupCommand::Add => Self::Create(group, ErrorCode::OFPGMFC_GROUP_EXISTS),
                    GroupCommand::Delete => Self::Remove(group.key(), 0, 0),
                    _ => Self::Put(group),
                }
            }
            Message::MeterMod(change) => {
                let meter = Rc::new(Item::Meter(change.meter().to_meter()));
                match change.command() {
                    MeterCommand::Add => Self::Create(meter, ErrorCode::OFPMMFC_METER_EXISTS),
                    MeterCommand::Delete => Self::Remove(meter.key(), 0, 0),
                    _ => Self::Modify(meter, ErrorCode::OFPMMFC_UNKNOWN_METER),
                }
            }
            Message::TlvTableMod(change) => {
                let mapping = change.mappings().iter().next().expect("one mapping");
                let mapping = Rc::new(Item::Mapping(mapping));
                match change.command() {
                    TlvCommand::Add => Self::Create(mapping, ErrorCode::NXTTMFC_ALREADY_MAPPED),
                    _ => Self::remove(mapping.key()),
                }
            }
            _ => return Err(ErrorCode::OFPBRC_BAD_TYPE),
        })
    }

    /// `limit` is how many flows [`SMALL_TABLE`] can hold.
    pub(super) fn apply(
        self,
        bridge: &mut Bridge,
        limit: Option<u8>,
        changes: &mut Vec<Change>,
    ) -> Result<(), ErrorCode> {
        let modified = matches!(self, Self::ModifyFlow(_));
        let item = match self {
            Self::ModifyFlow(item) => match bridge.get(&item.key()) {
                // A modification that changes nothing is not reported.
                Some(old) if old.is_modifiable() && *old != item => item,
                _ => return Ok(()),
            },
            Self::Remove(key @ Key::Mapping(_), ..)
                if bridge.values().any(|item| item.needs(&key)) =>
            {
                return Err(ErrorCode::NXTTMFC_INVALID_TLV_DEL);
            }
            Self::Create(item, code) if bridge.contains_key(&item.key()) => return Err(code),
            Self::Modify(item, code) if !bridge.contains_key(&item.key()) => return Err(code),
            Self::Put(item) | Self::Create(item, _) | Self::Modify(item, _) => item,
            Self::Remove(key, cookie, mask) => {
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
            Some(Key::Mapping(_)) => return Err(ErrorCode::NXFMFC_INVALID_TLV_FIELD),
            Some(_) => return Err(ErrorCode::OFPMMFC_INVALID_METER),
            None => {}
        }
        let small = |key: &&Key| key.is_in_table(SMALL_TABLE);
        let full = |limit| bridge.keys().filter(small).count() >= usize::from(limit);
        if small(&&key) && !bridge.contains_key(&key) && limit.is_some_and(full) {
            return Err(ErrorCode::OFPFMFC_TABLE_FULL);
        }
        changes.push(Change {
            before: bridge.insert(key.clone(), item.clone()),
            after: Some(item),
            key,
            reason: RemovalReason::Delete,
            modified,
        });
        Ok(())
    }
}

/// A group or a meter takes the flows that use it along.
pub(super) fn remove(
    key: Key,
    reason: RemovalReason,
    bridge: &mut Bridge,
    changes: &mut Vec<Change>,
) {
    let Some(item) = bridge.remove(&key) else {
        return;
    };
    let cascade = match key {
        Key::Flow(..) | Key::Mapping(_) => None,
        Key::Group(_) => Some(RemovalReason::GroupDelete),
        Key::Meter(_) => Some(RemovalReason::MeterDelete),
    };
    if let Some(reason) = cascade {
        let users = (bridge.values()).filter(|user| user.needs(&key));
        for user in users.map(|user| user.key()).collect::<Vec<Key>>() {
            remove(user, reason, bridge, changes);
        }
    }
    changes.push(Change {
        key,
        before: Some(item),
        after: None,
        reason,
        modified: false,
    });
}
