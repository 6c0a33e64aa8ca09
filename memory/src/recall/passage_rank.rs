//! Ranks the passages of exchanges. It does no I/O.
//!
//! A question's words tend to be in the request and around the answer, and not in the answer
//! itself. So a passage is judged with its turn and its neighbours.

use std::ops::Range;

use foldhash::HashMap;
use jiff::Timestamp;

use super::index::{Best, best};
use super::query::Query;
use super::turn_index::{TurnEntry, TurnIndex};
use crate::embed::Vector;
use crate::fitted::{Fitted, signals};
use crate::kinds::turn::Speaker;
use crate::record::Id;
use crate::text::terms::{Term, rarity};

const BY_KEYWORD: usize = 50;
const BY_MEANING: usize = 25;
/// Signs are coarse, so this many are compared exactly.
const SHORTLIST: usize = 300;
/// How many passages on each side make up the surroundings.
const WINDOW: usize = 6;

signals! {
    PassageSignals {
        /// The tf-idf cosine of query and passage.
        keyword,
        /// The share of the query's weight that the passage holds.
        coverage,
        /// The same for the start of its turn, which is the request.
        request,
        /// The same for the two together.
        with_request,
        /// The same for its whole turn.
        turn,
        /// How much more of it the passages next to it hold.
        neighbours,
        /// The cosine of query and passage.
        semantic,
        /// The best match among the passages around it.
        best_around,
        /// Their mean match.
        mean_around,
        /// How much it reads like a cause or a reason.
        concludes,
        /// The logarithm of how far into its message it is.
        depth,
        /// The logarithm of its length.
        length,
        /// Who said it, unless that was the agent at the end of the turn.
        interim,
        asked,
        plan,
        subagent,
        changes,
    }
}

pub struct Match {
    pub turn: Id,
    /// Which of the turn's passages.
    pub passage: usize,
    pub at: Timestamp,
    pub conversation: Term,
    pub signals: PassageSignals,
    pub score: f32,
}

pub struct Matches {
    /// Best first.
    pub passages: Vec<Match>,
    /// The summed rarity of the query's terms.
    pub weight: f32,
    /// In how many conversations the same was asked before.
    pub asked_before: usize,
}

/// Which of the query's terms a text holds, one bit each.
type Held = u64;

struct Judge<'a> {
    index: &'a TurnIndex,
    vector: Option<&'a Vector>,
    is_foreign: bool,
    weights: Vec<f32>,
    total: f32,
    /// For each passage.
    held: Vec<Held>,
    coverage: Vec<f32>,
}

/// Only turns in `period` are looked at, and in the one that the query names if it has any.
pub fn rank_passages(
    index: &TurnIndex,
    query: &Query,
    vector: Option<&Vector>,
    period: &Range<Timestamp>,
    fitted: &Fitted,
) -> Matches {
    let judge = Judge::new(index, query, vector);
    let named = query.period.as_ref().map(|named| named.range_up_to(query.now));
    let named = named
        .filter(|named| index.turns().iter().any(|turn| turn.is_live && named.contains(&turn.at)));
    let is_wanted = |turn: &TurnEntry| {
        turn.is_live
            && period.contains(&turn.at)
            && named.as_ref().is_none_or(|named| named.contains(&turn.at))
    };
    let turns = || index.turns().iter().filter(|turn| is_wanted(turn));
    let mut by_keyword = Best::new(BY_KEYWORD);
    for turn in turns() {
        let coverage = &judge.coverage[turn.passages.start as usize..turn.passages.end as usize];
        for (at, own) in turn.passages.clone().zip(coverage) {
            by_keyword.offer(at, own + coverage[0] / 2.0);
        }
    }
    let mut candidates = by_keyword.into_slots();
    if let Some(vector) = vector.filter(|_| !query.foreign) {
        let near: Vec<u32> = match named {
            Some(_) => turns().flat_map(|turn| turn.passages.clone()).collect(),
            None => {
                index.near(vector, SHORTLIST).filter(|&at| is_wanted(index.turn_of(at))).collect()
            }
        };
        candidates.extend(best(near.into_iter().map(|at| (at, judge.likeness(at))), BY_MEANING));
    }
    candidates.sort_unstable();
    candidates.dedup();
    let (score, mut known) =
        (fitted.passage_ranking.over(PassageSignals::NAMES), HashMap::default());
    let matched = |at: u32| {
        let (turn, signals) =
            (index.turn_of(at), judge.signals(at, &fitted.conclusion, &mut known));
        Match {
            turn: turn.id,
            passage: (at - turn.passages.start) as usize,
            at: turn.at,
            conversation: turn.conversation,
            score: score(signals.values()),
            signals,
        }
    };
    let mut passages: Vec<Match> = candidates.into_iter().map(matched).collect();
    passages.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.at.cmp(&a.at)));
    Matches { passages, weight: judge.total, asked_before: judge.asked_before() }
}

