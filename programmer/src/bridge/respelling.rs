//! The state in which restored flows get back the form that their owner wrote them in.
//!
//! A bundle speaks one version, and OpenFlow 1.0 has none. So a flow that only 1.0 can write goes
//! into the bundle as a stand-in, and is modified over a side connection once the bundle is in
//! force. A flow whose `load` 1.5 would turn into a `set_field` is modified likewise.

use std::collections::VecDeque;

use ofproto::message::{FlowCommand, FlowMod, Message};
use ofproto::{Flow, FlowFlags, FlowView, Version};

use super::plan::STRICT_COOKIE_MASK;
use super::{Context, Ledger, Observation, Trigger};
use crate::model::{FlowMap, same_but_for_flags};
use crate::openflow::{Fault, Monitor, Side};

/// The monitor reports each change back, and pauses if 128 KiB of that wait.
const ROUND_BYTES: usize = 32 << 10;
const LACKS_1_0: &str = "only OpenFlow 1.0 can write it as it was, and that is out of reach";

/// The flows that a bundle has written in another form, each with the version that has its own.
#[derive(Debug, Default)]
pub(super) struct Misspelled(VecDeque<(Flow, Version)>);

impl Misspelled {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a flow that a bundle in `version` has written.
    pub(super) fn note_written(&mut self, flow: FlowView<'_>, version: Version) {
        match flow.spelled_in() {
            // These may have stand-ins, so they go first.
            Some(Version::V1_0) => self.0.push_front((flow.to_flow(), Version::V1_0)),
            Some(older) if version >= Version::V1_5 => self.0.push_back((flow.to_flow(), older)),
            _ => {}
        }
    }
}

/// A change that is on its way.
#[derive(Debug)]
struct Sent {
    flow: Flow,
    side: Side,
    xid: u32,
    /// Whether the monitor has reported it, or it has failed.
    is_over: bool,
    /// What the owner has written there since, which the change may overwrite.
    theirs: Option<Flow>,
}

#[derive(Debug, Default)]
pub(super) struct Respelling {
    /// The round in progress, by the key under which the monitor reports each flow.
    sent: FlowMap<Vec<Sent>>,
    /// Its reply comes after all of the round's updates.
    barrier: Option<u32>,
}

impl Respelling {
    /// Sends a round, if there is anything to send. It finishes a commit, so a pause does not stop it.
    pub(super) fn start(cx: &mut Context<'_>) -> Result<Option<Self>, Fault> {
        // A paused monitor hides the owner's changes, and what a commit took from the owner comes first.
        if cx.connection.monitor() == Monitor::Paused
            || cx.ledger.owes_rollbacks() && !cx.controls.paused
        {
            return Ok(None);
        }
        let (mut round, mut used, mut bytes) = (Self::default(), [false; 2], 0);
        while bytes < ROUND_BYTES
            && let Some((flow, version)) = cx.schedule.misspelled().0.pop_front()
        {
            let view = flow.view();
            if !is_still_there(view, cx.ledger) {
                continue;
            }
            let sides = cx.connection.sides();
            let side = match version > Version::V1_0 && sides.reaches(Side::Loads, cx.now) {
                true => Side::Loads,
                false => Side::Legacy,
            };
            // A modification leaves the flags and the importance as they are.
            let mut actions_only = view.with_importance(0).to_flow();
            actions_only.set_flags(FlowFlags::empty());
            let change = FlowMod::new(FlowCommand::ModifyStrict, actions_only.view());
            let change = Message::FlowMod(change.with_cookie_mask(STRICT_COOKIE_MASK));
            let may_send = side == Side::Loads
                || version == Version::V1_0
                || view.flags().contains(FlowFlags::RESET_COUNTS);
            let outbox = if may_send {
                sides.outbox(side, cx.now)?
            } else {
                None
            };
            let Some(xid) = outbox.and_then(|outbox| outbox.send(change).ok()) else {
                give_up(view, LACKS_1_0, cx);
                continue;
            };
            used[side as usize] = true;
            bytes += 64 + view.matching().as_bytes().len() + view.instructions().as_bytes().len();
            round.add(Sent {
                flow,
                side,
                xid,
                is_over: false,
                theirs: None,
            });
        }
        for side in Side::BOTH.into_iter().filter(|&side| used[side as usize]) {
            cx.connection.sides().end_round(side, cx.now)?;
        }
        Ok((bytes > 0).then_some(round))
    }

