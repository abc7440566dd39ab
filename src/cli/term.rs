//! `uartist term`: the console in this terminal, as one more person at it.

use std::io::IsTerminal;

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

use super::{Cli, printable, text, told_to_end};
use crate::base::error::{Code, Error, Result, from_json};
use crate::ops::Cancel;

const LEAVE: u8 = 0x1D;
/// Undoes what a full-screen program on the device may have left switched on.
const RESTORE: &str = "\x1b[?1l\x1b[?2004l\x1b[?25h\x1b[?7h\x1b[4l\x1b[0m\r\n";

pub async fn run(cli: &Cli<'_>) -> Result<()> {
    if !std::io::stdin().is_terminal() {
        return Err(Error::invalid("`uartist term` needs a terminal. A script can use `uartist send`."));
    }
    cli.connect().await?;
    cli.call_on_port("serial_screen", json!({})).await?;
    let port = cli.call_on_port("serial_status", json!({})).await?["port"].take();
    eprintln!("Attached to {}. Ctrl+] leaves.", printable(text(&port)));
    enable_raw_mode().map_err(|cause| Error::io("put the terminal in raw mode", &cause))?;
    #[cfg(windows)]
    pass_special_keys();
    let ended = tokio::select! {
        ended = draw(cli, &port) => ended,
        ended = forward_keys(cli, &port) => ended,
        () = told_to_end() => Ok(()),
    };
    eprint!("{RESTORE}");
    let _ = disable_raw_mode();
    ended
}

/// Without this a Windows console keeps the arrow keys to itself, and shows sequences as text.
#[cfg(windows)]
fn pass_special_keys() {
    use windows_sys::Win32::System::Console::{
        ENABLE_VIRTUAL_TERMINAL_INPUT, GetConsoleMode, GetStdHandle, STD_INPUT_HANDLE, SetConsoleMode,
    };
    crossterm::ansi_support::supports_ansi();
    let mut mode = 0;
    // SAFETY: the calls take any handle, and `mode` outlives them.
    unsafe {
        let input = GetStdHandle(STD_INPUT_HANDLE);
        GetConsoleMode(input, &mut mode);
        SetConsoleMode(input, mode | ENABLE_VIRTUAL_TERMINAL_INPUT);
    }
}

async fn draw(cli: &Cli<'_>, port: &Value) -> Result<()> {
    let (mut output, mut from) = (tokio::io::stdout(), Value::Null);
    loop {
        let mut drawing = cli.call("follow", json!({ "port": port, "from": from })).await?;
        let written = output.write_all(text(&drawing["text"]).as_bytes()).await.and(output.flush().await);
        written.map_err(|cause| Error::io("write to the terminal", &cause))?;
        from = drawing["next"].take();
    }
}

async fn forward_keys(cli: &Cli<'_>, port: &Value) -> Result<()> {
    let (typed, mut strokes) = mpsc::unbounded_channel();
    let send = async {
        while let Some(Stroke { text, is_paste, cancel }) = strokes.recv().await {
            if cancel.token.is_cancelled() {
                continue;
            }
            let arguments = json!({ "port": port, "text": text, "paste": is_paste });
            if let Err(error) = from_json(cli.call_with("keys", arguments, cancel).await)
                && error.code != Code::Cancelled
            {
                eprint!("\r\nuartist: {}\r\n", printable(&error.message));
            }
        }
    };
    tokio::join!(read_keys(typed), send).0
}

struct Stroke {
    text: String,
    is_paste: bool,
    cancel: Cancel,
}

/// Goes on beside a paste, which may wait long for a prompt. Ctrl+C and leaving end that, and the keys behind it.
async fn read_keys(typed: mpsc::UnboundedSender<Stroke>) -> Result<()> {
    let (mut input, mut buffer) = (tokio::io::stdin(), [0; 4096]);
    let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
    let mut since_paste: Option<Cancel> = None;
    loop {
        let count = input.read(&mut buffer).await.map_err(|cause| Error::io("read the terminal", &cause))?;
        let leaves_at = buffer[..count].iter().position(|&key| key == LEAVE);
        let (mut text, is_paste) = (String::with_capacity(count * 3 + 4), count > 16);
        let _ = decoder.decode_to_string(&buffer[..leaves_at.unwrap_or(count)], &mut text, false);
        if let Some(paste) = since_paste.take_if(|_| matches!(buffer[..count], [0x03 | LEAVE])) {
            paste.token.cancel();
        }
        if is_paste {
            since_paste.get_or_insert_default();
        }
        let _ = typed.send(Stroke { text, is_paste, cancel: since_paste.clone().unwrap_or_default() });
        if count == 0 || leaves_at.is_some() {
            return Ok(());
        }
    }
}
