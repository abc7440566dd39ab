//! XMODEM (checksum, CRC, 1K) and YMODEM, in both directions.

use std::time::Duration;

use super::stream::{CAN, NAK, Stream, WANT_CRC, is_text};
use super::{LARGEST_FILE, Progress, failed};
use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;
use crate::frames::checksum::Checksum;

const SOH: u8 = 0x01;
const STX: u8 = 0x02;
const EOT: u8 = 0x04;
const ACK: u8 = 0x06;
pub const PADDING: u8 = 0x1A;

const TRIES: usize = 12;
/// A sender that has ignored this many calls for a CRC may know only the older checksum.
const CRC_CALLS: usize = 3;
/// Receivers call every 3 to 10 seconds.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than U-Boot's own 2 s, so that its complaint and our resend don't cross.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// Firmware may erase its flash before it answers a block.
const FIRMWARE_TIMEOUT: Duration = Duration::from_secs(10);

/// Who takes the file, with the command that starts it.
#[derive(Clone, Copy)]
pub enum Receiver<'a> {
    Waiting,
    Unix(&'a str),
    /// It calls for the first block only after a timeout, so that call is not waited for.
    Uboot(&'a str),
}

fn gave_up() -> Error {
    failed("The receiver gave up. Is the device's storage full?")
}

/// The receiver's next ACK, NAK or call, among whatever else the device prints.
async fn answer(stream: &mut Stream<'_, impl Wire>, patience: Duration) -> Result<Option<u8>> {
    let (deadline, mut previous) = (stream.wire.now() + patience, 0);
    while let Some(byte) = stream.byte(deadline.saturating_duration_since(stream.wire.now())).await? {
        match byte {
            ACK | NAK => return Ok(Some(byte)),
            WANT_CRC if stream.is_alone().await? => return Ok(Some(byte)),
            CAN if previous == CAN => return Err(gave_up()),
            _ if stream.wire.now() >= deadline + patience => break,
            _ => previous = byte,
        }
    }
    Ok(None)
}

/// A `C` straight after an ACK is no letter of a message, so no lull need follow it.
async fn await_next_call(stream: &mut Stream<'_, impl Wire>, patience: Duration) -> Result<()> {
    if stream.takes_next(WANT_CRC, stream.lull()).await? { Ok(()) } else { answer(stream, patience).await.map(drop) }
}

#[derive(PartialEq, Eq)]
enum Delivery {
    Acknowledged,
    Refused,
    ReceiverLeft,
}

impl Delivery {
    fn require(self, what: &str) -> Result<()> {
        match self {
            Self::Acknowledged => Ok(()),
            Self::Refused => {
                Err(failed(format!("The device did not acknowledge {what}, which was sent again and again.")))
            }
            Self::ReceiverLeft => Err(failed(format!("The receiver ended before it had taken {what}."))),
        }
    }
}

async fn deliver(stream: &mut Stream<'_, impl Wire>, packet: &[u8], tries: usize) -> Result<Delivery> {
    let patience = if stream.is_ours { ANSWER_TIMEOUT } else { FIRMWARE_TIMEOUT };
    for attempt in 0..tries {
        stream.skip_unread();
        if stream.has_heard_cancel() {
            return Err(gave_up());
        }
        if stream.has_receiver_left(packet) {
            return Ok(Delivery::ReceiverLeft);
        }
        stream.wire.write(packet).await?;
        let answer = answer(stream, patience + stream.wire.byte_time() * packet.len() as u32).await?;
        if stream.has_receiver_left(packet) {
            return Ok(Delivery::ReceiverLeft);
        }
        if answer == Some(ACK) {
            stream.note_presence();
            // A copy may be acknowledged too, and that must not count for the next block.
            while attempt > 0 && packet[0] != EOT && stream.takes_next(ACK, stream.lull() * 4).await? {}
            return Ok(Delivery::Acknowledged);
        }
        // lrzsz discards 1000 bytes after a bad header, and takes the rest of the block for another.
        // Only a second of silence gets it back in step.
        stream.purge(if attempt > 0 && answer.is_some() { 32 } else { 4 }).await?;
    }
    Ok(Delivery::Refused)
}

fn block(number: u8, data: &[u8], size: usize, padding: u8, checksum: Checksum) -> Vec<u8> {
    let mut payload = data.to_vec();
    payload.resize(size, padding);
    checksum.append_to(&mut payload);
    [&[if size == 128 { SOH } else { STX }, number, !number], &payload[..]].concat()
}

/// What YMODEM says of a file.
#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub name: &'a str,
    /// In seconds since 1970. lrzsz takes a header without it for a time millions of years ahead.
    pub modified: u32,
}

