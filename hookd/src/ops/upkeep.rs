//! The dream, the scan and the care of the store, on demand.

use std::path::PathBuf;

use aelf_hook_client::platform;
use aelf_memory::dream::{GC_DAYS, Options, Report, Tidied};
use aelf_memory::policy::Right;
use aelf_memory::record::short_id;
use aelf_memory::store::Filter;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen};
use crate::backups::{self, Backups, synced_folders};
use crate::recovery::Restored;
use crate::schedule::Dreamt;

impl Caller<'_> {
    /// Runs a long job on a thread that gives way to prompts.
    pub(super) fn at_low_priority<T: Send>(
        &self,
        job: impl FnOnce(&(dyn Fn(String) -> Result<()> + Sync)) -> Result<T> + Send,
    ) -> Result<T> {
        let run = || {
            platform::lower_thread_priority();
            job(&|line| self.progress(line))
        };
        std::thread::scope(|threads| threads.spawn(run).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn only_what_is_in_reach(&self, report: &mut Report) -> Result<()> {
        let reach = self.reach_by_id()?;
        report
            .steps
            .retain(|step| step.memories.iter().all(|memory| reach.contains(&memory.scope)));
        Ok(())
    }
}

/// Do the nightly upkeep now: contradictions, duplicates, dates, expiry, gc and a backup
///
/// It covers all projects. `aelf undo` takes back all that it does to memories.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Dream {
    /// Report what it would do
    #[arg(long)]
    dry_run: bool,
    /// Look at every memory, and not just at those written since the last dream
    #[arg(long)]
    all: bool,
}

impl Screen {
    pub(super) fn steps(&mut self, report: &Report) {
        for (what, count) in &report.counts {
            self.heading(format!("{count} {what}"));
            for step in report.steps.iter().filter(|step| step.what == *what).take(5) {
                for (at, memory) in step.memories.iter().take(3).enumerate() {
                    self.page(if at == 0 { "- " } else { "  " });
                    self.memory(memory, false);
                }
            }
        }
    }
}

impl Operation for Dream {
    type Output = Dreamt;

    fn run(&self, caller: &Caller) -> Result<Dreamt> {
        caller.wait_for_capture();
        let options = Options { dry_run: self.dry_run, all: self.all, ..Options::default() };
        let mut dreamt = caller.at_low_priority(|go_on| {
            caller.sidecar.dream(options, |done| go_on(format!("Dreaming: {done} examined")))
        })?;
        caller.only_what_is_in_reach(&mut dreamt.report)?;
        Ok(dreamt)
    }

    fn show(&self, Dreamt { report, weights_tuned, tidied, backup }: &Dreamt, screen: &mut Screen) {
        let outcome = match (report.counts.is_empty(), self.dry_run) {
            (true, _) => "Nothing to change.".to_owned(),
            (_, true) => "Nothing was changed; a dream would do the following.".to_owned(),
            (_, false) => format!("To take this back: aelf undo {}", short_id(report.change)),
        };
        screen.line(format!("Examined {}. {outcome}", counted(report.examined, "memory")));
        if *weights_tuned {
            screen.line(
                "Your feedback gives better ranking weights; `aelf tune-weights --dry-run` shows \
                 them.",
            );
        }
        if tidied.memories_erased > 0 {
            screen.line(format!(
                "Erased {} retired over {GC_DAYS} days ago.",
                counted(tidied.memories_erased, "memory")
            ));
        }
        backup.iter().for_each(|path| screen.line(format!("Backed up to {}", path.display())));
        screen.steps(report);
    }
}

/// Retire what is past its expiry, and count what has gone stale
///
/// Confidence, staleness and priority follow from the time, so they need no run to be current.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Decay {}

#[derive(Serialize)]
pub struct Decayed {
    #[serde(flatten)]
    report: Report,
    stale: usize,
}

impl Operation for Decay {
    type Output = Decayed;

    fn run(&self, caller: &Caller) -> Result<Decayed> {
        let (mut report, reach) = (caller.engine.expire()?, caller.reach()?);
        report.changed.iter().for_each(|scope| caller.sidecar.after_write(scope));
        caller.only_what_is_in_reach(&mut report)?;
        let stale = Filter { stale_at: Some(caller.engine.now()), ..Filter::default() };
        Ok(Decayed { report, stale: caller.engine.read(|store| store.count(&reach, &stale))? })
    }

    fn show(&self, Decayed { report, stale }: &Decayed, screen: &mut Screen) {
        screen.line(format!("{} expired, {stale} stale.", report.counts.values().sum::<usize>()));
        screen.steps(report);
    }
}

