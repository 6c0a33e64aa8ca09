//! Answers a hook. Whatever writes is queued, so an answer never waits for the writer.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use aelf_hook_client::home::claude_files;
use aelf_hook_client::wire::Hello;
use aelf_memory::capture::{Activity, Call, Outcome, Target, What};
use aelf_memory::notice::Notice;
use aelf_memory::recall::{Block, Prompt, RecallLog, Seen, tokens_in};
use aelf_memory::text::head;
use aelf_memory::views::Briefing;
use aelf_memory::{Scope, Source};
use anyhow::Result;
use jiff::Timestamp;

use crate::claude::payload::{self, Event, Payload};
use crate::claude::prompts;
use crate::claude::tools::{Request, text_of};
use crate::contexts;
use crate::counters::MALFORMED;
use crate::git;
use crate::projects::Site;
use crate::sidecar::Sidecar;

/// How long a prompt waits for a model or an index that is still loading.
const PROMPT_PATIENCE: Duration = Duration::from_millis(40);
/// SessionStart has two seconds, and uses them so that the first prompt finds all loaded.
const START_PATIENCE: Duration = Duration::from_millis(1200);
const REPLY_BYTES: usize = 16_000;

/// What a hook is to print, and what follows once it has.
pub struct Answer {
    pub output: String,
    pub on_printed: Box<dyn FnOnce(&Sidecar) + Send>,
}

pub fn answer(sidecar: &Sidecar, hello: &Hello, input: &[u8]) -> Result<Option<Answer>> {
    if sidecar.twins.is_second(input, hello.variable("CLAUDE_PLUGIN_ROOT").is_some()) {
        return Ok(None);
    }
    let input = String::from_utf8_lossy(input);
    let Ok(payload) = serde_json::from_str::<Payload>(input.trim_start_matches('\u{feff}')) else {
        sidecar.count(MALFORMED, 1);
        return Ok(None);
    };
    if payload.hook_event_name == Event::AelfPing {
        let output = format!("{}\n", serde_json::json!({"home": sidecar.home.dir.canonicalize()?}));
        return Ok(Some(Answer { output, on_printed: Box::new(|_| ()) }));
    }
    let Some(hook) = Hook::arriving(sidecar, hello, &payload)? else { return Ok(None) };
    match payload.hook_event_name {
        Event::SessionStart => hook.on_session_start(payload.source.as_deref()),
        Event::SubagentStart => hook.brief(Briefing::Rules),
        Event::UserPromptSubmit => hook.on_prompt(payload),
        Event::PostToolUse | Event::PostToolUseFailure | Event::PostToolBatch => {
            hook.on_tools(&payload)
        }
        Event::Stop | Event::SubagentStop | Event::PreCompact | Event::SessionEnd => {
            hook.on_stop(payload);
            Ok(None)
        }
        Event::AelfPing | Event::Other => Ok(None),
    }
}

/// One event, and where it comes from.
struct Hook<'a> {
    sidecar: &'a Sidecar,
    event: Event,
    now: Timestamp,
    site: Site,
    scope: Scope,
    conversation: String,
    speaker: Source,
    claude_dir: Option<PathBuf>,
    context_key: String,
    context: contexts::Shared,
}

impl<'a> Hook<'a> {
    /// `None` if aelf has no business with it.
    fn arriving(sidecar: &'a Sidecar, hello: &Hello, payload: &Payload) -> Result<Option<Self>> {
        let (event, now) = (payload.hook_event_name, sidecar.engine.now());
        let cwd = payload
            .cwd
            .as_deref()
            .or(hello.variable("PWD").map(Path::new))
            .filter(|_| event != Event::Other);
        let Some(cwd) = cwd else { return Ok(None) };
        let site = Site::of(cwd, hello.variable("CLAUDE_PROJECT_DIR").map(Path::new));
        let known = sidecar.projects.find(&site);
        if sidecar.gaps.exclude(now, known, &site.root) {
            return Ok(None);
        }
        let project = known.unwrap_or_else(|| sidecar.projects.find_or_create(&site, now));
        let conversation = head(payload.session_id.as_deref().unwrap_or("unknown"), 200).to_owned();
        let context_key = contexts::key(&conversation, payload.agent_id.as_deref());
        let context = sidecar.contexts.get(&context_key, &sidecar.engine);
        let is_new = context.lock().project.replace(project).is_none();
        if payload.agent_id.is_none() {
            context.lock().client = hello.variable("CLAUDE_PID").map(String::from);
        }
        let speaker =
            prompts::speaker(hello.variable("CLAUDE_CODE_ENTRYPOINT"), &sidecar.config.get());
        let namespace =
            hello.variable("AELF_NAMESPACE").map(Scope::namespace_named).transpose()?.flatten();
        let mut scope =
            sidecar.scope_in(&conversation, Scope { namespace, ..Scope::of_project(project) })?;
        // A stranger's prompt is not to open a persona's memories.
        if let Some(prompt) = payload.prompt.as_deref().filter(|_| speaker == Source::User) {
            sidecar.heed_greeting(&conversation, &mut scope, prompt)?;
        }
        sidecar.collect_misses();
        sidecar.watching.touch(project);
        let claude_dir = claude_files(hello.variable("CLAUDE_CONFIG_DIR").map(PathBuf::from))
            .map(|(dir, _)| dir);
        let hook = Self {
            sidecar,
            event,
            now,
            site,
            scope,
            conversation,
            speaker,
            claude_dir,
            context_key,
            context,
        };
        if is_new && payload.agent_id.is_none() {
            // What happened before this sidecar was listening comes first.
            hook.read_later(payload.transcript_path.clone());
        }
        Ok(Some(hook))
    }

