//! `backup`, `restore` and `verify`, and the refusal of newer formats.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use lazulite_client::{Account, Blob, Entity};
use lazulite_store::FORMAT_VERSION;
use lazulite_wire::{DEVELOPMENT_ACCOUNT, DEVELOPMENT_KEY, Service};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::{FREE_PORTS, Process, eventually, lazulite};

const TOKEN: &str = "a token that is long enough";
/// Too large for a row.
const LARGE: usize = 200_000;

/// A folder to run commands in.
struct Place {
    folder: TempDir,
    token: Option<&'static str>,
}

struct Node {
    _process: Process,
    account: Account,
    console: String,
    runtime: Runtime,
}

impl Place {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), token: None }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        let mut command = lazulite(self.folder.path(), words);
        command.env_remove("LAZULITE_DATABASE").env_remove("LAZULITE_BLOB_STORE").env_remove("LAZULITE_CONSOLE_TOKEN");
        command.envs(self.token.map(|token| ("LAZULITE_CONSOLE_TOKEN", token)));
        command
    }

    fn start(&self, words: &str) -> Process {
        Process::start(&mut self.command(words))
    }

    fn serve(&self, flags: &str) -> Node {
        let mut process = self.start(&format!("serve --silent {FREE_PORTS} {flags}"));
        let is_ready = |lines: String| lines.contains("console is listening") && lines.ends_with('\n');
        eventually("the server listens", || process.has_exited() || is_ready(process.stdout()));
        let url = |what: &str| {
            let lines = process.stdout();
            let (_, rest) = lines.split_once(what).unwrap_or_else(|| panic!("{}", process.stderr()));
            rest.split_whitespace().find(|word| word.starts_with("http")).unwrap().to_owned()
        };
        let endpoint = |service: Service| {
            format!(
                ";{}Endpoint={}/{DEVELOPMENT_ACCOUNT}",
                service.title(),
                url(&format!("{} service", service.title()))
            )
        };
        let endpoints = Service::ALL.map(endpoint).concat();
        let address = format!("AccountName={DEVELOPMENT_ACCOUNT};AccountKey={DEVELOPMENT_KEY}{endpoints}");
        let (account, console) = (Account::connect(&address, None).unwrap(), url("console is listening"));
        Node { _process: process, account, console, runtime: Runtime::new().unwrap() }
    }

    /// Each file and folder, with when it was changed and what it holds.
    fn files(&self) -> BTreeMap<PathBuf, (SystemTime, Option<Vec<u8>>)> {
        let entries = walkdir::WalkDir::new(&self.folder).min_depth(1).into_iter().map(Result::unwrap);
        let state = |path: &Path| (path.metadata().unwrap().modified().unwrap(), fs::read(path).ok());
        entries.map(|entry| (entry.path().to_owned(), state(entry.path()))).collect()
    }

    fn names(&self) -> Vec<String> {
        let entries = walkdir::WalkDir::new(&self.folder).min_depth(1).max_depth(1).sort_by_file_name();
        entries.into_iter().map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect()
    }
}

impl Node {
    fn blob(&self, name: &str) -> Blob {
        self.account.blob(&format!("box/{name}").parse().unwrap()).unwrap()
    }

    fn write(&self, name: &str, content: Vec<u8>) {
        self.runtime.block_on(self.blob(name).write(content.into(), "application/octet-stream")).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        let blob = self.blob(name);
        let properties = self.runtime.block_on(blob.properties()).unwrap();
        self.runtime.block_on(blob.read(0..properties.size, &properties.etag)).unwrap().into()
    }
}

/// Writes a message, a transaction and a blob, each once the last is acknowledged. An archive has them in that order
/// too, so one that was read from no single state would have later ones without earlier ones.
fn write_turn(node: &Node, writer: usize, turn: usize) {
    let name = format!("writer{writer}");
    let entity =
        |row: usize| Entity { partition_key: "p".into(), row_key: row.to_string(), properties: json!({"turn": turn}) };
    let (queue, table) = (node.account.queue(&name).unwrap(), node.account.table(&name).unwrap());
    node.runtime.block_on(queue.send("turn")).unwrap();
    node.runtime.block_on(table.put_all(&[entity(0), entity(1), entity(2)])).unwrap();
    node.write(&name, turn_content(turn));
}

fn turn_content(turn: usize) -> Vec<u8> {
    turn.to_be_bytes().repeat(if turn.is_multiple_of(2) { LARGE / 8 } else { 10 })
}

