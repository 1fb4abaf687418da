//! Tables. No Azure crate for them is maintained, so these few calls are written on the SDK's pipeline.

use std::fmt::Write;

use azure_core::Uuid;
use azure_core::http::headers::{ETAG, HeaderName};
use azure_core::http::{Context, Method, Pipeline, RawResponse, Request, Url, UrlExt};
use lazulite_wire::{entity, limits};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Action, creating, exists, found};
use crate::{Error, Result};

pub(crate) const VERSION: &str = "2019-02-02";
const JSON: &str = "application/json";
const BARE_JSON: &str = "application/json;odata=nometadata";
/// The query parameters that continue a query, and the response headers that give their values.
const CONTINUATION: [(&str, HeaderName); 2] = [
    ("NextPartitionKey", HeaderName::from_static("x-ms-continuation-nextpartitionkey")),
    ("NextRowKey", HeaderName::from_static("x-ms-continuation-nextrowkey")),
];

/// Two keys, and the properties that `T` serializes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Entity<T> {
    pub partition_key: String,
    pub row_key: String,
    #[serde(flatten)]
    pub properties: T,
}

#[derive(Clone)]
pub struct Table {
    endpoint: Url,
    pipeline: Pipeline,
    name: String,
}

impl Table {
    pub(crate) fn new(endpoint: Url, pipeline: Pipeline, name: &str) -> Self {
        Self { endpoint, pipeline, name: name.to_owned() }
    }

    /// Succeeds too if the table exists.
    pub async fn create(&self) -> Result<()> {
        let body = serde_json::json!({ "TableName": self.name });
        exists(self.send("create", json_request(Method::Post, self.url("Tables"), &body)?).await)
    }

    /// The entity's properties and its ETag.
    pub async fn get<T: DeserializeOwned>(&self, partition_key: &str, row_key: &str) -> Result<Option<(T, String)>> {
        let request = Request::new(self.entity_url(partition_key, row_key), Method::Get);
        let Some(response) = found(self.send("read", request).await)? else { return Ok(None) };
        Ok(Some((self.parse(&response)?, self.etag(&response)?)))
    }

    /// Replaces the entity that has this `etag`, or with none inserts it. Returns its new ETag, or `None` if another
    /// writer came first.
    pub async fn put<T: Serialize>(&self, entity: &Entity<T>, etag: Option<&str>) -> Result<Option<String>> {
        let written = match etag {
            Some(etag) => {
                let mut request =
                    json_request(Method::Put, self.entity_url(&entity.partition_key, &entity.row_key), entity)?;
                request.insert_header("if-match", etag.to_owned());
                found(self.send("write to", request).await)
            }
            None => {
                let request = json_request(Method::Post, self.url(&self.name), entity)?;
                creating(self.create(), || self.send("write to", request.clone())).await.map(Some)
            }
        };
        match written {
            Err(error) if error.status() == Some(412) || error.code() == Some("EntityAlreadyExists") => Ok(None),
            written => written?.map(|response| self.etag(&response)).transpose(),
        }
    }

    /// Inserts or replaces up to 100 entities, which share a partition and differ in their row keys: all or none.
    pub async fn put_all<T: Serialize>(&self, entities: &[Entity<T>]) -> Result<()> {
        let boundary = Uuid::new_v4();
        let mut body =
            format!("--batch_{boundary}\r\nContent-Type: multipart/mixed; boundary=changeset_{boundary}\r\n\r\n");
        for entity in entities {
            let mut url = self.entity_url(&entity.partition_key, &entity.row_key);
            url.set_query(None);
            _ = write!(
                body,
                "--changeset_{boundary}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n\
                 PUT {url} HTTP/1.1\r\nContent-Type: {JSON}\r\nAccept: {BARE_JSON}\r\n\r\n{}\r\n",
                to_json(entity)?
            );
        }
        _ = write!(body, "--changeset_{boundary}--\r\n--batch_{boundary}--\r\n");
        let mut request = Request::new(self.url("$batch"), Method::Post);
        request.insert_header("content-type", format!("multipart/mixed; boundary=batch_{boundary}"));
        request.set_body(body);
        creating(self.create(), || self.send_transaction(request.clone())).await
    }

