//! ESP-IDF: the build's `project_description.json`, or before the first build `CMakeLists.txt` and `sdkconfig`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::cmake::{Lists, setting};
use super::{Folder, Project, rate_in, words, wrong};
use crate::base::error::Result;

const DESCRIPTION: &str = "project_description.json";
/// Espressif, and the makers of its kits' adapters: Silicon Labs, WCH and FTDI.
pub const VENDORS: &[u16] = &[0x303A, 0x10C4, 0x1A86, 0x0403];
/// What its `export` script sets, and `idf.py` needs.
const VARIABLES: [&str; 6] =
    ["IDF_PATH", "IDF_TOOLS_PATH", "IDF_PYTHON_ENV_PATH", "ESP_IDF_VERSION", "ESP_ROM_ELF_DIR", "PATH"];

pub fn read(folder: &Folder) -> Result<Option<Project>> {
    let (lists, built) = (Lists::of(folder)?, folder.build_with(&[DESCRIPTION])?);
    if built.is_none() && !lists.mentions("include", "tools/cmake/project.cmake") {
        return Ok(None);
    }
    let build = built.unwrap_or(PathBuf::from("build"));
    let file = build.join(DESCRIPTION);
    let description = folder.text(&file)?.map_or(Ok(Value::Null), |text| serde_json::from_str(&text));
    let description = description.map_err(|fault| wrong(&file, fault))?;
    let given = |key: &str| description[key].as_str().filter(|value| !value.is_empty());
    let elf = given("app_elf").map(String::from).or_else(|| Some(format!("{}.elf", lists.project()?)));
    let elf =
        elf.filter(|elf| !elf.contains('$')).ok_or_else(|| wrong(&file, "it names no program. Build the project"))?;

    let mut project = Project { kind: "ESP-IDF", elf: build.join(elf), vendors: VENDORS, ..Project::default() };
    project.baudrate = match given("monitor_baud") {
        Some(rate) => Some(rate_in(&file, rate)?),
        None => configured_rate(folder)?,
    };
    let interpreter = (folder.variable)("IDF_PYTHON_ENV_PATH").zip((folder.variable)("IDF_PATH"));
    project.flash = match interpreter.filter(|_| cfg!(windows)) {
        // Windows runs no script by its name alone.
        Some((python, idf)) => vec![format!(r"{python}\Scripts\python.exe"), format!(r"{idf}\tools\idf.py")],
        None => words(&["idf.py"]),
    };
    if build != Path::new("build") {
        project.flash.extend(words(&["-B", &build.to_string_lossy()]));
    }
    project.flash.extend(words(&["-p", "{port}", "flash"]));
    project.port = (folder.variable)("ESPPORT");
    if (folder.variable)("IDF_PATH").is_some() {
        project.env = folder.variables(&VARIABLES);
    } else {
        project
            .notes
            .push("IDF_PATH is not set. Run this again after ESP-IDF's export script, to keep its variables.".into());
    }
    Ok(Some(project))
}

fn configured_rate(folder: &Folder) -> Result<Option<u32>> {
    for file in ["sdkconfig", "sdkconfig.defaults"] {
        if let Some(rate) = setting(&folder.text(file)?.unwrap_or_default(), "CONFIG_ESP_CONSOLE_UART_BAUDRATE") {
            return rate_in(file, rate).map(Some);
        }
    }
    Ok(None)
}
