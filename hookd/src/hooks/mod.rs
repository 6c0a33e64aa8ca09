//! Answers a hook. Whatever writes is queued, so an answer never waits for the writer.

mod calls;
mod guarding;
mod subagents;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use aelf_agents::event::{Event, EventKind, Reply, Start};
use aelf_agents::{Agent, prompts};
use aelf_hook_client::hook::PING;
use aelf_hook_client::wire::{self, Hello};
use aelf_memory::capture::{Activity, ActivityKind, Message};
use aelf_memory::notice::Notice;
use aelf_memory::recall::{Block, Prompt, RecallLog, Seen, tokens_in};
use aelf_memory::text::head;
use aelf_memory::{Scope, Source};
use anyhow::Result;
use jiff::Timestamp;

use crate::briefing::Occasion;
use crate::contexts;
use crate::counters::MALFORMED;
use crate::git;
use crate::ops::Slashed;
use crate::projects::Site;
use crate::sidecar::Sidecar;

/// How long a prompt waits for a model or an index that is still loading.
const PROMPT_TIMEOUT: Duration = Duration::from_millis(40);
/// SessionStart has two seconds, and uses them so that the first prompt finds all loaded.
const START_TIMEOUT: Duration = Duration::from_millis(1200);
/// Time enough to embed the last conversation's remarks, which are ranked better so.
const EMBEDDING_TIMEOUT: Duration = Duration::from_millis(60);
/// Most of the hook's budget.
const SLASH_TIMEOUT: Duration = Duration::from_millis(100);
/// What a queued activity is taken to hold besides its message.
const ACTIVITY_BYTES: usize = 16_000;

/// What a hook is to print, and what follows once it has.
pub struct Answer {
    pub output: String,
    pub on_printed: Box<dyn FnOnce(&Sidecar) + Send>,
}

pub fn answer(sidecar: &Sidecar, hello: &Hello, input: &[u8]) -> Result<Option<Answer>> {
    if input == PING {
        let output = format!("{}\n", serde_json::json!({"home": sidecar.home.dir.canonicalize()?}));
        return Ok(Some(Answer { output, on_printed: Box::new(|_| ()) }));
    }
    let Some(agent) = aelf_agents::agent_of_hook(hello) else { return Ok(None) };
    let text = String::from_utf8_lossy(input);
    let Ok(event) = agent.decode(hello, text.trim_start_matches('\u{feff}')) else {
        sidecar.count(MALFORMED, 1);
        return Ok(None);
    };
    let event = event.filter(|event| !sidecar.event_filter.is_second(input, event.is_from_plugin));
    let Some(event) = event else { return Ok(None) };
    let Some(hook) = Hook::arriving(sidecar, agent, hello, &event)? else { return Ok(None) };
    match &event.kind {
        EventKind::Start(start) => hook.on_session_start(*start),
        EventKind::Prompt { text, turn } => hook.on_prompt(text, turn.as_deref()),
        EventKind::SubagentStart { role } => hook.on_subagent_start(role),
        EventKind::BeforeCall(call) => hook.before_call(call),
        EventKind::AfterCall(call) => hook.after_call(call),
        EventKind::AfterBatch(calls) => hook.after_batch(calls),
        EventKind::SubagentStop { transcript } => {
            hook.read_later(transcript.as_deref());
            Ok(None)
        }
        EventKind::Stop { reply, scheduled, ends_conversation } => {
            hook.on_stop(reply.as_deref(), scheduled, *ends_conversation);
            Ok(None)
        }
    }
}

/// One event, and where it comes from.
struct Hook<'a> {
    sidecar: &'a Sidecar,
    agent: &'static dyn Agent,
    hello: &'a Hello,
    event: &'a Event<'a>,
    now: Timestamp,
    site: Site,
    scope: Scope,
    conversation: String,
    speaker: Source,
    context_key: String,
    context: contexts::Shared,
    /// The conversation that the user has just ended in the same terminal.
    cleared: Option<String>,
}

/// All that aelf notes of an event in an excluded place.
fn note_excluded(sidecar: &Sidecar, event: &Event, conversation: String, site: Site) {
    let what = match &event.kind {
        // So that a worktree's transcripts are known as this project's once it is removed.
        EventKind::Start(_) => {
            return sidecar.refresh_project_later(sidecar.projects.find(&site), site);
        }
        EventKind::Prompt { .. } => ActivityKind::Private,
        EventKind::Stop { reply: Some(reply), .. } => {
            ActivityKind::Stopped { reply: reply.clone(), branch: None, checkout: None }
        }
        _ => return,
    };
    let activity = Activity { id: None, at: sidecar.engine.now(), what };
    sidecar.later(0, move |sidecar| sidecar.engine.observe_excluded(&conversation, &[activity]));
}

