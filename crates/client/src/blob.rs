//! Block blobs that fit in memory.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZero;
use std::ops::Range;
use std::str::FromStr;

use azure_core::http::headers::{CONTENT_LENGTH, CONTENT_TYPE, ETAG, HeaderName};
use azure_storage_blob::BlobClient;
use azure_storage_blob::models::{BlobClientDeleteOptions, BlobClientDownloadOptions, BlobClientUploadOptions};
use bytes::{Bytes, BytesMut};
use futures_util::TryStreamExt;
use lazulite_wire::{Service, names};
use serde::{Deserialize, Serialize};

use crate::account::check_name;
use crate::error::{Action, creating, found};
use crate::{Account, Error, Result};

/// Small enough that several blocks cross a slow link before any of them times out.
const UPLOAD_BLOCK_BYTES: NonZero<u64> = NonZero::new(1 << 20).unwrap();
const PARALLEL_PARTS: NonZero<usize> = NonZero::new(4).unwrap();
/// The metadata key of [`BlobProperties::origin`].
const ORIGIN_KEY: &str = "lazulite_origin";

/// `container/name`
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BlobName(String);

impl BlobName {
    pub fn container(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().0
    }

    /// The name within the container.
    pub fn blob(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().1
    }
}

impl TryFrom<String> for BlobName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let invalid =
            |cause| Error::invalid(format!("use the name {:?}", &text[..text.floor_char_boundary(200)]), cause);
        let parts = text.split_once('/').filter(|(container, blob)| !blob.is_empty() && !container.ends_with(':'));
        let (container, blob) = parts.ok_or_else(|| invalid("a blob is named as container/name"))?;
        check_name(Service::Blob, container)?;
        names::check_blob(blob).map_err(|_| invalid("a blob's name has at most 1,024 characters and 254 segments"))?;
        // URL parsers and servers drop or resolve these, which could make it a name in another container.
        let is_dot_segment = |segment: &str| segment.contains('.') && segment.trim_matches(['.', ' ']).is_empty();
        let is_only_separators = blob.trim_matches(['/', '\\', ' ']).is_empty();
        if blob.contains(char::is_control) || is_only_separators || blob.split(['/', '\\']).any(is_dot_segment) {
            return Err(invalid(
                "a blob's name may hold no control character, no segment of only dots, and not only slashes",
            ));
        }
        Ok(Self(text))
    }
}

impl FromStr for BlobName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for BlobName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct BlobProperties {
    pub size: u64,
    pub etag: String,
    pub content_encoding: Option<String>,
    pub content_type: Option<String>,
    /// What was passed to [`Blob::write_with_origin`] or [`Blob::create`].
    pub origin: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlobAccess {
    Read,
    Write,
}

pub struct Blob {
    account: Account,
    client: BlobClient,
    name: BlobName,
}

impl Blob {
    pub(crate) fn new(account: Account, client: BlobClient, name: BlobName) -> Self {
        Self { account, client, name }
    }

    pub fn name(&self) -> &BlobName {
        &self.name
    }

    pub async fn properties(&self) -> Result<BlobProperties> {
        let get = async {
            let response = self.client.get_properties(None).await?;
            let headers = response.headers();
            Ok(BlobProperties {
                size: headers.get_as(&CONTENT_LENGTH)?,
                etag: headers.get_str(&ETAG)?.to_owned(),
                content_encoding: headers.get_optional_string(&HeaderName::from_static("content-encoding")),
                content_type: headers.get_optional_string(&CONTENT_TYPE),
                origin: headers.get_optional_string(&format!("x-ms-meta-{ORIGIN_KEY}").into()),
            })
        };
        get.await.map_err(|error| self.to_read_error(&error))
    }

    fn to_read_error(&self, error: &azure_core::Error) -> Error {
        Error::from_sdk(format!("read {}", self.name), error).with_blob(&self.name, BlobAccess::Read)
    }

    /// Finds out whether the service permits `access` to this blob, which should not exist. Writes no blob.
    pub async fn check_access(&self, access: BlobAccess) -> Result<()> {
        let result = match access {
            BlobAccess::Read => self.properties().await.map(drop),
            // The service authorizes a request before it evaluates the condition, which no blob meets.
            BlobAccess::Write => {
                self.upload(
                    Bytes::new(),
                    BlobClientUploadOptions { if_match: Some("\"0x0\"".into()), ..Default::default() },
                )
                .await
            }
        };
        match result {
            Err(error) if matches!(error.code(), Some("BlobNotFound" | "ContainerNotFound" | "ConditionNotMet")) => {
                Ok(())
            }
            result => result,
        }
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(found(self.properties().await)?.is_some())
    }