    /// A failed transaction is answered with 202, and holds one response with the true status.
    async fn send_transaction(&self, request: Request) -> Result<()> {
        let response = self.send("write to", request).await?;
        let body = String::from_utf8_lossy(response.body());
        let first = body.lines().find_map(|line| line.strip_prefix("HTTP/1.1 ")?.split_once(' '));
        match first.and_then(|(status, reason)| Some((status.parse().ok()?, reason))) {
            Some((200..300, _)) => Ok(()),
            Some((status, reason)) => Err(Error::refused(self.doing("write to"), status, reason)),
            None => Err(Error::invalid(self.doing("write to"), "the transaction's response holds no status")),
        }
    }

    /// Succeeds too if the entity is gone already.
    pub async fn delete(&self, partition_key: &str, row_key: &str) -> Result<()> {
        let mut request = Request::new(self.entity_url(partition_key, row_key), Method::Delete);
        request.insert_header("if-match", "*");
        found(self.send("delete from", request).await).map(drop)
    }

    /// The first `limit` entities of a partition, in the order of their row keys. A missing table has none.
    pub async fn partition<T: DeserializeOwned>(&self, partition_key: &str, limit: usize) -> Result<Vec<Entity<T>>> {
        self.query(&format!("PartitionKey eq {}", literal(partition_key)), limit).await
    }

    /// The first `limit` entities that match an OData `filter`. A missing table has none.
    pub async fn query<T: DeserializeOwned>(&self, filter: &str, limit: usize) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            value: Vec<T>,
        }
        let (mut entities, mut continuation) = (Vec::new(), Vec::new());
        while entities.len() < limit {
            let top = (limit - entities.len()).min(limits::QUERY_PAGE_ENTITIES).to_string();
            let mut url = self.url(&format!("{}()", self.name));
            url.query_pairs_mut().append_pair("$filter", filter).append_pair("$top", &top).extend_pairs(&continuation);
            let Some(response) = found(self.send("query", Request::new(url, Method::Get)).await)? else { break };
            entities.extend(self.parse::<Page<T>>(&response)?.value);
            let next =
                |(name, header): &(&'static str, _)| Some((*name, response.headers().get_optional_string(header)?));
            continuation = CONTINUATION.iter().filter_map(next).collect();
            if continuation.is_empty() {
                break;
            }
        }
        Ok(entities)
    }

    async fn send(&self, verb: &str, mut request: Request) -> Result<RawResponse> {
        request.insert_header("x-ms-version", VERSION);
        request.insert_header("dataserviceversion", "3.0");
        request.insert_header("accept", BARE_JSON);
        self.pipeline.send(&Context::new(), &mut request, None).await.action(|| self.doing(verb))
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.endpoint.clone();
        url.append_path(path);
        url
    }

    fn entity_url(&self, partition_key: &str, row_key: &str) -> Url {
        self.url(&entity::address(&self.name, partition_key, row_key))
    }

    fn parse<T: DeserializeOwned>(&self, response: &RawResponse) -> Result<T> {
        serde_json::from_slice(response.body())
            .map_err(|error| Error::invalid(self.doing("understand a row of"), error))
    }

    fn etag(&self, response: &RawResponse) -> Result<String> {
        response.headers().get_as(&ETAG).action(|| self.doing("use"))
    }

    fn doing(&self, verb: &str) -> String {
        format!("{verb} table {} at {}", self.name, self.endpoint.origin().ascii_serialization())
    }
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::invalid("write an entity", error))
}

fn json_request(method: Method, url: Url, body: &impl Serialize) -> Result<Request> {
    let mut request = Request::new(url, method);
    request.insert_header("content-type", JSON);
    request.insert_header("prefer", "return-no-content");
    request.set_body(to_json(body)?);
    Ok(request)
}
