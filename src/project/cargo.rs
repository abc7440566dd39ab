//! Cargo: the manifest for the program, and the `runner` in `.cargo/config.toml` for the flasher.
//!
//! A runner usually stays to show the board's output. A flash command must end, so that part is taken out.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::flasher::{is_gdb, program_of, uses_probe};
use super::{Folder, Project, arduino, esp_idf, rate_in, words, wrong};
use crate::base::error::Result;
use crate::base::pattern::fixed;
use crate::base::toml_file;

const MANIFEST: &str = "Cargo.toml";
const SETTINGS: &str = ".cargo/config.toml";
/// The options of `probe-rs run` that `cargo flash` has too, and whether each takes a value.
const PROBE_OPTIONS: [(&str, bool); 7] = [
    ("--chip", true),
    ("--chip-description-path", true),
    ("--probe", true),
    ("--protocol", true),
    ("--speed", true),
    ("--connect-under-reset", false),
    ("--allow-erase-all", false),
];

fn toml_in(folder: &Folder, file: impl AsRef<Path>) -> Result<Option<Value>> {
    let parsed = folder.text(&file)?.map(|text| toml_file::parse(&text)).transpose();
    parsed.map_err(|(line, message)| wrong(&file, format_args!("line {line}: {}", message.trim_end_matches('.'))))
}

pub fn read(folder: &Folder) -> Result<Option<Project>> {
    let Some(manifest) = toml_in(folder, MANIFEST)? else { return Ok(None) };
    // Each with the folder that its paths start from, the nearest first.
    let (mut settings, mut root) = (Vec::new(), None);
    for above in folder.path.ancestors() {
        let own = toml_in(folder, above.join(SETTINGS))?.or(toml_in(folder, above.join(".cargo/config"))?);
        settings.extend(own.map(|own| (above, own)));
        if root.is_none() && toml_in(folder, above.join(MANIFEST))?.is_some_and(|found| found["workspace"].is_object())
        {
            root = Some(above);
        }
    }
    let of_build = |key: &str| {
        settings.iter().map(|(above, own)| (*above, &own["build"][key])).find(|(_, value)| !value.is_null())
    };
    let Some(target) =
        folder.one_of("target", of_build("target").map_or(Vec::new(), |(_, target)| texts_in(target)))?
    else {
        // Beside another system's files, it may be a tool or a library of theirs.
        if folder.path.join("CMakeLists.txt").is_file() {
            return Ok(None);
        }
        return Err(wrong(SETTINGS, "it has no `build.target`, so this package is for no board"));
    };
    let target =
        Path::new(target.trim_end_matches(".json")).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let program = folder.one_of("program", programs_in(folder, &manifest))?;
    let program =
        program.ok_or_else(|| wrong(MANIFEST, "it has no program. Run this in the firmware's own package"))?;

    let output = (folder.variable)("CARGO_TARGET_DIR").map(PathBuf::from);
    let output = output.or_else(|| of_build("target-dir").and_then(|(above, path)| Some(above.join(path.as_str()?))));
    let output = output.unwrap_or(root.unwrap_or(folder.path).join("target")).join(&target);
    let elf_of = |profile| {
        folder.relative(&output.join(profile).join(&program)).with_added_extension(if target.starts_with("avr") {
            "elf"
        } else {
            ""
        })
    };
    let built_at = |profile| folder.path.join(elf_of(profile)).metadata().and_then(|file| file.modified()).ok();
    let profile = if built_at("release") > built_at("debug") { "release" } else { "debug" };
    let mut project = Project { kind: "Cargo", elf: elf_of(profile), ..Project::default() };
    project.notes.push(format!("The {profile} build is used. For the other, build that and run this again."));

    let runner = runner_for(folder, &target, settings.iter().map(|(_, own)| own))?;
    let program_options =
        [words(&["--bin", &program]), if profile == "release" { words(&["--release"]) } else { Vec::new() }];
    set_flash(folder, &mut project, runner, program_options.concat())?;
    Ok(Some(project))
}

/// Cargo takes a list, or words in one text.
fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(String::from).collect(),
        other => other.as_str().unwrap_or_default().split_whitespace().map(String::from).collect(),
    }
}

fn programs_in(folder: &Folder, manifest: &Value) -> Vec<String> {
    if let Some(name) = manifest["package"]["default-run"].as_str() {
        return vec![name.into()];
    }
    let listed = manifest["bin"].as_array().map_or(&[][..], Vec::as_slice);
    let mut names: Vec<String> = listed.iter().filter_map(|program| Some(program["name"].as_str()?.into())).collect();
    for source in
        ["src/main.rs", "src/bin/*.rs", "src/bin/*/main.rs"].into_iter().flat_map(|pattern| folder.find(pattern))
    {
        let name = match source.parent().filter(|parent| source.ends_with("main.rs") && !parent.ends_with("bin")) {
            Some(parent) if parent == Path::new("src") => manifest["package"]["name"].as_str(),
            Some(parent) => parent.file_name().and_then(|name| name.to_str()),
            None => source.file_stem().and_then(|name| name.to_str()),
        };
        let is_its_source = |program: &Value| {
            program["path"].as_str().is_some_and(|path| Path::new(path.trim_start_matches("./")) == source)
        };
        if let Some(name) =
            name.filter(|name| !listed.iter().any(is_its_source) && !names.iter().any(|own| own == name))
        {
            names.push(name.into());
        }
    }
    names
}

