//! What bears on a call: the pitfalls of its program, what is known of its file, and the
//! conventions of the commit that it leads to. A note reaches the agent only with the call's result,
//! so each comes one step before it is needed.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use foldhash::HashMap;
use jiff::Timestamp;

use crate::capture::{Call, Target};
use crate::guards::is_program;
use crate::pitfalls::{Cause, Warning};
use crate::recall::{Block, NOTE_BYTES};
use crate::record::{Id, Kind, Memory, Scope, Source, Status};
use crate::shell::{Access, Script};
use crate::store::Reader;
use crate::text::{clip, file_name, listed, one_line};
use crate::{Engine, pattern};

/// The newest so many of a cue's memories are looked at.
const MAX_CONSIDERED: usize = 30;
const MAX_NOTES: usize = 3;
const MAX_CUES: usize = 6;
/// Every project has several files of these names, so the name alone does not say which.
const COMMON_STEMS: &str = "index main mod lib page layout route utils types __init__ README";
const BEFORE_A_COMMIT: [&str; 2] = ["git status", "git add"];

pattern!(
    FILE = r"(?:[\w@.\[\]-]+/)*(?:[\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{0,7}|\.[a-z]{3,}|[A-Z][a-z]+file)\b"
);
pattern!(
    ABOUT_COMMITS = r"(?i)\bcommit(?:s|ting)?\b|\bco-?author|\bsign(?:ed)?[- ]off|コミット|提交"
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cue {
    /// The start of a conversation, or of a subagent's work.
    Start,
    /// A program, with as many of its subcommands as matter, or a tool.
    Program(String),
    File(String),
    /// A path that a pitfall says is not there.
    Missing(String),
    Commit,
}

impl Cue {
    /// For `gh pr diff`, any call of `gh pr`.
    pub fn of_title(title: &str) -> Self {
        Self::Program(title.split(' ').map(file_name).take(2).collect::<Vec<_>>().join(" "))
    }

    pub fn of_call(call: &Call, script: &Script) -> Vec<Self> {
        let of_file = |path: &str| Self::File(file_name(path).to_owned());
        let mut cues = match &call.target {
            Target::Command(_) => Vec::new(),
            Target::Look(path) | Target::Edit { path, .. } => vec![of_file(path)],
            Target::Service(_) => vec![Self::of_title(&call.tool)],
        };
        for command in script.steps() {
            let title = command.title();
            cues.extend([
                Self::of_title(&title),
                Self::of_title(command.program()),
                Self::Program(title),
            ]);
            if BEFORE_A_COMMIT.contains(&command.name().as_str())
                && !script.steps().any(|one| one.name() == "git commit")
            {
                cues.push(Self::Commit);
            }
            if listed("cat head sed", command.program()) {
                let read =
                    command.files().into_iter().filter(|(access, _)| *access == Access::Read);
                cues.extend(read.map(|(_, path)| of_file(&path)));
            }
        }
        cues
    }

    fn of_memory(memory: &Memory) -> Vec<Self> {
        if memory.status != Status::Live {
            return Vec::new();
        }
        if let Some(pitfall) = memory.pitfall() {
            let missing = pitfall.culprit.clone().filter(|_| pitfall.cause == Cause::MissingFile);
            let mut cues = Vec::from_iter(missing.map(Self::Missing));
            let warning = pitfall.warning(memory.repeats);
            match warning {
                Warning::AtTheCall => cues.push(Self::Program(pitfall.subject.clone())),
                // A linter that has just passed needs no warning.
                Warning::AtTheStart
                    if !matches!(pitfall.cause, Cause::Lint | Cause::MissingFile) =>
                {
                    cues.push(Self::of_title(&pitfall.subject))
                }
                _ => {}
            }
            if warning == Warning::AtTheStart {
                cues.push(Self::Start);
            }
            return cues;
        }
        let is_known = memory.kind.is_statement() || memory.kind == Kind::Lesson;
        if !is_known
            || memory.text.len() > NOTE_BYTES
            || matches!(memory.source, Source::Repository | Source::Tool)
        {
            return Vec::new();
        }
        let files = FILE
            .find_iter(&memory.text)
            .map(|path| Self::File(file_name(path.as_str()).to_owned()));
        let mut cues: Vec<Self> = files.take(MAX_CUES).collect();
        if (memory.is_rule() || memory.source == Source::User)
            && ABOUT_COMMITS.is_match(&memory.text)
        {
            cues.push(Self::Commit);
        }
        if memory.is_rule() {
            let words = memory.text.split(|c: char| !c.is_alphanumeric() && c != '-');
            // Nearly every conversation runs git and the everyday tools, whatever it is about.
            let is_telling = |word: &&str| {
                is_program(word)
                    && !crate::shell::is_standard_tool(word)
                    && !listed("git make go", word)
            };
            cues.extend(words.filter(is_telling).take(MAX_CUES).map(Self::of_title));
        }
        cues
    }
}

/// The memories of one scope that each cue calls for.
#[derive(Default)]
pub(crate) struct CueIndex {
    memories: HashMap<Cue, BTreeSet<Id>>,
    cues: HashMap<Id, Vec<Cue>>,
}

impl CueIndex {
    pub fn follow(&mut self, memory: &Memory) {
        for cue in self.cues.remove(&memory.id).unwrap_or_default() {
            self.memories.entry(cue).or_default().remove(&memory.id);
        }
        let cues = Cue::of_memory(memory);
        for cue in &cues {
            self.memories.entry(cue.clone()).or_default().insert(memory.id);
        }
        if !cues.is_empty() {
            self.cues.insert(memory.id, cues);
        }
    }
}

/// A call that has worked, and the context that it was made in.
pub struct Step<'a> {
    pub call: &'a Call,
    pub reach: &'a [Scope],
    pub root: &'a Path,
    /// The conversation, and since when its context reaches back. `None` for a subagent.
    pub conversation: Option<(&'a str, Timestamp)>,
}

impl Engine {
    fn cued_ids(&self, reach: &[Scope], cues: &[Cue]) -> Result<BTreeSet<Id>> {
        let mut ids = BTreeSet::new();
        for scope_index in self.indexes_now(reach, Instant::now())? {
            let index = scope_index.cues.read();
            let found = cues.iter().filter_map(|cue| index.memories.get(cue));
            ids.extend(found.flat_map(|ids| ids.iter().rev().take(MAX_CONSIDERED)));
        }
        Ok(ids)
    }

    /// The memories that may be told on these cues.
    pub(crate) fn cued(
        &self,
        store: &Reader,
        reach: &[Scope],
        cues: &[Cue],
    ) -> Result<Vec<Memory>> {
        self.tellable(store, reach, self.cued_ids(reach, cues)?)
    }

    fn tellable(&self, store: &Reader, reach: &[Scope], ids: BTreeSet<Id>) -> Result<Vec<Memory>> {
        let mut found = Vec::new();
        for id in ids {
            let Some(memory) = store.get(id)? else { continue };
            let holds =
                memory.is_live(self.now()) && (memory.locked || !memory.confidence.is_disputed());
            if holds && self.may_offer(store, reach, &memory)? {
                found.push(memory);
            }
        }
        Ok(found)
    }

    /// Adds what bears on the step that is likely to follow.
    pub fn advise(&self, step: &Step, block: &mut Block) -> Result<()> {
        let Step { call, reach, root, conversation } = *step;
        let (script, path) = match &call.target {
            Target::Command(command) => (Script::parse(command), None),
            Target::Look(path) | Target::Edit { path, .. } => {
                (Script::default(), Some(path.as_str()))
            }
            Target::Service(_) => (Script::default(), None),
        };
        let cues = Cue::of_call(call, &script);
        let mut ids = self.cued_ids(reach, &cues)?;
        ids.extend(
            path.map(|path| self.rules_over(reach, path, root)).transpose()?.unwrap_or_default(),
        );
        if ids.is_empty() || call.is_own() {
            return Ok(());
        }
        let is_of_this_file = |memory: &Memory, path: &str| {
            let mut named = FILE
                .find_iter(&memory.text)
                .map(|found| found.as_str())
                .filter(|named| file_name(named) == file_name(path))
                .peekable();
            let is_it = |named: &str| match named.contains('/') {
                true => Path::new(path).ends_with(named.trim_start_matches("./")),
                false => {
                    path == named
                        || !listed(COMMON_STEMS, named.split('.').next().unwrap_or_default())
                }
            };
            named.peek().is_none() || named.any(is_it)
        };
        let bears = |memory: &Memory| {
            let was_here = conversation.is_some_and(|(id, since)| {
                memory.conversation.as_deref() == Some(id) && memory.at >= since
            });
            !was_here
                && !memory.is_stale(self.now())
                && path.is_none_or(|path| is_of_this_file(memory, path))
        };
        self.read(|store| {
            let mut notes = self.tellable(store, reach, ids)?;
            notes.retain(bears);
            notes.sort_by_key(|memory| {
                std::cmp::Reverse((memory.is_rule(), memory.source == Source::User, memory.at))
            });
            for note in notes.iter().take(MAX_NOTES) {
                block.add_with_rivals(
                    store,
                    reach,
                    note,
                    &clip(&one_line(&note.text), NOTE_BYTES),
                    "",
                )?;
            }
            Ok(())
        })
    }

    /// Whether a pitfall says that this file is not there.
    pub fn is_thought_missing(&self, reach: &[Scope], path: &str) -> Result<bool> {
        let ids = self.cued_ids(reach, &[Cue::Missing(path.to_owned())])?;
        Ok(!ids.is_empty())
    }
}
