//! Forgetting, which can be taken back, and purging, which cannot.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::Engine;
use crate::policy::Actor;
use crate::record::{Id, Kind, Memory, Scope, Source, Status};
use crate::store::{Action, Change, Filter};
use crate::text::passages::sentences;
use crate::text::terms::term_set;
use crate::text::{Hash, hash};

impl Change<'_> {
    /// Takes a memory out of every lane, and keeps it from being learned again.
    pub fn forget(&mut self, memory: Memory) -> Result<Memory> {
        let forgotten = memory.retired(Status::Deleted);
        self.save(&forgotten, Action::Forgotten)?;
        if forgotten.status == Status::Deleted {
            self.bury(&forgotten)?;
        }
        Ok(forgotten)
    }

    /// As [`Change::forget`], along with the exchanges and remarks that say the same.
    pub fn forget_with_retellings(&mut self, memory: Memory) -> Result<Memory> {
        const MAX_RETELLINGS: u32 = 1000;
        let wording = term_set(&memory.text);
        let says_it = |text: &str| {
            let terms = term_set(text);
            wording.is_subset(&terms) && terms.len() <= 3 * wording.len()
        };
        if memory.turn().is_none() && memory.kind != Kind::Finding && !wording.is_empty() {
            for other in self.holding_words(&memory.text, MAX_RETELLINGS)? {
                let is_its_turn =
                    other.conversation == memory.conversation && other.at == memory.at;
                let retells =
                    || sentences(&other.text).into_iter().any(|range| says_it(&other.text[range]));
                let is_in_reach =
                    other.id != memory.id && other.scope.reach().contains(&memory.scope);
                if other.is_evidence() && !other.locked && is_in_reach && (is_its_turn || retells())
                {
                    self.forget(other)?;
                }
            }
        }
        if memory.turn().is_some() {
            let key = format!("snapshot:{}", memory.conversation.as_deref().unwrap_or_default());
            let mut retellings = self.said_in(&[], &[(memory.id, memory.clone())].into())?;
            retellings.extend(self.by_key(&memory.scope, &key)?.filter(|one| one.at >= memory.at));
            retellings.into_iter().try_for_each(|other| self.forget(other).map(drop))?;
        }
        let summary = memory.heard.as_ref().and_then(|heard| heard.summary);
        if let Some(summary) = summary.map(|id| self.get(id)).transpose()?.flatten() {
            self.forget(summary)?;
        }
        self.forget(memory)
    }

    /// Forgets the live memories of `scopes`, and gives them. Teammates' stay, and so does what the
    /// actor may not forget.
    pub fn clear(&mut self, scopes: &[Scope]) -> Result<Vec<Memory>> {
        let goes = |memory: &Memory| {
            memory.source != Source::Teammate
                && self.may_write(memory, &memory.clone().retired(Status::Deleted))
        };
        let doomed = self.list_where(scopes, &Filter::default(), goes)?;
        doomed.into_iter().map(|memory| self.forget(memory)).collect()
    }

    pub fn undelete(&mut self, memory: Memory) -> Result<Memory> {
        let expires_at = memory.expires_at.filter(|&expiry| expiry > self.now);
        let restored = Memory { status: Status::Live, expires_at, ..memory };
        self.save(&restored, Action::Restored)?;
        Ok(restored)
    }

    pub(crate) fn bury(&mut self, memory: &Memory) -> Result<()> {
        memory.tombstones().try_for_each(|hash| self.put_tombstone(hash, self.now))
    }

    /// Erases memories and all that may quote them, and gives the ids of what went.
    pub(crate) fn purge(&mut self, memories: &[Memory]) -> Result<Vec<Id>> {
        let mut doomed: BTreeMap<Id, Memory> =
            memories.iter().map(|one| (one.id, one.clone())).collect();
        let mut versions = memories.to_vec();
        for memory in memories {
            versions.extend(self.earlier_states(memory.id)?);
            doomed.extend(self.made_from(memory)?.into_iter().map(|one| (one.id, one)));
        }
        let retelling = self.retelling(&versions, |other| !doomed.contains_key(&other.id))?;
        doomed.extend(retelling.into_iter().map(|one| (one.id, one)));
        let said = self.said_in(memories, &doomed)?;
        doomed.extend(said.into_iter().map(|one| (one.id, one)));
        for buried in versions.iter().chain(doomed.values()) {
            self.bury(buried)?;
        }
        for erased in doomed.values() {
            self.put_tombstone(purge_mark(erased.id), self.now)?;
            self.note_purge(erased)?;
            self.erase(erased)?;
        }
        Ok(doomed.into_keys().collect())
    }

    /// The remarks and the agent's lessons of the `doomed` turns, and the statements too of those
    /// that were `chosen`.
    fn said_in(&self, chosen: &[Memory], doomed: &BTreeMap<Id, Memory>) -> Result<Vec<Memory>> {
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

    /// The snapshots of their conversations, and the snapshots, exchanges and remarks that hold their words.
    fn retelling(
        &self,
        versions: &[Memory],
        is_left: impl Fn(&Memory) -> bool,
    ) -> Result<Vec<Memory>> {
        let wordings: Vec<_> = versions.iter().map(|one| (one, term_set(&one.text))).collect();
        let retells = |other: &Memory| {
            let pieces = match other.turn() {
                Some(_) => other.text.split("\n\n").map(term_set).collect(),
                None => vec![term_set(&other.text)],
            };
            let reach = other.scope.reach();
            wordings.iter().any(|(version, wording)| {
                let is_of_it = version.conversation.is_some()
                    && version.conversation == other.conversation
                    && (!other.is_evidence() || other.at == version.at);
                let holds_it =
                    !wording.is_empty() && pieces.iter().any(|terms| wording.is_subset(terms));
                (is_of_it || holds_it) && reach.contains(&version.scope)
            })
        };
        let touched: HashSet<&Scope> = versions.iter().map(|one| &one.scope).collect();
        let (mut scopes, mut found) = (self.scopes_in_use()?, Vec::new());
        scopes.retain(|scope| scope.reach().iter().any(|seen| touched.contains(seen)));
        for &status in Status::ALL {
            let tellers = Filter {
                status: Some(status),
                ..Filter::of_kinds(&[Kind::Snapshot, Kind::Exchange, Kind::Remark])
            };
            found.extend(
                self.list_where(&scopes, &tellers, |other| is_left(other) && retells(other))?,
            );
        }
        Ok(found)
    }
}

