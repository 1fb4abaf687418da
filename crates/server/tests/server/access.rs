//! Every operation against every kind of credential, with the expectations of [`crate::permissions`].

use http::HeaderMap;
use jsonwebtoken::{EncodingKey, Header};
use lazulite_server::{Account, BearerConfig, Config};
use lazulite_wire::text::{Percent, Text};
use lazulite_wire::{AccountKey, HOUR, MINUTE, Operation, Query, Resource, Service};
use serde_json::json;

use crate::blob::put;
use crate::permissions::{Expectation, MinimumCredential, NOT_IMPLEMENTED, PREFLIGHTS, Role, list_expectations};
use crate::support::{Call, DAY, Rig, Setup, account, key, now};

const ALL_LETTERS: &str = "racwdxyltfmeopiu";
const ISSUER: &str = "https://issuer.test/tenant";
const SECRET: &[u8] = b"thirty-three bytes of test secret";
const FUTURE: &str = "se=2999-01-01";

async fn rig() -> Rig {
    let file = tempfile::NamedTempFile::new().unwrap();
    let keys = json!({"keys": [{"kty": "oct", "kid": "1", "k": "dGhpcnR5LXRocmVlIGJ5dGVzIG9mIHRlc3Qgc2VjcmV0"}]});
    std::fs::write(&file, keys.to_string()).unwrap();
    let bearer =
        BearerConfig { issuer: ISSUER.into(), audience: "storage".into(), jwks: file.path().display().to_string() };
    let account = Account { readers: vec!["reader".into()], writers: vec!["writer".into()], ..account() };
    Rig::with(Setup {
        config: Config { accounts: vec![account], bearer: Some(bearer) },
        https: true,
        ..Setup::default()
    })
    .await
}

/// Splits a request into its method and target, and its headers.
fn parse_request(expected: &Expectation) -> (String, Vec<(&'static str, &'static str)>) {
    let words: Vec<_> = expected.request.split(' ').collect();
    (words[..2].join(" "), words[2..].iter().map(|header| header.split_once(':').unwrap()).collect())
}

fn build_call<'a>(rig: &'a Rig, expected: &Expectation) -> Call<'a> {
    let (line, headers) = parse_request(expected);
    headers.into_iter().fold(rig.call(expected.service, &line), |call, (name, value)| call.header(name, value))
}

/// Whether a request got past access control. A 5xx shows neither outcome, so it fails the test.
async fn is_authorized(call: Call<'_>, expected: &Expectation) -> bool {
    let answer = call.send().await;
    if matches!(answer.status, 401 | 403) {
        return false;
    }
    if NOT_IMPLEMENTED.contains(&expected.operation) {
        assert_eq!(answer.outcome(), "501 NotImplemented", "{expected:?}");
    } else {
        assert!(answer.status < 500, "{}: {expected:?}", answer.outcome());
    }
    true
}

/// Each letter alone, each sufficient set, and all letters but one or all of those that the operation can use.
fn list_permission_sets(expected: &Expectation) -> Vec<String> {
    let remove_letters = |letters: &str| ALL_LETTERS.replace(|letter| letters.contains(letter), "");
    let mut sets: Vec<_> = ALL_LETTERS.chars().map(String::from).collect();
    sets.extend(expected.permissions.split_whitespace().map(String::from));
    sets.extend(expected.permissions.chars().map(|letter| remove_letters(&letter.to_string())));
    sets.extend([remove_letters(expected.permissions), ALL_LETTERS.to_owned()]);
    sets.retain(|set| !set.is_empty());
    sets.sort();
    sets.dedup();
    sets
}

