//! The knowledge graph's own memories: entities, and their facts.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Composed, Kind, key_of, value_of};
use crate::named_enum::named_enum;
use crate::record::{Edge, Memory, Relation, Scope, Source, Status};
use crate::remember::Occasion;
use crate::store::{Change, Reader, State};
use crate::text::{clip, one_line};

pub const MAX_NAME_BYTES: usize = 200;
pub const MAX_NOTE_BYTES: usize = 2000;

named_enum! {
    EntityType, "type of entity" {
        Person = "person",
        Project = "project",
        Org = "org",
        Feature = "feature",
        Concept = "concept",
        Tool = "tool",
        Service = "service",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entity {
    pub name: String,
    #[serde(rename = "type")]
    pub sort: EntityType,
    pub summary: String,
}

impl Entity {
    pub fn new(name: &str, sort: EntityType, summary: &str) -> Result<Self> {
        Ok(Self { name: checked_name(name)?, sort, summary: summary.trim().to_owned() })
    }
}

/// On one line. Anything that has a name takes it through here.
pub fn checked_name(name: &str) -> Result<String> {
    let name = one_line(name);
    ensure!((1..=MAX_NAME_BYTES).contains(&name.len()), "a name has 1 to {MAX_NAME_BYTES} bytes");
    ensure!(
        crate::redact::redact(&name) == name,
        "that name looks like a secret, and aelf keeps none"
    );
    Ok(name)
}

impl Composed for Entity {
    const KIND: Kind = Kind::Entity;

    fn text(&self) -> String {
        let colon = if self.summary.is_empty() { "" } else { ": " };
        format!("{} ({}){colon}{}", self.name, self.sort, self.summary)
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.name]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub entity: String,
    pub key: String,
    pub value: String,
}

impl Fact {
    pub fn new(entity: &str, key: &str, value: &str) -> Result<Self> {
        ensure!(!value.trim().is_empty(), "the value is empty; `aelf forget` removes a fact");
        Ok(Self { entity: entity.to_owned(), key: checked_name(key)?, value: value_of(key, value) })
    }
}

impl Composed for Fact {
    const KIND: Kind = Kind::Fact;

    fn text(&self) -> String {
        format!("{} {}: {}", self.entity, self.key, self.value)
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.entity, &self.key]))
    }
}

/// A fact with every value that it has had, oldest first.
#[derive(Serialize)]
pub struct FactHistory {
    pub id: crate::Id,
    pub key: String,
    pub value: String,
    pub history: Vec<(Timestamp, String)>,
}

impl Memory {
    /// What it goes by in a graph or a story.
    pub fn label(&self) -> String {
        let text = || self.pointer().unwrap_or_else(|| one_line(&self.text));
        self.entity().map_or_else(|| clip(&text(), 160), |entity| entity.name.clone())
    }
}

impl Reader<'_> {
    pub fn entity(&self, reach: &[Scope], name: &str) -> Result<Option<Memory>> {
        self.keyed(reach, &key_of(Kind::Entity, &[name]))
    }

    /// An edge in words.
    pub fn sentence(&self, edge: &Edge) -> Result<String> {
        let label = |id| anyhow::Ok(self.get(id)?.map(|end| end.label()).unwrap_or_default());
        let note =
            edge.note.as_ref().map(|note| format!(": {}", one_line(note))).unwrap_or_default();
        Ok(format!("{} {} {}{note}", label(edge.from)?, edge.relation.verb(), label(edge.to)?))
    }

    /// An entity's facts as they were at `as_of`.
    pub fn facts(
        &self,
        reach: &[Scope],
        entity: &str,
        as_of: Timestamp,
    ) -> Result<Vec<FactHistory>> {
        let mut facts = Vec::new();
        for memory in self.keyed_under(reach, &key_of(Kind::Fact, &[entity]))? {
            let earlier =
                self.history(memory.id)?.into_iter().filter_map(|event| match event.after {
                    Some(State::Memory(version)) => Some(*version),
                    _ => None,
                });
            let versions = earlier.chain([memory.clone()]).filter(|version| version.at <= as_of);
            let mut history: Vec<_> =
                versions.filter_map(|one| Some((one.at, one.fact()?.value.clone()))).collect();
            history.dedup_by(|later, earlier| later.1 == earlier.1);
            if let Some(((_, value), fact)) = history.last().cloned().zip(memory.fact()) {
                facts.push(FactHistory { id: memory.id, key: fact.key.clone(), value, history });
            }
        }
        facts.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(facts)
    }
}

impl Change<'_> {
    /// The entity of this name that `scope` reaches, or else a new one of this type.
    pub fn entity_or_new(
        &mut self,
        scope: &Scope,
        source: Source,
        name: &str,
        sort: EntityType,
    ) -> Result<Memory> {
        if let Some(known) = self.entity(&scope.reach(), name)? {
            return Ok(known);
        }
        let new = Memory::composed(scope.clone(), source, Entity::new(name, sort, "")?, self.now);
        Ok(self.remember(new, Occasion::Requested)?.0)
    }

    /// Draws an edge, or gives one that is there a new note.
    pub fn relate(&mut self, mut edge: Edge) -> Result<Edge> {
        ensure!(
            edge.note.as_ref().is_none_or(|note| note.len() <= MAX_NOTE_BYTES),
            "a note has at most {MAX_NOTE_BYTES} bytes"
        );
        edge.note = edge
            .note
            .map(|note| crate::redact::redact(note.trim()).into_owned())
            .filter(|note| !note.is_empty());
        if let Some(known) = self.edge(edge.from, edge.relation, edge.to)? {
            if edge.note.is_none() || edge.note == known.note {
                return Ok(known);
            }
            edge.at = known.at;
            self.unlink(known)?;
        }
        self.link(edge.clone())?;
        Ok(edge)
    }

    /// Stores the next value of a fact.
    pub fn set_fact(&mut self, fact: Memory, entity: &Memory) -> Result<Memory> {
        let (fact, _) = self.remember(fact, Occasion::Requested)?;
        if fact.status == Status::Live {
            self.link(Edge::new(fact.id, Relation::About, entity.id))?;
        }
        Ok(fact)
    }
}
