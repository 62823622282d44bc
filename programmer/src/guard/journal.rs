//! What the switch has said, held until it is known whether the owner meant it.
//!
//! A flush and a clean exit both look like the owner deleting its flows, table by table. So a
//! delete counts as the owner's only once a later read shows that the bridge was not wiped.
//! While the monitor runs, a wipe shows as an empty bridge. A pause leaves a [`Gap`].

use std::time::Instant;

use ofproto::message::RemovalReason;
use ofproto::{Flow, FlowView};

use super::gap::{Gap, Sweep};
use crate::bridge::{Ages, Observation, View, is_default_normal};
use crate::model::{FlowMap, Resources, same_but_for_flags, were_flushed};
use crate::openflow::Spellings;

#[derive(Debug)]
pub(super) enum Entry {
    /// From the monitor, which does not show a flow's flags.
    Written(Flow),
    Deleted(Flow),
    /// The bridge had no flows left. `like_a_flush` says that no `del-flows` can have done it so.
    Wiped {
        like_a_flush: bool,
    },
    /// A flow that was read on its own, with its flags.
    ReadBack(Flow),
    Spelled(Spellings),
    Dumped(Box<Dump>),
    /// We committed while the monitor was paused, and may have overwritten flows of the owner's.
    CommittedBlindly,
    Resources(Resources),
}

#[derive(Debug)]
pub(super) struct Dump {
    pub(super) flows: Vec<Flow>,
    /// Whether the bridge has no flows but the one that the switch gives it.
    pub(super) is_empty: bool,
    pub(super) ages: Ages,
    pub(super) since: Since,
    /// Whether no count has ruled out a wipe.
    pub(super) may_follow_wipe: bool,
}

/// How well the bridge was watched before a dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Since {
    Connecting,
    /// There is no monitor.
    LastDump,
    /// The monitor has reported this many deletions that may have been a wipe.
    Gap {
        reported: usize,
        like_a_flush: bool,
    },
    /// The monitor has missed nothing.
    LastUpdate,
}

/// The monitor's batch in progress.
#[derive(Debug, Default)]
struct Batch {
    len: usize,
    /// Whether it has anything but plain deletions.
    is_mixed: bool,
    /// Whether it deletes a flow from before the gap, as a wipe would.
    deletes_old: bool,
}

#[derive(Debug, Default)]
pub(super) struct Journal {
    /// The entries that no read has decided yet.
    open: Vec<Entry>,
    batch: Batch,
    /// The deletions at the end of the open entries.
    sweep: Option<Sweep>,
    gap: Option<Gap>,
    /// The entries that the read in progress has decided, and whether they leave nothing out.
    decided: Option<(Vec<Entry>, bool)>,
    sealed: Option<Sealed>,
    /// Whether a monitor runs. It is unknown until the first dump, which covers all before it.
    monitored: Option<bool>,
    is_paused: bool,
    /// Flows that the monitor will report when it resumes, although they are not the owner's.
    echoes: FlowMap,
    last_count: usize,
    /// How many flows the switch counts that a dump cannot show.
    invisible: usize,
    /// How many more flows we know of than the switch had at the last count.
    excess: isize,
    /// Whether an open entry may have a wider match than its flow, which only a dump can show.
    is_unsure: bool,
    needs_read: bool,
    needs_dump: bool,
}

/// Entries that are ready for the mirror.
#[derive(Debug, Default)]
pub(super) struct Sealed {
    pub(super) entries: Vec<Entry>,
    /// A time at which the switch was exactly as they say, if there is one.
    pub(super) exact_at: Option<Instant>,
}

impl Journal {
    pub(super) fn record(&mut self, observation: Observation<'_>, bridge: View<'_>) {
        match observation {
            Observation::Connected | Observation::Overrun => *self = Self::default(),
            Observation::MonitorPaused => {
                self.is_paused = true;
                self.needs_read = true;
                self.gap.get_or_insert_default();
            }
            Observation::MonitorResumed => {
                self.is_paused = false;
                self.echoes = FlowMap::default();
            }
            Observation::Counted(flows) => self.take_count(flows, bridge),
            Observation::Dumped {
                ages, monitored, ..
            } => self.take_dump(ages, monitored, bridge),
            Observation::Read {
                started,
                single_flows,
                resources,
                spellings,
                ..
            } => {
                let spelled = (!spellings.is_empty()).then_some(Entry::Spelled(spellings));
                let found = single_flows.into_iter().map(Entry::ReadBack).chain(spelled);
                self.seal(started, found, resources, bridge);
            }
            Observation::ResourceChanged | Observation::StatusWanted => {}
            _ if self.monitored.is_none() => {}
            Observation::Unsure => self.is_unsure = true,
            Observation::Committed(flows) => self.take_commit(flows),
            Observation::Written(flow) => {
                self.gap.iter_mut().for_each(|gap| gap.note_written(flow));
                if (self.echoes.remove(flow)).is_some_and(|it| same_but_for_flags(it.view(), flow))
                {
                    return;
                }
                // A sync would delete or replace it.
                self.needs_read |= bridge.is_retired(flow) || flow.is_stand_in();
                self.batch.len += 1;
                self.batch.is_mixed = true;
                self.open.push(Entry::Written(bridge.copy_flow(flow)));
            }
            Observation::Deleted(flow, reason) => {
                if let Some(gap) = &mut self.gap {
                    self.batch.deletes_old |= gap.note_deleted(flow);
                }
                self.batch.len += 1;
                self.batch.is_mixed |= reason != RemovalReason::Delete;
                // A sync would write it again, whether or not the owner meant it to go.
                self.needs_read |= bridge.item_at(flow).is_some();
                self.open.push(Entry::Deleted(flow.to_flow()));
            }
            Observation::EndOfBatch => self.end_batch(bridge),
        }
    }

