//! Follows a failure until the same thing succeeds, to see what made the difference.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Call, Capture, Target, keep_last};
use crate::feedback::OBSERVED;
use crate::pattern;
use crate::pitfalls::{Attempt, Cause, Difference, Failure, Pitfall, Retry, compare, is_clean};
use crate::record::{Details, Id};
use crate::redact::redact;
use crate::shell::{Command, Script, join};
use crate::store::Action;
use crate::text::{file_name, listed, one_line};

const MAX_OPEN: usize = 8;
/// After more steps than this, nobody can say which of them was the fix.
const MAX_COMMANDS: usize = 3;
const MAX_FILES: usize = 4;
/// After more calls than this, a similar one has a purpose of its own.
const MAX_CALLS_TO_A_CHANGE: u32 = 4;
const SNIPPET_BYTES: usize = 100;

pattern!(
    SETTINGS_FILE = r"(?i)\.(?:json|toml|ya?ml|ini|cfg|conf|properties|mod|gradle)$|\.config\.|(?:^|/)(?:\.env|\.\w+rc|[a-z]+file$|requirements)"
);
pattern!(FORMATTING = r"(?i)fmt|format|prettier|black|isort|style|lint");
pattern!(TEST_FILE = r"(?i)(?:^|[/_.-])(?:tests?|specs?)(?:[/_.-]|$)");

/// A failure whose call has not succeeded since.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenFailure {
    error: Id,
    pub failure: Failure,
    agent: Option<String>,
    /// The other commands of the failed script, which are no steps when they come again.
    company: Vec<String>,
    /// What has been done since.
    since: Pitfall,
    /// Where a `cd` has led since.
    folder: String,
    calls: u32,
    /// The call with which the error gave way to another. `since` is complete, and awaits its success.
    awaited: Option<Attempt>,
    /// It came from code that this conversation had just written.
    self_made: bool,
    /// A step is not known to be safe, or there were too many to tell.
    spoiled: bool,
}

impl OpenFailure {
    pub fn is_overcome(&self) -> bool {
        self.awaited.is_some()
    }

    fn compare(&self, attempt: &Attempt, command: Option<&Command>) -> Option<Retry> {
        let folder = join(&self.folder, &attempt.folder);
        let attempt = Attempt { folder, ..attempt.clone() };
        if let Some(awaited) = &self.awaited {
            return (attempt.summary == awaited.summary).then_some(Retry::Same);
        }
        let retry = compare(&self.failure, &attempt, command)?;
        // After an edit, that is the likelier cure.
        let is_prompt = self.calls < MAX_CALLS_TO_A_CHANGE && self.since.edits.is_empty();
        (matches!(retry, Retry::Same) || is_prompt).then_some(retry)
    }

    fn note_change(&mut self, retry: &Attempt, difference: Difference) {
        let Difference { remedy, failed, culprit, is_folder } = difference;
        // Going back to a known place undoes an earlier `cd`, and says nothing of the program.
        self.spoiled |= is_folder && retry.folder.starts_with(['/', '~', '$']);
        self.since.instead = Some(retry.summary.clone());
        self.since.change = Some(remedy);
        self.since.failed = failed.unwrap_or(std::mem::take(&mut self.since.failed));
        self.since.culprit = self.since.culprit.take().or(culprit);
    }

    fn note_step(&mut self, command: &Command) {
        let (name, step) = (command.name(), command.summary());
        let is_idle = command.only_looks() && command.is_known_safe();
        let is_bookkeeping = ["git add", "git commit", "git push"].contains(&name.as_str());
        // Another test or check being tried out is no step towards this one.
        let is_aside = name.split([' ', ':']).any(|word| {
            listed("lint check vet clippy jest", word)
                || word.ends_with("test") && !word.contains('_')
        });
        let is_aside =
            is_aside || FORMATTING.is_match(&name) && !FORMATTING.is_match(&self.failure.text());
        if self.is_overcome() || is_idle || is_bookkeeping || self.company.contains(&step) {
            return;
        }
        // A template is copied over what is there, unless that was missing.
        let overwrites = command.program() == "cp" && !self.failure.is_about_something_missing();
        self.spoiled |= overwrites || !command.is_known_safe() || step.contains('…');
        let step = match command.folder.as_str() {
            folder if folder.is_empty() || folder == self.failure.attempt.folder => step,
            folder => format!("cd {folder} && {step}"),
        };
        if !is_aside && !self.spoiled && !self.since.commands.contains(&step) {
            self.since.commands.push(step);
        }
        self.spoiled |= self.since.commands.len() > MAX_COMMANDS;
    }

