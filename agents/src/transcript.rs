//! Reading a transcript, row by row, into the same activities that hooks deliver.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use aelf_hook_client::hook::MAX_PAYLOAD_BYTES;
use aelf_memory::Source;
use aelf_memory::capture::{Activity, ActivityKind, Message};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::calls::Request;

const MAX_UNANSWERED: usize = 64;

pub trait Reader {
    /// The activities of the row at `offset`. It asks `locate` about a row that may have any.
    fn read(&mut self, row: &str, offset: u64, locate: Locate)
    -> serde_json::Result<Vec<Activity>>;

    /// Where reading has to start again for no call to be lost, if that is before the end.
    fn earliest_unanswered(&self) -> Option<u64>;

    fn bookmark(&self) -> Bookmark;
}

/// What a reader has to know of the rows before the one that it starts at.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The id of the latest prompt.
    pub turn: Option<String>,
    /// The folder that the conversation has moved to, where rows do not name theirs.
    pub moved_to: Option<PathBuf>,
}

/// `None` if it is not known where a row was written.
pub type Locate<'a> = &'a mut dyn FnMut(Origin) -> Option<Surroundings>;

/// What the start of a transcript says of it.
#[derive(Clone, Default)]
pub struct Header {
    pub launch_dir: PathBuf,
    pub conversation: Option<String>,
    /// People type at the sort of client that wrote it.
    pub is_for_people: bool,
}

impl Header {
    /// That of each row, where rows say nothing of themselves.
    pub(crate) fn origin<'a>(&'a self, bookmark: &'a Bookmark) -> Origin<'a> {
        Origin {
            cwd: Some(bookmark.moved_to.as_ref().unwrap_or(&self.launch_dir)),
            is_users_choice: true,
            conversation: self.conversation.as_deref(),
            is_for_people: self.is_for_people,
        }
    }
}

/// What a row says of itself.
pub struct Origin<'a> {
    pub cwd: Option<&'a Path>,
    /// The user has chosen that folder. An agent's own `cd` does not leave the project.
    pub is_users_choice: bool,
    pub conversation: Option<&'a str>,
    pub is_for_people: bool,
}

/// What the sidecar knows of a row.
#[derive(Clone)]
pub struct Surroundings {
    /// The work tree.
    pub root: PathBuf,
    /// Tells the project's work trees apart.
    pub checkout: String,
    /// The project's subfolder that the conversation is in.
    pub folder: Option<String>,
    /// Whose words its prompts are.
    pub speaker: Source,
    /// When the transcript was last changed.
    pub changed: Timestamp,
    pub now: Timestamp,
}

impl Surroundings {
    /// A row's own time, unless it has none or is dated in the future.
    pub(crate) fn time_of(&self, stamp: Option<&RawValue>) -> Timestamp {
        let at = stamp.and_then(|raw| serde_json::from_str(raw.get()).ok());
        at.filter(|at| *at <= self.now).unwrap_or(self.changed.min(self.now))
    }

    /// A prompt that no person has typed is the agent's.
    pub(crate) fn prompt(&self, text: String, is_typed: bool, branch: Option<String>) -> Message {
        let source = if is_typed { self.speaker } else { Source::Agent };
        Message { branch, folder: self.folder.clone(), ..Message::prompt(text, source) }
    }

    pub(crate) fn stop(&self, reply: String, branch: Option<String>) -> ActivityKind {
        ActivityKind::Stopped { reply, branch, checkout: Some(self.checkout.clone()) }
    }
}

/// The calls whose result comes in a later row, each with its id and the offset of its own row.
#[derive(Default)]
pub(crate) struct Unanswered(Vec<(String, u64, Request)>);

impl Unanswered {
    pub fn push(&mut self, id: String, offset: u64, request: Option<Request>) {
        self.0.extend(request.map(|request| (id, offset, request)));
        self.0.drain(..self.0.len().saturating_sub(MAX_UNANSWERED));
    }

    pub fn take(&mut self, id: &str) -> Option<Request> {
        self.0.extract_if(.., |(own, ..)| own == id).last().map(|(.., request)| request)
    }

    pub fn earliest(&self) -> Option<u64> {
        self.0.first().map(|(_, offset, _)| *offset)
    }
}

/// A row without its byte order mark and line end, unless it holds none of `needles`.
///
/// Most bytes are the client's own bookkeeping, which this skips unparsed.
pub(crate) fn worth_parsing<'a>(row: &'a str, needles: &[&str]) -> Option<&'a str> {
    let row = row.trim_start_matches('\u{feff}').trim();
    let is_whole = row.starts_with('{') && row.ends_with('}');
    let has = |needle: &&str| memchr::memmem::find(row.as_bytes(), needle.as_bytes()).is_some();
    (!row.is_empty() && (!is_whole || needles.iter().any(has))).then_some(row)
}

/// What `read` makes of the first row that it makes anything of.
pub(crate) fn find_row<T>(path: &Path, mut read: impl FnMut(&str) -> Option<T>) -> Option<T> {
    let (mut rows, mut line) = (BufReader::new(File::open(path).ok()?), Vec::new());
    while read_line(&mut rows, &mut line).ok()?.0 > 0 {
        if let Some(found) = read(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}')) {
            return Some(found);
        }
    }
    None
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

/// The last whole lines of a file.
pub(crate) fn end_of(path: &Path, limit: u64) -> Option<String> {
    let size = path.metadata().ok().filter(|file| file.is_file())?.len();
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(size.saturating_sub(limit))).ok()?;
    file.take(limit).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // A line that was cut could hold the unrecognisable half of a secret.
    Some(if size > limit { text.split_once('\n')?.1.to_owned() } else { text.into_owned() })
}