fn runner_for<'a>(folder: &Folder, target: &str, settings: impl Iterator<Item = &'a Value>) -> Result<Vec<String>> {
    let tables: Vec<_> = settings.filter_map(|own| own["target"].as_object()).flatten().collect();
    let with_runner = tables.iter().filter(|(_, table)| !table["runner"].is_null());
    if let Some((_, table)) = with_runner.clone().find(|(key, _)| *key == target) {
        return Ok(texts_in(&table["runner"]));
    }
    // Only the compiler can tell for certain which conditions hold, but the architecture rules most out.
    let architecture = if target.starts_with("thumb") { "arm" } else { target };
    let may_hold = |key: &str| {
        let mut named = fixed!(r#"target_arch *= *"(\w+)""#).captures_iter(key).peekable();
        key.starts_with("cfg(") && (named.peek().is_none() || named.any(|name| architecture.starts_with(&name[1])))
    };
    let runners: Vec<_> =
        with_runner.filter(|(key, _)| may_hold(key)).map(|(_, table)| texts_in(&table["runner"])).collect();
    let chosen = folder.one_of("runner", runners.iter().map(|runner| runner.join(" ")).collect())?;
    let runner = runners.into_iter().find(|runner| Some(runner.join(" ")) == chosen);
    runner.ok_or_else(|| wrong(SETTINGS, format_args!("it has no `runner` for {target}, so nothing says how to flash")))
}

/// Takes `--name value` or `--name=value` out of the words, under any of its names.
fn take_option(words: &mut Vec<String>, names: &[&str]) -> Option<String> {
    let index = words.iter().position(|word| names.contains(&word.split('=').next().unwrap_or(word)))?;
    match words.remove(index).split_once('=') {
        Some((_, value)) => Some(value.into()),
        None => (index < words.len()).then(|| words.remove(index)),
    }
}

fn set_flash(
    folder: &Folder,
    project: &mut Project,
    mut runner: Vec<String>,
    program_options: Vec<String>,
) -> Result<()> {
    let program = program_of(runner.first().ok_or_else(|| wrong(SETTINGS, "its `runner` is empty"))?);
    let remove = |runner: &mut Vec<String>, flags: &[&str]| runner.retain(|word| !flags.contains(&word.as_str()));
    let mut rate = None;
    match program.as_str() {
        "probe-rs" | "probe-run" => {
            project.flash = [words(&["cargo", "flash"]), program_options].concat();
            for (name, takes_value) in PROBE_OPTIONS {
                if takes_value {
                    project
                        .flash
                        .extend(take_option(&mut runner, &[name]).into_iter().flat_map(|value| [name.into(), value]));
                } else if runner.iter().any(|word| word == name) {
                    project.flash.push(name.into());
                }
            }
            project.uses_probe = true;
            return Ok(());
        }
        "espflash" => {
            remove(&mut runner, &["--monitor", "-M"]);
            take_option(&mut runner, &["--log-format", "-L"]);
            rate = take_option(&mut runner, &["--monitor-baud", "-r"]);
            (project.port, project.vendors) = (take_option(&mut runner, &["--port", "-p"]), esp_idf::VENDORS);
            runner.extend(words(&["--port", "{port}"]));
        }
        "ravedude" => {
            let general = toml_in(folder, "Ravedude.toml")?.unwrap_or_default()["general"].take();
            if general["open-console"] == true {
                return Err(wrong(
                    "Ravedude.toml",
                    "with `open-console` the flasher never ends. Give -c to the runner instead",
                ));
            }
            rate = take_option(&mut runner, &["--baudrate", "-b", "-cb"]);
            rate = rate.or(general["serial-baudrate"].as_u64().map(|rate| rate.to_string()));
            remove(&mut runner, &["--open-console", "-c"]);
            (project.port, project.vendors) = (take_option(&mut runner, &["--port", "-P"]), arduino::VENDORS);
            project.profile = Some("arduino");
            runner.extend(words(&["--port", "{port}"]));
        }
        "elf2uf2-rs" => remove(&mut runner, &["--serial", "-s", "--term", "-t"]),
        name if is_gdb(name) => {
            remove(&mut runner, &["--batch", "-batch"]);
            runner.insert(1, "--batch".into());
            project.notes.push("gdb's script must load the program, let it run and end.".into());
        }
        "picotool" => {}
        _ => project.notes.push("The runner is used as it is. It must end once it has flashed.".into()),
    }
    project.baudrate = rate.map(|rate| rate_in(SETTINGS, &rate)).transpose()?;
    runner.push(project.elf.to_string_lossy().into_owned());
    (project.uses_probe, project.flash) = (uses_probe(&runner), runner);
    project.notes.push("This flash command does not build, so build first.".into());
    Ok(())
}
