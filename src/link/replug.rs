//! Knows a device again when it comes back, and never takes another one for it.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::list::{self, Found, Usb};
use super::{Address, serial};

pub enum Identity {
    /// With only what tells it from others.
    Usb(Found),
    /// A symlink to a pseudo-terminal, and when it was made. The system hands a closed terminal's
    /// number to the next program that asks, so only a new link can mean our device.
    Link(PathBuf, Option<(SystemTime, PathBuf)>),
    /// A pseudo-terminal by its own name: whatever has that name later is someone else's.
    Unrepeatable,
    /// Known by its address alone.
    Fixed(Address),
}

fn link_version(path: &Path) -> Option<(SystemTime, PathBuf)> {
    Some((path.symlink_metadata().ok()?.modified().ok()?, path.read_link().ok()?))
}

impl Identity {
    /// Of a device that is plugged in. Blocks.
    pub fn of(address: &Address) -> Self {
        let (Address::Serial(path), Address::Serial(resolved)) = (address, address.resolved()) else {
            return Self::Fixed(address.clone());
        };
        if serial::is_pseudo_terminal(&resolved) {
            return if *path == resolved { Self::Unrepeatable } else { Self::Link(path.clone(), link_version(path)) };
        }
        usb_identity(&resolved, &list::ports().unwrap_or_default())
            .map_or_else(|| Self::Fixed(address.clone()), Self::Usb)
    }

    /// Where the device is now, if it is back. Blocks.
    pub fn find(&self) -> Option<Address> {
        match self {
            Self::Usb(wanted) => {
                pick(wanted, &list::ports().ok()?).map(|found| Address::Serial(found.path.clone().into()))
            }
            Self::Link(path, old) => {
                (path.exists() && link_version(path) != *old).then(|| Address::Serial(path.clone()))
            }
            Self::Unrepeatable => None,
            Self::Fixed(address) => Some(address.clone()),
        }
    }

    /// The folders in which its return would show.
    fn folders(&self) -> Vec<PathBuf> {
        match self {
            Self::Usb(_) => vec!["/dev".into()],
            Self::Link(path, _) | Self::Fixed(Address::Serial(path)) => {
                path.parent().into_iter().map(Into::into).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn usb_identity(resolved: &Path, present: &[Found]) -> Option<Found> {
    let path = resolved.to_str()?;
    let path = list::callout_of(path).unwrap_or_else(|| path.into());
    let mut device = present.iter().find(|found| found.path == path)?.clone();
    // Cheap adapters share one serial number, and then only the socket tells them apart.
    let is_unique = pick(&device, present).is_some();
    device.usb.as_mut()?.serial_number.take_if(|serial| !is_unique || serial.trim_start_matches('0').len() <= 1);
    Some(device)
}

/// The one port that is this device: by its serial number, or else its location, or else its name.
fn pick<'a>(device: &Found, present: &'a [Found]) -> Option<&'a Found> {
    let wanted = device.usb.as_ref()?;
    let is_it = |path: &str, usb: &Usb| {
        let is_same_unit = match (&wanted.serial_number, &wanted.location) {
            (Some(_), _) => usb.serial_number == wanted.serial_number,
            (None, Some(_)) => usb.location == wanted.location,
            // Some Windows drivers tell neither, but there each socket keeps its COM number.
            (None, None) => path == device.path,
        };
        (usb.vid, usb.pid, usb.interface) == (wanted.vid, wanted.pid, wanted.interface) && is_same_unit
    };
    let mut matches = present.iter().filter(|found| found.usb.as_ref().is_some_and(|usb| is_it(&found.path, usb)));
    matches.next().filter(|_| matches.next().is_none())
}

/// Sleeps until it is worth looking for the device again.
pub struct ReturnWatch {
    #[cfg(target_os = "linux")]
    events: Option<tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>>,
    pause: Duration,
    longest_pause: Duration,
    is_remote: bool,
}

impl ReturnWatch {
    const FIRST_PAUSE: Duration = Duration::from_millis(20);

    pub fn new(identity: &Identity) -> Self {
        let folders = identity.folders();
        // Linux says when a folder changes, so there the timer is only a safety net.
        let seconds = if folders.is_empty() {
            2.0
        } else if cfg!(target_os = "linux") {
            10.0
        } else {
            0.5
        };
        Self {
            #[cfg(target_os = "linux")]
            events: watch_folders(&folders),
            pause: Self::FIRST_PAUSE,
            longest_pause: Duration::from_secs_f64(seconds),
            is_remote: folders.is_empty(),
        }
    }

    /// For a server that has accepted and hung up this many times in a row, as a busy ser2net does.
    pub fn backed_off(mut self, times: u32) -> Self {
        if self.is_remote {
            self.pause = (self.pause * (1 << times.min(16))).min(self.longest_pause);
        }
        self
    }

    pub async fn next_chance(&mut self) {
        let pause = self.pause;
        self.pause = (pause * 2).min(self.longest_pause);
        #[cfg(target_os = "linux")]
        if let Some(events) = &self.events {
            let change = events.async_io(tokio::io::Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut [0; 4096])?));
            if tokio::time::timeout(pause, change).await.is_ok() {
                // udev sets a new node's group a moment after it appears.
                self.pause = Self::FIRST_PAUSE;
            }
            return;
        }
        tokio::time::sleep(pause).await;
    }
}

