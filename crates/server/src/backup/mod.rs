//! Backups: one snapshot of the store as an archive, and the way back.
//!
//! An archive has the services' rows and the content that they name, and nothing of any one back end: no garbage,
//! intents, pins or commit number. A server sends it, and a command calls [`check`] or [`restore`].

mod archive;
mod faults;
mod receive;
mod send;

use futures_util::StreamExt;
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http_body_util::{Either, StreamBody};
use hyper::body::Frame;
use lazulite_store::{self as store, FORMAT_VERSION, Store};

pub use self::archive::Totals;
pub use self::receive::{Report, check, check_stream, restore, salvage};
use crate::response::{HttpBody, Response};

/// Where the console's port serves an archive.
pub const ROUTE: &str = "/backup";

/// The caller has checked the console's token. Its holder may read all the data, and so may see the store's errors.
pub(crate) async fn answer(store: &Store) -> http::Response<HttpBody> {
    match send::archive(store).await {
        Ok(archive) => {
            let head = Response::ok().fixed(CONTENT_TYPE, "application/octet-stream").fixed(CACHE_CONTROL, "no-store");
            head.into_http().map(|_| Either::Right(StreamBody::new(archive.map(Frame::data).map(Ok).boxed())))
        }
        Err(cause) => {
            let head = Response::new(StatusCode::SERVICE_UNAVAILABLE).fixed(CONTENT_TYPE, "text/plain");
            head.body(format!("{cause}\n")).into_http()
        }
    }
}

/// Returns the content that the row with `key` and `value` references.
pub fn find_content(key: &[u8], value: &[u8]) -> store::Result<Option<store::Content>> {
    crate::blob::content_of(key, value).map_err(store::Error::damaged)
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is not a Lazulite archive")]
    NotAnArchive,
    #[error("the archive has format {0}, and this version reads format {FORMAT_VERSION}: upgrade Lazulite")]
    NewerFormat(u32),
    #[error("the archive is cut off")]
    CutOff,
    /// The frames after it can still be read.
    #[error("the archive's bytes {0} to {1} fail their checksum")]
    BadFrame(u64, u64),
    #[error("the archive is damaged: {0}")]
    Malformed(&'static str),
    #[error("the server could not finish the archive: {0}")]
    Abandoned(String),
    #[error(transparent)]
    Io(std::io::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Io(error) }
    }
}
