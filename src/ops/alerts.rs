//! Which alerts a result has room for, and how much of each.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use crate::base::error::{Code, Error, Result};
use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::console::observer::Alert;
use crate::console::timing::LONGEST_REPORT;
use crate::crash::repeats::repeated_line;
use crate::crash::report::useful_part;
use crate::journal::event::AlertKind;
use crate::port::activity::abridged;
use crate::port::{Handle, Port};

const MOST_ALERTS: usize = 4;
/// Keeps the result of a boot loop under 1 KB.
const ONE_BOOT_BUDGET: usize = 400;

/// Waits until the crashes after alert number `told` have their whole reports and their backtraces.
pub async fn await_reports(wire: &mut Handle, told: u64) -> Result<()> {
    let last = wire.observer(|observer| {
        let last = observer.alerts().rfind(|alert| alert.number > told && alert.kind != AlertKind::Reboot)?;
        Some((last.number, last.kind))
    });
    let Some((number, kind)) = last else { return Ok(()) };
    // A fault's report is of use only for its addresses.
    if kind == AlertKind::Crash || wire.port.has_elf() {
        let probe = |observer: &Observer| observer.report_ends_at(number).map_or(Break(()), |due| Continue(Some(due)));
        wire.until(wire.now() + LONGEST_REPORT, probe).await?;
    }
    wire.cancel.token.run_until_cancelled(wire.port.decode_reports()).await;
    Ok(())
}

/// Makes one alert of those that are the same, in the place of the last. They have come after number `told`.
pub fn counted(alerts: Vec<Alert>, told: u64, observer: &Observer) -> Vec<Alert> {
    // The same words from another firmware are another crash.
    let key = |alert: &Alert| (alert.likeness(), alert.from >= observer.boots.restarted_at.offset);
    let mut counted: Vec<Alert> = Vec::new();
    for alert in alerts {
        let (mut first, count) = match counted.iter().position(|other| key(other) == key(&alert)) {
            Some(index) => {
                let first = counted.remove(index);
                let count = first.count.unwrap_or(1) + 1;
                (first, count)
            }
            None => {
                let is_first_of_its_kind = counted.iter().all(|other| other.likeness() != alert.likeness());
                let earlier = if is_first_of_its_kind { observer.boots.alerts.count_earlier(&alert, told) } else { 0 };
                (alert, 1 + earlier)
            }
        };
        first.count = Some(count).filter(|&count| count > 1);
        counted.push(first);
    }
    counted
}

/// Cuts the repeats out of a boot loop's result, and points out those of a timeout that may be one.
pub fn explain_repeats(mut error: Error, port: &Port) -> Error {
    if error.code == Code::BootLoop {
        let boot = port.observer(|observer| observer.last_whole_boot(ONE_BOOT_BUDGET)).flatten().unwrap_or_default();
        error.fields.retain(|name, _| !matches!(name.as_str(), "unseen" | "omitted" | "logs"));
        return error.with(json!({ "output": boot }));
    }
    let is_wait = error.code == Code::Timeout && error.fields.contains_key("matched");
    let knows_banner = || port.observer(|observer| observer.alerts().any(|alert| alert.kind == AlertKind::Reboot));
    if is_wait
        && knows_banner() == Some(false)
        && let Some(line) = error.fields.get("output").and_then(|output| repeated_line(output.as_str()?))
    {
        error.message += &format!(
            " {:?} keeps coming. No banner of this board is known, so if it prints that as it starts, this is a boot \
             loop. Its profile's `boot` pattern would tell.",
            abridged(line)
        );
    }
    error
}

/// One alert has its report and backtrace: the first crash since the `restart` place, as the likeliest cause of
/// the rest. The last ones tell where the device is now. Also returns what is wrong with the ELF file.
pub fn for_result(mut alerts: Vec<Alert>, restart: u64, port: &Port) -> (Vec<Alert>, Option<String>) {
    let first = |kind, since| alerts.iter().find(|alert| alert.kind == kind && alert.from >= since);
    let chief = first(AlertKind::Crash, restart)
        .or_else(|| alerts.iter().rfind(|alert| alert.kind == AlertKind::Crash))
        .or_else(|| first(AlertKind::Fault, 0))
        .or(alerts.first())
        .map(|alert| alert.number);
    while alerts.len() > MOST_ALERTS {
        alerts.remove(usize::from(Some(alerts[0].number) == chief));
    }
    let mut warning = None;
    for alert in &mut alerts {
        let is_chief = Some(alert.number) == chief;
        alert.report =
            if is_chief && alert.kind == AlertKind::Crash { useful_part(&alert.report) } else { String::new() };
        if is_chief && let Some(decoded) = port.decoded(alert.number) {
            (alert.backtrace, warning) = (decoded.backtrace, decoded.warning);
        }
    }
    (alerts, warning)
}
