//! Codex CLI.

mod payload;
mod transcript;
mod wiring;

use std::path::{Path, PathBuf};

use aelf_hook_client::wire::Hello;
use aelf_memory::Source;
use aelf_memory::capture::{Activity, ActivityKind, Message};
use jiff::Timestamp;

use crate::agent::{Abilities, Agent, Shell};
use crate::calls::Request;
use crate::event::{Event, Reply, ToolCall};
use crate::instructions;
use crate::prompts::{self, Prompt};
use crate::transcript::{Bookmark, Header, Reader};

pub(crate) const AGENT: &dyn Agent = &Codex;
pub(crate) const VARIABLES: &[&str] = &["CODEX_HOME", "CODEX_SESSION_ID", "CODEX_THREAD_ID"];

/// How Codex hands an approved plan to a new conversation.
const PLAN_OPENINGS: [&str; 2] =
    ["Read the approved plan at ", "A previous agent produced the plan below"];

struct Codex;

fn is_plan(prompt: &str) -> bool {
    PLAN_OPENINGS.iter().any(|opening| prompt.trim_start().starts_with(opening))
}

/// Nothing tells which conversation a plan is from, so it may be from a private turn.
fn prompt_activities(prompt: Message, turn: &str, at: Timestamp) -> Vec<Activity> {
    if !is_plan(&prompt.text) {
        return prompts::activities(prompt, turn, at);
    }
    let private = Activity { id: None, at, what: ActivityKind::Private };
    let plan = prompts::activities(Message { source: Source::Agent, ..prompt }, turn, at);
    [private].into_iter().chain(plan).collect()
}

impl Agent for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn abilities(&self) -> Abilities {
        Abilities { asks_user: false, tells_user: true, identifies_calls: true }
    }

    fn folder(&self, hello: &Hello) -> Option<PathBuf> {
        hello.path("CODEX_HOME").or_else(|| Some(std::env::home_dir()?.join(".codex")))
    }

    fn shell(&self, hello: &Hello) -> Shell {
        let conversation = hello.variable("CODEX_SESSION_ID").or(hello.variable("CODEX_THREAD_ID"));
        Shell {
            is_agents: conversation.is_some(),
            conversation: conversation.map(String::from),
            launch_dir: None,
        }
    }

    fn is_attended(&self, _: &Hello, event: &Event) -> bool {
        let header = event.transcript.as_deref().and_then(transcript::header);
        // A conversation that began in the terminal may be resumed by `codex exec`.
        let is_headless =
            event.client_command().iter().skip(1).any(|word| word == "exec" || word == "e");
        header.is_some_and(|header| header.is_for_people) && !is_headless
    }

    fn decode<'a>(&self, hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>> {
        payload::decode(hello, input)
    }

    fn encode(&self, event: &str, reply: Reply) -> serde_json::Value {
        reply.nested(event)
    }

    fn prompt<'a>(&self, text: &'a str) -> Prompt<'a> {
        if is_plan(text) { Prompt::Plan(text) } else { Prompt::typed(text) }
    }

    fn prompt_activities(&self, prompt: Message, turn: &str, at: Timestamp) -> Vec<Activity> {
        prompt_activities(prompt, turn, at)
    }

    fn request(&self, call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request> {
        payload::request(call, subagent, root)
    }

    fn header(&self, transcript: &Path) -> Option<Header> {
        transcript::header(transcript)
    }

    fn reader(&self, transcript: &Path, bookmark: Bookmark) -> Box<dyn Reader> {
        Box::new(transcript::Transcript::open(transcript, bookmark))
    }

    fn instructions(&self, folder: Option<&Path>, root: &Path, _: &Path) -> String {
        let in_force = |folder: &Path| {
            let file = folder.join("AGENTS.override.md");
            if file.exists() { file } else { folder.join("AGENTS.md") }
        };
        instructions::read_all(folder.into_iter().chain([root]).map(in_force))
    }
}
