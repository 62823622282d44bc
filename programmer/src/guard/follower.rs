//! Applies the journal's entries to the mirror: it takes what the owner meant, and keeps what was lost.

use std::collections::BTreeSet;
use std::time::Instant;

use ofproto::{Cookie, Flow, FlowFlags, FlowView, Link};
use tracing::{debug, info};

use super::flows::Origin;
use super::journal::{Dump, Entry, Since};
use super::mirror::Mirror;
use super::reload::{Guess, Reload};
use super::skipped::Skipped;
use super::sweeps::Sweeps;
use super::verdict::{Evidence, Verdict, is_restart, judge};
use super::witness::FlushWitness;
use super::{DelFlows, examples};
use crate::bridge::{Txn, View, is_default_normal};
use crate::model::{
    Event, FlowMap, Forget, Problem, Resources, Warning, key_hash, same_but_for_flags,
};
use crate::openflow::MAX_SINGLE_READS;

/// What a run of journal entries has shown.
#[derive(Default)]
pub(super) struct Outcome {
    /// Whether the switch lost its flows, and whether it may have done that itself.
    pub(super) loss: bool,
    pub(super) loss_by_switch: bool,
    /// Whether only a dump showed the loss, so that the owner's last changes may be unknown.
    pub(super) loss_unseen: bool,
    /// Whether the resources were read too close to a loss to tell which side of it they show.
    pub(super) reread_resources: bool,
    pub(super) any_written: bool,
    /// Whether the owner has written a restored flow again.
    pub(super) any_confirmed: bool,
}

/// One run of entries in progress.
struct Run<'a, 'b> {
    mirror: &'a mut Mirror,
    tx: &'a mut Txn<'b>,
    /// When the mirror was last known to be right, and how many live flows it has had since.
    verified: Option<Instant>,
    had: usize,
    /// The cookies of the flows that the owner has deleted or replaced.
    displaced: BTreeSet<Cookie>,
    outcome: Outcome,
    now: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Follower {
    del_flows: DelFlows,
    skipped: Skipped,
    /// Whether nothing is ever restored, as the guard only observes.
    observe: bool,
    witness: FlushWitness,
    /// Set after a wipe that may turn out to be the start of a reload.
    reload: Option<Reload>,
    /// Flows whose flags have yet to be read.
    flags_unknown: Vec<Flow>,
    /// The cookie of the last flow whose flags were read, if OpenFlow 1.0 may have written it.
    legacy_cookie: Option<Cookie>,
    sweeps: Sweeps,
    /// Flows that are on the switch, and that an operator has had forgotten.
    disowned: FlowMap,
}

impl Follower {
    pub(super) fn new(del_flows: DelFlows, observe: bool, witness: FlushWitness) -> Self {
        Self {
            del_flows,
            observe,
            witness,
            ..Self::default()
        }
    }

    pub(super) fn skip(&mut self, skipped: Skipped) {
        self.skipped = skipped;
    }

    pub(super) fn skipped(&self) -> &Skipped {
        &self.skipped
    }

    pub(super) fn witness(&mut self) -> &mut FlushWitness {
        &mut self.witness
    }

    pub(super) fn problem(&self) -> Option<Problem> {
        self.sweeps.problem()
    }

    /// Returns how many flows and resources went.
    pub(super) fn forget(&mut self, what: Forget, mirror: &mut Mirror, tx: &mut Txn<'_>) -> usize {
        let had = mirror.len();
        match what {
            Forget::Held => mirror.forget_held(tx),
            Forget::Unconfirmed => {
                for flow in mirror.disown(|it| it.unconfirmed.is_some(), tx) {
                    self.disowned.insert(flow, ());
                }
                self.sweeps = Sweeps::default();
            }
            Forget::Doubts => {
                mirror.confirm_all(tx);
                (self.sweeps, self.disowned, self.reload) = Default::default();
            }
            Forget::All => {
                mirror.forget_all(tx);
                (self.sweeps, self.disowned, self.reload) = Default::default();
            }
        }
        had - mirror.len()
    }

    /// Whether the flags of so many flows are unknown that it takes a dump to read them.
    pub(super) fn needs_dump(&self) -> bool {
        self.flags_unknown.len() > MAX_SINGLE_READS
    }

    pub(super) fn has_flags_unknown(&self) -> bool {
        !self.flags_unknown.is_empty()
    }

    pub(super) fn take_flags_unknown(&mut self) -> Vec<Flow> {
        std::mem::take(&mut self.flags_unknown)
    }

