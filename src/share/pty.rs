//! The guest of a pseudo-terminal, which is whoever has that open.
//!
//! No system tells its master of an opening or a new rate, so we look at short intervals.

use std::convert::Infallible;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, QueueSelector};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::watch;

use super::Host;
use super::feed::Feed;
use super::guest::Guest;
use crate::base::error::{Error, Result};
use crate::base::line_settings::{Settings, Signal};
use crate::host::diagnostics;
use crate::host::home::{Home, create_private_folder};
use crate::host::occupant;
use crate::registry::file_name;
use crate::signals::RESET_PULSE;

const LOOK_INTERVAL: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_millis(1);
const SLOWEST_RETRY: Duration = Duration::from_millis(128);
const READ_BYTES: usize = 4096;
/// How avrdude greets an Arduino's bootloader, after a pulse of DTR that a pseudo-terminal can't carry.
const STK500_SYNC: &[u8] = b"0 ";

fn folder_of_links(home: &Home) -> PathBuf {
    home.state.join("shared")
}

/// Those of a hub that has ended lead to numbers that other terminals will get.
pub fn remove_stale_links(home: &Home) {
    let _ = std::fs::remove_dir_all(folder_of_links(home));
}

/// Returns the path under which it can be opened.
pub fn offer(host: Host, found_empty: watch::Sender<()>) -> Result<String> {
    let link = folder_of_links(&host.registry.home).join(file_name(&host.port.name));
    let pty = Pty::new(&link, host.port.settings().baudrate)?;
    tokio::spawn(attend(host, pty, found_empty));
    Ok(link.display().to_string())
}

struct Pty {
    master: OwnedFd,
    node: PathBuf,
    link: PathBuf,
}

impl Pty {
    fn new(link: &Path, baudrate: u32) -> Result<Self> {
        let make = || -> std::io::Result<Self> {
            let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
            rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
            pty::grantpt(&master).and_then(|()| pty::unlockpt(&master))?;
            let node = std::ffi::OsString::from_vec(pty::ptsname(&master, Vec::new())?.into_bytes()).into();
            rustix::fs::chmod(&node, Mode::RUSR | Mode::WUSR)?;
            let pty = Self { master, node, link: link.into() };
            pty.reset(baudrate)?;
            rustix::io::ioctl_fionbio(&pty.master, true)?;
            let folder = link.parent().unwrap_or(link);
            create_private_folder(folder)?;
            let beside =
                tempfile::Builder::new().make_in(folder, |path| std::os::unix::fs::symlink(&pty.node, path))?;
            beside.persist(link)?;
            Ok(pty)
        };
        make().map_err(|cause| Error::io(format_args!("make the pseudo-terminal {}", link.display()), &cause))
    }

    /// Makes it raw, and drops what the last guest left unread. Opening it once also makes its master report a hang-up.
    fn reset(&self, baudrate: u32) -> std::io::Result<()> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let slave = File::from(rustix::fs::open(&self.node, flags, Mode::empty())?);
        let mut settings = termios::tcgetattr(&slave)?;
        settings.make_raw();
        settings.set_speed(baudrate)?;
        termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
        Ok(termios::tcflush(&slave, QueueSelector::IFlush)?)
    }

    fn rate(&self) -> Option<u32> {
        Some(termios::tcgetattr(&self.master).ok()?.output_speed()).filter(|rate| *rate > 0)
    }

    /// Whether it is open, or has bytes of one who has come and gone.
    fn has_guest(&self) -> bool {
        let mut watched = [PollFd::new(&self.master, PollFlags::IN)];
        let is_polled = rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok();
        let has_bytes = rustix::io::ioctl_fionread(&self.master).is_ok_and(|count| count > 0);
        is_polled && (!watched[0].revents().contains(PollFlags::HUP) || has_bytes)
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if self.link.read_link().is_ok_and(|target| target == self.node) {
            let _ = std::fs::remove_file(&self.link);
        }
    }
}

