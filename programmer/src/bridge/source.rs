//! How desired state is derived from what happens on the switch.
//!
//! Most sources of flows, such as files and the overlay, need nothing from here: they submit scopes
//! through a `Programmer`. A [`Source`] is for one that has to watch the switch, and to have its
//! say before each plan is made. The bridge tells it what the switch did, and it answers in a
//! transaction, a [`Txn`].

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use hashbrown::HashSet;
use ofproto::message::RemovalReason;
use ofproto::{Cookie, Flow, FlowView};

use super::Reporter;
use super::actual::Actual;
use super::desired::{Desired, VersionId, Withheld};
use crate::model::{Contents, Error, Event, Forget, Resources, Status};
use crate::openflow::{Settings, SettingsQuery, Spellings, Unspelled};
use crate::store::{Checkpoint, SaveRequest};
use crate::vswitch::{BridgeRecord, PortMap};

/// Why a source cannot forget anything yet.
pub(crate) const NOT_SEEN: &str = "the guard has not seen the switch yet; start the switch, or stop the guard and delete the bridge's files in its state folder";

/// Names something that a source has added to the desired state, until it is removed.
pub(crate) type ItemId = VersionId;

/// A bridge that has a source starts by itself, and keeps reading the switch as the source asks. It
/// does not repair drift unasked: it passes each change on, and the source decides what it calls for.
pub(crate) trait Source: Debug + Send + Sync {
    /// Hears what the switch has said. `bridge` already shows a monitor update or a dump.
    fn observe(&mut self, observation: Observation<'_>, bridge: View<'_>, now: Instant);

    /// The ports are about to be replaced with these. The source may add names of its own.
    /// With `database_lost`, the row may be out of date.
    fn handle_ports(
        &mut self,
        ports: &mut PortMap,
        row: Option<&BridgeRecord>,
        datapath_id: u64,
        database_lost: bool,
        now: Instant,
    );

    /// May change the desired state. Returns whether there was any news to act on.
    fn update(&mut self, moment: Moment, transaction: &mut Txn<'_>, now: Instant) -> bool;

    fn readiness(&self, now: Instant) -> Readiness;

    /// What the source wants read from the switch. It is asked whenever the bridge is idle.
    fn poll_reads(&mut self, sync_due: bool, may_write: bool, now: Instant) -> Reads;

    /// When the source next has something to do, if nothing happens before.
    fn poll_timeout(&self, now: Instant) -> Option<Instant>;

    /// What the source wants kept on disk. While `syncing`, it must not spend time on many flows.
    fn poll_checkpoint(
        &mut self,
        request: SaveRequest,
        syncing: bool,
        bridge: View<'_>,
        now: Instant,
    ) -> Option<Checkpoint>;

    /// Drops some of what it remembers, at an operator's word. Returns how many items went.
    fn forget(
        &mut self,
        what: Forget,
        transaction: &mut Txn<'_>,
        now: Instant,
    ) -> Result<usize, Error>;

    /// Adds what the source knows to a status that covers only the desired state.
    fn amend_status(&self, status: &mut Status);
}

pub(crate) enum Observation<'a> {
    Connected,
    /// The updates have passed a limit, and the connection ends. None that is undecided may be used.
    Overrun,
    /// The switch has committed a bundle of ours, which wrote these flows.
    Committed(&'a mut dyn Iterator<Item = FlowView<'a>>),
    /// Another program added or changed a flow. The monitor shows neither its flags nor its importance.
    Written(FlowView<'a>),
    Deleted(FlowView<'a>, RemovalReason),
    /// The updates of one atomic change have all come.
    EndOfBatch,
    /// An update may be about another match than it says, which only a dump can tell.
    Unsure,
    /// Another program has changed a group or a meter. The next read shows how.
    ResourceChanged,
    StatusWanted,
    /// From now on the monitor holds back writes, and never reports the deletion of such a flow.
    MonitorPaused,
    /// The monitor has sent the flows that it held back.
    MonitorResumed,
    /// The switch has this many flows. Every read asks, after the resources and before any dump.
    Counted(usize),
    /// The last part of a dump has come. `monitored` says that a monitor follows on from it.
    Dumped {
        started: Instant,
        ages: Ages,
        monitored: bool,
    },
    /// A read that began at `started` has ended with the reply to its barrier.
    Read {
        started: Instant,
        single_flows: Vec<Flow>,
        /// There are none if they changed while they were read.
        resources: Option<&'a Resources>,
        settings: Option<&'a Settings>,
        spellings: Spellings,
        /// The flows whose spelling was asked for over a side connection that has failed.
        unanswered: Unspelled,
    },
}

/// What a dump has shown beside the flows. A reply that is read late makes each time too late.
#[derive(Debug, Default)]
pub(crate) struct Ages {
    pub(crate) bridge_created: Option<Instant>,
    /// When the oldest and the newest flow were added.
    pub(crate) added: Option<(Instant, Instant)>,
    /// The key hashes of the flows that were added since [`Reads::ages_since`].
    pub(crate) rewritten: HashSet<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Ready,
    /// The desired state is right, but no sync may start yet.
    Waiting,
    /// The source has yet to find out what is desired, so the status has to wait as well.
    Undecided,
}

/// When a source may change the desired state. No plan is being carried out at any of these.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Moment {
    /// The ports are known, and a plan may be made next. A change sets off a sync.
    Idle,
    /// A sync has done what it could.
    Synced,
    Disconnected,
}

#[derive(Debug, Default)]
pub(crate) struct Reads {
    pub(crate) dump: bool,
    /// Any read counts the flows, and gives the groups and meters as far as the switch has told.
    pub(crate) count: bool,
    /// Whether to list those again.
    pub(crate) resources: bool,
    pub(crate) settings: SettingsQuery,
    pub(crate) unspelled: Unspelled,
    pub(crate) single_flows: Vec<Flow>,
    /// If there is a dump, it should tell what has happened since this time.
    pub(crate) ages_since: Option<Instant>,
}

/// What a source may know of the bridge.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    desired: &'a Desired,
    actual: &'a Actual,
}

