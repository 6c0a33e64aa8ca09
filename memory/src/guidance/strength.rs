//! Works out how likely each thing that was said is to last, and folds those that say the same.
//! It does no I/O.

use foldhash::{HashMap, HashSet};

use super::Item;
use crate::capture::classifier::{Reading, Sort};
use crate::embed::Vector;
use crate::fitted::{Linear, signals};
use crate::kinds::heard::Way;
use crate::record::{Memory, Status};
use crate::text::claim::is_negated;
use crate::text::terms::{Term, is_foreign, is_minor, rarity, term_of, term_set};

/// From this likeness on, two remarks are on one subject,
const RELATED: f32 = 0.3;
/// from this on they may say the same,
const NEAR: f32 = 0.45;
/// from this on they are one item,
const FOLDED: f32 = 0.52;
/// and from this on they are the same in other spelling.
const SAME: f32 = 0.8;
/// How much weaker than its item's strongest the clearest wording may be.
const WORDING_GAP: f32 = 1.0;
/// What the agent's own `Remember:` line adds. No history has one, so this is not fitted.
const SUMMARY_ODDS: f32 = 3.0;
/// What a remark loses if it surely needs its context or is for now. Labels of what lasts do
/// not tell whether it can be read alone, so this is not fitted either.
const MOMENTARY_ODDS: f32 = 2.0;
/// Below these odds, a remark that names no subject gains nothing from being repeated.
const GO_AHEAD_WORDING: f32 = -2.5;
/// The odds that stand for any wording that is not English. The classifier's own only mislead.
const FOREIGN_WORDING: f32 = -3.0;
/// What a step of priority adds.
const PRIORITY_ODDS: f32 = 1.0;

signals! {
    StrengthSignals {
        /// The classifier's log odds that it lasts.
        wording,
        /// The mean of those odds over it and what is related to it in other conversations.
        related,
        /// The logarithm of the other conversations in which something near it was said.
        near,
        /// The same, for nearly the same words.
        same,
        /// The logarithm of how many conversations lie between the first and the last of those.
        /// What comes twice in a row may be one task.
        spread,
        /// `near`, as far as its wording and its relations' is of the sort that lasts.
        habit,
        /// The probability that it states a rule.
        rule,
        /// The probability that it needs its context, is for now or is only supposed.
        momentary,
        /// The logarithm of how many sentences its message had.
        company,
        /// That times `near`. A long message counts less against what is repeated.
        company_near,
        /// It has at most one word that names a subject.
        thin,
        /// It is not English, so its wording tells nothing.
        foreign,
        /// `near` and `same`, if it is not English.
        foreign_near,
        foreign_same,
        /// It came with a refusal or an interruption.
        objection,
        /// It answered a question of the agent's.
        answer,
        /// `near`, if it did.
        answer_near,
    }
}

pub struct Said {
    memory: Memory,
    /// `None` if it is not English, which the model cannot tell apart.
    vector: Option<Vector>,
    reading: Reading,
    is_explicit: bool,
    is_foreign: bool,
    terms: HashSet<Term>,
    /// If it is an answer, the terms of that alone, with its first word.
    answer: Option<HashSet<Term>>,
    conversations: Vec<u32>,
}

impl Said {
    pub fn new(
        memory: Memory,
        vector: Option<Vector>,
        mut reading: Reading,
        is_explicit: bool,
    ) -> Self {
        let heard = memory.heard.as_ref();
        let mut conversations = heard.map(|heard| heard.conversations.clone()).unwrap_or_default();
        if conversations.is_empty() {
            conversations.push(term_of(memory.conversation.as_deref().unwrap_or_default()));
        }
        // "Yes" is the same answer only to the same question.
        let question =
            heard.filter(|heard| heard.way.is_answer()).and_then(|heard| heard.context.as_deref());
        let text = format!("{} {}", question.unwrap_or_default(), memory.text);
        let (terms, is_foreign) = (term_set(&text), is_foreign(&text));
        let first_word =
            memory.text.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let answer = question.map(|_| {
            term_set(&memory.text)
                .into_iter()
                .chain([term_of(&first_word.to_lowercase())])
                .collect()
        });
        if is_foreign {
            reading.lasting = FOREIGN_WORDING;
        }
        let vector = vector.filter(|_| !is_foreign && question.is_none());
        Self { memory, vector, reading, is_explicit, is_foreign, terms, answer, conversations }
    }

    fn is_dismissed(&self) -> bool {
        self.memory.status != Status::Live || self.memory.confidence.is_disputed()
    }
}

pub struct Ranked {
    signals: StrengthSignals,
    strength: f32,
    conversations: usize,
    /// The others that it would be folded with.
    alike: Vec<usize>,
}

