//! One scope's side of sharing. It knows no server, only that there is one record of each memory
//! and that records come in one order.
//!
//! A machine takes in all that is new, replays its own unsent events on top, and only then sends.
//! So every machine ends with the last record sent, and no event is applied twice.

mod replay;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::capture::is_tentative;
use crate::embed::{DIMENSIONS, MODEL_SETTING};
use crate::notice::quoted;
use crate::policy::{Act, Actor, judge};
use crate::purge::purge_mark;
use crate::record::{Edge, Id, Kind, Memory, Relation, Scope, Source, Status, Voice};
use crate::store::{Action, Change, Event, Reader, State};
use crate::text::hex_hash;

/// The settings folder of each scope's [`Position`].
pub const POSITIONS: &str = "share-position";

/// One memory as all machines know it: in no scope, with everyone who has stated it as its authors.
#[derive(Clone, Debug)]
pub struct SyncRecord {
    pub id: Id,
    /// `None` once it is purged.
    pub memory: Option<Memory>,
    pub purged_by: Option<String>,
    /// With the fingerprint of the model that made them.
    pub vectors: Option<(String, Vec<u8>)>,
    /// Going out, the new ones; coming in, all.
    pub events: Vec<Event>,
    /// All that start from it.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// Tells one life of the database from another, as after the database was made anew.
    pub epoch: String,
    /// How far the database has been taken in.
    pub version: i64,
    /// How far this store's own writes have been sent.
    rev: i64,
}

pub struct Outgoing {
    pub records: Vec<SyncRecord>,
    /// There is more to send after these.
    pub is_partial: bool,
    rev: i64,
    /// Each with its memory, and including those that stay here.
    events: Vec<(Id, Id)>,
}

impl Outgoing {
    /// Keeps here what the database is not to learn. Of a memory that it does not have, only the
    /// present state goes, and only if that is live.
    pub fn withhold_the_past(&mut self, is_there: impl Fn(Id) -> bool) {
        self.records.retain_mut(|record| {
            let Some(memory) = record.memory.as_ref().filter(|_| !is_there(record.id)) else {
                return true;
            };
            let summary = record.events.pop().map(|last| Event {
                action: Action::Added,
                cause: "shared".to_owned(),
                valence: None,
                before: None,
                after: Some(State::Memory(Box::new(memory.clone()))),
                ..last
            });
            record.events = Vec::from_iter(summary);
            memory.status == Status::Live
        });
    }
}

impl Memory {
    /// Conversations stay with whoever had them, and each machine scans for itself.
    pub fn is_for_others(&self) -> bool {
        self.source != Source::Repository && !self.is_evidence() && self.kind != Kind::Snapshot
    }
}

/// A shared scope, and who this machine's user is there.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub engine: &'a Engine,
    pub scope: &'a Scope,
    pub me: &'a str,
    /// When sharing began here. No earlier event is sent.
    pub since: Timestamp,
}

