//! Objects as files, on a local or a shared disk. A file's name is its random id, so no user's text becomes a path.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use super::objects::{ObjectWriter, Objects, SharedObjects};
use crate::disk::{Disk, sync_folder};
use crate::{Error, Result};

/// A shared disk can hang, and must not take every blocking thread with it: a cluster's rows need them too.
const THREADS_PER_CORE: usize = 4;
const SPARE_THREADS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Files {
    root: Arc<Path>,
    reserved_disk: Option<Arc<Disk>>,
    turns: Arc<Semaphore>,
}

impl Files {
    /// Never makes `root`, so nothing is written to the bare mount point of a disk that is away.
    pub(crate) fn at(root: &Path) -> Self {
        let threads = available_parallelism().map_or(1, usize::from) * THREADS_PER_CORE + SPARE_THREADS;
        Self { root: root.into(), reserved_disk: None, turns: Arc::new(Semaphore::new(threads)) }
    }

    pub(crate) fn create(root: &Path) -> Result<Self> {
        fs::create_dir_all(root).and_then(|()| root.parent().map_or(Ok(()), sync_folder)).map_err(Error::io(root))?;
        Ok(Self::at(root))
    }

    /// For a disk that holds the rows too, which need room even to record a delete.
    pub(crate) fn with_reserved_space(self, disk: Arc<Disk>) -> Self {
        Self { reserved_disk: Some(disk), ..self }
    }

    /// Files are spread over 256 folders by the id's last byte, which is random.
    fn path(&self, id: [u8; 16]) -> PathBuf {
        self.root.join(format!("{:02x}", id[15])).join(format!("{:032x}", u128::from_be_bytes(id)))
    }

    fn check_root(&self) -> Result<()> {
        if self.root.try_exists().map_err(Error::io(&self.root))? {
            return Ok(());
        }
        let root = self.root.display();
        Err(Error::unavailable(format_args!("{root} is missing: its disk is not mounted, or is another blob store")))
    }

    fn check_room(&self) -> Result<()> {
        self.reserved_disk.as_deref().map_or(Ok(()), Disk::check_free_space)
    }

    /// Starts `work` on a thread, when it has a turn.
    async fn start<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
        let turn = timeout(PATIENCE, self.turns.clone().acquire_owned()).await.map_err(|_| {
            Error::unavailable(format_args!("{}: no answer in {} seconds", self.root.display(), PATIENCE.as_secs()))
        })?;
        Ok(spawn_blocking(move || {
            let _turn = turn;
            work()
        }))
    }

    /// Runs `action` on a file's path. Gives `None` if that is not found though the disk is there.
    async fn with_path<T: Send + 'static>(
        &self,
        path: PathBuf,
        action: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let files = self.clone();
        let run = move || match action(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => files.check_root().map(|()| None),
            outcome => outcome.map(Some).map_err(Error::io(&path)),
        };
        self.start(run).await?.await?
    }
}

#[async_trait]
impl Objects for Files {
    /// A file costs two more commits and three syncs, and a row is written twice: to the journal, then to a table.
    fn inline_limit(&self) -> usize {
        128 << 10
    }

    fn piece_size(&self) -> usize {
        1 << 20
    }

    async fn create(&self, id: [u8; 16]) -> Result<Box<dyn ObjectWriter>> {
        let file =
            self.with_path(self.path(id), create_file).await?.ok_or_else(|| Error::unavailable("the disk was away"))?;
        let target = Target { file, path: self.path(id), files: self.clone() };
        Ok(Box::new(FileWriter { target: Arc::new(target), writing: None }))
    }

    async fn read(&self, id: [u8; 16], range: Range<u64>) -> Result<Bytes> {
        let bytes = self.with_path(self.path(id), |path| read_range(path, range)).await?;
        bytes.ok_or_else(|| Error::damaged(format_args!("{} is missing", self.path(id).display())))
    }

    async fn delete(&self, id: [u8; 16]) -> Result<()> {
        self.with_path(self.path(id), |path| fs::remove_file(path)).await.map(drop)
    }

    async fn check(&self) -> Result<()> {
        let files = self.clone();
        self.start(move || files.check_root()).await?.await?
    }
}

#[async_trait]
impl SharedObjects for Files {
    async fn put_record(&self, name: &str, value: Bytes) -> Result<()> {
        let written = self.with_path(self.root.join(name), move |path| replace_file(path, &value)).await?;
        written.ok_or_else(|| Error::unavailable(format_args!("{} was not mounted", self.root.display())))
    }

    async fn get_record(&self, name: &str) -> Result<Option<Bytes>> {
        self.with_path(self.root.join(name), |path| fs::read(path).map(Bytes::from)).await
    }
}

fn replace_file(path: &Path, value: &[u8]) -> io::Result<()> {
    // Several nodes may replace the file at once.
    let temporary_path = path.with_extension(uuid::Uuid::new_v4().simple().to_string());
    let mut file = File::create_new(&temporary_path)?;
    file.write_all(value)
        .and_then(|()| file.sync_data())
        .and_then(|()| fs::rename(&temporary_path, path))
        .inspect_err(|_| _ = fs::remove_file(&temporary_path))?;
    path.parent().map_or(Ok(()), sync_folder)
}

/// Makes the file's own folder if need be, but never the root above it.
fn create_file(path: &Path) -> io::Result<File> {
    match path.parent().map(fs::create_dir) {
        Some(Err(error)) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => File::create_new(path),
    }
}

fn read_range(path: &Path, range: Range<u64>) -> io::Result<Bytes> {
    let (mut file, length) = (File::open(path)?, range.end - range.start);
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

struct Target {
    file: File,
    path: PathBuf,
    files: Files,
}

impl Target {
    fn append(&self, piece: &[u8]) -> Result<()> {
        let write = || (&self.file).write_all(piece).map_err(Error::io(&self.path));
        self.files.check_room().and_then(|()| write()).inspect_err(|_| {
            // An upload that has filled the disk gives it back at once. Failing that, the collector will.
            let _ = self.file.set_len(0);
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()?;
        self.path.ancestors().skip(1).take(2).try_for_each(sync_folder)
    }
}

/// Writes one piece while the next arrives.
struct FileWriter {
    target: Arc<Target>,
    writing: Option<JoinHandle<Result<()>>>,
}

impl FileWriter {
    async fn settle(&mut self) -> Result<()> {
        match self.writing.take() {
            Some(writing) => writing.await?,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl ObjectWriter for FileWriter {
    async fn write(&mut self, piece: Bytes) -> Result<()> {
        self.settle().await?;
        let target = self.target.clone();
        self.writing = Some(self.target.files.start(move || target.append(&piece)).await?);
        Ok(())
    }

    async fn finish(mut self: Box<Self>, piece: Bytes) -> Result<()> {
        self.settle().await?;
        let target = self.target.clone();
        let finish = move || target.append(&piece).and_then(|()| target.sync().map_err(Error::io(&target.path)));
        self.target.files.start(finish).await?.await?
    }
}