    fn on_session_start(&self, source: Option<&str>) -> Result<Option<Answer>> {
        let (Sidecar { engine, capture, .. }, deadline) =
            (self.sidecar, Instant::now() + START_PATIENCE);
        let left = || deadline.saturating_duration_since(Instant::now());
        let keeps_context = matches!(source, Some("resume" | "fork"));
        let mut context = self.context.lock();
        if source == Some("compact") {
            (context.seen, context.since) = (Seen::default(), Some(self.now));
        }
        context.owed_briefing = !keeps_context;
        drop(context);
        self.refresh_project_later();
        if let Some(project) =
            self.scope.project.filter(|_| self.site.is_git() && source != Some("compact"))
        {
            self.sidecar.scan_soon(project, self.site.root.clone());
        }
        if source != Some("compact") {
            self.sidecar.index_skills_soon(&self.scope, &self.site, self.claude_dir.clone());
        }
        engine.warm_up(&self.scope.reach(), left())?;
        engine.model(left());
        // The last conversation may have stopped a moment ago.
        capture.flush(left() / 4);
        self.brief(if keeps_context { Briefing::Rules } else { Briefing::Full(&self.conversation) })
    }

    fn brief(&self, briefing: Briefing) -> Result<Option<Answer>> {
        let seen = self.context.lock().seen.clone();
        let mut block = Block::new(&seen, self.sidecar.config.get().briefing_tokens, self.now);
        self.sidecar.engine.brief(&self.scope.reach(), briefing, &mut block)?;
        self.deliver(block, None, false)
    }

    fn on_prompt(&self, payload: Payload) -> Result<Option<Answer>> {
        let text = payload.prompt.unwrap_or_default();
        let (is_typed, is_ours) =
            (!prompts::is_from_client(&text), text.trim_start().starts_with("/aelf:"));
        if is_typed {
            self.context.lock().typed = is_ours.then(|| (text.trim().to_owned(), self.speaker));
        }
        let answer = if is_typed && !is_ours { self.recall(&text) } else { Ok(None) };
        if let Some(statement) =
            text.trim().strip_prefix("/aelf:lock ").filter(|_| self.speaker == Source::User)
        {
            *self.sidecar.lock_consent.lock() = Some(statement.trim().to_owned());
        }
        let (turn, bytes) =
            (payload.prompt_id.as_deref().unwrap_or(&self.conversation), text.len());
        self.learn_later(
            bytes,
            prompts::activity(text, turn, self.speaker, self.now).into_iter().collect(),
        );
        answer
    }

    fn recall(&self, text: &str) -> Result<Option<Answer>> {
        let (Sidecar { engine, briefings_owed, .. }, config) =
            (self.sidecar, self.sidecar.config.get());
        let (context, reach) = (self.context.lock().clone(), self.scope.reach());
        let makes_up =
            context.previous_prompt.is_none() && briefings_owed.load(Ordering::Relaxed) > 0;
        let is_briefing = makes_up || context.owed_briefing;
        let budget = config.budget_tokens + if is_briefing { config.briefing_tokens } else { 0 };
        let mut block = Block::new(&context.seen, budget, self.now);
        if is_briefing {
            engine.brief(&reach, Briefing::Full(&self.conversation), &mut block)?;
        }
        let prompt = Prompt {
            text,
            reach: &reach,
            conversation: Some((&self.conversation, context.since.unwrap_or(Timestamp::MIN))),
            previous: context.previous_prompt.as_deref(),
            files: &context.files,
            patience: PROMPT_PATIENCE,
        };
        let log = engine.recall(&prompt, &mut block)?;
        self.context.lock().previous_prompt = Some(head(text, 300).to_owned());
        self.deliver(block, Some(log), makes_up)
    }

