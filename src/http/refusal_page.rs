//! What a browser shows in place of the page when it is not let in.

use axum::extract::Request;
use axum::http::{Method, header};
use axum::response::{Html, IntoResponse, Response};

use crate::base::error::{Code, Error};

const NEEDS_LINK: &str = "This link has no token, or one that is no longer valid. On the computer that runs uartist, \
                          run <code>uartist open --print</code>, and open the link that it prints.";

/// Whether a person has followed a link. Programs get the error as a result.
pub fn is_wanted(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    request.method() == Method::GET && matches!(request.uri().path(), "/" | "/view") && accepted.contains("text/html")
}

/// It stands alone, since the style sheet is refused too.
pub fn of(error: Error) -> Response {
    let (title, advice) = match error.code {
        Code::Unauthorized => ("This page needs its link", NEEDS_LINK.to_owned()),
        _ => ("This page is not open to you", error.message.replace('&', "&amp;").replace('<', "&lt;")),
    };
    let page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>uartist</title><body style='font: 16px/1.5 system-ui, sans-serif; \
         max-width: 34em; margin: 20vh auto 0; padding: 0 20px'><style>:root {{ color-scheme: light dark }}</style>\
         <h1 style='font-size: 22px'>{title}</h1><p>{advice}</p>"
    );
    (error.into_response().status(), Html(page)).into_response()
}
