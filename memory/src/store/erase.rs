//! The only code that destroys anything.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::params;

use super::change::note;
use super::{Change, Event, State, Store};
use crate::policy::{Act, Actor, judge};
use crate::record::{Id, Kind, Memory, Scope};

impl Change<'_> {
    /// Removes a memory with its history and edges. [`Store::scrub`] then clears the file of it.
    pub(crate) fn erase(&mut self, memory: &Memory) -> Result<()> {
        let mut states = vec![memory.clone()];
        if self.actor == Actor::Agent {
            states.extend(self.earlier_states(memory.id)?);
        }
        judge(self.actor, Act::Erase(&states))?;
        let id = memory.id.to_string();
        for sql in [
            "DELETE FROM memory_terms WHERE rowid = (SELECT seq FROM memory WHERE id = ?1)",
            "DELETE FROM memory WHERE id = ?1",
            "DELETE FROM edge WHERE src = ?1 OR dst = ?1",
            "DELETE FROM event WHERE memory = ?1",
        ] {
            self.execute(sql, [&id])?;
        }
        note(&mut self.touched.shrunk, &memory.scope);
        self.note_guidance(memory);
        self.drop_vectors_of(&memory.text)
    }

    pub(crate) fn earlier_states(&self, id: Id) -> Result<Vec<Memory>> {
        let state = |event: Event| match event.before? {
            State::Memory(before) => Some(*before),
            State::Edge(_) => None,
        };
        Ok(self.history(id)?.into_iter().filter_map(state).collect())
    }

    /// A scope's memories, of any status, that were stated within a second of `at`.
    pub(crate) fn around(&self, scope: &Scope, at: Timestamp) -> Result<Vec<Memory>> {
        self.documents(
            "SELECT body FROM memory INDEXED BY memory_at WHERE scope = ?1
             AND status IN ('live', 'superseded', 'expired', 'deleted') AND at BETWEEN ?2 - 1000 AND ?2 + 1000",
            params![scope.key(), at.as_millisecond()],
        )
    }

    /// What was retired before `cutoff`, except what the user said and later corrected.
    pub(crate) fn retired_before(
        &self,
        cutoff: Timestamp,
        kind: Option<Kind>,
    ) -> Result<Vec<Memory>> {
        self.documents(
            "SELECT body FROM memory INDEXED BY memory_retired WHERE status != 'live' AND changed <= ?1
             AND (?2 IS NULL OR kind = ?2) AND NOT (status = 'superseded' AND source = 'user')",
            params![cutoff.as_millisecond(), kind.map(Kind::name)],
        )
    }

    /// The turns from before `cutoff`, and the oldest ones beyond `max_bytes` in all.
    pub(crate) fn turns_beyond(&self, cutoff: Timestamp, max_bytes: u64) -> Result<Vec<Id>> {
        self.documents(
            "SELECT json_quote(id) FROM (
                 SELECT id, at, sum(octet_length(body)) OVER (ORDER BY at DESC, seq DESC) AS bytes
                 FROM memory WHERE kind = 'exchange' AND key GLOB 'turn:*' AND NOT locked
             ) WHERE at < ? OR bytes > ?",
            params![cutoff.as_millisecond(), max_bytes.min(i64::MAX as u64) as i64],
        )
    }

    /// The remarks of each scope beyond its newest `kept`.
    pub(crate) fn remarks_beyond(&self, kept: u32) -> Result<Vec<Memory>> {
        self.documents(
            "SELECT body FROM memory WHERE seq IN (SELECT seq FROM (
                 SELECT seq, row_number() OVER (PARTITION BY scope ORDER BY at DESC, seq DESC) AS place
                 FROM memory INDEXED BY memory_kind WHERE kind = 'remark' AND status = 'live'
             ) WHERE place > ?) AND NOT locked",
            [kept],
        )
    }

    /// Drops the events from before `cutoff`, except the history of what people said, and the
    /// marks of activity that old. Tells how many events went.
    pub(crate) fn compact(&self, cutoff: Timestamp) -> Result<usize> {
        let cutoff = [cutoff.as_millisecond()];
        self.execute(
            "DELETE FROM mark INDEXED BY mark_age WHERE NOT tombstone AND at < ?",
            cutoff,
        )?;
        self.execute("DELETE FROM event WHERE NOT kept AND at < ?", cutoff)
    }

    /// Gives free pages back to the file system.
    pub(crate) fn shrink(&self) -> Result<()> {
        let mut statement = self.db.prepare("PRAGMA incremental_vacuum")?;
        // It frees one page for each row that is asked for.
        Ok(statement.query_map([], |_| Ok(()))?.collect::<Result<(), _>>()?)
    }
}

impl Store {
    /// Rewrites the file, so that no byte of what was erased is left in free pages, in the
    /// full-text index or in the write-ahead log.
    pub(crate) fn scrub(&self) -> Result<()> {
        let writer = self.writer.lock();
        writer
            .execute_batch("INSERT INTO memory_terms (memory_terms) VALUES ('optimize'); VACUUM")?;
        let busy: bool =
            writer.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!busy, "another program is reading the store; close it and run `aelf gc`");
        Ok(())
    }
}
