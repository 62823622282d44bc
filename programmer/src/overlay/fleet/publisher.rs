//! Keeps one host's rows in a fleet's database.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ovsdb_proto::{Condition, Replica, TableMonitor};
use tokio::sync::watch;
use tracing::{debug, warn};

use super::attempts::Attempts;
use super::publication::{Offer, Planner, Publication, Station, locators_of, stations};
use super::stamp::{self, Stamp};
use super::vtep::{self, LOCATOR_SETS, LOCATORS, MULTICAST, SWITCHES, UNICAST};
use crate::Remote;
use crate::database::{Client, Status};
use crate::io::database::bounded_session;
use crate::io::sleep_until;

/// A claim is new for this many milliseconds.
const NEW_FOR: Stamp = 5000;
/// Each host's share of a refill, and the most that all of them take together.
const TURN: Duration = Duration::from_millis(30);
const LONGEST_REFILL: Duration = Duration::from_secs(20);
const MOST_CHANGES_KEPT: usize = 10_000;

/// The conditions on each table.
type Interest = BTreeMap<&'static str, Vec<Condition>>;

/// Publishes one host's MACs, and withdraws those that it no longer has.
#[derive(Clone, Debug)]
pub struct Publisher {
    offers: watch::Sender<Option<Arc<Offer>>>,
    outcome: watch::Receiver<Published>,
    status: watch::Receiver<Status>,
}

/// What has come of an offer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Published {
    offer: Option<Arc<Offer>>,
    error: Option<String>,
    changes: Vec<String>,
    pub(in crate::overlay) lost: BTreeSet<Station>,
    pub(in crate::overlay) conflicts: Vec<String>,
}

impl Published {
    /// The changes so far, up to a limit. For an observer, those that are due.
    pub fn changes(&self) -> &[String] {
        &self.changes
    }

    pub(in crate::overlay) fn is_settled(&self) -> bool {
        self.offer.is_some()
    }

    /// Why the database does not take them.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

impl Publisher {
    /// Nothing is written before the first offer, and nothing at all if it only `observes`. The
    /// future does the work, until every clone of the publisher is dropped.
    pub fn new(
        servers: Vec<Remote>,
        host: IpAddr,
        observes: bool,
    ) -> (Self, impl Future<Output = ()> + Send) {
        let table =
            |name, columns: &[&str]| TableMonitor::new(name).columns(columns.iter().copied());
        let monitor = vtep::monitor()
            .table(table(SWITCHES, &["name", "tunnel_key"]))
            .table(table(LOCATORS, &["dst_ip", "tunnel_key"]));
        let (client, database) = Client::new(servers, bounded_session(monitor));
        let (offers, wanted) = watch::channel(None);
        let (report, outcome) = watch::channel(Published::default());
        let publisher = Self {
            offers,
            outcome,
            status: client.status(),
        };
        let mut task = Task {
            client,
            host,
            observes,
            report: report.clone(),
            interest: Interest::new(),
            stamps: BTreeMap::new(),
            place: None,
        };
        let work = async move {
            tokio::select! {
                () = database.run() => {}
                _ = task.run(wanted) => {}
                () = report.closed() => {}
            }
        };
        (publisher, work)
    }

    /// Replaces all that the host has.
    pub fn offer(&self, offer: Offer) {
        self.offers.send_if_modified(|known| {
            let differs = known.as_deref() != Some(&offer);
            if differs {
                *known = Some(Arc::new(offer));
            }
            differs
        });
    }

    /// Waits until the database has the last offer, or keeps refusing it.
    pub async fn settled(&self) -> Published {
        let mut outcome = self.outcome.clone();
        let _ = outcome
            .wait_for(|it| it.offer == *self.offers.borrow())
            .await;
        outcome.borrow().clone()
    }

