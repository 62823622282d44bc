//! Joins a session to sockets and the clock.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use bytes::Bytes;
use ovsdb_proto::{Session, SessionError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time;

use super::Status;
use super::shared::Shared;
use crate::transport::{Backoff, Remote, Stream};

const OVSDB_PORT: u16 = 6640;
const READ_SIZE: usize = 256 << 10;
/// A server that refuses us or talks nonsense will probably do so again, at some cost to both.
const DELAY_AFTER_DISAGREEMENT: Duration = Duration::from_secs(1);

/// Does a [`Client`](super::Client)'s input and output.
#[must_use = "the client does nothing until its driver runs"]
pub struct Driver {
    pub(super) remote: Remote,
    pub(super) shared: Arc<Shared>,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("the server closed the connection")]
    Closed,
    #[error("the connection failed: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl Driver {
    /// Connects, and reconnects after any failure. It never returns: drop the future to stop.
    pub async fn run(self) {
        let mut backoff = Backoff::new(&self.remote);
        loop {
            let Err(failure) = match self.remote.connect(OVSDB_PORT).await {
                Ok(stream) => self.serve(stream, &mut backoff).await,
                Err(error) => Err(Failure::Connect(error)),
            };
            self.disconnect(self.interrupted(&failure));
            time::sleep(match failure {
                Failure::Session(error) if !matches!(error, SessionError::Silent(_)) => {
                    DELAY_AFTER_DISAGREEMENT
                }
                _ => backoff.next_delay(),
            })
            .await;
        }
    }

    async fn serve(&self, stream: Stream, backoff: &mut Backoff) -> Result<Infallible, Failure> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let (mut input, mut output) = (Vec::with_capacity(READ_SIZE), Bytes::new());
        self.step(Session::handle_connect)?;
        loop {
            let deadline = {
                let session = &mut self.shared.lock().session;
                if session.is_synced() {
                    backoff.reset();
                }
                if output.is_empty() {
                    output = session.poll_transmit().unwrap_or_default();
                }
                session.poll_timeout()
            };
            // Reading goes on while a write is blocked, or both ends could wait for ever. The timer
            // comes last, so that an answer that is already here is not taken for silence.
            tokio::select! {
                biased;
                written = writer.write_buf(&mut output), if !output.is_empty() => {
                    if written? == 0 {
                        return Err(Failure::Closed);
                    }
                }
                read = reader.read_buf(&mut input) => {
                    if read? == 0 {
                        return Err(Failure::Closed);
                    }
                    self.step(|session, now| session.handle_input(now, &input))?;
                    input.clear();
                }
                () = self.shared.output_ready.notified() => {}
                () = sleep_until(deadline) => self.step(Session::handle_timeout)?,
            }
        }
    }

    /// Events are published under the same lock as the change, so no reader sees one alone.
    fn step(
        &self,
        step: impl FnOnce(&mut Session, Instant) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        let mut state = self.shared.lock();
        let result = step(&mut state.session, time::Instant::now().into_std());
        state.publish(result.as_ref().err().map(|error| self.interrupted(error)));
        result
    }

    fn interrupted(&self, reason: impl fmt::Display) -> Status {
        Status::Interrupted(format!("{}: {reason}", self.remote).into())
    }

    fn disconnect(&self, status: Status) {
        let mut state = self.shared.lock();
        state.session.handle_disconnect();
        state.publish(Some(status));
    }
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.disconnect(Status::Stopped);
        self.shared.lock().changes = None;
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver")
            .field("remote", &self.remote)
            .finish_non_exhaustive()
    }
}
