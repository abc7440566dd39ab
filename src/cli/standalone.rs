//! `uartist --port P`: holds a port, or the page alone, until it is told to end.

use serde_json::{Value, json};

use super::arguments::Standalone;
use super::{Cli, commands, items, printable, text, told_to_end};
use crate::base::error::{Code, Error, Result};

pub async fn run(cli: &Cli<'_>, options: &Standalone) -> Result<i32> {
    let ended = told_to_end();
    tokio::select! {
        held = hold(cli, options) => return held.map(|()| 0),
        () = ended => {}
    }
    // The hub would notice us leave, but whoever stopped us may want the port the moment we have.
    leave(cli).await.map(|()| 0)
}

/// Lets go of every port, and says what was lost or could not be given back.
pub async fn leave(cli: &Cli<'_>) -> Result<()> {
    for warning in items(&cli.call("leave", json!({})).await?["warnings"]) {
        eprintln!("uartist: {}", printable(text(warning)));
    }
    Ok(())
}

async fn hold(cli: &Cli<'_>, options: &Standalone) -> Result<()> {
    let access = |mut arguments: Value| {
        (arguments["bind"], arguments["require_token"]) = (json!(options.bind), options.require_token.into());
        arguments
    };
    let mut connected = json!({ "status": "ok" });
    if cli.connection.port.is_some() {
        let mut arguments = access(cli.connect_arguments());
        arguments["log_dir"] = json!(
            std::path::absolute(options.log_dir.as_deref().unwrap_or("logs".as_ref()))
                .map_err(|cause| Error::io("find --log-dir", &cause))?
                .to_string_lossy()
        );
        connected = match cli.call("connect_here", arguments).await {
            // The port is open, and the page is where a person can put this right.
            Err(error) if error.fields.contains_key("web_url") && error.code != Code::Cancelled => {
                eprintln!("uartist: {}", printable(&error.message));
                json!(error.fields)
            }
            connected => connected?,
        };
    }
    if let Some(warning) = connected["warning"].as_str() {
        eprintln!("uartist: {}", printable(warning));
    }
    let web_port = commands::port_of(text(&connected["web_url"])).or(cli.connection.web_port);
    connected["web_url"] = cli.call("serve", access(json!({ "web_port": web_port }))).await?["url"].take();
    cli.print(&connected, || {
        let lines = [
            ("Port", "port"),
            ("Terminal", "web_url"),
            ("Log", "log_file"),
            ("Shared", "shared_url"),
            ("", "shared_path"),
        ]
        .into_iter();
        let lines = lines.filter_map(|(label, field)| Some(format!("{label:<9}{}\n", connected[field].as_str()?)));
        lines.chain(["Ctrl+C ends this.".into()]).collect()
    });
    if cli.connection.port.is_some() && !cli.is_json {
        super::log::follow(cli, json!({ "lines": 1 }), &Default::default()).await?;
    }
    cli.client.hub_gone().await;
    eprintln!("uartist: the hub has stopped.");
    Ok(())
}
