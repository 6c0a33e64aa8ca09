//! Reads and replaces a configuration file without ever leaving it damaged.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::json::split_bom;

/// A configuration file, as it was when read.
pub struct ConfigFile {
    pub path: PathBuf,
    /// `None` if there is no such file.
    text: Option<String>,
    /// Where the text from before aelf's first edit is kept. Settings can hold API keys, so
    /// this is never under `AELF_HOME`.
    backup: PathBuf,
}

/// What a file is to become.
pub struct Edit {
    pub file: ConfigFile,
    /// `None` removes it.
    text: Option<String>,
    backup: Backup,
}

enum Backup {
    Take,
    Keep,
    Discard,
}

impl ConfigFile {
    pub fn read(path: &Path, backups: &Path) -> Result<Self> {
        let digest = Sha256::digest(path.as_os_str().as_encoded_bytes());
        let name: String = digest.iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        let backup = backups.join(format!("settings-{name}.json"));
        Ok(Self { path: path.to_owned(), text: read_if_exists(path)?, backup })
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// An empty object if the file is missing or blank.
    pub fn json(&self) -> Result<Value> {
        let (_, json) = split_bom(self.text());
        if json.trim().is_empty() {
            return Ok(json!({}));
        }
        match serde_json::from_str(json) {
            Ok(value @ Value::Object(_)) => Ok(value),
            Ok(_) => bail!("{} holds no JSON object. Nothing was changed", self.path.display()),
            Err(cause) => bail!(
                "{} is not valid JSON: {cause}. Nothing was changed. The agent ignores the \
                 whole file too; fix line {}, then try again",
                self.path.display(),
                cause.line()
            ),
        }
    }

    /// Puts aelf's entries in. The present text is backed up, unless it `has_entries` already.
    pub fn adding(self, text: String, has_entries: bool) -> Edit {
        let backup = if has_entries { Backup::Keep } else { Backup::Take };
        Edit { file: self, text: Some(text), backup }
    }

    /// Takes them out again, and leaves `left`. If the backup `is_current` but for those entries,
    /// its very bytes go back.
    pub fn removing(self, left: String, is_current: impl Fn(&str) -> bool) -> Result<Edit> {
        let original = read_if_exists(&self.backup)?;
        let text = match original.filter(|original| left != self.text() && is_current(original)) {
            Some(_) if self.absence_marker().exists() => None,
            Some(original) => Some(original),
            None => self.text.as_ref().map(|_| left),
        };
        Ok(Edit { file: self, text, backup: Backup::Discard })
    }

    /// Tells a file that setup created from one that it found empty.
    fn absence_marker(&self) -> PathBuf {
        self.backup.with_extension("absent")
    }

    fn back_up(&self) -> Result<()> {
        replace(&self.backup, self.text())?;
        match self.text {
            Some(_) => _ = fs::remove_file(self.absence_marker()),
            None => replace(&self.absence_marker(), "")?,
        }
        Ok(())
    }
}

impl Edit {
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn is_a_change(&self) -> bool {
        self.text != self.file.text
    }

    /// Replaces the file whole. A symbolic link stays one, and its target changes.
    pub fn apply(&self) -> Result<()> {
        let file = &self.file;
        if self.is_a_change() {
            if matches!(self.backup, Backup::Take) {
                file.back_up()?;
            }
            ensure!(
                read_if_exists(&file.path)? == file.text,
                "{} changed just now. Nothing was written; try again",
                file.path.display()
            );
            let target = final_target(&file.path);
            match &self.text {
                Some(text) => replace(&target, text)?,
                None => fs::remove_file(&target)?,
            }
        }
        if matches!(self.backup, Backup::Discard) {
            let _ = fs::remove_file(&file.backup);
            let _ = fs::remove_file(file.absence_marker());
        }
        Ok(())
    }
}

pub fn read_if_exists(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Follows links, also one whose target does not exist yet.
fn final_target(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().unwrap_or_default()
}

pub fn replace(path: &Path, text: &str) -> Result<()> {
    let written = || {
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(text.as_bytes())?;
        file.commit()
    };
    written().with_context(|| format!("cannot write {}", path.display()))
}
