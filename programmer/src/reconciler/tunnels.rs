//! Gets tunnel ports made before the flows that use them, and deleted after.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ovsdb_proto::{Transaction, Uuid};

use super::schedule::doubling;
use crate::desired::Desired;
use crate::inventory::{BridgeRecord, Interface, Inventory};
use crate::ownership::Ownership;
use crate::ports::PortMap;
use crate::report::Change;
use crate::tunnel::{self, PortEdit, TunnelPlan, TunnelPlanner};

/// How long flows wait for ports. After that they go ahead, and those that need the ports are held.
const DATABASE_PATIENCE: Duration = Duration::from_secs(10);
const SWITCH_PATIENCE: Duration = Duration::from_secs(60);

/// A transaction can lose a race with another client, so the first few follow at once.
const FREE_ATTEMPTS: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// The switch tries a failed port again only when its configuration changes.
const FIRST_NUDGE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
enum Stage {
    #[default]
    Idle,
    /// Waiting for the database to answer a transaction that makes these changes.
    Sent(Vec<Change>, Instant),
    /// Waiting for ovs-vswitchd to reach this configuration.
    Applying(i64, Instant),
}

#[derive(Debug, Default)]
pub(super) struct TunnelWork {
    plan: TunnelPlan,
    bridge: Option<Uuid>,
    stage: Stage,
    /// Why the last transaction failed.
    error: Option<String>,
    attempts: u32,
    next_attempt: Option<Instant>,
    nudges: u32,
    next_nudge: Option<Instant>,
    /// What has been done since the last report.
    done: Vec<Change>,
}

impl TunnelWork {
    /// Plans the ports afresh, and points each tunnel's name in `ports` at the port that serves it.
    /// Returns whether there is anything to do.
    pub(super) fn replan(
        &mut self,
        desired: &Desired,
        ownership: Ownership,
        database: Option<(&Inventory, &BridgeRecord)>,
        ports: &mut PortMap,
    ) -> bool {
        self.bridge = database.map(|(_, bridge)| bridge.uuid);
        let Some((inventory, bridge)) = database else {
            self.plan = TunnelPlan::default();
            return false;
        };
        let owns = |cookie| ownership.covers(cookie) || desired.owns_tunnels_of(cookie);
        self.plan = TunnelPlanner {
            inventory,
            bridge,
            owns: &owns,
        }
        .plan(desired.tunnels());
        for (name, interface) in &self.plan.serving {
            match interface {
                Some(interface) => ports.alias(name.clone(), interface),
                None => ports.withhold(
                    name.clone(),
                    self.error.as_deref().unwrap_or("it has yet to be created"),
                ),
            }
        }
        if self.plan.edits.is_empty() && (self.plan.surplus.is_empty() || self.error.is_none()) {
            (self.attempts, self.next_attempt) = (0, None);
        }
        if !self.plan.any_failed && self.plan.edits.is_empty() && matches!(self.stage, Stage::Idle)
        {
            (self.nudges, self.next_nudge) = (0, None);
        }
        !self.plan.edits.is_empty()
            || !self.plan.surplus.is_empty()
            || self.plan.any_failed && self.next_nudge.is_none()
    }

    /// For a dry run: numbers the ports that would be made, so that their flows show as changes.
    pub(super) fn pretend(&self, ports: &mut PortMap) {
        ports.invent(self.plan.outcomes(), &[]);
    }

    /// What a dry run would do, given the surplus ports that its flow plan leaves unused.
    pub(super) fn describe(&self, deleted: &[Arc<Interface>]) -> Vec<Change> {
        self.plan
            .edits
            .iter()
            .map(PortEdit::describe)
            .chain(
                deleted
                    .iter()
                    .map(|port| TunnelPlan::describe_deletion(port)),
            )
            .collect()
    }

    pub(super) fn has_database(&self) -> bool {
        self.bridge.is_some()
    }

    pub(super) fn is_sending(&self) -> bool {
        matches!(self.stage, Stage::Sent(..))
    }

    pub(super) fn has_edits(&self) -> bool {
        !self.plan.edits.is_empty()
    }

    pub(super) fn surplus(&self) -> &[Arc<Interface>] {
        &self.plan.surplus
    }

