//! The commands that make a few calls and print the result.

use std::ffi::OsString;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::arguments::TransferOptions;
use super::{Cli, items, printable, say, text, told_to_end};
use crate::base::error::{Code, Error, Result};
use crate::ops::NO_EXIT_CODE;

pub async fn list(cli: &Cli<'_>) -> Result<i32> {
    let result = cli.call("serial_list_ports", json!({})).await?;
    if let Some(warning) = result["warning"].as_str().filter(|_| !cli.is_json) {
        eprintln!("uartist: {}", printable(warning));
    }
    let describe = |port: &Value| {
        let usb = ["vid", "pid", "serial_number"]
            .iter()
            .filter_map(|field| port[field].as_str())
            .collect::<Vec<_>>()
            .join(":");
        let holders = items(&port["open_by"]).map(text).collect::<Vec<_>>().join(", ");
        let holders = if holders.is_empty() { holders } else { format!("(open by {holders})") };
        let details = [text(&port["description"]), &usb, &holders].into_iter().filter(|part| !part.is_empty());
        format!("{:<16} {}", text(&port["port"]), details.collect::<Vec<_>>().join("  "))
    };
    cli.print(&result, || match items(&result["ports"]).map(describe).collect::<Vec<_>>() {
        ports if ports.is_empty() => "No serial ports were found. `uartist --port demo` runs a simulated board.".into(),
        ports => ports.join("\n"),
    });
    Ok(0)
}

/// The device's output, and on standard error what came beside it. An error itself is left to the caller.
fn print_output(cli: &Cli<'_>, result: &Result<Value>) {
    let fields = match result {
        Ok(result) if cli.is_json => return say(result),
        Err(_) if cli.is_json => return,
        Ok(result) => result.clone(),
        Err(error) => json!(error.fields),
    };
    if !text(&fields["output"]).is_empty() {
        say(text(&fields["output"]));
    }
    for note in [&fields["logs"], &fields["uncertain"], &fields["warning"]].into_iter().filter_map(Value::as_str) {
        eprintln!("{note}");
    }
    for alert in items(&fields["alerts"]) {
        eprintln!("{}", text(&alert["line"]));
        for frame in items(&alert["backtrace"]) {
            eprintln!("    {}", printable(text(frame)));
        }
    }
}

pub async fn send(cli: &Cli<'_>, command: &str, timeout: f64) -> Result<i32> {
    cli.connect().await?;
    let was_logged_out =
        matches!(text(&cli.call_on_port("serial_status", json!({})).await?["state"]), "login" | "password");
    let arguments = json!({ "command": command, "timeout": timeout, "exit_code": true, "max_output": 16 << 20 });
    let result = cli.call_on_port("serial_send", arguments).await;
    print_output(cli, &result);
    let result = result?;
    // A script must not take a command that is still asking, or whose end is in doubt, for one that worked.
    let has_ended = result["state"] == "prompt" || result["state"] == "login" && !was_logged_out;
    let lacks_code =
        result["uncertain"].is_string() || result["person_typed"] == true || result["warning"] == NO_EXIT_CODE;
    match result["exit_code"].as_i64() {
        _ if !has_ended => eprintln!("uartist: the command has not ended; the state is {}.", text(&result["state"])),
        Some(code) => return Ok(code.min(255) as i32),
        None if lacks_code => eprintln!("uartist: the command's exit code is not known."),
        None => return Ok(0),
    }
    Ok(super::EXIT_OUR_FAILURE)
}

pub async fn status(cli: &Cli<'_>) -> Result<()> {
    let result = match crate::hub::presence::running(cli.home) {
        Some(_) => cli.call_on_port("serial_status", json!({})).await?,
        None => json!({ "status": "ok", "connected": false }),
    };
    let mut ports = Vec::from_iter(result.get("port").map(|_| result.clone()));
    for port in items(&result["open_ports"]).filter(|_| cli.connection.port.is_none()) {
        ports.push(cli.call("serial_status", json!({ "port": port })).await?);
    }
    let describe = |port: &Value| {
        let shown = |value: &Value| match value {
            Value::Array(all) => all.iter().map(text).collect::<Vec<_>>().join(", "),
            _ => value.as_str().map_or_else(|| value.to_string(), Into::into),
        };
        let fields = port
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !["status", "connected"].contains(&name.as_str()));
        fields.map(|(name, value)| format!("{name:<10} {}", shown(value))).collect::<Vec<_>>().join("\n")
    };
    cli.print(&result, || {
        if ports.is_empty() {
            "Not connected.".into()
        } else {
            ports.iter().map(describe).collect::<Vec<_>>().join("\n\n")
        }
    });
    Ok(())
}