#[test]
fn expectations_cover_and_route_to_every_operation() {
    for expected in list_expectations() {
        let (line, headers) = parse_request(&expected);
        let (method, target) = line.split_once(' ').unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = Query::parse(query);
        let headers: HeaderMap =
            headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let level = Resource::parse(expected.service, path, &query).unwrap().level;
        let routed = Operation::route(expected.service, level, &method.parse().unwrap(), &query, &headers);
        assert_eq!(routed.unwrap(), expected.operation);
    }
    for operation in Operation::ALL.iter().filter(|operation| !PREFLIGHTS.contains(operation)) {
        assert!(list_expectations().any(|expected| expected.operation == *operation), "{operation:?}");
    }
}

#[tokio::test]
async fn every_operation_needs_a_right_and_recent_key() {
    let rig = rig().await;
    for expected in list_expectations() {
        let call = build_call(&rig, &expected);
        assert_eq!(call.clone().key(None).outcome().await, "401 NoAuthenticationInformation", "{expected:?}");
        let old_anonymous = call.clone().key(None).header("x-ms-version", "2018-03-28");
        assert_eq!(old_anonymous.outcome().await, "404 ResourceNotFound", "{expected:?}");
        assert_eq!(call.clone().key(Some(key(3))).outcome().await, "403 AuthenticationFailed", "{expected:?}");
        let stale = call.clone().header("x-ms-date", (now() - DAY).http());
        assert_eq!(stale.outcome().await, "403 AuthenticationFailed", "{expected:?}");
        let allows_key =
            expected.minimum_credential != MinimumCredential::Token || NOT_IMPLEMENTED.contains(&expected.operation);
        assert_eq!(is_authorized(call.key(Some(key(2))), &expected).await, allows_key, "{expected:?}");
    }
}

#[tokio::test]
async fn every_operation_holds_an_account_sas_to_its_terms() {
    let rig = rig().await;
    for expected in list_expectations() {
        let sign = |permissions: &str, services: &str, types: &str, rest: &str, key: AccountKey| {
            build_call(&rig, &expected).sas(&format!("sp={permissions}&ss={services}&srt={types}&{rest}"), &key)
        };
        let sign_all = |rest: &str, key| sign(ALL_LETTERS, "bqt", "sco", rest, key);
        let other_services = "bqtf".replace(expected.service.letter(), "");
        for (call, code) in [
            (sign_all(FUTURE, key(3)), "AuthenticationFailed"),
            (sign_all("se=2001-01-01", key(1)), "AuthenticationFailed"),
            (sign_all("st=2998-01-01&se=2999-01-01", key(1)), "AuthenticationFailed"),
            (sign_all("sip=192.0.2.1-192.0.2.9&se=2999-01-01", key(1)), "AuthorizationSourceIPMismatch"),
            (sign(ALL_LETTERS, &other_services, "sco", FUTURE, key(1)), "AuthorizationServiceMismatch"),
        ] {
            assert_eq!(call.outcome().await, format!("403 {code}"), "{expected:?}");
        }
        if expected.permissions.is_empty() {
            assert_eq!(sign_all(FUTURE, key(1)).outcome().await, "403 AuthorizationFailure", "{expected:?}");
            continue;
        }
        for resource_type in ["s", "c", "o"] {
            let call = sign(ALL_LETTERS, "bqt", resource_type, "sip=127.0.0.1&spr=https&se=2999-01-01", key(2));
            if expected.resource_types.contains(resource_type) {
                assert!(is_authorized(call, &expected).await, "srt={resource_type}: {expected:?}");
            } else {
                let outcome = call.outcome().await;
                assert_eq!(outcome, "403 AuthorizationResourceTypeMismatch", "srt={resource_type}: {expected:?}");
            }
        }
        for permissions in list_permission_sets(&expected) {
            let call = sign(&permissions, "bqt", "sco", FUTURE, key(1));
            if expected.allows_permissions(&permissions) {
                assert!(is_authorized(call, &expected).await, "sp={permissions}: {expected:?}");
            } else {
                let outcome = call.outcome().await;
                assert_eq!(outcome, "403 AuthorizationPermissionMismatch", "sp={permissions}: {expected:?}");
            }
        }
    }
}

