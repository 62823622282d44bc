//! One round of reading the switch: requests, then a barrier whose reply ends the round.

use std::sync::Arc;
use std::time::Instant;

use ofproto::message::{Entries, FlowFilter, FlowStats, Message, ReplyBody, RequestBody};
use ofproto::{Flow, FlowView, PortNo};

use super::groups::{Listing, MeterHistory};
use super::hidden::{Probes, TrueMatches};
use super::limits::{Intake, PROBED_FLOWS, REREAD_FLOWS, Tally};
use super::{Connection, Fault, GroupScope, Settings, SettingsQuery, Side, Spellings, Unspelled};
use crate::model::{Resource, Resources};

/// The switch fills this hidden table when it creates a bridge, and no flush touches it. So the age
/// of its flows is the age of the bridge.
pub(crate) const INTERNAL_TABLE: u8 = 254;

/// The switch searches a table for each flow that is asked for, so more than this take a dump.
pub(crate) const MAX_SINGLE_READS: usize = 16;

/// What to read.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Query {
    pub(crate) bridge_age: bool,
    /// Whether to subscribe to the flow monitor.
    pub(crate) monitor: bool,
    pub(crate) ports: bool,
    /// The TLV mappings, with the groups and meters as they were last listed.
    pub(crate) resources: bool,
    /// Whether to list those again.
    pub(crate) listing: bool,
    pub(crate) settings: SettingsQuery,
    pub(crate) single_flows: Vec<Flow>,
    pub(crate) unspelled: Unspelled,
    /// How many flows there are, which costs the switch next to nothing.
    pub(crate) count: bool,
    /// All flows.
    pub(crate) dump: bool,
    /// Whether the count and the dump should find the matches that the switch misreports.
    pub(crate) true_matches: bool,
}

/// What was read, apart from the dump, which is too large to keep.
#[derive(Debug, Default)]
pub(crate) struct Replies {
    /// The latest time at which the bridge can have been created.
    pub(crate) bridge_created: Option<Instant>,
    pub(crate) ports: Vec<(Arc<str>, PortNo)>,
    /// Whether a port changed meanwhile, perhaps after the ports were listed.
    pub(crate) ports_changed: bool,
    pub(crate) resources: Resources,
    pub(crate) meters: MeterHistory,
    /// Whether a group went while they were read, perhaps in a flush that came after the count.
    pub(crate) is_torn: bool,
    pub(crate) settings: Option<Settings>,
    /// The single flows that were asked for, and any with a narrower match.
    pub(crate) single_flows: Vec<Flow>,
    pub(crate) spellings: Spellings,
}

/// What one message has brought.
pub(crate) enum Arrival<'a> {
    Nothing,
    /// How many flows there are, and whether those with misreported matches may have changed.
    Count(usize, bool),
    SingleFlows(Entries<'a, FlowStats<'a>>),
    DumpPart {
        entries: Entries<'a, FlowStats<'a>>,
        is_last: bool,
    },
}

#[derive(Debug)]
pub(crate) struct Read {
    replies: Replies,
    listing: Option<Listing>,
    probes: Option<Probes>,
    true_matches: TrueMatches,
    dump_xid: Option<u32>,
    dump_begun: bool,
    counted: usize,
    intake: Intake,
    /// The single flows and the spellings in the replies.
    reread: Tally,
    /// The requests that must not fail. The others are for features that a switch may lack.
    essential: Vec<u32>,
    /// The last barrier, until its reply has come.
    barrier: Option<u32>,
}

