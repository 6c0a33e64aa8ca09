//! Pitfalls: a cause of failure with what works instead, as one short lesson for all its instances.

mod attempt;
mod cause;
mod difference;
mod failure;
mod offer;
mod outlook;
mod signature;
mod wording;

pub(crate) use attempt::Attempt;
pub use cause::{Cause, LintRule};
pub(crate) use difference::{Difference, Retry, compare};
pub use failure::shows_failure;
pub(crate) use failure::{Failure, is_clean};
pub(crate) use outlook::Warning;
use serde::{Deserialize, Serialize};

use crate::guards::is_program;
use crate::record::{Details, Memory, Source, is_default};
use crate::shell::{Script, is_standard_tool};
use crate::text::{file_name, hex_hash, listed};

/// Up to this length, a lesson has the failed command or the path in full.
const WHOLE_BYTES: usize = 70;
const MAX_LINT_RULES: usize = 20;

/// The details of a memory of the kind `fix`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pitfall {
    /// The call that failed.
    pub failed: String,
    /// Steps that had to come first.
    pub commands: Vec<String>,
    /// Each edited file, with the start of the last text put into it.
    pub edits: Vec<(String, String)>,
    /// The call that worked, if it is not the one that failed.
    pub instead: Option<String>,
    /// What that changed, in words.
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Cause,
    /// How the failed call starts. Empty in what an earlier version stored.
    #[serde(skip_serializing_if = "is_default")]
    pub subject: String,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// The argument that is at fault.
    #[serde(skip_serializing_if = "is_default")]
    pub culprit: Option<String>,
    /// A linter's rules that were broken, the commonest first.
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Vec<LintRule>,
    /// In how many conversations it came.
    #[serde(skip_serializing_if = "is_default")]
    pub conversations: u32,
    /// How many have used the program since, and not had it.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet: u32,
}

impl Pitfall {
    /// What the failure tells by itself.
    pub(crate) fn of(failure: &Failure) -> Self {
        let Failure { attempt, cause, culprit, .. } = failure;
        let subject = match cause {
            Cause::MissingProgram => culprit.clone().unwrap_or_default(),
            // Any other program or subcommand may be the project's own.
            Cause::Pattern if attempt.launch != ["git"] && !is_standard_tool(&attempt.title()) => {
                "sh".into()
            }
            _ => attempt.title(),
        };
        let culprit = culprit.clone().filter(|word| !listed(&subject, word));
        let is_of_a_file = !attempt.is_command && attempt.arguments.is_empty();
        let is_short = attempt.summary.len() <= WHOLE_BYTES;
        let failed = match (cause, &culprit) {
            (Cause::Usage, Some(word)) => format!("{subject} {word}"),
            (Cause::Hook | Cause::Advice, _) if is_of_a_file && !is_short => {
                format!("{subject} {}", file_name(&attempt.summary))
            }
            (Cause::Hook | Cause::Advice | Cause::Unknown, _)
                if is_short && (is_of_a_file || attempt.is_command) =>
            {
                attempt.summary.clone()
            }
            _ => subject.clone(),
        };
        let (message, rules) = (failure.message.clone(), failure.rules.clone());
        Self {
            failed,
            cause: *cause,
            subject,
            message,
            culprit,
            rules,
            conversations: 1,
            ..Self::default()
        }
    }

    /// Counts one more instance.
    pub(crate) fn add_instance(&mut self, failure: &Failure, is_another_conversation: bool) {
        self.conversations += u32::from(is_another_conversation);
        self.quiet = 0;
        for broken in &failure.rules {
            let known = self.rules.iter().position(|rule| rule.name == broken.name);
            let rule = match known.map(|at| self.rules.remove(at)) {
                Some(rule) => LintRule {
                    times: rule.times + 1,
                    message: rule.message.or(broken.message.clone()),
                    ..rule
                },
                None => broken.clone(),
            };
            self.rules.insert(self.rules.partition_point(|other| other.times > rule.times), rule);
        }
        self.rules.truncate(MAX_LINT_RULES);
    }

    /// Whether it is true of this machine whatever the project, and names nothing of one.
    pub(crate) fn is_of_the_machine(&self) -> bool {
        let is_of_an_option = self.culprit.as_ref().is_some_and(|word| word.starts_with('-'));
        let named = self.change.iter().flat_map(|change| change.split('`').skip(1).step_by(2));
        let is_common = |word: &str| {
            is_known_program(word)
                || word == "compose"
                || word.starts_with('-') && !word.contains('=')
        };
        let is_general = self.commands.is_empty()
            && self.edits.is_empty()
            && named.flat_map(str::split_whitespace).all(is_common);
        is_general
            && match self.cause {
                Cause::Pattern => true,
                Cause::MissingProgram => is_known_program(&self.subject),
                Cause::Usage => is_standard_tool(&self.subject) && is_of_an_option,
                _ => false,
            }
    }

    /// The key of the one memory for its cause. Any other remedy adds its own hash to that.
    pub(crate) fn key(&self, failure: &Failure) -> String {
        let program = self.subject.split(' ').next().unwrap_or_default();
        match self.cause {
            Cause::Lint => format!("{}lint", key_prefix("")),
            Cause::Unknown | Cause::Usage | Cause::MissingProgram => {
                format!("{}{}", key_prefix(program), failure.hash)
            }
            _ => format!("{}{}", key_prefix(""), failure.hash),
        }
    }

    /// Whether it is the one memory for a known cause, which counts instances and not cures.
    pub(crate) fn stands_for_its_cause(&self) -> bool {
        self.cause != Cause::Unknown && self.commands.is_empty() && self.edits.is_empty()
    }

    pub(crate) fn has_remedy(&self) -> bool {
        !self.commands.is_empty() || !self.edits.is_empty() || self.instead.is_some()
    }

    /// All that it recommends running.
    pub(crate) fn recommended(&self) -> Script {
        let lines: Vec<&str> =
            self.commands.iter().chain(&self.instead).map(String::as_str).collect();
        Script::parse(&lines.join("\n"))
    }
}

fn is_known_program(name: &str) -> bool {
    !name.contains('/')
        && (is_program(name)
            || is_standard_tool(name)
            || listed("timeout gtimeout gsed watch", name))
}

/// The keys of a program's pitfalls start so. With no program, those that any call can have.
pub(crate) fn key_prefix(program: &str) -> String {
    format!("fix:{}:", &hex_hash(&[file_name(program)])[..8])
}

impl Memory {
    pub(crate) fn pitfall(&self) -> Option<&Pitfall> {
        if let Some(Details::Fix(pitfall)) = &self.details { Some(pitfall) } else { None }
    }

    /// The telling words of the error that a pitfall is about.
    pub(crate) fn error_words(&self) -> Option<Vec<String>> {
        let pitfall = self.pitfall().filter(|_| self.source == Source::Tool)?;
        let in_text = || Some(self.text.lines().next()?.split_once(" failed with: ")?.1);
        let message =
            Some(pitfall.message.as_str()).filter(|one| !one.is_empty()).or_else(in_text)?;
        let mut words = signature::telling_words(&pitfall.failed, message);
        if pitfall.cause == Cause::MissingProgram {
            words.extend(crate::text::terms::words(&format!("{} {message}", pitfall.subject)));
        }
        Some(words)
    }
}