/// Returns the last turn that is whole.
fn check_turns(node: &Node, writer: usize) -> usize {
    let name = format!("writer{writer}");
    let messages = node.runtime.block_on(node.account.queue(&name).unwrap().count()).unwrap() as usize;
    let entities: Vec<Entity<Value>> =
        node.runtime.block_on(node.account.table(&name).unwrap().partition("p", 9)).unwrap();
    let turns: Vec<_> = entities.iter().map(|entity| entity.properties["turn"].as_u64().unwrap() as usize).collect();
    let content = node.read(&name);
    let blob = usize::from_be_bytes(*content.first_chunk().unwrap());
    assert!(content == turn_content(blob) && turns == [turns[0]; 3], "{turns:?}");
    assert!(messages >= turns[0] && turns[0] >= blob && blob + 1 >= messages, "{messages}, {turns:?}, {blob}");
    blob
}

fn backups_under_load_are_each_one_moment(place: &Place, source: &Node, flags: &str) {
    // These lie between the messages and the rest, so that an archive takes several reads of the store.
    let padding = source.account.table("padding").unwrap();
    for row in 0..10 {
        let properties = (0..15).map(|name| (format!("p{name}"), json!("x".repeat(30_000)))).collect::<Value>();
        let entity = Entity { partition_key: "p".into(), row_key: row.to_string(), properties };
        source.runtime.block_on(padding.put(&entity, None)).unwrap();
    }
    let (stop, done) = (AtomicBool::new(false), [const { AtomicUsize::new(0) }; 4]);
    let before_each = std::thread::scope(|scope| {
        for (writer, done) in done.iter().enumerate() {
            let turns = (1..).take_while(|_| !stop.load(Relaxed));
            scope.spawn(move || {
                for turn in turns {
                    write_turn(source, writer, turn);
                    done.store(turn, Relaxed);
                }
            });
        }
        let _stop = SetOnDrop(&stop);
        [1, 2].map(|number| {
            eventually("all have written", || done.iter().all(|done| done.load(Relaxed) > number));
            let before = done.each_ref().map(|done| done.load(Relaxed));
            place.start(&format!("backup {number}.lazulite {flags}")).succeeds();
            (number, before)
        })
    });
    for (number, before) in before_each {
        place.start(&format!("restore {number}.lazulite --location copy{number}")).succeeds();
        let copy = place.serve(&format!("--location copy{number}"));
        for (writer, acknowledged) in before.into_iter().enumerate() {
            assert!(check_turns(&copy, writer) >= acknowledged);
        }
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn a_folder_is_backed_up_under_load_with_no_flags() {
    let place = Place::new();
    backups_under_load_are_each_one_moment(&place, &place.serve(""), "");
}

#[test]
fn memory_is_backed_up_under_load() {
    let place = Place { token: Some(TOKEN), ..Place::new() };
    let source = place.serve("--in-memory-persistence");
    backups_under_load_are_each_one_moment(&place, &source, &format!("--console {}", source.console));
}

#[test]
fn a_generated_certificate_is_trusted_and_nothing_is_overwritten() {
    let place = Place::new();
    let source = place.serve("--location source --tls");
    let saved: Value = serde_json::from_str(&place.start("backup a -l source --json").succeeds().stdout()).unwrap();
    // The rows are `$logs` and the account's settings.
    assert_eq!((&saved["rows"], &saved["damage"]), (&json!(2), &json!([])));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&place.path("a").metadata().unwrap()) & 0o077, 0);

    place.start("backup a -l source").fails_with("pass --overwrite");
    place.start("backup a -l source --overwrite").succeeds();
    Process::start(place.command("backup b -l source").env("LAZULITE_CONSOLE_TOKEN", TOKEN))
        .fails_with("refused the token");
    place.start("restore a -l source").fails_with("in use by another server");
    drop(source);
    place.start("backup b -l source").fails_with("no server is running");
    place.start("restore a -l source").fails_with("never overwrites");
    place.start("restore a --in-memory-persistence").fails_with("would be lost");
    assert_eq!(place.names(), ["a", "source"]);
}

#[cfg(unix)]
#[test]
fn an_archive_goes_only_where_it_was_meant_to() {
    let place = Place::new();
    let _node = place.serve("");
    place.start("backup a").succeeds();
    std::os::unix::fs::symlink("a", place.path("link")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(place.path("socket")).unwrap();
    for name in ["-", "link", "socket"] {
        place.start(&format!("backup {name} --overwrite")).fails_with("only as a plain file");
    }
    let cluster = ["LAZULITE_DATABASE", "LAZULITE_BLOB_STORE"].map(|name| (name, "never opened"));
    Process::start(place.command("restore a -l copy").envs(cluster)).fails_with("name two places");
    assert_eq!(place.names(), ["a", "lazulite-data", "link", "socket"]);
}

/// As with a bad sector, the read fails and no checksum does.
#[test]
fn a_blob_that_cannot_be_read_is_named() {
    let place = Place::new();
    let node = place.serve("");
    node.write("unreadable", vec![1; LARGE]);
    for (path, (_, bytes)) in place.files() {
        if path.starts_with(place.path("lazulite-data/content")) && bytes.is_some() {
            fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).unwrap();
        }
    }
    for command in ["verify", "backup a"] {
        place.start(command).fails_with("the blob devstoreaccount1/box/unreadable: storage is unavailable");
    }
    assert_eq!(place.names(), ["lazulite-data"]);
}

