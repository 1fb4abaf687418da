//! How commands on this machine reach the console's port: its token and its address, which the data folder keeps.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lazulite_server::private_files::write_private_file;

pub const VARIABLE: &str = "LAZULITE_CONSOLE_TOKEN";
const LEAST_CHARS: usize = 16;
const TOKEN_FILE: &str = "console-token";
const URL_FILE: &str = "console-url";

/// The token in the environment, or else the one kept in `folder`, or else a new one.
pub fn console_token(folder: Option<&Path>) -> anyhow::Result<String> {
    if let Some(token) = from_environment()? {
        return Ok(token);
    }
    folder.and_then(kept).map_or_else(|| create(folder), Ok)
}

/// Where the token is kept, unless the environment has it.
pub fn file(folder: Option<&Path>) -> Option<PathBuf> {
    folder.filter(|_| std::env::var_os(VARIABLE).is_none()).map(|folder| folder.join(TOKEN_FILE))
}

/// As [`console_token`], for a client: it makes none.
pub fn find(folder: &Path) -> anyhow::Result<Option<String>> {
    Ok(from_environment()?.or_else(|| kept(folder)))
}

fn from_environment() -> anyhow::Result<Option<String>> {
    let Some(token) = std::env::var_os(VARIABLE) else { return Ok(None) };
    let token = token.into_string().ok().with_context(|| format!("{VARIABLE} is not valid UTF-8"))?;
    ensure!(token.trim().len() >= LEAST_CHARS, "{VARIABLE} must have at least {LEAST_CHARS} characters");
    Ok(Some(token))
}

fn kept(folder: &Path) -> Option<String> {
    Some(fs::read_to_string(folder.join(TOKEN_FILE)).ok()?.trim().to_owned()).filter(|kept| kept.len() >= LEAST_CHARS)
}

fn create(folder: Option<&Path>) -> anyhow::Result<String> {
    let token = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
    if let Some(path) = folder.map(|folder| folder.join(TOKEN_FILE)) {
        write_private_file(&path, &token).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(token)
}

/// Replaces `path` atomically. It is not synced, since the address is of no use after a crash.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// The address counts for as long as the returned file is open. After that, another program may have the port, and
/// must not be sent the token. A server whose disk is full starts without it.
pub fn publish_url(folder: &Path, url: &str) -> Option<File> {
    let path = folder.join(URL_FILE);
    let locked =
        replace_file(&path, url).and_then(|()| File::open(&path)).and_then(|file| file.lock_shared().map(|()| file));
    locked.map_err(|error| tracing::warn!("cannot write {}, so `backup` needs --console: {error}", path.display())).ok()
}

/// The console of the server that is running on `folder`, if one is.
pub fn console_url(folder: &Path) -> anyhow::Result<Option<String>> {
    let path = folder.join(URL_FILE);
    let read = File::open(&path).and_then(|file| match file.try_lock() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => io::read_to_string(file).map(Some),
        Err(TryLockError::Error(error)) => Err(error),
    });
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}
