//! A pitfall in one sentence that reads well alone.

use super::{Cause, LintRule, Pitfall};
use crate::text::clip;

const MAX_BYTES: usize = 900;
const RULES_NAMED: usize = 9;
/// The commonest rules come with what the linter says of them.
const RULES_EXPLAINED: usize = 3;

impl Pitfall {
    pub(crate) fn lesson(&self) -> String {
        match self.has_remedy() {
            true => clip(&format!("{}; {} worked.", self.problem(), self.remedy()), MAX_BYTES),
            false => format!("{}.", self.problem()),
        }
    }

    fn problem(&self) -> String {
        let failed = &self.failed;
        // What an error advises is said better by what worked.
        let complaint = self
            .message
            .split(". ")
            .next()
            .filter(|_| self.cause == Cause::Advice && self.has_remedy());
        let error = format!("\"{}\"", complaint.unwrap_or(&self.message).trim_end_matches('.'));
        match self.cause {
            Cause::Pattern => {
                let such_as =
                    if failed == "sh" { String::new() } else { format!(" such as `{failed}`") };
                format!(
                    "Commands{such_as} fail with {error} on unquoted paths with brackets, or with wildcards that match nothing"
                )
            }
            Cause::MissingProgram => format!("`{failed}` is not on this machine's PATH ({error})"),
            Cause::Folder => format!(
                "The working directory persists between calls, so after a `cd` paths from the project's root fail with {error}"
            ),
            Cause::Lint => {
                let named = |(at, LintRule { name, message, .. }): (usize, &LintRule)| match message
                {
                    Some(message) if at < RULES_EXPLAINED => format!("{name} (\"{message}\")"),
                    _ => name.clone(),
                };
                let rules: Vec<String> =
                    self.rules.iter().take(RULES_NAMED).enumerate().map(named).collect();
                format!("New code has failed `{failed}` on these rules: {}", rules.join(", "))
            }
            Cause::Hook => format!("A hook refuses calls such as `{failed}` with {error}"),
            Cause::MissingFile => {
                format!(
                    "{} does not exist, so `{failed}` fails on it",
                    self.culprit.as_deref().unwrap_or_default()
                )
            }
            Cause::Advice if failed.contains(' ') => {
                format!("Calls such as `{failed}` fail with {error}")
            }
            Cause::Advice | Cause::Usage | Cause::Unknown => {
                format!("`{failed}` fails with {error}")
            }
        }
    }

    /// What worked.
    pub(crate) fn remedy(&self) -> String {
        let ran: Vec<String> = self.commands.iter().map(|command| format!("`{command}`")).collect();
        let ran = (!ran.is_empty()).then(|| format!("running {} first", ran.join(" and ")));
        let edited = self.edits.iter().map(|(path, added)| match added.is_empty() {
            true => format!("editing {path}"),
            false => format!("editing {path} (`{added}`)"),
        });
        ran.into_iter().chain(edited).chain(self.change.clone()).collect::<Vec<_>>().join(", then ")
    }
}
