//! `aelf setup`. It asks nothing.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use aelf_agents::wiring::{Check, HOOK_EXECUTABLES, Hooks, PROMPT_HOOK, Target};
use aelf_agents::{AGENTS, Agent, agent_named};
use aelf_hook_client::Home;
use aelf_hook_client::home::{beside_this_executable, path_variable};
use aelf_hook_client::platform::{create_private_dir, is_executable, open_private};
use aelf_hook_client::wire::Hello;
use aelf_hookd::config::Config;
use aelf_hookd::ops::{Wired, show_checks};
use aelf_installer::download::{self, MODEL, TOKENIZER};
use aelf_installer::file::Edit;
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::client::{Client, Output};
use crate::seeds;
use crate::target::{Options, preview, tell_sidecar, unwired, wired_agents};

/// Wire aelf into a coding agent, and fetch the model
///
/// It adds hooks, an MCP server and, where the agent has them, the `/aelf:` commands. Only aelf's own entries are touched, no
/// tool is approved beforehand, and running it again changes nothing.
#[derive(clap::Args)]
pub struct Setup {
    #[command(flatten)]
    options: Options,
    /// Seconds after which the agent gives up on a hook; aelf's own budget is far shorter
    #[arg(long, default_value_t = 5, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// What the agent shows while the prompt hook runs
    #[arg(long, value_name = "TEXT")]
    status_message: Option<String>,
    /// Do not read past transcripts, or scan the current repository now
    #[arg(long)]
    no_learn: bool,
    /// Show aelf in the status bar, unless you have a status line already
    #[arg(long)]
    statusline: bool,
    /// Leave the agent's files alone, because the plugin wires aelf
    #[arg(long, conflicts_with_all = ["statusline", "dry_run"])]
    plugin: bool,
}

impl Setup {
    pub fn run(self, client: &Client, json: bool) -> Result<Output> {
        let home = &client.home;
        let agent = agent_named(self.options.agent.as_deref()).context("there is no such agent")?;
        let (target, hooks) = (self.options.target(agent, &client.hello)?, self.hooks(home)?);
        let edit = agent.add_hooks(&target, &hooks)?;
        if self.options.dry_run {
            return Ok(preview(&edit, json));
        }
        let version =
            agent.check_client().map_err(|cause| anyhow!("{cause}. Nothing was changed"))?;
        create_private_dir(&home.dir)
            .with_context(|| format!("cannot create {}", home.dir.display()))?;
        if !home.config().exists() {
            open_private(&home.config())?.write_all(Config::template().as_bytes())?;
        }
        let download = fetch_model(home);
        // The sidecar comes first: if it cannot run, the settings stay as they are.
        let wired =
            Wired { is_wired: true, learn_the_past: !self.no_learn, ..unwired(agent, &target) };
        let ready = tell_sidecar(client, wired)?;
        let mut checks = Vec::from_iter(version);
        if !self.plugin {
            checks.extend(wire(agent, &target, &hooks, &edit)?);
        }
        checks.extend(agent.check_enabled(&target));
        checks.push(match fire(&hooks, home) {
            Ok(()) => Check::passed("hook", "fired once, and the sidecar answered"),
            Err(cause) => Check::failed("hook", format!("{cause:#}"), "`aelf health` tells more."),
        });
        let is_well = checks.iter().all(|check| check.ok);
        checks.push(match (ready["model_problem"].as_str(), download) {
            (None, _) => Check::passed("recall", "by keyword and by meaning"),
            (Some(problem), download) => {
                let cause = download.err().map_or(problem.to_owned(), |cause| format!("{cause:#}"));
                Check::failed(
                    "recall",
                    format!("by keyword only: {cause}"),
                    "aelf works meanwhile. Run `aelf setup` again to retry.",
                )
            }
        });
        checks.push(Check::passed(
            "learning",
            match self.no_learn {
                true => "from now on; `aelf backfill` adds past conversations",
                false => {
                    "from past conversations too, in the background; `aelf backfill` shows how far"
                }
            },
        ));
        let mut found = seeds::found(&agent.foreign_hooks(&edit.file.json()?));
        found.extend(other_agents(agent, &client.hello));
        if json {
            let next_step = agent.next_step();
            let report =
                json!({"ok": is_well, "checks": checks, "found": found, "next_step": next_step});
            return Ok(Output { text: format!("{report}\n"), is_well });
        }
        let closing = agent.next_step().map_or_else(
            || {
                format!(
                    "New {} conversations have a memory now. `aelf ui` shows what it learns.",
                    agent.title()
                )
            },
            String::from,
        );
        let notes: String =
            found.iter().chain([&closing]).map(|line| format!("\n{line}\n")).collect();
        Ok(Output { text: show_checks(&checks) + &notes, is_well })
    }

