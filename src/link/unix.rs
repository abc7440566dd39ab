//! Serial ports and pseudo-terminals on Linux and macOS.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use parking_lot::Mutex;
use rustix::termios;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use super::driver_call::in_driver;
use super::{Control, Link, driver, refused_settings};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Inputs, Outputs, Parity, Settings, Signal, StopBits};
use crate::host::occupant;
pub use crate::host::occupant::is_pseudo_terminal;

pub fn path_of(port: &str, folder: Option<&Path>) -> PathBuf {
    let path = folder.unwrap_or(Path::new("/dev")).join(port);
    // People say "ttyUSB0" for short.
    let in_dev = Path::new("/dev").join(port);
    let is_short = !port.contains('/') && path.symlink_metadata().is_err() && in_dev.exists();
    if is_short { in_dev } else { path.components().collect() }
}

struct Device {
    port: AsyncFd<serial2::SerialPort>,
    is_pseudo: bool,
    /// How the driver's settings differ from the last that were asked for.
    warning: Mutex<Option<String>>,
    #[cfg(target_os = "linux")]
    other_readers: Arc<super::other_readers::OtherReaders>,
}

#[derive(Clone)]
struct Handle(Arc<Device>);

/// A terminal reports room each time that bytes have left. That would wake the hub after every write, so room is
/// watched on a descriptor of its own, and only while a write waits for it.
struct Writer {
    room: Option<AsyncFd<Arc<File>>>,
    file: Arc<File>,
}

pub async fn open(path: PathBuf, settings: Settings, outputs: Outputs) -> Result<Link> {
    #[cfg(target_os = "linux")]
    let node = path.canonicalize().unwrap_or_else(|_| path.clone());
    let (port, for_writing, is_pseudo, warning) = in_driver(move || {
        let (file, is_pseudo) = open_exclusively(&path)?;
        let for_writing = file.try_clone().map_err(|cause| Error::io("open the port for writing", &cause))?;
        let port = serial2::SerialPort::from(OwnedFd::from(file));
        // First, because the kernel has just raised both, and a board may be held in reset by that.
        outputs.levels().try_for_each(|(signal, level)| driver::set_pin(&port, signal, level))?;
        let warning = configure(&port, settings)?;
        #[cfg(target_os = "linux")]
        linux::ask_for_low_latency(&port);
        Ok((port, for_writing, is_pseudo, warning))
    })
    .await?;
    // SAFETY: `port` owns its descriptor, and never swaps or closes it before it is dropped.
    let port = unsafe { AsyncFd::register_with_interest(port, Interest::READABLE) }
        .map_err(|cause| Error::io("watch the port", &cause.into()))?;
    let handle = Handle(Arc::new(Device {
        port,
        is_pseudo,
        warning: warning.into(),
        #[cfg(target_os = "linux")]
        other_readers: super::other_readers::OtherReaders::watch(&node, is_pseudo),
    }));
    let writer = Writer { room: None, file: Arc::new(for_writing) };
    Ok(Link { reader: Box::new(handle.clone()), writer: Box::new(writer), control: Arc::new(handle) })
}

fn open_exclusively(path: &Path) -> Result<(File, bool)> {
    let explain = |cause: io::Error| match (cause.kind(), cause.raw_os_error()) {
        (ErrorKind::NotFound | ErrorKind::NotADirectory, _) | (_, Some(libc::ENXIO | libc::ENODEV | libc::EIO)) => {
            driver::no_such_port(path)
        }
        (ErrorKind::PermissionDenied, _) => occupant::permission_denied(path),
        (ErrorKind::ResourceBusy | ErrorKind::WouldBlock, _) => occupant::busy(path),
        _ => Error::io(format_args!("open {}", path.display()), &cause),
    };
    let no_terminal = || Code::NotATerminal.error(format!("{} is not a serial port or a terminal.", path.display()));
    let resolved = path.canonicalize().map_err(explain)?;
    let metadata = resolved.metadata().map_err(explain)?;
    if !metadata.file_type().is_char_device() || is_other_device(&metadata) {
        return Err(no_terminal());
    }
    // Whoever made a pseudo-terminal keeps it open. On a real port a second reader steals bytes,
    // and merely opening it can reset the board.
    let is_pseudo = is_pseudo_terminal(&resolved);
    if !is_pseudo && !occupant::holders(&resolved).is_empty() {
        return Err(occupant::busy(path));
    }
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(&resolved).map_err(explain)?;
    if !termios::isatty(&file) {
        return Err(no_terminal());
    }
    #[cfg(target_os = "linux")]
    if linux::is_exclusive(&file) {
        return Err(occupant::busy(path));
    }
    file.try_lock().map_err(|cause| explain(cause.into()))?;
    // On a pseudo-terminal the flag would outlive a killed hub, and lock its successor out.
    if !is_pseudo {
        termios::ioctl_tiocexcl(&file).map_err(|cause| explain(cause.into()))?;
    }
    Ok((file, is_pseudo))
}

