//! Backups: online, checked, rotated and optionally encrypted. No restore brings back what
//! was forgotten or purged.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use aelf_hook_client::home::path_variable;
use aelf_hook_client::{Home, platform};
use aelf_memory::embed::ModelState;
use aelf_memory::record::{new_id, short_id};
use aelf_memory::store::damage_in;
use aelf_memory::text::Hash;
use aelf_memory::{Engine, Memory};
use age::secrecy::SecretString;
use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

use crate::config::Config;

/// 128 MB and about a third of a second, which a sidecar can afford.
const SCRYPT_LOG_N: u8 = 17;
const SYNCED_FOLDERS: [&str; 10] = [
    "Dropbox",
    "OneDrive",
    "Google Drive",
    "Box",
    "pCloudDrive",
    "MEGA",
    "Nextcloud",
    "Sync",
    "Library/CloudStorage",
    "Library/Mobile Documents/com~apple~CloudDocs",
];

/// Kept in a file of its own, as it is needed when the store cannot be read.
#[derive(Serialize, Deserialize)]
struct Register {
    /// In each backup's name, so that two machines can share a folder.
    label: String,
    /// Every folder that has been used.
    folders: Vec<PathBuf>,
}

#[derive(Clone, Serialize)]
pub struct Backup {
    pub path: PathBuf,
    pub at: Timestamp,
}

pub struct Backups<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
}

/// A working copy of a backup, inside the home, that is removed with this.
pub struct Staged {
    pub engine: Engine,
    folder: TempDir,
}

impl Staged {
    /// Closes it, and has `take` use its file.
    pub fn finish<T>(self, take: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        drop(self.engine);
        take(&self.folder.path().join("memory.db"))
    }
}

/// Folders that a service keeps on other machines too. They are only ever offered.
pub fn synced_folders() -> Vec<PathBuf> {
    let home = path_variable("HOME");
    home.iter()
        .flat_map(|home| SYNCED_FOLDERS.map(|name| home.join(name)))
        .filter(|folder| folder.is_dir())
        .collect()
}

/// Every backup of this home, in whichever folder.
pub fn backup_files(home: &Home) -> Vec<PathBuf> {
    Backups { home, config: &Config::default() }
        .list()
        .into_iter()
        .map(|backup| backup.path)
        .collect()
}

