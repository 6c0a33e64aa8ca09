//! Decides which of the ranked memories are worth the agent's attention. Mostly, none.
//!
//! A memory's odds are the log odds, from a logistic fit, that the prompt is about it.
//! They fall as its source's share of the store grows, because the best of many unrelated
//! texts looks closer than the best of few; that keeps the gate level at any size.

use serde::{Deserialize, Serialize};

use super::query::Query;
use super::rank::Hit;
use super::signals::Signals;
use crate::fitted::{Linear, signals};
use crate::pattern;
use crate::record::{Kind, Memory, Source};
use crate::text::head;
use crate::text::names::Names;
use crate::text::terms::{term_of, term_set};

const MAX_MATCHES: usize = 5;
const MAX_FINDINGS: usize = 3;
const MAX_RULES: usize = 3;
/// Once the gate is open, a memory this far below it still gets a line,
const FOLLOWER_ODDS: f32 = -1.0;
/// unless it is this far behind the best in score.
const FOLLOWER_GAP: f32 = 4.0;
/// From here on a long memory is quoted at length, and not just pointed to.
const SURE_ODDS: f32 = 4.5;
/// The crowd of some 350 memories. A skill has to match as well as one of those does, and so does
/// anything if the prompt `is_about_the_work` at hand: a plan, or a prompt in mid-flow.
const LEAST_CROWD: f32 = 2.1;
/// A standing rule on the prompt's topic needs only this much likeness in meaning.
const RULE_COSINE: f32 = 0.1;

/// What became of a ranked memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecallOutcome {
    Injected,
    BelowGate,
    BehindBetter,
    NearDuplicate,
    AlreadyInContext,
    Disputed,
    ContradictedByPrompt,
    ErrorWithoutFix,
    /// A bare name, a closed gap or the like.
    NothingToTell,
    OverBudget,
    /// A search result, which no gate judges.
    Listed,
}

pub struct Judgement {
    pub signals: GateSignals,
    pub odds: f32,
    pub fate: RecallOutcome,
}

impl Judgement {
    pub fn is_sure(&self) -> bool {
        self.odds >= SURE_ODDS
    }
}

signals! {
    /// What the gate knows about a memory. Those that are not explained are as in [`Signals`].
    GateSignals {
        keyword,
        coverage,
        semantic,
        substance,
        crowd,
        /// How far its similarity stands above the runners-up's.
        lead,
        /// The prompt is a question that stands by itself.
        question,
        /// `semantic` and `crowd`, if it is.
        question_semantic,
        question_crowd,
        /// It is the scanner's. The agent can read the repository itself.
        finding,
        /// `finding`, if the prompt is a question, which the repository is likely to answer.
        question_finding,
    }
}

impl GateSignals {
    fn of(hit: &Hit, query: &Query, background: f32, is_about_the_work: bool) -> Self {
        let Signals { keyword, coverage, semantic, substance, crowd, .. } = hit.signals;
        let (question, finding) =
            (f32::from(query.inquires), f32::from(hit.memory.kind == Kind::Finding));
        let is_doubtful = is_about_the_work || hit.memory.kind == Kind::Skill;
        let crowd = if is_doubtful { crowd.max(LEAST_CROWD) } else { crowd };
        Self {
            keyword,
            coverage,
            semantic,
            substance,
            crowd,
            lead: (hit.signals.similarity() - background).max(0.0),
            question,
            question_semantic: question * semantic,
            question_crowd: question * crowd,
            finding,
            question_finding: question * finding,
        }
    }
}

/// What no data is at hand to fit. A link counts as the similarity that it stands in for.
fn record_odds(signals: &Signals) -> f32 {
    19.0 * signals.links + signals.standing.min(0.5) + 0.5 * signals.files + 0.5 * signals.priority
}

/// Why a memory is never injected, however well it matches.
pub fn objection(memory: &Memory) -> Option<RecallOutcome> {
    if memory.confidence.is_disputed() && !memory.locked {
        return Some(RecallOutcome::Disputed);
    }
    if memory.gap().is_some_and(|gap| gap.resolved) {
        return Some(RecallOutcome::NothingToTell);
    }
    // An earlier version's dream made lessons that only said that an error keeps coming.
    let is_old_lesson = memory.kind == Kind::Learning
        && memory.source == Source::Inferred
        && memory.key.as_ref().is_some_and(|key| key.starts_with("lesson:"));
    let is_noise = memory.kind == Kind::Error && memory.source == Source::Tool
        || memory.pitfall().is_some_and(|pitfall| !pitfall.has_remedy())
        || is_old_lesson;
    is_noise.then_some(RecallOutcome::ErrorWithoutFix)
}