impl Ranked {
    pub fn item(&self, said: &Said, alike: Vec<crate::Id>) -> Item {
        let Self { signals, strength, conversations, .. } = *self;
        Item {
            id: said.memory.id,
            alike,
            is_explicit: said.is_explicit,
            strength,
            conversations,
            signals,
        }
    }
}

/// One for each of `said`.
pub fn rank(said: &[Said], weights: &Linear) -> Vec<Ranked> {
    let strength = weights.over(StrengthSignals::NAMES);
    let mut by_time: Vec<&Said> = said.iter().collect();
    by_time.sort_by_key(|one| one.memory.at);
    let mut ordinals: HashMap<u32, usize> = HashMap::default();
    for latest in by_time.iter().filter_map(|one| one.conversations.last()) {
        let next = ordinals.len();
        ordinals.entry(*latest).or_insert(next);
    }
    let rank = |(at, related): (usize, Vec<(usize, f32)>)| {
        let own = &said[at];
        let ramp =
            |likeness: f32, from: f32, width: f32| ((likeness - from) / width).clamp(0.0, 1.0);
        let mut nearest: HashMap<u32, f32> =
            own.conversations.iter().map(|&one| (one, 1.0)).collect();
        let (mut odds, mut weight) = (own.reading.lasting, 1.0);
        for &(other, likeness) in
            related.iter().filter(|(other, _)| said[*other].conversations != own.conversations)
        {
            for &conversation in &said[other].conversations {
                let best = nearest.entry(conversation).or_default();
                *best = best.max(likeness);
            }
            odds += ramp(likeness, RELATED, 0.3) * said[other].reading.lasting;
            weight += ramp(likeness, RELATED, 0.3);
        }
        let related_odds = odds / weight;
        // "Go ahead" is said often, and means nothing alone.
        let is_go_ahead =
            own.terms.iter().all(|&term| is_minor(term)) && related_odds < GO_AHEAD_WORDING;
        // Its own conversation is among them, which makes the logarithm start at 0.
        let repeats = |from, width| {
            let count: f32 = nearest.values().map(|&one| ramp(one, from, width)).sum();
            if is_go_ahead { 0.0 } else { count.ln() }
        };
        let (near, same) = (repeats(NEAR, 0.2), repeats(SAME, 0.1));
        let heard = own.memory.heard.clone().unwrap_or_default();
        let company = (heard.company as f32).ln_1p();
        let (foreign, answer) = (f32::from(own.is_foreign), f32::from(heard.way.is_answer()));
        let places = || {
            nearest
                .iter()
                .filter(|(_, likeness)| **likeness >= FOLDED)
                .filter_map(|(one, _)| ordinals.get(one))
        };
        let spread = places().max().zip(places().min()).map_or(0, |(last, first)| last - first);
        let signals = StrengthSignals {
            wording: own.reading.lasting,
            related: related_odds,
            near,
            spread: if is_go_ahead { 0.0 } else { (spread as f32).ln_1p() },
            same,
            habit: near / (1.0 + (-2.0 - related_odds).exp()),
            rule: own.reading.rules(),
            momentary: own.reading.chance(&[Sort::Leaning, Sort::Temporary, Sort::Supposition]),
            company,
            company_near: company * near,
            thin: f32::from(own.terms.iter().filter(|&&term| !is_minor(term)).count() <= 1),
            foreign,
            foreign_near: foreign * near,
            foreign_same: foreign * same,
            objection: matches!(heard.way, Way::Refusal | Way::Interruption).into(),
            answer,
            answer_near: answer * near,
        };
        let priority = f32::from(own.memory.priority) - f32::from(crate::record::DEFAULT_PRIORITY);
        let raised = SUMMARY_ODDS * f32::from(heard.summary.is_some()) + PRIORITY_ODDS * priority;
        Ranked {
            strength: strength(signals.values()) + raised
                - if heard.context.is_none() { MOMENTARY_ODDS * signals.momentary } else { 0.0 },
            signals,
            conversations: nearest.values().filter(|&&likeness| likeness >= FOLDED).count(),
            alike: related
                .iter()
                .filter(|(_, likeness)| *likeness >= FOLDED)
                .map(|(other, _)| *other)
                .collect(),
        }
    };
    relations(said).into_iter().enumerate().map(rank).collect()
}

