//! The caller's transactions, from submission to their result.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use hashbrown::HashSet;

use super::actual::{Actual, ActualFlows};
use super::desired::Desired;
use super::{Batch, Output, Reporter};
use crate::model::{Error, Event, Report, is_part, whole_of};

pub(crate) type RevisionId = u64;

/// A transaction that is part of the desired state, and has no result yet.
#[derive(Debug)]
struct Pending {
    id: RevisionId,
    scopes: Vec<Arc<str>>,
    /// The scopes that were incomplete before it, and will be again if it is taken back.
    completes: Vec<Arc<str>>,
    all_or_nothing: bool,
    hold_refused: bool,
    within_limits: bool,
    /// Why some of its scopes were taken back.
    error: Option<Error>,
}

#[derive(Debug, Default)]
pub(super) struct Revisions {
    last_id: RevisionId,
    queued: VecDeque<(RevisionId, Batch)>,
    pending: Vec<Pending>,
    /// Those that are on the switch, and wait only for the report.
    confirmed: Vec<Pending>,
    /// Scopes that are incomplete, or whose first version was rejected. Their flows from an earlier
    /// process may be on the switch, and cannot be told from strays.
    unknown_scopes: HashSet<Arc<str>>,
    /// Whether a sync has ever dealt with all strays, so that no earlier process's flows remain.
    strays_cleared: bool,
}

impl Revisions {
    pub(super) fn queue(&mut self, batch: Batch) -> RevisionId {
        self.last_id += 1;
        self.queued.push_back((self.last_id, batch));
        self.last_id
    }

    pub(super) fn queued(&self) -> usize {
        self.queued.len()
    }

    pub(super) fn any_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether any pending transaction can be taken back.
    pub(super) fn any_revertible(&self) -> bool {
        self.pending.iter().any(|revision| !revision.hold_refused)
    }

    pub(super) fn may_delete_strays(&self) -> bool {
        self.unknown_scopes.is_empty()
    }

    pub(super) fn incomplete_scopes(&self) -> impl Iterator<Item = &Arc<str>> {
        self.unknown_scopes.iter()
    }

    pub(super) fn is_complete(&self, scope: &str) -> bool {
        !self.unknown_scopes.contains(whole_of(scope))
    }

    /// Moves the queue into the desired state. Returns whether any of it was accepted.
    pub(super) fn admit(
        &mut self,
        desired: &mut Desired,
        actual: &mut Actual,
        reporter: &mut Reporter,
    ) -> bool {
        let mut accepted = false;
        while let Some((id, mut batch)) = self.queued.pop_front() {
            for prefix in std::mem::take(&mut batch.removed_prefixes) {
                let known = desired.scope_names().chain(&self.unknown_scopes);
                for scope in known.filter(|it| it.starts_with(&*prefix)) {
                    batch.scopes.entry(scope.clone()).or_default();
                }
            }
            let parts = batch.scopes.keys().flat_map(|it| desired.parts_of(it));
            for part in parts.cloned().collect::<Vec<Arc<str>>>() {
                batch.scopes.entry(part).or_default();
            }
            let incomplete = batch.incomplete;
            let mut revision = Pending {
                id,
                scopes: batch.scopes.keys().cloned().collect(),
                completes: Vec::new(),
                all_or_nothing: batch.all_or_nothing,
                hold_refused: batch.hold_refused,
                within_limits: batch.within_limits,
                error: None,
            };
            match desired.apply(batch, actual.flows_mut()) {
                Ok(timed) => {
                    // If a flow with a timeout comes back, it is a new flow that has not expired.
                    for flow in timed {
                        actual.lifetimes_mut().ended(flow.view(), false);
                    }
                    for scope in revision.scopes.iter().filter(|it| !is_part(it)) {
                        if incomplete {
                            self.unknown_scopes.insert(scope.clone());
                        } else if self.unknown_scopes.remove(scope) {
                            revision.completes.push(scope.clone());
                        }
                    }
                    self.pending.push(revision);
                    accepted = true;
                }
                Err(error) => {
                    self.note_unknown_scopes(revision.scopes, desired);
                    reporter.send(Event::Rejected(error.clone()));
                    reporter.send(Output::Settled(id, Err(error)));
                }
            }
        }
        accepted
    }

