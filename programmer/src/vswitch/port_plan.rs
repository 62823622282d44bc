//! How one bridge's ports stand against the desired ones, and what to write about that.

use std::sync::Arc;
use std::time::Instant;

use ovsdb_proto::{Transaction, Uuid};

use super::port_rows::{self, PortEdit, Trial, describe_deletion, is_from_spec};
use super::{Difference, Interface, PortMap, Writer};
use crate::model::{Change, Held};

/// Why a desired name stands for no port, while nothing has gone wrong.
pub(crate) const NOT_CREATED: &str = "it has yet to be created";

/// The result of a [`TunnelPlanner`](super::TunnelPlanner) and a [`PortPlanner`](super::PortPlanner).
#[derive(Debug, Default)]
pub(crate) struct PortPlan {
    /// The bridge's row. The default plan has none, and does nothing.
    pub(super) bridge: Option<Uuid>,
    /// The name of each desired tunnel and of each port to create, and what serves it now.
    pub(super) serving: Vec<(Arc<str>, Option<Arc<Interface>>)>,
    /// The desired ports that no edit would bring onto the bridge, by name.
    pub(super) unserved: Vec<(Arc<str>, Held)>,
    pub(super) edits: Vec<PortEdit>,
    pub(super) surplus: Vec<Arc<Interface>>,
    /// Trial ports for edits that are no longer wanted.
    pub(super) stale_trials: Vec<Arc<Interface>>,
    /// Whether the switch could not create a port of ours.
    pub(super) any_failed: bool,
    /// Whether a port that is no longer desired has stayed, because flows use it.
    pub(super) awaits_flows: bool,
}

impl PortPlan {
    /// Whether the database knows the bridge. If not, no port can be made.
    pub(crate) fn has_bridge(&self) -> bool {
        self.bridge.is_some()
    }

    pub(crate) fn difference(&self) -> Difference {
        Difference {
            edits: self.edits.iter().any(PortEdit::is_ready) || !self.stale_trials.is_empty(),
            deletions: !self.surplus.is_empty(),
            failures: self.any_failed,
        }
    }

    /// Ports that we created and that are no longer desired.
    pub(crate) fn surplus(&self) -> &[Arc<Interface>] {
        &self.surplus
    }

    pub(crate) fn unserved_names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.unserved.iter().map(|(name, _)| name)
    }

    pub(crate) fn awaits_flows(&self) -> bool {
        self.awaits_flows
    }

    /// Points each desired name at the port that serves it. For a `dry_run`, the ports that would
    /// be made get numbers too, so that their flows show as changes.
    pub(crate) fn name_ports(&self, ports: &mut PortMap, writer: &Writer, dry_run: bool) {
        let why_absent = writer.error().unwrap_or(NOT_CREATED);
        for (name, interface) in &self.serving {
            match interface {
                Some(interface) => ports.alias(name.clone(), interface),
                None => ports.withhold(name.clone(), why_absent),
            }
        }
        for (name, held) in &self.unserved {
            // A port that is on the bridge carries packets, so its flows stay: some may drop them.
            if ports.resolve(name).is_none() {
                ports.withhold(name.clone(), &held.reason);
            }
        }
        if dry_run {
            let outcomes = (self.edits.iter()).map(|edit| {
                (
                    edit.desired_name(),
                    &edit.wanted.name,
                    edit.found.as_deref(),
                )
            });
            ports.invent(outcomes, &[]);
        }
    }

    /// The changes that the plan would make, if it deleted the ports in `unused`.
    pub(crate) fn describe(&self, unused: &[Arc<Interface>]) -> Vec<Change> {
        let edits = self.edits.iter().map(PortEdit::describe);
        let deleted = unused.iter().chain(&self.stale_trials);
        edits.chain(deleted.map(describe_deletion)).collect()
    }

    /// The ports that are not as desired, each with its desired name. A `dry_run` lists the edits
    /// that it would make as changes instead.
    pub(crate) fn holds(&self, writer: &Writer, dry_run: bool) -> Vec<(&str, Held)> {
        let edits = (self.edits.iter()).filter(|it| !(dry_run && is_from_spec(&it.wanted)));
        let stuck = edits.filter_map(|it| Some((it.desired_name(), it.hold(writer.error())?)));
        stuck.chain(self.unserved()).collect()
    }

    /// Those among them that no edit would help.
    pub(crate) fn unserved(&self) -> impl Iterator<Item = (&str, Held)> {
        self.unserved.iter().map(|(name, held)| {
            let reason = format!("port {name:?}: {}", held.reason.escape_debug());
            (
                &**name,
                Held {
                    reason,
                    ..held.clone()
                },
            )
        })
    }

    /// The transaction that creates and corrects ports, if it is time for one. With `tentative`,
    /// the desired state may yet be taken back, so the settings of working ports stay as they are.
    pub(crate) fn provision(
        &self,
        tentative: bool,
        writer: &mut Writer,
        now: Instant,
    ) -> Option<Transaction> {
        let bridge = self.bridge?;
        let mut edits: Vec<&PortEdit> = self.edits.iter().collect();
        edits.retain(|edit| edit.is_ready() && !(tentative && edit.can_wait));
        let stale_trials = if tentative {
            &[][..]
        } else {
            &self.stale_trials
        };
        let edit = !(edits.is_empty() && stale_trials.is_empty()) && writer.may_edit(now);
        let retry = self.any_failed && !self.difference().edits && writer.may_reconfigure(now);
        if !(edit || retry) {
            return None;
        }
        writer.expect_failures(now);
        let made = edits
            .iter()
            .filter(|edit| !matches!(edit.trial, Trial::Due(_)));
        let deleted = stale_trials.iter().map(describe_deletion);
        let changes = made.map(|edit| edit.describe()).chain(deleted).collect();
        Some(writer.begin(
            port_rows::provision(bridge, &edits, stale_trials),
            changes,
            now,
        ))
    }

    /// The transaction that deletes `unused`. The other surplus ports stay until the next plan.
    pub(crate) fn delete(
        &mut self,
        unused: &[Arc<Interface>],
        writer: &mut Writer,
        now: Instant,
    ) -> Option<Transaction> {
        if !writer.may_edit(now) {
            return None;
        }
        let from_specs =
            |ports: &[Arc<Interface>]| ports.iter().filter(|it| is_from_spec(it)).count();
        self.awaits_flows |= from_specs(&self.surplus) > from_specs(unused);
        self.surplus.clear();
        if unused.is_empty() {
            return None;
        }
        let changes = unused.iter().map(describe_deletion).collect();
        Some(writer.begin(port_rows::deletion(self.bridge?, unused), changes, now))
    }
}
