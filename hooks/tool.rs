//! Tool calls and their results.

use aelf_hook_client::hook::{Answer, forward};

fn main() {
    forward(Answer::Print, aelf_agents::VARIABLES);
}
