//! The two daemons, and how each is run.

use std::fmt;

/// One of Open vSwitch's daemons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Daemon {
    /// `ovs-vswitchd`, which holds the flows.
    Switch,
    /// `ovsdb-server`, which holds the bridges and ports.
    Database,
}

impl Daemon {
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Switch => "ovs-vswitchd",
            Self::Database => "ovsdb-server",
        }
    }

    /// Paths are left to their defaults, which the environment puts in the sandbox's folder.
    pub(crate) fn arguments(self, has_real_devices: bool) -> &'static [&'static str] {
        match self {
            Self::Switch if has_real_devices => &["--disable-system"],
            // With `--enable-dummy=override`, tunnel ports would turn into plain dummy ports too.
            Self::Switch => &[
                "--enable-dummy=system",
                "--disable-system",
                "--disable-system-route",
            ],
            Self::Database => &["--remote=punix:db.sock"],
        }
    }
}

impl fmt::Display for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.program())
    }
}
