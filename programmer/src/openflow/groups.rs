//! The switch's groups and meters, read so that no request can abort it.
//!
//! Open vSwitch aborts if a reply about all groups has one of more than 64 KiB before another. So
//! the groups are listed from their statistics, and OpenFlow 1.5 then asks for one at a time. The
//! switch forwards other programs' changes, so a group is read again only when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ofproto::message::{
    ALL_GROUPS, ALL_METERS, GroupMod, Message, MeterCommand, MultipartReply, ReplyBody, RequestBody,
};
use ofproto::{Group, Meter, Version};

use super::limits::{GROUPS, Tally};
use super::{Agreement, Fault, Outbox};
use crate::model::{Resource, ResourceKey, Subject};

/// Before OpenFlow 1.5 a group's size is unknown until it is read. One with this many buckets may
/// be too large, if they are those of a load balancer.
const MANY_BUCKETS: usize = 256;
/// The order of any further new meters is taken from their ages alone.
const MOST_MADE: usize = 1 << 18;

/// The groups whose buckets a job needs.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct GroupScope {
    all: bool,
    /// The desired groups, and how many buckets each has if it fits one message in every version.
    desired: BTreeMap<u32, Option<usize>>,
}

impl GroupScope {
    pub(crate) fn new<'a>(all: bool, desired: impl Iterator<Item = &'a Group>) -> Self {
        let fits = |group: &Group| {
            let mut stripped = group.clone();
            stripped.strip_for_1_3();
            GroupMod::add(&stripped).parts(Version::V1_3).is_ok()
        };
        let size = |group: &Group| {
            Some(group.view().buckets().iter().count())
                .filter(|&it| it < MANY_BUCKETS || fits(group))
        };
        Self {
            all,
            desired: desired.map(|it| (it.id(), size(it))).collect(),
        }
    }

    fn contains(&self, id: u32) -> bool {
        self.all || self.desired.contains_key(&id)
    }
}

/// What a listing has shown of the order in which the meters were made.
#[derive(Debug, Default)]
pub(crate) struct MeterHistory {
    /// Those that other programs have added since the last listing, oldest first.
    pub(crate) made: Vec<u32>,
    pub(crate) ages: Vec<(u32, Duration)>,
}

#[derive(Debug, Default)]
pub(crate) struct Groups {
    /// Every group that the switch has listed, with its buckets if they have been read.
    known: BTreeMap<u32, Option<Group>>,
    meters: Vec<Meter>,
    meters_made: Vec<u32>,
    /// The groups that have changed since they were read.
    changed: BTreeSet<u32>,
    /// Whether any group or meter has changed since the last listing.
    is_stale: bool,
    /// Whether another program may have done that.
    has_foreign_changes: bool,
    /// Whether the switch forwards changes.
    is_pushed: bool,
    /// A group that kept the last listing's groups from being read.
    too_large: Option<u32>,
    /// The groups that we have written while that was so.
    written: BTreeSet<u32>,
}

/// A listing in progress.
#[derive(Debug)]
pub(super) struct Listing {
    scope: GroupScope,
    /// Whether to read even the groups that are not known to have changed.
    is_audit: bool,
    buckets: BTreeMap<u32, usize>,
    meters: Vec<Meter>,
    /// It is unset until they have been asked for.
    meter_ages: Option<BTreeMap<u32, Duration>>,
    /// The groups that have been asked for and have not come.
    awaited: BTreeSet<u32>,
    /// The groups whose buckets are known, from this listing or an earlier one. It is unset until
    /// the statistics have all come.
    held: Option<Tally>,
}

impl Groups {
    pub(super) fn set_pushed(&mut self, is_pushed: bool) {
        if std::mem::replace(&mut self.is_pushed, is_pushed) != is_pushed {
            self.note_changed((Subject::Group, ALL_GROUPS));
            self.has_foreign_changes = true;
        }
    }

    /// Whether the last listing still holds, unless the switch has flushed the bridge.
    pub(crate) fn is_current(&self) -> bool {
        self.is_pushed && !self.is_stale
    }

    /// The same, but for what we have written since.
    pub(crate) fn has_only_own_changes(&self) -> bool {
        self.is_pushed && !self.has_foreign_changes
    }

    pub(crate) fn is_pushed(&self) -> bool {
        self.is_pushed
    }

    pub(crate) fn too_large(&self) -> Option<u32> {
        self.too_large
    }

    /// Takes a forwarded request. Returns what it changed, in which an id can stand for all.
    pub(super) fn take_forwarded(&mut self, request: Option<Message<'_>>) -> ResourceKey {
        let key = match request {
            Some(Message::MeterMod(change)) => {
                if change.command() == MeterCommand::Add && self.meters_made.len() < MOST_MADE {
                    self.meters_made.push(change.meter().id());
                }
                (Subject::Meter, change.meter().id())
            }
            Some(Message::GroupMod(change)) => (Subject::Group, change.group().id()),
            _ => (Subject::Group, ALL_GROUPS),
        };
        self.note_changed(key);
        self.has_foreign_changes = true;
        key
    }

    /// The switch does not forward our own changes, so call this for those.
    pub(crate) fn note_changed(&mut self, key: ResourceKey) {
        self.is_stale = true;
        match key {
            (Subject::Group, ALL_GROUPS) => self.changed.extend(self.known.keys()),
            // A group that is not known is read in any case.
            (Subject::Group, id) if self.known.contains_key(&id) => _ = self.changed.insert(id),
            _ => {}
        }
    }

    /// A desired group that cannot be read is taken to stay as we wrote it.
    pub(crate) fn note_written(&mut self, group: &Group) {
        if self.too_large.is_some() {
            self.known.insert(group.id(), Some(group.view().to_group()));
            self.changed.remove(&group.id());
            self.written.insert(group.id());
        }
    }

