//! Says why TLS failed and what to do about it. None of rustls's own wording gets through.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio_rustls::rustls::pki_types::UnixTime;
use tokio_rustls::rustls::{
    AlertDescription, CertificateError, Error, InvalidMessage, OtherError, PeerIncompatible,
};
use x509_cert::der::DateTime;

use super::certificate::USABLE_KEYS;
use crate::io::transport::stream::refusal;

pub(super) const MAKE_VERSION_3: &str = "issue it again as version 3, which OpenSSL does when it is \
     given an extension such as subjectAltName";
const ENABLE_VERSION: &str = "the peer offers neither TLS 1.2 nor 1.3; enable one of them there \
     (in Open vSwitch, with --ssl-protocols)";
const ENABLE_CIPHER: &str = "the peer has no cipher in common with us; enable ECDHE with AES-GCM or \
     ChaCha20 there (in Open vSwitch, with --ssl-ciphers), on X25519, P-256 or P-384";

/// What is wrong with a peer's certificate, where rustls has no error that says so.
#[derive(Debug, thiserror::Error)]
pub(super) enum Defect {
    #[error("the peer's certificate is older than X.509 version 3; {MAKE_VERSION_3}")]
    Version,
    #[error(
        "the peer's certificate has {0}, which is not supported; give the peer a key that is {USABLE_KEYS}"
    )]
    PeerKey(String),
    #[error(
        "the CA of the peer's certificate has {0}, which is not supported; use a CA whose key is {USABLE_KEYS}"
    )]
    CaKey(String),
    #[error(
        "the peer's certificate, or one in its chain, is signed with {0}, which is not supported; sign it again with SHA-256 or SHA-384"
    )]
    Signature(&'static str),
    #[error(
        "the peer did not prove that it has the key of its certificate; give it the matching key, and let it sign with SHA-256 or SHA-384"
    )]
    Proof,
}

impl From<Defect> for Error {
    fn from(defect: Defect) -> Self {
        CertificateError::Other(OtherError(Arc::new(defect))).into()
    }
}

/// The error of a handshake.
pub(super) fn failed(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::InvalidData => explain(error),
        _ => refusal(
            "the peer broke off the TLS handshake; does it use TLS, and have its keys? \
             Its log may say why",
        ),
    }
}

pub(super) fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(cause) => refusal(describe(cause)),
        None => error,
    }
}

fn describe(error: &Error) -> String {
    use InvalidMessage::{InvalidContentType, UnknownProtocolVersion};
    use PeerIncompatible::*;

    match error {
        Error::InvalidCertificate(fault) => describe_certificate(fault),
        Error::AlertReceived(alert) => describe_alert(*alert),
        Error::NoCertificatesPresented => format!(
            "the peer showed no certificate; give it one (in Open vSwitch, with `ovs-vsctl \
             set-ssl`) whose key is {USABLE_KEYS}"
        ),
        Error::InvalidMessage(InvalidContentType | UnknownProtocolVersion) => {
            "the peer does not speak TLS; use ssl: and pssl: at both ends, or tcp: and ptcp:".into()
        }
        Error::PeerIncompatible(
            ServerDoesNotSupportTls12Or13
            | ServerTlsVersionIsDisabledByOurConfig
            | SignatureAlgorithmsExtensionRequired
            | SupportedVersionsExtensionRequired
            | Tls12NotOffered
            | Tls12NotOfferedOrEnabled,
        ) => ENABLE_VERSION.into(),
        Error::PeerIncompatible(
            NoSignatureSchemesInCommon | NoCertificateRequestSignatureSchemesInCommon,
        ) => "the peer does not accept our kind of key; try RSA or P-256 for --private-key".into(),
        Error::PeerIncompatible(_) => ENABLE_CIPHER.into(),
        Error::DecryptError => "TLS data from the peer was damaged on its way; check the network, \
             and any proxy in between"
            .into(),
        Error::FailedToGetCurrentTime => "TLS needs the time; set this host's clock".into(),
        Error::FailedToGetRandomBytes => {
            "TLS needs random numbers; allow this process to call getrandom".into()
        }
        _ => "the peer broke the TLS protocol; check that the address leads to Open vSwitch, and \
              see its log"
            .into(),
    }
}

