//! Gives a prompt the passages of earlier exchanges that it asks about. Most prompts get none.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;

use super::block::{Block, quoted};
use super::gate::RecallOutcome;
use super::index_cache::ScopeIndex;
use super::passage_rank::{Match, Matches, PassageSignals, rank_passages};
use super::prompt::Prompt;
use super::query::Query;
use super::rank::Hit;
use super::signals::Signals;
use crate::Engine;
use crate::embed::Vector;
use crate::fitted::signals;
use crate::kinds::turn::{Passage, Speaker, passages};
use crate::record::{Id, Memory};
use crate::text::terms::{Term, is_minor, term_of, term_set};
use crate::text::{clip, one_line};

/// What a block with passages may come to, frame and other memories included.
const BLOCK_CHARS: usize = 1740;
const REQUEST_BYTES: usize = 70;
/// How many of the best passages are looked at for a block.
const CONSIDERED: usize = 10;
/// A passage this far behind the best, in log odds, is left out.
const FOLLOWER_GAP: f32 = 4.0;
/// The same if the prompt is a task, and so has no answer that must not be missed.
const TASK_FOLLOWER_GAP: f32 = 1.5;
/// From these log odds of looking back, a prompt may be a question and no task.
const MAY_ASK: f32 = -2.0;
/// The conversation's own passage counts as the answer, unless another is this far ahead.
const OWN_LEAD: f32 = 1.0;
/// Below these log odds of asking about earlier work, a prompt in mid-flow is about the flow.
const MID_FLOW_LOOKS_BACK: f32 = 0.0;
/// Up to these it loses what it falls short, as the conversation most likely has the answer.
const SURELY_LOOKS_BACK: f32 = 3.5;
/// A passage that holds this much of a task of `LONG_TASK` terms is where that was copied from.
const ECHO: f32 = 0.7;
const LONG_TASK: usize = 15;
/// "What did we do yesterday?" needs no word in common. No history has such dates to fit to.
const PERIOD_ODDS: f32 = 6.0;

signals! {
    /// What the gate knows about a prompt and its best passage.
    GateSignals {
        /// The classifier's log odds that the prompt asks about earlier work, from -6 to 4.
        looks_back,
        /// Those odds leave it possible.
        may_ask,
        /// How much of the prompt the passage holds, with its request.
        coverage,
        /// The same for its whole turn.
        turn,
        /// The best match around it.
        best_around,
        /// The logarithm of the weight of the terms in common. One rare word can be chance.
        evidence,
        /// The logarithm of the conversations in which the same was asked.
        routine,
    }
}

/// How a prompt's earlier work was judged.
#[derive(Clone, Debug, Serialize)]
pub struct EarlierWork {
    pub gate: GateSignals,
    /// At 0 the gate opens.
    pub odds: f32,
    /// Best first.
    pub passages: Vec<Ranked>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Ranked {
    pub id: Id,
    pub text: String,
    pub score: f32,
    pub signals: PassageSignals,
}

/// What became of each of the best turns.
type Fates = Vec<(Hit, RecallOutcome)>;

/// A passage that may be shown.
pub(super) struct Found {
    pub hit: Hit,
    passage: Passage,
    signals: PassageSignals,
    is_outdated: bool,
}

impl Found {
    fn text(&self) -> &str {
        &self.hit.memory.text[self.passage.range.clone()]
    }
}

impl Engine {
    pub(super) fn matching_passages(
        &self,
        scope_indexes: &[Arc<ScopeIndex>],
        query: &Query,
        vector: Option<&Vector>,
        period: &Range<Timestamp>,
    ) -> Option<Matches> {
        let indexes = scope_indexes.iter().map(|scope_index| scope_index.turns.read());
        let ranked = indexes
            .filter(|index| index.passage_count() > 0)
            .map(|index| rank_passages(&index, query, vector, period, &self.fitted()));
        let mut all = ranked.reduce(|mut all, more| {
            all.passages.extend(more.passages);
            all
        })?;
        all.passages.sort_by(|a, b| b.score.total_cmp(&a.score));
        Some(all)
    }

