//! Stops, compaction and the end of a conversation. Output here would restart the agent.

use aelf_hook_client::hook::{Answer, forward};

fn main() {
    forward(Answer::Discard, aelf_agents::VARIABLES);
}