impl<'a> Judge<'a> {
    fn new(index: &'a TurnIndex, query: &Query, vector: Option<&'a Vector>) -> Self {
        let weigh = |&(term, early): &(Term, f32)| {
            let weight = rarity(term, index.holders(term).len(), index.passage_count());
            (term, weight, weight * early)
        };
        let mut terms: Vec<_> = query.bag.weights.iter().map(weigh).collect();
        terms.sort_by(|a, b| b.2.total_cmp(&a.2));
        terms.truncate(Held::BITS as usize);
        let weights: Vec<f32> = terms.iter().map(|(_, weight, _)| *weight).collect();
        let total = weights.iter().sum::<f32>().max(f32::EPSILON);
        let (mut held, mut coverage) =
            (vec![0; index.passage_count()], vec![0.0; index.passage_count()]);
        for (bit, (term, weight, _)) in terms.iter().enumerate() {
            for &at in index.holders(*term) {
                held[at as usize] |= 1 << bit;
                coverage[at as usize] += weight / total;
            }
        }
        Self { index, vector, is_foreign: query.foreign, weights, total, held, coverage }
    }

    fn weights_of(&self, mut held: Held) -> impl Iterator<Item = f32> {
        std::iter::from_fn(move || {
            let weight = self.weights.get(held.trailing_zeros() as usize)?;
            held &= held - 1;
            Some(*weight)
        })
    }

    fn share(&self, held: Held) -> f32 {
        self.weights_of(held).fold(0.0, |sum, weight| sum + weight) / self.total
    }

    fn held_by(&self, passages: impl Iterator<Item = u32>) -> Held {
        passages.fold(0, |all, at| all | self.held[at as usize])
    }

    /// As if each of the passage's other terms were half as rare as the rarest.
    fn keyword(&self, at: u32) -> f32 {
        let squares = |held| self.weights_of(held).map(|weight| weight * weight).sum::<f32>();
        let (held, terms) = (self.held[at as usize], u32::from(self.index.passage(at).terms));
        let own = squares(held) + terms.saturating_sub(held.count_ones()) as f32 / 4.0;
        squares(held) / (own * squares(Held::MAX)).sqrt().max(f32::EPSILON)
    }

    fn semantic(&self, at: u32) -> f32 {
        let by_wording = || super::scorer::by_wording(self.keyword(at), self.coverage[at as usize]);
        match self.vector.zip(self.index.vector(at)).map(|(query, own)| query.cosine(own)) {
            Some(cosine) if self.is_foreign => cosine.min(by_wording() + 0.1),
            Some(cosine) => cosine,
            None => by_wording(),
        }
    }

    fn likeness(&self, at: u32) -> f32 {
        self.semantic(at) + self.coverage[at as usize]
    }

    /// `known` has the likeness of the passages that were looked at before.
    fn signals(
        &self,
        at: u32,
        conclusion: &Vector,
        known: &mut HashMap<u32, f32>,
    ) -> PassageSignals {
        let (passage, turn) = (self.index.passage(at), self.index.turn_of(at));
        let (own, request) = (self.held[at as usize], self.held[turn.passages.start as usize]);
        let [before, after] = self.index.around(at, WINDOW);
        let next_to_it = before.iter().take(2).chain(after.first()).copied();
        let around = before.iter().chain(&after).chain([&at]);
        let around: Vec<f32> =
            around.map(|&one| *known.entry(one).or_insert_with(|| self.likeness(one))).collect();
        let is = |speaker| f32::from(passage.speaker == speaker);
        PassageSignals {
            keyword: self.keyword(at),
            coverage: self.share(own),
            request: self.share(request),
            with_request: self.share(own | request),
            turn: self.share(self.held_by(turn.passages.clone())),
            neighbours: self.share(self.held_by(next_to_it) & !own),
            semantic: self.semantic(at),
            best_around: around.iter().copied().fold(0.0, f32::max),
            mean_around: around.iter().sum::<f32>() / around.len() as f32,
            concludes: self
                .index
                .vector(at)
                .filter(|_| !self.is_foreign)
                .map_or(0.1, |own| own.cosine(conclusion)),
            depth: f32::from(passage.position).ln_1p(),
            length: (f32::from(passage.bytes.max(20)) / 400.0).ln(),
            interim: passage.is_interim.into(),
            asked: is(Speaker::User) + is(Speaker::Prompt),
            plan: is(Speaker::Plan),
            subagent: is(Speaker::Subagent),
            changes: is(Speaker::Changed),
        }
    }

    fn asked_before(&self) -> usize {
        const SAME: f32 = 0.7;
        let asks_it =
            |turn: &&TurnEntry| turn.is_live && self.coverage[turn.passages.start as usize] >= SAME;
        let conversations = self.index.turns().iter().filter(asks_it).map(|turn| turn.conversation);
        conversations.collect::<foldhash::HashSet<_>>().len()
    }
}