    /// Whether these entries would be taken for the owner's doing, although OVSDB may be about to
    /// say that they were a flush.
    pub(super) fn awaits_witness(&self, entries: &[Entry]) -> bool {
        let forgets_wipes = self.del_flows == DelFlows::Intent;
        let mut is_wiped = false;
        let is_doubtful = |entry: &Entry| match entry {
            Entry::Wiped { like_a_flush } => {
                is_wiped = true;
                forgets_wipes && !like_a_flush
            }
            // The bridge may have just turned standalone.
            Entry::Written(flow) => is_wiped && is_default_normal(flow.view()),
            Entry::Dumped(dump) => dump.may_follow_wipe && (forgets_wipes || !dump.is_empty),
            _ => false,
        };
        !self.witness.expects_flush() && entries.iter().any(is_doubtful)
    }

    pub(super) fn apply(
        &mut self,
        entries: Vec<Entry>,
        verified: Option<Instant>,
        mirror: &mut Mirror,
        tx: &mut Txn<'_>,
        now: Instant,
    ) -> Outcome {
        let mut run = Run {
            had: mirror.flows().live(),
            mirror,
            tx,
            verified,
            displaced: BTreeSet::new(),
            outcome: Outcome::default(),
            now,
        };
        let mut after_flush = false;
        for entry in entries {
            match entry {
                Entry::Written(flow)
                    if is_default_normal(flow.view())
                        && (after_flush || self.witness.expects_flush()) =>
                {
                    after_flush = false;
                    if self.is_unwanted_default(flow.view(), &run) {
                        run.tx.delete(flow);
                    } else {
                        self.take_update(flow, &mut run);
                    }
                }
                Entry::Written(flow) => self.take_update(flow, &mut run),
                Entry::Deleted(flow) => {
                    let known = run.mirror.flows().get(flow.view());
                    run.displaced.extend(known.map(|flow| flow.cookie()));
                    self.take_deletion(flow.view(), &mut run);
                }
                Entry::ReadBack(flow) => {
                    self.note_flags(flow.view());
                    run.mirror.confirm_flags(flow.view());
                }
                Entry::Spelled(spellings) => run.mirror.respell(&spellings, run.tx.view()),
                Entry::Wiped { like_a_flush } => {
                    let is_flush = self.witness.explain_wipe() || like_a_flush;
                    after_flush = self.take_wipe(is_flush, &mut run);
                }
                // What the owner wrote meanwhile could look left out.
                Entry::CommittedBlindly => self.reload = None,
                Entry::Dumped(dump) => self.take_dump(*dump, &mut run),
                Entry::Resources(_) if run.outcome.loss => run.outcome.reread_resources = true,
                Entry::Resources(found) => self.take_resources(found, &mut run),
            }
        }
        if run.mirror.is_restored() {
            run.mirror.forget_abandoned(run.displaced, run.tx);
        }
        if let Some(problem) = self.sweeps.review(run.mirror.flows(), run.tx.view(), now) {
            run.tx.emit(Event::Warning(Warning::Problem(problem)));
        }
        run.outcome
    }

    fn note_written(&mut self, flow: FlowView<'_>, run: &mut Run<'_, '_>) {
        let known = run.mirror.flows().find(flow, run.tx.view());
        let restored = known.filter(|(_, origin)| origin.unconfirmed.is_some());
        run.outcome.any_confirmed |= restored.is_some();
        (self.sweeps).note_written(flow, restored.map(|(it, _)| it.view().cookie()));
        self.disowned.remove(flow);
    }

    fn take_deletion(&mut self, key: FlowView<'_>, run: &mut Run<'_, '_>) {
        if let Some((flow, origin)) = run.mirror.flows().find(key, run.tx.view())
            && origin.unconfirmed.is_some()
        {
            self.sweeps.note_deleted(flow.view().to_flow(), run.now);
        }
        self.disowned.remove(key);
        run.mirror.forget(key, run.tx);
    }

    fn take_update(&mut self, mut flow: Flow, run: &mut Run<'_, '_>) {
        run.outcome.any_written = true;
        self.note_written(flow.view(), run);
        // Until its flags are read, it is taken to have been written as the last such flow was.
        let known = run.mirror.flows().find(flow.view(), run.tx.view());
        if let Some((before, _)) = known {
            flow.set_flags(before.view().flags());
            flow.set_importance(before.view().importance());
        } else if self.legacy_cookie == Some(flow.view().cookie()) {
            flow.set_flags(FlowFlags::RESET_COUNTS);
        }
        let overwritten = known.map(|(_, origin)| origin.id);
        if run.mirror.take_stand_in(flow.view(), run.tx) {
            return;
        }
        if let Some((reload, id)) = self.reload.as_mut().zip(overwritten) {
            reload.note_overwritten(id, run.now);
        }
        let live = run.mirror.flows().get(flow.view());
        run.displaced.extend(live.map(|flow| flow.cookie()));
        let copy = (!self.needs_dump()).then(|| flow.clone());
        let is_skipped = self.skipped.contains(flow.view(), || run.tx.view().flows());
        if run.mirror.write(flow, false, is_skipped, run.tx) {
            self.flags_unknown.extend(copy);
        }
    }

