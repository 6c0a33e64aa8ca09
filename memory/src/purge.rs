//! Purging, which erases a memory and every copy of its words, and cannot be taken back.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Engine;
use crate::capture::{CONVERSATIONS, snapshot_key};
use crate::forget::forget_mark;
use crate::kinds::exchange::BLOCKS;
use crate::policy::Actor;
use crate::record::{Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::store::{Change, Filter};
use crate::text::terms::{Term, term_set};
use crate::text::{Hash, hash};

/// This many words in a row are a quotation, though the rest was cut off.
const QUOTED_WORDS: usize = 7;

#[derive(Default)]
pub struct Purged {
    pub ids: Vec<Id>,
    /// Every state of the chosen memories, by which a backup's copies of their words are found.
    pub versions: Vec<Memory>,
}

impl Change<'_> {
    /// Erases memories and all that may quote them.
    pub(crate) fn purge(&mut self, memories: &[Memory]) -> Result<Purged> {
        if self.actor != Actor::Teammate {
            return self.purge_with(memories, Vec::new());
        }
        // What is said here in the same words is not theirs to erase.
        for memory in memories {
            self.put_tombstone(purge_mark(memory.id), self.now)?;
            self.erase(memory)?;
        }
        let ids: Vec<Id> = memories.iter().map(|memory| memory.id).collect();
        self.drop_notes_holding(&Words::of(&[]), &ids)?;
        Ok(Purged { ids, versions: Vec::new() })
    }

    /// The memories with the same words that were merged into this one, or dropped before it.
    fn retired_twins(&self, memory: &Memory) -> Result<Vec<Memory>> {
        let (wording, mut twins) = (term_set(&memory.text), self.with_text(&memory.text)?);
        let (mut keepers, mut seen) = (vec![memory.id], HashSet::default());
        while let Some(keeper) = keepers.pop() {
            for edge in self.edges_of(keeper, &[Relation::Supersedes], u32::MAX)? {
                let is_twin =
                    |merged: &Memory| seen.insert(merged.id) && term_set(&merged.text) == wording;
                let merged = self.get(edge.to)?.filter(is_twin);
                keepers.extend(merged.as_ref().map(|merged| merged.id));
                twins.extend(merged);
            }
        }
        twins.retain(|twin| {
            twin.status != Status::Live && twin.scope.namespace == memory.scope.namespace
        });
        Ok(twins)
    }

    /// `versions` have been purged elsewhere, and what quotes them goes too.
    fn purge_with(&mut self, memories: &[Memory], mut versions: Vec<Memory>) -> Result<Purged> {
        let mut doomed: BTreeMap<Id, Memory> =
            memories.iter().map(|one| (one.id, one.clone())).collect();
        versions.extend_from_slice(memories);
        for memory in memories {
            versions.extend(self.earlier_states(memory.id)?);
            if self.actor != Actor::Agent {
                doomed.extend(self.retired_twins(memory)?.into_iter().map(|one| (one.id, one)));
            }
            doomed.extend(self.made_from(memory)?.into_iter().map(|one| (one.id, one)));
        }
        let words = Words::of(&versions);
        let retelling = self.retelling(&words, |other| !doomed.contains_key(&other.id))?;
        doomed.extend(retelling.into_iter().map(|one| (one.id, one)));
        let said = self.said_in(memories, &doomed)?;
        doomed.extend(said.into_iter().map(|one| (one.id, one)));
        for kept_out in versions.iter().chain(doomed.values()) {
            self.keep_out(kept_out)?;
        }
        self.keep_out_snapshots_of(&versions)?;
        for erased in doomed.values() {
            self.put_tombstone(purge_mark(erased.id), self.now)?;
            self.note_purge(erased)?;
            self.erase(erased)?;
        }
        let ids: Vec<Id> = doomed.into_keys().collect();
        self.drop_traits_from(&ids)?;
        // Prompts are logged in any wording.
        self.blank_logged_queries()?;
        self.drop_notes_holding(&words, &ids)?;
        // No policy is asked in a backup.
        versions.retain(|_| self.actor != Actor::Agent);
        Ok(Purged { ids, versions })
    }

    /// The reply to a statement may come after its purge, and repeat it.
    fn keep_out_snapshots_of(&mut self, versions: &[Memory]) -> Result<()> {
        let scopes = self.scopes_in_use()?;
        for version in versions {
            let Some(conversation) = &version.conversation else { continue };
            for scope in scopes.iter().filter(|scope| scope.reach().contains(&version.scope)) {
                let key = snapshot_key(conversation);
                let snapshot =
                    Memory::new(scope.clone(), Kind::Snapshot, Source::Agent, &key, self.now);
                self.keep_out(&Memory { key: Some(key), ..snapshot })?;
            }
        }
        Ok(())
    }

    /// Notices, the blocks that the proxy puts back, and what capture has kept of a conversation for its next activity.
    fn drop_notes_holding(&self, words: &Words, erased: &[Id]) -> Result<()> {
        let short_ids: Vec<String> = erased.iter().map(|id| crate::record::short_id(*id)).collect();
        for folder in [CONVERSATIONS, crate::notice::FOLDER, BLOCKS] {
            for key in self.setting_keys(folder)? {
                let note: Value = self.setting(&key)?.unwrap_or_default();
                let is_its_source = |(version, _): &(&Memory, _)| {
                    version
                        .conversation
                        .as_ref()
                        .is_some_and(|id| key.starts_with(&format!("{CONVERSATIONS}/{id}/")))
                };
                let names_it = |text: &str| short_ids.iter().any(|id| text.contains(id));
                // What the user is to be told of their own words is not an agent's to erase.
                let may_quote = folder == CONVERSATIONS
                    || folder == crate::notice::FOLDER && self.actor != Actor::Agent;
                if words.wordings.iter().any(is_its_source)
                    || ["text", "block"]
                        .iter()
                        .any(|field| note[field].as_str().is_some_and(names_it))
                    || may_quote && words.are_quoted_in(&note, None)
                {
                    self.unset(&key)?;
                }
            }
        }
        Ok(())
    }

    /// The remarks and the agent's lessons of the `doomed` turns, and the statements too of those
    /// that were `chosen`.
    pub(crate) fn said_in(
        &self,
        chosen: &[Memory],
        doomed: &BTreeMap<Id, Memory>,
    ) -> Result<Vec<Memory>> {
        let mut turns: HashMap<_, Vec<&Memory>> = HashMap::default();
        for turn in doomed.values().filter(|one| one.turn().is_some()) {
            turns.entry(&turn.conversation).or_default().push(turn);
        }
        let (chosen, mut said): (HashSet<Id>, _) =
            (chosen.iter().map(|one| one.id).collect(), Vec::new());
        for scope in turns.values().flatten().map(|turn| &turn.scope).collect::<HashSet<_>>() {
            self.each_memory(Some(scope), |other| {
                let is_lesson = other.kind == Kind::Learning && other.source == Source::Agent;
                let holds_it = |turn: &&Memory| {
                    turn.text.contains(&other.text)
                        && (other.is_evidence() || is_lesson || chosen.contains(&turn.id))
                };
                let is_said_there =
                    turns.get(&other.conversation).is_some_and(|turns| turns.iter().any(holds_it));
                said.extend(
                    (is_said_there && (other.heard.is_some() || is_lesson) && !other.locked)
                        .then_some(other),
                );
                Ok(())
            })?;
        }
        Ok(said)
    }

    /// A fix or a lesson quotes its error, a fact names its entity, and an exchange is the source
    /// of what its user stated.
    fn made_from(&self, memory: &Memory) -> Result<Vec<Memory>> {
        if let Some(summary) = memory.heard.as_ref().and_then(|heard| heard.summary) {
            return Ok(self.get(summary)?.into_iter().collect());
        }
        if memory.kind == Kind::Exchange && memory.turn().is_none() {
            let said = term_set(&memory.text);
            let is_part = |other: &Memory| {
                other.kind != Kind::Exchange && term_set(&other.text).is_subset(&said)
            };
            let stated = self.around(&memory.scope, memory.at)?.into_iter();
            return Ok(stated
                .filter(|other| other.source == Source::Chat && is_part(other))
                .collect());
        }
        let is_made = |other: &Memory| match memory.kind {
            Kind::Error => other.kind == Kind::Fix || other.source == Source::Inferred,
            _ => other.kind == Kind::Fact,
        };
        let mut made = Vec::new();
        if matches!(memory.kind, Kind::Error | Kind::Entity) {
            for edge in self.edges(memory.id, u32::MAX)? {
                made.extend(self.get(edge.from)?.filter(is_made));
            }
        }
        Ok(made)
    }

    /// The snapshots of their conversations, and all that aelf made of conversations that holds their words.
    fn retelling(&self, words: &Words, is_left: impl Fn(&Memory) -> bool) -> Result<Vec<Memory>> {
        let retells = |other: &Memory| {
            let reach = other.scope.reach();
            let in_reach =
                || words.wordings.iter().filter(|(version, _)| reach.contains(&version.scope));
            let is_of_it = |(version, _): &(&Memory, _)| {
                version.conversation.is_some()
                    && version.conversation == other.conversation
                    && (other.kind == Kind::Snapshot
                        || other.is_evidence() && other.at == version.at)
            };
            if in_reach().any(is_of_it) {
                return true;
            }
            if other.is_evidence() || other.kind == Kind::Exchange {
                let pieces = if other.turn().is_some() {
                    other.text.split("\n\n").collect()
                } else {
                    vec![&*other.text]
                };
                return pieces.into_iter().any(|piece| words.are_all_in(piece, Some(&reach)));
            }
            let mut states = self.earlier_states(other.id).unwrap_or_default();
            states.push(other.clone());
            let is_derived = other.kind == Kind::Snapshot || other.source == Source::Tool;
            is_derived
                && states.iter().any(|state| {
                    words.are_quoted_in(&json!([state.text, state.details]), Some(&reach))
                })
        };
        let touched: HashSet<&Scope> = words.wordings.iter().map(|(one, _)| &one.scope).collect();
        let (mut scopes, mut found) = (self.scopes_in_use()?, Vec::new());
        scopes.retain(|scope| scope.reach().iter().any(|seen| touched.contains(seen)));
        for &status in Status::ALL {
            let tellers = Filter {
                status: Some(status),
                ..Filter::of_kinds(&[
                    Kind::Snapshot,
                    Kind::Exchange,
                    Kind::Remark,
                    Kind::Error,
                    Kind::Fix,
                ])
            };
            found.extend(
                self.list_where(&scopes, &tellers, |other| is_left(other) && retells(other))?,
            );
        }
        Ok(found)
    }
}

