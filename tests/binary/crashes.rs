//! Crash reports in results, and their backtraces. The firmware is a program that the test compiles.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sha2::Digest;

use crate::rig::{Agent, Bench, Pty, fails, has, text};

const SOURCE: &str = "#![no_std]
#![no_main]
#[inline(always)]
fn read_register(at: *const u32) -> u32 {
    unsafe { *at }
}
#[inline(never)]
fn read_sensor(at: *const u32) -> u32 {
    read_register(at)
}
#[unsafe(no_mangle)]
extern \"C\" fn _start(at: *const u32, to: *mut u32) {
    unsafe { *to = read_sensor(at) + 1 }
}
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
";

fn run(bench: &Bench, words: &str) -> String {
    let words: Vec<&str> = words.split(' ').collect();
    let output = Command::new(words[0]).args(&words[1..]).current_dir(bench.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the address of `read_sensor`.
fn build(bench: &Bench, source: &str) -> u64 {
    fs::write(bench.path("app.rs"), source).unwrap();
    let options =
        "-Cpanic=abort -Crelocation-model=static -Clink-arg=-nostartfiles -Clink-arg=-static -Cforce-frame-pointers=no";
    run(bench, &format!("rustc --edition 2024 -g -Copt-level=1 {options} app.rs -o app.elf"));
    let symbols = run(bench, "nm app.elf");
    u64::from_str_radix(&symbols.lines().find(|line| line.contains("read_sensor")).unwrap()[..16], 16).unwrap()
}

fn crash(agent: &Agent, pty: &Pty, report: &str) -> Value {
    pty.prints(format!(
        "rst:0x1 (POWERON)\r\nGuru Meditation Error: Core  0 panic'ed\r\n{report}\r\nrst:0xc (SW_CPU_RESET)\r\n"
    ));
    let result = agent.call("serial_read", json!({ "on_crash": "stop", "timeout": 30 }));
    fails(&result, "crashed", "alerts");
    result
}

fn crash_of(result: &Value) -> &Value {
    result["alerts"].as_array().unwrap().iter().find(|alert| alert["kind"] == "crash").unwrap()
}

#[test]
fn addresses_become_inlined_and_demangled_frames_from_the_file_as_it_is_now() {
    let bench = Bench::new();
    let (agent, pty, address) = (bench.agent(), bench.pty(), build(&bench, SOURCE));
    has(&agent.connect(&pty.port, json!({ "elf": "app.elf" })), json!({ "warning": null }));
    let hash = const_hex::encode(sha2::Sha256::digest(fs::read(bench.path("app.elf")).unwrap()));
    let dump = "3fc8f2a0: 0x00000000 0x00000001 0x00000002 0x00000003 0x00000004\r\n".repeat(200);
    let report = |address| format!("{dump}Backtrace: {address:#010x}:0x3ffb5c40\r\nELF file SHA256: {}", &hash[..9]);
    let result = crash(&agent, &pty, &report(address));
    has(crash_of(&result), json!({ "backtrace": ["app::read_register at app.rs:5", "app::read_sensor at app.rs:9"] }));
    assert!(text(&crash_of(&result)["report"]).contains("Backtrace") && result["warning"].is_null(), "{result}");
    assert!(result.to_string().len() < 8192);
    assert!(
        agent.log().contains(&">>> backtrace: app::read_register at app.rs:5 < app::read_sensor at app.rs:9".into())
    );

    let result = crash(&agent, &pty, &report(build(&bench, &format!("\n\n{SOURCE}"))));
    assert_eq!(crash_of(&result)["backtrace"][0], "app::read_register at app.rs:7");
    assert!(text(&result["warning"]).contains("is not the build that crashed"), "{result}");
}

#[test]
fn a_stripped_cut_or_foreign_file_is_a_warning_beside_the_report() {
    let bench = Bench::new();
    let (agent, pty, address) = (bench.agent(), bench.pty(), build(&bench, SOURCE));
    let whole = fs::read(bench.path("app.elf")).unwrap();
    let missing = agent.connect(&pty.port, json!({ "elf": "build/app.elf" }));
    assert!(text(&missing["warning"]).contains("can't be read"), "{missing}");
    fs::create_dir(bench.path("build")).unwrap();
    let put = |bytes: &[u8]| fs::write(bench.path("build/app.elf"), bytes).unwrap();
    let check = |address: u64, warning: &str, backtrace: Value| {
        let result = crash(&agent, &pty, &format!("PC      : {address:#010x}"));
        assert!(text(&result["warning"]).contains(warning), "{result}");
        has(crash_of(&result), json!({ "backtrace": backtrace, "report": format!("PC      : {address:#010x}") }));
    };
    run(&bench, "strip -g app.elf -o build/app.elf");
    check(address, "no debug information", json!(["app::read_sensor"]));
    run(&bench, "strip app.elf -o build/app.elf");
    check(address, "is stripped", Value::Null);
    put(&whole[..whole.len() / 2]);
    check(address, "cut short", Value::Null);
    put(b"\xe9\x03\x02\x20 an image");
    check(address, "another format", Value::Null);
    put(&whole);
    check(0x400d_1234, "another firmware", Value::Null);
}

#[test]
fn elf_follows_the_rules_for_host_files() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    fails(&agent.call("serial_connect", json!({ "port": pty.port, "elf": "/bin/sh" })), "forbidden", "working folder");
    assert_eq!(agent.web().post("/api/connect", json!({ "port": pty.port, "elf": "/bin/sh" })).0, 403);
}

#[test]
fn a_crash_survives_the_budget_among_many_boots() {
    let bench = Bench::new();
    let (agent, pty) = bench.console();
    let boots = "rst:0x1 (POWERON)\r\nhello\r\n".repeat(5);
    pty.prints(format!(
        "{boots}abort() was called at PC 0x400d2003\r\nBacktrace: 0x400d2003:0x3ffb0020\r\n{boots}done\r\n"
    ));
    let result = agent.ok("serial_read", json!({ "wait_for": "done", "timeout": 30, "max_output": 200 }));
    assert!(text(&result["output"]).len() <= 200 && result["omitted"].is_number(), "{result}");
    has(crash_of(&result), json!({ "report": "Backtrace: 0x400d2003:0x3ffb0020" }));
}

#[test]
fn a_printer_that_restarts_during_a_command_says_so_in_that_result() {
    let bench = Bench::new();
    let (agent, pty) = (bench.agent(), bench.pty());
    agent.connect(&pty.port, json!({ "device": "marlin" }));
    let call = agent.start("serial_send", json!({ "command": "G28", "timeout": 30 }));
    pty.receives("G28\n");
    pty.prints("start\n");
    has(&agent.finish(call)["alerts"][0], json!({ "kind": "reboot", "line": "start" }));
}
