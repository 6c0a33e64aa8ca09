//! The SQLite file. All SQL is in this module: one writer, and a pool of readers that never
//! wait for it.

mod change;
mod copies;
mod edges;
mod erase;
mod event;
pub(crate) mod fields;
mod moving;
mod outbox;
mod reader;
mod undo;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use change::Change;
pub use copies::{damage_in, is_damage, kept_tombstones};
pub use event::{Action, Event, State};
use jiff::Timestamp;
pub use moving::JOINED;
use parking_lot::Mutex;
pub(crate) use reader::IndexRow;
pub use reader::{Filter, Reader, Tally};
use rusqlite::Connection;

use crate::record::Scope;

/// Step `n` takes a store from format `n` to `n + 1`. Released steps never change.
const MIGRATIONS: [&str; 3] =
    [include_str!("schema.sql"), include_str!("schema-2.sql"), include_str!("schema-3.sql")];
/// SQLite's default.
const CACHE_KIB: i32 = 2000;
const BULK_CACHE_KIB: i32 = 100_000;
const IDLE_READERS: usize = 3;

pub struct Store {
    path: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

/// The scopes that a transaction changed.
#[derive(Default)]
pub(crate) struct Touched {
    /// Scopes with rows that are new or have a higher `rev`.
    pub written: Vec<Scope>,
    /// Scopes that lost rows, which no `rev` can tell.
    pub shrunk: Vec<Scope>,
    /// Those of `written` that got more than exchanges and remarks.
    pub learned: Vec<Scope>,
    /// Scopes in which something that the user said has changed.
    pub guided: Vec<Scope>,
    pub tombstones: bool,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let opened = || {
            let mut writer = connect(path)?;
            migrate(&mut writer, path, &MIGRATIONS)?;
            anyhow::Ok(writer)
        };
        let writer = opened().with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { path: path.to_owned(), writer: Mutex::new(writer), readers: Mutex::default() })
    }

    pub fn read<T>(&self, query: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let mut connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = query(&Reader { db: &*connection.transaction()? });
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        result
    }

    /// Runs `edit` in one transaction, which an error rolls back.
    pub(crate) fn write<T>(
        &self,
        cause: &str,
        now: Timestamp,
        edit: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<(T, Touched)> {
        let mut writer = self.writer.lock();
        let transaction =
            writer.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let mut change = Change::new(&transaction, cause, now);
        let result = edit(&mut change)?;
        let touched = change.finish()?;
        transaction.commit()?;
        if touched.tombstones {
            self.keep_tombstones(&Reader { db: &writer })?;
        }
        Ok((result, touched))
    }

    /// Gives the writer a large cache for the time of `work`, whose writes land all over the indexes.
    pub fn in_bulk<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let cache = |kib: i32| self.writer.lock().pragma_update(None, "cache_size", -kib);
        cache(BULK_CACHE_KIB)?;
        let done = work();
        cache(CACHE_KIB)?;
        done
    }

    /// The size on disk, write-ahead log included.
    pub fn bytes(&self) -> u64 {
        let files = [self.path.clone(), with_suffix(&self.path, "-wal")];
        files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise a statement with a bound LIMIT is planned anew each time that it runs.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // In WAL mode, NORMAL survives any crash of the process; a power cut may cost the last
    // writes but not the file. Temporary data stays in memory, not in a shared folder.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000;
         PRAGMA temp_store = MEMORY;",
    )?;
    Ok(connection)
}

fn migrate(db: &mut Connection, path: &Path, steps: &[&str]) -> Result<()> {
    let format = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    ensure!(
        format <= steps.len(),
        "it was written by a newer aelf (format {format}; this one reads up to {}). \
         It was left untouched: upgrade aelf",
        steps.len()
    );
    db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")?;
    if format == steps.len() {
        return Ok(());
    }
    if format > 0 {
        let copy = with_suffix(path, ".before-upgrade");
        db.backup(rusqlite::MAIN_DB, copy, None::<fn(rusqlite::backup::Progress)>)?;
    }
    let transaction = db.transaction()?;
    for step in &steps[format..] {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", steps.len() as u32)?;
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_that_fails_halfway_leaves_the_old_format_and_a_copy() -> Result<()> {
        let dir = tempfile::tempdir()?;
        let path = dir.path().join("memory.db");
        let (first, second) = ("CREATE TABLE a (x); INSERT INTO a VALUES (1)", "DELETE FROM a");
        let rows = |path: &Path| -> Result<u32> {
            Ok(connect(path)?.query_one("SELECT count(*) FROM a", [], |row| row.get(0))?)
        };
        migrate(&mut connect(&path)?, &path, &[first])?;

        assert!(migrate(&mut connect(&path)?, &path, &[first, second, "not SQL"]).is_err());
        assert_eq!(rows(&path)?, 1);

        migrate(&mut connect(&path)?, &path, &[first, second])?;
        assert_eq!((rows(&path)?, rows(&with_suffix(&path, ".before-upgrade"))?), (0, 1));
        Ok(())
    }
}