/// The words of what is being purged.
struct Words<'a> {
    wordings: Vec<(&'a Memory, HashSet<Term>)>,
    /// Each run of [`QUOTED_WORDS`] in them.
    runs: HashSet<Vec<&'a str>>,
}

fn words_in(text: &str) -> Vec<&str> {
    text.split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .collect()
}

impl<'a> Words<'a> {
    fn of(versions: &'a [Memory]) -> Self {
        let mut runs = HashSet::default();
        // Failures share their programs' stock phrases.
        for version in versions.iter().filter(|version| version.source != Source::Tool) {
            runs.extend(words_in(&version.text).windows(QUOTED_WORDS).map(Vec::from));
        }
        Self { wordings: versions.iter().map(|one| (one, term_set(&one.text))).collect(), runs }
    }

    fn are_all_in(&self, text: &str, reach: Option<&[Scope]>) -> bool {
        let terms = term_set(text);
        self.wordings.iter().any(|(version, wording)| {
            !wording.is_empty()
                && wording.is_subset(&terms)
                && reach.is_none_or(|reach| reach.contains(&version.scope))
        })
    }

    /// Whether some string of a document holds them, in whole or cut short.
    fn are_quoted_in(&self, document: &Value, reach: Option<&[Scope]>) -> bool {
        match document {
            Value::String(text) => {
                self.are_all_in(text, reach)
                    || words_in(text).windows(QUOTED_WORDS).any(|run| self.runs.contains(run))
            }
            Value::Array(items) => items.iter().any(|item| self.are_quoted_in(item, reach)),
            Value::Object(fields) => fields.values().any(|field| self.are_quoted_in(field, reach)),
            _ => false,
        }
    }
}