impl Side<'_> {
    fn key(&self) -> String {
        format!("{POSITIONS}/{}", hex_hash(&[&self.scope.key()]))
    }

    fn position_in(&self, store: &Reader) -> Result<Position> {
        Ok(store.setting(&self.key())?.unwrap_or_default())
    }

    /// Where this store stands in a record that has reached `version`. With another record than
    /// last time, or one that has gone back, it starts over, and all that it has is sent again.
    pub fn position(&self, epoch: &str, version: i64) -> Result<Position> {
        let position = self.engine.read(|store| self.position_in(store))?;
        if position.epoch == epoch && position.version <= version {
            return Ok(position);
        }
        let start = Position { epoch: epoch.to_owned(), ..Position::default() };
        self.engine.write("", |change| {
            change.mark_all_unsent(self.scope).and_then(|()| change.set(&self.key(), &start))
        })?;
        Ok(start)
    }

    /// At most about `limit` records.
    pub fn outgoing(&self, limit: u32) -> Result<Outgoing> {
        self.engine.read(|store| {
            let (sent, model) =
                (self.position_in(store)?.rev, store.setting::<String>(MODEL_SETTING)?);
            let (written, linked) = (
                store.written_here(self.scope, sent, limit)?,
                store.with_unsent_events(self.scope, limit)?,
            );
            let is_partial = written.len().max(linked.len()) == limit as usize;
            let mut ids: BTreeSet<Id> = written.iter().filter_map(|(_, id)| *id).collect();
            ids.extend(if written.len() < limit as usize { linked } else { Vec::new() });
            let records = self.purges_in(store)?;
            let mut outgoing = Outgoing {
                records,
                is_partial,
                rev: written.last().map_or(sent, |(rev, _)| *rev),
                events: Vec::new(),
            };
            for id in ids {
                let memory = store.get(id)?.filter(|one| one.scope == *self.scope);
                // Its events stay unsent, which brings it up again in the next round.
                if memory.as_ref().is_some_and(|one| is_tentative(store, one, self.engine.now())) {
                    continue;
                }
                let unsent = store.unsent_events(id)?;
                outgoing.events.extend(unsent.iter().map(|event| (id, event.id)));
                let Some(mut memory) = memory else { continue };
                // It was taken for a rule at first, and may have been sent as one.
                if memory.kind == Kind::Remark && !unsent.is_empty() {
                    memory.status = Status::Deleted;
                } else if !memory.is_for_others() {
                    continue;
                }
                let mut events = Vec::new();
                let last = unsent.last().map(|event| event.id);
                for event in unsent {
                    let event = if event.at >= self.since {
                        event
                    } else if Some(event.id) == last {
                        Event { before: None, after: None, valence: None, ..event }
                    } else {
                        continue;
                    };
                    if event.edge().map_or(Ok(true), |edge| self.holds(store, edge))? {
                        let by = event.by.clone().or(Some(self.me.to_owned()));
                        events
                            .push(Event { by, ..event.with_states(|state| self.outbound(state)) });
                    }
                }
                let (vectors, edges) =
                    (model.clone().zip(store.vectors_of(&memory.text)?), self.edges(store, id)?);
                outgoing.records.push(SyncRecord {
                    id,
                    memory: Some(self.outbound(memory)),
                    purged_by: None,
                    vectors,
                    events,
                    edges,
                });
            }
            Ok(outgoing)
        })
    }

    /// Notes that the database has all of `outgoing`, and stands at `version` with it.
    pub fn sent(&self, outgoing: &Outgoing, version: i64) -> Result<()> {
        let position = self.engine.read(|store| self.position_in(store))?;
        if outgoing.records.is_empty() && outgoing.events.is_empty() && outgoing.rev == position.rev
        {
            return Ok(());
        }
        self.engine.write("", |change| {
            outgoing
                .events
                .iter()
                .try_for_each(|(memory, event)| change.mark_sent(*memory, *event).map(drop))?;
            for purged in outgoing.records.iter().filter(|record| record.memory.is_none()) {
                change.mark_purge_sent(self.scope, purged.id)?;
            }
            change.set(&self.key(), &Position { version, rev: outgoing.rev, ..position })
        })
    }

    /// The memories here that `records` say were purged by `actor`, who may. The caller purges them
    /// before [`Side::take_in`].
    pub fn doomed(&self, records: &[SyncRecord], actor: Actor) -> Result<Vec<Memory>> {
        let is_theirs = |record: &&SyncRecord| {
            record.memory.is_none() && self.actor(record.purged_by.as_deref()) == actor
        };
        let is_doomed = |memory: &Memory| {
            memory.scope == *self.scope
                && judge(actor, Act::Erase(std::slice::from_ref(memory))).is_ok()
        };
        self.engine.read(|store| {
            let known = records
                .iter()
                .filter(is_theirs)
                .filter_map(|record| store.get(record.id).transpose());
            Ok(known.collect::<Result<Vec<_>>>()?.into_iter().filter(is_doomed).collect())
        })
    }

    /// The purges that the database has yet to hear of.
    pub fn purges(&self) -> Result<Vec<SyncRecord>> {
        self.engine.read(|store| self.purges_in(store))
    }

    fn purges_in(&self, store: &Reader) -> Result<Vec<SyncRecord>> {
        let purged_by = Some(self.me.to_owned());
        let purge = |id| SyncRecord {
            id,
            memory: None,
            purged_by: purged_by.clone(),
            vectors: None,
            events: Vec::new(),
            edges: Vec::new(),
        };
        Ok(store.unsent_purges(self.scope)?.into_iter().map(purge).collect())
    }

    pub fn purges_sent(&self, purges: &[SyncRecord]) -> Result<()> {
        self.engine.write("", |change| {
            purges.iter().try_for_each(|purge| change.mark_purge_sent(self.scope, purge.id))
        })
    }

    fn actor(&self, name: Option<&str>) -> Actor {
        if name == Some(self.me) { Actor::Replay } else { Actor::Teammate }
    }

    /// The teammate who would take `local` to `merged`, though none may. They had not yet heard of a
    /// lock, or have an older aelf.
    fn overreaching<'e>(
        &self,
        events: &'e [Event],
        local: &Memory,
        merged: &Memory,
    ) -> Option<&'e str> {
        let edits = |event: &&Event| {
            let (Some(State::Memory(before)), Some(State::Memory(after))) =
                (&event.before, &event.after)
            else {
                return false;
            };
            let [before, after] = [before, after].map(|one| {
                let reach = (one.expires_at, &one.guards, one.place());
                (&one.text, one.kind, one.status, reach, &one.metadata)
            });
            before != after && self.actor(event.by.as_deref()) == Actor::Teammate
        };
        let act = Act::Write { before: Some(local), after: merged, now: self.engine.now() };
        events.iter().find(edits).filter(|_| judge(Actor::Teammate, act).is_err())?.by.as_deref()
    }

    /// Takes in the records up to `version`.
    pub fn take_in(&self, records: Vec<SyncRecord>, version: i64) -> Result<()> {
        self.engine.write_as(Actor::Replay, "merged with the shared memory", |change| {
            let (position, model) =
                (self.position_in(change)?, change.setting::<String>(MODEL_SETTING)?);
            for mut record in records {
                record.vectors.take_if(|(made_by, bytes)| {
                    Some(&*made_by) != model.as_ref()
                        || bytes.is_empty()
                        || bytes.len() % DIMENSIONS != 0
                });
                self.take(change, record, position.rev)?;
            }
            change.set(&self.key(), &Position { version, ..position })
        })
    }

    fn take(
        &self,
        change: &mut Change,
        SyncRecord { id, memory, purged_by, vectors, events, edges }: SyncRecord,
        sent_rev: i64,
    ) -> Result<()> {
        let Some(arrived) = memory.map(|memory| Memory { id, ..self.inbound(memory) }) else {
            if let Some(own) = change.get(id)?.filter(|own| own.scope == *self.scope) {
                let notice = format!(
                    "{} has purged {} from the shared memory. It stays here, until `aelf purge {}`.",
                    purged_by.as_deref().unwrap_or("Someone"),
                    quoted(&own),
                    own.short_id()
                );
                change.notify_of(&own, &notice)?;
            }
            return change.mark_purge_sent(self.scope, id);
        };
        let local = change.get(id)?;
        // One that the dream has made global here stays so.
        let is_elsewhere = local.as_ref().is_some_and(|local| {
            local.scope.project.is_none() && local.scope != *self.scope || local.is_evidence()
        });
        if change.tombstone(purge_mark(id))?.is_some() {
            // A machine that had not heard of the purge has filled the database again.
            return if arrived.source != Source::Teammate && arrived.owner().is_none() {
                change.note_purge(&arrived)
            } else {
                Ok(())
            };
        }
        if is_elsewhere || arrived.validate().is_err() {
            return Ok(());
        }
        let mut unknown = Vec::new();
        for event in events.into_iter().filter(|event| event.memory == id) {
            if local.is_none() || !change.mark_sent(id, event.id)? {
                unknown.push(event);
            }
        }
        let pending = if local.is_some() { change.unsent_events(id)? } else { Vec::new() };
        let mut merged = replay::rebased(&arrived, local.as_ref(), &pending)?;
        if let Some(local) = &local {
            if let Some(teammate) = self.overreaching(&unknown, local, &merged) {
                let notice = format!(
                    "{teammate} has changed or dropped {}. It still holds for you; `aelf history {}` shows more.",
                    quoted(local),
                    local.short_id()
                );
                change.notify_of(local, &notice)?;
                merged = local.clone();
            } else if local.status == Status::Deleted
                && unknown.iter().all(|event| event.action == Action::Added)
            {
                // The record was filled again by a machine that had not heard of the forgetting.
                merged.status = Status::Deleted;
            }
        }
        let twin = self.displace_twin(change, &merged, sent_rev)?;
        let has_more_vectors = vectors.is_none() && change.vectors_of(&merged.text)?.is_some();
        if let Some((_, vectors)) = vectors.filter(|_| merged.text == arrived.text) {
            change.put_arrived_vectors(&merged.text, &vectors)?;
        }
        change.put(&merged, local.as_ref())?;
        if merged == arrived && !has_more_vectors {
            change.mark_pulled(id)?;
        }
        if merged.status == Status::Deleted
            && local.as_ref().is_none_or(|local| local.status != Status::Deleted)
        {
            change.keep_out(&merged)?;
        }
        for event in unknown {
            let by = event.by.clone().filter(|by| by != self.me);
            change.append_sent(&Event { by, ..event.with_states(|state| self.inbound(state)) })?;
        }
        self.take_edges(change, id, local.is_some(), edges, &pending)?;
        // The user's own words stay, though the key is taken.
        let yields = |twin: &Memory| {
            twin.text == merged.text
                || !twin.locked && (twin.source != Source::User || merged.source == Source::User)
        };
        if let Some(twin) = twin.filter(yields) {
            if merged.key.is_some()
                && twin.at > merged.at
                && twin.text != merged.text
                && merged.owner().is_none()
            {
                merged = Memory { id, key: merged.key, ..twin.clone() };
                change.save(&merged, Action::Updated)?;
            } else if twin.text == merged.text
                && (twin.source == Source::User || merged.source == Source::Teammate)
            {
                merged =
                    Memory { source: twin.source, locked: merged.locked || twin.locked, ..merged };
            }
            change.merge(merged, twin)?;
        }
        Ok(())
    }

    /// Two machines can each store the same key or text. This frees the key, and gives the unsent
    /// memory that is to become part of the one that arrived.
    fn displace_twin(
        &self,
        change: &mut Change,
        arrived: &Memory,
        sent_rev: i64,
    ) -> Result<Option<Memory>> {
        let twins = match &arrived.key {
            Some(key) => Vec::from_iter(change.by_key(self.scope, key)?),
            None if arrived.kind.is_plain() && arrived.status == Status::Live => {
                change.with_text(&arrived.text)?
            }
            None => Vec::new(),
        };
        let is_twin = |twin: &Memory| {
            twin.id != arrived.id
                && twin.scope == *self.scope
                && twin.key == arrived.key
                && (twin.key.is_some() || twin.status == Status::Live && twin.kind.is_plain())
        };
        let Some(twin) = twins.into_iter().find(is_twin) else { return Ok(None) };
        let is_new_here =
            change.unsent_events(twin.id)?.iter().any(|event| event.action == Action::Added);
        let (is_unsent, keyless) =
            (change.is_written_here(twin.id, sent_rev)?, Memory { key: None, ..twin.clone() });
        if twin.key.is_some() {
            change.put(&keyless, Some(&twin))?;
            if !is_unsent {
                change.mark_pulled(twin.id)?;
            }
        }
        Ok((is_new_here && twin.status == Status::Live).then_some(keyless))
    }

    fn take_edges(
        &self,
        change: &mut Change,
        id: Id,
        was_here: bool,
        mut edges: Vec<Edge>,
        pending: &[Event],
    ) -> Result<()> {
        for (event, edge) in pending.iter().filter_map(|event| Some((event, event.edge()?))) {
            edges.retain(|other| (other.relation, other.to) != (edge.relation, edge.to));
            edges.extend(event.after.is_some().then(|| edge.clone()));
        }
        for known in if was_here { self.edges(change, id)? } else { Vec::new() } {
            change.drop_edge(&known)?;
        }
        for edge in edges.iter().filter(|edge| edge.from == id) {
            if self.holds(change, edge)? && change.tombstone(purge_mark(edge.to))?.is_none() {
                change.put_edge(edge)?;
            }
        }
        Ok(())
    }

    /// Whether an edge stays inside the scope. Its end may be yet to arrive.
    fn holds(&self, store: &Reader, edge: &Edge) -> Result<bool> {
        Ok(edge.relation != Relation::Mentions && !store.is_outside(self.scope, edge.to)?)
    }

    fn edges(&self, store: &Reader, id: Id) -> Result<Vec<Edge>> {
        let held = store
            .edges_from(id)?
            .into_iter()
            .map(|edge| Ok(self.holds(store, &edge)?.then_some(edge)));
        held.filter_map(Result::transpose).collect()
    }

    fn outbound(&self, mut memory: Memory) -> Memory {
        if memory.source != Source::Teammate {
            let disputed = Some(memory.confidence.is_disputed())
                .filter(|_| memory.source == Source::User && memory.kind.is_plain());
            memory.authors.insert(
                self.me.to_owned(),
                Voice { source: memory.source, locked: memory.locked, disputed },
            );
        }
        Memory { scope: Scope::default(), source: Source::Teammate, locked: false, ..memory }
    }

    /// Only my own voice gives it a source other than a teammate, or locks it.
    fn inbound(&self, mut memory: Memory) -> Memory {
        let unvoiced = Voice { source: Source::Teammate, locked: false, disputed: None };
        let Voice { source, locked, disputed } = memory.authors.remove(self.me).unwrap_or(unvoiced);
        if disputed == Some(false) && memory.confidence.is_disputed() {
            memory.confidence.balance = 0.0;
        }
        Memory { scope: self.scope.clone(), source, locked, ..memory }
    }
}

impl Event {
    fn edge(&self) -> Option<&Edge> {
        [&self.before, &self.after]
            .into_iter()
            .find_map(|state| if let Some(State::Edge(edge)) = state { Some(edge) } else { None })
    }

    fn with_states(self, convert: impl Fn(Memory) -> Memory) -> Self {
        let [before, after] = [self.before, self.after].map(|state| match state {
            Some(State::Memory(memory)) => Some(State::Memory(Box::new(convert(*memory)))),
            other => other,
        });
        Self { before, after, ..self }
    }
}
