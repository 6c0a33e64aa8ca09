//! Wires aelf into Claude Code's settings, and downloads the model and its runtime.

pub mod download;
pub mod settings;
pub mod wiring;
