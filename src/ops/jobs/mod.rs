//! The tools whose work is a job of the port: transfers, flashing and power, and captures.

pub mod capture;
pub mod capture_spool;
pub mod host_command;
mod host_folder;
mod listening;
mod new_run;
pub mod transfer;
mod transfer_cargo;
