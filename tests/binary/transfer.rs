//! Files to and from real shells, and to and from an XMODEM and YMODEM peer that shares no code with uartist.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, Pty, Shell, fails, has};

const SHELLS: [&str; 2] = ["sh", "bash"];
const AWKWARD_NAME: &str = "-it's \"$HOME\" `id` *;\\ 100% ü.bin";

/// Every byte value, and no two blocks alike.
fn content(length: usize) -> Vec<u8> {
    let mut chance = fastrand::Rng::with_seed(1);
    (0..=255).chain(std::iter::repeat_with(|| chance.u8(..))).take(length).collect()
}

#[track_caller]
fn holds(bench: &Bench, name: &str, expected: &[u8]) {
    assert!(fs::read(bench.path(name)).unwrap() == expected, "{name} differs");
}

/// The shell works in `board`, and the agent's files are in `host`.
fn board(bench: &Bench, program: &str) -> (Agent, Shell) {
    for folder in ["board", "host"] {
        fs::create_dir(bench.path(folder)).unwrap();
    }
    let (agent, shell) = bench.shell(program);
    has(&agent.send("cd board"), json!({ "exit_code": 0 }));
    (agent, shell)
}

fn by_shell(agent: &Agent, direction: &str, local: &str, remote: &str) -> Value {
    let arguments = json!({ "direction": direction, "local": local, "remote": remote, "protocol": "shell" });
    agent.call("serial_transfer", arguments)
}

#[test]
fn every_byte_value_goes_to_a_shell_and_back_under_an_awkward_name() {
    for (program, length) in [("sh", 20_000), ("bash", 20_000), ("sh", 0)] {
        let (bench, data) = (Bench::new(), content(length));
        let (agent, _shell) = board(&bench, program);
        fs::write(bench.path("host/out"), &data).unwrap();
        let done = json!({ "status": "ok", "bytes": length, "verified": true, "protocol": "shell", "state": "prompt" });

        has(&by_shell(&agent, "put", "host/out", AWKWARD_NAME), done.clone());
        holds(&bench, &format!("board/{AWKWARD_NAME}"), &data);
        has(&by_shell(&agent, "get", "host/back", AWKWARD_NAME), done);
        holds(&bench, "host/back", &data);

        assert_eq!(bench.names_in("board"), [AWKWARD_NAME]);
        assert_eq!(bench.names_in("host"), ["back", "out"]);
        has(&agent.send("echo after"), json!({ "output": "after", "exit_code": 0 }));
    }
}

#[test]
fn a_shell_with_no_base64_and_no_checksum_gets_the_file_unverified() {
    let (bench, data) = (Bench::new(), content(700));
    let (agent, _shell) = board(&bench, "sh");
    let strip = "mkdir bin; for p in cat dd mv od rm wc; do ln -s $(command -v $p) bin; done; PATH=$PWD/bin";
    has(&agent.send(strip), json!({ "output": "", "exit_code": 0 }));
    fs::write(bench.path("host/out"), &data).unwrap();
    let done = json!({ "status": "ok", "bytes": 700, "verified": false });
    has(&by_shell(&agent, "put", "host/out", "file"), done.clone());
    holds(&bench, "board/file", &data);
    has(&by_shell(&agent, "get", "host/back", "file"), done);
    holds(&bench, "host/back", &data);
}

#[test]
fn a_failure_leaves_no_new_file_and_the_old_one_as_it_was() {
    for program in SHELLS {
        let bench = Bench::new();
        let (agent, _shell) = board(&bench, program);
        fs::write(bench.path("host/old"), "the host's").unwrap();
        fs::write(bench.path("board/old"), "the board's").unwrap();
        fails(&by_shell(&agent, "put", "host/old", "old/new"), "transfer_failed", "old");
        fails(&by_shell(&agent, "get", "host/new", "missing"), "transfer_failed", "missing");

        // Pieces are summed from a pipe, so only the last check fails. One piece needs no such check.
        fs::create_dir(bench.path("board/big")).unwrap();
        fs::write(bench.path("board/big/old"), content(9000)).unwrap();
        let spoil = r#"sha256sum() { case $(readlink /proc/self/fd/0) in *.part|*/old) echo;; *) cat;; esac | env sha256sum; }"#;
        has(&agent.send(spoil), json!({ "exit_code": 0 }));
        for name in ["new", "old"] {
            fails(&by_shell(&agent, "put", "host/old", name), "transfer_failed", "differs");
            fails(&by_shell(&agent, "get", &format!("host/{name}"), "big/old"), "transfer_failed", "differs");
        }

        assert_eq!([bench.names_in("board"), bench.names_in("host")].concat(), ["big", "old", "old"]);
        holds(&bench, "host/old", b"the host's");
        holds(&bench, "board/old", b"the board's");
        has(&agent.send("echo after"), json!({ "output": "after", "exit_code": 0 }));
    }
}

