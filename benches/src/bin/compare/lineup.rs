//! Who competes, and from which states of the bridge.

use anyhow::Result;

use crate::arena::{Arena, BRIDGE};
use crate::measure::{self, Sample};

/// A way to make the bridge hold just the workload's flows.
pub struct Contender {
    pub name: &'static str,
    pub run: fn(&Arena) -> Result<Sample>,
}

/// The report gives every time relative to the first contender's.
pub const CONTENDERS: &[Contender] = &[
    Contender {
        name: "flow-sync apply --exclusive",
        run: |arena| {
            let args = ["apply", "--exclusive", BRIDGE];
            measure::sample(arena, &arena.flow_sync, &args)
        },
    },
    Contender {
        name: "ovs-ofctl --bundle replace-flows",
        run: |arena| {
            let args = ["-O", "OpenFlow13", "--bundle", "replace-flows", BRIDGE];
            measure::sample(arena, "ovs-ofctl", &args)
        },
    },
];

/// A state of the bridge to start from.
pub struct Case {
    pub name: &'static str,
    /// Is given a bridge that holds just the workload's flows.
    pub prepare: fn(&Arena) -> Result<()>,
}

pub const CASES: &[Case] = &[
    Case {
        name: "empty bridge",
        prepare: |arena| {
            arena.ovs.ofctl(["del-flows", BRIDGE])?;
            Ok(())
        },
    },
    Case {
        name: "in sync",
        prepare: |_| Ok(()),
    },
];