/// Checks a SAS for `box`, with `key_fields` among its fields, against one operation.
async fn check_resource_sas(rig: &Rig, expected: &Expectation, key_fields: &str, key: &AccountKey) {
    let sign = |permissions: &str| {
        build_call(rig, expected).sas(&format!("sr=c&tn=box&sp={permissions}&{FUTURE}{key_fields}"), key)
    };
    for permissions in list_permission_sets(expected) {
        let is_allowed = expected.allows_service_sas() && expected.allows_permissions(&permissions);
        assert_eq!(is_authorized(sign(&permissions), expected).await, is_allowed, "sp={permissions}: {expected:?}");
    }
    let mut elsewhere = sign(ALL_LETTERS);
    if elsewhere.url.contains("/box") {
        elsewhere.url = elsewhere.url.replacen("/box", "/other", 1);
        assert!(!is_authorized(elsewhere, expected).await, "{expected:?}");
    }
}

#[tokio::test]
async fn a_service_sas_reaches_only_what_is_inside() {
    let rig = rig().await;
    for expected in list_expectations() {
        check_resource_sas(&rig, &expected, "", &key(1)).await;
    }
}

fn build_key_request<'a>(rig: &'a Rig, service: Service, extra_element: &str) -> Call<'a> {
    let start = (now() - DAY).iso().to_text();
    let expiry = (now() + DAY).iso().to_text();
    rig.call(service, "POST ?restype=service&comp=userdelegationkey")
        .body(format!("<KeyInfo><Start>{start}</Start><Expiry>{expiry}</Expiry>{extra_element}</KeyInfo>"))
}

#[tokio::test]
async fn delegated_sas_of_writer_reaches_what_a_service_sas_does() {
    let rig = rig().await;
    for service in [Service::Blob, Service::Queue] {
        let answer = bearer(build_key_request(&rig, service, ""), json!({}), SECRET).ok().await;
        let [start, expiry, version, value] =
            ["SignedStart", "SignedExpiry", "SignedVersion", "Value"].map(|name| answer.all(name).remove(0));
        let key_fields =
            format!("&skoid=writer&sktid=tenant&skt={start}&ske={expiry}&sks={}&skv={version}", service.letter());
        for expected in list_expectations().filter(|expected| expected.service == service) {
            check_resource_sas(&rig, &expected, &key_fields, &value.parse().unwrap()).await;
        }
    }
}

#[tokio::test]
async fn delegation_key_with_control_character_is_not_issued() {
    let rig = rig().await;
    let in_claim = bearer(build_key_request(&rig, Service::Blob, ""), json!({"tid": "a\nb"}), SECRET);
    assert_eq!(in_claim.outcome().await, "403 AuthenticationFailed");
    let in_body = build_key_request(&rig, Service::Blob, "<DelegatedUserTid>a\nb</DelegatedUserTid>");
    assert_eq!(bearer(in_body, json!({}), SECRET).outcome().await, "400 InvalidXmlNodeValue");
}

/// Sends `line` with `fields` and the signature of `lines`, which the test formats without the server's code.
fn sign_lines<'a>(rig: &'a Rig, line: &str, fields: &str, lines: &[&str]) -> Call<'a> {
    let signature = key(1).sign(lines.join("\n").as_bytes());
    let separator = if line.contains('?') { '&' } else { '?' };
    rig.blob(&format!("{line}{separator}{fields}&sig={}", Percent(&signature).to_text())).key(None)
}

fn sign_blob_sas<'a>(rig: &'a Rig, line: &str, fields: &str, signed_name: &str) -> Call<'a> {
    let resource = format!("/blob/test/{signed_name}");
    let lines = ["r", "", "2999-01-01", &resource, "", "", "", "2022-11-02", "b", "", "", "", "", "", "", ""];
    sign_lines(rig, line, &format!("sv=2022-11-02&sr=b&{fields}"), &lines)
}

