//! Keeps a network's entries while the hosts fill a database that has come back empty.
//!
//! The sign of that is a new `Logical_Switch` row. What the overlay had from the old one is then
//! awaited, and is not deleted until it has been seen again or the time is up.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use ofproto::MacAddr;
use ovsdb_proto::Uuid;
use tracing::{info, warn};

use super::stamp::Subject;
use crate::TunnelType;
use crate::model::counted;
use crate::overlay::scopes::Scope;
use crate::overlay::{FdbEntry, Overlay};

/// It covers a host's notice of a silent server, and its longest pause between two connections.
pub(in crate::overlay) const DEFAULT_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub(in crate::overlay) struct Refills {
    /// An overlay that publishes has its own. Any other waits only if a host made the new switch.
    wait: Option<Duration>,
    /// The switch from which each segment's entries came.
    switches: BTreeMap<u32, Uuid>,
    /// The segments that this overlay has read for itself.
    read: BTreeSet<u32>,
    running: BTreeMap<u32, Refill>,
    /// The hosts to which the bridge had tunnels before this overlay.
    pub(in crate::overlay) neighbours: Vec<IpAddr>,
    /// Whether the database was out of reach at the last review.
    was_away: bool,
}

#[derive(Clone, Debug)]
struct Refill {
    ends: Instant,
    awaited: BTreeSet<Awaited>,
    /// Whether only the flows on the bridge say what the old switch had.
    is_blind: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Awaited {
    Flood(IpAddr),
    Mac(MacAddr),
}

impl Awaited {
    fn of(&(host, entry): &(IpAddr, FdbEntry)) -> Self {
        match entry {
            FdbEntry::Flood => Self::Flood(host),
            FdbEntry::Mac(mac, _) => Self::Mac(mac),
        }
    }
}

impl Refills {
    /// Notes the switches from which the bridge was last filled, unless newer ones are known.
    pub(in crate::overlay) fn resume(&mut self, mut switches: BTreeMap<u32, Uuid>, wait: Duration) {
        switches.append(&mut self.switches);
        self.switches = switches;
        self.wait = Some(wait);
    }

    /// The switches that have all of the overlay's entries for their segments.
    pub(in crate::overlay) fn filled(&self) -> BTreeMap<u32, Uuid> {
        let mut switches = self.switches.clone();
        switches.retain(|segment, _| !self.running.contains_key(segment));
        switches
    }

    pub(in crate::overlay) fn is_any_blind(&self) -> bool {
        self.running.values().any(|it| it.is_blind)
    }

    pub(super) fn next_end(&self) -> Option<Instant> {
        self.running.values().map(|it| it.ends).min()
    }

    /// Takes what is still awaited out of `present`, so that it is not deleted for being unwanted.
    pub(super) fn keep_awaited(
        &mut self,
        segment: u32,
        present: &mut BTreeSet<(IpAddr, FdbEntry)>,
        wanted: &BTreeSet<(IpAddr, FdbEntry)>,
    ) {
        let Some(refill) = self.running.get_mut(&segment) else {
            return;
        };
        for entry in wanted {
            refill.awaited.remove(&Awaited::of(entry));
        }
        present.retain(|entry| !refill.awaited.contains(&Awaited::of(entry)));
        if refill.awaited.is_empty() && !refill.is_blind {
            info!("FDB: segment {segment} has all of its entries again");
            self.running.remove(&segment);
        }
    }
}

/// Begins and ends refills. Their time starts again whenever the database is not `is_current`, as
/// the other hosts may not reach it either.
pub(super) fn review(
    overlay: &mut Overlay,
    switches: &BTreeMap<u32, Uuid>,
    is_current: bool,
    now: Instant,
) {
    let (was_blind, ends) = (
        overlay.refills.is_any_blind(),
        now + overlay.refills.wait.unwrap_or(DEFAULT_WAIT),
    );
    for (&segment, &switch) in switches {
        let earlier = overlay.refills.switches.insert(segment, switch);
        let is_first_reading = overlay.refills.read.insert(segment);
        let is_for_hosts =
            || overlay.refills.wait.is_some() || Subject::Switch.stamp_in(switch).is_some();
        if earlier.is_some_and(|it| it != switch) && is_for_hosts() {
            begin(overlay, segment, is_first_reading, ends);
        }
    }
    let was_away = std::mem::replace(&mut overlay.refills.was_away, !is_current);
    overlay.refills.running.retain(|segment, refill| {
        if was_away || !is_current {
            refill.ends = ends;
        } else if refill.ends <= now {
            info!("FDB: segment {segment} has had its time, so what it lacks is now deleted");
            overlay.copied = None;
        }
        refill.ends > now
    });
    if was_blind != overlay.refills.is_any_blind() {
        overlay.changed.insert(Scope::Base);
    }
}

fn begin(overlay: &mut Overlay, segment: u32, is_first_reading: bool, ends: Instant) {
    let Some(fdb) = overlay.fdb_of_segment(TunnelType::Vxlan, segment) else {
        return;
    };
    let floods = fdb.flood.iter().copied().map(Awaited::Flood);
    let id = fdb.id.clone();
    let mut awaited = BTreeSet::from_iter(floods.chain(fdb.macs().map(Awaited::Mac)));
    let was_blind = (overlay.refills.running.remove(&segment)).is_some_and(|it| it.is_blind);
    let is_blind = was_blind || is_first_reading && awaited.is_empty();
    if awaited.is_empty() && !is_blind {
        return;
    }
    if is_blind {
        // The old flood list was among these, and a host drops a segment that it does not have.
        for host in overlay.refills.neighbours.clone() {
            if overlay.add(&id, host, FdbEntry::Flood).is_ok() {
                awaited.insert(Awaited::Flood(host));
            }
        }
    }
    warn!(
        "FDB: segment {segment} has a new Logical_Switch, so the database may have been lost; \
         keeping what is known of it for {}, while the hosts fill it again",
        counted(
            overlay.refills.wait.unwrap_or(DEFAULT_WAIT).as_secs() as usize,
            "second"
        )
    );
    let refill = Refill {
        ends,
        awaited,
        is_blind,
    };
    overlay.refills.running.insert(segment, refill);
}
