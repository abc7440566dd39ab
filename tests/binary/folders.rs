//! Transfers of text, modes and folders, and what is packed or not sent at all.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::rig::{Agent, Bench, fails, has, text};

fn transfer(agent: &Agent, direction: &str, local: &str, remote: &str) -> Value {
    agent.call("serial_transfer", json!({ "direction": direction, "local": local, "remote": remote }))
}

fn mode_of(bench: &Bench, name: &str) -> u32 {
    bench.path(name).metadata().unwrap().permissions().mode() & 0o777
}

fn script(bench: &Bench, name: &str, text: &str) {
    fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    fs::write(bench.path(name), text).unwrap();
    fs::set_permissions(bench.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn counts(agent: &Agent) -> [u64; 2] {
    let status = agent.status();
    ["tx_bytes", "rx_bytes"].map(|count| status[count].as_u64().unwrap())
}

#[test]
fn content_and_modes_arrive_and_a_new_file_keeps_its_executable_bit() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    let put = |arguments: Value| agent.call("serial_transfer", arguments);
    let content = "all:\n\techo '$(中文)' \\n\n";
    has(
        &put(json!({ "direction": "put", "content": content, "remote": "a", "mode": 640 })),
        json!({ "verified": true }),
    );
    assert_eq!((fs::read_to_string(bench.path("a")).unwrap().as_str(), mode_of(&bench, "a")), (content, 0o640));
    has(
        &put(json!({ "direction": "put", "content": content, "remote": "a", "mode": "0600" })),
        json!({ "unchanged": true }),
    );
    has(
        &put(json!({ "direction": "put", "content": "", "local": "", "remote": "a" })),
        json!({ "bytes": 0, "unchanged": null }),
    );
    assert_eq!((bench.path("a").metadata().unwrap().len(), mode_of(&bench, "a")), (0, 0o600));
    has(
        &agent.web().post("/api/transfer", json!({ "direction": "put", "content": "x", "remote": "b" })).1,
        json!({ "bytes": 1 }),
    );
    fails(&put(json!({ "direction": "put", "content": "x", "remote": "." })), "transfer_failed", "not a regular file");
    fails(
        &put(json!({ "direction": "put", "content": "x", "remote": "a", "mode": "u+x; reboot" })),
        "invalid_argument",
        "octal",
    );
    fails(
        &put(json!({ "direction": "put", "content": "x", "local": "a", "remote": "c" })),
        "invalid_argument",
        "one of them",
    );

    script(&bench, "run", "#!/bin/sh\n");
    has(&transfer(&agent, "put", "run", "there"), json!({ "verified": true }));
    has(&transfer(&agent, "get", "new/deep/back", "there"), json!({ "verified": true, "is_executable": null }));
    assert!(mode_of(&bench, "there") & mode_of(&bench, "new/deep/back") & 0o100 != 0);
}

#[test]
fn text_is_packed_both_ways_and_what_the_board_has_is_not_sent() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    let data: String = (0..20_000).map(|number| format!("line {}\n", number % 100)).collect();
    fs::write(bench.path("text"), &data).unwrap();
    has(&transfer(&agent, "put", "text", "there"), json!({ "verified": true, "bytes": data.len(), "unchanged": null }));
    has(&transfer(&agent, "get", "back", "there"), json!({ "verified": true, "bytes": data.len() }));
    assert!(counts(&agent).iter().all(|&count| count < data.len() as u64 / 10), "{:?}", counts(&agent));
    assert!(fs::read_to_string(bench.path("back")).unwrap() == data);
    has(&transfer(&agent, "put", "text", "there"), json!({ "verified": true, "unchanged": true }));
    // The same size is not enough, and a gzip that fails only costs time.
    fs::write(bench.path("text"), data.replace('1', "2")).unwrap();
    agent.send("gzip() { echo 'gzip: No space left on device' >&2; false; }");
    has(&transfer(&agent, "put", "text", "there"), json!({ "verified": true, "unchanged": null }));
    assert!(fs::read(bench.path("there")).unwrap() == fs::read(bench.path("text")).unwrap());
    assert_eq!(bench.names_in(""), ["back", "home", "text", "there", "tty"]);
}

#[test]
fn a_file_of_the_kernels_that_keeps_changing_is_fetched() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    has(&transfer(&agent, "get", "id", "/proc/sys/kernel/random/uuid"), json!({ "verified": true, "bytes": 37 }));
}

