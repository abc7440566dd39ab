//! Lets a request in or not. This is a root shell on someone's device, so it stands before every route.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

use super::{Web, refusal_page};
use crate::base::error::{Code, Result};
use crate::host::peer::Peer;

/// xterm.js sets styles from script, hence `unsafe-inline` for those alone.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];
const OPEN_TO_VIEWERS: [&str; 7] =
    ["/view", "/app.js", "/app.css", "/icon.svg", "/licenses.txt", "/ws", "/api/log/file"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rights {
    Watch,
    Full,
}

pub async fn guard(State(web): State<Arc<Web>>, request: Request, next: Next) -> Response {
    let is_for_person = refusal_page::is_wanted(&request);
    let mut response = match admit(&web, request, next).await {
        Ok(response) => response,
        Err(error) if is_for_person => refusal_page::of(error),
        Err(error) => error.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

async fn admit(web: &Web, mut request: Request, next: Next) -> Result<Response> {
    let is_local_name = check_source(web, request.headers())?;
    let path = request.uri().path();
    let in_url =
        Query::<HashMap<String, String>>::try_from_uri(request.uri()).ok().and_then(|mut query| query.remove("token"));
    if let Some(token) = in_url.filter(|_| request.method() == Method::GET && matches!(path, "/" | "/view")) {
        return trade_for_cookie(web, &token, text(request.headers(), "x-forwarded-proto") == Some("https"));
    }
    let bearer =
        text(request.headers(), "authorization").and_then(|value| value.split_once(' ')).map(|(_, token)| token.trim());
    let mut rights = match bearer {
        Some(token) => Some(rights_of(web, token).ok_or_else(wrong_token)?),
        None => cookies(request.headers()).filter_map(|token| rights_of(web, token)).max(),
    };
    // A proxy connects from loopback, perhaps as this user, on behalf of anyone.
    let is_proxied =
        !is_local_name || ["forwarded", "x-forwarded-for"].iter().any(|name| request.headers().contains_key(*name));
    let peer = request
        .extensions()
        .get::<Arc<Peer>>()
        .filter(|_| bearer.is_none() && !is_proxied && !web.registry.needs_token(web.access));
    if let Some(peer) = peer.filter(|_| rights != Some(Rights::Full)).cloned() {
        rights = if peer.is_this_user().await { Some(Rights::Full) } else { rights };
    }
    let rights = rights.ok_or_else(|| {
        Code::Unauthorized
            .error("A token is needed. Use the link from `uartist open`, or send \"Authorization: Bearer TOKEN\".")
    })?;
    if rights == Rights::Watch && !OPEN_TO_VIEWERS.contains(&request.uri().path()) {
        return Err(Code::Forbidden.error("This link is read-only. Its page is /view."));
    }
    request.extensions_mut().insert(rights);
    Ok(next.run(request).await)
}

/// Refuses what another site's page made a browser send. Returns whether the Host is a loopback name.
fn check_source(web: &Web, headers: &HeaderMap) -> Result<bool> {
    let host = text(headers, "host").unwrap_or_default();
    let authority = host.parse::<Authority>().ok().filter(|_| !host.contains('@'));
    let name = authority.as_ref().map_or("", Authority::host).to_lowercase();
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    // Any port: an SSH tunnel may well use another.
    let is_local = name == "localhost" || address.is_some_and(|address| address.is_loopback());
    let is_this_computer =
        || address.is_some() || gethostname::gethostname().eq_ignore_ascii_case(name.trim_end_matches(".local"));
    let is_listed = || {
        web.registry
            .config()
            .is_ok_and(|config| config.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(&name)))
    };
    if !(is_local || web.access.is_beyond_loopback() && is_this_computer() || is_listed()) {
        return Err(Code::Forbidden
            .error("The Host is not this computer's. A proxy's name goes in `allowed_hosts` in config.toml."));
    }
    let origin =
        text(headers, "origin").map(|origin| origin.strip_prefix("http://").or(origin.strip_prefix("https://")));
    let is_embedded = text(headers, "sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none")
        && text(headers, "sec-fetch-dest") != Some("document");
    if is_embedded || origin.is_some_and(|origin| !origin.is_some_and(|origin| origin.eq_ignore_ascii_case(host))) {
        return Err(Code::Forbidden.error("The request's Origin is another site."));
    }
    Ok(is_local)
}

fn rights_of(web: &Web, token: &str) -> Option<Rights> {
    let is = |known: &str| bool::from(known.as_bytes().ct_eq(token.as_bytes()));
    if is(&web.registry.token) { Some(Rights::Full) } else { is(&web.registry.viewer_token()).then_some(Rights::Watch) }
}

fn wrong_token() -> crate::base::error::Error {
    Code::Unauthorized.error("That token is not this hub's.")
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let pairs = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(';'));
    pairs.filter_map(|pair| pair.trim().strip_prefix("uartist_")?.split_once('=')).map(|(_, token)| token)
}

/// The redirect takes the token out of the address bar and the history.
fn trade_for_cookie(web: &Web, token: &str, is_secure: bool) -> Result<Response> {
    let (name, page) =
        if rights_of(web, token).ok_or_else(wrong_token)? == Rights::Full { ("full", "/") } else { ("watch", "/view") };
    // Lax, because the link is followed from elsewhere; the Origin check stands against other sites.
    let cookie = format!(
        "uartist_{name}_{}={token}; Path=/; HttpOnly; SameSite=Lax{}",
        web.port,
        if is_secure { "; Secure" } else { "" }
    );
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(page)).into_response())
}