    fn note_edit(&mut self, path: &str, added: &str) {
        let is_scratch = self.self_made
            && TEST_FILE.is_match(path)
            && !self.since.failed.contains(file_name(path));
        if self.is_overcome() || is_scratch {
            return;
        }
        let snippet = Some(one_line(&redact(added))).filter(|text| text.len() <= SNIPPET_BYTES);
        let edits = &mut self.since.edits;
        edits.retain(|(edited, _)| edited != path);
        edits.push((path.to_owned(), snippet.unwrap_or_default()));
        self.spoiled |= edits.len() > MAX_FILES;
        keep_last(edits, MAX_FILES);
    }

    /// Takes in a script, and tells whether it tried the failed command again.
    fn note_script(&mut self, script: &Script, counts: impl Fn(&Command) -> bool) -> bool {
        for command in &script.commands {
            let attempt = Attempt::of_command(command);
            let retry = self.compare(&attempt, Some(command)).filter(|_| !command.is_nested);
            match retry {
                Some(_) if !counts(command) => return false,
                Some(Retry::Changed(difference)) => self.note_change(&attempt, difference),
                Some(Retry::Same) => {}
                None => {
                    self.note_step(command);
                    continue;
                }
            }
            return true;
        }
        let goes_to = script.steps().rfind(|command| command.program() == "cd");
        if let Some(command) = goes_to {
            let to = command.operands().first().map_or("~", |word| &word.text);
            self.folder = join(&self.folder, &join(&command.folder, to));
        }
        false
    }

    /// Takes in a call, and tells whether it tried the failed one again.
    fn note_call(
        &mut self,
        call: &Call,
        script: &Script,
        counts: impl Fn(&Command) -> bool,
    ) -> bool {
        let is_retry = match &call.target {
            // What a subagent does may be the cure, but its calls are not the retry.
            Target::Command(_) if call.agent != self.agent => self.note_script(script, |_| false),
            Target::Command(_) => self.note_script(script, counts),
            Target::Edit { path, added } => {
                self.note_edit(path, added);
                false
            }
            Target::Service(arguments) => {
                let attempt = Attempt::of_service(&call.tool, arguments);
                let retry = self.compare(&attempt, None).filter(|_| call.agent == self.agent);
                let is_retry = retry.is_some();
                if let Some(Retry::Changed(difference)) = retry {
                    self.note_change(&attempt, difference);
                }
                is_retry
            }
            Target::Look(_) => false,
        };
        self.calls += 1;
        // Leaving the sandbox is no fix to pass on, and no plain retry either.
        self.spoiled |= is_retry && call.is_unconfined;
        is_retry
    }
}

fn script_of(call: &Call) -> Script {
    match &call.target {
        Target::Command(command) => Script::parse(&redact(command)),
        _ => Script::default(),
    }
}