    /// The monitor reports our own writes only if it is paused.
    fn take_commit(&mut self, flows: &mut dyn Iterator<Item = FlowView<'_>>) {
        let Some(gap) = &mut self.gap else {
            return;
        };
        for flow in flows {
            gap.note_written(flow);
            if self.is_paused {
                self.echoes.insert(flow.to_flow(), ());
            }
        }
        self.sweep = None;
        self.open
            .extend(self.is_paused.then_some(Entry::CommittedBlindly));
    }

    /// The updates of one atomic change end together, so a replaced table never looks wiped.
    fn end_batch(&mut self, bridge: View<'_>) {
        let batch = std::mem::take(&mut self.batch);
        if batch.len == 0 {
            return;
        }
        let earlier = self.sweep.take();
        let Some(start) = self.open.len().checked_sub(batch.len) else {
            return;
        };
        if batch.is_mixed {
            return;
        }
        let mut tables = self.open[start..].iter().filter_map(deleted_table);
        let table = tables.next().filter(|&first| tables.all(|it| it == first));
        let sweep = Sweep::new(start..self.open.len(), table, earlier);
        let may_be_empty = bridge.flow_count() as isize <= self.excess.max(0);
        self.needs_read |= may_be_empty;
        if bridge.flow_count() == 0 && !self.is_paused {
            self.open.truncate(sweep.entries.start);
            let like_a_flush = sweep.is_by_table;
            self.open.push(Entry::Wiped { like_a_flush });
            self.gap
                .iter_mut()
                .for_each(|gap| gap.forget_parts_of(&sweep));
            return;
        }
        if let Some(gap) = &mut self.gap
            && (batch.deletes_old || may_be_empty)
        {
            gap.suspect(sweep.clone(), batch.deletes_old);
        }
        self.sweep = Some(sweep);
    }

    fn take_count(&mut self, counted: usize, bridge: View<'_>) {
        self.last_count = counted;
        let (Some(monitored), false) = (self.monitored, self.is_paused) else {
            return;
        };
        let (flows, known) = (counted.saturating_sub(self.invisible), bridge.flow_count());
        self.excess = known as isize - flows as isize;
        let may_be_wiped = match &self.gap {
            _ if !monitored => 2 * flows < known,
            Some(gap) => {
                !gap.has_survivor(flows) && (self.excess != 0 || !gap.suspects().is_empty())
            }
            None => false,
        };
        self.needs_dump |= may_be_wiped || self.is_unsure && self.needs_read;
        if !self.needs_dump && !self.is_unsure {
            self.decide(monitored && self.excess == 0);
            self.gap = (monitored && self.excess > 0).then(Gap::default);
        }
    }

    fn take_dump(&mut self, ages: Ages, monitored: bool, bridge: View<'_>) {
        let gap = std::mem::replace(&mut self.gap, self.is_paused.then(Gap::default));
        let since = match (self.monitored.replace(monitored), gap) {
            (None, _) => Since::Connecting,
            (Some(false), _) => Since::LastDump,
            (Some(true), None) => Since::LastUpdate,
            (Some(true), Some(gap)) => {
                let suspects = gap.suspects();
                // The mirror keeps these flows until it has judged the dump.
                let drain = |it: &Sweep| self.open.drain(it.entries.clone()).count();
                Since::Gap {
                    reported: suspects.iter().rev().map(drain).sum(),
                    like_a_flush: suspects.iter().any(|it| it.is_by_table),
                }
            }
        };
        if matches!(since, Since::Gap { .. }) {
            // The switch may have added this itself, which only the verdict on the dump can tell.
            (self.open)
                .retain(|it| !matches!(it, Entry::Written(it) if is_default_normal(it.view())));
        }
        if std::mem::take(&mut self.is_unsure) {
            let wiped = self
                .open
                .iter()
                .rposition(|it| matches!(it, Entry::Wiped { .. }));
            let is_false = |it: &mut Entry| matches!(it, Entry::Written(it) if bridge.flow_at(it.view()).is_none());
            self.open
                .extract_if(wiped.unwrap_or(0).., is_false)
                .for_each(drop);
        }
        self.open.push(Entry::Dumped(Box::new(Dump {
            flows: bridge.copy_flows(),
            is_empty: (bridge.flows()).all(|it| !bridge.is_secure() && is_default_normal(it)),
            ages,
            since,
            may_follow_wipe: self.needs_dump || self.is_paused,
        })));
        if self.is_paused
            && let Some(default) = bridge.flows().find(|&it| is_default_normal(it))
        {
            self.echoes.insert(default.to_flow(), ());
        }
        self.invisible = self.last_count.saturating_sub(bridge.flow_count());
        self.excess = 0;
        self.needs_dump = false;
        self.decide(true);
    }

