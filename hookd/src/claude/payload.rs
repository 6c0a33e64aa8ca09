//! A hook's input and output. Input is decoded loosely: any field may be missing, unknown
//! ones are skipped unread, and so is an unknown event.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    SubagentStart,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Stop,
    SubagentStop,
    PreCompact,
    SessionEnd,
    /// Sent by `aelf setup`, to see that the hook gets through.
    AelfPing,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload<'a> {
    pub hook_event_name: Event,
    pub session_id: Option<String>,
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub transcript_path: Option<PathBuf>,
    pub agent_transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    /// Why a session starts.
    pub source: Option<String>,
    pub prompt: Option<String>,
    pub prompt_id: Option<String>,
    pub last_assistant_message: Option<String>,
    /// The prompts that the agent has scheduled.
    pub session_crons: Vec<serde_json::Value>,
    pub tool_name: Option<String>,
    pub tool_use_id: Option<String>,
    #[serde(borrow)]
    pub tool_input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub tool_response: Option<&'a RawValue>,
    pub error: Option<String>,
    pub is_interrupt: Option<bool>,
    #[serde(borrow)]
    pub tool_calls: Vec<Payload<'a>>,
}

/// What can be said of a call that is about to run. aelf never approves one.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Deny,
    Ask,
}

/// The model gets the reason for a denial, and the user that for asking, and the `message`.
pub fn decision(decision: Decision, reason: &str, message: Option<&str>) -> String {
    let mut output = json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
    }});
    if let Some(message) = message {
        output["systemMessage"] = message.into();
    }
    format!("{output}\n")
}

/// What a hook prints: `context` for the model, `message` for the user.
pub fn output(event: Event, context: Option<String>, message: Option<String>) -> Option<String> {
    let context = context.map(|text| {
        (
            "hookSpecificOutput",
            json!({"hookEventName": format!("{event:?}"), "additionalContext": text}),
        )
    });
    let fields: serde_json::Map<_, _> = context
        .into_iter()
        .chain(message.map(|text| ("systemMessage", text.into())))
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    (!fields.is_empty()).then(|| format!("{}\n", serde_json::Value::Object(fields)))
}
