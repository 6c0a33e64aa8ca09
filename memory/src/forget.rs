//! Forgetting, which can be taken back.

use anyhow::Result;

use crate::policy::Actor;
use crate::record::{Id, Kind, Memory, Scope, Source, Status, new_id};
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
            self.keep_out(&forgotten)?;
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
            let key =
                crate::capture::snapshot_key(memory.conversation.as_deref().unwrap_or_default());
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

    pub(crate) fn keep_out(&mut self, memory: &Memory) -> Result<()> {
        let stands = |twin: &Memory| {
            twin.id != memory.id
                && twin.scope == memory.scope
                && twin.status == Status::Live
                && twin.source == Source::User
                && !twin.is_evidence()
        };
        // A tombstone of its text would take the user's own along at the next restore.
        if self.actor == Actor::Agent && self.with_text(&memory.text)?.iter().any(stands) {
            return self.put_tombstone(forget_mark(memory.id), self.now);
        }
        memory.tombstones().try_for_each(|hash| self.put_tombstone(hash, self.now))
    }

    /// `memory`, or if a teammate has stated it too, a copy that is the user's alone to reword.
    pub fn made_own(&mut self, memory: Memory) -> Result<Memory> {
        if memory.owner().is_none() || memory.source == Source::Teammate {
            return Ok(memory);
        }
        let own = Memory {
            id: new_id(self.now),
            key: None,
            authors: Default::default(),
            ..memory.clone()
        };
        self.forget(memory)?;
        self.save(&own, Action::Added).map(|()| own)
    }
}

/// The tombstone of one memory, whatever its text.
pub(crate) fn forget_mark(id: Id) -> Hash {
    hash(&["forgotten", &id.to_string()])
}
