//! OpenFlow 1.0, 1.4 and 1.5, with `ovs-ofctl` and a real switch as the witnesses.

mod files;
mod flows;
mod golden;
mod groups;
mod legacy;
mod session;

use ofproto::{Flow, Version};

/// The versions that have groups, meters and bundles.
const MODERN: [Version; 3] = [Version::V1_3, Version::V1_4, Version::V1_5];

/// Gathers differences, so that one run shows them all.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn unless(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        self.0.extend((!holds).then(fault));
    }

    /// Without this, a flow that is missing from a dump would escape every comparison.
    fn expect_count(&mut self, what: &str, dump: &[Flow], count: usize) {
        self.unless(dump.len() == count, || {
            format!("{what}: {} flows, not {count}", dump.len())
        });
    }

    #[track_caller]
    fn finish(self) {
        let shown = self.0[..self.0.len().min(40)].join("\n");
        assert!(self.0.is_empty(), "{} faults:\n{shown}", self.0.len());
    }
}