/// YMODEM if there is a `header`.
pub async fn send(
    wire: &mut impl Wire,
    receiver: Receiver<'_>,
    header: Option<Header<'_>>,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<()> {
    let command = match receiver {
        Receiver::Waiting => None,
        Receiver::Unix(command) | Receiver::Uboot(command) => Some(command),
    };
    let mut stream = Stream::open(wire, command).await?;
    let sent = send_blocks(&mut stream, receiver, header, data, progress).await;
    stream.close(sent).await
}

async fn send_blocks(
    stream: &mut Stream<'_, impl Wire>,
    receiver: Receiver<'_>,
    header: Option<Header<'_>>,
    data: &[u8],
    progress: Progress<'_>,
) -> Result<()> {
    let is_unix = matches!(receiver, Receiver::Unix(_));
    // lrzsz waits a second for stray input before it calls for a name, unless some comes.
    let nudge: &[u8] = if is_unix && header.is_some() { &[0] } else { &[] };
    // Unix receivers keep the padding, or strip every final 0x1A. NUL is kept, and cut off later.
    let padding = if is_unix { 0 } else { PADDING };
    let deadline = stream.wire.now() + START_TIMEOUT;
    stream.wire.write(nudge).await?;
    let checksum = loop {
        match answer(stream, stream.lull() * 5).await? {
            Some(WANT_CRC) => break Checksum::Xmodem,
            Some(NAK) => break Checksum::Sum,
            _ if stream.wire.now() >= deadline => {
                return Err(failed("No receiver called within 30 s. Is one waiting?"));
            }
            _ => stream.check_started()?,
        }
    };
    stream.deafen();
    if let Some(Header { name, modified }) = header {
        let header = format!("{}\0{} {modified:o}", &name[..name.floor_char_boundary(100)], data.len());
        deliver(stream, &block(0, header.as_bytes(), 128, 0, checksum), TRIES).await?.require("the file's name")?;
        if !matches!(receiver, Receiver::Uboot(_)) {
            await_next_call(stream, if stream.is_ours { ANSWER_TIMEOUT } else { FIRMWARE_TIMEOUT }).await?;
        }
    }
    let (mut offset, mut number, mut takes_1k) = (0, 1u8, checksum == Checksum::Xmodem);
    while offset < data.len() {
        let size = if takes_1k && data.len() - offset > 7 * 128 { 1024 } else { 128 };
        let piece = &data[offset..data.len().min(offset + size)];
        // An old receiver that knows only short blocks refuses the very first long one.
        let is_trial = offset == 0 && size == 1024 && header.is_none();
        let tries = if is_trial { 4 } else { TRIES };
        match deliver(stream, &block(number, piece, size, padding, checksum), tries).await? {
            Delivery::Refused if is_trial => takes_1k = false,
            delivery => {
                delivery.require(&format!("the block at byte {offset}"))?;
                (offset, number) = (offset + piece.len(), number.wrapping_add(1));
                progress(offset, Some(data.len()));
            }
        }
    }
    match deliver(stream, &[EOT], 4).await? {
        // Its last ACK may have been lost, and the checksum will tell.
        Delivery::ReceiverLeft if stream.is_ours => return Ok(()),
        delivery => delivery.require("the end of the file")?,
    }
    if header.is_some() {
        // The file is whole by now, however this goodbye fares.
        stream.wire.write(nudge).await?;
        await_next_call(stream, ANSWER_TIMEOUT).await?;
        deliver(stream, &block(0, &[], 128, 0, checksum), if stream.is_ours { 3 } else { 1 }).await?;
    }
    Ok(())
}

/// With no `size` from the caller or from YMODEM, final 0x1A bytes are taken for padding.
pub async fn receive(
    wire: &mut impl Wire,
    command: Option<&str>,
    is_ymodem: bool,
    size: Option<usize>,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let mut stream = Stream::open(wire, command).await?;
    let received = receive_blocks(&mut stream, is_ymodem, size, progress).await;
    stream.close(received).await
}

enum Packet {
    Block(u8, Vec<u8>),
    End,
    Damaged,
}

/// What may end the sender's blocks. Its first good block settles that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Crc,
    Sum,
    /// It has been called for both.
    Either,
}

/// An EOT may be noise, unless the file `is_whole`.
async fn packet(stream: &mut Stream<'_, impl Wire>, check: &mut Check, is_whole: bool) -> Result<Packet> {
    let deadline = stream.wire.now() + ANSWER_TIMEOUT;
    let mut first = stream.byte(ANSWER_TIMEOUT).await?;
    // Kernel messages come between blocks.
    while first.is_some_and(is_text) && stream.wire.now() < deadline {
        first = stream.byte(stream.lull() * 10).await?;
    }
    let size = match first {
        Some(SOH) => 128,
        Some(STX) => 1024,
        Some(EOT) if is_whole || stream.is_alone().await? => return Ok(Packet::End),
        Some(CAN) if stream.byte(stream.lull()).await? == Some(CAN) => {
            return Err(failed("The sender gave up."));
        }
        _ => 0,
    };
    if size > 0 {
        let body = stream.take(size + if *check == Check::Sum { 3 } else { 4 }, stream.lull() * 10).await?;
        let found = match body.len().checked_sub(size) {
            Some(4) => Some((Check::Crc, Checksum::Xmodem)),
            Some(3) if *check != Check::Crc => Some((Check::Sum, Checksum::Sum)),
            _ => None,
        };
        if let Some((kind, checksum)) = found
            && body[0] == !body[1]
            && checksum.fault_in(&body[2..]).is_none()
        {
            *check = kind;
            stream.note_presence();
            return Ok(Packet::Block(body[0], body[2..size + 2].to_vec()));
        }
    }
    stream.purge(4).await?;
    if stream.is_at_prompt() || stream.has_rebooted() {
        return Err(failed("The sender ended before the file was whole."));
    }
    Ok(Packet::Damaged)
}

