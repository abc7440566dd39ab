//! An Arduino sketch: `sketch.yaml` for the board, and the source for the rate.

use std::path::{Path, PathBuf};

use yaml_rust2::Yaml;

use super::{Folder, Project, rate_in, words, wrong};
use crate::base::error::{Code, Result};
use crate::base::pattern::fixed;

/// Arduino's two, and WCH and FTDI, whose adapters are on most copies.
pub const VENDORS: &[u16] = &[0x2341, 0x2A03, 0x1A86, 0x0403];
const SETTINGS: &str = "sketch.yaml";
const EDITORS_SETTINGS: &str = ".vscode/arduino.json";
/// By the product ids of Arduino's own boards.
const BOARDS: [(&[u16], &str); 4] = [
    (&[0x0001, 0x0043, 0x006A, 0x0243], "arduino:avr:uno"),
    (&[0x0010, 0x0042, 0x0210, 0x0242], "arduino:avr:mega"),
    (&[0x0036, 0x8036], "arduino:avr:leonardo"),
    (&[0x0037, 0x0237, 0x8037, 0x8237], "arduino:avr:micro"),
];

pub fn read(folder: &Folder) -> Result<Option<Project>> {
    let sketches = folder.find("*.ino");
    if sketches.is_empty() {
        return Ok(None);
    }
    let name = folder.path.file_name().unwrap_or_default().to_string_lossy();
    let main = format!("{name}.ino");
    if !sketches.contains(&PathBuf::from(&main)) {
        return Err(wrong(&main, "it is missing. Arduino wants the sketch to have its folder's name"));
    }
    let elf = Path::new("build").join(format!("{main}.elf"));
    let mut project =
        Project { kind: "Arduino", elf, profile: Some("arduino"), vendors: VENDORS, ..Project::default() };
    let settings = folder.yaml(SETTINGS)?.or(folder.yaml("sketch.yml")?).unwrap_or(Yaml::Null);
    let profiles =
        settings["profiles"].as_hash().into_iter().flatten().filter_map(|(name, _)| Some(name.as_str()?.into()));
    let profile = match (settings["default_profile"].as_str(), settings["default_fqbn"].as_str()) {
        (Some(profile), _) => Some(profile.to_owned()),
        (None, Some(_)) => None,
        (None, None) => folder.one_of("profile", profiles.collect())?,
    };
    let own = |key: &str| {
        let in_profile = profile.as_ref().map(|profile| &settings["profiles"][profile.as_str()][key]);
        in_profile.filter(|value| !value.is_badvalue()).unwrap_or(&settings[format!("default_{key}").as_str()]).clone()
    };

    project.flash = words(&["arduino-cli", "compile", "--upload", "--port", "{port}", "--output-dir", "build"]);
    match (&profile, own("fqbn").as_str()) {
        (Some(profile), _) => project.flash.extend(words(&["--profile", profile])),
        (None, Some(board)) => project.flash.extend(words(&["--fqbn", board])),
        (None, None) => {
            let board = board_elsewhere(folder, &mut project.notes)?;
            project.flash.extend(words(&["--fqbn", &board]));
        }
    }
    project.port = own("port").into_string();
    let configured = own("port_config")["baudrate"].clone();
    let configured = configured.as_i64().map(|rate| rate.to_string()).or(configured.into_string());
    let configured = configured.map(|rate| rate_in(SETTINGS, &rate)).transpose()?;
    project.baudrate = rate_in_source(folder, "")?.or(configured);
    if project.baudrate.is_none() {
        project.baudrate = Some(9600);
        project.notes.push("No `Serial.begin` with a plain rate was found, so 9600 is assumed.".into());
    }
    Ok(Some(project))
}

fn board_elsewhere(folder: &Folder, notes: &mut Vec<String>) -> Result<String> {
    if let Some(text) = folder.text(EDITORS_SETTINGS)? {
        let settings: serde_json::Value = json5::from_str(&text).map_err(|fault| wrong(EDITORS_SETTINGS, fault))?;
        if let Some(board) = settings["board"].as_str() {
            let options = settings["configuration"].as_str().filter(|options| !options.is_empty());
            return Ok(options.map_or(board.into(), |options| format!("{board}:{options}")));
        }
    }
    let present =
        folder.ports.iter().filter_map(|port| port.usb.as_ref()).filter(|usb| VENDORS[..2].contains(&usb.vid));
    let mut boards: Vec<String> =
        present.filter_map(|usb| Some(BOARDS.iter().find(|(ids, _)| ids.contains(&usb.pid))?.1.into())).collect();
    boards.dedup();
    let board = folder.one_of("board", boards)?.ok_or_else(|| {
        Code::Config.error(
            "The sketch does not say which board it is for. Name it once, as with `arduino-cli board attach -b \
             arduino:avr:uno`, which writes `default_fqbn` to sketch.yaml.",
        )
    })?;
    notes.push(format!("The sketch names no board, so {board} is taken from the one that is plugged in."));
    Ok(board)
}

/// The rate that the sources in this subfolder give to `Serial.begin`, as a number or as a constant of their own.
pub fn rate_in_source(folder: &Folder, subfolder: &str) -> Result<Option<u32>> {
    let mut source = String::new();
    for ending in ["ino", "cpp", "h"] {
        for file in folder.find(&Path::new(subfolder).join(format!("*.{ending}")).to_string_lossy()) {
            source += &folder.text(file)?.unwrap_or_default();
            source.push('\n');
        }
    }
    let source = fixed!(r#"("(?:\\.|[^"\\\n])*")|//.*|/\*(?s:.*?)\*/"#).replace_all(&source, "$1");
    let number = |word: &str| word.trim_end_matches(['u', 'U', 'l', 'L']).parse::<u32>().ok();
    let constant = |name: &str| {
        let mut definitions =
            fixed!(r"#\s*define\s+(\w+)\s+\(?([0-9]\w*)|(\w+)\s*(?:=|\{)\s*([0-9]\w*)").captures_iter(&source);
        let found = definitions.find(|found| found.get(1).or(found.get(3)).is_some_and(|own| own.as_str() == name))?;
        number(found.get(2).or(found.get(4))?.as_str())
    };
    let calls = fixed!(r"\bSerial\s*\.\s*begin\s*\(\s*(\w+)\s*[,)]").captures_iter(&source);
    let mut rates: Vec<u32> = calls.filter_map(|call| number(&call[1]).or_else(|| constant(&call[1]))).collect();
    rates.sort_unstable();
    rates.dedup();
    let rate = folder.one_of("baud rate", rates.iter().map(u32::to_string).collect())?;
    Ok(rate.and_then(|rate| rate.parse().ok()))
}
