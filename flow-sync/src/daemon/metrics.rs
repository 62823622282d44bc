//! The Prometheus metrics.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use flow_programmer::{Cause, Error, Report};
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, IntCounterVec, Opts, Registry, Result, TextEncoder,
};

use crate::control::{Role, Standing};

const CAUSES: [Cause; 6] = [
    Cause::Start,
    Cause::Reconnect,
    Cause::Revision,
    Cause::Drift,
    Cause::PortChange,
    Cause::Audit,
];
const REASONS: [&str; 4] = ["switch", "limit", "files", "snapshot"];
const REPAIR_SECONDS: [f64; 10] = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0];

/// Holds the counters. The gauges are made for each reading, from the daemon's standing.
pub(super) struct Metrics {
    labels: HashMap<String, String>,
    has_files: bool,
    repairs: IntCounterVec,
    repair_time: Histogram,
    refusals: IntCounterVec,
}

impl Metrics {
    pub(super) fn new(bridge: &str, role: Role) -> Result<Self> {
        let labels = HashMap::from([
            ("bridge".to_owned(), bridge.to_owned()),
            ("daemon".to_owned(), role.tag()),
        ]);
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

    pub(super) fn count_rejection(&self, error: &Error) {
        match error {
            Error::Refused(_) => self.count_refused_repair(),
            Error::Empty { .. } | Error::TooManyDeletes { .. } => self.count_refusal("limit"),
            _ => self.count_bad_files(),
        }
    }

    pub(super) fn count_refused_repair(&self) {
        self.count_refusal("switch");
    }

    pub(super) fn count_bad_files(&self) {
        self.count_refusal("files");
    }

    pub(super) fn count_refused_snapshot(&self) {
        self.count_refusal("snapshot");
    }

    fn count_refusal(&self, reason: &str) {
        self.refusals.with_label_values(&[reason]).inc();
    }

    /// With no standing, the daemon is not serving, and says only that it is not healthy.
    pub(super) fn render(&self, standing: Option<&Standing>) -> Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.repairs.clone()))?;
        registry.register(Box::new(self.repair_time.clone()))?;
        registry.register(Box::new(self.refusals.clone()))?;

        let help = "Whether the connection to the peer works.";
        let connected = GaugeVec::new(opts("connected", help, &self.labels), &["peer"])?;
        for (peer, up) in peers(standing) {
            connected.with_label_values(&[peer]).set(up.into());
        }
        registry.register(Box::new(connected))?;

        for (name, help, value) in self.gauges(standing) {
            if let Some(value) = value {
                let gauge = Gauge::with_opts(opts(name, help, &self.labels))?;
                gauge.set(value);
                registry.register(Box::new(gauge))?;
            }
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    }

    #[rustfmt::skip]
    fn gauges(&self, standing: Option<&Standing>) -> [(&str, &str, Option<f64>); 9] {
        let count = |read: fn(&Standing) -> usize| standing.map(|it| read(it) as f64);
        let in_sync = standing.is_some_and(Standing::is_in_sync);
        let files = count(|it| it.files_error.is_none().into()).filter(|_| self.has_files);
        let snapshot_age = standing.and_then(|it| it.snapshot_age_seconds);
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

fn peers(standing: Option<&Standing>) -> Vec<(&'static str, bool)> {
    let Some(standing) = standing else {
        return vec![("switch", false)];
    };
    let mut peers = vec![("switch", standing.switch.connected)];
    peers.extend(
        standing
            .database
            .iter()
            .map(|it| ("database", it.connected)),
    );
    if !standing.fdbs.is_empty() {
        peers.push(("fdb", standing.fdbs.values().all(|fdb| fdb.connected)));
    }
    peers
}

fn opts(name: &str, help: &str, labels: &HashMap<String, String>) -> Opts {
    Opts::new(name, help)
        .namespace("flow_sync")
        .const_labels(labels.clone())
}
