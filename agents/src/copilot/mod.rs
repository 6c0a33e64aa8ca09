//! GitHub Copilot CLI.

mod payload;
mod tools;
mod transcript;
mod wiring;

use std::path::{Path, PathBuf};

use aelf_hook_client::wire::Hello;
use aelf_memory::text::file_name;
use serde_json::{Value, json};

use crate::agent::{Abilities, Agent, Shell};
use crate::calls::Request;
use crate::event::{Event, Reply, ToolCall};
use crate::instructions;
use crate::transcript::{Bookmark, Header, Reader};

pub(crate) const AGENT: &dyn Agent = &Copilot;
pub(crate) const VARIABLES: &[&str] =
    &["COPILOT_HOME", "COPILOT_AGENT_SESSION_ID", "COPILOT_PROJECT_DIR"];
/// With one of these, a program sends the prompts.
const HEADLESS_OPTIONS: [&str; 5] = ["-p", "--prompt", "--headless", "--server", "--stdio"];

struct Copilot;

fn folder(hello: &Hello) -> Option<PathBuf> {
    hello.path("COPILOT_HOME").or_else(|| Some(std::env::home_dir()?.join(".copilot")))
}

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn abilities(&self) -> Abilities {
        Abilities { asks_user: true, tells_user: false, identifies_calls: false }
    }

    fn folder(&self, hello: &Hello) -> Option<PathBuf> {
        folder(hello)
    }

    fn shell(&self, hello: &Hello) -> Shell {
        let conversation = hello.variable("COPILOT_AGENT_SESSION_ID").map(String::from);
        Shell { is_agents: conversation.is_some(), conversation, launch_dir: None }
    }

    fn is_attended(&self, _: &Hello, event: &Event) -> bool {
        let words = event.client_command();
        let has = |option: &str| words.iter().any(|word| word.split('=').next() == Some(option));
        let is_copilot = words.iter().take(2).any(|word| file_name(word).starts_with("copilot"));
        // A prompt can be piped in too. Only Linux tells that.
        let input = event
            .client
            .as_ref()
            .and_then(|pid| std::fs::read_link(format!("/proc/{pid}/fd/0")).ok());
        let is_piped = input.is_some_and(|path| !path.starts_with("/dev") || path == *"/dev/null");
        is_copilot && (has("--acp") || !is_piped && !HEADLESS_OPTIONS.into_iter().any(has))
    }

    /// It also runs the hooks in a repository's settings for Claude Code.
    fn has_run_hook(&self, hello: &Hello) -> bool {
        hello.variable("COPILOT_PROJECT_DIR").is_some()
    }

    fn decode<'a>(&self, hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>> {
        payload::decode(hello, input)
    }

    fn encode(&self, _: &str, reply: Reply) -> Value {
        match reply {
            Reply::Inform { context, .. } => json!({"additionalContext": context}),
            Reply::HoldUp { decision, reason, .. } => {
                json!({"permissionDecision": decision, "permissionDecisionReason": reason})
            }
        }
    }

    fn request(&self, call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request> {
        tools::request(call, subagent, root)
    }

    fn header(&self, transcript: &Path) -> Option<Header> {
        transcript::header(transcript)
    }

    fn reader(&self, transcript: &Path, bookmark: Bookmark) -> Box<dyn Reader> {
        Box::new(transcript::Transcript::open(transcript, bookmark))
    }

    fn instructions(&self, folder: Option<&Path>, root: &Path, _: &Path) -> String {
        let own = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"];
        let users = folder.map(|folder| folder.join("copilot-instructions.md"));
        instructions::read_all(own.map(|name| root.join(name)).into_iter().chain(users))
    }
}