impl Read {
    /// `scope` has the groups whose buckets are needed.
    pub(crate) fn start(
        query: &Query,
        scope: GroupScope,
        connection: &mut Connection,
        now: Instant,
    ) -> Result<Self, Fault> {
        let (mut essential, mut replies) = (Vec::new(), Replies::default());
        if query.bridge_age {
            let filter = FlowFilter::default().with_table(INTERNAL_TABLE);
            connection.outbox().send(RequestBody::Flows(filter))?;
        }
        // The monitor starts before the dump, so that no change falls between the two.
        if query.monitor {
            connection.start_monitor()?;
        }
        let (outbox, groups, sides) = connection.parts();
        if query.settings != SettingsQuery::default() {
            replies.settings = Some(Settings::ask(&query.settings, outbox, sides, now)?);
        }
        replies.spellings = query.unspelled.ask(outbox.version(), sides, now)?;
        if query.ports {
            essential.push(outbox.send(RequestBody::Ports)?);
        }
        if query.resources {
            outbox.send(Message::TlvTableRequest)?;
        }
        let listing = (query
            .listing
            .then(|| groups.list(scope, query.dump, outbox)))
        .transpose()?;
        for flow in &query.single_flows {
            outbox.send(RequestBody::Flows(filter_for(flow.view())))?;
        }
        let probes = (query
            .true_matches
            .then(|| Probes::start(query.dump, outbox)))
        .transpose()?;
        if query.count {
            essential.push(outbox.send(RequestBody::TableStats)?);
        }
        let mut dump_xid = None;
        if query.dump {
            dump_xid = Some(outbox.send(RequestBody::Flows(FlowFilter::default()))?);
        }
        let barrier = outbox.send(Message::BarrierRequest)?;
        essential.extend(dump_xid.into_iter().chain([barrier]));
        Ok(Self {
            replies,
            listing,
            probes,
            true_matches: TrueMatches::default(),
            dump_xid,
            dump_begun: false,
            counted: 0,
            intake: Intake::default(),
            reread: Tally::default(),
            essential,
            barrier: Some(barrier),
        })
    }

    pub(crate) fn has_dump_begun(&self) -> bool {
        self.dump_begun
    }

    pub(crate) fn bridge_created(&self) -> Option<Instant> {
        self.replies.bridge_created
    }

    /// An entry of the dump with its true match, if the dump misreports that.
    pub(crate) fn true_flow(&mut self, entry: FlowView<'_>) -> Option<Flow> {
        self.true_matches.true_flow(entry)
    }

    pub(crate) fn awaits_main_connection(&self) -> bool {
        self.barrier.is_some()
    }

    /// Whether every connection has answered.
    pub(crate) fn is_over(&self, connection: &mut Connection) -> bool {
        self.barrier.is_none() && !connection.sides().is_busy()
    }

    pub(crate) fn finish(mut self, query: &Query, connection: &mut Connection) -> Replies {
        let (_, groups, sides) = connection.parts();
        if let Some(mut listing) = self.listing.take() {
            self.replies.meters = groups.take_meter_history(&mut listing);
            self.replies.is_torn = groups.finish(listing);
        }
        if query.resources {
            self.keep(groups.resources());
        }
        (self.replies.settings).take_if(|it| it.is_from_1_0 && sides.has_failed(Side::Legacy));
        self.replies
    }

    pub(crate) fn handle_side(&mut self, message: &Message<'_>) -> Result<(), Fault> {
        if let Message::MultipartReply(reply) = message {
            self.intake.count(reply.body(), false)?;
        }
        if !(self.replies.settings.as_mut()).is_some_and(|it| it.handle(None, message)) {
            self.replies.spellings.handle(message, &mut self.reread);
        }
        REREAD_FLOWS.check(self.reread)
    }

