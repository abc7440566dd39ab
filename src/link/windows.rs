//! COM ports on Windows. Overlapped I/O can't be polled, so a thread serves each direction.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::io::SyncIoBridge;
use windows_sys::Win32::Devices::Communication::{
    CE_OVERRUN, CE_RXOVER, COMSTAT, ClearCommError, MARKPARITY, ONE5STOPBITS, SPACEPARITY, SetupComm,
};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_BUSY, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;
use windows_sys::Win32::System::IO::CancelIoEx;

use super::driver_call::in_driver;
use super::{Control, Link, PIPE_BYTES, driver, refused_settings};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Inputs, Outputs, Parity, Settings, Signal, StopBits};

/// Some drivers report an unplug only to a new read, so no read waits longer.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// The usual 4 KiB would fill in 14 ms at 3 Mbaud, which is less than one turn of the scheduler.
const DRIVER_INPUT_BYTES: u32 = 64 * 1024;
/// Without it only `COM1` to `COM9` are devices.
const DEVICE_PREFIX: &str = r"\\.\";

/// `com3`, `COM3:` and `\\.\COM3` are all `COM3`.
pub fn path_of(port: &str, _folder: Option<&Path>) -> PathBuf {
    let name = port.strip_prefix(DEVICE_PREFIX).or(port.strip_prefix("//./")).unwrap_or(port);
    let name = name.strip_suffix(':').unwrap_or(name);
    if is_device_name(name) { name.to_uppercase().into() } else { port.into() }
}

/// Not only `COM` and a number: virtual ports have names such as `CNCA0`.
fn is_device_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(['\\', '/', ':', '.'])
}

pub fn is_pseudo_terminal(_resolved: &Path) -> bool {
    false
}

struct Device {
    port: serial2::SerialPort,
    /// Writing a DCB drives both lines, so their levels have to go into it.
    outputs: Mutex<Outputs>,
    /// How the driver's rate differs from the last that was asked for.
    warning: Mutex<Option<String>>,
    overruns: AtomicU32,
    is_closed: AtomicBool,
}

struct Handle {
    device: Arc<Device>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

pub async fn open(path: PathBuf, settings: Settings, outputs: Outputs) -> Result<Link> {
    let device = Arc::new(in_driver(move || open_device(&path, settings, outputs)).await?);
    let (near, far) = tokio::io::duplex(PIPE_BYTES);
    let (outgoing, incoming) = tokio::io::split(far);
    let (outgoing, mut incoming) = (SyncIoBridge::new(outgoing), SyncIoBridge::new(incoming));
    let (reading, writing) = (device.clone(), device.clone());
    let threads = vec![
        std::thread::spawn(move || {
            let _ = reading.receive(&mut incoming);
            let _ = incoming.shutdown();
        }),
        std::thread::spawn(move || {
            // The pipe would go on accepting bytes that nobody sends, so the link has to end.
            if writing.send(outgoing).is_err() {
                writing.stop_transfers();
            }
        }),
    ];
    Ok(Link::over(near, Handle { device, threads: Mutex::new(threads) }))
}

fn open_device(path: &Path, settings: Settings, outputs: Outputs) -> Result<Device> {
    let name = path.to_string_lossy();
    let no_terminal = || Code::NotATerminal.error(format!("{name} is not a serial port. Those have names like COM3."));
    if !is_device_name(&name) {
        return Err(no_terminal());
    }
    let mut options = OpenOptions::new();
    options.read(true).write(true).share_mode(0).custom_flags(FILE_FLAG_OVERLAPPED);
    let file = options.open(format!("{DEVICE_PREFIX}{name}")).map_err(|cause| {
        match cause.raw_os_error().map(i32::cast_unsigned) {
            // Windows has no permissions on COM ports: access is denied because someone has it.
            Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION | ERROR_BUSY) => {
                Code::Busy.error(format!("{name} is in use by another program. Close it there first."))
            }
            _ if cause.kind() == ErrorKind::NotFound => driver::no_such_port(path),
            _ => Error::io(format_args!("open {name}"), &cause),
        }
    })?;
    let mut port = serial2::SerialPort::from(OwnedHandle::from(file));
    port.get_read_timeout().map_err(|_| no_terminal())?;
    // A write timeout of zero is none: flow control may hold a write back for as long as it likes.
    let timeouts = port.set_read_timeout(READ_TIMEOUT).and_then(|()| port.set_write_timeout(Duration::ZERO));
    timeouts.map_err(|cause| Error::io("set the port's timeouts", &cause))?;
    // SAFETY: the handle is open. The sizes are only advice, which a driver may refuse.
    unsafe { SetupComm(port.as_raw_handle(), DRIVER_INPUT_BYTES, PIPE_BYTES as u32) };
    let device = Device {
        port,
        outputs: Mutex::new(outputs),
        warning: Mutex::default(),
        overruns: 0.into(),
        is_closed: false.into(),
    };
    device.configure(settings)?;
    Ok(device)
}

