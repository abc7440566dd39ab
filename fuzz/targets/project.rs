//! Whatever a firmware project's files hold, `uartist init` gets a project or an error.
#![no_main]

use uartist::project::{Folder, read};

const FILES: [&str; 16] = [
    "platformio.ini",
    "extra.ini",
    "Cargo.toml",
    ".cargo/config.toml",
    "Embed.toml",
    "CMakeLists.txt",
    "pico_sdk_import.cmake",
    "sdkconfig",
    "prj.conf",
    "build/CMakeCache.txt",
    "build/project_description.json",
    "build/domains.yaml",
    "build/zephyr/runners.yaml",
    "build/zephyr/zephyr.dts",
    "sketch.yaml",
    "kit.ino",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("kit");
    for (choice, content) in uartist_fuzz::pieces(input) {
        let file = path.join(FILES[usize::from(choice) % FILES.len()]);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
    }
    let choose = &|_: &str, options: &[String]| Ok(input.len() % options.len());
    if let Ok(project) = read(&Folder { path: &path, ports: &[], variable: &|_| None, choose }) {
        assert_ne!(project.baudrate, Some(0));
    }
});