#[test]
fn a_folder_goes_there_and_back_whole_with_tar_or_without() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    script(&bench, "app/bin/it's $(run)", "#!/bin/sh\n");
    fs::create_dir(bench.path("app/empty")).unwrap();
    let long = format!("app/{}中", "n".repeat(120));
    fs::write(bench.path(&long), (0..9000).map(|_| fastrand::u8(..)).collect::<Vec<_>>()).unwrap();
    symlink("../empty", bench.path("app/bin/link")).unwrap();
    let are_same = |other: &str| {
        let is_same = bench.program("diff").args(["-r", "--no-dereference", "app", other]).status().unwrap().success();
        is_same && mode_of(&bench, &format!("{other}/bin/it's $(run)")) & 0o100 != 0
    };
    has(&transfer(&agent, "put", "app", "opt/there"), json!({ "verified": true, "bytes": 9010, "unchanged": null }));
    has(&transfer(&agent, "get", "out/back", "opt/there"), json!({ "verified": true, "bytes": 9010, "warning": null }));
    assert!(are_same("opt/there") && are_same("out/back"));
    has(&transfer(&agent, "put", "app", "opt/there"), json!({ "unchanged": true }));
    script(&bench, "app/bin/it's $(run)", "changed");
    let [sent, _] = counts(&agent);
    has(&transfer(&agent, "put", "app/", "opt/there/"), json!({ "verified": true, "unchanged": null }));
    assert!(are_same("opt/there") && counts(&agent)[0] - sent < 9000);
    agent.send("type() { [ $1 != tar ] && builtin type $1; }");
    has(&transfer(&agent, "put", "app", "plain"), json!({ "verified": true }));
    assert!(are_same("plain"));
    fails(&transfer(&agent, "put", "home", "stolen"), "forbidden", "outside");
}

#[test]
fn a_devices_folder_never_writes_outside_its_target_or_past_the_limit() {
    use tar::EntryType::{Link, Regular, Symlink};
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    fs::create_dir_all(bench.path("remote")).unwrap();
    fs::create_dir_all(bench.path("out")).unwrap();
    symlink("..", bench.path("out/old")).unwrap();
    agent.send(&format!("tar() {{ cat {}; }}", bench.path("made.tar").display()));
    let get = |entries: &[(&str, tar::EntryType, &str, usize)]| {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, kind, target, size) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_size(*size as u64);
            header.set_cksum();
            archive.append(&header, &vec![0; *size][..]).unwrap();
        }
        fs::write(bench.path("made.tar"), archive.into_inner().unwrap()).unwrap();
        let result = transfer(&agent, "get", "out", "remote");
        assert!(!bench.path("escaped").exists(), "{entries:?}");
        result
    };
    let absolute = bench.path("escaped").display().to_string();
    for name in ["../escaped", "a/../../escaped", &absolute] {
        fails(&get(&[("fine", Regular, "", 1), (name, Regular, "", 1)]), "transfer_failed", "no plain path");
    }
    fails(&get(&[("up", Symlink, "..", 0), ("up/escaped", Regular, "", 1)]), "transfer_failed", "behind a link");
    fails(&get(&[("twin", Link, "../made.tar", 0)]), "transfer_failed", "no plain path");
    fails(&get(&[("old/escaped", Regular, "", 1)]), "forbidden", "is a link");
    let copies = [vec![("big", Regular, "", 1 << 20)], vec![("copy", Link, "big", 0); 70]].concat();
    fails(&get(&copies), "too_large", "limit");
    assert_eq!(bench.names_in("out"), ["old"]);
    let links = get(&[
        ("a", Symlink, "../escaped", 0),
        ("b", Symlink, "/etc", 0),
        ("c", Symlink, ".", 0),
        ("d", Symlink, "c/..", 0),
        ("a", Regular, "", 1),
    ]);
    assert!(text(&links["warning"]).starts_with("3 device nodes, or links"), "{links}");
    assert_eq!(bench.names_in("out"), ["a", "c", "old"]);
}

#[test]
fn a_folder_put_keeps_the_boards_links_and_modes() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("dash");
    for name in ["overlay/lib/new.so", "overlay/etc/shadow", "overlay/etc/alias", "root/usr/lib/libc.so"] {
        script(&bench, name, "new");
    }
    script(&bench, "root/etc/shadow", "old");
    script(&bench, "root/etc/real", "old");
    symlink("usr/lib", bench.path("root/lib")).unwrap();
    symlink("real", bench.path("root/etc/alias")).unwrap();
    for (name, mode) in [("root/etc/shadow", 0o600), ("root/etc", 0o700)] {
        fs::set_permissions(bench.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    has(&transfer(&agent, "put", "overlay", "root"), json!({ "verified": true }));
    assert!(bench.path("root/lib").is_symlink() && bench.path("root/etc/alias").is_symlink());
    for name in ["root/usr/lib/new.so", "root/lib/libc.so", "root/etc/shadow", "root/etc/real"] {
        assert_eq!(fs::read_to_string(bench.path(name)).unwrap(), "new", "{name}");
    }
    assert_eq!([mode_of(&bench, "root/etc/shadow"), mode_of(&bench, "root/etc")], [0o600, 0o700]);
    #[cfg(target_os = "linux")]
    fails(&transfer(&agent, "get", "random", "/proc/sys/kernel/random"), "unsupported", "one by one");
}

#[test]
fn two_files_that_a_link_makes_one_on_the_board_are_refused() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    agent.send("mkdir here there; echo usual >there/default; cp there/default here; echo own >here/app");
    agent.send("ln -s default there/app");
    let refused = agent.call("serial_transfer", json!({ "direction": "put", "local": "here", "remote": "there" }));
    fails(&refused, "transfer_failed", "one file");
    assert_eq!(fs::read_to_string(bench.path("there/default")).unwrap(), "usual\n");
}
