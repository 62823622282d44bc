//! The owner's port settings, fragment mode and table names. A flush spares them, and a restart
//! puts them back to their defaults.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ofproto::PortNo;
use ofproto::message::PortConfig;
use tracing::info;

use super::place;
use crate::model::{Held, Place, Subject};
use crate::openflow::{ONLY_IN_1_0, SettingChange, Settings, SettingsQuery};
use crate::store::{KeptSettings, Setting};
use crate::vswitch::{Interface, PortMap, vacant_number};

/// The kernel keeps these up or down, so that outlasts the switch and is not the owner's to restore.
const KERNEL_TYPES: [&str; 4] = ["", "system", "internal", "tap"];
/// A change that the switch has not taken after so many tries waits for the ports to change.
const TRIES: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct SettingsMirror {
    kept: KeptSettings,
    is_unsaved: bool,
    /// The ports whose being down is a setting.
    own_devices: BTreeSet<PortNo>,
    /// What would put back the lost settings, by the last reading.
    changes: Vec<SettingChange>,
    /// Those of them that the switch can be given now: as text, and what keeps each from being set.
    missing: Vec<(String, &'static str)>,
    tries: u32,
    /// Whether a loss has yet to be read, or a first try made. Flows wait for that, as a port that
    /// floods or receives again can make a loop.
    is_urgent: bool,
    /// Whether such a read is under way, and whether the last call found writing barred.
    awaits_reading: bool,
    was_barred: bool,
}

impl SettingsMirror {
    pub(super) fn kept(&self) -> &KeptSettings {
        &self.kept
    }

    pub(super) fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }

    pub(super) fn note_saved(&mut self) {
        self.is_unsaved = false;
    }

    pub(super) fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    pub(super) fn load(&mut self, kept: KeptSettings) {
        self.is_urgent = !kept.lost.is_empty();
        self.kept = kept;
    }

    pub(super) fn note_ports(&mut self, interfaces: &[Arc<Interface>]) {
        let own = interfaces
            .iter()
            .filter(|it| !KERNEL_TYPES.contains(&&*it.kind));
        self.own_devices = own.filter_map(|it| it.number()).collect();
        self.tries = 0;
    }

    pub(super) fn lose_all(&mut self) {
        self.is_unsaved |= !self.kept.live.is_empty();
        self.kept.lost.append(&mut self.kept.live);
        self.is_urgent = !self.kept.lost.is_empty();
        self.note_disconnected();
    }

    pub(super) fn note_disconnected(&mut self) {
        self.changes.clear();
        self.tries = 0;
        self.note_read_ended();
    }

    pub(super) fn forget_lost(&mut self) {
        self.is_unsaved |= !std::mem::take(&mut self.kept.lost).is_empty();
        self.is_urgent = false;
        self.changes.clear();
        self.missing.clear();
    }

    pub(super) fn forget_all(&mut self) {
        self.forget_lost();
        self.is_unsaved |= !std::mem::take(&mut self.kept.live).is_empty();
    }

    /// What to write and read now, for the sake of the lost settings.
    pub(super) fn poll_query(&mut self, may_write: bool) -> SettingsQuery {
        let changes = std::mem::take(&mut self.changes);
        let has_resumed = std::mem::replace(&mut self.was_barred, !may_write) && may_write;
        let must_read = std::mem::take(&mut self.is_urgent) && (may_write || changes.is_empty())
            || has_resumed && !self.kept.lost.is_empty();
        self.awaits_reading = must_read;
        let mut query = SettingsQuery::default();
        if may_write && !changes.is_empty() && self.tries < TRIES {
            if self.tries == 0 {
                info!(
                    "restoring settings: {}",
                    Vec::from_iter(self.missing.iter().map(|it| it.0.as_str())).join("; ")
                );
            }
            self.tries += 1;
            query.changes = changes;
        }
        if must_read || !query.changes.is_empty() {
            query.ports = true;
            query.tables = (self.kept.lost.iter()).any(|it| matches!(it, Setting::TableName(..)));
        }
        query
    }

    /// A side connection that fails leaves no reading, so the next one goes without it.
    pub(super) fn note_read_ended(&mut self) {
        self.is_urgent |= std::mem::take(&mut self.awaits_reading);
    }

    /// Takes what the switch holds, when it has not restarted since the last reading.
    pub(super) fn read(&mut self, found: &Settings, ports: &PortMap) {
        let is_shown = |setting: &Setting| match setting {
            Setting::TableName(..) => !found.tables.is_empty(),
            Setting::Port(_, bit) if ONLY_IN_1_0.bits() & bit != 0 && !found.is_from_1_0 => false,
            _ => found.config.is_some(),
        };
        let mut live = self.settings_in(found, ports);
        live.extend(self.kept.live.iter().filter(|it| !is_shown(it)).cloned());
        let mut lost = self.kept.lost.clone();
        // Whether it is as it was or the owner has set it anew, there is nothing left to restore.
        lost.retain(|lost| !live.iter().any(|it| it.has_subject_of(lost)));
        let kept = KeptSettings { live, lost };
        self.is_unsaved |= kept != self.kept;
        self.kept = kept;

        let mut names: BTreeMap<u8, Arc<str>> = BTreeMap::new();
        (self.changes, self.missing) = (Vec::new(), Vec::new());
        for setting in &self.kept.lost {
            match setting {
                Setting::Fragments(mode) => {
                    (self.changes)
                        .extend(found.config.map(|it| SettingChange::Fragments(it, *mode)));
                }
                Setting::TableName(table, name) => _ = names.insert(*table, name.clone()),
                Setting::Port(label, bit) => {
                    let Some(port) = ports.resolve(label).and_then(|it| found.ports.get(&it))
                    else {
                        continue;
                    };
                    let change = SettingChange::Port(*port, PortConfig::from_bits_retain(*bit));
                    self.changes.extend(is_shown(setting).then_some(change));
                }
            }
            let name = |label: &str| ports.shared_name(ports.resolve(label)?);
            let lacks_1_0 = matches!(setting, Setting::Port(..))
                && found.config.is_some()
                && !is_shown(setting);
            let obstacle = if lacks_1_0 {
                ", and only OpenFlow 1.0 can set it"
            } else {
                ""
            };
            self.missing.push((setting.describe(name), obstacle));
        }
        if !names.is_empty() && !found.tables.is_empty() {
            (self.changes).push(SettingChange::TableNames(found.tables.clone(), names));
        }
        self.is_urgent = !self.changes.is_empty() && self.tries == 0;
        self.awaits_reading = false;
    }

    /// The settings that are not at their defaults.
    fn settings_in(&self, found: &Settings, ports: &PortMap) -> BTreeSet<Setting> {
        let names = found
            .table_names()
            .map(|(table, name)| Setting::TableName(table, name.clone()));
        let mode = found
            .fragments()
            .filter(|&mode| mode != 0)
            .map(Setting::Fragments);
        let mut settings: BTreeSet<Setting> = names.chain(mode).collect();
        for (&number, port) in &found.ports {
            let mut config = port.config() & (PortConfig::all() | ONLY_IN_1_0);
            if !self.own_devices.contains(&number) {
                config -= PortConfig::PORT_DOWN;
            }
            let label = (!config.is_empty()).then(|| ports.label(number));
            if let Some(label) = label.filter(|it| vacant_number(it).is_none()) {
                let bits = (0..u32::BITS)
                    .map(|at| 1 << at)
                    .filter(|bit| config.bits() & bit != 0);
                settings.extend(bits.map(|bit| Setting::Port(label.clone(), bit)));
            }
        }
        settings
    }

    /// The lost settings that are not back, although their ports are there.
    pub(super) fn holds(&self) -> impl Iterator<Item = Held> {
        self.missing.iter().map(|(text, fix)| {
            let place = Place {
                scope: place(),
                line: None,
            };
            Held::refused(
                Subject::Setting,
                place,
                text,
                format!("the setting `{text}` is not back{fix}"),
            )
        })
    }
}
