//! XMODEM and YMODEM come to an end in both directions, whatever the far side sends.
#![no_main]

use futures_util::FutureExt;
use uartist::frames::checksum::Checksum;
use uartist::transfer::xmodem::{self, Receiver};
use uartist_fuzz::{ScriptedDevice, pieces};

/// Some pieces become sound blocks, since a fuzzer would never hit a CRC.
fn burst((choice, bytes): (u8, &[u8])) -> (u8, Vec<u8>) {
    let (0x80.., [number, payload @ ..]) = (choice, bytes) else { return (choice, bytes.to_vec()) };
    let (mut payload, is_long) = (payload.to_vec(), choice >= 0xF0);
    payload.resize(if is_long { 1024 } else { 128 }, 0);
    Checksum::Xmodem.append_to(&mut payload);
    (choice, [&[1 + u8::from(is_long), *number, !number], &payload[..]].concat())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [plan, rest @ ..] = input else { return };
    let (mut wire, is_ymodem) = (ScriptedDevice::new(0, pieces(rest).map(burst)), plan & 1 != 0);
    let progress = &mut |done, total: Option<usize>| assert!(total.is_none_or(|total| done <= total));
    if plan & 2 == 0 {
        let size = (plan & 4 != 0).then_some(usize::from(*plan));
        let received = xmodem::receive(&mut wire, None, is_ymodem, size, progress).now_or_never().unwrap();
        assert!(received.ok().zip(size).is_none_or(|(data, size)| data.len() == size));
    } else {
        let header = is_ymodem.then_some(xmodem::Header { name: "file", modified: 0 });
        let data = vec![b'x'; usize::from(plan >> 2) * 20];
        let sent = xmodem::send(&mut wire, Receiver::Waiting, header, &data, progress).now_or_never().unwrap();
        assert!(sent.is_err() || wire.written.iter().filter(|&&byte| byte == b'x').count() >= data.len());
    }
});
