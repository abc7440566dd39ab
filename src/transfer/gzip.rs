//! Compression, for boards that can undo it.

use std::io::{Read, Write};
use std::time::Duration;

use flate2::Compression;

use super::{LARGEST_FILE, failed};
use crate::base::error::{Code, Result};

/// For the commands that it adds.
const OVERHEAD: Duration = Duration::from_millis(120);
/// For each byte that a slow board packs. It unpacks faster.
const BOARDS_TIME: Duration = Duration::from_micros(1);
const SMALL_WINDOW_BITS: u8 = 12;

/// Whether sending `packed` bytes in place of `size` is done sooner.
pub fn pays(size: usize, packed: usize, byte_time: Duration) -> bool {
    let saved = size.saturating_sub(packed);
    saved * 20 > size && byte_time * saved as u32 > OVERHEAD + BOARDS_TIME * size as u32
}

pub fn pack(data: &[u8]) -> Vec<u8> {
    let level = if data.len() <= 4 << 20 { Compression::best() } else { Compression::default() };
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(data).and_then(|()| encoder.finish()).expect("it is written to memory")
}

/// For a board with little memory, which must keep as much of what it has unpacked as the window holds.
pub fn pack_with_small_window(data: &[u8]) -> Vec<u8> {
    let packer = flate2::Compress::new_with_window_bits(Compression::best(), true, SMALL_WINDOW_BITS);
    let mut encoder = flate2::write::ZlibEncoder::new_with_compress(Vec::new(), packer);
    encoder.write_all(data).and_then(|()| encoder.finish()).expect("it is written to memory")
}

/// Never past the limit for a file.
pub fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    let read = flate2::read::GzDecoder::new(packed).take(LARGEST_FILE as u64 + 1).read_to_end(&mut data);
    read.map_err(|cause| failed(format!("What the board's gzip made can't be unpacked: {cause}.")))?;
    if data.len() > LARGEST_FILE {
        return Err(Code::TooLarge.error(format!("It unpacks to more than the limit of {LARGEST_FILE} bytes.")));
    }
    Ok(data)
}
