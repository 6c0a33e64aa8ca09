//! The one way to write. Every document passes [`encode`], which redacts it, and every
//! change to a memory or an edge appends its event in the same transaction.

use std::borrow::Cow;
use std::ops::Deref;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::Serialize;

use super::{Action, Event, Reader, State, Touched};
use crate::capture::Privacy;
use crate::policy::{Act, Actor, Leave, Refusal, judge};
use crate::record::{Edge, Id, Kind, Memory, Scope, Source, Status, new_id};
use crate::redact::{redact, redact_document, stored_key};
use crate::text::{Hash, hash, repeat_hash, terms};

pub(super) const LAST_REV: &str = "last-rev";

/// A transaction, with the reason for it. It reads its own writes.
pub struct Change<'a> {
    reader: Reader<'a>,
    pub id: Id,
    pub now: Timestamp,
    pub actor: Actor,
    /// That of the conversation in which it is made.
    pub screen: Option<Privacy>,
    /// Why the next events happen, in words for the user.
    pub cause: String,
    rev: Option<i64>,
    pub(super) touched: Touched,
    /// The live memories whose text is new, and whose links have yet to follow it.
    pub(crate) worded: foldhash::HashMap<Scope, Vec<(Id, Kind)>>,
}

impl<'a> Deref for Change<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Self::Target {
        &self.reader
    }
}

impl<'a> Change<'a> {
    pub(super) fn new(db: &'a Connection, cause: &str, now: Timestamp) -> Self {
        let (id, cause) = (new_id(now), cause.to_owned());
        Self {
            reader: Reader { db },
            id,
            now,
            actor: Actor::Upkeep,
            screen: None,
            cause,
            rev: None,
            touched: Touched::default(),
            worded: Default::default(),
        }
    }

    pub(super) fn finish(self) -> Result<Touched> {
        if let Some(rev) = self.rev {
            self.set(LAST_REV, &rev)?;
        }
        Ok(self.touched)
    }

    /// The scopes whose memories it has written so far.
    pub fn scopes_written(&self) -> Vec<Scope> {
        self.touched.written.clone()
    }

    /// The same, but for those that only got exchanges and remarks.
    pub(crate) fn scopes_learned_in(&self) -> Vec<Scope> {
        self.touched.learned.clone()
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    /// Does `step`, unless the policy refuses any part of it.
    pub(crate) fn if_allowed<T>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.execute("SAVEPOINT step", [])?;
        let done = match step(self) {
            Err(cause) if cause.is::<Refusal>() => {
                self.execute("ROLLBACK TO step", []).map(|_| None)
            }
            done => done.map(Some),
        }?;
        self.execute("RELEASE step", []).map(|_| done)
    }

    /// Whether the policy lets `before` become `after`.
    pub(crate) fn may_write(&self, before: &Memory, after: &Memory) -> bool {
        judge(self.actor, Act::Write { before: Some(before), after, now: self.now }).is_ok()
    }

    /// Stores a new or changed memory. Saving it unchanged does nothing.
    pub fn save(&mut self, memory: &Memory, action: Action) -> Result<()> {
        self.save_with(memory, action, None)
    }

    pub(crate) fn save_with(
        &mut self,
        memory: &Memory,
        action: Action,
        valence: Option<f64>,
    ) -> Result<()> {
        let before = self.get(memory.id)?;
        if before.as_ref() == Some(memory) {
            return Ok(());
        }
        let memory = &*self.screened(memory, before.as_ref())?;
        self.put(memory, before.as_ref())?;
        let state = |memory: Memory| State::Memory(Box::new(memory));
        let (before, after) = (before.map(state), Some(state(memory.clone())));
        self.append(&Event { valence, before, after, ..self.event(memory.id, action) })
    }