    /// Why the database lacks some of the last offer, if it is known to.
    pub fn obstacle(&self) -> Option<String> {
        let outcome = self.outcome.borrow();
        let is_behind = outcome.offer != *self.offers.borrow();
        match &*self.status.borrow() {
            Status::Interrupted(reason) if is_behind => Some(reason.to_string()),
            _ if is_behind => Some("the fdb has yet to answer".to_owned()),
            _ => outcome.error.clone(),
        }
    }

    pub(in crate::overlay) fn outcome(&self) -> watch::Receiver<Published> {
        self.outcome.clone()
    }
}

struct Task {
    client: Client,
    host: IpAddr,
    observes: bool,
    report: watch::Sender<Published>,
    interest: Interest,
    /// Each claim's time as it was offered, and as it is published.
    stamps: BTreeMap<Station, (Stamp, Stamp)>,
    /// How many hosts came before this one when its rows were last in place, and how many there were.
    place: Option<(u32, u32)>,
}

impl Task {
    async fn run(&mut self, mut offers: watch::Receiver<Option<Arc<Offer>>>) -> Option<()> {
        let mut updates = self.client.updates();
        let mut attempts = Attempts::new(Arc::default());
        loop {
            self.client.synced().await.then_some(())?;
            let offer = offers.wait_for(Option::is_some).await.ok()?.clone()?;
            updates.mark_unchanged();
            if let Some(pause) = self.turn_in_refill() {
                tokio::time::sleep(pause).await;
                continue;
            }
            if !attempts.are_for(&offer) {
                attempts = Attempts::new(offer.clone());
            }
            let result = match self.plan(&offer).await {
                Ok(None) => continue,
                Ok(Some(plan)) if self.observes || plan.transaction.is_empty() => {
                    self.note_settled(offer, plan, attempts.rivalry());
                    self.place = self.client.read(|it| place_among_hosts(self.host, it));
                    tokio::select! {
                        changed = updates.changed() => changed.ok()?,
                        changed = offers.changed() => changed.ok()?,
                        () = sleep_until(attempts.forgotten_at()) => {}
                    }
                    continue;
                }
                Ok(Some(plan)) => self.write(plan).await,
                Err(error) => Err(error),
            };
            let (pause, trouble) = attempts.note(result);
            if let Some(error) = trouble {
                self.note_failure(offer, error);
            }
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
        }
    }

    /// How long to wait, if the host's rows have all gone at once. A cluster repeats each pending
    /// transaction whenever another commits, so a whole fleet must not write at the same moment.
    fn turn_in_refill(&mut self) -> Option<Duration> {
        let is_gone = self.client.read(|it| locators_of(self.host, it).is_empty());
        let (place, hosts) = self.place.take_if(|_| is_gone)?;
        Some(TURN.min(LONGEST_REFILL / hosts) * place)
    }

    /// Gives nothing if the replica had to be widened first, as it may then need more still.
    async fn plan(&mut self, offer: &Offer) -> Result<Option<Publication>, String> {
        let client = self.client.clone();
        let mut needed = Interest::new();
        let plan = client.read(|replica| {
            needed = interest(offer, self.host, replica);
            needed.retain(|table, rows| self.interest.get(table).unwrap_or(&Vec::new()) != rows);
            needed.is_empty().then(|| {
                let now = stamp::now();
                let offer = self.raise_new_claims(offer, replica, now);
                Planner::plan(replica, &offer, self.host, now)
            })
        });
        let ask =
            |(table, rows): (_, Vec<_>)| (table, rows.clone(), client.set_conditions(table, rows));
        for (table, rows, request) in Vec::from_iter(needed.into_iter().map(ask)) {
            request.await.map_err(|error| error.to_string())?;
            self.interest.insert(table, rows);
        }
        Ok(plan)
    }

