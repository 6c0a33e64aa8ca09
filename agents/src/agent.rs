//! What aelf needs of a coding agent.

use std::path::{Path, PathBuf};

use aelf_hook_client::wire::Hello;
use aelf_memory::Source;
use aelf_memory::capture::{Activity, ActivityKind, Message};
use jiff::Timestamp;

use crate::calls::{self, Request};
use crate::event::{Event, FinishedCall, Reply, ToolCall};
use crate::prompts::{self, Prompt};
use crate::transcript::{Bookmark, Header, Reader};
use crate::wiring::Wiring;

/// What an agent's hooks can do, beyond adding context and denying a call.
#[derive(Clone, Copy)]
pub struct Abilities {
    /// Have the user decide on a call.
    pub asks_user: bool,
    /// Show the user a message.
    pub tells_user: bool,
    /// Give each call the id that it has in the transcript. If not, calls are learned from that alone.
    pub identifies_calls: bool,
}

/// What a command's environment says of the conversation that it runs in.
#[derive(Default)]
pub struct Shell {
    /// The agent has run the command, and not the user.
    pub is_agents: bool,
    pub conversation: Option<String>,
    pub launch_dir: Option<PathBuf>,
}

/// The methods that have a body are for what only some agents offer.
pub trait Agent: Wiring + Sync {
    /// As `--agent` takes it.
    fn name(&self) -> &'static str;

    fn abilities(&self) -> Abilities;

    /// The folder of the user's own configuration and transcripts.
    fn folder(&self, hello: &Hello) -> Option<PathBuf>;

    fn shell(&self, hello: &Hello) -> Shell;

    /// Whether a person is at the client that a hook comes from.
    fn is_attended(&self, hello: &Hello, event: &Event) -> bool;

    /// Whether this agent has run a hook, which may have been wired for another.
    fn has_run_hook(&self, _hello: &Hello) -> bool {
        false
    }

    /// A hook's input. `None` for an event that is of no use to aelf.
    fn decode<'a>(&self, hello: &Hello, input: &'a str) -> serde_json::Result<Option<Event<'a>>>;

    /// A hook's output, for the event of this name.
    fn encode(&self, event: &str, reply: Reply) -> serde_json::Value;

    /// What a prompt really is.
    fn prompt<'a>(&self, text: &'a str) -> Prompt<'a> {
        Prompt::typed(text)
    }

    /// `turn` is the prompt's id, or the conversation's if it has none.
    fn prompt_activities(&self, prompt: Message, turn: &str, at: Timestamp) -> Vec<Activity> {
        prompts::activities(prompt, turn, at)
    }

    /// What a call asks for, with paths relative to `root`. `None` if its input cannot be read.
    fn request(&self, call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request>;

    /// What there is to learn from a call's end. Any words of the user's in it are `speaker`'s.
    fn outcome(
        &self,
        request: Request,
        call: &FinishedCall,
        _speaker: Source,
    ) -> Vec<ActivityKind> {
        calls::outcome(
            request,
            &call.ending,
            &call.response.map(calls::text_of).unwrap_or_default(),
        )
    }

    /// The id of the call that started a subagent.
    fn call_that_started(&self, _subagent: &str, _transcript: &Path) -> Option<String> {
        None
    }

    /// What the start of a transcript says of it. `None` if it is no transcript, or is still empty.
    fn header(&self, transcript: &Path) -> Option<Header>;

    /// For a subagent's transcript, that of its conversation.
    fn parent_transcript(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    /// `bookmark` is that of the transcript's last reader.
    fn reader(&self, transcript: &Path, bookmark: Bookmark) -> Box<dyn Reader>;

    /// The instructions that the agent loads by itself, which a briefing need not repeat.
    fn instructions(&self, folder: Option<&Path>, root: &Path, main_checkout: &Path) -> String;

    /// The folders of the user's skills, and of the project's. `None` if aelf is not to index any.
    fn skill_folders(&self, _folder: Option<&Path>, _root: &Path) -> Option<[Vec<PathBuf>; 2]> {
        None
    }

    /// The names of the MCP servers that it is set up with in a project.
    fn servers(&self, _hello: &Hello, _root: &Path) -> Vec<String> {
        Vec::new()
    }
}
