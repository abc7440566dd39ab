//! What a flasher's command says about how it reaches the board.

/// Programs that work only through a debug probe.
const PROBE_PROGRAMS: [&str; 11] = [
    "openocd",
    "pyocd",
    "probe-rs",
    "probe-run",
    "cargo-flash",
    "st-flash",
    "jlink",
    "jlinkexe",
    "nrfjprog",
    "linkserver",
    "wlink",
];

/// Without its folder and Windows's ending, in lower case.
pub fn program_of(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

pub fn is_gdb(program: &str) -> bool {
    program.split('-').any(|part| part == "gdb")
}

/// Whether it is known to use a debug probe, and so not the board's serial port.
pub fn uses_probe(words: &[String]) -> bool {
    let Some((first, arguments)) = words.split_first() else { return false };
    let (program, next) = (program_of(first), arguments.first().map_or("", String::as_str));
    let is_probes = match program.as_str() {
        "cargo" => next == "flash",
        "nrfutil" => next == "device",
        "stm32_programmer_cli" => {
            arguments.iter().any(|word| ["port=swd", "port=jtag"].contains(&word.to_lowercase().as_str()))
        }
        name => PROBE_PROGRAMS.contains(&name) || is_gdb(name),
    };
    is_probes && !words.iter().any(|word| word.contains("{port}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_probes_program_is_known_unless_it_is_given_the_port() {
        for (command, uses_probe) in [
            ("/opt/arm/bin/arm-none-eabi-gdb --batch", true),
            ("gdb-multiarch -x load.gdb", true),
            (r"C:\SEGGER\JLink.exe -CommandFile a", true),
            ("cargo flash --chip nRF52840_xxAA", true),
            ("STM32_Programmer_CLI -c port=SWD", true),
            ("STM32_Programmer_CLI -c port=COM3", false),
            ("gdb -ex target-remote-{port}", false),
            ("cargo espflash flash", false),
            ("make flash", false),
        ] {
            assert_eq!(
                super::uses_probe(&Vec::from_iter(command.split(' ').map(String::from))),
                uses_probe,
                "{command}"
            );
        }
    }
}
