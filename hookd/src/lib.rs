//! The sidecar: the one process that opens the store. It answers hooks and operations on a
//! local socket, and does the slow work behind them.

mod alerts;
mod backups;
pub mod bench;
mod briefing;
mod catch_up;
pub mod config;
mod contexts;
mod counters;
mod event_filter;
#[cfg(test)]
mod fuzz;
mod gaps;
mod git;
mod hooks;
mod logging;
pub mod ops;
mod personas;
mod projects;
mod recovery;
mod scanning;
mod schedule;
mod server;
mod sharing;
mod sidecar;
mod skills;
mod web;
mod worker;

pub use backups::{backup_files, working_copies};
pub use server::run;
pub use sidecar::model_files;
pub use web::{is_token, new_token};
