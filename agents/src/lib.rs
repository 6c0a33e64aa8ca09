//! All that is particular to a coding agent: its hooks' payloads and replies, its transcripts, its
//! configuration files, and how to tell who is speaking.
//!
//! Each agent is a folder that implements [`Agent`]. The files beside those folders hold the
//! agent-neutral types that they translate to.

mod agent;
pub mod calls;
pub mod claude;
mod codex;
mod copilot;
pub mod event;
mod instructions;
mod patch;
pub mod prompts;
mod registry;
pub mod transcript;
pub mod wiring;

pub use agent::{Abilities, Agent, Shell};
pub use registry::{AGENTS, VARIABLES, actor_of, agent_named, agent_of_hook, shell_of};
