//! Keeps each turn of a conversation as an exchange.
//!
//! Hooks and the transcript deliver a turn's messages in any order, and some twice. So a message
//! goes to the turn that was open at its time, unless that turn holds it already.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ACKNOWLEDGEMENT_BYTES, Call, Capture, Target, keep_last, snapshot};
use crate::kinds::turn::{Part, Speaker, Turn, parts_of, text_of};
use crate::record::{Id, Kind, Memory, Source, Status};
use crate::text::terms::{is_minor, term_set};
use crate::text::{clip, head, hex_hash};

/// How far back a late message can still find its turn.
const MAX_OPEN: usize = 6;
/// A longer turn goes on in another exchange.
const EXCHANGE_BYTES: usize = 40_000;
/// Between calls, a shorter message only announces the next one.
const CONCLUSION_BYTES: usize = 120;
const REQUEST_BYTES: usize = 300;
const MAX_CHANGES: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Open {
    key: String,
    pub at: Timestamp,
    /// `None` if nothing of it is to be kept.
    source: Option<Source>,
    /// What was asked, until there is an answer to store it with.
    request: Option<(Speaker, String)>,
    only_states: bool,
    /// The statements and remarks of its request, which may be forgotten before the reply.
    said: Vec<Id>,
    branch: Option<String>,
    changes: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turns {
    /// Oldest first.
    open: Vec<Open>,
    /// The turns that have got messages in this change, by key.
    #[serde(skip)]
    drafts: BTreeMap<String, (Open, Vec<Part>)>,
}

/// How a turn begins.
#[derive(Default)]
pub(super) struct Opening {
    pub id: String,
    pub source: Option<Source>,
    pub request: Option<Part>,
    pub only_states: bool,
    pub said: Vec<Id>,
    pub branch: Option<String>,
}

impl Turns {
    pub(super) fn at(&mut self, at: Timestamp) -> Option<&mut Open> {
        self.open.iter_mut().rfind(|turn| turn.at <= at)
    }

    pub(super) fn work(&mut self, at: Timestamp, call: &Call, output: &str) {
        let Some(Open { changes, .. }) = self.at(at) else { return };
        let new = match &call.target {
            Target::Edit { path, .. } => vec![path.clone()],
            Target::Command(command) if command.contains("commit") => {
                snapshot::commits_in(output).map(|(_, commit)| format!("commit {commit}")).collect()
            }
            _ => Vec::new(),
        };
        changes.retain(|known| !new.contains(known));
        changes.extend(new);
        keep_last(changes, MAX_CHANGES);
    }
}

impl Capture<'_, '_> {
    pub(super) fn open_turn(&mut self, opening: Opening) {
        let Opening { id, source, request, only_states, said, branch } = opening;
        let is_kept = self.keeping.exchanges_since.is_some_and(|since| self.at >= since);
        let turn = Open {
            key: format!("turn:{}", hex_hash(&[self.conversation, &id])),
            at: self.at,
            source: source.filter(|_| is_kept),
            request: request
                .filter(|_| is_kept && source.is_some())
                .map(|part| (part.speaker, part.text)),
            only_states,
            said,
            branch,
            changes: Vec::new(),
        };
        let open = &mut self.progress.turns.open;
        open.insert(open.partition_point(|known| known.at <= turn.at), turn);
        keep_last(open, MAX_OPEN);
    }

    /// Starts another exchange for the turn that is open, with the same request.
    pub(super) fn continue_turn(&mut self, id: &str) -> Result<()> {
        let Some(turn) = self.progress.turns.at(self.at).cloned() else { return Ok(()) };
        let Open { key, source, request, said, branch, .. } = turn;
        let exchange =
            Memory { key: Some(key), ..self.new_memory(Kind::Exchange, Source::Agent, "") };
        let source = if self.change.was_forgotten(&exchange)? { None } else { source };
        let request =
            request.map(|(speaker, text)| Part { speaker, text: clip(&text, REQUEST_BYTES) });
        self.open_turn(Opening {
            id: id.to_owned(),
            source,
            request,
            only_states: false,
            said,
            branch,
        });
        Ok(())
    }

    pub(super) fn add_to_turn(&mut self, speaker: Speaker, message: &str) -> Result<()> {
        let turn = self.progress.turns.at(self.at).filter(|turn| turn.source.is_some());
        let Some(turn) = turn.cloned() else { return Ok(()) };
        let part = Part::new(speaker, message);
        let mut parts = match self.progress.turns.drafts.remove(&turn.key) {
            Some((_, parts)) => parts,
            None => match self.change.by_key(self.scope, &turn.key)? {
                Some(known) => parts_of(&known.text),
                None => turn
                    .request
                    .iter()
                    .cloned()
                    .map(|(speaker, text)| Part { speaker, text })
                    .collect(),
            },
        };
        parts.retain(|known| known.speaker != Speaker::Changed);
        let is_new =
            !parts.iter().any(|known| known.speaker == speaker && known.text.contains(&part.text));
        let is_full = parts.iter().map(|known| known.text.len()).sum::<usize>() > EXCHANGE_BYTES;
        if is_new && !is_full && !part.text.is_empty() {
            // What the agent said last has turned out to be no closing word.
            let is_aside = |known: &Part| {
                known.text.len() < CONCLUSION_BYTES
                    && part.text.len() >= known.text.len().min(CONCLUSION_BYTES / 2)
            };
            parts.retain(|known| {
                known.speaker != Speaker::Agent
                    || speaker != Speaker::Agent
                    || !is_aside(known) && !part.text.contains(&known.text)
            });
            parts.push(part);
        }
        let key = turn.key.clone();
        self.progress.turns.drafts.insert(key.clone(), (turn, parts));
        if is_new && is_full {
            self.continue_turn(&key)?;
            return self.add_to_turn(speaker, message);
        }
        Ok(())
    }

    pub(super) fn save_turns(&mut self) -> Result<()> {
        let mut drafts: Vec<_> =
            std::mem::take(&mut self.progress.turns.drafts).into_values().collect();
        drafts.sort_by_key(|(turn, _)| turn.at);
        for (drafted, mut parts) in drafts {
            let latest = self.progress.turns.open.iter().find(|turn| turn.key == drafted.key);
            let turn = latest.cloned().unwrap_or(drafted);
            let Some(source) = turn.source.filter(|_| is_worth_keeping(&turn, &parts)) else {
                continue;
            };
            parts.extend(
                (!turn.changes.is_empty())
                    .then(|| Part::new(Speaker::Changed, &turn.changes.join(", "))),
            );
            let said =
                turn.said.iter().map(|id| self.change.get(*id)).collect::<Result<Vec<_>>>()?;
            if said.iter().flatten().any(|one| one.status == Status::Deleted) {
                continue;
            }
            let known = self.change.by_key(self.scope, &turn.key)?;
            let exchange = Memory {
                key: Some(turn.key),
                at: turn.at,
                text: text_of(&parts),
                details: Some(Turn { branch: turn.branch }.into()),
                ..known.clone().unwrap_or_else(|| self.new_memory(Kind::Exchange, source, ""))
            };
            let is_changed = known.as_ref().is_none_or(|known| known.text != exchange.text);
            if is_changed
                && exchange.status == Status::Live
                && !self.change.was_forgotten(&exchange)?
            {
                self.change.if_allowed(|change| change.put(&exchange, known.as_ref()))?;
            }
        }
        Ok(())
    }
}

fn is_worth_keeping(turn: &Open, parts: &[Part]) -> bool {
    let replies = || parts.iter().filter(|part| part.speaker > Speaker::Prompt);
    let has_subject =
        |part: &Part| term_set(head(&part.text, 200)).iter().any(|&term| !is_minor(term));
    let is_acknowledged =
        turn.only_states && replies().all(|part| part.text.len() < ACKNOWLEDGEMENT_BYTES);
    !turn.changes.is_empty() || !is_acknowledged && parts.iter().any(has_subject)
}
