//! Errors as memories: one for each signature, and what to say when one comes again.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::{Call, Capture, Target};
use crate::recall::Block;
use crate::record::{Details, Kind, Memory, Relation, Scope, Source, Status};
use crate::store::Action;
use crate::text::terms::words;
use crate::text::topics::automatic_tags;
use crate::text::{listed, one_line};
use crate::{Engine, pattern};

const MAX_FIXES_OFFERED: usize = 2;

pattern!(
    CALL_AND_ERROR = r"^(?P<call>.*?) (?:failed|failed with|keeps failing here with): (?P<error>.*?)(?: First: |$)"
);
// A task's name, and a failed assertion, say nothing of the cause.
pattern!(
    NOT_TELLING = r#"^\[[^\]]*\]|\bscript "[^"]*"|^ELIFECYCLE|.*\b(?:expect\(|(?i:assert)).*"#
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ErrorDetails {
    pub tool: String,
    /// A look that found nothing or an edit that missed: kept, but never worth a warning.
    pub slip: bool,
    /// How many times it came in another conversation than the time before.
    pub conversations: u32,
    /// How often it passed on a retry with nothing changed.
    pub flaky: u32,
    /// A lesson stands for it, which is what a prompt gets.
    pub has_lesson: bool,
    /// Someone has said that it is dealt with, and it has not come again.
    pub resolved: bool,
}

impl Memory {
    pub(crate) fn keeps_recurring(&self) -> bool {
        self.repeats >= 3
            && self.error_details().is_some_and(|error| error.conversations >= 2 && !error.slip)
    }

    /// The telling words of the error that aelf made it from, if it did. There are none if the
    /// error only says that something failed: each such failure has a cause of its own.
    pub(crate) fn error_words(&self) -> Option<Vec<String>> {
        const OF_ANY_FAILURE: &str =
            "error err fail failur exit code status task script command test found output";
        let is_from_failures = matches!(
            (self.kind, self.source),
            (Kind::Fix | Kind::Error, Source::Tool) | (Kind::Learning, Source::Inferred)
        );
        let found =
            CALL_AND_ERROR.captures(self.text.lines().next().filter(|_| is_from_failures)?)?;
        let (call, mut error) =
            (words(&found["call"]), words(&NOT_TELLING.replace_all(&found["error"], "")));
        error.retain(|word| {
            !call.contains(word) && !listed(OF_ANY_FAILURE, word) && word.parse::<u8>().is_err()
        });
        Some(error)
    }

    /// What aelf itself has seen of an error or a fix, to go after its text.
    pub(crate) fn track_record(&self) -> String {
        match &self.details {
            Some(Details::Error(ErrorDetails { flaky: flaky @ 1.., .. })) => {
                format!(" (seen {} times; {flaky} passed on a plain retry)", self.repeats)
            }
            Some(Details::Error(_) | Details::Fix(_)) if self.repeats > 1 => {
                let verb = if self.kind == Kind::Fix { "worked" } else { "seen" };
                format!(" ({verb} {} times)", self.repeats)
            }
            _ => String::new(),
        }
    }
}

impl Engine {
    /// Adds what is known about a failure to `block`: its fixes, or that a retry tends to help,
    /// and the notes on its tool.
    pub fn answer_failure(
        &self,
        scope: &Scope,
        call: &Call,
        output: &str,
        block: &mut Block,
    ) -> Result<()> {
        let Some(failure) = Failure::read(call, output).filter(|_| !call.is_own()) else {
            return Ok(());
        };
        let now = self.now();
        let reach = scope.reach();
        self.read(|store| {
            let known = reach
                .iter()
                .map(|scope| store.by_key(scope, &failure.key))
                .collect::<Result<Vec<_>>>()?;
            let known: Vec<Memory> =
                known.into_iter().flatten().filter(|error| error.is_live(now)).collect();
            let mut fixes = Vec::new();
            for error in &known {
                fixes.extend(store.related(error.id, Relation::Resolves)?);
            }
            fixes.retain(|fix| {
                let applies = fix.remedy().is_none_or(|remedy| remedy.applies_to(&failure, output));
                applies
                    && fix.error_words().is_none_or(|telling| !telling.is_empty())
                    && reach.contains(&fix.scope)
                    && fix.is_live(now)
                    && !fix.confidence.is_disputed()
            });
            fixes.sort_by(|a, b| b.standing(now).total_cmp(&a.standing(now)).then(b.at.cmp(&a.at)));
            let is_flaky =
                |error: &&Memory| error.error_details().is_some_and(|error| error.flaky > 0);
            let recurring = known
                .iter()
                .filter(is_flaky)
                .find(|error| error.keeps_recurring() && !error.confidence.is_disputed());
            if let Some(error) = recurring.filter(|_| fixes.is_empty()) {
                block.add(error, &one_line(&error.text), "");
            }
            for fix in fixes.iter().take(MAX_FIXES_OFFERED) {
                block.add(fix, &one_line(&fix.text), "");
            }
            let program = match &call.target {
                Target::Command(command) => {
                    super::shell::Line::parse(command).goal().into_iter().next()
                }
                _ => None,
            };
            block.add_tool_notes(store, &reach, program.as_deref().unwrap_or(&call.tool))
        })
    }
}

impl Capture<'_, '_> {
    pub(super) fn on_failure(&mut self, call: &Call, output: &str) -> Result<()> {
        let Some(failure) = Failure::read(call, output) else { return Ok(()) };
        let slip = match &call.target {
            Target::Command(command) => super::shell::Line::parse(command).only_looks(),
            Target::Service(_) => false,
            Target::Edit { .. } | Target::Look(_) => true,
        };
        let details = ErrorDetails {
            tool: call.tool.clone(),
            slip,
            conversations: 1,
            ..ErrorDetails::default()
        };
        let mut error = Memory {
            key: Some(failure.key.clone()),
            details: Some(Details::Error(details)),
            ..self.new_memory(Kind::Error, Source::Tool, &failure.text())
        };
        if self.change.was_forgotten(&error)? {
            return Ok(());
        }
        self.change.cause = format!("a {} call failed", call.tool);
        match self.change.by_key(self.scope, &failure.key)? {
            Some(known) => {
                error = seen_again(known, error);
                self.change.save_derived(&error, Action::Repeated)?;
            }
            None => {
                error.add_tags(automatic_tags(&error.text));
                self.change.save(&error, Action::Added)?;
            }
        }
        if slip { Ok(()) } else { self.follow_failure(call, &failure, error.id) }
    }
}

fn seen_again(mut known: Memory, again: Memory) -> Memory {
    if let Some(Details::Error(details)) = &mut known.details {
        details.conversations += u32::from(known.conversation != again.conversation);
        details.resolved = false;
        details.slip &= again.error_details().is_some_and(|again| again.slip);
    }
    Memory {
        repeats: known.repeats.saturating_add(1),
        status: Status::Live,
        at: known.at.max(again.at),
        confirmed_at: again.confirmed_at,
        conversation: again.conversation,
        ..known
    }
}
