//! Which alerts a result has room for, and how much of each.

use std::ops::ControlFlow::{Break, Continue};

use crate::base::error::Result;
use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::console::observer::Alert;
use crate::console::timing::LONGEST_REPORT;
use crate::crash::report::useful_part;
use crate::journal::event::AlertKind;
use crate::port::{Handle, Port};

const MOST_ALERTS: usize = 4;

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
