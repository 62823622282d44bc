//! Joins the guard to the reconciler: it hears what the switch says, and changes what is desired.

use std::time::Instant;

use ofproto::message::{FlowUpdate, RemovalReason};
use ofproto::{Flow, FlowView};

use super::connection::{Connection, Monitor};
use super::survey::Survey;
use super::{Output, Reconciler};
use crate::guard::{Dump, Memo, Surroundings, Watch};
use crate::plan::is_default_normal;
use crate::report::Cause;
use crate::resource::Resources;

impl Reconciler {
    /// Runs `work` if there is a guard and the ports have been known.
    pub(super) fn with_guard<T>(
        &mut self,
        work: impl FnOnce(&mut Watch, &mut Surroundings<'_>, &Resources) -> T,
    ) -> Option<T> {
        let (guard, ports) = (self.guard.as_mut()?, self.desired.shared_ports()?);
        let mut events = Vec::new();
        let secure = self.secure == Some(true);
        let mut around = Surroundings {
            desired: &mut self.desired,
            ports: &ports,
            events: &mut events,
            secure,
        };
        let result = work(guard, &mut around, &self.resources);
        self.outputs.extend(events.into_iter().map(Output::Event));
        Some(result)
    }

    /// Call this after the picture of the switch has taken the update in.
    pub(super) fn tell_guard(
        &mut self,
        connection: &mut Connection,
        update: FlowUpdate<'_>,
        flow: FlowView<'_>,
    ) {
        let Some(guard) = &mut self.guard else { return };
        match update {
            FlowUpdate::Deleted(_, reason) => {
                guard.saw_deleted(flow);
                connection.wipe_signs.emptied =
                    reason == RemovalReason::Delete && self.desired.table.is_switch_empty();
            }
            _ => {
                guard.saw_written(flow);
                (
                    connection.wipe_signs.emptied,
                    connection.wipe_signs.batch_wrote,
                ) = (false, true);
            }
        }
    }

    /// The updates of one atomic change end together, so a replaced table is never seen empty.
    pub(super) fn end_of_updates(&mut self, connection: &mut Connection) {
        let signs = &mut connection.wipe_signs;
        let only_deleted = !std::mem::take(&mut signs.batch_wrote);
        let like_a_flush = std::mem::replace(&mut signs.follows_deletes, only_deleted);
        if !std::mem::take(&mut signs.emptied) {
            return;
        }
        if connection.monitor == Monitor::Paused && !like_a_flush {
            signs.undecided = true;
        } else {
            self.guard.iter_mut().for_each(Watch::saw_wipe);
        }
    }

    /// The monitor has sent the new flows that it held back.
    pub(super) fn decide_wipe(&mut self, connection: &mut Connection) {
        if std::mem::take(&mut connection.wipe_signs.undecided)
            && self.desired.table.is_switch_empty()
        {
            self.guard.iter_mut().for_each(Watch::saw_wipe);
        }
    }

    pub(super) fn show_guard(
        &mut self,
        connection: &Connection,
        survey: &mut Survey,
        now: Instant,
    ) {
        // Such a pause began during the survey, so another one follows.
        let Some(guard) = self
            .guard
            .as_mut()
            .filter(|_| !connection.wipe_signs.undecided)
        else {
            return;
        };
        let table = &self.desired.table;
        let dump = survey.asked.flows.then(|| Dump {
            flows: table.others.all().map(|flow| flow.to_flow()).collect(),
            empty: table
                .on_switch()
                .all(|flow| self.secure != Some(true) && is_default_normal(flow)),
            born: survey.born,
            rewritten: std::mem::take(&mut survey.rewritten),
        });
        let resources = survey.asked.resources.then_some(&survey.resources);
        guard.saw_survey(std::mem::take(&mut survey.probed), dump, resources, now);
    }

    /// Lets the guard act on what it has heard. Returns whether there was anything.
    pub(super) fn let_guard_digest(&mut self, now: Instant) -> bool {
        let Some(changed) = self
            .with_guard(|guard, around, _| guard.digest(around, now))
            .flatten()
        else {
            return false;
        };
        if changed {
            self.schedule.request(Cause::Drift, now);
        }
        true
    }

    /// Marks what the guard wants read, and returns the single flows among that.
    pub(super) fn ask_guard(
        &mut self,
        connection: &mut Connection,
        sync_due: bool,
        now: Instant,
    ) -> Vec<Flow> {
        let Some(guard) = self
            .guard
            .as_mut()
            .filter(|_| connection.monitor != Monitor::Paused)
        else {
            return Vec::new();
        };
        connection.resources_known &= !guard.wants_survey(sync_due, now);
        if sync_due {
            return Vec::new();
        }
        connection.flows_known &= !guard.wants_dump(now);
        guard.take_probes()
    }

    /// What the guard wants stored. With `at_once`, whatever is unsaved.
    pub(crate) fn poll_memo(&mut self, at_once: bool, now: Instant) -> Option<Memo> {
        // Copying a large mirror must not hold up its restore.
        let restoring =
            self.connection.is_some() && (self.in_flight.is_some() || self.is_sync_due(now));
        self.guard
            .as_mut()
            .filter(|_| at_once || !restoring)?
            .poll_memo(&self.desired, at_once, now)
    }
}
