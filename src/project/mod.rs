//! Reads a firmware project's own files, for what a named device needs: its rate, its ELF file and how it is flashed.

mod arduino;
mod cargo;
mod cmake;
mod esp_idf;
pub mod flasher;
mod pico;
mod platformio;
mod zephyr;

use std::path::{Path, PathBuf};

use yaml_rust2::{Yaml, YamlLoader};

use crate::base::error::{Code, Error, Result};
use crate::link::list::Found;

/// What was found. Paths are relative to the project's folder, where they are inside it.
#[derive(Debug, Default)]
pub struct Project {
    pub kind: &'static str,
    pub baudrate: Option<u32>,
    pub elf: PathBuf,
    pub flash: Vec<String>,
    /// The flasher does not use the port.
    pub uses_probe: bool,
    pub profile: Option<&'static str>,
    /// The project's own choice, which may be a glob.
    pub port: Option<String>,
    /// The USB vendors of the ports that are likely to be the board's.
    pub vendors: &'static [u16],
    /// The USB ids that the firmware will have, for a board that has no port until it is flashed.
    pub own_usb: Option<&'static str>,
    pub dtr: Option<bool>,
    pub rts: Option<bool>,
    pub env: Vec<(String, String)>,
    /// Each thing that was assumed, in a sentence.
    pub notes: Vec<String>,
}

/// Takes what is to be chosen, such as "environment", and two or more options. Returns one's index.
pub type Choose<'a> = &'a dyn Fn(&str, &[String]) -> Result<usize>;

/// The folder that is read, and what else a reader may go by.
pub struct Folder<'a> {
    pub path: &'a Path,
    pub ports: &'a [Found],
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    pub choose: Choose<'a>,
}

/// PlatformIO comes first, since its projects hold the others' files too.
pub fn read(folder: &Folder) -> Result<Project> {
    for reader in [platformio::read, cargo::read, esp_idf::read, zephyr::read, pico::read, arduino::read] {
        if let Some(mut project) = reader(folder)? {
            project.elf = folder.relative(&project.elf);
            return Ok(project);
        }
    }
    Err(Code::NotFound.error(format!(
        "{} is no project of PlatformIO, ESP-IDF, Zephyr, Arduino, the Pico SDK or Cargo. Run this in the project's own \
         folder, or write the device into config.toml yourself.",
        folder.path.display()
    )))
}

fn words(command: &[&str]) -> Vec<String> {
    command.iter().map(|&word| word.into()).collect()
}

fn wrong(file: impl AsRef<Path>, fault: impl std::fmt::Display) -> Error {
    Code::Config.error(format!("{}: {fault}.", file.as_ref().display()))
}

fn rate_in(file: impl AsRef<Path>, text: &str) -> Result<u32> {
    let rate = text.trim().parse().ok().filter(|&rate| rate > 0);
    rate.ok_or_else(|| wrong(file, format_args!("{text:?} is no baud rate")))
}

impl Folder<'_> {
    /// With plain line feeds, whatever saved it. None if there is no such file.
    fn text(&self, name: impl AsRef<Path>) -> Result<Option<String>> {
        let path = self.path.join(name);
        if !path.is_file() {
            return Ok(None);
        }
        let bytes = std::fs::read(&path).map_err(|cause| Error::io(format_args!("read {}", path.display()), &cause))?;
        Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n")))
    }

    fn yaml(&self, name: impl AsRef<Path>) -> Result<Option<Yaml>> {
        let Some(text) = self.text(&name)? else { return Ok(None) };
        let documents = YamlLoader::load_from_str(&text).map_err(|fault| wrong(&name, fault))?;
        Ok(Some(documents.into_iter().next().unwrap_or(Yaml::Null)))
    }

    /// The files that match a glob, in the order of their names.
    fn find(&self, pattern: &str) -> Vec<PathBuf> {
        let whole = Path::new(&glob::Pattern::escape(&self.path.to_string_lossy())).join(pattern);
        glob::glob(&whole.to_string_lossy()).into_iter().flatten().flatten().map(|path| self.relative(&path)).collect()
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.path).unwrap_or(path).components().collect()
    }

    /// Asks only if there are several. None if there is nothing to choose from.
    fn one_of(&self, what: &str, mut options: Vec<String>) -> Result<Option<String>> {
        let index = if options.len() > 1 { (self.choose)(what, &options)? } else { 0 };
        Ok(if options.is_empty() { None } else { Some(options.swap_remove(index)) })
    }

    /// The build folder that has one of these files, at the top of the project or in `build`.
    fn build_with(&self, files: &[&str]) -> Result<Option<PathBuf>> {
        let has_file = |build: &PathBuf| files.iter().any(|file| self.path.join(build).join(file).is_file());
        let mut builds: Vec<PathBuf> = self.find("*").into_iter().filter(has_file).collect();
        // A build has others inside it, such as its bootloader's.
        if !builds.contains(&"build".into()) {
            builds.extend(self.find("build/*").into_iter().filter(has_file));
        }
        let names = builds.iter().map(|build| build.to_string_lossy().into_owned()).collect();
        Ok(self.one_of("build folder", names)?.map(Into::into))
    }

    /// Those of these variables that are set. An MCP client does not start in the shell that has them.
    fn variables(&self, names: &[&str]) -> Vec<(String, String)> {
        names.iter().filter_map(|&name| Some((name.to_owned(), (self.variable)(name)?))).collect()
    }
}