    /// Reads matches from the store. One that says what was corrected since is left out, unless
    /// the query asks about that very thing.
    pub(super) fn read_passages<'a>(
        &self,
        scope_indexes: &[Arc<ScopeIndex>],
        query: &Query,
        matches: impl Iterator<Item = &'a Match>,
    ) -> Result<Vec<Found>> {
        let (mut found, now) = (Vec::<Found>::new(), self.now());
        for one in matches {
            let known = found
                .iter()
                .map(|known| &known.hit.memory)
                .find(|memory| memory.id == one.turn)
                .cloned();
            let memory = known
                .map_or_else(|| self.read(|store| store.get(one.turn)), |known| Ok(Some(known)))?;
            let Some(memory) = memory.filter(|memory| memory.is_live(now)) else { continue };
            let Some(passage) = passages(&memory.text).into_iter().nth(one.passage) else {
                continue;
            };
            let text = &memory.text[passage.range.clone()];
            let is_asked_for = |value: &HashSet<Term>| {
                !value.is_empty() && value.iter().all(|&term| query.bag.has(term))
            };
            let wrong = scope_indexes.iter().find_map(|scope_index| {
                scope_index.outdated.read().wrong_in(text, memory.at).map(is_asked_for)
            });
            if wrong != Some(false) {
                let PassageSignals { keyword, coverage, semantic, neighbours, .. } = one.signals;
                let signals =
                    Signals { keyword, coverage, semantic, neighbours, ..Signals::default() };
                let hit =
                    Hit { memory, score: one.score, signals, passage: one.passage, trail: None };
                found.push(Found {
                    hit,
                    passage,
                    signals: one.signals,
                    is_outdated: wrong.is_some(),
                });
            }
        }
        Ok(found)
    }

    /// Adds the passages that a prompt asks about, and tells what became of the best ones.
    pub(super) fn recall_earlier_work(
        &self,
        prompt: &Prompt,
        query: &Query,
        scope_indexes: &[Arc<ScopeIndex>],
        vector: Option<&Vector>,
        block: &mut Block,
    ) -> Result<Option<(EarlierWork, Fates)>> {
        let looks_back = self.read_sentence(query.text.trim(), vector).looks_back;
        if prompt.previous.is_some() && looks_back < MID_FLOW_LOOKS_BACK {
            return Ok(None);
        }
        let any_time = Timestamp::MIN..Timestamp::MAX;
        let Some(matches) = self.matching_passages(scope_indexes, query, vector, &any_time) else {
            return Ok(None);
        };
        let is_own = |one: &&Match| {
            prompt
                .conversation
                .is_some_and(|(id, since)| one.conversation == term_of(id) && one.at >= since)
        };
        let may_ask = looks_back > MAY_ASK;
        // A task gains nothing from earlier requests, or from its own words.
        let is_long = query.bag.weights.len() >= LONG_TASK;
        let is_new = |Match { signals, .. }: &&Match| {
            may_ask || signals.asked == 0.0 && !(is_long && signals.coverage >= ECHO)
        };
        let (own, earlier): (Vec<&Match>, Vec<&Match>) =
            matches.passages.iter().filter(is_new).partition(is_own);
        let Some(first) = earlier.first() else { return Ok(None) };
        let gate = GateSignals {
            looks_back: looks_back.clamp(-6.0, 4.0),
            may_ask: may_ask.into(),
            coverage: first.signals.with_request,
            turn: first.signals.turn,
            best_around: first.signals.best_around,
            evidence: (first.signals.with_request * matches.weight).ln_1p(),
            routine: (matches.asked_before as f32).ln_1p(),
        };
        let odds = self.fitted().passage_gate.over(GateSignals::NAMES)(gate.values());
        let is_of_the_period = looks_back > 0.0
            && query.period.as_ref().is_some_and(|period| period.contains(first.at));
        let odds = odds + if is_of_the_period { PERIOD_ODDS } else { 0.0 };
        let doubt = prompt.previous.map_or(0.0, |_| (SURELY_LOOKS_BACK - looks_back).max(0.0));
        let odds = odds - doubt;
        let refusal = match own.first() {
            _ if odds < 0.0 => Some(RecallOutcome::BelowGate),
            Some(own) if own.score + OWN_LEAD > first.score => {
                Some(RecallOutcome::AlreadyInContext)
            }
            _ => None,
        };
        let depth = match refusal {
            _ if prompt.explains => usize::MAX,
            Some(_) => 1,
            None => CONSIDERED,
        };
        let found =
            self.read_passages(scope_indexes, query, earlier.iter().copied().take(depth))?;
        let ranked = |one: &Found| Ranked {
            id: one.hit.memory.id,
            text: one.text().to_owned(),
            score: one.hit.score,
            signals: one.signals,
        };
        let work = EarlierWork {
            gate,
            odds,
            passages: found.iter().filter(|_| prompt.explains).map(ranked).collect(),
        };
        let least = first.score - if may_ask { FOLLOWER_GAP } else { TASK_FOLLOWER_GAP };
        let shown = if refusal.is_none() { add_passages(&found, least, block) } else { Vec::new() };
        let mut fates = Fates::new();
        for Found { hit, .. } in found.into_iter().take(CONSIDERED) {
            let fate = shown.iter().find(|(id, _)| *id == hit.memory.id).map(|(_, fate)| *fate);
            if fates.iter().all(|(known, _)| known.memory.id != hit.memory.id)
                && (fate.is_some() || fates.is_empty())
            {
                fates.push((hit, fate.or(refusal).unwrap_or(RecallOutcome::BehindBetter)));
            }
        }
        Ok(Some((work, fates)))
    }
}

