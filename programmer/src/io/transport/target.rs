//! Finds a bridge's sockets as Open vSwitch's own tools do.

use std::env;
use std::path::{Path, PathBuf};

use super::address::Address;
use crate::model::Error;

const PACKAGED_RUN_DIR: &str = "/var/run/openvswitch";
const SOURCE_BUILD_RUN_DIR: &str = "/usr/local/var/run/openvswitch";

/// Takes a bridge's name, its socket's path or a connection string. Returns the bridge's address,
/// and its name if that is how it was given.
pub(super) fn locate(bridge: &str, run_dir: &Path) -> Result<(Address, Option<String>), Error> {
    let invalid = |reason| Error::InvalidBridge(format!("{bridge:?} is not a bridge: {reason}"));
    if bridge.is_empty() {
        Err(invalid(
            "give a name, or a connection string such as unix:PATH",
        ))
    } else if bridge.contains(':') {
        Ok((bridge.parse().map_err(invalid)?, None))
    } else if bridge.contains('/') {
        Ok((Address::Unix(bridge.into()), None))
    } else {
        let socket = run_dir.join(format!("{bridge}.mgmt"));
        Ok((Address::Unix(socket), Some(bridge.to_owned())))
    }
}

/// Where Open vSwitch's sockets are: `$OVS_RUNDIR`, or else the run folder of its package or of a
/// build from source.
pub fn default_run_dir() -> PathBuf {
    if let Some(dir) = env::var_os("OVS_RUNDIR").filter(|dir| !dir.is_empty()) {
        return dir.into();
    }
    if !Path::new(PACKAGED_RUN_DIR).exists() && Path::new(SOURCE_BUILD_RUN_DIR).exists() {
        return SOURCE_BUILD_RUN_DIR.into();
    }
    PACKAGED_RUN_DIR.into()
}
