//! A hook's input. It does not name its event, so the wiring passes that as an option.

use std::path::PathBuf;

use aelf_hook_client::wire::{CLIENT_PID, EVENT, Hello};
use aelf_memory::text::file_name;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::tools;
use crate::calls::text_of;
use crate::event::{Event, EventKind, FinishedCall, Start, ToolCall};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload<'a> {
    session_id: Option<String>,
    timestamp: Option<u64>,
    cwd: Option<PathBuf>,
    agent_id: Option<String>,
    agent_type: Option<String>,
    parent_agent_id: Option<String>,
    source: Option<String>,
    prompt: Option<String>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_args: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_result: ToolResult<'a>,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(borrow)]
    text_result_for_llm: Option<&'a RawValue>,
}

/// A prompt has no id, but the transcript has the time that its hook was given.
pub fn turn_of(conversation: &str, timestamp: u64) -> String {
    format!("{conversation}/{timestamp}")
}

pub fn decode<'a>(hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>> {
    let mut payload: Payload = serde_json::from_str(input)?;
    let name = hello.variable(EVENT).unwrap_or_default();
    let kind = payload.take_kind(name);
    // A subagent has a session of its own.
    let conversation = payload.parent_agent_id.or(payload.session_id);
    let (Some(kind), Some(conversation), Some(cwd)) = (kind, conversation, payload.cwd) else {
        return Ok(None);
    };
    let session = super::folder(hello).map(|folder| folder.join("session-state"));
    Ok(Some(Event {
        name: name.to_owned(),
        transcript: session.map(|all| all.join(file_name(&conversation)).join("events.jsonl")),
        conversation,
        cwd,
        launch_dir: None,
        subagent: payload.agent_id,
        client: hello.variable(CLIENT_PID).map(String::from),
        is_from_plugin: false,
        kind,
    }))
}

impl<'a> Payload<'a> {
    fn take_kind(&mut self, name: &str) -> Option<EventKind<'a>> {
        Some(match name {
            "subagentStart" => EventKind::SubagentStart { role: self.agent_type.take() },
            "preToolUse" => EventKind::BeforeCall(self.call()?),
            "postToolUse" | "postToolUseFailure" => {
                let (call, response) = (self.call()?, self.tool_result.text_result_for_llm);
                let output = response.filter(|_| tools::is_shell(&call.tool)).map(text_of);
                let ending = tools::ending(output.as_deref(), self.error.as_deref());
                EventKind::AfterCall(FinishedCall { call, response, ending })
            }
            // A subagent's prompt is the main agent's, and its stop ends no turn.
            _ if self.agent_id.is_some() => return None,
            "sessionStart" => EventKind::Start(Start::from_source(self.source.as_deref())),
            "userPromptSubmitted" => EventKind::Prompt {
                text: self.prompt.take()?,
                turn: self
                    .session_id
                    .as_deref()
                    .zip(self.timestamp)
                    .map(|(id, at)| turn_of(id, at)),
            },
            "agentStop" | "sessionEnd" => EventKind::Stop {
                reply: None,
                scheduled: Vec::new(),
                ends_conversation: name == "sessionEnd",
            },
            _ => return None,
        })
    }

    fn call(&self) -> Option<ToolCall<'a>> {
        Some(ToolCall { id: None, tool: self.tool_name.clone()?, input: self.tool_args })
    }
}
