//! Works out a memory's signals for one query. It does no I/O.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::graph::Trail;
use super::index::{Entry, Index, Slot};
use super::query::Query;
use super::rank::{Hit, Lanes, Search};
use super::signals::{Signals, Weights};
use crate::embed::Vector;
use crate::record::{DEFAULT_PRIORITY, Id, Kind, Memory};
use crate::text::passages::sentences;
use crate::text::terms::{Bag, Term, UNSEEN_TEXTS, rarity};
use crate::time::days_since;

const LONG_BYTES: usize = 800;
const SENTENCE_COVERAGE: f32 = 0.6;
const RECENCY_HALF_LIFE_DAYS: f64 = 90.0;

/// Where a candidate is: which of the indexes in reach, and where in it.
pub type Place = (usize, Slot);

pub struct Candidate {
    pub id: Id,
    pub signals: Signals,
    /// Set if an entity that the query names leads to it.
    pub trail: Option<Trail>,
    passage: usize,
}

struct QueryTerm {
    term: Term,
    rarity: f32,
    /// Its weight in the query, times its rarity.
    weight: f32,
}

/// The cosine that a text with this much wording in common typically gets from the model.
pub fn by_wording(keyword: f32, coverage: f32) -> f32 {
    0.12 + 0.55 * keyword + 0.25 * coverage
}

/// Judges memories against one query.
pub struct Scorer<'a> {
    indexes: &'a [&'a Index],
    query: &'a Query,
    vector: Option<&'a Vector>,
    lanes: Lanes,
    kinds: &'a [Kind],
    files: Vec<Bag>,
    /// Sorted by term.
    terms: Vec<QueryTerm>,
    population: usize,
    with_retellings: bool,
    length: f32,
    total: f32,
}

impl<'a> Scorer<'a> {
    pub fn new(
        indexes: &'a [&'a Index],
        query: &'a Query,
        vector: Option<&'a Vector>,
        search: Search<'a>,
    ) -> Self {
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
            kinds: search.kinds,
            files,
            terms: vec![],
            population: indexes.iter().map(|index| index.live()).sum(),
            with_retellings: search.with_conversations,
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

    pub fn term_weights(&self) -> HashMap<Term, f32> {
        self.terms.iter().map(|term| (term.term, term.weight)).collect()
    }

    fn rarity(&self, term: Term) -> f32 {
        rarity(term, self.indexes.iter().map(|index| index.holders(term)).sum(), self.population)
    }

    pub fn place(&self, id: Id) -> Option<Place> {
        self.indexes.iter().enumerate().find_map(|(at, index)| Some((at, index.slot(id)?)))
    }

    pub fn kind_of(&self, id: Id) -> Option<Kind> {
        self.place(id).map(|(at, slot)| self.indexes[at].entry(slot).kind)
    }

    /// The entities that the query calls by name.
    pub fn named_entities(&self) -> Vec<Id> {
        let named = self.indexes.iter().flat_map(|index| {
            index.names.found_in(&self.query.text).into_iter().map(|slot| index.entry(slot))
        });
        named.filter(|entry| entry.kind == Kind::Entity).map(|entry| entry.id).collect()
    }

    pub fn by_keyword(&self, index: &Index, count: usize) -> Vec<Slot> {
        index.by_keyword(
            self.terms.iter().map(|term| (term.term, term.weight * term.rarity)),
            self.kinds,
            count,
        )
    }

    pub fn shortlist(&self, depth: usize) -> HashSet<Place> {
        let mut places = HashSet::default();
        for (at, index) in self.indexes.iter().enumerate().filter(|(_, index)| index.live() > 0) {
            let mut slots = if self.lanes.keyword { self.by_keyword(index, depth) } else { vec![] };
            if self.lanes.graph {
                let next =
                    |&slot: &Slot| index.after(slot).take(2).chain(index.before(slot).take(1));
                let neighbours: Vec<Slot> = slots.iter().take(15).flat_map(next).collect();
                slots.extend(neighbours.into_iter().chain(index.rules_about(self.query.topics)));
            }
            slots.extend(
                self.vector
                    .into_iter()
                    .flat_map(|vector| index.by_meaning(vector, self.kinds, depth)),
            );
            slots.retain(|&slot| self.with_retellings || !index.entry(slot).is_retelling);
            places.extend(slots.into_iter().map(|slot| (at, slot)));
        }
        places
    }

    pub fn score(&self, (at, slot): Place) -> Candidate {
        let (index, query) = (self.indexes[at], self.query);
        let entry = index.entry(slot);
        let mut signals = Signals::default();
        if self.lanes.keyword {
            self.add_keyword_signals(&entry.bag, &mut signals);
        }
        let cosines =
            self.vector.into_iter().flat_map(|q| index.passages(slot).iter().map(|p| p.cosine(q)));
        let nearest = cosines.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let by_wording = by_wording(signals.keyword, signals.coverage);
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
        signals.question = if query.inquires { signals.semantic } else { 0.0 };
        let same_source =
            self.indexes.iter().map(|index| index.count_from(entry.source)).sum::<u32>();
        signals.crowd = (1.0 + same_source as f32 / UNSEEN_TEXTS).ln();
        Candidate {
            id: entry.id,
            signals,
            trail: None,
            passage: nearest.map_or(0, |(passage, _)| passage),
        }
    }

    /// Adds what only the record tells.
    pub fn finish(
        &self,
        candidate: Candidate,
        memory: Memory,
        weights: &Weights,
        now: Timestamp,
    ) -> Hit {
        let Candidate { mut signals, passage, trail, .. } = candidate;
        // A long text that holds most of the query may hold it in one sentence, which the rest drowns.
        let is_question = (2..=12).contains(&self.terms.len());
        if is_question && signals.coverage >= SENTENCE_COVERAGE && memory.text.len() > LONG_BYTES {
            for sentence in sentences(&memory.text) {
                let mut own = signals;
                self.add_keyword_signals(&Bag::of(&memory.text[sentence]), &mut own);
                own.keyword *= own.coverage;
                if own.keyword > signals.keyword {
                    signals = own;
                }
            }
        }
        // Capped, so that a favourite does not win questions that it has little to do with.
        signals.standing = (memory.standing(now) as f32).clamp(-4.0, 1.5);
        signals.recency =
            0.5_f64.powf(days_since(memory.confirmed_at, now) / RECENCY_HALF_LIFE_DAYS) as f32;
        signals.stale = memory.is_stale(now).into();
        signals.priority = f32::from(memory.priority_at(now)) / f32::from(DEFAULT_PRIORITY) - 1.0;
        Hit { score: weights.score(&signals), memory, signals, passage, trail }
    }

    fn add_keyword_signals(&self, bag: &Bag, signals: &mut Signals) {
        let (mut dot, mut covered, mut squares) = (0.0, 0.0, 0.0);
        for &(term, weight) in &bag.weights {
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
