//! Takes a memory in: as new, as a repeat or as the next version under its key, and settles
//! it against what it contradicts.

use anyhow::Result;
use serde::Serialize;

use crate::Engine;
use crate::confidence::Confidence;
use crate::kinds::heard::Heard;
use crate::policy::{Act, LOCK_END, judge};
use crate::record::{Edge, Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::store::{Action, Change, Reader};
use crate::text::claim::{Claim, Verdict};
use crate::text::topics::automatic_tags;

/// Among look-alikes, more links than this say nothing new.
const MAX_CONFLICTS: usize = 3;
const CANDIDATES: usize = 30;

/// How a memory came to be offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// Someone asked for it to be stored. That overrides an earlier "forget".
    Requested,
    /// aelf came across it, in a conversation or a file.
    Noticed,
    /// The same, but it may have been meant for now or as a supposition, so it retires nothing.
    Doubted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Added,
    Updated,
    Repeated,
    Unchanged,
    /// Not stored, because it was forgotten before.
    Forgotten,
}

#[derive(Debug, Serialize)]
pub struct Remembered {
    #[serde(flatten)]
    pub memory: Memory,
    pub effect: Effect,
    pub supersedes: Vec<Id>,
    pub conflicts_with: Vec<Id>,
}

impl Engine {
    /// Stores a statement and settles it against those that it contradicts. `uncommitted`
    /// names statements of the same change, which no index holds yet.
    pub fn state(
        &self,
        change: &mut Change,
        statement: Memory,
        occasion: Occasion,
        uncommitted: &[Id],
    ) -> Result<Remembered> {
        let (memory, effect) = change.remember(statement, occasion)?;
        let mut stated = Remembered { memory, effect, supersedes: vec![], conflicts_with: vec![] };
        let is_live = effect != Effect::Forgotten && stated.memory.status == Status::Live;
        let Some(claim) = stated.memory.claim().filter(|_| is_live) else { return Ok(stated) };
        // What is stored on request is often a list of look-alikes, all of them true.
        let may_replace =
            occasion == Occasion::Noticed || occasion == Occasion::Requested && claim.corrects;
        for id in self.rivals(&stated.memory, &claim, uncommitted)? {
            let Some(other) = change.rival(&stated.memory, id)? else { continue };
            change.resolve_conflict(&mut stated, &claim, other, may_replace)?;
            if stated.memory.status != Status::Live {
                break;
            }
        }
        Ok(stated)
    }

