//! Queries. Each sees one consistent state of the store.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail};
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Event;
use crate::embed::Vector;
use crate::record::{Id, Kind, Memory, SHORT_ID_CHARS, Scope, Source, Status};
use crate::text::{Hash, repeat_hash, terms};

pub struct Reader<'a> {
    pub(super) db: &'a Connection,
}

/// Narrows a listing. The default is every live memory, newest first.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Empty for any.
    pub kinds: Vec<Kind>,
    pub source: Option<Source>,
    pub status: Option<Status>,
    pub locked: bool,
    /// Only those that feedback has been for.
    pub useful: bool,
    /// Only those above the ordinary priority.
    pub weighty: bool,
    /// Only those that are stale by then.
    pub stale_at: Option<Timestamp>,
    /// Only those past their expiry by then.
    pub expired_at: Option<Timestamp>,
    /// Only those stated in this time.
    pub period: Option<Range<Timestamp>>,
    pub tag: Option<String>,
    /// Words that must all occur.
    pub words: Option<String>,
    pub limit: Option<usize>,
}

impl Filter {
    pub fn of_kinds(kinds: &[Kind]) -> Self {
        Self { kinds: kinds.to_vec(), ..Self::default() }
    }

    pub fn first(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }
}

/// How many memories share a kind, source and status.
#[derive(Debug, Serialize)]
pub struct Tally {
    pub kind: Kind,
    pub source: Source,
    pub status: Status,
    pub count: u32,
}

/// A row, as an index takes it.
pub(crate) struct IndexRow {
    pub seq: i64,
    pub rev: i64,
    /// When it was last written.
    pub changed: Timestamp,
    pub memory: Memory,
    pub vectors: Option<Vec<u8>>,
}

const INDEX_ROWS: &str =
    "SELECT seq, rev, body, passages, changed FROM memory LEFT JOIN vector USING (hash)";