/// Takes the best passages that fit, and gives each turn one line.
fn add_passages(found: &[Found], least_score: f32, block: &mut Block) -> Vec<(Id, RecallOutcome)> {
    let mut turns: Vec<Vec<&Found>> = Vec::new();
    let is_usable =
        |one: &&Found| one.hit.score >= least_score && !one.hit.memory.confidence.is_disputed();
    for one in found.iter().take(CONSIDERED).filter(is_usable) {
        let terms = term_set(one.text());
        let says_the_same = |other: &&Found| {
            let theirs = term_set(other.text());
            10 * terms.intersection(&theirs).count() >= 7 * terms.len().max(theirs.len())
        };
        // A short request is quoted with any passage of its turn.
        let is_request = one.hit.passage == 0
            && one.passage.speaker <= Speaker::Prompt
            && one.text().len() <= 2 * REQUEST_BYTES;
        if is_request && found.len() > 1 || turns.iter().flatten().any(says_the_same) {
            continue;
        }
        let mut with_it = turns.clone();
        match with_it.iter_mut().find(|turn| turn[0].hit.memory.id == one.hit.memory.id) {
            Some(turn) => turn.push(one),
            None => with_it.push(vec![one]),
        }
        let lines: Vec<_> =
            with_it.iter().map(|turn| (&turn[0].hit.memory, retold(turn))).collect();
        if block.would_fit(&lines, BLOCK_CHARS) {
            turns = with_it;
        }
    }
    let add = |turn: &Vec<&Found>| {
        (turn[0].hit.memory.id, block.add_quoted(&turn[0].hit.memory, &retold(turn)))
    };
    turns.iter().map(add).collect()
}

/// Passages of one turn, in their order, after what was asked if that tells what they are about.
fn retold(found: &[&Found]) -> String {
    let mut found = found.to_vec();
    found.sort_by_key(|one| one.hit.passage);
    let (mut line, mut last) = (String::new(), None);
    for one in &found {
        line += match last {
            Some(last) if last + 1 == one.hit.passage && one.passage.position > 0 => " ",
            Some(_) => " … ",
            None if one.passage.position > 0 => "… ",
            None => "",
        };
        if one.passage.speaker != Speaker::Agent
            && last.is_none_or(|last| last + 1 != one.hit.passage || one.passage.position == 0)
        {
            line += &format!("{}: ", one.passage.speaker);
        }
        line.extend(one.text().lines().map(|text| text.trim_start_matches('#').to_owned() + " "));
        last = Some(one.hit.passage);
    }
    let request = request_of(&found[0].hit.memory)
        .filter(|_| found[0].hit.passage > 0 && found[0].signals.request > 0.0);
    let request = request.map(|request| format!("Re {}: ", quoted(&request))).unwrap_or_default();
    let warning = if found.iter().any(|one| one.is_outdated) {
        " (corrected since; this no longer holds)"
    } else {
        ""
    };
    format!("{request}{}{warning}", quoted(&line))
}

fn request_of(turn: &Memory) -> Option<String> {
    let request = turn.text.strip_prefix("User: ")?.split("\n\n").next()?;
    let request = clip(&one_line(request), REQUEST_BYTES);
    (term_set(&request).into_iter().filter(|&term| !is_minor(term)).count() >= 2).then_some(request)
}