    /// `memory` as the conversation that it is written in lets it be stored.
    pub(crate) fn screened<'m>(
        &self,
        memory: &'m Memory,
        before: Option<&Memory>,
    ) -> Result<Cow<'m, Memory>> {
        match &self.screen {
            Some(privacy) => {
                privacy.screen_memory(self.actor, memory, before, self.now).map(Cow::Owned)
            }
            None => Ok(Cow::Borrowed(memory)),
        }
    }

    /// Stores data that aelf derives and can derive again. Its event keeps no text.
    pub fn save_derived(&mut self, memory: &Memory, action: Action) -> Result<()> {
        let before = self.get(memory.id)?;
        if before.as_ref() == Some(memory) {
            return Ok(());
        }
        self.put(memory, before.as_ref())?;
        self.append(&self.event(memory.id, action))
    }

    /// Writes a memory without an event: for one that arrives with its history.
    pub(crate) fn put(&mut self, memory: &Memory, before: Option<&Memory>) -> Result<()> {
        memory.validate()?;
        if let Some(Cow::Owned(key)) = memory.key.as_deref().map(stored_key) {
            return self.put(&Memory { key: Some(key), ..memory.clone() }, before);
        }
        let leave = judge(self.actor, Act::Write { before, after: memory, now: self.now })?;
        if let Some(before) = before.filter(|_| leave == Leave::WithNotice) {
            self.notify_of_loss(before)?;
        }
        let text = redact(&memory.text);
        let (hash, live) = (repeat_hash(&text), memory.status == Status::Live);
        let backlog = (live && !memory.kind.is_bookkeeping() && !self.has_vectors(hash)?)
            .then(|| urgency(memory));
        let rev = self.next_rev(&memory.scope)?;
        self.note_guidance(memory);
        if !memory.is_evidence() || before.is_some_and(|before| !before.is_evidence()) {
            note(&mut self.touched.learned, &memory.scope);
        }
        let id = memory.id.to_string();
        let seq = self.number("SELECT seq FROM memory WHERE id = ?", [&id])?;
        // Not REPLACE, which would also remove another memory that holds the same key.
        self.execute("DELETE FROM memory WHERE seq = ?", [seq])?;
        self.execute(
            "INSERT INTO memory VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            params![
                seq,
                id,
                memory.scope.key(),
                memory.kind.name(),
                memory.source.name(),
                memory.status.name(),
                memory.locked,
                memory.key,
                hash,
                memory.at.as_millisecond(),
                self.now.as_millisecond(),
                memory.stale_from().map(Timestamp::as_millisecond),
                memory.expires_at.map(Timestamp::as_millisecond),
                memory.confidence.balance > 0.0,
                rev,
                backlog,
                encode(memory)?,
            ],
        )?;
        let seq = self.db.last_insert_rowid();
        let indexed = before.filter(|before| before.status == Status::Live);
        let searchable = memory.searchable();
        if indexed.map(Memory::searchable).as_ref() != live.then_some(&searchable) {
            if indexed.is_some() {
                self.execute("DELETE FROM memory_terms WHERE rowid = ?", [seq])?;
            }
            if live {
                if !memory.is_evidence() {
                    self.worded
                        .entry(memory.scope.clone())
                        .or_default()
                        .push((memory.id, memory.kind));
                }
                let mut words = String::new();
                let interpretation = redact(memory.interpretation.as_deref().unwrap_or_default());
                for part in [&text, &interpretation] {
                    terms::for_each_term(part, |word| words.extend([word, " "]));
                }
                self.execute(
                    "INSERT INTO memory_terms (rowid, terms) VALUES (?, ?)",
                    params![seq, words],
                )?;
            }
        }
        if let Some(before) = before {
            if before.text != memory.text {
                self.drop_vectors_of(&before.text)?;
                self.execute("DELETE FROM edge WHERE src = ? AND relation = 'mentions'", [&id])?;
            }
            if before.scope != memory.scope {
                note(&mut self.touched.shrunk, &before.scope);
            }
            if before.status == Status::Deleted && memory.status != Status::Deleted {
                self.lift_tombstones(memory)?;
            }
        }
        Ok(())
    }

    pub fn link(&mut self, edge: Edge) -> Result<()> {
        let mut edge = Edge { at: edge.at.or(Some(self.now)), ..edge };
        if let Some((privacy, note)) = self.screen.as_ref().zip(edge.note.as_mut()) {
            privacy.check_writer(self.actor, self.now)?;
            *note = privacy.mask(note);
        }
        if self.put_edge(&edge)? {
            let event = self.event(edge.from, Action::Linked);
            self.append(&Event { after: Some(State::Edge(edge)), ..event })?;
        }
        Ok(())
    }

    /// Writes an edge without an event, and tells whether it is new.
    pub(crate) fn put_edge(&mut self, edge: &Edge) -> Result<bool> {
        let Edge { from, relation, to, weight, at, note } = edge;
        let (at, note) = (at.map(Timestamp::as_millisecond), note.as_deref().map(redact));
        let values = params![from.to_string(), relation.name(), to.to_string(), weight, at, note];
        Ok(self.execute("INSERT OR IGNORE INTO edge VALUES (?, ?, ?, ?, ?, ?)", values)? > 0)
    }

    /// Removes an edge without an event, and tells whether it was there.
    pub(crate) fn drop_edge(&mut self, edge: &Edge) -> Result<bool> {
        let ends = [&edge.from.to_string(), edge.relation.name(), &edge.to.to_string()];
        Ok(self.execute("DELETE FROM edge WHERE src = ? AND relation = ? AND dst = ?", ends)? > 0)
    }

    pub fn unlink(&mut self, edge: Edge) -> Result<()> {
        if self.drop_edge(&edge)? {
            let event = self.event(edge.from, Action::Unlinked);
            self.append(&Event { before: Some(State::Edge(edge)), ..event })?;
        }
        Ok(())
    }

    pub(crate) fn event(&self, memory: Id, action: Action) -> Event {
        Event {
            id: new_id(self.now),
            change: self.id,
            at: self.now,
            memory,
            action,
            cause: self.cause.clone(),
            by: None,
            valence: None,
            before: None,
            after: None,
        }
    }

    pub(crate) fn append(&self, event: &Event) -> Result<()> {
        // With no state, it is of no use to another machine.
        self.insert_event(event, event.before.is_none() && event.after.is_none())
    }

    /// Appends an event that has come from the shared record.
    pub(crate) fn append_sent(&self, event: &Event) -> Result<()> {
        self.insert_event(event, true)
    }

    fn insert_event(&self, event: &Event, sent: bool) -> Result<()> {
        self.execute(
            "INSERT INTO event (id, change, at, memory, scope, kept, body, sent)
             SELECT ?1, ?2, ?3, id, scope, source IN ('user', 'teammate') OR kind = 'fact', ?5, ?6
             FROM memory WHERE id = ?4",
            params![
                event.id.to_string(),
                event.change.to_string(),
                event.at.as_millisecond(),
                event.memory.to_string(),
                encode(event)?,
                sent,
            ],
        )?;
        Ok(())
    }

    pub fn set(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let values = params![key, self.now.as_millisecond(), encode(value)?];
        self.execute("REPLACE INTO setting VALUES (?, ?, ?)", values).map(drop)
    }

    pub fn unset(&self, key: &str) -> Result<()> {
        self.execute("DELETE FROM setting WHERE key = ?", [key]).map(drop)
    }

    /// Removes the settings under `folder/` that were last written before `cutoff`.
    pub fn unset_older(&self, folder: &str, cutoff: Timestamp) -> Result<usize> {
        let sql = "DELETE FROM setting WHERE key > ?1 || '/' AND key < ?1 || '0' AND at < ?2";
        self.execute(sql, params![folder, cutoff.as_millisecond()])
    }

    /// Notes that an activity was handled, and tells whether it is the first time.
    pub(crate) fn mark_handled(&self, hash: Hash) -> Result<bool> {
        let is_first = !self.was_handled(hash)?;
        self.execute(
            "REPLACE INTO mark VALUES (0, ?, ?)",
            params![hash, self.now.as_millisecond()],
        )?;
        Ok(is_first)
    }

    /// As [`Change::mark_handled`], for a decision that is never to be taken again.
    pub(crate) fn mark_for_good(&self, hash: Hash) -> Result<()> {
        self.execute("REPLACE INTO mark VALUES (0, ?, ?)", params![hash, i64::MAX]).map(drop)
    }

    pub(crate) fn put_tombstone(&mut self, hash: Hash, at: Timestamp) -> Result<()> {
        self.touched.tombstones = true;
        self.execute("REPLACE INTO mark VALUES (1, ?, ?)", params![hash, at.as_millisecond()])
            .map(drop)
    }

    pub(crate) fn lift_tombstones(&mut self, memory: &Memory) -> Result<()> {
        for hash in memory.tombstones().chain([crate::forget::forget_mark(memory.id)]) {
            self.touched.tombstones |=
                self.execute("DELETE FROM mark WHERE tombstone = 1 AND hash = ?", [hash])? > 0;
        }
        Ok(())
    }

    /// Stores a text's vectors, unless no memory holds that text any more.
    pub(crate) fn put_vectors(&mut self, text: &str, passages: &[u8]) -> Result<()> {
        let holders = self.with_text(text)?;
        if !holders.is_empty() {
            self.execute(
                "REPLACE INTO vector VALUES (?, ?)",
                params![repeat_hash(text), passages],
            )?;
        }
        for memory in holders {
            self.note_guidance(&memory);
            let values = params![self.next_rev(&memory.scope)?, memory.id.to_string()];
            self.execute("UPDATE memory SET backlog = NULL, rev = ? WHERE id = ?", values)?;
        }
        Ok(())
    }

    /// Drops a text's vectors, unless some memory still holds that text.
    pub(super) fn drop_vectors_of(&self, text: &str) -> Result<()> {
        let sql = "DELETE FROM vector WHERE hash = ?1 AND NOT EXISTS (SELECT 1 FROM memory WHERE hash = ?1)";
        self.execute(sql, [repeat_hash(text)]).map(drop)
    }

    /// Drops every vector and puts every live memory in the backlog.
    pub(crate) fn drop_vectors(&self) -> Result<()> {
        let unembedded: Vec<_> = Kind::ALL.iter().filter(|kind| kind.is_bookkeeping()).collect();
        self.execute("DELETE FROM vector", [])?;
        let sql = "UPDATE memory SET backlog = (source = 'user') + 2 - (kind = 'exchange')
                   WHERE status = 'live' AND kind NOT IN (SELECT value FROM json_each(?))";
        self.execute(sql, [serde_json::to_string(&unembedded)?]).map(drop)
    }

    pub(super) fn note_guidance(&mut self, memory: &Memory) {
        if memory.source == Source::User {
            note(&mut self.touched.guided, &memory.scope);
        }
    }

    fn next_rev(&mut self, scope: &Scope) -> Result<i64> {
        note(&mut self.touched.written, scope);
        let last = match self.rev {
            Some(rev) => rev,
            None => self.last_rev()?,
        };
        Ok(*self.rev.insert(last + 1))
    }
}

