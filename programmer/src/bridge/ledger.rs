//! A bridge's desired and actual state, and every change that has to touch both.

use std::sync::Arc;
use std::time::Instant;

use ofproto::message::{ALL_GROUPS, ALL_METERS, ErrorCode, RemovalReason};
use ofproto::{Flow, FlowView};

use super::actual::Actual;
use super::desired::{Desired, KeyId, Keys};
use super::kept_drops::{self, KeptDrops};
use super::plan::{self, Carryover, Comparison, Deletions, Inputs, Op, Plan, Races, Rollback};
use super::recording::Recorder;
use super::revisions::Revisions;
use super::{Batch, Config, Reporter, RevisionId, Txn, View, refusals};
use crate::model::{
    Error, Event, FlowMap, Held, Installed, Problem, ProblemKind, Report, Resource, ResourceKey,
    Subject, is_unread, key_hash,
};
use crate::openflow::Bundle;
use crate::vswitch::{Interface, NOT_CREATED, PortMap, PortPlan};

#[derive(Debug)]
pub(super) struct Ledger {
    config: Config,
    desired: Desired,
    actual: Actual,
    revisions: Revisions,
    carryover: Carryover,
    kept_drops: KeptDrops,
    recorder: Option<Recorder>,
}

impl Ledger {
    pub(super) fn new(config: Config) -> Self {
        Self {
            recorder: config.records.then(Recorder::default),
            kept_drops: KeptDrops::default(),
            config,
            desired: Desired::default(),
            actual: Actual::default(),
            revisions: Revisions::default(),
            carryover: Carryover::default(),
        }
    }

    pub(super) fn inherit(&mut self, earlier: Installed) {
        self.kept_drops.inherit(earlier.kept.clone());
        self.desired.inherit(earlier);
    }

    pub(super) fn desired(&self) -> &Desired {
        &self.desired
    }

    pub(super) fn actual(&self) -> &Actual {
        &self.actual
    }

    /// The actual state is indexed by the desired keys, so they come with it.
    pub(super) fn actual_mut(&mut self) -> (&mut Actual, &Keys) {
        (&mut self.actual, self.desired.keys())
    }

