//! The Blob service.
//!
//! A blob is a small [`head::Head`] row, and [`extent`] rows that say where its bytes are. Every change goes through an
//! [`edit::Edit`], on the partition of the blob's name, which its snapshots and versions share.

mod append;
mod batch;
mod block;
mod conditions;
mod container;
mod copy;
mod delete;
mod download;
mod edit;
mod extent;
mod find;
mod get;
mod head;
mod lease;
mod list;
mod name;
mod page;
mod payload;
mod pending;
mod place;
mod put;
mod references;
mod remote;
mod replica;
mod settings;
mod source;
mod structured;
mod system;
mod tags;
mod tier;
mod update;
mod version_type;

pub use self::append::{append_blob_seal, append_block};
pub use self::batch::blob_batch;
pub use self::block::{get_block_list, put_block, put_block_list};
pub use self::container::{
    create_container, delete_container, get_account_information, get_container_acl, get_container_properties,
    lease_container, list_containers, purge_container, restore_container, set_container_acl, set_container_metadata,
};
pub use self::copy::{abort_copy_blob, copy_blob, incremental_copy_blob};
pub use self::delete::{delete_blob, undelete_blob};
pub use self::find::find_blobs_by_tags;
pub use self::get::{get_blob, get_blob_metadata, get_blob_properties, get_blob_tags};
pub use self::head::Deletion;
pub use self::lease::Lease;
pub use self::list::list_blobs;
pub use self::name::{NameResolution, check_name, resolve_name};
pub use self::page::{get_page_ranges, put_page};
pub use self::pending::PendingWrite;
pub use self::place::{Place, Slot, prefetch_swept, release_swept};
pub use self::put::put_blob;
pub use self::references::{content_of, shared_content, stash_named, stash_of, with_content};
pub use self::remote::CopyHosts;
pub use self::system::{Usage, add_log, has_logs, has_versions, trim_logs, usage};
pub use self::update::{
    lease_blob, set_blob_metadata, set_blob_properties, set_blob_tags, set_blob_tier, snapshot_blob,
};