impl Backups<'_> {
    fn register_path(&self) -> PathBuf {
        self.home.dir.join("backups.json")
    }

    fn register(&self) -> Register {
        let stored = fs::read(self.register_path())
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        stored.unwrap_or_else(|| Register {
            label: short_id(new_id(Timestamp::now())),
            folders: Vec::new(),
        })
    }

    fn resolve(&self, setting: &Path) -> PathBuf {
        let in_home = setting
            .strip_prefix("~")
            .ok()
            .zip(path_variable("HOME"))
            .map(|(rest, home)| home.join(rest));
        in_home.unwrap_or_else(|| self.home.dir.join(setting))
    }

    /// Newest first.
    pub fn list(&self) -> Vec<Backup> {
        let Register { label, folders } = self.register();
        let backup = |path: PathBuf| {
            let stamp = path
                .file_name()?
                .to_str()?
                .strip_prefix(&format!("aelf-{label}-"))?
                .split_once(".db")?
                .0;
            Some(Backup { at: stamp.parse().ok()?, path })
        };
        let files = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut backups: Vec<Backup> = files.filter_map(|file| backup(file.path())).collect();
        backups.sort_by_key(|backup| std::cmp::Reverse(backup.at));
        backups
    }

    /// Takes a backup. The oldest go only once it has passed its check and is in place.
    pub fn take(&self, engine: &Engine) -> Result<Backup> {
        let (folder, mut register, at) =
            (self.resolve(&self.config.backup_dir), self.register(), engine.now());
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        if !register.folders.contains(&folder) {
            register.folders.push(folder.clone());
            fs::write(self.register_path(), serde_json::to_vec(&register)?)?;
        }
        let (work, passphrase) = (self.work_folder()?, self.passphrase()?);
        let copy = work.path().join("memory.db");
        engine.copy_to(&copy)?;
        let name = format!(
            "aelf-{}-{}.db{}",
            register.label,
            at.strftime("%Y%m%dT%H%M%S%.3fZ"),
            if passphrase.is_some() { ".age" } else { "" }
        );
        let path = folder.join(name);
        put(&copy, &path, passphrase)?;
        // While the store's repair is in doubt, the old ones may be the only good ones.
        if crate::recovery::last_account(self.home).is_some() {
            return Ok(Backup { path, at });
        }
        self.list()
            .iter()
            .skip(self.config.backups_kept.max(1))
            .try_for_each(|old| fs::remove_file(&old.path))?;
        Ok(Backup { path, at })
    }

    /// A checked, decrypted copy of `backup` that has forgotten what `tombstones` say.
    /// With no backup, an empty store.
    pub fn stage(
        &self,
        backup: Option<&Path>,
        tombstones: &[(Hash, Timestamp)],
        purged: &[Memory],
    ) -> Result<Staged> {
        let folder = self.work_folder()?;
        let copy = folder.path().join("memory.db");
        if let Some(backup) = backup {
            self.fetch(backup, &copy)
                .with_context(|| format!("cannot use {}", backup.display()))?;
        }
        let engine = Engine::open(&copy, ModelState::Off(String::new()), Box::new(Timestamp::now))?;
        engine.apply_tombstones(tombstones, purged)?;
        Ok(Staged { engine, folder })
    }

    fn fetch(&self, backup: &Path, copy: &Path) -> Result<()> {
        let (mut source, mut target) = (BufReader::new(File::open(backup)?), File::create(copy)?);
        if is_encrypted(backup) {
            let passphrase = self
                .passphrase()?
                .context("it is encrypted; set backup_passphrase_file in config.toml")?;
            let identity = age::scrypt::Identity::new(passphrase);
            let opened =
                age::Decryptor::new_buffered(source)?.decrypt(std::iter::once(&identity as _));
            io::copy(&mut opened.context("the passphrase does not open it")?, &mut target)?;
        } else {
            io::copy(&mut source, &mut target)?;
        }
        match damage_in(copy) {
            Ok(None) => Ok(()),
            Ok(Some(damage)) => bail!("it is damaged, or no backup at all: {damage}"),
            Err(_) => bail!("it is not a backup of aelf's"),
        }
    }

    /// Rewrites each backup without what was purged. One that cannot be rewritten is left as
    /// it is and named in the error: the cause may pass, and it may be the only good one.
    pub fn apply_tombstones(
        &self,
        tombstones: &[(Hash, Timestamp)],
        purged: &[Memory],
    ) -> Result<()> {
        let mut left = String::new();
        for Backup { path, .. } in self.list() {
            let rewritten = self.stage(Some(&path), tombstones, purged).and_then(|staged| {
                staged.engine.scrub()?;
                staged.finish(|copy| {
                    put(copy, &path, if is_encrypted(&path) { self.passphrase()? } else { None })
                })
            });
            if let Err(cause) = rewritten {
                left += &format!("\n  {}: {}", path.display(), cause.root_cause());
            }
        }
        ensure!(
            left.is_empty(),
            "what was purged is out of the store, but these backups may still hold it:{left}\n\
             Mend the cause or delete them, and then run `aelf gc`. No restore brings it back meanwhile"
        );
        Ok(())
    }

    fn passphrase(&self) -> Result<Option<SecretString>> {
        if self.config.backup_passphrase_file.as_os_str().is_empty() {
            return Ok(None);
        }
        let path = self.resolve(&self.config.backup_passphrase_file);
        let text = fs::read_to_string(&path)
            .with_context(|| format!("cannot read the passphrase from {}", path.display()))?;
        let passphrase = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        ensure!(
            !passphrase.is_empty(),
            "the first line of {} is empty; put the passphrase there",
            path.display()
        );
        Ok(Some(passphrase.to_owned().into()))
    }

    fn work_folder(&self) -> Result<TempDir> {
        platform::create_private_dir(&work_root(self.home))?;
        Ok(tempfile::tempdir_in(work_root(self.home))?)
    }
}

/// Where plain working copies are made.
pub fn work_root(home: &Home) -> PathBuf {
    home.dir.join("work")
}

/// Those that a kill has left. The folder may hold the user's files too.
pub fn working_copies(home: &Home) -> Vec<PathBuf> {
    let is_own = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        entry.path().is_dir()
            && name
                .strip_prefix(".tmp")
                .is_some_and(|rest| rest.len() == 6 && rest.chars().all(char::is_alphanumeric))
    };
    fs::read_dir(work_root(home))
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_own)
        .map(|entry| entry.path())
        .collect()
}

fn is_encrypted(backup: &Path) -> bool {
    backup.extension().is_some_and(|end| end == "age")
}

/// Puts a file in place whole, so that a sync service never sees half of one.
fn put(copy: &Path, path: &Path, passphrase: Option<SecretString>) -> Result<()> {
    let (mut source, mut draft) =
        (File::open(copy)?, NamedTempFile::new_in(path.parent().unwrap_or(path))?);
    if let Some(passphrase) = passphrase {
        let mut recipient = age::scrypt::Recipient::new(passphrase);
        recipient.set_work_factor(SCRYPT_LOG_N);
        let mut sealed = age::Encryptor::with_recipients(std::iter::once(&recipient as _))?
            .wrap_output(&mut draft)?;
        io::copy(&mut source, &mut sealed)?;
        sealed.finish()?;
    } else {
        io::copy(&mut source, draft.as_file_mut())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
