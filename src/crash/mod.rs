//! What a crash report says: its useful lines, its addresses, and where those are in the firmware's source.

pub mod elf;
pub mod report;
