//! Asks a bridge's daemons.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::folder::{Folder, connect};
use super::request::Request;
use super::standing::Standing;

const MAX_ANSWER_BYTES: u64 = 256 << 20;

/// One daemon's failure does not keep the request from the others.
pub async fn ask_all(bridge: &str, request: Request, patience: Duration) -> Result<Vec<Standing>> {
    let folder = Folder::of(bridge)?;
    let sockets = match folder.sockets() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        found => found.with_context(|| format!("cannot read {:?}", folder.dir))?,
    };
    let mut answers: Vec<Result<Standing>> = Vec::new();
    for (socket, role) in sockets {
        let late = |_| {
            Err(anyhow!(
                "it did not answer in {patience:?}, and may yet obey"
            ))
        };
        let answer = tokio::time::timeout(patience, ask(&socket, request)).await;
        let answer = answer.unwrap_or_else(late);
        let context = || format!("cannot ask `flow-sync {role}` at {socket:?}");
        answers.extend(answer.with_context(context).transpose());
    }
    if answers.is_empty() {
        bail!(
            "no `flow-sync run` or `guard` is running for {bridge:?} in {:?}; \
             start one, or set OVS_RUNDIR as it was set for the daemon",
            folder.dir
        );
    }
    answers.into_iter().collect()
}

async fn ask(socket: &Path, request: Request) -> Result<Option<Standing>> {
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
        bail!("it hung up");
    }
    serde_json::from_slice(&answer).context("its answer is not understood")
}
