//! Learns from what happens in a conversation, and keeps the evidence for ranking.
//!
//! Activity arrives from hooks and again from transcripts. Each is handled once, in the
//! same transaction that notes it as handled.

pub mod classifier;
mod errors;
mod fixes;
mod hearing;
mod lessons;
pub mod own_words;
mod privacy;
mod prohibitions;
mod reactions;
mod snapshot;
pub mod statements;
mod turns;
mod withdrawal;

use std::collections::BTreeMap;

use anyhow::Result;
pub use errors::ErrorDetails;
use jiff::Timestamp;
pub(crate) use privacy::FOLDER as PRIVACY;
pub use privacy::Privacy;
use serde::{Deserialize, Serialize};
pub(crate) use snapshot::snapshot_key;
pub use snapshot::{Snapshot, Task};

use crate::Engine;
use crate::kinds::heard::Way;
use crate::kinds::turn::{Part, Speaker};
use crate::policy::{Actor, Refusal};
use crate::record::{Id, Kind, Memory, Scope, Source};
use crate::redact::Known;
use crate::shell::Script;
use crate::store::{Change, Reader};
use crate::text::{Hash, hash};
use statements::Judged;

/// The settings folder that holds each conversation's [`Progress`].
pub(crate) const CONVERSATIONS: &str = "conversation";
/// The time of the last activity that a version without exchanges handled.
const REREAD_UNTIL: &str = "reread-until";
/// A shorter reply to a statement only acknowledges it.
const ACKNOWLEDGEMENT_BYTES: usize = 300;
const MAX_BACKGROUND_CALLS: usize = 20;

#[derive(Clone, Debug)]
pub struct Activity {
    /// The same for the same activity, however it arrives. `None` if a repeat does no harm.
    pub id: Option<String>,
    pub at: Timestamp,
    pub what: ActivityKind,
}

#[derive(Clone, Debug)]
pub enum ActivityKind {
    Message(Message),
    /// A turn begins that only shows what aelf knows, so nothing of it is kept.
    OwnCommand,
    /// A turn begins with a private part, in something other than a message.
    Private,
    /// This conversation takes up the last turn of that one.
    Continues(String),
    /// The agent makes a call, so a message that seemed its last was not.
    Working,
    /// These were in what the agent read or was shown.
    Secrets(Known),
    /// The user stopped the agent.
    Interrupted,
    /// The agent has set up this prompt to be sent later, when it will look like the user's.
    Scheduled(String),
    /// A message of the agent's, a plan or a subagent's report.
    Said(Speaker, String),
    /// A subagent that worked in the background has ended, with this report.
    Reported(String),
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
    /// The agent's whole list of what is left to do.
    Planned(Vec<String>),
    /// One item of that list is new or has changed.
    Task(Task),
    Stopped {
        reply: String,
        branch: Option<String>,
        /// Tells the project's work trees apart.
        checkout: Option<String>,
    },
}

/// Words that were sent to the agent.
#[derive(Clone, Debug)]
pub struct Message {
    pub text: String,
    /// The user, an unattended run, or the agent if a program sent them.
    pub source: Source,
    pub way: Way,
    /// The question that it answers, or the call that it refuses.
    pub context: Option<String>,
    pub branch: Option<String>,
    /// The project's subfolder that the conversation is in.
    pub folder: Option<String>,
}

impl Message {
    pub fn prompt(text: String, source: Source) -> Self {
        Self { text, source, way: Way::Prompt, context: None, branch: None, folder: None }
    }
}

/// What the user lets capture keep.
#[derive(Clone)]
pub struct Keeping {
    /// Earlier turns would be past their retention. `None` keeps no exchanges.
    pub exchanges_since: Option<Timestamp>,
    /// Whether a reply's closing `Remember:` line is kept.
    pub summaries: bool,
    /// When learning began again after a pause. A reply may answer what was asked during one.
    pub resumed: Vec<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    /// The subagent that made it.
    pub agent: Option<String>,
    pub target: Target,
    /// It was let out of the agent's sandbox.
    #[serde(default)]
    pub is_unconfined: bool,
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
    /// With its output, where that tells more than its status.
    Passed(String),
    Failed(String),
    StillRunning,
}

#[derive(Debug, Default)]
pub struct Observed {
    /// Prompts and calls that had not been handled before.
    pub handled: usize,
    /// Where memories other than exchanges and remarks changed.
    pub changed: Vec<Scope>,
}

