//! What each operation needs, written from Azure's documentation and never from the server's operation table.
//!
//! The sources are "Create an account SAS" (permissions by operation), "Create a service SAS", and the table of
//! operations open to anonymous callers. An operation that is newer than those tables follows the operation that it
//! is a variant of, or the description of its permission letter in Microsoft's SDKs.

use lazulite_wire::Operation::{self, *};
use lazulite_wire::Service;

use self::MinimumCredential::{AccountKey, AccountSas, AnySas, PublicBlob, PublicContainer, Token};
use self::Role::{Reader, Writer};

/// The weakest kind of credential that reaches an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MinimumCredential {
    /// A bearer token, and not even the account key.
    Token,
    /// The account key or a bearer token.
    AccountKey,
    AccountSas,
    AnySas,
    /// Anyone, at the public access level `container`. `service_sas` says whether a service SAS reaches it too.
    PublicContainer {
        service_sas: bool,
    },
    /// Anyone, at either public access level.
    PublicBlob,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Reader,
    Writer,
}

#[derive(Clone, Copy, Debug)]
pub struct Expectation {
    pub service: Service,
    pub operation: Operation,
    /// The method, the path and query, and any headers as `name:value`, separated by spaces.
    pub request: &'static str,
    /// The account SAS resource types, of which one is enough.
    pub resource_types: &'static str,
    /// Alternatives separated by spaces. Each needs all of its letters.
    pub permissions: &'static str,
    pub minimum_credential: MinimumCredential,
    /// The least role of a bearer token.
    pub role: Role,
}

impl Expectation {
    pub fn allows_service_sas(&self) -> bool {
        matches!(self.minimum_credential, AnySas | PublicBlob | PublicContainer { service_sas: true })
    }

    pub fn allows_permissions(&self, granted: &str) -> bool {
        self.permissions.split_whitespace().any(|needed| needed.chars().all(|letter| granted.contains(letter)))
    }
}

/// These get 501 once they are authorized.
pub const NOT_IMPLEMENTED: [Operation; 7] = [
    QueryBlobContents,
    SetBlobExpiry,
    SetBlobImmutabilityPolicy,
    DeleteBlobImmutabilityPolicy,
    SetBlobLegalHold,
    RenameContainer,
    GetTableUserDelegationKey,
];

/// These take no credential.
pub const PREFLIGHTS: [Operation; 3] = [BlobPreflightRequest, QueuePreflightRequest, TablePreflightRequest];