impl Capture<'_, '_> {
    pub(super) fn follow_failure(
        &mut self,
        call: &Call,
        failure: Failure,
        error: Id,
    ) -> Result<()> {
        let (script, mut self_made) = (script_of(call), false);
        let has_started = !failure.is_about_something_missing() && failure.cause != Cause::Usage;
        let is_the_failing_part = |command: &Command| command.summary() == failure.attempt.summary;
        for mut open in std::mem::take(&mut self.progress.failures) {
            let before = open.clone();
            if !open.note_call(call, &script, is_the_failing_part) {
                // A step that failed has cured nothing, but may have done harm.
                self.progress.failures.push(OpenFailure { spoiled: open.spoiled, ..before });
                continue;
            }
            self_made |= open.self_made;
            // One path left unquoted among many is nothing against quoting.
            if open.error == error && failure.cause != Cause::Pattern {
                self.judge_known_fixes(&open.failure, error, &open.since, -OBSERVED)?;
            } else if open.error != error
                && (open.is_overcome() || has_started && open.since.has_remedy())
            {
                let awaited = Some(failure.attempt.clone());
                self.progress.failures.push(OpenFailure { awaited, ..open });
            }
        }
        let is_own_work =
            |path: &String| failure.mentions(path) || failure.is_test && TEST_FILE.is_match(path);
        let teaches_nothing = failure.is_slip && failure.cause == Cause::Unknown
            || matches!(
                failure.cause,
                Cause::Hook | Cause::MissingFile | Cause::Folder | Cause::Lint
            )
            || matches!(call.target, Target::Look(_));
        if !teaches_nothing {
            self.progress.failures.push(OpenFailure {
                error,
                agent: call.agent.clone(),
                company: script.commands.iter().map(Command::summary).collect(),
                since: Pitfall::of(&failure),
                folder: String::new(),
                calls: 0,
                awaited: None,
                self_made: self_made || self.progress.snapshot.files().iter().any(is_own_work),
                spoiled: false,
                failure,
            });
        }
        keep_last(&mut self.progress.failures, MAX_OPEN);
        Ok(())
    }

    /// `output` is needed where the script's status says nothing of a command.
    pub(super) fn on_success(&mut self, call: &Call, output: &str) -> Result<()> {
        let script = script_of(call);
        let is_muted = matches!(&call.target, Target::Command(text) if text.contains("||") || text.contains("2>/dev/null"));
        let seems_fine = std::cell::LazyCell::new(|| !is_muted && is_clean(output));
        self.progress.has_moved |= script.runs("cd");
        let worked = |command: &Command, error: &str| {
            command.decides_status || *seems_fine && !output.contains(error)
        };
        self.check_pitfalls(call, &script, worked)?;
        for mut open in std::mem::take(&mut self.progress.failures) {
            let error = open.failure.message.clone();
            match open.note_call(call, &script, |command| worked(command, &error)) {
                true if open.spoiled => {}
                true => self.record_success(open)?,
                false => self.progress.failures.push(open),
            }
        }
        Ok(())
    }

    fn record_success(&mut self, open: OpenFailure) -> Result<()> {
        let OpenFailure { failure, since: mut pitfall, self_made, .. } = open;
        let Some(mut error) = self.change.get(open.error)? else { return Ok(()) };
        let starts_a_service =
            pitfall.commands.iter().any(|step| step.contains(" up") || step.contains("start"));
        if !pitfall.has_remedy() || failure.is_transient() && !starts_a_service {
            if let Some(Details::Error(details)) = &mut error.details
                && !self_made
                && failure.cause == Cause::Unknown
            {
                details.flaky += 1;
                self.change.cause = "it passed on a retry with nothing changed".into();
                self.change.save_derived(&error, Action::Updated)?;
            }
            return Ok(());
        }
        if self.judge_known_fixes(&failure, error.id, &pitfall, OBSERVED)? {
            return Ok(());
        }
        // Mending code for a test or a compiler is ordinary work, as is mending what was just
        // written. So an edit teaches only if it is to the settings, or to the file that the error names.
        let is_ordinary = self_made || failure.is_of_the_code();
        let teaches = |(path, _): &(String, String)| {
            SETTINGS_FILE.is_match(path) && !self_made || !is_ordinary && failure.mentions(path)
        };
        if !pitfall.edits.iter().all(teaches) {
            // Beside such edits, a step is surely part of the cure only if something was missing.
            if pitfall.commands.is_empty() || !failure.is_about_something_missing() {
                return Ok(());
            }
            pitfall.edits.clear();
        }
        if failure.is_telling() { self.teach(&failure, &error, pitfall) } else { Ok(()) }
    }
}