#[test]
fn the_command_line_and_http_move_files_too() {
    let (bench, data) = (Bench::new(), content(3000));
    let (agent, _shell) = board(&bench, "sh");
    fs::write(bench.path("host/out"), &data).unwrap();
    bench.stdout(&["put", "host/out", ".", "--protocol", "shell"]);
    holds(&bench, "board/out", &data);
    bench.stdout(&["get", "out", "host/back", "--protocol", "shell"]);
    holds(&bench, "host/back", &data);

    let web = agent.web();
    assert_eq!(web.request("POST", "/api/put?remote=note&protocol=shell", &[], "grüße\r\n").status(), 200);
    holds(&bench, "board/note", "grüße\r\n".as_bytes());
    let got = web.request("POST", "/api/get?remote=note&protocol=shell", &[], "");
    assert_eq!((got.body().as_str(), got.headers()["uartist-verified"].to_str().unwrap()), ("grüße\r\n", "true"));
    assert_eq!(web.request("POST", "/api/get?remote=missing&protocol=shell", &[], "").status(), 502);
}

const SOH: u8 = 0x01;
const STX: u8 = 0x02;
const EOT: u8 = 0x04;
const ACK: u8 = 0x06;
const NAK: u8 = 0x15;
const CAN: u8 = 0x18;
const PADDING: u8 = 0x1A;
const WANT_CRC: u8 = b'C';

/// The check that a receiver asked for with `call`.
fn check(call: u8, payload: &[u8]) -> Vec<u8> {
    if call == NAK {
        return vec![payload.iter().fold(0, |sum, &byte| byte.wrapping_add(sum))];
    }
    let mut crc = 0u16;
    for &byte in payload {
        crc ^= u16::from(byte) << 8;
        for _ in 0..8 {
            crc = if crc & 0x8000 == 0 { crc << 1 } else { (crc << 1) ^ 0x1021 };
        }
    }
    crc.to_be_bytes().into()
}

fn padded(data: &[u8], length: usize, padding: u8) -> Vec<u8> {
    [data, &vec![padding; length - data.len()]].concat()
}

fn block(number: u8, payload: &[u8]) -> Vec<u8> {
    let start = if payload.len() == 128 { SOH } else { STX };
    [&[start, number, !number], payload, &check(WANT_CRC, payload)].concat()
}

/// The payload of the next block, or none at the end of the file.
fn take_block(pty: &Pty, call: u8, number: u8) -> Option<Vec<u8>> {
    let length = match pty.take(1)[0] {
        SOH => 128,
        STX => 1024,
        EOT => return None,
        other => panic!("{other:#04x} begins no block"),
    };
    pty.receives([number, !number]);
    let payload = pty.take(length);
    pty.receives(check(call, &payload));
    Some(payload)
}

/// Refuses the second block once.
fn take_file(pty: &Pty, call: u8) -> Vec<u8> {
    let (mut data, mut count) = (Vec::new(), 1usize);
    pty.prints([call]);
    while let Some(payload) = take_block(pty, call, count as u8) {
        if count == 2 {
            pty.prints([NAK]);
            assert_eq!(take_block(pty, call, 2).as_ref(), Some(&payload));
        }
        data.extend(payload);
        count += 1;
        pty.prints([ACK]);
    }
    pty.prints([ACK]);
    data
}

/// Damages the second block once, and repeats the third as if its ACK had been lost.
fn give_file(pty: &Pty, data: &[u8], block_length: usize) {
    pty.receives([WANT_CRC]);
    for (count, piece) in (1usize..).zip(data.chunks(block_length)) {
        let block = block(count as u8, &padded(piece, block_length, PADDING));
        if count == 2 {
            let mut damaged = block.clone();
            damaged[50] ^= 1;
            pty.prints(damaged);
            pty.receives([NAK]);
        }
        for _ in 0..if count == 3 { 2 } else { 1 } {
            pty.prints(&block);
            pty.receives([ACK]);
        }
    }
    for answer in [NAK, ACK] {
        pty.prints([EOT]);
        pty.receives([answer]);
    }
}

fn start(agent: &Agent, direction: &str, protocol: &str) -> u64 {
    let call =
        agent.start("serial_transfer", json!({ "direction": direction, "local": "app.bin", "protocol": protocol }));
    agent.await_status(|status| status["transfer"].is_object());
    call
}

/// In short blocks, this many bytes take the block number past 255.
const LENGTH: usize = 33_000;

