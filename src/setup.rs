//! `aelf setup`. It asks nothing.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use aelf_hook_client::Home;
use aelf_hook_client::home::{beside_this_executable, path_variable};
use aelf_hook_client::platform::{create_private_dir, is_executable, open_private};
use aelf_hookd::config::Config;
use aelf_hookd::ops::{Check, Request, Wired, show_checks};
use aelf_installer::download::{self, MODEL, TOKENIZER};
use aelf_installer::entries::Launch;
use aelf_installer::settings::{Edit, SettingsFile};
use aelf_installer::wiring::{EVENTS, PROMPT_HOOK, Wiring};
use aelf_installer::{commands, version};
use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::client::{self, Client, Output};
use crate::{seeds, wiring};

const LOCAL_SETTINGS: &str = ".claude/settings.local.json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Reach {
    User,
    Project,
}

/// Which settings file, for both commands.
#[derive(clap::Args)]
pub struct Target {
    /// For all your projects, or for one in its .claude/settings.local.json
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

impl Target {
    pub fn project(&self) -> Result<Option<PathBuf>> {
        let is_one = self.scope == Reach::Project || self.project_root.is_some();
        let root = self.project_root.as_deref().unwrap_or(Path::new("."));
        is_one
            .then(|| {
                root.canonicalize()
                    .with_context(|| format!("there is no folder {}", root.display()))
            })
            .transpose()
    }

    /// The file of MCP servers and the folder of slash commands that go with the settings.
    /// A settings file that was named has none.
    pub fn companions(&self) -> Result<Option<(SettingsFile, PathBuf)>> {
        let (folder, servers) = match self.project()? {
            _ if self.settings_path.is_some() => return Ok(None),
            Some(root) => (root.join(".claude"), wiring::claude_paths()?.1),
            None => wiring::claude_paths()?,
        };
        Ok(Some((
            SettingsFile::read(&servers, &wiring::backups_dir()?)?,
            folder.join("commands/aelf"),
        )))
    }

    pub fn settings(&self) -> Result<SettingsFile> {
        let path = match (&self.settings_path, self.project()?) {
            (Some(path), _) => std::path::absolute(path)?,
            (None, Some(root)) => root.join(LOCAL_SETTINGS),
            (None, None) => wiring::claude_dir()?.join("settings.json"),
        };
        SettingsFile::read(&path, &wiring::backups_dir()?)
    }

    /// Takes aelf out of the files that a team commits, where an earlier version put it.
    pub fn leave_shared_files(&self) -> Result<()> {
        let Some(root) = self.project()?.filter(|_| self.settings_path.is_none()) else {
            return Ok(());
        };
        let read = |name| SettingsFile::read(&root.join(name), &wiring::backups_dir()?);
        // One that cannot be read is the team's to mend.
        if let Ok(settings) = read(".claude/settings.json")
            && settings.path != wiring::claude_dir()?.join("settings.json")
        {
            settings.apply(&settings.without_hooks(self.command.as_deref())?)?;
            settings.discard_backup();
        }
        if let Ok(servers) = read(".mcp.json") {
            servers.apply(&servers.without_server(None)?)?;
            servers.discard_backup();
        }
        Ok(())
    }

