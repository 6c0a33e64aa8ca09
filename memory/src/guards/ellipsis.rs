//! Fills in what a prohibition leaves unsaid: what "it" is, and what the parts of a list share.

use super::clauses::{Clause, Mood};
use super::paths;
use super::token::{PREPOSITIONS, RUNS, Token};
use super::vocabulary::{is_action, is_program};
use crate::text::listed;

const POINTERS: &str = "it them that those these this one there";
const PLACES: &str = "repo project repository codebase machine laptop computer box package app";

/// What commands act on.
const THINGS: &str = "prs images tags tables branches commits migrations secrets packages volumes \
    releases containers pods namespaces buckets issues dependencies hooks snapshots tests";
const MAX_CLAUSES_BACK: usize = 4;

fn is_verb(token: &Token) -> bool {
    !token.is_code && (is_action(&token.text) || paths::is_verb(token) || token.is(RUNS))
}

/// With "it" replaced by the command, the path or the things that were spoken of. `None` if it
/// points at something of the moment.
pub fn with_referent(mut tokens: Vec<Token>, earlier: &[Clause]) -> Option<Vec<Token>> {
    let points = |&at: &usize| {
        let next = tokens.get(at + 1);
        tokens[at].is(POINTERS) && !next.is_some_and(|next| next.is(PLACES))
            || tokens[at].is("any") && next.is_none()
    };
    let pointer = (0..tokens.len()).find(points);
    let is_object = |token: &Token| {
        !token.is_filler()
            && !is_verb(token)
            && !token.is(POINTERS)
            && !token.is("or and folder directory script")
    };
    let has_object =
        tokens.iter().skip(1).any(is_object) || tokens.first().is_some_and(Token::is_literal);
    // "Don't do that" and "never again" need a whole deed, and not only its object.
    let has_no_verb =
        tokens.iter().all(|token| token.is_filler() || token.is(POINTERS) || token.is(RUNS));
    let latest = || earlier.iter().rev().take(MAX_CLAUSES_BACK);
    let deed = latest().find_map(deed_in).filter(|_| has_no_verb);
    let things = || latest().flat_map(|clause| &clause.tokens).find(|token| token.is(THINGS));
    let things = things()
        .filter(|_| pointer.is_some_and(|at| tokens[at].is("them any those")) && !has_no_verb);
    let subject = latest().find_map(|clause| subject_of(clause, has_no_verb));
    let is_a_path = subject.as_ref().is_some_and(|subject| subject[0].is_path());
    let referent = things.filter(|_| !is_a_path).map(|things| vec![things.clone()]).or(subject);
    match (pointer, referent) {
        _ if deed.is_some() => return deed,
        (Some(at), _) if tokens[at].is("it them there") && tokens.iter().any(Token::is_literal) => {
        }
        (Some(at), Some(referent)) if !has_object || tokens[at].is("it them") && is_a_path => {
            tokens.splice(at..=at, referent);
        }
        (Some(_), _) => return None,
        (None, Some(referent)) if has_no_verb && !is_a_path || !has_object && is_a_path => {
            tokens.extend(referent)
        }
        (None, _) => {}
    }
    tokens.retain(|token| !token.is(POINTERS));
    Some(tokens)
}

fn ends_a_phrase(token: &Token) -> bool {
    token.is("is are will can would gets has have was broke and which")
}

/// What "you just pushed to main" or "pushing to main is…" says was done.
fn deed_in(clause: &Clause) -> Option<Vec<Token>> {
    let tokens = &clause.tokens;
    let after_you =
        tokens.iter().position(|token| token.is("you you've")).filter(|_| !clause.is_negated);
    let start = after_you.map_or(0, |at| {
        at + 1 + tokens[at + 1..].iter().take_while(|word| word.is("just have keep")).count()
    });
    let verb = tokens.get(start).filter(|verb| is_verb(verb) || verb.text.starts_with("force-"))?;
    let is_done = verb.text.ends_with("ing")
        || after_you.is_some() && (verb.text.ends_with("ed") || verb.is("ran"));
    is_done.then(|| {
        tokens[start..].iter().take_while(|token| !ends_a_phrase(token)).cloned().collect()
    })
}

