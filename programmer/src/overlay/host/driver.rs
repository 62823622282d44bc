//! Brings the host to its layout, whenever that or the switch's database changes.

use std::collections::BTreeSet;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ofproto::Flow;
use ovsdb_proto::TransactError;
use tokio::sync::watch;
use tracing::{info, warn};

use super::flows::Pipeline;
use super::members::Members;
use super::record::Record;
use super::wiring::{Edits, Wiring, wire};
use super::{Layout, Order, Published, Publisher, Site, edits};
use crate::io::database::Vswitch;
use crate::io::sleep_until;
use crate::model::Backoff;
use crate::overlay::{Network, fleet};
use crate::vswitch::{BridgeRecord, Inventory};
use crate::{Error, Report};

const SCOPE: &str = "[host]";
/// How often to look at the underlay's MTU.
const MTU_INTERVAL: Duration = Duration::from_secs(5);
/// The integration bridge does not wait longer than this for the fdb.
const FDB_PATIENCE: Duration = Duration::from_secs(1);
const USUAL_MTU: u16 = 1500;
/// The least that Linux allows on an Ethernet device.
const LEAST_MTU: u16 = 68;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// So many edits in a row mean that another program undoes them, and each further one waits.
const MOST_EDITS_AT_ONCE: u32 = 20;
const MOST_CHANGES_KEPT: usize = 10_000;

type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;
/// The changes that an edit has made.
type Written = Result<Vec<String>, TransactError>;

/// How far the driver has got.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    /// The number of the order that it has looked at last.
    pub(super) serial: u64,
    pub(super) has_tunnel_bridge: bool,
    /// Whether the bridges are ready, or as ready as they can be made.
    pub(super) is_wired: bool,
    /// Whether the integration bridge has answered its last flows.
    pub(super) is_programmed: bool,
    pub(super) obstacles: Vec<String>,
    pub(super) bad_ports: Vec<String>,
    /// The changes that are yet to be made, and those that have been, up to a limit.
    pub(super) due: Vec<String>,
    done: Arc<Vec<String>>,
    pub(super) publisher: Option<Publisher>,
}

impl Progress {
    pub(super) fn changes(&self) -> Vec<String> {
        [&self.done[..], &self.due].concat()
    }
}

pub(super) struct Driver {
    site: Site,
    vswitch: Vswitch,
    report: watch::Sender<Progress>,
    layout: Option<Arc<Layout>>,
    members: Members,
    publisher: Option<(Publisher, watch::Receiver<Published>)>,
    /// The flows that the integration bridge was last given, and its answer while that is awaited.
    flows: Vec<Flow>,
    answer: Option<Pending<Result<Arc<Report>, Error>>>,
    /// Until when the first flows wait to hear which MACs have moved away.
    first_flows_at: Option<Instant>,
    /// The underlay's MTU if it is known, and when to look again.
    underlay: (Option<u16>, Instant),
    /// Why the last edit failed.
    refusal: Option<String>,
    retry_at: Option<Instant>,
    backoff: Backoff,
    edits_in_a_row: u32,
    done: Arc<Vec<String>>,
    logged: BTreeSet<String>,
}

impl Driver {
    pub(super) fn new(site: Site, vswitch: Vswitch, report: watch::Sender<Progress>) -> Self {
        Self {
            site,
            vswitch,
            report,
            layout: None,
            members: Members::default(),
            publisher: None,
            flows: Vec::new(),
            answer: None,
            first_flows_at: None,
            underlay: (None, Instant::now()),
            refusal: None,
            retry_at: None,
            backoff: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            edits_in_a_row: 0,
            done: Arc::default(),
            logged: BTreeSet::new(),
        }
    }

    pub(super) async fn run(mut self, mut orders: watch::Receiver<Option<Order>>) -> Option<()> {
        let (mut database, mut paused) = (self.vswitch.watch(), self.site.paused.clone());
        // The flows keep following the ports while an edit is on its way.
        let mut writing: Option<Pending<Written>> = None;
        loop {
            let order = orders.borrow_and_update().clone();
            let inventory = database.borrow_and_update().inventory.clone();
            let is_paused = *paused.borrow_and_update();
            let mut wake_at = None;
            if let Some((order, inventory)) = order.zip(inventory) {
                self.retry_at.take_if(|it| *it <= Instant::now());
                let edits = self.review(&order, &inventory, is_paused, writing.is_some());
                let may_write = !is_paused && !self.site.observes && self.retry_at.is_none();
                if edits.transaction.is_empty() {
                    self.refusal = None;
                    self.edits_in_a_row = 0;
                    self.backoff.reset();
                } else if may_write && writing.is_none() {
                    let vswitch = self.vswitch.clone();
                    writing = Some(Box::pin(async move {
                        let written = vswitch.transact(edits.transaction).await;
                        written.map(|_| edits.changes)
                    }));
                }
                let times = [self.retry_at, self.first_flows_at, Some(self.underlay.1)];
                wake_at = times.into_iter().flatten().min();
            }
            tokio::select! {
                changed = orders.changed() => changed.ok()?,
                changed = database.changed() => changed.ok()?,
                Ok(()) = paused.changed() => {}
                () = outcome_changed(&mut self.publisher) => {}
                answer = finish(&mut self.answer) => self.note_answer(answer),
                written = finish(&mut writing) => self.note_written(written),
                () = sleep_until(wake_at) => {}
            }
        }
    }