fn describe_certificate(fault: &CertificateError) -> String {
    use CertificateError::*;

    let complaint = match fault {
        UnknownIssuer | BadSignature => {
            "is not signed by the CA in --ca-cert; add its CA to that file, or the certificate \
             itself if it is self-signed"
        }
        ExpiredContext { not_after, .. } => &format!(
            "has expired: it, or one in its chain, was valid until {}; renew it, or correct this \
             host's clock",
            date(*not_after)
        ),
        Expired => "has expired; renew it",
        NotValidYetContext { not_before, .. } => &format!(
            "is not valid until {}; correct the clock of this host, or of the one that issued it",
            date(*not_before)
        ),
        InvalidPurpose | InvalidPurposeContext { .. } => {
            "is not meant for this end of a connection; issue it again with serverAuth and \
             clientAuth in its extendedKeyUsage, or without that extension"
        }
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => &format!(
            "is signed in a way that is not supported; sign it again with SHA-256 or SHA-384, by \
             a CA whose key is {USABLE_KEYS}"
        ),
        Other(OtherError(cause)) => match cause.downcast_ref::<Defect>() {
            Some(defect) => return defect.to_string(),
            None => describe_chain(cause.downcast_ref()),
        },
        _ => describe_chain(None),
    };
    format!("the peer's certificate {complaint}")
}

fn describe_chain(fault: Option<&webpki::Error>) -> &'static str {
    use webpki::Error::*;

    match fault {
        Some(CaUsedAsEndEntity) => "is that of a CA; issue it again with basicConstraints=CA:FALSE",
        Some(EndEntityUsedAsCa) => {
            "is signed by a certificate that is not a CA's; issue that one again with \
             basicConstraints=CA:TRUE"
        }
        Some(UnsupportedCertVersion) => {
            "has one in its chain that is older than X.509 version 3; issue that one again"
        }
        Some(UnsupportedCriticalExtension) => {
            "has a critical extension that is not supported; issue it again without that"
        }
        Some(NameConstraintViolation) => {
            "has a name that its CA's name constraints forbid; issue it again with another name"
        }
        Some(
            PathLenConstraintViolated
            | MaximumPathDepthExceeded
            | MaximumPathBuildCallsExceeded
            | MaximumSignatureChecksExceeded,
        ) => "has too long a chain; add the CA that signed it to --ca-cert",
        _ => "is malformed; inspect it with `openssl x509 -text`, and issue it again",
    }
}

fn describe_alert(alert: AlertDescription) -> String {
    use AlertDescription::*;

    match alert {
        UnknownCA | BadCertificate | CertificateUnknown | DecryptError | AccessDenied => {
            "the peer refused us; does it trust our certificate? Add our CA, or our certificate if \
             it is self-signed, to the peer's CA file, and check the certificate's dates"
                .into()
        }
        CertificateExpired => "the peer says that our certificate has expired; renew the one in \
             --certificate, or correct the peer's clock"
            .into(),
        CertificateRevoked => {
            "the peer says that our certificate is revoked; get a new one for --certificate".into()
        }
        UnsupportedCertificate => "the peer says that our certificate is not meant for this use; \
             issue it again with serverAuth and clientAuth in its extendedKeyUsage"
            .into(),
        CertificateRequired | NoCertificate => {
            "the peer does not accept our kind of key; try RSA or P-256 for --private-key".into()
        }
        ProtocolVersion => ENABLE_VERSION.into(),
        HandshakeFailure | InsufficientSecurity => format!(
            "the peer found no key or cipher that suits both ends; give it a key that is \
             {USABLE_KEYS}, and enable ECDHE with AES-GCM or ChaCha20 there"
        ),
        other => format!(
            "the peer ended TLS with alert {}; its log should say why",
            u8::from(other)
        ),
    }
}

fn date(time: UnixTime) -> String {
    let date = DateTime::from_unix_duration(Duration::from_secs(time.as_secs()));
    date.map_or_else(|_| "a date out of range".into(), |date| date.to_string())
}
