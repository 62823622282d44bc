//! The state in which the switch is read, and what is done with the replies.

use std::time::Instant;

use ofproto::message::{FlowStats, Message};
use ofproto::{Flow, FlowView, Version};

use super::actual::Unmatched;
use super::restore_wait::RestoreWait;
use super::{Ages, Context, Ledger, Observation, Trigger, narrowing};
use crate::model::{Progress, Warning, has_timeout, key_hash};
use crate::openflow::{
    Arrival, Fault, GroupScope, Monitor, Query, Read, Side, Spellings, Unspelled, added_at,
};
use crate::vswitch::PortMap;

#[derive(Debug)]
pub(super) struct Reading {
    query: Query,
    read: Read,
    /// Whether only a source wants this, and it includes no dump.
    is_poll: bool,
    started: Instant,
    /// When the dump's first part came. The switch works out all the ages at once.
    dumped: Instant,
    /// The source wants to know which flows were added since this time.
    ages_since: Option<Instant>,
    ages: Ages,
    /// The flows that were unmatched before the dump, and that it has not shown yet.
    earlier: Unmatched,
    /// Desired flows with timeouts, and when each was added.
    timed: Vec<(Flow, Instant)>,
    /// Whether a group was too large to read before this.
    had_too_large: bool,
}

impl Reading {
    pub(super) fn start(
        query: Query,
        scope: GroupScope,
        ages_since: Option<Instant>,
        cx: &mut Context<'_>,
    ) -> Result<Self, Fault> {
        Ok(Self {
            read: Read::start(&query, scope, cx.connection, cx.now)?,
            is_poll: cx.source.is_some() && !query.dump && !cx.is_sync_due(),
            started: cx.now,
            dumped: cx.now,
            ages_since,
            ages: Ages::default(),
            earlier: Unmatched::default(),
            timed: Vec::new(),
            had_too_large: cx.connection.groups().too_large().is_some(),
            query,
        })
    }

    pub(super) fn awaits_main_connection(&self) -> bool {
        self.read.awaits_main_connection()
    }

    pub(super) fn is_poll(&self) -> bool {
        self.is_poll
    }

    pub(super) fn progress(&self, ledger: &Ledger) -> Option<Progress> {
        let seen = ledger.view().flow_count();
        self.query.dump.then(|| Progress::Reading {
            done: if self.read.has_dump_begun() { seen } else { 0 },
            total: ledger.desired().keys().len(),
        })
    }