/// The tombstone by which a purged memory is known in a backup, whatever its text was then.
pub(crate) fn purge_mark(id: Id) -> Hash {
    hash(&["purged", &id.to_string()])
}

impl Engine {
    /// Makes a copy of the store forget and purge what `tombstones` say was forgotten and purged
    /// since it was taken, and all that quotes `versions`.
    pub fn apply_tombstones(
        &self,
        tombstones: &[(Hash, Timestamp)],
        versions: &[Memory],
    ) -> Result<()> {
        let kept_out: HashMap<Hash, Timestamp> = tombstones.iter().copied().collect();
        let (mut purged, mut forgotten) = (Vec::new(), Vec::new());
        self.write_as(Actor::Replay, "forgotten before the restore", |change| {
            let known: HashSet<Hash> =
                change.tombstones()?.into_iter().map(|(hash, _)| hash).collect();
            change.each_memory(None, |memory| {
                let is_forgotten = |hash| {
                    kept_out.get(&hash).is_some_and(|at| {
                        at.as_millisecond() >= memory.confirmed_at.as_millisecond()
                    })
                };
                if kept_out.contains_key(&purge_mark(memory.id)) {
                    purged.push(memory);
                } else if memory.status != Status::Deleted
                    && memory.tombstones().chain([forget_mark(memory.id)]).any(is_forgotten)
                {
                    forgotten.push(memory);
                }
                Ok(())
            })?;
            forgotten.drain(..).try_for_each(|memory| change.forget(memory).map(drop))?;
            // What quotes an agent's or a teammate's memory has its own mark, if it was to go.
            for memory in purged.iter().filter(|memory| memory.source != Source::User) {
                change.erase(memory)?;
            }
            let own: Vec<_> =
                purged.iter().filter(|memory| memory.source == Source::User).cloned().collect();
            tombstones.iter().try_for_each(|&(hash, at)| change.put_tombstone(hash, at))?;
            let is_behind = kept_out.keys().any(|hash| !known.contains(hash));
            // A copy from before a memory was made can hold the prompt that led to it.
            if is_behind || !purged.is_empty() || !versions.is_empty() {
                change.purge_with(&own, versions.to_vec())?;
                change.unset_older(CONVERSATIONS, Timestamp::MAX)?;
            }
            Ok(())
        })?;
        if purged.is_empty() { Ok(()) } else { self.store.scrub() }
    }

    /// Erases memories for good: from the index, the history, the logs and the file's free space.
    pub fn purge(&self, actor: Actor, memories: &[Memory]) -> Result<Purged> {
        let erased = self.write_as(actor, "purged", |change| {
            let current = memories.iter().filter_map(|memory| change.get(memory.id).transpose());
            change.purge(&current.collect::<Result<Vec<_>>>()?)
        })?;
        self.store.scrub()?;
        Ok(erased)
    }
}
