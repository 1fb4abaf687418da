//! The operation table. The first row that matches a request wins.

use super::When::{Header, HeaderIs, Headers, QueryIsTrue};
use super::{Definition, Effect, PublicAccess, When};
use crate::Level::{self, Account, Batch, Container, Entity, Message, Messages, Tables, TablesEntry};
use crate::Service::{self, Blob, Queue, Table};

macro_rules! operations {
    ($($name:ident = $definition:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operation {
            $($name),*
        }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                [$(stringify!($name)),*][self as usize]
            }

            pub fn definition(self) -> &'static Definition {
                static DEFINITIONS: &[Definition] = &[$($definition),*];
                &DEFINITIONS[self as usize]
            }
        }
    };
}

const SOURCE: &str = "x-ms-copy-source";
const ANY_PERMISSION: &str = "r a c w d x y l t f m e o p i u";
const ANY_BLOB_LEVEL: &[Level] = &[Account, Container, Level::Blob];

operations! {
    GetBlob = blob("GET").sas("r").public(PublicAccess::Blob);
    GetBlobProperties = blob("HEAD").sas("r").public(PublicAccess::Blob);
    PutBlobFromUrl = blob("PUT").when(Headers(SOURCE, "x-ms-blob-type")).sas("c w").requires_length();
    CopyBlobFromUrl = blob("PUT").when(HeaderIs("x-ms-requires-sync", "true")).sas("c w");
    CopyBlob = blob("PUT").when(Header(SOURCE)).sas("c w");
    PutBlob = blob("PUT").sas("c w").requires_length();
    DeleteBlob = blob("DELETE").sas("d");
    UndeleteBlob = blob("PUT").comp("undelete").sas("w");
    SetBlobProperties = blob("PUT").comp("properties").sas("w");
    GetBlobMetadata = blob("GET HEAD").comp("metadata").sas("r").public(PublicAccess::Blob);
    SetBlobMetadata = blob("PUT").comp("metadata").sas("w");
    GetBlobTags = blob("GET").comp("tags").sas("t");
    SetBlobTags = blob("PUT").comp("tags").sas("t").requires_length();
    LeaseBlob = blob("PUT").comp("lease").sas("w");
    SnapshotBlob = blob("PUT").comp("snapshot").sas("c w");
    AbortCopyBlob = blob("PUT").comp("copy").sas("w");
    SetBlobTier = blob("PUT").comp("tier").sas("w");
    PutBlockFromUrl = blob("PUT").comp("block").when(Header(SOURCE)).sas("c w").requires_length();
    PutBlock = blob("PUT").comp("block").sas("c w").requires_length();
    PutBlockList = blob("PUT").comp("blocklist").sas("c w").requires_length();
    GetBlockList = blob("GET").comp("blocklist").sas("r").public(PublicAccess::Blob);
    AppendBlockFromUrl = blob("PUT").comp("appendblock").when(Header(SOURCE)).sas("a w").requires_length();
    AppendBlock = blob("PUT").comp("appendblock").sas("a w").requires_length();
    AppendBlobSeal = blob("PUT").comp("seal").sas("w");
    PutPageFromUrl = blob("PUT").comp("page").when(Header(SOURCE)).sas("w").requires_length();
    PutPage = blob("PUT").comp("page").sas("w").requires_length();
    GetPageRanges = blob("GET").comp("pagelist").sas("r").public(PublicAccess::Blob).logged_as("GetPageRegions");
    IncrementalCopyBlob = blob("PUT").comp("incrementalcopy").sas("c w");
    QueryBlobContents = blob("POST").comp("query").reads().sas("r").refused();
    SetBlobExpiry = blob("PUT").comp("expiry").sas("w").refused();
    SetBlobImmutabilityPolicy = blob("PUT").comp("immutabilityPolicies").sas("i").refused();
    DeleteBlobImmutabilityPolicy = blob("DELETE").comp("immutabilityPolicies").sas("i").refused();
    SetBlobLegalHold = blob("PUT").comp("legalhold").sas("i").refused();

    ListBlobs = container("GET").comp("list").sas("l").service_sas().public(PublicAccess::Container);
    CreateContainer = container("PUT").sas("c w");
    GetContainerProperties = container("GET HEAD").sas("r").public(PublicAccess::Container);
    DeleteContainer = container("DELETE").sas("d");
    RestoreContainer = container("PUT").comp("undelete").sas("w");
    RenameContainer = container("PUT").comp("rename").sas("dw").refused();
    GetContainerMetadata = container("GET HEAD").comp("metadata").sas("r").public(PublicAccess::Container);
    SetContainerMetadata = container("PUT").comp("metadata").sas("w");
    GetContainerAcl = container("GET HEAD").comp("acl").owner_only().logged_as("GetContainerACL");
    SetContainerAcl = container("PUT").comp("acl").owner_only().logged_as("SetContainerACL");
    LeaseContainer = container("PUT").comp("lease").sas("w");
    FindBlobsByTagsInContainer = container("GET").comp("blobs").sas("f").service_sas();
    ContainerBlobBatch = container("POST").comp("batch").sas("d w x y").types("sco").service_sas().requires_length();

    ListContainers = on(Blob, &[Account], "GET").comp("list").sas("l");
    GetBlobServiceProperties = service(Blob, "GET", "properties").sas("r");
    SetBlobServiceProperties = service(Blob, "PUT", "properties").sas("w").requires_length();
    GetBlobServiceStats = service(Blob, "GET", "stats").sas("r");
    GetBlobUserDelegationKey = service(Blob, "POST", "userdelegationkey").reads().logged_as("GetUserDelegationKey");
    GetAccountInformation =
        on(Blob, ANY_BLOB_LEVEL, "GET HEAD").restype("account").comp("properties")
            .sas(ANY_PERMISSION).types("sco").service_sas();
    FindBlobsByTags = on(Blob, &[Account], "GET").comp("blobs").sas("f").types("o");
    BlobBatch = on(Blob, &[Account], "POST").comp("batch").sas("d w x y").types("sco").requires_length();
    BlobPreflightRequest = on(Blob, ANY_BLOB_LEVEL, "OPTIONS");

    PutMessage = on(Queue, &[Messages], "POST").sas("a").requires_length();
    PeekMessages = on(Queue, &[Messages], "GET").when(QueryIsTrue("peekonly")).sas("r");
    GetMessages = on(Queue, &[Messages], "GET").writes().sas("p");
    ClearMessages = on(Queue, &[Messages], "DELETE").sas("d").account_sas_only();
    UpdateMessage = on(Queue, &[Message], "PUT").sas("u");
    DeleteMessage = on(Queue, &[Message], "DELETE").sas("p");
    CreateQueue = on(Queue, &[Container], "PUT").sas("c w");
    DeleteQueue = on(Queue, &[Container], "DELETE").sas("d");
    GetQueueMetadata = on(Queue, &[Container], "GET HEAD").comp("metadata").sas("r").service_sas();
    SetQueueMetadata = on(Queue, &[Container], "PUT").comp("metadata").sas("w");
    GetQueueAcl = on(Queue, &[Container], "GET HEAD").comp("acl").owner_only().logged_as("GetQueueACL");
    SetQueueAcl = on(Queue, &[Container], "PUT").comp("acl").owner_only().logged_as("SetQueueACL");
    ListQueues = on(Queue, &[Account], "GET").comp("list").sas("l");
    GetQueueServiceProperties = service(Queue, "GET", "properties").sas("r");
    SetQueueServiceProperties = service(Queue, "PUT", "properties").sas("w").requires_length();
    GetQueueServiceStats = service(Queue, "GET", "stats").sas("r");
    GetQueueUserDelegationKey = service(Queue, "POST", "userdelegationkey").reads().logged_as("GetUserDelegationKey");
    QueuePreflightRequest = on(Queue, &[Account, Container, Messages, Message], "OPTIONS");

    GetEntity = on(Table, &[Entity], "GET").sas("r").logged_as("QueryEntity");
    QueryEntities = on(Table, &[Container], "GET").sas("r").types("o").service_sas();
    InsertEntity = on(Table, &[Container], "POST").sas("a").types("o").service_sas().requires_length();
    UpdateEntity = on(Table, &[Entity], "PUT").when(Header("if-match")).sas("u").requires_length();
    InsertOrReplaceEntity = on(Table, &[Entity], "PUT").sas("au").requires_length();
    MergeEntity = on(Table, &[Entity], "MERGE PATCH").when(Header("if-match")).sas("u").requires_length();
    InsertOrMergeEntity = on(Table, &[Entity], "MERGE PATCH").sas("au").requires_length();
    DeleteEntity = on(Table, &[Entity], "DELETE").sas("d");
    EntityGroupTransaction = on(Table, &[Batch], "POST").sas("r a u d").requires_length();
    QueryTables = on(Table, &[Tables], "GET").sas("l").types("sc");
    QueryTable = on(Table, &[TablesEntry], "GET").sas("l r").types("sc");
    CreateTable = on(Table, &[Tables], "POST").sas("c w").requires_length();
    DeleteTable = on(Table, &[TablesEntry], "DELETE").sas("d");
    GetTableAcl = on(Table, &[Container], "GET").comp("acl").owner_only().logged_as("GetTableACL");
    SetTableAcl = on(Table, &[Container], "PUT").comp("acl").owner_only().logged_as("SetTableACL");
    GetTableServiceProperties = service(Table, "GET", "properties").sas("r");
    SetTableServiceProperties = service(Table, "PUT", "properties").sas("w").requires_length();
    GetTableServiceStats = service(Table, "GET", "stats").sas("r");
    GetTableUserDelegationKey = service(Table, "POST", "userdelegationkey").reads().refused();
    TablePreflightRequest = on(Table, &[Account, Container, Tables, TablesEntry, Entity, Batch], "OPTIONS");
}

