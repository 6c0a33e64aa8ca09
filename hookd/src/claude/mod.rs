//! Claude Code's formats, narrowed to the engine's activities. Nothing else knows them.

pub mod payload;
pub mod prompts;
pub mod tools;
pub mod transcript;