    /// What is known, with the groups whose buckets were not read.
    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        let groups = self.known.iter().map(|(&id, group)| {
            (group.clone()).map_or_else(|| Resource::unread_group(id), Resource::Group)
        });
        let meters = self.meters.iter().cloned().map(Resource::Meter);
        meters.chain(groups)
    }

    pub(super) fn list(
        &mut self,
        scope: GroupScope,
        is_audit: bool,
        outbox: &mut Outbox,
    ) -> Result<Listing, Fault> {
        (self.is_stale, self.has_foreign_changes) = (false, false);
        outbox.send(RequestBody::GroupStats(ALL_GROUPS))?;
        outbox.send(RequestBody::Meters(ALL_METERS))?;
        Ok(Listing {
            scope,
            is_audit,
            buckets: BTreeMap::new(),
            meters: Vec::new(),
            meter_ages: None,
            awaited: BTreeSet::new(),
            held: None,
        })
    }

    /// Returns whether it has sent further requests, which a barrier must follow at once.
    pub(super) fn handle(
        &mut self,
        listing: &mut Listing,
        reply: &MultipartReply<'_>,
        agreement: Agreement,
        outbox: &mut Outbox,
    ) -> Result<bool, Fault> {
        match reply.body() {
            ReplyBody::Meters(meters) => {
                listing.meters.extend(meters.iter().map(|it| it.to_meter()));
                if !reply.more() && listing.meters.len() > 1 && listing.meter_ages.is_none() {
                    listing.meter_ages = Some(BTreeMap::new());
                    outbox.send(RequestBody::MeterStats(ALL_METERS))?;
                    return Ok(true);
                }
            }
            ReplyBody::MeterStats(meters) => {
                let found = (meters.iter()).filter_map(|it| Some((it.id(), it.age().duration()?)));
                if let Some(ages) = &mut listing.meter_ages {
                    ages.extend(found.take(listing.meters.len().saturating_sub(ages.len())));
                }
            }
            ReplyBody::GroupStats(groups) if listing.held.is_none() => {
                let sizes = groups
                    .iter()
                    .map(|it| (it.id(), it.buckets().iter().count()));
                listing.buckets.extend(sizes);
                if !reply.more() {
                    return self.fetch(listing, agreement, outbox);
                }
            }
            ReplyBody::Groups(groups) => {
                let Some(held) = &mut listing.held else {
                    return Ok(false);
                };
                for group in groups {
                    listing.awaited.remove(&group.id());
                    self.changed.remove(&group.id());
                    held.add_group(group);
                    if let Some(Some(old)) = self.known.insert(group.id(), Some(group.to_group())) {
                        held.remove_group(old.view());
                    }
                }
                GROUPS.check(*held)?;
            }
            _ => {}
        }
        Ok(false)
    }

    fn fetch(
        &mut self,
        listing: &mut Listing,
        agreement: Agreement,
        outbox: &mut Outbox,
    ) -> Result<bool, Fault> {
        let listed = &listing.buckets;
        self.known.retain(|id, _| listed.contains_key(id));
        self.changed.retain(|id| listed.contains_key(id));
        self.too_large = listing.too_large(agreement);
        let is_as_written =
            |id: &u32| listing.scope.desired.get(id) == Some(&listed.get(id).copied());
        self.written
            .retain(|id| self.too_large.is_some() && is_as_written(id));
        for &id in listed.keys() {
            let known = self.known.entry(id).or_default();
            let has_changed = self.changed.contains(&id);
            let may_differ = has_changed || !self.is_pushed;
            if listing.scope.contains(id) && self.too_large.is_none() {
                let is_wanted = known.is_none() || may_differ || listing.is_audit;
                listing.awaited.extend(is_wanted.then_some(id));
            } else if has_changed || may_differ && !self.written.contains(&id) {
                *known = None;
                self.changed.remove(&id);
            }
        }
        let held = listing.held.insert(Tally::default());
        self.known
            .values()
            .flatten()
            .for_each(|it| held.add_group(it.view()));
        if agreement.version >= Version::V1_5 {
            for &id in &listing.awaited {
                outbox.send(RequestBody::Group(id))?;
            }
        } else if !listing.awaited.is_empty() {
            outbox.send(RequestBody::Groups)?;
        }
        Ok(!listing.awaited.is_empty())
    }

    pub(super) fn take_meter_history(&mut self, listing: &mut Listing) -> MeterHistory {
        MeterHistory {
            made: std::mem::take(&mut self.meters_made),
            ages: listing.meter_ages.take().into_iter().flatten().collect(),
        }
    }

    /// Returns whether a group went between the listing and the request for it.
    pub(super) fn finish(&mut self, listing: Listing) -> bool {
        self.meters = listing.meters;
        self.is_stale |= !listing.awaited.is_empty();
        self.has_foreign_changes |= !listing.awaited.is_empty();
        self.known.retain(|id, _| !listing.awaited.contains(id));
        !listing.awaited.is_empty()
    }
}

impl Listing {
    /// A group for which the only request that this version has might abort the switch.
    fn too_large(&self, agreement: Agreement) -> Option<u32> {
        if !agreement.may_garble_groups() || self.buckets.len() < 2 {
            return None;
        }
        let is_unknown =
            |id: &u32, buckets: &usize| self.scope.desired.get(id) != Some(&Some(*buckets));
        let mut groups = self.buckets.iter();
        let found =
            groups.find(|&(id, buckets)| *buckets >= MANY_BUCKETS && is_unknown(id, buckets));
        found.map(|(&id, _)| id)
    }
}