    /// The bytes as they are stored. It fails with a conflict if the blob no longer has this `etag`.
    pub async fn read(&self, range: Range<u64>, etag: &str) -> Result<Bytes> {
        let mut content = BytesMut::with_capacity((range.end - range.start) as usize);
        let download = async {
            if range.is_empty() {
                return Ok(());
            }
            let options = BlobClientDownloadOptions {
                range: Some(range.into()),
                if_match: Some(etag.into()),
                parallel: Some(PARALLEL_PARTS),
                ..Default::default()
            };
            let mut body = self.client.download(Some(options)).await?.body;
            while let Some(chunk) = body.try_next().await? {
                content.extend_from_slice(&chunk);
            }
            Ok(())
        };
        download.await.map_err(|error| self.to_read_error(&error))?;
        Ok(content.freeze())
    }

    /// Replaces the blob, or creates it.
    pub async fn write(&self, content: Bytes, content_type: &str) -> Result<()> {
        self.upload(content, build_upload_options(content_type, None)).await
    }

    /// Like [`Self::write`], and stores an ASCII `origin`, which identifies what the content was made from.
    pub async fn write_with_origin(&self, content: Bytes, content_type: &str, origin: &str) -> Result<()> {
        self.upload(content, build_upload_options(content_type, Some(origin))).await
    }

    /// Creates the blob, or fails with a conflict if it exists. A conflict does not prove that it exists.
    pub async fn create(&self, content: Bytes, content_type: &str, origin: Option<&str>) -> Result<()> {
        let options =
            BlobClientUploadOptions { if_none_match: Some("*".into()), ..build_upload_options(content_type, origin) };
        self.upload(content, options).await
    }

    async fn upload(&self, content: Bytes, options: BlobClientUploadOptions<'static>) -> Result<()> {
        let upload = || async {
            let uploaded = self.client.upload(content.clone().into(), Some(options.clone())).await;
            uploaded.map(drop).action(|| format!("write {}", self.name))
        };
        let result = creating(self.account.create_container(self.name.container()), upload).await;
        result.map_err(|error| error.with_blob(&self.name, BlobAccess::Write))
    }

    /// Succeeds too if the blob is gone already.
    pub async fn delete(&self) -> Result<()> {
        self.delete_unless_changed("*").await
    }

    /// Leaves a blob that no longer has this `etag` as it is.
    pub async fn delete_unless_changed(&self, etag: &str) -> Result<()> {
        let options = BlobClientDeleteOptions { if_match: Some(etag.into()), ..Default::default() };
        match found(self.client.delete(Some(options)).await.action(|| format!("delete {}", self.name))) {
            Err(error) if error.code() == Some("ConditionNotMet") => Ok(()),
            deleted => deleted.map(drop),
        }
    }
}

fn build_upload_options(content_type: &str, origin: Option<&str>) -> BlobClientUploadOptions<'static> {
    BlobClientUploadOptions {
        blob_content_type: Some(content_type.to_owned()),
        metadata: origin.map(|origin| HashMap::from([(ORIGIN_KEY.to_owned(), origin.to_owned())])),
        partition_size: Some(UPLOAD_BLOCK_BYTES),
        parallel: Some(PARALLEL_PARTS),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_container_and_one_blob_within_it() {
        let name: BlobName = "charts/2024/a b?#%.png".parse().unwrap();
        assert_eq!((name.container(), name.blob()), ("charts", "2024/a b?#%.png"));
        for bad in ["charts", "charts/", "/a", "Charts/a", "charts/..", "charts/a/../b", "charts/a\n", "https://a/b"] {
            assert!(bad.parse::<BlobName>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn parse_name_that_could_leave_its_container_fails() {
        for name in [r"..\other\a", r"a/..\../other/a", ".. /other/a", "...", "/", r"\", ".\t./other/a"] {
            assert!(format!("charts/{name}").parse::<BlobName>().is_err(), "{name:?}");
        }
    }
}
