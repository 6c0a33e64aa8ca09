//! What a shared scope has yet to send, and the marks of what has been sent or has arrived.

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::params;

use super::{Change, Event, Reader};
use crate::record::{Id, Memory, Scope, Source};
use crate::text::hex_hash;

fn purged_folder(scope: &Scope) -> String {
    format!("purged/{}", hex_hash(&[&scope.key()]))
}

impl Reader<'_> {
    /// Whether this memory is here, and is not shared with `scope`.
    pub(crate) fn is_outside(&self, scope: &Scope, id: Id) -> Result<bool> {
        let sql = "SELECT 1 FROM memory WHERE id = ? AND (scope != ? OR kind IN ('finding', 'remark', 'snapshot') OR key GLOB 'turn:*')";
        Ok(self.number(sql, [id.to_string(), scope.key()])?.is_some())
    }

    /// The rows written after `rev`: each one's `rev`, and its id unless it only arrived.
    pub(crate) fn written_here(
        &self,
        scope: &Scope,
        rev: i64,
        limit: u32,
    ) -> Result<Vec<(i64, Option<Id>)>> {
        let sql =
            "SELECT json_array(rev, iif(pulled OR source = 'repository', NULL, id)) FROM memory
                   WHERE scope = ? AND rev > ? ORDER BY rev LIMIT ?";
        self.documents(sql, params![scope.key(), rev, limit])
    }

    pub(crate) fn is_written_here(&self, id: Id, after_rev: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM memory WHERE id = ? AND rev > ? AND NOT pulled";
        Ok(self.number(sql, params![id.to_string(), after_rev])?.is_some())
    }

    pub(crate) fn with_unsent_events(&self, scope: &Scope, limit: u32) -> Result<Vec<Id>> {
        let sql = "SELECT json_quote(memory) FROM event INDEXED BY event_unsent WHERE scope = ? AND NOT sent LIMIT ?";
        self.documents(sql, params![scope.key(), limit])
    }

    /// Oldest first.
    pub(crate) fn unsent_events(&self, id: Id) -> Result<Vec<Event>> {
        self.documents("SELECT body FROM event INDEXED BY event_memory WHERE memory = ? AND NOT sent ORDER BY seq", [id.to_string()])
    }

    pub(crate) fn unsent_purges(&self, scope: &Scope) -> Result<Vec<Id>> {
        self.settings(&purged_folder(scope))
    }
}

impl Change<'_> {
    /// For each scope that it has been in. A teammate's memory is only erased here.
    pub(crate) fn note_purge(&self, memory: &Memory) -> Result<()> {
        let earlier = self.earlier_states(memory.id)?;
        let was_theirs = memory.owner().is_some()
            && earlier.iter().any(|state| state.source == Source::Teammate);
        if memory.source == Source::Teammate || was_theirs {
            return Ok(());
        }
        let scopes: HashSet<&Scope> =
            earlier.iter().chain([memory]).map(|state| &state.scope).collect();
        scopes.into_iter().try_for_each(|scope| {
            self.set(&format!("{}/{}", purged_folder(scope), memory.id), &memory.id)
        })
    }

    pub(crate) fn mark_purge_sent(&self, scope: &Scope, id: Id) -> Result<()> {
        self.unset(&format!("{}/{id}", purged_folder(scope)))
    }

    /// With the memory's earlier ones, for which it may stand. Tells whether this store has the event.
    pub(crate) fn mark_sent(&self, memory: Id, event: Id) -> Result<bool> {
        let ids = [memory.to_string(), event.to_string()];
        self.execute(
            "UPDATE event INDEXED BY event_memory SET sent = 1 WHERE memory = ?1 AND NOT sent
             AND seq <= (SELECT seq FROM event WHERE memory = ?1 AND id = ?2 AND NOT sent)",
            ids.clone(),
        )?;
        Ok(self.number("SELECT 1 FROM event WHERE memory = ? AND id = ?", ids)?.is_some())
    }

    pub(crate) fn mark_pulled(&self, id: Id) -> Result<()> {
        self.execute("UPDATE memory SET pulled = 1 WHERE id = ?", [id.to_string()]).map(drop)
    }

    /// Has all of a scope count as never sent.
    pub(crate) fn mark_all_unsent(&self, scope: &Scope) -> Result<()> {
        self.execute("UPDATE memory SET pulled = 0 WHERE scope = ? AND pulled", [scope.key()])?;
        let sql = "UPDATE event SET sent = 0 WHERE scope = ? AND sent AND coalesce(body -> 'before', body -> 'after') NOT NULL";
        self.execute(sql, [scope.key()]).map(drop)
    }

    /// Stores vectors that another machine made, ahead of their memory.
    pub(crate) fn put_arrived_vectors(&self, text: &str, passages: &[u8]) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO vector VALUES (?, ?)",
            params![crate::text::repeat_hash(text), passages],
        )
        .map(drop)
    }
}
