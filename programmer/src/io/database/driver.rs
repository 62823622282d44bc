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
use crate::io::transport::{Remote, Stream, sleep_until};
use crate::model::Backoff;

const OVSDB_PORT: u16 = 6640;
const READ_SIZE: usize = 256 << 10;
/// A server that refuses us or talks nonsense will probably do so again, at some cost to both.
const DELAY_AFTER_DISAGREEMENT: Duration = Duration::from_secs(1);
/// An election or a catching up is soon over.
const DELAY_AFTER_UNFIT: Duration = Duration::from_millis(200);

/// Does a [`Client`](super::Client)'s input and output.
#[must_use = "the client does nothing until its driver runs"]
pub struct Driver {
    pub(super) remotes: Vec<Remote>,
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
        let start = time::Instant::now();
        let waits = self.remotes.iter().map(|remote| (remote.backoff(), start));
        let mut waits: Vec<_> = waits.collect();
        // Each remote has its own delay, so the next server is tried as soon as one fails.
        for (index, remote) in self.remotes.iter().enumerate().cycle() {
            let (backoff, next_attempt) = &mut waits[index];
            if *next_attempt > start {
                time::sleep_until(*next_attempt).await;
            }
            let Err(failure) = match remote.connect(OVSDB_PORT).await.map(|(stream, _)| stream) {
                Ok(stream) => self.serve(remote, stream, backoff).await,
                Err(error) => Err(Failure::Connect(error)),
            };
            self.disconnect(interrupted(remote, &failure));
            *next_attempt = time::Instant::now()
                + match failure {
                    Failure::Session(SessionError::Unfit(_)) => DELAY_AFTER_UNFIT,
                    Failure::Session(error) if !matches!(error, SessionError::Silent(_)) => {
                        DELAY_AFTER_DISAGREEMENT
                    }
                    _ => backoff.next_delay(),
                };
        }
        self.disconnect(Status::Interrupted("the client was given no remote".into()));
        std::future::pending().await
    }

    async fn serve(
        &self,
        remote: &Remote,
        stream: Stream,
        backoff: &mut Backoff,
    ) -> Result<Infallible, Failure> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let (mut input, mut output) = (Vec::with_capacity(READ_SIZE), Bytes::new());
        self.step(remote, Session::handle_connect)?;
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
                    self.step(remote, |session, now| session.handle_input(now, &input))?;
                    input.clear();
                }
                () = self.shared.output_ready.notified() => {}
                () = sleep_until(deadline) => self.step(remote, Session::handle_timeout)?,
            }
        }
    }

    /// Events are published under the same lock as the change, so no reader sees one alone.
    fn step(
        &self,
        remote: &Remote,
        step: impl FnOnce(&mut Session, Instant) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        let mut state = self.shared.lock();
        let result = step(&mut state.session, time::Instant::now().into_std());
        if let Err(SessionError::Protocol(_)) = result {
            state.refused.send_replace(true);
        }
        state.publish(
            result
                .as_ref()
                .err()
                .map(|error| interrupted(remote, error)),
        );
        result
    }

    fn disconnect(&self, status: Status) {
        let mut state = self.shared.lock();
        state.session.handle_disconnect();
        state.publish(Some(status));
    }
}

fn interrupted(remote: &Remote, reason: impl fmt::Display) -> Status {
    Status::Interrupted(format!("{remote}: {reason}").into())
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.disconnect(Status::Stopped);
        let mut state = self.shared.lock();
        state.changes = None;
        state.condition_waiters.clear();
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver")
            .field("remotes", &self.remotes)
            .finish_non_exhaustive()
    }
}
