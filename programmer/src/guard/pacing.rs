//! Spaces the guard's routine reads, so that they cost the switch little and do not pause the monitor.

use std::time::{Duration, Instant};

use super::follower::Follower;
use super::journal::Journal;
use super::mirror::Mirror;
use crate::bridge::{COSTLY_NAMES_INTERVAL, Reads};
use crate::model::Timers;
use crate::openflow::Settings;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const POLL_PER_RESOURCE: Duration = Duration::from_micros(200);
/// The switch forwards changes to groups and meters, so listing them is only a safeguard.
const LISTING_INTERVAL: Duration = Duration::from_secs(10);
const SETTINGS_INTERVAL: Duration = Duration::from_millis(900);
const COSTLY_NAMES_PAUSE: Duration = Duration::from_millis(250);
/// A change is decided, then its flags are read, and then its spelling.
const HURRIED_READS: u32 = 3;
const SPELLING_RETRY: Duration = Duration::from_secs(5);
/// Under constant change, the reads that decide the journal's entries are this far apart.
const READ_PAUSE: Duration = Duration::from_millis(50);
const READ_PAUSE_PER_RESOURCE: Duration = Duration::from_micros(20);
/// These keep the reading of flags to a few percent of the switch's time. To find a single flow, it
/// goes through all of them.
const DUMP_PAUSE_PER_FLOW: Duration = Duration::from_micros(100);
const READ_BACK_PAUSE_PER_FLOW: Duration = Duration::from_micros(2);
/// Nothing is saved while the guard waits for such a dump, so it may take more of that time.
const UNSURE_PAUSE_PER_FLOW: Duration = Duration::from_micros(20);
/// A dump of more flows than this can pause the monitor, unless the owner is quiet.
const SMALL_DUMP: usize = 2000;
const QUIET: Duration = Duration::from_millis(250);
/// A dump can pause the monitor, and so make the count wrong again. The next waits twice as long as
/// it took, and that doubles each time, this often at most.
const RECOUNT_DOUBLINGS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// Count the flows, and read the TLV mappings.
    Poll,
    /// The first poll after this lists the groups and meters too.
    Listing,
    /// Likewise for the ports' settings and the fragment mode.
    Settings,
    /// Likewise for the tables' names.
    TableNames,
    /// Not even a status has them read before this.
    TableNamesPause,
    /// No read for the sake of spelling starts before this.
    SpellingPause,
    /// No read for the sake of ordinary changes starts before this.
    ReadPause,
    /// No read for the sake of flags starts before this.
    FlagsPause,
    /// The owner counts as busy until this.
    Busy,
    /// No dump for the sake of a wrong count starts before this.
    RecountPause,
    /// Nor one for the sake of a match that may be misreported.
    UnsurePause,
}

#[derive(Debug, Default)]
pub(super) struct Pacing {
    timers: Timers<Timer>,
    /// How many dumps there have been since the count was last right.
    recounts: u32,
    has_resource_changed: bool,
    is_poll_wanted: bool,
    /// How many more reads go ahead without a pause, as somebody waits for them.
    hurried: u32,
}

impl Pacing {
    pub(super) fn poll_at_once(&mut self, now: Instant) {
        self.timers.set(Timer::Poll, now);
        self.timers.stop(Timer::Listing);
    }

    /// Has all that the mirror lacks read at once, as far as that is cheap.
    pub(super) fn hurry(&mut self, now: Instant) {
        self.timers.stop(Timer::Settings);
        if !self.timers.is_running(Timer::TableNamesPause, now) {
            self.timers.stop(Timer::TableNames);
        }
        (self.hurried, self.is_poll_wanted) = (HURRIED_READS, true);
    }

    pub(super) fn note_side_failed(&mut self, now: Instant) {
        self.timers.set(Timer::SpellingPause, now + SPELLING_RETRY);
    }

    pub(super) fn note_resource_changed(&mut self) {
        self.has_resource_changed = true;
    }

    pub(super) fn note_settings(&mut self, found: &Settings, now: Instant) {
        if found.config.is_some() {
            self.timers.set(Timer::Settings, now + SETTINGS_INTERVAL);
        }
        if !found.tables.is_empty() {
            let (interval, pause) = match found.is_from_1_0 {
                true => (SETTINGS_INTERVAL, Duration::ZERO),
                false => (COSTLY_NAMES_INTERVAL, COSTLY_NAMES_PAUSE),
            };
            self.timers.set(Timer::TableNames, now + interval);
            self.timers.set(Timer::TableNamesPause, now + pause);
        }
    }

    pub(super) fn note_written(&mut self, now: Instant) {
        self.timers.set(Timer::Busy, now + QUIET);
    }

    pub(super) fn note_read(&mut self, resources: usize, now: Instant) {
        let interval = POLL_INTERVAL + POLL_PER_RESOURCE * resources as u32;
        self.timers.set(Timer::Poll, now + interval);
        let pause = READ_PAUSE.max(READ_PAUSE_PER_RESOURCE * resources as u32);
        self.timers.set(Timer::ReadPause, now + pause);
    }