    fn add(&mut self, sent: Sent) {
        let flow = sent.flow.view();
        let reported = flow.matching().misreported();
        let key = flow
            .with_matching(reported.as_ref().map_or(flow.matching(), |it| it.view()))
            .to_flow();
        match self.sent.get_mut(key.view()) {
            Some((_, all)) => all.push(sent),
            None => _ = self.sent.insert(key, vec![sent]),
        }
    }

    /// Takes what a side has said, or the news that it is lost.
    pub(super) fn handle_side(
        &mut self,
        side: Side,
        message: Option<(u32, &Message<'_>)>,
        cx: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let failure = match message {
            None => Some((None, LACKS_1_0.to_owned())),
            Some((xid, Message::Error(error))) => {
                Some((Some(xid), format!("the switch refused it with {error}")))
            }
            Some(_) => None,
        };
        if let Some((xid, reason)) = failure {
            let has_failed = |it: &&mut Sent| {
                it.side == side && !it.is_over && xid.is_none_or(|xid| xid == it.xid)
            };
            for sent in self
                .sent
                .entries_mut()
                .flat_map(|(_, all)| all)
                .filter(has_failed)
            {
                sent.is_over = true;
                give_up(sent.flow.view(), &reason, cx);
            }
        }
        if self.barrier.is_none() && !cx.connection.sides().is_busy() {
            self.barrier = Some(cx.connection.outbox().send(Message::BarrierRequest)?);
        }
        Ok(())
    }

    /// Takes a message from the main connection. When the state is over, returns why.
    pub(super) fn handle(
        &mut self,
        xid: u32,
        message: &Message<'_>,
        cx: &mut Context<'_>,
    ) -> Result<Option<&'static str>, Fault> {
        if self.barrier != Some(xid) || *message != Message::BarrierReply {
            return Ok(None);
        }
        // A paused monitor has yet to report these.
        let unreported = self
            .sent
            .entries()
            .flat_map(|(_, all)| all)
            .filter(|it| !it.is_over);
        cx.observe(Observation::Committed(
            &mut unreported.map(|it| it.flow.view()),
        ));
        let next = Self::start(cx)?.map(|round| *self = round);
        Ok(next
            .is_none()
            .then_some("no more flows can be modified now"))
    }

    /// Takes a flow that the monitor reports as written. Returns whether that was our own change,
    /// which looks like another program's as it came over another connection.
    pub(super) fn is_echo(
        &mut self,
        flow: FlowView<'_>,
        is_modified: bool,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some((_, all)) = self.sent.get_mut(flow) else {
            return false;
        };
        let is_it =
            |it: &&mut Sent| is_modified && !it.is_over && same_but_for_flags(it.flow.view(), flow);
        let Some(sent) = all.iter_mut().find(is_it) else {
            for sent in all {
                let ours = sent.flow.view();
                let mut theirs = flow
                    .with_matching(ours.matching())
                    .with_importance(ours.importance())
                    .to_flow();
                theirs.set_flags(ours.flags());
                sent.theirs = Some(theirs);
            }
            return false;
        };
        sent.is_over = true;
        cx.ledger.saw_update(sent.flow.view(), None);
        if let Some(theirs) = sent
            .theirs
            .take()
            .filter(|it| !same_but_for_flags(it.view(), flow))
        {
            cx.ledger.put_back(theirs);
            cx.schedule.request(Trigger::Drift, cx.now);
        }
        true
    }
}

/// The owner may have changed or deleted the flow since the commit.
fn is_still_there(flow: FlowView<'_>, ledger: &Ledger) -> bool {
    (ledger.view().flow_at(flow))
        .is_some_and(|found| found.is_stand_in() || same_but_for_flags(flow, found))
}

/// A flow that differs only in spelling stays as it is. One that has a stand-in is held.
fn give_up(flow: FlowView<'_>, reason: &str, cx: &mut Context<'_>) {
    if let Some(stand_in) = flow.stand_in().filter(|_| is_still_there(flow, cx.ledger)) {
        let reason = format!("{reason}; a stand-in takes its place");
        cx.ledger
            .leave_stand_in(stand_in.view(), flow.to_flow(), reason);
        cx.observe(Observation::Written(stand_in.view()));
        cx.observe(Observation::EndOfBatch);
    }
}
