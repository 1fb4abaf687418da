//! Objects in an S3 bucket. An object's name is its random id, so no user's text becomes a path.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};
use tokio::runtime::Handle;
use url::Url;

use super::objects::{ObjectWriter, Objects, SharedObjects};
use crate::error::root_cause;
use crate::{Error, Result};

/// S3 takes up to 10,000 parts of at least 5 MiB.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;
/// Azure's clients retry too, so an outage is reported soon.
const MAX_RETRIES: usize = 3;
/// How long retries go on beyond one request's timeout, so that a request that times out is sent once more.
const RETRY_MARGIN: Duration = Duration::from_secs(10);

pub(crate) struct S3 {
    bucket: AmazonS3,
    prefix: Path,
}

impl S3 {
    /// `url` is `s3://BUCKET/PREFIX`, and the `AWS_` variables say where that is and who we are.
    pub(crate) fn open(url: &Url, variables: &HashMap<String, String>) -> Result<Self> {
        let (Some(bucket), "", None, None) = (url.host_str(), url.username(), url.password(), url.port()) else {
            return Err(Error::misconfigured(
                "an S3 URL is s3://BUCKET/PREFIX: give the server in AWS_ENDPOINT_URL, and the key in \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ));
        };
        let mut builder = AmazonS3Builder::new();
        for (name, value) in variables.iter().filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()) {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        check_credentials(&builder, url)?;
        let retry_timeout = get_request_timeout(&builder)? + RETRY_MARGIN;
        let builder = builder
            .with_bucket_name(bucket)
            // It takes effect only where the endpoint is spelled with http://.
            .with_allow_http(true)
            .with_disable_bulk_delete(true)
            .with_retry(RetryConfig { max_retries: MAX_RETRIES, retry_timeout, ..RetryConfig::default() });
        Ok(Self {
            bucket: builder
                .build()
                .map_err(|error| Error::misconfigured(format_args!("S3: {}", root_cause(&error))))?,
            prefix: Path::from_url_path(url.path()).map_err(Error::misconfigured)?,
        })
    }

    pub(crate) fn within(self, folder: String) -> Self {
        Self { prefix: self.prefix.join(folder), ..self }
    }

    /// The id's last byte, which is random, comes first, since S3 limits the rate of each prefix.
    fn path(&self, id: [u8; 16]) -> Path {
        self.prefix.clone().join(format!("{:02x}", id[15])).join(format!("{:032x}", u128::from_be_bytes(id)))
    }
}

/// Returns the value of `AWS_TIMEOUT`, or object_store's default of 30 seconds.
fn get_request_timeout(builder: &AmazonS3Builder) -> Result<Duration> {
    let timeout = builder.get_config_value(&Key::Client(ClientConfigKey::Timeout)).unwrap_or_default();
    humantime::parse_duration(&timeout).map_err(|error| Error::misconfigured(format_args!("AWS_TIMEOUT: {error}")))
}

/// Left with no credential, object_store would ask the cloud's metadata address for one.
fn check_credentials(builder: &AmazonS3Builder, url: &Url) -> Result<()> {
    let has = |keys: [Key; 2]| keys.iter().all(|key| builder.get_config_value(key).is_some());
    match url.query() {
        Some("credentials=machine") => Ok(()),
        Some(_) => Err(Error::misconfigured("the only parameter of an S3 URL is credentials=machine")),
        None if has([Key::AccessKeyId, Key::SecretAccessKey]) => Ok(()),
        None if has([Key::WebIdentityTokenFile, Key::RoleArn]) => Ok(()),
        None => Err(Error::misconfigured(
            "there is no credential for S3: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or end the URL with \
             ?credentials=machine to use the role of this instance or container",
        )),
    }
}

#[async_trait]
impl Objects for S3 {
    /// An object costs two more commits and a request to S3.
    fn inline_limit(&self) -> usize {
        128 << 10
    }

    fn piece_size(&self) -> usize {
        PART_BYTES
    }

    fn small_piece_size(&self) -> usize {
        PART_BYTES
    }

    async fn create(&self, id: [u8; 16]) -> Result<Box<dyn ObjectWriter>> {
        Ok(Box::new(S3Writer { bucket: self.bucket.clone(), path: self.path(id), parts: None }))
    }

    async fn read(&self, id: [u8; 16], range: Range<u64>) -> Result<Bytes> {
        let path = self.path(id);
        self.bucket.get_range(&path, range).await.map_err(|error| match error {
            object_store::Error::NotFound { .. } => Error::damaged(format_args!("the object {path} is missing")),
            error => error.into(),
        })
    }

    async fn delete(&self, id: [u8; 16]) -> Result<()> {
        match self.bucket.delete(&self.path(id)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Lists a prefix that holds nothing. Unlike a HEAD, that tells a missing bucket from a missing object.
    async fn check(&self) -> Result<()> {
        self.bucket.list_with_delimiter(Some(&self.prefix.clone().join("check"))).await?;
        Ok(())
    }
}

#[async_trait]
impl SharedObjects for S3 {
    async fn put_record(&self, name: &str, value: Bytes) -> Result<()> {
        self.bucket.put(&self.prefix.clone().join(name), value.into()).await?;
        Ok(())
    }

    async fn get_record(&self, name: &str) -> Result<Option<Bytes>> {
        match self.bucket.get(&self.prefix.clone().join(name)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            response => Ok(Some(response?.bytes().await?)),
        }
    }
}

/// Content of one piece takes one request, and more becomes a multipart upload.
struct S3Writer {
    bucket: AmazonS3,
    path: Path,
    parts: Option<WriteMultipart>,
}

#[async_trait]
impl ObjectWriter for S3Writer {
    async fn write(&mut self, piece: Bytes) -> Result<()> {
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => {
                let upload = self.bucket.put_multipart(&self.path).await?;
                none.insert(WriteMultipart::new_with_chunk_size(upload, PART_BYTES))
            }
        };
        parts.wait_for_capacity(PARTS_IN_FLIGHT).await?;
        parts.put(piece);
        Ok(())
    }

    async fn finish(mut self: Box<Self>, piece: Bytes) -> Result<()> {
        match self.parts.take() {
            None => self.bucket.put(&self.path, piece.into()).await?,
            Some(mut parts) => {
                parts.put(piece);
                parts.finish().await?
            }
        };
        Ok(())
    }
}

impl Drop for S3Writer {
    /// The parts of an unfinished upload are no object yet, so the collector cannot delete them.
    fn drop(&mut self) {
        if let (Some(parts), Ok(runtime)) = (self.parts.take(), Handle::try_current()) {
            runtime.spawn(parts.abort());
        }
    }
}

impl From<object_store::Error> for Error {
    /// Of S3's XML it keeps the code alone, since the rest can repeat our signature and session token.
    fn from(error: object_store::Error) -> Self {
        let cause = root_cause(&error);
        let (summary, body) = cause.split_once('<').unwrap_or((&cause, ""));
        let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default();
        Self::unavailable(format_args!("S3: {summary}{code}"))
    }
}
