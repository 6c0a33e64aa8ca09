//! Gathers candidates from every lane and orders them by one weighted sum.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::graph::spread;
use super::index::{Entry, Index, Slot};
use super::query::Query;
use super::shelves::Shelf;
use super::signals::{Signals, Weights};
use crate::Engine;
use crate::embed::{ModelState, Urgency, Vector};
use crate::record::{DEFAULT_PRIORITY, Id, Memory, Scope};
use crate::text::terms::{Bag, Term, is_minor};
use crate::time::days_since;

/// Each lane offers this many candidates more than were asked for.
const LANE_DEPTH: usize = 50;
/// This many more than were asked for are read from the store, as their record may lift them.
const RESERVE: usize = 12;
/// Rarity is judged as if the store had this many more memories, so that a word is not
/// common just because both of two memories have it.
pub(super) const UNSEEN_MEMORIES: f32 = 50.0;
const RECENCY_HALF_LIFE_DAYS: f64 = 90.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub keyword: bool,
    pub semantic: bool,
    pub graph: bool,
}

impl Lanes {
    pub const ALL: Self = Self { keyword: true, semantic: true, graph: true };
    pub const KEYWORD: Self = Self { keyword: true, semantic: false, graph: false };
    pub const SEMANTIC: Self = Self { keyword: false, semantic: true, graph: false };
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub text: &'a str,
    pub reach: &'a [Scope],
    pub lanes: Lanes,
    pub limit: usize,
    /// The names of the files being worked on.
    pub files: &'a [String],
    /// How long to wait for the model and the indexes to load before making do.
    pub patience: Duration,
}

impl<'a> Search<'a> {
    pub fn new(text: &'a str, reach: &'a [Scope], limit: usize) -> Self {
        Self { text, reach, lanes: Lanes::ALL, limit, files: &[], patience: crate::PATIENT }
    }
}

pub struct Hit {
    pub memory: Memory,
    pub score: f32,
    pub signals: Signals,
    /// Which of its passages is nearest in meaning.
    pub(super) passage: usize,
}

pub struct Ranking {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Whether the vector lane took part.
    pub semantic: bool,
    /// How much each term of the query weighs.
    pub(super) terms: HashMap<Term, f32>,
}

/// Where a candidate is: which of the indexes in reach, and where in it.
type Place = (usize, Slot);

struct Candidate {
    id: Id,
    signals: Signals,
    passage: usize,
}

impl Engine {
    pub fn search(&self, search: Search) -> Result<Ranking> {
        self.rank(&Query::of(search.text, self.now()), search)
    }

    pub(super) fn rank(&self, query: &Query, search: Search) -> Result<Ranking> {
        let (now, deadline) = (self.now(), Instant::now() + search.patience);
        let shelves = self.shelves_for(search.reach, deadline, query)?;
        let vector = self.query_vector(query, search.lanes, deadline)?;
        let weights = *self.weights.read();
        let guards: Vec<_> = shelves.iter().map(|shelf| shelf.index.read()).collect();
        let indexes: Vec<&Index> = guards.iter().map(|guard| &**guard).collect();
        let scorer = Scorer::new(&indexes, query, vector.as_ref(), search);
        let places = scorer.shortlist(search.limit + LANE_DEPTH);
        let mut candidates: Vec<Candidate> =
            places.into_iter().map(|at| scorer.score(at)).collect();
        sort(&mut candidates, &weights);
        let mut hits = self.read(|store| {
            if search.lanes.graph {
                let seeds = candidates.iter().map(|candidate| (candidate.id, &candidate.signals));
                let reached = spread(store, seeds, |id| scorer.place(id).is_some())?;
                for (id, links) in reached {
                    if !candidates.iter().any(|candidate| candidate.id == id) {
                        candidates.extend(scorer.place(id).map(|at| scorer.score(at)));
                    }
                    let linked = candidates.iter_mut().filter(|candidate| candidate.id == id);
                    linked.for_each(|one| {
                        one.signals.links = (links - one.signals.similarity()).max(0.0)
                    });
                }
                sort(&mut candidates, &weights);
            }
            let mut hits = Vec::new();
            for candidate in candidates {
                if let Some(memory) = store.get(candidate.id)?.filter(|memory| memory.is_live(now))
                {
                    hits.push(finish(candidate, memory, &weights, now));
                }
                if hits.len() >= search.limit + RESERVE {
                    break;
                }
            }
            Ok(hits)
        })?;
        hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.memory.at.cmp(&a.memory.at)));
        hits.truncate(search.limit);
        let terms = scorer.terms.iter().map(|term| (term.term, term.weight)).collect();
        Ok(Ranking { hits, semantic: vector.is_some(), terms })
    }

    /// The memories that best match `text` by keyword, without reading the store.
    pub(crate) fn keyword_matches(
        &self,
        reach: &[Scope],
        text: &str,
        count: usize,
    ) -> Result<Vec<Id>> {
        let query = Query::of(text, self.now());
        let mut found = Vec::new();
        for shelf in self.shelves_for(reach, Instant::now() + crate::PATIENT, &query)? {
            let index = shelf.index.read();
            let indexes = [&*index];
            let scorer = Scorer::new(&indexes, &query, None, Search::new(text, reach, count));
            found.extend(
                scorer.by_keyword(&index, count).into_iter().map(|slot| index.entry(slot).id),
            );
        }
        Ok(found)
    }

    /// Starts loading the indexes of `reach`, and waits at most `patience` for them.
    pub fn warm_up(&self, reach: &[Scope], patience: Duration) -> Result<()> {
        self.shelves_for(reach, Instant::now() + patience, &Query::of("", self.now())).map(drop)
    }

    fn shelves_for(
        &self,
        reach: &[Scope],
        deadline: Instant,
        query: &Query,
    ) -> Result<Vec<Arc<Shelf>>> {
        reach
            .iter()
            .map(|scope| self.shelves.get(scope, deadline, || query.longest_words()))
            .collect()
    }

    fn query_vector(
        &self,
        query: &Query,
        lanes: Lanes,
        deadline: Instant,
    ) -> Result<Option<Vector>> {
        if !lanes.semantic || query.text.trim().is_empty() {
            return Ok(None);
        }
        match self.model_state(deadline.saturating_duration_since(Instant::now())) {
            ModelState::On(model) => Ok(Some(model.embed(&query.text, Urgency::Query)?)),
            ModelState::Off(reason) if !lanes.keyword => {
                bail!("the vector lane is off: {reason}. `aelf setup` fetches the model")
            }
            _ => Ok(None),
        }
    }
}

