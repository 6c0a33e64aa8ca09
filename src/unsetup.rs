//! `aelf unsetup`. Only erasing asks first.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use aelf_agents::agent_named;
use aelf_hook_client::Home;
use aelf_installer::file::Edit;
use aelf_memory::policy::Right;
use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::client::{Client, Output};
use crate::daemon;
use crate::target::{Options, preview, tell_sidecar, unwired, wired_agents};

/// What aelf keeps in its home. The folder may hold other things too.
const OWN: &str = "memory.db memory.db-wal memory.db-shm memory.db.forgotten \
                   memory.db.before-upgrade sidecar.sock sidecar.lock sidecar.log sidecar.log.1 \
                   start.lock start-failure.txt misses gaps.json config.toml backups.json backups-to-purge \
                   damage.txt damaged proxy.token ui.html projects skills work";

/// Take aelf's hooks, MCP server, commands and status line out of your coding agents
///
/// Your memories stay where they are, unless you give --purge.
#[derive(clap::Args)]
pub struct Unsetup {
    #[command(flatten)]
    options: Options,
    /// Also erase every memory, backup, setting and download of aelf's, after asking
    #[arg(long, conflicts_with_all = ["dry_run", "agent"])]
    purge: bool,
    /// Do not ask
    #[arg(long, requires = "purge")]
    yes: bool,
}

impl Unsetup {
    pub fn run(self, client: &Client, json: bool) -> Result<Output> {
        let home = &client.home;
        let first = agent_named(self.options.agent.as_deref()).context("there is no such agent")?;
        let mut agents = vec![first];
        if self.options.is_for_everything() {
            agents.extend(
                wired_agents(&client.hello).iter().filter(|one| one.name() != first.name()),
            );
        }
        let mut plans = Vec::new();
        for agent in agents {
            let target = self.options.target(agent, &client.hello)?;
            plans.push((agent.remove_hooks(&target)?, agent, target));
        }
        if self.options.dry_run {
            let previews = plans.iter().map(|(edit, ..)| preview(edit, json).text);
            return Ok(Output::text(previews.collect()));
        }
        if self.purge {
            self.confirm(client)?;
        }
        for (edit, agent, target) in &plans {
            edit.apply()?;
            agent.remove_extras(target).context("the hooks are out, but not the MCP server")?;
            let _ = fs::remove_dir(target.backups());
        }
        let tell = || {
            for (_, agent, target) in &plans {
                tell_sidecar(client, unwired(*agent, target))?;
            }
            daemon::stop(home)
        };
        // The hooks are gone whatever becomes of this, and a broken sidecar must not keep them in.
        if home.store().exists()
            && let Err(cause) = tell()
        {
            eprintln!("The sidecar could not be told: {cause:#}");
        }
        if self.purge {
            daemon::stop(home)?;
            erase(home)?;
        }
        let edits: Vec<_> = plans.iter().map(|(edit, ..)| edit).collect();
        Ok(Output::text(self.report(&edits, home, json)))
    }

    fn report(&self, edits: &[&Edit], home: &Home, json: bool) -> String {
        let changed = edits.iter().filter(|edit| edit.is_a_change());
        let changed: Vec<_> = changed.map(|edit| edit.file.path.display().to_string()).collect();
        let path = &edits[0].file.path;
        if json {
            let report =
                json!({"path": path, "changed": !changed.is_empty(), "purged": self.purge});
            format!("{report}\n")
        } else if self.purge {
            "aelf is unwired, and all that it kept is erased. Its executables are yours to delete.\n"
                .to_owned()
        } else if changed.is_empty() {
            format!("{} has no aelf hooks.\n", path.display())
        } else {
            let (files, home) = (changed.join(" and "), home.dir.display());
            format!("aelf's hooks are out of {files}. Your memories are still in {home}.\n")
        }
    }

    fn confirm(&self, client: &Client) -> Result<()> {
        aelf_agents::actor_of(&client.hello).may(Right::EraseAll)?;
        if self.yes {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "--purge erases every memory for good, and there is no terminal to ask in; add --yes. \
             Nothing was changed"
        );
        eprintln!("This erases, for good:");
        belongings(&client.home).iter().for_each(|path| eprintln!("  {}", path.display()));
        ensure!(crate::client::says_yes()?, "nothing was changed");
        Ok(())
    }
}

fn belongings(home: &Home) -> Vec<PathBuf> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let inside = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect::<Vec<_>>()
    };
    let mut paths = aelf_hookd::backup_files(home);
    let own =
        inside(&home.dir).into_iter().filter(|path| aelf_memory::text::listed(OWN, &name(path)));
    // A folder with such a common name could be the user's, so of these only what aelf would write goes.
    for path in own {
        match name(&path).as_str() {
            "projects" => paths.extend(
                inside(&path)
                    .into_iter()
                    .filter(|folder| name(folder).parse::<aelf_memory::Id>().is_ok()),
            ),
            "skills" => paths.extend(crate::skills::clones(home)),
            "work" => paths.extend(aelf_hookd::working_copies(home)),
            other if path.is_dir() && other != "damaged" => {}
            _ => paths.push(path),
        }
    }
    paths.extend(
        [home.model(), home.downloaded_runtime()]
            .iter()
            .filter_map(|file| file.parent())
            .filter(|folder| folder.exists())
            .map(PathBuf::from),
    );
    paths.sort();
    paths
}

fn erase(home: &Home) -> Result<()> {
    for path in belongings(home) {
        let removed =
            if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
    }
    // These fail unless they are empty.
    let folders = ["projects", "skills", "work", "backups"].map(|name| home.dir.join(name));
    folders.iter().chain([&home.dir, &home.cache]).for_each(|folder| _ = fs::remove_dir(folder));
    Ok(())
}
