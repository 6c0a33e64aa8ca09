//! Wires aelf into Claude Code's settings, and downloads the model and its runtime.

pub mod commands;
pub mod download;
pub mod entries;
pub mod settings;
pub mod version;
pub mod wiring;
