//! What led to what, in order of time. Every line is a stored memory or edge.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::record::{Edge, Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::store::{Filter, Reader};
use crate::text::{clip, one_line};

const DEPTH: usize = 3;
const MAX_ENTITIES: usize = 25;
const EDGES_EACH: u32 = 10;
/// Of the entity that the story is about, more.
const MEMORIES_EACH: u32 = 3;

#[derive(Debug, Serialize)]
pub struct Happening {
    pub at: Timestamp,
    pub text: String,
    /// The memories that it rests on.
    pub ids: Vec<Id>,
}

struct Story<'a> {
    store: &'a Reader<'a>,
    reach: &'a [Scope],
    happenings: Vec<Happening>,
    told: BTreeSet<(Id, Option<(Relation, Id)>)>,
}

impl Reader<'_> {
    /// The latest `limit` happenings around an entity, a project or both, oldest first.
    pub fn narrative(
        &self,
        reach: &[Scope],
        entity: Option<Memory>,
        project: &[Scope],
        limit: usize,
    ) -> Result<Vec<Happening>> {
        let mut story = Story { store: self, reach, happenings: Vec::new(), told: BTreeSet::new() };
        let about = entity.as_ref().map(|entity| entity.id);
        let mut entities: Vec<Memory> = entity.into_iter().collect();
        entities.extend(
            self.list(project, &Filter::of_kinds(&[Kind::Entity]).first(MAX_ENTITIES / 2))?,
        );
        let mut start = 0;
        for _ in 0..DEPTH {
            for at in std::mem::replace(&mut start, entities.len())..entities.len() {
                for edge in self.edges_of(entities[at].id, Relation::CAUSAL, EDGES_EACH)? {
                    let other = edge.other(entities[at].id);
                    let is_known = entities.iter().any(|known| known.id == other);
                    let Some(other) = (is_known || entities.len() < MAX_ENTITIES)
                        .then(|| self.visible(reach, other))
                        .transpose()?
                        .flatten()
                    else {
                        continue;
                    };
                    story.tell_edge(&edge, entities[at].at.max(other.at))?;
                    entities.extend((!is_known).then_some(other));
                }
            }
        }
        for entity in &entities {
            let each = if Some(entity.id) == about { limit as u32 } else { MEMORIES_EACH };
            story.tell(entity)?;
            for (_, memory) in
                self.neighbours(reach, entity.id, &[Relation::About, Relation::Mentions], each)?
            {
                story.tell(&memory)?;
            }
        }
        let turning_points = [
            Kind::Decision,
            Kind::Correction,
            Kind::Fix,
            Kind::Lesson,
            Kind::Learning,
            Kind::Run,
            Kind::Belief,
            Kind::Architecture,
        ];
        let replaced = Filter { status: Some(Status::Superseded), ..Filter::default() };
        for filter in [Filter::of_kinds(&turning_points), replaced] {
            self.list(project, &filter.first(limit))?
                .iter()
                .try_for_each(|memory| story.tell(memory))?;
        }
        let mut happenings = story.happenings;
        happenings.sort_by_key(|one| (one.at.as_millisecond(), one.ids.len()));
        Ok(happenings.split_off(happenings.len().saturating_sub(limit)))
    }
}

impl Story<'_> {
    /// Tells a memory, and what it fixed, replaced or led to.
    fn tell(&mut self, memory: &Memory) -> Result<()> {
        if !self.tell_alone(memory)? || memory.kind == Kind::Entity {
            return Ok(());
        }
        let relations = [
            Relation::Resolves,
            Relation::Supersedes,
            Relation::LeadsTo,
            Relation::Prevents,
            Relation::Tests,
        ];
        for (edge, other) in
            self.store.neighbours(self.reach, memory.id, &relations, MEMORIES_EACH)?
        {
            self.tell_alone(&other)?;
            if edge.relation != Relation::Tests {
                // The edge may have been drawn much later, when a transcript was read.
                self.tell_edge(&Edge { at: None, ..edge }, memory.at.max(other.at))?;
            }
        }
        Ok(())
    }

    fn tell_alone(&mut self, memory: &Memory) -> Result<bool> {
        let is_new = memory.source != Source::Repository && self.told.insert((memory.id, None));
        let ids = vec![memory.id];
        match memory.fact() {
            _ if !is_new => {}
            Some(fact) => {
                let all = self.store.facts(
                    std::slice::from_ref(&memory.scope),
                    &fact.entity,
                    Timestamp::MAX,
                )?;
                for (at, value) in
                    all.into_iter().filter(|one| one.id == memory.id).flat_map(|one| one.history)
                {
                    self.happenings.push(Happening {
                        at,
                        text: one_line(&format!("{} {} became {value}", fact.entity, fact.key)),
                        ids: ids.clone(),
                    });
                }
            }
            // With no summary it is only a name, which its edges have.
            None if memory.entity().is_some_and(|entity| entity.summary.is_empty()) => {}
            None => {
                let retired = if memory.status == Status::Live {
                    String::new()
                } else {
                    format!(", since {}", memory.status)
                };
                let text = format!(
                    "{}{retired}: {}{}",
                    memory.kind,
                    clip(&one_line(&memory.text), 200),
                    memory.outcome()
                );
                self.happenings.push(Happening { at: memory.at, text, ids });
            }
        }
        Ok(is_new)
    }

    fn tell_edge(&mut self, edge: &Edge, if_undated: Timestamp) -> Result<()> {
        if self.told.insert((edge.from, Some((edge.relation, edge.to)))) {
            let (at, text) = (edge.at.unwrap_or(if_undated), self.store.sentence(edge)?);
            self.happenings.push(Happening { at, text, ids: vec![edge.from, edge.to] });
        }
        Ok(())
    }
}