    pub(super) fn note_dumped(&mut self, flows: usize, now: Instant) {
        (self.timers).set(Timer::FlagsPause, now + DUMP_PAUSE_PER_FLOW * flows as u32);
        (self.timers).set(
            Timer::UnsurePause,
            now + UNSURE_PAUSE_PER_FLOW * flows as u32,
        );
    }

    /// A dump that began at `started` has put a wrong count right.
    pub(super) fn note_recounted(&mut self, started: Instant, now: Instant) {
        self.recounts = RECOUNT_DOUBLINGS.min(self.recounts + 1);
        let pause = now.duration_since(started) * (1 << self.recounts);
        self.timers.set(Timer::RecountPause, now + pause);
    }

    pub(super) fn note_count_is_right(&mut self) {
        self.recounts = 0;
    }

    /// Adds the reads whose time has come.
    pub(super) fn add_reads(
        &mut self,
        reads: &mut Reads,
        journal: &Journal,
        follower: &mut Follower,
        mirror: &mut Mirror,
        now: Instant,
    ) {
        let (flows, is_hurried) = (mirror.flows().len(), self.hurried > 0);
        let may_read = is_hurried || !self.timers.is_running(Timer::ReadPause, now);
        let ignores_pauses = is_hurried && flows <= SMALL_DUMP;
        let is_free = |timers: &Timers<Timer>, pause| {
            may_read && (ignores_pauses || !timers.is_running(pause, now))
        };

        if std::mem::take(&mut self.is_poll_wanted) || self.timers.has_expired(Timer::Poll, now) {
            // A flush of a bridge that has no flows shows only in a listing.
            self.add_poll(reads, mirror.flows().live() == 0, now);
        }
        if may_read {
            reads.count |=
                std::mem::take(&mut self.has_resource_changed) || journal.has_open_entries();
        }
        reads.dump |= journal.is_miscounted() && !self.timers.is_running(Timer::RecountPause, now);
        reads.dump |=
            journal.is_unsure() && (is_hurried || !self.timers.is_running(Timer::UnsurePause, now));
        if is_free(&self.timers, Timer::FlagsPause) {
            self.add_flags(reads, follower, flows, now);
        }
        if is_free(&self.timers, Timer::SpellingPause) && !mirror.flows().unspelled().is_empty() {
            reads.unspelled = mirror.take_unspelled();
            let single = |count: usize| READ_BACK_PAUSE_PER_FLOW * count as u32;
            let per_flow = reads
                .unspelled
                .single_reads()
                .map_or(DUMP_PAUSE_PER_FLOW, single);
            (self.timers).set(Timer::SpellingPause, now + per_flow * flows as u32);
        }
        let reads_any = reads.count || reads.dump || !reads.single_flows.is_empty();
        self.hurried = if reads_any {
            self.hurried.saturating_sub(1)
        } else {
            0
        };
    }

    fn add_poll(&mut self, reads: &mut Reads, must_list: bool, now: Instant) {
        reads.count = true;
        if must_list || !self.timers.is_running(Timer::Listing, now) {
            reads.resources = true;
            self.timers.set(Timer::Listing, now + LISTING_INTERVAL);
        }
        reads.settings.ports |= !self.timers.is_running(Timer::Settings, now);
        reads.settings.tables |= !self.timers.is_running(Timer::TableNames, now);
    }

    /// The monitor does not show flags.
    fn add_flags(
        &mut self,
        reads: &mut Reads,
        follower: &mut Follower,
        flows: usize,
        now: Instant,
    ) {
        if follower.needs_dump() {
            reads.dump |= flows <= SMALL_DUMP || !self.timers.is_running(Timer::Busy, now);
        } else {
            reads.single_flows = follower.take_flags_unknown();
            let pause = READ_BACK_PAUSE_PER_FLOW * (flows * reads.single_flows.len()) as u32;
            self.timers.set(Timer::FlagsPause, now + pause);
        }
    }

    pub(super) fn next_timeout(
        &self,
        journal: &Journal,
        follower: &Follower,
        mirror: &Mirror,
        now: Instant,
    ) -> Option<Instant> {
        let (lacks_flags, lacks_spelling) = (
            follower.has_flags_unknown(),
            !mirror.flows().unspelled().is_empty(),
        );
        self.timers.next_timeout_of(now, |timer| match timer {
            Timer::Poll => true,
            Timer::ReadPause => {
                lacks_flags
                    || lacks_spelling
                    || self.has_resource_changed
                    || journal.has_open_entries()
            }
            Timer::FlagsPause | Timer::Busy => lacks_flags,
            Timer::SpellingPause => lacks_spelling,
            Timer::RecountPause => journal.is_miscounted(),
            Timer::UnsurePause => journal.is_unsure(),
            Timer::Listing | Timer::Settings | Timer::TableNames | Timer::TableNamesPause => false,
        })
    }
}
