//! Behaviour, through the built executables, with the real model and real SQLite.

mod backups;
mod cli;
mod dream;
mod errors;
mod feedback;
mod hooks;
mod projects;
mod real_client;
mod recall;
mod scanner;
mod secrets;
mod sessions;
mod setup;
mod sidecar;
mod statements;
mod support;
mod transcripts;
