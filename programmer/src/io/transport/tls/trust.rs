//! Decides whether to accept a peer's certificate, whichever end has called.

use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::verify_server_cert_signed_by_trust_anchor;
use tokio_rustls::rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};
use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280::{ID_KP_CLIENT_AUTH, ID_KP_SERVER_AUTH};

use super::certificate::Certificate;
use super::errors::Defect;

/// A longer chain is refused anyway, so no more of it is searched for the reason.
const LONGEST_CHAIN: usize = 8;

/// Checks all but the name: `ovs-pki` puts a label and a UUID there, not a host.
#[derive(Debug)]
pub(super) struct Trust {
    /// The certificates in `--ca-cert`.
    listed: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
    clients: Arc<dyn ClientCertVerifier>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    /// Returns `None` if a certificate is malformed.
    pub(super) fn new(
        listed: Vec<CertificateDer<'static>>,
        provider: &Arc<CryptoProvider>,
    ) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in &listed {
            roots.add(certificate.clone()).ok()?;
        }
        let roots = Arc::new(roots);
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        Some(Self {
            listed,
            roots,
            clients: clients.build().ok()?,
            algorithms: provider.signature_verification_algorithms,
        })
    }

    /// Takes the verdict on the peer's chain, and amends it where OpenSSL's would differ.
    fn review(
        &self,
        verdict: Result<(), Error>,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        purpose: ObjectIdentifier,
        now: UnixTime,
    ) -> Result<(), Error> {
        let Some(peer) = Certificate::parse(der) else {
            return verdict;
        };
        if !peer.is_version_3() {
            return Err(Defect::Version.into());
        }
        if let Some(key) = peer.unusable_key() {
            return Err(Defect::PeerKey(key).into());
        }
        let Err(error) = verdict else {
            return Ok(());
        };
        if !peer.is_self_issued() {
            return Err(self
                .find_defect(peer, intermediates)
                .map_or(error, Error::from));
        }
        // rustls refuses a CA's certificate as a peer's, and `openssl req -x509` makes just those.
        // One that is listed byte for byte needs no signature. The handshake still proves the key.
        if !self.listed.iter().any(|listed| listed == der) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        peer.check_dates(now)?;
        Ok(peer.check_purpose(purpose)?)
    }

    /// Follows the issuers' names, to tell a signature that cannot be checked from a false one.
    fn find_defect(
        &self,
        mut subject: Certificate,
        intermediates: &[CertificateDer<'_>],
    ) -> Option<Defect> {
        for _ in 0..LONGEST_CHAIN {
            let known = self.listed.iter().chain(intermediates);
            let (der, issuer) = known
                .filter_map(|der| Some((der, Certificate::parse(der)?)))
                .find(|(_, issuer)| subject.names_as_issuer(issuer))?;
            if let Some(key) = issuer.unusable_key() {
                return Some(Defect::CaKey(key));
            }
            if let Some(signature) = subject.unusable_signature() {
                return Some(Defect::Signature(signature));
            }
            if self.listed.iter().any(|listed| listed == der) {
                break;
            }
            subject = issuer;
        }
        None
    }

    /// A peer whose key fits no scheme shows no certificate, and then the cause cannot be named. So
    /// two more come last, and [`Self::review`] refuses their keys.
    fn schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        schemes.extend([
            SignatureScheme::ECDSA_NISTP521_SHA512,
            SignatureScheme::ED448,
        ]);
        schemes
    }
}

/// Both of rustls's traits ask for the proof that the peer has its certificate's key.
macro_rules! proof_of_possession {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
                .map_err(|_| Defect::Proof.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
                .map_err(|_| Defect::Proof.into())
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.schemes()
        }
    };
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict = ParsedCertificate::try_from(certificate).and_then(|parsed| {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )
        });
        self.review(verdict, certificate, intermediates, ID_KP_SERVER_AUTH, now)?;
        Ok(ServerCertVerified::assertion())
    }

    proof_of_possession!();
}

impl ClientCertVerifier for Trust {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.clients.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verdict = self
            .clients
            .verify_client_cert(certificate, intermediates, now);
        self.review(
            verdict.map(drop),
            certificate,
            intermediates,
            ID_KP_CLIENT_AUTH,
            now,
        )?;
        Ok(ClientCertVerified::assertion())
    }

    proof_of_possession!();
}