/// Erase what was forgotten, merged or expired long ago, and give the space back
///
/// What you said and later corrected is kept. Tombstones are too, so nothing forgotten returns.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Gc {
    /// How long ago
    #[arg(default_value_t = GC_DAYS)]
    days: u32,
}

impl Operation for Gc {
    type Output = Tidied;

    fn run(&self, caller: &Caller) -> Result<Tidied> {
        if self.days < GC_DAYS {
            caller.may(Right::EraseEarly)?;
        }
        let tidied = caller.sidecar.collect_garbage(self.days)?;
        caller.engine.scrub()?;
        caller.sidecar.finish_purge()?;
        Ok(tidied)
    }

    fn show(&self, tidied: &Tidied, screen: &mut Screen) {
        let [memories, events, logs] = [
            (tidied.memories_erased, "memory"),
            (tidied.events_compacted, "old event"),
            (tidied.logs_pruned, "recall log"),
        ]
        .map(|(count, thing)| counted(count, thing));
        screen.line(format!("Erased {memories}, {events} and {logs}."));
    }
}

/// Make every vector again
///
/// Recall goes by keyword for whatever is still waiting.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Reindex {}

impl Operation for Reindex {
    type Output = ();

    fn run(&self, caller: &Caller) -> Result<()> {
        caller
            .engine
            .model(aelf_memory::LOAD_TIMEOUT)
            .context("the vector lane is off; `aelf setup` fetches the model")?;
        caller.engine.reindex()?;
        caller.wait_for_work(true)
    }

    fn show(&self, (): &(), screen: &mut Screen) {
        screen.line("Every memory has a new vector.");
    }
}

/// Take a checked backup now
///
/// One is also taken every day. `aelf config` has the folder, the interval and the encryption.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Backup {
    /// List the backups, newest first, and take none
    #[arg(long)]
    list: bool,
}

#[derive(Serialize)]
pub struct Kept {
    backups: Vec<backups::Backup>,
    /// Where backups could go to outlive this machine.
    synced_folders: Vec<PathBuf>,
}

impl Operation for Backup {
    type Output = Kept;

    fn run(&self, caller: &Caller) -> Result<Kept> {
        caller.wait_for_capture();
        let config = caller.sidecar.config.get();
        let mut backups = Backups { home: &caller.sidecar.home, config: &config }.list();
        // Each new one pushes an old one out.
        let is_too_soon = backups.first().is_some_and(|last| {
            caller.engine.now().duration_since(last.at).as_hours() < 12
                && caller.may(Right::EraseEarly).is_err()
        });
        if !self.list && is_too_soon {
            caller.remark("An agent takes one backup in 12 hours. This is the latest.".to_owned());
            backups.truncate(1);
        } else if !self.list {
            backups = vec![caller.sidecar.back_up()?];
        }
        let is_local = config.backup_dir == crate::config::Config::default().backup_dir;
        Ok(Kept { backups, synced_folders: if is_local { synced_folders() } else { Vec::new() } })
    }

    fn show(&self, kept: &Kept, screen: &mut Screen) {
        kept.backups.iter().for_each(|backup| {
            screen.line(format!("{}  {}", local_time(backup.at), backup.path.display()))
        });
        if kept.backups.is_empty() {
            screen.line("There is no backup yet. `aelf backup` takes one.");
        }
        for folder in &kept.synced_folders {
            screen.aside(format!(
                "To keep them off this machine too, set in config.toml: backup_dir = {:?}",
                folder.join("aelf")
            ));
        }
    }
}

/// Go back to a backup
///
/// The file is checked and the present is backed up first. What you forgot or purged since stays so.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Restore {
    /// One that `aelf backup --list` shows, or one from another machine
    file: PathBuf,
}

impl Operation for Restore {
    type Output = Restored;

    fn run(&self, caller: &Caller) -> Result<Restored> {
        caller.may(Right::Restore)?;
        caller.wait_for_capture();
        let restored =
            caller.sidecar.restore(&caller.cwd.join(&self.file)).context("nothing was restored")?;
        caller.admit_projects().map(|()| restored)
    }

    fn show(&self, Restored { back, gone, present }: &Restored, screen: &mut Screen) {
        screen.line(match back {
            0 => "Nothing came back: all in that backup was here already, or has been forgotten since.".to_owned(),
            _ => format!("Restored {}.", counted(*back, "memory")),
        });
        screen.line(format!(
            "The store as it was a moment ago, with {} that the backup lacks, is in {}",
            counted(*gone, "memory"),
            present.display()
        ));
    }

    fn json(restored: Restored) -> Result<String> {
        Ok(serde_json::to_string(&restored.present)? + "\n")
    }
}