/// One judgement for each hit. `object` can rule a memory out beforehand.
pub fn judge(
    hits: &[Hit],
    query: &Query,
    is_about_the_work: bool,
    weights: &Linear,
    object: impl Fn(&Memory) -> Option<RecallOutcome>,
) -> Vec<Judgement> {
    // A match that stands clear of the rest is likelier to be meant than one of a cluster.
    let runners_up = (1..4).map(|at| hits.get(at).map_or(0.08, |hit| hit.signals.similarity()));
    let background = runners_up.sum::<f32>() / 3.0;
    let mut admitted: Vec<&Hit> = Vec::new();
    let (mut rules, fitted_odds) = (0, weights.over(GateSignals::NAMES));
    let mut judged = Vec::new();
    for hit in hits {
        let (signals, is_finding) = (
            GateSignals::of(hit, query, background, is_about_the_work),
            hit.memory.kind == Kind::Finding,
        );
        let odds = fitted_odds(signals.values()) + record_odds(&hit.signals);
        let room = if is_finding && !query.inquires { MAX_FINDINGS } else { MAX_MATCHES };
        let is_near_best =
            admitted.first().is_none_or(|best| best.score - hit.score <= FOLLOWER_GAP);
        // A question has its gate wide already, for what answers it in other words.
        let is_follower = !admitted.is_empty() && (is_finding || !query.inquires);
        let passes = odds >= if is_follower { FOLLOWER_ODDS } else { admitted.len().min(1) as f32 };
        let governs =
            hit.signals.rule > 0.0 && hit.signals.semantic >= RULE_COSINE && rules < MAX_RULES;
        let fate = if let Some(objection) = objection(&hit.memory).or_else(|| object(&hit.memory)) {
            objection
        } else if hit.trail.is_none() && is_bare_name(&hit.memory, query) {
            RecallOutcome::NothingToTell
        } else if is_about_another_error(hit, query) {
            RecallOutcome::BelowGate
        } else if hit.trail.is_some() && odds >= 0.0 {
            // These are few, and take no room from what matches.
            RecallOutcome::Injected
        } else if !passes && !governs {
            RecallOutcome::BelowGate
        } else if admitted.iter().any(|other| says_the_same(&other.memory.text, &hit.memory.text)) {
            RecallOutcome::NearDuplicate
        } else if passes && (is_near_best || hit.signals.links > 0.0) && admitted.len() < room {
            admitted.push(hit);
            RecallOutcome::Injected
        } else if governs {
            rules += 1;
            RecallOutcome::Injected
        } else {
            RecallOutcome::BehindBetter
        };
        judged.push(Judgement { signals, odds, fate });
    }
    judged
}

/// A fix comes with its failure. A prompt gets it only by quoting the error, or by asking about it.
fn is_about_another_error(hit: &Hit, query: &Query) -> bool {
    pattern!(FAILURE = r"(?i)error|fail|fix|broke|crash|exception|panic");
    hit.memory.error_words().is_some_and(|telling| {
        let quoted = telling.iter().filter(|word| query.bag.has(term_of(word))).count();
        let quotes_it = quoted >= 2 && 3 * quoted >= 2 * telling.len();
        let asks_about_it = quoted >= telling.len().clamp(1, 2)
            && (query.inquires || telling.len() == 1)
            && FAILURE.is_match(&query.text);
        !quotes_it && !asks_about_it
    })
}

/// An entity with no summary says nothing. A definition with no comment says only where it is,
/// which helps a question, and an order that calls it by name.
fn is_bare_name(memory: &Memory, query: &Query) -> bool {
    if let Some(entity) = memory.entity() {
        return entity.summary.is_empty();
    }
    if !memory.is_definition() || memory.text.contains(": ") || query.inquires {
        return false;
    }
    let mut names = Names::default();
    memory.names().iter().for_each(|name| names.insert(name, ()));
    names.found_in(&query.text).is_empty()
}

/// Nearly all words in common, and all numbers and negations.
fn says_the_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| head(text, 600));
    let (terms_a, terms_b) = (term_set(a), term_set(b));
    let shared = terms_a.intersection(&terms_b).count();
    5 * shared >= 4 * terms_a.union(&terms_b).count()
        && crate::text::claim::have_same_particulars(a, b)
}
