//! Where Claude Code's settings are, and whether aelf's hooks in them would run.

use std::env;
use std::path::{Path, PathBuf};

use aelf_agents::claude::files;
use aelf_hook_client::platform::is_executable;
use aelf_hookd::ops::Check;
use aelf_installer::settings::SettingsFile;
use aelf_installer::version;
use aelf_installer::wiring::{EVENTS, Wiring};
use anyhow::{Context, Result};

const SETUP_AGAIN: &str = "Run `aelf setup`.";

/// Claude Code's folder, and the file that has its MCP servers.
pub fn claude_paths() -> Result<(PathBuf, PathBuf)> {
    let hello = aelf_hook_client::wire::Hello::of_this_process(aelf_agents::VARIABLES);
    files::folder(&hello)
        .zip(files::state_file(&hello))
        .context("neither CLAUDE_CONFIG_DIR nor HOME is set")
}

pub fn claude_dir() -> Result<PathBuf> {
    Ok(claude_paths()?.0)
}

pub fn backups_dir() -> Result<PathBuf> {
    Ok(claude_dir()?.join("aelf-backups"))
}

/// The settings files that apply in the current folder, the user's first.
pub fn candidates() -> Result<Vec<PathBuf>> {
    let (cwd, mut files) = (env::current_dir()?, vec![claude_dir()?.join("settings.json")]);
    let projects = cwd.ancestors().take_while(|dir| Some(*dir) != env::home_dir().as_deref());
    let root = projects.into_iter().find(|dir| dir.join(".git").exists()).unwrap_or(&cwd);
    files.extend(
        ["settings.json", "settings.local.json"].map(|name| root.join(".claude").join(name)),
    );
    Ok(files)
}

pub fn client_check(version: Result<Option<String>>) -> Check {
    match version {
        Ok(Some(version)) => Check::passed("client", format!("Claude Code {version}")),
        Ok(None) => Check::passed(
            "client",
            format!("no `claude` to ask; Claude Code has to be {} or later", version::OLDEST),
        ),
        Err(cause) => {
            Check::failed("client", cause.to_string(), "Or run `aelf unsetup` until then.")
        }
    }
}

/// Of the `files` that say whether hooks are off, the last holds.
pub fn hooks_disabled(files: &[PathBuf]) -> Option<Check> {
    let says = |path: &PathBuf| {
        SettingsFile::read(path, Path::new("")).ok()?.value().ok()?["disableAllHooks"].as_bool()
    };
    let (path, is_off) = files.iter().rev().find_map(|path| Some((path, says(path)?)))?;
    is_off.then(|| {
        Check::failed(
            "wiring",
            format!("{} turns all hooks off", path.display()),
            "Remove `disableAllHooks` from it.",
        )
    })
}

pub fn check(files: &[PathBuf]) -> Vec<Check> {
    let mut checks = hooks_disabled(files).map_or_else(|| check_hooks(files), |off| vec![off]);
    checks.push(client_check(version::supported()));
    checks
}

/// Checks the first of `files` that has aelf's hooks.
fn check_hooks(files: &[PathBuf]) -> Vec<Check> {
    let mut has_plugin = false;
    for path in files {
        let settings = match SettingsFile::read(path, Path::new("")).and_then(|file| file.value()) {
            Ok(settings) => settings,
            Err(cause) => {
                return vec![Check::failed("wiring", format!("{cause:#}"), "Mend the file.")];
            }
        };
        let commands = Wiring::commands_in(&settings, None);
        if commands.is_empty() {
            let plugins = settings["enabledPlugins"].as_object().into_iter().flatten();
            has_plugin |=
                plugins.into_iter().any(|(name, is_on)| name.starts_with("aelf@") && is_on == true);
            continue;
        }
        let unwired: Vec<&str> = EVENTS
            .iter()
            .map(|(event, _)| *event)
            .filter(|event| commands.iter().all(|(wired, _)| wired != event))
            .collect();
        let wiring = match unwired.as_slice() {
            [] => Check::passed("wiring", path.display().to_string()),
            unwired => Check::failed(
                "wiring",
                format!("{} has no aelf hook for {}", path.display(), unwired.join(", ")),
                SETUP_AGAIN,
            ),
        };
        let is_there = |command: &Path| command.is_relative() || is_executable(command);
        let executables = match commands
            .iter()
            .map(|(_, command)| Path::new(command))
            .find(|command| !is_there(command))
        {
            Some(gone) => Check::failed(
                "executables",
                format!("{} is wired, but is not there", gone.display()),
                SETUP_AGAIN,
            ),
            None => Check::passed(
                "executables",
                Path::new(&commands[0].1).parent().unwrap_or(path).display().to_string(),
            ),
        };
        return vec![wiring, executables];
    }
    if has_plugin {
        return vec![Check::passed("wiring", "by the plugin")];
    }
    vec![Check::failed("wiring", format!("{} has no aelf hooks", files[0].display()), SETUP_AGAIN)]
}
