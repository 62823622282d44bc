//! Passive remotes: a socket that stays bound, and checks several peers at a time.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use tokio::net::{TcpListener, UnixListener};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{debug, info, warn};

use super::Tls;
use super::address::{Address, Local};
use super::peer::{Greeted, Peer};
use super::stream::{Stream, addressable, connect_unix, in_time, tune_tcp, tune_unix};

/// One more peer than this displaces the oldest, so silent ones cannot keep the right one out.
const MAX_PENDING: usize = 64;
/// An accept fails when descriptors run out, and would fail again at once.
const DELAY_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Listener {
    bound: tokio::sync::Mutex<Option<Bound>>,
    handover: Arc<Handover>,
}

/// Dropping it stops the listening.
struct Bound {
    task: AbortHandle,
    _file: Option<SocketFile>,
}

impl Drop for Bound {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What the accepting task leaves for the next caller of [`Listener::next`].
#[derive(Default)]
struct Handover {
    /// Only the latest peer waits: one that calls again has given up on its earlier call.
    admitted: Mutex<Option<Greeted>>,
    arrival: Notify,
    last_refusal: Mutex<Option<String>>,
}

impl Listener {
    /// Binds the socket if need be, and waits for a peer that completes the handshake.
    pub(super) async fn next(
        &self,
        local: &Local,
        default_port: u16,
        tls: Option<&Tls>,
        peer: &Peer,
    ) -> io::Result<Greeted> {
        let mut bound = self.bound.lock().await;
        // The task ends with its runtime, which a remote may outlive.
        bound.take_if(|bound| bound.task.is_finished());
        if bound.is_none() {
            let (socket, actual, file) = ServerSocket::bind(local, default_port).await?;
            let acceptor = Acceptor {
                address: Address::Passive(actual),
                tls: tls.cloned(),
                peer: peer.clone(),
                handover: self.handover.clone(),
            };
            info!("listening on {}", acceptor.address);
            let task = tokio::spawn(Arc::new(acceptor).run(socket)).abort_handle();
            *bound = Some(Bound { task, _file: file });
        }
        loop {
            if let Some(stream) = lock(&self.handover.admitted).take() {
                return Ok(stream);
            }
            self.handover.arrival.notified().await;
        }
    }

    pub(super) fn last_refusal(&self) -> Option<String> {
        lock(&self.handover.last_refusal).clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Acceptor {
    address: Address,
    tls: Option<Tls>,
    peer: Peer,
    handover: Arc<Handover>,
}

impl Acceptor {
    async fn run(self: Arc<Self>, socket: ServerSocket) {
        let mut tasks = JoinSet::new();
        let mut pending = VecDeque::<AbortHandle>::new();
        loop {
            let (stream, name) = match socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    self.refuse("a peer", &error);
                    tokio::time::sleep(DELAY_AFTER_FAILED_ACCEPT).await;
                    continue;
                }
            };
            while tasks.try_join_next().is_some() {}
            pending.retain(|task| !task.is_finished());
            if pending.len() == MAX_PENDING
                && let Some(oldest) = pending.pop_front()
            {
                oldest.abort();
            }
            pending.push_back(tasks.spawn(self.clone().check_peer(stream, name)));
            // In a burst, each peer gets its turn before it can be displaced.
            tokio::task::yield_now().await;
        }
    }

    async fn check_peer(self: Arc<Self>, mut stream: Stream, name: String) {
        let handshake = async {
            if let Some(tls) = &self.tls {
                stream = tls.accept(stream).await?;
            }
            self.peer.check(stream).await
        };
        match in_time(handshake).await {
            Ok(stream) => {
                *lock(&self.handover.last_refusal) = None;
                *lock(&self.handover.admitted) = Some(stream);
                self.handover.arrival.notify_one();
            }
            Err(error) => self.refuse(&name, &error),
        }
    }

    /// A refused switch keeps calling, so a repeat is logged only in detail.
    fn refuse(&self, name: &str, error: &io::Error) {
        let text = format!("refused {name}: {error}");
        let previous = lock(&self.handover.last_refusal).replace(text.clone());
        if previous.as_ref() == Some(&text) {
            debug!("{}: {text}", self.address);
        } else {
            warn!("{}: {text}", self.address);
        }
    }
}

enum ServerSocket {
    Unix(UnixListener),
    Tcp(TcpListener),
}

impl ServerSocket {
    /// Also returns the address with its defaults filled in.
    async fn bind(
        local: &Local,
        default_port: u16,
    ) -> io::Result<(Self, Local, Option<SocketFile>)> {
        match *local {
            Local::Unix(ref path) => {
                remove_if_stale(path).await?;
                let (short, _directory) = addressable(path)?;
                let socket = UnixListener::bind(short)?;
                let file = SocketFile {
                    path: path.clone(),
                    inode: fs::symlink_metadata(path)?.ino(),
                };
                Ok((Self::Unix(socket), local.clone(), Some(file)))
            }
            Local::Tcp { port, ip, tls } => {
                let ip = ip.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
                let socket = TcpListener::bind((ip, port.unwrap_or(default_port))).await?;
                let (port, ip) = (Some(socket.local_addr()?.port()), Some(ip));
                Ok((Self::Tcp(socket), Local::Tcp { port, ip, tls }, None))
            }
        }
    }

    /// Also returns what to call the peer in the log.
    async fn accept(&self) -> io::Result<(Stream, String)> {
        match self {
            Self::Unix(socket) => Ok((tune_unix(socket.accept().await?.0)?, "a peer".into())),
            Self::Tcp(socket) => {
                let (stream, address) = socket.accept().await?;
                Ok((tune_tcp(stream)?, address.ip().to_string()))
            }
        }
    }
}

/// Removes a socket that nothing listens on. Any other file is in use, and is an error.
async fn remove_if_stale(path: &Path) -> io::Result<()> {
    let reason = match fs::symlink_metadata(path) {
        // If the trouble is more than that there is no such file, binding will tell.
        Err(_) => return Ok(()),
        Ok(file) if !file.file_type().is_socket() => "the file exists, and is not a socket",
        Ok(_) => match connect_unix(path).await.map_err(|error| error.kind()) {
            Err(io::ErrorKind::ConnectionRefused) => return fs::remove_file(path),
            Err(io::ErrorKind::PermissionDenied) => "the socket belongs to another user",
            _ => "another program is listening there",
        },
    };
    Err(io::Error::new(io::ErrorKind::AddrInUse, reason))
}

/// Removed when dropped, unless another file has taken its place.
struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            // If it stays, it is stale, and the next listener replaces it.
            let _ = fs::remove_file(&self.path);
        }
    }
}
