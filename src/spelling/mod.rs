//! Other spellings for text that a line editor would drop, cut or act on.

pub mod python;
pub mod shell;
pub mod statements;

/// The two kinds of Unix shell whose syntax we can write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    Fish,
}
