//! The graph lane: activation spreads along edges, from the best matches and from the entities
//! that the query names.

use std::collections::BTreeMap;

use anyhow::Result;

use super::block::quoted;
use super::scorer::{Candidate, Scorer};
use crate::record::{Edge, Id, Kind, Relation};
use crate::store::Reader;
use crate::text::clip;

const SEEDS: usize = 3;
const HOPS: usize = 2;
/// Bounds the work at a hub. One that has more edges says little about each anyway.
const EDGES_EACH_WAY: u32 = 8;
const TOO_FAINT: f32 = 0.2;
/// The gate shows conflicts side by side, what was superseded is gone, and a look-alike is found
/// by the other lanes, so those relations carry nothing.
const FROM_A_MATCH: [(Relation, f32); 6] = [
    (Relation::Resolves, 0.9),
    (Relation::Supports, 0.7),
    (Relation::Cites, 0.7),
    (Relation::RelatesTo, 0.7),
    (Relation::LeadsTo, 0.7),
    (Relation::Requires, 0.7),
];

const NAMED: f32 = 0.8;
const TO_AN_ENTITY: f32 = 0.8;
const TO_ITS_FACTS: f32 = 0.9;
const TO_ITS_MENTIONS: f32 = 0.7;
/// An entity's own line says less than its facts do.
const TO_ITS_SUMMARY: f32 = 0.8;
/// Up to this many neighbours each get all that is passed on.
const FEW: f32 = 4.0;
const MAX_MATCHED: usize = 24;
const MAX_TRAILED: usize = 4;

/// How a named entity led to a memory: the last edge between entities, or none for its own fact.
#[derive(Clone)]
pub struct Trail(Option<Edge>);

impl Trail {
    /// For the end of the memory's line, which would otherwise come out of nowhere.
    pub fn note(&self, store: &Reader) -> Result<String> {
        let Some(edge) = &self.0 else { return Ok(String::new()) };
        Ok(format!(" (linked: {})", quoted(&clip(&store.sentence(edge)?, 200))))
    }
}

/// Gives each candidate the activation that reaches it, and adds those that only edges reach.
/// `candidates` is best first.
pub fn lift(store: &Reader, scorer: &Scorer, candidates: &mut Vec<Candidate>) -> Result<()> {
    let seeds =
        candidates.iter().take(SEEDS).filter(|one| scorer.kind_of(one.id) != Some(Kind::Entity));
    let seeds = seeds.map(|one| (one.id, one.signals.similarity())).collect();
    let mut matched = Vec::from_iter(from_matches(store, scorer, seeds)?);
    matched.sort_by(|a, b| b.1.total_cmp(&a.1));
    let matched = matched.into_iter().take(MAX_MATCHED).map(|(id, to)| (id, to, None));
    let mut trailed: Vec<_> = from_entities(store, scorer)?.into_iter().collect();
    // Of all that hangs on an entity, what is nearest to the query.
    trailed.sort_by_cached_key(|(id, (activation, _))| {
        let own = scorer.place(*id).map_or(0.0, |at| scorer.score(at).signals.similarity());
        std::cmp::Reverse(((activation + own) * 1e5) as i64)
    });
    let trailed =
        trailed.into_iter().take(MAX_TRAILED).map(|(id, (to, trail))| (id, to, Some(trail)));
    for (id, activation, trail) in matched.chain(trailed) {
        if !candidates.iter().any(|candidate| candidate.id == id) {
            candidates.extend(scorer.place(id).map(|at| scorer.score(at)));
        }
        if let Some(one) = candidates.iter_mut().find(|candidate| candidate.id == id) {
            one.signals.links = one.signals.links.max(activation - one.signals.similarity());
            one.trail = trail;
        }
    }
    Ok(())
}

fn from_matches(
    store: &Reader,
    scorer: &Scorer,
    mut frontier: Vec<(Id, f32)>,
) -> Result<BTreeMap<Id, f32>> {
    let mut reached = BTreeMap::new();
    for _ in 0..HOPS {
        let mut next = Vec::new();
        for (from, activation) in
            frontier.into_iter().filter(|(_, activation)| *activation > TOO_FAINT)
        {
            for (relation, carried) in FROM_A_MATCH {
                let passed = activation * carried;
                for to in store.ends_of(from, relation, EDGES_EACH_WAY)? {
                    if scorer.place(to).is_some()
                        && passed > reached.get(&to).copied().unwrap_or(TOO_FAINT)
                    {
                        reached.insert(to, passed);
                        next.push((to, passed));
                    }
                }
            }
        }
        next.sort_by(|a, b| b.1.total_cmp(&a.1));
        next.truncate(EDGES_EACH_WAY as usize);
        frontier = next;
    }
    Ok(reached)
}

/// What hangs on the named entities, and on those up to two edges from them.
fn from_entities(store: &Reader, scorer: &Scorer) -> Result<BTreeMap<Id, (f32, Trail)>> {
    const FRONTIER: usize = 4;
    let mut visited = scorer.named_entities();
    let mut frontier: Vec<_> =
        visited.iter().take(SEEDS).map(|&id| (id, NAMED, Trail(None))).collect();
    let mut reached: BTreeMap<Id, (f32, Trail)> = BTreeMap::new();
    // The more neighbours, the less each gets.
    let around = |id: Id, relations: &[Relation], activation: f32| -> Result<Vec<(Edge, f32)>> {
        let mut edges = store.edges_of(id, relations, EDGES_EACH_WAY + 1)?;
        edges.retain(|edge| scorer.place(edge.other(id)).is_some());
        let passed = activation * (FEW / edges.len() as f32).min(1.0).sqrt();
        Ok(edges.into_iter().filter(|_| passed > TOO_FAINT).map(|edge| (edge, passed)).collect())
    };
    for hop in 0..=HOPS {
        let mut next = Vec::new();
        for (entity, activation, trail) in frontier {
            let mut hanging = around(entity, &[Relation::About], activation * TO_ITS_FACTS)?;
            // What mentions the named entity itself, the keyword lane finds.
            if hop == 1 {
                let mentions = around(entity, &[Relation::Mentions], activation * TO_ITS_MENTIONS)?;
                hanging.extend(
                    Some(mentions)
                        .filter(|all| all.len() <= EDGES_EACH_WAY as usize)
                        .into_iter()
                        .flatten(),
                );
            }
            let itself = (hop > 0).then_some((entity, activation * TO_ITS_SUMMARY));
            for (id, passed) in
                hanging.iter().map(|(edge, passed)| (edge.other(entity), *passed)).chain(itself)
            {
                if reached.get(&id).is_none_or(|(best, _)| passed > *best) {
                    reached.insert(id, (passed, trail.clone()));
                }
            }
            if hop < HOPS {
                for (edge, passed) in around(entity, Relation::DRAWN, activation * TO_AN_ENTITY)? {
                    if !visited.contains(&edge.other(entity)) {
                        visited.push(edge.other(entity));
                        next.push((edge.other(entity), passed, Trail(Some(edge))));
                    }
                }
            }
        }
        next.sort_by(|a, b| b.1.total_cmp(&a.1));
        next.truncate(FRONTIER);
        frontier = next;
    }
    Ok(reached)
}
