//! Where a bridge's daemons have their sockets.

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

#[derive(Clone, Debug)]
pub struct Folder {
    pub(super) dir: PathBuf,
    stem: String,
}

impl Folder {
    /// That of the bridge's own socket, or else the run folder.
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

    pub(super) fn socket(&self, role: Role) -> PathBuf {
        let name = format!("{}{INFIX}{}{SUFFIX}", self.stem, role.tag());
        self.dir.join(name)
    }

    /// The sockets of the bridge's daemons, living or dead.
    pub(super) fn sockets(&self) -> io::Result<Vec<(PathBuf, Role)>> {
        let role_of = |name: &str| {
            let tag = name.strip_prefix(&self.stem)?.strip_prefix(INFIX)?;
            Role::from_tag(tag.strip_suffix(SUFFIX)?)
        };
        let mut found: Vec<(PathBuf, Role)> = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let entry = entry?;
            let role = entry.file_name().to_str().and_then(role_of);
            found.extend(role.map(|role| (entry.path(), role)));
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }
}

/// Gives nothing if the socket's daemon is gone.
pub(super) async fn connect(path: &Path) -> io::Result<Option<UnixStream>> {
    let attempt = async {
        let socket = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        UnixStream::connect(short_name(&socket)).await
    };
    match attempt.await {
        Ok(stream) => Ok(Some(stream)),
        Err(error) => match error.kind() {
            io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound => Ok(None),
            _ => Err(error),
        },
    }
}

/// A socket's address holds only 107 bytes, but any open file has a short name.
pub(super) fn short_name(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
