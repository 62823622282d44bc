//! TLS as Open vSwitch uses it: both ends show a certificate, and only its chain is checked.

mod certificate;
mod encrypted;
mod errors;
#[cfg(test)]
mod tests;
mod trust;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::NoServerSessionStorage;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ClientConfig, Error, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Stream, TlsError};
use certificate::{Certificate, USABLE_KEYS};
use encrypted::Encrypted;
use errors::{MAKE_VERSION_3, failed};
use trust::Trust;

const LARGEST_FILE: u64 = 4 << 20;
const MALFORMED: &str = "it holds a malformed certificate; inspect it with `openssl x509 -text`";

/// Keys for `ssl:` and `pssl:` remotes. Clones are cheap.
///
/// A peer is accepted if it shows a current certificate that the CA signed, or a self-signed one
/// that is itself among the CAs. As in Open vSwitch, the name in it is not checked, so the CA
/// should be one that signs only for your network.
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

        let identity = read_identity(&key_file, &chain_file, &provider)?;
        let identity = Arc::new(SingleCertAndKey::from(identity));
        let trust = Trust::new(ca_file.read()?, &provider);
        let trust = Arc::new(trust.ok_or_else(|| ca_file.error(MALFORMED))?);

        let unsupported = |_| TlsError("this build has neither TLS 1.2 nor 1.3".into());
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(unsupported)?
            .dangerous()
            .with_custom_certificate_verifier(trust.clone())
            .with_client_cert_resolver(identity.clone());
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unsupported)?
            .with_client_cert_verifier(trust)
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
        // rustls wants a name. An address is not sent to the peer, and `Trust` ignores it.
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

fn read_identity(
    key_file: &PemFile<'_>,
    chain_file: &PemFile<'_>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, TlsError> {
    let key = key_file.read::<PrivateKeyDer<'_>>()?.swap_remove(0);
    let chain: Vec<CertificateDer<'_>> = chain_file.read()?;
    let own = chain.first().and_then(|der| Certificate::parse(der));
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        let cause = match own.as_ref().and_then(Certificate::unusable_key) {
            Some(key) => format!("its certificate is for {key}, which is not supported"),
            None => "it is damaged, or of a kind that is not supported".into(),
        };
        key_file.error(format!("{cause}; use a key that is {USABLE_KEYS}"))
    })?;
    let identity = CertifiedKey::new(chain, key);
    identity.keys_match().map_err(|error| match error {
        Error::InconsistentKeys(_) => key_file.error(format!(
            "it is not the key of {:?}; give the key that the first certificate there was made for",
            chain_file.1
        )),
        _ if own.is_some_and(|own| !own.is_version_3()) => chain_file.error(format!(
            "it is older than X.509 version 3; {MAKE_VERSION_3}"
        )),
        _ => chain_file.error(
            "it is malformed, or has a critical extension that is not supported; inspect it with \
             `openssl x509 -text`",
        ),
    })?;
    Ok(identity)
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
        objects.ok_or_else(|| self.error("it holds none in unencrypted PEM form; `openssl pkey` converts a key, and `openssl x509` a certificate"))
    }

    fn error(&self, reason: impl fmt::Display) -> TlsError {
        TlsError(format!(
            "cannot use {:?} as the {}: {reason}",
            self.1, self.0
        ))
    }
}
