//! One sync, from making the plan to reporting its result.

use std::sync::Arc;
use std::time::Instant;

use super::blame::Inquiry;
use super::commit::{Commit, Milestone};
use super::connection::{Connection, Monitor, Phase};
use super::schedule::Due;
use super::{Fault, Output, Reconciler};
use crate::error::Error;
use crate::event::{Event, Warning};
use crate::flow_map::key_hash;
use crate::plan::{Deletions, Judge, Op, Plan, Planner};
use crate::ports::PortMap;
use crate::report::{Cause, Report};

impl Reconciler {
    pub(super) fn judge(&self) -> Judge<'_> {
        Judge {
            desired: &self.desired,
            ownership: self.config.ownership,
            secure: self.secure == Some(true),
        }
    }

    /// Returns whether it took back transactions instead, so that a new start is needed.
    pub(super) fn sync(
        &mut self,
        connection: &mut Connection,
        now: Instant,
    ) -> Result<bool, Fault> {
        let Some(plan) = self.plan_within_limits() else {
            return Ok(true);
        };
        let Some(due) = self.schedule.due.take() else {
            return Ok(false);
        };
        self.desired
            .table
            .others
            .tolerate(|flow| plan.surplus.contains(&key_hash(flow)));
        if self.config.observe || plan.ops.is_empty() {
            self.schedule.note_nothing_to_write(due);
            self.conclude(connection, plan, due, false, now);
        } else {
            // These stay if the bundle fails, by when they may no longer be desired. What a guard
            // has put back is the owner's again.
            let prepared = plan.ops[..plan.bundled.start]
                .iter()
                .filter_map(Op::as_edit)
                .filter(|_| !self.config.ownership.guarding);
            for edit in prepared.filter(|edit| edit.before.is_none()) {
                edit.after
                    .iter()
                    .for_each(|new| self.desired.retire_resource(new.key()));
            }
            let commit = Commit::start(
                plan,
                self.revisions.any_revertible(),
                &mut connection.outbox,
            )?;
            connection.phase = Phase::Committing(Box::new(commit));
            self.in_flight = Some(due);
        }
        Ok(false)
    }

    /// A plan that deletes too much rejects the transactions behind it. With none to reject, the
    /// rest of the plan still goes ahead: a repair matters more than tidiness.
    pub(super) fn plan_within_limits(&mut self) -> Option<Plan> {
        if self.config.refuse_ambiguous_ports
            && self.revisions.any_revertible()
            && let Some(error) = self.desired.ambiguous_port()
        {
            self.revisions
                .reject_all(error, &mut self.desired, &mut self.outputs);
            return None;
        }
        if self.revisions.any_revertible()
            && let Some(error) = self.desired.overlong_option(&self.resources)
        {
            self.revisions
                .reject_all(error, &mut self.desired, &mut self.outputs);
            return None;
        }
        let plan = self.plan(self.deletions());
        // A wiped bridge has nothing to delete, but must not make a bad change look harmless.
        let deletes = plan.counts.deleted.max(self.desired.leaving()) + plan.unused_ports.len();
        let error = match self.config.max_deletes {
            _ if deletes > 0 && self.desired.is_empty() && !self.config.allow_empty => {
                Error::Empty { deletes }
            }
            Some(limit) if deletes > limit => Error::TooManyDeletes { deletes, limit },
            _ => return Some(plan),
        };
        if !self.revisions.any_revertible() {
            return Some(self.plan(Deletions::None));
        }
        self.revisions
            .reject_all(error, &mut self.desired, &mut self.outputs);
        None
    }

    pub(super) fn deletions(&self) -> Deletions {
        match self.revisions.may_delete_strays() {
            true => Deletions::All,
            false => Deletions::OnlyRetired,
        }
    }

    pub(super) fn plan(&mut self, deletions: Deletions) -> Plan {
        self.desired.fit_to_tlv_lengths(&self.resources);
        self.desired.retire_replaced();
        self.desired.table.trim_dirty();
        let no_ports = PortMap::default();
        let planner = Planner {
            judge: self.judge(),
            ports: self.desired.ports().unwrap_or(&no_ports),
            resources: &self.resources,
            surplus_ports: self.tunnels.surplus(),
            history: &self.history,
            deletions,
            report_limit: self.config.report_limit,
        };
        planner.plan()
    }

    pub(super) fn reach(
        &mut self,
        milestone: Milestone,
        connection: &mut Connection,
        now: Instant,
    ) -> Result<(), Fault> {
        let Phase::Committing(commit) = &mut connection.phase else {
            return Ok(());
        };
        match milestone {
            Milestone::Ready => {
                let resumed = connection.monitor == Monitor::Running && !connection.flows_known;
                let blind = resumed || connection.monitor == Monitor::Paused;
                self.withdrew = self.must_withdraw(commit, blind);
                return match self.withdrew {
                    true => commit.unwind(&mut connection.outbox),
                    false => commit.commit(&mut connection.outbox),
                };
            }
            Milestone::Committed => {
                commit.keep_what_is_in_use();
                self.record(commit, now);
                if commit.clean_up(&mut connection.outbox)? {
                    return Ok(());
                }
            }
            Milestone::Finished | Milestone::Unwound => connection.resources_known = false,
        }
        if let (Phase::Committing(commit), Some(due)) = (
            std::mem::replace(&mut connection.phase, Phase::Idle),
            self.in_flight.take(),
        ) {
            if milestone == Milestone::Unwound {
                self.recover(connection, &commit, due, now);
            } else {
                if self.schedule.note_repair(due, now) {
                    self.emit(Event::Warning(Warning::Rival));
                }
                let outdated = self.is_outdated(&commit, connection);
                self.conclude(connection, commit.plan, due, outdated, now);
            }
        }
        Ok(())
    }

    /// Brings the picture of the switch up to date with a commit.
    fn record(&mut self, commit: &Commit, now: Instant) {
        let made_amends = !self.history.amends.is_empty();
        self.history.amends = self.amends_for(commit);
        if made_amends || !self.history.amends.is_empty() {
            self.schedule.request(Cause::Drift, now);
        }
        for op in &commit.plan.ops {
            op.record(&mut self.desired.table, &mut self.resources);
            if let Op::Write(id) = op {
                self.desired
                    .table
                    .wanted(*id)
                    .into_iter()
                    .for_each(|flow| self.history.written(flow, now));
            }
        }
    }

    /// Arranges for the next plan to get further than the one that was unwound.
    fn recover(&mut self, connection: &mut Connection, commit: &Commit, due: Due, now: Instant) {
        let inquiry = Inquiry {
            plan: &commit.plan,
            desired: &self.desired,
            resources: &self.resources,
            report_limit: self.config.report_limit,
        };
        let mishap = commit.mishap.or_else(|| inquiry.vanished(&commit.refused));
        let refused = if mishap.is_some() {
            &[]
        } else {
            commit.refused.as_slice()
        };
        let blame = inquiry.assign(refused, &mut self.history);
        if !blame.scopes.is_empty() {
            self.revisions.reject(
                blame.scopes,
                Error::Refused(blame.refusals),
                &mut self.desired,
                &mut self.outputs,
            );
        }
        let unexplained = mishap.or(commit
            .refused
            .first()
            .map(|&(_, code)| code)
            .filter(|_| !blame.progress));
        if let Some(code) = unexplained {
            self.emit(Event::Warning(Warning::BundleFailed(code.to_string())));
            self.schedule.note_failure(now);
            connection.flows_known = false;
        }
        self.schedule.request_again(due);
    }

    /// The report of a plan that is `outdated` waits for the sync that is due.
    fn conclude(
        &mut self,
        connection: &mut Connection,
        plan: Plan,
        due: Due,
        outdated: bool,
        now: Instant,
    ) {
        self.withdrew = false;
        let spared_none = plan.counts.spared == 0 && !self.config.observe;
        self.revisions.confirm(&mut self.desired, spared_none);
        self.with_guard(|guard, around, on_switch| guard.note_synced(on_switch, around, now));
        if spared_none {
            self.desired.forget_retired(&plan.kept);
        }
        let resources = self.desired.has_resources().then_some(self.resources.len());
        self.schedule
            .note_synced(resources, self.history.any_refused(), now);
        connection.flows_known &= connection.monitor != Monitor::Off;

        let duration = now.duration_since(due.since);
        let report = Report {
            cause: due.cause,
            duration,
            counts: plan.counts,
            changes: plan.changes,
            holds: plan.holds,
        };
        let mut report = match self.unchecked.take() {
            Some(earlier) => earlier.followed_by(report),
            None => report,
        };
        report.changes.truncate(self.config.report_limit);
        let looked_again = !std::mem::take(&mut self.history.deleted_strays).is_empty();
        if self.config.observe {
            let ports = self.tunnels.describe(&plan.unused_ports);
            return self.publish(report.with_ports(ports, self.config.report_limit));
        }
        // A strict delete of a match that OpenFlow 1.3 cannot show misses silently, so look again.
        let look_again = plan.deletes_strays && !looked_again;
        if look_again {
            for op in plan.ops {
                if let Op::Delete(flow) = op {
                    self.history.deleted_strays.insert(*flow, ());
                }
            }
            connection.flows_known = false;
        }
        let port_work = self
            .tunnels
            .provision(false, now)
            .or_else(|| self.tunnels.delete(&plan.unused_ports, now));
        // Flows that went during the commit are put back before anyone is told that all is well.
        if look_again || outdated || port_work.is_some() {
            self.outputs.extend(port_work.map(Output::Transact));
            self.unchecked = Some(report);
            self.schedule.request(Cause::Audit, now);
        } else {
            let ports = self.tunnels.take_done();
            self.publish(report.with_ports(ports, self.config.report_limit));
        }
    }

    fn publish(&mut self, report: Report) {
        let report = Arc::new(report);
        let counts = report.counts;
        let last = self.last_reported.replace(counts);
        let news = match self.config.observe {
            true => last != Some(counts),
            false => {
                report.has_changes()
                    || last.map(|last| (last.held, last.spared))
                        != Some((counts.held, counts.spared))
            }
        };
        let position = self.outputs.len();
        let awaited = self.revisions.deliver(&report, &mut self.outputs);
        // With its first scopes rejected, an idle bridge is not one that is in sync.
        let idle = self.desired.is_empty() && !self.revisions.may_delete_strays();
        if !idle && (news || awaited || matches!(report.cause, Cause::Start | Cause::Reconnect)) {
            // Ahead of the results, so that a caller who exits on one has logged the sync.
            self.outputs
                .insert(position, Output::Event(Event::Synced(report)));
        }
    }
}
