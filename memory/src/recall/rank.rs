//! Gathers candidates from every lane and orders them by one weighted sum.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use foldhash::HashMap;
use jiff::Timestamp;

use super::graph::{self, Trail};
use super::index::Index;
use super::index_cache::ScopeIndex;
use super::query::Query;
use super::scorer::{Candidate, Scorer};
use super::signals::{Signals, Weights};
use crate::Engine;
use crate::embed::{ModelState, Urgency, Vector};
use crate::record::{Id, Kind, Memory, Scope, Source};
use crate::text::terms::{Bag, Term};

/// Each lane offers this many candidates more than were asked for.
const LANE_DEPTH: usize = 50;
/// The lanes know no dates, so they offer this many to a search in a period.
const DATED_DEPTH: usize = 2000;
/// This many more than were asked for are read from the store, as their record may lift them.
const RESERVE: usize = 12;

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
    /// Empty for any.
    pub kinds: &'a [Kind],
    /// Whether exchanges and conversations' snapshots are ranked too.
    pub with_conversations: bool,
    /// Only what was stated from the first time up to the second.
    pub period: (Timestamp, Timestamp),
    /// The names of the files being worked on.
    pub files: &'a [String],
    /// How long to wait for the model and the indexes to load before making do.
    pub timeout: Duration,
}

impl<'a> Search<'a> {
    pub fn new(text: &'a str, reach: &'a [Scope], limit: usize) -> Self {
        Self {
            text,
            reach,
            lanes: Lanes::ALL,
            limit,
            kinds: &[],
            with_conversations: true,
            period: (Timestamp::MIN, Timestamp::MAX),
            files: &[],
            timeout: crate::LOAD_TIMEOUT,
        }
    }
}

pub struct Hit {
    pub memory: Memory,
    pub score: f32,
    pub signals: Signals,
    /// Which of its passages is nearest in meaning.
    pub(super) passage: usize,
    pub(super) trail: Option<Trail>,
}

impl Hit {
    /// The passage that matched, if it is an exchange.
    pub fn passage(&self) -> Option<&str> {
        self.memory.turn()?;
        Some(&self.memory.text[self.memory.passages().into_iter().nth(self.passage)?])
    }
}

pub struct Ranking {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Whether the vector lane took part.
    pub semantic: bool,
    /// How much each term of the query weighs.
    pub(super) terms: HashMap<Term, f32>,
    pub(super) scope_indexes: Vec<Arc<ScopeIndex>>,
    pub(super) vector: Option<Vector>,
}

impl Engine {
    pub fn search(&self, search: Search) -> Result<Ranking> {
        self.rank(&Query::of(search.text, self.now()), search)
    }