/// serial2 would drop both lines, and toggle RTS where a handshake is meant.
fn keep_lines(raw: &mut serial2::Settings, Outputs { dtr, rts }: Outputs) {
    const OBEYS_CTS: u32 = 1 << 2;
    const DTR_CONTROL_SHIFT: u32 = 4;
    const RTS_CONTROL_SHIFT: u32 = 12;
    const HANDSHAKE: u32 = 2;
    let flags = &mut raw.as_raw_dbc_mut()._bitfield;
    let rts_control = if *flags & OBEYS_CTS == 0 { u32::from(rts != Some(false)) } else { HANDSHAKE };
    *flags &= !(0b11 << DTR_CONTROL_SHIFT | 0b11 << RTS_CONTROL_SHIFT);
    *flags |= u32::from(dtr != Some(false)) << DTR_CONTROL_SHIFT | rts_control << RTS_CONTROL_SHIFT;
}

fn apply(raw: &mut serial2::Settings, settings: Settings) -> io::Result<()> {
    // Left on by another program, it would end every transfer at the first framing error.
    const ABORT_ON_ERROR: u32 = 1 << 14;
    driver::apply_portable(raw, settings)?;
    let dcb = raw.as_raw_dbc_mut();
    dcb._bitfield &= !ABORT_ON_ERROR;
    (dcb.XonChar, dcb.XoffChar) = (0x11, 0x13);
    dcb.Parity = match settings.parity {
        Parity::Mark => MARKPARITY,
        Parity::Space => SPACEPARITY,
        _ => dcb.Parity,
    };
    if settings.stop_bits == StopBits::OneAndAHalf {
        dcb.StopBits = ONE5STOPBITS;
    }
    Ok(())
}

impl Device {
    fn configure(&self, settings: Settings) -> Result<()> {
        let outputs = self.outputs.lock();
        let mut before =
            self.port.get_configuration().map_err(|cause| Error::io("read the port's settings", &cause))?;
        let mut raw = before.clone();
        apply(&mut raw, settings).map_err(|cause| refused_settings(settings, cause))?;
        keep_lines(&mut raw, *outputs);
        keep_lines(&mut before, *outputs);
        let Err(cause) = self.set_and_verify(&raw) else { return Ok(()) };
        let rate = before.as_raw_dbc().BaudRate;
        let keeps_rate = raw.as_raw_dbc().BaudRate != rate && self.keeps_its_rate(&before);
        let _ = self.port.set_configuration(&before);
        if !keeps_rate {
            return Err(refused_settings(settings, cause));
        }
        *self.warning.lock() = Some(driver::fixed_rate_warning(rate));
        Ok(())
    }

    /// A UART also keeps its rate when it can't do the new one, but every UART can do the one that is tried here.
    fn keeps_its_rate(&self, before: &serial2::Settings) -> bool {
        let (mut other, rate) = (before.clone(), before.as_raw_dbc().BaudRate);
        other.as_raw_dbc_mut().BaudRate = driver::common_rate_other_than(rate);
        let _ = self.port.set_configuration(&other);
        self.port.get_configuration().is_ok_and(|got| got.as_raw_dbc().BaudRate == rate)
    }

