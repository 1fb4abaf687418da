//! Ways to run the binary.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const FREE_PORTS: &str = "--blob-port 0 --queue-port 0 --table-port 0 --console-port 0";
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The binary, with `words` as its arguments, and no account from the environment.
pub fn lazulite(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazulite"));
    command.current_dir(folder).args(words.split_whitespace()).stdin(Stdio::null());
    command
        .env_remove("AZURE_STORAGE_CONNECTION_STRING")
        .env_remove("LAZULITE_CREDENTIAL")
        .env_remove("AZURITE_ACCOUNTS");
    command
}

/// Stdout if the command succeeds, and stderr if it fails.
pub fn outcome(command: &mut Command) -> Result<String, String> {
    let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The [`outcome`] of the binary, run in the project's folder.
pub fn run<'a>(args: impl IntoIterator<Item = &'a str>) -> Result<String, String> {
    outcome(lazulite(Path::new(ROOT), "").args(args))
}

pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A running command, which is killed when this is dropped.
pub struct Process {
    child: Child,
    logs: TempDir,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let logs = tempfile::tempdir().unwrap();
        let log = |name| File::create(logs.path().join(name)).unwrap();
        Self { child: command.stdout(log("stdout")).stderr(log("stderr")).spawn().unwrap(), logs }
    }

    /// Starts `command` with its stdout and stderr on pipes that stay open and are never read.
    #[cfg(unix)]
    pub fn start_unread(command: &mut Command) -> Self {
        let logs = folder_with(&[("stdout", ""), ("stderr", "")]);
        Self { child: command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), logs }
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.logs.path().join("stdout")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.logs.path().join("stderr")).unwrap()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn status(&mut self) -> ExitStatus {
        eventually("the command exits", || self.has_exited());
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn succeeds(mut self) -> Self {
        assert!(self.status().success(), "{}", self.stderr());
        self
    }

    #[track_caller]
    pub fn fails_with(mut self, message: &str) -> Self {
        assert_eq!(self.status().code(), Some(1), "{}", self.stderr());
        assert!(self.stderr().contains(message), "{}", self.stderr());
        self
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status();
        assert!(sent.unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}
