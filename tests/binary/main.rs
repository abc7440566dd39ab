//! The real binary, on real pseudo-terminals and real shells. It reads `/proc`, so it runs on Linux.
#![cfg(target_os = "linux")]

mod access;
mod approvals;
mod bytes;
mod capture;
mod command_line;
mod config;
mod console;
mod crashes;
mod disturbed;
mod disturbed_jobs;
mod flashing;
mod floods;
mod folders;
mod http;
mod hub;
mod hub_failures;
mod jobs;
mod log;
mod mcp;
mod packets;
mod person;
mod ports;
mod promises;
mod recording;
mod rig;
mod safe_files;
mod scenarios;
mod scripts;
mod secrets;
mod setup;
mod times;
mod transfer;
mod unattended;
mod waiting;
