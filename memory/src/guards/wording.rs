//! Reads a rule's words as the actions that it forbids. A word that it cannot place either
//! stays in the ban, where no call will have it, or leaves the rule without one.

use super::ban::{Ban, Verb};
use super::clauses::{Clause, Mood, clauses};
use super::ellipsis::{alternatives, with_referent};
use super::token::{RUNS, Token, spelled};
use super::vocabulary::{ENVIRONMENTS, is_action, is_program, term};
use super::{Guard, commands, paths};
use crate::pattern;
use crate::shell::{is_launcher, program_name};
use crate::text::listed;

const MAX_BYTES: usize = 600;
/// What follows one of these limits a prohibition.
const LIMITS: &str = "unless without except other until till before after when whenever if while \
    yet now today tonight during once outside";
const ASKING: &str = "ask asks asked asking permission approval approve confirm confirmation \
    confirming say says tell telling told explicitly explicit request me my i go-ahead";
/// After these, "to" leads to a place and not to a purpose.
const DIRECTED: &str = "push commit deploy publish write add connect merge switch upload post send \
    apply change edit modification access release copy save ssh sync";

/// Words that bring in text to work on.
const TEXT_TASKS: &str =
    "translate rewrite rephrase proofread summarize summarise add write put document explain fix";
const TASKS: &str = "fix add implement rename refactor update change move create write make build remove delete find migrate convert";

pattern!(
    FOR_NOW = r"(?i)\b(?:(?:for|right|just) now|today|tonight|yet|until|meanwhile|temporarily|for (?:the moment|a (?:while|bit|second|minute))",
    r"|(?:this|that) (?:one|once|time|task|pr|change|fix|session|run|step|week|morning|afternoon|conversation|chat)|for this\W*$",
    r"|I['’]m (?:editing|working|using|running|testing|debugging)|(?:it['’]s|is) (?:already|still) running|the (?:bug|problem|issue|error) is)\b",
);
pattern!(
    NARROWS = r"\b(?:(?:it|that)(?: is|'s) (?:fine|ok|okay|allowed)|(?:fine|ok|okay|allowed) though|exception)\b"
);

/// Whether the words tie themselves to the moment.
pub fn is_for_now(text: &str) -> bool {
    FOR_NOW.is_match(text)
}

/// Whether it orders a piece of work.
pub fn is_a_task(sentence: &str) -> bool {
    let all = clauses(sentence);
    let verb = all.first().and_then(|first| {
        first.tokens.iter().find(|word| !word.is("please can could you now let's"))
    });
    verb.is_some_and(|verb| verb.is(TASKS))
        && all.iter().all(|clause| clause.mood != Mood::Allows)
        && !all[0].is_negated
}

pub fn guard_of(text: &str) -> Guard {
    let brings_in_text = text.split_once(": ").is_some_and(|(opening, _)| {
        opening.split(' ').next().is_some_and(|verb| listed(TEXT_TASKS, &verb.to_lowercase()))
    });
    let all = if text.len() <= MAX_BYTES && !brings_in_text { clauses(text) } else { Vec::new() };
    let mut guard = Guard::default();
    for (at, clause) in all.iter().enumerate() {
        if clause.mood == Mood::Forbids && !clause.is_question {
            let Guard { mut bans, exceptions } = forbidden(&all, at).unwrap_or_default();
            bans.retain(|ban| !guard.bans.contains(ban));
            guard.bans.extend(bans);
            guard.exceptions.extend(exceptions);
        }
    }
    for clause in all.iter().filter(|clause| clause.mood != Mood::Forbids) {
        let narrows = NARROWS.is_match(&spelled(clause.tokens.iter()).join(" "));
        let allowed = if narrows || clause.mood == Mood::Allows {
            allowed(&clause.tokens, &guard.bans)
        } else {
            Vec::new()
        };
        // "On feature branches it is fine" is an exception that no call shows.
        if narrows && allowed.is_empty() {
            return Guard::default();
        }
        guard.exceptions.extend(allowed);
    }
    if guard.bans.is_empty() { Guard::default() } else { guard }
}

