//! Claude Code.

mod commands;
mod dialogue;
mod files;
mod health;
mod instructions;
mod payload;
mod prompts;
mod speakers;
mod status_line;
mod tools;
mod transcript;
mod version;
mod wiring;

use std::path::{Path, PathBuf};

use aelf_hook_client::wire::Hello;
use aelf_memory::Source;
use aelf_memory::capture::{Activity, ActivityKind, Message};
use jiff::Timestamp;
pub use wiring::EVENTS;

use crate::agent::{Abilities, Agent, Shell};
use crate::calls::Request;
use crate::event::{Event, FinishedCall, Reply, ToolCall};
use crate::prompts::Prompt;
use crate::transcript::{Bookmark, Header, Reader};

pub(crate) const AGENT: &dyn Agent = &ClaudeCode;
pub(crate) const VARIABLES: &[&str] = &[
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_PID",
    "CLAUDE_PLUGIN_ROOT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_PROJECT_DIR",
    "TERM_PROGRAM",
];

struct ClaudeCode;

impl Agent for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn abilities(&self) -> Abilities {
        Abilities { asks_user: true, tells_user: true, identifies_calls: true }
    }

    fn folder(&self, hello: &Hello) -> Option<PathBuf> {
        files::folder(hello)
    }

    fn shell(&self, hello: &Hello) -> Shell {
        speakers::shell(hello)
    }

    fn is_attended(&self, hello: &Hello, _: &Event) -> bool {
        speakers::is_attended(hello)
    }

    fn decode<'a>(&self, hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>> {
        payload::decode(hello, input)
    }

    fn encode(&self, event: &str, reply: Reply) -> serde_json::Value {
        reply.nested(event)
    }

    fn prompt<'a>(&self, text: &'a str) -> Prompt<'a> {
        prompts::sort_of(text)
    }

    fn prompt_activities(&self, prompt: Message, turn: &str, at: Timestamp) -> Vec<Activity> {
        prompts::activities(prompt, turn, at)
    }

    fn request(&self, call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request> {
        tools::request(call, subagent, root)
    }

    fn outcome(&self, request: Request, call: &FinishedCall, speaker: Source) -> Vec<ActivityKind> {
        tools::outcome(request, call, speaker)
    }

    fn call_that_started(&self, subagent: &str, transcript: &Path) -> Option<String> {
        transcript::call_that_started(transcript, subagent)
    }

    fn header(&self, transcript: &Path) -> Option<Header> {
        transcript::header(transcript)
    }

    fn parent_transcript(&self, transcript: &Path) -> Option<PathBuf> {
        transcript::of_parent(transcript)
    }

    fn reader(&self, _: &Path, bookmark: Bookmark) -> Box<dyn Reader> {
        Box::new(transcript::Transcript::resuming(bookmark.turn))
    }

    fn instructions(&self, folder: Option<&Path>, root: &Path, main_checkout: &Path) -> String {
        instructions::loaded_for(root, main_checkout, folder)
    }

    fn skill_folders(&self, folder: Option<&Path>, root: &Path) -> Option<[Vec<PathBuf>; 2]> {
        Some(files::skill_folders(folder, root))
    }

    fn servers(&self, hello: &Hello, root: &Path) -> Vec<String> {
        files::servers(hello, root)
    }
}
