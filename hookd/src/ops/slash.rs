//! Slash commands. The prompt hook has seen what was typed, so neither a shell nor the model
//! handles the arguments, and the command runs in the name of whoever typed it.

use aelf_hook_client::wire::Tag;
use aelf_memory::Source;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{CATALOGUE, Caller, Dispatch};
use crate::contexts;

/// Run the `/aelf:` command that was just typed in this conversation
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Slash {}

impl Dispatch for Slash {
    fn dispatch(&self, caller: &Caller, json: bool) -> Result<(Tag, String)> {
        let context = caller
            .conversation
            .as_ref()
            .map(|id| caller.sidecar.contexts.get(&contexts::key(id, None), caller.engine));
        let typed = context.and_then(|context| context.lock().typed.take());
        let (line, speaker) = typed.context(
            "aelf did not see the command being typed. Type it again; `aelf health` checks the \
             hooks",
        )?;
        let (name, text) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
        let (name, text) = (name.trim_start_matches("/aelf:"), text.trim());
        let arguments = match name {
            "search" | "lock" | "remember" | "forget" | "why" | "onboard" if text.is_empty() => {
                Vec::new()
            }
            "search" | "lock" | "remember" | "forget" | "why" | "onboard" => vec!["--", text],
            "locked" | "demote" | "feedback" | "stats" => text.split_whitespace().collect(),
            _ => bail!("/aelf:{name} is not run this way"),
        };
        let invocation =
            CATALOGUE.spelled([name].into_iter().chain(arguments).map(String::from).collect())?;
        let mut typist = caller.clone();
        typist.source = if speaker == Source::User { Source::User } else { caller.source };
        invocation.request.dispatch(&typist, json)
    }
}
