//! A hook's input, and the tools that it names.

use std::path::{Path, PathBuf};

use aelf_hook_client::wire::{CLIENT_PID, Hello};
use aelf_memory::capture::Target;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::transcript;
use crate::calls::{self, Request};
use crate::event::{Ending, Event, EventKind, FinishedCall, Start, ToolCall};
use crate::patch;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    hook_event_name: String,
    session_id: Option<String>,
    turn_id: Option<String>,
    agent_id: Option<String>,
    agent_type: Option<String>,
    transcript_path: Option<PathBuf>,
    cwd: Option<PathBuf>,
    source: Option<String>,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    /// The shell call that has made a patch, by whose id the transcript knows it.
    parent_tool_use_id: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
}

pub fn decode<'a>(hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>> {
    let mut payload: Payload = serde_json::from_str(input)?;
    let (Some(kind), Some(conversation), Some(cwd)) =
        (payload.take_kind(), payload.session_id, payload.cwd)
    else {
        return Ok(None);
    };
    Ok(Some(Event {
        name: payload.hook_event_name,
        conversation,
        cwd,
        launch_dir: None,
        subagent: payload.agent_id,
        client: hello.variable(CLIENT_PID).map(String::from),
        transcript: payload.transcript_path,
        is_from_plugin: false,
        kind,
    }))
}

impl<'a> Payload<'a> {
    fn take_kind(&mut self) -> Option<EventKind<'a>> {
        Some(match self.hook_event_name.as_str() {
            "SubagentStart" => EventKind::SubagentStart { role: self.agent_type.take() },
            "PreToolUse" => EventKind::BeforeCall(self.call()?),
            "PostToolUse" => {
                let call = self.call()?;
                // The payload has no exit code, but the transcript has it by now.
                let known = self.transcript_path.as_deref().zip(call.id.as_deref());
                let ending = known.and_then(|(path, id)| transcript::ending_of(path, id));
                let ending = ending.unwrap_or(Ending::Unknown);
                EventKind::AfterCall(FinishedCall { call, response: self.tool_response, ending })
            }
            // A subagent's prompt is the main agent's, and its stop ends no turn.
            _ if self.agent_id.is_some() => return None,
            "SessionStart" => EventKind::Start(Start::from_source(self.source.as_deref())),
            "UserPromptSubmit" => {
                EventKind::Prompt { text: self.prompt.take()?, turn: self.turn_id.take() }
            }
            name @ ("Stop" | "PreCompact" | "SessionEnd") => EventKind::Stop {
                reply: Some(self.last_assistant_message.take().unwrap_or_default()),
                scheduled: Vec::new(),
                ends_conversation: name == "SessionEnd",
            },
            _ => return None,
        })
    }

    fn call(&self) -> Option<ToolCall<'a>> {
        let tool = self.tool_name.clone()?;
        let parent = self.parent_tool_use_id.clone().filter(|_| tool == "apply_patch");
        Some(ToolCall { id: parent.or(self.tool_use_id.clone()), tool, input: self.tool_input })
    }
}

pub fn request(call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request> {
    #[derive(Deserialize)]
    struct Input {
        command: String,
    }
    let (tool, input) = (call.tool.as_str(), call.input.map_or("{}", RawValue::get));
    let command = || serde_json::from_str(input).ok().map(|Input { command }| command);
    Some(match tool {
        "Bash" => Request::of(tool, Target::Command(command()?), subagent),
        "apply_patch" => patch::request(&command()?, subagent, root),
        _ if tool.starts_with("mcp__") => {
            Request::of(tool, Target::Service(calls::arguments(input)), subagent)
        }
        _ => Request::Other(tool.to_owned()),
    })
}
