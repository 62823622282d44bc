//! The state in which a plan is carried out, all of it or none.

use std::collections::BTreeMap;
use std::time::Duration;

use ofproto::message::{FlowMod, Message};
use ofproto::{Flow, FlowView};

use super::ahead::HeadStart;
use super::desired::{KeyId, Keys};
use super::plan::{Edit, Op, Plan, Races};
use super::schedule::Due;
use super::{Context, Ledger, Observation, Trigger, narrowing, outcome};
use crate::model::{Progress, Resource, Timer, Warning};
use crate::openflow::limits::{RACING_UPDATES, Tally};
use crate::openflow::{Bundle, Fault, Milestone, Monitor, Outbox};

/// The switch refuses to delete a TLV mapping until it has freed the flows that used it, which
/// happens a moment after they go.
const TLV_RETRY_DELAY: Duration = Duration::from_millis(20);
const TLV_RETRIES: u32 = 50;
/// An owner that never stops writing must not put a restore off for ever.
const MOST_AMENDMENTS: u32 = 16;
const STEPS_PREPARED_AT_ONCE: usize = 256;

/// Where the bundle's messages differ from the plan's steps.
#[derive(Debug)]
struct Rendering {
    strips_importance: bool,
    /// Only another program's flows can be from an older version.
    has_old_forms: bool,
    /// By step: what goes in place of a flow that only OpenFlow 1.0 can write.
    stand_ins: BTreeMap<usize, Flow>,
    /// The steps whose flows an older version wrote, or the switch misreports.
    unusual: Vec<usize>,
    /// How many steps have been looked at for those two. That takes long, so it is done a few steps
    /// ahead of the socket, while the switch is busy too.
    prepared: usize,
    head_start: Option<HeadStart>,
}

impl Rendering {
    /// Looks at the steps before `end`.
    fn prepare(&mut self, plan: &Plan, end: usize, ledger: &Ledger) {
        let steps = self.prepared..end;
        self.prepared = self.prepared.max(end);
        if !self.has_old_forms {
            return;
        }
        for step in steps {
            let Some(flow) = plan.ops[step].written(ledger.desired().keys()) else {
                continue;
            };
            if flow.spelled_in().is_some() {
                self.stand_ins.extend(flow.stand_in().map(|it| (step, it)));
                self.unusual.push(step);
            } else if flow.matching().misreported().is_some() {
                self.unusual.push(step);
            }
        }
    }

    fn message<'a>(&'a self, plan: &'a Plan, step: usize, keys: &'a Keys) -> Option<Message<'a>> {
        if let (Some(sent), Op::Write(id)) = (&self.head_start, &plan.ops[step])
            && sent.has[*id as usize]
        {
            return None;
        }
        match self.stand_ins.get(&step) {
            Some(stand_in) => Some(Message::FlowMod(FlowMod::add(stand_in.view()))),
            None if self.strips_importance => plan.ops[step]
                .message(keys)
                .map(narrowing::without_importance),
            None => plan.ops[step].message(keys),
        }
    }
}

#[derive(Debug)]
pub(super) struct Committing {
    plan: Plan,
    /// Why the plan was made.
    due: Due,
    rendering: Rendering,
    bundle: Bundle,
    races: Races,
    raced: Tally,
    /// Whether a failure undoes the steps that came before the bundle. In a repair it does not, as
    /// those meters and TLV mappings stay desired.
    undoable: bool,
    committed: bool,
    tlv_retries: u32,
    amendments: u32,
}

