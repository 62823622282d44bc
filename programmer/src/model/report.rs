//! What a sync did, or would do.

use std::fmt;
use std::time::Duration;

use getset::{CopyGetters, Getters};

use super::Place;

/// The kind of thing that a change is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// A port.
    Port,
    /// A mapping from a Geneve option to a `tun_metadata` field.
    TlvMapping,
    /// A meter.
    Meter,
    /// A group.
    Group,
    /// A flow.
    Flow,
    /// A port's configuration, the fragment mode or a table's name, which a guard restores.
    Setting,
    /// The bridge itself.
    Bridge,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Port => "port",
            Self::TlvMapping => "TLV mapping",
            Self::Meter => "meter",
            Self::Group => "group",
            Self::Flow => "flow",
            Self::Setting => "setting",
            Self::Bridge => "bridge",
        })
    }
}

/// What set off a sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The first connection.
    Start,
    /// A later connection.
    Reconnect,
    /// The caller changed the desired state.
    Revision,
    /// The flow monitor reported another program's change, or a flush.
    Drift,
    /// A port that the desired state uses came, went or changed its number.
    PortChange,
    /// The periodic comparison with the switch.
    Audit,
}

impl Cause {
    /// Its name for logs and metrics, such as `port_change`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Reconnect => "reconnect",
            Self::Revision => "revision",
            Self::Drift => "drift",
            Self::PortChange => "port_change",
            Self::Audit => "audit",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One difference between the switch and the desired state, in ovs-ofctl's syntax.
///
/// It prints as a line of a diff, starting with `+`, `-` or `~`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub(crate) subject: Subject,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
    pub(crate) place: Option<Place>,
}

impl Change {
    /// What changes.
    pub fn subject(&self) -> Subject {
        self.subject
    }

    /// What the switch held, unless this is an addition.
    pub fn before(&self) -> Option<&str> {
        self.before.as_deref()
    }

    /// What is desired, unless this is a deletion.
    pub fn after(&self) -> Option<&str> {
        self.after.as_deref()
    }

    /// Where it is desired, unless this is a deletion.
    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.before(), self.after()) {
            (Some(_), Some(after)) => write!(f, "~ {after}"),
            (None, Some(after)) => write!(f, "+ {after}"),
            (before, None) => write!(f, "- {}", before.unwrap_or_default()),
        }
    }
}

/// Why something is not on the switch as desired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HoldKind {
    /// It names a port that is absent or has no number, or has the old number of one in a register.
    AbsentPort,
    /// It is installed, but without its outputs to absent ports.
    OutputLeftOut,
    /// Another owner, or another desired flow, has its place.
    Conflict,
    /// It needs a group or a meter that is held.
    Dependency,
    /// The switch refuses it, or the versions of OpenFlow within reach cannot write it.
    Refused,
    /// It uses a name that no table has, or that several have.
    AbsentTable,
    /// A guard cannot read it, and so cannot restore it.
    Unguarded,
}

/// Something desired that is held back, wholly or in part. It mends itself when it can.
#[derive(Clone, Debug, PartialEq, Eq, CopyGetters, Getters)]
pub struct Held {
    /// What is held.
    #[getset(get_copy = "pub")]
    pub(crate) subject: Subject,
    /// The kind of reason.
    #[getset(get_copy = "pub")]
    pub(crate) kind: HoldKind,
    /// Where it is desired.
    #[getset(get = "pub")]
    pub(crate) place: Place,
    pub(crate) text: String,
    pub(crate) reason: String,
}

impl Held {
    pub(crate) fn refused(
        subject: Subject,
        place: Place,
        it: impl ToString,
        reason: String,
    ) -> Self {
        Self {
            subject,
            kind: HoldKind::Refused,
            place,
            text: it.to_string(),
            reason,
        }
    }

    /// It, in ovs-ofctl's syntax.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The reason, as a phrase.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.reason)
    }
}

/// How many flows, groups, meters and TLV mappings a sync found in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) added: usize,
    pub(crate) modified: usize,
    pub(crate) deleted: usize,
    pub(crate) unchanged: usize,
    pub(crate) held: usize,
    pub(crate) spared: usize,
    pub(crate) ports_added: usize,
    pub(crate) ports_modified: usize,
    pub(crate) ports_deleted: usize,
}

