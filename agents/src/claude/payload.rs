//! A hook's input. It is decoded loosely: any field may be missing, unknown ones are skipped
//! unread, and so is an unknown event.

use std::path::PathBuf;

use aelf_hook_client::wire::Hello;
use aelf_memory::text::head;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::calls::text_of;
use crate::event::{BatchedCall, Ending, Event, EventKind, FinishedCall, Start, ToolCall};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    hook_event_name: String,
    /// Cursor runs the hooks in Claude Code's settings, with payloads of its own.
    cursor_version: Option<IgnoredAny>,
    session_id: Option<String>,
    agent_id: Option<String>,
    agent_type: Option<String>,
    transcript_path: Option<PathBuf>,
    agent_transcript_path: Option<PathBuf>,
    cwd: Option<PathBuf>,
    /// Why a session starts.
    source: Option<String>,
    prompt: Option<String>,
    prompt_id: Option<String>,
    last_assistant_message: Option<String>,
    /// The prompts that the agent has scheduled.
    session_crons: Vec<serde_json::Value>,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
    error: Option<String>,
    is_interrupt: Option<bool>,
    #[serde(borrow)]
    tool_calls: Vec<Payload<'a>>,
}

pub fn decode<'a>(hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>> {
    let mut payload: Payload = serde_json::from_str(input)?;
    let cwd = payload.cwd.take().or(hello.variable("PWD").map(PathBuf::from));
    let kind = payload.take_kind().filter(|_| payload.cursor_version.is_none());
    Ok(kind.zip(cwd).map(|(kind, cwd)| Event {
        name: payload.hook_event_name,
        conversation: payload.session_id.unwrap_or_else(|| "unknown".to_owned()),
        cwd,
        launch_dir: hello.variable("CLAUDE_PROJECT_DIR").map(PathBuf::from),
        subagent: payload.agent_id,
        client: hello.variable("CLAUDE_PID").map(String::from),
        transcript: payload.transcript_path,
        is_from_plugin: hello.variable("CLAUDE_PLUGIN_ROOT").is_some(),
        kind,
    }))
}

impl<'a> Payload<'a> {
    fn take_kind(&mut self) -> Option<EventKind<'a>> {
        Some(match self.hook_event_name.as_str() {
            "SessionStart" => EventKind::Start(Start::from_source(self.source.as_deref())),
            "UserPromptSubmit" => EventKind::Prompt {
                text: self.prompt.take().unwrap_or_default(),
                turn: self.prompt_id.take(),
            },
            "SubagentStart" => EventKind::SubagentStart { role: self.agent_type.take() },
            "PreToolUse" => EventKind::BeforeCall(self.call()?),
            "PostToolUse" => self.finished(Ending::Passed)?,
            "PostToolUseFailure" => {
                self.finished(Ending::Failed(self.error.clone().unwrap_or_default()))?
            }
            "PostToolBatch" => {
                EventKind::AfterBatch(self.tool_calls.iter().filter_map(Self::batched).collect())
            }
            "SubagentStop" => {
                EventKind::SubagentStop { transcript: self.agent_transcript_path.take() }
            }
            name @ ("Stop" | "PreCompact" | "SessionEnd") => {
                let prompts = self.session_crons.iter().filter_map(|cron| cron["prompt"].as_str());
                EventKind::Stop {
                    scheduled: prompts.map(String::from).collect(),
                    reply: Some(self.last_assistant_message.take().unwrap_or_default()),
                    ends_conversation: name == "SessionEnd",
                }
            }
            _ => return None,
        })
    }

    fn call(&self) -> Option<ToolCall<'a>> {
        let tool = self.tool_name.clone()?;
        Some(ToolCall { id: self.tool_use_id.clone(), tool, input: self.tool_input })
    }

    fn finished(&self, ending: Ending) -> Option<EventKind<'a>> {
        let ending = if self.is_interrupt == Some(true) { Ending::Unknown } else { ending };
        let response = self.tool_response;
        Some(EventKind::AfterCall(FinishedCall { call: self.call()?, response, ending }))
    }

    fn batched(&self) -> Option<BatchedCall<'a>> {
        let start = head(self.tool_response.map_or("", RawValue::get), 60);
        let is_certain = start.contains("<tool_use_error>");
        let refusal = self.tool_response.filter(|_| is_certain || start.contains("The user "));
        Some(BatchedCall { call: self.call()?, refusal: refusal.map(text_of), is_certain })
    }
}
