//! Finds the true match of flows whose VLAN priority OpenFlow 1.3 and later misreport.
//!
//! `vlan_tci=0x6000/0xe000` dumps as no match at all. But a filter compares with the true match, so
//! asking with every mask and value of the three bits shows which each flow has.

use std::cmp::Reverse;

use ofproto::message::{FlowFilter, Message, ReplyBody, RequestBody};
use ofproto::{Flow, FlowView, MatchView};

use super::limits::Tally;
use super::{Fault, Outbox};
use crate::model::{FlowMap, same_but_for_flags};

/// A mask of the priority's three bits, and their value.
type Bits = (u8, u8);

/// How many flows match each bit against each value.
type Counts = [usize; 6];

/// Every mask and value, the narrowest first. The last six have one bit each.
fn all_bits() -> Vec<Bits> {
    let values = |mask: u8| {
        (0..8)
            .filter(move |value| value & !mask == 0)
            .map(move |value| (mask, value))
    };
    let mut all: Vec<Bits> = (1..8).flat_map(values).collect();
    all.sort_by_key(|(mask, _)| Reverse(mask.count_ones()));
    all
}

/// The flows with misreported matches, as the last dump and our commits since have left them.
#[derive(Debug, Default)]
pub(crate) struct HiddenMatches {
    /// The true flows, by the key under which the switch reports them.
    aliases: FlowMap<Vec<Flow>>,
    counts: Counts,
}

impl HiddenMatches {
    pub(crate) fn is_empty(&self) -> bool {
        self.aliases.is_empty()
    }

    /// The true flows that a monitor's update with this key may be about.
    pub(crate) fn behind(&self, reported: FlowView<'_>) -> &[Flow] {
        self.aliases.get(reported).map_or(&[], |(_, flows)| flows)
    }

    pub(crate) fn note_written(&mut self, flow: FlowView<'_>) {
        if let Some(reported) = flow.matching().misreported() {
            self.add(flow.with_matching(reported.view()), flow.to_flow());
        }
    }

    fn add(&mut self, reported: FlowView<'_>, flow: Flow) {
        match self.aliases.get_mut(reported) {
            Some((_, flows)) => flows.push(flow),
            None => _ = self.aliases.insert(reported.to_flow(), vec![flow]),
        }
    }
}

/// A flow that matches some bits of the priority.
#[derive(Debug)]
struct Found {
    reported: Flow,
    bits: Bits,
    /// The last request whose reply has shown it.
    last_seen: usize,
}

/// The requests of one read: either a dump for each mask and value, or a count for each bit.
#[derive(Debug)]
pub(super) struct Probes {
    first_xid: u32,
    bits: Vec<Bits>,
    counts: Counts,
    found: FlowMap<Vec<Found>>,
    kept: Tally,
}

impl Probes {
    pub(super) fn start(dumps: bool, outbox: &mut Outbox) -> Result<Self, Fault> {
        let (mut bits, counts) = (all_bits(), Counts::default());
        if !dumps {
            bits.drain(..bits.len() - counts.len());
        }
        let first_xid = outbox.reserve_xids(0);
        for &(mask, value) in &bits {
            let matching = MatchView::default().with_vlan_priority(value, mask);
            let filter = FlowFilter::default().with_matching(matching.view());
            outbox.send(if dumps {
                RequestBody::Flows(filter)
            } else {
                RequestBody::Aggregate(filter)
            })?;
        }
        Ok(Self {
            first_xid,
            bits,
            counts,
            found: FlowMap::default(),
            kept: Tally::default(),
        })
    }

    pub(super) fn kept(&self) -> Tally {
        self.kept
    }

    /// Returns whether the message was a reply to one of the requests.
    pub(super) fn handle(&mut self, xid: u32, message: &Message<'_>) -> bool {
        let index = xid.wrapping_sub(self.first_xid) as usize;
        let (Message::MultipartReply(reply), Some(&bits)) = (message, self.bits.get(index)) else {
            return false;
        };
        let count = match reply.body() {
            ReplyBody::Aggregate(totals) => totals.flows() as usize,
            ReplyBody::Flows(entries) => {
                let flows = entries.iter().map(|entry| entry.flow().canonical());
                flows.map(|flow| self.take(flow, bits, index)).count()
            }
            _ => return false,
        };
        if let Some(at) = (index + self.counts.len()).checked_sub(self.bits.len()) {
            self.counts[at] += count;
        }
        true
    }

    /// A filter also selects the flows with narrower masks, which earlier replies have shown.
    fn take(&mut self, reported: Flow, bits: Bits, index: usize) {
        if self.found.get(reported.view()).is_none() {
            self.found.insert(reported.clone(), Vec::with_capacity(1));
        }
        let Some((_, known)) = self.found.get_mut(reported.view()) else {
            return;
        };
        let is_it = |it: &&mut Found| {
            let is_narrower = it.bits.0 & bits.0 == bits.0 && it.bits.1 & bits.0 == bits.1;
            is_narrower
                && it.last_seen != index
                && same_but_for_flags(it.reported.view(), reported.view())
        };
        // Flows that are reported under one key differ in their bits, so any more are repeats.
        let is_full = known.len() >= self.bits.len();
        match known.iter_mut().find(is_it) {
            Some(found) => found.last_seen = index,
            None if is_full => {}
            None => {
                self.kept.add_flow(reported.view());
                known.push(Found {
                    reported,
                    bits,
                    last_seen: index,
                });
            }
        }
    }

    /// Whether flows that match a priority have come or gone since `hidden` was found.
    pub(super) fn differ_from(&self, hidden: &HiddenMatches) -> bool {
        self.counts != hidden.counts
    }

    /// What the dumps have shown.
    pub(super) fn hidden(&self) -> HiddenMatches {
        let mut hidden = HiddenMatches {
            counts: self.counts,
            ..HiddenMatches::default()
        };
        for found in self.found.entries().flat_map(|(_, found)| found) {
            let (reported, (mask, value)) = (found.reported.view(), found.bits);
            let matching = reported.matching().with_vlan_priority(value, mask);
            if matching.view().misreported().is_some() {
                hidden.add(reported, reported.with_matching(matching.view()).to_flow());
            }
        }
        hidden
    }
}

/// Gives each entry of a dump its true match, if it is one of the flows that the probes found.
#[derive(Debug, Default)]
pub(crate) struct TrueMatches(HiddenMatches);

impl TrueMatches {
    pub(super) fn new(hidden: HiddenMatches) -> Self {
        Self(hidden)
    }

    pub(crate) fn true_flow(&mut self, entry: FlowView<'_>) -> Option<Flow> {
        if self.0.is_empty() {
            return None;
        }
        let reported = entry.canonical();
        let (_, flows) = self.0.aliases.get_mut(reported.view())?;
        let is_it =
            |it: &Flow| it.view().with_matching(reported.view().matching()) == reported.view();
        Some(flows.swap_remove(flows.iter().position(is_it)?))
    }
}