impl<'a> View<'a> {
    pub(super) fn new(desired: &'a Desired, actual: &'a Actual) -> Self {
        Self { desired, actual }
    }

    /// The map is empty until the ports are known.
    pub(crate) fn ports(self) -> &'a PortMap {
        static NONE: LazyLock<PortMap> = LazyLock::new(PortMap::default);
        self.desired.ports().map_or(&NONE, |ports| ports)
    }

    pub(crate) fn is_secure(self) -> bool {
        self.actual.is_secure()
    }

    /// How many flows the switch has.
    pub(crate) fn flow_count(self) -> usize {
        self.actual.flows().in_place() + self.actual.flows().unmatched().len()
    }

    pub(crate) fn flows(self) -> impl Iterator<Item = FlowView<'a>> {
        self.actual.flows().all(self.desired.keys())
    }

    /// The switch's flows, at little cost in memory.
    pub(crate) fn copy_flows(self) -> Vec<Flow> {
        let mut flows = Vec::with_capacity(self.flow_count());
        flows.extend(self.actual.flows().copies(self.desired.keys()));
        flows
    }

    /// A copy of `flow`, which shares its bytes if the switch is known to hold it.
    pub(crate) fn copy_flow(self, flow: FlowView<'_>) -> Flow {
        let known = self.actual.flows().unmatched().get_stored(flow);
        (known.filter(|it| it.view() == flow)).map_or_else(|| flow.to_flow(), Flow::clone)
    }

    pub(crate) fn flow_at(self, key: FlowView<'_>) -> Option<FlowView<'a>> {
        self.actual.flows().get(self.desired.keys(), key)
    }

    /// Whether a flow is desired under this key, and the switch has it.
    pub(crate) fn is_in_place(self, key: FlowView<'_>) -> bool {
        (self.actual.flows().in_place_at(self.desired.keys(), key)).is_some()
    }

    pub(crate) fn resources(self) -> &'a Resources {
        self.actual.resources()
    }

    /// Sorts meters in the order in which they were made.
    pub(crate) fn meter_rank(self, id: u32) -> u64 {
        self.actual.meter_order().rank(id)
    }

    /// An item, with the port numbers that are known.
    pub(crate) fn item(self, id: ItemId) -> &'a Contents {
        &self.desired.keys().versions().get(id).contents
    }

    /// The item that has a flow with this key.
    pub(crate) fn item_at(self, key: FlowView<'_>) -> Option<ItemId> {
        let keys = self.desired.keys();
        Some(keys.leader(keys.find(key)?).version)
    }

    /// The item of each flow that is in place, and whether that flow has all of its outputs.
    pub(crate) fn installed(self) -> impl Iterator<Item = (ItemId, bool)> {
        let (keys, flows) = (self.desired.keys(), self.actual.flows());
        let leaders = (keys.ids().filter(|&id| flows.is_in_place(id))).map(|id| keys.leader(id));
        leaders.map(|at| (at.version, keys.versions().is_whole(at)))
    }

    /// Whether a desired flow has this cookie.
    pub(crate) fn uses_cookie(self, cookie: Cookie) -> bool {
        self.desired.uses_cookie(cookie)
    }

    /// Whether the next sync will delete or replace this flow, if it is on the switch.
    pub(crate) fn is_retired(self, flow: FlowView<'_>) -> bool {
        self.desired.retired().has_flow(flow)
    }
}