type Row = (Operation, &'static str, &'static str, &'static str, MinimumCredential, Role);

const ANY_LETTER: &str = "r a c w d x y l t f m e o p i u";

#[rustfmt::skip]
const BLOB: &[Row] = &[
    (ListContainers, "GET ?comp=list", "s", "l", AccountSas, Reader),
    (GetBlobServiceProperties, "GET ?restype=service&comp=properties", "s", "r", AccountSas, Reader),
    (SetBlobServiceProperties, "PUT ?restype=service&comp=properties", "s", "w", AccountSas, Writer),
    (GetBlobServiceStats, "GET ?restype=service&comp=stats", "s", "r", AccountSas, Reader),
    (GetBlobUserDelegationKey, "POST ?restype=service&comp=userdelegationkey", "", "", Token, Reader),
    (GetAccountInformation, "GET box?restype=account&comp=properties", "sco", ANY_LETTER, AnySas, Reader),
    (FindBlobsByTags, "GET ?comp=blobs", "o", "f", AccountSas, Reader),
    // Each part of a batch is authorized by itself, so the whole needs what any part could.
    (BlobBatch, "POST ?comp=batch", "sco", "d x y w", AccountSas, Writer),
    (ContainerBlobBatch, "POST box?restype=container&comp=batch", "sco", "d x y w", AnySas, Writer),

    (CreateContainer, "PUT box?restype=container", "c", "c w", AccountSas, Writer),
    (GetContainerProperties, "GET box?restype=container", "c", "r", PublicContainer { service_sas: false }, Reader),
    (GetContainerMetadata, "GET box?restype=container&comp=metadata", "c", "r", PublicContainer { service_sas: false }, Reader),
    (SetContainerMetadata, "PUT box?restype=container&comp=metadata", "c", "w", AccountSas, Writer),
    (GetContainerAcl, "GET box?restype=container&comp=acl", "", "", AccountKey, Writer),
    (SetContainerAcl, "PUT box?restype=container&comp=acl", "", "", AccountKey, Writer),
    (LeaseContainer, "PUT box?restype=container&comp=lease x-ms-lease-action:renew", "c", "w", AccountSas, Writer),
    (LeaseContainer, "PUT box?restype=container&comp=lease x-ms-lease-action:break", "c", "w d", AccountSas, Writer),
    (DeleteContainer, "DELETE other?restype=container", "c", "d", AccountSas, Writer),
    (RestoreContainer, "PUT box?restype=container&comp=undelete", "c", "w", AccountSas, Writer),
    (RenameContainer, "PUT box?restype=container&comp=rename", "c", "wd", AccountSas, Writer),
    (ListBlobs, "GET box?restype=container&comp=list", "c", "l", PublicContainer { service_sas: true }, Reader),
    (ListBlobs, "GET box?restype=container&comp=list&include=tags", "c", "lt", AnySas, Reader),
    (FindBlobsByTagsInContainer, "GET box?restype=container&comp=blobs", "c", "f", AnySas, Reader),

    (PutBlob, "PUT box/blob", "o", "c w", AnySas, Writer),
    (PutBlob, "PUT box/blob x-ms-tags:a=b", "o", "ct wt", AnySas, Writer),
    (PutBlobFromUrl, "PUT box/blob x-ms-blob-type:BlockBlob x-ms-copy-source:none", "o", "c w", AnySas, Writer),
    (GetBlob, "GET box/blob", "o", "r", PublicBlob, Reader),
    (GetBlob, "GET box/blob x-ms-if-tags:a='b'", "o", "rt", AnySas, Reader),
    (GetBlobProperties, "HEAD box/blob", "o", "r", PublicBlob, Reader),
    (SetBlobProperties, "PUT box/blob?comp=properties", "o", "w", AnySas, Writer),
    (GetBlobMetadata, "GET box/blob?comp=metadata", "o", "r", PublicBlob, Reader),
    (SetBlobMetadata, "PUT box/blob?comp=metadata", "o", "w", AnySas, Writer),
    (GetBlobTags, "GET box/blob?comp=tags", "o", "t", AnySas, Reader),
    (SetBlobTags, "PUT box/blob?comp=tags", "o", "t", AnySas, Writer),
    (DeleteBlob, "DELETE box/blob", "o", "d", AnySas, Writer),
    (DeleteBlob, "DELETE box/blob?snapshot=2020-01-01", "o", "d", AnySas, Writer),
    (DeleteBlob, "DELETE box/blob?versionid=2020-01-01", "o", "x", AnySas, Writer),
    (DeleteBlob, "DELETE box/blob?versionid=2020-01-01&deletetype=permanent", "o", "y", AnySas, Writer),
    (UndeleteBlob, "PUT box/blob?comp=undelete", "o", "w", AnySas, Writer),
    (LeaseBlob, "PUT box/blob?comp=lease x-ms-lease-action:acquire", "o", "w", AnySas, Writer),
    (LeaseBlob, "PUT box/blob?comp=lease x-ms-lease-action:break", "o", "w d", AnySas, Writer),
    (SnapshotBlob, "PUT box/blob?comp=snapshot", "o", "c w", AnySas, Writer),
    (CopyBlob, "PUT box/blob x-ms-copy-source:none", "o", "c w", AnySas, Writer),
    (CopyBlobFromUrl, "PUT box/blob x-ms-copy-source:none x-ms-requires-sync:true", "o", "c w", AnySas, Writer),
    (IncrementalCopyBlob, "PUT box/blob?comp=incrementalcopy", "o", "c w", AnySas, Writer),
    (AbortCopyBlob, "PUT box/blob?comp=copy", "o", "w", AnySas, Writer),
    (SetBlobTier, "PUT box/blob?comp=tier", "o", "w", AnySas, Writer),
    (SetBlobExpiry, "PUT box/blob?comp=expiry", "o", "w", AnySas, Writer),
    (QueryBlobContents, "POST box/blob?comp=query", "o", "r", AnySas, Reader),
    (SetBlobImmutabilityPolicy, "PUT box/blob?comp=immutabilityPolicies", "o", "i", AnySas, Writer),
    (DeleteBlobImmutabilityPolicy, "DELETE box/blob?comp=immutabilityPolicies", "o", "i", AnySas, Writer),
    (SetBlobLegalHold, "PUT box/blob?comp=legalhold", "o", "i", AnySas, Writer),
    // The tables give only `w` for these three. The SDKs' tests of version 2026-04-06 add `c`.
    (PutBlock, "PUT box/blob?comp=block", "o", "c w", AnySas, Writer),
    (PutBlockFromUrl, "PUT box/blob?comp=block x-ms-copy-source:none", "o", "c w", AnySas, Writer),
    (PutBlockList, "PUT box/blob?comp=blocklist", "o", "c w", AnySas, Writer),
    (GetBlockList, "GET box/blob?comp=blocklist", "o", "r", PublicBlob, Reader),
    (GetBlockList, "GET box/blob?comp=blocklist&blocklisttype=all", "o", "r", AnySas, Reader),
    (PutPage, "PUT box/blob?comp=page", "o", "w", AnySas, Writer),
    (PutPageFromUrl, "PUT box/blob?comp=page x-ms-copy-source:none", "o", "w", AnySas, Writer),
    (GetPageRanges, "GET box/blob?comp=pagelist", "o", "r", PublicBlob, Reader),
    (AppendBlock, "PUT box/blob?comp=appendblock", "o", "a w", AnySas, Writer),
    (AppendBlockFromUrl, "PUT box/blob?comp=appendblock x-ms-copy-source:none", "o", "a w", AnySas, Writer),
    (AppendBlobSeal, "PUT box/blob?comp=seal", "o", "w", AnySas, Writer),
];

#[rustfmt::skip]
const QUEUE: &[Row] = &[
    (ListQueues, "GET ?comp=list", "s", "l", AccountSas, Reader),
    (GetQueueServiceProperties, "GET ?restype=service&comp=properties", "s", "r", AccountSas, Reader),
    (SetQueueServiceProperties, "PUT ?restype=service&comp=properties", "s", "w", AccountSas, Writer),
    (GetQueueServiceStats, "GET ?restype=service&comp=stats", "s", "r", AccountSas, Reader),
    (GetQueueUserDelegationKey, "POST ?restype=service&comp=userdelegationkey", "", "", Token, Reader),
    (CreateQueue, "PUT box", "c", "c w", AccountSas, Writer),
    (DeleteQueue, "DELETE other", "c", "d", AccountSas, Writer),
    (GetQueueMetadata, "GET box?comp=metadata", "c", "r", AnySas, Reader),
    (SetQueueMetadata, "PUT box?comp=metadata", "c", "w", AccountSas, Writer),
    (GetQueueAcl, "GET box?comp=acl", "", "", AccountKey, Writer),
    (SetQueueAcl, "PUT box?comp=acl", "", "", AccountKey, Writer),
    (PutMessage, "POST box/messages", "o", "a", AnySas, Writer),
    (GetMessages, "GET box/messages", "o", "p", AnySas, Writer),
    (PeekMessages, "GET box/messages?peekonly=true", "o", "r", AnySas, Reader),
    (DeleteMessage, "DELETE box/messages/id", "o", "p", AnySas, Writer),
    (ClearMessages, "DELETE box/messages", "o", "d", AccountSas, Writer),
    (UpdateMessage, "PUT box/messages/id", "o", "u", AnySas, Writer),
];

#[rustfmt::skip]
const TABLE: &[Row] = &[
    (GetTableServiceProperties, "GET ?restype=service&comp=properties", "s", "r", AccountSas, Reader),
    (SetTableServiceProperties, "PUT ?restype=service&comp=properties", "s", "w", AccountSas, Writer),
    (GetTableServiceStats, "GET ?restype=service&comp=stats", "s", "r", AccountSas, Reader),
    (GetTableUserDelegationKey, "POST ?restype=service&comp=userdelegationkey", "", "", Token, Reader),
    // One revision of the documentation gives the resource type `s`, and a later one `c`.
    (QueryTables, "GET Tables", "sc", "l", AccountSas, Reader),
    (QueryTable, "GET Tables('box')", "sc", "l r", AccountSas, Reader),
    (CreateTable, "POST Tables", "c", "c w", AccountSas, Writer),
    (DeleteTable, "DELETE Tables('other')", "c", "d", AccountSas, Writer),
    (GetTableAcl, "GET box?comp=acl", "", "", AccountKey, Writer),
    (SetTableAcl, "PUT box?comp=acl", "", "", AccountKey, Writer),
    (QueryEntities, "GET box()", "o", "r", AnySas, Reader),
    (GetEntity, "GET box(PartitionKey='p',RowKey='r')", "o", "r", AnySas, Reader),
    (InsertEntity, "POST box", "o", "a", AnySas, Writer),
    (InsertOrMergeEntity, "MERGE box(PartitionKey='p',RowKey='r')", "o", "au", AnySas, Writer),
    (InsertOrReplaceEntity, "PUT box(PartitionKey='p',RowKey='r')", "o", "au", AnySas, Writer),
    (UpdateEntity, "PUT box(PartitionKey='p',RowKey='r') if-match:*", "o", "u", AnySas, Writer),
    (MergeEntity, "MERGE box(PartitionKey='p',RowKey='r') if-match:*", "o", "u", AnySas, Writer),
    (DeleteEntity, "DELETE box(PartitionKey='p',RowKey='r') if-match:*", "o", "d", AnySas, Writer),
    // A batch may hold one query. Each part is authorized by itself.
    (EntityGroupTransaction, "POST $batch", "o", "r a u d", AnySas, Reader),
];

pub fn list_expectations() -> impl Iterator<Item = Expectation> {
    let tables = [(Service::Blob, BLOB), (Service::Queue, QUEUE), (Service::Table, TABLE)];
    tables.into_iter().flat_map(|(service, rows)| {
        rows.iter().map(move |&(operation, request, resource_types, permissions, minimum_credential, role)| {
            Expectation { service, operation, request, resource_types, permissions, minimum_credential, role }
        })
    })
}
