//! Tool calls and their results, from a hook or a transcript alike.
//!
//! Whatever an agent calls its tools, a [`Call`] names them `Bash`, `Read`, `Edit`, `Write` and
//! `mcp__SERVER__TOOL`, so that what is learned with one agent holds for all.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use aelf_memory::capture::{Activity, ActivityKind, Call, Outcome, Target, Task};
use aelf_memory::pattern;
use aelf_memory::pitfalls::shows_failure;
use aelf_memory::redact::{Known, redact, redact_json};
use aelf_memory::text::{clip, head, tail};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::event::Ending;

/// Of a long output or command, this much of each end is read.
pub(crate) const END_BYTES: usize = 8000;
/// Of the output of a command that may have hidden its status, this much of each end is kept.
const GLIMPSE_BYTES: usize = 400;
/// No agent shows its model more of a result than this.
pub const SCREENED_BYTES: usize = 300_000;
/// How aelf's reasons for holding up a call start, so that it does not take them for errors.
pub const OWN_REFUSAL: &str = "aelf stopped this call";

pattern!(
    HOLDS_SECRETS =
        r"(?i)(?:^|/)\.(?:env|npmrc|netrc|pypirc|pgpass)|secret|credential|\.(?:pem|key)$"
);

/// A call whose result is not known yet.
pub enum Request {
    Call(Call),
    /// One patch to several files.
    Edits(Vec<Call>),
    Todos(Vec<String>),
    Task(Task),
    /// Questions to the user, by the answers that they offer.
    Questions(Vec<String>),
    Plan(Option<String>),
    Subagent {
        call: Call,
        role: Option<String>,
        task: String,
    },
    /// A prompt to be sent later.
    Schedule(String),
    /// A tool that teaches nothing, unless the user refuses it.
    Other(String),
}

impl Request {
    pub(crate) fn of(tool: &str, target: Target, subagent: Option<&str>) -> Self {
        Self::Call(Call { agent: subagent.map(String::from), ..Call::new(tool, target) })
    }

    pub fn calls(&self) -> &[Call] {
        match self {
            Self::Call(call) | Self::Subagent { call, .. } => std::slice::from_ref(call),
            Self::Edits(calls) => calls,
            _ => &[],
        }
    }

    /// As calls of `tool`, whether or not aelf learns from its result.
    pub fn into_calls(self, tool: &str) -> Vec<Call> {
        match self {
            Self::Call(call) | Self::Subagent { call, .. } => vec![call],
            Self::Edits(calls) => calls,
            _ => vec![Call::new(tool, Target::Service(BTreeMap::new()))],
        }
    }

    /// `None` if aelf itself has stopped it.
    pub(crate) fn failed(&self, error: &str) -> Option<ActivityKind> {
        let call = self.calls().first().filter(|_| !head(error, 400).contains(OWN_REFUSAL))?;
        Some(ActivityKind::Call(
            shortened(call.clone()),
            Outcome::Failed(both_ends(error).into_owned()),
        ))
    }
}

/// For an agent whose results are plain text.
pub(crate) fn outcome(request: Request, ending: &Ending, output: &str) -> Vec<ActivityKind> {
    match (ending, request) {
        (Ending::Failed(error), request) => Vec::from_iter(request.failed(error)),
        (Ending::Passed, Request::Todos(items)) => vec![ActivityKind::Planned(items)],
        (Ending::Passed, request) => {
            let output = both_ends(output);
            request.calls().iter().filter_map(|call| passed(call.clone(), &output, false)).collect()
        }
        (Ending::TurnedDown(_) | Ending::Unknown, _) => Vec::new(),
    }
}

