//! Whether the user asks for what a rule forbids, or allows it for good.

use jiff::Timestamp;

use super::Situation;
use super::ban::{Ban, Verb};
use super::clauses::{Clause, Mood, clauses};
use super::deed::Deed;
use super::paths;
use super::token::Token;
use super::vocabulary::{is_git_action, is_program, term};
use crate::capture::own_words::own_words;
use crate::pattern;
use crate::shell::Script;
use crate::text::{file_name, head, listed, tail};

const MAX_BYTES: usize = 16_000;
/// So much of the end of a reply is what its closing question is about.
const OFFER_BYTES: usize = 600;
/// What may stand before the verb of an order.
const ORDER_OPENINGS: &str = "please pls and also then now just can could would will may you go \
    ahead let's lets ok okay yes yeah sure feel free to want need like i'd me shall should always";
/// A clause that opens so tells or asks something, and orders nothing.
const NO_ORDER: &str = "the a an my our your it it's this that there i i'll i'm we they he she why \
    what what's how who where when did does was is are look see show explain check remember document";
/// After these, a word is an action and no topic.
const BEFORE_ACTIONS: &str = "and then run use with using via do try force git just or";
/// What git's verbs can act on. In "push the button", git is not meant.
const GIT_OBJECTS: &str =
    "changes change branch commit commits fix fixes work code tag tags files rest lot update";
/// What a command implies, and a request need not say.
const UNSAID: &str = "git branch remot depend obtain bump db server contain imag";
/// Requests, and the steps that they take.
const ENTAILED: [(&str, &str); 4] = [
    ("ship pr publish upload remot github gitlab", "push commit"),
    ("push", "commit"),
    ("forcepush", "forc push"),
    ("releas", "tag publish"),
];

pattern!(
    CONSENT = r"(?i)^\W*(?:y|yes|yeah|yep|ok|okay|sure|go|do it|please|proceed|continue|sounds good|looks good|lgtm|allow|approve|override|👍|option \w|[0-9]|the \w+ one)(?:\W|$)"
);
pattern!(REFUSAL = r"(?i)\b(?:no|not|don'?t|never|wait|myself|later|skip|cancel)\b");
pattern!(ASKS_TO_GO_ON = r"(?i)\b(?:proceed|continue|go ahead|which|ok|okay|good)\b");
pattern!(
    FOR_GOOD = r"(?i)\b(?:from now on|going forward|always|any ?time|whenever|no longer|any ?more|take (?:that|it) back|exception|branches)\b|\b(?:is|are) (?:now )?(?:fine|ok|okay|allowed)(?: now| again|\W*$)"
);
pattern!(
    ALLOWS = r"(?i)\b(?:you (?:can|may)|feel free|fine|ok|okay|allowed|exception|no longer applies|always)\b"
);

/// Something that the user typed in this conversation.
#[derive(Clone)]
pub struct Request {
    pub at: Timestamp,
    text: String,
}

impl Request {
    /// To say yes to the question that ends the agent's `reply` is to ask for what that offered.
    pub fn new(text: &str, reply: Option<&str>, at: Timestamp) -> Self {
        let agrees = CONSENT.is_match(text) && !REFUSAL.is_match(text);
        let asked =
            reply.filter(|_| agrees).and_then(|reply| tail(reply, OFFER_BYTES).rsplit_once('?'));
        let offer = asked.map_or("", |(before, _)| {
            let question = before.rsplit(['\n', '?']).next().unwrap_or(before);
            let question = question.rsplit(". ").next().unwrap_or(question);
            if ASKS_TO_GO_ON.is_match(question) || question.split(' ').count() < 3 {
                before
            } else {
                question
            }
        });
        Self { at, text: format!("{offer}\n{}", head(text, MAX_BYTES)) }
    }

    pub(super) fn states(&self, rule: &str) -> bool {
        self.text.contains(rule)
    }

    /// `None` if it does not speak of the action. Otherwise, whether it asks for it.
    pub(super) fn asks_for(&self, ban: &Ban, deed: &Deed, situation: &Situation) -> Option<bool> {
        let all = clauses(&own_words(&self.text));
        let is_a_plain_no = |clause: &Clause| {
            clause.is_negated && clause.tokens.iter().all(|word| word.is("use do that it wait"))
        };
        if all.last().is_some_and(is_a_plain_no) {
            return Some(false);
        }
        let (refused, wanted): (Vec<&Clause>, Vec<&Clause>) =
            all.iter().partition(|clause| clause.is_negated);
        let is_refused = refused.iter().any(|clause| names(&[clause], ban, deed, situation));
        let is_ordered = |clause: &&Clause| {
            let beside: Vec<&Clause> =
                wanted.iter().copied().filter(|other| other.sentence == clause.sentence).collect();
            orders(clause, ban, deed, situation) && names(&beside, ban, deed, situation)
        };
        match wanted.iter().any(is_ordered) {
            _ if is_refused => Some(false),
            true => Some(true),
            false => None,
        }
    }
}

/// Whether the sentence could lift a rule: "you can push from now on".
pub fn is_permission(sentence: &str) -> bool {
    FOR_GOOD.is_match(sentence) && ALLOWS.is_match(sentence) && !sentence.ends_with('?')
}

