//! The server's certificate: from PEM files, from a PFX file, or generated.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lazulite_wire::DAY;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, InconsistentKeys, ServerConfig};

use super::watched::Stream;
use crate::StartError;
use crate::overload::limits::HANDSHAKE_BYTES;
use crate::private_files::write_private_file;

/// macOS refuses a server's certificate that lasts more than 825 days.
const LIFETIME: Duration = DAY.saturating_mul(800);
const RENEWED_AFTER: Duration = DAY.saturating_mul(730);

#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    pub fn from_pem(certificate: &Path, key: &Path) -> Result<Self, StartError> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
        Self::new(chain.map_err(unusable(certificate))?, PrivateKeyDer::from_pem_file(key).map_err(unusable(key))?)
    }

    pub fn from_pfx(path: &Path, password: &str) -> Result<Self, StartError> {
        let bytes = fs::read(path).map_err(unusable(path))?;
        let store = KeyStore::from_pkcs12(&bytes, password, Pkcs12ImportPolicy::Strict)
            .map_err(|error| format!("it is not a PFX file with this password ({error})"))
            .map_err(unusable(path))?;
        let (_, entry) = store.private_key_chain().ok_or("it holds no private key").map_err(unusable(path))?;
        let chain = entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
        Self::new(chain, PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into()))
    }

    /// A self-signed certificate for `names`, and the file that clients must trust. It is kept in `folder`, so that it
    /// is trusted once, until the names change or it nears its end.
    pub fn generated(folder: &Path, names: &[String]) -> Result<(Self, PathBuf), StartError> {
        let [certificate, key, list] = ["cert.pem", "key.pem", "names.txt"].map(|name| folder.join(name));
        let age =
            fs::metadata(&certificate).and_then(|file| file.modified()).map(|made| made.elapsed().unwrap_or_default());
        let is_usable = age.is_ok_and(|age| age < RENEWED_AFTER)
            && fs::read_to_string(&list).is_ok_and(|old| old == names.join("\n"));
        if !is_usable {
            let (certificate_pem, key_pem) = self_signed(names).map_err(|error| StartError::Tls(error.to_string()))?;
            fs::create_dir_all(folder).map_err(unusable(folder))?;
            write_private_file(&key, &key_pem).map_err(unusable(&key))?;
            write(&certificate, &certificate_pem)?;
            write(&list, &names.join("\n"))?;
        }
        Ok((Self::from_pem(&certificate, &key)?, certificate))
    }

    pub(super) async fn accept(&self, stream: TcpStream) -> io::Result<impl Stream + use<>> {
        let (reader, writer) = stream.into_split();
        let mut stream = self.0.accept(tokio::io::join(reader.take(HANDSHAKE_BYTES), writer)).await?;
        stream.get_mut().0.reader_mut().set_limit(u64::MAX);
        Ok(stream)
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, StartError> {
        let config = build_server_config(chain, key).map_err(|error| StartError::Tls(error.to_string()))?;
        Ok(Self(Arc::new(config).into()))
    }
}

fn build_server_config(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig, rustls::Error> {
    let provider = aws_lc_rs::default_provider();
    let certified_key = CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?);
    check_key_match(&certified_key)?;
    let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    Ok(builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(certified_key))))
}

/// Replaces `CertifiedKey::keys_match`, whose parser rejects the X.509 v1 certificates that `openssl x509 -req` makes.
fn check_key_match(certified_key: &CertifiedKey) -> Result<(), rustls::Error> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certified_key.end_entity_cert()?)
        .map_err(|_| rustls::CertificateError::BadEncoding)?;
    match certified_key.key.public_key() {
        Some(public_key) if *public_key != *certificate.public_key().raw => Err(InconsistentKeys::KeyMismatch.into()),
        _ => Ok(()),
    }
}

/// It is no authority, so whoever trusts it trusts this server and nothing that its key could sign.
fn self_signed(names: &[String]) -> Result<(String, String), rcgen::Error> {
    let (key, mut parameters) = (KeyPair::generate()?, CertificateParams::new(names)?);
    parameters.distinguished_name.push(DnType::CommonName, "Lazulite");
    parameters.is_ca = IsCa::ExplicitNoCa;
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    parameters.not_before = (SystemTime::now() - DAY).into();
    parameters.not_after = (SystemTime::now() + LIFETIME).into();
    Ok((parameters.self_signed(&key)?.pem(), key.serialize_pem()))
}

fn write(path: &Path, text: &str) -> Result<(), StartError> {
    let mut file = fs::File::create(path).map_err(unusable(path))?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).map_err(unusable(path))
}

fn unusable<E: Display>(path: &Path) -> impl FnOnce(E) -> StartError {
    move |cause| StartError::File { path: path.to_owned(), cause: cause.to_string() }
}