/// A command that exits with 0 may have failed all the same. `is_suspect` is the agent's own doubt.
pub(crate) fn passed(call: Call, output: &str, is_suspect: bool) -> Option<ActivityKind> {
    let call = shortened(call);
    let outcome = match &call.target {
        Target::Look(_) => return None,
        Target::Edit { .. } | Target::Service(_) => Outcome::Passed(String::new()),
        Target::Command(command) if shows_failure(command, output, is_suspect) => {
            Outcome::Failed(output.to_owned())
        }
        Target::Command(command)
            if command.contains("commit") || output.len() <= 2 * GLIMPSE_BYTES =>
        {
            Outcome::Passed(output.to_owned())
        }
        Target::Command(_) => Outcome::Passed(format!(
            "{}\n{}",
            head(output, GLIMPSE_BYTES),
            tail(output, GLIMPSE_BYTES)
        )),
    };
    Some(ActivityKind::Call(call, outcome))
}

/// `path` as seen from `root`, if it is inside.
pub(crate) fn relative(path: &str, root: &Path) -> String {
    Path::new(path).strip_prefix(root).map_or(path.into(), Path::to_string_lossy).into_owned()
}

/// The new text is kept only if it is short, and its file is not one for secrets.
pub(crate) fn edit(path: &str, added: Option<&str>, root: &Path) -> Target {
    let path = relative(path, root);
    let added = added.filter(|text| text.len() <= END_BYTES && !HOLDS_SECRETS.is_match(&path));
    Target::Edit { added: added.unwrap_or_default().to_owned(), path }
}

/// A JSON string, unless it is too long for [`edit`] to keep.
pub(crate) fn short_text(raw: Option<&RawValue>) -> Option<String> {
    serde_json::from_str(raw.filter(|raw| raw.get().len() <= END_BYTES)?.get()).ok()
}

/// The activities of one call. The first has the call's id.
pub fn activities(
    id: Option<&str>,
    at: Timestamp,
    all: Vec<ActivityKind>,
) -> impl Iterator<Item = Activity> {
    let id = move |nth| id.map(|id| if nth == 0 { id.to_owned() } else { format!("{id}/{nth}") });
    all.into_iter().enumerate().map(move |(nth, what)| Activity { id: id(nth), at, what })
}

/// The secrets in a call's input or result, which the agent may repeat with nothing to mark them.
pub fn secrets_in<'a>(
    parts: impl Iterator<Item = &'a RawValue>,
    at: Timestamp,
) -> Option<Activity> {
    let mut known = Known::default();
    for part in parts.filter(|part| part.get().len() <= SCREENED_BYTES) {
        known.extend(&Known::of_json(&serde_json::from_str(part.get()).unwrap_or_default()));
    }
    (!known.is_empty()).then_some(Activity { id: None, at, what: ActivityKind::Secrets(known) })
}

pub(crate) fn arguments(input: &str) -> BTreeMap<String, String> {
    let mut input: Value = serde_json::from_str(input).unwrap_or_default();
    redact_json(&mut input);
    let shown =
        |value: &Value| clip(&value.as_str().map_or_else(|| value.to_string(), String::from), 100);
    input
        .as_object()
        .into_iter()
        .flatten()
        .take(8)
        .map(|(name, value)| (name.clone(), shown(value)))
        .collect()
}

pub(crate) fn shortened(mut call: Call) -> Call {
    if let Target::Command(command) = &mut call.target
        && let Cow::Owned(ends) = both_ends(command)
    {
        *command = ends;
    }
    call
}

/// Redacted before it is cut, as half a secret is not recognised.
pub(crate) fn both_ends(text: &str) -> Cow<'_, str> {
    if text.len() <= 2 * END_BYTES {
        return Cow::Borrowed(text);
    }
    let text = redact(text);
    let start = head(&text, END_BYTES);
    Cow::Owned(format!("{start}\n{}", tail(&text[start.len()..], END_BYTES)))
}

/// The text of a result, which is a string or a list of blocks.
pub(crate) fn text_of(content: &RawValue) -> String {
    #[derive(Deserialize)]
    struct Block {
        text: Option<String>,
    }
    serde_json::from_str(content.get()).unwrap_or_else(|_| {
        let blocks: Vec<Block> = serde_json::from_str(content.get()).unwrap_or_default();
        blocks.into_iter().filter_map(|block| block.text).collect::<Vec<_>>().join("\n")
    })
}
