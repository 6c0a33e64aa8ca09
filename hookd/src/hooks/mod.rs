//! Answers a hook. Whatever writes is queued, so an answer never waits for the writer.

mod calls;
mod guarding;
mod subagents;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use aelf_hook_client::home::claude_files;
use aelf_hook_client::wire::Hello;
use aelf_installer::settings::SettingsFile;
use aelf_installer::wiring::Wiring;
use aelf_memory::capture::{Activity, Message, What};
use aelf_memory::notice::Notice;
use aelf_memory::recall::{Block, Prompt, RecallLog, Seen, tokens_in};
use aelf_memory::text::head;
use aelf_memory::{Scope, Source};
use anyhow::Result;
use jiff::Timestamp;

use crate::briefing::Occasion;
use crate::claude::payload::{self, Event, Payload};
use crate::claude::tools;
use crate::claude::{prompts, speakers};
use crate::contexts;
use crate::counters::MALFORMED;
use crate::git;
use crate::ops::Slashed;
use crate::projects::Site;
use crate::sidecar::Sidecar;

/// How long a prompt waits for a model or an index that is still loading.
const PROMPT_PATIENCE: Duration = Duration::from_millis(40);
/// SessionStart has two seconds, and uses them so that the first prompt finds all loaded.
const START_PATIENCE: Duration = Duration::from_millis(1200);
/// Time enough to embed the last conversation's remarks, which are ranked better so.
const EMBEDDING_PATIENCE: Duration = Duration::from_millis(60);
/// Most of the hook's budget.
const SLASH_PATIENCE: Duration = Duration::from_millis(100);
/// What a queued activity is taken to hold besides its message.
const ACTIVITY_BYTES: usize = 16_000;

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
        Event::SubagentStart => hook.on_subagent_start(&payload),
        Event::PreToolUse => hook.before_tool(&payload),
        Event::UserPromptSubmit => hook.on_prompt(hello, payload),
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
    /// The conversation that `/clear` has just ended in the same terminal.
    cleared: Option<String>,
    cwd: PathBuf,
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
        let conversation = head(payload.session_id.as_deref().unwrap_or("unknown"), 200).to_owned();
        if sidecar.gaps.exclude(now, known, &site) {
            // So that a worktree's transcripts are known as this project's once it is removed.
            if event == Event::SessionStart {
                sidecar.refresh_project_later(known, site);
            }
            let what = match event {
                Event::UserPromptSubmit => What::Private,
                Event::Stop => What::Stopped {
                    reply: payload.last_assistant_message.clone().unwrap_or_default(),
                    branch: None,
                    checkout: None,
                },
                _ => return Ok(None),
            };
            sidecar.later(0, move |sidecar| {
                sidecar
                    .engine
                    .observe_excluded(&conversation, &[Activity { id: None, at: now, what }])
            });
            return Ok(None);
        }
        let project = known.unwrap_or_else(|| sidecar.projects.find_or_create(&site, now));
        let client = hello.variable("CLAUDE_PID");
        let cleared = client
            .filter(|_| payload.source.as_deref() == Some("clear"))
            .and_then(|client| sidecar.contexts.conversation_of(client));
        let context_key = contexts::key(&conversation, payload.agent_id.as_deref());
        let context = sidecar.contexts.get(&context_key, &sidecar.engine);
        let is_new = context.lock().project.replace(project).is_none();
        let is_main = payload.agent_id.is_none();
        let is_same_client =
            !is_new && client.is_some() && (!is_main || context.lock().client.as_deref() == client);
        if is_main {
            context.lock().client = client.map(String::from);
        }
        // Finding it out can take a process.
        let known_attendance = context.lock().is_attended.filter(|_| is_same_client);
        let is_attended = known_attendance.unwrap_or_else(|| speakers::is_attended(hello));
        let is_news = context.lock().is_attended.replace(is_attended) != Some(is_attended);
        if is_news
            && is_attended != speakers::is_for_people(hello.variable("CLAUDE_CODE_ENTRYPOINT"))
        {
            sidecar.save_context_later(context_key.clone());
        }
        let speaker = speakers::speaker(is_attended, &sidecar.config.get());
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
        sidecar.sharing.hasten();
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
            cleared,
            cwd: cwd.to_owned(),
        };
        if (is_new || event == Event::UserPromptSubmit) && is_main {
            // What no hook has delivered comes first: a turn that Esc ended has no Stop.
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
        self.sidecar.refresh_project_later(self.scope.project, self.site.clone());
        if let Some(project) =
            self.scope.project.filter(|_| self.site.is_git() && source != Some("compact"))
        {
            self.sidecar.scan_soon(project, self.site.root.clone());
        }
        if source != Some("compact") {
            self.sidecar.index_skills_soon(&self.scope, &self.site, self.claude_dir.clone());
        }
        self.check_wiring();
        engine.warm_up(&self.scope.reach(), left())?;
        engine.model(left());
        // The last conversation may have stopped a moment ago.
        capture.flush(left() / 4);
        self.sidecar.embed_soon();
        self.sidecar.embedding.flush(EMBEDDING_PATIENCE);
        let seen = self.context.lock().seen.clone();
        let mut block = Block::new(&seen, self.sidecar.config.get().briefing_tokens, self.now);
        self.add_briefing(!keeps_context, &mut block)?;
        self.deliver(block, None, false)
    }

    /// An upgrade can bring a hook that only `aelf setup` wires.
    fn check_wiring(&self) {
        let own = ["settings.json", "settings.local.json"]
            .map(|name| self.site.root.join(".claude").join(name));
        for path in self.claude_dir.iter().map(|dir| dir.join("settings.json")).chain(own) {
            let settings = SettingsFile::read(&path, Path::new("")).and_then(|file| file.value());
            let wired = Wiring::commands_in(&settings.unwrap_or_default(), None);
            if !wired.is_empty() && wired.iter().all(|(event, _)| event != "PreToolUse") {
                let advice = "aelf can now stop a call that breaks a rule of yours. Run `aelf setup` once to wire its new hook.";
                self.sidecar.alerts.raise("wiring", advice.to_owned());
            }
        }
    }

    /// The main agent's briefing: all of it if its context `is_empty`, and else the rules.
    fn add_briefing(&self, is_empty: bool, block: &mut Block) -> Result<()> {
        let continues: Vec<String> =
            [self.conversation.clone()].into_iter().chain(self.cleared.clone()).collect();
        let continues = Some(&continues[..]).filter(|_| is_empty);
        let occasion = Occasion {
            continues,
            is_attended: self.speaker == Source::User,
            is_hurried: self.event != Event::SessionStart,
        };
        self.sidecar.brief(
            &self.scope.reach(),
            &self.site,
            self.claude_dir.as_deref(),
            occasion,
            block,
        )
    }

    fn on_prompt(&self, hello: &Hello, payload: Payload) -> Result<Option<Answer>> {
        let text = payload.prompt.unwrap_or_default();
        let sort = prompts::Prompt::of(&text);
        let is_scheduled = self.sidecar.engine.is_scheduled(&text)?;
        let speaker = if is_scheduled { Source::Agent } else { self.speaker };
        if !matches!(sort, prompts::Prompt::FromClient) {
            self.context.lock().slash = None;
        }
        match sort {
            prompts::Prompt::FromClient | prompts::Prompt::Own => {}
            _ if is_scheduled => {}
            _ => self.context.lock().note_prompt(&text, self.now),
        }
        let answer = match sort {
            prompts::Prompt::FromClient => Ok(None),
            prompts::Prompt::Own => Ok(self.run_slash_command(hello, text.trim(), speaker)),
            prompts::Prompt::Plan(plan) => self.recall(plan, false),
            _ => self.recall(&prompts::without_boilerplate(&text), !is_scheduled),
        };
        let (turn, at) = (payload.prompt_id.unwrap_or(self.conversation.clone()), self.now);
        let cwd = self.cwd.clone();
        self.learn_later(text.len(), move |site| {
            let (branch, folder) = (git::branch(&site.root), site.folder_of(&cwd));
            prompts::activities(
                Message { branch, folder, ..Message::prompt(text, speaker) },
                &turn,
                at,
            )
        });
        answer
    }

    /// Hooks run outside the sandbox, in which the agent's shell could not reach the sidecar.
    fn run_slash_command(&self, hello: &Hello, line: &str, speaker: Source) -> Option<Answer> {
        let hello = hello
            .clone()
            .with("PWD", self.cwd.display())
            .with("CLAUDE_CODE_SESSION_ID", &self.conversation);
        let slashed = Slashed::start(self.sidecar, hello, line, speaker)?;
        self.context.lock().slash = Some(slashed.clone());
        let output = payload::output(self.event, Some(slashed.block(SLASH_PATIENCE)), None)?;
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
            patience: PROMPT_PATIENCE,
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

    fn on_stop(&self, payload: Payload) {
        if self.event == Event::SubagentStop {
            return self.read_later(payload.agent_transcript_path);
        }
        self.read_later(payload.transcript_path);
        self.sidecar.refresh_project_later(self.scope.project, self.site.clone());
        let (reply, at) = (payload.last_assistant_message.unwrap_or_default(), self.now);
        self.context.lock().note_reply(&reply);
        let scheduled = payload.session_crons.iter().filter_map(|cron| cron["prompt"].as_str());
        let mut whats: Vec<What> =
            scheduled.map(|prompt| What::Scheduled(prompt.to_owned())).collect();
        self.learn_later(reply.len(), move |site| {
            whats.push(What::Stopped {
                reply,
                branch: git::branch(&site.root),
                checkout: Some(site.checkout()),
            });
            tools::activities(None, at, whats).collect()
        });
        if self.event == Event::SessionEnd {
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

    fn read_later(&self, transcript: Option<PathBuf>) {
        if let Some(path) = transcript {
            self.sidecar.later(0, move |sidecar| sidecar.read_transcript(&path));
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
                Some(self.conversation.clone()),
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