/// Whether such a sentence is about this ban, or about a part of it.
pub(super) fn lifts(sentence: &str, ban: &Ban, situation: &Situation) -> bool {
    let all = clauses(sentence);
    let is_lifted = sentence.contains("no longer");
    let allowed: Vec<&Clause> =
        all.iter().filter(|clause| !clause.is_negated || is_lifted).collect();
    let says_it_again = all.iter().any(|clause| clause.mood == Mood::Forbids) && !is_lifted;
    !says_it_again && names(&allowed, ban, &Deed::default(), situation)
}

/// Whether the clause tells the agent to do something of this sort.
fn orders(clause: &Clause, ban: &Ban, deed: &Deed, situation: &Situation) -> bool {
    let is_offer = clause.tokens.first().is_some_and(|first| first.is("shall should may can"));
    let is_opening = |(at, word): &(usize, &Token)| {
        let is_a_wish = word.is("i")
            && (is_offer
                || clause.tokens.get(at + 1).is_some_and(|next| next.is("want need would")));
        word.is(ORDER_OPENINGS)
            || is_a_wish
            || word.text.chars().all(|c| !c.is_alphabetic()) && !word.is_path()
    };
    let words = &clause.tokens[clause.tokens.iter().enumerate().take_while(is_opening).count()..];
    let Some(verb) = words.first() else { return false };
    let has_a_subject = verb.is(NO_ORDER)
        || verb.text.ends_with("ed")
        || words.get(1).is_some_and(|next| next.is("is are was will runs has does"));
    if clause.mood == Mood::Allows
        && !verb.is(NO_ORDER)
        && words.last().is_some_and(|last| last.is("fine ok okay allowed"))
    {
        return true;
    }
    match ban.verb {
        Verb::Read => {
            !paths::is_change(verb)
                && (!has_a_subject || verb.is("what what's look see show check"))
        }
        Verb::Run => {
            !has_a_subject
                && (0..words.len()).any(|at| is_the_action(words, at, ban, deed, situation))
        }
        _ => !has_a_subject && !verb.is("read work compare find search"),
    }
}

/// Whether the word at `at` is one of the ban's, and is said as something to do.
fn is_the_action(
    words: &[Token],
    at: usize,
    ban: &Ban,
    deed: &Deed,
    situation: &Situation,
) -> bool {
    let start = at - words[..at].iter().rev().take_while(|word| is_program(&word.text)).count();
    let is_a_verb = start == 0 || words[start - 1].is(BEFORE_ACTIONS) || words[at].is("pr");
    let object = words[at + 1..].iter().find(|word| !word.is("the a my our these those all"));
    let is_of_git = !is_git_action(&words[at].text)
        || at + 1 == words.len()
        || object.is_some_and(|word| {
            word.is(GIT_OBJECTS)
                || word.is("it them this that and or then when origin now")
                || word.is_filler()
                || word.is_literal()
                || word.is_path()
                || deed.has(&term(&word.text))
        });
    let said = terms_in(&words[at..=at], situation);
    let is_its_own = ban.terms().iter().any(|term| said.contains(term) && !listed(UNSAID, term))
        || needed(ban, deed).is_empty();
    is_a_verb && is_of_git && is_its_own
}

/// The ban's terms that a request has to have.
fn needed<'a>(ban: &'a Ban, deed: &Deed) -> Vec<&'a String> {
    let is_needed =
        |term: &&String| !listed(UNSAID, term) && (ban.terms().len() == 1 || !deed.runs(term));
    ban.terms().iter().filter(is_needed).collect()
}

/// The words as terms, with all that they imply if they are read as a command.
fn terms_in(words: &[Token], situation: &Situation) -> Vec<String> {
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let parts = texts.iter().flat_map(|word| word.split(['-', '/', ':']).chain([*word]));
    let mut said: Vec<String> = parts.map(term).collect();
    if let Some(at) = texts.iter().position(|word| is_program(word) || is_git_action(word)) {
        let git = if is_program(texts[at]) { "" } else { "git " };
        let script = Script::parse(&format!("{git}{}", texts[at..].join(" ")));
        said.extend(
            Deed::of_script(&script, situation)
                .into_iter()
                .flat_map(|deed| [deed.actions, deed.switches].concat()),
        );
    }
    let entailed =
        ENTAILED.iter().filter(|(requests, _)| said.iter().any(|word| listed(requests, word)));
    let entailed: Vec<String> =
        entailed.flat_map(|(_, steps)| steps.split(' ').map(String::from)).collect();
    [said, entailed].concat()
}

/// Whether the clauses have all the words that tell this ban from others.
fn names(clauses: &[&Clause], ban: &Ban, deed: &Deed, situation: &Situation) -> bool {
    if ban.verb != Verb::Run {
        let stem_of =
            |path: &str| file_name(path).split('.').find(|part| !part.is_empty()).map(term);
        let is_it = |word: &Token| {
            let word = word.text.trim_start_matches('@');
            ban.covers(word, situation.root)
                || Some(term(word)) == stem_of(&ban.words[0])
                || deed
                    .files
                    .iter()
                    .any(|(_, path)| file_name(path).eq_ignore_ascii_case(file_name(word)))
        };
        return clauses.iter().flat_map(|clause| &clause.tokens).any(is_it);
    }
    let said: Vec<String> =
        clauses.iter().flat_map(|clause| terms_in(&clause.tokens, situation)).collect();
    let is_said = |wanted: &String| {
        said.contains(wanted)
            || wanted.strip_prefix("--").is_some_and(|name| said.contains(&term(name)))
    };
    match needed(ban, deed)[..] {
        [] => deed.objects.iter().filter(|object| !deed.does(object)).any(is_said),
        ref needed => needed.iter().all(|term| is_said(term)),
    }
}
