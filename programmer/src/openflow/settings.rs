//! Reads and writes what a restart loses beside flows, groups, meters and TLV mappings: the
//! fragment mode, the ports' settings and the tables' names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use ofproto::message::{
    Entries, Message, PortConfig, PortDescription, PortMod, ReplyBody, RequestBody, SwitchConfig,
    TableFeatures, TableFeaturesCommand, TableProperty, Text,
};
use ofproto::{PortNo, Version};

use super::{Fault, INTERNAL_TABLE, Outbox, Side, Sides};

/// The bits of the switch's configuration that hold the fragment mode.
const FRAGMENT_MODE: u16 = 3;

/// A port's `no-stp`, `no-receive-stp` and `no-flood`.
pub(crate) const ONLY_IN_1_0: PortConfig =
    PortConfig::from_bits_retain(0b1010).union(PortConfig::NO_FLOOD);

/// Which settings to read, after making these changes.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct SettingsQuery {
    pub(crate) changes: Vec<SettingChange>,
    /// The fragment mode and the ports' settings.
    pub(crate) ports: bool,
    pub(crate) tables: bool,
}

/// Each holds what was last read of its subject, as the switch wants some of that repeated.
#[derive(Debug, PartialEq)]
pub(crate) enum SettingChange {
    Fragments(SwitchConfig, u16),
    /// Turns this bit on.
    Port(PortDescription, PortConfig),
    /// Every table, and the new names.
    TableNames(Tables, BTreeMap<u8, Arc<str>>),
}

/// Each table's name, which may be empty, and how many flows it can hold.
pub(crate) type Tables = BTreeMap<u8, (Arc<str>, u32)>;

/// What was read.
#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub(crate) config: Option<SwitchConfig>,
    pub(crate) ports: BTreeMap<PortNo, PortDescription>,
    /// It is empty if they were not read.
    pub(crate) tables: Tables,
    /// Whether OpenFlow 1.0 was asked. Only it shows `no-flood`, and the names come cheaply.
    pub(crate) is_from_1_0: bool,
    /// The request for the ports, if it went over the main connection.
    ports_xid: Option<u32>,
}

impl Settings {
    pub(super) fn ask(
        query: &SettingsQuery,
        main: &mut Outbox,
        sides: &mut Sides,
        now: Instant,
    ) -> Result<Self, Fault> {
        for change in &query.changes {
            change.send(main, sides, now)?;
        }
        let mut settings = Self::default();
        if query.ports {
            main.send(Message::GetConfigRequest)?;
        }
        // A change over the main connection may not have been made when the side is read.
        if let Some(legacy) = sides.outbox(Side::Legacy, now)? {
            settings.is_from_1_0 = true;
            let requests = [
                (query.ports, RequestBody::Ports),
                (query.tables, RequestBody::TableStats),
            ];
            for (_, request) in requests.into_iter().filter(|it| it.0) {
                legacy.send(request)?;
            }
            return sides.end_round(Side::Legacy, now).map(|()| settings);
        }
        if query.ports {
            settings.ports_xid = Some(main.send(RequestBody::Ports)?);
        }
        if query.tables {
            main.send(RequestBody::TableFeatures(Entries::default()))?;
        }
        Ok(settings)
    }

    /// `xid` is `None` for a message from OpenFlow 1.0. Returns whether nobody else needs it.
    pub(super) fn handle(&mut self, xid: Option<u32>, message: &Message<'_>) -> bool {
        let reply = match message {
            Message::MultipartReply(reply) => reply.body(),
            Message::GetConfigReply(config) => return self.config.replace(*config).is_none(),
            _ => return false,
        };
        let mut keep = |it: TableFeatures<'_>| {
            if it.table() != INTERNAL_TABLE {
                (self.tables).insert(
                    it.table(),
                    (it.name().to_string_lossy().into(), it.max_entries()),
                );
            }
        };
        match reply {
            ReplyBody::Ports(ports) if xid == self.ports_xid => {
                self.ports.extend(ports.iter().map(|it| (it.number(), it)));
            }
            ReplyBody::TableStats(tables) if xid.is_none() => {
                tables
                    .iter()
                    .for_each(|it| it.features().into_iter().for_each(&mut keep));
            }
            ReplyBody::TableFeatures(tables) if !self.is_from_1_0 => tables.iter().for_each(keep),
            _ => return false,
        }
        true
    }

    pub(crate) fn fragments(&self) -> Option<u16> {
        Some(self.config?.flags() & FRAGMENT_MODE)
    }

    pub(crate) fn table_names(&self) -> impl Iterator<Item = (u8, &Arc<str>)> {
        let names = self.tables.iter().map(|(&table, (name, _))| (table, name));
        names.filter(|(_, name)| !name.is_empty())
    }
}

impl SettingChange {
    fn send(&self, main: &mut Outbox, sides: &mut Sides, now: Instant) -> Result<(), Fault> {
        match self {
            Self::Fragments(config, mode) => {
                let flags = config.flags() & !FRAGMENT_MODE | mode;
                main.send(Message::SetConfig(SwitchConfig::new(
                    flags,
                    config.miss_send_len(),
                )))?;
            }
            Self::Port(port, bit) => {
                let change =
                    Message::PortMod(PortMod::new(port.number(), port.address(), *bit, *bit));
                match sides.outbox(Side::Legacy, now)? {
                    Some(legacy) => _ = legacy.send(change)?,
                    None if ONLY_IN_1_0.contains(*bit) => {}
                    None => _ = main.send(change)?,
                }
            }
            Self::TableNames(tables, names) => send_names(tables, names, main)?,
        }
        Ok(())
    }
}

/// Before OpenFlow 1.5 the request must hold every table, and each of its properties. The switch
/// takes empty ones, and keeps the features that it has.
fn send_names(
    tables: &Tables,
    names: &BTreeMap<u8, Arc<str>>,
    outbox: &mut Outbox,
) -> Result<(), Fault> {
    use TableProperty::*;
    let required = [
        Instructions(Entries::default()),
        NextTables(&[]),
        WriteActions(Entries::default()),
        ApplyActions(Entries::default()),
        Match(Entries::default()),
        Wildcards(Entries::default()),
        WriteSetField(Entries::default()),
        ApplySetField(Entries::default()),
    ];
    let can_modify = outbox.version() >= Version::V1_5;
    let mut request: Vec<TableFeatures<'_>> = Vec::new();
    for (table, (old, max_entries)) in tables {
        let name = Text::new(names.get(table).unwrap_or(old)).unwrap_or_default();
        let with =
            |properties| TableFeatures::new(*table, *max_entries, properties).with_name(name);
        if !can_modify {
            request.push(with(Entries::new(&required)));
        } else if names.contains_key(table) {
            request.push(with(Entries::default()).with_command(TableFeaturesCommand::Modify));
        }
    }
    outbox
        .send(RequestBody::TableFeatures(Entries::new(&request)))
        .map(drop)
}
