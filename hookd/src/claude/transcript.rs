//! Reads a transcript, row by row, into the same activities that hooks deliver.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use aelf_hook_client::hook::MAX_PAYLOAD_BYTES;
use aelf_memory::Source;
use aelf_memory::capture::{self, Activity, What};
use aelf_memory::kinds::turn::Speaker;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::prompts;
use super::tools::{self, Request, text_of};
use crate::projects::Site;

const MAX_UNANSWERED: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Row<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_use_result: Option<&'a RawValue>,
    #[serde(borrow)]
    timestamp: Option<&'a RawValue>,
    pub cwd: Option<PathBuf>,
    pub session_id: Option<String>,
    prompt_id: Option<String>,
    agent_id: Option<String>,
    pub entrypoint: Option<String>,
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
    pub fn parse(line: &'a str) -> serde_json::Result<Option<Self>> {
        let line = line.trim_start_matches('\u{feff}').trim();
        // Most bytes are the client's own bookkeeping, which this skips unparsed.
        let is_whole = line.starts_with('{') && line.ends_with('}');
        let has = |needle: &str| memchr::memmem::find(line.as_bytes(), needle.as_bytes()).is_some();
        if line.is_empty() || is_whole && !has("\"message\"") && !has("\"queued_command\"") {
            return Ok(None);
        }
        let row: Self = serde_json::from_str(line)?;
        Ok(Some(row).filter(|row| matches!(&*row.kind, "user" | "assistant" | "attachment")))
    }
}

/// The folder that a transcript's client was started in.
pub fn launch_dir(transcript: &Path) -> Option<PathBuf> {
    let (mut rows, mut line) =
        (io::BufReader::new(std::fs::File::open(transcript).ok()?), Vec::new());
    while read_line(&mut rows, &mut line).ok()?.0 > 0 {
        if let Ok(Some(Row { cwd: Some(cwd), .. })) = Row::parse(&String::from_utf8_lossy(&line)) {
            return Some(cwd);
        }
    }
    None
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

/// Reads one line into `line`, and tells how many bytes it took and whether it has ended.
/// Of a line over the limit, only the start is kept.
pub fn read_line(from: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<(u64, bool)> {
    line.clear();
    let read = from.by_ref().take(MAX_PAYLOAD_BYTES).read_until(b'\n', line)? as u64;
    if read == MAX_PAYLOAD_BYTES && !line.ends_with(b"\n") {
        return Ok((read + from.skip_until(b'\n')? as u64, true));
    }
    Ok((read, line.ends_with(b"\n")))
}

/// Pairs each call with its result, which comes rows later.
#[derive(Default)]
pub struct Pairing {
    /// With the offset of the row that made the call.
    unanswered: Vec<(u64, String, Request)>,
    /// The id of the latest prompt, which a hook gives to one that comes mid-turn too.
    pub turn: Option<String>,
    /// A call has been seen since the last message that could have ended a turn.
    is_working: bool,
}

impl Pairing {
    pub fn resuming(turn: Option<String>) -> Self {
        Self { turn, ..Self::default() }
    }

    /// Where reading has to start again for no call to be lost.
    pub fn earliest_unanswered(&self) -> Option<u64> {
        self.unanswered.first().map(|(offset, ..)| *offset)
    }

    /// `fallback` is the time of a row that has none, or that is dated after `now`.
    pub fn activities(
        &mut self,
        row: Row,
        offset: u64,
        site: &Site,
        speaker: Source,
        [fallback, now]: [Timestamp; 2],
    ) -> serde_json::Result<Vec<Activity>> {
        let at = row.timestamp.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let at = at.filter(|at| *at <= now).unwrap_or(fallback.min(now));
        let branch = row.git_branch.clone().filter(|name| !name.is_empty() && name != "HEAD");
        let is_main = row.is_sidechain != Some(true);
        self.turn = row.prompt_id.clone().or(self.turn.take());
        let turn = self.turn.clone().or(row.session_id.clone()).unwrap_or_default();
        let prompt = |text: String, origin: &Option<Origin>, is_scheduled: bool| {
            let is_human = origin
                .as_ref()
                .and_then(|origin| origin.kind.as_deref())
                .is_none_or(|kind| kind == "human");
            let source = if is_human && !is_scheduled { speaker } else { Source::Agent };
            let (message, folder) = (
                capture::Message::prompt(prompts::as_typed(text), source),
                row.cwd.as_deref().and_then(|cwd| site.folder_of(cwd)),
            );
            prompts::activities(
                capture::Message { branch: branch.clone(), folder, ..message },
                &turn,
                at,
            )
        };
        if let Some(attachment) = row.attachment {
            let queued = serde_json::from_str::<Queued>(attachment.get()).ok();
            let queued = queued.filter(|queued| is_main && queued.kind == "queued_command");
            return Ok(queued
                .map(|queued| prompt(text_of(queued.prompt), &queued.origin, false))
                .unwrap_or_default());
        }
        let Some(message) = row.message else { return Ok(Vec::new()) };
        let message: Message = serde_json::from_str(message.get())?;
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
        if has_text && is_main && !is_clients {
            let text = text_of(message.content);
            if row.kind == "user" {
                found.extend(
                    blocks
                        .is_empty()
                        .then(|| prompt(text, &row.origin, is_scheduled))
                        .into_iter()
                        .flatten(),
                );
            } else if !blocks.is_empty() || message.stop_reason.as_deref() == Some("tool_use") {
                found.push(Activity { id: None, at, what: What::Said(Speaker::Agent, text) });
            } else {
                if message.stop_reason.is_some() {
                    self.unanswered.clear();
                }
                self.is_working = false;
                let what = What::Stopped {
                    reply: text,
                    branch: branch.clone(),
                    checkout: Some(site.checkout()),
                };
                found.push(Activity { id: None, at, what });
            }
        }
        for block in blocks {
            found.extend(tools::secrets_in(block.input.into_iter().chain(block.content), at));
            if block.kind == "tool_use" {
                if is_main && !std::mem::replace(&mut self.is_working, true) {
                    found.push(Activity { id: None, at, what: What::Working });
                }
                let request =
                    Request::read(&block.name, block.input, row.agent_id.as_deref(), &site.root);
                self.unanswered.extend(request.map(|request| (offset, block.id, request)));
                self.unanswered.drain(..self.unanswered.len().saturating_sub(MAX_UNANSWERED));
            } else if let Some((_, id, request)) =
                self.unanswered.extract_if(.., |(_, id, _)| *id == block.id).last()
            {
                let whats = match block.is_error {
                    Some(true) => {
                        let error = block.content.map(text_of).unwrap_or_default();
                        let is_credible = !request.is_outside() || row.user_feedback.is_some();
                        let refusal = request.refused(&error, speaker).filter(|_| is_credible);
                        refusal.or_else(|| request.failed(&error)).into_iter().collect()
                    }
                    _ => request.returned(row.tool_use_result.or(block.content), speaker),
                };
                found.extend(tools::activities(Some(&id), at, whats));
            }
        }
        Ok(found)
    }
}
