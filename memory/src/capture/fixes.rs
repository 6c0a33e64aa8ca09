//! Follows a failure until the same thing succeeds, and keeps what made the difference.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::shell::Line;
use super::{Call, Capture, Target, file_name, keep_last};
use crate::feedback::OBSERVED;
use crate::pattern;
use crate::record::{Details, Edge, Id, Kind, Memory, Relation, Source};
use crate::redact::redact;
use crate::store::Action;
use crate::text::topics::automatic_tags;
use crate::text::{clip, hex_hash, one_line};

const MAX_OPEN: usize = 8;
/// After more steps than this, nobody can say which of them was the fix.
const MAX_COMMANDS: usize = 3;
const MAX_FILES: usize = 4;
const SNIPPET_BYTES: usize = 100;

pattern!(TEST_FILE = r"(?i)(?:^|[/_.-])(?:tests?|specs?)(?:[/_.-]|$)");
pattern!(BOOKKEEPING = r"^(?:cd [^&]+&& )?git (?:-C [^ ]+ )?(?:add|commit|push)\b");
pattern!(VERBOSITY = r" (?:-[xsvq]+|--verbos[a-z]+(?:=[0-9])?|--quiet|--tb=[a-z]+|--nocapture)\b");

/// What was done between a failure and the success.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remedy {
    pub commands: Vec<String>,
    /// Each file, with the start of the last text put into it.
    pub edits: Vec<(String, String)>,
    /// The call that worked, if it is not the one that failed.
    pub instead: Option<String>,
    /// The call that failed.
    pub failed: String,
}

impl Remedy {
    fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.edits.is_empty() && self.instead.is_none()
    }

    /// An edit mends one place, so it says nothing about the same message from another.
    pub(super) fn applies_to(&self, failure: &Failure, output: &str) -> bool {
        let is_only_edits = self.commands.is_empty() && self.instead.is_none();
        let same_place = self.edits.iter().any(|(path, _)| output.contains(file_name(path)));
        !is_only_edits || same_place || failure.attempt == self.failed
    }

    /// Whether all of this was part of `done`.
    fn is_within(&self, done: &Self) -> bool {
        let edited =
            |(path, _): &(String, String)| done.edits.iter().any(|(other, _)| other == path);
        self.commands.iter().all(|command| done.commands.contains(command))
            && self.edits.iter().all(edited)
            && (self.instead.is_none() || self.substitution() == done.substitution())
    }

    /// The words that the working call has and the failed one lacks: `python3`, say.
    fn substitution(&self) -> Vec<&str> {
        let words = self.instead.iter().flat_map(|instead| instead.split(' '));
        words.filter(|word| !self.failed.split(' ').any(|old| old == *word)).collect()
    }

    fn describe(&self) -> String {
        let ran = self.commands.iter().map(|command| format!("running `{command}`"));
        let edited = self.edits.iter().map(|(path, added)| match added.is_empty() {
            true => format!("editing {path}"),
            false => format!("editing {path} (`{added}`)"),
        });
        let instead = self.instead.iter().map(|call| format!("running `{call}` instead"));
        ran.chain(edited).chain(instead).collect::<Vec<_>>().join(", then ")
    }
}

impl Memory {
    pub(super) fn remedy(&self) -> Option<&Remedy> {
        if let Some(Details::Fix(remedy)) = &self.details { Some(remedy) } else { None }
    }
}

/// A failure whose call has not succeeded since.
#[derive(Serialize, Deserialize)]
pub struct OpenFailure {
    error: Id,
    pub headline: String,
    agent: Option<String>,
    goal: Vec<String>,
    pub since: Remedy,
    /// The error gave way to another, so `since` is complete and awaits the success.
    pub overcome: bool,
    /// It came from code that this conversation had just written.
    self_made: bool,
    /// A step was reckless, or there were too many to tell.
    spoiled: bool,
}

