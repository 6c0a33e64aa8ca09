//! Copies of the store: taking one, checking one, going back to one, and saving what can be
//! read from a damaged one.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::change::LAST_REV;
use super::{Change, Event, Reader, Store, connect, with_suffix};
use crate::Engine;
use crate::policy::Actor;
use crate::record::Memory;
use crate::text::Hash;

/// Salvage gives up on a table after this many rows in a row that are not there.
const MAX_GAP: i64 = 20_000;

/// Whether an error says that the store's file is damaged.
pub fn is_damage(cause: &anyhow::Error) -> bool {
    let code = cause
        .chain()
        .find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// What is wrong with the store at `path`, if anything. It reads all of the file.
pub fn damage_in(path: &Path) -> Result<Option<String>> {
    if path.metadata().map_or(0, |file| file.len()) == 0 {
        return Ok(Some("the file is empty or gone".to_owned()));
    }
    let checked = || {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.busy_timeout(std::time::Duration::from_secs(10))?;
        let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        let has_schema = db.table_exists(None, "memory_terms")? && db.table_exists(None, "mark")?;
        ensure!(has_schema, "{} is not a store of aelf's", path.display());
        Ok(verdict)
    };
    match checked() {
        Ok(verdict) => Ok((verdict != "ok").then(|| {
            crate::text::one_line(verdict.trim_start_matches("*** in database main ***"))
        })),
        Err(cause) if is_damage(&cause) => Ok(Some(cause.to_string())),
        Err(cause) => Err(cause),
    }
}

/// The tombstones of the store at `path`, from the file beside it that outlives its damage.
pub fn kept_tombstones(path: &Path) -> Result<Vec<(Hash, Timestamp)>> {
    let file = with_suffix(path, ".forgotten");
    if file.exists() { Ok(serde_json::from_slice(&fs::read(file)?)?) } else { Ok(Vec::new()) }
}

impl Store {
    pub(super) fn keep_tombstones(&self, store: &Reader) -> Result<()> {
        let (file, draft) =
            (with_suffix(&self.path, ".forgotten"), with_suffix(&self.path, ".forgotten.new"));
        fs::write(&draft, serde_json::to_vec(&store.tombstones()?)?)?;
        Ok(fs::rename(draft, file)?)
    }
}

impl Engine {
    /// Writes a compact, checked copy to the new file `path`, while reading and writing go on.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let name = path.to_str().context("the path is not UTF-8")?;
        connect(&self.store.path)?.execute("VACUUM INTO ?", [name])?;
        if let Some(damage) = damage_in(path)? {
            bail!("the copy failed its check: {damage}");
        }
        Ok(())
    }

    /// Replaces all content with that of the store at `path`, in one transaction.
    pub fn replace_with(&self, path: &Path) -> Result<()> {
        self.store.writer.lock().restore(
            rusqlite::MAIN_DB,
            path,
            None::<fn(rusqlite::backup::Progress)>,
        )?;
        self.index_cache.clear();
        *self.weights.write() =
            self.read(|store| crate::recall::Weights::stored(store, &self.fitted()))?;
        self.rankings.clear();
        Ok(())
    }

    /// Takes in what can still be read of the damaged store at `path` and is not here as it is
    /// there, apart from the settings whose keys start with one of `left`. Tells how many memories.
    pub fn salvage(&self, path: &Path, left: &[&str]) -> Result<usize> {
        let damaged = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        self.write_as(Actor::Replay, "salvaged", |change| {
            let mut salvaged = 0;
            each_readable(&damaged, "memory", "body", |memory: Memory| {
                let known = change.get(memory.id)?;
                let holder = memory
                    .key
                    .as_ref()
                    .map(|key| change.by_key(&memory.scope, key))
                    .transpose()?
                    .flatten();
                if known.as_ref() != Some(&memory)
                    && memory.validate().is_ok()
                    && holder.is_none_or(|one| one.id == memory.id)
                {
                    change.put(&memory, known.as_ref())?;
                    salvaged += 1;
                }
                Ok(())
            })?;
            each_readable(&damaged, "event", "body", |event: Event| change.salvage_event(&event))?;
            each_readable(
                &damaged,
                "setting",
                "json_array(key, json(value))",
                |(key, value): (String, serde_json::Value)| {
                    let is_wanted =
                        key != LAST_REV && !left.iter().any(|prefix| key.starts_with(prefix));
                    if is_wanted { change.set(&key, &value) } else { Ok(()) }
                },
            )?;
            // Edges have no row numbers to step over damage by. The history has most of them too.
            let edges = Reader { db: &damaged }.all_edges().unwrap_or_default();
            edges.iter().try_for_each(|edge| change.put_edge(edge).map(drop))?;
            Ok(salvaged)
        })
    }
}

impl Change<'_> {
    fn salvage_event(&mut self, event: &Event) -> Result<()> {
        let ids = [event.memory.to_string(), event.id.to_string()];
        if self.number("SELECT 1 FROM event WHERE memory = ? AND id = ?", ids)?.is_some() {
            return Ok(());
        }
        // The history also stands in for a memory whose own row is lost.
        match &event.after {
            Some(super::State::Memory(memory)) => {
                let known = self.get(memory.id)?;
                let is_behind =
                    known.as_ref().map(|known| super::State::Memory(Box::new(known.clone())))
                        == event.before;
                let holder = memory
                    .key
                    .as_ref()
                    .map(|key| self.by_key(&memory.scope, key))
                    .transpose()?
                    .flatten();
                if (known.is_none() || is_behind) && holder.is_none_or(|one| one.id == memory.id) {
                    self.put(memory, known.as_ref())?;
                }
            }
            Some(super::State::Edge(edge)) => _ = self.put_edge(edge)?,
            None => {}
        }
        self.append(event)
    }
}

/// Asks for each row by its number, so that one bad page costs only its own rows.
fn each_readable<T: serde::de::DeserializeOwned>(
    db: &Connection,
    table: &str,
    column: &str,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let bound = |which: &str| {
        db.query_row(&format!("SELECT {which}(rowid) FROM {table}"), [], |row| row.get::<_, i64>(0))
            .ok()
    };
    let Ok(mut statement) = db.prepare(&format!("SELECT {column} FROM {table} WHERE rowid = ?"))
    else {
        return Ok(());
    };
    let (first, last) = (bound("min").unwrap_or(1), bound("max").filter(|&last| last < 1 << 26));
    let mut last_found = first;
    for number in first..=last.unwrap_or(i64::MAX) {
        if let Ok(Ok(document)) = statement
            .query_row([number], |row| row.get::<_, String>(0))
            .map(|json| serde_json::from_str(&json))
        {
            take(document)?;
            last_found = number;
        } else if last.is_none() && number - last_found > MAX_GAP {
            break;
        }
    }
    Ok(())
}
