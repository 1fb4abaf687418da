//! Connection strings, as Azure's portal and SDKs write them.
//!
//! ```text
//! string  = setting (";" setting)*
//! setting = name "=" value                 names ignore case
//! name    = "UseDevelopmentStorage" | "DevelopmentStorageProxyUri"
//!         | "AccountName" | "AccountKey" | "SharedAccessSignature"
//!         | "DefaultEndpointsProtocol" | "EndpointSuffix" | ("Blob" | "Queue" | "Table") "Endpoint"
//! ```
//!
//! Errors quote no part of the string: in a mangled one, any part may be the key.

use std::collections::HashMap;

use azure_core::http::Url;
use lazulite_wire::{AccountKey, DEVELOPMENT_ACCOUNT, Service};

const DEVELOPMENT_HOST: &str = "http://127.0.0.1";
const FIRST_DEVELOPMENT_PORT: usize = 10_000;
const PUBLIC_CLOUD_SUFFIX: &str = "core.windows.net";

pub(crate) struct ConnectionString {
    /// In the order of [`Service::ALL`], each with the SAS, if there is one, as its query.
    pub endpoints: [Option<Url>; 3],
    pub secret: Option<Secret>,
}

pub(crate) enum Secret {
    Key { account: String, key: AccountKey },
    Sas,
}

struct Settings<'a>(HashMap<String, &'a str>);

impl ConnectionString {
    pub fn parse(text: &str) -> Result<Self, String> {
        let settings = Settings::parse(text)?;
        if let Some(value) = settings.get("UseDevelopmentStorage") {
            let is_other_setting =
                |name: &String| !matches!(&**name, "usedevelopmentstorage" | "developmentstorageproxyuri");
            if !value.eq_ignore_ascii_case("true") || settings.0.keys().any(is_other_setting) {
                return Err(
                    "UseDevelopmentStorage must be true, and stand alone or with DevelopmentStorageProxyUri".into()
                );
            }
            return Self::for_development(settings.get("DevelopmentStorageProxyUri").unwrap_or(DEVELOPMENT_HOST));
        }
        let mut endpoints = [None, None, None];
        for service in Service::ALL {
            endpoints[service as usize] = settings.endpoint(service)?;
        }
        if endpoints.iter().all(Option::is_none) {
            return Err("it names neither an AccountName nor an endpoint".into());
        }
        let has_sas = endpoints.iter().flatten().any(|url| url.query().is_some());
        let secret = match (settings.get("AccountKey"), has_sas) {
            (Some(_), true) => return Err("it holds both an AccountKey and a SAS".into()),
            (Some(key), false) => Some(Secret::Key {
                account: settings.get("AccountName").ok_or("it has an AccountKey but no AccountName")?.to_owned(),
                key: key.parse().map_err(|_| "its AccountKey is not base64")?,
            }),
            (None, has_sas) => has_sas.then_some(Secret::Sas),
        };
        Ok(Self { endpoints, secret })
    }

    /// Uses only the scheme and host of `proxy_uri`, as Azure's .NET SDK does. The ports are always 10000 to 10002.
    fn for_development(proxy_uri: &str) -> Result<Self, String> {
        let proxy = parse_http_url(proxy_uri).ok_or("its DevelopmentStorageProxyUri is not an http or https URL")?;
        let build_url = |service| {
            let port = FIRST_DEVELOPMENT_PORT + service as usize;
            Url::parse(&format!("{}://{}:{port}/{DEVELOPMENT_ACCOUNT}", proxy.scheme(), proxy.host_str()?)).ok()
        };
        let secret = Secret::Key { account: DEVELOPMENT_ACCOUNT.into(), key: AccountKey::development() };
        Ok(Self { endpoints: Service::ALL.map(build_url), secret: Some(secret) })
    }
}

fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

