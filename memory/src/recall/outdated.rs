//! What has been corrected or taken back, so that no earlier text brings it back as current.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::record::{Id, Memory, Source, Status};
use crate::text::passages::sentences;
use crate::text::terms::{Term, is_minor, term_set};

/// Something that no longer holds.
struct Retraction {
    since: Timestamp,
    /// The number, name or tool that is wrong now.
    value: HashSet<Term>,
    subject: HashSet<Term>,
}

#[derive(Default)]
pub struct Outdated {
    /// By the statement that was retired, or that corrects something.
    retractions: HashMap<Id, Retraction>,
    disputed: HashSet<Id>,
}

impl Outdated {
    /// Takes in a memory's latest state, which was written at `changed`.
    pub fn follow(&mut self, memory: &Memory, changed: Timestamp) {
        let is_disputed = memory.confidence.is_disputed() && !memory.locked;
        match is_disputed {
            true => self.disputed.insert(memory.id),
            false => self.disputed.remove(&memory.id),
        };
        self.retractions.remove(&memory.id);
        let is_retired = memory.status != Status::Live || is_disputed;
        let may_count = match memory.source {
            Source::User => is_retired || crate::text::claim::may_correct(&memory.text),
            Source::Agent | Source::Teammate => is_retired,
            _ => false,
        };
        let Some(claim) = may_count.then(|| memory.claim()).flatten() else { return };
        let (value, since) = match is_retired {
            true => (claim.value_words(), changed),
            false => (claim.rejected_words(), memory.at),
        };
        let terms = |words: Vec<&str>| -> HashSet<Term> {
            term_set(&words.join(" ")).into_iter().filter(|&term| !is_minor(term)).collect()
        };
        let value = terms(value.iter().map(String::as_str).collect());
        let subject = &terms(claim.subject_words().collect()) - &value;
        if !value.is_empty() || is_retired && subject.len() > 1 {
            self.retractions.insert(memory.id, Retraction { since, value, subject });
        }
    }

    pub fn is_disputed(&self, id: Id) -> bool {
        self.disputed.contains(&id)
    }

    /// The wrong value, if a text from `at` says something that was retracted afterwards. It is
    /// empty for a retracted rule that names none.
    pub fn wrong_in(&self, text: &str, at: Timestamp) -> Option<&HashSet<Term>> {
        let later = || self.retractions.values().filter(|one| one.since >= at);
        later().next()?;
        let terms = term_set(text);
        let says_it = |one: &&Retraction| match one.value.is_empty() {
            true => {
                let in_a_sentence = |range| one.subject.is_subset(&term_set(&text[range]));
                one.subject.is_subset(&terms) && sentences(text).into_iter().any(in_a_sentence)
            }
            false => {
                one.value.is_subset(&terms)
                    && 2 * one.subject.intersection(&terms).count() + 1 >= one.subject.len()
            }
        };
        later().find(says_it).map(|one| &one.value)
    }
}