fn sort(candidates: &mut [Candidate], weights: &Weights) {
    candidates.sort_by_cached_key(|one| {
        std::cmp::Reverse(((weights.score(&one.signals) * 1e5) as i64, one.id))
    });
}

/// Adds what only the record tells.
fn finish(
    Candidate { mut signals, passage, .. }: Candidate,
    memory: Memory,
    weights: &Weights,
    now: Timestamp,
) -> Hit {
    // Capped, so that a favourite does not win questions that it has little to do with.
    signals.standing = (memory.standing(now) as f32).clamp(-4.0, 1.5);
    signals.recency =
        0.5_f64.powf(days_since(memory.confirmed_at, now) / RECENCY_HALF_LIFE_DAYS) as f32;
    signals.stale = memory.is_stale(now).into();
    signals.priority = f32::from(memory.priority) / f32::from(DEFAULT_PRIORITY) - 1.0;
    Hit { score: weights.score(&signals), memory, signals, passage }
}

impl Signals {
    /// How alike query and memory are, from 0 to 1, by both lanes that read them.
    pub(super) fn similarity(&self) -> f32 {
        (self.keyword + self.semantic) / 2.0
    }
}

struct QueryTerm {
    term: Term,
    rarity: f32,
    /// Its weight in the query, times its rarity.
    weight: f32,
}

/// Judges memories against one query.
struct Scorer<'a> {
    indexes: &'a [&'a Index],
    query: &'a Query,
    vector: Option<&'a Vector>,
    lanes: Lanes,
    files: Vec<Bag>,
    /// Sorted by term.
    terms: Vec<QueryTerm>,
    population: f32,
    length: f32,
    total: f32,
}

