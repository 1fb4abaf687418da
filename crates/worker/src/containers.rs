//! The containers that a worker's operator named. Messages can change no blob outside them.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use lazulite_client::{Account, BlobName, Error};

use crate::Failure;

pub(crate) struct AllowedContainers(BTreeSet<String>);

impl FromIterator<String> for AllowedContainers {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self(names.into_iter().collect())
    }
}

impl AllowedContainers {
    /// Fails permanently unless `blob`, which the message gave as `key`, is in one of these containers.
    pub fn check_blob(&self, key: &str, blob: &BlobName) -> Result<(), Failure> {
        let container = blob.container();
        if self.0.contains(container) {
            return Ok(());
        }
        let allowed = Vec::from_iter(self.0.iter().map(String::as_str)).join(", ");
        Err(Failure::Permanent(format!(
            "{key}: {blob} is outside the worker's containers ({allowed}); \
             move it, or start the worker with --allow-container {container}"
        )))
    }

    /// Decides whether `error` concerns one blob, and fails its job, or any blob, and stops the worker.
    ///
    /// Status and code do not tell: a role that lacks one path and one that lacks the whole account get the same 403.
    /// So this repeats the access with a name of its own, in the blob's container if that is one of these, and
    /// otherwise in all of these. The error concerns any blob if each of those requests fails alike.
    pub async fn classify_error(&self, account: &Account, error: &Error) -> Failure {
        let Some((blob, access)) = error.blob() else { return Failure::for_one_job(error) };
        let containers = match self.0.get(blob.container()) {
            Some(container) => vec![container.as_str()],
            None => self.0.iter().map(String::as_str).collect(),
        };
        let probe_name = format!("lazulite-access-check-{}", uuid::Uuid::new_v4());
        let check_container = async |container: &str| {
            let probe = account.blob(&format!("{container}/{probe_name}").parse()?)?;
            probe.check_access(access).await
        };
        let mut probes = Vec::new();
        for container in &containers {
            probes.push(async {
                match check_container(container).await {
                    Err(probe_error) if probe_error.is_transient() => {
                        Err(Failure::Unavailable(probe_error.to_string()))
                    }
                    Err(probe_error) if probe_error.status() == error.status() => Ok(()),
                    _ => Err(Failure::for_one_job(error)),
                }
            });
        }
        match try_join_all(probes).await {
            Ok(_) => Failure::Fatal(format!("{error}; the same holds for any blob in {}", containers.join(", "))),
            Err(failure) => failure,
        }
    }
}
