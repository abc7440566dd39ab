//! Notices another program that opens our port without heeding its lock, and so takes some of its bytes. Only Linux tells.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::host::occupant;

/// One for all ports, since a user may have only 128. None if there is none to be had.
static EVENTS: LazyLock<Option<Arc<OwnedFd>>> = LazyLock::new(|| {
    let events = Arc::new(inotify::init(CreateFlags::CLOEXEC).ok()?);
    let read = events.clone();
    std::thread::Builder::new().spawn(move || follow(&read)).ok().map(|_| events)
});
static WATCHED: Mutex<Vec<(i32, Weak<OtherReaders>)>> = Mutex::new(Vec::new());

pub struct OtherReaders {
    node: PathBuf,
    /// It is held during a look, so that an older answer can't replace a newer one.
    looking: Mutex<()>,
    names: Mutex<Vec<String>>,
}

impl OtherReaders {
    /// For a port that we have just opened.
    pub fn watch(node: &Path, is_pseudo: bool) -> Arc<Self> {
        let watch = Arc::new(Self { node: node.into(), looking: Mutex::default(), names: Mutex::default() });
        let flags = WatchFlags::OPEN | WatchFlags::CLOSE_WRITE | WatchFlags::CLOSE_NOWRITE;
        let mut watched = WATCHED.lock();
        if let Some(number) = EVENTS.as_ref().and_then(|events| inotify::add_watch(events, node, flags).ok()) {
            watched.retain(|(_, other)| other.strong_count() > 0);
            watched.push((number, Arc::downgrade(&watch)));
        }
        // A real port that someone has open is refused, but a pseudo-terminal always has its maker.
        if is_pseudo {
            let first = watch.clone();
            tokio::task::spawn_blocking(move || first.look());
        }
        watch
    }

    /// Blocks.
    fn look(&self) {
        let _looking = self.looking.lock();
        let names = occupant::readers(&self.node);
        *self.names.lock() = names;
    }

    pub fn warning(&self) -> Option<String> {
        let names = self.names.lock().join(", ");
        let warning = format!("{names} has this port open too. Whatever it reads is missing here, so close it there.");
        Some(warning).filter(|_| !names.is_empty())
    }
}

fn follow(events: &OwnedFd) {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut reader = inotify::Reader::new(events, &mut buffer);
    loop {
        let number = match reader.next() {
            Ok(event) => event.wd(),
            Err(rustix::io::Errno::INTR) => continue,
            Err(_) => return,
        };
        let watches: Vec<_> = WATCHED
            .lock()
            .iter()
            .filter(|watched| watched.0 == number)
            .filter_map(|watched| watched.1.upgrade())
            .collect();
        watches.iter().for_each(|watch| watch.look());
    }
}
