//! Builds a rustls configuration from libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::SslMode as Transport;

use super::certificate::{Trust, Verifier, can_issue_certificates, parse_certificate};
use crate::{Error, Result};

/// Ordered from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for SslMode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "disable" => Ok(Self::Disable),
            "allow" => Ok(Self::Allow),
            "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        }
    }
}

impl SslMode {
    /// The transports to try over TCP, in order. tokio-postgres's own `Prefer` does not fall back after a failed
    /// handshake or a rejection by `pg_hba.conf`, and libpq's does.
    pub(super) fn transports(self) -> &'static [Transport] {
        match self {
            Self::Disable => &[Transport::Disable],
            Self::Allow => &[Transport::Disable, Transport::Require],
            Self::Prefer => &[Transport::Require, Transport::Disable],
            Self::Require | Self::VerifyCa | Self::VerifyFull => &[Transport::Require],
        }
    }
}

pub(super) struct TlsOptions {
    pub(super) mode: SslMode,
    /// The path in `sslrootcert`. It is `None` for `system`.
    pub(super) root_file: Option<String>,
    /// The paths in `sslcert` and `sslkey`.
    pub(super) client_files: Option<(String, String)>,
}

impl TlsOptions {
    /// Reads the files, unless `mode` is `Disable`.
    pub(super) fn build_client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = Verifier { trust: self.load_trust()?, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(Error::misconfigured)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.client_files {
            Some((certificate_file, key_file)) if self.mode != SslMode::Disable => {
                let certified_key = read_certified_key(certificate_file, key_file, &provider)?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified_key)))
            }
            _ => builder.with_no_client_auth(),
        };
        // PostgreSQL requires ALPN with `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    fn load_trust(&self) -> Result<Trust> {
        let mut roots = RootCertStore::empty();
        match (self.mode, &self.root_file) {
            (SslMode::Disable, _) | (SslMode::Allow | SslMode::Prefer | SslMode::Require, None) => Ok(Trust::Any),
            (mode, Some(path)) => {
                let certificates = read_certificates("sslrootcert", path)?;
                for certificate in &certificates {
                    let parsed =
                        parse_certificate(certificate).map_err(|error| invalid_file("sslrootcert", path, error))?;
                    if !can_issue_certificates(&parsed) {
                        continue;
                    }
                    roots.add(certificate.clone()).map_err(|error| invalid_file("sslrootcert", path, error))?;
                }
                Ok(Trust::File { roots, certificates, verifies_host: mode == SslMode::VerifyFull })
            }
            (SslMode::VerifyCa | SslMode::VerifyFull, None) => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                if roots.is_empty() {
                    return Err(Error::misconfigured(
                        "this system trusts no certificate: add sslrootcert=FILE to the database URL",
                    ));
                }
                Ok(Trust::System(roots))
            }
        }
    }
}

/// Returns at least one certificate.
fn read_certificates(parameter: &str, path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(path).map_err(|error| invalid_file(parameter, path, error))?;
    // The parser's errors can quote the file, which may also hold a private key.
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(invalid_file(parameter, path, "expected certificates in PEM format")),
    }
}

fn read_certified_key(certificate_file: &str, key_file: &str, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let chain = read_certificates("sslcert", certificate_file)?;
    // `key_file` is left out of errors, in case the URL holds the key itself in place of a path.
    let invalid_key = |cause: &dyn Display| Error::misconfigured(format_args!("sslkey: {cause}"));
    let pem = std::fs::read(key_file).map_err(|error| invalid_key(&format_args!("cannot read the file: {error}")))?;
    let text = String::from_utf8_lossy(&pem);
    if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(invalid_key(&"encrypted keys are not supported: decrypt the file with `openssl pkey`"));
    }
    let key = PrivateKeyDer::from_pem_slice(&pem)
        .map_err(|_| invalid_key(&"expected a PKCS#8, PKCS#1 or SEC1 private key in PEM format"))?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        invalid_key(&"expected an RSA key of at least 2048 bits, or a P-256, P-384, P-521 or Ed25519 key")
    })?;
    // `CertifiedKey::from_der` makes the same check, but rejects X.509 v1 certificates.
    let certificate = parse_certificate(&chain[0]).map_err(|error| invalid_file("sslcert", certificate_file, error))?;
    if key.public_key().is_some_and(|public_key| public_key.as_ref() != certificate.public_key().raw) {
        return Err(invalid_key(&"the key does not match the first certificate in sslcert"));
    }
    Ok(CertifiedKey::new(chain, key))
}

fn invalid_file(parameter: &str, path: &str, cause: impl Display) -> Error {
    Error::misconfigured(format_args!("{parameter} {path}: {cause}"))
}
