//! Asks a bridge's daemons.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::request::Request;
use super::role::Role;
use super::socket_dir::{DaemonSocket, SocketDir, connect};
use super::status::DaemonStatus;

const MAX_ANSWER_BYTES: u64 = 256 << 20;
const STEP_ASIDE_TIMEOUT: Duration = Duration::from_secs(5);

/// One daemon's failure does not keep the request from the others.
pub async fn ask_all<T: DeserializeOwned>(
    bridge: &str,
    request: Request,
    timeout: Duration,
) -> Result<Vec<T>> {
    let folder = SocketDir::of(bridge)?;
    let answers = ask_each(&folder, request, timeout).await?;
    if answers.is_empty() {
        let others = match folder.other_bridges().unwrap_or_default() {
            names if names.is_empty() => String::new(),
            names => format!("; the daemons there know their bridges as {names:?}"),
        };
        bail!(
            "no {} is running for {bridge:?} in {:?}; \
             start one, or set OVS_RUNDIR as it was set for the daemon{others}",
            request.audience(),
            folder.dir()
        );
    }
    answers.into_iter().collect()
}

/// The answer of each daemon that the request is for, of which there may be none.
pub async fn ask_each<T: DeserializeOwned>(
    folder: &SocketDir,
    request: Request,
    timeout: Duration,
) -> Result<Vec<Result<T>>> {
    let mut answers = Vec::new();
    for socket in sockets_in(folder)?
        .into_iter()
        .filter(|it| request.is_for(it.1))
    {
        answers.extend(ask_within(socket, request, timeout).await.transpose());
    }
    Ok(answers)
}

/// A `run` that writes to the bridge, whether or not it would answer.
pub async fn running_writer(folder: &SocketDir) -> Result<Option<Role>> {
    for (socket, role) in sockets_in(folder)? {
        if role.has_files() && !role.observes() && !matches!(connect(&socket).await, Ok(None)) {
            return Ok(Some(role));
        }
    }
    Ok(None)
}

fn sockets_in(folder: &SocketDir) -> Result<Vec<DaemonSocket>> {
    (folder.sockets()).with_context(|| format!("cannot read {:?}", folder.dir()))
}

/// Gives nothing if the socket's daemon is gone.
pub async fn ask_within<T: DeserializeOwned>(
    (socket, role): DaemonSocket,
    request: Request,
    timeout: Duration,
) -> Result<Option<T>> {
    let answer = match tokio::time::timeout(timeout, ask(&socket, request)).await {
        Ok(answer) => answer,
        Err(_) => Err(anyhow!(
            "it did not answer in {timeout:?}, so it is stopped or stalled; it may still act on the request"
        )),
    };
    answer.with_context(|| format!("cannot ask `flow-sync {role}` at {socket:?}"))
}

/// Has `flow-sync host` give up the bridge, if it keeps it in a way that excludes `role`.
pub async fn take_over_from_host(bridge: &str, role: Role) {
    let sockets = SocketDir::of(bridge).ok().and_then(|it| it.sockets().ok());
    for socket in (sockets.into_iter().flatten()).filter(|it| role.excludes(it.1)) {
        // Any other daemon stays, and is reported when ours cannot start.
        let _ = ask_within::<bool>(socket, Request::StepAside, STEP_ASIDE_TIMEOUT).await;
    }
}

/// The status of each `run` that writes to the bridge, and that answers.
pub async fn ask_writers(bridge: &str) -> Vec<DaemonStatus> {
    let sockets = SocketDir::of(bridge).ok().and_then(|it| it.sockets().ok());
    let mut answers: Vec<DaemonStatus> = Vec::new();
    for (socket, role) in sockets.unwrap_or_default() {
        if role.has_files() && !role.observes() {
            answers.extend(ask(&socket, Request::Status).await.ok().flatten());
        }
    }
    answers
}

async fn ask<T: DeserializeOwned>(socket: &Path, request: Request) -> Result<Option<T>> {
    let mut stream = match connect(socket).await {
        Ok(Some(stream)) => stream,
        Ok(None) => return Ok(None),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            bail!("permission denied; only its own user and root may")
        }
        Err(error) => return Err(error.into()),
    };
    stream.write_all(request.line().as_bytes()).await?;
    let mut answer: Vec<u8> = Vec::new();
    let mut limited = stream.take(MAX_ANSWER_BYTES);
    limited.read_to_end(&mut answer).await?;
    if answer.is_empty() {
        bail!("it hung up; if it has been running since before an upgrade, restart it");
    }
    serde_json::from_slice(&answer)
        .context("its answer is not understood; it may be of another release, so restart it")
}