/// A row with the effect that its method implies, and the SAS resource type that its path does.
const fn on(service: Service, levels: &'static [Level], methods: &'static str) -> Definition {
    let (resource_types, service_sas) = match levels[0] {
        Account => ("s", false),
        Container | Tables | TablesEntry => ("c", false),
        Level::Blob | Messages | Message | Entity | Batch => ("o", true),
    };
    let effect = match methods.as_bytes()[0] {
        b'G' | b'H' | b'O' => Effect::Read,
        b'D' => Effect::Delete,
        _ => Effect::Write,
    };
    Definition {
        service,
        levels,
        methods,
        restype: "",
        comp: "",
        when: When::Always,
        effect,
        permissions: "",
        resource_types,
        service_sas,
        public: None,
        owner_only: false,
        requires_length: false,
        log_name: None,
        refused: false,
    }
}

const fn service(service: Service, methods: &'static str, comp: &'static str) -> Definition {
    on(service, &[Account], methods).restype("service").comp(comp)
}

const fn container(methods: &'static str) -> Definition {
    on(Blob, &[Container], methods).restype("container")
}

const fn blob(methods: &'static str) -> Definition {
    on(Blob, &[Level::Blob], methods)
}

impl Definition {
    const fn restype(self, restype: &'static str) -> Self {
        Self { restype, ..self }
    }

    const fn comp(self, comp: &'static str) -> Self {
        Self { comp, ..self }
    }

    const fn when(self, when: When) -> Self {
        Self { when, ..self }
    }

    const fn reads(self) -> Self {
        Self { effect: Effect::Read, ..self }
    }

    const fn writes(self) -> Self {
        Self { effect: Effect::Write, ..self }
    }

    const fn sas(self, permissions: &'static str) -> Self {
        Self { permissions, ..self }
    }

    const fn types(self, resource_types: &'static str) -> Self {
        Self { resource_types, ..self }
    }

    const fn service_sas(self) -> Self {
        Self { service_sas: true, ..self }
    }

    const fn account_sas_only(self) -> Self {
        Self { service_sas: false, ..self }
    }

    const fn public(self, level: PublicAccess) -> Self {
        Self { public: Some(level), ..self }
    }

    const fn owner_only(self) -> Self {
        Self { owner_only: true, ..self }
    }

    const fn requires_length(self) -> Self {
        Self { requires_length: true, ..self }
    }

    const fn logged_as(self, name: &'static str) -> Self {
        Self { log_name: Some(name), ..self }
    }

    const fn refused(self) -> Self {
        Self { refused: true, ..self }
    }
}
