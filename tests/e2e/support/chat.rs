//! Plays Claude Code's part: one conversation's events, sent to the hooks.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{User, fixture, unique};

/// One conversation, as the hooks see it. Each event gives the context that the model would get.
pub struct Chat {
    pub user: User,
    pub id: String,
}

pub fn executable_for(event: &str) -> &'static str {
    aelf_agents::claude::EVENTS
        .iter()
        .find(|(known, _)| *known == event)
        .map_or("aelf-hook", |(_, executable)| executable)
}

impl Chat {
    /// The agent of this conversation, when it runs a command or starts an MCP server.
    pub fn agent(&self) -> User {
        self.user.as_agent().with("CLAUDE_CODE_SESSION_ID", &self.id)
    }

    pub fn transcript(&self) -> PathBuf {
        self.user.path("CLAUDE_CONFIG_DIR").join(format!("projects/-shop/{}.jsonl", self.id))
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> Vec<u8> {
        let known = json!({"hook_event_name": event, "session_id": self.id, "cwd": self.user.cwd, "transcript_path": self.transcript()});
        fields.as_object_mut().unwrap().extend(known.as_object().unwrap().clone());
        format!("{fields}\n").into_bytes()
    }

    /// All that the hook prints.
    pub fn fire(&self, event: &str, fields: Value) -> Value {
        let done = self.user.pipe(executable_for(event), &[], &self.payload(event, fields));
        assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
        if done.stdout.is_empty() {
            Value::Null
        } else {
            serde_json::from_slice(&done.stdout).unwrap()
        }
    }

    pub fn send(&self, event: &str, fields: Value) -> String {
        let output = &self.fire(event, fields)["hookSpecificOutput"];
        assert!(output.is_null() || output["hookEventName"] == event);
        output["additionalContext"].as_str().unwrap_or_default().to_owned()
    }

    /// Sends a payload that the real client once sent.
    pub fn replay(&self, name: &str) -> String {
        let recorded = fs::read_to_string(fixture(&format!("payloads/{name}.json"))).unwrap();
        let payload: Value = serde_json::from_str(
            &recorded.replace("/home/dev/shop", self.user.cwd.to_str().unwrap()),
        )
        .unwrap();
        self.send(payload["hook_event_name"].as_str().unwrap(), payload.clone())
    }

    /// From start to end, with a failure and its fix.
    pub fn replay_a_conversation(&self) {
        for payload in [
            "session-start-startup",
            "user-prompt",
            "bash-tests-failed",
            "edit-ok",
            "bash-ok",
            "stop",
            "session-end",
        ] {
            self.replay(payload);
        }
    }

    /// The briefing, if it holds a memory.
    pub fn start(&self, source: &str) -> String {
        let briefing = self.send("SessionStart", json!({"source": source}));
        if briefing.contains("\n[") { briefing } else { String::new() }
    }

    pub fn say(&self, prompt: &str) -> String {
        self.send("UserPromptSubmit", json!({"prompt": prompt, "prompt_id": unique("prompt")}))
    }

    pub fn call(&self, tool: &str, input: Value, response: Value) -> String {
        let fields = json!({"tool_name": tool, "tool_input": input, "tool_response": response, "tool_use_id": unique("call")});
        self.send("PostToolUse", fields)
    }

    /// What is decided of a call that is about to run: nothing, `deny` or `ask`.
    pub fn attempt(&self, tool: &str, input: Value) -> String {
        let fields = json!({"tool_name": tool, "tool_input": input, "tool_use_id": unique("call")});
        let output = &self.fire("PreToolUse", fields)["hookSpecificOutput"];
        output["permissionDecision"].as_str().unwrap_or_default().to_owned()
    }

    pub fn attempt_command(&self, command: &str) -> String {
        self.attempt("Bash", json!({"command": command}))
    }

    pub fn read(&self, file: &str) -> String {
        self.call("Read", json!({"file_path": self.user.cwd.join(file)}), json!({}))
    }

    pub fn pass(&self, command: &str) -> String {
        self.call("Bash", json!({"command": command}), json!({"stdout": ""}))
    }

    pub fn edit(&self, file: &str, new: &str) -> String {
        self.call(
            "Edit",
            json!({"file_path": self.user.cwd.join(file), "old_string": "x", "new_string": new}),
            json!({}),
        )
    }

    pub fn fail(&self, command: &str, output: &str) -> String {
        let error = format!("Exit code 1\n{output}");
        let fields = json!({"tool_name": "Bash", "tool_input": {"command": command}, "error": error, "tool_use_id": unique("call")});
        self.send("PostToolUseFailure", fields)
    }

    pub fn stop(&self, reply: &str) {
        assert_eq!(self.fire("Stop", json!({"last_assistant_message": reply})), Value::Null);
    }

    /// A transcript row of this conversation, dated now.
    pub fn row(&self, kind: &str, content: Value) -> Value {
        let stop_reason = if content[0]["type"] == "tool_use" { "tool_use" } else { "end_turn" };
        json!({
            "type": kind, "message": {"content": content, "stop_reason": stop_reason}, "sessionId": self.id, "cwd": self.user.cwd,
            "timestamp": jiff::Timestamp::now(), "promptId": unique("prompt"), "entrypoint": "cli",
        })
    }

    pub fn rows_of_call(
        &self,
        id: &str,
        command: &str,
        output: &str,
        is_error: bool,
    ) -> [Value; 2] {
        let call =
            json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]);
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}]);
        [self.row("assistant", call), self.row("user", result)]
    }

    /// Appends to the transcript, as the client would.
    pub fn record(&self, rows: impl IntoIterator<Item = impl ToString>) {
        fs::create_dir_all(self.transcript().parent().unwrap()).unwrap();
        let mut file =
            fs::OpenOptions::new().create(true).append(true).open(self.transcript()).unwrap();
        let lines: String = rows.into_iter().map(|row| row.to_string() + "\n").collect();
        file.write_all(lines.as_bytes()).unwrap();
    }
}