impl<'a> Settings<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let settings = text.split(';').map(str::trim).filter(|setting| !setting.is_empty());
        let pairs = settings.map(|setting| {
            let (name, value) = setting.split_once('=').ok_or("expected Name=value settings, with ; between them")?;
            Ok((name.trim().to_ascii_lowercase(), value.trim()))
        });
        pairs.collect::<Result<_, _>>().map(Self)
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.get(&name.to_ascii_lowercase()).copied().filter(|value| !value.is_empty())
    }

    fn endpoint(&self, service: Service) -> Result<Option<Url>, String> {
        let name = |service: Service| format!("{}Endpoint", service.title());
        // A string that spells out local endpoints, and forgets one, must not send its key's signatures to Azure.
        let spelled_out = Service::ALL.into_iter().any(|service| self.get(&name(service)).is_some());
        let suffix = self.get("EndpointSuffix").or((!spelled_out).then_some(PUBLIC_CLOUD_SUFFIX));
        let text = match (self.get(&name(service)), self.get("AccountName"), suffix) {
            (Some(url), ..) => url.trim_end_matches('/').to_owned(),
            (None, Some(account), Some(suffix)) => {
                let protocol = self.get("DefaultEndpointsProtocol").unwrap_or("https");
                format!("{protocol}://{account}.{}.{suffix}", service.name())
            }
            _ => return Ok(None),
        };
        let mut url =
            parse_http_url(&text).ok_or_else(|| format!("its {} is not an http or https URL", name(service)))?;
        if let Some(sas) = self.get("SharedAccessSignature") {
            url.set_query(Some(sas.trim_start_matches('?')));
        }
        Ok(Some(url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(text: &str) -> [String; 3] {
        ConnectionString::parse(text).unwrap().endpoints.map(|url| url.map(String::from).unwrap_or_default())
    }

    #[test]
    fn endpoints_come_from_the_account_name_unless_spelled_out() {
        assert_eq!(endpoints("AccountName=acme;AccountKey=a2V5")[1], "https://acme.queue.core.windows.net/");
        let china = " accountname = acme ; EndpointSuffix=core.chinacloudapi.cn;DefaultEndpointsProtocol=http;";
        assert_eq!(endpoints(china)[2], "http://acme.table.core.chinacloudapi.cn/");
        assert_eq!(endpoints("UseDevelopmentStorage=True;")[2], "http://127.0.0.1:10002/devstoreaccount1");
        let partial = "AccountName=a;AccountKey=a2V5;BlobEndpoint=http://localhost:1/a/";
        assert_eq!(endpoints(partial), ["http://localhost:1/a", "", ""]);
        let sas = "QueueEndpoint=https://a.example/;SharedAccessSignature=?sv=1&sig=a%2Bb=";
        assert_eq!(endpoints(sas)[1], "https://a.example/?sv=1&sig=a%2Bb=");
    }

    #[test]
    fn parse_development_proxy_uri_uses_its_scheme_and_host() {
        for (proxy_uri, origin) in
            [("http://azurite", "http://azurite"), ("https://[::1]:8888/path?q", "https://[::1]")]
        {
            let expected = [10000, 10001, 10002].map(|port| format!("{origin}:{port}/devstoreaccount1"));
            assert_eq!(
                endpoints(&format!("UseDevelopmentStorage=true;DevelopmentStorageProxyUri={proxy_uri}")),
                expected
            );
        }
    }

    #[test]
    fn errors_name_the_cause_and_quote_nothing() {
        for (text, cause) in [
            ("SECRET", "Name=value"),
            ("SECRET==", "neither an AccountName"),
            ("AccountName=a;AccountKey=SECRET!", "not base64"),
            ("BlobEndpoint=http://a;AccountKey=SECRETAA", "no AccountName"),
            ("BlobEndpoint=SECRET", "BlobEndpoint is not"),
            ("AccountName=a;AccountKey=SECRETAA;SharedAccessSignature=sig=SECRET", "both"),
            ("UseDevelopmentStorage=true;AccountKey=SECRETAA", "stand alone"),
            ("UseDevelopmentStorage=true;DevelopmentStorageProxyUri=SECRET", "DevelopmentStorageProxyUri is not"),
        ] {
            let error = ConnectionString::parse(text).err().unwrap();
            assert!(error.contains(cause) && !error.contains("SECRET"), "{text}: {error}");
        }
    }
}