    pub(super) fn rank(&self, query: &Query, search: Search) -> Result<Ranking> {
        let (now, deadline) = (self.now(), Instant::now() + search.timeout);
        let scope_indexes = self.indexes_for(search.reach, deadline, query)?;
        let vector = self.query_vector(query, search.lanes, deadline)?;
        let (weights, period) = (*self.weights.read(), search.period.0..search.period.1);
        // Callers name scopes in any order, so with one index in hand none may queue behind a writer.
        let guards: Vec<_> =
            scope_indexes.iter().map(|scope_index| scope_index.index.read_recursive()).collect();
        let indexes: Vec<&Index> = guards.iter().map(|guard| &**guard).collect();
        let scorer = Scorer::new(&indexes, query, vector.as_ref(), search);
        let places = scorer.shortlist(
            if search.period.0 > Timestamp::MIN || search.period.1 < Timestamp::MAX {
                DATED_DEPTH
            } else {
                search.limit + LANE_DEPTH
            },
        );
        let mut candidates: Vec<Candidate> =
            places.into_iter().map(|at| scorer.score(at)).collect();
        sort(&mut candidates, &weights);
        let mut hits = self.read(|store| {
            if search.lanes.graph {
                graph::lift(store, &scorer, &mut candidates)?;
                sort(&mut candidates, &weights);
            }
            let is_wanted = |memory: &Memory| {
                memory.is_live(now)
                    && period.contains(&memory.at)
                    && (search.kinds.is_empty() || search.kinds.contains(&memory.kind))
            };
            let mut hits = Vec::new();
            for candidate in candidates {
                if let Some(memory) = store.get(candidate.id)?.filter(is_wanted) {
                    hits.push(scorer.finish(candidate, memory, &weights, now));
                }
                if hits.len() >= search.limit + RESERVE {
                    break;
                }
            }
            Ok(hits)
        })?;
        let terms = scorer.term_weights();
        drop(guards);
        if search.with_conversations
            && (search.kinds.is_empty() || search.kinds.contains(&Kind::Exchange))
        {
            hits.extend(self.exchange_hits(
                &scope_indexes,
                query,
                vector.as_ref(),
                search,
                &weights,
            )?);
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.memory.at.cmp(&a.memory.at)));
        hits.truncate(search.limit);
        Ok(Ranking { hits, semantic: vector.is_some(), terms, scope_indexes, vector })
    }

    /// Each matching exchange with its best passage. The first is scored as a memory would be,
    /// and the others keep their distance from it.
    fn exchange_hits(
        &self,
        scope_indexes: &[Arc<ScopeIndex>],
        query: &Query,
        vector: Option<&Vector>,
        search: Search,
        weights: &Weights,
    ) -> Result<Vec<Hit>> {
        let Some(matches) = self.matching_passages(
            scope_indexes,
            query,
            vector,
            &(search.period.0..search.period.1),
        ) else {
            return Ok(Vec::new());
        };
        let mut turns = foldhash::HashSet::default();
        let best = matches.passages.iter().filter(|one| turns.insert(one.turn)).take(search.limit);
        let mut hits: Vec<Hit> = self
            .read_passages(scope_indexes, query, best)?
            .into_iter()
            .map(|found| found.hit)
            .collect();
        let offset = hits.first().map_or(0.0, |first| weights.score(&first.signals) - first.score);
        hits.iter_mut().for_each(|hit| hit.score += offset);
        Ok(hits)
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
        for scope_index in self.indexes_for(reach, Instant::now() + crate::LOAD_TIMEOUT, &query)? {
            let index = scope_index.index.read();
            let indexes = [&*index];
            let scorer = Scorer::new(&indexes, &query, None, Search::new(text, reach, count));
            found.extend(
                scorer.by_keyword(&index, count).into_iter().map(|slot| index.entry(slot).id),
            );
        }
        Ok(found)
    }

    /// The memories of a scope, other than the scanner's, that hold all the terms of any of `names`.
    pub fn mentioning(&self, scope: &Scope, names: &[&str]) -> Result<Vec<Id>> {
        let scope_index =
            self.index_cache.get(scope, Instant::now() + crate::LOAD_TIMEOUT, Vec::new)?;
        let mut found = BTreeSet::new();
        for bag in names.iter().map(|name| Bag::of(name)) {
            found.extend(
                scope_index
                    .index
                    .read()
                    .holding(&bag)
                    .filter(|entry| entry.source != Source::Repository)
                    .map(|entry| entry.id),
            );
        }
        Ok(found.into_iter().collect())
    }

    /// The entities and pieces of code in `reach` that each of `texts` calls by name. The texts
    /// are not asked for if nothing there has a name.
    pub(crate) fn named_in<T>(
        &self,
        reach: &[Scope],
        texts: impl Iterator<Item = Result<(T, String)>>,
    ) -> Result<Vec<(T, Vec<Id>)>> {
        let mut scope_indexes = self.indexes_for(
            reach,
            Instant::now() + crate::LOAD_TIMEOUT,
            &Query::of("", self.now()),
        )?;
        scope_indexes.retain(|scope_index| !scope_index.index.read().names.is_empty());
        let named = |(owner, text): (T, String)| {
            let mut found = Vec::new();
            for index in scope_indexes.iter().map(|scope_index| scope_index.index.read()) {
                found.extend(
                    index.names.found_in(&text).into_iter().map(|slot| index.entry(slot).id),
                );
            }
            (owner, found)
        };
        if scope_indexes.is_empty() {
            Ok(Vec::new())
        } else {
            texts.map(|text| text.map(named)).collect()
        }
    }

    /// The few memories of its own scope that are most like this one, with how alike they are.
    pub(crate) fn lookalikes(&self, memory: &Memory, thorough: bool) -> Result<Vec<(Id, f32)>> {
        let scope_index =
            self.index_cache.get(&memory.scope, Instant::now() + crate::LOAD_TIMEOUT, Vec::new)?;
        let index = scope_index.index.read();
        Ok(index.slot(memory.id).map(|slot| index.lookalikes(slot, thorough)).unwrap_or_default())
    }

    /// Starts loading the indexes of `reach`, and waits at most `timeout` for them.
    pub fn warm_up(&self, reach: &[Scope], timeout: Duration) -> Result<()> {
        self.indexes_now(reach, Instant::now() + timeout).map(drop)
    }

    /// The indexes of `reach`, of which those that are not loaded by `deadline` are empty.
    pub(crate) fn indexes_now(
        &self,
        reach: &[Scope],
        deadline: Instant,
    ) -> Result<Vec<Arc<ScopeIndex>>> {
        self.indexes_for(reach, deadline, &Query::of("", self.now()))
    }

    fn indexes_for(
        &self,
        reach: &[Scope],
        deadline: Instant,
        query: &Query,
    ) -> Result<Vec<Arc<ScopeIndex>>> {
        reach
            .iter()
            .map(|scope| self.index_cache.get(scope, deadline, || query.longest_words()))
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

impl Signals {
    /// How alike query and memory are, from 0 to 1, by both lanes that read them.
    pub(super) fn similarity(&self) -> f32 {
        (self.keyword + self.semantic) / 2.0
    }
}