    /// When the state is over, returns why. [`Self::finish`] follows.
    pub(super) fn handle(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        cx: &mut Context<'_>,
    ) -> Result<Option<&'static str>, Fault> {
        let had_begun = self.read.has_dump_begun();
        match self.read.handle(xid, message, cx.connection, cx.now)? {
            Arrival::Nothing => {}
            Arrival::Count(flows, is_unsure) => {
                if is_unsure {
                    cx.observe(Observation::Unsure);
                }
                cx.observe(Observation::Counted(flows));
            }
            Arrival::SingleFlows(entries) => {
                for entry in entries {
                    let flow = with_unshown_importance(entry.flow(), cx);
                    let (actual, keys) = cx.ledger.actual_mut();
                    actual.flows_mut().saw_read_back(keys, flow);
                }
                cx.check_flow_limit()?;
            }
            Arrival::DumpPart { entries, is_last } => {
                // Until now, the monitor's updates applied to the old picture of the switch.
                if !had_begun {
                    let (actual, keys) = cx.ledger.actual_mut();
                    let earlier = actual.flows_mut().begin_dump(keys);
                    // Only a source shares their bytes.
                    if cx.source.is_some() {
                        self.earlier = earlier;
                    }
                    self.dumped = cx.now;
                }
                let entries: Vec<FlowStats<'_>> = entries.iter().collect();
                (cx.ledger.desired().keys()).prefetch(entries.iter().map(FlowStats::flow));
                entries.iter().for_each(|entry| self.take_entry(entry, cx));
                cx.check_flow_limit()?;
                if is_last {
                    self.earlier = Unmatched::default();
                    self.ages.bridge_created = self.read.bridge_created();
                    cx.observe(Observation::Dumped {
                        started: self.started,
                        ages: std::mem::take(&mut self.ages),
                        monitored: matches!(
                            cx.connection.monitor(),
                            Monitor::Running | Monitor::Paused
                        ),
                    });
                }
            }
        }
        Ok(self.ending(cx))
    }

    /// As [`Self::handle`], for what a side connection has said, or its loss.
    pub(super) fn handle_side(
        &mut self,
        message: Option<&Message<'_>>,
        cx: &mut Context<'_>,
    ) -> Result<Option<&'static str>, Fault> {
        if let Some(message) = message {
            self.read.handle_side(message)?;
        }
        Ok(self.ending(cx))
    }

    fn ending(&self, cx: &mut Context<'_>) -> Option<&'static str> {
        self.read
            .is_over(cx.connection)
            .then_some(match self.query.dump {
                true => "all flows have been read",
                false => "the switch has answered",
            })
    }

    fn take_entry(&mut self, entry: &FlowStats<'_>, cx: &mut Context<'_>) {
        let true_flow = self.read.true_flow(entry.flow());
        let flow = with_unshown_importance(true_flow.as_ref().map_or(entry.flow(), Flow::view), cx);
        let (actual, keys) = cx.ledger.actual_mut();
        let id = actual.flows_mut().saw_dumped(keys, flow, &mut self.earlier);
        if let Some(wanted) = id
            .filter(|_| has_timeout(flow) && self.timed.len() < keys.len())
            .and_then(|id| keys.wanted(id))
        {
            (self.timed).extend(added_at(entry, cx.now).map(|added| (wanted.to_flow(), added)));
        }
        if let Some(since) = self.ages_since
            && let Some(age) = entry.age().duration()
        {
            if age < self.started.duration_since(since) {
                (self.ages.rewritten).insert(key_hash(flow.exact().view()));
            }
            let added = self.dumped.checked_sub(age).unwrap_or(self.dumped);
            let (oldest, newest) = self.ages.added.unwrap_or((added, added));
            self.ages.added = Some((oldest.min(added), newest.max(added)));
        }
    }

    pub(super) fn finish(self, cx: &mut Context<'_>) -> Result<(), Fault> {
        let mut query = self.query;
        let replies = self.read.finish(&query, cx.connection);
        let has_failed = Side::BOTH
            .iter()
            .any(|&side| cx.connection.sides().has_failed(side));
        let unanswered = if has_failed {
            std::mem::take(&mut query.unspelled)
        } else {
            Unspelled::default()
        };
        if cx.controls.dump_requested {
            respell_for_printing(&replies.spellings, cx.ledger);
        }
        cx.observe(Observation::Read {
            started: self.started,
            single_flows: replies.single_flows,
            resources: (!replies.is_torn).then_some(&replies.resources),
            settings: replies.settings.as_ref(),
            spellings: replies.spellings,
            unanswered,
        });
        match replies.settings.filter(|_| query.settings.tables) {
            Some(found) => {
                let names = found
                    .table_names()
                    .map(|(table, name)| (table, name.clone()));
                cx.numbers.set_table_names(names.collect());
                cx.schedule
                    .rereads()
                    .note_names_read(!found.is_from_1_0, cx.now);
            }
            // A side connection has failed, so the next read goes without it.
            None if query.settings.tables => cx.schedule.reread_resources(),
            None => {}
        }
        if let Some(group) = cx
            .connection
            .groups()
            .too_large()
            .filter(|_| !self.had_too_large)
        {
            cx.reporter.send(Warning::GroupsUnread { group });
        }
        if query.bridge_age && cx.schedule.restore_wait() == RestoreWait::NeedsAge {
            (cx.schedule).set_restore_wait(RestoreWait::HasAge(replies.bridge_created));
        }
        if query.monitor && cx.connection.monitor() == Monitor::Unsubscribed {
            cx.connection.give_up_monitor();
            cx.reporter.send(Warning::NoMonitor);
        }
        if cx.config.monitor && cx.connection.monitor() == Monitor::Off {
            cx.connection.sides().monitor(cx.now)?;
        }
        if query.ports {
            cx.numbers.set_listed(PortMap::from_openflow(replies.ports));
            if replies.ports_changed {
                cx.numbers.invalidate();
            }
        }
        let order = cx.ledger.actual_mut().0.meter_order_mut();
        (replies.meters.made.iter()).for_each(|&id| order.note_made(id));
        order.note_ages(replies.meters.ages);
        if replies.is_torn {
            cx.schedule.reread_resources();
        } else if query.resources {
            cx.ledger.actual_mut().0.set_resources(replies.resources);
        }
        // A source may follow a new group with no sync.
        if query.listing && cx.source.is_some() {
            narrowing::warn(cx);
        }
        let (actual, keys) = cx.ledger.actual_mut();
        if !query.dump {
            return Ok(());
        }
        let monitor = cx.connection.monitor();
        if monitor == Monitor::Running && !query.monitor {
            for warning in actual.accept_altered_flows(keys) {
                cx.reporter.send(warning);
            }
        }
        for (flow, added) in self.timed {
            actual.lifetimes_mut().found(flow.view(), Some(added));
        }
        let reconnected = (cx.schedule.due()).is_some_and(|due| due.trigger == Trigger::Reconnect);
        actual.review_timeouts(keys, reconnected, cx.now);
        (cx.schedule).note_dumped(cx.config.audit_interval, monitor, cx.timers, cx.now);
        Ok(())
    }
}

/// OpenFlow 1.3 neither shows nor takes an importance, so a flow counts as having the desired one.
fn with_unshown_importance<'a>(flow: FlowView<'a>, cx: &Context<'_>) -> FlowView<'a> {
    let desired = cx.ledger.desired();
    if cx.connection.version() > Version::V1_3 || desired.important_flows().next().is_none() {
        return flow;
    }
    let wanted = desired.keys().wanted_at(flow.exact().view());
    flow.with_importance(wanted.map_or(0, |it| it.importance()))
}

fn respell_for_printing(spellings: &Spellings, ledger: &mut Ledger) {
    let unmatched = ledger.actual_mut().0.flows_mut().unmatched_mut();
    for spelling in spellings.iter() {
        if let Some(flow) = unmatched
            .get(spelling.key())
            .and_then(|it| spelling.respell(it))
        {
            unmatched.insert(flow);
        }
    }
}