/// The tombstone by which a purged memory is known in a backup, whatever its text was then.
pub(crate) fn purge_mark(id: Id) -> Hash {
    hash(&["purged", &id.to_string()])
}

impl Engine {
    /// Makes a copy of the store forget and purge what `tombstones` say was forgotten and purged
    /// since it was taken.
    pub fn honour(&self, tombstones: &[(Hash, Timestamp)]) -> Result<()> {
        let buried: HashMap<Hash, Timestamp> = tombstones.iter().copied().collect();
        let (mut purged, mut forgotten) = (Vec::new(), Vec::new());
        self.write_as(Actor::Replay, "forgotten before the restore", |change| {
            change.each_memory(None, |memory| {
                let is_forgotten = |hash| {
                    buried.get(&hash).is_some_and(|at| {
                        at.as_millisecond() >= memory.confirmed_at.as_millisecond()
                    })
                };
                if buried.contains_key(&purge_mark(memory.id)) {
                    purged.push(memory);
                } else if memory.status != Status::Deleted && memory.tombstones().any(is_forgotten)
                {
                    forgotten.push(memory);
                }
                Ok(())
            })?;
            forgotten.drain(..).try_for_each(|memory| change.forget(memory).map(drop))?;
            tombstones.iter().try_for_each(|&(hash, at)| change.put_tombstone(hash, at))
        })?;
        if purged.is_empty() { Ok(()) } else { self.purge(Actor::Replay, &purged).map(drop) }
    }

    /// Erases memories for good: from the index, the history, the logs and the file's free space.
    pub fn purge(&self, actor: Actor, memories: &[Memory]) -> Result<Vec<Id>> {
        let erased = self.write_as(actor, "purged", |change| {
            let current = memories.iter().filter_map(|memory| change.get(memory.id).transpose());
            let erased = change.purge(&current.collect::<Result<Vec<_>>>()?)?;
            change.drop_traits_from(&erased)?;
            // Prompts and commands are kept in these, in any wording.
            change.blank_logged_queries()?;
            change.unset_older(crate::notice::FOLDER, Timestamp::MAX)?;
            for scope in memories.iter().map(|one| &one.scope).collect::<HashSet<_>>() {
                // A turn in another project is left to go on.
                let own = if *scope == scope.global() { String::new() } else { scope.key() };
                change.unset_ending(crate::capture::CONVERSATIONS, &own)?;
            }
            Ok(erased)
        })?;
        self.store.scrub()?;
        Ok(erased)
    }
}