#[tokio::test]
async fn sas_with_line_feeds_shifted_between_fields_is_rejected() {
    let rig = Rig::new().await;
    put(&rig, "secret", "secret").ok().await;
    assert_eq!(sign_blob_sas(&rig, "GET box/secret", "sp=r&se=2999-01-01", "box/secret").outcome().await, "200");

    let chosen_name = "uploads/wd\n\n2998-01-01\n/blob/test/box/secret";
    let fields = format!("sp={}&se=2998-01-01", Percent("r\n\n2999-01-01\n/blob/test/uploads/wd").to_text());
    for line in ["GET box/secret", "DELETE box/secret"] {
        assert_eq!(sign_blob_sas(&rig, line, &fields, chosen_name).outcome().await, "403 AuthenticationFailed");
    }
    let source = sign_blob_sas(&rig, "GET box/secret", &fields, chosen_name).url;
    let copy = rig.blob("PUT box/copy").header("x-ms-copy-source", source);
    assert_eq!(copy.outcome().await, "403 CannotVerifyCopySource");
}

#[tokio::test]
async fn sas_with_second_signature_is_rejected() {
    let rig = Rig::new().await;
    let mut call = rig.blob("GET box?restype=container&comp=list").sas(&format!("sr=c&sp=l&{FUTURE}"), &key(1));
    assert_eq!(call.clone().outcome().await, "200");
    call.url += "&sig=other";
    assert_eq!(call.outcome().await, "403 AuthenticationFailed");
}

#[tokio::test]
async fn sas_of_older_version_has_that_versions_permissions() {
    let rig = Rig::new().await;
    put(&rig, "a", "").ok().await;
    let sign = |line, permissions, version| {
        let lines = ["test", permissions, "b", "o", "", "2999-01-01", "", "", version, ""];
        sign_lines(&rig, line, &format!("sv={version}&ss=b&srt=o&sp={permissions}&{FUTURE}"), &lines)
    };
    let break_lease = |version| sign("PUT box/a?comp=lease", "d", version).header("x-ms-lease-action", "break");
    assert_eq!(break_lease("2017-04-17").outcome().await, "403 AuthorizationPermissionMismatch");
    assert_eq!(break_lease("2017-07-29").outcome().await, "409 LeaseNotPresentWithLeaseOperation");
    let put_block = |permissions| sign("PUT box/b?comp=block&blockid=MQ==", permissions, "2019-12-12").body("1");
    assert_eq!(put_block("c").outcome().await, "403 AuthorizationPermissionMismatch");
    assert_eq!(put_block("w").outcome().await, "201");
}

#[tokio::test]
async fn sas_without_version_lasts_at_most_an_hour() {
    let rig = Rig::new().await;
    put(&rig, "a", "").ok().await;
    for (lifetime, outcome) in [(30 * MINUTE, "200"), (2 * HOUR, "403 AuthenticationFailed")] {
        let expiry = (now() + lifetime).iso().to_text();
        let lines = ["r", "", &expiry, "/test/box/a", ""];
        assert_eq!(sign_lines(&rig, "GET box/a", &format!("sr=b&sp=r&se={expiry}"), &lines).outcome().await, outcome);
    }
}

#[tokio::test]
async fn shared_key_replayed_with_hidden_parameter_is_rejected() {
    let rig = Rig::new().await;
    put(&rig, "a", "kept").ok().await;
    let original = rig.blob("DELETE box/a?a=1&snapshot=2020-01-01T00:00:00Z");
    let authorization = original.signed_headers(0)["authorization"].to_str().unwrap().to_owned();
    let replay = |query: &str| {
        let mut call = original.clone().key(None).header("authorization", &authorization);
        call.url = rig.url(Service::Blob, &format!("box/a?{query}"));
        call.outcome()
    };
    assert_eq!(replay("a=1&snapshot=2020-01-01T00:00:00Z").await, "404 BlobNotFound");
    assert_eq!(replay("a=1%0Asnapshot:2020-01-01T00:00:00Z").await, "403 AuthenticationFailed");
    assert_eq!(rig.blob("GET box/a").ok().await.text(), "kept");
}

