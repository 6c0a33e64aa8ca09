//! Learns from what happens in a conversation, with rules and a small classifier.
//!
//! Activity arrives from hooks and again from transcripts. Each is handled once, in the
//! same transaction that notes it as handled.

pub mod classifier;
mod errors;
mod failure;
mod fixes;
mod reactions;
mod shell;
mod snapshot;
pub mod statements;
mod withdrawal;

use std::collections::BTreeMap;

use anyhow::Result;
pub use errors::ErrorDetails;
pub(crate) use failure::Failure;
pub use failure::shows_failure;
pub use fixes::Remedy;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use snapshot::Snapshot;

use crate::Engine;
use crate::record::{Id, Kind, Memory, Scope, Source};
use crate::remember::{Effect, Occasion};
use crate::store::Change;
use crate::text::{file_name, hash};
use statements::Statement;

/// The settings folder that holds each conversation's [`Progress`].
pub(crate) const CONVERSATIONS: &str = "conversation";
const MAX_BACKGROUND_CALLS: usize = 20;

#[derive(Clone, Debug)]
pub struct Activity {
    /// The same for the same activity, however it arrives. `None` if a repeat does no harm.
    pub id: Option<String>,
    pub at: Timestamp,
    pub what: What,
}

#[derive(Clone, Debug)]
pub enum What {
    Prompt {
        text: String,
        source: Source,
    },
    /// These memories reached the model, in answer to `prompt`.
    Injected {
        memories: Vec<Id>,
        prompt: String,
    },
    Call(Call, Outcome),
    /// The call with this activity id, which went on in the background, has ended.
    BackgroundEnded {
        call: String,
        summary: String,
        outcome: Outcome,
    },
    /// The agent's list of what is left to do.
    Planned(Vec<String>),
    Stopped {
        reply: String,
        branch: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The subagent that made it.
    pub agent: Option<String>,
    pub target: Target,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Command(String),
    /// `added` is the start of the new text.
    Edit {
        path: String,
        added: String,
    },
    /// A call to an outside service, with its arguments by name.
    Service(BTreeMap<String, String>),
    /// Reading or searching.
    Look(String),
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// With the end of its output.
    Passed(String),
    Failed(String),
    StillRunning,
}

#[derive(Debug, Default)]
pub struct Observed {
    /// Prompts and calls that had not been handled before.
    pub handled: usize,
    /// Where memories changed.
    pub changed: Vec<Scope>,
}

/// What capture has to keep of a conversation between one activity and the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    snapshot: snapshot::Draft,
    failures: Vec<fixes::OpenFailure>,
    background: Vec<(String, Call)>,
    injected: Vec<reactions::Injected>,
    /// The current prompt had a private part, which the agent's work may repeat.
    private_turn: bool,
}

/// One conversation's activity being handled, in one change.
struct Capture<'a, 'b> {
    engine: &'a Engine,
    change: &'a mut Change<'b>,
    scope: &'a Scope,
    conversation: &'a str,
    progress: Progress,
    /// Statements stored in this change.
    stated: Vec<Id>,
    /// When the current activity happened.
    at: Timestamp,
}

impl Engine {
    /// Learns from a conversation's activities, given in order.
    pub fn observe(
        &self,
        scope: &Scope,
        conversation: &str,
        activities: &[Activity],
    ) -> Result<Observed> {
        let mark = |activity: &Activity| activity.id.as_ref().map(|id| hash(&[id]));
        // Classifying needs the model, so it is done before the writer is taken.
        let mut fresh = Vec::new();
        self.read(|store| {
            for activity in activities {
                if !mark(activity).map_or(Ok(false), |mark| store.was_handled(mark))? {
                    fresh.push((activity, Vec::new()));
                }
            }
            Ok(())
        })?;
        for (activity, found) in &mut fresh {
            if let What::Prompt { text, .. } = &activity.what {
                *found = statements::statements_in(text, || self.model(crate::PATIENT))?;
            }
        }
        if fresh.is_empty() {
            return Ok(Observed::default());
        }
        self.write("", |change| {
            let key = format!("{CONVERSATIONS}/{conversation}/{}", scope.key());
            // An older build's notes on a conversation are not worth failing for.
            let progress = change.setting(&key).ok().flatten().unwrap_or_default();
            let at = change.now;
            let mut capture =
                Capture { engine: self, change, scope, conversation, progress, stated: vec![], at };
            let mut handled = 0;
            for (activity, statements) in fresh {
                if mark(activity).map_or(Ok(true), |mark| capture.change.mark_handled(mark))? {
                    capture.at = activity.at;
                    capture.handle(activity, statements)?;
                    handled += usize::from(activity.id.is_some());
                }
            }
            capture.save_snapshot()?;
            capture.change.set(&key, &capture.progress)?;
            Ok(Observed { handled, changed: capture.change.scopes_written() })
        })
    }
}

