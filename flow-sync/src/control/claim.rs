//! A daemon's socket, which also keeps a second daemon off its flows.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::geteuid;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::sleep;

use super::folder::{Folder, connect, short_name};
use super::role::Role;

/// Lets a daemon that is just exiting, or just starting, finish.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error(
        "another flow-sync is already running on this bridge and owns these flows ({role}, at \
         {socket:?}); stop it first, or give each `run` a --cookie of its own"
    )]
    Taken { role: Role, socket: PathBuf },
    #[error("cannot listen at {0:?}: {1}")]
    Unusable(PathBuf, io::Error),
}

/// Dropping it removes the socket.
#[derive(Debug)]
pub struct Claim {
    listener: UnixListener,
    path: PathBuf,
    file: (u64, u64),
}

impl Claim {
    pub async fn take(folder: &Folder, role: Role) -> Result<Self, Obstacle> {
        let path = folder.socket(role);
        let unusable = |error| Obstacle::Unusable(path.clone(), error);
        let deadline = Instant::now() + PATIENCE;
        loop {
            let late = Instant::now() >= deadline;
            let dir = OwnedFd::from(File::open(&folder.dir).map_err(unusable)?);
            // Anyone can lock the folder, so the lock is not worth waiting long for.
            let busy =
                flock(&dir, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
            if late || !busy {
                match rival(folder, role).await.map_err(unusable)? {
                    None => return Self::listen(&dir, path.clone()).map_err(unusable),
                    Some((socket, role)) if late => return Err(Obstacle::Taken { role, socket }),
                    Some(_) => {}
                }
            }
            drop(dir);
            sleep(RETRY).await;
        }
    }

    /// The socket gets its name only once it is private and listening.
    fn listen(dir: &OwnedFd, path: PathBuf) -> io::Result<Self> {
        if fs::symlink_metadata(&path).is_ok_and(|file| !file.file_type().is_socket()) {
            return Err(io::Error::other("a file that is no socket has that name"));
        }
        let draft = short_name(dir).join(format!(".flow-sync.{}", std::process::id()));
        let _ = fs::remove_file(&draft);
        let listener = UnixListener::bind(&draft)?;
        fs::set_permissions(&draft, Permissions::from_mode(0o600))
            .and_then(|()| fs::rename(&draft, &path))
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        Ok(Self {
            listener,
            file: identity(&path)?,
            path,
        })
    }

    /// Stopping Open vSwitch may remove its run folder.
    pub fn is_intact(&self) -> bool {
        identity(&self.path).is_ok_and(|file| file == self.file)
    }

    /// The next client that is of our user, or root. Cancelling it loses nothing.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.listener.accept().await?;
            if [0, geteuid().as_raw()].contains(&stream.peer_cred()?.uid()) {
                return Ok(stream);
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_intact() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A socket that we may not open, or whose queue is full, counts as alive.
async fn rival(folder: &Folder, role: Role) -> io::Result<Option<(PathBuf, Role)>> {
    for (socket, other) in folder.sockets()? {
        if role.excludes(other) && !matches!(connect(&socket).await, Ok(None)) {
            return Ok(Some((socket, other)));
        }
    }
    Ok(None)
}

fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}
