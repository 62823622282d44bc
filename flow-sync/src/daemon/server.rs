//! Answers on the control socket, and keeps that socket in place.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, yield_now};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tracing::{debug, info, warn};

use super::Service;
use crate::control::{BindError, ControlSocket, Request, Role, SocketDir};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: u64 = 64;
/// So many clients may be served, and so many more may be waiting or idle. One beyond those displaces
/// the oldest, so that idle clients neither block a request nor use up the descriptors.
const MAX_CLIENTS: usize = 64;

pub struct Server<S> {
    service: Arc<S>,
    folder: SocketDir,
    role: Role,
    socket: Option<ControlSocket>,
    warned: bool,
}

impl<S: Service> Server<S> {
    pub async fn start(service: Arc<S>) -> Result<Self> {
        let (folder, role) = service.address()?;
        let mut server = Self {
            service,
            folder,
            role,
            socket: None,
            warned: false,
        };
        server.ensure_socket().await?;
        Ok(server)
    }

    pub async fn run(&mut self) -> Result<Infallible> {
        let mut checks = interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut waiting, served) = (
            VecDeque::<AbortHandle>::new(),
            Arc::new(Semaphore::new(MAX_CLIENTS)),
        );
        loop {
            tokio::select! {
                _ = checks.tick() => self.ensure_socket().await?,
                client = next_client(self.socket.as_ref()) => {
                    waiting.retain(|client| !client.is_finished());
                    if waiting.len() == MAX_CLIENTS {
                        waiting.pop_front().inspect(AbortHandle::abort);
                    }
                    let admission = admit(client, served.clone(), self.service.clone(), self.role);
                    waiting.push_back(tokio::spawn(logged(admission)).abort_handle());
                    // A request that is there already is read before more clients can displace it.
                    yield_now().await;
                }
            }
        }
    }

    /// Binds the socket if it is missing. Repairs matter more than the socket, so the only error
    /// is that another daemon owns the same flows.
    async fn ensure_socket(&mut self) -> Result<()> {
        if self.socket.as_ref().is_some_and(ControlSocket::is_intact) {
            return Ok(());
        }
        self.socket = None;
        let bridge = self.folder.stem();
        match ControlSocket::bind(&self.folder, self.role).await {
            Ok(socket) => {
                self.socket = Some(socket);
                if std::mem::take(&mut self.warned) {
                    info!(bridge, "status, pause and resume work now");
                }
            }
            Err(taken @ (BindError::Taken { .. } | BindError::SecondHost(_))) => {
                return Err(taken.into());
            }
            Err(_) if self.warned => {}
            Err(error) => {
                warn!(
                    bridge,
                    "status, pause and resume will not work yet: {error}"
                );
                self.warned = true;
            }
        }
        Ok(())
    }
}

async fn next_client(socket: Option<&ControlSocket>) -> UnixStream {
    let Some(socket) = socket else {
        return pending().await;
    };
    loop {
        match socket.accept().await {
            Ok(client) => return client,
            // An error such as a lack of file descriptors would come again at once.
            Err(_) => sleep(CHECK_INTERVAL).await,
        }
    }
}

/// Reads the request, and has another task answer it.
async fn admit(
    mut client: UnixStream,
    served: Arc<Semaphore>,
    service: Arc<impl Service>,
    role: Role,
) -> Result<()> {
    let mut line = String::new();
    let mut reader = BufReader::new((&mut client).take(MAX_REQUEST_BYTES));
    timeout(CLIENT_TIMEOUT, reader.read_line(&mut line)).await??;
    let request = Request::from_line(&line).filter(|it| it.is_for(role));
    let request = request.context("it made no known request")?;
    let place = served.acquire_owned().await?;
    tokio::spawn(logged(async move {
        let _place = place;
        let answer = tokio::select! {
            answer = service.obey(request) => answer?,
            // This wait has no end of its own while the switch is away.
            _ = client.read_u8(), if request == Request::AwaitRestore => return Ok(()),
        };
        Ok(timeout(CLIENT_TIMEOUT, client.write_all(&answer)).await??)
    }));
    Ok(())
}

async fn logged(serving: impl Future<Output = Result<()>>) {
    if let Err(error) = serving.await {
        debug!("dropped a client of the control socket: {error}");
    }
}
