//! A connection after its handshake.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsStream;

use super::errors::explain;
use crate::io::transport::Stream;

/// A TLS stream that behaves as a socket does, for callers who always read and never flush.
pub(super) struct Encrypted(pub(super) TlsStream<Stream>);

impl AsyncRead for Encrypted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // The end of a write stays in rustls if the socket was full. A failure fails the read too.
        let _ = Pin::new(&mut self.0).poll_flush(context);
        let read = Pin::new(&mut self.0).poll_read(context, buffer);
        read.map(|result| match result {
            // A killed daemon says no goodbye. Both protocols notice a message that is cut short.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            result => result.map_err(explain),
        })
    }
}

impl AsyncWrite for Encrypted {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0)
            .poll_write(context, bytes)
            .map_err(|error| {
                // In TLS 1.3 a server rejects us after our handshake is done. Its alert says why.
                match self.poll_read(context, &mut ReadBuf::new(&mut [0])) {
                    Poll::Ready(Err(alert)) if alert.kind() == io::ErrorKind::InvalidData => alert,
                    _ => error,
                }
            })
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
