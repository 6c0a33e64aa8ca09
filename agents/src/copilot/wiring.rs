//! aelf's own file among Copilot's hooks, and its MCP server in `mcp-config.json`.

use aelf_installer::file::{ConfigFile, Edit};
use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::Copilot;
use crate::wiring::{
    Check, Hooks, Launch, PROMPT_HOOK, STOP_HOOK, TOOL_HOOK, Target, Wiring, check_executables,
    check_hooks, servers,
};

const EVENTS: [(&str, &str); 8] = [
    ("sessionStart", PROMPT_HOOK),
    ("userPromptSubmitted", PROMPT_HOOK),
    ("subagentStart", PROMPT_HOOK),
    ("preToolUse", TOOL_HOOK),
    ("postToolUse", TOOL_HOOK),
    ("postToolUseFailure", TOOL_HOOK),
    ("agentStop", STOP_HOOK),
    ("sessionEnd", STOP_HOOK),
];

fn hooks_file(target: &Target) -> Result<ConfigFile> {
    target.read(&target.folder.join("hooks/aelf.json"))
}

fn servers_file(target: &Target) -> Result<ConfigFile> {
    target.read(&target.folder.join("mcp-config.json"))
}

fn is_ours(file: &ConfigFile) -> bool {
    file.text().contains(" --agent copilot ")
}

/// With `exec`, the hook's parent is the client. Copilot denies a call if its hook fails, so a
/// hook that is gone is skipped.
fn script(hooks: &Hooks, event: &str, executable: &str) -> Result<String> {
    let path = hooks.command_for(executable);
    let line = hooks.line(executable, &["--agent", "copilot", "--event", event])?;
    Ok(format!("test -x {} || exit 0; exec {line}", shlex::try_quote(&path)?))
}

fn executable_in(handlers: &Value) -> Option<String> {
    shlex::split(handlers[0]["bash"].as_str()?)?.into_iter().nth(2)
}

impl Wiring for Copilot {
    fn title(&self) -> &'static str {
        "Copilot"
    }

    fn transcripts(&self) -> &'static str {
        "session-state"
    }

    fn add_hooks(&self, target: &Target, hooks: &Hooks) -> Result<Edit> {
        target.require_user_scope(self.title())?;
        let file = hooks_file(target)?;
        let has_entries = is_ours(&file);
        ensure!(
            has_entries || file.text().trim().is_empty(),
            "{} is another program's; rename it. Nothing was changed",
            file.path.display()
        );
        let mut events = Map::new();
        for (event, executable) in EVENTS {
            let script = script(hooks, event, executable)?;
            let handler =
                json!({"type": "command", "bash": script, "timeoutSec": hooks.timeout_seconds});
            events.insert(event.to_owned(), json!([handler]));
        }
        Ok(file.adding(format!("{:#}\n", json!({"version": 1, "hooks": events})), has_entries))
    }

    fn remove_hooks(&self, target: &Target) -> Result<Edit> {
        target.require_user_scope(self.title())?;
        let file = hooks_file(target)?;
        let left = if is_ours(&file) { "{\"version\": 1, \"hooks\": {}}\n" } else { file.text() };
        let left = left.to_owned();
        file.removing(left, |_| true)
    }

    fn add_extras(&self, target: &Target, hooks: &Hooks) -> Result<Vec<Check>> {
        let edit = servers::add(servers_file(target)?, &Launch::beside(hooks), &[])?;
        edit.apply()?;
        Ok(vec![Check::passed("mcp", format!("registered in {}", edit.file.path.display()))])
    }

    fn remove_extras(&self, target: &Target) -> Result<()> {
        // This fails unless it is empty.
        let _ = std::fs::remove_dir(target.folder.join("hooks"));
        servers::remove(servers_file(target)?, &[])?.apply()
    }

    fn is_wired(&self, target: &Target) -> bool {
        hooks_file(target).is_ok_and(|file| is_ours(&file))
    }

    fn check(&self, target: &Target) -> Vec<Check> {
        let checked = || {
            let file = hooks_file(target)?;
            let settings = file.json()?;
            let events = settings["hooks"].as_object().into_iter().flatten();
            let wired: Vec<_> = events
                .filter_map(|(event, handlers)| Some((event.clone(), executable_in(handlers)?)))
                .collect();
            check_hooks(&file.path, &EVENTS, &wired)?;
            check_executables(&wired)?;
            Ok(file.path.display().to_string())
        };
        vec![Check::of("copilot", checked(), "Run `aelf setup --agent copilot`.")]
    }
}