    pub fn tell_sidecar(
        &self,
        client: &Client,
        is_wired: bool,
        learn_the_past: bool,
    ) -> Result<Value> {
        let wired = Wired {
            agent: "claude".to_owned(),
            transcripts: wiring::claude_dir()?.join("projects"),
            only: self.project()?,
            is_wired,
            learn_the_past,
        };
        Ok(serde_json::from_str(&client.invoke(client::here(Request::Wired(wired), true))?.text)?)
    }
}

/// Wire aelf into Claude Code, and fetch the model
///
/// It adds hooks, an MCP server and the `/aelf:` commands. Only aelf's own entries are touched, no
/// tool is approved beforehand, and running it again changes nothing.
#[derive(clap::Args)]
pub struct Setup {
    #[command(flatten)]
    target: Target,
    /// Seconds after which Claude Code gives up on a hook; aelf's own budget is far shorter
    #[arg(long, default_value_t = 5, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// What Claude Code shows while the prompt hook runs
    #[arg(long, value_name = "TEXT")]
    status_message: Option<String>,
    /// Do not read past transcripts, or scan the current repository now
    #[arg(long)]
    no_learn: bool,
    /// Show aelf in the status bar, unless you have a status line already
    #[arg(long)]
    statusline: bool,
    /// Leave Claude Code's files alone, because the plugin wires aelf
    #[arg(long, conflicts_with_all = ["statusline", "dry_run"])]
    plugin: bool,
}

impl Setup {
    pub fn run(self, client: &Client, json: bool) -> Result<Output> {
        let home = &client.home;
        let (settings, wiring) = (self.target.settings()?, self.wiring(home)?);
        let launch = Launch::beside(&wiring);
        let mut edit = settings.with_hooks(&wiring)?;
        let has_own_line = self.statusline && !edit.add_status_line(&launch)?;
        if self.target.dry_run {
            return Ok(preview(&settings, &edit, json));
        }
        let version =
            version::supported().map_err(|cause| anyhow!("{cause}. Nothing was changed"))?;
        create_private_dir(&home.dir)
            .with_context(|| format!("cannot create {}", home.dir.display()))?;
        if !home.config().exists() {
            open_private(&home.config())?.write_all(Config::template().as_bytes())?;
        }
        let download = fetch_model(home);
        // The sidecar comes first: if it cannot run, the settings stay as they are.
        let ready = self.target.tell_sidecar(client, true, !self.no_learn)?;
        let mut checks = vec![wiring::client_check(Ok(version))];
        if !self.plugin {
            create_private_dir(&wiring::backups_dir()?)?;
            settings.apply(&edit)?;
            self.target.leave_shared_files()?;
            self.target.project()?.inspect(|root| keep_out_of_git(root));
            let changed = if settings.is_changed_by(&edit) { "wired" } else { "already wired" };
            checks.push(Check::passed(
                "settings",
                format!("{changed} in {}", settings.path.display()),
            ));
            checks.extend(self.wire_companions(&launch).unwrap_or_else(|cause| {
                vec![Check::failed(
                    "mcp",
                    format!("{cause:#}"),
                    "The hooks work meanwhile. Run `aelf setup` again to retry.",
                )]
            }));
        }
        checks.extend(
            has_own_line.then(|| {
                Check::passed("status line", "yours stays; it can call `aelf statusline`")
            }),
        );
        let applying = [settings.path.clone()].into_iter().chain(wiring::candidates()?);
        checks.extend(wiring::hooks_disabled(&applying.collect::<Vec<_>>()));
        checks.push(match fire(&wiring, home) {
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
        let found = seeds::found(&settings.value()?);
        let text = match json {
            true => format!("{}\n", json!({"ok": is_well, "checks": checks, "found": found})),
            false => {
                show_checks(&checks)
                    + &found.iter().map(|line| format!("\n{line}\n")).collect::<String>()
                    + "\nNew Claude Code conversations have a memory now. `aelf ui` shows what it \
                       learns.\n"
            }
        };
        Ok(Output { text, is_well })
    }

    fn wire_companions(&self, launch: &Launch) -> Result<Vec<Check>> {
        let Some((servers, folder)) = self.target.companions()? else { return Ok(Vec::new()) };
        let project = self.target.project()?;
        let plain = project.as_ref().map(|_| Launch::plain());
        let taken = commands::install(&folder, plain.as_ref().unwrap_or(launch))?;
        let slash = match taken.is_empty() {
            true => format!("/aelf:… in {}", folder.display()),
            false => format!(
                "in {}, but for {}, which another program has there",
                folder.display(),
                taken.join(", ")
            ),
        };
        servers.apply(&servers.with_server(launch, project.as_deref())?)?;
        Ok(vec![
            Check::passed("mcp", format!("registered in {}", servers.path.display())),
            Check::passed("commands", slash),
        ])
    }

    fn wiring(&self, home: &Home) -> Result<Wiring> {
        let executables = beside_this_executable("")?.components().collect();
        // Claude Code may be started without the variables that chose these folders.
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
        let command = self.target.command.clone().filter(|command| command != PROMPT_HOOK);
        let wiring = Wiring {
            executables,
            command,
            args,
            timeout_seconds: self.timeout,
            status_message: self.status_message.clone(),
        };
        for command in EVENTS.map(|(_, executable)| wiring.command_for(executable)) {
            let is_usable = Path::new(&command).is_absolute() && is_executable(Path::new(&command));
            ensure!(
                is_usable,
                "{command} is not the full path of an executable. Nothing was changed"
            );
        }
        Ok(wiring)
    }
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

/// Runs the prompt hook as Claude Code will, with an event that only asks for an answer.
fn fire(wiring: &Wiring, home: &Home) -> Result<()> {
    let mut hook = Command::new(wiring.command_for(PROMPT_HOOK))
        .args(&wiring.args)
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

pub fn preview(settings: &SettingsFile, edit: &Edit, json: bool) -> Output {
    let changes = settings.is_changed_by(edit);
    if json {
        return Output::text(format!(
            "{}\n",
            json!({"path": settings.path, "changes": changes, "settings": edit.text()})
        ));
    }
    eprintln!(
        "{} would {}",
        settings.path.display(),
        if changes { "become:" } else { "stay as it is:" }
    );
    Output::text(edit.text().to_owned())
}
