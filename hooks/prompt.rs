//! Prompts and the start of conversations and subagents.

use aelf_hook_client::hook::{Answer, forward};

fn main() {
    forward(Answer::Print, aelf_agents::VARIABLES);
}
