//! What no real peer does: show a certificate without having its key.

use std::process::Command;

use tokio_rustls::rustls::version::{TLS12, TLS13};

use super::*;

#[tokio::test]
async fn a_listed_certificate_is_no_use_without_its_key() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["listed", "other"] {
        let args = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.pem"
        );
        let made = Command::new("openssl")
            .args(args.split(' '))
            .current_dir(&dir)
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let path = |name| dir.path().join(name);
    let honest =
        Tls::from_files(path("listed.key"), path("listed.pem"), path("listed.pem")).unwrap();

    let provider = honest.client.crypto_provider();
    let chain = vec![CertificateDer::from_pem_file(path("listed.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(path("other.key")).unwrap();
    let key = provider.key_provider.load_private_key(key).unwrap();
    let identity = Arc::new(SingleCertAndKey::from(CertifiedKey::new(
        chain.clone(),
        key,
    )));
    let trust = Arc::new(Trust::new(chain, provider).unwrap());
    for version in [&TLS12, &TLS13] {
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[version])
            .unwrap()
            .dangerous()
            .with_custom_certificate_verifier(trust.clone())
            .with_client_cert_resolver(identity.clone());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(identity.clone());
        let impostor = Tls {
            client: Arc::new(client),
            server: Arc::new(server),
        };

        let (near, far) = tokio::io::duplex(1 << 16);
        let (called, _) = tokio::join!(
            honest.connect(Box::new(near)),
            impostor.accept(Box::new(far))
        );
        let (near, far) = tokio::io::duplex(1 << 16);
        let (answered, _) = tokio::join!(
            honest.accept(Box::new(near)),
            impostor.connect(Box::new(far))
        );
        for result in [called, answered] {
            let error = result.err().unwrap().to_string();
            assert!(error.contains("did not prove"), "{error}");
        }
    }
}
