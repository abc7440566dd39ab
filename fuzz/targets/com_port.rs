//! Any RFC 2217 request of a guest is refused, or gives settings that can be used and that read back as it asked.
#![no_main]

use uartist::base::line_settings::Settings;
use uartist::link::com_port::{control, read_control, setting, with_setting};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut settings = Settings::default();
    for (command, value) in uartist_fuzz::pieces(input) {
        if let Some(changed) = with_setting(command, value, settings) {
            assert_eq!(with_setting(command, &setting(command, changed), settings), Some(changed));
            let _ = (changed.byte_time(), changed.to_string());
            settings = changed;
        }
        if let Some((signal, Some(level))) = read_control(command) {
            assert_eq!(control(signal, level), command);
        }
    }
});