/// What capture has to keep of a conversation between one activity and the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    snapshot: snapshot::Draft,
    failures: Vec<fixes::OpenFailure>,
    /// The pitfalls that have been counted as met or as avoided.
    pitfalls_met: Vec<Id>,
    /// Whether a `cd` has changed the working directory.
    has_moved: bool,
    background: Vec<(String, Call)>,
    injected: Vec<reactions::Injected>,
    turns: turns::Turns,
    /// The statements and remarks of the current turn.
    said: Vec<Id>,
    /// Its statements that are not firm.
    tentative: Vec<Id>,
    interrupted: bool,
    unattended: bool,
}

/// One conversation's activity being handled, in one change.
struct Capture<'a, 'b> {
    engine: &'a Engine,
    change: &'a mut Change<'b>,
    scope: &'a Scope,
    conversation: &'a str,
    keeping: Keeping,
    progress: Progress,
    privacy: Privacy,
    /// Statements stored in this change.
    stated: Vec<Id>,
    /// When the current activity happened.
    at: Timestamp,
    /// A version without exchanges has handled the current activity, so only its evidence is new.
    is_reread: bool,
}

impl Activity {
    fn mark(&self) -> Option<Hash> {
        self.id.as_ref().map(|id| hash(&[id]))
    }

    /// `None` if it has been handled, and else whether it is being read again after an upgrade.
    fn novelty(&self, store: &Reader, reread_until: Option<i64>) -> Result<Option<bool>> {
        Ok(match self.mark().map(|mark| store.handled_at(mark)).transpose()?.flatten() {
            None => Some(false),
            handled => (handled <= reread_until).then_some(true),
        })
    }
}

/// Whether a statement may yet turn out to be a remark on the work of its turn.
pub(crate) fn is_tentative(store: &Reader, memory: &Memory, now: Timestamp) -> bool {
    let is_recent = memory.heard.is_some() && now.duration_since(memory.at) < privacy::LONG_TURN;
    let Some(conversation) = memory.conversation.as_ref().filter(|_| is_recent) else {
        return false;
    };
    let progress = Progress::of(store, conversation, &memory.scope);
    progress.tentative.contains(&memory.id) && progress.snapshot.stopped_at < Some(memory.at)
}

impl Progress {
    fn key(conversation: &str, scope: &Scope) -> String {
        format!("{CONVERSATIONS}/{conversation}/{}", scope.key())
    }

    /// An older build's notes on a conversation are not worth failing for.
    fn of(store: &Reader, conversation: &str, scope: &Scope) -> Self {
        store.setting(&Self::key(conversation, scope)).ok().flatten().unwrap_or_default()
    }
}

fn scheduled_mark(prompt: &str) -> Hash {
    hash(&["scheduled", prompt.trim()])
}

impl Engine {
    /// Whether the agent once set this prompt up to be sent later.
    pub fn is_scheduled(&self, prompt: &str) -> Result<bool> {
        self.read(|store| store.was_handled(scheduled_mark(prompt)))
    }