impl Committing {
    pub(super) fn start(mut plan: Plan, due: Due, cx: &mut Context<'_>) -> Result<Self, Fault> {
        cx.ledger.note_sending(&plan, cx.reporter);
        cx.timers.stop(Timer::TlvDeletion);
        // A flow that another owner writes just before the commit may have to be put back.
        if !cx.config.policy.is_exclusive() {
            cx.connection.watch_instructions(true)?;
        }
        for edited in plan.ops.iter().filter_map(|op| op.as_edit()?.resource()) {
            cx.connection.groups().note_changed(edited.key());
        }
        narrowing::strip_groups(&mut plan, cx);
        let rendering = Rendering {
            strips_importance: narrowing::strips_importance(cx),
            has_old_forms: cx.config.policy.yields() || cx.config.restores_dumps,
            stand_ins: BTreeMap::new(),
            unusual: Vec::new(),
            prepared: 0,
            head_start: (cx.ahead).hand_to(
                &plan,
                cx.ledger.desired().keys(),
                cx.connection.outbox(),
            )?,
        };
        let message = |step: usize| rendering.message(&plan, step, cx.ledger.desired().keys());
        let (outbox, open) = (
            cx.connection.outbox(),
            rendering.head_start.as_ref().map(|it| it.bundle),
        );
        Ok(Self {
            bundle: Bundle::start(plan.ops.len(), plan.bundled.clone(), open, message, outbox)?,
            plan,
            due,
            rendering,
            races: Races::default(),
            raced: Tally::default(),
            undoable: cx.ledger.revisions().any_revertible(),
            committed: false,
            tlv_retries: 0,
            amendments: 0,
        })
    }

    /// Takes in a change that another program has made meanwhile.
    pub(super) fn note_race(
        &mut self,
        flow: FlowView<'_>,
        present: bool,
        lost: Option<KeyId>,
    ) -> Result<(), Fault> {
        self.races.note(flow, present, lost);
        self.raced.add_flow(flow);
        RACING_UPDATES.check(self.raced)
    }

    pub(super) fn may_be_applied(&self) -> bool {
        self.bundle.may_be_applied()
    }

    pub(super) fn progress(&self) -> Progress {
        self.bundle.progress()
    }

    /// Encodes more of the bundle. Returns whether there was any.
    pub(super) fn fill(&mut self, ledger: &Ledger, outbox: &mut Outbox) -> Result<bool, Fault> {
        let (mut any, keys) = (false, ledger.desired().keys());
        while let Some(next) = self.bundle.next_member().filter(|_| !outbox.is_full()) {
            let end = self.plan.ops.len().min(next + STEPS_PREPARED_AT_ONCE);
            self.rendering.prepare(&self.plan, end, ledger);
            let message = |step: usize| self.rendering.message(&self.plan, step, keys);
            self.bundle.fill(end, message, outbox)?;
            any = true;
        }
        Ok(any)
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>) -> Result<(), Fault> {
        if cx.timers.take_expired(Timer::TlvDeletion, cx.now) {
            self.tlv_retries += 1;
            self.close(cx)?;
        }
        Ok(())
    }

