//! An agent's own requests, such as packet-outs, and their answers as they come in.

use std::collections::VecDeque;

use ofproto::message::{ErrorCode, FlowFilter, Frame, Message, ReplyBody, RequestBody};
use ofproto::{FlowView, MatchView};

use super::limits::{COUNTERS, Intake, REPLIES, Tally};
use super::{Fault, Outbox};
use crate::model::{Answer, FlowCounters, FlowMap, RequestError, RequestId, Response};

pub(crate) enum Question<'a> {
    /// Of its replies, only flows' counters are kept.
    Message(Message<'a>),
    /// All of its replies are kept, as they came.
    Verbatim(Message<'a>),
    CountersOf(FlowMap),
}

/// The requests that await their answers, oldest first.
#[derive(Debug, Default)]
pub(super) struct Requests(VecDeque<Pending>);

/// Messages with consecutive transaction ids, the last of them a barrier.
#[derive(Debug)]
struct Pending {
    id: RequestId,
    first_xid: u32,
    barrier: u32,
    /// The flows still to be found. `None` means that all which the switch sends are wanted.
    sought: Option<FlowMap>,
    is_verbatim: bool,
    found: Response,
    kept: Tally,
    intake: Intake,
    refusal: Option<ErrorCode>,
}

impl Requests {
    pub(super) fn send(
        &mut self,
        id: RequestId,
        question: Question<'_>,
        outbox: &mut Outbox,
    ) -> Result<(), Fault> {
        let (first_xid, mut sought) = (outbox.reserve_xids(0), None);
        let is_verbatim = matches!(question, Question::Verbatim(_));
        match question {
            Question::Message(message) | Question::Verbatim(message) => _ = outbox.send(message)?,
            Question::CountersOf(flows) => {
                if let Some(filter) = filter_for_all(sought.insert(flows)) {
                    outbox.send(RequestBody::Flows(filter))?;
                }
            }
        }
        self.0.push_back(Pending {
            id,
            first_xid,
            barrier: outbox.send(Message::BarrierRequest)?,
            sought,
            is_verbatim,
            found: Response::default(),
            kept: Tally::default(),
            intake: Intake::default(),
            refusal: None,
        });
        Ok(())
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = RequestId> {
        self.0.iter().map(|pending| pending.id)
    }

    /// Whether the message is part of an answer. The switch answers nothing ahead of an earlier
    /// barrier, so it can only be for the oldest request.
    pub(super) fn expect(&self, xid: u32, message: &Message<'_>) -> bool {
        let in_range = |oldest: &Pending| {
            xid.wrapping_sub(oldest.first_xid) <= oldest.barrier.wrapping_sub(oldest.first_xid)
        };
        self.0.front().is_some_and(in_range) && !is_unasked(message)
    }

    /// Takes in a message that is [expected](Self::expect). Returns the answer once it is whole.
    pub(super) fn handle(
        &mut self,
        frame: &Frame,
        message: &Message<'_>,
    ) -> Result<Option<(RequestId, Answer)>, Fault> {
        let Some(oldest) = self.0.front_mut() else {
            return Ok(None);
        };
        let is_last = frame.xid() == oldest.barrier;
        if let Message::Error(error) = message {
            oldest.refusal.get_or_insert(error.code());
        } else if oldest.is_verbatim && !is_last {
            REPLIES.check(oldest.kept.add(1, frame.as_bytes().len()))?;
            oldest.found.replies.push(frame.clone());
        } else if let Message::MultipartReply(reply) = message
            && let ReplyBody::Flows(entries) = reply.body()
        {
            oldest.intake.count(reply.body(), false)?;
            for entry in entries.iter() {
                let flow = entry.flow().canonical();
                if (oldest.sought.as_mut()).is_none_or(|sought| cross_off(sought, flow.view())) {
                    oldest.kept.add_flow(flow.view());
                    oldest.found.counters.push(FlowCounters::new(flow, &entry));
                }
            }
            COUNTERS.check(oldest.kept)?;
        }
        if !is_last {
            return Ok(None);
        }
        Ok(self.0.pop_front().map(|done| {
            let refusal = done.refusal.map(RequestError::Refused);
            (done.id, refusal.map_or(Ok(done.found), Err))
        }))
    }
}

/// Returns whether the flow was sought. This is true only once for each.
fn cross_off(sought: &mut FlowMap, flow: FlowView<'_>) -> bool {
    let cookie = sought.get(flow).map(|(ours, ())| ours.view().cookie());
    cookie == Some(flow.cookie()) && sought.remove(flow).is_some()
}

/// The switch gives these transaction ids of its own choice.
fn is_unasked(message: &Message<'_>) -> bool {
    use Message::*;
    match message {
        MultipartReply(reply) => matches!(reply.body(), ReplyBody::Monitor(_)),
        EchoRequest(_) | PacketIn(_) | PacketIn2(_) | FlowRemoved(_) | PortStatus(_) => true,
        MonitorPaused | MonitorResumed | RoleStatus(_) | RequestForward(_) => true,
        _ => false,
    }
}

/// A filter that selects all of the flows by what they share, and so few others.
fn filter_for_all(flows: &FlowMap) -> Option<FlowFilter<'_>> {
    let first = flows.flows().next()?;
    let cookie = first.cookie();
    let differences = flows.flows().map(|flow| flow.cookie().get() ^ cookie.get());
    let shared_bits = !differences.fold(0, |all, bits| all | bits);
    // A field's prerequisites come before it, so the fields that lead a match are a valid one.
    let leading = |flow: FlowView<'_>| -> usize {
        let pairs = std::iter::zip(first.matching().iter(), flow.matching().iter());
        let shared = pairs.take_while(|(a, b)| a == b);
        shared.map(|(field, _)| field.as_bytes().len()).sum()
    };
    let fields = &first.matching().as_bytes()[..flows.flows().map(leading).min()?];
    let filter = FlowFilter::default()
        .with_cookie(cookie, shared_bits)
        .with_matching(MatchView::new(fields).unwrap_or_default());
    Some(match flows.flows().all(|it| it.table() == first.table()) {
        true => filter.with_table(first.table()),
        false => filter,
    })
}
