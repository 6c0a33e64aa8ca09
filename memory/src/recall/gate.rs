//! Decides which of the ranked memories are worth the agent's attention. Mostly, none.
//!
//! A memory's odds are the log odds, from a logistic fit, that the prompt is about it.
//! They fall as its source's share of the store grows, because the best of many unrelated
//! texts looks closer than the best of few; that keeps the gate level at any size.

use serde::{Deserialize, Serialize};

use super::query::Query;
use super::rank::Hit;
use super::signals::Signals;
use crate::record::{Kind, Memory, Source};
use crate::text::head;
use crate::text::names::Names;
use crate::text::terms::term_set;

const MAX_MATCHES: usize = 5;
const MAX_FINDINGS: usize = 3;
const MAX_RULES: usize = 3;
/// Once the gate is open, a memory this far below it still gets a line,
const FOLLOWER_ODDS: f32 = -1.0;
/// unless it is this far behind the best in score.
const FOLLOWER_GAP: f32 = 4.0;
/// From here on a long memory is quoted at length, and not just pointed to.
const SURE_ODDS: f32 = 4.5;
/// How much more than a memory a skill has to match before aelf points to it.
const SKILL_ODDS: f32 = 2.0;
/// A standing rule on the prompt's topic needs only this much likeness in meaning.
const RULE_COSINE: f32 = 0.1;

/// What became of a ranked memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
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
    pub odds: f32,
    pub fate: Fate,
}

impl Judgement {
    pub fn is_sure(&self) -> bool {
        self.odds >= SURE_ODDS
    }
}

/// `lead` is how far its similarity stands above the runners-up's.
fn odds(signals: &Signals, lead: f32) -> f32 {
    let likeness = 5.1 * signals.keyword + 0.7 * signals.coverage + 14.0 * signals.semantic;
    let chance = 0.95 * signals.crowd + 2.7 * signals.substance;
    // These were not fitted. A link counts as the similarity that it stands in for.
    let record = signals.standing.min(0.5) + 0.5 * signals.files + 0.5 * signals.priority;
    likeness + 7.4 * lead - chance + 19.0 * signals.links + record - 4.2
}

/// The agent can read the repository itself, so a finding needs more than a memory does. To a
/// question, which the repository is likely to answer somewhere, its size counts for less.
fn allowance(signals: &Signals, query: &Query) -> f32 {
    let forgiven = if query.inquires { (0.95 * signals.crowd).min(2.6) } else { 0.0 };
    forgiven - 0.6
}

/// Why a memory is never injected, however well it matches.
pub fn objection(memory: &Memory) -> Option<Fate> {
    if memory.confidence.is_disputed() && !memory.locked {
        return Some(Fate::Disputed);
    }
    if memory.gap().is_some_and(|gap| gap.resolved) {
        return Some(Fate::NothingToTell);
    }
    let is_noise = memory.kind == Kind::Error
        && memory.source == Source::Tool
        && (!memory.keeps_recurring()
            || memory.error_details().is_some_and(|error| error.has_lesson));
    is_noise.then_some(Fate::ErrorWithoutFix)
}

/// One judgement for each hit. `object` can rule a memory out beforehand.
pub fn judge(
    hits: &[Hit],
    query: &Query,
    object: impl Fn(&Memory) -> Option<Fate>,
) -> Vec<Judgement> {
    // A match that stands clear of the rest is likelier to be meant than one of a cluster.
    let runners_up = (1..4).map(|at| hits.get(at).map_or(0.08, |hit| hit.signals.similarity()));
    let background = runners_up.sum::<f32>() / 3.0;
    let mut admitted: Vec<&Hit> = Vec::new();
    let mut rules = 0;
    let mut judged = Vec::new();
    for hit in hits {
        let lead = (hit.signals.similarity() - background).max(0.0);
        let is_finding = hit.memory.kind == Kind::Finding;
        let odds = odds(&hit.signals, lead)
            + match hit.memory.kind {
                Kind::Finding => allowance(&hit.signals, query),
                // Skills are few, and should not get in for that alone.
                Kind::Skill => 0.95 * hit.signals.crowd - SKILL_ODDS,
                _ => 0.0,
            };
        let room = if is_finding { MAX_FINDINGS } else { MAX_MATCHES };
        let is_near_best =
            admitted.first().is_none_or(|best| best.score - hit.score <= FOLLOWER_GAP);
        let passes = odds >= if admitted.is_empty() { 0.0 } else { FOLLOWER_ODDS };
        let governs =
            hit.signals.rule > 0.0 && hit.signals.semantic >= RULE_COSINE && rules < MAX_RULES;
        let fate = if let Some(objection) = objection(&hit.memory).or_else(|| object(&hit.memory)) {
            objection
        } else if hit.trail.is_none() && is_bare_name(&hit.memory, query) {
            Fate::NothingToTell
        } else if hit.trail.is_some() && odds >= 0.0 {
            // These are few, and take no room from what matches.
            Fate::Injected
        } else if !passes && !governs {
            Fate::BelowGate
        } else if admitted.iter().any(|other| says_the_same(&other.memory.text, &hit.memory.text)) {
            Fate::NearDuplicate
        } else if passes && (is_near_best || hit.signals.links > 0.0) && admitted.len() < room {
            admitted.push(hit);
            Fate::Injected
        } else if governs {
            rules += 1;
            Fate::Injected
        } else {
            Fate::BehindBetter
        };
        judged.push(Judgement { odds, fate });
    }
    judged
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
