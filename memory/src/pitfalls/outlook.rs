//! Whether a pitfall is likely to come again, and what shows that it is gone.

use super::difference::{IN_PLACE_OF, LEAVING_OUT};
use super::{Cause, Pitfall};
use crate::capture::{Call, Target};
use crate::cues::Cue;
use crate::pattern;
use crate::redact::REDACTED;
use crate::shell::{Command, Script, Word};
use crate::text::listed;

/// For each conversation that it came in, how many may go by without it before warnings stop.
const QUIET_PER_CONVERSATION: u32 = 12;
const MAX_QUIET: u32 = 60;
/// The same for what has come only once, and may have been a slip.
const QUIET_AFTER_ONE: u32 = 3;
/// So many instances are no slip, even in one conversation.
const HABITUAL: u32 = 3;

// As a pattern, this would match a name of one letter, so a shell that passes it has no such rule.
pattern!(BRACKETED_NAME = r"\[[A-Za-z.]{2,}\]");

/// When the agent is told of it, other than at the failure.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Warning {
    Never,
    /// With the first call of its program and subcommands.
    AtTheCall,
    /// In the briefing, and else with that call.
    AtTheStart,
}

impl Pitfall {
    /// `times` is how often it has come.
    pub(crate) fn warning(&self, times: u32) -> Warning {
        // One instance shows how the shell or a hook is set up.
        let is_setup = matches!(self.cause, Cause::Pattern | Cause::Hook);
        let is_habit = times >= HABITUAL && matches!(self.cause, Cause::Folder | Cause::Advice);
        let keeps_coming = self.conversations > 1 || is_setup || is_habit;
        let timeout = match keeps_coming {
            true => QUIET_PER_CONVERSATION.saturating_mul(self.conversations + u32::from(is_setup)),
            false => QUIET_AFTER_ONE,
        };
        // An edit is there to stay, and nobody can foresee that others will have pushed.
        let is_past =
            !self.edits.is_empty() || self.commands.iter().any(|step| step.starts_with("git "));
        match keeps_coming {
            _ if is_past || self.subject.is_empty() || self.quiet >= timeout.min(MAX_QUIET) => {
                Warning::Never
            }
            true => Warning::AtTheStart,
            false if self.is_hard_to_guess() => Warning::AtTheCall,
            false => Warning::Never,
        }
    }

    /// Whether a command needed something that the agent did not know of. What only has to be
    /// left out is soon put right, and a tool's call that has just worked shows that it knows.
    fn is_hard_to_guess(&self) -> bool {
        let is_a_tool =
            self.subject.starts_with("mcp__") || self.subject.starts_with(char::is_uppercase);
        // Any call of `gh api` or `curl` is no sign that this one address is next.
        let is_of_an_address = self.failed.split(' ').any(|word| word.contains("/N"));
        // Nor is any call of a program a sign that one wrong value is.
        let is_of_a_value = self.culprit.is_none()
            && self.change.as_ref().is_some_and(|change| change.contains(IN_PLACE_OF));
        !is_a_tool
            && !is_of_a_value
            && !is_of_an_address
            && self.change.as_ref().is_some_and(|change| !change.starts_with(LEAVING_OUT))
    }

    /// Whether a call could have had it.
    pub(crate) fn is_at_stake_in(&self, call: &Call, script: &Script) -> bool {
        match self.cause {
            Cause::Usage | Cause::Unknown if self.conversations == 1 || self.culprit.is_some() => {
                script.steps().any(|command| command.title() == self.subject)
                    || call.tool == self.subject
            }
            Cause::Usage | Cause::Unknown | Cause::Lint => {
                Cue::of_call(call, script).contains(&Cue::of_title(&self.subject))
            }
            _ => true,
        }
    }

    /// Whether a call that worked shows that it is no longer so. `worked` vouches for a command.
    pub(crate) fn is_refuted_by(
        &self,
        call: &Call,
        script: &Script,
        worked: impl Fn(&Command) -> bool,
    ) -> bool {
        let culprit = self.culprit.as_deref().unwrap_or_default();
        // Another shell, or `noglob`, is a way round it.
        let is_shielded =
            || script.commands.iter().any(|one| listed("bash sh noglob", &one.words[0].text));
        match &call.target {
            _ if !self.commands.is_empty() || !self.edits.is_empty() => false,
            Target::Look(path) | Target::Edit { path, .. } => {
                self.cause == Cause::MissingFile && path == culprit
            }
            Target::Service(arguments) => {
                let has_it = |(name, value): (&str, &str)| {
                    arguments.get(name).is_some_and(|given| given == value)
                };
                call.tool == self.subject && culprit.split_once('=').is_some_and(has_it)
            }
            Target::Command(_) if self.cause == Cause::Pattern && is_shielded() => false,
            Target::Command(_) => {
                script.steps().any(|command| self.is_trap(command) && worked(command))
            }
        }
    }

    /// Whether it is a command that should have failed.
    fn is_trap(&self, command: &Command) -> bool {
        let is_subject = command.title() == self.subject;
        let has_brackets = |word: &Word| {
            word.is_pattern && BRACKETED_NAME.is_match(&word.written.replace(REDACTED, ""))
        };
        match (self.cause, &self.culprit) {
            (Cause::Pattern, _) => command.words.iter().any(has_brackets),
            (Cause::MissingProgram, _) => command.launch()[0] == self.subject,
            (Cause::Usage | Cause::Unknown, Some(culprit)) => {
                is_subject && command.arguments().iter().any(|word| word.name() == culprit)
            }
            (Cause::Usage, None) => is_subject,
            // What needed another folder passes as it was, once the shell is there.
            (Cause::Unknown, None) => {
                let was_changed =
                    self.instead.as_ref().is_some_and(|instead| *instead != self.failed);
                was_changed && command.summary() == self.failed
            }
            _ => false,
        }
    }
}
