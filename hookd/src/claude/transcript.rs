//! Reads a transcript, row by row, into the same activities that hooks deliver.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use aelf_hook_client::hook::MAX_PAYLOAD_BYTES;
use aelf_memory::capture::{Activity, What};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::prompts;
use super::tools::{Request, text_of};
use crate::config::Config;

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
    entrypoint: Option<String>,
    git_branch: Option<String>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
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
        if line.is_empty()
            || is_whole && memchr::memmem::find(line.as_bytes(), b"\"message\"").is_none()
        {
            return Ok(None);
        }
        let row: Self = serde_json::from_str(line)?;
        Ok(Some(row).filter(|row| matches!(&*row.kind, "user" | "assistant")))
    }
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
}

impl Pairing {
    /// Where reading has to start again for no call to be lost.
    pub fn earliest_unanswered(&self) -> Option<u64> {
        self.unanswered.first().map(|(offset, ..)| *offset)
    }

    /// `fallback` is the time of a row that has none.
    pub fn activities(
        &mut self,
        row: Row,
        offset: u64,
        root: &Path,
        config: &Config,
        fallback: Timestamp,
    ) -> serde_json::Result<Vec<Activity>> {
        let Some(message) = row.message else { return Ok(Vec::new()) };
        let message: Message = serde_json::from_str(message.get())?;
        let at =
            row.timestamp.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or(fallback);
        let is_list = message.content.get().starts_with('[');
        let blocks: Vec<Block> =
            if is_list { serde_json::from_str(message.content.get())? } else { Vec::new() };
        let is_main = row.is_sidechain != Some(true);
        let mut found = Vec::new();
        let mut has_tools = false;
        for block in blocks.into_iter().filter(|block| block.kind.starts_with("tool_")) {
            has_tools = true;
            if block.kind == "tool_use" {
                let request =
                    Request::read(&block.name, block.input, row.agent_id.as_deref(), root);
                self.unanswered.extend(request.map(|request| (offset, block.id, request)));
                self.unanswered.drain(..self.unanswered.len().saturating_sub(MAX_UNANSWERED));
            } else if let Some((_, id, request)) =
                self.unanswered.extract_if(.., |(_, id, _)| *id == block.id).last()
            {
                let what = match block.is_error {
                    Some(true) => request.failed(&block.content.map(text_of).unwrap_or_default()),
                    _ => request.returned(row.tool_use_result.or(block.content)),
                };
                found.extend(what.map(|what| Activity { id: Some(id), at, what }));
            }
        }
        if has_tools
            || !is_main
            || row.is_meta == Some(true)
            || row.is_compact_summary == Some(true)
        {
            return Ok(found);
        }
        if row.kind == "user" {
            let turn = row.prompt_id.or(row.session_id).unwrap_or_default();
            let source = prompts::speaker(row.entrypoint.as_deref(), config);
            found.extend(prompts::activity(text_of(message.content), &turn, source, at));
        } else if message.stop_reason.as_deref() != Some("tool_use") {
            let (reply, branch) = (
                text_of(message.content),
                row.git_branch.filter(|name| !name.is_empty() && name != "HEAD"),
            );
            if message.stop_reason.is_some() {
                self.unanswered.clear();
            }
            found.extend((!reply.is_empty()).then_some(Activity {
                id: None,
                at,
                what: What::Stopped { reply, branch },
            }));
        }
        Ok(found)
    }
}