    /// Learns from a conversation's activities, given in order.
    pub fn observe(
        &self,
        scope: &Scope,
        conversation: &str,
        mut activities: Vec<Activity>,
        keeping: Keeping,
    ) -> Result<Observed> {
        // Screening and classifying take time, so they are done before the writer is taken.
        let (mut novel, mut inherited) = (Vec::new(), Privacy::default());
        let (reread_until, known) = self.read(|store| {
            let reread_until = store.setting(REREAD_UNTIL)?;
            for activity in &mut activities {
                if let ActivityKind::Continues(earlier) = &activity.what {
                    let earlier = Privacy::of(store, earlier)?;
                    inherited.learn_from(&earlier);
                    if earlier.covers(activity.at) {
                        activity.what = ActivityKind::Private;
                    }
                }
                novel.push(activity.novelty(store, reread_until)?.is_some());
            }
            Ok((reread_until, Privacy::of(store, conversation)?))
        })?;
        // Of those that were handled too: a fork has them from another conversation.
        let mut screened = known.clone();
        screened.learn_from(&inherited);
        for activity in &mut activities {
            screened.note(activity);
            screened.screen(&mut activity.what);
        }
        if !novel.contains(&true) && screened == known {
            return Ok(Observed::default());
        }
        let mut all: Vec<_> = activities.iter().map(|activity| (activity, Vec::new())).collect();
        for ((activity, judged), is_novel) in all.iter_mut().zip(novel) {
            if let (ActivityKind::Message(message), true) = (&activity.what, is_novel) {
                *judged = match message.way {
                    _ if message.source == Source::Agent => Vec::new(),
                    Way::Choice => vec![Judged::choice(&message.text)],
                    Way::Command => self.judge_message(
                        message.text.split_once(char::is_whitespace).unwrap_or_default().1,
                    )?,
                    _ => self.judge_message(&message.text)?,
                };
            }
        }
        self.write("", |change| {
            let progress = Progress::of(change, conversation, scope);
            let privacy = Privacy::of(change, conversation)?;
            let mut capture = Capture {
                at: change.now,
                engine: self,
                change,
                scope,
                conversation,
                keeping,
                progress,
                privacy: privacy.clone(),
                stated: Vec::new(),
                is_reread: false,
            };
            let mut handled = 0;
            capture.privacy.learn_from(&screened);
            for (activity, judged) in all {
                capture.privacy.note(activity);
                if let Some(is_reread) = activity.novelty(capture.change, reread_until)? {
                    activity.mark().map(|mark| capture.change.mark_handled(mark)).transpose()?;
                    (capture.at, capture.is_reread) = (activity.at, is_reread);
                    capture.change.actor = Actor::Upkeep;
                    match capture.handle(activity, &judged) {
                        // What is left of it concerns a lock or a teammate's memory.
                        Err(cause) if cause.is::<Refusal>() => {}
                        handled => handled?,
                    }
                    handled += usize::from(activity.id.is_some() && !is_reread);
                }
            }
            capture.change.actor = Actor::Upkeep;
            capture.save_turns()?;
            capture.save_snapshot()?;
            capture.change.set(&Progress::key(conversation, scope), &capture.progress)?;
            if capture.privacy != privacy {
                capture.change.set(&Privacy::key(conversation), &capture.privacy)?;
            }
            Ok(Observed { handled, changed: capture.change.scopes_learned_in() })
        })
    }
}

impl Capture<'_, '_> {
    fn handle(&mut self, activity: &Activity, judged: &[Judged]) -> Result<()> {
        let id = activity.id.as_deref().unwrap_or_default();
        let is_work = match &activity.what {
            ActivityKind::Call(call, _) => !call.is_own(),
            ActivityKind::Stopped { reply, .. } => reply.len() > ACKNOWLEDGEMENT_BYTES,
            what => matches!(what, ActivityKind::Said(..)),
        };
        if is_work {
            self.demote_tentative()?;
        }
        let is_delegated = match &activity.what {
            ActivityKind::Call(call, _) => call.agent.is_some(),
            ActivityKind::BackgroundEnded { call, .. } => {
                !self.progress.background.iter().any(|(id, _)| id == call)
            }
            what => {
                matches!(what, ActivityKind::Reported(_) | ActivityKind::Said(Speaker::Subagent, _))
            }
        };
        let is_private = self.is_private() || is_delegated && self.privacy.has_begun(self.at);
        let is_unheard = self.follows_a_pause();
        match &activity.what {
            ActivityKind::Message(message) => self.on_message(id, message, judged)?,
            ActivityKind::Scheduled(prompt) => {
                for prompt in [prompt, &self.privacy.mask(prompt)] {
                    self.change.mark_handled(scheduled_mark(prompt))?;
                }
            }
            ActivityKind::OwnCommand => {
                self.progress.snapshot.ask_nothing();
                self.open_turn(turns::Opening::default());
            }
            ActivityKind::Interrupted => self.progress.interrupted = true,
            ActivityKind::Stopped { reply, branch, checkout } => {
                let reply = if is_private || is_unheard { "" } else { reply };
                let (told, summaries) = hearing::split_summaries(reply);
                self.on_stop(told, branch.as_deref(), checkout.as_deref());
                if !is_private && !is_unheard {
                    self.add_to_turn(Speaker::Agent, reply)?;
                }
                if self.keeping.summaries && !self.progress.unattended {
                    summaries.into_iter().try_for_each(|summary| self.on_summary(summary))?;
                }
            }
            ActivityKind::Private
            | ActivityKind::Continues(_)
            | ActivityKind::Working
            | ActivityKind::Secrets(_) => {}
            _ if is_private => {}
            ActivityKind::Said(..) | ActivityKind::Reported(_) if is_unheard => {}
            ActivityKind::Said(speaker, text) => self.add_to_turn(*speaker, text)?,
            ActivityKind::Reported(report) => {
                self.continue_turn(id)?;
                self.add_to_turn(Speaker::Subagent, report)?;
            }
            ActivityKind::Call(call, Outcome::Passed(output)) if self.is_reread => {
                self.on_work(call, output);
            }
            _ if self.is_reread => {}
            ActivityKind::Injected { memories, prompt } => self.on_injected(memories, prompt)?,
            ActivityKind::Planned(items) => self.progress.snapshot.plan(items),
            ActivityKind::Task(task) => self.progress.snapshot.update_task(task),
            ActivityKind::Call(call, Outcome::StillRunning) => {
                let background = &mut self.progress.background;
                background.extend(activity.id.clone().map(|id| (id, call.clone())));
                keep_last(background, MAX_BACKGROUND_CALLS);
            }
            ActivityKind::Call(call, outcome) => self.on_call(call, outcome)?,
            ActivityKind::BackgroundEnded { call, summary, outcome } => {
                let known = self.progress.background.extract_if(.., |(id, _)| id == call).last();
                let unknown = || Call::new("Bash", Target::Look(summary.clone()));
                self.on_call(&known.map_or_else(unknown, |(_, call)| call), outcome)?;
            }
        }
        Ok(())
    }

