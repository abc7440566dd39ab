//! `uartist share`: serves a port to other programs until it is told to end, or while a command runs.

use std::ffi::OsString;

use serde_json::{Value, json};

use super::commands::run_program;
use super::standalone::leave;
use super::{Cli, printable, told_to_end};
use crate::base::error::{Code, Result};

pub async fn run(cli: &Cli<'_>, command: &[OsString]) -> Result<i32> {
    // Ctrl+C reaches the command too. Listening for it keeps us alive to tell how that has ended.
    let ended = told_to_end();
    cli.connect().await?;
    let line = command.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let shared = cli.call_on_port("share", json!({ "command": Some(line).filter(|line| !line.is_empty()) })).await?;
    if let Some(warning) = shared["warning"].as_str() {
        eprintln!("uartist: {}", printable(warning));
    }
    let result = if command.is_empty() {
        print_places(cli, &shared);
        tokio::select! {
            () = ended => Ok(0),
            () = cli.client.hub_gone() => return Err(Code::Hub.error("The hub has stopped.")),
        }
    } else {
        let code = run_command(command, &shared).await;
        cli.call_on_port("await_last_bytes", json!({})).await.and(code)
    };
    leave(cli).await?;
    result
}

fn print_places(cli: &Cli<'_>, shared: &Value) {
    cli.print(shared, || {
        let lines = [("URL", "shared_url"), ("Path", "shared_path")].into_iter();
        let lines = lines.filter_map(|(label, field)| Some(format!("{label:<6}{}\n", shared[field].as_str()?)));
        lines.chain(["Ctrl+C ends this.".into()]).collect()
    });
}

async fn run_command(command: &[OsString], shared: &Value) -> Result<i32> {
    let url = shared["shared_url"].as_str();
    // Windows has no pseudo-terminal, and most of its programs that take a port take a URL too.
    let places = [("{port}", shared["shared_path"].as_str().or(url)), ("{url}", url)];
    let fill = |word: &OsString| -> Result<OsString> {
        let Some(mut text) = word.to_str().map(String::from) else { return Ok(word.clone()) };
        for (name, place) in places.iter().filter(|(name, _)| word.to_string_lossy().contains(name)) {
            let missing = || Code::Unsupported.error(format!("There is no {name} here, so the command was not run."));
            text = text.replace(name, place.ok_or_else(missing)?);
        }
        Ok(text.into())
    };
    run_program(&command.iter().map(fill).collect::<Result<Vec<_>>>()?).await
}
