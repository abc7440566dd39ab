//! Whatever a log file holds, paging either way gives each finished line once, and any place or boot can be asked for.
#![no_main]

use uartist::log::reader::{Position, Query, read};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [size, offset, content @ ..] = input else { return };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("serial_20270104.log"), content).unwrap();
    let mut lines: Vec<_> = content.split(|&byte| byte == b'\n').map(String::from_utf8_lossy).collect();
    lines.pop();
    let query = || Query { lines: usize::from(size % 16) + 1, budget: usize::from(*size) * 4, ..Query::default() };

    let (mut backwards, mut forwards, mut before, mut after) = (Vec::new(), Vec::new(), None, None);
    loop {
        let page = read(folder.path(), &Query { before, ..query() }).unwrap();
        page.lines.iter().for_each(|line| _ = (line.time(), line.text()));
        backwards.splice(..0, page.lines.into_iter().map(|line| line.raw));
        before = page.older;
        if before.is_none() {
            break;
        }
    }
    while let page = read(folder.path(), &Query { after, first: true, ..query() }).unwrap()
        && !page.lines.is_empty()
    {
        after = Some(page.newer);
        forwards.extend(page.lines.into_iter().map(|line| line.raw));
    }
    assert_eq!(backwards, lines);
    assert_eq!(forwards, lines);

    let _ = uartist::log::boots::read(folder.path(), None, usize::from(*size) + 1).unwrap();
    let _ = Position::parse("before", &String::from_utf8_lossy(content));
    let place = |offset| Position::parse("before", &format!("20270104:{offset}")).ok();
    for first in [false, true] {
        let until = Some("2027-01-04 09:15:02".into());
        read(folder.path(), &Query { after: place(offset), before: place(size), until, first, ..query() }).unwrap();
    }
});
