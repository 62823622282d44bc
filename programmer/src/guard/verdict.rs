//! Decides whether the flows that a dump lacks were lost, or deleted on purpose.

use std::time::{Duration, Instant};

use super::journal::{Dump, Since};

/// The switch gives ages in whole milliseconds.
const AGE_SLACK: Duration = Duration::from_millis(2);
/// The flows of one bundle are all added within this time, and this much more for each.
const BUNDLE_TIME: Duration = Duration::from_millis(10);
const BUNDLE_TIME_PER_FLOW: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Intent,
    /// The owner has probably replaced all flows atomically, but that was not seen.
    Replacement,
    /// The bridge was emptied, and nothing shows that the switch did it.
    Wipe,
    /// The switch restarted, or flushed the bridge.
    Flush,
}

/// What is known beside the dump.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    /// When the mirror was last known to be right, if it ever was.
    pub(super) verified: Option<Instant>,
    /// How many flows it had on the switch then, and how many the dump lacks.
    pub(super) had: usize,
    pub(super) missing: usize,
    /// How many flows the dump has.
    pub(super) present: usize,
    pub(super) expects_flush: bool,
}

/// Whether `part` is most of `whole`. Neutron's agent can rebuild half of a bridge and stop.
pub(super) fn is_most(part: usize, whole: usize) -> bool {
    3 * part >= 2 * whole
}

/// Whether the bridge has been created since the mirror was last known to be right.
pub(super) fn is_restart(dump: &Dump, verified: Instant) -> bool {
    dump.since == Since::Connecting
        && (dump.ages.bridge_created).is_none_or(|created| created > verified)
}

pub(super) fn judge(dump: &Dump, evidence: Evidence) -> Verdict {
    let Evidence { had, missing, .. } = evidence;
    let Some(verified) = evidence.verified else {
        return Verdict::Intent;
    };
    if is_restart(dump, verified) {
        return Verdict::Flush;
    }
    let has_survivor = (dump.ages.added).is_some_and(|(oldest, _)| oldest + AGE_SLACK < verified);
    if has_survivor || missing == 0 {
        return Verdict::Intent;
    }
    if evidence.expects_flush {
        return Verdict::Flush;
    }
    if !dump.is_empty && is_most(had.saturating_sub(missing), had) {
        return Verdict::Intent;
    }
    match dump.since {
        Since::Gap { like_a_flush, .. } if like_a_flush => Verdict::Flush,
        _ if dump.is_empty => Verdict::Wipe,
        Since::Connecting => Verdict::Replacement,
        Since::Gap { reported, .. }
            if missing <= reported && is_one_bundle(dump, evidence.present) =>
        {
            Verdict::Replacement
        }
        _ => Verdict::Wipe,
    }
}

fn is_one_bundle(dump: &Dump, flows: usize) -> bool {
    let longest = BUNDLE_TIME + BUNDLE_TIME_PER_FLOW * flows as u32;
    (dump.ages.added).is_some_and(|(oldest, newest)| newest - oldest <= longest)
}