    fn note_flags(&mut self, flow: FlowView<'_>) {
        self.legacy_cookie =
            (flow.flags().contains(FlowFlags::RESET_COUNTS)).then_some(flow.cookie());
    }

    /// The bridge was left with no flows. Returns whether the switch may have done that.
    fn take_wipe(&mut self, is_flush: bool, run: &mut Run<'_, '_>) -> bool {
        let by_switch = is_flush || self.witness.is_blind();
        run.had = 0;
        self.disowned = FlowMap::default();
        if !by_switch && self.del_flows == DelFlows::Intent {
            run.mirror.forget_flows(run.tx);
            return false;
        }
        // What an earlier loss took, and is not back yet, must not count as left out by the owner.
        let has_backlog = self.reload.is_none() && awaits_restore(run.mirror);
        let may_be_reload = !by_switch && !has_backlog && self.del_flows == DelFlows::Auto;
        run.mirror.lose_all(run.tx, run.now);
        let (last_old, old) = (run.mirror.last_id(), run.mirror.flows().len());
        self.reload = may_be_reload.then(|| Reload::new(last_old, old, run.now));
        run.outcome.loss = true;
        run.outcome.loss_by_switch |= by_switch;
        by_switch
    }

    fn take_dump(&mut self, mut dump: Dump, run: &mut Run<'_, '_>) {
        let mut present: FlowMap = FlowMap::default();
        present.reserve(dump.flows.len());
        for flow in std::mem::take(&mut dump.flows) {
            run.mirror.note_learner(flow.view());
            present.insert(flow, ());
        }
        let expects_flush = self.witness.expects_flush();
        // The switch's default flow does not stand in for what the owner had at its key.
        let stands_in = (dump.is_empty || expects_flush)
            && (present.flows())
                .any(|it| self.is_unwanted_default(it, run) && !run.tx.view().is_retired(it));
        let gone = run.mirror.flows().missing_from(&present, run.tx.view());
        let missing = gone.count() + usize::from(stands_in);
        let evidence = Evidence {
            verified: run.verified,
            had: run.had,
            missing,
            present: present.len(),
            expects_flush,
        };
        let verdict = judge(&dump, evidence);
        if run.verified.is_some_and(|at| is_restart(&dump, at)) {
            run.mirror.settings_mut().lose_all();
        }
        match verdict {
            Verdict::Intent => {}
            Verdict::Replacement => run.tx.emit(Event::Warning(Warning::Replaced(missing))),
            Verdict::Wipe | Verdict::Flush => {
                while self.witness.explain_wipe() {}
                self.take_wipe(verdict == Verdict::Flush, run);
                run.outcome.loss_unseen = run.outcome.loss;
            }
        }
        // Without a monitor, what the owner writes during our restore would look left out.
        if dump.since == Since::LastDump {
            self.reload = None;
        }
        let gone = run.mirror.flows().missing_from(&present, run.tx.view());
        for flow in gone.map(|it| it.to_flow()).collect::<Vec<Flow>>() {
            run.displaced.insert(flow.view().cookie());
            self.take_deletion(flow.view(), run);
        }
        self.flags_unknown.clear();
        // A monitor tells of each rewrite, so ages matter only where none ran.
        let goes_by_age = matches!(dump.since, Since::Connecting | Since::LastDump);
        let is_all_new = matches!(verdict, Verdict::Wipe | Verdict::Flush);
        for flow in present.take() {
            let is_young = || dump.ages.rewritten.contains(&key_hash(flow.view()));
            let is_rewritten = is_all_new || goes_by_age && is_young();
            self.take_dumped(flow, is_rewritten, run);
        }
    }