    fn on_tools(&self, payload: &Payload) -> Result<Option<Answer>> {
        let calls = if self.event == Event::PostToolBatch {
            &payload.tool_calls[..]
        } else {
            std::slice::from_ref(payload)
        };
        let activity = |call: &Payload| {
            let what = self.outcome_of(call, payload.agent_id.as_deref())?;
            Some(Activity { id: call.tool_use_id.clone(), at: self.now, what })
        };
        let activities: Vec<Activity> = calls.iter().filter_map(activity).collect();
        let mut answer = Ok(None);
        if let Some(Activity { what: What::Call(call, Outcome::Failed(output)), .. }) =
            activities.first()
        {
            let seen = self.context.lock().seen.clone();
            let mut block = Block::new(&seen, self.sidecar.config.get().budget_tokens, self.now);
            answer = self
                .sidecar
                .engine
                .answer_failure(&self.scope, call, output, &mut block)
                .and_then(|()| self.deliver(block, None, false));
        }
        self.learn_later(0, activities);
        answer
    }

    fn outcome_of(&self, call: &Payload, agent: Option<&str>) -> Option<What> {
        let tool = call.tool_name.as_deref()?;
        // A batch repeats every call. Only an edit that was turned down has had no event of its own.
        let turned_down = call
            .tool_response
            .filter(|response| head(response.get(), 60).contains("<tool_use_error>"));
        if self.event == Event::PostToolBatch && turned_down.is_none()
            || call.is_interrupt == Some(true)
        {
            return None;
        }
        let request = Request::read(tool, call.tool_input, agent, &self.site.root)?;
        if let Request::Call(Call {
            target: Target::Edit { path, .. } | Target::Look(path), ..
        }) = &request
        {
            self.context.lock().touch_file(path);
        }
        match self.event {
            Event::PostToolUse => request.returned(call.tool_response),
            Event::PostToolUseFailure => request.failed(call.error.as_deref().unwrap_or_default()),
            _ => request.failed(&text_of(turned_down?)),
        }
    }

    fn on_stop(&self, payload: Payload) {
        if self.event == Event::SubagentStop {
            return self.read_later(payload.agent_transcript_path);
        }
        self.read_later(payload.transcript_path);
        self.refresh_project_later();
        let mut reply = payload.last_assistant_message.unwrap_or_default();
        reply.truncate(reply.floor_char_boundary(REPLY_BYTES));
        let (site, conversation, at) = (self.site.clone(), self.conversation.clone(), self.now);
        let scope = self.scope.clone();
        self.sidecar.later(reply.len(), move |sidecar| {
            let what = What::Stopped { reply, branch: git::branch(&site.root) };
            sidecar.learn(&site, &conversation, Some(&scope), vec![Activity { id: None, at, what }])
        });
    }

    fn learn_later(&self, bytes: usize, activities: Vec<Activity>) {
        if !activities.is_empty() {
            let (site, conversation, scope) =
                (self.site.clone(), self.conversation.clone(), self.scope.clone());
            self.sidecar.later(bytes + REPLY_BYTES, move |sidecar| {
                sidecar.learn(&site, &conversation, Some(&scope), activities)
            });
        }
    }

    fn read_later(&self, transcript: Option<PathBuf>) {
        if let Some(path) = transcript {
            self.sidecar.later(0, move |sidecar| sidecar.read_transcript(&path, None));
        }
    }

    fn refresh_project_later(&self) {
        let (project, site) = (self.scope.project, self.site.clone());
        self.sidecar.later(0, move |sidecar| {
            project.inspect(|&id| sidecar.projects.refresh(id, &site));
            sidecar.projects.save(&sidecar.engine)
        });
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
            let what = What::Injected {
                memories: log.shown().map(|result| result.id).collect(),
                prompt: log.query.clone(),
            };
            Activity { id: None, at: self.now, what }
        });
        if let Some(log) = log {
            self.sidecar.log_later(
                RecallLog { tokens: text.as_deref().map_or(0, tokens_in), ..log },
                &self.site,
            );
        }
        let is_opening = matches!(self.event, Event::SessionStart | Event::UserPromptSubmit);
        let (notices, alerts) = if is_opening && self.speaker == Source::User {
            self.untold()?
        } else {
            Default::default()
        };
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
        let Some(output) =
            payload::output(self.event, text, Some(message).filter(|text| !text.is_empty()))
        else {
            settle_briefing(self.sidecar);
            return Ok(None);
        };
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
