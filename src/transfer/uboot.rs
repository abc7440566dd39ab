//! Transfers to and from memory in U-Boot.

use std::time::Duration;

use super::board::{self, RECEIPT, ask, brief, time_to_read};
use super::pieces::Pieces;
use super::uboot_rate::at_data_rate;
use super::xmodem::Receiver;
use super::{Done, Progress, Protocol, Request, failed, xmodem};
use crate::base::error::{Code, Error, Result};
use crate::console::State;
use crate::console::conversation::Wire;

const LOADS: usize = 3;

fn is_at_prompt(wire: &impl Wire) -> bool {
    wire.observer(|observer| observer.state() == State::Prompt)
}

async fn silently(wire: &mut impl Wire, command: &str) -> Result<()> {
    board::await_receipt(wire, &format!("{command}; echo {RECEIPT}"), Duration::ZERO).await
}

fn address(remote: &str) -> Result<u64> {
    u64::from_str_radix(remote.trim().to_lowercase().trim_start_matches("0x"), 16)
        .ok()
        .filter(|address| address.checked_add(super::LARGEST_FILE as u64).is_some())
        .ok_or_else(|| {
            Error::invalid(format!("In U-Boot `remote` is an address in hex, such as 0x40200000, not {remote:?}."))
        })
}

/// Whether memory holds `data`; none if this U-Boot has no `crc32`.
async fn holds(wire: &mut impl Wire, address: u64, data: &[u8]) -> Result<Option<bool>> {
    let expected = format!("==> {:08x}", crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(data));
    let agrees = |output: &str| output.trim_end().ends_with(&expected).then_some(true);
    let answer = ask(wire, &format!("crc32 {address:#x} {:#x}", data.len()), time_to_read(data.len()), agrees).await?;
    Ok(answer.map_or_else(|output| output.contains("==>").then_some(false), Some))
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    let address = address(request.remote)?;
    if data.is_empty() || request.protocol == Protocol::Shell || !request.is_transparent {
        return Err(
            Code::Unsupported.error("U-Boot takes a file that is not empty, by xmodem or ymodem, on a line of 8 bits.")
        );
    }
    let loading = async |wire: &mut _| load(wire, request, address, data, progress).await;
    let (done, warnings) = at_data_rate(wire, request, data.len(), loading).await?;
    Ok(Done { warnings, ..done })
}

async fn load(
    wire: &mut impl Wire,
    request: &Request<'_>,
    address: u64,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<Done> {
    let protocol = match request.protocol {
        Protocol::Auto if board::ask_twice(wire, "help loady", time_to_read(0)).await?.contains("Unknown") => {
            Protocol::Xmodem
        }
        Protocol::Auto => Protocol::Ymodem,
        chosen => chosen,
    };
    let header = (protocol == Protocol::Ymodem).then_some(request.header(request.name));
    let command = format!("{} {address:#x}", if header.is_some() { "loady" } else { "loadx" });
    // After a damaged header it hunts through the block for another, and gives up at three bytes that are CAN.
    for tries_left in (0..LOADS).rev() {
        match xmodem::send(wire, Receiver::Uboot(&command), header, data, progress).await {
            Err(error) if error.code == Code::TransferFailed && tries_left > 0 && is_at_prompt(wire) => {}
            sent => {
                sent?;
                break;
            }
        }
    }
    if protocol == Protocol::Xmodem {
        // It takes the file's own final 0x1A bytes for padding, and one or two of padding for the file's.
        let tail = data.iter().rev().take_while(|&&byte| byte == xmodem::PADDING).count();
        if tail > 0 {
            silently(wire, &format!("mw.b {:#x} 1a {tail:#x}", address + (data.len() - tail) as u64)).await?;
        }
        silently(wire, &format!("setenv filesize {:x}", data.len())).await?;
    }
    match holds(wire, address, data).await? {
        Some(false) => {
            Err(failed(format!("U-Boot's crc32 at {address:#x} differs from the file's. Do not use that memory.")))
        }
        agrees => Ok(Done::new(protocol, agrees.is_some())),
    }
}

/// U-Boot has no sender, so memory is read from `md`'s dump.
pub async fn get(wire: &mut impl Wire, request: &Request<'_>, progress: Progress<'_>) -> Result<(Vec<u8>, Done)> {
    let address = address(request.remote)?;
    if request.is_modem() {
        return Err(
            Code::Unsupported.error("U-Boot can't send by XMODEM or YMODEM. protocol=auto reads its memory with `md`.")
        );
    }
    let size = request.size.ok_or_else(|| Error::invalid("To get memory from U-Boot, give its `size` in bytes."))?;
    let dumping = async |wire: &mut _| dump(wire, address, size, progress).await;
    let ((data, verified), warnings) = at_data_rate(wire, request, size * 5, dumping).await?;
    Ok((data, Done { warnings, ..Done::new(Protocol::Shell, verified) }))
}

/// Also returns whether each piece's checksum has agreed.
async fn dump(wire: &mut impl Wire, address: u64, size: usize, progress: Progress<'_>) -> Result<(Vec<u8>, bool)> {
    let (mut data, mut pieces, mut verified) = (Vec::with_capacity(size), Pieces::from(4096), true);
    while data.len() < size {
        let (start, length) = (address + data.len() as u64, pieces.size().min(size - data.len()));
        let (began, time) = (wire.now(), wire.byte_time() * length as u32 * 8);
        let said = board::run(wire, &format!("md.b {start:#x} {length:#x}"), time).await?.unwrap_or_default();
        let piece = read_dump(&said, length);
        let agrees = if piece.len() == length { holds(wire, start, &piece).await? } else { Some(false) };
        if agrees == Some(false) {
            pieces.spoiled(data.len(), length, said.lines().next_back().map_or("nothing", brief))?;
            continue;
        }
        verified &= agrees.is_some();
        data.extend(piece);
        pieces.arrived(wire.now() - began);
        progress(data.len(), Some(size));
    }
    Ok((data, verified))
}

/// Each line is an address, sixteen bytes, and those bytes again as text.
fn read_dump(dump: &str, length: usize) -> Vec<u8> {
    let bytes = dump.lines().flat_map(|line| line.split_whitespace().skip(1).take(16));
    bytes.take(length).map_while(|word| u8::from_str_radix(word, 16).ok()).collect()
}
