//! `uartist init`, on projects whose files were written for this test in each tool's format.

use std::fs;
use std::process::Output;

use serde_json::{Value, json};

use crate::rig::{Bench, has};

type Files<'a> = &'a [(&'a str, &'a str)];

fn write(bench: &Bench, files: Files, save: fn(&str) -> Vec<u8>) {
    for (name, text) in files {
        let path = bench.path("pump").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, save(text)).unwrap();
    }
}

fn init(bench: &Bench, arguments: &[&str]) -> Output {
    let mut command = bench.command(&[&["init", "--port", "/dev/board"], arguments].concat());
    command.current_dir(bench.path("pump")).env_clear().env("UARTIST_HOME", bench.path("home")).output().unwrap()
}

/// The device that is written, which must be the same however the files were saved.
fn device_of(files: Files, arguments: &[&str]) -> Value {
    let plain = |text: &str| text.as_bytes().to_vec();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    let wide = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let devices = [plain, windows, wide].map(|save| {
        let bench = Bench::new();
        write(&bench, files, save);
        let output = init(&bench, arguments);
        assert!(output.status.success(), "{output:?}");
        let text = fs::read_to_string(bench.path("home/config.toml")).unwrap();
        assert_eq!(text.trim(), String::from_utf8_lossy(&output.stdout).trim(), "it shows what it wrote");
        let config: Value = toml::from_str(&text).unwrap();
        let mut device = config["devices"].as_object().unwrap().values().next().unwrap().clone();
        assert_eq!(device["cwd"].take(), bench.path("pump").to_str().unwrap());
        device
    });
    assert!(devices.iter().all(|device| *device == devices[0]), "{devices:?}");
    devices[0].clone()
}

