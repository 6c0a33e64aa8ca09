//! Codex's rollout files. The first row describes the conversation, and each finished step is an item.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aelf_memory::capture::{Activity, ActivityKind, Call, Target};
use aelf_memory::kinds::turn::Speaker;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::calls::{self, Request, text_of};
use crate::event::Ending;
use crate::transcript::{self, Bookmark, Header, Locate, Reader, Surroundings};

/// How much of a transcript's end is searched for the last call: first a little, then enough for any.
const SEARCHED_BYTES: [u64; 2] = [32 << 10, 4 << 20];

/// Any program on the app server has the source `vscode`, so its own name has to tell.
const EDITORS: [&str; 3] = ["codex_vscode", "codex-tui", "Codex Desktop"];
const READ_ROWS: [&str; 3] = ["\"event_msg\"", "\"turn_context\"", "\"session_meta\""];

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    timestamp: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: &'a RawValue,
}

#[derive(Deserialize)]
struct Session {
    id: String,
    cwd: PathBuf,
    /// The sort of client, or an object for a subagent.
    #[serde(default)]
    source: Value,
    #[serde(default)]
    originator: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step<'a> {
    cwd: Value,
    forked_from_id: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    turn_id: Option<String>,
    #[serde(borrow)]
    item: Option<Item<'a>>,
    /// A prompt or a reply, as older versions write it.
    message: Value,
    last_agent_message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    status: Value,
    source: Value,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    command: Vec<String>,
    #[serde(borrow)]
    aggregated_output: Option<&'a RawValue>,
    #[serde(borrow)]
    stderr: Option<&'a RawValue>,
    changes: BTreeMap<String, Change>,
    server: String,
    tool: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    result: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    #[serde(rename = "type")]
    kind: String,
    content: Option<String>,
}

/// `None` for a subagent's, whose work only its hooks deliver.
pub fn header(path: &Path) -> Option<Header> {
    let first = |line: &str| {
        let row = serde_json::from_str::<Row>(line).ok().filter(|row| row.kind == "session_meta");
        Some(row.and_then(|row| serde_json::from_str::<Session>(row.payload.get()).ok()))
    };
    let session = transcript::find_row(path, first)?.filter(|one| !one.source.is_object())?;
    Some(Header {
        launch_dir: session.cwd,
        conversation: Some(session.id),
        is_for_people: session.source == "cli"
            || session.source == "vscode" && EDITORS.contains(&session.originator.as_str()),
    })
}

/// How the call with this id has ended, if it has just done so.
pub fn ending_of(path: &Path, id: &str) -> Option<Ending> {
    let in_row = |line: &str| {
        let (_, step) = step_in(line).ok()??;
        step.item.filter(|item| item.id == id).map(|item| item.ending())
    };
    SEARCHED_BYTES.into_iter().find_map(|bytes| {
        let end = transcript::end_of(path, bytes)?;
        end.lines().rev().filter(|line| line.contains(id)).find_map(in_row)
    })
}

fn step_in(line: &str) -> serde_json::Result<Option<(Row<'_>, Step<'_>)>> {
    let Some(line) = transcript::worth_parsing(line, &READ_ROWS) else { return Ok(None) };
    let row: Row = serde_json::from_str(line)?;
    if !matches!(row.kind.as_str(), "event_msg" | "turn_context" | "session_meta") {
        return Ok(None);
    }
    let step = serde_json::from_str(row.payload.get())?;
    Ok(Some((row, step)))
}

impl Item<'_> {
    fn output(&self) -> String {
        self.aggregated_output.or(self.stderr).map(text_of).unwrap_or_default()
    }

    fn ending(&self) -> Ending {
        match self.status.as_str() {
            Some("completed") => Ending::Passed,
            Some("failed") if self.kind == "McpToolCall" => {
                let error =
                    self.error["message"].as_str().or(self.result["content"][0]["text"].as_str());
                let error = error.filter(|text| {
                    !text.contains("call cancelled") && !text.contains("user rejected")
                });
                error.map_or(Ending::Unknown, |text| Ending::Failed(text.to_owned()))
            }
            Some("failed") => Ending::of_command(false, &self.output()),
            _ => Ending::Unknown,
        }
    }

    fn request(&self, root: &Path) -> Option<Request> {
        let edit = |(path, change): (&String, &Change)| {
            let tool = if change.kind == "add" { "Write" } else { "Edit" };
            Call::new(tool, calls::edit(path, change.content.as_deref(), root))
        };
        Some(match self.kind.as_str() {
            // With `!`, the user runs a command of their own.
            "CommandExecution" if self.source != "user_shell" => {
                let command = match &self.command[..] {
                    [_shell, option, script] if option == "-lc" || option == "-c" => script.clone(),
                    words => shlex::try_join(words.iter().map(String::as_str)).ok()?,
                };
                Request::of("Bash", Target::Command(command), None)
            }
            "FileChange" => Request::Edits(self.changes.iter().map(edit).collect()),
            "McpToolCall" => {
                let arguments = calls::arguments(self.arguments.map_or("{}", RawValue::get));
                let tool = format!("mcp__{}__{}", self.server, self.tool);
                Request::of(&tool, Target::Service(arguments), None)
            }
            _ => return None,
        })
    }
}