#[cfg(target_os = "linux")]
fn watch_folders(folders: &[PathBuf]) -> Option<tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
    for folder in folders {
        inotify::add_watch(&events, folder, WatchFlags::CREATE | WatchFlags::MOVED_TO).ok()?;
    }
    // SAFETY: an `OwnedFd` stays open and the same until it is dropped.
    unsafe { tokio::io::unix::AsyncFd::register_with_interest(events, tokio::io::Interest::READABLE) }.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapter(path: &str, serial_number: Option<&str>, location: &str, interface: u8) -> Found {
        let (serial_number, location) =
            (serial_number.map(Into::into), (!location.is_empty()).then(|| location.into()));
        let usb = Usb { vid: 0x403, pid: 0x6010, serial_number, location, interface: Some(interface) };
        Found { path: path.into(), description: String::new(), usb: Some(usb) }
    }

    fn returns_as(before: &[Found], after: &[Found]) -> Option<String> {
        let identity = usb_identity(Path::new(&before[0].path), before).unwrap();
        pick(&identity, after).map(|found| found.path.clone())
    }

    #[test]
    fn a_serial_number_is_followed_to_another_name_and_socket() {
        let before = [adapter("A", Some("FT42"), "1-1", 1), adapter("B", Some("FT42"), "1-1", 0)];
        let after = [
            adapter("A", Some("FT99"), "1-1", 1),
            adapter("C", Some("FT42"), "1-2", 0),
            adapter("D", Some("FT42"), "1-2", 1),
        ];
        assert_eq!(returns_as(&before, &after).as_deref(), Some("D"));
        assert_eq!(returns_as(&before, &after[..2]), None);
    }

    #[test]
    fn without_serial_number_or_socket_only_the_same_name_will_do() {
        let before = [adapter("COM3", None, "", 0), adapter("COM4", None, "", 0)];
        assert_eq!(returns_as(&before, &before[1..]), None, "hopped to the twin");
        assert_eq!(returns_as(&before, &before).as_deref(), Some("COM3"));
    }

    #[test]
    fn a_macos_port_opened_by_its_tty_name_is_known_by_its_usb_details() {
        let present = [adapter("/dev/cu.usbserial-1", Some("FT42"), "1-1", 0)];
        assert_eq!(usb_identity(Path::new("/dev/tty.usbserial-1"), &present).unwrap().usb, present[0].usb);
    }

    #[test]
    fn without_a_unique_serial_number_the_socket_decides() {
        for serial in [None, Some("0001"), Some("SAME")] {
            let before = [adapter("A", serial, "1-1", 0), adapter("B", serial, "1-2", 0)];
            assert_eq!(returns_as(&before, &before[1..]), None, "hopped to the twin");
            assert_eq!(returns_as(&before, &[before[1].clone(), adapter("C", serial, "1-1", 0)]).as_deref(), Some("C"));
        }
    }
}