/// What is named as the right way, where one of the `bans` could be taken to cover it.
fn allowed(tokens: &[Token], bans: &[Ban]) -> Vec<Ban> {
    let named = tokens.iter().skip_while(|token| !token.is_literal() && !token.is_path());
    let named =
        named.take_while(|token| !token.is_filler() && !token.is("is are instead only yes and or"));
    let words = spelled(named.filter(|token| !token.is(RUNS)));
    let Some(first) = words.first() else { return Vec::new() };
    let exception = |ban: &Ban| match ban.verb {
        Verb::Run => {
            let other = Ban::of_command(words.clone());
            let is_shared = |term| ban.terms().contains(term);
            let may_overlap = words.len() > 1
                || first.starts_with('-')
                || program_name(first) == ban.words[0]
                || is_launcher(first) && !is_launcher(&ban.words[0]);
            (may_overlap && !other.terms().iter().all(is_shared)).then_some(other)
        }
        _ if *first == ban.words[0] || !ban.covers(first, "".as_ref()) => None,
        verb => Ban::of_path(verb, first).ok(),
    };
    let mut found: Vec<Ban> = bans.iter().filter_map(exception).collect();
    found.dedup();
    found
}

/// `None` if the clause at `at` holds only under a condition that a call does not show.
fn forbidden(all: &[Clause], at: usize) -> Option<Guard> {
    let beside = |at: Option<usize>, mood| all.get(at?).filter(|other| other.mood == mood);
    let is_its_own = |other: &&Clause| other.sentence == all[at].sentence;
    // "On any stack" limits nothing, and "if you must" goes with what follows.
    let is_a_limit =
        |other: &&Clause| !other.tokens.iter().any(|word| word.is("any all you something"));
    let before = beside(at.checked_sub(1), Mood::Condition).filter(is_its_own);
    // "When you stop the stack, don't pass -v" only says where that option comes up.
    let has_an_option = all[at].tokens.iter().any(|word| word.text.starts_with('-'));
    let is_an_occasion = |other: &&Clause| {
        has_an_option
            && matches!(&other.tokens[..], [when, next, ..] if when.is("when") && (next.is("you") || next.text.ends_with("ing")))
    };
    let before = before.filter(|other| !is_an_occasion(other));
    let after = beside(Some(at + 1), Mood::Condition).filter(is_its_own).filter(is_a_limit);
    let mut tokens = all[at].tokens.clone();
    let reason = tokens.split_off(reason_in(&tokens).unwrap_or(tokens.len()));
    tokens.extend(before.into_iter().chain(after).flat_map(|condition| condition.tokens.clone()));
    let limit = tokens.iter().position(|token| token.is(LIMITS));
    let limit = limit.map(|at| tokens.split_off(at)).unwrap_or_default();
    let tokens = with_referent(tokens, &all[..at])?;
    let program = all[..=at]
        .iter()
        .rev()
        .flat_map(|clause| &clause.tokens)
        .find(|token| is_program(&token.text));
    let mut phrases = alternatives(&tokens);
    phrases.extend(beside(Some(at + 1), Mood::Aside).and_then(|aside| example_in(&aside.tokens)));
    let mut bans: Vec<Ban> = phrases.iter().flat_map(|phrase| bans_of(phrase, program)).collect();
    // Tests may be changed, only not "to make them pass".
    let is_for_a_purpose = reason.first().is_some_and(|word| word.is("to just only"));
    bans.retain(|ban| !(is_for_a_purpose && ban.words[0].starts_with('{')));
    let exceptions = exceptions(&limit, &bans)?;
    Some(Guard { bans, exceptions })
}

