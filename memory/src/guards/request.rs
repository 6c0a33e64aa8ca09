//! Whether the user has just asked for what a rule forbids.

use jiff::Timestamp;

use super::Situation;
use super::ban::{Ban, Verb};
use super::clauses::{Clause, clauses};
use super::deed::Deed;
use super::vocabulary::{is_program, term};
use crate::shell::Script;
use crate::text::{file_name, listed};

/// A clause that opens so asks about something, or reports it.
const NO_REQUEST: &str =
    "why what what's how who where when did does was is are look read see show explain check";
/// What a command implies, and a request need not say.
const UNSAID: &str = "git branch remot depend obtain bump db server contain imag";

/// Something that the user typed in this conversation.
#[derive(Clone)]
pub struct Request {
    pub at: Timestamp,
    pub text: String,
}

/// `None` if the words do not speak of it. Otherwise, whether they last ask for it.
pub fn asks_for(words: &str, ban: &Ban, deed: &Deed, situation: &Situation) -> Option<bool> {
    let is_request = |clause: &Clause| {
        let opening: Vec<_> = clause
            .tokens
            .iter()
            .filter(|token| !token.is("please and also then now just"))
            .take(2)
            .collect();
        let reports = opening.len() == 2 && opening[0].is("you") && opening[1].text.ends_with("ed");
        !reports
            && opening.first().is_some_and(|first| {
                !first.is(NO_REQUEST) || ban.verb == Verb::Read && !clause.is_question
            })
    };
    let all = clauses(words);
    let mut speaking = all.iter().rev().filter(|clause| names(clause, ban, deed, situation));
    speaking.find(|clause| clause.is_negated || is_request(clause)).map(|clause| !clause.is_negated)
}

fn names(clause: &Clause, ban: &Ban, deed: &Deed, situation: &Situation) -> bool {
    let words: Vec<&str> = clause.tokens.iter().map(|token| token.text.as_str()).collect();
    if ban.verb != Verb::Run {
        let stem_of =
            |path: &str| file_name(path).split('.').find(|part| !part.is_empty()).map(term);
        let is_it = |word: &str| {
            let word = word.trim_start_matches('@');
            ban.covers(word, situation.root)
                || Some(term(word)) == stem_of(&ban.words[0])
                || deed
                    .files
                    .iter()
                    .any(|(_, path)| file_name(path).eq_ignore_ascii_case(file_name(word)))
        };
        return words.into_iter().any(is_it);
    }
    let parts = words.iter().flat_map(|word| word.split(['-', '/', ':']).chain([*word]));
    let said: Vec<String> = parts.map(term).collect();
    let typed = words
        .iter()
        .position(|word| is_program(word))
        .map(|at| Script::parse(&words[at..].join(" ")));
    let typed = Deed::of_script(&typed.unwrap_or_default(), situation);
    let is_said = |term: &String| {
        said.contains(term)
            || typed.iter().any(|deed| deed.has(term))
            || term.strip_prefix("--").is_some_and(|name| said.contains(&self::term(name)))
    };
    let is_needed =
        |term: &&String| !listed(UNSAID, term) && (ban.terms().len() == 1 || !deed.runs(term));
    let needed: Vec<&String> = ban.terms().iter().filter(is_needed).collect();
    match needed.is_empty() {
        true => deed.objects.iter().filter(|object| !deed.does(object)).any(is_said),
        false => needed.into_iter().all(is_said),
    }
}
