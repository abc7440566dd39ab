//! `uartist record` and `uartist replay`.

use std::io::{BufWriter, Write};
use std::path::Path;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{Cli, items, text, told_to_end};
use crate::base::error::{Code, Error, Result};
use crate::host::home::create_private_file;
use crate::journal::event::Outcome;
use crate::recording::{self, Replay, Replayed};
use crate::scenario::secrets::Secrets;

/// A day of `--follow` on a console stays under this.
const LARGEST_RECORDING: u64 = 1 << 30;

pub async fn record(cli: &Cli<'_>, path: &Path, follow: bool) -> Result<()> {
    let until = if follow { Some(told_to_end().boxed()) } else { None };
    let count = save(cli, cli.connection.port.as_deref(), path, &Secrets::default(), until).await?;
    cli.print(&json!({ "status": "ok", "file": path, "lines": count }), || {
        format!("Saved {count} lines to {}.", path.display())
    });
    Ok(())
}

/// Saves what has happened so far, and goes on `until` that resolves. Returns the number of lines.
pub async fn save(
    cli: &Cli<'_>,
    port: Option<&str>,
    path: &Path,
    secrets: &Secrets,
    mut until: Option<BoxFuture<'_, ()>>,
) -> Result<u64> {
    let unwritable = |cause| Error::io(format_args!("write {}", path.display()), &cause);
    // Before the file is made, so that a wrong port leaves an older recording as it was.
    let mut page = cli.call("recording", json!({ "port": port })).await?;
    let (mut file, mut count) = (BufWriter::new(create_private_file(path).map_err(unwritable)?), 0);
    writeln!(file, "{}", recording::first_line()).map_err(unwritable)?;
    loop {
        let mut lines: Vec<String> = items(&page["lines"]).map(|line| text(line).into()).collect();
        secrets.mask_recording(&mut lines);
        for line in lines {
            writeln!(file, "{line}").map_err(unwritable)?;
            count += 1;
        }
        file.flush().map_err(unwritable)?;
        let Some(ended) = &mut until else { break };
        let request = |wait: bool| json!({ "port": page["port"], "cursor": page["cursor"], "wait": wait });
        let next = tokio::select! {
            next = cli.call("recording", request(true)) => next,
            () = ended => {
                until = None;
                cli.call("recording", request(false)).await
            }
        };
        match next {
            Ok(next) => page = next,
            Err(error) if matches!(error.code, Code::NotConnected | Code::Hub) => break,
            Err(error) => return Err(error),
        }
    }
    writeln!(file, "{}", recording::last_line(count)).and_then(|()| file.flush()).map_err(unwritable)?;
    Ok(count as u64)
}

/// Returns the exit code.
pub fn replay(cli: &Cli<'_>, path: &Path) -> Result<i32> {
    let unreadable = |cause| Error::io(format_args!("read {}", path.display()), &cause);
    if path.metadata().map_err(unreadable)?.len() > LARGEST_RECORDING {
        return Err(Code::TooLarge.error(format!("{} is over the limit of {LARGEST_RECORDING} bytes.", path.display())));
    }
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let replayed = recording::replay(&encoding_rs::UTF_8.decode(&bytes).0);
    let Replay { results, unchecked } =
        replayed.map_err(|error| error.code.error(format!("{}: {error}", path.display())))?;
    let differing = results.iter().filter(|result| result.differs()).count();
    let fields = |result: &Replayed| {
        json!({ "at": result.at, "command": result.command, "result": result.outcome, "rule": result.ruling,
                "recorded": if result.differs() { json!(result.recorded) } else { Value::Null } })
    };
    let all: Vec<Value> = results.iter().map(fields).collect();
    cli.print(&json!({ "status": "ok", "results": all, "differing": differing, "unchecked": unchecked }), || {
        let mut text: String = results.iter().map(describe).collect();
        text.push_str(&format!("{} results, of which {differing} differ from the recording.", results.len()));
        if unchecked > 0 {
            text.push_str(&format!(" {unchecked} more were not checked, since their start is not in it."));
        }
        text
    });
    Ok(i32::from(differing > 0))
}

fn describe(result: &Replayed) -> String {
    let spell = |outcome: &Outcome| json!(outcome).to_string();
    let mut text =
        format!("{:.3}  {}\n    {}\n", result.at, result.command.replace('\n', " ⏎ "), spell(&result.outcome));
    match &result.ruling {
        Some(ruling) => text.push_str(&format!("    ended by {ruling}\n")),
        None => text.push_str("    not ended\n"),
    }
    if let Some(reason) = result.uncertain {
        text.push_str(&format!("    uncertain: {reason}\n"));
    }
    if result.differs() {
        text.push_str(&format!("    DIFFERS from the recorded {}\n", spell(&result.recorded)));
    }
    text
}