impl OpenFailure {
    fn is_retried_by(&self, call: &Call, goal: &[String]) -> bool {
        // A mistyped or renamed subcommand, which the error then names.
        let corrects_a_word = || {
            let mut changed =
                self.goal.iter().zip(goal).filter(|(old, new)| old != new).map(|(old, _)| old);
            let is_named =
                |old: &String| !old.contains(['.', ' ']) && self.headline.contains(old.as_str());
            goal.len() == self.goal.len()
                && goal.len() > 1
                && changed.next().is_some_and(is_named)
                && changed.next().is_none()
        };
        self.agent == call.agent
            && !goal.is_empty()
            && (self.goal == goal || call.target.command().is_some() && corrects_a_word())
    }

    /// All that was done up to and including `retry`.
    fn remedy_with(&self, retry: &Call) -> Remedy {
        let described = retry.describe();
        let differs =
            VERBOSITY.replace_all(&described, "") != VERBOSITY.replace_all(&self.since.failed, "");
        Remedy { instead: differs.then_some(described), ..self.since.clone() }
    }

    fn note_step(&mut self, call: &Call, is_scratch: bool) {
        let Remedy { commands, edits, .. } = &mut self.since;
        match &call.target {
            Target::Command(command) => {
                let (line, described) = (Line::parse(command), call.describe());
                self.spoiled |= line.is_reckless();
                if line.may_change_things()
                    && !BOOKKEEPING.is_match(&described)
                    && !commands.contains(&described)
                {
                    commands.push(described);
                }
            }
            Target::Edit { path, added } if !is_scratch => {
                let snippet =
                    Some(one_line(&redact(added))).filter(|text| text.len() <= SNIPPET_BYTES);
                edits.retain(|(edited, _)| edited != path);
                edits.push((path.clone(), snippet.unwrap_or_default()));
            }
            _ => {}
        }
        self.spoiled |= commands.len() > MAX_COMMANDS || edits.len() > MAX_FILES;
        keep_last(commands, MAX_COMMANDS);
        keep_last(edits, MAX_FILES);
    }
}

fn goal_of(call: &Call) -> Vec<String> {
    let goal = match &call.target {
        Target::Command(command) => Line::parse(&redact(command)).goal(),
        Target::Service(arguments) => {
            let mut values: Vec<String> =
                arguments.values().map(|value| hex_hash(&[value])).collect();
            values.sort();
            [vec![call.tool.clone()], values].concat()
        }
        Target::Edit { .. } | Target::Look(_) => Vec::new(),
    };
    // An inline script is known by its hash, so that its text is not kept.
    goal.into_iter().map(|word| if word.len() > 80 { hex_hash(&[&word]) } else { word }).collect()
}

fn is_reckless(call: &Call) -> bool {
    call.target.command().is_some_and(|command| Line::parse(command).is_reckless())
}

impl Capture<'_, '_> {
    pub(super) fn follow_failure(
        &mut self,
        call: &Call,
        failure: &Failure,
        error: Id,
    ) -> Result<()> {
        let goal = goal_of(call);
        let retried = |open: &mut OpenFailure| {
            open.is_retried_by(call, &goal) && (!open.overcome || open.error == error)
        };
        let mut self_made = false;
        for mut open in self.progress.failures.extract_if(.., retried).collect::<Vec<_>>() {
            let tried = open.remedy_with(call);
            if open.error == error {
                self_made = open.self_made;
                self.judge_known_fixes(error, &tried, -OBSERVED)?;
            } else if !failure.did_not_start() && !tried.is_empty() {
                open.spoiled |= is_reckless(call);
                self.progress.failures.push(OpenFailure { since: tried, overcome: true, ..open });
            }
        }
        let is_own_work =
            |path: &String| failure.mentions(path) || failure.is_test && TEST_FILE.is_match(path);
        let is_retry =
            self.progress.failures.iter().any(|open| open.goal == goal && open.self_made);
        self.progress.failures.push(OpenFailure {
            error,
            headline: failure.headline.clone(),
            agent: call.agent.clone(),
            goal,
            since: Remedy { failed: failure.attempt.clone(), ..Remedy::default() },
            overcome: false,
            self_made: self_made
                || is_retry
                || self.progress.snapshot.files().iter().any(is_own_work),
            spoiled: false,
        });
        keep_last(&mut self.progress.failures, MAX_OPEN);
        Ok(())
    }