impl<'a> Hook<'a> {
    /// `None` if aelf has no business with it.
    fn arriving(
        sidecar: &'a Sidecar,
        agent: &'static dyn Agent,
        hello: &'a Hello,
        event: &'a Event<'a>,
    ) -> Result<Option<Self>> {
        let now = sidecar.engine.now();
        let site = Site::of(&event.cwd, event.launch_dir.as_deref());
        let known = sidecar.projects.find(&site);
        let conversation = head(&event.conversation, 200).to_owned();
        if sidecar.gaps.exclude(now, known, &site) {
            note_excluded(sidecar, event, conversation, site);
            return Ok(None);
        }
        let project = known.unwrap_or_else(|| sidecar.projects.find_or_create(&site, now));
        let cleared = match (&event.kind, &event.client) {
            (EventKind::Start(Start::Cleared), Some(client)) => {
                sidecar.contexts.conversation_of(client)
            }
            _ => None,
        };
        let context_key = contexts::key(&conversation, event.subagent.as_deref());
        let context = sidecar.contexts.get(&context_key, &sidecar.engine);
        let is_new = context.lock().project.replace(project).is_none();
        let namespace =
            hello.variable(wire::NAMESPACE).map(Scope::namespace_named).transpose()?.flatten();
        let scope =
            sidecar.scope_in(&conversation, Scope { namespace, ..Scope::of_project(project) })?;
        let mut hook = Self {
            sidecar,
            agent,
            hello,
            event,
            now,
            site,
            scope,
            conversation,
            speaker: Source::Unattended,
            context_key,
            context,
            cleared,
        };
        hook.speaker = sidecar.config.get().speaker(hook.is_attended(is_new));
        // A stranger's prompt is not to open a persona's memories.
        if let (EventKind::Prompt { text, .. }, Source::User) = (&event.kind, hook.speaker) {
            sidecar.heed_greeting(&hook.conversation, &mut hook.scope, text)?;
        }
        sidecar.collect_misses();
        sidecar.watching.touch(project);
        sidecar.sharing.hasten();
        if (is_new || matches!(event.kind, EventKind::Prompt { .. })) && event.subagent.is_none() {
            // What no hook has delivered comes first: a turn that Esc ended has no Stop.
            hook.read_later(event.transcript.as_deref());
        }
        Ok(Some(hook))
    }

    /// Finding it out can take a process, so it is kept for as long as the client is the same.
    fn is_attended(&self, is_new: bool) -> bool {
        let Event { client, subagent, .. } = self.event;
        let mut context = self.context.lock();
        let is_same_client =
            !is_new && client.is_some() && (subagent.is_some() || context.client == *client);
        if subagent.is_none() {
            context.client.clone_from(client);
        }
        let known = context.is_attended.filter(|_| is_same_client);
        drop(context);
        let is_attended = known.unwrap_or_else(|| self.agent.is_attended(self.hello, self.event));
        // The transcript may be read after a restart, and tells less.
        if self.context.lock().is_attended.replace(is_attended) != Some(is_attended) {
            self.sidecar.save_context_later(self.context_key.clone());
        }
        is_attended
    }

    /// What the hook is to print.
    fn encode(&self, reply: Reply) -> String {
        format!("{}\n", self.agent.encode(&self.event.name, reply))
    }

    fn on_session_start(&self, start: Start) -> Result<Option<Answer>> {
        let (Sidecar { engine, capture, .. }, deadline) =
            (self.sidecar, Instant::now() + START_TIMEOUT);
        let left = || deadline.saturating_duration_since(Instant::now());
        let keeps_context = start == Start::Resumed;
        let mut context = self.context.lock();
        if start == Start::Compacted {
            (context.seen, context.since) = (Seen::default(), Some(self.now));
        }
        context.owed_briefing = !keeps_context;
        drop(context);
        self.sidecar.refresh_project_later(self.scope.project, self.site.clone());
        if let Some(project) =
            self.scope.project.filter(|_| self.site.is_git() && start != Start::Compacted)
        {
            self.sidecar.scan_soon(project, self.site.root.clone());
        }
        let folder = self.agent.folder(self.hello);
        let skills = self.agent.skill_folders(folder.as_deref(), &self.site.root);
        if let Some(folders) = skills.filter(|_| start != Start::Compacted) {
            self.sidecar.index_skills_soon(&self.scope, &self.site, folders);
        }
        let advice = folder.and_then(|folder| self.agent.upgrade_advice(&folder, &self.site.root));
        if let Some(advice) = advice {
            self.sidecar.alerts.raise("wiring", advice.to_owned());
        }
        engine.warm_up(&self.scope.reach(), left())?;
        engine.model(left());
        // The last conversation may have stopped a moment ago.
        capture.flush(left() / 4);
        self.sidecar.embed_soon();
        self.sidecar.embedding.flush(EMBEDDING_TIMEOUT);
        let seen = self.context.lock().seen.clone();
        let mut block = Block::new(&seen, self.sidecar.config.get().briefing_tokens, self.now);
        self.add_briefing(!keeps_context, &mut block)?;
        self.deliver(block, None, false)
    }

