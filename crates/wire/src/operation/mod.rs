//! The operations of the three services. Routing, authorization, logs and the compatibility page all read one table.

mod table;

use http::{HeaderMap, Method};

pub use self::table::Operation;
use crate::ErrorCode::{InvalidUri, UnsupportedHttpVerb};
use crate::sas::LetterSet;
use crate::{Error, Level, Query, Result, Service};

/// What an operation does, as Azure's logs class it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
    Delete,
}

/// What tells an operation from a later row with the same method, path and `comp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    Header(&'static str),
    HeaderIs(&'static str, &'static str),
    Headers(&'static str, &'static str),
    QueryIsTrue(&'static str),
}

/// A container's public access level, and the least of them that opens an operation to anyone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum PublicAccess {
    Blob,
    Container,
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Definition {
    pub service: Service,
    pub levels: &'static [Level],
    /// Separated by spaces.
    pub methods: &'static str,
    pub restype: &'static str,
    pub comp: &'static str,
    pub when: When,
    pub effect: Effect,
    /// The SAS permissions that allow it. Any one word will do, with all its letters; with no word, no SAS will.
    pub permissions: &'static str,
    /// The resource types of an account SAS that reach it. Any one letter will do.
    pub resource_types: &'static str,
    /// Whether a service or user delegation SAS reaches it too.
    pub service_sas: bool,
    pub public: Option<PublicAccess>,
    /// Whether it needs the account key or, from version 2024-11-04, a writer's token.
    pub owner_only: bool,
    /// Whether a request with neither `Content-Length` nor a chunked body gets 411.
    pub requires_length: bool,
    /// The name in Azure's logs, where that is not the operation's own.
    pub log_name: Option<&'static str>,
    /// Whether Lazulite recognises it only to refuse it.
    pub refused: bool,
}

impl Operation {
    /// Finds the operation that a request asks for.
    pub fn route(service: Service, level: Level, method: &Method, query: &Query, headers: &HeaderMap) -> Result<Self> {
        let [restype, comp] = ["restype", "comp"].map(|name| query.get(name).unwrap_or_default());
        // On a path-style URL, the Node SDK takes the account for a container.
        let restype = if level == Level::Account && comp == "batch" { "" } else { restype };
        // Clients that cannot send MERGE tunnel it through POST.
        let tunnelled = (service == Service::Table && method == Method::POST).then(|| headers.get("x-http-method"));
        let method = tunnelled.flatten().and_then(|value| value.to_str().ok()).unwrap_or(method.as_str());
        let mut addressed = false;
        for &operation in Self::ALL {
            let row = operation.definition();
            if row.service != service || !row.levels.contains(&level) {
                continue;
            }
            if row.methods == "OPTIONS" {
                if method == "OPTIONS" {
                    return Ok(operation);
                }
            } else if row.comp.eq_ignore_ascii_case(comp) && row.restype.eq_ignore_ascii_case(restype) {
                addressed = true;
                if row.methods.split(' ').any(|known| known == method) && row.when.holds(query, headers) {
                    return Ok(operation);
                }
            }
        }
        Err(match (level, restype, comp) {
            _ if addressed => UnsupportedHttpVerb.into(),
            (Level::Account, "", _) => Error::invalid_query("comp", comp),
            (_, "", "") => InvalidUri.into(),
            (_, _, "") => Error::invalid_query("restype", restype),
            _ => Error::invalid_query("comp", comp),
        })
    }

    pub fn log_name(self) -> &'static str {
        self.definition().log_name.unwrap_or(self.name())
    }

    /// The name in Azure's REST reference, such as "Put Block From URL".
    pub fn title(self) -> String {
        let spaced = self.name().chars().flat_map(|c| c.is_ascii_uppercase().then_some(' ').into_iter().chain([c]));
        spaced.skip(1).collect::<String>().replace("Url", "URL").replace("Acl", "ACL")
    }
}

impl Definition {
    /// Whether the letters of a SAS's `sp` allow this operation.
    pub fn is_permitted_by(&self, granted: LetterSet) -> bool {
        self.permissions.split_whitespace().any(|word| word.chars().all(|letter| granted.contains(letter)))
    }
}

impl When {
    fn holds(self, query: &Query, headers: &HeaderMap) -> bool {
        match self {
            Self::Always => true,
            Self::Header(name) => headers.contains_key(name),
            Self::HeaderIs(name, value) => {
                headers.get(name).is_some_and(|found| found.as_bytes().eq_ignore_ascii_case(value.as_bytes()))
            }
            Self::Headers(one, other) => headers.contains_key(one) && headers.contains_key(other),
            Self::QueryIsTrue(name) => query.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true")),
        }
    }
}