    fn take_dumped(&mut self, flow: Flow, is_rewritten: bool, run: &mut Run<'_, '_>) {
        self.note_flags(flow.view());
        if run.mirror.take_stand_in(flow.view(), run.tx) {
            return;
        }
        let (view, bridge) = (flow.view(), run.tx.view());
        if !is_rewritten && self.disowned.get_exact(view).is_some() {
            return;
        }
        // A retired flow is one that we are about to delete.
        if (run.mirror.confirm_flags(view) || bridge.is_retired(view)) && !is_rewritten {
            return;
        }
        // The switch's own flow has no flags, unlike one that came over OpenFlow 1.0.
        let is_plain = view.flags() == FlowFlags::default();
        if is_plain && awaits_restore(run.mirror) && self.is_unwanted_default(view, run) {
            return run.tx.delete(flow);
        }
        let flows = run.mirror.flows();
        if let (Some((lost, origin)), None) = (flows.find(view, bridge), flows.get(view)) {
            // We may have restored it ourselves, on an earlier connection.
            let (is_short, is_as_desired) = (
                is_shortened(view, lost, bridge) || origin.partial && drops(view),
                bridge.is_in_place(view),
            );
            if is_as_desired && (is_short || !is_rewritten) {
                return;
            }
            if is_short && !is_rewritten {
                return run.tx.delete(flow);
            }
            (self.reload.iter_mut()).for_each(|it| it.note_overwritten(origin.id, run.now));
        }
        self.note_written(view, run);
        let is_skipped = self.skipped.contains(view, || run.tx.view().flows());
        run.mirror.write(flow, true, is_skipped, run.tx);
    }

    /// Whether this is the flow that a standalone bridge gives itself after a loss, and the owner
    /// had deleted or replaced it.
    fn is_unwanted_default(&self, flow: FlowView<'_>, run: &Run<'_, '_>) -> bool {
        if !is_default_normal(flow) {
            return false;
        }
        let adds_default = self.witness.adds_default_flow();
        match run.mirror.flows().find(flow, run.tx.view()) {
            Some((known, _)) => !is_default_normal(known.view()) && adds_default != Some(false),
            None => adds_default == Some(true) && run.mirror.flows().len() > 0,
        }
    }

    fn take_resources(&mut self, found: Resources, run: &mut Run<'_, '_>) {
        // A flush of a bridge that has no flows gives the monitor nothing to report.
        let is_restoring = !self.observe && awaits_restore(run.mirror);
        let resources = run.mirror.resources();
        // The owner may have added some again already, so not all need be gone.
        let is_flush = self.witness.expects_flush() && resources.any_gone_from(&found)
            || is_restoring && resources.were_flushed(&found);
        if is_flush {
            run.mirror.lose_resources(run.tx);
        }
        run.mirror.read_resources(found, run.tx);
    }

    pub(super) fn note_disconnected(&mut self) {
        self.reload = None;
    }

    /// All that happened until `verified` has been applied. If that completes a reload, withdraws
    /// what it left out.
    pub(super) fn note_verified(
        &mut self,
        verified: Instant,
        mirror: &mut Mirror,
        tx: &mut Txn<'_>,
    ) {
        // OVSDB may tell of a flush only after the switch has.
        let is_flush = self.witness.expects_flush();
        self.witness.note_verified(verified);
        let Some(reload) = &self.reload else {
            return;
        };
        match reload.guess(verified) {
            Guess::TooEarly if !is_flush => return,
            Guess::Reload if !is_flush => {
                let left_out = mirror.withdraw(|it: Origin| reload.is_old(it.id), tx);
                if !left_out.is_empty() {
                    let (count, examples) = (left_out.len(), examples(left_out.iter(), tx.view()));
                    tx.emit(Event::Warning(Warning::Reloaded { count, examples }));
                }
            }
            // The operator may wonder why a rule that a script left out is still there.
            Guess::NoReload if reload.has_begun() => info!(
                "the deletion of all flows was no reload, so the restored flows stay: {reload}"
            ),
            _ => debug!("the deletion of all flows was no reload, so the restored flows stay"),
        }
        self.reload = None;
    }
}

/// Whether flows are lost, and no restore has been tried.
fn awaits_restore(mirror: &Mirror) -> bool {
    !mirror.is_restored() && mirror.flows().any_lost()
}

fn drops(flow: FlowView<'_>) -> bool {
    flow.instructions().as_bytes().is_empty()
}

/// Whether `found` is `lost` as an earlier process restored it, without some absent ports.
fn is_shortened(found: FlowView<'_>, lost: &Flow, bridge: View<'_>) -> bool {
    let kept = |label: &str| {
        (bridge.ports().resolve(label)).filter(|it| found.ports().any(|port| port == *it))
    };
    matches!(lost.clone().link(kept), Link::Partial(it) if same_but_for_flags(it.view(), found))
}
