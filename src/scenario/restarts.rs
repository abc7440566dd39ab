//! Tells the restarts that a scenario's steps have caused or expect from those that fail it. Pure.

use serde_json::Value;

use super::file::Step;
use crate::base::pattern::fixed;

/// A restart may show some steps after the one that has caused it.
#[derive(Default)]
pub struct Restarts {
    /// A step may have caused one that has not shown yet.
    is_owed: bool,
}

fn may_restart(step: &Step) -> bool {
    let words = fixed!(
        r"(?i-u)re(?:boot|set|start|load)|\bboot|shutdown|poweroff|kexec|sysupgrade|sysrq|\brun +[a-z_]*boot",
        r"|\b(?:rst|go|m999|m997|atz)\b|at\+(?:cfun|restore|gslp)",
    );
    match step.operation.name {
        "serial_send" => step.arguments["command"].as_str().is_some_and(|command| words.is_match(command)),
        "serial_wait_send" => ["trigger", "reset", "send_data"].iter().any(|key| !step.arguments[key].is_null()),
        // Opening a port resets many boards, and so may any key or line.
        name => matches!(name, "serial_connect" | "open" | "serial_control" | "serial_raw" | "script"),
    }
}

/// Whether the step waits for what only a boot brings.
fn awaits_boot(step: &Step, banner: &str) -> bool {
    let cues = ["wait_for", "then_wait_for"].into_iter().filter_map(|key| step.arguments[key].as_str());
    let mut cues = cues.map(str::trim).filter(|cue| !cue.is_empty());
    cues.any(|cue| banner.contains(cue) || fixed!(r"(?i-u)login|boot|hit any key").is_match(cue))
        || step.expectation.expects_text(banner)
}

impl Restarts {
    /// The restarts in the step's result that nothing explains, in words.
    pub fn unexplained(&mut self, step: &Step, result: &Value) -> Option<String> {
        let result = result.as_array().and_then(|steps| steps.last()).unwrap_or(result);
        let is_cause = may_restart(step);
        self.is_owed |= is_cause;
        let alerts = result["alerts"].as_array().map_or(&[][..], Vec::as_slice);
        // A crash is judged by itself, and explains the boot that follows.
        let crashes = alerts.iter().filter(|alert| alert["kind"] == "crash");
        let mut allowed = crashes.map(|crash| crash["count"].as_u64().unwrap_or(1)).sum::<u64>();
        let (mut count, mut line) = (0, "");
        for boot in alerts.iter().filter(|alert| alert["kind"] == "reboot") {
            if boot["cause"].is_null() {
                count += boot["count"].as_u64().unwrap_or(1);
                line = boot["line"].as_str().unwrap_or_default();
            } else {
                self.is_owed = false;
                // Those before a flash or a reset were the old firmware's.
                count = if step.operation.name == "serial_control" { 0 } else { count };
            }
        }
        allowed += u64::from(self.is_owed || count > 0 && awaits_boot(step, line));
        let is_at_work =
            result["matched"] == true || step.operation.name == "serial_send" && result["state"] == "prompt";
        self.is_owed = allowed > count && (is_cause || !is_at_work || !alerts.is_empty());
        match count {
            _ if count <= allowed => None,
            1 => Some(format!("a restart that no step has caused: {line}")),
            _ => Some(format!("{count} restarts, which is more than the steps have caused: {line}")),
        }
    }
}
