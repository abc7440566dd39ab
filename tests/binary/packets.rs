//! COBS, SLIP, NMEA and Modbus, and where a frame with a checksum ends.

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Pty, fails, has, text};

fn opened(bench: &Bench) -> (Agent, Pty) {
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.ok("open", json!({ "port": pty.port, "read_timeout": 30 }));
    (agent, pty)
}

fn bytes(hex: &str) -> Vec<u8> {
    const_hex::decode(hex.replace(' ', "")).unwrap()
}

fn with_crc(hex: &str) -> Vec<u8> {
    let mut frame = bytes(hex);
    uartist::frames::checksum::Checksum::Modbus.append_to(&mut frame);
    frame
}

/// Each in a read of its own.
fn dribble(agent: &Agent, pty: &Pty, bytes: &[u8]) {
    let before = agent.status()["rx_bytes"].as_u64().unwrap();
    for (sent, byte) in (1..).zip(bytes) {
        pty.prints([*byte]);
        agent.await_status(|status| status["rx_bytes"] == before + sent);
    }
}

fn start(agent: &Agent, pty: &Pty, steps: Value) -> u64 {
    agent.start("script", json!({ "port": pty.port, "steps": steps }))
}

#[test]
fn a_damaged_frame_is_an_error_with_its_bytes_and_the_next_is_whole() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    for (framing, sound, damaged) in
        [("cobs", "02 11 02 C0 00", "05 11 00"), ("slip", "C0 11 00 DB DC C0", "11 DB 01 C0")]
    {
        agent.ok("write", json!({ "port": pty.port, "hex": "11 00 C0", "framing": framing }));
        pty.receives(bytes(sound));
        let read =
            |timeout: f64| agent.call("read", json!({ "port": pty.port, "framing": framing, "timeout": timeout }));
        dribble(&agent, &pty, &bytes(damaged));
        dribble(&agent, &pty, &bytes(sound)[..3]);
        has(&read(30.0), json!({ "code": "mismatch", "data": damaged.replace(' ', "") }));
        has(&read(0.05), json!({ "code": "timeout" }));
        pty.prints(&bytes(sound)[3..]);
        has(&read(30.0), json!({ "status": "ok", "data": "1100C0", "length": 3 }));
    }
    fails(
        &agent.call("read", json!({ "port": pty.port, "framing": "cobs", "until": "0A" })),
        "invalid_argument",
        "until",
    );
}

#[test]
fn skip_passes_over_frames_until_one_begins_as_expected() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    let read = json!({ "op": "read", "framing": "slip", "checksum": "sum", "expect": "02", "on_mismatch": "skip" });
    pty.prints(bytes("01 05 06 C0  01 DB C0  02 07 09 C0  03 03 C0"));
    let found = agent.finish(start(&agent, &pty, json!([read])));
    has(&found[0], json!({ "status": "ok", "data": "0207", "skipped": 2, "matched": true, "checksum_ok": true }));
    let mut hasty = read;
    hasty["timeout"] = 0.2.into();
    has(&agent.finish(start(&agent, &pty, json!([hasty])))[0], json!({ "code": "timeout", "skipped": 1 }));
    let endless = json!([{ "op": "read", "expect": "02", "on_mismatch": "skip" }]);
    fails(&agent.finish(start(&agent, &pty, endless))[0], "invalid_argument", "an end for each frame");
}

#[test]
fn nmea_has_its_checksum_before_the_line_ending() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    for given in ["$PMTK220,1000\\r\\n", "$PMTK220,1000", "$PMTK220,1000*\\r\\n", "$PMTK220,1000*00"] {
        agent.ok("write", json!({ "port": pty.port, "ascii": given, "checksum": "nmea" }));
        pty.receives("$PMTK220,1000*1F\r\n");
    }
    pty.prints("$PMTK001,220,3*30\r\n$PMTK001,220,2*30\r\n$PMTK220,1000*1f\n");
    for is_right in [true, false, true] {
        has(&agent.call("read", json!({ "port": pty.port, "checksum": "nmea" })), json!({ "checksum_ok": is_right }));
    }
}

#[test]
fn a_checksum_that_agrees_early_does_not_end_the_frame() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    let reading = agent.start("read", json!({ "port": pty.port, "checksum": "crc16-modbus" }));
    dribble(&agent, &pty, &bytes("01 03 02 00 F0 B8"));
    pty.receives_nothing();
    pty.prints([0]);
    has(&agent.finish(reading), json!({ "data": "01030200F0B800", "checksum_ok": true }));
}

