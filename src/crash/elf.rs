//! Turns a report's addresses into functions, files and lines, by the firmware's ELF file. It blocks.

use std::borrow::Cow;
use std::path::Path;

use addr2line::gimli::{self, EndianSlice, RunTimeEndian};
use object::{Object, ObjectSection};
use sha2::{Digest, Sha256};

use super::code::Code;
use super::report::{Address, BuildId, Facts};
use super::unwind;

const LARGEST_FILE: u64 = 1 << 30;
/// With the other fields' budgets, this keeps a result under 8 KB.
const BACKTRACE_BUDGET: usize = 800;
const LONGEST_NAME: usize = 160;
const LARGEST_FUNCTION: u64 = 1 << 20;
const GUESSED: &str = " (guessed)";

#[derive(Debug, Clone, Default)]
pub struct Decoded {
    /// Such as `read_sensor at main.c:42`, the innermost first.
    pub backtrace: Vec<String>,
    /// Why the backtrace is missing or may be wrong.
    pub warning: Option<String>,
}

/// With no addresses, this only checks the file.
pub fn decode(path: &Path, facts: &Facts) -> Decoded {
    let mut backtrace = Vec::new();
    let fault = read(path).and_then(|bytes| add_frames(&bytes, facts, &mut backtrace)).err();
    let mut used = 0;
    backtrace.retain(|frame| {
        used += frame.len() + 3;
        used <= BACKTRACE_BUDGET
    });
    Decoded { backtrace, warning: fault.map(|fault| format!("The ELF file {} {fault}.", path.display())) }
}

/// Read and not mapped, since a build that cuts a mapped file short would kill the hub.
fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("can't be read: {cause}");
    match path.metadata().map_err(unreadable)? {
        file if !file.is_file() => Err("is not a regular file".into()),
        file if file.len() > LARGEST_FILE => Err("is over the limit of 1 GiB".into()),
        _ => std::fs::read(path).map_err(unreadable),
    }
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("is cut short or damaged ({cause})")
}

/// An error completes the sentence "The ELF file …", and may come with frames.
fn add_frames(bytes: &[u8], facts: &Facts, backtrace: &mut Vec<String>) -> Result<(), String> {
    if !bytes.starts_with(b"\x7fELF") {
        return Err("is of another format. Give the linker's output, not the image that is flashed".into());
    }
    let file = object::File::parse(bytes).map_err(damaged)?;
    let sections = gimli::DwarfSections::load(|id| match file.section_by_name(id.name()) {
        Some(section) => section.uncompressed_data(),
        None => Ok(Cow::default()),
    });
    let sections = sections.map_err(damaged)?;
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let lines = addr2line::Context::from_dwarf(sections.borrow(|section| EndianSlice::new(section, endian)));
    let firmware = Firmware { code: Code::of(&file), lines: lines.map_err(damaged)? };

    let has_debug_information = file.has_debug_symbols();
    if !has_debug_information && file.symbols().next().is_none() {
        return Err("is stripped, so it names no function. Give the file as it was before `strip`".into());
    }
    let unwound = facts.dump.as_ref().and_then(|dump| unwind::frames(&file, &firmware.code, dump));
    let addresses = unwound.unwrap_or_else(|| facts.addresses.clone());
    let is_any_in_code = addresses.iter().any(|&address| firmware.code.holds(firmware.instruction_at(address)));
    if is_any_in_code {
        *backtrace = firmware.backtrace(&addresses).map_err(damaged)?;
    }
    check_build_id(&file, bytes, facts.build_id.as_ref())?;
    if !is_any_in_code && !facts.addresses.is_empty() {
        return Err("has no code at any address of the report, so it may be another firmware's".into());
    }
    if !has_debug_information {
        return Err("has no debug information, so it gives no files or lines. Build with -g".into());
    }
    Ok(())
}

