//! Laws that hold for any bytes.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uartist::console::Observer;
use uartist::console::observer::Effect;
use uartist::journal::event::{Author, Known, Purpose, Sender};

use crate::device::Device;
use crate::replay::replay;

const PIECES: &[&str] = &[
    "a",
    "word ",
    "中",
    "e\u{301}",
    "\t",
    "\r",
    "\r\n",
    "\r\n",
    "\n",
    "\x08",
    "\0",
    "\x1b[K",
    "\x1b[2J",
    "\x1b[3D",
    "\x1b[A",
    "\x1b[5;5H",
    "\x1b[1;31m",
    "\x1b[6n",
    "\x1b]0;title\x07",
    "\x1b]junk",
    "\x1b\\",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "[    1.500000] eth0: up\r\n",
    "<inf> app: hi\r\n",
    "U-Boot 2023.01\r\n",
    "login: ",
    "~ # ",
    "--More--",
    "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
];

fn transcript(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..60).prop_map(|pieces| pieces.concat())
}

/// Everything that can be seen of a console after `bytes` came in reads of these sizes.
fn observe(mut bytes: &[u8], sizes: &[usize]) -> (Vec<String>, Vec<Effect>) {
    let now = Instant::now();
    let known = Known { prompts: vec!["~ # ".into()], ..Known::default() };
    let mut observer = Observer::new(&known, now).unwrap();
    observer.sent(b"go\r", Sender { by: Author::Person, purpose: Purpose::Keys }, now);
    for &size in sizes.iter().cycle() {
        let read;
        (read, bytes) = bytes.split_at(size.min(bytes.len()));
        observer.received(read, now);
        if bytes.is_empty() {
            break;
        }
    }
    observer.advance(now + Duration::from_secs(5));
    let effects = observer.take_effects();
    let terminal = &observer.shown().terminal;
    let mut seen: Vec<String> = effects.iter().map(|effect| format!("{effect:?}")).collect();
    seen.extend(terminal.rows());
    seen.push(format!("{:?} {:?} {:?}", observer.state(), observer.prompt(), terminal.cursor()));
    (seen, effects)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_chunking_gives_the_same_log_screen_and_prompt(
        text in transcript(PIECES),
        sizes in prop::collection::vec(1..20usize, 1..8),
    ) {
        let text = text + "\r\n~ # ";
        let whole = observe(text.as_bytes(), &[usize::MAX]).0;
        prop_assert_eq!(&observe(text.as_bytes(), &sizes).0, &whole);
        prop_assert_eq!(&observe(text.as_bytes(), &[1]).0, &whole);
    }

    #[test]
    fn any_chunking_gives_the_same_result(text in transcript(&PIECES[..25])) {
        let first = std::cell::OnceCell::new();
        let answer = format!("\r\n{text}\r\n\x1b[?1049l\r\n/tmp # ");
        replay("auto", Device::showing("~ # ").on("cd /tmp\r", answer), |wire| {
            let seen = (wire.send("cd /tmp"), wire.log.clone());
            assert_eq!(&seen, first.get_or_init(|| seen.clone()));
        });
    }

    #[test]
    fn random_bytes_never_wedge_the_terminal(mut bytes in prop::collection::vec(any::<u8>(), 0..3000), size in 1..200usize) {
        bytes.extend(b"\r\n".repeat(24));
        bytes.extend(b"still here\r\n");
        let (_, effects) = observe(&bytes, &[size]);
        let last = effects.last();
        prop_assert!(matches!(last, Some(Effect::Log(line)) if line == "still here"), "{last:?}");
    }
}

/// What a reader could take for the end of a command, a question or another family's words.
const LURES: &[&str] = &[
    "# ",
    ">>> ",
    "=> ",
    "~ # ",
    "root@b:~# ",
    "> ",
    "... ",
    "Password: ",
    "box login: ",
    "Erase? [y/N] ",
    "--More--",
    "(END)",
    "Name []: ",
    "I (312) wifi: up",
    "U-Boot 2022.10",
    "Kernel panic - not syncing",
    "Press any key",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_file_comes_whole_though_it_holds_the_prompt_and_stalls_behind_it(
        lines in prop::collection::vec((prop::sample::select(LURES), prop::sample::select(&["", "⏯"][..])), 1..6),
        (prompt, command) in prop::sample::select(&[("# ", "cat a"), ("~ # ", "cat a"), ("root@b:~# ", "cat a"), (">>> ", "print(open('a').read())")][..]),
    ) {
        let text: String = lines.iter().map(|(lure, stall)| format!("{lure}{stall}x\r\n")).collect();
        let device = Device::showing(prompt).on(format!("{command}\r"), format!("\r\n{text}{prompt}"));
        crate::replay::replay_cut(0..4, "auto", device, |wire| {
            assert_eq!(wire.output(command), text.replace(['\r', '⏯'], "").trim_end());
            assert_eq!((wire.alerts().len(), wire.sent_text()), (0, format!("{command}\r")));
        });
    }
}

const PROMPT_PIECES: &[&str] = &[
    "\r\n",
    "\r",
    "# ",
    "中",
    "┌──(a@b)",
    "\x1b[?2004h",
    "\x1b[?2004l",
    "\x1b[c",
    "^[[?1;2c",
    "\x1b[A",
    "\x1b[K$<3>",
    "\x08",
    " --More-- ",
    "⏎                                                                               \r",
    "[    1.500000] eth0: up\r\n",
    "%LINK-3-UPDOWN: up",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn output_is_never_lost_to_the_parts_of_a_prompt(text in transcript(PROMPT_PIECES), prompt in "a@b:~# |R>") {
        let device = Device::showing(&prompt).on("go\r", format!("\r\nfirst\r\n{text}\r\n{prompt}"));
        crate::replay::replay_cut(0..3, "auto", device, |wire| {
            let result = wire.send("go");
            assert!(result["output"].as_str().unwrap().starts_with("first"), "{result}");
        });
    }
}
