//! The name of a port, and the kind of link that it stands for.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::labgrid::Place;
use super::{Link, demo, loopback, rfc2217, serial, socket, telnet_console};
use crate::base::error::{Error, Result};
use crate::base::line_settings::{Outputs, Settings};
use crate::host::home::expand_home;

const LOOKUP: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Serial(PathBuf),
    Demo,
    Loop,
    Socket(String),
    Rfc2217(String),
    Telnet(String),
    Labgrid(Place),
}

impl Address {
    /// A relative path is taken from `folder`.
    pub fn parse(port: &str, folder: Option<&Path>) -> Result<Self> {
        let port = port.trim();
        if port.is_empty() || port.contains(char::is_control) {
            return Err(Error::invalid(
                "`port` is empty or holds a control character. List the ports to find its name.",
            ));
        }
        let Some((scheme, rest)) = port.split_once("://") else {
            return Ok(if port.eq_ignore_ascii_case("demo") {
                Self::Demo
            } else {
                Self::Serial(serial::path_of(&expand_home(Path::new(port)).to_string_lossy(), folder))
            });
        };
        let rest = rest.trim_end_matches('/');
        // A port's name is shown and logged, so it must not hold a password.
        if rest.contains('@') && !scheme.eq_ignore_ascii_case("labgrid") {
            return Err(Error::invalid(
                "`port` takes no user or password. Give them as `login_user` and `login_pass`.",
            ));
        }
        let host = rest.to_lowercase();
        let has_port =
            host.rsplit_once(':').is_some_and(|(name, number)| !name.is_empty() && number.parse::<u16>().is_ok());
        match scheme.to_lowercase().as_str() {
            "loop" if host.is_empty() => Ok(Self::Loop),
            "socket" if has_port => Ok(Self::Socket(host)),
            "rfc2217" if has_port => Ok(Self::Rfc2217(host)),
            "telnet" if has_port => Ok(Self::Telnet(host)),
            "labgrid" if !rest.is_empty() && !rest.contains(['/', ' ']) => Ok(Self::Labgrid(Place::named(rest))),
            _ => Err(Error::invalid(format!(
                "\"{port}\" is not loop://, socket://host:port, telnet://host:port, rfc2217://host:port or labgrid://place."
            ))),
        }
    }

    /// The same for every name of one device, as long as it is plugged in.
    pub fn resolved(&self) -> Self {
        match self {
            Self::Serial(path) if cfg!(unix) => Self::Serial(path.canonicalize().unwrap_or_else(|_| path.clone())),
            other => other.clone(),
        }
    }

    fn host_and_port(&self) -> Option<(&str, u16)> {
        let (Self::Socket(server) | Self::Rfc2217(server) | Self::Telnet(server)) = self else { return None };
        let (host, port) = server.rsplit_once(':')?;
        Some((host.trim_matches(['[', ']']), port.parse().ok()?))
    }

    /// The TCP server, without the scheme, and with one name for all of this computer's loopback addresses.
    pub fn server(&self) -> Option<String> {
        let (host, port) = self.host_and_port()?;
        let host = host.parse().map_or_else(|_| host.trim_end_matches('.').to_owned(), name_of_ip);
        Some(format!("{host}:{port}"))
    }

    /// Whether the two may be names of one device, as `socket://127.0.0.1:N` and `telnet://localhost:N` are.
    pub async fn may_lead_to(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.host_and_port(), other.host_and_port()) else {
            return self.resolved() == other.resolved();
        };
        if own.1 != others.1 || self.server() == other.server() {
            return own.1 == others.1;
        }
        let look_up = async |server: (&str, u16)| {
            let found = tokio::time::timeout(LOOKUP, tokio::net::lookup_host(server)).await;
            found.into_iter().flatten().flatten().map(|found| name_of_ip(found.ip())).collect::<Vec<_>>()
        };
        let (own, others) = tokio::join!(look_up(own), look_up(others));
        own.iter().any(|ip| others.contains(ip))
    }

    /// Whether it is a device of this computer's, as a pseudo-terminal is not.
    pub fn is_hardware(&self) -> bool {
        matches!(self.resolved(), Self::Serial(path) if !serial::is_pseudo_terminal(&path))
    }

    pub async fn open(&self, settings: Settings, outputs: Outputs) -> Result<Link> {
        let link = match self {
            Self::Serial(path) => return serial::open(path.clone(), settings, outputs).await,
            Self::Demo => demo::start(),
            Self::Loop => loopback::open(),
            Self::Socket(host) => socket::open(host, settings).await?,
            Self::Rfc2217(host) => rfc2217::open(host, settings).await?,
            Self::Telnet(host) => telnet_console::open(host, settings).await?,
            Self::Labgrid(place) => place.open(settings).await?,
        };
        for (signal, level) in outputs.levels() {
            link.control.set_signal(signal, level).await?;
        }
        Ok(link)
    }
}

fn name_of_ip(ip: IpAddr) -> String {
    let ip = ip.to_canonical();
    if ip.is_loopback() || ip.is_unspecified() { "localhost".into() } else { ip.to_string() }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Serial(path) => path.display().fmt(f),
            Self::Demo => f.write_str("demo"),
            Self::Loop => f.write_str("loop://"),
            Self::Socket(host) => write!(f, "socket://{host}"),
            Self::Rfc2217(host) => write!(f, "rfc2217://{host}"),
            Self::Telnet(host) => write!(f, "telnet://{host}"),
            Self::Labgrid(place) => write!(f, "labgrid://{}", place.name),
        }
    }
}
