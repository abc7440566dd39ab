//! Knows a device again when it comes back, and never takes another one for it.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::list::{self, Found, Usb};
use super::{Address, serial};

#[derive(Clone)]
pub enum Identity {
    Usb(Adapter),
    /// A symlink to a pseudo-terminal, and when it was made. The system hands a closed terminal's
    /// number to the next program that asks, so only a new link can mean our device.
    Link(PathBuf, Option<(SystemTime, PathBuf)>),
    /// A pseudo-terminal by its own name: whatever has that name later is someone else's.
    Unrepeatable,
    /// Known by its address alone.
    Fixed(Address),
}

#[derive(Clone)]
pub struct Adapter {
    path: String,
    /// With only what tells it from others.
    usb: Usb,
    /// How many ports have those details, and which of them it is. macOS lists one adapter twice if it has a
    /// vendor's driver too, and some adapters have several ports on one interface.
    ports: usize,
    index: usize,
}

fn link_version(path: &Path) -> Option<(SystemTime, PathBuf)> {
    Some((path.symlink_metadata().ok()?.modified().ok()?, path.read_link().ok()?))
}

impl Identity {
    /// To be taken before the device is opened: once open, it may go at any moment and leave only its name. Blocks.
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

    /// For a device that has been opened, and may have appeared only just before that. Blocks.
    pub fn completed(self) -> Self {
        if let Self::Fixed(address) = &self { Self::of(address) } else { self }
    }

    /// Where the device is now, if it is back, and how it is known there. Blocks.
    pub fn find(&self) -> Option<(Address, Self)> {
        match self {
            Self::Usb(wanted) => {
                let adapter = returned(wanted, &list::ports().ok()?)?;
                Some((Address::Serial(adapter.path.clone().into()), Self::Usb(adapter)))
            }
            Self::Link(path, old) if path.exists() && link_version(path) != *old => {
                let address = Address::Serial(path.clone());
                Some((address, Self::Link(path.clone(), link_version(path))))
            }
            Self::Link(..) | Self::Unrepeatable => None,
            Self::Fixed(address) => Some((address.clone(), self.clone())),
        }
    }