/// The outcome of one sync. It prints as a one-line total.
///
/// The counts cover flows, groups, meters and TLV mappings, with ports apart. They are always whole;
/// the lists stop at [`Builder::report_limit`](crate::Builder::report_limit).
#[derive(Clone, Debug, PartialEq, Eq, CopyGetters)]
pub struct Report {
    /// What set off the sync.
    #[getset(get_copy = "pub")]
    pub(crate) cause: Cause,
    /// The time from that cause to the switch's confirmation.
    #[getset(get_copy = "pub")]
    pub(crate) duration: Duration,
    /// How many flows the bridge has that are not ours, and so were left alone.
    #[getset(get_copy = "pub")]
    pub(crate) other_flows: usize,
    pub(crate) counts: Counts,
    pub(crate) changes: Vec<Change>,
    pub(crate) holds: Vec<Held>,
}

impl Report {
    /// How many were missing.
    pub fn added(&self) -> usize {
        self.counts.added
    }

    /// How many were there but differed.
    pub fn modified(&self) -> usize {
        self.counts.modified
    }

    /// How many were ours and not desired.
    pub fn deleted(&self) -> usize {
        self.counts.deleted
    }

    /// How many were already as desired.
    pub fn unchanged(&self) -> usize {
        self.counts.unchanged
    }

    /// How many are held back, wholly or in part.
    pub fn held(&self) -> usize {
        self.counts.held
    }

    /// How many deletions a safety limit put off.
    pub fn spared(&self) -> usize {
        self.counts.spared
    }

    /// How many ports were created. A new bridge counts as one, for its own port.
    pub fn ports_added(&self) -> usize {
        self.counts.ports_added
    }

    /// How many ports of ours were put right.
    pub fn ports_modified(&self) -> usize {
        self.counts.ports_modified
    }

    /// How many ports of ours were deleted.
    pub fn ports_deleted(&self) -> usize {
        self.counts.ports_deleted
    }

    /// How many changes there were, ports included.
    pub fn change_count(&self) -> usize {
        self.added() + self.modified() + self.deleted() + self.ports_changed()
    }

    /// How many ports were created, put right or deleted.
    pub fn ports_changed(&self) -> usize {
        self.ports_added() + self.ports_modified() + self.ports_deleted()
    }

    /// Whether anything was added, modified or deleted.
    pub fn has_changes(&self) -> bool {
        self.change_count() > 0
    }

    /// The changes.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// What is held back, and why.
    pub fn holds(&self) -> &[Held] {
        &self.holds
    }

    /// Counts the changes to ports, and lists them ahead of the rest.
    pub(crate) fn with_ports(mut self, mut ports: Vec<Change>, limit: usize) -> Self {
        for change in &ports {
            *match (change.before(), change.after()) {
                (None, _) => &mut self.counts.ports_added,
                (_, None) => &mut self.counts.ports_deleted,
                _ => &mut self.counts.ports_modified,
            } += 1;
        }
        ports.append(&mut self.changes);
        ports.truncate(limit);
        Self {
            changes: ports,
            ..self
        }
    }

    /// Adds the sync that checked and finished this one.
    pub(crate) fn followed_by(mut self, next: Self) -> Self {
        self.counts.added += next.added();
        self.counts.modified += next.modified();
        self.counts.deleted += next.deleted();
        self.counts.held = next.held();
        self.counts.spared = next.spared();
        self.changes.extend(next.changes);
        Self {
            duration: self.duration + next.duration,
            holds: next.holds,
            other_flows: next.other_flows,
            ..self
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts {
            added,
            modified,
            deleted,
            unchanged,
            held,
            spared,
            ..
        } = self.counts;
        write!(
            f,
            "{added} added, {modified} modified, {deleted} deleted, {unchanged} unchanged, {held} held"
        )?;
        if spared > 0 {
            write!(f, ", {spared} spared from deletion")?;
        }
        let (added, modified, deleted) = (
            self.ports_added(),
            self.ports_modified(),
            self.ports_deleted(),
        );
        if added + modified + deleted > 0 {
            write!(
                f,
                "; ports: {added} added, {modified} modified, {deleted} deleted"
            )?;
        }
        Ok(())
    }
}
