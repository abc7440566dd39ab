//! Imports run one way, and the architecture's page lists the modules in that order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the crate's root, such as `["ops", "console", "send"]`.
type Module = Vec<String>;

/// Their files add methods to one large type, and each calls those of the others.
const ONE_TYPE_IN_MANY_FILES: [&str; 2] = ["console", "term"];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// Each module's code, without its comments and its tests.
fn modules() -> BTreeMap<Module, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let left_out = Regex::new(r"(?ms)^\s*//.*?$|^#\[cfg\((?:all\()?test\b[^\n]*\nmod .*").unwrap();
    let files = files_under(&source).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
    let read = |file: PathBuf| {
        let path = file.strip_prefix(&source).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned()).filter(|name| name != "mod");
        (names.collect(), left_out.replace_all(&std::fs::read_to_string(&file).unwrap(), "").into_owned())
    };
    files.map(read).filter(|(module, _): &(Module, _)| *module != ["lib"] && *module != ["main"]).collect()
}

/// The paths that begin with `crate` or `super`, with each name of a list in braces.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let path = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
    let mut all = Vec::new();
    for found in path.captures_iter(code) {
        let mut start = if &found[1] == "crate" { Vec::new() } else { module[..module.len() - 1].to_vec() };
        for name in found[2].split("::").skip(1) {
            if name == "super" { _ = start.pop() } else { start.push(name.into()) }
        }
        let listed = found.get(3).map_or("", |list| list.as_str()).split(',');
        all.extend(listed.map(|item| start.iter().cloned().chain(item.trim().split("::").map(String::from)).collect()));
    }
    all
}

/// Each pair of a module and one beside it that it uses. All that is inside a folder counts as the folder.
fn uses() -> BTreeSet<(Module, Module)> {
    let modules = modules();
    let mut uses = BTreeSet::new();
    for (module, code) in &modules {
        for import in imports(module, code) {
            let Some(fork) = module.iter().zip(&import).position(|(own, other)| own != other) else { continue };
            if modules.contains_key(&import[..=fork]) {
                uses.insert((module[..=fork].to_vec(), import[..=fork].to_vec()));
            }
        }
    }
    uses
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut uses = uses();
    assert!(uses.contains(&(vec!["cli".into()], vec!["hub".into()])), "the imports were not read");
    uses.retain(|(user, _)| user.len() == 1 || !ONE_TYPE_IN_MANY_FILES.contains(&user[0].as_str()));
    // What is left when all that uses nothing, or that nothing uses, has been taken away.
    loop {
        let before = uses.clone();
        uses.retain(|(user, used)| {
            before.iter().any(|next| next.0 == *used) && before.iter().any(|last| last.1 == *user)
        });
        if uses == before {
            break;
        }
    }
    let circles: Vec<String> =
        uses.iter().map(|(user, used)| format!("{} -> {}", user.join("/"), used.join("/"))).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn the_architecture_lists_each_module_after_those_that_it_imports() {
    let page = include_str!("../docs/architecture.md");
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| In `src/` |"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let listed: Vec<&str> = rows.map(|row| row.split('`').nth(1).unwrap().trim_end_matches('/')).collect();
    let present: BTreeSet<String> = modules().into_keys().map(|module| module[0].clone()).collect();
    assert_eq!(listed.iter().map(|name| name.to_string()).collect::<BTreeSet<_>>(), present);
    let place = |module: &Module| listed.iter().position(|name| *name == module[0]);
    for (user, used) in uses().iter().filter(|(user, _)| user.len() == 1) {
        assert!(place(used) < place(user), "{user:?} imports {used:?}, which is listed after it");
    }
}