    pub(super) fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    pub(super) fn comparison(&self) -> Comparison<'_> {
        Comparison {
            desired: &self.desired,
            actual: &self.actual,
            policy: self.config.policy,
        }
    }

    pub(super) fn view(&self) -> View<'_> {
        View::new(&self.desired, &self.actual)
    }

    /// Begins a source's transaction, unless the bridge's ports are still unknown.
    pub(super) fn transaction<'a>(&'a mut self, reporter: &'a mut Reporter) -> Option<Txn<'a>> {
        Txn::new(&mut self.desired, &mut self.actual, reporter)
    }

    /// How many flows the switch may be busy with.
    pub(super) fn flow_count(&self) -> usize {
        self.desired.keys().len() + self.actual.flows().unmatched().len()
    }

    /// Whether a change to this group or meter may call for a sync.
    pub(super) fn is_concerned_with(&self, key: ResourceKey) -> bool {
        matches!(
            key,
            (Subject::Group, ALL_GROUPS) | (Subject::Meter, ALL_METERS)
        ) || self.config.policy.ownership().covers_resource(key)
            || self.desired.resources_at(key).next().is_some()
    }

    pub(super) fn in_place_at(&self, key: FlowView<'_>) -> Option<KeyId> {
        self.actual.flows().in_place_at(self.desired.keys(), key)
    }

    pub(super) fn submit(&mut self, batch: Batch) -> RevisionId {
        self.revisions.queue(batch)
    }

    /// Moves the queued transactions into the desired state. Returns whether that calls for a sync.
    pub(super) fn admit(&mut self, reporter: &mut Reporter) -> bool {
        let had_drops = self.revisions.queued() > 0
            && self.kept_drops.release(&mut self.desired, &mut self.actual);
        (self.revisions).admit(&mut self.desired, &mut self.actual, reporter) || had_drops
    }

    /// Returns whether any desired state uses a port that has changed.
    pub(super) fn set_ports(&mut self, ports: PortMap) -> bool {
        self.desired.set_ports(ports, self.actual.flows_mut())
    }

    pub(super) fn take_ports_changed(&mut self) -> bool {
        self.desired.extras_mut().take_ports_changed()
    }

    /// If the desired resources have changed, those that were refused get another try.
    pub(super) fn take_resources_changed(&mut self) -> bool {
        let changed = self.desired.extras_mut().take_resources_changed();
        if changed {
            self.carryover.refused_resources.clear();
        }
        changed
    }

    /// Whether a resource that has changed is on the switch, and its contents have not been read.
    pub(super) fn desires_unread(&self) -> bool {
        let mut changed = self.desired.extras().unsettled().iter();
        changed.any(|key| (self.actual.resources().get(key)).is_some_and(Resource::is_unread))
    }

    /// Whether the last commit undid changes of another program.
    pub(super) fn owes_rollbacks(&self) -> bool {
        !self.carryover.rollbacks.is_empty()
    }

    pub(super) fn any_refused(&self) -> bool {
        self.carryover.any_refused()
    }

    pub(super) fn forget_refusals(&mut self) {
        self.carryover.forget_refusals();
    }

    pub(super) fn forget_stand_ins(&mut self) {
        self.carryover.stood_in = FlowMap::default();
    }

    /// `flow` could not replace its stand-in, and is held for this reason.
    pub(super) fn leave_stand_in(&mut self, stand_in: FlowView<'_>, flow: Flow, reason: String) {
        self.saw_update(stand_in, None);
        self.carryover.stood_in.insert(flow, reason);
    }

    /// We have overwritten this flow of another program's, so the next plan writes it again.
    pub(super) fn put_back(&mut self, flow: Flow) {
        self.carryover.rollbacks.insert(flow, Rollback::PutBack);
    }

    /// Anything may have happened since the last connection, so what it left no longer applies.
    pub(super) fn forget_connection(&mut self) {
        self.carryover.forget_refusals();
        self.forget_stand_ins();
        self.carryover.rollbacks = FlowMap::default();
    }

    /// Takes in a flow that the monitor reports as written, or as deleted for this reason. Returns
    /// whether that calls for a sync.
    pub(super) fn saw_update(
        &mut self,
        flow: FlowView<'_>,
        deleted: Option<RemovalReason>,
    ) -> bool {
        // The other program has changed this key again, so its earlier change is not restored.
        self.carryover.rollbacks.remove(flow);
        let keys = self.desired.keys();
        match deleted {
            Some(reason) => self.actual.saw_deleted(keys, flow, reason),
            None => {
                self.actual.flows_mut().saw_written(keys, flow)
                    || self.comparison().surplus(flow).is_some()
            }
        }
    }

    /// Makes a plan, whatever it deletes.
    pub(super) fn plan(&mut self, surplus_ports: &[Arc<Interface>]) -> Plan {
        let deletions = if !self.revisions.may_delete_strays() {
            Deletions::OnlyRetired
        } else if self.desired.extras().any_unsure() {
            Deletions::NoStrays
        } else {
            Deletions::All
        };
        self.plan_with(deletions, surplus_ports)
    }

    fn plan_with(&mut self, deletions: Deletions, surplus_ports: &[Arc<Interface>]) -> Plan {
        let (flows, resources) = self.actual.flows_mut_and_resources();
        self.desired.prepare_pending(resources, flows);
        if !self.config.policy.yields() {
            self.keep_drops();
        }
        self.actual.flows_mut().trim_missing(self.desired.keys());
        plan::plan(Inputs {
            bridge: self.comparison(),
            ports: self.view().ports(),
            surplus_ports,
            carryover: &self.carryover,
            deletions,
            report_limit: self.config.report_limit,
        })
    }

    fn keep_drops(&mut self) {
        self.kept_drops.release(&mut self.desired, &mut self.actual);
        let (ports, earlier) = (self.view().ports(), self.kept_drops.confirmed());
        let (kept, replacing) = kept_drops::find(self.comparison(), ports, earlier);
        self.carryover.replacing = replacing;
        (self.kept_drops).keep(kept, &mut self.desired, &mut self.actual);
    }

    /// Makes a plan, or rejects the pending transactions if they break a limit and returns `None`.
    ///
    /// With no transaction to reject, the plan goes ahead without its deletions: a repair matters
    /// more than tidiness. With `lacks_ports`, the plan is a trial before their ports are made.
    pub(super) fn plan_within_limits(
        &mut self,
        ports: &PortPlan,
        lacks_ports: bool,
        reporter: &mut Reporter,
    ) -> Option<Plan> {
        let surplus_ports = ports.surplus();
        let (error, scopes) = match self.find_invalid_change() {
            Some(error) => (error, self.revisions.revertible_scopes()),
            None => {
                let plan = self.plan(surplus_ports);
                match (
                    self.check_holds(&plan, ports, lacks_ports),
                    self.check_deletions(&plan),
                ) {
                    (Ok(()), Ok(())) => return Some(plan),
                    (Err(error), _) => (error, self.revisions.revertible_scopes()),
                    (_, Err(error)) => match self.revisions.limited_scopes() {
                        Some(scopes) => (error, scopes),
                        None => return Some(self.plan_with(Deletions::None, surplus_ports)),
                    },
                }
            }
        };
        let flows = self.actual.flows_mut();
        (self.revisions).reject(scopes, error, &mut self.desired, flows, reporter);
        None
    }

    fn find_invalid_change(&self) -> Option<Error> {
        if !self.revisions.any_revertible() {
            return None;
        }
        if self.config.refuse_ambiguous_ports
            && let Some(error) = self.desired.ambiguous_port()
        {
            return Some(error);
        }
        self.desired.overlong_option(self.actual.resources())
    }

    fn check_holds(&self, plan: &Plan, ports: &PortPlan, lacks_ports: bool) -> Result<(), Error> {
        let any_held = plan.counts.held > 0 || ports.unserved_names().next().is_some();
        if !self.config.strict || !self.revisions.any_revertible() || !any_held {
            return Ok(());
        }
        let lasts = |held: &&Held| !(lacks_ports && held.reason.contains(NOT_CREATED));
        let mut holds: Vec<Held> = ports.unserved().map(|it| it.1).collect();
        holds.extend(plan.holds.iter().filter(lasts).cloned());
        match lacks_ports && holds.is_empty() {
            true => Ok(()),
            false => Err(Error::WouldHold(holds)),
        }
    }

    /// Says so if the plan's deletions would be put off.
    pub(super) fn deletion_problem(&self, plan: &Plan) -> Option<Problem> {
        let error = self.check_deletions(plan).err()?;
        let message = format!(
            "nothing is deleted, because {error}; check the change, and allow it if it is meant"
        );
        Some(Problem::new(
            ProblemKind::DeletionLimit,
            plan.counts.deleted,
            message,
        ))
    }

    fn check_deletions(&self, plan: &Plan) -> Result<(), Error> {
        // A wiped bridge has nothing to delete, but must not make a bad change look harmless.
        let mut leaving = self.desired.leaving();
        let is_limited = self.config.max_deletes.is_some() || !self.desired.has_scopes();
        if is_limited && self.revisions.may_delete_strays() && self.revisions.any_pending() {
            leaving = leaving.max(self.desired.inherited_leaving());
        }
        let deletes = plan.counts.deleted.max(leaving) + plan.unused_ports.len();
        if deletes > 0 && !self.desired.has_scopes() && !self.config.allow_empty {
            return Err(Error::Empty { deletes });
        }
        match self.config.max_deletes {
            Some(limit) if deletes > limit => Err(Error::TooManyDeletes { deletes, limit }),
            _ => Ok(()),
        }
    }

    /// Has later plans skip the flows and resources that this one has examined and left alone.
    pub(super) fn note_examined(&mut self, plan: &Plan) {
        let is_undesired = |key: &ResourceKey| self.desired.resources_at(*key).next().is_none();
        (self.actual).note_examined(plan.examined.iter().copied().filter(is_undesired));
        (self.desired.extras_mut()).set_unsettled(plan.unsettled.clone());
        let unmatched = self.actual.flows_mut().unmatched_mut();
        unmatched
            .leave_alone(|it| !plan.surplus.is_empty() && plan.surplus.contains(&key_hash(it)));
    }

    /// New meters and TLV mappings go before the bundle, and can outlast it if it fails. They are
    /// retired now, so that they are deleted if they are no longer desired by then.
    pub(super) fn note_sending(&mut self, plan: &Plan, reporter: &mut Reporter) {
        for edit in plan.ops[..plan.bundled.start]
            .iter()
            .filter_map(Op::as_edit)
        {
            if let Some(Resource::Meter(meter)) = &edit.after {
                self.actual.meter_order_mut().note_expected(meter.id());
            }
        }
        if self.revisions.any_pending()
            && let Some(mut recorder) = self.recorder.take()
        {
            reporter.send(recorder.sending(plan, self.comparison()));
            self.recorder = Some(recorder);
        }
        if self.config.policy.owns_what_it_adds() {
            let edits = plan.ops[..plan.bundled.start]
                .iter()
                .filter_map(Op::as_edit);
            let new = edits.filter(|edit| edit.before.is_none());
            let keys = new.filter_map(|edit| Some(edit.after.as_ref()?.key()));
            self.desired.retired_mut().add_resources(keys);
        }
    }

    /// The desired meters that the switch lacks. From now on they count as sent.
    pub(super) fn take_missing_meters(&mut self) -> Vec<Resource> {
        let is_missing = |it: &&Resource| {
            matches!(it, Resource::Meter(_)) && !self.actual.resources().contains_key(&it.key())
        };
        let desired = self.desired.resources().map(|(resource, _)| resource);
        let mut meters: Vec<Resource> = desired.filter(is_missing).cloned().collect();
        meters.sort_by_key(|it| self.actual.meter_order().rank(it.key().1));
        for meter in &meters {
            self.actual.replace_resource(None, Some(meter));
        }
        if self.config.policy.owns_what_it_adds() {
            (self.desired.retired_mut()).add_resources(meters.iter().map(Resource::key));
        }
        meters
    }

    /// The connection was lost after a commit had been sent.
    pub(super) fn mark_pending_sent(&mut self) {
        self.desired.mark_pending_sent();
    }

    pub(super) fn decide_to_discard(
        &mut self,
        plan: &Plan,
        races: &Races,
        unmonitored: bool,
    ) -> bool {
        let discarded = self.carryover.discarded;
        self.carryover.discarded =
            races.must_discard(plan, self.comparison(), unmonitored, discarded);
        self.carryover.discarded
    }

    /// Brings the actual state up to date with a commit. Returns whether another sync is needed,
    /// because this one or the next rolls something back.
    pub(super) fn record(&mut self, plan: &Plan, races: &Races, now: Instant) -> bool {
        let rolled_back = !self.carryover.rollbacks.is_empty();
        self.carryover.rollbacks = races.rollbacks(plan, self.comparison());
        self.carryover.rollbacks.retain(|flow| !is_unread(flow));
        for op in &plan.ops {
            op.record(self.desired.keys(), &mut self.actual, now);
        }
        rolled_back || !self.carryover.rollbacks.is_empty()
    }

    /// Takes back or holds what the switch refused, so that the next plan gets further. Returns the
    /// bundle's error if that is not enough.
    pub(super) fn blame(
        &mut self,
        plan: &Plan,
        bundle: &Bundle,
        reporter: &mut Reporter,
    ) -> Option<ErrorCode> {
        let bridge = Comparison {
            desired: &self.desired,
            actual: &self.actual,
            policy: self.config.policy,
        };
        let refused = bundle.refused();
        if let Some(code) = (bundle.transient_error())
            .or_else(|| refusals::vanished_resource(plan, refused, bridge))
        {
            return Some(code);
        }
        let Some(mut blamed) = refusals::assign(plan, bundle, bridge, &mut self.carryover) else {
            return refused.first().map(|&(_, code)| code);
        };
        if !blamed.is_empty() {
            let scopes = blamed.iter().map(|it| it.place.scope.clone()).collect();
            blamed.truncate(self.config.report_limit.max(1));
            let (error, flows) = (Error::Refused(blamed), self.actual.flows_mut());
            (self.revisions).reject(scopes, error, &mut self.desired, flows, reporter);
        }
        None
    }

    /// The switch has accepted the pending changes. `deleted_all` says that no stray was spared.
    pub(super) fn confirm(&mut self, deleted_all: bool) {
        self.carryover.discarded = false;
        if let Some(recorder) = &mut self.recorder {
            recorder.note_accepted(self.desired.pending_scopes());
        }
        // An earlier process's drops must outlast a time in which its scopes are not known.
        if self.desired.has_scopes() || self.revisions.may_delete_strays() {
            self.kept_drops.confirm();
        }
        self.desired.confirm();
        self.revisions.confirm(deleted_all);
    }

    pub(super) fn forget_retired(&mut self, kept: &[ResourceKey]) {
        self.desired.retired_mut().clear(kept);
        if self.revisions.may_delete_strays() {
            self.desired.forget_inherited(kept);
        }
    }

    /// Tells the state folder how the sync has left the switch, whether or not it `is_accepted`.
    pub(super) fn record_installed(&mut self, is_accepted: bool, reporter: &mut Reporter) {
        let Some(mut recorder) = self.recorder.take() else {
            return;
        };
        let is_meant = self.desired.has_scopes() || self.config.allow_empty;
        let is_all = is_accepted && is_meant && self.revisions.may_delete_strays();
        let kept = self.kept_drops.confirmed();
        if let Some(settled) = recorder.settled(self.comparison(), &self.revisions, kept, is_all) {
            reporter.send(settled);
        }
        self.recorder = Some(recorder);
    }

    /// Returns whether a dump should check that the strays among `ops` have gone. The sync that
    /// follows such a dump is not checked again.
    pub(super) fn note_deleted_strays(&mut self, ops: Vec<Op>, any_strays: bool) -> bool {
        let was_a_check = !std::mem::take(&mut self.carryover.deleted_strays).is_empty();
        if was_a_check || !any_strays {
            return false;
        }
        for op in ops {
            if let Op::Delete(flow) = op {
                self.carryover.deleted_strays.insert(*flow, ());
            }
        }
        true
    }

    /// Reports a finished sync, and gives the transactions in it their results.
    pub(super) fn publish(&mut self, report: Report, reporter: &mut Reporter) -> Arc<Report> {
        let report = Arc::new(report);
        let is_news = reporter.note_report(&report, self.config.observe);
        // If every scope was rejected, there was nothing to sync, and "in sync" would mislead.
        let is_meaningful = self.desired.has_scopes() || self.revisions.may_delete_strays();
        // The event goes first, so that a caller who exits on a result has logged the sync.
        if is_meaningful && (is_news || self.revisions.any_confirmed()) {
            reporter.send(Event::Synced(report.clone()));
        }
        self.revisions.deliver(&report, reporter);
        report
    }
}
