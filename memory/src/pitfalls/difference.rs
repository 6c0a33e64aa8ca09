//! The smallest difference between a call that failed and a later one that worked.

use super::attempt::{Attempt, LONG};
use super::cause::as_brackets;
use super::{Cause, Failure};
use crate::pattern;
use crate::shell::{Command, is_bypass, is_safe_setting};
use crate::text::{clip, listed};

/// With more changes than this, it is another call.
const MAX_CHANGES: usize = 3;
pub const LEAVING_OUT: &str = "leaving out";
pub const IN_PLACE_OF: &str = "in place of";
const SHOWN_BYTES: usize = 90;

// Any other error that names a value is about the state of things, and not about that value.
pattern!(
    REFUSES_A_VALUE = r"(?i)invalid|unknown|unsupported|unrecogni|not (?:supported|found|valid|available)|\bnon-|in use|must be|expected"
);
pattern!(NUMBER = r"\b[0-9]+\b");

pub enum Retry {
    /// The call that failed, as it was.
    Same,
    Changed(Difference),
}

#[derive(Default)]
pub struct Difference {
    /// As the subject of "worked".
    pub remedy: String,
    /// The failed call, if the lesson needs it in another form than its own.
    pub failed: Option<String>,
    /// The option that had to go.
    pub culprit: Option<String>,
    /// The same call, from another folder.
    pub is_folder: bool,
}

impl Difference {
    fn of(remedy: String) -> Option<Retry> {
        Some(Retry::Changed(Self { remedy, ..Self::default() }))
    }
}

/// An argument that only one of two calls has, with the option that it is the value of.
struct Change {
    option: Option<String>,
    value: Option<String>,
}

impl Change {
    fn shown(&self) -> String {
        let value = self.value.as_deref().map(|value| match value {
            "" => "''",
            long if long.starts_with(LONG) => "…",
            value => value,
        });
        clip(
            &self.option.as_deref().into_iter().chain(value).collect::<Vec<_>>().join(" "),
            SHOWN_BYTES,
        )
    }

    fn name(&self) -> &str {
        self.option.as_deref().unwrap_or_default().split('=').next().unwrap_or_default()
    }

    fn value(&self) -> Option<&str> {
        self.value.as_deref().or_else(|| Some(self.option.as_deref()?.split_once('=')?.1))
    }

    fn is_blamed_by(&self, failure: &Failure) -> bool {
        let text = failure.headline.as_str();
        let is_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let names = |word: &str| {
            let is_whole = |(at, _): (usize, &str)| {
                !text[..at].trim_end_matches('-').ends_with(is_word)
                    && !text[at + word.len()..].starts_with(is_word)
            };
            word.len() > 1 && text.match_indices(word).any(is_whole)
        };
        failure.culprit.as_deref() == Some(self.name())
            || names(self.name())
            || self.value().is_some_and(names) && REFUSES_A_VALUE.is_match(text)
    }
}

