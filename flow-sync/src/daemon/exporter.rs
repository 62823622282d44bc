//! Gets the metrics out: over HTTP, and into a file.

use std::convert::Infallible;
use std::fs::{self, Permissions};
use std::future::pending;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::{sleep, timeout};
use tracing::{error, info};

use super::state::Daemon;
use crate::cli;

const DISK_PATIENCE: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(250);
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);
/// One more displaces the oldest, so idle clients neither block a scrape nor use up descriptors.
const MAX_CLIENTS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;

pub(super) struct Exporter {
    daemon: Arc<Daemon>,
    listener: Option<TcpListener>,
    /// Locked while it is written, so that the last text wins.
    file: Option<Arc<Mutex<PathBuf>>>,
}

impl Exporter {
    pub(super) async fn start(daemon: Arc<Daemon>, args: &cli::Metrics) -> Result<Self> {
        let mut listener = None;
        if let Some(address) = args.metrics_listen {
            let bound = TcpListener::bind(address).await;
            let bound = bound.with_context(|| format!("cannot serve metrics on {address}"))?;
            info!("serving metrics at http://{}/metrics", bound.local_addr()?);
            listener = Some(bound);
        }
        let file = args.metrics_file.clone();
        let exporter = Self {
            daemon,
            listener,
            file: file.map(|path| Arc::new(Mutex::new(path))),
        };
        exporter
            .write(exporter.daemon.metrics.render(None)?)
            .await?;
        Ok(exporter)
    }

    pub(super) async fn run(&self) -> Result<Infallible> {
        tokio::select! {
            ended = self.listen() => ended,
            ended = self.keep_file() => ended,
        }
    }

    /// A file that is left behind must not go on saying that all is well.
    pub(super) async fn finish(&self) {
        if let Ok(text) = self.daemon.metrics.render(None) {
            let _ = timeout(DISK_PATIENCE, self.write(text)).await;
        }
    }

    async fn listen(&self) -> Result<Infallible> {
        let Some(listener) = &self.listener else {
            return pending().await;
        };
        let mut clients: Vec<AbortHandle> = Vec::new();
        loop {
            let Ok((client, _)) = listener.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            clients.retain(|client| !client.is_finished());
            if clients.len() == MAX_CLIENTS {
                clients.remove(0).abort();
            }
            clients.push(tokio::spawn(serve(client, self.daemon.clone())).abort_handle());
        }
    }

    async fn keep_file(&self) -> Result<Infallible> {
        if self.file.is_none() {
            return pending().await;
        }
        let mut news = self.daemon.news();
        let mut failing = false;
        loop {
            let written = self.write(read(&self.daemon).await?).await;
            match (std::mem::replace(&mut failing, written.is_err()), written) {
                (false, Err(error)) => error!("{error:#}"),
                (true, Ok(())) => info!("wrote the metrics again"),
                _ => {}
            }
            news.wait().await;
        }
    }

    async fn write(&self, text: String) -> Result<()> {
        let Some(file) = &self.file else {
            return Ok(());
        };
        let path = file.clone().lock_owned().await;
        let context = format!("cannot write the metrics to {:?}", *path);
        let written = spawn_blocking(move || replace(&path, &text)).await?;
        written.context(context)
    }
}

async fn read(daemon: &Daemon) -> Result<String> {
    Ok(daemon.metrics.render(Some(&daemon.standing().await?))?)
}

/// A reader sees the old text or the new, and is seldom our user.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|file| !file.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let dir = path.parent().unwrap_or(path);
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(text.as_bytes())?;
    draft
        .as_file()
        .set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

async fn serve(client: TcpStream, daemon: Arc<Daemon>) {
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(
            TokioIo::new(client),
            service_fn(|request| respond(request, &daemon)),
        );
    let _ = timeout(CLIENT_PATIENCE, connection).await;
}

async fn respond(request: Request<Incoming>, daemon: &Daemon) -> Result<Response<String>> {
    let response = Response::builder().header(CONTENT_TYPE, prometheus::TEXT_FORMAT);
    Ok(match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => response.body(read(daemon).await?),
        (_, "/metrics") => response
            .status(StatusCode::METHOD_NOT_ALLOWED)
            .header(ALLOW, "GET, HEAD")
            .body(String::new()),
        _ => response
            .status(StatusCode::NOT_FOUND)
            .body("The metrics are at /metrics\n".to_owned()),
    }?)
}
