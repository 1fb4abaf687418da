//! Operations on whole tables.

use lazulite_store::View;
use lazulite_wire::ErrorCode::{InvalidInput, ResourceNotFound, TableAlreadyExists};
use lazulite_wire::entity::{JsonWriter, Value};
use lazulite_wire::{Service, names};
use serde::Deserialize;

use super::odata;
use crate::body::{Body, SETTINGS_BYTES};
use crate::catalog::{self, Entry};
use crate::error::{Error, Result};
use crate::request::Request;
use crate::response::Response;
use crate::row;

fn writer(request: &Request) -> Result<JsonWriter> {
    odata::writer(request, request.endpoint(), "Tables")
}

pub async fn create_table(request: &Request, body: &mut Body) -> Result<Response> {
    #[derive(Deserialize)]
    struct Table {
        #[serde(rename = "TableName")]
        name: String,
    }
    odata::check_json_body(request)?;
    let Table { name } = serde_json::from_slice(&body.read(SETTINGS_BYTES).await?)
        .map_err(|_| InvalidInput.because("The body must be a JSON object with a TableName."))?;
    names::check(Service::Table, &name)?;
    let writer = writer(request)?;
    let table = request.parent_named(&name);
    request.server.simulator.admit_name(&table.address)?;
    table.create(&name, |_| {}).await?.map_err(|_| TableAlreadyExists)?;
    odata::created(request, &writer, &format!("Tables('{name}')"), |out| writer.table_members(out, &name))
}

pub async fn delete_table(request: &Request) -> Result<Response> {
    let parent = request.parent();
    let deleted = parent.manage(|txn, address| address.entry(txn).map(|entry| address.delete(txn, entry.id))).await;
    deleted.map_err(as_missing_entry)?;
    request.server.simulator.note_deleted(&parent.address);
    Ok(Response::no_content())
}

pub async fn query_table(request: &Request) -> Result<Response> {
    let (writer, (entry, _)) = (writer(request)?, request.parent().entry().await.map_err(as_missing_entry)?);
    Ok(odata::json(Response::ok(), &writer, writer.single(|out| writer.table_members(out, &entry.name))?))
}

/// To Azure, a table is here an entity of `Tables`.
fn as_missing_entry(error: Error) -> Error {
    error.map_refusal(|_| ResourceNotFound.into())
}

pub async fn query_tables(request: &Request) -> Result<Response> {
    let (writer, filter, size) = (writer(request)?, odata::filter(request)?, odata::page_size(request)?);
    let tables = catalog::prefix(Service::Table, &request.account().name);
    let first = odata::read_token(request, "nexttablename")?.unwrap_or_default();
    let range = tables.clone().range().from(tables.name_prefix(&first.to_ascii_lowercase()));
    let wanted = range.clone();
    let page = move |view: &dyn View| {
        let mut found = Vec::new();
        for row in view.scan(range.clone()) {
            let Entry { name, .. } = row::decode(&row?.1)?;
            if !names::is_metrics_table(&name)
                && filter.matches(&|property| Ok((property == "TableName").then(|| Value::String((&name).into()))))?
            {
                found.push(name);
            }
            if found.len() > size {
                break;
            }
        }
        Ok::<_, Error>(found)
    };
    let found = request.server.store.scan(|prefetch| prefetch.range(wanted.clone(), size + 1), page).await?;
    let mut body = writer.begin_list();
    for name in found.iter().take(size) {
        JsonWriter::push_item(&mut body, |out| writer.table_members(out, name))?;
    }
    JsonWriter::end_list(&mut body);
    let next = found.get(size).filter(|_| size > 0).map(|name| odata::token(name));
    Ok(odata::json(Response::ok(), &writer, body).optional("x-ms-continuation-nexttablename", next))
}