pub struct Transcript {
    header: Option<Header>,
    bookmark: Bookmark,
    /// The agent's latest message, which is its reply unless more follows.
    message: Option<(Timestamp, String)>,
}

impl Transcript {
    pub fn open(path: &Path, bookmark: Bookmark) -> Self {
        Self { header: header(path), bookmark, message: None }
    }

    /// The latest message, now that it has turned out not to be the last.
    fn take_message(&mut self) -> Option<Activity> {
        let (at, text) = self.message.take()?;
        Some(Activity { id: None, at, what: ActivityKind::Said(Speaker::Agent, text) })
    }

    fn activities(&mut self, step: Step, around: &Surroundings, at: Timestamp) -> Vec<Activity> {
        let item = step.item.filter(|_| step.kind == "item_completed").unwrap_or_default();
        let text = || match step.message.as_str() {
            Some(text) => text.to_owned(),
            None => item.content.map(text_of).unwrap_or_default(),
        };
        let turn = self.bookmark.turn.clone().unwrap_or_default();
        match (step.kind.as_str(), item.kind.as_str()) {
            ("user_message", _) | (_, "UserMessage") => {
                let prompt = super::prompt_activities(around.prompt(text(), true, None), &turn, at);
                self.take_message().into_iter().chain(prompt).collect()
            }
            ("agent_message", _) | (_, "AgentMessage") => {
                let earlier = self.take_message();
                self.message = Some((at, text()));
                Vec::from_iter(earlier)
            }
            ("task_complete", _) => {
                let last = self.message.take().map(|(_, text)| text);
                let reply = step.last_agent_message.or(last).unwrap_or_default();
                vec![Activity { id: None, at, what: around.stop(reply, None) }]
            }
            ("turn_aborted", _) => {
                vec![Activity {
                    id: Some(format!("interrupt/{turn}")),
                    at,
                    what: ActivityKind::Interrupted,
                }]
            }
            _ => {
                let Some(request) = item.request(&around.root) else { return Vec::new() };
                let mut found = Vec::from_iter(self.take_message());
                let whats = calls::outcome(request, &item.ending(), &item.output());
                found.extend(calls::activities(Some(&item.id), at, whats));
                found
            }
        }
    }
}

impl Reader for Transcript {
    fn read(&mut self, row: &str, _: u64, locate: Locate) -> serde_json::Result<Vec<Activity>> {
        let Some((row, mut step)) = step_in(row)? else { return Ok(Vec::new()) };
        if let (Some(cwd), "turn_context") = (step.cwd.as_str(), row.kind.as_str()) {
            self.bookmark.moved_to = Some(cwd.into());
        }
        let Some(around) =
            self.header.as_ref().and_then(|header| locate(header.origin(&self.bookmark)))
        else {
            return Ok(Vec::new());
        };
        let conversation = self.header.as_ref().and_then(|header| header.conversation.clone());
        self.bookmark.turn = step.turn_id.take().or(self.bookmark.turn.take()).or(conversation);
        let at = around.time_of(row.timestamp);
        if let Some(parent) = step.forked_from_id.take() {
            return Ok(vec![Activity { id: None, at, what: ActivityKind::Continues(parent) }]);
        }
        let is_call = step.item.as_ref().is_some_and(|item| !item.status.is_null());
        let secrets = calls::secrets_in(is_call.then_some(row.payload).into_iter(), at);
        Ok(secrets.into_iter().chain(self.activities(step, &around, at)).collect())
    }

    fn earliest_unanswered(&self) -> Option<u64> {
        None
    }

    fn bookmark(&self) -> Bookmark {
        self.bookmark.clone()
    }
}
