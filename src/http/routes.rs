//! The routes: one for each operation, the files, and the page.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use base64::Engine;
use serde_json::{Value, json};

use super::guard::Rights;
use super::openapi::path_of;
use super::request::{LARGEST_BYTES_BODY, body_of, caller_name, end_if_given_up};
use super::{Web, answer, body, guard, mcp, openapi, viewer};
use crate::base::error::{Code, Error, Result, from_json};
use crate::log::reader;
use crate::ops::catalog::{self, Family, Operation};
use crate::ops::{Cancel, Local, Role, Service};
use crate::transfer::LARGEST_FILE;

const LARGEST_BODY: usize = 2 << 20;

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        get(async || {
            ([(header::CONTENT_TYPE, $kind)], include_bytes!(concat!(env!("OUT_DIR"), "/page/", $name)).as_slice())
        })
    };
}

pub fn router(web: Arc<Web>) -> Router {
    let mut router = Router::new();
    for operation in catalog::public() {
        let handler = move |State(web): State<Arc<Web>>, request: Request| operate(web, operation, request);
        router = router.route(
            &path_of(operation),
            if operation.is_read_only() { get(handler).post(handler) } else { post(handler) },
        );
    }
    let wrong_method = async || {
        (StatusCode::METHOD_NOT_ALLOWED, Error::invalid("This route takes another method; see /api/openapi.json."))
    };
    router
        .route("/", asset!("index.html", "text/html; charset=utf-8"))
        .route("/view", asset!("index.html", "text/html; charset=utf-8"))
        .route("/app.js", asset!("app.js", "text/javascript; charset=utf-8"))
        .route("/app.css", asset!("app.css", "text/css; charset=utf-8"))
        .route("/icon.svg", asset!("icon.svg", "image/svg+xml"))
        .route("/licenses.txt", asset!("licenses.txt", "text/plain; charset=utf-8"))
        .route("/ws", get(viewer::upgrade))
        .route("/mcp", mcp::route(&web))
        .route("/api/put", post(put))
        .route("/api/get", post(fetch))
        .route("/api/log/file", get(log_file))
        .route("/api/openapi.json", get(async || answer(&openapi::document())))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || Code::NotFound.error("There is no such route; see /api/openapi.json."))
        .layer(middleware::from_fn_with_state(web.clone(), guard::guard))
        .with_state(web)
}

impl Web {
    pub(super) fn service(&self, role: Role, name: &str) -> Local {
        Local { registry: self.registry.clone(), caller: self.registry.caller(role, name, Some(self.port)) }
    }

    /// Programs that give the same `Uartist-Caller`, or none, share one place in the output.
    fn service_for(&self, headers: &HeaderMap) -> Local {
        self.service(Role::Http, caller_name(headers).unwrap_or("http"))
    }

    /// The page's own files travel over HTTP, and a takeover must let them pass.
    fn service_for_file(&self, headers: &HeaderMap) -> Local {
        if headers.contains_key("uartist-person") {
            self.service(Role::Person, "person")
        } else {
            self.service_for(headers)
        }
    }
}

fn query_of(uri: &Uri) -> Result<Value> {
    let query =
        Query::<HashMap<String, String>>::try_from_uri(uri).map_err(|cause| Error::invalid(cause.body_text()))?;
    Ok(json!(query.0))
}

/// Arguments may come in the query, the body, or both.
async fn operate(web: Arc<Web>, operation: &'static Operation, request: Request) -> Result<Response> {
    let (service, mut arguments) = (web.service_for(request.headers()), query_of(request.uri())?);
    let most = if operation.family == Family::Bytes { LARGEST_BYTES_BODY } else { LARGEST_BODY };
    let Value::Object(fields) = body::parse(&body_of(request, most).await?)? else {
        return Err(Error::invalid("The body must be a JSON object."));
    };
    fields.into_iter().for_each(|(name, value)| arguments[name] = value);
    Ok(answer(&service.call(operation.name, arguments, Cancel::default()).await))
}

async fn put(State(web): State<Arc<Web>>, request: Request) -> Result<Response> {
    let (service, mut arguments) = (web.service_for_file(request.headers()), query_of(request.uri())?);
    arguments["direction"] = "put".into();
    arguments["data"] = base64::engine::general_purpose::STANDARD.encode(body_of(request, LARGEST_FILE).await?).into();
    Ok(answer(&service.call("transfer", arguments, Cancel::default()).await))
}

async fn fetch(State(web): State<Arc<Web>>, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let mut arguments = query_of(&uri)?;
    arguments["direction"] = "get".into();
    end_if_given_up().await;
    let result = web.service_for_file(&headers).call("transfer", arguments, Cancel::default()).await;
    let result = match from_json(result) {
        Ok(result) => result,
        // Never a 200, or `curl -f -o` would save the error as the file.
        Err(error) => {
            let mut response = error.into_response();
            if response.status().is_success() {
                *response.status_mut() = StatusCode::BAD_GATEWAY;
            }
            return Ok(response);
        }
    };
    let kind = if result["is_archive"] == true { "application/x-tar" } else { "application/octet-stream" };
    let headers = [("content-type", kind.to_owned()), ("uartist-verified", result["verified"].to_string())];
    let file = base64::engine::general_purpose::STANDARD.decode(result["data"].as_str().unwrap_or_default());
    Ok((headers, file.map_err(Error::of_panic)?).into_response())
}

async fn log_file(State(web): State<Arc<Web>>, Extension(rights): Extension<Rights>, uri: Uri) -> Result<Response> {
    let (query, shown) = (query_of(&uri)?, web.registry.shown_on(web.port));
    let entry =
        shown.iter().find(|entry| query["port"].is_null() && shown.len() == 1 || query["port"] == entry.port.name);
    let of_closed = || {
        let name = query["port"].as_str().filter(|_| rights == Rights::Full)?;
        let caller = web.service(Role::Http, "http").caller;
        let logged = web.registry.last_log_of(&caller, Some(name))?;
        web.registry.named(&caller, name).is_err().then_some(logged.folder)
    };
    let Some(folder) = entry.and_then(|entry| entry.port.log_folder()).or_else(of_closed) else {
        return Err(Code::NotConnected.error("Give the `port` of a console on this page."));
    };
    let day = match query["day"].as_str() {
        Some(day) => day.parse().map_err(|_| Error::invalid("`day` must be a date such as 2027-01-04."))?,
        None => jiff::ZonedDateTime::now().date(),
    };
    if let Some(entry) = entry {
        entry.port.flush_log().await;
    }
    let path = reader::file_of(&folder, day);
    let file = tokio::fs::File::open(&path)
        .await
        .map_err(|_| Code::NotFound.error(format!("Nothing was logged on {day}.")))?;
    let attachment = format!("attachment; filename=\"{}\"", path.file_name().unwrap_or_default().display());
    let headers =
        [(header::CONTENT_TYPE, "text/plain; charset=utf-8".to_owned()), (header::CONTENT_DISPOSITION, attachment)];
    Ok((headers, Body::from_stream(tokio_util::io::ReaderStream::with_capacity(file, 64 * 1024))).into_response())
}