    /// The scopes of the pending transactions that can be taken back.
    pub(super) fn revertible_scopes(&self) -> HashSet<Arc<str>> {
        let revertible = self.pending.iter().filter(|it| !it.hold_refused);
        revertible
            .flat_map(|it| it.scopes.iter().cloned())
            .collect()
    }

    /// The same, with those that only a deletion limit takes back.
    pub(super) fn limited_scopes(&self) -> Option<HashSet<Arc<str>>> {
        let mut limited = (self.pending.iter())
            .filter(|it| !it.hold_refused || it.within_limits)
            .peekable();
        limited.peek()?;
        Some(limited.flat_map(|it| it.scopes.iter().cloned()).collect())
    }

    /// Takes back the changes to `scopes`, and to every scope that shares an all-or-nothing
    /// transaction with one of them.
    pub(super) fn reject(
        &mut self,
        mut scopes: HashSet<Arc<str>>,
        error: Error,
        desired: &mut Desired,
        flows: &mut ActualFlows,
        reporter: &mut Reporter,
    ) {
        let touches = |revision: &Pending, scopes: &HashSet<Arc<str>>| {
            revision.scopes.iter().any(|scope| scopes.contains(scope))
        };
        let mut tied: Vec<&Pending> = self.pending.iter().filter(|it| it.all_or_nothing).collect();
        while let Some(index) = tied.iter().position(|it| touches(it, &scopes)) {
            scopes.extend(tied.swap_remove(index).scopes.iter().cloned());
        }
        // A later change to a part builds on the whole.
        let pending = self.pending.iter().flat_map(|it| &it.scopes);
        let parts = pending.filter(|it| is_part(it) && scopes.contains(whole_of(it)));
        scopes.extend(parts.cloned().collect::<Vec<Arc<str>>>());
        // In order, so that the next plan is the same from one run to the next.
        for scope in BTreeSet::from_iter(&scopes) {
            desired.revert(scope, flows);
        }

        reporter.send(Event::Rejected(error.clone()));
        self.pending.retain_mut(|revision| {
            // One that changes no scope is at fault only if no other is.
            let is_at_fault =
                touches(revision, &scopes) || scopes.is_empty() && revision.scopes.is_empty();
            if !is_at_fault {
                return true;
            }
            revision.error.get_or_insert_with(|| error.clone());
            let reverted = revision.completes.iter().filter(|&it| scopes.contains(it));
            (self.unknown_scopes).extend(reverted.filter(|it| desired.has_scope(it)).cloned());
            revision.scopes.retain(|scope| !scopes.contains(scope));
            if revision.scopes.is_empty() {
                let error = revision.error.take().unwrap_or_else(|| error.clone());
                reporter.send(Output::Settled(revision.id, Err(error)));
            }
            !revision.scopes.is_empty()
        });
        self.note_unknown_scopes(scopes, desired);
    }

    fn note_unknown_scopes(
        &mut self,
        scopes: impl IntoIterator<Item = Arc<str>>,
        desired: &Desired,
    ) {
        if !self.strays_cleared {
            let is_unknown = |scope: &Arc<str>| !is_part(scope) && !desired.has_scope(scope);
            (self.unknown_scopes).extend(scopes.into_iter().filter(is_unknown));
        }
    }

    /// The pending transactions are on the switch. `deleted_all` says that no stray was spared.
    pub(super) fn confirm(&mut self, deleted_all: bool) {
        self.strays_cleared |= deleted_all && self.unknown_scopes.is_empty();
        self.confirmed.append(&mut self.pending);
    }

    pub(super) fn any_confirmed(&self) -> bool {
        !self.confirmed.is_empty()
    }

    /// Gives the confirmed transactions their result.
    pub(super) fn deliver(&mut self, report: &Arc<Report>, reporter: &mut Reporter) {
        for revision in self.confirmed.drain(..) {
            let result = revision.error.map_or(Ok(report.clone()), Err);
            reporter.send(Output::Settled(revision.id, result));
        }
    }
}
