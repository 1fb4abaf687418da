//! The parts of a request: its URL and signatures, times, and XML and multipart bodies.

use http::{Method, StatusCode};
use lazulite_wire::names::{BlobNameForm, classify_blob_name};
use lazulite_wire::sas::{Kind, Sas};
use lazulite_wire::shared_key::{Scheme, Signed};
use lazulite_wire::text::{Percent, Text};
use lazulite_wire::xml::{Element, Writer};
use lazulite_wire::{Level, Operation, Query, Resource, Service, Timestamp, Version, entity, log, multipart};

use crate::{headers, split_once};

/// `METHOD path?query`, then headers. A resource's own URL names it again, and a SAS signs for no other container.
pub fn url(text: &str) -> Option<()> {
    let (line, fields) = text.split_once('\n').unwrap_or((text, ""));
    let (method, target) = line.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (method, query, headers) = (method.parse::<Method>().ok()?, Query::parse(query), headers(fields.as_bytes()));
    if let Some((_, logged)) = log::redact(target).split_once('?') {
        assert!(Query::parse(logged).iter().all(|(name, value)| name != "sig" || value != "SECRET"));
    }
    let routed = Service::ALL.into_iter().filter(|&service| {
        let signed = Signed { service, account: "test", method: method.as_str(), path, query: &query };
        for scheme in [Scheme::SharedKey, Scheme::SharedKeyLite] {
            signed.string_to_sign(scheme, headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
        }
        let Ok(resource) = Resource::parse(service, path, &query) else { return false };
        if let Some(own) = own_path(&resource) {
            assert_eq!(Resource::parse(service, &own, &query).ok().as_ref(), Some(&resource), "{own}");
        }
        if let BlobNameForm::Normalized(name) = classify_blob_name(&resource.container, &resource.item) {
            assert_eq!(classify_blob_name(&resource.container, &name), BlobNameForm::Canonical, "{name}");
        }
        if let Ok(sas) = Sas::parse(&query)
            && let Ok(signed) = sas.string_to_sign(service, "test", &resource, &headers)
            && !matches!(sas.kind, Kind::Account { .. })
            && service != Service::Table
        {
            assert!(!signed.contains(|c: char| c.is_control() && c != '\n'), "{signed:?}");
            let other = Resource { container: format!("{}x", resource.container), ..resource.clone() };
            assert_ne!(sas.string_to_sign(service, "test", &other, &headers).unwrap(), signed);
        }
        let operation = Operation::route(service, resource.level, &method, &query, &headers);
        operation.inspect(|operation| assert_eq!(operation.definition().service, service)).is_ok()
    });
    (routed.count() > 0).then_some(())
}

fn own_path(Resource { level, container, item, row_key }: &Resource) -> Option<String> {
    match level {
        Level::Blob => Some((container, "/", Percent(item)).to_text()),
        Level::Message => Some((container, "/messages/", Percent(item)).to_text()),
        Level::Entity => Some(entity::address(container, item, row_key.as_ref()?)),
        _ => None,
    }
}

/// Each spelling of a time or a version reads back.
pub fn time(text: &str) -> Option<()> {
    if let Some(version) = Version::parse(text) {
        assert_eq!(Version::parse(&version.to_text()), Some(version));
    }
    let time =
        Timestamp::parse_iso(text).or_else(|| Timestamp::parse_http(text)).or_else(|| entity::parse_etag(text))?;
    assert_eq!(Timestamp::parse_iso(&time.iso().to_text()), Some(time));
    assert_eq!(Timestamp::parse_iso(&time.iso_trimmed().to_text()), Some(time));
    assert_eq!(entity::parse_etag(&entity::etag(time).to_text()), Some(time));
    assert_eq!(Timestamp::from_dotnet_ticks(time.dotnet_ticks()), time);
    // HTTP dates are written only for the server's own times, and for the expiry of a message that has none.
    if time >= Timestamp::default() {
        assert_eq!(Timestamp::parse_http(&time.http().to_text()), Some(time.whole_seconds()));
    }
    Some(())
}

/// A `Content-Type` on the first line, then a body. The answer has a part for each, with its `Content-ID`.
pub fn multipart(input: &[u8]) -> bool {
    let (content_type, body) = split_once(input, "\n");
    let boundary = str::from_utf8(content_type).ok().and_then(multipart::boundary);
    let Some(parts) = boundary.and_then(|boundary| multipart::parts(body, boundary).ok()) else { return false };
    let mut writer = multipart::Writer::new("answer".to_owned());
    for part in &parts {
        assert!(part.request().iter().all(|request| request.body().len() < part.body.len()));
        writer.response(part.content_id, StatusCode::ACCEPTED, [], "");
    }
    let (_, answer) = writer.finish();
    let answered = multipart::parts(answer.as_bytes(), "answer").unwrap();
    assert!(answered.iter().map(|part| part.content_id).eq(parts.iter().map(|part| part.content_id)));
    true
}

/// A document whose root is `Root`. Its shape and text survive the writer.
pub fn xml(input: &[u8]) -> bool {
    fn write(writer: &mut Writer, element: &Element) {
        writer.text(&element.text);
        element.children.iter().for_each(|child| writer.element("Child", |writer| write(writer, child)));
    }
    fn same(a: &Element, b: &Element) -> bool {
        let mut pairs = a.children.iter().zip(&b.children);
        a.text == b.text && a.children.len() == b.children.len() && pairs.all(|(a, b)| same(a, b))
    }
    let Ok(root) = Element::parse(input, "Root") else { return false };
    let written = Writer::document("Root", &[("Text", &root.text)], |writer| write(writer, &root));
    assert!(same(&Element::parse(written.as_bytes(), "Root").unwrap(), &root), "{written}");
    true
}
