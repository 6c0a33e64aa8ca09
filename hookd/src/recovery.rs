//! A damaged store is set aside, the last good backup restored, what is newer salvaged, and
//! the user told. This happens at the sidecar's start, when nothing else has the file open.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use aelf_hook_client::{Home, platform};
use aelf_memory::sharing::POSITIONS;
use aelf_memory::store::{damage_in, kept_tombstones};
use aelf_memory::text::{Hash, hash};
use aelf_memory::{Engine, Memory};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use crate::backups::{Backup, Backups, backup_files};
use crate::catch_up::CURSORS;
use crate::config::Config;
use crate::gaps::{self, Gap, Reason};
use crate::scanning::FILES;
use crate::sharing::{AUTHOR, FORMER_SHARES, SHARES};
use crate::sidecar::Sidecar;

/// Holds what is wrong with the store, from when that is noticed until it is mended.
fn marker(home: &Home) -> PathBuf {
    home.dir.join("damage.txt")
}

/// Where the damaged file is kept, for as long as the user wants it.
pub fn set_aside_folder(home: &Home) -> PathBuf {
    home.dir.join("damaged")
}

/// What happened at the last recovery, while its file is still set aside.
pub fn last_account(home: &Home) -> Option<String> {
    fs::read_to_string(set_aside_folder(home).join("README.txt")).ok()
}

pub fn note_damage(home: &Home, damage: &str) -> Result<()> {
    // Put in place whole: a second thread may be noting it as the sidecar exits.
    let draft = tempfile::NamedTempFile::new_in(&home.dir)?;
    fs::write(&draft, damage)?;
    draft.persist(marker(home))?;
    Ok(())
}

/// Mends the store if damage was noted. A kill at any point leaves it to be done again.
pub fn recover(home: &Home, config: &Config) -> Result<()> {
    let (store, aside) = (home.store(), set_aside_folder(home).join("memory.db"));
    let was_cut_short =
        (!store.exists() && aside.exists()).then(|| "its repair was cut short".to_owned());
    let has_had_one = || gaps::copy_path(home).exists() || !backup_files(home).is_empty();
    let is_lost = store.metadata().map_or(0, |file| file.len()) == 0 && has_had_one();
    let is_lost = is_lost.then(|| "the file was empty or gone".to_owned());
    let Some(damage) = fs::read_to_string(marker(home)).ok().or(was_cut_short).or(is_lost) else {
        return Ok(());
    };
    fs::create_dir_all(set_aside_folder(home))?;
    if !aside.exists() || store.exists() {
        // The log first: without its file it would be taken for the new store's.
        for suffix in ["-wal", "-shm", ""] {
            let [from, to] =
                [&store, &aside].map(|path| PathBuf::from(format!("{}{suffix}", path.display())));
            if from.exists() {
                fs::rename(from, to)?;
            }
        }
    }
    platform::open_private(&aside)?;
    let (backups, tombstones) =
        (Backups { home, config }, kept_tombstones(&store).unwrap_or_default());
    let good = backups
        .list()
        .into_iter()
        .find_map(|backup| Some((backups.stage(Some(&backup.path), &[], &[]).ok()?, backup.at)));
    let none = if backups.list().is_empty() {
        "There was no backup"
    } else {
        "No backup could be opened; `aelf restore` tells why"
    };
    let restored = good
        .as_ref()
        .map_or(none.to_owned(), |(_, at)| format!("The backup of {at:.0} was restored"));
    let staged = good.map_or_else(|| backups.stage(None, &[], &[]), |(staged, _)| Ok(staged))?;
    // Transcripts and repositories are read again, which brings back some of what was lost.
    let salvaged = staged.engine.salvage(&aside, &[CURSORS, FILES, POSITIONS, "model"])?;
    staged.engine.apply_tombstones(&tombstones, &[])?;
    let kept = fs::read(gaps::copy_path(home))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Vec<Gap>>(&bytes).ok());
    staged
        .engine
        .write("", |change| kept.iter().try_for_each(|kept| change.set(gaps::SETTING, kept)))?;
    let account = format!(
        "aelf's store was damaged ({damage}). {restored}, and {salvaged} newer memories were salvaged."
    );
    staged
        .engine
        .write("", |change| change.notify(&format!("{account} `aelf health` has more."), None))?;
    fs::write(set_aside_folder(home).join("README.txt"), &account)?;
    staged.finish(|mended| put_in_place(home, mended))?;
    tracing::warn!("{account}");
    Ok(())
}

