//! Verifies the database server's certificate.
//!
//! webpki builds and checks chains. It rejects three kinds of certificate that PostgreSQL's manual creates and libpq
//! accepts, so they are checked here, and only against an `sslrootcert` file:
//!
//! - a self-signed certificate with `CA:TRUE`, which must itself be in the file;
//! - an X.509 v1 certificate, whose issuer must be in the file;
//! - a certificate that has the host name only in its Common Name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Version};

#[derive(Debug)]
pub(super) enum Trust {
    /// Accepts any certificate. The server must still hold its key, which SCRAM channel binding relies on.
    Any,
    /// Always verifies the host name, since anyone can obtain a certificate from a public CA.
    System(RootCertStore),
    /// `certificates` holds the contents of `sslrootcert`, and `roots` those of them that can issue others.
    File { roots: RootCertStore, certificates: Vec<CertificateDer<'static>>, verifies_host: bool },
}

#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) trust: Trust,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn verify_chain(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        roots: &RootCertStore,
        now: UnixTime,
    ) -> Result<(), Error> {
        let certificate = parse_certificate(der)?;
        if certificate.version() == X509Version::V1 {
            return Err(reject_certificate("is X.509 v1, so sslrootcert must hold its direct issuer"));
        }
        if certificate.is_ca() {
            return Err(reject_certificate("has CA:TRUE, so sslrootcert must hold that same certificate"));
        }
        let certificate = ParsedCertificate::try_from(der)?;
        verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)
    }

    /// Whether `certificate` is X.509 v1 and signed by one of `issuers`. It then has no extensions to check.
    fn is_trusted_v1(&self, certificate: &X509Certificate<'_>, issuers: &[CertificateDer<'_>]) -> bool {
        let is_issuer = |issuer: X509Certificate<'_>| {
            let signed_bytes = certificate.tbs_certificate.as_ref();
            issuer.subject().as_raw() == certificate.issuer().as_raw()
                && can_issue_certificates(&issuer)
                && !has_name_constraints(&issuer)
                && is_valid_signature(&issuer, self.algorithms.all, signed_bytes, &certificate.signature_value.data)
        };
        certificate.version() == X509Version::V1 && issuers.iter().flat_map(parse_certificate).any(is_issuer)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.trust {
            Trust::Any => {}
            Trust::System(roots) => {
                self.verify_chain(der, intermediates, roots, now)?;
                verify_server_name(&ParsedCertificate::try_from(der)?, host)?;
            }
            Trust::File { roots, certificates, verifies_host } => {
                let certificate = parse_certificate(der)?;
                if certificates.contains(der) || self.is_trusted_v1(&certificate, certificates) {
                    verify_validity_period(&certificate, now)?;
                } else {
                    self.verify_chain(der, intermediates, roots, now)?;
                }
                if *verifies_host {
                    verify_host(der, certificates.iter().chain(intermediates), host)?;
                }
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let entry = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let (_, algorithms) = entry.ok_or(rustls::PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)?;
        if !is_valid_signature(&parse_certificate(der)?, algorithms, message, signed.signature()) {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse_certificate(der)?;
        let public_key = certificate.public_key().raw.into();
        verify_tls13_signature_with_raw_key(message, &public_key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Parses any X.509 version.
pub(super) fn parse_certificate<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    let (_, certificate) = X509Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    Ok(certificate)
}

fn verify_validity_period(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<(), Error> {
    let now = now.as_secs().cast_signed();
    if now < certificate.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > certificate.validity().not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

/// As in libpq, the Common Name counts only if no Subject Alternative Name has the type of `host`, DNS or IP.
fn verify_host<'a>(
    der: &CertificateDer<'_>,
    issuers: impl Iterator<Item = &'a CertificateDer<'a>>,
    host: &ServerName<'_>,
) -> Result<(), Error> {
    let certificate = parse_certificate(der)?;
    let extension = certificate.subject_alternative_name().map_err(|_| CertificateError::BadEncoding)?;
    let has_host_type = |name: &GeneralName<'_>| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IPAddress(_)),
        _ => matches!(name, GeneralName::DNSName(_)),
    };
    if extension.is_some_and(|extension| extension.value.general_names.iter().any(has_host_type)) {
        return verify_server_name(&ParsedCertificate::try_from(der)?, host);
    }
    let host = host.to_str();
    // webpki does not apply name constraints to the Common Name.
    if issuers.flat_map(parse_certificate).any(|issuer| has_name_constraints(&issuer)) {
        return Err(reject_certificate(&format!("needs a subjectAltName for {host:?}: a CA has name constraints")));
    }
    let common_name = certificate.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
    let common_name = common_name.unwrap_or_default();
    let is_match = match (common_name.strip_prefix("*."), host.split_once('.')) {
        (Some(suffix), Some((_, parent_domain))) => suffix.eq_ignore_ascii_case(parent_domain),
        _ => common_name.eq_ignore_ascii_case(&host),
    };
    if !is_match {
        return Err(reject_certificate(&format!("is not valid for name {host:?}: its Common Name is {common_name:?}")));
    }
    Ok(())
}

/// webpki checks neither of these conditions on a trust anchor.
pub(super) fn can_issue_certificates(certificate: &X509Certificate<'_>) -> bool {
    (certificate.is_ca() || certificate.version() == X509Version::V1) && certificate.validity().is_valid()
}

fn has_name_constraints(certificate: &X509Certificate<'_>) -> bool {
    !matches!(certificate.name_constraints(), Ok(None))
}

/// Whether the key of `signer` made `signature` over `message` with one of `algorithms`.
fn is_valid_signature(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let public_key = signer.public_key().raw.into();
    webpki::RawPublicKeyEntity::try_from(&public_key).is_ok_and(|key| {
        algorithms.iter().any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

fn reject_certificate(cause: &str) -> Error {
    let cause = std::io::Error::other(format!("the server's certificate {cause}"));
    Error::Other(OtherError(Arc::new(cause)))
}