/// Opening some devices, such as a watchdog, is an act in itself; Linux can tell without.
fn is_other_device(metadata: &std::fs::Metadata) -> bool {
    let device = std::os::unix::fs::MetadataExt::rdev(metadata) as rustix::fs::Dev;
    let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
    let subsystem = std::fs::read_link(format!("/sys/dev/char/{major}:{minor}/subsystem"));
    // Major 5 is /dev/tty, /dev/console and /dev/ptmx: terminals, but nobody's board.
    cfg!(target_os = "linux") && (major == 5 || subsystem.is_ok_and(|subsystem| !subsystem.ends_with("tty")))
}

/// Returns a warning if the driver has taken other settings that will do.
fn configure(port: &serial2::SerialPort, settings: Settings) -> Result<Option<String>> {
    // With five data bits, the two-stop-bits flag means one and a half.
    if settings.stop_bits != StopBits::One && (settings.stop_bits == StopBits::OneAndAHalf) != (settings.bytesize == 5)
    {
        return Err(refused_settings(settings, "a UART pairs 1.5 stop bits with 5 data bits, and 2 with the rest"));
    }
    let is_stick = matches!(settings.parity, Parity::Mark | Parity::Space);
    if is_stick && !cfg!(target_os = "linux") {
        return Err(refused_settings(settings, "this system has no mark or space parity"));
    }
    let before = port.get_configuration().map_err(|cause| Error::io("read the port's settings", &cause))?;
    let mut raw = before.clone();
    driver::apply_portable(&mut raw, settings).map_err(|cause| refused_settings(settings, cause))?;
    let termios = raw.as_termios_mut();
    termios.c_cflag |= libc::CLOCAL | libc::CREAD;
    // A damaged byte is delivered rather than dropped: it is the sign of a wrong baud rate.
    termios.c_iflag &= !(libc::IGNPAR | libc::INPCK | libc::IXANY);
    (termios.c_cc[libc::VSTART], termios.c_cc[libc::VSTOP]) = (0x11, 0x13);
    #[cfg(target_os = "linux")]
    {
        termios.c_cflag = termios.c_cflag & !libc::CMSPAR | if is_stick { libc::CMSPAR } else { 0 };
    }
    let applied = match port.set_configuration(&raw) {
        Ok(()) => Ok(None),
        // It was called off before it changed anything.
        Err(cause) if cause.kind() == ErrorKind::Interrupted => return Err(refused_settings(settings, cause)),
        Err(_) => settle(port, raw, &before, settings),
    };
    let warning = applied.map_err(|cause| {
        let _ = port.set_configuration(&before);
        refused_settings(settings, cause)
    })?;
    #[cfg(target_os = "linux")]
    linux::name_the_rate(port).map_err(|cause| refused_settings(settings, cause))?;
    Ok(warning)
}

/// The driver has not taken `raw` as it is. Returns a warning if what it took will do.
fn settle(
    port: &serial2::SerialPort,
    mut raw: serial2::Settings,
    before: &serial2::Settings,
    settings: Settings,
) -> io::Result<Option<String>> {
    let rate = || port.get_configuration()?.get_baud_rate();
    let got = rate()?;
    // A UART also keeps its rate when it can't do the new one, but every UART can do both of these.
    if got == before.get_baud_rate()? {
        raw.set_baud_rate(driver::common_rate_other_than(got))?;
        if port.set_configuration(&raw).is_err() && rate()? == got {
            return Ok(Some(driver::fixed_rate_warning(got)));
        }
    }
    let warning = driver::rate_warning(settings.baudrate, got)?;
    // With the rate out of the way, this fails only if the framing was not taken either.
    raw.set_baud_rate(got)?;
    port.set_configuration(&raw)?;
    Ok(warning)
}

