//! The only code that destroys anything.

use anyhow::{Result, ensure};

use super::change::note;
use super::{Change, Store};
use crate::record::Memory;

impl Change<'_> {
    /// Removes a memory with its history and edges. [`Store::scrub`] then clears the file of it.
    pub(crate) fn erase(&mut self, memory: &Memory) -> Result<()> {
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
        Ok(())
    }

    pub(crate) fn drop_unused_vectors(&self) -> Result<()> {
        let sql =
            "DELETE FROM vector WHERE NOT EXISTS (SELECT 1 FROM memory WHERE hash = vector.hash)";
        self.execute(sql, []).map(drop)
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
