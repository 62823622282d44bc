//! Finding Open vSwitch's programs.

use std::env;
use std::ffi::{OsStr, OsString};

use crate::{Error, Result};

const PROGRAMS: [&str; 6] = [
    "ovs-vswitchd",
    "ovsdb-server",
    "ovsdb-tool",
    "ovs-vsctl",
    "ovs-ofctl",
    "ovs-appctl",
];

/// The daemons live in `sbin`, which an ordinary user's `PATH` often lacks.
const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The caller's `PATH`, which thereby chooses among installations, and then the standard folders.
pub(crate) fn search_path() -> OsString {
    let mut path = env::var_os("PATH").unwrap_or_default();
    if !path.is_empty() {
        path.push(":");
    }
    path.push(STANDARD_PATH);
    path
}

pub(crate) fn require_all(search_path: &OsStr) -> Result<()> {
    let is_missing =
        |program: &&str| !env::split_paths(search_path).any(|dir| dir.join(program).is_file());
    match PROGRAMS.into_iter().find(is_missing) {
        None => Ok(()),
        Some(program) => Err(Error::NotInstalled(format!(
            "Open vSwitch is not installed: {program} is neither on PATH nor in /usr/sbin. \
             Install it with `sudo apt-get install openvswitch-switch` on Debian or Ubuntu, \
             or `sudo dnf install openvswitch` on Fedora"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_named_with_the_way_to_install_it() {
        let empty = tempfile::tempdir().unwrap();
        let error = require_all(empty.path().as_os_str()).unwrap_err();
        let message = error.to_string();
        assert!(message.contains("ovs-vswitchd"), "{message}");
        assert!(message.contains("install openvswitch-switch"), "{message}");
    }
}