    fn on_message(&mut self, id: &str, message: &Message, judged: &[Judged]) -> Result<()> {
        let is_scheduled = self.change.was_handled(scheduled_mark(&message.text))?;
        let source = if is_scheduled { Source::Agent } else { message.source };
        let judged = if is_scheduled { &[] } else { judged };
        if source == Source::User {
            self.change.actor = Actor::User;
        }
        let opens_turn = message.context.is_none();
        let is_private = self.is_private();
        let said_before = self.progress.said.clone();
        if opens_turn {
            self.progress.said.clear();
            // After a prompt that was cut short, the work is still to come.
            if !self.progress.interrupted {
                self.progress.tentative.clear();
            }
        }
        if source != Source::Agent {
            self.progress.unattended = source == Source::Unattended;
        }
        if source == Source::User && !self.is_reread {
            self.on_objection(&message.text)?;
            self.on_withdrawals(judged)?;
            self.on_second_thought(&message.text, &said_before)?;
        }
        let was_interrupted = std::mem::take(&mut self.progress.interrupted);
        let way = if was_interrupted && message.way == Way::Prompt {
            Way::Interruption
        } else {
            message.way
        };
        let is_forgotten = self.hear(message, way, judged)?;
        if source == Source::User && !self.is_reread && !is_private {
            self.on_permissions(judged, &said_before)?;
        }
        let speaker = if source == Source::User { Speaker::User } else { Speaker::Prompt };
        if let Some(context) = &message.context {
            let told = format!("(to: {context}) {}", message.text);
            return if is_private || is_forgotten {
                Ok(())
            } else {
                self.add_to_turn(speaker, &told)
            };
        }
        let only_states = self.progress.snapshot.ask(judged);
        let recorded = if self.progress.unattended { Source::Unattended } else { Source::Agent };
        self.open_turn(turns::Opening {
            id: id.to_owned(),
            source: (!is_private && !is_forgotten).then_some(recorded),
            request: Some(Part::new(speaker, &own_words::without_pastes(&message.text)))
                .filter(|part| !part.text.is_empty()),
            only_states,
            said: self.progress.said.clone(),
            branch: message.branch.clone(),
        });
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
                self.on_success(call, output)?;
                self.on_work(call, output);
                Ok(())
            }
            Outcome::StillRunning => Ok(()),
        }
    }

    fn on_work(&mut self, call: &Call, output: &str) {
        self.progress.snapshot.work(call, output);
        self.progress.turns.work(self.at, call, output);
    }

    fn new_memory(&self, kind: Kind, source: Source, text: &str) -> Memory {
        let memory = Memory::new(self.scope.clone(), kind, source, text, self.change.now);
        Memory { at: self.at, conversation: Some(self.conversation.to_owned()), ..memory }
    }
}

impl Call {
    /// A call of the main agent's.
    pub fn new(tool: &str, target: Target) -> Self {
        Self { tool: tool.to_owned(), agent: None, target, is_unconfined: false }
    }

    /// Whether it is a call to aelf, whose output is what aelf already knows.
    pub(crate) fn is_own(&self) -> bool {
        match &self.target {
            Target::Command(command) => {
                command.contains("aelf") && Script::parse(command).runs("aelf")
            }
            _ => self.tool.contains("_aelf_"),
        }
    }
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}
