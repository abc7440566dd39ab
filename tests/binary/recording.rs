//! `uartist record` and `uartist replay`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::rig::{Bench, Process, eventually};

fn replay(bench: &Bench, name: &str) -> (Option<i32>, String) {
    let output = bench.run(&["replay", name]);
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_recording_made_after_the_fact_replays_to_the_same_results_and_names_the_rules() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("bash");
    agent.send("echo one; false");
    agent.send("printf 'Erase? [y/N] '; read a");
    agent.send("y");
    bench.stdout(&["record", "saved"]);
    bench.stdout(&["stop"]);
    let (code, said) = replay(&bench, "saved");
    assert_eq!(code, Some(0), "{said}");
    for words in
        ["echo one; false", r#""output":"one""#, "the shell's own mark", "a question, then silence", "0 differ"]
    {
        assert!(said.contains(words), "{words:?} is not in {said}");
    }

    let saved = std::fs::read_to_string(bench.path("saved")).unwrap();
    std::fs::write(bench.path("windows"), format!("\u{feff}{}\r\n", saved.replace('\n', "\r\n"))).unwrap();
    assert_eq!(replay(&bench, "windows"), (code, said));
    std::fs::write(bench.path("edited"), saved.replace(r#""output":"one""#, r#""output":"two""#)).unwrap();
    let (code, said) = replay(&bench, "edited");
    assert!(code == Some(1) && said.contains(r#"DIFFERS from the recorded {"output":"two""#), "{said}");
}

#[test]
fn a_journal_that_has_lost_its_start_still_replays_from_a_later_prompt() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    for command in ["seq 100000", "seq 3000", "echo last; false"] {
        agent.send(command);
    }
    bench.stdout(&["record", "saved"]);
    let replayed: Value = serde_json::from_str(&bench.stdout(&["--json", "replay", "saved"])).unwrap();
    let commands: Vec<&Value> =
        replayed["results"].as_array().unwrap().iter().map(|result| &result["command"]).collect();
    assert_eq!(json!([commands, replayed["unchecked"]]), json!([["seq 3000", "echo last; false"], 1]));
}

#[test]
fn following_goes_on_until_ctrl_c() {
    let bench = Bench::new();
    let (agent, _shell) = bench.shell("sh");
    let mut follower = Process(bench.command(&["record", "--follow", "saved"]).spawn().unwrap());
    eventually(|| bench.path("saved").exists());
    agent.send("echo later");
    follower.signal(Signal::INT);
    assert!(follower.0.wait().unwrap().success());
    let (code, said) = replay(&bench, "saved");
    assert!(code == Some(0) && said.contains(r#""output":"later""#), "{said}");
}

#[test]
fn a_cut_or_foreign_file_is_refused_with_the_cause() {
    let bench = Bench::new();
    let (_agent, _shell) = bench.shell("sh");
    bench.stdout(&["record", "saved"]);
    let saved = std::fs::read_to_string(bench.path("saved")).unwrap();
    let mut lines: Vec<&str> = saved.lines().collect();
    lines.remove(3);
    for (content, cause) in [
        (&saved[..saved.len() / 2], "is cut"),
        (&lines.join("\n"), "is not whole"),
        (&saved.replacen("\"received\"", "\"heard\"", 1), "of the recording is wrong"),
        (&saved.replacen("\"uartist_recording\":1", "\"uartist_recording\":2", 1), "needs a newer uartist"),
        (&saved.replacen("\"cols\":200", "\"cols\":0", 1), "no port can have"),
        ("2027-01-04 09:15:07  a log\n", "is not a recording"),
        ("", "is not a recording"),
    ] {
        std::fs::write(bench.path("bad"), content).unwrap();
        let (code, said) = replay(&bench, "bad");
        assert!(code == Some(2) && said.contains(cause), "{cause}: {said}");
    }
}
