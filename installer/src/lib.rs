//! Edits other programs' configuration files safely, and downloads the model and its runtime.

pub mod download;
pub mod file;
pub mod json;
