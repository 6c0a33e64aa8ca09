//! Slash commands. The prompt hook runs what was typed, so neither a shell nor the model
//! handles the arguments, and the command runs in the name of whoever typed it.

use std::sync::Arc;
use std::time::Duration;

use aelf_hook_client::wire::{Hello, Tag};
use aelf_memory::policy::Actor;
use aelf_memory::recall::enclosed;
use aelf_memory::text::clip;
use aelf_memory::{LOAD_TIMEOUT, Source};
use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::{CATALOGUE, Caller, Dispatch, execute};
use crate::contexts;
use crate::sidecar::Sidecar;

/// The client puts longer context in a file.
const OUTPUT_BYTES: usize = 9000;

/// A slash command that is running or has run.
#[derive(Default)]
pub struct Slashed {
    output: Mutex<Option<(Tag, String)>>,
    ended: Condvar,
}

impl Slashed {
    /// `None` for a command that the sidecar does not run.
    pub fn start(
        sidecar: &Sidecar,
        hello: Hello,
        line: &str,
        speaker: Source,
    ) -> Option<Arc<Self>> {
        let (name, text) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (name, text) = (name.trim_start_matches("/aelf:"), text.trim());
        let arguments =
            match name {
                "search" | "lock" | "remember" | "forget" | "why" | "onboard" => {
                    if text.is_empty() { Vec::new() } else { vec!["--", text] }
                }
                "locked" | "demote" | "feedback" | "stats" | "health" => {
                    text.split_whitespace().collect()
                }
                _ => return None,
            };
        let words = [name].into_iter().chain(arguments).map(String::from).collect();
        let actor = if speaker == Source::User { Actor::User } else { Actor::Agent };
        let (sidecar, slashed) = (sidecar.itself.upgrade()?, Arc::new(Self::default()));
        let running = slashed.clone();
        std::thread::spawn(move || {
            let output = execute(&sidecar, actor, &hello, CATALOGUE.spelled(words), &|_| true);
            *running.output.lock() = Some(output);
            running.ended.notify_all();
        });
        Some(slashed)
    }

    fn wait(&self, timeout: Duration) -> Option<(Tag, String)> {
        let mut output = self.output.lock();
        self.ended.wait_while_for(&mut output, |output| output.is_none(), timeout);
        output.clone()
    }

    /// What the agent is told of it.
    pub fn block(&self, timeout: Duration) -> String {
        enclosed(&match self.wait(timeout) {
            Some((tag, text)) => {
                let text = clip(&anstream::adapter::strip_str(&text).to_string(), OUTPUT_BYTES);
                let outcome = if tag == Tag::Failed { "It failed" } else { "Its output" };
                format!("aelf has run the user's command. {outcome}:\n{}", text.trim_end())
            }
            None => "aelf is still running the user's command, and will finish it.".to_owned(),
        })
    }
}

/// Print the output of the `/aelf:` command that was just typed in this conversation
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Slash {}

impl Dispatch for Slash {
    fn dispatch(&self, caller: &Caller, _: bool) -> Result<(Tag, String)> {
        let context = caller
            .conversation
            .as_ref()
            .map(|id| caller.sidecar.contexts.get(&contexts::key(id, None), caller.engine));
        let slashed = context.and_then(|context| context.lock().slash.take()).context(
            "aelf did not see the command being typed. Type it again; `aelf health` checks the hooks",
        )?;
        slashed.wait(LOAD_TIMEOUT).context("it is still running, and will finish in the background")
    }
}