    /// As [`Identity::find`], for a board that we have flashed: its firmware may have given it other ids. Blocks.
    pub fn find_successor(&self) -> Option<(Address, Self)> {
        let Self::Usb(old) = self else { return None };
        let adapter = successor(old, &list::ports().ok()?)?;
        Some((Address::Serial(adapter.path.clone().into()), Self::Usb(adapter)))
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

fn usb_identity(resolved: &Path, present: &[Found]) -> Option<Adapter> {
    let path = resolved.to_str()?;
    let path = list::callout_of(path).unwrap_or_else(|| path.into());
    let usb = present.iter().find(|found| found.path == path)?.usb.clone()?;
    let mut adapter = Adapter { path, usb, ports: 1, index: 0 };
    // Cheap adapters share one serial number, and then only the socket tells them apart.
    let alike = ports_like(&adapter, present);
    let is_unique = alike.len() == 1 || adapter.usb.location.is_some() && is_one_unit(&alike);
    adapter.usb.serial_number.take_if(|serial| !is_unique || serial.trim_start_matches('0').len() <= 1);
    let alike = ports_like(&adapter, present);
    (adapter.ports, adapter.index) = (alike.len(), alike.iter().position(|(path, _)| *path == adapter.path)?);
    Some(adapter)
}

/// The ports that have its serial number, or else its location, or else its name.
fn ports_like<'a>(adapter: &Adapter, present: &'a [Found]) -> Vec<(&'a str, &'a Usb)> {
    let wanted = &adapter.usb;
    let is_alike = |(path, usb): &(&str, &Usb)| {
        let is_same_unit = match (&wanted.serial_number, &wanted.location) {
            (Some(_), _) => usb.serial_number == wanted.serial_number,
            (None, Some(_)) => usb.location == wanted.location,
            // Some Windows drivers tell neither, but there each socket keeps its COM number.
            (None, None) => *path == adapter.path,
        };
        (usb.vid, usb.pid, usb.interface) == (wanted.vid, wanted.pid, wanted.interface) && is_same_unit
    };
    present.iter().filter_map(|found| Some((found.path.as_str(), found.usb.as_ref()?))).filter(is_alike).collect()
}

fn is_one_unit(ports: &[(&str, &Usb)]) -> bool {
    ports.windows(2).all(|pair| pair[0].1.location == pair[1].1.location)
}

/// The adapter as it is in this list, which may lack those of its ports that have yet to appear.
fn returned(adapter: &Adapter, present: &[Found]) -> Option<Adapter> {
    let found = usb_identity(Path::new(pick(adapter, present)?), present)?;
    Some(Adapter { ports: found.ports.max(adapter.ports), ..found })
}

/// The first port of another device in its socket.
fn successor(old: &Adapter, present: &[Found]) -> Option<Adapter> {
    let socket = old.usb.location.as_ref()?;
    let in_socket = |found: &&Found| found.usb.as_ref().is_some_and(|usb| usb.location.as_ref() == Some(socket));
    let first = present.iter().filter(in_socket).min_by_key(|found| found.usb.as_ref().map(|usb| usb.interface))?;
    let new = usb_identity(Path::new(&first.path), present)?;
    // The same device is only short of the port that has yet to appear.
    let ids = |usb: &Usb| (usb.vid, usb.pid, usb.serial_number.clone());
    if ids(&new.usb) == ids(&old.usb) { None } else { Some(new) }
}

/// The one port that is this adapter's.
fn pick<'a>(adapter: &Adapter, present: &'a [Found]) -> Option<&'a str> {
    let mut alike = ports_like(adapter, present);
    // A twin has been plugged in since.
    if !is_one_unit(&alike) {
        alike.retain(|(_, usb)| usb.location == adapter.usb.location);
    }
    let in_its_place = alike.get(adapter.index).map(|(path, _)| *path);
    let by_name = alike.iter().map(|(path, _)| *path).find(|path| *path == adapter.path);
    match alike.len().cmp(&adapter.ports) {
        // All of an adapter's names may have moved on by one, but their order stays.
        Ordering::Equal => in_its_place,
        // Its ports appear one by one, so the old name may be a neighbour's now.
        Ordering::Less if by_name != in_its_place => None,
        Ordering::Less | Ordering::Greater => by_name,
    }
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
    const WHILE_HELD: Duration = Duration::from_millis(100);

    pub fn new(identity: &Identity) -> Self {
        let folders = identity.folders();
        let seconds = if matches!(identity, Identity::Fixed(Address::Labgrid(_))) {
            // Each try starts labgrid's client, which takes a second of processor time.
            10.0
        } else if folders.is_empty() {
            2.0
        } else if cfg!(target_os = "linux") {
            // Linux says when a folder changes, so there the timer is only a safety net.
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

    /// For a device that is there, but held by another program. No folder changes when that lets go.
    pub fn look_again_soon(&mut self) {
        if !self.is_remote {
            self.pause = self.pause.min(Self::WHILE_HELD);
        }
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
        port_returns_as(&before[0].path, before, after)
    }

    fn port_returns_as(path: &str, before: &[Found], after: &[Found]) -> Option<String> {
        pick(&usb_identity(Path::new(path), before).unwrap(), after).map(Into::into)
    }

    #[test]
    fn an_adapter_that_macos_lists_under_two_names_returns_under_the_one_that_it_had() {
        for serial in [Some("0001"), Some("A50285BI"), None] {
            let names = ["/dev/cu.SLAB_USBtoUART", "/dev/cu.usbserial-0001"];
            let both = names.map(|name| adapter(name, serial, "1-1", 0));
            for name in names {
                assert_eq!(port_returns_as(name, &both, &both).as_deref(), Some(name));
            }
            assert_eq!(port_returns_as(names[1], &both[1..], &both).as_deref(), Some(names[1]));
        }
    }

    #[test]
    fn of_several_ports_on_one_interface_the_same_one_returns_even_if_the_names_have_moved() {
        let [a, b, c] = ["A", "B", "C"].map(|name| adapter(name, Some("MOS42"), "1-1", 0));
        let (before, moved) = ([a, b.clone()], [b, c]);
        assert_eq!(port_returns_as("B", &before, &before).as_deref(), Some("B"));
        assert_eq!(port_returns_as("B", &before, &before[..1]), None);
        assert_eq!(port_returns_as("B", &before, &moved[..1]), None, "took the first port for the second");
        assert_eq!(port_returns_as("B", &before, &moved).as_deref(), Some("C"));
    }

    #[test]
    fn an_adapter_that_returns_is_known_by_its_new_socket_and_by_all_its_ports() {
        let ports = |socket| ["A", "B"].map(|name| adapter(name, Some("MOS42"), socket, 0));
        let first = usb_identity(Path::new("A"), &ports("1-1")).unwrap();
        let again = returned(&first, &ports("1-2")[..1]).unwrap();
        assert_eq!((again.path.as_str(), again.usb.location.as_deref(), again.ports), ("A", Some("1-2"), 2));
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
    fn a_flashed_board_with_other_ids_is_found_in_its_socket_and_nowhere_else() {
        let old = usb_identity(Path::new("A"), &[adapter("A", Some("E661"), "1-1", 0)]).unwrap();
        let flashed = |path, socket| {
            let found = adapter(path, Some("E661"), socket, 0);
            Found { usb: found.usb.map(|usb| Usb { pid: 0xA, ..usb }), ..found }
        };
        let after = [flashed("A", "1-2"), flashed("B", "1-1")];
        assert_eq!((pick(&old, &after), successor(&old, &after).map(|new| new.path)), (None, Some("B".into())));
        assert!(successor(&old, &after[..1]).is_none());
        assert!(successor(&old, &[adapter("C", Some("E661"), "1-1", 2)]).is_none(), "took its other port");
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
        assert_eq!(usb_identity(Path::new("/dev/tty.usbserial-1"), &present).map(|found| found.usb), present[0].usb);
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