    fn set_and_verify(&self, raw: &serial2::Settings) -> io::Result<()> {
        self.port.set_configuration(raw)?;
        let applied = self.port.get_configuration()?;
        let (asked, got) = (raw.as_raw_dbc(), applied.as_raw_dbc());
        if (asked.ByteSize, asked.Parity, asked.StopBits) != (got.ByteSize, got.Parity, got.StopBits) {
            return Err(io::Error::other("the driver kept other settings"));
        }
        *self.warning.lock() = driver::rate_warning(asked.BaudRate, got.BaudRate)?;
        Ok(())
    }

    /// How many bytes the driver holds. Fails once the adapter has gone, even where reads don't.
    fn bytes_waiting(&self) -> io::Result<usize> {
        let (mut errors, mut status) = (0, COMSTAT::default());
        // SAFETY: the handle is open, and both places outlive the call.
        if unsafe { ClearCommError(self.port.as_raw_handle(), &mut errors, &mut status) } == 0 {
            return Err(io::Error::last_os_error());
        }
        if errors & (CE_OVERRUN | CE_RXOVER) != 0 {
            self.overruns.fetch_add(1, Ordering::Relaxed);
        }
        Ok(status.cbInQue as usize)
    }

    fn receive(&self, incoming: &mut impl Write) -> io::Result<()> {
        let mut buffer = [0; PIPE_BYTES];
        while !self.is_closed.load(Ordering::Relaxed) {
            // Asked for more than it has, a driver may wait for the rest, as Wine's does.
            let wanted = self.bytes_waiting()?.clamp(1, buffer.len());
            match self.port.read(&mut buffer[..wanted]) {
                Ok(0) => break,
                // A cancelled read is `TimedOut` too, but with an error number.
                Err(cause) if cause.kind() == ErrorKind::TimedOut && cause.raw_os_error().is_none() => {}
                count => incoming.write_all(&buffer[..count?])?,
            }
        }
        Ok(())
    }

    fn send(&self, mut outgoing: impl Read) -> io::Result<()> {
        let mut buffer = [0; 256];
        while !self.is_closed.load(Ordering::Relaxed) {
            match outgoing.read(&mut buffer)? {
                0 => break,
                count => self.port.write_all(&buffer[..count])?,
            }
        }
        Ok(())
    }

    fn stop_transfers(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // SAFETY: the handle is open for as long as `self` lives.
        unsafe { CancelIoEx(self.port.as_raw_handle(), std::ptr::null()) };
    }
}

#[async_trait]
impl Control for Handle {
    async fn configure(&self, settings: Settings) -> Result<()> {
        let device = self.device.clone();
        in_driver(move || device.configure(settings)).await
    }

    async fn set_signal(&self, signal: Signal, level: bool) -> Result<()> {
        let device = self.device.clone();
        in_driver(move || {
            let mut outputs = device.outputs.lock();
            driver::set_pin(&device.port, signal, level)?;
            outputs.set(signal, level);
            // usbser.sys passes a change of RTS on to the device only with the next one of DTR.
            if signal == Signal::Rts {
                driver::set_pin(&device.port, Signal::Dtr, outputs.dtr != Some(false))?;
            }
            Ok(())
        })
        .await
    }

    async fn inputs(&self) -> Result<Inputs> {
        let device = self.device.clone();
        in_driver(move || driver::read_pins(&device.port)).await
    }

    fn warning(&self) -> Option<String> {
        self.device.warning.lock().clone()
    }

    fn overruns(&self) -> Option<u32> {
        Some(self.device.overruns.load(Ordering::Relaxed))
    }

    async fn close(&self) {
        let (device, threads) = (self.device.clone(), std::mem::take(&mut *self.threads.lock()));
        let _ = in_driver(move || {
            // A thread may be just about to start its next transfer, so cancel until both have ended.
            let deadline = Instant::now() + READ_TIMEOUT * 2;
            while !threads.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
                device.stop_transfers();
                std::thread::sleep(Duration::from_millis(2));
            }
            // A driver that closes drops DTR first, and RTS alone resets an ESP32 kit.
            for signal in [Signal::Rts, Signal::Dtr] {
                let _ = driver::set_pin(&device.port, signal, false);
            }
            Ok(())
        })
        .await;
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.device.stop_transfers();
    }
}