impl AsyncRead for Handle {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        loop {
            let mut guard = ready!(self.0.port.poll_read_ready(cx))?;
            let has_hung_up = guard.ready().is_read_closed();
            let read = |port: &AsyncFd<_>| match rustix::io::read(port, buffer.initialize_unfilled())? {
                // Another program has set `min 0 time 0`, as pyserial does. A port that has gone has no settings.
                0 if !has_hung_up && termios::tcgetattr(port).is_ok() => Err(ErrorKind::WouldBlock.into()),
                count => Ok(count),
            };
            if let Ok(count) = guard.try_io(read) {
                return Poll::Ready(count.map(|count| buffer.advance(count)));
            }
        }
    }
}

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Self { room, file } = self.get_mut();
        loop {
            // First, since a terminal reports room only when nearly empty, but takes bytes as soon as it has any.
            match rustix::io::write(&file, bytes) {
                Err(rustix::io::Errno::AGAIN) => {}
                written => {
                    if written == Ok(bytes.len()) {
                        *room = None;
                    }
                    return Poll::Ready(Ok(written?));
                }
            }
            let watch = match room {
                Some(watch) => watch,
                // SAFETY: the file is neither swapped nor closed while the watch holds it.
                None => room.insert(unsafe { AsyncFd::register_with_interest(file.clone(), Interest::WRITABLE) }?),
            };
            let mut guard = ready!(watch.poll_write_ready(cx))?;
            if guard.ready().is_write_closed() {
                return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
            }
            guard.clear_ready();
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Handle {
    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&serial2::SerialPort) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let device = self.0.clone();
        in_driver(move || call(device.port.get_ref())).await
    }
}

#[async_trait]
impl Control for Handle {
    async fn configure(&self, settings: Settings) -> Result<()> {
        let warning = self.call(move |port| configure(port, settings)).await?;
        *self.0.warning.lock() = warning;
        Ok(())
    }

    async fn set_signal(&self, signal: Signal, level: bool) -> Result<()> {
        if self.0.is_pseudo {
            // The kernel would report a BREAK as sent.
            return Err(driver::line_error(ErrorKind::Unsupported.into()));
        }
        self.call(move |port| driver::set_pin(port, signal, level)).await
    }

    async fn inputs(&self) -> Result<Inputs> {
        self.call(driver::read_pins).await
    }

    fn warning(&self) -> Option<String> {
        #[cfg(target_os = "linux")]
        if let Some(warning) = self.0.other_readers.warning() {
            return Some(warning);
        }
        self.0.warning.lock().clone()
    }

    #[cfg(target_os = "linux")]
    fn overruns(&self) -> Option<u32> {
        linux::overruns(&self.0.port)
    }

    async fn close(&self) {
        // Closing would wait for ever on output that flow control holds back.
        if !self.0.is_pseudo {
            let _ = self.0.port.get_ref().discard_output_buffer();
            let _ = termios::ioctl_tiocnxcl(&self.0.port);
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::fd::AsRawFd;

    /// Room for `serial_struct` and `serial_icounter_struct`, whose fields of interest are ints.
    #[repr(C, align(8))]
    #[derive(Default)]
    struct Ints([libc::c_int; 32]);

    fn ioctl(fd: &impl AsRawFd, request: libc::Ioctl, ints: &mut Ints) -> bool {
        // SAFETY: each request used here reads or writes one struct that is smaller than `Ints`.
        unsafe { libc::ioctl(fd.as_raw_fd(), request, std::ptr::from_mut(ints)) == 0 }
    }

    /// serial2 sets every rate as a number, which `stty` and older programs read as 0.
    pub fn name_the_rate(fd: &impl std::os::fd::AsFd) -> rustix::io::Result<()> {
        let mut settings = super::termios::tcgetattr(fd)?;
        settings.set_output_speed(settings.output_speed())?;
        // 0 is "as the output", whatever the next program makes that.
        settings.set_input_speed(0)?;
        super::termios::tcsetattr(fd, super::termios::OptionalActions::Now, &settings)
    }

    /// Root is let through another program's `TIOCEXCL`, so it has to look.
    pub fn is_exclusive(fd: &impl AsRawFd) -> bool {
        let mut flag = Ints::default();
        ioctl(fd, libc::TIOCGEXCL, &mut flag) && flag.0[0] != 0
    }

    /// Takes an FTDI adapter's latency timer from 16 ms to 1 ms. Other drivers ignore or refuse it.
    pub fn ask_for_low_latency(fd: &impl AsRawFd) {
        const FLAGS: usize = 4;
        const ASYNC_LOW_LATENCY: libc::c_int = 1 << 13;
        let mut serial = Ints::default();
        if ioctl(fd, libc::TIOCGSERIAL, &mut serial) {
            serial.0[FLAGS] |= ASYNC_LOW_LATENCY;
            ioctl(fd, libc::TIOCSSERIAL, &mut serial);
        }
    }

    pub fn overruns(fd: &impl AsRawFd) -> Option<u32> {
        const IN_UART: usize = 7;
        const IN_BUFFER: usize = 10;
        let mut counts = Ints::default();
        ioctl(fd, libc::TIOCGICOUNT, &mut counts).then(|| counts.0[IN_UART].wrapping_add(counts.0[IN_BUFFER]) as u32)
    }
}
