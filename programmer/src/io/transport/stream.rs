//! Opening and tuning sockets.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};

/// The kernel would go on sending SYNs to a dead host for two minutes.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(5);
/// Lets the switch go on reading while the next batch is encoded. The kernel may grant less.
const UNIX_SEND_BUFFER: usize = 1 << 20;

/// A connection of any kind.
pub(crate) type Stream = Box<dyn Socket>;

pub(crate) trait Socket: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Socket for T {}

pub(super) async fn connect_tcp(host: &str, port: u16) -> io::Result<Stream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port)))
        .await
        .map_err(|_| io::ErrorKind::TimedOut)??;
    tune_tcp(stream)
}

pub(super) async fn connect_unix(path: &Path) -> io::Result<Stream> {
    let (path, _directory) = addressable(path)?;
    tune_unix(UnixStream::connect(path).await?)
}

pub(super) fn tune_tcp(stream: TcpStream) -> io::Result<Stream> {
    stream.set_nodelay(true)?;
    // Buffer sizes are left alone: setting one turns off the kernel's own tuning.
    let keepalive = TcpKeepalive::new()
        .with_time(KEEPALIVE)
        .with_interval(KEEPALIVE);
    SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
    Ok(Box::new(stream))
}

pub(super) fn tune_unix(stream: UnixStream) -> io::Result<Stream> {
    SockRef::from(&stream).set_send_buffer_size(UNIX_SEND_BUFFER)?;
    Ok(Box::new(stream))
}

/// A name for `path` that fits a socket address, and holds for as long as the file stays open.
pub(super) fn addressable(path: &Path) -> io::Result<(PathBuf, Option<File>)> {
    match (
        SocketAddr::from_pathname(path),
        path.parent(),
        path.file_name(),
    ) {
        // A socket address holds 107 bytes. An open directory has a short name under /proc.
        (Err(_), Some(directory), Some(name)) if !directory.as_os_str().is_empty() => {
            let directory = File::open(directory)?;
            let short = Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string());
            Ok((short.join(name), Some(directory)))
        }
        _ => Ok((path.to_owned(), None)),
    }
}

/// The error for a peer that was reached, and will not do.
pub(super) fn refusal(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

/// Puts a limit on a handshake, which a silent or slow peer would draw out for ever.
pub(super) async fn in_time<T>(handshake: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| {
        let seconds = HANDSHAKE_TIMEOUT.as_secs();
        let reason = format!("the peer did not finish the handshake in {seconds} s");
        io::Error::new(io::ErrorKind::TimedOut, reason)
    };
    let result = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await;
    result.map_err(late)?
}

/// With no deadline, it never returns.
pub(crate) async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, UnixListener};

    use super::*;
    use crate::Remote;

    async fn assert_joined(mut client: Stream, mut server: impl Socket) {
        client.write_u8(7).await.unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 7);
    }

    #[tokio::test]
    async fn a_unix_path_may_exceed_a_socket_address() {
        let root = tempfile::tempdir().unwrap();
        let (short, long) = (root.path().join("d"), root.path().join("d".repeat(200)));
        std::fs::create_dir(&short).unwrap();
        let listener = UnixListener::bind(short.join("db.sock")).unwrap();
        std::fs::rename(&short, &long).unwrap();

        let (client, _) = Remote::unix(long.join("db.sock")).connect(0).await.unwrap();
        assert_joined(client, listener.accept().await.unwrap().0).await;
    }

    #[tokio::test]
    async fn the_default_port_applies_only_when_none_is_written() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        for (text, default) in [
            ("tcp:127.0.0.1".into(), port),
            (format!("tcp:127.0.0.1:{port}"), 0),
        ] {
            let (client, _) = text
                .parse::<Remote>()
                .unwrap()
                .connect(default)
                .await
                .unwrap();
            assert_joined(client, listener.accept().await.unwrap().0).await;
        }
    }
}