async fn receive_blocks(
    stream: &mut Stream<'_, impl Wire>,
    is_ymodem: bool,
    mut size: Option<usize>,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    // A sender's banner comes first, and it may discard what is typed before it is ready. lrzsz, which we start, does not.
    stream.purge(if stream.is_ours { 2 } else { 8 }).await?;
    stream.check_started()?;
    stream.deafen();
    let (mut data, mut awaits_header, mut has_ended) = (Vec::new(), is_ymodem, false);
    let (mut number, mut failures, mut reply) = (1u8, 0, vec![WANT_CRC]);
    let mut check = Check::Crc;
    loop {
        stream.wire.write(&reply).await?;
        if reply == [WANT_CRC] {
            // Its echo is no damaged block. The call then waits for a sender that is slow to start.
            stream.takes_next(WANT_CRC, stream.lull()).await?;
        }
        let is_whole = !awaits_header && size.is_some_and(|size| data.len() >= size);
        let packet = packet(stream, &mut check, is_whole).await?;
        failures = if matches!(packet, Packet::Block(got, _) if got == number) { 0 } else { failures + 1 };
        // A lone EOT may be noise; a sender repeats a true one.
        let had_ended = std::mem::replace(&mut has_ended, matches!(packet, Packet::End));
        reply = match packet {
            _ if failures > TRIES => {
                return Err(failed(format!("No good block came at byte {} in {TRIES} tries.", data.len())));
            }
            Packet::Block(0, header) if is_ymodem && data.is_empty() => {
                // The name in it is never used: the caller alone says where the file goes.
                size = size.or(announced_size(&header)?);
                awaits_header = false;
                vec![ACK, WANT_CRC]
            }
            Packet::Block(got, payload) if got == number && !awaits_header => {
                data.extend(payload);
                if data.len() > LARGEST_FILE + 1024 {
                    return Err(too_large());
                }
                number = number.wrapping_add(1);
                progress(data.len().min(size.unwrap_or(usize::MAX)), size);
                vec![ACK]
            }
            Packet::Block(got, _) if got == number.wrapping_sub(1) && !data.is_empty() => vec![ACK],
            Packet::Block(got, _) => {
                return Err(failed(format!("Block {got} came out of turn. Is the sender using that protocol?")));
            }
            Packet::End if had_ended => break,
            // In turns, since a person may be slow to start a sender that knows only the CRC.
            Packet::Damaged if data.is_empty() && !is_ymodem && failures >= CRC_CALLS && reply == [WANT_CRC] => {
                check = Check::Either;
                vec![NAK]
            }
            Packet::Damaged if data.is_empty() => vec![WANT_CRC],
            Packet::End | Packet::Damaged => vec![NAK],
        };
    }
    stream.note_presence();
    stream.wire.write(&[ACK]).await?;
    if is_ymodem {
        stream.wire.write(&[WANT_CRC]).await?;
        // The file is whole by now, however this goodbye fares. A second file is declined.
        let is_last =
            !matches!(packet(stream, &mut check, false).await, Ok(Packet::Block(_, header)) if header[0] != 0);
        stream.wire.write(if is_last { &[ACK] } else { &[CAN; 8] }).await?;
    }
    let length = size.unwrap_or_else(|| data.iter().rposition(|&byte| byte != PADDING).map_or(0, |last| last + 1));
    if data.len() < length {
        return Err(failed(format!("The sender stopped after {} of {length} bytes.", data.len())));
    }
    data.truncate(length);
    Ok(data)
}

fn announced_size(header: &[u8]) -> Result<Option<usize>> {
    if header[0] == 0 {
        return Err(failed("The sender had no file to send."));
    }
    let field = header.split(|&byte| byte == 0).nth(1).and_then(|fields| fields.split(|&byte| byte == b' ').next());
    match field.and_then(|field| std::str::from_utf8(field).ok()?.parse().ok()) {
        Some(size) if size > LARGEST_FILE => Err(too_large()),
        size => Ok(size),
    }
}

fn too_large() -> Error {
    Code::TooLarge.error(format!("The file is larger than the limit of {LARGEST_FILE} bytes."))
}
