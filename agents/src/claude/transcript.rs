//! Claude Code's transcripts, in which each row names its own folder and conversation.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use aelf_memory::capture::{Activity, ActivityKind, Call, Target};
use aelf_memory::kinds::turn::Speaker;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{prompts, speakers, tools};
use crate::calls::{self, Request, text_of};
use crate::event::ToolCall;
use crate::transcript::{self, Bookmark, Header, Locate, Reader, Surroundings, Unanswered};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_use_result: Option<&'a RawValue>,
    #[serde(borrow)]
    timestamp: Option<&'a RawValue>,
    cwd: Option<PathBuf>,
    session_id: Option<String>,
    prompt_id: Option<String>,
    agent_id: Option<String>,
    entrypoint: Option<String>,
    git_branch: Option<String>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
    turn_origin: Option<String>,
    origin: Option<Origin>,
    user_feedback: Option<IgnoredAny>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Origin {
    kind: Option<String>,
}

/// A prompt that came while the agent was working.
#[derive(Deserialize)]
struct Queued<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    prompt: &'a RawValue,
    origin: Option<Origin>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(alias = "tool_use_id")]
    id: String,
    name: String,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

impl<'a> Row<'a> {
    /// `None` for a row that is no part of the conversation.
    fn parse(line: &'a str) -> serde_json::Result<Option<Self>> {
        let Some(line) = transcript::worth_parsing(line, &["\"message\"", "\"queued_command\""])
        else {
            return Ok(None);
        };
        let row: Self = serde_json::from_str(line)?;
        Ok(Some(row).filter(|row| matches!(&*row.kind, "user" | "assistant" | "attachment")))
    }
}

pub fn header(path: &Path) -> Option<Header> {
    transcript::find_row(path, |line| {
        let row = Row::parse(line).ok()??;
        let is_for_people = speakers::is_for_people(row.entrypoint.as_deref());
        Some(Header { launch_dir: row.cwd?, conversation: row.session_id, is_for_people })
    })
}

/// For a subagent's transcript, that of its conversation.
pub fn of_parent(transcript: &Path) -> Option<PathBuf> {
    let folder =
        transcript.ancestors().skip(1).take(3).find(|folder| folder.ends_with("subagents"))?;
    Some(folder.parent()?.with_added_extension("jsonl"))
}

/// The id of the call that started a subagent, from the note beside its conversation's transcript.
pub fn call_that_started(transcript: &Path, agent: &str) -> Option<String> {
    let note = transcript.with_extension("").join(format!("subagents/agent-{agent}.meta.json"));
    let note: serde_json::Value = serde_json::from_slice(&std::fs::read(note).ok()?).ok()?;
    note["toolUseId"].as_str().map(String::from)
}

#[derive(Default)]
pub struct Transcript {
    unanswered: Unanswered,
    /// The id of the latest prompt, which a hook gives to one that comes mid-turn too.
    turn: Option<String>,
    /// A call has been seen since the last message that could have ended a turn.
    is_working: bool,
}

/// A row that is being read.
struct Current<'a> {
    row: Row<'a>,
    around: Surroundings,
    at: Timestamp,
    offset: u64,
}

impl Current<'_> {
    fn is_main(&self) -> bool {
        self.row.is_sidechain != Some(true)
    }

    fn branch(&self) -> Option<String> {
        self.row.git_branch.clone().filter(|name| !name.is_empty() && name != "HEAD")
    }

    fn activity(&self, what: ActivityKind) -> Activity {
        Activity { id: None, at: self.at, what }
    }
}

fn is_human(origin: &Option<Origin>) -> bool {
    origin.as_ref().and_then(|origin| origin.kind.as_deref()).is_none_or(|kind| kind == "human")
}

impl Reader for Transcript {
    fn read(
        &mut self,
        row: &str,
        offset: u64,
        locate: Locate,
    ) -> serde_json::Result<Vec<Activity>> {
        let Some(row) = Row::parse(row)? else { return Ok(Vec::new()) };
        let origin = transcript::Origin {
            cwd: row.cwd.as_deref(),
            is_users_choice: false,
            conversation: row.session_id.as_deref(),
            is_for_people: speakers::is_for_people(row.entrypoint.as_deref()),
        };
        let Some(around) = locate(origin) else { return Ok(Vec::new()) };
        self.turn = row.prompt_id.clone().or(self.turn.take());
        let current = Current { at: around.time_of(row.timestamp), row, around, offset };
        match (current.row.attachment, current.row.message) {
            (Some(attachment), _) => Ok(self.queued_prompt(&current, attachment)),
            (None, Some(message)) => self.message(&current, serde_json::from_str(message.get())?),
            (None, None) => Ok(Vec::new()),
        }
    }