pub fn port_of(web_url: &str) -> Option<u16> {
    web_url.rsplit(':').next()?.parse().ok()
}

pub async fn open(cli: &Cli<'_>, only_print: bool, read_only: bool) -> Result<()> {
    cli.connect().await?;
    let shown_on = cli.call_on_port("serial_status", json!({})).await?["web_url"].as_str().and_then(port_of);
    let web_port = cli.connection.web_port.filter(|&port| port != 0 || shown_on.is_none()).or(shown_on);
    let links = cli.call("serve", json!({ "web_port": web_port, "port": cli.connection.port })).await?;
    let url = text(&links[if read_only { "read_only_url" } else { "url" }]);
    cli.print(&json!({ "status": "ok", "web_url": url }), || url.into());
    if !only_print && let Err(cause) = open::that_detached(url) {
        eprintln!("uartist: no browser could be started ({cause}); open the link yourself.");
    }
    Ok(())
}

pub async fn transfer(
    cli: &Cli<'_>,
    direction: &str,
    local: &str,
    remote: Option<String>,
    options: &TransferOptions,
) -> Result<()> {
    cli.connect().await?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}")
        .expect("a valid template");
    let bar = if cli.is_json { ProgressBar::hidden() } else { ProgressBar::no_length().with_style(style) };
    let showing = async {
        while let Ok(status) = cli.call("serial_status", json!({ "port": cli.connection.port })).await {
            status["transfer"]["total"].as_u64().into_iter().for_each(|total| bar.set_length(total));
            status["transfer"]["bytes"].as_u64().into_iter().for_each(|bytes| bar.set_position(bytes));
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        std::future::pending().await
    };
    let arguments = json!({ "direction": direction, "local": local, "remote": remote, "protocol": options.protocol, "size": options.size, "mode": options.mode, "baudrate": options.baudrate, "exclude": options.exclude });
    let result = tokio::select! {
        result = cli.call_on_port("serial_transfer", arguments) => result,
        never = showing => never,
    };
    bar.finish_and_clear();
    let result = result?;
    let verdict = if result["verified"] == true { "verified" } else { "NOT verified: the device gave no checksum" };
    let how = if result["unchanged"] == true {
        "that the board had already".into()
    } else {
        format!("by {}", text(&result["protocol"]))
    };
    let size = crate::bytes_in_words(result["bytes"].as_u64().unwrap_or_default() as usize);
    cli.print(&result, || format!("{size} {how}, {verdict}"));
    if let Some(warning) = result["warning"].as_str() {
        eprintln!("uartist: {}", printable(warning));
    }
    Ok(())
}

pub async fn release(cli: &Cli<'_>, command: &[OsString], wait_for: Option<String>, timeout: f64) -> Result<i32> {
    let control = |action| cli.call("serial_control", json!({ "port": cli.connection.port, "action": action }));
    if wait_for.is_some() {
        cli.connect().await?;
    }
    // Ctrl+C reaches the command too. Listening for it keeps us alive to take the port back.
    let _outlives_ctrl_c = told_to_end();
    let was_open = match control("release").await {
        Err(error) if error.code == Code::NotConnected && wait_for.is_none() => false,
        released => released.map(|_| true)?,
    };
    let code = run_program(command).await;
    if wait_for.is_some() && matches!(code, Ok(0)) {
        let arguments = json!({ "action": "resume", "wait_for": wait_for, "timeout": timeout, "on_crash": "stop", "max_output": 16 << 20 });
        let result = cli.call_on_port("serial_control", arguments).await;
        // A wrong argument is refused before the port is taken back.
        if result.as_ref().is_err_and(|error| error.fields.get("matched").is_none()) {
            let _ = control("resume").await;
        }
        print_output(cli, &result);
        return result.map(|_| 0);
    }
    if was_open && let Err(error) = control("resume").await {
        eprintln!("uartist: {}", printable(&error.message));
    }
    code
}

/// Returns its exit code, or 1 if a signal has ended it.
pub async fn run_program(command: &[OsString]) -> Result<i32> {
    let status = tokio::process::Command::new(&command[0]).args(&command[1..]).status().await;
    let status = status.map_err(|cause| Error::io(format_args!("run {}", command[0].display()), &cause))?;
    Ok(status.code().unwrap_or(1))
}