fn check_build_id(file: &object::File, bytes: &[u8], reported: Option<&BuildId>) -> Result<(), String> {
    let (reported, own) = match (reported, file.build_id()) {
        (Some(BuildId::FileHash(reported)), _) => (reported, const_hex::encode(Sha256::digest(bytes))),
        (Some(BuildId::Gnu(reported)), Ok(Some(own))) => (reported, const_hex::encode(own)),
        _ => return Ok(()),
    };
    if own.starts_with(reported) {
        return Ok(());
    }
    let own = &own[..own.len().min(reported.len())];
    Err(format!(
        "is not the build that crashed: its build id is {own}, and the report's {reported}. The backtrace may be wrong"
    ))
}

struct Firmware<'a> {
    code: Code<'a>,
    lines: addr2line::Context<EndianSlice<'a, RunTimeEndian>>,
}

impl Firmware<'_> {
    fn instruction_at(&self, address: Address) -> u64 {
        let value = self.code.without_mode(address.value());
        if let Address::Exact(_) = address { value } else { value.saturating_sub(1) }
    }

    fn backtrace(&self, addresses: &[Address]) -> gimli::Result<Vec<String>> {
        let mut backtrace = Vec::new();
        for &address in addresses {
            let at = self.instruction_at(address);
            if let Address::Link(_) = address {
                let (own, first) = (self.code.function_at(at), self.instruction_at(addresses[0]));
                let is_left_over = address != addresses[0] && own.is_some_and(|own| own.contains(&first));
                if is_left_over || !self.code.holds(at) {
                    continue;
                }
            }
            let mut frames = self.frames_at(at)?;
            if frames.is_empty() {
                frames.push(format!("{:#010x}, in no function of the ELF file", address.value()));
            }
            let mark = if matches!(address, Address::Link(_) | Address::Guess(_)) { GUESSED } else { "" };
            backtrace.extend(frames.into_iter().map(|frame| frame + mark));
        }
        Ok(backtrace)
    }

    /// The function at this address, after those that were inlined there.
    fn frames_at(&self, address: u64) -> gimli::Result<Vec<String>> {
        if !self.code.holds(address) {
            return Ok(Vec::new());
        }
        let symbols = self.code.names_at(address);
        let by_symbol = symbols.first().map(|name| demangled(name));
        let (mut found, mut frames, mut outermost) =
            (self.lines.find_frames(address).skip_all_loads()?, Vec::new(), String::new());
        while let Some(frame) = found.next()? {
            let mut name = by_symbol.clone().unwrap_or_else(|| format!("{address:#010x}"));
            if let Some(function) = &frame.function {
                outermost = function.raw_name()?.into_owned();
                name = demangled(&outermost);
            }
            name.truncate(name.floor_char_boundary(LONGEST_NAME));
            frames.push(match frame.location {
                Some(addr2line::Location { file: Some(file), line: Some(line), .. }) => {
                    format!("{name} at {}:{line}", file.rsplit(['/', '\\']).next().unwrap_or(file))
                }
                _ => name,
            });
        }
        // The linker leaves the functions that it has dropped at address 0, where they cover real code.
        // A symbol spells neither a lambda's name nor a template's as the debug information does.
        let is_comparable = !outermost.starts_with("operator") && !outermost.contains(['<', '~']);
        let is_other =
            is_comparable && !symbols.is_empty() && !symbols.iter().any(|symbol| symbol.contains(&outermost));
        let is_dropped = address < LARGEST_FUNCTION && is_other;
        Ok(if frames.is_empty() || is_dropped { Vec::from_iter(by_symbol) } else { frames })
    }
}

fn demangled(name: &str) -> String {
    // The demangler would take a plain name for the code of a type, such as `rx` for `long long restrict`.
    let is_mangled = name.starts_with("_Z") || name.starts_with("_R");
    if is_mangled { addr2line::demangle_auto(name.into(), None).into_owned() } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_mangled_name_is_demangled() {
        for (name, shown) in [("rx", "rx"), ("f", "f"), ("_Reset", "_Reset"), ("_ZN4Uart2rxEi", "Uart::rx(int)")] {
            assert_eq!(super::demangled(name), shown);
        }
    }
}