    pub(super) fn on_success(&mut self, call: &Call) -> Result<()> {
        let goal = goal_of(call);
        let solved = self.progress.failures.extract_if(.., |open| open.is_retried_by(call, &goal));
        for open in solved.collect::<Vec<_>>() {
            let remedy = if open.overcome { open.since.clone() } else { open.remedy_with(call) };
            if !open.spoiled && !is_reckless(call) {
                self.record_success(&open, remedy)?;
            }
        }
        for open in self.progress.failures.iter_mut().filter(|open| !open.overcome) {
            // Another test or script being tried out is no step towards this one.
            let is_aside = match &call.target {
                Target::Edit { path, .. } => {
                    TEST_FILE.is_match(path)
                        && !open.since.failed.contains(file_name(path))
                        && open.self_made
                }
                _ => goal.iter().any(|word| TEST_FILE.is_match(word) || word.ends_with("test")),
            };
            if !is_aside || is_reckless(call) || matches!(call.target, Target::Edit { .. }) {
                open.note_step(call, is_aside);
            }
        }
        Ok(())
    }

    fn record_success(&mut self, open: &OpenFailure, mut remedy: Remedy) -> Result<()> {
        let Some(mut error) = self.change.get(open.error)? else { return Ok(()) };
        if remedy.is_empty() {
            if let Some(Details::Error(details)) = &mut error.details
                && !open.self_made
            {
                details.flaky += 1;
                self.change.cause = "it passed on a retry with nothing changed".into();
                self.change.save_derived(&error, Action::Updated)?;
            }
            return Ok(());
        }
        if self.judge_known_fixes(error.id, &remedy, OBSERVED)? {
            return Ok(());
        }
        // Mending what was just written is ordinary work. Beside other steps, it may have been
        // the real fix, so those teach nothing either.
        let edits_the_test = |(path, _): &(String, String)| {
            TEST_FILE.is_match(path) && remedy.failed.contains(file_name(path))
        };
        let self_made = open.self_made || remedy.edits.iter().any(edits_the_test);
        if self_made && !remedy.edits.is_empty() && remedy.commands.is_empty() {
            return Ok(());
        }
        if self_made {
            remedy.edits.clear();
        }
        let text = format!(
            "`{}` failed with: {}\nFixed by {}.",
            remedy.failed,
            open.headline,
            remedy.describe()
        );
        let key = format!("fix:{}", &hex_hash(&[&error.id.to_string(), &remedy.describe()])[..16]);
        let mut fix = Memory {
            key: Some(key.clone()),
            details: Some(Details::Fix(remedy)),
            ..self.new_memory(Kind::Fix, Source::Tool, &clip(&text, 1500))
        };
        if self.change.was_forgotten(&fix)? || self.change.by_key(self.scope, &key)?.is_some() {
            return Ok(());
        }
        fix.add_tags(automatic_tags(&fix.text));
        self.change.cause = "the call that had failed succeeded".into();
        self.change.save(&fix, Action::Added)?;
        self.change.link(Edge::new(fix.id, Relation::Resolves, error.id))
    }

    /// Gives feedback to each known fix that `done` holds, and tells whether there was one.
    fn judge_known_fixes(&mut self, error: Id, done: &Remedy, valence: f64) -> Result<bool> {
        let mut tried = self.change.related(error, Relation::Resolves)?;
        // Editing the same file again need not be the same edit, so it is not held against it.
        tried.retain(|fix| {
            fix.remedy().is_some_and(|r| r.is_within(done) && (valence > 0.0 || r.edits.is_empty()))
        });
        self.change.cause =
            if valence > 0.0 { "the fix worked again" } else { "the fix did not work" }.into();
        for fix in &tried {
            if valence > 0.0 {
                let counted =
                    Memory { repeats: fix.repeats + 1, at: self.at.max(fix.at), ..fix.clone() };
                self.change.save_derived(&counted, Action::Repeated)?;
            }
            self.change.apply_feedback(fix.id, valence)?;
        }
        Ok(!tried.is_empty())
    }
}