    /// When the state is over, returns why. [`Self::finish`] follows.
    pub(super) fn handle(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        cx: &mut Context<'_>,
    ) -> Result<Option<&'static str>, Fault> {
        let Some(milestone) = self.bundle.handle(xid, message, cx.connection.outbox())? else {
            return Ok(None);
        };
        match milestone {
            Milestone::Accepted => {
                let monitor = cx.connection.monitor();
                let has_resumed = monitor == Monitor::Running && cx.schedule.are_flows_stale();
                let unmonitored = monitor == Monitor::Paused || has_resumed;
                if self.amendments == 0
                    && (cx.ledger).decide_to_discard(&self.plan, &self.races, unmonitored)
                {
                    self.close(cx)?;
                } else if !self.amend(cx)? {
                    self.bundle.commit(cx.connection.outbox())?;
                }
            }
            Milestone::Failed => self.close(cx)?,
            Milestone::Committed => {
                self.committed = true;
                if let Some(source) = &mut cx.source {
                    let keys = cx.ledger.desired().keys();
                    let mut written = self.plan.ops.iter().filter_map(|op| op.written(keys));
                    source.observe(
                        Observation::Committed(&mut written),
                        cx.ledger.view(),
                        cx.now,
                    );
                }
                self.note_written(cx);
                self.races.keep_what_is_in_use(&mut self.plan);
                if cx.ledger.record(&self.plan, &self.races, cx.now) {
                    cx.schedule.request(Trigger::Drift, cx.now);
                }
                if self.plan.bundled.end == self.plan.ops.len() {
                    return Ok(Some(self.describe_outcome()));
                }
                self.close(cx)?;
            }
            Milestone::Closed { tlv_in_use: true } if self.tlv_retries < TLV_RETRIES => {
                cx.timers.set(Timer::TlvDeletion, cx.now + TLV_RETRY_DELAY);
            }
            Milestone::Closed { .. } => {
                // Errors in the last messages are ignored, so see what they did.
                cx.schedule.reread_resources();
                return Ok(Some(self.describe_outcome()));
            }
        }
        Ok(None)
    }

    /// The switch tells a connection nothing of its own changes.
    fn note_written(&self, cx: &mut Context<'_>) {
        let (keys, version) = (cx.ledger.desired().keys(), cx.connection.version());
        let written = (self.plan.ops.iter()).filter_map(|op| op.as_edit()?.after.as_ref());
        for group in written.filter_map(Resource::as_group) {
            cx.connection.groups().note_written(group);
        }
        let unusual = self.rendering.unusual.iter();
        for flow in unusual.filter_map(|&step| self.plan.ops[step].written(keys)) {
            cx.connection.hidden_matches().note_written(flow);
            cx.schedule.misspelled().note_written(flow, version);
        }
    }

    /// Adds to the open bundle what the flows' owner has written since the plan was made, so that
    /// the commit leaves it in force. Returns whether the switch has to check the bundle again.
    fn amend(&mut self, cx: &mut Context<'_>) -> Result<bool, Fault> {
        // A paused monitor sends what it has held back within a round trip or two.
        let is_paused = cx.connection.monitor() == Monitor::Paused;
        let limit = MOST_AMENDMENTS * if is_paused { 2 } else { 1 };
        if !cx.config.policy.yields() || self.amendments >= limit {
            return Ok(false);
        }
        let first = self.races.amend(&mut self.plan, cx.ledger.comparison());
        let added = first..self.plan.ops.len();
        if added.is_empty() && !is_paused {
            return Ok(false);
        }
        self.amendments += 1;
        (self.rendering).prepare(&self.plan, added.end, cx.ledger);
        let keys = cx.ledger.desired().keys();
        let members = added.filter_map(|step| self.rendering.message(&self.plan, step, keys));
        self.bundle.amend(members, cx.connection.outbox())?;
        Ok(true)
    }

    /// Sends the steps that follow a committed bundle, or undoes those before one that was not.
    /// Either can be sent twice with no harm.
    fn close(&mut self, cx: &mut Context<'_>) -> Result<(), Fault> {
        let Plan { ops, bundled, .. } = &self.plan;
        let mut edits: Vec<Edit> = Vec::new();
        if self.committed {
            edits.extend(ops[bundled.end..].iter().filter_map(Op::as_edit).cloned());
        } else if self.undoable {
            let (used, refused) = (self.races.newly_used(), self.bundle.refused());
            let done = (0..bundled.start).filter(|step| refused.iter().all(|it| it.0 != *step));
            let done = done.rev().filter_map(|step| ops[step].as_edit());
            edits.extend(done.map(Edit::inverse));
            edits.retain(|undo| undo.deleted_among(&used).is_none());
        }
        let messages = edits.iter().filter_map(Edit::message);
        (self.bundle).close(self.committed, messages, cx.connection.outbox())
    }

    fn describe_outcome(&self) -> &'static str {
        if self.committed {
            "the bundle is committed"
        } else if self.bundle.refused().is_empty() && self.bundle.transient_error().is_none() {
            "the bundle was discarded, as the bridge may have changed meanwhile"
        } else {
            "the switch refused the bundle"
        }
    }

    pub(super) fn finish(self, cx: &mut Context<'_>) {
        if !self.committed {
            // The flows that were sent ahead were out of order, so only a plain bundle can tell
            // whose fault it is.
            if self.rendering.head_start.is_none()
                && let Some(code) = cx.ledger.blame(&self.plan, &self.bundle, cx.reporter)
            {
                cx.reporter.send(Warning::BundleFailed(code.to_string()));
                cx.schedule.note_failure(cx.timers, cx.now);
                cx.schedule.reread_flows();
            }
            cx.ledger.record_installed(false, cx.reporter);
            return cx.schedule.request_again(self.due);
        }
        if cx.schedule.note_repair(self.due, cx.timers, cx.now) {
            cx.reporter.send(Warning::Rival);
        }
        let unmonitored =
            cx.schedule.are_flows_stale() || cx.connection.monitor() == Monitor::Paused;
        let flows_lost =
            (self.races).may_have_lost_flows(&self.plan, cx.ledger.comparison(), unmonitored);
        outcome::conclude(self.plan, self.due, flows_lost, cx);
    }
}
