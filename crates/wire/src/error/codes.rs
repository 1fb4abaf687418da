//! Each error code, with its status and message. SDKs match on some of the messages, so they are Azure's own.

use http::StatusCode;

macro_rules! codes {
    ($($code:ident $status:literal $message:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ErrorCode {
            $($code),*
        }

        impl ErrorCode {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$code => stringify!($code)),* }
            }

            pub fn status(self) -> StatusCode {
                StatusCode::from_u16(match self { $(Self::$code => $status),* }).expect("each status is valid")
            }

            pub fn message(self) -> &'static str {
                match self { $(Self::$code => $message),* }
            }
        }
    };
}

codes! {
    // Every service
    AuthenticationFailed 403 "Server failed to authenticate the request. Make sure the value of Authorization header is formed correctly including the signature."
    AuthorizationFailure 403 "This request is not authorized to perform this operation."
    AuthorizationPermissionMismatch 403 "This request is not authorized to perform this operation using this permission."
    AuthorizationProtocolMismatch 403 "This request is not authorized to perform this operation using this protocol."
    AuthorizationResourceTypeMismatch 403 "This request is not authorized to perform this operation using this resource type."
    AuthorizationServiceMismatch 403 "This request is not authorized to perform this operation using this service."
    AuthorizationSourceIPMismatch 403 "This request is not authorized to perform this operation using this source IP."
    ConditionNotMet 412 "The condition specified using HTTP conditional header(s) is not met."
    CorsPreflightFailure 403 "CORS not enabled or no matching rule found for this request."
    EmptyMetadataKey 400 "The key for one of the metadata key-value pairs is empty."
    InsufficientAccountPermissions 403 "Write operations are not allowed."
    InternalError 500 "The server encountered an internal error. Please retry the request."
    InvalidAuthenticationInfo 400 "Authentication information is not given in the correct format. Check the value of Authorization header."
    InvalidHeaderValue 400 "The value for one of the HTTP headers is not in the correct format."
    InvalidInput 400 "One of the request inputs is not valid."
    InvalidMd5 400 "The MD5 value specified in the request is invalid. The MD5 value must be 128 bits and Base64-encoded."
    InvalidMetadata 400 "The metadata specified is invalid. It has characters that are not permitted."
    InvalidQueryParameterValue 400 "Value for one of the query parameters specified in the request URI is invalid."
    InvalidRange 416 "The range specified is invalid for the current size of the resource."
    InvalidResourceName 400 "The specified resource name contains invalid characters."
    InvalidUri 400 "The requested URI does not represent any resource on the server."
    InvalidXmlDocument 400 "XML specified is not syntactically valid."
    InvalidXmlNodeValue 400 "The value for one of the XML nodes is not in the correct format."
    Md5Mismatch 400 "The MD5 value specified in the request did not match with the MD5 value calculated by the server."
    MetadataTooLarge 400 "The size of the specified metadata exceeds the maximum size permitted."
    MissingContentLengthHeader 411 "The Content-Length header was not specified."
    MissingRequiredHeader 400 "An HTTP header that's mandatory for this request is not specified."
    MissingRequiredQueryParameter 400 "A query parameter that's mandatory for this request is not specified."
    MissingRequiredXmlNode 400 "A required XML node was not specified in the request body."
    MultipleConditionHeadersNotSupported 400 "Multiple condition headers are not supported."
    MutuallyExclusiveQueryParameters 400 "The specified query parameters are mutually exclusive."
    NoAuthenticationInformation 401 "Server failed to authenticate the request. Please refer to the information in the www-authenticate header."
    NotImplemented 501 "The requested operation is not implemented on the specified resource."
    OperationTimedOut 500 "The operation could not be completed within the permitted time."
    OutOfRangeInput 400 "One of the request inputs is out of range."
    OutOfRangeQueryParameterValue 400 "One of the query parameters specified in the request URI is outside the permissible range."
    RequestBodyTooLarge 413 "The request body is too large and exceeds the maximum permissible limit."
    ResourceNotFound 404 "The specified resource does not exist."
    ServerBusy 503 "The server is currently unable to receive requests. Please retry your request."
    UnsupportedHeader 400 "One of the HTTP headers specified in the request is not supported."
    UnsupportedHttpVerb 405 "The resource doesn't support the specified HTTP verb."
    UnsupportedQueryParameter 400 "One of the query parameters specified in the request URI is not supported."

    // Queue
    MessageNotFound 404 "The specified message does not exist."
    QueueAlreadyExists 409 "The specified queue already exists."
    QueueBeingDeleted 409 "The specified queue is being deleted."
    QueueNotFound 404 "The specified queue does not exist."

    // Table
    AtomFormatNotSupported 415 "Atom format is not supported."
    CommandsInBatchActOnDifferentPartitions 400 "All commands in a batch must operate on same entity group."
    DuplicatePropertiesSpecified 400 "A property is specified more than one time."
    EntityAlreadyExists 409 "The specified entity already exists."
    EntityTooLarge 400 "The entity is larger than the maximum allowed size (1MB)."
    InvalidDuplicateRow 400 "The batch request contains multiple changes with same row key. An entity can appear only once in a batch request."
    MediaTypeNotSupported 415 "None of the provided media types are supported."
    PropertiesNeedValue 400 "The values are not specified for all properties in the entity."
    PropertyNameInvalid 400 "The property name is invalid."
    PropertyNameTooLong 400 "The property name exceeds the maximum allowed length (255)."
    PropertyValueTooLarge 400 "The property value exceeds the maximum allowed size (64KB). If the property value is a string, it is UTF-16 encoded and the maximum number of characters should be 32K or less."
    TableAlreadyExists 409 "The table specified already exists."
    TableBeingDeleted 409 "The specified table is being deleted. Try operation later."
    TableNotFound 404 "The table specified does not exist."
    TooManyProperties 400 "The entity contains more properties than allowed. Each entity can include up to 252 properties to store data. Each entity also has 3 system properties."
    UpdateConditionNotSatisfied 412 "The update condition specified in the request was not satisfied."

    // Blob
    AppendPositionConditionNotMet 412 "The append position condition specified was not met."
    BlobAlreadyExists 409 "The specified blob already exists."
    BlobArchived 409 "This operation is not permitted on an archived blob."
    BlobBeingRehydrated 409 "This operation is not permitted because the blob is being rehydrated."
    BlobIsSealed 409 "The specified blob is sealed, and its contents can't be modified unless the blob is re-created after a delete."
    BlobNotFound 404 "The specified blob does not exist."
    BlobOverwritten 409 "The blob has been recreated since the previous snapshot was taken."
    BlobTierInadequateForContentLength 409 "The specified blob tier size limit cannot be less than content length."
    BlockCountExceedsLimit 409 "The block count cannot exceed the maximum limit."
    BlockListTooLong 400 "The block list may not contain more than 50,000 blocks."
    BothCrc64AndMd5HeaderPresent 400 "Both CRC64 and MD5 headers are present in the request."
    CannotChangeToLowerTier 409 "A higher blob tier has already been explicitly set."
    CannotVerifyCopySource 400 "Could not verify the copy source."
    ContainerAlreadyExists 409 "The specified container already exists."
    ContainerBeingDeleted 409 "The specified container is being deleted. Try operation later."
    ContainerNotFound 404 "The specified container does not exist."
    Crc64Mismatch 400 "The CRC64 value specified in the request did not match with the CRC64 value calculated by the server."
    ExceedsMaxBatchRequestCount 400 "The batch operation exceeds maximum number of allowed subrequests."
    IncrementalCopyBlobMismatch 409 "The specified source blob is different than the copy source of the existing incremental copy blob."
    IncrementalCopyOfEarlierSnapshotNotAllowed 409 "The specified snapshot is earlier than the last snapshot copied into the incremental copy blob."
    IncrementalCopySourceMustBeSnapshot 409 "The source for incremental copy request must be a snapshot."
    InvalidBlobOrBlock 400 "The specified blob or block content is invalid."
    InvalidBlobTier 400 "The specified blob tier is invalid."
    InvalidBlobType 409 "The blob type is invalid for this operation."
    InvalidBlockList 400 "The specified block list is invalid."
    InvalidOperation 400 "Invalid operation against a blob snapshot."
    InvalidPageRange 416 "The page range specified is invalid."
    InvalidSourceBlobType 409 "The copy source blob type is invalid for this operation."
    InvalidTag 400 "The tags specified are invalid. It contains characters that are not permitted."
    LeaseAlreadyPresent 409 "There is already a lease present."
    LeaseIdMismatchWithBlobOperation 412 "The lease ID specified did not match the lease ID for the blob."
    LeaseIdMismatchWithContainerOperation 412 "The lease ID specified did not match the lease ID for the container."
    LeaseIdMismatchWithLeaseOperation 409 "The lease ID specified did not match the lease ID for the blob or container."
    LeaseIdMissing 412 "There is currently a lease on the blob or container and no lease ID was specified in the request."
    LeaseIsBreakingAndCannotBeAcquired 409 "There is already a breaking lease, and it can't be acquired until it is broken."
    LeaseIsBreakingAndCannotBeChanged 409 "The lease ID matched, but the lease is currently in breaking state and cannot be changed."
    LeaseIsBrokenAndCannotBeRenewed 409 "The lease ID matched, but the lease has been broken explicitly and cannot be renewed."
    LeaseLost 412 "A lease ID was specified, but the lease for the blob or container has expired."
    LeaseNotPresentWithBlobOperation 412 "There is currently no lease on the blob."
    LeaseNotPresentWithContainerOperation 412 "There is currently no lease on the container."
    LeaseNotPresentWithLeaseOperation 409 "There is currently no lease on the blob or container."
    MaxBlobSizeConditionNotMet 412 "The max blob size condition specified was not met."
    MemoryExtentStoreAtSizeLimit 409 "The memory limit for blob content is reached. Raise --extentMemoryLimit, or delete some blobs."
    NoPendingCopyOperation 409 "There is currently no pending copy operation."
    OperationNotAllowedOnIncrementalCopyBlob 409 "The specified operation is not allowed on an incremental copy blob."
    OperationNotAllowedOnRootBlob 403 "The specified operation is not allowed on root blob."
    PreviousSnapshotCannotBeNewer 400 "The prevsnapshot query parameter value cannot be newer than snapshot query parameter value."
    PreviousSnapshotNotFound 409 "The previous snapshot is not found."
    SequenceNumberConditionNotMet 412 "The sequence number condition specified was not met."
    SequenceNumberIncrementTooLarge 409 "The sequence number increment cannot be performed because it would result in overflow of the sequence number."
    SnapshotsPresent 409 "This operation is not permitted because the blob has snapshots."
    SourceConditionNotMet 412 "The source condition specified using HTTP conditional header(s) is not met."
    TagsTooLarge 400 "The tags specified exceed the maximum permissible limit."
    UnauthorizedBlobOverwrite 403 "This request is not authorized to perform blob overwrites."
    UnsatisfiableCondition 400 "The request includes an unsatisfiable condition for this operation."
}