/// For each, the others that are related to it, with their likeness from 0 to 1.
fn relations(said: &[Said]) -> Vec<Vec<(usize, f32)>> {
    let mut holders: HashMap<Term, Vec<usize>> = HashMap::default();
    for (at, one) in said.iter().enumerate() {
        one.terms.iter().for_each(|&term| holders.entry(term).or_default().push(at));
    }
    let square = |term: &Term| rarity(*term, holders[term].len(), said.len()).powi(2);
    let length = |one: &Said| one.terms.iter().map(square).sum::<f32>().sqrt().max(f32::EPSILON);
    let lengths: Vec<f32> = said.iter().map(length).collect();
    let signs: Vec<_> = said.iter().map(|one| one.vector.as_ref().map(Vector::signs)).collect();
    let mut related = vec![Vec::new(); said.len()];
    for (at, own) in said.iter().enumerate() {
        let mut shared = vec![0.0; at];
        for term in &own.terms {
            let weight = square(term);
            holders[term]
                .iter()
                .take_while(|&&other| other < at)
                .for_each(|&other| shared[other] += weight);
        }
        for (other, shared) in shared.into_iter().enumerate() {
            let keyword = shared / (lengths[at] * lengths[other]);
            let may_be_near = || signs[at].zip(signs[other]).is_some_and(|(a, b)| a.is_near(&b));
            let likeness = match own.vector.as_ref().zip(said[other].vector.as_ref()) {
                Some((a, b)) if keyword > 0.1 || may_be_near() => {
                    0.65 * a.cosine(b) + 0.35 * keyword
                }
                Some(_) => 0.0,
                None => match own.answer.as_ref().zip(said[other].answer.as_ref()) {
                    // The agent words its question anew each time.
                    Some((a, b)) if !a.is_disjoint(b) => (keyword + 0.25).min(1.0),
                    Some(_) => 0.0,
                    // A few characters in common are chance.
                    None => (keyword
                        + 0.02 * own.terms.len().min(said[other].terms.len()).min(8) as f32)
                        .min(1.0),
                },
            };
            if likeness >= RELATED {
                related[at].push((other, likeness));
                related[other].push((at, likeness));
            }
        }
    }
    related
}

/// The items, in the order in which they deserve a place.
pub fn fold(said: &[Said], ranked: &[Ranked]) -> Vec<Item> {
    let mut order: Vec<usize> = (0..said.len()).collect();
    let precedence = |at: usize| (said[at].is_explicit, said[at].is_dismissed());
    order.sort_by(|&a, &b| {
        let by_priority = said[b].memory.priority.cmp(&said[a].memory.priority);
        precedence(b)
            .cmp(&precedence(a))
            .then(by_priority)
            .then(ranked[b].strength.total_cmp(&ranked[a].strength))
    });
    let (mut is_taken, mut items) = (vec![false; said.len()], Vec::<(bool, Item)>::new());
    let mut item_of: Vec<Option<usize>> = vec![None; said.len()];
    for lead in order {
        if std::mem::replace(&mut is_taken[lead], true) {
            continue;
        }
        // It says the same as an item whose wording is too far from its own, by way of the others.
        let homes = || ranked[lead].alike.iter().filter_map(|&other| item_of[other]);
        let is_evidence = said[lead].memory.is_evidence() && !said[lead].is_dismissed();
        if let Some(home) = homes().find(|&home| {
            is_evidence
                && 2 * homes().filter(|&other| other == home).count() > ranked[lead].alike.len()
        }) {
            items[home].1.alike.push(said[lead].memory.id);
            continue;
        }
        // Similar is not the same, so a statement is never folded into another.
        let folds = |other: &usize| {
            !is_taken[*other] && !said[*other].is_explicit && said[*other].memory.is_evidence()
        };
        let mut members: Vec<usize> = ranked[lead].alike.iter().copied().filter(folds).collect();
        members.iter().for_each(|&member| is_taken[member] = true);
        members.push(lead);
        members.iter().for_each(|&member| item_of[member] = Some(items.len()));
        let shown = wording_of(lead, &members, said, ranked);
        let alike =
            members.iter().filter(|&&member| member != shown).map(|&member| said[member].memory.id);
        let item =
            Item { id: said[shown].memory.id, ..ranked[lead].item(&said[lead], alike.collect()) };
        items.push((said[lead].is_dismissed(), item));
    }
    items.into_iter().filter(|(is_dismissed, _)| !is_dismissed).map(|(_, item)| item).collect()
}

/// The member that reads best alone, among the strong ones that agree with the latest.
fn wording_of(lead: usize, members: &[usize], said: &[Said], ranked: &[Ranked]) -> usize {
    let own = &said[lead].memory;
    if !own.is_evidence() || own.heard.as_ref().is_some_and(|heard| heard.summary.is_some()) {
        return lead;
    }
    let strong = || {
        members
            .iter()
            .copied()
            .filter(|&at| ranked[at].strength >= ranked[lead].strength - WORDING_GAP)
    };
    let is_against = |at: usize| is_negated(&said[at].memory.text);
    let latest = strong().max_by_key(|&at| said[at].memory.at).unwrap_or(lead);
    let clarity = |at: usize| {
        ranked[at].strength + 0.3 * said[at].reading.lasting
            - (said[at].memory.text.len() as f32 / 150.0)
    };
    let agreeing = strong().filter(|&at| is_against(at) == is_against(latest));
    agreeing.max_by(|&a, &b| clarity(a).total_cmp(&clarity(b))).unwrap_or(lead)
}
