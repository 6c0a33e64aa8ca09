//! Copilot's built-in tools: their arguments and their results.

use std::path::Path;

use aelf_memory::capture::{Call, Target};
use aelf_memory::pattern;
use aelf_memory::text::head;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::calls::{self, END_BYTES, Request};
use crate::event::{Ending, ToolCall};
use crate::patch;

// Older versions write `<exited with exit code 3>`.
pattern!(EXIT_NOTE = r"\n?<[^<>\n]*with exit code (-?[0-9]+)>\s*$");
pattern!(NOT_RUN = r"^(?:Denied by|Permission denied and could not|The user (?:rejected|denied))");

/// The arguments that aelf reads, of any built-in tool.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input<'a> {
    command: Option<String>,
    path: Option<String>,
    #[serde(borrow, alias = "file_text")]
    new_str: Option<&'a RawValue>,
    #[serde(alias = "patch")]
    input: Option<String>,
    agent_type: Option<String>,
    prompt: Option<String>,
}

pub fn is_shell(tool: &str) -> bool {
    matches!(tool, "bash" | "powershell")
}

pub fn request(call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request> {
    let raw = call.input.map_or("{}", RawValue::get);
    // The arguments come as a string from older versions, and for a patch.
    let text: Option<String> = serde_json::from_str(raw).ok();
    let input = text.as_deref().unwrap_or(raw);
    let built_in = || serde_json::from_str::<Input>(input).ok();
    let named = |tool, target| Request::of(tool, target, subagent);
    Some(match call.tool.as_str() {
        tool if is_shell(tool) => named("Bash", Target::Command(built_in()?.command?)),
        "view" => named("Read", Target::Look(calls::relative(&built_in()?.path?, root))),
        tool @ ("create" | "edit") => {
            let Input { path, new_str, .. } = built_in()?;
            let edit = calls::edit(&path?, calls::short_text(new_str).as_deref(), root);
            named(if tool == "create" { "Write" } else { "Edit" }, edit)
        }
        "apply_patch" => {
            let given = built_in().and_then(|arguments| arguments.input);
            patch::request(given.as_deref().unwrap_or(input), subagent, root)
        }
        "task" if subagent.is_none() => {
            let Input { agent_type: role, prompt, .. } = built_in()?;
            let call = Call::new("Agent", Target::Service(Default::default()));
            Request::Subagent { call, role, task: head(&prompt?, END_BYTES).to_owned() }
        }
        // Only an MCP tool has a hyphen, after its server's name.
        tool => match tool.rsplit_once('-') {
            Some((server, name)) => {
                let target = Target::Service(calls::arguments(input));
                Request::of(&format!("mcp__{server}__{name}"), target, subagent)
            }
            None => Request::Other(tool.to_owned()),
        },
    })
}

/// A command's output, without the note at its end.
pub fn without_exit_note(output: &str) -> &str {
    &output[..EXIT_NOTE.find(output).map_or(output.len(), |note| note.start())]
}

/// A command that fails counts as a successful call, and has its exit code in its `output`.
pub fn ending(output: Option<&str>, error: Option<&str>) -> Ending {
    match (error, output) {
        (Some(error), _) if NOT_RUN.is_match(error) => Ending::Unknown,
        (Some(error), _) => Ending::Failed(error.to_owned()),
        (None, None) => Ending::Passed,
        (None, Some(output)) => match EXIT_NOTE.captures(output) {
            Some(note) => Ending::of_command(&note[1] == "0", without_exit_note(output)),
            // It is still running.
            None => Ending::Unknown,
        },
    }
}
