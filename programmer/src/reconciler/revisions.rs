//! The caller's transactions, from submission to their result.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use hashbrown::HashSet;

use super::Output;
use crate::desired::{Batch, Desired};
use crate::error::Error;
use crate::event::Event;
use crate::report::Report;

pub(crate) type RevisionId = u64;

/// A transaction that is part of the desired state, and has no result yet.
#[derive(Debug)]
struct Pending {
    id: RevisionId,
    scopes: Vec<Arc<str>>,
    all_or_nothing: bool,
    hold_refused: bool,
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
    unproven: HashSet<Arc<str>>,
    /// Whether a sync has ever dealt with all strays, so that no earlier process's flows remain.
    swept_once: bool,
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
        self.unproven.is_empty()
    }

    /// Moves the queue into the desired state. Returns whether any of it was accepted.
    pub(super) fn admit(&mut self, desired: &mut Desired, outputs: &mut VecDeque<Output>) -> bool {
        let mut accepted = false;
        while let Some((id, batch)) = self.queued.pop_front() {
            let scopes: Vec<Arc<str>> = batch.scopes.keys().cloned().collect();
            let Batch {
                all_or_nothing,
                hold_refused,
                incomplete,
                ..
            } = batch;
            match desired.apply(batch) {
                Ok(()) => {
                    if incomplete {
                        self.unproven.extend(scopes.iter().cloned());
                    } else if !self.unproven.is_empty() {
                        scopes
                            .iter()
                            .for_each(|scope| _ = self.unproven.remove(scope));
                    }
                    self.pending.push(Pending {
                        id,
                        scopes,
                        all_or_nothing,
                        hold_refused,
                        error: None,
                    });
                    accepted = true;
                }
                Err(error) => {
                    self.note_unproven(scopes, desired);
                    outputs.push_back(Output::Event(Event::Rejected(error.clone())));
                    outputs.push_back(Output::Settled(id, Err(error)));
                }
            }
        }
        accepted
    }

    pub(super) fn reject_all(
        &mut self,
        error: Error,
        desired: &mut Desired,
        outputs: &mut VecDeque<Output>,
    ) {
        let revertible = self
            .pending
            .iter()
            .filter(|revision| !revision.hold_refused);
        let scopes = revertible
            .flat_map(|revision| revision.scopes.iter().cloned())
            .collect();
        self.reject(scopes, error, desired, outputs);
    }

    /// Takes back the changes to `scopes`, and to every scope that is tied to one of them.
    pub(super) fn reject(
        &mut self,
        mut scopes: HashSet<Arc<str>>,
        error: Error,
        desired: &mut Desired,
        outputs: &mut VecDeque<Output>,
    ) {
        let touches = |revision: &Pending, scopes: &HashSet<Arc<str>>| {
            revision.scopes.iter().any(|scope| scopes.contains(scope))
        };
        let mut untied: Vec<&Pending> = self
            .pending
            .iter()
            .filter(|revision| revision.all_or_nothing)
            .collect();
        while let Some(index) = untied
            .iter()
            .position(|revision| touches(revision, &scopes))
        {
            scopes.extend(untied.swap_remove(index).scopes.iter().cloned());
        }
        // In order, so that the next plan is the same from one run to the next.
        let sorted: BTreeSet<&Arc<str>> = scopes.iter().collect();
        sorted.into_iter().for_each(|scope| desired.revert(scope));

        outputs.push_back(Output::Event(Event::Rejected(error.clone())));
        self.pending.retain_mut(|revision| {
            if touches(revision, &scopes) {
                revision.error.get_or_insert_with(|| error.clone());
            }
            revision.scopes.retain(|scope| !scopes.contains(scope));
            if revision.scopes.is_empty() {
                let error = revision.error.take().unwrap_or_else(|| error.clone());
                outputs.push_back(Output::Settled(revision.id, Err(error)));
            }
            !revision.scopes.is_empty()
        });
        self.note_unproven(scopes, desired);
    }

    fn note_unproven(&mut self, scopes: impl IntoIterator<Item = Arc<str>>, desired: &Desired) {
        if !self.swept_once {
            self.unproven
                .extend(scopes.into_iter().filter(|scope| !desired.has_scope(scope)));
        }
    }

    pub(super) fn confirm(&mut self, desired: &mut Desired, spared_none: bool) {
        desired.confirm();
        self.swept_once |= spared_none && self.unproven.is_empty();
        self.confirmed.append(&mut self.pending);
    }

    /// Gives the confirmed transactions their result. Returns whether there were any.
    pub(super) fn deliver(&mut self, report: &Arc<Report>, outputs: &mut VecDeque<Output>) -> bool {
        let any = !self.confirmed.is_empty();
        let result = |revision: Pending| {
            Output::Settled(revision.id, revision.error.map_or(Ok(report.clone()), Err))
        };
        outputs.extend(self.confirmed.drain(..).map(result));
        any
    }
}