impl Reader<'_> {
    /// Runs a query whose one column is JSON.
    pub(super) fn documents<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each_document(sql, params, |document| {
            found.push(document);
            Ok(true)
        })?;
        Ok(found)
    }

    /// Visits documents until `visit` returns false.
    fn each_document<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if !visit(serde_json::from_str(row.get_ref(0)?.as_str()?)?)? {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn number(&self, sql: &str, params: impl Params) -> Result<Option<i64>> {
        let found = self.db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?;
        Ok(found.flatten())
    }

    pub fn get(&self, id: Id) -> Result<Option<Memory>> {
        Ok(self.documents("SELECT body FROM memory WHERE id = ?", [id.to_string()])?.pop())
    }

    /// The memory, if it is in `reach` and was not forgotten.
    pub fn visible(&self, reach: &[Scope], id: Id) -> Result<Option<Memory>> {
        Ok(self
            .get(id)?
            .filter(|memory| memory.status != Status::Deleted && reach.contains(&memory.scope)))
    }

    /// The memory with this id, whole or short, among those in `reach`.
    pub fn find(&self, reach: &[Scope], id: &str) -> Result<Memory> {
        let sql = "SELECT body FROM memory WHERE substr(id, -7) = substr(?1, -7)
                   AND substr(id, -length(?1)) = ?1";
        let mut found: Vec<Memory> = self.documents(sql, [id_suffix(id)?])?;
        found.retain(|memory| reach.contains(&memory.scope));
        if found.len() > 1 {
            let ids: Vec<String> = found.iter().map(|memory| memory.id.to_string()).collect();
            bail!("{id} fits several memories; give one of {}", ids.join(", "));
        }
        match found.pop() {
            Some(memory) => Ok(memory),
            None => bail!("no memory has the id {id}; `aelf list` and `aelf search` show ids"),
        }
    }

    pub fn by_key(&self, scope: &Scope, key: &str) -> Result<Option<Memory>> {
        let sql = "SELECT body FROM memory WHERE scope = ? AND key IN (?, ?)";
        Ok(self.documents(sql, [&scope.key(), key, &crate::redact::stored_key(key)])?.pop())
    }

    /// The live memory with this key in the narrowest scope of `reach` that has one.
    pub fn keyed(&self, reach: &[Scope], key: &str) -> Result<Option<Memory>> {
        for scope in reach {
            if let Some(memory) = self.by_key(scope, key)?.filter(|one| one.status == Status::Live)
            {
                return Ok(Some(memory));
            }
        }
        Ok(None)
    }

    /// The live memories in `reach` whose key starts with `prefix`.
    pub(crate) fn keyed_under(&self, reach: &[Scope], prefix: &str) -> Result<Vec<Memory>> {
        let mut found = Vec::new();
        for scope in reach {
            found.extend(self.with_key_prefix(scope, prefix)?);
        }
        found.retain(|memory| memory.status == Status::Live);
        Ok(found)
    }

    /// The newest live memories, of any scope, that hold all the words of `text`.
    pub(crate) fn holding_words(&self, text: &str, limit: u32) -> Result<Vec<Memory>> {
        let sql = "SELECT body FROM memory_terms(?) AS found CROSS JOIN memory ON seq = found.rowid
                   WHERE source != 'repository' ORDER BY found.rowid DESC LIMIT ?";
        self.documents(sql, params![match_query(&terms::words(text), " AND "), limit])
    }

    /// The memories, of any status, whose key starts with `prefix`.
    pub(crate) fn with_key_prefix(&self, scope: &Scope, prefix: &str) -> Result<Vec<Memory>> {
        let sql =
            "SELECT body FROM memory WHERE scope = ?1 AND key >= ?2 AND key < ?2 || char(1114111)";
        self.documents(sql, [&scope.key(), prefix])
    }

    /// Every scope that has a memory.
    pub fn scopes_in_use(&self) -> Result<Vec<Scope>> {
        // Hops from one scope to the next in the index, and so does not read all of it.
        let sql = "WITH RECURSIVE found (scope) AS (SELECT min(scope) FROM memory UNION ALL
                       SELECT (SELECT min(scope) FROM memory WHERE scope > found.scope) FROM found WHERE scope NOT NULL)
                   SELECT scope FROM found WHERE scope NOT NULL";
        let scope = |(namespace, persona, project)| Scope { namespace, persona, project };
        Ok(self.documents(sql, [])?.into_iter().map(scope).collect())
    }

    /// Memories with this very text, in any scope and of any status, oldest first.
    pub fn with_text(&self, text: &str) -> Result<Vec<Memory>> {
        self.documents("SELECT body FROM memory WHERE hash = ? ORDER BY seq", [repeat_hash(text)])
    }

    /// Newest first.
    pub fn list(&self, reach: &[Scope], filter: &Filter) -> Result<Vec<Memory>> {
        self.list_where(reach, filter, |_| true)
    }

    /// As [`Reader::list`], for conditions that the store has no column for.
    pub fn list_where(
        &self,
        reach: &[Scope],
        filter: &Filter,
        keep: impl Fn(&Memory) -> bool,
    ) -> Result<Vec<Memory>> {
        let limit = filter.limit.unwrap_or(usize::MAX);
        let mut found = Vec::new();
        for (sql, values) in listing_queries(reach, filter) {
            let sql = format!("SELECT body {sql} ORDER BY at DESC, seq DESC");
            let enough = found.len().saturating_add(limit);
            self.each_document(&sql, params_from_iter(values), |memory: Memory| {
                found.extend(Some(memory).filter(&keep));
                Ok(found.len() < enough)
            })?;
        }
        found.sort_by_key(|memory| std::cmp::Reverse(memory.at));
        found.truncate(limit);
        Ok(found)
    }

    /// How many [`Reader::list`] would give with no limit.
    pub fn count(&self, reach: &[Scope], filter: &Filter) -> Result<usize> {
        let counts = listing_queries(reach, filter).map(|(sql, values)| {
            self.number(&format!("SELECT count(*) {sql}"), params_from_iter(values))
        });
        Ok(counts.map(|count| Ok(count?.unwrap_or(0))).sum::<Result<i64>>()? as usize)
    }

    /// Visits every memory of one scope or of all, of any status, in the order of storing.
    pub fn each_memory(
        &self,
        scope: Option<&Scope>,
        mut visit: impl FnMut(Memory) -> Result<()>,
    ) -> Result<()> {
        let sql = match scope {
            Some(_) => "SELECT body FROM memory WHERE scope = ? ORDER BY seq",
            None => "SELECT body FROM memory ORDER BY seq",
        };
        let scope = params_from_iter(scope.map(Scope::key));
        self.each_document(sql, scope, |memory| visit(memory).map(|()| true))
    }

    pub fn tallies(&self, reach: &[Scope]) -> Result<Vec<Tally>> {
        let mut statement = self.db.prepare_cached(
            "SELECT status, kind, source, count(*) FROM memory INDEXED BY memory_source WHERE scope = ? GROUP BY 1, 2, 3",
        )?;
        let mut counts: BTreeMap<(Status, Kind, Source), u32> = BTreeMap::new();
        for scope in reach {
            let mut rows = statement.query([scope.key()])?;
            while let Some(row) = rows.next()? {
                let name = |column| row.get::<_, String>(column);
                let group = (name(0)?.parse()?, name(1)?.parse()?, name(2)?.parse()?);
                *counts.entry(group).or_default() += row.get::<_, u32>(3)?;
            }
        }
        let tally = |((status, kind, source), count)| Tally { kind, source, status, count };
        Ok(counts.into_iter().map(tally).collect())
    }

    pub fn event_count(&self) -> Result<i64> {
        Ok(self.number("SELECT count(*) FROM event", [])?.unwrap_or(0))
    }

    /// A memory's events, oldest first.
    pub fn history(&self, id: Id) -> Result<Vec<Event>> {
        self.documents("SELECT body FROM event WHERE memory = ? ORDER BY seq", [id.to_string()])
    }

    /// The events of the change with this id, whole or short, oldest first.
    pub fn events_of_change(&self, id: &str) -> Result<Vec<Event>> {
        let sql = "SELECT body FROM event WHERE substr(change, -7) = substr(?1, -7)
                   AND substr(change, -length(?1)) = ?1 ORDER BY seq";
        self.documents(sql, [id_suffix(id)?])
    }

    pub fn first_events_of_change(&self, id: Id, limit: u32) -> Result<Vec<Event>> {
        let sql = "SELECT body FROM event WHERE substr(change, -7) = substr(?1, -7) AND change = ?1 ORDER BY seq LIMIT ?2";
        self.documents(sql, params![id.to_string(), limit])
    }

    /// The latest events in `reach` that pass `keep`, newest first.
    pub fn recent_events(
        &self,
        reach: &[Scope],
        limit: usize,
        keep: impl Fn(&Event) -> bool,
    ) -> Result<Vec<Event>> {
        let sql = "SELECT body FROM event WHERE scope = ? ORDER BY seq DESC";
        let mut events: Vec<Event> = Vec::new();
        for scope in reach {
            let enough = events.len().saturating_add(limit);
            self.each_document(sql, [scope.key()], |event| {
                events.extend(Some(event).filter(&keep));
                Ok(events.len() < enough)
            })?;
        }
        events.sort_by_key(|event| std::cmp::Reverse(event.at));
        events.truncate(limit);
        Ok(events)
    }

    pub fn each_event(&self, mut visit: impl FnMut(Event) -> Result<()>) -> Result<()> {
        let sql = "SELECT body FROM event ORDER BY seq";
        self.each_document(sql, [], |event| visit(event).map(|()| true))
    }

    pub fn setting<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.documents("SELECT value FROM setting WHERE key = ?", [key])?.pop())
    }

    /// The keys under `folder/`, highest first.
    pub fn setting_keys(&self, folder: &str) -> Result<Vec<String>> {
        self.documents("SELECT json_quote(key) FROM setting WHERE key > ?1 || '/' AND key < ?1 || '0' ORDER BY key DESC", [folder])
    }

    /// Visits the settings under `folder/`, by falling key, until `visit` returns false.
    pub fn each_setting<T: DeserializeOwned>(
        &self,
        folder: &str,
        visit: impl FnMut(T) -> Result<bool>,
    ) -> Result<()> {
        // '0' follows '/'.
        let sql = "SELECT value FROM setting WHERE key > ?1 || '/' AND key < ?1 || '0'
                   ORDER BY key DESC";
        self.each_document(sql, [folder], visit)
    }

    pub fn settings<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each_setting(folder, |value| {
            found.push(value);
            Ok(true)
        })?;
        Ok(found)
    }

    /// The `rev` of the latest write.
    pub(crate) fn last_rev(&self) -> Result<i64> {
        Ok(self.setting(super::change::LAST_REV)?.unwrap_or(0))
    }

    /// When this was forgotten, if it was.
    pub(crate) fn tombstone(&self, hash: Hash) -> Result<Option<Timestamp>> {
        let at = self.number("SELECT at FROM mark WHERE tombstone = 1 AND hash = ?", [hash])?;
        Ok(at.map(Timestamp::from_millisecond).transpose()?)
    }

    pub fn tombstones(&self) -> Result<Vec<(Hash, Timestamp)>> {
        let mut statement = self.db.prepare("SELECT hash, at FROM mark WHERE tombstone = 1")?;
        let rows = statement.query_and_then([], |row| {
            Ok((row.get(0)?, Timestamp::from_millisecond(row.get(1)?)?))
        })?;
        rows.collect()
    }

    pub(crate) fn was_handled(&self, hash: Hash) -> Result<bool> {
        Ok(self.handled_at(hash)?.is_some())
    }

    /// In milliseconds.
    pub(crate) fn handled_at(&self, hash: Hash) -> Result<Option<i64>> {
        self.number("SELECT at FROM mark WHERE tombstone = 0 AND hash = ?", [hash])
    }

    /// How many memories wait for a vector.
    pub fn backlog(&self) -> Result<i64> {
        Ok(self.number("SELECT count(*) FROM memory WHERE backlog IS NOT NULL", [])?.unwrap_or(0))
    }

    /// At most `limit`, and no more once their texts have `bytes`.
    pub(crate) fn most_urgent_backlog(&self, limit: u32, bytes: usize) -> Result<Vec<Memory>> {
        let sql = "SELECT body FROM memory WHERE backlog IS NOT NULL
                   ORDER BY backlog DESC, seq DESC LIMIT ?";
        let (mut found, mut taken) = (Vec::new(), 0);
        self.each_document(sql, [limit], |memory: Memory| {
            taken += memory.text.len();
            found.push(memory);
            Ok(taken < bytes)
        })?;
        Ok(found)
    }

    pub(crate) fn has_vectors(&self, hash: Hash) -> Result<bool> {
        Ok(self.number("SELECT 1 FROM vector WHERE hash = ?", [hash])?.is_some())
    }

    pub(crate) fn vectors_of(&self, text: &str) -> Result<Option<Vec<u8>>> {
        let mut statement = self.db.prepare_cached("SELECT passages FROM vector WHERE hash = ?")?;
        Ok(statement.query_row([repeat_hash(text)], |row| row.get(0)).optional()?)
    }

    pub(crate) fn first_vector_of(&self, text: &str) -> Result<Option<Vector>> {
        Ok(self.vectors_of(text)?.and_then(|bytes| Vector::decode(&bytes).next()))
    }

    pub(crate) fn written_after(
        &self,
        scope: &Scope,
        rev: i64,
        limit: u32,
    ) -> Result<Vec<IndexRow>> {
        let sql = format!("{INDEX_ROWS} WHERE scope = ? AND rev > ? ORDER BY rev LIMIT ?");
        self.index_rows(&sql, params![scope.key(), rev, limit])
    }

    /// The best full-text matches for any of `words`.
    pub(crate) fn matching(
        &self,
        scope: &Scope,
        words: &[String],
        limit: u32,
    ) -> Result<Vec<IndexRow>> {
        let sql = format!(
            "{INDEX_ROWS} WHERE seq IN (
                 SELECT seq FROM memory_terms(?2) AS found CROSS JOIN memory ON seq = found.rowid
                 WHERE scope = ?1 AND kind != 'remark' AND NOT ifnull(key GLOB 'turn:*', 0) ORDER BY rank LIMIT ?3)"
        );
        self.index_rows(&sql, params![scope.key(), match_query(words, " OR "), limit])
    }

    fn index_rows(&self, sql: &str, params: impl Params) -> Result<Vec<IndexRow>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let rows = statement.query_and_then(params, |row| {
            let memory = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
            let changed = Timestamp::from_millisecond(row.get(4)?)?;
            Ok(IndexRow {
                seq: row.get(0)?,
                rev: row.get(1)?,
                changed,
                memory,
                vectors: row.get(3)?,
            })
        })?;
        rows.collect()
    }
}

