//! Zephyr: the build's `runners.yaml` and devicetree, and with sysbuild its `domains.yaml`.

use std::path::{Path, PathBuf};

use super::cmake::Lists;
use super::{Folder, Project, words, wrong};
use crate::base::error::{Code, Result};
use crate::base::pattern::fixed;

const RUNNERS: &str = "zephyr/runners.yaml";
const DOMAINS: &str = "domains.yaml";
const PROBE_RUNNERS: [&str; 11] = [
    "jlink",
    "openocd",
    "pyocd",
    "nrfjprog",
    "nrfutil",
    "probe-rs",
    "linkserver",
    "blackmagicprobe",
    "stm32cubeprogrammer",
    "silabs_commander",
    "trace32",
];
/// Those that flash over the serial port, with the option that names it.
const SERIAL_RUNNERS: [(&str, &str); 3] =
    [("esp32", "--esp-device"), ("bossac", "--bossac-port"), ("stm32flash", "--device")];

pub fn read(folder: &Folder) -> Result<Option<Project>> {
    let Some(build) = folder.build_with(&[RUNNERS, DOMAINS])? else {
        if !Lists::of(folder)?.mentions("find_package", "Zephyr") {
            return Ok(None);
        }
        return Err(Code::Config
            .error("Only a build says which board this Zephyr project is for. Run `west build -b BOARD` here first."));
    };
    let image = match folder.yaml(build.join(DOMAINS))? {
        Some(domains) => build.join(domains["default"].as_str().ok_or_else(|| wrong(DOMAINS, "it has no `default`"))?),
        None => build.clone(),
    };
    let file = image.join(RUNNERS);
    let runners = folder.yaml(&file)?.ok_or_else(|| wrong(&file, "it is missing, so this board can't be flashed"))?;
    let runner = runners["flash-runner"].as_str().ok_or_else(|| wrong(&file, "it names no `flash-runner`"))?;
    let elf = image.join("zephyr").join(runners["config"]["elf_file"].as_str().unwrap_or("zephyr.elf"));

    let mut project = Project { kind: "Zephyr", elf, flash: words(&["west", "flash"]), ..Project::default() };
    if build != Path::new("build") {
        project.flash.extend(words(&["-d", &build.to_string_lossy()]));
    }
    if let Some((_, option)) = SERIAL_RUNNERS.iter().find(|(name, _)| *name == runner) {
        project.flash.extend(words(&[option, "{port}"]));
    }
    let mut arguments = runners["args"][runner].as_vec().into_iter().flatten().filter_map(|word| word.as_str());
    let has_other_way = arguments.any(|word| {
        let port = word.strip_prefix("--port=").filter(|_| runner == "stm32cubeprogrammer");
        port.is_some_and(|port| !["swd", "jtag"].contains(&port.to_lowercase().as_str()))
    });
    project.uses_probe = PROBE_RUNNERS.contains(&runner) && !has_other_way;
    project.baudrate =
        folder.text(PathBuf::from_iter([&image, Path::new("zephyr/zephyr.dts")]))?.as_deref().and_then(console_rate);
    project.env = folder.variables(&["ZEPHYR_BASE", "ZEPHYR_SDK_INSTALL_DIR", "ZEPHYR_TOOLCHAIN_VARIANT"]);
    // West is usually in a virtual environment.
    if (folder.variable)("VIRTUAL_ENV").is_some() {
        project.env.extend(folder.variables(&["VIRTUAL_ENV", "PATH"]));
    }
    Ok(Some(project))
}

/// The `current-speed` of the node that is chosen as the console. One on USB has none.
fn console_rate(tree: &str) -> Option<u32> {
    let label = fixed!(r"zephyr,console = &(\w+);").captures(tree)?;
    let mut nodes = fixed!(r"(?m)^\s*((?:\w+: )+)[^\s{]+ \{([^{}]*)").captures_iter(tree);
    let node = nodes.find(|node| node[1].split(": ").any(|own| own == &label[1]))?;
    let speed = fixed!(r"current-speed = < *(0x)?([0-9a-fA-F]+) *>").captures(&node[2])?;
    u32::from_str_radix(&speed[2], if speed.get(1).is_some() { 16 } else { 10 }).ok()
}
