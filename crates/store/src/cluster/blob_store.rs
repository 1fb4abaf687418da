//! Where a cluster's large content is: under a prefix of the blob store that is named by the cluster's id.
//!
//! A cluster that is restored from an archive has the same content ids as its original, and so needs its own prefix.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use url::Url;
use uuid::Uuid;

use crate::content::{Files, S3, SharedObjects};
use crate::{Error, Result};

/// The content of the object whose id is the cluster's.
const MARKER: &[u8] = b"A Lazulite cluster keeps its blob content here.\n";
const HEALTH_RECORD: &str = "health";

pub(super) enum BlobStore {
    S3(S3),
    Files(PathBuf),
}

#[derive(Clone)]
pub(super) struct ClusterPrefix {
    pub(super) cluster_id: Uuid,
    pub(super) objects: Arc<dyn SharedObjects>,
}

impl BlobStore {
    /// It contacts nothing, and creates nothing.
    pub(super) fn new(url: &str, variables: &HashMap<String, String>) -> Result<Self> {
        let invalid_url = || Error::misconfigured("a blob store is s3://BUCKET/PREFIX or file:///ABSOLUTE/PATH");
        let url = Url::parse(url).map_err(|_| invalid_url())?;
        match url.scheme() {
            "s3" => Ok(Self::S3(S3::open(&url, variables)?)),
            "file" => Ok(Self::Files(url.to_file_path().map_err(|()| invalid_url())?)),
            _ => Err(invalid_url()),
        }
    }

    /// Nothing else creates the directory, so a disk that is not mounted lacks it. It can be repeated.
    pub(super) async fn create_prefix(self, cluster_id: Uuid) -> Result<ClusterPrefix> {
        if let Self::Files(root) = &self {
            Files::create(&root.join(cluster_id.simple().to_string()))?;
        }
        let prefix = self.connect(cluster_id).await?;
        prefix.objects.delete(cluster_id.into_bytes()).await?;
        prefix.objects.create(cluster_id.into_bytes()).await?.finish(Bytes::from_static(MARKER)).await?;
        Ok(prefix)
    }

    /// Checks the marker: a node with the wrong blob store would put content where no other node can find it.
    pub(super) async fn open_prefix(self, cluster_id: Uuid) -> Result<ClusterPrefix> {
        let prefix = self.connect(cluster_id).await?;
        match prefix.read_marker().await {
            Err(Error::Damaged(cause)) => Err(Error::misconfigured(format_args!(
                "this database was set up with another blob store ({cause}): give every node the same one"
            ))),
            result => result.map(|()| prefix),
        }
    }

    async fn connect(self, cluster_id: Uuid) -> Result<ClusterPrefix> {
        let name = cluster_id.simple().to_string();
        let objects: Arc<dyn SharedObjects> = match self {
            Self::S3(bucket) => Arc::new(bucket.within(name)),
            Self::Files(root) => Arc::new(Files::at(&root.join(name))),
        };
        objects.check().await?;
        Ok(ClusterPrefix { cluster_id, objects })
    }
}

impl ClusterPrefix {
    /// Fails unless an object can be written and one can be read.
    pub(super) async fn probe(self) -> Result<()> {
        self.objects.put_record(HEALTH_RECORD, Bytes::from_static(b"ok\n")).await?;
        self.read_marker().await
    }

    async fn read_marker(&self) -> Result<()> {
        self.objects.read(self.cluster_id.into_bytes(), 0..MARKER.len() as u64).await.map(drop)
    }
}
