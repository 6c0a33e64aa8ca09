//! What the sidecar does by the clock: rescans, backups and the nightly dream. There is no cron.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use aelf_hook_client::platform;
use aelf_memory::Id;
use aelf_memory::dream::schedule::night_of;
use aelf_memory::dream::{GC_DAYS, Options, Report, Tidied};
use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::contexts;
use crate::projects::Site;
use crate::scanning::is_scannable;
use crate::sidecar::Sidecar;

const BACKUP_CHECK_EVERY: Duration = Duration::from_secs(15 * 60);

/// What was last looked into, so that a tick with nothing to do touches no file.
pub struct Schedule {
    night: Option<Date>,
    backup_checked: Instant,
}

#[derive(Serialize)]
pub struct Dreamt {
    #[serde(flatten)]
    pub report: Report,
    pub weights_tuned: bool,
    pub tidied: Tidied,
    pub backup: Option<PathBuf>,
}

impl Schedule {
    pub fn new() -> Self {
        Self { night: None, backup_checked: Instant::now() }
    }

    /// Queues what is due. It reads the wall clock, so a night that was slept through is made up for.
    pub fn tick(&mut self, sidecar: &Sidecar) {
        for (project, root) in sidecar.watching.take_due() {
            sidecar.scan_soon(project, root);
        }
        if sidecar.watching.has_idle() {
            sidecar.upkeep.ensure("dropping idle projects", |sidecar| {
                sidecar.watching.drop_idle();
                Ok(())
            });
        }
        let has_unloaded =
            sidecar.engine.model(Duration::ZERO).is_some_and(|model| model.unload_idle());
        if sidecar.engine.evict_idle() || has_unloaded {
            sidecar.upkeep.ensure("freeing memory", |_| {
                platform::release_free_memory();
                Ok(())
            });
        }
        sidecar.keep_sharing();
        sidecar.web.close_if_idle();
        let night = sidecar.tonight();
        if self.night.replace(night) != Some(night) {
            sidecar.upkeep.ensure("the dream", Sidecar::dream_if_due);
        }
        if self.backup_checked.elapsed() >= BACKUP_CHECK_EVERY {
            self.backup_checked = Instant::now();
            sidecar.upkeep.ensure("the backup", |sidecar| {
                sidecar.back_up_if_due(sidecar.engine.now()).map(drop)
            });
        }
    }
}

impl Sidecar {
    /// Scans in the background, if the user wants that and the project is not paused or excluded.
    pub fn scan_soon(&self, project: Id, root: PathBuf) {
        if self.config.get().scan && is_scannable(&root) {
            self.upkeep.push("the scan", 0, move |sidecar| {
                let is_wanted = root.is_dir()
                    && !sidecar.gaps.cover(
                        sidecar.engine.now(),
                        Some(project),
                        &Site::of(&root, None),
                    );
                if is_wanted { sidecar.scan(project, &root, &|_| Ok(())).map(drop) } else { Ok(()) }
            });
        }
    }

    fn tonight(&self) -> Date {
        night_of(self.engine.now(), self.config.get().dream_at, &TimeZone::system())
    }

    fn dream_if_due(&self) -> Result<()> {
        let night = self.tonight();
        if self.engine.is_due(night)? && self.check_store()?.is_none() {
            self.dream(Options::default(), |_| Ok(()))?;
            self.engine.mark_dreamt(night)?;
        }
        Ok(())
    }

    /// The engine's passes, and then what cannot be undone.
    pub fn dream(&self, options: Options, go_on: impl Fn(usize) -> Result<()>) -> Result<Dreamt> {
        let _one_at_a_time = self.dream_turn.lock();
        let mut kept_apart = self.projects.unidentified();
        kept_apart.extend(self.shares()?.iter().filter_map(|share| share.scope.project));
        let report = self.dreaming_alone(|except| {
            self.engine.dream(Options { except, kept_apart: &kept_apart, ..options }, go_on)
        })?;
        let weights_tuned = self.engine.tune_weights(options.dry_run)?.adopted;
        if options.dry_run {
            return Ok(Dreamt { report, weights_tuned, tidied: Tidied::default(), backup: None });
        }
        let (tidied, backup) =
            (self.collect_garbage(GC_DAYS)?, self.back_up_if_due(self.engine.now())?);
        self.after_write(&Default::default());
        if let Err(cause) = self.finish_purge() {
            self.alerts.raise("purge", format!("aelf: {cause:#}."));
        }
        platform::release_free_memory();
        Ok(Dreamt { report, weights_tuned, tidied, backup })
    }

    /// Tries again on the backups that a purge could not rewrite.
    pub fn finish_purge(&self) -> Result<()> {
        let _turn = self.backup_turn.lock();
        self.purge_backups(&[])
    }

    pub fn collect_garbage(&self, days: u32) -> Result<Tidied> {
        self.drop_orphaned_cursors()?;
        let expired = match self.config.sound() {
            Ok(config) => self.engine.expire_exchanges(
                config.exchange_days,
                u64::from(config.exchange_megabytes) * 1_000_000,
            )?,
            Err(_) => 0,
        };
        let tidied = self.engine.collect_garbage(days, &[contexts::FOLDER])?;
        Ok(Tidied { memories_erased: tidied.memories_erased + expired, ..tidied })
    }
}