/// The path that a clause names, or its command. `is_run` if what refers to it is about running.
fn subject_of(clause: &Clause, is_run: bool) -> Option<Vec<Token>> {
    let tokens = &clause.tokens;
    let start = tokens
        .iter()
        .position(|token| token.is_literal() || token.is_path() || tokens[0].is("make"))?;
    let (first, rest) = tokens[start..].split_first()?;
    let is_prose = |token: &Token| {
        let is_a_verb = token.text.ends_with('s') && !token.text.contains([':', '-']);
        !token.is_code
            && (ends_a_phrase(token)
                || token.is_filler()
                || is_a_verb
                || token.is("last years ago long"))
    };
    let goes_on =
        |token: &&Token| !first.is_path() && token.is_code == first.is_code && !is_prose(token);
    // Of two tools, "it" could be either, and one that comes up late is seldom what is meant.
    let is_the_only_one = tokens.iter().filter(|token| is_program(&token.text)).count() == 1;
    let is_meant =
        start <= 2 || first.is_code || !is_program(&first.text) || is_run && is_the_only_one;
    let named = std::iter::once(first).chain(rest.iter().take(3).take_while(goes_on));
    (is_meant && clause.mood != Mood::Allows).then(|| named.cloned().collect())
}

/// "Commit or push to main" is "commit to main" and "push to main".
pub fn alternatives(tokens: &[Token]) -> Vec<Vec<Token>> {
    let is_choice = |part: &str| is_program(part) || is_action(part) || listed("main master", part);
    let at_slashes = |token: &Token| match !token.is_code && token.text.split('/').all(is_choice) {
        true => {
            token.text.split('/').flat_map(|part| ["or", part]).skip(1).map(Token::plain).collect()
        }
        false => vec![token.clone()],
    };
    let tokens: Vec<Token> = tokens.iter().flat_map(at_slashes).collect();
    let has_pairs = tokens.last().is_some_and(|last| !last.is("/"))
        && !tokens.iter().any(|word| word.text == "rm");
    let parts: Vec<&[Token]> = tokens
        .split(|token| token.is("or nor and") || token.is("/") && has_pairs)
        .filter(|part| !part.is_empty())
        .collect();
    let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return Vec::new() };
    let whole = |(at, part): (usize, &&[Token])| {
        let opening = if at > 0 { shared_opening(first, part) } else { &[] };
        let ending = if at + 1 < parts.len() { shared_ending(last, part) } else { &[] };
        [opening, part, ending].concat()
    };
    parts.iter().enumerate().map(whole).collect()
}

fn content(part: &[Token]) -> usize {
    part.iter().filter(|token| !token.is_filler() && !token.is(RUNS)).count()
}

/// `rails` for the `db:reset` of "rails db:drop or db:reset".
fn shared_opening<'a>(first: &'a [Token], part: &[Token]) -> &'a [Token] {
    let is_subcommand = first.iter().any(|token| is_program(&token.text)) && content(first) > 1;
    let stands_alone =
        is_program(&part[0].text) || part[0].is(RUNS) || is_verb(&part[0]) && !is_subcommand;
    let verb = first.iter().position(|token| !token.is(RUNS)).map_or(0, |at| at + 1);
    let length = match part.iter().any(Token::is_path) && paths::is_verb(&first[0]) {
        _ if stands_alone => 0,
        true => 1,
        false => first.len().saturating_sub(part.len()).max(verb).min(first.len() - 1),
    };
    &first[..length]
}

/// The object that a bare verb shares with the last one, or the place that both are said of.
fn shared_ending<'a>(last: &'a [Token], part: &[Token]) -> &'a [Token] {
    let is_bare = content(part) <= 1 && part.last().is_some_and(is_verb);
    let place = last.iter().position(|token| token.is(PREPOSITIONS));
    match place.filter(|_| !part.iter().any(|token| token.is(PREPOSITIONS))) {
        _ if is_bare && is_verb(&last[0]) => &last[1..],
        Some(place) => &last[place..],
        None => &[],
    }
}
