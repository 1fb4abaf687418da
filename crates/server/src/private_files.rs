//! Files and directories that hold secrets, which other users of the machine must not read.
//!
//! On Unix their mode allows only the owner. On Windows a new file inherits its directory's ACL, so that is replaced.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

const GITIGNORE: &str = "# Created by Lazulite. This directory holds data and secrets.\n*\n";

/// Creates the directory `path` if it is missing, and adds a `.gitignore` unless it has one.
///
/// A missing `.gitignore` also marks a directory whose ACL has not been replaced. Windows applies the new ACL to every
/// file inside, which is too slow to repeat at each start.
pub fn prepare_private_directory(path: &Path) -> io::Result<()> {
    let gitignore_path = path.join(".gitignore");
    // A write to a full disk can leave the file empty.
    if gitignore_path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(());
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    #[cfg(windows)]
    restrict_acl(path, "(OI)(CI)F")?;
    // A server must start on a full disk, so that its users can delete data.
    if let Err(error) = fs::write(&gitignore_path, GITIGNORE) {
        tracing::warn!("cannot write {}: {error}", gitignore_path.display());
    }
    Ok(())
}

/// Creates an empty private file `TARGET.XXXXXX.partial`, to be renamed to `target`. Dropping it removes it.
pub fn create_partial_file(target: &Path) -> io::Result<NamedTempFile> {
    let directory = std::path::absolute(target)?.with_file_name("");
    let prefix = OsString::from_iter([target.file_name().unwrap_or_default(), ".".as_ref()]);
    // On Unix, tempfile sets mode 0600.
    let file = tempfile::Builder::new().prefix(&prefix).suffix(".partial").tempfile_in(directory)?;
    #[cfg(windows)]
    restrict_acl(file.path(), "F")?;
    Ok(file)
}

/// Replaces `path` atomically with a private file that holds `text`.
pub fn write_private_file(path: &Path, text: &str) -> io::Result<()> {
    let mut file = create_partial_file(path)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Removes the inherited entries of the ACL of `path`, and grants `permission` to the owner, SYSTEM and Administrators.
/// It runs `icacls`, since the Win32 functions need `unsafe`.
#[cfg(windows)]
fn restrict_acl(path: &Path, permission: &str) -> io::Result<()> {
    // Account names are localized, and these well-known SIDs are not.
    const OWNER_RIGHTS_SID: &str = "S-1-3-4";
    const SYSTEM_SID: &str = "S-1-5-18";
    const ADMINISTRATORS_SID: &str = "S-1-5-32-544";

    let system_root = std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into());
    let output = std::process::Command::new(Path::new(&system_root).join(r"System32\icacls.exe"))
        .arg(std::path::absolute(path)?)
        .args(["/inheritance:r", "/grant:r"])
        .args([OWNER_RIGHTS_SID, SYSTEM_SID, ADMINISTRATORS_SID].map(|sid| format!("*{sid}:{permission}")))
        .output()?;
    if output.status.success() {
        return Ok(());
    }
    let cause = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("icacls cannot restrict access to {}: {}", path.display(), cause.trim())))
}
