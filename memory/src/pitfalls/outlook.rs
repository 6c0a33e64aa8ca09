//! Whether a pitfall is likely to come again, and what shows that it is gone.

use super::{Cause, Pitfall};
use crate::capture::Call;
use crate::cues::Cue;
use crate::pattern;
use crate::shell::{Command, Script};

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
    /// With the first call of its program.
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
        let patience = match keeps_coming {
            true => QUIET_PER_CONVERSATION.saturating_mul(self.conversations + u32::from(is_setup)),
            false => QUIET_AFTER_ONE,
        };
        // An edit is there to stay, and nobody can foresee that others will have pushed.
        let is_past =
            !self.edits.is_empty() || self.commands.iter().any(|step| step.starts_with("git "));
        match keeps_coming {
            _ if is_past || self.subject.is_empty() || self.quiet >= patience.min(MAX_QUIET) => {
                Warning::Never
            }
            true => Warning::AtTheStart,
            false if self.change.is_some() => Warning::AtTheCall,
            false => Warning::Never,
        }
    }

    /// Whether a call could have had it.
    pub(crate) fn is_at_stake_in(&self, call: &Call, script: &Script) -> bool {
        match self.cause {
            Cause::Usage | Cause::Unknown if self.conversations > 1 && self.culprit.is_some() => {
                script.steps().any(|command| command.title() == self.subject)
                    || call.tool == self.subject
            }
            Cause::Usage | Cause::Unknown | Cause::Lint => {
                Cue::of_call(call, script).contains(&Cue::of_title(&self.subject))
            }
            _ => true,
        }
    }

    /// Whether a command that worked shows that it is no longer so.
    pub(crate) fn is_refuted_by(&self, command: &Command) -> bool {
        let is_subject = command.title() == self.subject;
        match (self.cause, &self.culprit) {
            (Cause::Pattern, _) => command
                .words
                .iter()
                .any(|word| word.is_pattern && BRACKETED_NAME.is_match(&word.written)),
            (Cause::MissingProgram, _) => command.launch()[0] == self.subject,
            (Cause::Usage | Cause::Unknown, Some(culprit)) => {
                is_subject && command.arguments().iter().any(|word| word.name() == culprit)
            }
            (Cause::Usage, None) => is_subject,
            // What needed a step first, or another folder, passes as it was once it has those.
            (Cause::Unknown, None) => {
                let was_changed =
                    self.instead.as_ref().is_some_and(|instead| *instead != self.failed);
                was_changed && command.summary() == self.failed
            }
            _ => false,
        }
    }
}
