//! Finds a bridge's sockets as Open vSwitch's own tools do.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::transport::Remote;

const PACKAGED_RUN_DIR: &str = "/var/run/openvswitch";
const SOURCE_BUILD_RUN_DIR: &str = "/usr/local/var/run/openvswitch";

#[derive(Debug)]
pub(super) struct Target {
    /// The bridge's name, unless it was given as a connection string.
    pub(super) name: Option<String>,
    pub(super) switch: Remote,
    /// `db.sock`, beside the bridge's socket.
    pub(super) default_database: Remote,
}

impl Target {
    pub(super) fn resolve(bridge: &str, run_dir: Option<PathBuf>) -> Result<Self, Error> {
        let run_dir = run_dir.unwrap_or_else(default_run_dir);
        let invalid =
            |reason: String| Error::InvalidBridge(format!("{bridge:?} is not a bridge: {reason}"));
        let (name, switch) = match bridge {
            "" => {
                return Err(invalid(
                    "give a name, or a connection string such as unix:PATH".to_owned(),
                ));
            }
            _ if bridge.contains(':') => (
                None,
                bridge
                    .parse()
                    .map_err(|error| invalid(format!("{error}")))?,
            ),
            _ if bridge.contains('/') => (None, Remote::unix(bridge)),
            name => (
                Some(name.to_owned()),
                Remote::unix(run_dir.join(format!("{name}.mgmt"))),
            ),
        };
        let folder = switch
            .unix_path()
            .and_then(Path::parent)
            .unwrap_or(&run_dir);
        let default_database = Remote::unix(folder.join("db.sock"));
        Ok(Self {
            name,
            switch,
            default_database,
        })
    }
}

impl Remote {
    /// Where [`Programmer::builder`](crate::Programmer::builder) looks for a bridge, given by its
    /// name, its socket's path or a connection string.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidBridge`] if it is none of those.
    pub fn for_bridge(bridge: &str) -> Result<Self, Error> {
        Target::resolve(bridge, None).map(|target| target.switch)
    }
}

/// Where Open vSwitch's sockets are: `$OVS_RUNDIR`, or else the run folder of its package or of a
/// build from source.
pub fn default_run_dir() -> PathBuf {
    if let Some(dir) = env::var_os("OVS_RUNDIR").filter(|dir| !dir.is_empty()) {
        return dir.into();
    }
    let from_source =
        !Path::new(PACKAGED_RUN_DIR).exists() && Path::new(SOURCE_BUILD_RUN_DIR).exists();
    (if from_source {
        SOURCE_BUILD_RUN_DIR
    } else {
        PACKAGED_RUN_DIR
    })
    .into()
}