fn is_setting(argument: &str) -> bool {
    let name = argument.split_once('=').map(|(name, _)| name);
    argument.starts_with('-')
        || name.is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// What `these` have and `others` lack.
fn changes(these: &[String], others: &[String]) -> Vec<Change> {
    let mut found: Vec<Change> = Vec::new();
    for (at, argument) in these.iter().enumerate().filter(|(_, one)| !others.contains(one)) {
        let before = at.checked_sub(1).map(|at| &these[at]);
        let option = before.filter(|one| one.starts_with('-') && !one.contains('='));
        if is_setting(argument) {
            found.push(Change { option: Some(argument.clone()), value: None });
        } else {
            found.pop_if(|last| last.value.is_none() && last.option.as_ref() == option);
            found.push(Change { option: option.cloned(), value: Some(argument.clone()) });
        }
    }
    found
}

fn listing(changes: &[Change]) -> String {
    format!("`{}`", changes.iter().map(Change::shown).collect::<Vec<_>>().join(" "))
}

/// How `retry` relates to the failure, if it is another try at the same. `command` is `retry`, if
/// that is one.
pub fn compare(failure: &Failure, retry: &Attempt, command: Option<&Command>) -> Option<Retry> {
    let failed = &failure.attempt;
    if retry.is_as_root && !failed.is_as_root {
        return None;
    }
    let (mut removed, mut added) = (
        changes(&failed.arguments, &retry.arguments),
        changes(&retry.arguments, &failed.arguments),
    );
    let (is_same_program, has_same_arguments) =
        (failed.title() == retry.title(), removed.is_empty() && added.is_empty());
    let is_quoted_now = |word: &String| {
        let is_it = |other: &&String| as_brackets(other) == as_brackets(word);
        retry.arguments.iter().find(is_it).is_some_and(|same| !retry.unquoted.contains(same))
    };
    let quoted = failed.unquoted.iter().filter(|word| is_quoted_now(word));
    let quoted: Vec<&String> =
        quoted.filter(|word| word.contains(|c| "*?[$!{~#=^".contains(c))).collect();
    if failure.cause == Cause::Pattern {
        return Difference::of("quoting them".into()).filter(|_| !quoted.is_empty());
    }
    let has_moved = !retry.folder.is_empty() && retry.folder != failed.folder;
    if is_same_program && has_same_arguments {
        return match quoted.first() {
            Some(word) => Difference::of(format!("quoting `{word}`")),
            None if has_moved => Some(Retry::Changed(Difference {
                remedy: format!("running it in `{}`", retry.folder),
                is_folder: true,
                ..Difference::default()
            })),
            None => Some(Retry::Same),
        };
    }
    // A red test is mended in the code, and a bad connection mends itself.
    if failure.is_test || failure.is_transient() {
        return None;
    }
    let is_blamed = |change: &Change| change.is_blamed_by(failure);
    // Of a call that was made anew, only what replaced the culprit counts.
    if removed.len() > 1 && removed.iter().any(is_blamed) && is_same_program {
        removed.retain(is_blamed);
        added.retain(|new| removed.iter().any(|old| old.name() == new.name()));
    }
    let adds_a_bypass = retry.arguments.iter().any(|one| {
        one.starts_with('-')
            && is_bypass(one)
            && !is_safe_setting(one)
            && !failed.arguments.contains(one)
    });
    if adds_a_bypass || removed.len().max(added.len()) > MAX_CHANGES {
        return None;
    }
    match command {
        Some(command) if !is_same_program => {
            another_command(failure, retry, command, &removed, &added)
        }
        _ if !is_same_program => None,
        _ => other_address(failure, &removed, &added)
            .or_else(|| other_settings(failure, command, &removed, &added)),
    }
}

/// Another launcher, program or subcommand, for the same operands.
fn another_command(
    failure: &Failure,
    retry: &Attempt,
    command: &Command,
    removed: &[Change],
    added: &[Change],
) -> Option<Retry> {
    let failed = &failure.attempt;
    let tail = |attempt: &Attempt| {
        let words = attempt.launch.iter().map(String::as_str).chain(attempt.subcommands());
        words
            .chain(attempt.arguments.iter().map(String::as_str))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let (before, after) = (tail(failed), tail(retry));
    let shared = before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&before[..before.len() - shared], &after[..after.len() - shared]);
    let letters = |words: &[String]| words.concat().replace(|c: char| !c.is_ascii_alphabetic(), "");
    let has_same_arguments = removed.is_empty() && added.is_empty();
    // `python3` for `python`, `docker compose` for `docker-compose`, `uv run` before either.
    let is_the_same_thing = failed.name == retry.name || letters(old) == letters(new);
    let replaces_it = failure.cause == Cause::MissingProgram && shared > 0 && old.len() == 1;
    if has_same_arguments && is_the_same_thing || replaces_it && command.is_known_safe() {
        let is_of_the_machine = failure.cause == Cause::MissingProgram && old.len() == 1;
        let shown = if is_of_the_machine { new.join(" ") } else { retry.title() };
        return Difference::of(format!("`{shown}`"));
    }
    let has_operand =
        failed.arguments.iter().any(|one| !is_setting(one) && retry.arguments.contains(one));
    let is_misnamed =
        failure.culprit.as_ref().is_some_and(|word| failed.subcommands().any(|it| it == word));
    let keeps_operands = removed.iter().all(|change| change.option.is_some());
    let is_near = failed.launch == retry.launch;
    let is_on_the_same_level = failed.subcommands().count() == retry.subcommands().count();
    let is_a_spelling = || {
        let [old, new] = [failed, retry].map(|one| one.subcommands().last().unwrap_or("?"));
        old.contains(new) || new.contains(old) || strsim::damerau_levenshtein(old, new) <= 2
    };
    let stands_in = command.is_known_safe() && !command.only_looks() && !brings_in(retry);
    let is_it = match is_misnamed {
        true => has_same_arguments && is_a_spelling() && !is_bypass(&new.concat()),
        false => is_on_the_same_level && has_operand && keeps_operands && stands_in,
    };
    Difference::of(format!("`{}`", clip(&retry.summary, SHOWN_BYTES))).filter(|_| is_near && is_it)
}

/// Fetching or installing prepares for a command, and does not stand in for it.
fn brings_in(attempt: &Attempt) -> bool {
    attempt.subcommands().any(|name| listed("pull fetch get install add", name))
}

/// The same request to a path of another shape.
fn other_address(failure: &Failure, removed: &[Change], added: &[Change]) -> Option<Retry> {
    let shape = |changes: &[Change]| {
        let mut operands = changes.iter().filter(|change| change.option.is_none());
        let path = operands.next()?.value.as_deref().filter(|_| operands.next().is_none())?;
        Some(NUMBER.replace_all(path, "N").into_owned())
    };
    let (old, new) = (shape(removed)?, shape(added)?);
    let (old_parts, new_parts): (Vec<&str>, Vec<&str>) =
        (old.split('/').collect(), new.split('/').collect());
    let has_all = |these: &[&str], those: &[&str]| {
        those.iter().all(|part| these.contains(part) || *part == "N")
    };
    let is_near = old != new
        && old_parts.len() > 2
        && old_parts.last() == new_parts.last()
        && (has_all(&new_parts, &old_parts) || has_all(&old_parts, &new_parts));
    let difference = Difference {
        remedy: format!("`{new}`"),
        failed: Some(format!("{} {old}", failure.attempt.title())),
        ..Difference::default()
    };
    (is_near && failure.is_about_something_missing()).then_some(Retry::Changed(difference))
}

/// Options or variables that came, went or changed.
fn other_settings(
    failure: &Failure,
    command: Option<&Command>,
    removed: &[Change],
    added: &[Change],
) -> Option<Retry> {
    if removed.iter().chain(added).any(|change| change.option.is_none()) {
        return None;
    }
    let is_blamed = |change: &Change| change.is_blamed_by(failure);
    let is_renamed = |change: &Change| {
        change.value().is_some() && added.iter().any(|new| new.value() == change.value())
    };
    // Leaving out what the error did not blame is how a check gets weaker.
    let is_usage = failure.headline.to_lowercase().starts_with("usage:");
    let wants_a_terminal = |change: &Change| listed("-t -it -ti -i --tty", change.name());
    let may_go = removed.iter().any(is_blamed)
        || removed.iter().all(is_renamed)
        || removed.iter().all(wants_a_terminal)
        || is_usage;
    let may_come = |change: &Change| {
        let replaces = |old: &Change| {
            is_blamed(old) && old.name() == change.name()
                || old.value().is_some() && old.value() == change.value()
        };
        let is_asked_for = failure.hints.iter().any(|hint| hint == change.name())
            || command.is_none() && is_blamed(change);
        let whole = change.shown().replacen(' ', "=", 1);
        is_safe_setting(&whole)
            || change.value() == Some("")
            || (is_asked_for || removed.iter().any(replaces)) && !is_bypass(&whole)
    };
    // Another order or issue is another question, and no cure.
    let is_another_record = failure.is_about_something_missing()
        && removed.iter().any(|old| old.value().is_some_and(|id| NUMBER.is_match(id)));
    if !may_go || !added.iter().all(may_come) || is_another_record {
        return None;
    }
    let remedy = match (removed, added) {
        ([], _) => format!("adding {}", listing(added)),
        (_, []) => format!("{LEAVING_OUT} {}", listing(removed)),
        _ => format!("{} {IN_PLACE_OF} {}", listing(added), listing(removed)),
    };
    let is_whole =
        |change: &&Change| change.value().is_none() || command.is_none() && is_blamed(change);
    let culprit = removed.iter().find(is_whole).and_then(|change| change.option.clone());
    Some(Retry::Changed(Difference { remedy, culprit, ..Difference::default() }))
}