impl Memory {
    /// The hashes that keep it forgotten: of its text, and of its key if aelf made that up,
    /// because an error, a snapshot or a turn comes back with the same key and other text.
    pub(crate) fn tombstones(&self) -> impl Iterator<Item = Hash> + use<> {
        let scope = self.scope.key();
        let text = format!("{:x}", u128::from_be_bytes(repeat_hash(&self.text)));
        let is_derived =
            matches!(self.source, Source::Tool | Source::Repository | Source::Inferred);
        let key = self
            .key
            .as_ref()
            .filter(|_| is_derived || self.kind == Kind::Snapshot || self.turn().is_some());
        [Some(hash(&[&scope, &text])), key.map(|key| hash(&[&scope, "key", key]))]
            .into_iter()
            .flatten()
    }
}

/// What people said is embedded first, and the bulk of a repository last.
fn urgency(memory: &Memory) -> u8 {
    match memory.source {
        _ if memory.turn().is_some() => 1,
        Source::Repository => (!memory.is_definition()).into(),
        Source::Import => 2,
        _ => 3,
    }
}

pub(super) fn note(scopes: &mut Vec<Scope>, scope: &Scope) {
    if !scopes.contains(scope) {
        scopes.push(scope.clone());
    }
}

fn encode(document: &impl Serialize) -> Result<String> {
    let mut value = serde_json::to_value(document)?;
    redact_document(&mut value);
    Ok(value.to_string())
}