async fn attend(host: Host, mut pty: Pty, found_empty: watch::Sender<()>) {
    let (mut offered, mut was_visited) = (host.port.settings().baudrate, false);
    while !host.ended.is_cancelled() {
        // The guest may have been there for most of the interval.
        let feed = Feed::of(&host.port);
        host.ended.run_until_cancelled(tokio::time::sleep(LOOK_INTERVAL)).await;
        if !pty.has_guest() {
            let rate = host.port.settings().baudrate;
            if std::mem::take(&mut was_visited) || pty.rate() != Some(rate) {
                let _ = pty.reset(rate);
            }
            offered = rate;
            found_empty.send_replace(());
            continue;
        }
        let node = pty.node.clone();
        let name = tokio::task::spawn_blocking(move || occupant::holders(&node).pop()).await.unwrap_or_default();
        let mut guest = Guest::admit(&host, name);
        let ending = visit(&pty, &mut guest, feed, offered).await;
        // Only a hang-up tells a guest that its bytes go nowhere.
        if ending.is_err() && !host.ended.is_cancelled() {
            match Pty::new(&pty.link, offered) {
                Ok(new) => pty = new,
                Err(error) => {
                    diagnostics::error(error.message);
                    host.ended.cancel();
                }
            }
        }
        guest.leave(ending).await;
        was_visited = true;
    }
}

/// Returns once the guest has gone. `rate` is the one that the pseudo-terminal had before it came.
async fn visit(pty: &Pty, guest: &mut Guest, feed: Feed, rate: u32) -> Result<()> {
    let unwatched = |cause: std::io::Error| Error::io("watch the pseudo-terminal", &cause);
    // A registration of its own for each guest, since a hang-up would stay on the last one.
    let master = pty.master.try_clone().map_err(unwatched)?;
    // SAFETY: it owns the descriptor, and never swaps or closes it before it is dropped.
    let master = unsafe { AsyncFd::register(master) }.map_err(|cause| unwatched(cause.into()))?;
    tokio::select! {
        ending = hear(pty, &master, guest, rate) => ending,
        Err(reason) = speak(&master, feed) => Err(reason),
    }
}

async fn speak(master: &AsyncFd<OwnedFd>, mut feed: Feed) -> Result<Infallible> {
    loop {
        let bytes = feed.next().await?;
        let (mut rest, mut pause) = (&bytes[..], FIRST_RETRY);
        while !rest.is_empty() {
            match rustix::io::write(master, rest) {
                Ok(count) => (rest, pause) = (&rest[count..], FIRST_RETRY),
                // The guest may never read.
                Err(_) => {
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(SLOWEST_RETRY);
                }
            }
        }
    }
}

async fn hear(pty: &Pty, master: &AsyncFd<OwnedFd>, guest: &mut Guest, mut rate: u32) -> Result<()> {
    let mut buffer = [0; READ_BYTES];
    loop {
        let read = rustix::io::read(master, &mut buffer);
        if let Some(baudrate) = pty.rate().filter(|asked| std::mem::replace(&mut rate, *asked) != *asked) {
            guest.configure(Settings { baudrate, ..guest.settings() }).await?;
        }
        match read {
            Ok(count @ 1..) => {
                if &buffer[..count] == STK500_SYNC && !guest.has_written() {
                    reset_arduino(guest).await?;
                }
                guest.write(&buffer[..count]).await?;
                tokio::task::yield_now().await;
            }
            Err(Errno::AGAIN | Errno::INTR) => tokio::select! {
                biased;
                Ok(mut ready) = master.ready(Interest::READABLE) => {
                    // The next guest may have opened it since a hang-up, which can't be cleared.
                    if ready.ready().is_read_closed() { tokio::time::sleep(Duration::from_millis(1)).await } else { ready.clear_ready() }
                }
                () = tokio::time::sleep(LOOK_INTERVAL) => {}
                Err(reason) = guest.tend() => return Err(reason),
            },
            _ => return Ok(()),
        }
    }
}

async fn reset_arduino(guest: &mut Guest) -> Result<()> {
    guest.begin_protocol().await?;
    guest.set_signal(Signal::Dtr, false).await?;
    tokio::time::sleep(RESET_PULSE).await;
    guest.set_signal(Signal::Dtr, true).await
}