fn bearer<'a>(call: Call<'a>, changes: serde_json::Value, secret: &[u8]) -> Call<'a> {
    let mut claims =
        json!({"iss": ISSUER, "aud": "storage", "oid": "writer", "tid": "tenant", "exp": 9_999_999_999u64});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let token = jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret).unwrap()).unwrap();
    call.key(None).header("authorization", ("Bearer ", token))
}

#[tokio::test]
async fn every_operation_holds_a_token_to_its_claims_and_role() {
    let rig = rig().await;
    for expected in list_expectations() {
        let with = |changes, secret| bearer(build_call(&rig, &expected), changes, secret);
        let wrong =
            [json!({"exp": 1}), json!({"nbf": 9_999_999_000u64}), json!({"aud": "other"}), json!({"iss": "other"})];
        for call in wrong.map(|changes| with(changes, SECRET)).into_iter().chain([with(json!({}), &[7; 32])]) {
            assert_eq!(call.outcome().await, "401 InvalidAuthenticationInfo", "{expected:?}");
        }
        let stranger = with(json!({"oid": "nobody"}), SECRET);
        assert_eq!(stranger.outcome().await, "403 AuthorizationPermissionMismatch", "{expected:?}");
        let reader = with(json!({"oid": "reader"}), SECRET);
        assert_eq!(is_authorized(reader, &expected).await, expected.role == Role::Reader, "{expected:?}");
        assert!(is_authorized(with(json!({}), SECRET), &expected).await, "{expected:?}");
    }
}

#[tokio::test]
async fn a_delegated_sas_allows_no_more_than_its_principal() {
    let rig = rig().await;
    let answer = bearer(build_key_request(&rig, Service::Blob, ""), json!({"oid": "reader"}), SECRET).ok().await;
    let [start, expiry, version, value] =
        ["SignedStart", "SignedExpiry", "SignedVersion", "Value"].map(|name| answer.all(name).remove(0));
    let fields = |who: &str| {
        format!("sr=c&sp=rwl&{FUTURE}&skoid={who}&sktid=tenant&skt={start}&ske={expiry}&sks=b&skv={version}")
    };
    let (key, put) = (value.parse().unwrap(), rig.blob("PUT box/a").header("x-ms-blob-type", "BlockBlob"));

    assert_eq!(rig.blob("GET box?restype=container&comp=list").sas(&fields("reader"), &key).outcome().await, "200");
    assert_eq!(put.clone().sas(&fields("reader"), &key).outcome().await, "403 AuthorizationPermissionMismatch");
    assert_eq!(put.sas(&fields("writer"), &key).outcome().await, "403 AuthenticationFailed");
}

#[tokio::test]
async fn a_stored_policy_gives_and_takes_away() {
    let rig = Rig::new().await;
    let policy =
        "<Id>p</Id><AccessPolicy><Expiry>2999-01-01T00:00:00Z</Expiry><Permission>r</Permission></AccessPolicy>";
    rig.queue("PUT box?comp=acl")
        .body(format!("<SignedIdentifiers><SignedIdentifier>{policy}</SignedIdentifier></SignedIdentifiers>"))
        .ok()
        .await;
    let peek = |fields| rig.queue("GET box/messages?peekonly=true").sas(fields, &key(1)).outcome();
    assert_eq!(peek("si=p").await, "200");
    assert_eq!(peek("si=p&sp=raup").await, "403 AuthenticationFailed");
    assert_eq!(peek("si=p&spr=https").await, "403 AuthorizationProtocolMismatch");
    rig.queue("PUT box?comp=acl").ok().await;
    assert_eq!(peek("si=p").await, "403 AuthenticationFailed");
}