    fn decide(&mut self, is_exact: bool) {
        let (mut entries, _) = self.decided.take().unwrap_or_default();
        entries.extend(std::mem::take(&mut self.open));
        self.decided = Some((entries, is_exact));
        self.sweep = None;
        self.needs_read = self.is_paused;
    }

    fn seal(
        &mut self,
        started: Instant,
        flows: impl Iterator<Item = Entry>,
        found: Option<&Resources>,
        bridge: View<'_>,
    ) {
        let Some((mut entries, is_exact)) = self.decided.take() else {
            // The flags are as they were read, whatever is decided about the other entries.
            self.sweep = None;
            return self.open.extend(flows);
        };
        // With no monitor, only a dump tells a flush from an owner that deletes its groups.
        if self.monitored == Some(false)
            && !is_exact
            && found.is_some_and(|it| were_flushed(bridge.resources(), it))
        {
            self.needs_dump = true;
            return;
        }
        entries.extend(flows);
        entries.extend(found.cloned().map(Entry::Resources));
        self.needs_read |= found.is_none();
        let sealed = self.sealed.get_or_insert_default();
        sealed.entries.append(&mut entries);
        sealed.exact_at = is_exact.then_some(started).or(sealed.exact_at);
    }

    /// Makes sure that all entries so far will be sealed, even if there are none.
    pub(super) fn ask_for_read(&mut self) {
        self.needs_read |= self.sealed.is_none() || self.has_open_entries();
    }

    pub(super) fn has_open_entries(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether it takes another read to tell what should be restored.
    pub(super) fn is_undecided(&self) -> bool {
        self.needs_read || self.needs_dump
    }

    /// Whether that read must be a dump.
    pub(super) fn needs_dump(&self) -> bool {
        self.needs_dump
    }

    /// Whether the last count showed that our picture of the switch is wrong, but not by a wipe.
    pub(super) fn is_miscounted(&self) -> bool {
        self.excess != 0
    }

    /// Whether the open entries wait for a dump, as some may have a wider match than their flows.
    pub(super) fn is_unsure(&self) -> bool {
        self.is_unsure
    }

    pub(super) fn has_gap(&self) -> bool {
        self.gap.is_some()
    }

    pub(super) fn sealed(&self) -> Option<&Sealed> {
        self.sealed.as_ref()
    }

    pub(super) fn take_sealed(&mut self) -> Option<Sealed> {
        self.sealed.take()
    }

    /// Everything but the deletions that may have been the switch's exit. The next dump decides those.
    pub(super) fn take_at_disconnect(&mut self, bridge: View<'_>) -> Vec<Entry> {
        let this = std::mem::take(self);
        // An exit empties the tables in rising order, and may be cut off anywhere.
        let lowest_left = bridge.flows().map(|flow| flow.table()).min();
        let may_be_exit = |sweep: &Sweep| {
            let emptied = |table: u8| lowest_left.is_none_or(|lowest| table < lowest);
            this.gap.is_some() || sweep.table.is_some_and(emptied)
        };
        let suspect = this.gap.as_ref().and_then(|gap| gap.suspects().first());
        let sweeps = suspect
            .into_iter()
            .chain(this.sweep.iter().filter(|it| may_be_exit(it)));
        let unfinished = this.open.len().saturating_sub(this.batch.len);
        let first_doubtful = (sweeps.map(|it| it.entries.start)).fold(unfinished, usize::min);

        let mut entries = this.sealed.unwrap_or_default().entries;
        entries.extend(this.decided.unwrap_or_default().0);
        for (index, entry) in this.open.into_iter().enumerate() {
            match entry {
                // The writes cannot be trusted, and the deletions between them must not stand alone.
                Entry::Written(_) | Entry::Deleted(_) if this.is_unsure => {}
                Entry::Deleted(_) if index >= first_doubtful => {}
                Entry::Wiped { .. } => entries.push(Entry::Wiped { like_a_flush: true }),
                entry => entries.push(entry),
            }
        }
        entries
    }
}

fn deleted_table(entry: &Entry) -> Option<u8> {
    match entry {
        Entry::Deleted(flow) => Some(flow.view().table()),
        _ => None,
    }
}
