//! Reads flows again in the version that wrote them, as OpenFlow 1.5 shows them in its own spelling.

use std::time::Instant;

use ofproto::message::{FlowFilter, Message, ReplyBody, RequestBody};
use ofproto::{Flow, FlowFlags, FlowView, Version};

use super::limits::Tally;
use super::read::{MAX_SINGLE_READS, filter_for};
use super::{Fault, Side, Sides};

/// Flows that may be spelled otherwise than they were dumped. Each list stops once it takes a dump.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Unspelled {
    /// Those that may have a `load`, and are not from OpenFlow 1.0.
    loads: Vec<Flow>,
    /// Those that may have one, and may be from 1.0.
    legacy_loads: Vec<Flow>,
    /// Only 1.0 can tell more of them.
    legacy: Vec<Flow>,
}

impl Unspelled {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// How many flows the switch will search for, or `None` if it takes a dump.
    pub(crate) fn single_reads(&self) -> Option<usize> {
        let count = self.loads.len() + self.legacy_loads.len() + self.legacy.len();
        (count <= MAX_SINGLE_READS).then_some(count)
    }

    pub(crate) fn add(&mut self, flow: FlowView<'_>) {
        let is_legacy = flow.flags().contains(FlowFlags::RESET_COUNTS);
        let has_room = |list: &[Flow]| list.len() <= MAX_SINGLE_READS;
        let list = match is_legacy {
            false => &mut self.loads,
            true if flow.matching().misreported().is_some() => &mut self.legacy,
            true => &mut self.legacy_loads,
        };
        if has_room(list) && flow.may_be_spelled_in(Version::V1_3) {
            list.push(flow.to_flow());
        }
        if has_room(&self.legacy) && flow.may_be_spelled_in(Version::V1_0) {
            self.legacy.push(flow.to_flow());
        }
    }

    pub(crate) fn append(&mut self, other: Self) {
        let flows = [other.loads, other.legacy_loads, other.legacy]
            .into_iter()
            .flatten();
        flows.for_each(|flow| self.add(flow.view()));
    }

    /// Asks for the flows, beside a connection in `version`.
    pub(super) fn ask(
        &self,
        version: Version,
        sides: &mut Sides,
        now: Instant,
    ) -> Result<Spellings, Fault> {
        let shows_loads = version < Version::V1_5 || sides.reaches(Side::Loads, now);
        let in_1_0 = if shows_loads {
            &[][..]
        } else {
            &self.legacy_loads
        };
        for (side, lists) in [
            (Side::Loads, [&self.loads[..], &self.legacy_loads]),
            (Side::Legacy, [&self.legacy[..], in_1_0]),
        ] {
            let flows: Vec<&Flow> = lists.into_iter().flatten().collect();
            if !flows.is_empty()
                && let Some(outbox) = sides.outbox(side, now)?
            {
                let filters = match flows.len() {
                    ..=MAX_SINGLE_READS => flows.iter().map(|it| filter_for(it.view())).collect(),
                    _ => vec![FlowFilter::default()],
                };
                for filter in filters {
                    outbox.send(RequestBody::Flows(filter))?;
                }
                sides.end_round(side, now)?;
            }
        }
        Ok(Spellings {
            shows_loads,
            ..Spellings::default()
        })
    }
}

/// Flows as older versions have shown them. They were read at another moment than the flows that
/// they are about, so each counts only where it has the same effect.
#[derive(Debug, Default)]
pub(crate) struct Spellings {
    /// Whether a version from 1.3 on tells `load` from `set_field`.
    shows_loads: bool,
    loads: Vec<Flow>,
    legacy: Vec<Flow>,
}

/// One of those flows.
#[derive(Clone, Copy)]
pub(crate) struct Spelling<'a> {
    flow: FlowView<'a>,
    /// The side that showed it, and whether it may turn a `set_field` into a `load`.
    side: Side,
    has_loads: bool,
}

impl Spellings {
    /// Adds the flows that it keeps to `kept`.
    pub(super) fn handle(&mut self, message: &Message<'_>, kept: &mut Tally) {
        let Message::MultipartReply(reply) = message else {
            return;
        };
        let count = |flow: &Flow| kept.add_flow(flow.view());
        match reply.body() {
            ReplyBody::Flows(entries) => {
                let flows = entries.iter().map(|entry| entry.flow());
                let spelled = flows.filter(|it| it.spelled_in().is_some());
                self.loads
                    .extend(spelled.map(|it| it.canonical()).inspect(count));
            }
            ReplyBody::NiciraFlows(entries) => {
                let flows = entries.iter().filter_map(|it| it.flow());
                self.legacy.extend(flows.inspect(count));
            }
            _ => {}
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.loads.is_empty() && self.legacy.is_empty()
    }

    /// In the order in which to apply them.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Spelling<'_>> {
        let flows = (self.loads.iter().map(|it| (it.view(), Side::Loads)))
            .chain(self.legacy.iter().map(|it| (it.view(), Side::Legacy)));
        flows.map(|(flow, side)| Spelling {
            flow,
            side,
            // OpenFlow 1.0 shows most of a later version's `set_field`s as loads.
            has_loads: side == Side::Loads
                || !self.shows_loads
                || flow.matching().misreported().is_some(),
        })
    }
}

impl<'a> Spelling<'a> {
    pub(crate) fn key(self) -> FlowView<'a> {
        self.flow
    }

    /// `known`, which has the same key, in this spelling, if that is news.
    pub(crate) fn respell(self, known: FlowView<'_>) -> Option<Flow> {
        let (ours, theirs) = (known.instructions(), self.flow.instructions());
        // Only 1.0 shows what the canonical form leaves out, so a later version must not undo that.
        let differs_in_loads = ours.canonical() != theirs.canonical();
        let fits = ours != theirs
            && known.cookie() == self.flow.cookie()
            && (self.side == Side::Loads || known.flags().contains(FlowFlags::RESET_COUNTS))
            && match differs_in_loads {
                true => {
                    self.has_loads
                        && known.may_be_spelled_in(Version::V1_3)
                        && theirs.same_effect(ours)
                }
                false => self.side == Side::Legacy,
            };
        fits.then(|| known.with_instructions(theirs).to_flow())
    }
}
