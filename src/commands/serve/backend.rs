//! The flags that choose where the data lives.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lazulite_server::private_files::prepare_private_directory;
use lazulite_store::{Clock, Store};
use lazulite_wire::Service;

use crate::flags::ClusterArgs;

/// All that we keep in a location is in this one folder.
const FOLDER: &str = "lazulite-data";

pub fn data_folder_in(location: Option<&Path>) -> PathBuf {
    location.unwrap_or(Path::new(".")).join(FOLDER)
}

#[derive(clap::Args)]
pub struct Backend {
    /// Keep the data in a folder `lazulite-data` here [default: the working directory]
    #[arg(short, long, value_name = "DIR")]
    location: Option<PathBuf>,

    /// Keep everything in memory, and lose it at exit
    #[arg(long, alias = "inMemoryPersistence", conflicts_with_all = ["location", "database"])]
    in_memory_persistence: bool,

    /// The most blob content to keep in memory [default: half of RAM]
    #[arg(long, alias = "extentMemoryLimit", value_name = "MB", requires = "in_memory_persistence", value_parser = megabytes)]
    extent_memory_limit: Option<u64>,

    /// `azurite-blob` and its siblings may run side by side in one location, so each has a folder of its own.
    #[arg(skip)]
    pub(super) only: Option<Service>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

fn megabytes(text: &str) -> Result<u64, &'static str> {
    let megabytes = text.parse::<f64>().ok().filter(|megabytes| *megabytes >= 0.0);
    megabytes.map(|megabytes| (megabytes * f64::from(1 << 20)) as u64).ok_or("expected a number of megabytes")
}

impl Backend {
    pub fn folder(&self) -> PathBuf {
        self.folder_of(self.only)
    }

    /// The folder that holds the data, if this machine does.
    pub fn data_folder(&self) -> Option<PathBuf> {
        (!self.cluster.has_database() && !self.in_memory_persistence).then(|| self.folder())
    }

    pub fn is_in_memory(&self) -> bool {
        self.in_memory_persistence
    }

    pub fn has_location_and_database(&self) -> bool {
        self.location.is_some() && self.cluster.has_database()
    }

    fn folder_of(&self, only: Option<Service>) -> PathBuf {
        only.into_iter().fold(data_folder_in(self.location.as_deref()), |folder, service| folder.join(service.name()))
    }

    pub async fn open(&self) -> anyhow::Result<Store> {
        ensure!(
            std::env::var_os("AZURITE_DB").is_none_or(|value| value.is_empty()),
            "AZURITE_DB names a MySQL or SQL Server database, which Lazulite cannot use. Unset it, and to keep the \
             data in PostgreSQL pass --database"
        );
        if let Some(cluster) = self.cluster.to_cluster()? {
            return Store::cluster(&cluster, Clock::default()).await.context("cannot join the cluster");
        }
        if self.in_memory_persistence {
            return Ok(Store::memory(self.extent_memory_limit.map_or_else(half_of_ram, Ok)?, Clock::default()));
        }
        if holds_azurite_files(self.location()) {
            let location = self.location().display();
            tracing::warn!(
                "{location} holds Azurite's __azurite_db_*.json files. They are not read, and are left untouched"
            );
        }
        let others = if self.only.is_some() { vec![None] } else { Service::ALL.map(Some).into() };
        for other in others.into_iter().map(|only| self.folder_of(only)).filter(|folder| folder.join("format").exists())
        {
            tracing::warn!(
                "the data in {} was stored under another of this program's names, and is not read",
                other.display()
            );
        }
        // The store comes first, since it must reject a directory of a newer format untouched.
        let store = Store::embedded(&self.folder(), Clock::default())?;
        self.prepare_data_directory()?;
        Ok(store)
    }

    /// Makes the data directory ready to hold secrets.
    pub(super) fn prepare_data_directory(&self) -> anyhow::Result<()> {
        let path = self.folder();
        prepare_private_directory(&path).with_context(|| format!("cannot prepare {}", path.display()))
    }

    fn location(&self) -> &Path {
        self.location.as_deref().unwrap_or(Path::new("."))
    }
}

fn holds_azurite_files(location: &Path) -> bool {
    let mut entries = location.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with("__azurite_db_"))
}

fn half_of_ram() -> anyhow::Result<u64> {
    let mut system = sysinfo::System::new()?;
    system.refresh_memory();
    Ok(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) / 2)
}