impl Capture<'_, '_> {
    fn handle(&mut self, activity: &Activity, statements: Vec<Statement>) -> Result<()> {
        match &activity.what {
            What::Prompt { text, source } => self.on_prompt(text, *source, statements),
            What::Stopped { reply, branch } => self.on_stop(reply, branch.as_deref()),
            _ if self.progress.private_turn => Ok(()),
            What::Injected { memories, prompt } => self.on_injected(memories, prompt),
            What::Planned(items) => {
                self.progress.snapshot.plan(items);
                Ok(())
            }
            What::Call(call, Outcome::StillRunning) => {
                let background = &mut self.progress.background;
                background.extend(activity.id.clone().map(|id| (id, call.clone())));
                keep_last(background, MAX_BACKGROUND_CALLS);
                Ok(())
            }
            What::Call(call, outcome) => self.on_call(call, outcome),
            What::BackgroundEnded { call, summary, outcome } => {
                let known = self.progress.background.extract_if(.., |(id, _)| id == call).last();
                let unknown = || Call {
                    tool: "Bash".into(),
                    agent: None,
                    target: Target::Look(summary.clone()),
                };
                self.on_call(&known.map_or_else(unknown, |(_, call)| call), outcome)
            }
        }
    }

    fn on_prompt(
        &mut self,
        prompt: &str,
        source: Source,
        statements: Vec<Statement>,
    ) -> Result<()> {
        self.progress.private_turn = statements::has_private_part(prompt);
        if source == Source::User {
            self.on_objection(prompt)?;
            self.on_withdrawals(prompt)?;
        }
        let mut kept = Vec::new();
        for statement in statements {
            let is_news = || {
                let offered = self.new_memory(statement.kind, source, &statement.text);
                self.engine.corrects_any(self.change, &offered, &self.stated)
            };
            if !statement.only_as_correction || is_news()? {
                kept.push(statement);
            }
        }
        self.progress.snapshot.ask(prompt, &kept);
        for Statement { text, kind, everywhere, reason, .. } in kept {
            let attended = source == Source::User;
            let scope =
                if everywhere && attended { self.scope.global() } else { self.scope.clone() };
            let kind = if attended { kind } else { Kind::Factual };
            let statement = Memory { scope, ..self.new_memory(kind, source, &text) };
            self.change.cause =
                if attended { reason.to_owned() } else { "stated in an unattended run".to_owned() };
            let stated =
                self.engine.state(self.change, statement, Occasion::Noticed, &self.stated)?;
            if stated.effect != Effect::Forgotten {
                self.stated.push(stated.memory.id);
            }
        }
        Ok(())
    }

    fn on_call(&mut self, call: &Call, outcome: &Outcome) -> Result<()> {
        if call.is_own() {
            return Ok(());
        }
        match outcome {
            Outcome::Failed(output) => self.on_failure(call, output),
            Outcome::Passed(output) => {
                self.on_acted(call)?;
                self.on_success(call)?;
                self.progress.snapshot.work(call, output);
                Ok(())
            }
            Outcome::StillRunning => Ok(()),
        }
    }

    fn new_memory(&self, kind: Kind, source: Source, text: &str) -> Memory {
        let memory = Memory::new(self.scope.clone(), kind, source, text, self.change.now);
        Memory { at: self.at, conversation: Some(self.conversation.to_owned()), ..memory }
    }
}

impl Call {
    /// Whether it is a call to aelf, whose output is what aelf already knows.
    fn is_own(&self) -> bool {
        match &self.target {
            Target::Command(command) => shell::Line::parse(command).runs("aelf"),
            _ => self.tool.contains("_aelf_"),
        }
    }
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}