#[test]
fn a_checksum_may_stand_before_until_or_be_its_last_byte() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    for (frame, is_right) in [("0102030A", true), ("04060A", true), ("0102040A", false)] {
        pty.prints(bytes(frame));
        let read = agent.call("read", json!({ "port": pty.port, "until": "0A", "checksum": "sum" }));
        has(&read, json!({ "data": frame, "checksum_ok": is_right }));
    }
}

#[test]
fn an_adapters_echo_is_pointed_out_and_a_step_waits_for_the_ports_timeout() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    let steps = json!([{ "op": "write", "data": "01 03 0000 0001", "checksum": "crc16-modbus" }, { "op": "read", "checksum": "crc16-modbus" }]);
    let script = start(&agent, &pty, steps);
    let request = pty.take(8);
    std::thread::sleep(std::time::Duration::from_millis(1300));
    pty.prints(request);
    assert!(text(&agent.finish(script)[1]["warning"]).contains("echoes"));
}

#[test]
fn the_modbus_step_sees_through_an_echo_and_names_what_is_wrong() {
    let bench = Bench::new();
    let (agent, pty) = opened(&bench);
    let read = json!({ "op": "modbus", "unit": 1, "function": 3, "address": 0, "count": 1 });
    let write = json!({ "op": "modbus", "unit": 1, "function": 6, "address": 2, "values": -2, "timeout": 0.5 });
    let exchange = |step: &Value, reply: &[u8]| {
        let script = start(&agent, &pty, json!([step]));
        pty.prints([&pty.take(8), reply].concat());
        agent.finish(script)[0].take()
    };
    pty.prints("stale");
    agent.await_status(|status| status["rx_bytes"] == 5);
    has(&exchange(&read, &with_crc("01 03 02 00 F0")), json!({ "status": "ok", "values": [240] }));
    has(&exchange(&write, &with_crc("01 06 0002 FFFE")), json!({ "status": "ok" }));
    // The echo alone is no confirmation.
    fails(&exchange(&write, &[]), "timeout", "No reply");
    has(
        &exchange(&write, &with_crc("01 86 02")),
        json!({ "code": "mismatch", "exception": 2, "exception_name": "illegal data address" }),
    );
    fails(&exchange(&read, &with_crc("02 03 02 00 F0")), "mismatch", "unit 2");
    fails(&exchange(&read, &with_crc("01 03 04 0001 0002")), "mismatch", "not 1 values");
    has(&exchange(&read, &bytes("01 03 01 00 F0 B8 00")), json!({ "code": "mismatch", "data": "01030100F0B800" }));
    has(&exchange(&read, &[&[0xFF][..], &with_crc("01 03 02 00 01")].concat()), json!({ "values": [1] }));
    for (wrong, words) in [
        (json!({ "function": 7 }), "function"),
        (json!({ "count": 126 }), "125"),
        (json!({ "address": 65535, "count": 2 }), "65535"),
        (json!({ "unit": 0 }), "broadcast"),
        (json!({ "function": 5, "values": [2] }), "0 or 1"),
        (json!({ "function": 16 }), "needs `values`"),
    ] {
        let mut step = read.clone();
        step.as_object_mut().unwrap().extend(wrong.as_object().unwrap().clone());
        fails(&agent.finish(start(&agent, &pty, json!([read, step])))[0], "invalid_argument", words);
    }
    pty.receives_nothing();
}

#[test]
fn a_request_waits_for_three_and_a_half_characters_of_silence() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.ok("open", json!({ "port": pty.port, "baudrate": 300, "read_timeout": 30 }));
    let step = json!({ "op": "modbus", "unit": 1, "function": 1, "address": 0, "count": 3 });
    let script = start(&agent, &pty, json!([step, step]));
    for _ in 0..2 {
        pty.take(8);
        pty.prints(with_crc("01 01 01 05"));
    }
    has(&agent.finish(script)[1], json!({ "values": [1, 0, 1] }));
    let history = agent.ok("history", json!({ "port": pty.port }))["entries"].take();
    let time_of = |hex: &str, nth: usize| {
        let entry = history.as_array().unwrap().iter().filter(|entry| text(&entry["data"]).starts_with(hex)).nth(nth);
        entry.unwrap()["ts"].as_f64().unwrap()
    };
    let last_request =
        history.as_array().unwrap().iter().filter(|entry| text(&entry["data"]).starts_with("010100")).count() - 1;
    assert!(time_of("010100", last_request) - time_of("01010105", 0) >= 3.5 * 10.0 / 300.0, "{history}");
}
