//! No archive gives a path that leads outside its folder.
#![no_main]

use std::path::{Component, Path};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // With right checksums, or hardly any input would get past the first header.
    let mut archive = input.to_vec();
    for header in archive.chunks_exact_mut(512) {
        header[148..156].fill(b' ');
        let sum = format!("{:06o}\0", header.iter().map(|&byte| u32::from(byte)).sum::<u32>());
        header[148..155].copy_from_slice(sum.as_bytes());
    }
    for entry in uartist::transfer::archive::unpack(&archive).unwrap_or_default() {
        assert!(Path::new(&entry.path).components().all(|part| matches!(part, Component::Normal(_))), "{entry:?}");
    }
});
