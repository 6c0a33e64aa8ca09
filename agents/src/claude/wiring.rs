//! aelf's hooks, MCP server, slash commands and status line in Claude Code's files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use aelf_hook_client::platform::open_private;
use aelf_installer::file::{ConfigFile, Edit};
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{ClaudeCode, commands, files, health, status_line, version};
use crate::wiring::groups::{self, Handler};
use crate::wiring::{
    Check, Hooks, Launch, PROMPT_HOOK, STOP_HOOK, TOOL_HOOK, Target, Wiring, is_hook_executable,
    servers,
};

const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

pub const EVENTS: [(&str, &str); 11] = [
    ("SessionStart", PROMPT_HOOK),
    ("UserPromptSubmit", PROMPT_HOOK),
    ("SubagentStart", PROMPT_HOOK),
    ("PreToolUse", TOOL_HOOK),
    ("PostToolUse", TOOL_HOOK),
    ("PostToolUseFailure", TOOL_HOOK),
    ("PostToolBatch", TOOL_HOOK),
    ("Stop", STOP_HOOK),
    ("SubagentStop", STOP_HOOK),
    ("PreCompact", STOP_HOOK),
    ("SessionEnd", STOP_HOOK),
];

/// aelfrice's hook is also called `aelf-hook`, but it is wired without `args`.
pub(super) fn is_ours(handler: &Value, other_command: Option<&str>) -> bool {
    let command = handler["command"].as_str().filter(|_| handler["args"].is_array());
    command.is_some_and(|command| Some(command) == other_command || is_hook_executable(command))
}

/// With `args`, even none, Claude Code uses no shell, so any path is safe.
fn handler(hooks: &Hooks, event: &str, executable: &str) -> Handler {
    let mut fields = vec![
        ("type", json!("command")),
        ("command", json!(hooks.command_for(executable))),
        ("args", json!(hooks.args)),
        ("timeout", json!(hooks.timeout_seconds)),
    ];
    if let (Some(message), "UserPromptSubmit") = (&hooks.status_message, event) {
        fields.push(("statusMessage", json!(message)));
    }
    fields
}

pub(super) fn settings_path(target: &Target) -> PathBuf {
    let of_project = target.project.as_ref().map(|root| root.join(LOCAL_SETTINGS));
    target.file.clone().or(of_project).unwrap_or_else(|| target.folder.join("settings.json"))
}

fn commands_folder(target: &Target) -> PathBuf {
    let of_project = target.project.as_ref().map(|root| root.join(".claude"));
    of_project.unwrap_or_else(|| target.folder.clone()).join("commands/aelf")
}

/// The file of MCP servers, and the names that lead to this target's.
fn servers_of(target: &Target) -> Result<(ConfigFile, Vec<String>)> {
    let path =
        files::state_file(target.hello).context("neither CLAUDE_CONFIG_DIR nor HOME is set")?;
    let under =
        target.project.iter().flat_map(|root| ["projects".into(), root.display().to_string()]);
    Ok((target.read(&path)?, under.collect()))
}

fn without_hooks(target: &Target, path: &Path) -> Result<Edit> {
    let file = target.read(path)?;
    let text = status_line::remove(file.text())?;
    groups::remove(file, &text, &|handler| is_ours(handler, target.command.as_deref()))
}

/// Takes aelf out of the files that a team commits, where an earlier version put it. One that
/// cannot be read is the team's to mend.
fn leave_shared_files(target: &Target, root: &Path) -> Result<()> {
    let settings = Some(root.join(".claude/settings.json"))
        .filter(|path| *path != target.folder.join("settings.json"));
    let settings = settings.and_then(|path| without_hooks(target, &path).ok());
    let servers = target.read(&root.join(".mcp.json")).and_then(|file| servers::remove(file, &[]));
    settings.into_iter().chain(servers).try_for_each(|edit| edit.apply())
}

