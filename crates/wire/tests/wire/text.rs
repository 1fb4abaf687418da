//! Times, names and their order, XML and multipart bodies.

use lazulite_wire::names::{BlobNameForm, classify_blob_name};
use lazulite_wire::text::Text;
use lazulite_wire::xml::{Element, Writer};
use lazulite_wire::{ErrorCode, Query, Resource, Service, Timestamp, multipart, order};

pub fn random_name(random: &mut fastrand::Rng) -> String {
    let alphabet = ['\0', 'a', 'b', '\'', 'é', '\u{D7FF}', '\u{E000}', '\u{FFFD}', '😀', '\u{10FFFF}'];
    (0..random.usize(..3)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

#[test]
fn encoded_names_sort_by_utf16_and_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let encode = |name: &str| {
        let mut key = Vec::new();
        order::push_name(&mut key, name);
        key
    };
    for _ in 0..5000 {
        let (a, b) = (random_name(&mut random), random_name(&mut random));
        let expected = a.encode_utf16().cmp(b.encode_utf16());
        assert_eq!((encode(&a).cmp(&encode(&b)), order::compare(&a, &b)), (expected, expected), "{a:?} {b:?}");
        assert_eq!(order::read_name(&encode(&a), &mut Vec::new()), Some((&*a, &[][..])));
    }
}

#[test]
fn times_are_spelled_as_azure_does() {
    let time = Timestamp::parse_iso("2020-02-29T23:59:00.2+01:00").unwrap();
    assert_eq!(time.iso().to_text(), "2020-02-29T22:59:00.2000000Z");
    assert_eq!(time.iso_trimmed().to_text(), "2020-02-29T22:59:00.2Z");
    assert_eq!(time.whole_seconds().iso_trimmed().to_text(), "2020-02-29T22:59:00Z");
    assert_eq!(Timestamp::parse_http(&time.http().to_text()), Some(time.whole_seconds()));
    assert_eq!(Timestamp::MAX.iso().to_text(), "9999-12-31T23:59:59.9999999Z");
    assert_eq!(Timestamp::from_dotnet_ticks(0).iso_trimmed().to_text(), "0001-01-01T00:00:00Z");
    assert_eq!(Timestamp::MAX.http().to_text(), "Fri, 31 Dec 9999 23:59:59 GMT");
    assert_eq!(Timestamp::parse_http("Fri, 31 Dec 9999 23:59:59 GMT"), Some(Timestamp::MAX.whole_seconds()));
    assert_eq!(Timestamp::parse_iso("9999-12-31T23:59:59.9999999Z"), Some(Timestamp::MAX));
    assert_eq!(Timestamp::parse_iso("1601-01-01"), Some(Timestamp::TABLE_MIN));
    assert_eq!(Timestamp::parse_iso("2021-02-29"), None);
}

#[test]
fn xml_text_survives_a_round_trip() {
    let text = " a<b>&amp;]]>\r\n\t\u{FFFD}é ";
    let document = Writer::document("A", &[], |xml| xml.leaf("B", text));
    assert_eq!(Element::parse(document.as_bytes(), "A").unwrap().required("B").unwrap().text, text);
    assert_eq!(Writer::document("QueueMessagesList", &[], |_| {}).len(), 62);
}

#[test]
fn bad_xml_is_refused() {
    let deep = "<A>".repeat(100_000);
    let dtd = "<!DOCTYPE A [<!ENTITY e 'x'>]><A>&e;</A>";
    for body in ["", "<A>", "<B/>", "<A/><A/>", "<A></B>", "<A>&#1;</A>", "<A>\u{1}</A>", "<A/>x", dtd, &deep] {
        assert_eq!(
            Element::parse(body.as_bytes(), "A").unwrap_err().code(),
            ErrorCode::InvalidXmlDocument,
            "{body:.20}"
        );
    }
}

#[test]
fn a_part_may_end_with_its_headers() {
    let body = b"--b\r\nContent-Type: application/http\r\nContent-ID: 7\r\n\r\nDELETE /c/a b HTTP/1.1\r\nx-ms-date: now\r\n--b--";
    let parts = multipart::parts(body, "b").unwrap();
    let request = parts[0].request().unwrap();
    assert_eq!((parts.len(), parts[0].content_id, request.uri().path()), (1, Some("7"), "/c/a%20b"));
    assert_eq!(request.headers()["x-ms-date"], "now");
    assert!(multipart::parts(&body[..body.len() - 2], "b").is_err());
}

#[test]
fn no_spelling_of_a_signature_is_kept() {
    for query in
        ["sp=r&sig=SECRET&se=1", "sp=r&amp;sig=SECRET", "sp%3Dr%26sig%3DSECRET", "%53ig=SECRET", "a%2526sig%253DSECRET"]
    {
        let redacted = lazulite_wire::log::redact(&format!("/design=1?{query}")).into_owned();
        assert!(redacted.starts_with("/design=1?") && !redacted.contains("SECRET"), "{query}");
    }
}

#[test]
fn a_blob_must_have_a_name() {
    for path in ["/", "%2F", "%5C", "box/"] {
        assert!(Resource::parse(Service::Blob, path, &Query::default()).is_err(), "{path}");
    }
}

#[test]
fn blob_name_with_dots_is_normalized() {
    for (name, expected) in [
        ("Ltd.", "Ltd"),
        ("a.../b..", "a/b"),
        ("./a", "a"),
        ("a/./b", "a/b"),
        ("a/b/../c", "a/c"),
        ("a//../c", "a/c"),
        ("a/.", "a/"),
        ("a/b/..", "a/"),
    ] {
        assert_eq!(classify_blob_name("box", name), BlobNameForm::Normalized(expected.to_owned()), "{name}");
        assert_eq!(classify_blob_name("box", expected), BlobNameForm::Canonical, "{expected}");
    }
    assert_eq!(classify_blob_name("$root", "./a"), BlobNameForm::Normalized("a".to_owned()));
}

#[test]
fn blob_name_is_valid_only_as_azure_documents() {
    for name in [".hidden", "a..b", "a/.b", "/a", "a//b", "a/", "a. ", "Ð保😀", "a\u{FFFF}", "a\u{FFFD}"] {
        assert_eq!(classify_blob_name("box", name), BlobNameForm::Canonical, "{name:?}");
    }
    let outside_container = [".", "..", "...", "./", "../a", "a/..", "a/../../b"];
    let with_invalid_character = ["a\u{1}", "a\n", "\t", "\u{7F}", "\u{81}", "\u{E000}", "Ð_\u{FFFD}", "\u{FDD0}"];
    for name in outside_container.into_iter().chain(with_invalid_character) {
        assert_eq!(classify_blob_name("box", name), BlobNameForm::Invalid, "{name:?}");
    }
    assert_eq!(classify_blob_name("$root", "a/b"), BlobNameForm::Invalid);
}
