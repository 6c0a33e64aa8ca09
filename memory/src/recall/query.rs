//! What recall reads out of a prompt, before it looks at any memory.

use foldhash::HashSet;
use jiff::Timestamp;

use crate::pattern;
use crate::text::head;
use crate::text::terms::{Bag, Term, is_foreign, is_minor, term_set, words};
use crate::text::topics::Topics;
use crate::time::Period;

/// A prompt says what it wants at its start, or after what was pasted into it.
const HEAD_BYTES: usize = 3000;
const TAIL_BYTES: usize = 500;

pattern!(
    INQUIRY = r"(?i)^(?:how|where|which|what|when|why|who|does|do (?:i|we|they|the)|is|are|can)\b[^\n]{0,200}$|^[^\n.]{0,200}[?？]$"
);
pattern!(
    ABOUT_THE_MOMENT = r"(?i)^(?:and|but|also)\b|\b(?:you|your|these|those|now|just|did|was|were|again|still|let's)\b|\b(?:that|this)(?:[^ ]|$| [^ ]+\?)"
);

pub struct Query {
    pub text: String,
    pub now: Timestamp,
    pub bag: Bag,
    /// Terms of words that are capitalised mid-sentence.
    pub names: HashSet<Term>,
    pub topics: Topics,
    pub period: Option<Period>,
    /// Not English. The model finds any two such texts alike.
    pub foreign: bool,
    /// A question that stands by itself, as against an order or a remark on the work at hand.
    pub inquires: bool,
}

impl Query {
    pub fn of(prompt: &str, now: Timestamp) -> Self {
        let start = head(prompt, HEAD_BYTES);
        let text = format!("{start}\n{}", crate::text::tail(&prompt[start.len()..], TAIL_BYTES));
        let bag = Bag::of(&text);
        let capitalised =
            text.split_whitespace().skip(1).filter(|word| word.starts_with(char::is_uppercase));
        Self {
            names: capitalised.take(20).flat_map(term_set).collect(),
            topics: Topics::of(bag.terms()),
            period: Period::named_in(head(&text, 300), now),
            foreign: is_foreign(head(&text, 300)),
            inquires: INQUIRY.is_match(text.trim()) && !ABOUT_THE_MOMENT.is_match(&text),
            bag,
            now,
            text,
        }
    }

    /// The terms that name a subject. "Yes, commit this" has none.
    pub fn subject(&self) -> impl Iterator<Item = Term> {
        self.bag.terms().filter(|&term| !is_minor(term))
    }

    /// Whether there is anything to look for. "How do I run the tests?" has only common words.
    pub fn is_about_something(&self) -> bool {
        self.subject().next().is_some() || self.inquires && self.bag.weights.len() > 1
    }

    /// A few words for a full-text search. Long words tend to be rare, and rare ones are quick.
    pub fn longest_words(&self) -> Vec<String> {
        let mut words = words(head(&self.text, 400));
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        words.truncate(6);
        words
    }
}
