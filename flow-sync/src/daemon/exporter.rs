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
use prometheus::TextEncoder;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::{sleep, timeout};
use tracing::{error, info};

use super::Service;
use crate::cli;

const DISK_TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPT_RETRY: Duration = Duration::from_millis(250);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A client beyond these displaces the oldest, so idle clients neither block a scrape nor use up descriptors.
const MAX_CLIENTS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;

pub(super) struct Exporter<S> {
    service: Arc<S>,
    listener: Option<TcpListener>,
    /// Locked while it is written, so that the last text wins.
    file: Option<Arc<Mutex<PathBuf>>>,
}

impl<S: Service> Exporter<S> {
    pub(super) async fn start(service: Arc<S>, args: &cli::Metrics) -> Result<Self> {
        let mut listener = None;
        if let Some(address) = args.metrics_listen {
            let bound = TcpListener::bind(address).await;
            let bound = bound.with_context(|| format!("cannot serve metrics on {address}"))?;
            info!("serving metrics at http://{}/metrics", bound.local_addr()?);
            listener = Some(bound);
        }
        let file = args.metrics_file.clone();
        let exporter = Self {
            service,
            listener,
            file: file.map(|path| Arc::new(Mutex::new(path))),
        };
        exporter
            .write(read(&*exporter.service, false).await?)
            .await?;
        Ok(exporter)
    }

    pub(super) async fn run(&self) -> Result<Infallible> {
        tokio::select! {
            ended = self.listen() => ended,
            ended = self.keep_file() => ended,
        }
    }

    /// Writes the file a last time, so that it does not go on saying that the bridge is in sync.
    pub(super) async fn finish(&self) {
        if let Ok(text) = read(&*self.service, false).await {
            let _ = timeout(DISK_TIMEOUT, self.write(text)).await;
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
            clients.push(tokio::spawn(serve(client, self.service.clone())).abort_handle());
        }
    }

    async fn keep_file(&self) -> Result<Infallible> {
        if self.file.is_none() {
            return pending().await;
        }
        let mut changes = self.service.changes();
        let mut failing = false;
        loop {
            let written = self.write(read(&*self.service, true).await?).await;
            match &written {
                Err(error) if !failing => error!("{error:#}"),
                Ok(()) if failing => info!("wrote the metrics again"),
                _ => {}
            }
            failing = written.is_err();
            changes.wait().await;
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

async fn read(service: &impl Service, is_running: bool) -> Result<String> {
    let registry = service.metrics(is_running).await?;
    Ok(TextEncoder::new().encode_to_string(&registry.gather())?)
}

/// Replaces the file atomically. Anyone may read it, as the collector runs as another user.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|file| !file.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let dir = path.parent().unwrap_or(path);
    let mut draft = tempfile::NamedTempFile::new_in(dir)
        // The error names the draft, which the user has never heard of.
        .map_err(|error| {
            io::Error::other(format!(
                "{}; its folder must exist and be writable",
                error.kind()
            ))
        })?;
    draft.write_all(text.as_bytes())?;
    draft
        .as_file()
        .set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

async fn serve(client: TcpStream, service: Arc<impl Service>) {
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(
            TokioIo::new(client),
            service_fn(|request| respond(request, &*service)),
        );
    let _ = timeout(CLIENT_TIMEOUT, connection).await;
}

async fn respond(request: Request<Incoming>, service: &impl Service) -> Result<Response<String>> {
    let response = Response::builder().header(CONTENT_TYPE, prometheus::TEXT_FORMAT);
    Ok(match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, "/metrics") => response.body(read(service, true).await?),
        (_, "/metrics") => response
            .status(StatusCode::METHOD_NOT_ALLOWED)
            .header(ALLOW, "GET, HEAD")
            .body(String::new()),
        _ => response
            .status(StatusCode::NOT_FOUND)
            .body("The metrics are at /metrics\n".to_owned()),
    }?)
}
