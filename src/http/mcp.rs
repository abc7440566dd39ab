//! MCP over streamable HTTP.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::request::Parts;
use axum::routing::{MethodRouter, any};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use super::Web;
use super::request::{LARGEST_BYTES_BODY, body_of, caller_name};
use crate::base::arguments::check_value_count;
use crate::base::error::Error;
use crate::mcp::Server;
use crate::ops::{Role, Service};

pub fn route(web: &Arc<Web>) -> MethodRouter<Arc<Web>> {
    let closing = web.closing.clone();
    let web = web.clone();
    let server = Server {
        // By name, not by session: the newest revision has no sessions, and a client that comes
        // back under a new one must find the ports that it still holds.
        service: Arc::new(move |context| {
            let named = caller_name(&context.extensions.get::<Parts>()?.headers).map(str::to_owned);
            let name = named.or(context.client_info().map(|client| client.name)).unwrap_or("mcp".into());
            Some(Arc::new(web.service(Role::Http, &name)) as Arc<dyn Service>)
        }),
        family: None,
        client_gone: CancellationToken::new(),
    };
    // Sessions end a moment after the port does, so that the call which closed it is answered.
    let sessions_end = CancellationToken::new();
    let ending = sessions_end.clone();
    tokio::spawn(async move {
        closing.cancelled().await;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        ending.cancel();
    });
    // The guard has checked Host and Origin, by rules that know of `--bind`.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_cancellation_token(sessions_end)
        .with_max_request_body_bytes(LARGEST_BYTES_BODY);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(LocalSessionManager::default()), config);
    any(async move |request: Request| {
        let (parts, body) = request.into_parts();
        let body = body_of(Request::from_parts(parts.clone(), body), LARGEST_BYTES_BODY).await?;
        check_value_count(&body)?;
        Ok::<_, Error>(service.handle(Request::from_parts(parts, axum::body::Body::from(body))).await)
    })
}