fn refusal(files: Files) -> String {
    let bench = Bench::new();
    write(&bench, files, |text| text.into());
    let output = init(&bench, &[]);
    assert!(!output.status.success() && !bench.path("home/config.toml").exists(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

const PLATFORMIO: &str = "; boards\n[platformio]\nextra_configs =\n  more/*.ini\n[env]\nmonitor_speed = 9600\n\
    [fast]\nrate = 460800 ; the most\n[esp]\nplatform = espressif32\nframework = arduino\nmonitor_speed = ${fast.rate}\n\
    [env:cam]\nextends = esp\nmonitor_dtr = 0\nmonitor_rts: 0\nbuild_flags =\n  -DA=1\n  -DB\n[env:host]\nplatform = native\n";

#[test]
fn platformio_environments_inherit_and_are_chosen_by_name() {
    let files = [
        ("platformio.ini", PLATFORMIO),
        ("more/st.ini", "[env:nucleo]\nplatform = ststm32\nupload_protocol = jlink\n"),
    ];
    let flash = words("pio run -e cam -t upload --upload-port {port}");
    has(
        &device_of(&files, &["--name", "cam"]),
        json!({ "port": "/dev/board", "baudrate": 460800, "dtr": false, "rts": false, "device": "arduino",
                "elf": ".pio/build/cam/firmware.elf", "flash": flash, "release_port": true }),
    );
    has(
        &device_of(&files, &["--name", "nucleo"]),
        json!({ "baudrate": 9600, "device": null, "flash": words("pio run -e nucleo -t upload"), "release_port": false }),
    );
    assert!(refusal(&files).contains("as --name: cam, nucleo"));
    assert!(refusal(&[("platformio.ini", "[env:a]\nmonitor_speed = fast\n")]).contains("\"fast\" is no baud rate"));
    assert!(refusal(&[("platformio.ini", "[env:a]\nboard\n")]).contains("line 2"));
}

#[test]
fn esp_idf_is_read_before_and_after_its_first_build() {
    let lists =
        ("CMakeLists.txt", "include($ENV{IDF_PATH}/tools/cmake/project.cmake)\n# project(old)\nproject(valve)\n");
    has(
        &device_of(&[lists, ("sdkconfig", "CONFIG_ESP_CONSOLE_UART_BAUDRATE=74880\n")], &[]),
        json!({ "baudrate": 74880, "elf": "build/valve.elf", "flash": words("idf.py -p {port} flash") }),
    );
    let built = [
        lists,
        ("out/project_description.json", r#"{"app_elf": "v2.elf", "monitor_baud": "921600"}"#),
        ("out/bootloader/project_description.json", r#"{"app_elf": "bootloader.elf"}"#),
    ];
    has(
        &device_of(&built, &[]),
        json!({ "baudrate": 921600, "elf": "out/v2.elf", "flash": words("idf.py -B out -p {port} flash") }),
    );
}

#[test]
fn zephyr_gives_its_runner_its_console_and_with_sysbuild_its_own_image() {
    let tree = "/ {\n\tchosen {\n\t\tzephyr,console = &usart2;\n\t};\n\tusart1: serial@1 {\n\t\tcurrent-speed = < 0x2580 >;\n\t};\n\
                \tusart2: arduino_serial: serial@2 {\n\t\tcurrent-speed = < 0x38400 >;\n\t};\n};\n";
    let sysbuild = [
        ("build/domains.yaml", "default: app\ndomains:\n  - name: app\n  - name: mcuboot\n"),
        ("build/app/zephyr/runners.yaml", "flash-runner: jlink\nconfig:\n  elf_file: zephyr.elf\n"),
        ("build/app/zephyr/zephyr.dts", tree),
        ("build/mcuboot/zephyr/runners.yaml", "flash-runner: jlink\n"),
    ];
    has(
        &device_of(&sysbuild, &[]),
        json!({ "baudrate": 230400, "elf": "build/app/zephyr/zephyr.elf", "flash": ["west", "flash"], "release_port": false }),
    );
    has(
        &device_of(&[("build/zephyr/runners.yaml", "flash-runner: esp32\n")], &[]),
        json!({ "flash": words("west flash --esp-device {port}"), "release_port": true }),
    );
    assert!(refusal(&[("CMakeLists.txt", "find_package(Zephyr REQUIRED)\nproject(a)\n")]).contains("west build"));
}

#[test]
fn a_sketch_gives_its_rate_and_must_name_its_board() {
    let sketch =
        ("pump.ino", "#define RATE 57600UL\nvoid setup() {\n  // Serial.begin(300);\n  Serial.begin(RATE);\n}\n");
    let flash = words("arduino-cli compile --upload --port {port} --output-dir build --fqbn arduino:avr:uno");
    has(
        &device_of(&[sketch, ("sketch.yaml", "default_fqbn: arduino:avr:uno\n")], &[]),
        json!({ "baudrate": 57600, "device": "arduino", "elf": "build/pump.ino.elf", "flash": flash }),
    );
    let profiles = "profiles:\n  mega:\n    fqbn: arduino:avr:mega\n    port_config:\n      baudrate: 19200\n";
    let device = device_of(&[("pump.ino", ""), ("sketch.yaml", profiles)], &[]);
    assert!(device["baudrate"] == 19200 && device["flash"].to_string().ends_with(r#""--profile","mega"]"#), "{device}");
    assert!(refusal(&[sketch]).contains("board attach"));
}

#[test]
fn a_pico_project_names_its_program() {
    let lists = "project(blink C CXX ASM)\npico_sdk_init()\nadd_executable(${PROJECT_NAME}\n  main.c)\npico_enable_stdio_usb(blink 1)\n";
    has(
        &device_of(&[("CMakeLists.txt", lists)], &[]),
        json!({ "elf": "build/blink.elf", "flash": words("picotool load -f -x build/blink.elf"), "release_port": true }),
    );
}

#[test]
fn a_cargo_runner_becomes_a_command_that_ends() {
    let elf = |target| format!("target/{target}/debug/app");
    let (arm, esp, avr) = ("thumbv7em-none-eabihf", "riscv32imc-unknown-none-elf", "avr-none");
    for (target, runner, flash, releases) in [
        (
            arm,
            "'probe-rs run --chip=nRF52840_xxAA --preverify'",
            "cargo flash --bin app --chip nRF52840_xxAA".into(),
            false,
        ),
        (arm, "['gdb-multiarch', '-x', 'a.gdb']", format!("gdb-multiarch --batch -x a.gdb {}", elf(arm)), false),
        (esp, "'espflash flash --monitor -L defmt'", format!("espflash flash --port {{port}} {}", elf(esp)), true),
        (avr, "'ravedude uno -cb 57600'", format!("ravedude uno --port {{port}} {}.elf", elf(avr)), true),
    ] {
        let settings = format!(
            "[build]\ntarget = '{target}'\n[target.'cfg(target_os = \"none\")']\nrunner = {runner}\n\
             [target.'cfg(target_arch = \"xtensa\")']\nrunner = 'other'\n"
        );
        let files =
            [("Cargo.toml", "[package]\nname = 'app'\n"), ("src/main.rs", ""), (".cargo/config.toml", &settings)];
        has(&device_of(&files, &[]), json!({ "flash": words(&flash), "release_port": releases }));
    }
    assert!(refusal(&[("Cargo.toml", "[package]\nname = 'app'\n")]).contains("build.target"));
    assert!(refusal(&[("notes.txt", "")]).contains("is no project of"));
}

#[test]
fn the_rest_of_the_file_stays_as_it_is_and_a_second_run_changes_only_its_own_keys() {
    let (bench, file) = (Bench::new(), "home/config.toml");
    write(&bench, &[("platformio.ini", "[env:a\"b']\nmonitor_speed = 9600\n")], |text| text.into());
    let old = "\u{feff}# mine\r\n[devices.router] # at home\r\nport = 'demo'\r\n# the end\r\n";
    bench.configure(old);
    assert!(init(&bench, &["--print"]).stdout.starts_with(b"[devices.pump]\n"));
    assert_eq!(fs::read_to_string(bench.path(file)).unwrap(), old);
    assert!(init(&bench, &[]).status.success());
    let first = fs::read_to_string(bench.path(file)).unwrap();
    assert!(first.starts_with(old) && !first.replace("\r\n", "").contains('\n'), "{first:?}");

    let edited = first.replace("9600\r\n", "9600 # slow\r\n") + "read_only = true\r\n";
    bench.configure(&edited);
    assert!(init(&bench, &["--baud", "19200"]).status.success());
    assert_eq!(fs::read_to_string(bench.path(file)).unwrap(), edited.replace("9600", "19200"));

    bench.configure("[devices.pump]\nport = 'demo'\n");
    assert!(String::from_utf8_lossy(&init(&bench, &[]).stderr).contains("is taken"));
}
