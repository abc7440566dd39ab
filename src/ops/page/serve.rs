//! Serves the page, with or without a port, and gives links that carry a token where one is needed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::ops::Call;
use crate::registry::web_port::{Access, DEFAULT_WEB_PORT};

#[derive(Deserialize, JsonSchema)]
pub struct Serve {
    /// Without one, any page that is being served will do.
    web_port: Option<u16>,
    #[serde(flatten)]
    access: Access,
    /// The port that the page is to show.
    port: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Links {
    url: String,
    read_only_url: String,
}

pub async fn serve(call: Call, request: Serve) -> Result<Links> {
    let Call { registry, caller, .. } = call;
    let web_port = match registry.web_ports().into_iter().next() {
        Some(present) if request.web_port.is_none() && !caller.role.owns_web_port() => present,
        _ => registry.web_port(request.web_port.unwrap_or(DEFAULT_WEB_PORT), request.access)?,
    };
    let base = web_port.base_url();
    registry.config()?;
    let url =
        if registry.needs_token(web_port.access) { format!("{base}/?token={}", registry.token) } else { base.clone() };
    // Only where there is a choice, since scripts add routes to a plain link.
    let tab = match request.port {
        Some(port) if registry.shown_on(web_port.port).len() > 1 => {
            fragment(&registry.named(&caller, &port)?.port.name)
        }
        _ => String::new(),
    };
    if caller.role.owns_web_port() {
        registry.hold(caller.id, web_port)
    } else {
        registry.pin(web_port)
    }
    Ok(Links { url: url + &tab, read_only_url: format!("{base}/view?token={}{tab}", registry.viewer_token()) })
}

fn fragment(port: &str) -> String {
    let escaped = |byte: u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'/' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("#{}", port.bytes().map(escaped).collect::<String>())
}
