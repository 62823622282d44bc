//! Where a bridge's daemons have their sockets.

use std::collections::BTreeMap;
use std::io::ErrorKind::{ConnectionRefused, NotFound};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use flow_programmer::{Remote, default_run_dir};
use rustix::fs::{Mode, OFlags};
use tokio::net::UnixStream;

use super::role::Role;

const INFIX: &str = ".flow-sync.";
const SUFFIX: &str = ".sock";
const HOST_STEM: &str = "all-bridges";

/// A socket, which a dead daemon may have left behind, and the role in its name.
pub type DaemonSocket = (PathBuf, Role);

#[derive(Clone, Debug)]
pub struct SocketDir {
    dir: PathBuf,
    stem: String,
}

impl SocketDir {
    /// The folder of the bridge's own socket, or the run folder if the bridge is reached by TCP.
    pub fn of(bridge: &str) -> Result<Self> {
        let remote = Remote::for_bridge(bridge)?;
        let socket = remote.unix_path();
        let Some((dir, name)) = socket.and_then(|path| path.parent().zip(path.file_name())) else {
            let stem = remote.to_string().replace('%', "%25").replace('/', "%2F");
            let dir = default_run_dir();
            return Ok(Self { dir, stem });
        };
        let name = name.to_string_lossy();
        Ok(Self {
            dir: Path::new(".").join(dir),
            stem: name.strip_suffix(".mgmt").unwrap_or(&name).to_owned(),
        })
    }

    pub fn of_host() -> Self {
        Self {
            dir: default_run_dir(),
            stem: HOST_STEM.to_owned(),
        }
    }

    pub fn stem(&self) -> &str {
        &self.stem
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn socket(&self, role: Role) -> PathBuf {
        let name = format!("{}{INFIX}{}{SUFFIX}", self.stem, role.tag());
        self.dir.join(name)
    }

    pub fn sockets(&self) -> io::Result<Vec<DaemonSocket>> {
        let mut all = list(&self.dir)?;
        Ok(all.remove(&self.stem).unwrap_or_default())
    }

    /// The other bridges that have a daemon's socket in the folder.
    pub(super) fn other_bridges(&self) -> io::Result<Vec<String>> {
        let names = sockets_by_bridge(&self.dir)?.into_keys();
        Ok(names.filter(|it| *it != self.stem).collect())
    }
}

/// The sockets of every bridge's daemons. A folder that does not exist has none.
pub fn sockets_by_bridge(dir: &Path) -> io::Result<BTreeMap<String, Vec<DaemonSocket>>> {
    let mut all = list(dir)?;
    all.retain(|_, sockets| {
        sockets.retain(|it| it.1 != Role::HOST);
        !sockets.is_empty()
    });
    Ok(all)
}

fn list(dir: &Path) -> io::Result<BTreeMap<String, Vec<DaemonSocket>>> {
    let mut all: BTreeMap<String, Vec<DaemonSocket>> = BTreeMap::new();
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == NotFound => return Ok(all),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        let parts = (name.to_str()).and_then(|it| it.strip_suffix(SUFFIX)?.rsplit_once(INFIX));
        if let Some((stem, tag)) = parts
            && let Some(role) = Role::from_tag(tag)
        {
            let sockets = all.entry(stem.to_owned()).or_default();
            sockets.push((dir.join(&name), role));
        }
    }
    all.values_mut()
        .for_each(|it| it.sort_by(|a, b| a.0.cmp(&b.0)));
    Ok(all)
}

/// Gives nothing if the socket's daemon is gone.
pub async fn connect(path: &Path) -> io::Result<Option<UnixStream>> {
    let attempt = async {
        let socket = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        UnixStream::connect(short_name(&socket)).await
    };
    match attempt.await {
        Err(error) if matches!(error.kind(), ConnectionRefused | NotFound) => Ok(None),
        connected => connected.map(Some),
    }
}

/// A socket's address holds only 107 bytes, but any open file has a short name.
pub(super) fn short_name(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
