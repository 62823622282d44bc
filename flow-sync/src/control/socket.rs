//! A daemon's control socket. It is also the lock that stops two daemons owning the same flows.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::geteuid;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::sleep;

use super::role::Role;
use super::socket_dir::{SocketDir, connect, short_name};

/// How long to wait for another daemon that is just exiting, or just starting.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error(
        "another flow-sync is already running on this bridge and owns these flows ({role}, at \
         {socket:?}); stop it first, or give each `run` a --cookie of its own"
    )]
    Taken { role: Role, socket: PathBuf },
    #[error("another `flow-sync host` is already running (at {0:?}); stop it first")]
    SecondHost(PathBuf),
    #[error("cannot listen at {0:?}: {1}")]
    Unusable(PathBuf, io::Error),
}

/// Dropping it removes the socket.
#[derive(Debug)]
pub struct ControlSocket {
    listener: UnixListener,
    path: PathBuf,
    /// The device and inode of the file.
    file: (u64, u64),
}

impl ControlSocket {
    pub async fn bind(folder: &SocketDir, role: Role) -> Result<Self, BindError> {
        let path = folder.socket(role);
        let unusable = |error| BindError::Unusable(path.clone(), error);
        let deadline = Instant::now() + GRACE_PERIOD;
        loop {
            let late = Instant::now() >= deadline;
            let dir = OwnedFd::from(File::open(folder.dir()).map_err(unusable)?);
            // Anyone can lock the folder, so the lock is not worth waiting long for.
            let busy =
                flock(&dir, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
            if late || !busy {
                match conflicting_daemon(folder, role).await.map_err(unusable)? {
                    None => return Self::listen(&dir, path.clone()).map_err(unusable),
                    Some((socket, Role::HOST)) if late => {
                        return Err(BindError::SecondHost(socket));
                    }
                    Some((socket, role)) if late => return Err(BindError::Taken { role, socket }),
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
        let name = format!(".flow-sync.{}.{}", std::process::id(), dir.as_raw_fd());
        let draft = short_name(dir).join(name);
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

    /// Whether the socket's file is still there. Stopping Open vSwitch may remove its run folder.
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

impl Drop for ControlSocket {
    fn drop(&mut self) {
        if self.is_intact() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A socket that we may not open, or whose queue is full, counts as alive.
async fn conflicting_daemon(folder: &SocketDir, role: Role) -> io::Result<Option<(PathBuf, Role)>> {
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