/// A source's transaction. The source sees its own changes at once, and they reach the switch
/// together, in the next bundle. What the switch refuses is held, and not taken back.
pub(crate) struct Txn<'a> {
    desired: &'a mut Desired,
    actual: &'a mut Actual,
    reporter: &'a mut Reporter,
    has_changes: bool,
}

impl<'a> Txn<'a> {
    pub(super) fn new(
        desired: &'a mut Desired,
        actual: &'a mut Actual,
        reporter: &'a mut Reporter,
    ) -> Option<Self> {
        desired.ports()?;
        Some(Self {
            desired,
            actual,
            reporter,
            has_changes: false,
        })
    }

    pub(super) fn has_changes(&self) -> bool {
        self.has_changes
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::new(self.desired, self.actual)
    }

    /// Desires `contents`. Reports give `place` as where they came from.
    pub(crate) fn add(&mut self, place: Arc<str>, contents: Contents) -> ItemId {
        self.has_changes = true;
        (self.desired).add_item(place, contents, self.actual.flows_mut())
    }

    /// Makes room for this many items of one flow each.
    pub(crate) fn reserve(&mut self, items: usize) {
        self.desired.reserve_items(items);
    }

    /// Makes room for this many flows that stay on the switch when their items go.
    pub(crate) fn reserve_removed(&mut self, flows: usize) {
        self.actual.flows_mut().unmatched_mut().reserve(flows);
    }

    /// Frees the room of the items that have gone.
    pub(crate) fn shrink_to_fit(&mut self) {
        self.desired.shrink_to_fit();
    }

    /// Stops desiring an item, and leaves the switch as it is.
    pub(crate) fn remove(&mut self, id: ItemId) -> Contents {
        self.has_changes = true;
        self.desired.remove_item(id, self.actual.flows_mut())
    }

    /// Has a flow deleted from the switch.
    pub(crate) fn delete(&mut self, flow: Flow) {
        self.has_changes = true;
        self.retire(flow);
    }

    /// Lets any later sync delete or replace a flow, without setting one off.
    pub(crate) fn retire(&mut self, flow: Flow) {
        (self.desired.retired_mut()).add_flow(flow, self.actual.flows_mut());
    }

    /// Takes back a [`Self::delete`] or a [`Self::retire`].
    pub(crate) fn keep(&mut self, key: FlowView<'_>) {
        self.desired.retired_mut().remove_flow(key);
    }

    /// Says that the switch's copy of an item is ours, to be replaced when the item's ports change.
    /// Returns whether that is news.
    pub(crate) fn mark_installed(&mut self, id: ItemId) -> bool {
        self.desired.mark_item_sent(id)
    }

    /// Has these items held back, in place of those that were before.
    pub(crate) fn withhold(&mut self, withheld: Withheld) {
        self.has_changes |= *self.desired.withheld() != withheld;
        self.desired.set_withheld(withheld, self.actual.flows_mut());
    }

    /// Has this meter restored after those that are known, unless it is one of them.
    pub(crate) fn expect_meter(&mut self, id: u32) {
        self.actual.meter_order_mut().note_expected(id);
    }

    /// Sets off a sync, although what is desired may be as it was.
    pub(crate) fn request_sync(&mut self) {
        self.has_changes = true;
    }

    pub(crate) fn emit(&mut self, event: Event) {
        self.reporter.send(event);
    }
}
