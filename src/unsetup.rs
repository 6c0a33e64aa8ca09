//! `aelf unsetup`. Only erasing asks first.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use aelf_hook_client::Home;
use aelf_installer::commands;
use aelf_memory::policy::Right;
use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::client::{Client, Output};
use crate::setup::{Target, preview};
use crate::{daemon, wiring};

/// What aelf keeps in its home. The folder may hold other things too.
const OWN: &str = "memory.db memory.db-wal memory.db-shm memory.db.forgotten \
                   memory.db.before-upgrade sidecar.sock sidecar.lock sidecar.log sidecar.log.1 \
                   start.lock start-failure.txt misses gaps.json config.toml backups.json backups-to-purge \
                   damage.txt damaged proxy.token ui.html projects skills work";

/// Take aelf's hooks, MCP server, commands and status line out of Claude Code
///
/// Your memories stay where they are, unless you give --purge.
#[derive(clap::Args)]
pub struct Unsetup {
    #[command(flatten)]
    target: Target,
    /// Also erase every memory, backup, setting and download of aelf's, after asking
    #[arg(long, conflicts_with = "dry_run")]
    purge: bool,
    /// Do not ask
    #[arg(long, requires = "purge")]
    yes: bool,
}

impl Unsetup {
    pub fn run(self, client: &Client, json: bool) -> Result<Output> {
        let (home, settings) = (&client.home, self.target.settings()?);
        let edit = settings.without_hooks(self.target.command.as_deref())?;
        if self.target.dry_run {
            return Ok(preview(&settings, &edit, json));
        }
        if self.purge {
            self.confirm(client)?;
        }
        settings.apply(&edit)?;
        settings.discard_backup();
        if let Some((servers, folder)) =
            self.target.companions().context("the hooks are out, but not the MCP server")?
        {
            commands::remove(&folder)?;
            servers.apply(&servers.without_server(self.target.project()?.as_deref())?)?;
            servers.discard_backup();
        }
        self.target.leave_shared_files()?;
        let _ = fs::remove_dir(wiring::backups_dir()?);
        // The hooks are gone whatever becomes of this, and a broken sidecar must not keep them in.
        if home.store().exists()
            && let Err(cause) =
                self.target.tell_sidecar(client, false, false).and_then(|_| daemon::stop(home))
        {
            eprintln!("The sidecar could not be told: {cause:#}");
        }
        if self.purge {
            daemon::stop(home)?;
            erase(home)?;
        }
        let (changed, path) = (settings.is_changed_by(&edit), settings.path.display());
        Ok(Output::text(match (json, changed) {
            (true, _) => format!(
                "{}\n",
                json!({"path": settings.path, "changed": changed, "purged": self.purge})
            ),
            _ if self.purge => "aelf is out of Claude Code, and all that it kept is erased. Its \
                                executables are yours to delete.\n"
                .to_owned(),
            (_, true) => format!(
                "aelf's hooks are out of {path}. Your memories are still in {}.\n",
                home.dir.display()
            ),
            (_, false) => format!("{path} has no aelf hooks.\n"),
        }))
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
