//! Which agent's configuration `aelf setup`, `aelf unsetup` and `aelf health` are about.

use std::path::{Path, PathBuf};

use aelf_agents::wiring::{Check, Target};
use aelf_agents::{AGENTS, Agent};
use aelf_hook_client::wire::Hello;
use aelf_hookd::ops::{Request, Wired};
use aelf_installer::file::Edit;
use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use crate::client::{self, Client, Output};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Reach {
    #[default]
    User,
    Project,
}

/// The options of both commands.
#[derive(clap::Args, Default)]
pub struct Options {
    /// The coding agent [default: the first for setup, and all that are wired for unsetup]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(AGENTS.iter().map(|agent| agent.name())))]
    pub agent: Option<String>,
    /// For all your projects, or for one in its local settings
    #[arg(long, value_enum, default_value = "user")]
    scope: Reach,
    /// The project, for --scope project [default: the current folder]
    #[arg(long, value_name = "DIR")]
    project_root: Option<PathBuf>,
    /// Edit this settings file instead
    #[arg(long, value_name = "FILE")]
    settings_path: Option<PathBuf>,
    /// The prompt hook's executable [default: the aelf-hook beside aelf]
    #[arg(long, value_name = "PATH")]
    pub command: Option<String>,
    /// Print the settings as they would be, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Options {
    fn project(&self) -> Result<Option<PathBuf>> {
        if self.scope == Reach::User && self.project_root.is_none() {
            return Ok(None);
        }
        let root = self.project_root.as_deref().unwrap_or(Path::new("."));
        let root = root
            .canonicalize()
            .with_context(|| format!("there is no folder {}", root.display()))?;
        Ok(Some(root))
    }

    /// Whether they name no agent, project or file.
    pub fn is_for_everything(&self) -> bool {
        self.agent.is_none() && self.settings_path.is_none() && matches!(self.project(), Ok(None))
    }

    pub fn target<'a>(&self, agent: &dyn Agent, hello: &'a Hello) -> Result<Target<'a>> {
        Ok(Target {
            hello,
            folder: agent.folder(hello).context("HOME is not set")?,
            project: self.project()?,
            file: self.settings_path.as_ref().map(std::path::absolute).transpose()?,
            command: self.command.clone(),
        })
    }
}

/// The agents that have aelf's hooks.
pub fn wired_agents(hello: &Hello) -> Vec<&'static dyn Agent> {
    let is_wired = |agent: &&dyn Agent| {
        Options::default().target(*agent, hello).is_ok_and(|target| agent.is_wired(&target))
    };
    AGENTS.iter().copied().filter(is_wired).collect()
}

/// Checks the wiring of each agent that has some, or else says that the default one has none.
pub fn check_wired(hello: &Hello) -> Result<Vec<Check>> {
    let mut agents = wired_agents(hello);
    if agents.is_empty() {
        agents.push(AGENTS[0]);
    }
    let mut checks = Vec::new();
    for agent in agents {
        checks.extend(agent.check(&Options::default().target(agent, hello)?));
    }
    Ok(checks)
}

/// What the sidecar is told of a target that is wired no more.
pub fn unwired(agent: &dyn Agent, target: &Target) -> Wired {
    Wired {
        agent: agent.name().to_owned(),
        transcripts: target.folder.join(agent.transcripts()),
        only: target.project.clone(),
        is_wired: false,
        learn_the_past: false,
    }
}

pub fn tell_sidecar(client: &Client, wired: Wired) -> Result<Value> {
    Ok(serde_json::from_str(&client.invoke(client::here(Request::Wired(wired), true))?.text)?)
}

pub fn preview(edit: &Edit, json: bool) -> Output {
    let changes = edit.is_a_change();
    if json {
        return Output::text(format!(
            "{}\n",
            json!({"path": edit.file.path, "changes": changes, "settings": edit.text()})
        ));
    }
    eprintln!(
        "{} would {}",
        edit.file.path.display(),
        if changes { "become:" } else { "stay as it is:" }
    );
    Output::text(edit.text().to_owned())
}
