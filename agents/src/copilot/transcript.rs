//! Copilot's `events.jsonl`, which has a conversation together with its subagents.

use std::path::{Path, PathBuf};

use aelf_memory::capture::{Activity, ActivityKind};
use aelf_memory::kinds::turn::Speaker;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{payload, tools};
use crate::calls::{self, Request, text_of};
use crate::event::ToolCall;
use crate::prompts;
use crate::transcript::{self, Bookmark, Header, Locate, Reader, Surroundings, Unanswered};

const READ_ROWS: [&str; 7] = [
    "\"session.context_changed\"",
    "\"session.resume\"",
    "\"user.message\"",
    "\"assistant.message\"",
    "\"tool.execution_",
    "\"userPromptSubmitted\"",
    "\"abort\"",
];
/// What the system prompt says when nobody is there.
const UNATTENDED: &str = "You are running in non-interactive mode";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    agent_id: Option<String>,
    #[serde(borrow)]
    timestamp: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data<'a> {
    content: String,
    /// Who has sent a prompt, unless that is the user.
    source: Option<String>,
    is_autopilot_continuation: bool,
    tool_requests: Vec<IgnoredAny>,
    cwd: Value,
    context: Value,
    hook_type: String,
    input: Value,
    tool_call_id: String,
    tool_name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<ToolResult<'a>>,
    error: Value,
}

#[derive(Deserialize)]
struct ToolResult<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

pub fn header(path: &Path) -> Option<Header> {
    let start = transcript::find_row(path, |line| {
        Some(serde_json::from_str::<Value>(line).unwrap_or_default())
    })?;
    let launch_dir = PathBuf::from(start["data"]["context"]["cwd"].as_str()?);
    let is_attended =
        |line: &str| line.contains("\"system.message\"").then(|| !line.contains(UNATTENDED));
    Some(Header {
        launch_dir,
        conversation: Some(start["data"]["sessionId"].as_str()?.to_owned()),
        is_for_people: transcript::find_row(path, is_attended).unwrap_or(false),
    })
}

pub struct Transcript {
    header: Option<Header>,
    /// Its turn is the id that a hook has given to the prompt that comes next.
    bookmark: Bookmark,
    unanswered: Unanswered,
}

impl Transcript {
    pub fn open(path: &Path, bookmark: Bookmark) -> Self {
        Self { header: header(path), bookmark, unanswered: Unanswered::default() }
    }

    /// Of a row that is neither a call nor its result.
    fn dialogue(&mut self, row: Row, around: &Surroundings, at: Timestamp) -> Vec<Activity> {
        let Row { kind, id, data, .. } = row;
        let (id, what) = match kind.as_str() {
            "hook.start" if data.hook_type == "userPromptSubmitted" => {
                let given = data.input["sessionId"].as_str().zip(data.input["timestamp"].as_u64());
                if let (Some((session, at)), None) = (given, data.input.get("agentId")) {
                    self.bookmark.turn = Some(payload::turn_of(session, at));
                }
                return Vec::new();
            }
            // The text of a skill, which the user does not see.
            "user.message" if data.source.as_ref().is_some_and(|by| by.starts_with("skill")) => {
                return Vec::new();
            }
            "user.message" => {
                let is_typed =
                    data.source.is_none_or(|by| by == "user") && !data.is_autopilot_continuation;
                let prompt = around.prompt(data.content, is_typed, None);
                return prompts::activities(prompt, &self.bookmark.turn.take().unwrap_or(id), at);
            }
            "assistant.message" if data.tool_requests.is_empty() => {
                self.unanswered = Unanswered::default();
                (None, around.stop(data.content, None))
            }
            "assistant.message" if data.content.is_empty() => (None, ActivityKind::Working),
            "assistant.message" => (None, ActivityKind::Said(Speaker::Agent, data.content)),
            "abort" => (Some(id), ActivityKind::Interrupted),
            _ => return Vec::new(),
        };
        vec![Activity { id, at, what }]
    }

    fn result(&mut self, data: Data, at: Timestamp) -> Vec<Activity> {
        let content = data.result.and_then(|result| result.content);
        let mut found = Vec::from_iter(calls::secrets_in(content.into_iter(), at));
        let Some(request) = self.unanswered.take(&data.tool_call_id) else { return found };
        let output = content.map(text_of).unwrap_or_default();
        let is_shell = request.calls().first().is_some_and(|call| call.tool == "Bash");
        let ending = tools::ending(is_shell.then_some(&output), data.error["message"].as_str());
        let report = (matches!(request, Request::Subagent { .. }) && !output.is_empty())
            .then(|| ActivityKind::Said(Speaker::Subagent, output.clone()));
        let mut whats = calls::outcome(request, &ending, tools::without_exit_note(&output));
        whats.extend(report);
        found.extend(calls::activities(Some(&data.tool_call_id), at, whats));
        found
    }
}

impl Reader for Transcript {
    fn read(
        &mut self,
        row: &str,
        offset: u64,
        locate: Locate,
    ) -> serde_json::Result<Vec<Activity>> {
        let Some(row) = transcript::worth_parsing(row, &READ_ROWS) else { return Ok(Vec::new()) };
        let row: Row = serde_json::from_str(row)?;
        let named = [&row.data.cwd, &row.data.context["cwd"], &row.data.input["cwd"]];
        if let (Some(cwd), None) = (named.into_iter().find_map(Value::as_str), &row.agent_id) {
            self.bookmark.moved_to = Some(cwd.into());
        }
        let Some(around) =
            self.header.as_ref().and_then(|header| locate(header.origin(&self.bookmark)))
        else {
            return Ok(Vec::new());
        };
        let at = around.time_of(row.timestamp);
        Ok(match row.kind.as_str() {
            "tool.execution_start" => {
                let call =
                    ToolCall { id: None, tool: row.data.tool_name, input: row.data.arguments };
                let request = tools::request(&call, row.agent_id.as_deref(), &around.root);
                self.unanswered.push(row.data.tool_call_id, offset, request);
                Vec::from_iter(calls::secrets_in(call.input.into_iter(), at))
            }
            "tool.execution_complete" => self.result(row.data, at),
            _ if row.agent_id.is_some() => Vec::new(),
            _ => self.dialogue(row, &around, at),
        })
    }

    fn earliest_unanswered(&self) -> Option<u64> {
        self.unanswered.earliest()
    }

    fn bookmark(&self) -> Bookmark {
        self.bookmark.clone()
    }
}
