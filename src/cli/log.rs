//! `uartist log`, and the log that a foreground run prints.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::arguments::LogOptions;
use super::{Cli, items, printable, text, told_to_end};
use crate::base::error::{Code, Result};
use crate::log::reader::{EVENT_MARK, LogLine};
use crate::sift::filter::{Filter, SEPARATOR, Selection};

pub async fn run(cli: &Cli<'_>, options: &LogOptions) -> Result<()> {
    let LogOptions { lines, grep, exclude, context, summary, .. } = options;
    let request = json!({ "lines": lines, "grep": grep, "exclude": exclude, "context": context, "summary": summary });
    if options.follow {
        let filter = Filter::new(grep.as_deref(), exclude.as_deref(), *context)?;
        return tokio::select! {
            ended = search_and_follow(cli, request, &filter) => ended,
            () = told_to_end() => Ok(()),
        };
    }
    let result = cli.call_on_port("serial_log", request).await?;
    cli.print(&result, || match summary {
        true => describe_kinds(&result),
        false => items(&result["lines"]).map(text).collect::<Vec<_>>().join("\n"),
    });
    if let Some(warning) = result["warning"].as_str().filter(|_| !cli.is_json) {
        eprintln!("uartist: {}", printable(warning));
    }
    Ok(())
}

fn describe_kinds(result: &Value) -> String {
    let count = |value: &Value| value.as_u64().unwrap_or_default();
    let row =
        |kind: &Value| format!("{:>9}  {:<7}  {}", count(&kind["count"]), text(&kind["level"]), text(&kind["example"]));
    let mut rows: Vec<String> = items(&result["kinds"]).map(row).collect();
    if let hidden @ 1.. = count(&result["hidden"]) {
        let errors = count(&result["hidden_errors"]);
        rows.push(format!(
            "{hidden:>9}  lines are not listed. Errors that did not fit: {errors}. A larger -n lists more."
        ));
    }
    rows.join("\n")
}

async fn search_and_follow(cli: &Cli<'_>, mut search: Value, filter: &Filter) -> Result<()> {
    if filter.hides_nothing() {
        return follow(cli, json!({ "lines": search["lines"] }), filter).await;
    }
    let end = cli.call("log_page", json!({ "port": cli.connection.port, "lines": 0 })).await?["newer"].take();
    if search["lines"] != 0 {
        (search["port"], search["before"]) = (json!(cli.connection.port), end.clone());
        let found = cli.call("serial_log", search).await?;
        let lines = items(&found["lines"]).map(text).map(|line| (line != SEPARATOR).then(|| line.to_owned()));
        print(cli, lines).await;
    }
    follow(cli, later_than(end), filter).await
}

fn later_than(place: Value) -> Value {
    json!({ "after": place, "lines": 5000, "first": true, "wait": true })
}

/// Prints what `request` finds, and then each new line that the filter wants, until the port closes.
pub async fn follow(cli: &Cli<'_>, mut request: Value, filter: &Filter) -> Result<()> {
    cli.client.end_with_hub();
    let (mut selection, mut is_hub_silent) = (Selection::new(filter), false);
    loop {
        request["port"] = json!(cli.connection.port);
        let mut page = match cli.call("log_page", request.clone()).await {
            // The port is still open, so its lines come again when the hub goes on.
            Err(error) if error.code == Code::Hub && cli.client.has_hub().await => {
                if !is_hub_silent {
                    eprintln!("uartist: the hub does not answer. The log goes on when it does.");
                }
                is_hub_silent = true;
                continue;
            }
            Err(error) if request["wait"] == true && matches!(error.code, Code::NotConnected | Code::Hub) => {
                return Ok(());
            }
            page => page?,
        };
        is_hub_silent = false;
        let shown = items(&page["entries"]).map(as_in_file).flat_map(|line| {
            let verdict = filter.judge(|pattern| LogLine::without_place(&line).has(pattern));
            selection.offer(verdict, || line)
        });
        if !print(cli, shown).await {
            return Ok(());
        }
        request = later_than(page["newer"].take());
    }
}

fn as_in_file(entry: &Value) -> String {
    let (time, line) = (text(&entry["time"]), text(&entry["text"]));
    match entry["event"] == true {
        true => format!("{time}  {EVENT_MARK}{line}"),
        false if line.starts_with(EVENT_MARK) => format!("{time}  {line} "),
        false => format!("{time}  {line}"),
    }
}

/// Takes lines as in the file, and none for a separator. Returns whether anyone still reads them.
async fn print(cli: &Cli<'_>, lines: impl Iterator<Item = Option<String>>) -> bool {
    let spell = |line: Option<String>| match line.map(LogLine::without_place) {
        Some(line) if cli.is_json => {
            format!("{}\n", json!({ "time": line.time(), "text": line.text(), "event": line.event().is_some() }))
        }
        Some(line) => line.raw + "\n",
        None if cli.is_json => String::new(),
        None => format!("{SEPARATOR}\n"),
    };
    let (text, mut output) = (lines.map(spell).collect::<String>(), tokio::io::stdout());
    output.write_all(text.as_bytes()).await.is_ok() && output.flush().await.is_ok()
}
