//! The Prometheus metrics.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use flow_programmer::overlay::host::{BAD_PORT, HOST_SETUP, NOT_PUBLISHED};
use flow_programmer::{Cause, ProblemKind, Report};
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, IntCounterVec, Opts, Registry, Result,
};

use crate::control::{DaemonStatus, HostStatus, NETWORK_MISSING, NOT_IN_FORCE, Role};

const CAUSES: [Cause; 6] = [
    Cause::Start,
    Cause::Reconnect,
    Cause::Revision,
    Cause::Drift,
    Cause::PortChange,
    Cause::Audit,
];
const PROBLEMS: [&str; 13] = [
    ProblemKind::RestoreWait.as_str(),
    ProblemKind::PatchPeer.as_str(),
    ProblemKind::NotSaving.as_str(),
    ProblemKind::StalePort.as_str(),
    ProblemKind::Swept.as_str(),
    ProblemKind::Undefined.as_str(),
    ProblemKind::DeletionLimit.as_str(),
    ProblemKind::Hold.as_str(),
    NOT_IN_FORCE,
    NETWORK_MISSING,
    HOST_SETUP,
    NOT_PUBLISHED,
    BAD_PORT,
];
const REASONS: [&str; 4] = ["switch", "limit", "files", "snapshot"];
const REPAIR_SECONDS: [f64; 10] = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0];

/// Why something was refused. `REASONS` has the labels, in the same order.
pub(super) enum Refusal {
    Switch,
    Limit,
    Files,
    Snapshot,
}

/// Holds the counters. The gauges are made for each scrape, from the daemon's status.
pub struct Metrics {
    labels: HashMap<String, String>,
    has_files: bool,
    repairs: IntCounterVec,
    repair_time: Histogram,
    refusals: IntCounterVec,
}

impl Metrics {
    pub fn new(bridge: &str, role: Role) -> Result<Self> {
        let labels = labels(bridge, role);
        let repairs = opts("repairs_total", "Syncs that changed the switch.", &labels);
        let repairs = IntCounterVec::new(repairs, &["cause"])?;
        let help = "Changes and snapshots that were refused.";
        let refusals = IntCounterVec::new(opts("refusals_total", help, &labels), &["reason"])?;
        let help = "Time from a repair's cause to the switch's confirmation.";
        let repair_time = HistogramOpts::from(opts("repair_duration_seconds", help, &labels));
        // A series that appears with its first event has no increase to alert on.
        for cause in CAUSES {
            repairs.with_label_values(&[cause.as_str()]);
        }
        for reason in REASONS {
            refusals.with_label_values(&[reason]);
        }
        Ok(Self {
            labels,
            has_files: role.has_files(),
            repairs,
            repair_time: Histogram::with_opts(repair_time.buckets(REPAIR_SECONDS.into()))?,
            refusals,
        })
    }

    pub(super) fn count_repair(&self, report: &Report) {
        let cause = report.cause().as_str();
        self.repairs.with_label_values(&[cause]).inc();
        self.repair_time.observe(report.duration().as_secs_f64());
    }

    pub(super) fn count_refusal(&self, reason: Refusal) {
        self.refusals
            .with_label_values(&[REASONS[reason as usize]])
            .inc();
    }

    /// There is no status while the daemon starts or stops. The gauges then show it as not in sync.
    pub fn register(&self, registry: &Registry, status: Option<&DaemonStatus>) -> Result<()> {
        registry.register(Box::new(self.repairs.clone()))?;
        registry.register(Box::new(self.repair_time.clone()))?;
        registry.register(Box::new(self.refusals.clone()))?;

        register_connections(registry, &self.labels, peers(status))?;
        if let Some(status) = status {
            let found = status.problems.iter().map(|it| (&*it.kind, it.count));
            let all = PROBLEMS.into_iter().map(|kind| (kind, 0)).chain(found);
            register_problems(registry, &self.labels, all)?;
        }
        for (name, help, value) in self.gauges(status) {
            if let Some(value) = value {
                let gauge = Gauge::with_opts(opts(name, help, &self.labels))?;
                gauge.set(value);
                registry.register(Box::new(gauge))?;
            }
        }
        Ok(())
    }