    fn hooks(&self, home: &Home) -> Result<Hooks> {
        let executables = beside_this_executable("")?.components().collect();
        // The agent may be started without the variables that chose these folders.
        let folders = [
            ("--home", "AELF_HOME", "XDG_DATA_HOME", &home.dir),
            ("--cache", "AELF_CACHE", "XDG_CACHE_HOME", &home.cache),
        ];
        let chosen = folders
            .into_iter()
            .filter(|(_, own, base, _)| path_variable(own).or(path_variable(base)).is_some());
        let args = chosen
            .flat_map(|(flag, .., folder)| [flag.to_owned(), folder.to_string_lossy().into_owned()])
            .collect();
        // The bare name is aelfrice's default, and means the usual one.
        let command = self.options.command.clone().filter(|command| command != PROMPT_HOOK);
        let hooks = Hooks {
            executables,
            command,
            args,
            timeout_seconds: self.timeout,
            status_message: self.status_message.clone(),
            has_status_line: self.statusline,
        };
        for command in HOOK_EXECUTABLES.map(|executable| hooks.command_for(executable)) {
            let is_usable = Path::new(&command).is_absolute() && is_executable(Path::new(&command));
            ensure!(
                is_usable,
                "{command} is not the full path of an executable. Nothing was changed"
            );
        }
        Ok(hooks)
    }
}

fn wire(agent: &dyn Agent, target: &Target, hooks: &Hooks, edit: &Edit) -> Result<Vec<Check>> {
    create_private_dir(&target.backups())?;
    edit.apply()?;
    let state = if edit.is_a_change() { "wired" } else { "already wired" };
    let settings = Check::passed("settings", format!("{state} in {}", edit.file.path.display()));
    let extras = agent.add_extras(target, hooks).unwrap_or_else(|cause| {
        let remedy = "The hooks work meanwhile. Run `aelf setup` again to retry.";
        vec![Check::failed("mcp", format!("{cause:#}"), remedy)]
    });
    Ok([settings].into_iter().chain(extras).collect())
}

/// A line for each other agent that has been used here, and is not wired.
fn other_agents(chosen: &dyn Agent, hello: &Hello) -> Vec<String> {
    let wired = wired_agents(hello);
    let is_left = |agent: &&&dyn Agent| {
        wired.iter().chain([&chosen]).all(|other| other.name() != agent.name())
            && agent.folder(hello).is_some_and(|folder| folder.is_dir())
    };
    let line = |agent: &&dyn Agent| {
        let (title, name) = (agent.title(), agent.name());
        format!("Found {title}. To give it the same memory: aelf setup --agent {name}")
    };
    AGENTS.iter().filter(is_left).map(line).collect()
}

fn fetch_model(home: &Home) -> Result<()> {
    if !home.model().exists() {
        eprintln!(
            "Fetching the model (23 MB){} into {}",
            if home.runtime().exists() { "" } else { " and ONNX Runtime (17 MB)" },
            home.cache.display()
        );
    }
    download::fetch_model_file(&MODEL, &home.model())?;
    download::fetch_model_file(&TOKENIZER, &home.tokenizer())?;
    if home.runtime() == home.downloaded_runtime() {
        download::fetch_runtime(&home.downloaded_runtime())?;
    }
    Ok(())
}

/// Runs the prompt hook as an agent will, with an event that only asks for an answer.
fn fire(hooks: &Hooks, home: &Home) -> Result<()> {
    let mut hook = Command::new(hooks.command_for(PROMPT_HOOK))
        .args(&hooks.args)
        .env("AELF_HOOK_BUDGET_MS", "5000")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    hook.stdin.take().context("no pipe")?.write_all(aelf_hook_client::hook::PING)?;
    let answer: Value = serde_json::from_slice(&hook.wait_with_output()?.stdout)
        .context("the hook gave no answer")?;
    ensure!(
        answer["home"] == json!(home.dir.canonicalize()?),
        "the hook uses another AELF_HOME: {}",
        answer["home"]
    );
    Ok(())
}
