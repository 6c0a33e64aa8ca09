//! Wiring aelf into an agent's configuration, taking it out again, and checking it.

pub(crate) mod groups;
pub(crate) mod servers;

use std::path::{Path, PathBuf};

use aelf_hook_client::platform::is_executable;
use aelf_hook_client::wire::Hello;
use aelf_installer::file::{ConfigFile, Edit};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub const PROMPT_HOOK: &str = "aelf-hook";
pub(crate) const TOOL_HOOK: &str = "aelf-hook-tool";
pub(crate) const STOP_HOOK: &str = "aelf-hook-stop";
pub const HOOK_EXECUTABLES: [&str; 3] = [PROMPT_HOOK, TOOL_HOOK, STOP_HOOK];

/// An agent's side of `aelf setup`, `aelf unsetup` and `aelf health`.
pub trait Wiring {
    /// The agent's name, as people write it.
    fn title(&self) -> &'static str;

    /// Where its transcripts are, in its folder.
    fn transcripts(&self) -> &'static str;

    /// Fails if the agent is too old to be wired.
    fn check_client(&self) -> Result<Option<Check>> {
        Ok(None)
    }

    /// The edit that wires the hooks.
    fn add_hooks(&self, target: &Target, hooks: &Hooks) -> Result<Edit>;

    fn remove_hooks(&self, target: &Target) -> Result<Edit>;

    /// Registers the MCP server and whatever else goes with the hooks, and tells how that went.
    fn add_extras(&self, target: &Target, hooks: &Hooks) -> Result<Vec<Check>>;

    fn remove_extras(&self, target: &Target) -> Result<()>;

    /// What the user still has to do after setup.
    fn next_step(&self) -> Option<&'static str> {
        None
    }

    /// The commands of the hooks that other programs have in these settings.
    fn foreign_hooks(&self, _settings: &serde_json::Value) -> Vec<String> {
        Vec::new()
    }

    fn is_wired(&self, target: &Target) -> bool;

    /// Whether the hooks would run.
    fn check(&self, target: &Target) -> Vec<Check>;

    /// Fails if the agent is set to run no hooks at all.
    fn check_enabled(&self, _target: &Target) -> Option<Check> {
        None
    }

    /// What to tell a user whose wiring is from before a hook was added.
    fn upgrade_advice(&self, _folder: &Path, _root: &Path) -> Option<&'static str> {
        None
    }
}

/// Which configuration is meant.
pub struct Target<'a> {
    pub hello: &'a Hello,
    /// The agent's own folder.
    pub folder: PathBuf,
    /// One project, and not all of the user's.
    pub project: Option<PathBuf>,
    /// This file, and not the usual one.
    pub file: Option<PathBuf>,
    /// A prompt hook under another name than aelf's own.
    pub command: Option<String>,
}

impl Target<'_> {
    pub fn backups(&self) -> PathBuf {
        self.folder.join("aelf-backups")
    }

    /// For an agent that is wired for all projects or for none.
    pub(crate) fn require_user_scope(&self, title: &str) -> Result<()> {
        ensure!(
            self.project.is_none() && self.file.is_none(),
            "{title} is wired for all your projects or for none, so leave out --scope and \
             --settings-path. `aelf exclude` keeps aelf out of one. Nothing was changed"
        );
        Ok(())
    }

    pub(crate) fn read(&self, path: &Path) -> Result<ConfigFile> {
        ConfigFile::read(path, &self.backups())
    }
}

/// How an agent is to run the hooks.
#[derive(Clone, Debug, Default)]
pub struct Hooks {
    /// The folder of the executables.
    pub executables: PathBuf,
    /// Another prompt hook than the one in `executables`.
    pub command: Option<String>,
    /// Pairs of an option and a folder.
    pub args: Vec<String>,
    pub timeout_seconds: u32,
    pub status_message: Option<String>,
    pub has_status_line: bool,
}

impl Hooks {
    pub fn command_for(&self, executable: &str) -> String {
        let other = self.command.clone().filter(|_| executable == PROMPT_HOOK);
        other.unwrap_or_else(|| self.executables.join(executable).to_string_lossy().into_owned())
    }

    /// For an agent that runs its hooks through a shell. `options` tell aelf who is calling.
    pub(crate) fn line(&self, executable: &str, options: &[&str]) -> Result<String> {
        let command = self.command_for(executable);
        let args = self.args.iter().map(String::as_str).chain(options.iter().copied());
        Ok(shlex::try_join([command.as_str()].into_iter().chain(args))?)
    }
}

/// How an agent runs `aelf` itself.
pub(crate) struct Launch {
    pub executable: String,
    /// The folders that setup was given, which the agent may be started without.
    pub variables: Vec<(String, String)>,
}

impl Launch {
    pub fn beside(hooks: &Hooks) -> Self {
        let variable = |pair: &[String]| {
            (format!("AELF_{}", pair[0].trim_start_matches('-').to_uppercase()), pair[1].clone())
        };
        Self {
            executable: hooks.command_for(servers::NAME),
            variables: hooks.args.chunks_exact(2).map(variable).collect(),
        }
    }

    /// By the path, and so with nothing in it that is one person's.
    pub fn plain() -> Self {
        Self { executable: servers::NAME.to_owned(), variables: Vec::new() }
    }

    /// For a shell.
    pub fn line(&self, command: &str) -> Result<String> {
        let mut words = Vec::from_iter((!self.variables.is_empty()).then(|| "env".to_owned()));
        words.extend(self.variables.iter().map(|(name, value)| format!("{name}={value}")));
        words.extend([self.executable.clone(), command.to_owned()]);
        Ok(shlex::try_join(words.iter().map(String::as_str))?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Check {
    pub fn passed(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), ok: true, detail: detail.into(), remedy: None }
    }

    pub(crate) fn of(name: &str, result: Result<impl ToString>, remedy: &str) -> Self {
        match result {
            Ok(detail) => Self::passed(name, detail.to_string()),
            Err(cause) => Self::failed(name, format!("{cause:#}"), remedy),
        }
    }

    pub fn failed(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { ok: false, remedy: Some(remedy.into()), ..Self::passed(name, detail) }
    }
}

/// Checks that `file` has a hook for each of `events`. `wired` are its events, each with its executable.
pub(crate) fn check_hooks(
    file: &Path,
    events: &[(&str, &str)],
    wired: &[(String, String)],
) -> Result<()> {
    let missing = events.iter().filter(|(event, _)| wired.iter().all(|(own, _)| own != event));
    let missing: Vec<&str> = missing.map(|(event, _)| *event).collect();
    ensure!(missing.is_empty(), "{} has no aelf hook for {}", file.display(), missing.join(", "));
    Ok(())
}

pub(crate) fn check_executables(wired: &[(String, String)]) -> Result<()> {
    for command in wired.iter().map(|(_, command)| Path::new(command)) {
        let is_there = command.is_relative() || is_executable(command);
        ensure!(is_there, "{} is wired, but is not there", command.display());
    }
    Ok(())
}

pub(crate) fn is_hook_executable(command: &str) -> bool {
    Path::new(command)
        .file_name()
        .is_some_and(|name| HOOK_EXECUTABLES.iter().any(|own| name == *own))
}