/// One for each scope and kind, so that each reads its index in order and can stop early.
fn listing_queries(reach: &[Scope], filter: &Filter) -> impl Iterator<Item = (String, Vec<Value>)> {
    let kinds =
        || filter.kinds.iter().copied().map(Some).chain(filter.kinds.is_empty().then_some(None));
    reach.iter().flat_map(move |scope| kinds().map(move |kind| listing_query(scope, kind, filter)))
}

fn listing_query(scope: &Scope, kind: Option<Kind>, filter: &Filter) -> (String, Vec<Value>) {
    let status = filter.status.unwrap_or(Status::Live);
    let index = match kind {
        _ if filter.locked => "memory_locked",
        _ if filter.useful => "memory_useful",
        _ if filter.expired_at.is_some() => "memory_expires",
        _ if filter.weighty => "memory_weighty",
        Some(_) if filter.source.is_some() => "memory_source",
        _ if filter.tag.is_some() => "memory_tags",
        Some(_) => "memory_kind",
        None => "memory_at",
    };
    let mut sql = format!("FROM memory INDEXED BY {index} WHERE scope = ?");
    let mut values = vec![Value::Text(scope.key())];
    let words = filter.words.as_ref().map(|words| match_query(&terms::words(words), " AND "));
    let tag = filter.tag.as_ref().map(|tag| serde_json::json!(tag).to_string().into());
    let time = |at: Option<Timestamp>| at.map(|at| at.as_millisecond().into());
    for (condition, value) in [
        (" AND status = ?", Some(status.to_string().into())),
        (" AND kind = ?", kind.map(|kind| kind.to_string().into())),
        (" AND source = ?", filter.source.map(|source| source.to_string().into())),
        (" AND at >= ?", time(filter.period.as_ref().map(|period| period.start))),
        (" AND at < ?", time(filter.period.as_ref().map(|period| period.end))),
        (" AND stale <= ?", time(filter.stale_at)),
        (" AND expires <= ?", time(filter.expired_at)),
        (" AND body ->> 'tags' != '[]' AND instr(body ->> 'tags', ?)", tag),
        (" AND seq IN (SELECT rowid FROM memory_terms(?))", words.map(Value::Text)),
    ] {
        if let Some(value) = value {
            sql.push_str(condition);
            values.push(value);
        }
    }
    let flags = [
        (filter.locked, " AND locked"),
        (filter.useful, " AND useful"),
        (filter.weighty, " AND body ->> 'priority' > 5"),
    ];
    sql.extend(flags.into_iter().filter(|(wanted, _)| *wanted).map(|(_, condition)| condition));
    (sql, values)
}

/// Terms hold no quotes, so quoting them keeps words such as `NEAR` from being syntax.
fn match_query(words: &[String], operator: &str) -> String {
    format!("\"{}\"", words.join(&format!("\"{operator}\"")))
}

fn id_suffix(id: &str) -> Result<String> {
    let id = id.trim().trim_matches(['[', ']', '#']);
    if id.len() < SHORT_ID_CHARS || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        bail!("{id:?} is not an id; ids have {SHORT_ID_CHARS} or more letters and digits");
    }
    Ok(id.to_ascii_uppercase())
}
