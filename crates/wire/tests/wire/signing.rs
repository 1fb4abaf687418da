//! The strings that Shared Key and SAS sign.

use http::HeaderMap;
use lazulite_wire::sas::{Kind, Sas};
use lazulite_wire::shared_key::{Scheme, Signed, compare_header_names, is_unambiguous};
use lazulite_wire::{AccountKey, ErrorCode, Level, Query, Resource, Result, Service};

fn shared_key(service: Service, scheme: Scheme) -> String {
    let query = Query::parse("Restype=container&comp=list&include=b&include=a&prefix=a+b%2B");
    let signed = Signed { service, account: "me", method: "PUT", path: "/c%20d", query: &query };
    let headers = [
        ("x-ms-version", "2020-12-06"),
        ("x-ms-date", "D"),
        ("date", "E"),
        ("content-length", "0"),
        ("content-type", "T"),
    ];
    String::from_utf8(signed.string_to_sign(scheme, headers.into_iter().map(|(name, value)| (name, value.as_bytes()))))
        .unwrap()
}

#[test]
fn shared_key_has_four_forms() {
    let custom = "x-ms-date:D\nx-ms-version:2020-12-06\n";
    let query = "\ncomp:list\ninclude:a,b\nprefix:a b+\nrestype:container";
    assert_eq!(
        shared_key(Service::Blob, Scheme::SharedKey),
        format!("PUT\n\n\n\n\nT\n\n\n\n\n\n\n{custom}/me/c%20d{query}")
    );
    assert_eq!(shared_key(Service::Queue, Scheme::SharedKeyLite), format!("PUT\n\nT\n\n{custom}/me/c%20d?comp=list"));
    assert_eq!(shared_key(Service::Table, Scheme::SharedKey), "PUT\n\nT\nD\n/me/c%20d?comp=list");
    assert_eq!(shared_key(Service::Table, Scheme::SharedKeyLite), "D\n/me/c%20d?comp=list");
}

#[test]
fn header_names_sort_as_azure_does() {
    assert!(["a", "a_", "a_b", "a1", "ab", "ab-", "a-b", "ac"].is_sorted_by(|a, b| compare_header_names(a, b).is_lt()));
}

#[test]
fn shared_key_query_with_hidden_separator_is_ambiguous() {
    for query in [
        "a=1%0Asnapshot:T",
        "snapshot:2020-01-01T00=00:00Z",
        "a%0Ab=1",
        "a=1%0Ab%0Ac:d",
        "x>'1=2'",
        "prefix=a&prefix=b",
    ] {
        assert!(!is_unambiguous(&Query::parse(query)), "{query}");
    }
    for query in [
        "a=1&snapshot=00:00Z",
        "include=tags&include=copy",
        "prefix=a:%0Ab",
        "where=a>'1'%0Aand+x>'1:2'",
        "timeout=1&timeout=1",
    ] {
        assert!(is_unambiguous(&Query::parse(query)), "{query}");
    }
}

fn build_sas_string(service: Service, query: &str, blob_name: &str, headers: &HeaderMap) -> Result<String> {
    let resource = Resource::new(Level::Blob, "c", blob_name);
    Sas::parse(&Query::parse(query))?.string_to_sign(service, "me", &resource, headers)
}

#[test]
fn a_service_sas_signs_the_fields_of_its_version() {
    let cases = [
        ("", "/me/c/b\nI"),
        ("&sv=2012-02-12", "/me/c/b\nI\n2012-02-12"),
        ("&sv=2013-08-15", "/me/c/b\nI\n2013-08-15\n\n\n\n\nT"),
        ("&sv=2015-02-21", "/blob/me/c/b\nI\n2015-02-21\n\n\n\n\nT"),
        ("&sv=2015-04-05", "/blob/me/c/b\nI\n192.0.2.1\n\n2015-04-05\n\n\n\n\nT"),
        ("&sv=2018-11-09", "/blob/me/c/b\nI\n192.0.2.1\n\n2018-11-09\nb\n\n\n\n\n\nT"),
        ("&sv=2020-12-06", "/blob/me/c/b\nI\n192.0.2.1\n\n2020-12-06\nb\n\n\n\n\n\n\nT"),
    ];
    for (version, expected) in cases {
        let query = format!("sp=r&st=2001-01-01&se=2002-01-01T00:00Z&si=I&sip=192.0.2.1&sr=b&rsct=T{version}");
        let signed = build_sas_string(Service::Blob, &query, "b", &HeaderMap::new());
        assert_eq!(signed.unwrap(), format!("r\n2001-01-01\n2002-01-01T00:00Z\n{expected}"));
    }
}

const COMMON_FIELDS: &str = "sv=2026-10-06&sp=r&st=2001-01-01&se=2002-01-01&sip=192.0.2.1&spr=https";
const OVERRIDE_FIELDS: &str = "ses=a&rscc=a&rscd=a&rsce=a&rscl=a&rsct=a";
const KEY_FIELDS: &str = "skoid=o&sktid=t&skt=2001-01-01&ske=2001-01-02&sks=b&skv=2026-10-06&skdutid=d";

