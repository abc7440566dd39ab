//! The operations as MCP tools. The same server runs on stdio and over HTTP.

pub mod stdio;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::base::json_text;
use crate::ops::catalog::{self, Effect, Family, Operation};
use crate::ops::{Cancel, Service};

/// Clients that restart their timeout on progress then never give up on a long wait.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

type Context = RequestContext<RoleServer>;
type ServiceFor = dyn Fn(&Context) -> Option<Arc<dyn Service>> + Send + Sync;

#[derive(Clone)]
pub struct Server {
    /// Whose operations a request is for.
    pub service: Arc<ServiceFor>,
    /// Both, if none.
    pub family: Option<Family>,
    /// The client has gone. Its calls are then abandoned, which is not the same as cancelled.
    pub client_gone: CancellationToken,
}

impl Server {
    fn operations(&self) -> impl Iterator<Item = &'static Operation> {
        catalog::public().filter(|operation| self.family.is_none_or(|family| family == operation.family))
    }
}

/// Limits are enforced and documented, but would only fill a model's context. Nested schemas repeat
/// what another tool's has explained.
fn for_a_model(schema: &mut Value, is_nested: bool) {
    let Some(object) = schema.as_object_mut() else { return };
    object.retain(|key, _| {
        !(matches!(key.as_str(), "minimum" | "maximum" | "maxLength" | "maxItems") || is_nested && key == "description")
    });
    object.get_mut("items").into_iter().for_each(|items| for_a_model(items, true));
    for property in
        object.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        for_a_model(property, is_nested);
    }
}

fn tool(operation: &Operation) -> Tool {
    let mut schema = operation.schema().clone();
    for_a_model(&mut schema, false);
    let tool = Tool::new(operation.name, operation.description, schema.as_object().cloned().unwrap_or_default());
    tool.with_annotations(match operation.effect {
        Effect::Looks | Effect::Reads => ToolAnnotations::new().read_only(true),
        Effect::Closes => ToolAnnotations::new().destructive(false).open_world(false),
        Effect::Acts => ToolAnnotations::new().destructive(true),
    })
}

async fn report_progress(context: &Context) {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    for seconds in 1u32.. {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let progress = ProgressNotificationParam::new(token.clone(), seconds.into())
            .with_message(format!("Waiting for the device: {seconds} s"));
        let _ = context.peer.notify_progress(progress).await;
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")));
        if self.family == Some(Family::Bytes) { config } else { config.with_instructions(catalog::INSTRUCTIONS) }
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.operations().map(tool).collect()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("There is no tool \"{}\".", request.name), None);
        let operation = self.operations().find(|operation| operation.name == request.name).ok_or_else(unknown)?;
        let service =
            (self.service)(&context).ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))?;
        let mut arguments = request.arguments.unwrap_or_default();
        // Gemini CLI's note to its own scheduler.
        arguments.shift_remove("wait_for_previous");
        let cancel = Cancel::default();
        let forward_cancellation = async {
            context.ct.cancelled().await;
            if !self.client_gone.is_cancelled() {
                cancel.token.cancel();
            }
            std::future::pending().await
        };
        let result = tokio::select! {
            biased;
            result = service.call(operation.name, arguments.into(), cancel.clone()) => result,
            () = forward_cancellation => Value::Null,
            () = report_progress(&context) => Value::Null,
        };
        // As in the package that they replace, the byte tools' errors are ordinary results.
        let is_error = operation.family == Family::Console && result["status"] == "error";
        let mut answer = CallToolResult::success(vec![ContentBlock::text(json_text::of(&result))]);
        answer.structured_content = Some(if result.is_array() { json!({ "result": result }) } else { result });
        answer.is_error = Some(is_error);
        Ok(answer.into())
    }
}
