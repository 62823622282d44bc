//! Notices an owner that sweeps away restored flows along with its old cookie.
//!
//! An agent that restarts writes its flows with a new cookie, and then deletes the old one. What it
//! has failed to write again goes too, and so undoes the restore.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use ofproto::{Cookie, Flow, FlowView};

use super::examples;
use super::flows::FlowMirror;
use crate::bridge::View;
use crate::model::{FlowMap, Problem, ProblemKind, counted};

/// A sweep may go table by table, with no more than this between two of its deletions.
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// For how long a sweep is a problem, unless the owner writes the flows again.
const REMEMBERED: Duration = Duration::from_secs(3600);

#[derive(Debug, Default)]
pub(super) struct Sweeps {
    /// The cookies of the restored flows that the owner has written again under another.
    superseded: HashSet<Cookie>,
    /// The unconfirmed flows that the owner has just deleted, and when it last did.
    deleted: FlowMap,
    last_deletion: Option<Instant>,
    /// Their cookies, as far as they have yet to be reviewed.
    unreviewed: HashSet<Cookie>,
    /// Those whose cookie went with them.
    swept: FlowMap,
    /// The last sweep's cookie and time, and a few of its flows.
    last: Option<(Cookie, Instant, Vec<String>)>,
}

impl Sweeps {
    /// The owner has deleted a flow that it had not written since it was restored.
    pub(super) fn note_deleted(&mut self, flow: Flow, now: Instant) {
        if (self.last_deletion.replace(now)).is_some_and(|it| now.duration_since(it) > LONGEST_GAP)
        {
            self.deleted = FlowMap::default();
        }
        self.unreviewed.insert(flow.view().cookie());
        self.deleted.insert(flow, ());
    }

    /// `restored` is the cookie of the unconfirmed flow that it replaces.
    pub(super) fn note_written(&mut self, flow: FlowView<'_>, restored: Option<Cookie>) {
        self.superseded
            .extend(restored.filter(|&it| it != flow.cookie()));
        self.swept.remove(flow);
        self.deleted.remove(flow);
    }

    /// Call this after a run of changes. Returns the problem if they have completed a sweep.
    pub(super) fn review(
        &mut self,
        mirror: &FlowMirror,
        bridge: View<'_>,
        now: Instant,
    ) -> Option<Problem> {
        if self
            .last
            .take_if(|it| now.duration_since(it.1) > REMEMBERED)
            .is_some()
        {
            self.swept = FlowMap::default();
        }
        let (mut gone, mut left) = (
            std::mem::take(&mut self.unreviewed),
            mirror.on_switch(bridge),
        );
        while !gone.is_empty()
            && let Some(flow) = left.next()
        {
            gone.remove(&flow.cookie());
        }
        if gone.is_empty() {
            return None;
        }
        let mut counts: BTreeMap<Cookie, usize> = BTreeMap::new();
        for flow in self
            .deleted
            .flows()
            .filter(|it| gone.contains(&it.cookie()))
        {
            *counts.entry(flow.cookie()).or_default() += 1;
        }
        // An owner may have a cookie for each port or flow, and delete by those in the usual way.
        counts.retain(|cookie, count| {
            self.superseded.remove(cookie) || *count > 1.max(mirror.len() / 3)
        });
        let (&cookie, _) = counts.first_key_value()?;
        let flows = || {
            self.deleted
                .entries()
                .map(|it| &it.0)
                .filter(|it| counts.contains_key(&it.view().cookie()))
        };
        self.last = Some((cookie, now, examples(flows(), bridge)));
        flows().for_each(|it| _ = self.swept.insert(it.clone(), ()));
        self.deleted.retain(|it| !gone.contains(&it.cookie()));
        self.problem()
    }

    pub(super) fn problem(&self) -> Option<Problem> {
        let (cookie, _, examples) = self.last.as_ref().filter(|_| !self.swept.is_empty())?;
        let message = format!(
            "the owner swept away cookie {cookie}, and with it {} that it had not written again, \
             such as: {}; if traffic is lost, find the revision before that with `flow-sync history`, \
             and put them back with `flow-sync rollback --add-only`",
            counted(self.swept.len(), "restored flow"),
            examples.join("; ")
        );
        Some(Problem::new(ProblemKind::Swept, self.swept.len(), message).critical(false))
    }
}