    /// The main agent's briefing: all of it if its context `is_empty`, and else the rules.
    fn add_briefing(&self, is_empty: bool, block: &mut Block) -> Result<()> {
        let continues: Vec<String> =
            [self.conversation.clone()].into_iter().chain(self.cleared.clone()).collect();
        let continues = Some(&continues[..]).filter(|_| is_empty);
        let occasion = Occasion {
            continues,
            is_attended: self.speaker == Source::User,
            is_hurried: !matches!(self.event.kind, EventKind::Start(_)),
        };
        self.sidecar.brief(
            &self.scope.reach(),
            &self.site,
            (self.agent, self.hello),
            occasion,
            block,
        )
    }

    fn on_prompt(&self, text: &str, turn: Option<&str>) -> Result<Option<Answer>> {
        let sort = self.agent.prompt(text);
        let is_scheduled = self.sidecar.engine.is_scheduled(text)?;
        let speaker = if is_scheduled { Source::Agent } else { self.speaker };
        if !matches!(sort, prompts::Prompt::FromClient) {
            self.context.lock().slash = None;
        }
        match sort {
            prompts::Prompt::FromClient | prompts::Prompt::Own => {}
            _ if is_scheduled => {}
            _ => self.context.lock().note_prompt(text, self.now),
        }
        let answer = match sort {
            prompts::Prompt::FromClient => Ok(None),
            prompts::Prompt::Own => Ok(self.run_slash_command(text.trim(), speaker)),
            prompts::Prompt::Plan(plan) => self.recall(plan, false),
            _ => self.recall(&prompts::without_boilerplate(text), !is_scheduled),
        };
        let turn = turn.unwrap_or(&self.conversation).to_owned();
        let (agent, cwd, at) = (self.agent, self.event.cwd.clone(), self.now);
        let message = Message::prompt(text.to_owned(), speaker);
        self.learn_later(text.len(), move |site| {
            let (branch, folder) = (git::branch(&site.root), site.folder_of(&cwd));
            agent.prompt_activities(Message { branch, folder, ..message }, &turn, at)
        });
        answer
    }

    /// Hooks run outside the sandbox, in which the agent's shell could not reach the sidecar.
    fn run_slash_command(&self, line: &str, speaker: Source) -> Option<Answer> {
        let hello = self.hello.clone().with("PWD", self.event.cwd.display());
        let mut hello = hello.with(wire::CONVERSATION, &self.conversation);
        hello.variables.remove(wire::CLIENT_PID);
        let slashed = Slashed::start(self.sidecar, hello, line, speaker)?;
        self.context.lock().slash = Some(slashed.clone());
        let output = self
            .encode(Reply::Inform { context: Some(slashed.block(SLASH_TIMEOUT)), message: None });
        Some(Answer { output, on_printed: Box::new(|_| ()) })
    }

    fn recall(&self, text: &str, is_typed: bool) -> Result<Option<Answer>> {
        let (Sidecar { engine, briefings_owed, .. }, config) =
            (self.sidecar, self.sidecar.config.get());
        let (context, reach) = (self.context.lock().clone(), self.scope.reach());
        let makes_up =
            context.previous_prompt.is_none() && briefings_owed.load(Ordering::Relaxed) > 0;
        let is_briefing = makes_up || context.owed_briefing;
        let budget = config.budget_tokens + if is_briefing { config.briefing_tokens } else { 0 };
        let mut block = Block::new(&context.seen, budget, self.now);
        if is_briefing {
            self.add_briefing(true, &mut block)?;
        }
        let prompt = Prompt {
            text,
            reach: &reach,
            conversation: Some((&self.conversation, context.since.unwrap_or(Timestamp::MIN))),
            previous: context.previous_prompt.as_deref(),
            files: &context.files,
            timeout: PROMPT_TIMEOUT,
            is_typed,
            explains: false,
        };
        let mut log = engine.recall(&prompt, &mut block)?;
        // The agent may have written it in a private turn.
        if !is_typed {
            log.query.clear();
        }
        self.context.lock().previous_prompt = Some(head(text, 300).to_owned());
        self.deliver(block, Some(log), makes_up)
    }

