//! Behaviour, through the built executables, with the real model and real SQLite.

mod cli;
mod errors;
mod feedback;
mod hooks;
mod projects;
mod real_client;
mod recall;
mod secrets;
mod sessions;
mod setup;
mod sidecar;
mod statements;
mod support;
mod transcripts;
