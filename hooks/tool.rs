//! Tool results; a failure with a known fix is answered at once.

use aelf_hook_client::hook::{Answer, forward};

fn main() {
    forward(Answer::Print);
}
