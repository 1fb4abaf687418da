//! What Table's requests and responses share: formats, query options and continuation tokens.

use http::header::{CONTENT_TYPE, LOCATION};
use lazulite_wire::ErrorCode::{AtomFormatNotSupported, InvalidInput, MediaTypeNotSupported};
use lazulite_wire::entity::{JsonWriter, Metadata};
use lazulite_wire::filter::Filter;
use lazulite_wire::text::{Base64, Text, from_base64};
use lazulite_wire::{limits, names};

use crate::error::{Result, ensure};
use crate::request::Request;
use crate::response::Response;

/// How to write what `request` asks for from `table`. For a part of a transaction, `endpoint` is that of the whole.
pub fn writer(request: &Request, endpoint: String, table: &str) -> Result<JsonWriter> {
    let format = request.query.get("$format").or_else(|| request.header("accept")).unwrap_or_default();
    ensure(format.contains("json") || !format.contains("atom"), AtomFormatNotSupported)?;
    let (account, table) = (request.account().name.clone(), table.to_owned());
    Ok(JsonWriter { metadata: Metadata::parse(format), endpoint, account, table, select: select(request)? })
}

fn select(request: &Request) -> Result<Option<Vec<String>>> {
    let Some(list) = request.query.non_empty("$select") else { return Ok(None) };
    let mut selected: Vec<String> = Vec::new();
    for name in list.split(',').map(str::trim) {
        if name == "*" {
            return Ok(None);
        }
        if !selected.iter().any(|earlier| earlier == name) {
            selected.push(name.to_owned());
        }
        if !names::is_identifier(name) || selected.len() > limits::ENTITY_PROPERTIES + 3 {
            return Err(InvalidInput.because("$select must be a list of at most 255 property names.").into());
        }
    }
    Ok(Some(selected))
}

pub fn filter(request: &Request) -> Result<Filter> {
    for option in ["$orderby", "$skip", "$expand", "$inlinecount"] {
        if request.query.get(option).is_some() {
            return Err(lazulite_wire::ErrorCode::NotImplemented.because(format!("Table has no {option}.")).into());
        }
    }
    Ok(Filter::parse(request.query.get("$filter").unwrap_or_default())?)
}

pub fn page_size(request: &Request) -> Result<usize> {
    let Some(top) = request.query.non_empty("$top") else { return Ok(limits::QUERY_PAGE_ENTITIES) };
    let top = top.parse().ok().filter(|top| *top <= limits::QUERY_PAGE_ENTITIES);
    Ok(top.ok_or_else(|| InvalidInput.because("$top must be from 0 to 1000."))?)
}

pub fn check_json_body(request: &Request) -> Result<()> {
    let kind = request.header("content-type").unwrap_or("json");
    ensure(!kind.contains("atom"), AtomFormatNotSupported)?;
    ensure(kind.contains("json"), MediaTypeNotSupported)
}

pub fn json(response: Response, writer: &JsonWriter, body: String) -> Response {
    response.fixed(CONTENT_TYPE, writer.metadata.content_type()).body(body)
}

/// The answer to an insert: what was made at `address`, unless the client prefers no content.
pub fn created(
    request: &Request,
    writer: &JsonWriter,
    address: &str,
    members: impl FnOnce(&mut String) -> lazulite_wire::Result<()>,
) -> Result<Response> {
    let location = (&writer.endpoint, "/", address);
    let response = match request.header("prefer") {
        Some("return-no-content") => {
            Response::no_content().fixed("preference-applied", "return-no-content").header("dataserviceid", location)
        }
        prefer => json(Response::created(), writer, writer.single(members)?)
            .optional("preference-applied", prefer.filter(|&prefer| prefer == "return-content")),
    };
    Ok(response.header(LOCATION, location))
}

/// A continuation token, in the shape of Azure's: `1!length!base64`, in characters that need no escape in a URL.
pub fn token(key: &str) -> String {
    let encoded = Base64(key).to_text().replace('=', "-").replace('+', "*").replace('/', "_");
    ("1!", encoded.len(), "!", encoded).to_text()
}

/// The key in the token that the parameter `name` holds.
pub fn read_token(request: &Request, name: &str) -> Result<Option<String>> {
    let Some(token) = request.query.non_empty(name) else { return Ok(None) };
    let encoded = token.strip_prefix("1!").and_then(|rest| rest.split_once('!'));
    let bytes =
        encoded.and_then(|(_, encoded)| from_base64(encoded.replace('-', "=").replace('*', "+").replace('_', "/")));
    let key = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(Some(key.ok_or_else(|| InvalidInput.because("The continuation token is not valid."))?))
}
