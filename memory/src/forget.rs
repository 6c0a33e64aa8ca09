//! Forgetting, which can be taken back, and purging, which cannot.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::Engine;
use crate::record::{Id, Kind, Memory, Scope, Source, Status};
use crate::store::{Action, Change, Filter, State};
use crate::text::terms::term_set;
use crate::text::{Hash, hash};

impl Change<'_> {
    /// Takes a memory out of every lane, and keeps it from being learned again.
    pub fn forget(&mut self, memory: Memory) -> Result<Memory> {
        let forgotten = Memory { status: Status::Deleted, ..memory };
        self.save(&forgotten, Action::Forgotten)?;
        self.bury(&forgotten)?;
        Ok(forgotten)
    }

    /// Forgets the live memories of `scopes`, and gives them. `locks` says whether those go too.
    pub fn clear(&mut self, scopes: &[Scope], locks: bool) -> Result<Vec<Memory>> {
        let goes = |memory: &Memory| (locks || !memory.locked) && memory.teammate_lock().is_none();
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

    /// Erases a memory and all that may quote it, and gives the ids of what went.
    pub(crate) fn purge(&mut self, memory: &Memory) -> Result<Vec<Id>> {
        let mut versions = vec![memory.clone()];
        for event in self.history(memory.id)? {
            if let Some(State::Memory(before)) = event.before {
                versions.push(*before);
            }
        }
        let conversations: HashSet<_> =
            versions.iter().filter_map(|m| m.conversation.clone()).collect();
        let wordings: Vec<_> = versions.iter().map(|version| term_set(&version.text)).collect();
        let quotes_it = |text: &str| {
            let terms = term_set(text);
            wordings.iter().any(|wording| !wording.is_empty() && wording.is_subset(&terms))
        };
        // A snapshot retells its conversation, and a fix or a lesson quotes its error.
        let mut doomed = vec![memory.clone()];
        if memory.kind == Kind::Error {
            for edge in self.edges(memory.id, u32::MAX)? {
                doomed.extend(
                    self.get(edge.from)?.filter(|other| {
                        other.kind == Kind::Fix || other.source == Source::Inferred
                    }),
                );
            }
        }
        let mut scopes = self.scopes_in_use()?;
        scopes.retain(|scope| scope.reach().contains(&memory.scope));
        for &status in Status::ALL {
            let snapshots = Filter { status: Some(status), ..Filter::of_kinds(&[Kind::Snapshot]) };
            doomed.extend(self.list_where(&scopes, &snapshots, |other| {
                let retells =
                    || other.conversation.as_ref().is_some_and(|id| conversations.contains(id));
                other.id != memory.id && (retells() || quotes_it(&other.text))
            })?);
        }
        for buried in versions.iter().chain(&doomed) {
            self.bury(buried)?;
        }
        for erased in &doomed {
            self.put_tombstone(purge_mark(erased.id), self.now)?;
            self.erase(erased)?;
            self.note_purge(erased)?;
        }
        Ok(doomed.iter().map(|erased| erased.id).collect())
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
        self.write("forgotten before the restore", |change| {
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
        if purged.is_empty() { Ok(()) } else { self.purge(&purged).map(drop) }
    }

    /// Erases memories for good: from the index, the history, the logs and the file's free space.
    pub fn purge(&self, memories: &[Memory]) -> Result<Vec<Id>> {
        let erased = self.write("purged", |change| {
            let mut erased = Vec::new();
            for memory in memories {
                erased.extend(change.purge(memory)?);
            }
            change.drop_traits_from(&erased)?;
            // Prompts and commands are kept in these, in any wording.
            change.blank_logged_queries()?;
            change.unset_older(crate::capture::CONVERSATIONS, Timestamp::MAX)?;
            Ok(erased)
        })?;
        self.store.scrub()?;
        Ok(erased)
    }
}
