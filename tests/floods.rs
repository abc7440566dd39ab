//! Seeded floods in several formats, each with one rare error that a summary and `notable` must show.

use fastrand::Rng;
use serde_json::json;
use uartist::sift::kinds::Kinds;
use uartist::sift::notable::notable;
use uartist::sift::summary::{SUMMARY_BUDGET, summarize};

const LINES: usize = 10_000;
/// `#` is a number, `%` a byte in hex, `@` an address, and `?` a name that never comes again.
const USUAL: [&str; 24] = [
    "adc: channel # raw # filtered #",
    "wifi: beacon from %:%:%:%:%:% rssi -#",
    "heap: free # largest block # at @",
    "imu: x=-#.# y=#.# z=#.#",
    "net: rx # bytes from #.#.#.#:#, errors=0",
    "spi: tx % % % % % % % %",
    "can: frame % %",
    "mqtt: published /home/?/state, id #",
    "fs: opened ?.dat",
    "motor: target # rpm, duty #",
    "ble: notify handle @ length #",
    "pid: error #.# output #",
    "gps: # satellites, no error",
    "power: battery #mV charging",
    "power: battery #mV idle",
    "sched: task ? ran # us",
    "uart: timeout=# queue #",
    "ota: chunk # of # written",
    "rtc: drift # ppm",
    "led: pattern # brightness #",
    "usb: endpoint # done",
    "i2c: read failed, retry #",
    "audio: buffer # filled",
    "touch: pad # value #",
];
/// Those of the first half have no word that would give them away.
const ERRORS: [&str; 6] = [
    "pump: valve # is stuck, giving up",
    "adc: channel # saturated",
    "flash: sector @ does not erase",
    "i2c: bus # timed out",
    "net: rx # bytes from #.#.#.#:#, errors=7",
    "fs: write error -#",
];

fn filled(template: &str, random: &mut Rng) -> String {
    let fill = |sign: char| match sign {
        '#' => (random.u32(..) >> random.u32(12..32)).to_string(),
        '%' => format!("{:02x}", random.u8(..)),
        '@' => format!("0x{:08x}", random.u32(..)),
        '?' => (0..random.usize(4..10)).map(|_| random.lowercase()).collect(),
        _ => sign.to_string(),
    };
    template.chars().map(fill).collect()
}

fn in_format(format: u64, millis: usize, is_error: bool, text: &str) -> String {
    match format {
        0 => format!("{} ({millis}) {text}", if is_error { 'E' } else { 'I' }),
        1 => {
            let level = if is_error { "err" } else { "inf" };
            format!("[00:00:{:02}.{:03},000] <{level}> {text}", millis / 1000, millis % 1000)
        }
        2 => format!("[{:5}.{:03}000] {text}", millis / 1000, millis % 1000),
        _ => format!("{millis}|{}", text.replacen(':', ">", 1)),
    }
}

#[test]
fn the_one_rare_error_shows_in_each_of_a_hundred_floods() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let usual = random.choose_multiple(USUAL, 3 + seed as usize % 20);
        let (error, place) = (ERRORS[random.usize(..ERRORS.len())], random.usize(100..LINES - 100));
        let line = |number: usize| {
            // The earlier templates are far commoner.
            let bound = random.usize(1..=usual.len());
            let template = if number == place { error } else { usual[random.usize(..bound)] };
            in_format(seed % 4, number * 3, number == place, &filled(template, &mut random))
        };
        let lines: Vec<String> = (0..LINES).map(line).collect();

        let mut kinds = Kinds::default();
        lines.iter().enumerate().for_each(|(number, line)| kinds.add(line, number));
        let locate = |kind: &uartist::sift::kinds::Kind<usize>| (kind.example.clone(), json!({ "from": kind.place }));
        let summary = json!(summarize(kinds, (50, SUMMARY_BUDGET), locate));
        let listed = summary["kinds"].as_array().unwrap();
        assert!(listed.iter().any(|kind| kind["example"] == lines[place]), "{seed}: {} in {summary}", lines[place]);
        let counted: u64 = listed.iter().map(|kind| kind["count"].as_u64().unwrap()).sum();
        assert!(counted + summary["hidden"].as_u64().unwrap_or(0) == LINES as u64 && summary.to_string().len() < 1700);

        let (head, rest) = lines.split_at(50);
        let named = notable(rest.iter().map(String::as_str), head.iter().map(String::as_str));
        assert!(named.contains(&lines[place]), "{seed}: {} in {named:?}", lines[place]);
    }
}
