//! What every client of the sidecar needs: where it lives, how to talk to it, how to start it.
//!
//! The hook executables link this crate and nothing else, so it must stay free of stores,
//! models, JSON parsers and async runtimes.

pub mod connect;
pub mod home;
pub mod hook;
pub mod platform;
pub mod wire;

pub use home::Home;