    fn earliest_unanswered(&self) -> Option<u64> {
        self.unanswered.earliest()
    }

    fn bookmark(&self) -> Bookmark {
        Bookmark { turn: self.turn.clone(), moved_to: None }
    }
}

impl Transcript {
    pub fn resuming(turn: Option<String>) -> Self {
        Self { turn, ..Self::default() }
    }

    fn prompt(&self, current: &Current, text: String, is_typed: bool) -> Vec<Activity> {
        let message = current.around.prompt(prompts::as_typed(text), is_typed, current.branch());
        let turn = self.turn.as_deref().or(current.row.session_id.as_deref());
        prompts::activities(message, turn.unwrap_or_default(), current.at)
    }

    fn queued_prompt(&self, current: &Current, attachment: &RawValue) -> Vec<Activity> {
        match serde_json::from_str::<Queued>(attachment.get()) {
            Ok(queued) if current.is_main() && queued.kind == "queued_command" => {
                self.prompt(current, text_of(queued.prompt), is_human(&queued.origin))
            }
            _ => Vec::new(),
        }
    }

    fn message(
        &mut self,
        current: &Current,
        message: Message,
    ) -> serde_json::Result<Vec<Activity>> {
        let row = &current.row;
        let is_list = message.content.get().starts_with('[');
        let mut blocks: Vec<Block> =
            if is_list { serde_json::from_str(message.content.get())? } else { Vec::new() };
        let has_text = !is_list || blocks.iter().any(|block| block.kind == "text");
        blocks.retain(|block| block.kind.starts_with("tool_"));
        let is_scheduled = row.turn_origin.as_deref() == Some("scheduled");
        let is_clients = [
            row.is_meta.filter(|_| !is_scheduled),
            row.is_compact_summary,
            row.is_api_error_message,
        ]
        .contains(&Some(true));
        let mut found = Vec::new();
        if has_text && current.is_main() && !is_clients {
            let text = text_of(message.content);
            if row.kind == "user" {
                if blocks.is_empty() {
                    found = self.prompt(current, text, is_human(&row.origin) && !is_scheduled);
                }
            } else if !blocks.is_empty() || message.stop_reason.as_deref() == Some("tool_use") {
                found.push(current.activity(ActivityKind::Said(Speaker::Agent, text)));
            } else {
                if message.stop_reason.is_some() {
                    self.unanswered = Unanswered::default();
                }
                self.is_working = false;
                found.push(current.activity(current.around.stop(text, current.branch())));
            }
        }
        for block in blocks {
            let parts = block.input.into_iter().chain(block.content);
            found.extend(calls::secrets_in(parts, current.at));
            if block.kind == "tool_use" {
                found.extend(self.call(current, block));
            } else if let Some(request) = self.unanswered.take(&block.id) {
                let whats = result(current, request, &block);
                found.extend(calls::activities(Some(&block.id), current.at, whats));
            }
        }
        Ok(found)
    }

    fn call(&mut self, current: &Current, block: Block) -> Option<Activity> {
        let call = ToolCall { id: None, tool: block.name, input: block.input };
        let request = tools::request(&call, current.row.agent_id.as_deref(), &current.around.root);
        self.unanswered.push(block.id, current.offset, request);
        let is_first = current.is_main() && !std::mem::replace(&mut self.is_working, true);
        is_first.then(|| current.activity(ActivityKind::Working))
    }
}

fn result(
    Current { row, around, .. }: &Current,
    request: Request,
    block: &Block,
) -> Vec<ActivityKind> {
    if block.is_error != Some(true) {
        return tools::returned(request, row.tool_use_result.or(block.content), around.speaker);
    }
    let error = block.content.map(text_of).unwrap_or_default();
    // An outside program's error could pass for a refusal.
    let is_outside = matches!(request, Request::Call(Call { target: Target::Service(_), .. }));
    let is_credible = !is_outside || row.user_feedback.is_some();
    let refusal = tools::refused(&request, &error, around.speaker).filter(|_| is_credible);
    Vec::from_iter(refusal.or_else(|| tools::failed(&request, &error)))
}
