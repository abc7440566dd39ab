//! `uartist call`: any tool of the catalog.

use serde_json::{Value, json};

use super::{Cli, items, say};
use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::ops::catalog::{self, Family};

pub async fn run(cli: &Cli<'_>, tool: &str, pairs: &[String]) -> Result<i32> {
    let operation = catalog::find_public(tool)?;
    let mut arguments = if operation.name == "serial_connect" { cli.connect_arguments() } else { json!({}) };
    if operation.schema()["properties"].get("port").is_some() {
        arguments["port"] = json!(cli.connection.port);
    }
    for (index, pair) in pairs.iter().enumerate() {
        // Without the word itself, which may be half of a password.
        let not_a_pair =
            || Error::invalid(format!("Argument {} is not NAME=VALUE. Quote a value that has spaces.", index + 1));
        let (name, value) = pair.split_once('=').ok_or_else(not_a_pair)?;
        arguments[name.trim_start_matches('-').replace('-', "_")] = value.into();
    }
    // Before the port is opened, which may reset the board.
    operation.check(arguments.clone(), &Config::load(&cli.home.config)?)?;
    let acts_on_open_port = !operation.is_read_only()
        && !matches!(operation.name, "serial_connect" | "serial_disconnect" | "open" | "close");
    if acts_on_open_port && cli.connection.port.is_some() && arguments["port"] == json!(cli.connection.port) {
        match open(cli, operation.family).await {
            // A board that is switched off may have no port.
            Err(error)
                if error.code == Code::NoSuchPort
                    && arguments["action"].as_str().is_some_and(|action| action.starts_with("power")) => {}
            opened => opened?,
        }
    }
    let result = cli.call_until_interrupted(operation.name, arguments).await?;
    say(&result);
    Ok(i32::from(items(&result).any(|step: &Value| step["status"] == "error")))
}

async fn open(cli: &Cli<'_>, family: Family) -> Result<()> {
    if family == Family::Console {
        return cli.connect().await;
    }
    cli.call_on_port("open", json!({ "baudrate": cli.connection.baud })).await.map(drop)
}
