//! What happens in one run.

use std::fmt;

use super::rules::{Port, Rule, Scope};

#[derive(Clone, Debug)]
pub(super) struct Script {
    pub(super) setup: Setup,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub(super) owner: Owner,
    pub(super) monitor: Monitor,
    /// Without it, port numbers come from OpenFlow.
    pub(super) database: bool,
    /// Audits mend what the monitor missed, and so would hide that it did.
    pub(super) audits: bool,
    /// Seeds the order of deliveries, and where reads are split. Zero keeps them plain.
    pub(super) jitter: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Cookie,
    Exclusive,
    OwnFlows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Monitor {
    On,
    TurnedOff,
    /// As before Open vSwitch 3.0.
    Lacking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    Switch,
    Database,
}

/// Something that can stand still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    To(Link),
    From(Link),
    /// ovs-vswitchd acting on the database.
    Reconfiguration,
}

/// A kind of message to the switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Point {
    Dump,
    MeterMod,
    Open,
    Member,
    Barrier,
    Commit,
    Discard,
}

/// Times are in milliseconds.
#[derive(Clone, Debug)]
pub(super) enum Step {
    /// One transaction, all or nothing.
    Submit(Vec<Scope>),
    /// Makes this many deliveries.
    Pump(u8),
    /// Delivers until the switch is about to read such a message.
    PumpTo(Point),
    Wait(u32),
    /// Time passes while the programmer's process stands still.
    Freeze(u32),
    Stall(Lane, u32),
    /// What was written and not yet read is lost.
    Cut(Link),
    /// What was written still reaches the server, but no answer comes back.
    CutAfterWriting(Link),
    /// A new process takes over, with the last accepted state.
    Crash,
    Outside(Event),
    /// Flips these bits in the next message from the server, at this offset.
    Corrupt(Link, u16, u8),
    /// Ends every fault, and demands convergence.
    Settle,
}

/// What befalls Open vSwitch.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    /// A second writer adds a flow under a cookie of its own.
    WriteForeign(Rule),
    /// It adds one under our cookie.
    WriteOurs(Rule),
    Delete(Rule),
    WriteGroup(u32),
    DeleteGroup(u32),
    DeleteMeter(u32),
    /// Flows, groups and meters go, and connections stay.
    Flush,
    RestartSwitch,
    RestartDatabase,
    PauseMonitor,
    ResumeMonitor,
    ExpireBundle,
    /// Sets the flow limit of [`SMALL_TABLE`](super::rules::SMALL_TABLE).
    Limit(Option<u8>),
    /// Gives a port this number. A port that has it gets the other's old one.
    Plug(Port, u16),
    Unplug(Port),
    /// The port stays in the database, with number -1.
    Break(Port),
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.setup)?;
        (self.steps.iter()).try_for_each(|step| writeln!(f, "    {step:?},"))
    }
}