/// Where the words start that say why, or what for.
fn reason_in(tokens: &[Token]) -> Option<usize> {
    let is_directed =
        tokens.iter().any(|token| DIRECTED.split(' ').any(|verb| token.is_form_of(verb)));
    let starts_one = |at: usize| {
        let (token, next) = (&tokens[at], tokens.get(at + 1).cloned().unwrap_or_default());
        let is_a_name = next.is_literal() || next.is_path();
        token.is("even which it's its they they're that's i i'm we otherwise")
            && !tokens[at - 1].is(LIMITS)
            || token.is("as") && next.is("it they this that i we")
            || token.is("just only") && next.is("to")
            || token.is("for") && next.text.ends_with("ing") && !next.is("staging anything")
            || token.is("to")
                && (next.is("make get fix work solve silence save")
                    || !is_directed && !is_a_name && !next.is("the my our main master"))
            || token.is("and") && !is_a_name && !next.is("the")
    };
    let limit = tokens.iter().position(|token| token.is(LIMITS)).unwrap_or(tokens.len());
    (2..limit).find(|&at| starts_one(at))
}

/// The command in brackets that says what was meant.
fn example_in(aside: &[Token]) -> Option<Vec<Token>> {
    let example: Vec<Token> =
        aside.iter().take_while(|token| !token.is("and or etc")).cloned().collect();
    let is_a_command = example.first()?.is_literal()
        || example[0].is("make")
        || example.len() == 2 && is_action(&example[1].text);
    (is_a_command && !aside.iter().any(|token| token.is("is are fine ok okay instead only")))
        .then(|| [vec![Token::plain("use")], example].concat())
}

/// `None` if the limit is nothing that a call shows. What the user asks for, and a dry run, are
/// never held up, so a limit that only says that needs no exception.
fn exceptions(limit: &[Token], bans: &[Ban]) -> Option<Vec<Ban>> {
    let Some((opener, rest)) = limit.split_first() else { return Some(Vec::new()) };
    let is_given = |token: &Token| token.is(ASKING) || token.text.contains("dry");
    if opener.is("unless without until till before") && rest.iter().any(is_given) {
        return Some(Vec::new());
    }
    let is_idle =
        |token: &Token| token.is_filler() || token.is("than it's its it is set with using use");
    let named: Vec<&Token> = rest.iter().filter(|token| !is_idle(token)).collect();
    let shows = |token: &&Token| {
        token.is_literal()
            || token.is_path()
            || token.is("or and")
            || listed(ENVIRONMENTS, &term(&token.text))
    };
    if !opener.is("unless without except other") || named.is_empty() || !named.iter().all(shows) {
        return None;
    }
    let exception = |words: &[&Token]| match bans.first()?.verb {
        Verb::Run => Some(Ban::of_command(spelled(words.iter().copied()))),
        verb => Ban::of_path(verb, &words[0].text).ok(),
    };
    named
        .split(|token| token.is("or and"))
        .filter(|words| !words.is_empty())
        .map(exception)
        .collect()
}

/// `program` is the one last spoken of.
fn bans_of(phrase: &[Token], program: Option<&Token>) -> Vec<Ban> {
    let is_staging = |words: &[Token]| {
        words[0].text == "git"
            && words[1].text == "add"
            && !words[2].text.starts_with('-')
            && !listed(". *", &words[2].text)
    };
    let staged = phrase.windows(3).position(is_staging);
    let staged = staged.map(|at| [&[Token::plain("stage")], &phrase[at + 2..]].concat());
    let is_of_a_command =
        phrase.iter().any(|token| is_program(&token.text) || token.text.starts_with('-'));
    let may_be_files = staged.is_some() || !is_of_a_command || phrase.iter().any(Token::is_path);
    let of_files = paths::bans(staged.as_deref().unwrap_or(phrase)).filter(|_| may_be_files);
    // Snapshots are updated by a command as well as by an edit.
    let is_either =
        phrase.iter().any(|token| token.is_form_of("update")) && !phrase.iter().any(Token::is_path);
    let is_of_a_file = phrase.first().is_some_and(paths::is_verb)
        && phrase.iter().any(Token::is_path)
        && !is_of_a_command;
    let of_a_command =
        commands::ban(phrase, program).filter(|_| of_files.is_none() && !is_of_a_file || is_either);
    of_files.into_iter().flatten().chain(of_a_command).collect()
}
