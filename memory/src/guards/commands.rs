//! Reads a prohibition that is about a command.

use super::ban::Ban;
use super::token::{RUNS, Token};
use super::vocabulary::{
    ENVIRONMENTS, is_action, is_also_a_word, is_git_action, is_program, is_whole_action, term,
};
use crate::text::listed;
use crate::text::terms::is_stop_word;

const MAX_WORDS: usize = 6;
/// After a name, these only say what sort of thing it is: "the payments namespace".
const SORTS_OF_THING: &str = "remote branch context inventory environment env cluster account \
    namespace profile app task script target job goal step subcommand host instance";
/// Words that say nothing, unless they follow a program.
const ALSO_SUBCOMMANDS: &str = "run up new work repo project tool execute invoke call make";
const STARTS: &str = "launch start trigger";

/// `program` is the one last spoken of, which a bare option belongs to.
pub fn ban(phrase: &[Token], program: Option<&Token>) -> Option<Ban> {
    let phrase = &phrase[means_in(phrase).unwrap_or(0)..];
    let is_run = phrase
        .iter()
        .any(|token| token.is("run running call calling execute executing executed invoke"));
    let is_used = phrase.iter().find(|word| !word.is_filler()).is_some_and(|first| first.is(RUNS));
    let mut words = words_of(phrase);
    // "Terraform plan is fine. Never apply."
    let is_of_the_program =
        program.is_some_and(|program| !phrase.contains(program)) && phrase.len() == 1;
    let is_about_a_command = match words.as_slice() {
        [] => false,
        [word] if is_also_a_word(word) => is_run,
        [word] if listed(ENVIRONMENTS, &term(word)) => false,
        [word] if is_action(word) && is_of_the_program => true,
        [word] if is_run || is_whole_action(word) || phrase.iter().any(Token::is_literal) => true,
        [word] => {
            is_used
                && phrase.get(1).is_some_and(|next| next.text == *word)
                && !is_action(word)
                && !word.contains(['.', '('])
                && !word.ends_with('s')
        }
        [first, second] if is_used && first.contains('-') && !second.ends_with('s') => true,
        // "Don't worry about clippy" forbids something, but no command.
        [first, ..] if !is_used && !opens_a_command(first, phrase) => false,
        _ if words
            .iter()
            .any(|word| is_stop_word(word) && !listed("up down all out off", word)) =>
        {
            false
        }
        _ => {
            is_run
                || phrase.iter().any(Token::is_literal)
                || words.iter().any(|word| {
                    is_action(word) || word.contains('=') || listed(ENVIRONMENTS, &term(word))
                })
        }
    };
    match words.as_slice() {
        // One letter means something else to each program.
        [option] if option.starts_with('-') && option.len() == 2 => {
            words.insert(0, program?.text.clone())
        }
        [action] if is_git_action(action) && !is_of_the_program => words.insert(0, "git".into()),
        [action] if is_of_the_program && is_action(action) => {
            words.insert(0, program?.text.clone())
        }
        _ => {}
    }
    (is_about_a_command && words.len() <= MAX_WORDS).then(|| Ban::of_command(words))
}

fn opens_a_command(first: &str, phrase: &[Token]) -> bool {
    let is_qualified = phrase.get(1).is_some_and(|next| is_action(&next.text));
    is_action(first)
        || is_qualified
        || is_program(first)
        || phrase[0].is_literal()
        || phrase[0].is("touch access with via using by")
}

/// "Skipping hooks with --no-verify" is about that option, whatever it is used for.
fn means_in(phrase: &[Token]) -> Option<usize> {
    let at = phrase.iter().rposition(|token| token.is("with via using by"))?;
    let is_a_command = match &phrase[at + 1..] {
        [option, ..] if option.text.starts_with("--") => true,
        [program, next, ..] => {
            next.text.starts_with('-')
                || program.is_literal() && !next.is_filler()
                || phrase[..at].contains(next)
        }
        _ => false,
    };
    (is_a_command
        && !phrase[0].is("run running call execute")
        && !phrase[..at].iter().any(Token::is_literal))
    .then_some(at)
}

/// The words that a command would have to have.
fn words_of(phrase: &[Token]) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for (at, token) in phrase.iter().enumerate() {
        let next = phrase.get(at + 1).cloned().unwrap_or_default();
        let is_any = phrase[at.saturating_sub(2)..at].iter().any(|word| word.is("a an any"));
        let follows_a_name = !is_any
            && words.last().is_some_and(|last| {
                !is_action(last) && (!is_program(last) || words.len() > 1)
                    || token.is("task script target")
            })
            && !phrase[at - 1].is_filler();
        let is_the_program = token.is("make")
            && !next.text.is_empty()
            && !next.is_filler()
            && (at > 0 && phrase[0].is(RUNS) || is_action(&next.text) && !next.text.ends_with('s'));
        let is_a_subcommand = token.is(ALSO_SUBCOMMANDS)
            && words.last().is_some_and(|last| {
                *last == phrase[at - 1].text
                    && (is_program(last) || listed("compose migrate", last))
            });
        let is_idle = (token.is_filler() || token.is(RUNS) && !is_the_program) && !is_a_subcommand
            || token.text.starts_with('<')
            || token.is("request requests")
            || token.is(SORTS_OF_THING) && follows_a_name
            || token.is("server servers") && words.last().is_some_and(|last| last == "ssh")
            || token.is("touch access")
                && phrase.iter().any(|word| listed(ENVIRONMENTS, &term(&word.text)))
            || token.is("app jobs services")
                && phrase.iter().any(Token::is_literal)
                && words.iter().any(|word| is_action(word))
            || token.is("git") && next.is("hook hooks history")
            || (token.is("system") || token.is(STARTS) && at == 0) && is_program(&next.text);
        let is_compound = token.text.split_once('-').is_some_and(|(first, second)| {
            listed("force auto re hard hot", first) && is_action(second)
        });
        if token.is("pull") && next.is("request requests") {
            words.push("pr".into());
        } else if token.is("namespace profile context") && follows_a_name {
            let name = words.iter_mut().rfind(|word| !is_program(word) && !is_action(word));
            if let Some(name) = name.filter(|name| !listed(ENVIRONMENTS, &term(name))) {
                *name = format!("--{}={name}", token.text);
            }
        } else if is_compound {
            words.extend(
                token.text.split('-').filter(|part| !listed("auto re", part)).map(String::from),
            );
        } else if !is_idle {
            words.push(token.text.trim_end_matches("'s").to_owned());
        }
    }
    words.dedup();
    words
}
