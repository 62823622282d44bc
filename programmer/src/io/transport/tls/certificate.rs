//! What a certificate says of itself. Nothing here checks a signature.

use tokio_rustls::rustls::CertificateError;
use tokio_rustls::rustls::pki_types::UnixTime;
use x509_cert::der::Decode;
use x509_cert::der::asn1::{ObjectIdentifier, UintRef};
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::ext::pkix::ExtendedKeyUsage;
use x509_cert::{TbsCertificate, Version};

pub(super) const USABLE_KEYS: &str =
    "RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519";

pub(super) struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        x509_cert::Certificate::from_der(der).ok().map(Self)
    }

    fn fields(&self) -> &TbsCertificate {
        self.0.tbs_certificate()
    }

    pub(super) fn is_version_3(&self) -> bool {
        self.fields().version() == Version::V3
    }

    pub(super) fn names_as_issuer(&self, other: &Self) -> bool {
        self.fields().issuer() == other.fields().subject()
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.names_as_issuer(self)
    }

    pub(super) fn check_dates(&self, time: UnixTime) -> Result<(), CertificateError> {
        let validity = self.fields().validity();
        let [not_before, not_after] = [validity.not_before, validity.not_after]
            .map(|date| UnixTime::since_unix_epoch(date.to_unix_duration()));
        if time < not_before {
            return Err(CertificateError::NotValidYetContext { time, not_before });
        }
        if time > not_after {
            return Err(CertificateError::ExpiredContext { time, not_after });
        }
        Ok(())
    }

    /// A certificate that lists no purposes serves any.
    pub(super) fn check_purpose(&self, purpose: ObjectIdentifier) -> Result<(), CertificateError> {
        match self.fields().get_extension::<ExtendedKeyUsage>() {
            Ok(None) => Ok(()),
            Ok(Some((_, listed))) if listed.0.contains(&purpose) => Ok(()),
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    /// What its key is, if no signature by such a key can be checked.
    pub(super) fn unusable_key(&self) -> Option<String> {
        let algorithm = &self.fields().subject_public_key_info().algorithm;
        let curve = algorithm.parameters.as_ref();
        let curve = curve.and_then(|it| it.decode_as::<ObjectIdentifier>().ok());
        Some(match (algorithm.oid, curve) {
            (rfc5912::RSA_ENCRYPTION, _) => {
                let bits = self.rsa_bits()?;
                if (2048..=8192).contains(&bits) {
                    return None;
                }
                format!("an RSA key of {bits} bits")
            }
            (rfc5912::ID_EC_PUBLIC_KEY, Some(rfc5912::SECP_256_R_1 | rfc5912::SECP_384_R_1))
            | (rfc8410::ID_ED_25519, _) => return None,
            (rfc5912::ID_EC_PUBLIC_KEY, Some(rfc5912::SECP_521_R_1)) => "a P-521 key".into(),
            (rfc5912::ID_EC_PUBLIC_KEY, _) => "an ECDSA key on an uncommon curve".into(),
            (rfc8410::ID_ED_448, _) => "an Ed448 key".into(),
            (rfc5912::ID_RSASSA_PSS, _) => "an RSA-PSS key".into(),
            _ => "an uncommon kind of key".into(),
        })
    }

    fn rsa_bits(&self) -> Option<usize> {
        let key = &self.fields().subject_public_key_info().subject_public_key;
        let numbers = Vec::<UintRef<'_>>::from_der(key.as_bytes()?).ok()?;
        Some(numbers.first()?.as_bytes().len() * 8)
    }

    /// How it was signed, if that is a well-known way that cannot be checked.
    pub(super) fn unusable_signature(&self) -> Option<&'static str> {
        match self.0.signature_algorithm().oid {
            rfc5912::ECDSA_WITH_SHA_512 => Some("ECDSA and SHA-512"),
            rfc5912::ECDSA_WITH_SHA_224 | rfc5912::SHA_224_WITH_RSA_ENCRYPTION => Some("SHA-224"),
            rfc5912::SHA_1_WITH_RSA_ENCRYPTION => Some("SHA-1"),
            rfc5912::MD_5_WITH_RSA_ENCRYPTION => Some("MD5"),
            _ => None,
        }
    }
}
