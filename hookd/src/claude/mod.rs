//! Claude Code's formats, narrowed to the engine's activities. Nothing else knows them.

mod dialogue;
#[cfg(test)]
mod fuzz;
pub mod instructions;
pub mod payload;
pub mod prompts;
pub mod speakers;
pub mod tools;
pub mod transcript;