impl<'a> Scorer<'a> {
    fn new(
        indexes: &'a [&'a Index],
        query: &'a Query,
        vector: Option<&'a Vector>,
        search: Search,
    ) -> Self {
        let population =
            indexes.iter().map(|index| index.live()).sum::<usize>() as f32 + UNSEEN_MEMORIES;
        let files = search
            .files
            .iter()
            .map(|name| Bag::of(name))
            .filter(|bag| bag.opening.is_some())
            .collect();
        let lanes = search.lanes;
        let mut scorer = Self {
            indexes,
            query,
            vector,
            lanes,
            files,
            terms: vec![],
            population,
            length: 0.0,
            total: 0.0,
        };
        let weigh = |&(term, weight): &(Term, f32)| {
            let rarity = scorer.rarity(term);
            QueryTerm { term, rarity, weight: weight * rarity }
        };
        scorer.terms = query.bag.weights.iter().map(weigh).collect();
        let weights = || scorer.terms.iter().map(|term| term.weight);
        let (length, total) =
            (weights().map(|w| w * w).sum::<f32>().sqrt(), weights().sum::<f32>());
        Self { length: length.max(f32::EPSILON), total: total.max(f32::EPSILON), ..scorer }
    }

    /// Inverse document frequency, scaled to about 1 for the rarest whatever the store's size.
    fn rarity(&self, term: Term) -> f32 {
        let holders = self.indexes.iter().map(|index| index.holders(term)).sum::<usize>() as f32;
        let rarity = (self.population / (holders + 0.5).max(1.0)).ln() / self.population.ln();
        if is_minor(term) { rarity / 2.0 } else { rarity }
    }

    fn place(&self, id: Id) -> Option<Place> {
        self.indexes.iter().enumerate().find_map(|(at, index)| Some((at, index.slot(id)?)))
    }

    fn by_keyword(&self, index: &Index, count: usize) -> Vec<Slot> {
        index
            .by_keyword(self.terms.iter().map(|term| (term.term, term.weight * term.rarity)), count)
    }

    fn shortlist(&self, depth: usize) -> HashSet<Place> {
        let mut places = HashSet::default();
        for (at, index) in self.indexes.iter().enumerate().filter(|(_, index)| index.live() > 0) {
            let mut slots = if self.lanes.keyword { self.by_keyword(index, depth) } else { vec![] };
            if self.lanes.graph {
                let next =
                    |&slot: &Slot| index.after(slot).take(2).chain(index.before(slot).take(1));
                let neighbours: Vec<Slot> = slots.iter().take(15).flat_map(next).collect();
                slots.extend(neighbours.into_iter().chain(index.rules_about(self.query.topics)));
            }
            slots
                .extend(self.vector.into_iter().flat_map(|vector| index.by_meaning(vector, depth)));
            places.extend(slots.into_iter().map(|slot| (at, slot)));
        }
        places
    }

    fn score(&self, (at, slot): Place) -> Candidate {
        let (index, query) = (self.indexes[at], self.query);
        let entry = index.entry(slot);
        let mut signals = Signals::default();
        if self.lanes.keyword {
            self.add_keyword_signals(entry, &mut signals);
        }
        let cosines =
            self.vector.into_iter().flat_map(|q| index.passages(slot).iter().map(|p| p.cosine(q)));
        let nearest = cosines.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        // What a text with this much wording in common typically gets from the model.
        let by_wording = 0.12 + 0.55 * signals.keyword + 0.25 * signals.coverage;
        signals.semantic = match nearest {
            Some((_, cosine)) if query.foreign && self.lanes.keyword => {
                cosine.min(by_wording + 0.1)
            }
            Some((_, cosine)) => cosine,
            None => by_wording,
        };
        if self.lanes.graph {
            let near: Vec<&Entry> = index
                .before(slot)
                .take(2)
                .chain(index.after(slot).take(1))
                .map(|s| index.entry(s))
                .collect();
            if !near.is_empty() {
                signals.neighbours =
                    self.share(|t| !entry.bag.has(t) && near.iter().any(|e| e.bag.has(t)));
            }
            if let Some(question) =
                index.before(slot).next().map(|s| index.entry(s)).filter(|e| e.asks)
            {
                signals.reply = self.share(|term| question.bag.has(term));
            }
            let mentions = |file: &Bag| file.terms().all(|term| entry.bag.has(term));
            signals.files = self.files.iter().any(mentions).into();
            signals.rule = entry.governs.overlaps(query.topics).into();
            // A name alone says little in a long query, which has many.
            let is_named = entry.bag.opening.is_some_and(|term| query.names.contains(&term));
            signals.name = f32::from(is_named) / query.names.len().max(1) as f32;
            signals.period =
                query.period.as_ref().is_some_and(|period| period.contains(entry.at)).into();
        }
        let same_source =
            self.indexes.iter().map(|index| index.count_from(entry.source)).sum::<u32>();
        signals.crowd = (1.0 + same_source as f32 / UNSEEN_MEMORIES).ln();
        Candidate { id: entry.id, signals, passage: nearest.map_or(0, |(passage, _)| passage) }
    }

    fn add_keyword_signals(&self, entry: &Entry, signals: &mut Signals) {
        let (mut dot, mut covered, mut squares) = (0.0, 0.0, 0.0);
        for &(term, weight) in &entry.bag.weights {
            let shared = self
                .terms
                .binary_search_by_key(&term, |term| term.term)
                .ok()
                .map(|at| &self.terms[at]);
            let weight = weight * shared.map_or_else(|| self.rarity(term), |shared| shared.rarity);
            squares += weight * weight;
            if let Some(shared) = shared {
                dot += weight * shared.weight;
                covered += shared.weight;
            }
        }
        let length = squares.sqrt().max(f32::EPSILON);
        signals.keyword = dot / (length * self.length);
        signals.coverage = covered / self.total;
        signals.substance = (length + 0.3).min(3.0).ln();
    }

    /// The share of the query's weight in the terms that pass `has`.
    fn share(&self, has: impl Fn(Term) -> bool) -> f32 {
        self.terms.iter().filter(|term| has(term.term)).fold(0.0, |sum, term| sum + term.weight)
            / self.total
    }
}
