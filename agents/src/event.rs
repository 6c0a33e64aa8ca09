//! A hook's input and output, in no agent's format.

use std::path::PathBuf;

use aelf_hook_client::platform::process;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub struct Event<'a> {
    /// The agent's own name for it.
    pub name: String,
    pub conversation: String,
    pub cwd: PathBuf,
    /// Where the agent was started, if it can leave that folder.
    pub launch_dir: Option<PathBuf>,
    /// The subagent that it comes from.
    pub subagent: Option<String>,
    /// The id of the agent's process.
    pub client: Option<String>,
    pub transcript: Option<PathBuf>,
    /// The hook was wired by a plugin, and may be wired in the settings too.
    pub is_from_plugin: bool,
    pub kind: EventKind<'a>,
}

impl Event<'_> {
    /// The command line of the agent's process, if that can be told.
    pub(crate) fn client_command(&self) -> Vec<String> {
        let client = self.client.as_ref().and_then(|pid| process(pid.parse().ok()?));
        client.map(|(_, words)| words).unwrap_or_default()
    }
}

pub enum EventKind<'a> {
    Start(Start),
    Prompt {
        text: String,
        /// The id that the transcript has for it.
        turn: Option<String>,
    },
    SubagentStart {
        role: Option<String>,
    },
    BeforeCall(ToolCall<'a>),
    AfterCall(FinishedCall<'a>),
    /// All the calls of one model reply, of which those that never ran have had no event.
    AfterBatch(Vec<BatchedCall<'a>>),
    SubagentStop {
        transcript: Option<PathBuf>,
    },
    /// The end of a turn, a compaction or the client's exit.
    Stop {
        /// The agent's last message. `None` if only the transcript tells.
        reply: Option<String>,
        /// The prompts that the agent has set up to be sent later.
        scheduled: Vec<String>,
        ends_conversation: bool,
    },
}

/// Why a context window starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    New,
    /// The user has ended another conversation in the same terminal.
    Cleared,
    Compacted,
    Resumed,
}

impl Start {
    /// From the `source` of a start event, for which the agents use the same words.
    pub(crate) fn from_source(source: Option<&str>) -> Self {
        match source {
            Some("clear") => Self::Cleared,
            Some("compact") => Self::Compacted,
            Some("resume" | "fork") => Self::Resumed,
            _ => Self::New,
        }
    }
}

/// Its input is left unparsed, as it can hold a whole file.
#[derive(Clone)]
pub struct ToolCall<'a> {
    pub id: Option<String>,
    pub tool: String,
    pub input: Option<&'a RawValue>,
}

pub struct FinishedCall<'a> {
    pub call: ToolCall<'a>,
    pub response: Option<&'a RawValue>,
    pub ending: Ending,
}

pub enum Ending {
    Passed,
    Failed(String),
    /// It never ran. The text may hold the user's reason.
    TurnedDown(String),
    /// It was interrupted, or the event does not tell.
    Unknown,
}

impl Ending {
    /// Of a command that has exited. One that fails silently, as `grep` does, has only said no.
    pub(crate) fn of_command(has_passed: bool, output: &str) -> Self {
        match has_passed {
            true => Self::Passed,
            false if output.trim().is_empty() => Self::Unknown,
            false => Self::Failed(output.to_owned()),
        }
    }
}

pub struct BatchedCall<'a> {
    pub call: ToolCall<'a>,
    /// Its result, if that reads as if it was turned down.
    pub refusal: Option<String>,
    /// No call that ran can have that result.
    pub is_certain: bool,
}

pub enum Reply {
    /// `context` is for the model, and `message` for the user.
    Inform { context: Option<String>, message: Option<String> },
    /// The model gets the reason for a denial, and the user that for asking.
    HoldUp { decision: Decision, reason: String, message: Option<String> },
}

/// What can be said of a call that is about to run. aelf never approves one.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Deny,
    Ask,
}

impl Reply {
    /// In the `hookSpecificOutput` form, which several agents read.
    pub(crate) fn nested(self, event: &str) -> Value {
        let (specific, message) = match self {
            Self::Inform { context, message } => {
                (context.map(|text| json!({"additionalContext": text})), message)
            }
            Self::HoldUp { decision, reason, message } => {
                let fields =
                    json!({"permissionDecision": decision, "permissionDecisionReason": reason});
                (Some(fields), message)
            }
        };
        let mut output = json!({});
        if let Some(mut specific) = specific {
            specific["hookEventName"] = event.into();
            output["hookSpecificOutput"] = specific;
        }
        if let Some(message) = message {
            output["systemMessage"] = message.into();
        }
        output
    }
}