    pub(crate) fn handle<'a>(
        &mut self,
        xid: u32,
        message: &Message<'a>,
        connection: &mut Connection,
        now: Instant,
    ) -> Result<Arrival<'a>, Fault> {
        if let Message::MultipartReply(reply) = message {
            self.intake
                .count(reply.body(), Some(xid) == self.dump_xid)?;
        }
        if let Some(probes) = &mut self.probes
            && probes.handle(xid, message)
        {
            PROBED_FLOWS.check(probes.kept())?;
            return Ok(Arrival::Nothing);
        }
        if (self.replies.settings.as_mut()).is_some_and(|it| it.handle(Some(xid), message)) {
            return Ok(Arrival::Nothing);
        }
        match message {
            Message::BarrierReply if Some(xid) == self.barrier => {
                if self.dump_xid.is_some() && !self.dump_begun {
                    let reason = "it did not answer the request for its flows";
                    return Err(Fault::Protocol(reason.into()));
                }
                self.barrier = None;
                connection.sides().renew_patience(now);
            }
            Message::Error(error) if self.essential.contains(&xid) => {
                return Err(Fault::Protocol(format!("it refused to be read: {error}")));
            }
            Message::PortStatus(_) => self.replies.ports_changed = true,
            Message::TlvTableReply(reply) => {
                self.keep(reply.mappings().iter().map(Resource::TlvMapping));
            }
            Message::MultipartReply(reply) => match reply.body() {
                ReplyBody::Flows(entries) if Some(xid) == self.dump_xid => {
                    if !std::mem::replace(&mut self.dump_begun, true) {
                        let hidden =
                            || self.probes.as_ref().map(Probes::hidden).unwrap_or_default();
                        *connection.hidden_matches() = hidden();
                        self.true_matches = TrueMatches::new(hidden());
                    }
                    let is_last = !reply.more();
                    return Ok(Arrival::DumpPart { entries, is_last });
                }
                ReplyBody::TableStats(tables) => {
                    for table in tables.iter().filter(|it| it.table() != INTERNAL_TABLE) {
                        self.counted = self.counted.saturating_add(table.flows() as usize);
                    }
                    if !reply.more() {
                        let differ = |it: &Probes| it.differ_from(connection.hidden_matches());
                        return Ok(Arrival::Count(
                            self.counted,
                            self.probes.as_ref().is_some_and(differ),
                        ));
                    }
                }
                ReplyBody::Flows(entries) => {
                    entries.iter().for_each(|it| self.keep_flow(&it, now));
                    REREAD_FLOWS.check(self.reread)?;
                    return Ok(Arrival::SingleFlows(entries));
                }
                ReplyBody::Ports(ports) => {
                    let ports = ports.iter().map(|port| (port.name().into(), port.number()));
                    self.replies.ports.extend(ports);
                }
                _ => {
                    let (agreement, (outbox, groups, _)) =
                        (connection.agreement(), connection.parts());
                    if let Some((listing, agreement)) = self.listing.as_mut().zip(agreement)
                        && groups.handle(listing, reply, agreement, outbox)?
                    {
                        self.barrier = Some(outbox.send(Message::BarrierRequest)?);
                        self.essential.extend(self.barrier);
                    }
                }
            },
            _ => {}
        }
        Ok(Arrival::Nothing)
    }

    fn keep(&mut self, found: impl Iterator<Item = Resource>) {
        let keyed = found.map(|resource| (resource.key(), resource));
        self.replies.resources.extend(keyed);
    }

    fn keep_flow(&mut self, entry: &FlowStats<'_>, now: Instant) {
        if entry.flow().table() == INTERNAL_TABLE {
            let times = [self.replies.bridge_created, added_at(entry, now)];
            self.replies.bridge_created = times.into_iter().flatten().min();
        } else {
            self.reread.add_flow(entry.flow());
            self.replies.single_flows.push(entry.flow().canonical());
        }
    }
}

/// When the flow was last written.
pub(crate) fn added_at(entry: &FlowStats<'_>, now: Instant) -> Option<Instant> {
    now.checked_sub(entry.age().duration()?)
}

/// Selects the flow, and any with its table and cookie whose match is narrower.
pub(super) fn filter_for(flow: FlowView<'_>) -> FlowFilter<'_> {
    FlowFilter::default()
        .with_table(flow.table())
        .with_cookie(flow.cookie(), u64::MAX)
        .with_matching(flow.matching())
}