#[test]
fn damaged_blobs_are_named_and_the_rest_is_backed_up_only_on_request() {
    let place = Place::new();
    let node = place.serve("");
    for (name, byte) in [("flipped", 1), ("missing", 2), ("sound", 3)] {
        node.write(name, vec![byte; LARGE]);
    }
    assert!(place.start("verify").succeeds().stdout().starts_with("Verified "));
    for (path, (_, bytes)) in
        place.files().into_iter().filter(|(path, _)| path.starts_with(place.path("lazulite-data/content")))
    {
        match bytes {
            Some(bytes) if bytes.starts_with(&[1]) => fs::write(path, [&[0], &bytes[1..]].concat()).unwrap(),
            Some(bytes) if bytes.starts_with(&[2]) => fs::remove_file(path).unwrap(),
            _ => {}
        }
    }
    for command in ["verify", "backup a"] {
        let lines = place.start(command).fails_with("damage was found").stdout();
        let named: Vec<_> = lines.lines().map(|line| line.split(": ").nth(1).unwrap()).collect();
        assert_eq!(named, ["the blob devstoreaccount1/box/flipped", "the blob devstoreaccount1/box/missing"]);
    }
    assert_eq!(place.names(), ["lazulite-data"]);

    assert!(place.start("backup a --allow-damage").succeeds().stdout().starts_with("Damaged: the blob"));
    place.start("restore a -l copy").fails_with("--allow-damage");
    place.start("restore a -l copy --allow-damage").succeeds();
    let copy = place.serve("-l copy");
    assert!(copy.read("sound") == [3; LARGE]);
    assert_eq!(place.start("verify -l copy").fails_with("damage was found").stdout().lines().count(), 2);
    for name in ["flipped", "missing"] {
        copy.write(name, vec![4; LARGE]);
    }
    place.start("verify -l copy").succeeds();
}

#[test]
fn a_cut_off_archive_is_never_kept_or_restored() {
    let place = Place { token: Some(TOKEN), ..Place::new() };
    let node = place.serve("");
    node.write("a", vec![1; 10 * LARGE]);
    place.start("backup whole").succeeds();
    place.start("verify whole").succeeds();
    let mut archive = fs::read(place.path("whole")).unwrap();
    archive.truncate(5 * LARGE);
    fs::write(place.path("cut"), &archive).unwrap();
    for command in ["verify cut", "restore cut -l copy", "restore cut -l copy --allow-damage"] {
        let lines = place.start(command).fails_with("damage was found").stdout();
        assert_eq!(lines, "Damaged: the blob devstoreaccount1/box/a: the archive is cut off\n");
    }

    // Like a proxy that ends its answer early, and in good order.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let backup = place.start(&format!("backup fetched --console http://{}", listener.local_addr().unwrap()));
    let (mut socket, _) = listener.accept().unwrap();
    assert!(socket.read(&mut [0; 4096]).unwrap() > 0);
    write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", archive.len()).unwrap();
    socket.write_all(&archive).unwrap();
    backup.fails_with("cut off");
    assert_eq!(place.names(), ["cut", "lazulite-data", "whole"]);
}

#[test]
fn a_newer_folder_or_archive_is_refused_untouched() {
    let place = Place::new();
    let node = place.serve("--tls");
    place.start("backup current").succeeds();
    drop(node);
    let newer_format = FORMAT_VERSION + 1;
    fs::write(place.path("lazulite-data/format"), format!("{newer_format}\n")).unwrap();
    fs::remove_file(place.path("lazulite-data/.gitignore")).unwrap();
    fs::remove_file(place.path("lazulite-data/console-token")).unwrap();
    let mut newer = fs::read(place.path("current")).unwrap();
    newer[8..12].copy_from_slice(&newer_format.to_be_bytes());
    let checksum = crc_fast::crc64_nvme(&newer[..20]);
    newer[20..28].copy_from_slice(&checksum.to_be_bytes());
    fs::write(place.path("newer"), newer).unwrap();

    let before = place.files();
    // Otherwise these would write a token, a .gitignore, and a certificate for the new name.
    let [serve, up] = ["serve --tls --tls-name other.test", "up"].map(|words| format!("{words} {FREE_PORTS}"));
    for command in [&serve, &up, "restore current", "restore newer -l copy", "verify newer"] {
        place
            .start(command)
            .fails_with(&format!("has format {newer_format}, and this version reads format {FORMAT_VERSION}"));
        assert!(place.files() == before, "{command}");
    }
}
