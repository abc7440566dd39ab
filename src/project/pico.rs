//! The Pico SDK: `CMakeLists.txt`, and the build's cache for the chip.

use std::path::PathBuf;

use super::cmake::{Lists, setting};
use super::{Folder, Project, rate_in, words, wrong};
use crate::base::error::Result;

const RASPBERRY_PI: u16 = 0x2E8A;
const DEBUG_PROBE: (u16, u16) = (RASPBERRY_PI, 0x000C);
const LISTS: &str = "CMakeLists.txt";

pub fn read(folder: &Folder) -> Result<Option<Project>> {
    let lists = Lists::of(folder)?;
    if lists.calls_of("pico_sdk_init").next().is_none() && !folder.path.join("pico_sdk_import.cmake").is_file() {
        return Ok(None);
    }
    let programs = lists.calls_of("add_executable").filter_map(|call| call.first().cloned());
    let program = folder.one_of("program", programs.filter(|name| !name.contains('$')).collect())?;
    let program = program.ok_or_else(|| wrong(LISTS, "no `add_executable` with a plain name was found"))?;
    let build = folder.build_with(&["CMakeCache.txt"])?.unwrap_or(PathBuf::from("build"));
    let name = format!("{program}.elf");
    let built = folder.find(&format!(
        "{}/**/{}",
        glob::Pattern::escape(&build.to_string_lossy()),
        glob::Pattern::escape(&name)
    ));
    let elf = built.into_iter().next().unwrap_or(build.join(name));

    let of_program =
        |name| lists.calls_of(name).filter(|call| call.first() == Some(&program)).flat_map(|call| &call[1..]);
    let is_on = |value: &String| ["1", "ON", "TRUE", "YES"].contains(&value.to_uppercase().as_str());
    let has_usb = of_program("pico_enable_stdio_usb").last().is_some_and(is_on);
    let rate =
        of_program("target_compile_definitions").find_map(|word| word.strip_prefix("PICO_DEFAULT_UART_BAUD_RATE="));
    let cache = folder.text(build.join("CMakeCache.txt"))?.unwrap_or_default();
    let value = |name| setting(&cache, name).or(lists.value_of(name));
    let is_rp2350 = match value("PICO_PLATFORM") {
        Some(platform) => platform.starts_with("rp2350"),
        None => value("PICO_BOARD").is_some_and(|board| board.starts_with("pico2") || board.contains("2350")),
    };

    let path = elf.to_string_lossy().replace('\\', "/");
    let mut project = Project { kind: "the Pico SDK", elf, vendors: &[RASPBERRY_PI], ..Project::default() };
    project.baudrate = Some(rate.map_or(Ok(115_200), |rate| rate_in(LISTS, rate))?);
    let has_probe =
        folder.ports.iter().filter_map(|port| port.usb.as_ref()).any(|usb| (usb.vid, usb.pid) == DEBUG_PROBE);
    // OpenOCD reads the path as Tcl, in which braces keep any other text as it is.
    if has_probe && !has_usb && !path.contains(['{', '}']) {
        let target = if is_rp2350 { "target/rp2350.cfg" } else { "target/rp2040.cfg" };
        project.flash =
            words(&["openocd", "-f", "interface/cmsis-dap.cfg", "-f", target, "-c", "adapter speed 5000", "-c"]);
        project.flash.push(format!("program {{{path}}} verify reset exit"));
        project.uses_probe = true;
    } else {
        project.flash = words(&["picotool", "load", "-f", "-x", &path]);
        project.uses_probe = !has_usb;
        project.own_usb = has_usb.then_some(if is_rp2350 { "2e8a:0009" } else { "2e8a:000a" });
        if !has_usb {
            project
                .notes
                .push("The program has no USB stdio, so hold BOOTSEL and reset the board before each flash.".into());
        }
    }
    project.notes.push("This flash command does not build, so build first.".into());
    Ok(Some(project))
}
