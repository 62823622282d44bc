//! TLS as Open vSwitch uses it: both ends show a certificate, and only its chain is checked.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::{
    NoServerSessionStorage, ParsedCertificate, WebPkiClientVerifier,
};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, ServerConfig,
    SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use super::stream::refusal;
use super::{Stream, TlsError};

const LARGEST_FILE: u64 = 4 << 20;

/// Keys for `ssl:` and `pssl:` remotes. Clones are cheap.
///
/// A peer is accepted if it shows a current certificate that the CA signed. As in Open vSwitch,
/// the name in it is not checked, so the CA should be one that signs only for your network.
#[derive(Clone)]
pub struct Tls {
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Tls {
    /// Reads the PEM files that Open vSwitch's programs take as `--private-key`, `--certificate`
    /// and `--ca-cert`. The last holds the CA, or the CAs, of the peers.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or lacks what it should hold, or the key is not the certificate's.
    pub fn from_files(
        private_key: impl AsRef<Path>,
        certificate: impl AsRef<Path>,
        ca_cert: impl AsRef<Path>,
    ) -> Result<Self, TlsError> {
        let key_file = PemFile("private key", private_key.as_ref());
        let chain_file = PemFile("certificate", certificate.as_ref());
        let ca_file = PemFile("CA certificate", ca_cert.as_ref());
        // rustls would rather have a post-quantum provider, which is a much larger build.
        #[allow(deprecated)]
        let provider = Arc::new(crypto::ring::default_provider());

        let key = key_file.read::<PrivateKeyDer<'_>>()?.swap_remove(0);
        let key = provider
            .key_provider
            .load_private_key(key)
            .map_err(|_| key_file.error("it must be RSA of 2048 to 4096 bits, ECDSA or Ed25519"))?;
        let identity = CertifiedKey::new(chain_file.read()?, key);
        identity.keys_match().map_err(|error| match error {
            Error::InconsistentKeys(_) => {
                key_file.error(format!("it is not the key of {:?}", chain_file.1))
            }
            _ => chain_file.error(format!("it must be X.509 version 3 ({error})")),
        })?;
        let identity = Arc::new(SingleCertAndKey::from(identity));

        let mut roots = RootCertStore::empty();
        for ca in ca_file.read()? {
            roots.add(ca).map_err(|error| ca_file.error(error))?;
        }
        let roots = Arc::new(roots);
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone())
            .build()
            .map_err(|error| ca_file.error(error))?;
        let servers = Arc::new(AnyName {
            roots,
            algorithms: provider.signature_verification_algorithms,
        });

        let unsupported = |error: Error| TlsError(error.to_string());
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(unsupported)?
            .dangerous()
            .with_custom_certificate_verifier(servers)
            .with_client_cert_resolver(identity.clone());
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unsupported)?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(identity);
        // A resumed session would skip the check of a certificate that has expired since.
        client.resumption = Resumption::disabled();
        server.session_storage = Arc::new(NoServerSessionStorage {});
        server.send_tls13_tickets = 0;
        Ok(Self {
            client: Arc::new(client),
            server: Arc::new(server),
        })
    }

    pub(super) async fn connect(&self, stream: Stream) -> io::Result<Stream> {
        // rustls wants a name. An address is not sent to the peer, and `AnyName` ignores it.
        let name = ServerName::from(Ipv4Addr::UNSPECIFIED);
        let handshake = TlsConnector::from(self.client.clone()).connect(name, stream);
        Ok(Box::new(Encrypted(handshake.await.map_err(failed)?.into())))
    }

    pub(super) async fn accept(&self, stream: Stream) -> io::Result<Stream> {
        let handshake = TlsAcceptor::from(self.server.clone()).accept(stream);
        Ok(Box::new(Encrypted(handshake.await.map_err(failed)?.into())))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// What a file should hold, and its path.
struct PemFile<'a>(&'static str, &'a Path);

impl PemFile<'_> {
    /// Returns at least one object. Text around the blocks, as `ovs-pki` writes, is skipped.
    fn read<T: PemObject>(&self) -> Result<Vec<T>, TlsError> {
        let mut text = Vec::new();
        let length = File::open(self.1)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut text))
            .map_err(|error| self.error(error))?;
        if length as u64 > LARGEST_FILE {
            return Err(self.error(format!("it is over {} MiB", LARGEST_FILE >> 20)));
        }
        // The parser's own errors quote the file, which may be secret.
        let objects: Result<Vec<T>, pem::Error> = T::pem_slice_iter(&text).collect();
        let objects = objects.ok().filter(|objects| !objects.is_empty());
        objects.ok_or_else(|| self.error("it holds none in unencrypted PEM form"))
    }

    fn error(&self, reason: impl fmt::Display) -> TlsError {
        TlsError(format!(
            "cannot use {:?} as the {}: {reason}",
            self.1, self.0
        ))
    }
}

/// Checks all but the name: `ovs-pki` puts a label and a UUID there, not a host.
#[derive(Debug)]
struct AnyName {
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(certificate)?,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The error of a handshake.
fn failed(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::InvalidData => explain(error),
        _ => refusal(format!(
            "the peer broke off the TLS handshake ({error}); does it use TLS, and have its keys?"
        )),
    }
}

fn explain(error: io::Error) -> io::Error {
    use CertificateError::{BadSignature, Expired, ExpiredContext, UnknownIssuer};

    let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref()) else {
        return error;
    };
    match cause {
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            refusal("the peer's certificate is not signed by the CA in --ca-cert")
        }
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
            refusal("the peer's certificate has expired")
        }
        Error::InvalidCertificate(fault) => {
            refusal(format!("the peer's certificate is not valid: {fault}"))
        }
        Error::NoCertificatesPresented => refusal("the peer showed no certificate"),
        Error::AlertReceived(alert) => refusal(format!(
            "the peer refused TLS ({alert:?}); does it trust our certificate?"
        )),
        Error::InvalidMessage(_) => refusal("the peer does not speak TLS"),
        other => refusal(format!("TLS failed: {other}")),
    }
}

/// A TLS stream that behaves as a socket does, for callers who always read and never flush.
struct Encrypted(TlsStream<Stream>);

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