    /// The transaction that makes and puts right ports, if it is time for one. While the flows may
    /// yet be refused (`tentative`), it leaves the settings of working ports as they are.
    pub(super) fn provision(&mut self, tentative: bool, now: Instant) -> Option<Transaction> {
        let bridge = self.bridge.filter(|_| matches!(self.stage, Stage::Idle))?;
        let edits: Vec<&PortEdit> = self
            .plan
            .edits
            .iter()
            .filter(|edit| !(tentative && edit.can_wait))
            .collect();
        let edit = !edits.is_empty() && self.next_attempt.is_none_or(|at| at <= now);
        let nudge = self.plan.any_failed
            && self.plan.edits.is_empty()
            && self.next_nudge.is_none_or(|at| at <= now);
        if !(edit || nudge) {
            return None;
        }
        self.next_nudge = Some(now + doubling(FIRST_NUDGE, self.nudges, LONGEST_DELAY));
        self.nudges = self.nudges.saturating_add(1);
        let transaction = tunnel::provision(bridge, &edits);
        self.send(edits.into_iter().map(PortEdit::describe).collect(), now);
        Some(transaction)
    }

    /// The transaction that deletes `unused`. The other surplus ports stay until the next plan.
    pub(super) fn delete(
        &mut self,
        unused: &[Arc<Interface>],
        now: Instant,
    ) -> Option<Transaction> {
        let ready =
            matches!(self.stage, Stage::Idle) && self.next_attempt.is_none_or(|at| at <= now);
        let bridge = self.bridge.filter(|_| ready)?;
        self.plan.surplus.clear();
        if unused.is_empty() {
            return None;
        }
        self.send(
            unused
                .iter()
                .map(|port| TunnelPlan::describe_deletion(port))
                .collect(),
            now,
        );
        Some(tunnel::deletion(bridge, unused))
    }

    fn send(&mut self, changes: Vec<Change>, now: Instant) {
        self.attempts = self.attempts.saturating_add(1);
        let delays = self.attempts.checked_sub(FREE_ATTEMPTS);
        self.next_attempt = delays.map(|times| now + doubling(FIRST_DELAY, times, LONGEST_DELAY));
        self.stage = Stage::Sent(changes, now + DATABASE_PATIENCE);
    }

    /// `inventory` already shows a transaction that succeeded.
    pub(super) fn handle_result(
        &mut self,
        result: Result<(), String>,
        inventory: Option<&Inventory>,
        now: Instant,
    ) {
        let Stage::Sent(changes, _) = std::mem::take(&mut self.stage) else {
            return;
        };
        if result.is_ok() {
            self.done.extend(changes);
            self.stage = Stage::Applying(
                inventory.map_or(0, |inventory| inventory.next_cfg),
                now + SWITCH_PATIENCE,
            );
        }
        self.error = result.err();
    }

    /// Whether flows should wait for a transaction to take effect.
    pub(super) fn is_busy(&mut self, inventory: Option<&Inventory>, now: Instant) -> bool {
        match self.stage {
            Stage::Idle => false,
            Stage::Sent(_, until) => now < until,
            Stage::Applying(cfg, until)
                if now < until && inventory.is_some_and(|inventory| inventory.cur_cfg < cfg) =>
            {
                true
            }
            Stage::Applying(..) => {
                self.stage = Stage::Idle;
                false
            }
        }
    }

    /// When the next transaction is due, if one is being put off.
    pub(super) fn next_try(&self) -> Option<Instant> {
        match self.stage {
            Stage::Idle if !self.plan.edits.is_empty() || !self.plan.surplus.is_empty() => {
                self.next_attempt
            }
            Stage::Idle | Stage::Applying(..) if self.plan.any_failed => self.next_nudge,
            _ => None,
        }
    }

    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        let patience = match self.stage {
            Stage::Sent(_, until) | Stage::Applying(_, until) => Some(until),
            Stage::Idle => None,
        };
        [patience, self.next_try()]
            .into_iter()
            .flatten()
            .filter(|&at| at > now)
            .min()
    }

    pub(super) fn take_done(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.done)
    }
}