    /// Hands over the flows and the offer, reports, and returns what the database needs.
    fn review(
        &mut self,
        order: &Order,
        inventory: &Inventory,
        is_paused: bool,
        is_writing: bool,
    ) -> Edits {
        let layout = &order.layout;
        self.adopt(layout);
        self.measure_underlay(layout);
        let mut edits = Edits::default();
        let mut wiring = wire(inventory, &self.site, layout, &mut edits);
        if let Some(next) = &order.proposed
            && next.overlay.patch_port != layout.overlay.patch_port
            && edits.transaction.is_empty()
        {
            wiring.awaits_switch |= wire(inventory, &self.site, next, &mut edits).awaits_switch;
        }
        let needs_wiring = !edits.transaction.is_empty();

        let absent = BridgeRecord::default();
        let found = inventory.bridge(layout.bridge());
        let (bridge, record) = (found.unwrap_or(&absent), Record::of(found));
        self.members = (self.members).read_again(bridge, &wiring.patch_name, layout, fleet::now());
        let has_vlan = |network: Network| order.is_in_force || !record.contradicts(network);
        let is_open = |network: Network| has_vlan(network) && !order.gives_away(network);
        if found.is_some() {
            let settled = layout.networks.iter().filter(|it| has_vlan(*it.1));
            let sized = settled.map(|(name, &it)| (name, it, self.mtu(it, layout, &record)));
            let next = record.with(sized, &order.switches);
            edits::correct(bridge, &self.members.all, [&record, &next], &mut edits);
        }
        let published = self.publisher.as_mut().map(|it| it.1.borrow_and_update());
        let has_heard = published.as_ref().is_none_or(|it| it.is_settled());
        (self.first_flows_at).take_if(|it| has_heard || *it <= Instant::now());
        let (lost, conflicts) = published
            .map(|it| (it.lost.clone(), it.conflicts.clone()))
            .unwrap_or_default();
        let pipeline = Pipeline {
            cookie: self.site.cookie,
            members: &self.members,
            patch: wiring.patch.as_deref(),
            lost: &lost,
            is_open: &is_open,
        };
        let programmed = pipeline
            .flows()
            .and_then(|flows| self.program(order, flows));
        wiring
            .obstacles
            .extend(programmed.err().map(|it| it.to_string()));
        if let Some((publisher, _)) = &self.publisher
            && !is_paused
        {
            publisher.offer(
                self.members
                    .offer([layout].into_iter().chain(&order.proposed)),
            );
        }

        let is_stuck = self.site.observes || self.refusal.is_some();
        let is_answered = self.answer.is_none() && self.first_flows_at.is_none();
        let is_closing = !is_answered && !layout.networks.values().all(|&it| is_open(it));
        let is_numbered = self
            .members
            .all
            .iter()
            .all(|it| it.interface.ofport.is_some());
        let progress = Progress {
            serial: order.serial,
            has_tunnel_bridge: inventory.bridge(&self.site.tunnel_bridge).is_some(),
            is_wired: is_stuck || !(needs_wiring || wiring.awaits_switch || is_closing),
            is_programmed: (is_stuck || edits.transaction.is_empty() && !is_writing)
                && (found.is_none() || is_answered && is_numbered),
            bad_ports: [&self.members.faults[..], &conflicts].concat(),
            due: [&edits.changes[..], &edits.later].concat(),
            done: self.done.clone(),
            publisher: self.publisher.as_ref().map(|it| it.0.clone()),
            obstacles: Vec::new(),
        };
        self.tell(progress, wiring);
        edits
    }