    /// Whether a statement would take the place of one that is stored.
    pub(crate) fn corrects_any(
        &self,
        store: &Reader,
        statement: &Memory,
        uncommitted: &[Id],
    ) -> Result<bool> {
        let Some(claim) = statement.claim() else { return Ok(false) };
        for id in self.rivals(statement, &claim, uncommitted)? {
            let earlier = store.rival(statement, id)?.and_then(|other| other.claim());
            if earlier.is_some_and(|earlier| claim.against(&earlier) == Verdict::Replaces) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn rivals(&self, statement: &Memory, claim: &Claim, uncommitted: &[Id]) -> Result<Vec<Id>> {
        let mut found =
            self.keyword_matches(&statement.scope.reach(), &claim.search_words(), CANDIDATES)?;
        found.extend(uncommitted.iter().filter(|id| !found.contains(id)).collect::<Vec<_>>());
        found.retain(|id| *id != statement.id);
        Ok(found)
    }
}

impl Memory {
    /// What it claims, if it is the kind of memory that another can contradict.
    pub(crate) fn claim(&self) -> Option<Claim> {
        if !self.kind.is_statement() {
            return None;
        }
        let mut claim = Claim::of(&self.text)?;
        claim.corrects |= self.kind == Kind::Correction;
        Some(claim)
    }
}

impl Reader<'_> {
    fn rival(&self, statement: &Memory, id: Id) -> Result<Option<Memory>> {
        let stands = |other: &Memory| {
            other.status == Status::Live && statement.scope.reach().contains(&other.scope)
        };
        Ok(self.get(id)?.filter(stands))
    }

    /// Whether its source was read before. The user may still say a forgotten thing anew.
    pub(crate) fn was_forgotten(&self, memory: &Memory) -> Result<bool> {
        let former =
            memory.scope.project.map(|id| self.former_ids(id)).transpose()?.unwrap_or_default();
        let as_then = |id| {
            Memory { scope: Scope { project: Some(id), ..memory.scope.clone() }, ..memory.clone() }
                .tombstones()
        };
        for hash in memory.tombstones().chain(former.into_iter().flat_map(as_then)) {
            if let Some(forgotten_at) = self.tombstone(hash)?
                && (memory.source != Source::User || memory.at <= forgotten_at)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Change<'_> {
    /// Stores a memory, or counts it on the one that already says the same.
    pub fn remember(&mut self, mut new: Memory, occasion: Occasion) -> Result<(Memory, Effect)> {
        new.validate()?;
        new.key = new.key.map(|key| crate::redact::stored_key(&key).into_owned());
        new.add_tags(automatic_tags(&new.text));
        if occasion != Occasion::Requested && self.was_forgotten(&new)? {
            return Ok((new, Effect::Forgotten));
        }
        let known = match &new.key {
            Some(key) => self.by_key(&new.scope, key)?,
            None => {
                let mut same = self.with_text(&new.text)?;
                let (own, global) = (&new.scope, new.scope.global());
                let covers = |old: &Memory| old.scope == global && old.status == Status::Live;
                same.retain(|old| {
                    let is_alike = old.kind == new.kind
                        || (old.kind.is_plain() || new.locked) && new.kind.is_plain();
                    is_alike
                        && (old.scope == *own
                            || (covers(old) && old.source == new.source && !new.locked))
                });
                same.into_iter().min_by_key(|old| old.status)
            }
        };
        // What the user has dropped does not come back as their word when another says it.
        let stays_out = |old: &Memory| {
            let again = Memory { status: Status::Live, ..old.clone() };
            new.key.is_none() && old.status != Status::Superseded && !self.may_write(old, &again)
        };
        let Some(old) = known.filter(|old| !stays_out(old)) else {
            self.lift_tombstones(&new)?;
            self.save(&new, Action::Added)?;
            return Ok((new, Effect::Added));
        };
        let (memory, action) = match new.key.is_some() {
            true => (next_version(&old, new), Action::Updated),
            false => (repeated(&old, new), Action::Repeated),
        };
        let says_the_same = old.text == memory.text && old.status == memory.status;
        if memory == old || says_the_same && !self.may_write(&old, &memory) {
            return Ok((memory, Effect::Unchanged));
        }
        self.save(&memory, if memory.locked && !old.locked { Action::Locked } else { action })?;
        Ok((memory, if action == Action::Updated { Effect::Updated } else { Effect::Repeated }))
    }

    /// Retires `old` in favour of `new`. It stays in the history.
    pub fn supersede(&mut self, old: Memory, new: Id) -> Result<Memory> {
        if let Some(new) = self.get(new)? {
            judge(self.actor, Act::Replace { old: &old, new: &new })?;
        }
        let retired = Memory { locked: false, pressure: 0, ..old }.retired(Status::Superseded);
        self.save(&retired, Action::Superseded)?;
        self.link(Edge::new(new, Relation::Supersedes, retired.id))?;
        Ok(retired)
    }

    fn resolve_conflict(
        &mut self,
        stated: &mut Remembered,
        claim: &Claim,
        other: Memory,
        may_replace: bool,
    ) -> Result<()> {
        let Some(other_claim) = other.claim() else { return Ok(()) };
        // Nothing was said later than it was stored, whatever its date claims.
        let arrived_late = other.at.min(other.confirmed_at) > stated.memory.at;
        let (later, earlier, verdict) = match arrived_late {
            true => (&other, &stated.memory, other_claim.against(claim)),
            false => (&stated.memory, &other, claim.against(&other_claim)),
        };
        let corrects = if arrived_late { other_claim.corrects } else { claim.corrects };
        let is_local = earlier.is_placed_apart(later, corrects);
        let is_open = self.may_write(earlier, &earlier.clone().retired(Status::Superseded));
        match verdict {
            Verdict::Compatible => {}
            Verdict::Replaces if is_local => {
                self.link(Edge::new(later.id, Relation::Contradicts, earlier.id))?;
                stated.conflicts_with.push(other.id);
            }
            Verdict::Replaces if may_replace && later.may_supersede(earlier) && is_open => {
                let retired = self.supersede(earlier.clone(), later.id)?;
                match arrived_late {
                    true => stated.memory = retired,
                    false => stated.supersedes.push(retired.id),
                }
            }
            _ if stated.conflicts_with.len() >= MAX_CONFLICTS => {}
            verdict => {
                self.link(Edge::new(later.id, Relation::Contradicts, earlier.id))?;
                let is_user_speaking = later.source == Source::User && !later.locked;
                if verdict == Verdict::Replaces
                    && earlier.locked
                    && is_user_speaking
                    && !arrived_late
                {
                    self.press(earlier.clone())?;
                }
                stated.conflicts_with.push(other.id);
            }
        }
        Ok(())
    }
}

/// The memory under a key, after `new` was stored under the same.
fn next_version(old: &Memory, new: Memory) -> Memory {
    let is_same = old.text == new.text && old.kind == new.kind && old.status == Status::Live;
    if is_same && !new.locked {
        let details = new.details.clone().or(old.details.clone());
        return annotated(Memory { expires_at: new.expires_at, details, ..old.clone() }, new);
    }
    let mut next =
        Memory { id: old.id, repeats: old.repeats, locked: old.locked || new.locked, ..new };
    next.add_tags(&old.tags);
    next
}

/// `old`, after the same text came again as `new`.
pub(crate) fn repeated(old: &Memory, new: Memory) -> Memory {
    // Hearsay does not bring back what was corrected, and neither does an earlier statement.
    let speaks_anew = new.source == Source::User && new.at > old.at;
    if old.status == Status::Superseded && !speaks_anew {
        return old.clone();
    }
    let mut memory = old.clone();
    if new.source == Source::User && (old.source != Source::User || new.locked && !old.locked) {
        let kind = if new.locked { old.kind } else { new.kind };
        let Confidence { alpha, beta, .. } = new.confidence;
        let confidence = Confidence { alpha: alpha.max(old.confidence.alpha), beta, balance: 0.0 };
        memory = Memory { source: Source::User, kind, confidence, ..memory };
    }
    if speaks_anew {
        memory.anchors.clear();
        memory.dates.clear();
        memory.confidence.balance = memory.confidence.balance.max(0.0);
    }
    if new.source == Source::User {
        let first = new.heard.clone().filter(|_| old.source != Source::User);
        // A teammate has said it too, and named no place.
        let first = match old.owner() {
            Some(_) => first.map(|heard| Heard { branch: None, folder: None, ..heard }),
            None => first,
        };
        let known = memory.heard.take().or(first);
        memory.heard = known.zip(new.heard.clone()).map(|(known, again)| known.repeated(again));
    }
    if new.locked {
        memory = Memory { locked: true, pressure: 0, ..memory };
        memory.metadata.remove(LOCK_END);
    }
    if new.source == Source::User || old.source != Source::User {
        memory.at = old.at.max(new.at);
        memory.confirmed_at = new.confirmed_at;
        memory.expires_at =
            new.expires_at.or(old.expires_at.filter(|&expiry| expiry > new.at && !new.locked));
    }
    memory.status = Status::Live;
    memory.repeats = old.repeats.saturating_add(1);
    annotated(memory, new)
}

/// `memory` with the attributes that `new` gives.
fn annotated(mut memory: Memory, new: Memory) -> Memory {
    if new.priority != crate::record::DEFAULT_PRIORITY {
        memory.priority = new.priority;
    }
    memory.add_tags(new.tags);
    memory.metadata.extend(new.metadata);
    memory.interpretation = new.interpretation.or(memory.interpretation);
    memory.priority_score = new.priority_score.or(memory.priority_score);
    memory
}