#[test]
fn sas_control_character_in_any_signed_field_is_rejected() {
    let kinds = [
        (Service::Blob, "ss=b&srt=o&ses=a".to_owned()),
        (Service::Blob, format!("si=p&sr=bs&snapshot=2001-01-01&{OVERRIDE_FIELDS}")),
        (Service::Blob, "sr=bv&versionid=2001-01-01".to_owned()),
        (Service::Blob, "sr=d&sdd=1".to_owned()),
        (Service::Blob, format!("sr=b&{KEY_FIELDS}&saoid=a&suoid=a&scid=a&sduoid=a&srh=range&srq=own&own=a")),
        (Service::Queue, "si=p".to_owned()),
        (Service::Queue, format!("{KEY_FIELDS}&sduoid=a")),
        (Service::Table, "si=p&tn=t&spk=a&srk=a&epk=b&erk=b".to_owned()),
    ];
    for (service, fields) in kinds {
        let query = format!("{COMMON_FIELDS}&{fields}");
        build_sas_string(service, &query, "b", &HeaderMap::new()).expect(&query);
        for field in query.split('&') {
            for control in ["%0A", "%0D", "%00", "%09", "%7F", "%C2%85"] {
                let changed = query.replacen(field, &format!("{field}{control}"), 1);
                let error = build_sas_string(service, &changed, "b", &HeaderMap::new()).expect_err(&changed);
                assert_eq!(error.code(), ErrorCode::AuthenticationFailed, "{changed}");
            }
        }
    }
}

#[test]
fn sas_control_character_in_signed_name_is_rejected() {
    let sign = |resource: &str, name| {
        build_sas_string(Service::Blob, &format!("{COMMON_FIELDS}&{resource}"), name, &HeaderMap::new())
    };
    assert!(sign("sr=b", "a\nb").is_err());
    assert!(sign("sr=d&sdd=1", "a\n/b").is_err());
    assert!(sign("sr=c", "a\nb").is_ok(), "a container SAS does not sign the blob name");
}

#[test]
fn sas_malformed_or_repeated_field_is_rejected() {
    let cases = [
        (Service::Blob, "sv=2026-10-06&sr=b&sp=r/"),
        (Service::Blob, "sv=2026-10-06&sr=b&sp=R"),
        (Service::Blob, "sv=2026-10-06&sr=b&se=soon"),
        (Service::Blob, "sv=2026-10-06&sr=b&sip=local"),
        (Service::Blob, "sv=2026-10-06&sr=b&spr=http"),
        (Service::Blob, "sv=2026-10-06&sr=x"),
        (Service::Blob, "sv=2026-10-06&sr=bs"),
        (Service::Blob, "sv=2026-10-06&ss=bz&srt=o"),
        (Service::Blob, "sv=2026-10-06&ss=b&srt=/blob/me/co"),
        (Service::Blob, "sv=2026-10-06&sr=b&skoid=o"),
        (Service::Blob, "sv=2026-10-06&sr=b&sp=r&sp=w"),
        (Service::Blob, "sv=2026-10-06&sr=b&sig=a&SIG=a"),
        (Service::Queue, "sp=r"),
        (Service::Table, "sv=2026-10-06"),
        (Service::Table, "sv=2026-10-06&tn=t&erk=a"),
        (Service::Table, "sv=2026-10-06&tn=t&spk=a&erk=a"),
    ];
    for (service, query) in cases {
        assert!(build_sas_string(service, query, "b", &HeaderMap::new()).is_err(), "{query}");
    }
}

#[test]
fn sas_signed_header_and_parameter_values_are_all_signed() {
    let query = format!("{COMMON_FIELDS}&sr=b&{KEY_FIELDS}&srh=x-a,x-b&srq=One,two&one=1");
    let mut headers = HeaderMap::new();
    headers.append("x-a", "1".try_into().unwrap());
    headers.append("x-a", "é".as_bytes().try_into().unwrap());
    let signed = build_sas_string(Service::Blob, &query, "b", &headers).unwrap();
    assert!(signed.ends_with("\nb\n\n\nx-a:1,é\nx-b:\n\n\nOne:1\ntwo:\n\n\n\n\n"), "{signed:?}");
    assert!(build_sas_string(Service::Blob, &format!("{query}&one=2"), "b", &headers).is_err());
}

#[test]
fn delegation_key_of_format_1_is_derived_unchanged() {
    let query = Query::parse(&format!("{COMMON_FIELDS}&{KEY_FIELDS}"));
    let Kind::UserDelegation(fields) = Sas::parse(&query).unwrap().kind else { panic!("not a user delegation SAS") };
    let account_key = AccountKey::new(b"key");
    let purpose = "\0user delegation key\nme\no\nt\n2001-01-01T00:00:00Z\n2001-01-02T00:00:00Z\nb\n2026-10-06\nd";
    assert_eq!(fields.derive_key(&account_key, "me").reveal(), account_key.derive(purpose.as_bytes()).reveal());
}
