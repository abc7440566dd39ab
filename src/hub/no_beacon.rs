//! Only Linux has sockets that need no file.

use crate::host::home::Home;

pub fn start(_: &Home, _: Vec<u8>, _: fn(&Home) -> bool) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

pub fn ask(_: &Home) -> Option<super::Address> {
    None
}