    /// Takes up a new layout. It gets a new publisher if its servers or its address differ.
    fn adopt(&mut self, layout: &Arc<Layout>) {
        let earlier = self.layout.replace(layout.clone());
        if earlier.as_ref().is_some_and(|it| Arc::ptr_eq(it, layout)) {
            return;
        }
        if earlier.is_none() {
            self.first_flows_at = Some(Instant::now() + FDB_PATIENCE);
        }
        // The bridge may have another programmer now.
        self.flows.clear();
        self.underlay.1 = Instant::now();
        let (servers, host) = (&layout.servers, layout.overlay.local_ip);
        if earlier.is_none_or(|it| (&it.servers, it.overlay.local_ip) != (servers, host)) {
            self.publisher = (!servers.is_empty()).then(|| {
                let (publisher, work) = Publisher::new(servers.clone(), host, self.site.observes);
                tokio::spawn(work);
                let outcome = publisher.outcome();
                (publisher, outcome)
            });
        }
    }

    /// The loopback device has an MTU beyond 16 bits, and says nothing of the underlay's.
    fn measure_underlay(&mut self, layout: &Layout) {
        if self.underlay.1 <= Instant::now() {
            let measure = || {
                getifs::get_ip_mtu(layout.overlay.local_ip)
                    .ok()?
                    .try_into()
                    .ok()
            };
            self.underlay = (
                layout.host.underlay_mtu.or_else(measure),
                Instant::now() + MTU_INTERVAL,
            );
        }
    }

    /// While no device has our address, a network keeps the MTU that it had.
    fn mtu(&self, network: Network, layout: &Layout, record: &Record) -> u16 {
        let overhead = (layout.overlay.tunnels).overhead(network.kind, layout.overlay.local_ip);
        let inner = |outer: u16| outer.saturating_sub(overhead).max(LEAST_MTU);
        (self.underlay.0.map(inner).or(record.mtu(network))).unwrap_or(inner(USUAL_MTU))
    }

    fn program(&mut self, order: &Order, flows: Vec<Flow>) -> Result<(), Error> {
        if flows != self.flows && self.first_flows_at.is_none() {
            let mut transaction = order.integration.transaction();
            transaction.hold_refused().replace(SCOPE, flows.clone());
            self.answer = Some(Box::pin(transaction.submit()?.settled()));
            self.flows = flows;
            order.integration.start();
        }
        Ok(())
    }

    fn note_answer(&mut self, answer: Result<Arc<Report>, Error>) {
        if let Some((report, layout)) = answer
            .ok()
            .filter(|it| it.has_changes())
            .zip(self.layout.as_ref())
        {
            let change = format!("~ flows of {}: {report}", layout.bridge().escape_debug());
            self.note_done([change]);
        }
    }

    fn note_written(&mut self, written: Written) {
        self.edits_in_a_row += 1;
        if written.is_err() || self.edits_in_a_row > MOST_EDITS_AT_ONCE {
            self.retry_at = Some(Instant::now() + self.backoff.next_delay());
        }
        match written {
            Ok(changes) => {
                self.refusal = None;
                for change in &changes {
                    info!(bridge = self.site.tunnel_bridge, "host: {change}");
                }
                self.note_done(changes);
            }
            // The first failure may be a race, or a lost connection.
            Err(error) if self.edits_in_a_row > 1 => {
                self.refusal = Some(format!("the switch's database refuses a change: {error}"));
            }
            Err(_) => {}
        }
    }

    fn note_done(&mut self, changes: impl IntoIterator<Item = String>) {
        let room = MOST_CHANGES_KEPT.saturating_sub(self.done.len());
        if room > 0 {
            Arc::make_mut(&mut self.done).extend(changes.into_iter().take(room));
        }
    }

    /// Logs what is news.
    fn tell(&mut self, mut progress: Progress, wiring: Wiring) {
        progress.obstacles = self
            .refusal
            .iter()
            .cloned()
            .chain(wiring.obstacles)
            .collect();
        let unknown_mtu = self.underlay.0.is_none().then(|| {
            "no device but the loopback has local_ip, so the underlay's MTU is not known; \
             set underlay_mtu in [host] if it is not 1500"
                .to_owned()
        });
        let mut warnings =
            BTreeSet::from_iter(progress.bad_ports.iter().cloned().chain(unknown_mtu));
        // The switch needs a moment to make a new bridge, so only a status says that it has not.
        if !wiring.awaits_switch {
            warnings.extend(progress.obstacles.iter().cloned());
        }
        for warning in warnings.difference(&self.logged) {
            warn!(bridge = self.site.tunnel_bridge, "{warning}");
        }
        self.logged = warnings;
        self.report.send_replace(progress);
    }
}

/// Waits for ever if there is no work. Cancelling it loses nothing.
async fn finish<T>(slot: &mut Option<Pending<T>>) -> T {
    let Some(work) = slot else {
        return pending().await;
    };
    let result = work.await;
    *slot = None;
    result
}

async fn outcome_changed(publisher: &mut Option<(Publisher, watch::Receiver<Published>)>) {
    if let Some((_, outcome)) = publisher
        && outcome.changed().await.is_ok()
    {
        return;
    }
    pending().await
}
