//! Each file in `tests/recordings` replays to the results that it holds.

use std::path::Path;

#[test]
fn every_recording_replays_to_its_results() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings");
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let replay = uartist::recording::replay(&std::fs::read_to_string(&file).unwrap()).unwrap();
        assert!(!replay.results.is_empty(), "{} checks nothing", file.display());
        for result in replay.results {
            assert_eq!(
                result.outcome,
                result.recorded,
                "{:?} at {} s of {}",
                result.command,
                result.at,
                file.display()
            );
        }
    }
}