/// Has this clone ignore what setup has put in it. Outside git there is nothing to do.
fn keep_out_of_git(root: &Path) {
    let git = |args: &[&str]| {
        Command::new("git")
            .args(args)
            .current_dir(root)
            .output()
            .ok()
            .filter(|done| done.status.success())
    };
    let Some(list) = git(&["rev-parse", "--git-path", "info/exclude"]) else { return };
    let list = root.join(String::from_utf8_lossy(&list.stdout).trim_end());
    for own in [LOCAL_SETTINGS, ".claude/commands/aelf/"]
        .into_iter()
        .filter(|own| git(&["check-ignore", "--quiet", own]).is_none())
    {
        let _ = list.parent().map(std::fs::create_dir_all);
        let _ = open_private(&list).and_then(|mut list| write!(list, "\n**/{own}\n"));
    }
}

impl Wiring for ClaudeCode {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn transcripts(&self) -> &'static str {
        "projects"
    }

    fn check_client(&self) -> Result<Option<Check>> {
        version::check().map(Some)
    }

    fn add_hooks(&self, target: &Target, hooks: &Hooks) -> Result<Edit> {
        let file = target.read(&settings_path(target))?;
        let is_ours = |handler: &Value| is_ours(handler, hooks.command.as_deref());
        let has_entries = !groups::commands(&file.json()?, &is_ours).is_empty();
        let wanted = EVENTS.map(|(event, executable)| (event, handler(hooks, event, executable)));
        let mut text = groups::add(file.text(), &wanted, &is_ours)
            .with_context(|| format!("cannot wire {}", file.path.display()))?;
        if hooks.has_status_line {
            text = status_line::add(&text, &Launch::beside(hooks))?.unwrap_or(text);
        }
        Ok(file.adding(text, has_entries))
    }

    fn remove_hooks(&self, target: &Target) -> Result<Edit> {
        without_hooks(target, &settings_path(target))
    }

    fn add_extras(&self, target: &Target, hooks: &Hooks) -> Result<Vec<Check>> {
        let (launch, mut checks) = (Launch::beside(hooks), Vec::new());
        let settings = target.read(&settings_path(target))?;
        if hooks.has_status_line && status_line::add(settings.text(), &launch)?.is_none() {
            checks.push(Check::passed("status line", "yours stays; it can call `aelf statusline`"));
        }
        if let Some(root) = &target.project {
            keep_out_of_git(root);
        }
        if target.file.is_some() {
            return Ok(checks);
        }
        if let Some(root) = &target.project {
            leave_shared_files(target, root)?;
        }
        let (folder, plain) =
            (commands_folder(target), target.project.as_ref().map(|_| Launch::plain()));
        let slash = match commands::install(&folder, plain.as_ref().unwrap_or(&launch))?.join(", ")
        {
            taken if taken.is_empty() => format!("/aelf:… in {}", folder.display()),
            taken => {
                format!("in {}, but for {taken}, which another program has there", folder.display())
            }
        };
        let (file, under) = servers_of(target)?;
        checks.push(Check::passed("mcp", format!("registered in {}", file.path.display())));
        checks.push(Check::passed("commands", slash));
        servers::add(file, &launch, &under)?.apply()?;
        Ok(checks)
    }

    fn remove_extras(&self, target: &Target) -> Result<()> {
        if target.file.is_some() {
            return Ok(());
        }
        commands::remove(&commands_folder(target))?;
        let (file, under) = servers_of(target)?;
        servers::remove(file, &under)?.apply()?;
        target.project.iter().try_for_each(|root| leave_shared_files(target, root))
    }

    fn foreign_hooks(&self, settings: &Value) -> Vec<String> {
        let foreign = groups::commands(settings, &|handler| !is_ours(handler, None));
        foreign.into_iter().map(|(_, command)| command).collect()
    }

    fn is_wired(&self, target: &Target) -> bool {
        health::is_wired(target)
    }

    fn check(&self, target: &Target) -> Vec<Check> {
        health::check(target)
    }

    fn check_enabled(&self, target: &Target) -> Option<Check> {
        health::check_enabled(target)
    }

    fn upgrade_advice(&self, folder: &Path, root: &Path) -> Option<&'static str> {
        health::upgrade_advice(folder, root)
    }
}