#[tokio::test]
async fn the_secondary_only_reads() {
    let rig = Rig::new().await;
    for expected in list_expectations().filter(|expected| expected.minimum_credential != MinimumCredential::Token) {
        let mut call = build_call(&rig, &expected);
        call.url = call.url.replacen("/test/", "/test-secondary/", 1);
        let reads_acl =
            expected.minimum_credential == MinimumCredential::AccountKey && expected.request.starts_with("GET");
        assert_eq!(is_authorized(call, &expected).await, expected.role == Role::Reader || reads_acl, "{expected:?}");
    }
}

#[tokio::test]
async fn public_container_opens_only_documented_operations() {
    let rig = Rig::new().await;
    for level in ["blob", "container"] {
        rig.blob("PUT box?restype=container&comp=acl").header("x-ms-blob-public-access", level).ok().await;
        for expected in list_expectations() {
            let is_open = match expected.minimum_credential {
                MinimumCredential::PublicBlob => true,
                MinimumCredential::PublicContainer { .. } => level == "container",
                MinimumCredential::Token
                | MinimumCredential::AccountKey
                | MinimumCredential::AccountSas
                | MinimumCredential::AnySas => false,
            };
            let call = build_call(&rig, &expected).key(None);
            assert_eq!(is_authorized(call, &expected).await, is_open, "at {level}: {expected:?}");
        }
    }
}

#[tokio::test]
async fn a_sas_to_create_or_for_a_snapshot_leaves_the_blob_alone() {
    let rig = Rig::new().await;
    let put = |target: &str| rig.blob(&format!("PUT {target}")).header("x-ms-blob-type", "BlockBlob");
    let create = put("box/a").sas(&format!("sr=b&sp=c&{FUTURE}"), &key(1));
    assert_eq!(create.clone().outcome().await, "201");
    assert_eq!(create.outcome().await, "403 UnauthorizedBlobOverwrite");
    let time = Percent(rig.blob("PUT box/a?comp=snapshot").ok().await.header("x-ms-snapshot")).to_text();
    assert_eq!(
        put(&format!("box/a?snapshot={time}")).sas(&format!("sr=bs&sp=w&{FUTURE}"), &key(1)).outcome().await,
        "400 InvalidOperation"
    );
}

#[tokio::test]
async fn cors_follows_the_rules() {
    let rig = Rig::new().await;
    let preflight = |origin| {
        rig.queue("OPTIONS box/messages")
            .key(None)
            .header("origin", origin)
            .header("access-control-request-method", "GET")
    };
    assert_eq!(preflight("https://a.example.com").outcome().await, "403 CorsPreflightFailure");
    let rule = "<AllowedOrigins>https://*.example.com</AllowedOrigins><AllowedMethods>GET</AllowedMethods>\
                <AllowedHeaders>x-ms-*</AllowedHeaders><ExposedHeaders>x-ms-req*</ExposedHeaders><MaxAgeInSeconds>9</MaxAgeInSeconds>";
    let properties =
        format!("<StorageServiceProperties><Cors><CorsRule>{rule}</CorsRule></Cors></StorageServiceProperties>");
    rig.queue("PUT ?restype=service&comp=properties").body(properties).ok().await;

    let allowed =
        preflight("https://a.example.com").header("access-control-request-headers", "x-ms-date, x-ms-version");
    assert_eq!(allowed.ok().await.header("access-control-max-age"), "9");
    assert_eq!(
        preflight("https://a.example.com").header("access-control-request-headers", "other").send().await.status,
        403
    );
    assert_eq!(preflight("https://example.com.test").send().await.status, 403);
    let actual = rig.queue("GET missing/messages").header("origin", "https://a.example.com").send().await;
    let headers = ["access-control-allow-origin", "access-control-expose-headers"].map(|name| actual.header(name));
    assert_eq!((actual.status, headers), (404, ["https://a.example.com", "x-ms-request-id"]));
}