#[test]
fn xmodem_puts_a_padded_file_with_either_check() {
    for call in [WANT_CRC, NAK] {
        let (bench, data) = (Bench::new(), content(LENGTH));
        let (agent, pty) = bench.console();
        fs::write(bench.path("app.bin"), &data).unwrap();
        let transfer = start(&agent, "put", "xmodem");
        assert!(take_file(&pty, call) == padded(&data, LENGTH.next_multiple_of(128), PADDING));
        has(
            &agent.finish(transfer),
            json!({ "status": "ok", "bytes": LENGTH, "protocol": "xmodem", "verified": false }),
        );
        pty.receives_nothing();
    }
}

#[test]
fn ymodem_puts_a_file_with_its_name_length_and_time() {
    let (bench, data) = (Bench::new(), content(LENGTH));
    let (agent, pty) = bench.console();
    fs::write(bench.path("app.bin"), &data).unwrap();
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(0o15000000000);
    fs::File::open(bench.path("app.bin")).unwrap().set_modified(time).unwrap();
    let transfer = start(&agent, "put", "ymodem");
    pty.prints([WANT_CRC]);
    let header = format!("app.bin\0{LENGTH} 15000000000");
    assert_eq!(take_block(&pty, WANT_CRC, 0), Some(padded(header.as_bytes(), 128, 0)));
    pty.prints([ACK]);
    assert!(take_file(&pty, WANT_CRC).starts_with(&data));
    pty.prints([WANT_CRC]);
    assert_eq!(take_block(&pty, WANT_CRC, 0), Some(vec![0; 128]));
    pty.prints([ACK]);
    has(&agent.finish(transfer), json!({ "status": "ok", "bytes": LENGTH, "protocol": "ymodem", "verified": false }));
    pty.receives_nothing();
}

#[test]
fn xmodem_gets_a_file_in_short_or_long_blocks_without_its_padding() {
    for block_length in [128, 1024] {
        let (bench, data) = (Bench::new(), content(LENGTH));
        let (agent, pty) = bench.console();
        let transfer = start(&agent, "get", "xmodem");
        give_file(&pty, &data, block_length);
        has(
            &agent.finish(transfer),
            json!({ "status": "ok", "bytes": LENGTH, "protocol": "xmodem", "verified": false }),
        );
        holds(&bench, "app.bin", &data);
    }
}

#[test]
fn xmodem_gets_a_file_from_a_sender_that_knows_only_checksums() {
    let (bench, data) = (Bench::new(), content(300));
    let (agent, pty) = bench.console();
    let transfer = start(&agent, "get", "xmodem");
    while pty.take(1) != [NAK] {}
    for (number, piece) in (1u8..).zip(data.chunks(128)) {
        let payload = padded(piece, 128, PADDING);
        let block = [&[SOH, number, !number], &payload[..], &check(NAK, &payload)].concat();
        if number == 2 {
            let mut damaged = block.clone();
            damaged[50] ^= 1;
            pty.prints(damaged);
            pty.receives([NAK]);
        }
        pty.prints(block);
        pty.receives([ACK]);
    }
    for answer in [NAK, ACK] {
        pty.prints([EOT]);
        pty.receives([answer]);
    }
    has(&agent.finish(transfer), json!({ "status": "ok", "bytes": 300, "protocol": "xmodem" }));
    holds(&bench, "app.bin", &data);
}

#[test]
fn ymodem_gets_the_announced_length_and_ignores_the_announced_name() {
    let (bench, data) = (Bench::new(), [content(LENGTH - 2), vec![PADDING; 2]].concat());
    let (agent, pty) = bench.console();
    let transfer = start(&agent, "get", "ymodem");
    pty.receives([WANT_CRC]);
    pty.prints(block(0, &padded(format!("other.bin\0{LENGTH} 0 644").as_bytes(), 128, 0)));
    pty.receives([ACK]);
    give_file(&pty, &data, 1024);
    pty.receives([WANT_CRC]);
    pty.prints(block(0, &[0; 128]));
    pty.receives([ACK]);
    has(&agent.finish(transfer), json!({ "status": "ok", "bytes": LENGTH, "protocol": "ymodem", "verified": false }));
    holds(&bench, "app.bin", &data);
    assert_eq!(bench.names_in("."), ["app.bin", "home", "tty"]);
}

#[test]
fn a_sender_that_gives_up_leaves_no_file() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let transfer = start(&agent, "get", "xmodem");
    pty.receives([WANT_CRC]);
    pty.prints(block(1, &content(128)));
    pty.receives([ACK]);
    pty.prints([CAN; 2]);
    fails(&agent.finish(transfer), "transfer_failed", "gave up");
    assert_eq!(bench.names_in("."), ["home", "tty"]);
}
