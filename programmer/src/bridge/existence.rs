//! Creates the bridge when it is desired and absent, and deletes it when it is ours and unused.

use std::time::{Duration, Instant};

use hashbrown::HashSet;
use ovsdb_proto::Transaction;

use super::{Config, Context, Ledger, Output, Reporter, is_default_normal};
use crate::model::{Cause, Change, Counts, Report, Subject};
use crate::vswitch::{BridgeRecord, Inventory, Writer, bridge_rows};

/// What a bridge with no OpenFlow connection lends, to have its row put right.
pub(super) struct Unconnected<'a> {
    pub(super) config: &'a Config,
    pub(super) inventory: &'a Inventory,
    pub(super) ledger: &'a mut Ledger,
    pub(super) writer: &'a mut Writer,
    pub(super) reporter: &'a mut Reporter,
}

impl Unconnected<'_> {
    pub(super) fn advance(mut self, now: Instant) {
        let Some(name) = &self.config.bridge_name else {
            return;
        };
        if self.inventory.root.is_none() || self.writer.is_busy(Some(self.inventory), now) {
            return;
        }
        let transaction = match self.inventory.bridge(name) {
            Some(row) => self.delete_if_failed(row, now),
            None if desires_nothing(self.config, self.ledger) => return self.report_absence(),
            None => self.create(name, now),
        };
        if let Some(transaction) = transaction {
            self.reporter.send(Output::Transact(transaction));
        }
    }

    fn create(&mut self, name: &str, now: Instant) -> Option<Transaction> {
        let (spec, place) = self.ledger.desired().bridge_spec()?;
        let failure =
            (self.writer.error()).map(|it| format!("{it}; check that no port has its name"));
        self.reporter.set_bridge_failure(failure);
        if !self.writer.may_edit(now) {
            return None;
        }
        let change = Change {
            subject: Subject::Bridge,
            before: None,
            after: Some(spec.to_string()),
            place: Some(place),
        };
        let owner = self.config.policy.ownership().cookie();
        let rows = bridge_rows::creation(self.inventory.root?, name, spec, owner);
        Some(self.writer.begin(rows, vec![change], now))
    }

    /// A row of which the switch has never made a bridge gives way to what is desired by now.
    fn delete_if_failed(&mut self, row: &BridgeRecord, now: Instant) -> Option<Transaction> {
        // The datapath id alone would not do, as a restart of the database clears it for a while.
        let has_failed = self.inventory.cur_cfg >= self.inventory.next_cfg
            && row.datapath_id.is_none()
            && row.interfaces.iter().all(|it| it.number().is_none());
        if !has_failed || !is_ours_and_portless(row, self.config) {
            return None;
        }
        let is_outdated = match self.ledger.desired().bridge_spec() {
            Some((spec, _)) => spec.0.datapath_type != row.datapath_type,
            None => desires_nothing(self.config, self.ledger),
        };
        if is_outdated {
            return (self.writer.may_edit(now)).then(|| delete(row, self.writer, now));
        }
        self.reporter.set_bridge_failure(Some(format!(
            "ovs-vswitchd has made nothing of its row; check its log, and the datapath type {:?}",
            row.datapath_type
        )));
        None
    }

    /// No bridge is all that is desired, so whoever waits for a sync need not wait for a connection.
    fn report_absence(&mut self) {
        let earlier = self.reporter.take_unfinished();
        if earlier.is_none() && !self.ledger.revisions().any_pending() {
            return;
        }
        self.ledger.confirm(true);
        self.ledger.forget_retired(&[]);
        self.ledger.record_installed(true, self.reporter);
        let report = earlier.unwrap_or(Report {
            cause: Cause::Revision,
            duration: Duration::ZERO,
            other_flows: 0,
            counts: Counts::default(),
            changes: Vec::new(),
            holds: Vec::new(),
        });
        let report = report.with_ports(self.writer.take_done(), self.config.report_limit);
        let report = self.ledger.publish(report, self.reporter);
        self.reporter.send(Output::InForce(report, HashSet::new()));
    }
}

/// Whether the bridge should go, if it is ours.
fn desires_nothing(config: &Config, ledger: &Ledger) -> bool {
    config.allow_empty
        && config.owns_row(config.policy.ownership().cookie())
        && !ledger.desired().has_scopes()
        && ledger.revisions().may_delete_strays()
}

fn is_ours_and_portless(bridge: &BridgeRecord, config: &Config) -> bool {
    bridge.owner.is_some_and(|mark| config.owns_row(mark))
        && bridge.interfaces.iter().all(|it| *it.name == *bridge.name)
}

/// If the next sync may delete the bridge, has it look for other programs' groups and meters first.
pub(super) fn prepare_deletion(cx: &mut Context<'_>) {
    if desires_nothing(cx.config, cx.ledger)
        && cx.bridge_record().is_some_and(|it| it.owner.is_some())
    {
        cx.schedule.reread_resources();
    }
}

/// The transaction that deletes the bridge, if it is ours and nothing is left on it.
pub(super) fn delete_if_unused(cx: &mut Context<'_>) -> Option<Transaction> {
    let (bridge, on_switch) = (
        cx.numbers.bridge(cx.connection.datapath_id()?)?,
        cx.ledger.view(),
    );
    let is_unused = desires_nothing(cx.config, cx.ledger)
        && is_ours_and_portless(bridge, cx.config)
        && on_switch.resources().is_empty()
        && on_switch.flows().all(is_default_normal);
    (is_unused && cx.writer.may_edit(cx.now)).then(|| delete(bridge, cx.writer, cx.now))
}

fn delete(bridge: &BridgeRecord, writer: &mut Writer, now: Instant) -> Transaction {
    let change = Change {
        subject: Subject::Bridge,
        before: Some(format!("bridge {}", bridge.name.escape_debug())),
        after: None,
        place: None,
    };
    writer.begin(bridge_rows::deletion(bridge), vec![change], now)
}