fn put_in_place(home: &Home, mended: &Path) -> Result<()> {
    // In this order, a kill in between cannot have the mended store set aside as damaged.
    let _ = fs::remove_file(marker(home));
    Ok(fs::rename(mended, home.store())?)
}

#[derive(Serialize)]
pub struct Restored {
    /// How many memories came back, and how many went.
    pub back: usize,
    pub gone: usize,
    /// The backup of the store as it was.
    pub present: PathBuf,
}

fn live_texts(engine: &Engine) -> Result<HashSet<Hash>> {
    let (mut texts, now) = (HashSet::new(), engine.now());
    let add = |memory: Memory| {
        texts.extend(
            memory
                .is_live(now)
                .then(|| hash(&[&memory.id.to_string(), &memory.text, &memory.scope.key()])),
        );
        Ok(())
    };
    engine.read(|store| store.each_memory(None, add))?;
    Ok(texts)
}

impl Sidecar {
    /// Reads the whole store. If it is damaged, says how, and leaves for the next sidecar to mend it.
    pub fn check_store(&self) -> Result<Option<String>> {
        let damage = damage_in(&self.home.store())?;
        *self.checked_at.lock() = damage.is_none().then(|| self.engine.now());
        if let Some(damage) = &damage {
            note_damage(&self.home, damage)?;
            self.leave.notify_one();
        }
        Ok(damage)
    }

    /// Goes back to a backup, after taking one of the present.
    pub fn restore(&self, backup: &Path) -> Result<Restored> {
        let (_turn, config) = (self.backup_turn.lock(), self.config.sound()?);
        let backups = Backups { home: &self.home, config: &config };
        let staged =
            backups.stage(Some(backup), &self.engine.read(|store| store.tombstones())?, &[])?;
        let (then, now) = (live_texts(&staged.engine)?, live_texts(&self.engine)?);
        ensure!(
            !then.is_empty(),
            "that backup has no memory, or only what you have forgotten or purged since. `aelf undelete` \
             brings back what was forgotten, and `aelf backup --list` shows the others"
        );
        let mut excluded: Vec<Gap> =
            staged.engine.read(|store| store.setting(gaps::SETTING))?.unwrap_or_default();
        // These say how aelf is set up now, not what it remembered then.
        for key in [gaps::SETTING, crate::catch_up::WATCHED, SHARES, FORMER_SHARES, AUTHOR] {
            let value: Option<serde_json::Value> = self.engine.read(|store| store.setting(key))?;
            staged.engine.write("", |change| {
                value.map_or_else(|| change.unset(key), |value| change.set(key, &value))
            })?;
        }
        staged.engine.write("", |change| {
            let known = change.setting_keys(crate::projects::FOLDER)?;
            let newer =
                self.projects.all().into_iter().filter(|one| !known.contains(&one.setting_key()));
            newer.into_iter().try_for_each(|one| change.set(&one.setting_key(), &one))
        })?;
        let present = backups.take(&self.engine)?;
        staged.finish(|copy| self.engine.replace_with(copy))?;
        self.engine.read(|store| self.projects.revert(store))?;
        // Another machine's backup brings its exclusions along.
        self.gaps.edit(&self.engine, |gaps| {
            excluded.retain(|gap| {
                matches!(gap.reason, Reason::Excluded { .. })
                    && gaps.iter().all(|own| own.reason != gap.reason)
            });
            gaps.extend(excluded);
        })?;
        self.load_model();
        self.after_write(&Default::default());
        Ok(Restored {
            back: then.difference(&now).count(),
            gone: now.difference(&then).count(),
            present: present.path,
        })
    }

    pub fn back_up(&self) -> Result<Backup> {
        let (_turn, config) = (self.backup_turn.lock(), self.config.sound()?);
        Backups { home: &self.home, config: &config }.take(&self.engine)
    }

    /// Takes a backup if the last is as old as the configured interval.
    pub fn back_up_if_due(&self, now: Timestamp) -> Result<Option<PathBuf>> {
        let (_turn, Ok(config)) = (self.backup_turn.lock(), self.config.sound()) else {
            return Ok(None);
        };
        let backups = Backups { home: &self.home, config: &config };
        // A little early, so that a daily one is not put off by a night that starts a second sooner.
        let is_recent = |at: Timestamp| {
            (0.0..f64::from(config.backup_interval_hours) - 0.25)
                .contains(&(now.duration_since(at).as_secs_f64() / 3600.0))
        };
        if config.backup_interval_hours == 0
            || backups.list().first().is_some_and(|last| is_recent(last.at))
        {
            return Ok(None);
        }
        Ok(Some(backups.take(&self.engine)?.path))
    }
}
