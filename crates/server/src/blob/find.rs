//! Find Blobs by Tags. One tag of the expression chooses a range of each container's index, and the rest filter it.

use std::collections::HashSet;
use std::sync::Arc;

use lazulite_store::{KeyRange, View};
use lazulite_wire::entity::Value;
use lazulite_wire::filter::{Comparison, Filter, Span};
use lazulite_wire::text::Text;
use lazulite_wire::xml::Writer;
use lazulite_wire::{Error, Level, Service, limits, order};

use super::list::write_name;
use super::tags::{Tags, is_within_length_limits};
use crate::catalog::{self, Entry};
use crate::error::Result;
use crate::keys::{self, Id};
use crate::listing::{self, Marker};
use crate::request::Request;
use crate::response::Response;
use crate::row;

pub async fn find_blobs_by_tags(request: &Arc<Request>) -> Result<Response> {
    let expression = request.query.required("where")?;
    let mut search = Search::parse(expression).ok_or_else(|| Error::invalid_query("where", expression))?;
    if request.resource.level == Level::Container {
        request.parent().entry().await?;
        if search.container.replace(request.resource.container.clone()).is_some() {
            return Err(Error::invalid_query("where", expression).into());
        }
    }
    let (size, start) =
        (listing::page_size(request, limits::LIST_PAGE_ITEMS)?, Marker::read(request, Some)?.unwrap_or_default());
    let owned = request.clone();
    let page = move |view: &dyn View| {
        listing::document(&owned, "Blobs", |xml| search.write_page(view, &owned, &start, size, xml))
    };
    Ok(Response::ok().xml_text(request.server.store.scan(|_| {}, page).await?))
}

struct Search {
    container: Option<String>,
    /// The comparisons, the one that chooses the range first.
    terms: Vec<(String, Comparison, String)>,
}

impl Search {
    /// Only `AND` may join the terms, and none may be `<>`. The limits on the count and length of a blob's tags apply.
    /// Those on their characters do not, so that `'ab~'` can be the upper bound of a prefix.
    fn parse(expression: &str) -> Option<Self> {
        let (mut pending, mut search) =
            (vec![Filter::parse_tags(expression)?], Self { container: None, terms: Vec::new() });
        while let Some(filter) = pending.pop() {
            match filter {
                Filter::And(parts) => pending.extend(parts.into_iter().rev()),
                Filter::Compare(key, Comparison::Eq, Value::String(name))
                    if key == "@container" && search.container.is_none() =>
                {
                    search.container = Some(name.into_owned());
                }
                Filter::Compare(key, comparison, Value::String(value))
                    if comparison != Comparison::Ne && is_within_length_limits(&key, &value) =>
                {
                    search.terms.push((key, comparison, value.into_owned()));
                }
                _ => return None,
            }
        }
        search.terms.sort_by_key(|(_, comparison, _)| *comparison != Comparison::Eq);
        let key_count = search.terms.iter().map(|(key, ..)| key).collect::<HashSet<_>>().len();
        (1..=limits::TAGS).contains(&key_count).then_some(search)
    }

    fn range(&self, container: Id) -> Option<KeyRange> {
        let chosen = &self.terms[0].0;
        let mut spans = self
            .terms
            .iter()
            .filter(|(key, ..)| key == chosen)
            .flat_map(|(_, comparison, value)| Span::of_names(*comparison, value, false));
        let values = spans.try_fold(Span::all(), |common, span| common.intersect(&span))?;
        let index = container.key(keys::TAG).name(chosen);
        Some(KeyRange::new(index.clone().bytes(&values.start), index.bytes(&values.end)))
    }

    fn matches(&self, tags: &Tags) -> bool {
        self.terms
            .iter()
            .all(|(key, comparison, value)| tags.iter().any(|tag| tag.0 == key && comparison.holds(tag.1.cmp(value))))
    }

    /// A marker is a container's name as in a key, and then an index key without its kind and id.
    fn write_page(
        &self,
        view: &dyn View,
        request: &Request,
        marker: &[u8],
        mut room: usize,
        xml: &mut Writer,
    ) -> Result<Option<String>> {
        let catalog = catalog::prefix(Service::Blob, &request.account().name);
        let (first_name, first_key) =
            marker.split_at(marker.iter().position(|&byte| byte == order::END).map_or(0, |end| end + 1));
        let containers = self.container.as_ref().map_or(catalog.clone(), |name| catalog.clone().name(name));
        for container in view.scan(containers.range().from(catalog.clone().bytes(first_name))) {
            let (container_key, value) = container?;
            let (entry, name) = (row::decode::<Entry>(&value)?, &container_key[catalog.len()..]);
            let Some(range) = self.range(entry.id).filter(|_| entry.deleted.is_none()) else { continue };
            for row in
                view.scan(range.from(entry.id.key(keys::TAG).bytes(if name == first_name { first_key } else { &[] })))
            {
                let (key, value) = row?;
                let (suffix, tags) = (&key[keys::PREFIX_BYTES..], row::decode(&value)?);
                if self.matches(&tags) {
                    if !listing::take_room(request, xml, &mut room)? {
                        return Ok(Some(Marker([name, suffix].concat()).to_text()));
                    }
                    self.write_blob(xml, &entry.name, suffix, tags)?;
                }
            }
        }
        Ok(None)
    }

    /// Only the tags that the expression names are shown.
    fn write_blob(&self, xml: &mut Writer, container: &str, index_key: &[u8], mut tags: Tags) -> Result<()> {
        let (encoded, mut buffer) =
            (index_key.splitn(3, |&byte| byte == order::END).last().unwrap_or_default(), Vec::new());
        let (name, _) = order::read_name(encoded, &mut buffer).ok_or_else(row::damaged::<Tags>)?;
        tags.retain(|tag| self.terms.iter().any(|(key, ..)| key == tag));
        xml.element("Blob", |xml| {
            write_name(xml, name);
            xml.leaf("ContainerName", container);
            xml.element("Tags", |xml| tags.write(xml));
        });
        Ok(())
    }
}
