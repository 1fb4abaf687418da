//! `/healthz` and `/healthz/SERVICE`. They need no token, so the cause of a failure goes only to the log.

use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use lazulite_store::Store;
use lazulite_wire::Service;

use crate::response::Response;

#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// Healthy while rows can be written. Without them no service takes a write, and with them each takes some.
    Node,
    /// Healthy while every write of the service can succeed.
    Service(Service),
}

impl Scope {
    pub(super) fn from_path(path: &str) -> Option<Self> {
        match path.strip_prefix("/healthz")? {
            "" => Some(Self::Node),
            suffix => {
                let name = suffix.strip_prefix('/')?;
                Service::ALL.into_iter().find(|service| service.name() == name).map(Self::Service)
            }
        }
    }
}

fn uses_objects(service: Service) -> bool {
    match service {
        Service::Blob => true,
        Service::Queue | Service::Table => false,
    }
}

/// The body is `ok`, or else has a line for each service in `scope`.
pub(super) async fn report_health(store: &Store, scope: Scope) -> Response {
    let services = match &scope {
        Scope::Node => &Service::ALL,
        Scope::Service(service) => std::slice::from_ref(service),
    };
    let check_objects =
        async { if services.iter().copied().any(uses_objects) { store.check_objects().await } else { Ok(()) } };
    let (rows_result, objects_result) = tokio::join!(store.check_rows(), check_objects);
    let first_error = rows_result.as_ref().and(objects_result.as_ref()).err();

    let describe_service = |&service: &Service| {
        let state = match (&rows_result, &objects_result) {
            (Err(_), _) => "writes fail",
            (_, Err(_)) if uses_objects(service) => "large content fails",
            _ => "ok",
        };
        format!("{}: {state}\n", service.name())
    };
    let body = match first_error {
        None => "ok\n".to_owned(),
        Some(error) => {
            tracing::warn!("a health check failed: {error}");
            services.iter().map(describe_service).collect()
        }
    };
    let is_healthy = match scope {
        Scope::Node => rows_result.is_ok(),
        Scope::Service(_) => first_error.is_none(),
    };
    let status = if is_healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Response::new(status).fixed(CONTENT_TYPE, "text/plain").fixed(CACHE_CONTROL, "no-store").body(body)
}
