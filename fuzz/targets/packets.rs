//! COBS, SLIP, NMEA and Modbus: any bytes are read or refused, and any payload comes back.
#![no_main]

use uartist::frames::checksum::Checksum;
use uartist::frames::frame_names::{FrameProtocol, names_of};
use uartist::frames::modbus::Request;
use uartist::frames::stuffing::Stuffing;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for stuffing in [Stuffing::Cobs, Stuffing::Slip] {
        assert_eq!(stuffing.decode(&stuffing.encode(input)).unwrap(), input);
        assert!(stuffing.decode(input).map_or(0, |payload| payload.len()) <= input.len());
    }
    let [mut sentences, mut frame] = [input.to_vec(), input.to_vec()];
    Checksum::Nmea.append_to(&mut sentences);
    for line in sentences.split(|&byte| byte == b'\n').filter(|line| line.iter().any(|&byte| byte != b'\r')) {
        assert_eq!(Checksum::Nmea.fault_in(line), None);
    }
    Checksum::Modbus.append_to(&mut frame);
    for bytes in [input, &frame] {
        for protocol in [FrameProtocol::Modbus, FrameProtocol::Cobs, FrameProtocol::Slip, FrameProtocol::Nmea] {
            names_of(protocol, bytes, input.len().is_multiple_of(2));
        }
        if let [unit, function, count, ..] = *bytes {
            let values = vec![1; count.into()];
            if let Ok(request) = Request::new(unit, function, 0, Some(count.into()), (function > 4).then_some(&values))
            {
                request.reply_in(bytes);
            }
        }
    }
});
