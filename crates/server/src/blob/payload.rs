//! The bytes of a write, from the request's body or from a copy source: checked, and staged in the store.

use std::sync::Arc;

use bytes::Bytes;
use crc_fast::Digest;
use futures_util::TryStreamExt;
use lazulite_store::{Staged, Upload};
use lazulite_wire::ErrorCode::{
    BothCrc64AndMd5HeaderPresent, Crc64Mismatch, InvalidInput, InvalidMd5, Md5Mismatch, MissingContentLengthHeader,
};
use lazulite_wire::text::{Base64, from_base64};
use lazulite_wire::{Error, Operation, Version};
use md5::Digest as _;
use tokio::task::spawn_blocking;

use super::download::{self, Selection};

use super::source::{self, Source};
use super::{edit, structured};
use crate::body::Body;
use crate::error::{Result, ensure};
use crate::request::Request;
use crate::response::{ByteStream, Response};

const CRC64: &str = "x-ms-content-crc64";
const LARGE_BYTES: u64 = 8 << 20;
/// About 100 µs, or ten times what it costs to hand the work to another thread.
const SLOW_MD5_BYTES: usize = 64 << 10;

/// The headers that state an MD5 and a CRC64.
type ChecksumHeaders = [&'static str; 2];
const BODY_HEADERS: ChecksumHeaders = ["content-md5", CRC64];
const SOURCE_HEADERS: ChecksumHeaders = ["x-ms-source-content-md5", "x-ms-source-content-crc64"];

/// The checksums of some bytes, to be echoed in the response.
#[derive(Clone, Copy)]
pub struct Checksums {
    pub md5: Option<[u8; 16]>,
    crc64: Option<u64>,
    structured: bool,
}

fn parse_md5(request: &Request, header: &str) -> Result<Option<[u8; 16]>> {
    request.header_with(header, |text| from_base64(text)?.try_into().ok()).map_err(|_| InvalidMd5.into())
}

impl Checksums {
    /// The checksums that `Content-MD5` and `x-ms-content-crc64` state.
    pub fn from_body_headers(request: &Request) -> Result<Self> {
        Self::from_headers(request, BODY_HEADERS)
    }

    fn from_headers(request: &Request, [md5_header, crc64_header]: ChecksumHeaders) -> Result<Self> {
        let md5 = parse_md5(request, md5_header)?;
        let crc64 =
            request.header_with(crc64_header, |text| from_base64(text)?.try_into().ok().map(u64::from_le_bytes))?;
        ensure(md5.is_none() || crc64.is_none(), BothCrc64AndMd5HeaderPresent)?;
        Ok(Self { md5, crc64, structured: structured::is_requested(request)? })
    }

    /// Checks that these computed checksums equal those that `expected` has.
    pub fn verify(self, expected: Self) -> Result<()> {
        ensure(expected.md5.is_none() || self.md5 == expected.md5, Md5Mismatch)?;
        ensure(expected.crc64.is_none() || self.crc64 == expected.crc64, Crc64Mismatch)
    }

    /// Checks a body that is already in memory.
    pub fn of_body(request: &Request, body: &[u8]) -> Result<Self> {
        let mut hasher = Hasher::new(request)?;
        hasher.update(body);
        hasher.finish()
    }

    pub fn add_to(self, response: Response) -> Response {
        response
            .optional("content-md5", self.md5.map(Base64))
            .optional(CRC64, self.crc64.map(|crc| Base64(crc.to_le_bytes())))
            .optional(structured::HEADER, self.structured.then_some(structured::FORMAT))
    }
}

/// Computes the checksums that a request gives or that its answer needs, and no others.
struct Hasher {
    expected: Checksums,
    md5: Option<md5::Md5>,
    crc64: Option<Digest>,
}

impl Hasher {
    fn new(request: &Request) -> Result<Self> {
        let headers = if source::is_named(request) { SOURCE_HEADERS } else { BODY_HEADERS };
        let mut expected = Checksums::from_headers(request, headers)?;
        if request.operation == Operation::PutBlob {
            // The MD5 that is stored with the blob takes the place of `Content-MD5`.
            expected.md5 = parse_md5(request, "x-ms-blob-content-md5")?.or(expected.md5);
        }
        let returns_crc64 =
            request.version >= Version::new(2019, 2, 2) || request.operation == Operation::PutBlobFromUrl;
        let returns_md5 = match request.operation {
            Operation::PutBlob => request.version >= Version::new(2012, 2, 12),
            Operation::PutBlobFromUrl => true,
            _ => !returns_crc64,
        };
        let md5 = (returns_md5 || expected.md5.is_some()).then(md5::Md5::new);
        let crc64 = (returns_crc64 || expected.crc64.is_some()).then(structured::crc64);
        Ok(Self { expected, md5, crc64 })
    }

    fn update(&mut self, bytes: &[u8]) {
        self.md5.iter_mut().for_each(|md5| md5.update(bytes));
        self.crc64.iter_mut().for_each(|crc| crc.update(bytes));
    }

    /// Hashes `content` and adds it to `upload`. A long MD5 runs beside that, where it holds up no other request.
    async fn stage(&mut self, content: &Bytes, upload: &mut Upload) -> Result<()> {
        let hashing = self.md5.take_if(|_| content.len() > SLOW_MD5_BYTES).map(|md5| {
            let content = content.clone();
            spawn_blocking(move || md5.chain_update(content))
        });
        self.update(content);
        upload.write(content).await?;
        if let Some(hashing) = hashing {
            self.md5 = Some(hashing.await.map_err(lazulite_store::Error::from)?);
        }
        Ok(())
    }

    fn finish(self) -> Result<Checksums> {
        let md5 = self.md5.map(|md5| md5.finalize().into());
        let crc64 = self.crc64.map(|crc| crc.finalize());
        let computed = Checksums { md5, crc64, ..self.expected };
        computed.verify(self.expected)?;
        Ok(computed)
    }
}

/// Content that has arrived whole, with the checksums that it was said to have.
pub struct Payload {
    pub staged: Arc<Staged>,
    pub checksums: Checksums,
}

impl Payload {
    /// From the range of the copy source that a "From URL" operation names, or else from the body.
    pub async fn receive(request: &Arc<Request>, body: &mut Body, limit_bytes: u64) -> Result<Self> {
        if !source::is_named(request) {
            return Self::from_body(request, body, limit_bytes).await;
        }
        let range = request.header_with("x-ms-source-range", download::parse_range)?;
        let source = Box::pin(Source::open(request, body, Selection::Bytes(range))).await?;
        Box::pin(Self::from_stream(request, source.size, source.stream, limit_bytes)).await
    }

    /// As [`Payload::receive`], for a block, which may not be empty.
    pub async fn receive_block(request: &Arc<Request>, body: &mut Body, limit_bytes: u64) -> Result<Self> {
        let payload = Self::receive(request, body, limit_bytes).await?;
        if payload.staged.size() > 0 { Ok(payload) } else { Err(request.invalid_header("content-length")) }
    }

    pub async fn from_stream(request: &Arc<Request>, size: u64, stream: ByteStream, limit_bytes: u64) -> Result<Self> {
        admit(request, size, limit_bytes).await?;
        let (mut pieces, checksums) = stage_pieces(request, &[size], stream).await?;
        Ok(Self { staged: pieces.remove(0).into(), checksums })
    }

    async fn from_body(request: &Arc<Request>, body: &mut Body, limit_bytes: u64) -> Result<Self> {
        let length = body.length().ok_or(MissingContentLengthHeader)?;
        let is_structured = structured::is_requested(request)?;
        let size = if is_structured {
            if length > structured::get_max_message_length(limit_bytes) {
                return Err(Error::too_large(limit_bytes).into());
            }
            request.required_with("x-ms-structured-content-length", |text| text.parse().ok())?
        } else {
            length
        };
        let mut decoder = is_structured.then(|| Box::new(structured::Decoder::new(length, size)));
        admit(request, size, limit_bytes).await?;
        request.seat().reserve(request.server.store.upload_memory(length)).await?;
        let (mut hasher, mut upload) = (Hasher::new(request)?, request.server.store.upload(edit::partition(request)));
        while let Some(mut piece) = body.next().await? {
            while let Some(content) = match &mut decoder {
                Some(decoder) => decoder.next_content(&mut piece)?,
                None => Some(std::mem::take(&mut piece)).filter(|piece| !piece.is_empty()),
            } {
                hasher.stage(&content, &mut upload).await?;
            }
        }
        decoder.map_or(Ok(()), |decoder| decoder.finish())?;
        let (checksums, staged) = (hasher.finish()?, upload.finish().await?);
        if staged.size() == size { Ok(Self { staged: staged.into(), checksums }) } else { Err(wrong_length().into()) }
    }
}

/// Refuses content before it is sent: if it is too large, or is large and would be refused at its end.
pub async fn admit(request: &Arc<Request>, size: u64, limit_bytes: u64) -> Result<()> {
    use Operation::{CopyBlob, CopyBlobFromUrl, PutBlob, PutBlobFromUrl};
    if size > limit_bytes {
        return Err(Error::too_large(limit_bytes).into());
    }
    if size > LARGE_BYTES {
        let replaces = matches!(request.operation, PutBlob | PutBlobFromUrl | CopyBlob | CopyBlobFromUrl);
        Box::pin(edit::edit(request, move |edit| if replaces { edit.replaceable().map(drop) } else { Ok(()) })).await?;
    }
    Ok(())
}

/// Stages a stream as pieces of content of these sizes, which must add up to its length.
pub async fn stage_pieces(
    request: &Request,
    sizes: &[u64],
    mut stream: ByteStream,
) -> Result<(Vec<Staged>, Checksums)> {
    let (store, size) = (&request.server.store, sizes.iter().sum());
    request.seat().reserve(store.download_memory(size) + store.upload_memory(size)).await?;
    let (mut hasher, mut pieces, mut unread) = (Hasher::new(request)?, Vec::new(), Bytes::new());
    for mut left in sizes.iter().copied() {
        let mut upload = store.upload(edit::partition(request));
        while left > 0 {
            if unread.is_empty() {
                unread = stream.try_next().await?.ok_or_else(wrong_length)?;
            }
            let content = unread.split_to(left.min(unread.len() as u64) as usize);
            left -= content.len() as u64;
            hasher.stage(&content, &mut upload).await?;
        }
        pieces.push(upload.finish().await?);
    }
    Ok((pieces, hasher.finish()?))
}

fn wrong_length() -> Error {
    InvalidInput.because("The content does not have the length that was stated.")
}
