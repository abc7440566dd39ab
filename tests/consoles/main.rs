//! The pure core against transcripts of real and constructed consoles, on a fake clock. Each case
//! runs whole, byte by byte, and cut at random.

mod chunking;
mod damaged_keys;
mod device;
mod disturbed;
mod editors;
mod endings;
mod families;
mod firmware;
mod late_answers;
mod logging_in;
mod noise;
mod oracle;
mod ordinary;
mod own_keys;
mod person;
mod profiles;
mod promptless;
mod recordings;
mod replay;
mod restarts;
mod routers;
mod sending;
mod wording;