    #[rustfmt::skip]
    fn gauges(&self, status: Option<&DaemonStatus>) -> [(&str, &str, Option<f64>); 9] {
        let count = |read: fn(&DaemonStatus) -> usize| status.map(|it| read(it) as f64);
        let in_sync = status.is_some_and(DaemonStatus::is_in_sync);
        let files = if self.has_files { count(|it| it.files_error.is_none().into()) } else { None };
        // A snapshot that has never been saved is older than any limit.
        let is_unsaved = |it: &DaemonStatus| !self.has_files && it.problems.iter().any(|it| it.kind == ProblemKind::NotSaving.as_str());
        let snapshot_age = status.and_then(|it| it.snapshot_age_seconds.or(is_unsaved(it).then_some(f64::INFINITY)));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|now| now.as_secs() as f64);
        [
            ("in_sync", "Whether the switch has just been seen to be as desired.", Some(in_sync.into())),
            ("paused", "Whether repairs are paused.", count(|it| it.paused.into())),
            ("desired_flows", "Flows, groups, meters and TLV mappings that are desired.", count(|it| it.desired)),
            ("missing_flows", "Those that are neither known to be on the switch nor held.", count(|it| it.missing)),
            ("held_flows", "Those that are held back, wholly or in part.", count(|it| it.held)),
            ("extra_flows", "Flows, groups, meters and TLV mappings that are owned and not desired.", count(|it| it.extra)),
            ("files_in_force", "Whether the last reading of the files was accepted.", files),
            ("snapshot_age_seconds", "Time since the snapshot on disk was last known to be right.", snapshot_age),
            ("updated_timestamp_seconds", "When these metrics were read.", now),
        ]
    }
}

fn peers(status: Option<&DaemonStatus>) -> Vec<(&'static str, bool)> {
    let Some(status) = status else {
        return vec![("switch", false)];
    };
    let mut peers = vec![("switch", status.switch.connected)];
    if let Some(database) = &status.database {
        peers.push(("database", database.connected));
    }
    if !status.fdbs.is_empty() {
        peers.push(("fdb", status.fdbs.values().all(|fdb| fdb.connected)));
    }
    peers
}

/// The host's own metrics, whose `bridge` label is empty.
pub fn register_host_metrics(registry: &Registry, host: &HostStatus) -> Result<()> {
    let labels = labels("", Role::HOST);
    register_connections(registry, &labels, [("database", host.database.connected)])?;
    let errors = (host.bridges.values().map(|it| &it.error)).chain([&host.config_error]);
    register_problems(
        registry,
        &labels,
        [(NOT_IN_FORCE, errors.flatten().count())],
    )
}

fn register_connections<'a>(
    registry: &Registry,
    labels: &HashMap<String, String>,
    peers: impl IntoIterator<Item = (&'a str, bool)>,
) -> Result<()> {
    let help = "Whether the connection to the peer works.";
    let connected = GaugeVec::new(opts("connected", help, labels), &["peer"])?;
    for (peer, up) in peers {
        connected.with_label_values(&[peer]).set(up.into());
    }
    registry.register(Box::new(connected))
}

fn register_problems<'a>(
    registry: &Registry,
    labels: &HashMap<String, String>,
    counts: impl IntoIterator<Item = (&'a str, usize)>,
) -> Result<()> {
    let help = "Problems beside the flows, counted by the flows that they concern.";
    let problems = GaugeVec::new(opts("problems", help, labels), &["kind"])?;
    for (kind, count) in counts {
        problems.with_label_values(&[kind]).add(count as f64);
    }
    registry.register(Box::new(problems))
}

fn labels(bridge: &str, role: Role) -> HashMap<String, String> {
    HashMap::from([
        ("bridge".to_owned(), bridge.to_owned()),
        ("daemon".to_owned(), role.tag()),
    ])
}

fn opts(name: &str, help: &str, labels: &HashMap<String, String>) -> Opts {
    Opts::new(name, help)
        .namespace("flow_sync")
        .const_labels(labels.clone())
}