    /// If a port that has just arrived finds a claim from the future, the hosts' clocks differ, and
    /// the port is still the newer. A claim is raised only at first, so two hosts never take turns.
    fn raise_new_claims(&mut self, offer: &Offer, replica: &Replica, now: Stamp) -> Offer {
        let (mut offer, mut rows) = (offer.clone(), None);
        (self.stamps).retain(|station, it| {
            offer
                .claims
                .get(station)
                .is_some_and(|claim| claim.since == it.0)
        });
        for (station, claim) in &mut offer.claims {
            let decide = || {
                let rows = rows.get_or_insert_with(|| stations(replica)).get(station);
                let latest = rows.into_iter().flatten().find_map(|it| it.0.claimed);
                match latest.map(|it| it.0) {
                    Some(rival) if rival > now && now.abs_diff(claim.since) < NEW_FOR => {
                        (claim.since, rival + 1)
                    }
                    _ => (claim.since, claim.since),
                }
            };
            claim.since = self.stamps.entry(*station).or_insert_with(decide).1;
        }
        offer
    }

    async fn write(&mut self, plan: Publication) -> Result<(), String> {
        self.place = None;
        // Until this is done, the database lacks some of the offer.
        (self.report).send_if_modified(|it| it.error.is_none() && it.offer.take().is_some());
        if let Err(error) = self.client.transact(plan.transaction).await {
            let error = error.to_string();
            // A row that somebody has edited may have kept the UUID, and a later time gives another.
            if error.contains("duplicate uuid") {
                for station in plan.inserted {
                    self.stamps.entry(station).and_modify(|it| it.1 += 1);
                }
            }
            return Err(error);
        }
        plan.changes.iter().for_each(|it| debug!("FDB: {it}"));
        self.report.send_modify(|report| {
            let room = MOST_CHANGES_KEPT.saturating_sub(report.changes.len());
            report.changes.extend(plan.changes.into_iter().take(room));
        });
        Ok(())
    }

    fn note_settled(&self, offer: Arc<Offer>, plan: Publication, mut error: Option<String>) {
        if !plan.changes.is_empty() {
            error = Some("it only observes".to_owned());
        }
        self.report.send_if_modified(|report| {
            let is_news = report.offer.as_ref() != Some(&offer)
                || (&report.error, &report.lost) != (&error, &plan.lost)
                || report.conflicts != plan.conflicts;
            report.offer = Some(offer);
            report.error = error;
            report.lost = plan.lost;
            report.conflicts = plan.conflicts;
            if self.observes {
                report.changes = plan.changes;
            }
            is_news
        });
    }

    fn note_failure(&self, offer: Arc<Offer>, error: String) {
        self.report.send_modify(|report| {
            if report.error.is_none() {
                warn!("cannot publish this host's ports, and will keep trying: {error}");
            }
            report.offer = Some(offer);
            report.error = Some(error);
        });
    }
}

fn place_among_hosts(host: IpAddr, replica: &Replica) -> Option<(u32, u32)> {
    let own = locators_of(host, replica).pop_first()?;
    let all = || replica.rows(LOCATORS);
    Some((
        all().filter(|it| it.0 < own).count() as u32,
        all().count() as u32,
    ))
}

/// The host's own rows, in any network, and the other rows for its MACs.
fn interest(offer: &Offer, host: IpAddr, replica: &Replica) -> Interest {
    let locators = locators_of(host, replica);
    let macs = BTreeSet::from_iter(offer.claims.keys().map(|it| it.1.to_string()));
    let spellings = macs.into_iter().flat_map(|it| [it.to_uppercase(), it]);
    let unicast = (locators.iter().map(|&it| Condition::equal("locator", it)))
        .chain(spellings.map(|it| Condition::equal("MAC", it)));
    let sets = locators
        .iter()
        .map(|&it| Condition::includes("locators", it));
    let known_sets = BTreeSet::from_iter(replica.rows(LOCATOR_SETS).map(|it| it.0));
    let floods = known_sets
        .into_iter()
        .map(|it| Condition::equal("locator_set", it));
    Interest::from([
        (UNICAST, unicast.collect()),
        (LOCATOR_SETS, sets.collect()),
        (MULTICAST, floods.collect()),
    ])
}
