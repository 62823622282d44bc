//! What happens in one run.

use std::fmt;

use super::rules::{Port, Rule, Scope};

/// What a random script draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Transactions, a second writer and faults.
    Plain,
    /// The same, and bits flipped in what the servers send.
    Corrupting,
    /// As a plain one, with TLV mappings, timeouts, `learn`, deletion limits, a small socket and
    /// the caller's requests.
    Extended,
    /// A guard, and the owner whose flows it remembers.
    Guard,
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Plain, Self::Corrupting, Self::Extended, Self::Guard];
}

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
    pub(super) mode: Mode,
    /// Such a bridge gives itself a NORMAL flow whenever it loses its flows.
    pub(super) standalone: bool,
    /// The socket holds only a few messages. Then the product cannot write, the switch stops
    /// reading while its replies pile up, and a backlog pauses the monitor.
    pub(super) small_socket: bool,
    /// Whether reports list every change and hold, which is slow, or only the first.
    pub(super) full_reports: bool,
}

impl Setup {
    pub(super) fn is_guard(self) -> bool {
        self.owner == Owner::Guarded
    }

    pub(super) fn max_deletes(self) -> Option<usize> {
        match self.mode {
            Mode::MaxDeletes(limit) => Some(limit.into()),
            _ => None,
        }
    }
}

/// The caller's settings that change what the product may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Usual,
    Observe,
    MaxDeletes(u8),
    /// Without `allow_empty`.
    NeverEmpty,
    /// A guard that skips a table, expires unconfirmed flows and soon finds its snapshot too old.
    Forgetful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Cookie,
    Exclusive,
    OwnFlows,
    /// Another program owns the flows, and the product guards them.
    Guarded,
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
    /// A change to a meter or a TLV mapping, neither of which can be bundled.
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
    Ask(Request),
    /// The owner of a guarded bridge changes it.
    ByOwner(OwnerStep),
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
    /// The same, but a guard first saves what it knows.
    Restart,
    Outside(Event),
    /// Flips these bits in the next message from the server, at this offset.
    Corrupt(Link, u16, u8),
    /// Ends every fault, and demands convergence.
    Settle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Status,
    Dump,
    Pause,
    Resume,
}

/// A last `u8` says which start of the owner writes the flows, and so gives their cookie.
#[derive(Clone, Debug)]
pub(super) enum OwnerStep {
    Write(Rule, u8),
    /// Writes the flows one by one.
    WriteAll(Vec<Scope>, u8),
    /// Deletes every flow and writes these, in one bundle.
    Replace(Scope, u8),
    /// Gives a flow new actions, and leaves its cookie.
    Modify(Rule),
    Delete(Rule),
    /// Deletes the flows that have a cookie.
    Sweep(u8),
    /// A bare `del-flows`.
    DeleteAll,
    WriteGroup(u32, Option<Port>),
    WriteMeter(u32, u8),
}

/// What befalls Open vSwitch.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    /// A second writer adds a flow under a cookie of its own.
    WriteForeign(Rule),
    /// It adds one under our cookie.
    WriteOurs(Rule),
    /// It gives a flow new actions, which may be those that it has.
    Modify(Rule),
    Delete(Rule),
    WriteGroup(u32),
    DeleteGroup(u32),
    DeleteMeter(u32),
    DeleteMapping(u16),
    /// A packet with this value in a register meets a `learn` action, if the bridge has one.
    Learn(u8),
    /// Packets restart every idle timeout.
    Traffic,
    /// The flows whose time is up go. The world does this by itself.
    ExpireFlows,
    /// A bond rewrites its flow in the hidden table.
    RebalanceBond,
    /// Flows, groups and meters go, and connections stay.
    Flush,
    RestartSwitch,
    /// A restart after a clean exit, at which the monitor reports that every flow is deleted.
    ExitSwitch,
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