    fn on_stop(&self, reply: Option<&str>, scheduled: &[String], ends_conversation: bool) {
        self.read_later(self.event.transcript.as_deref());
        self.sidecar.refresh_project_later(self.scope.project, self.site.clone());
        if let Some(reply) = reply.map(String::from) {
            self.context.lock().note_reply(&reply);
            let mut whats: Vec<ActivityKind> =
                scheduled.iter().cloned().map(ActivityKind::Scheduled).collect();
            let at = self.now;
            self.learn_later(reply.len(), move |site| {
                let (branch, checkout) = (git::branch(&site.root), Some(site.checkout()));
                whats.push(ActivityKind::Stopped { reply, branch, checkout });
                aelf_agents::calls::activities(None, at, whats).collect()
            });
        }
        if ends_conversation {
            self.sidecar.rank_guidance_soon(self.scope.clone());
        }
    }

    /// `activities` is called behind the answer, so it may ask git.
    fn learn_later(
        &self,
        bytes: usize,
        activities: impl FnOnce(&Site) -> Vec<Activity> + Send + 'static,
    ) {
        let (site, conversation, scope) =
            (self.site.clone(), self.conversation.clone(), self.scope.clone());
        self.sidecar.later(bytes + ACTIVITY_BYTES, move |sidecar| {
            sidecar.learn(&site, &conversation, Some(&scope), activities(&site))
        });
    }

    fn read_later(&self, transcript: Option<&Path>) {
        if let Some(path) = transcript.map(PathBuf::from) {
            let agent = self.agent;
            self.sidecar.later(0, move |sidecar| sidecar.read_transcript(agent, &path));
        }
    }

    /// What the user has yet to be told.
    fn untold(&self) -> Result<(Vec<Notice>, Vec<String>)> {
        let Sidecar { engine, config, alerts, .. } = self.sidecar;
        config.problem().inspect(|problem| alerts.raise(problem, format!("aelf: {problem}")));
        Ok((engine.read(|store| store.notices(&self.scope.reach()))?, alerts.untold()))
    }

    /// Turns a block into the hook's output. It counts as shown only once that is printed, and
    /// so does the briefing that it holds, if it `makes_up` for a SessionStart that was missed.
    fn deliver(
        &self,
        block: Block,
        log: Option<RecallLog>,
        makes_up: bool,
    ) -> Result<Option<Answer>> {
        let (text, shown) = block.finish();
        let injected = log.as_ref().map(|log| {
            let what = ActivityKind::Injected {
                memories: log.shown().map(|result| result.id).collect(),
                prompt: log.query.clone(),
            };
            Activity { id: None, at: self.now, what }
        });
        if let Some(log) = log {
            self.sidecar.log_later(
                RecallLog { tokens: text.as_deref().map_or(0, tokens_in), ..log },
                &self.site,
                Some(self.conversation.clone()),
            );
        }
        let is_opening = matches!(self.event.kind, EventKind::Start(_) | EventKind::Prompt { .. });
        let is_heard = self.speaker == Source::User && self.agent.abilities().tells_user;
        let (notices, alerts) =
            if is_opening && is_heard { self.untold()? } else { Default::default() };
        let message = notices
            .iter()
            .map(|notice| &notice.text)
            .chain(&alerts)
            .cloned()
            .collect::<Vec<_>>()
            .join("\n");
        let context = self.context.clone();
        let settle_briefing = move |sidecar: &Sidecar| {
            context.lock().owed_briefing &= !is_opening;
            let less = |owed: usize| owed.checked_sub(makes_up.into());
            let _ = sidecar.briefings_owed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less);
        };
        let message = Some(message).filter(|text| !text.is_empty());
        if text.is_none() && message.is_none() {
            settle_briefing(self.sidecar);
            return Ok(None);
        }
        let output = self.encode(Reply::Inform { context: text, message });
        let (context, key) = (self.context.clone(), self.context_key.clone());
        let (site, conversation, scope) =
            (self.site.clone(), self.conversation.clone(), self.scope.clone());
        let on_printed = move |sidecar: &Sidecar| {
            sidecar.alerts.mark_told(&alerts);
            context.lock().seen.extend(shown);
            settle_briefing(sidecar);
            sidecar.later(0, move |sidecar| {
                sidecar.engine.write("", |change| {
                    notices.iter().try_for_each(|notice| change.dismiss(notice))?;
                    let context = context.lock().clone();
                    change.set(&key, &context)
                })?;
                sidecar.learn(&site, &conversation, Some(&scope), injected.into_iter().collect())
            });
        };
        Ok(Some(Answer { output, on_printed: Box::new(on_printed) }))
    }
}
