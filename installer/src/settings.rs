//! Reads and replaces a settings file without ever leaving it damaged.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use atomic_write_file::AtomicWriteFile;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::entries::{self, Launch};
use crate::wiring::{Wiring, add_hooks, remove_hooks};

/// A `settings.json` or a file of MCP servers, as it was when read.
pub struct SettingsFile {
    pub path: PathBuf,
    /// `None` if there is no such file.
    text: Option<String>,
    /// Where the text from before aelf's first edit is kept. Settings can hold API keys, so
    /// this is never under `AELF_HOME`.
    pub backup: PathBuf,
}

/// What an edit would make of the file. `None` removes it.
pub struct Edit(Option<String>);

impl Edit {
    pub fn text(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    /// Tells whether it did. The user's own is never replaced.
    pub fn add_status_line(&mut self, launch: &Launch) -> Result<bool> {
        let added = entries::add_status_line(self.text(), launch)?;
        Ok(added.map(|text| self.0 = Some(text)).is_some())
    }
}

impl SettingsFile {
    pub fn read(path: &Path, backups: &Path) -> Result<Self> {
        let text = read_if_exists(path)?;
        let digest = Sha256::digest(path.as_os_str().as_encoded_bytes());
        let name: String = digest.iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        let backup = backups.join(format!("settings-{name}.json"));
        let file = Self { path: path.to_owned(), text, backup };
        file.value()?;
        Ok(file)
    }

    pub fn value(&self) -> Result<Value> {
        let (_, json) = split_bom(self.text.as_deref().unwrap_or_default());
        if json.trim().is_empty() {
            return Ok(json!({}));
        }
        match serde_json::from_str(json) {
            Ok(value @ Value::Object(_)) => Ok(value),
            Ok(_) => bail!("{} holds no JSON object. Nothing was changed", self.path.display()),
            Err(cause) => bail!(
                "{} is not valid JSON: {cause}. Nothing was changed. Claude Code ignores the \
                 whole file too; fix line {}, then try again",
                self.path.display(),
                cause.line()
            ),
        }
    }

    pub fn with_hooks(&self, wiring: &Wiring) -> Result<Edit> {
        let edited = add_hooks(self.text.as_deref().unwrap_or_default(), wiring);
        Ok(Edit(Some(edited.with_context(|| format!("cannot wire {}", self.path.display()))?)))
    }

    /// `command` is a prompt hook that was wired under another name than aelf's own.
    pub fn without_hooks(&self, command: Option<&str>) -> Result<Edit> {
        let Some(text) = &self.text else { return Ok(Edit(None)) };
        let text = &entries::remove_status_line(text)?;
        // If nothing but aelf's hooks has changed since setup, the very bytes go back.
        if let (Some(original), Some(wiring)) =
            (read_if_exists(&self.backup)?, Wiring::found_in(&self.value()?, command))
            && add_hooks(&original, &wiring).is_ok_and(|wired| wired == *text)
        {
            return Ok(Edit(Some(original).filter(|_| !self.was_absent_marker().exists())));
        }
        Ok(Edit(Some(remove_hooks(text, command)?)))
    }

    pub fn with_server(&self, launch: &Launch, project: Option<&Path>) -> Result<Edit> {
        let edited = entries::add_server(self.text.as_deref().unwrap_or_default(), launch, project);
        Ok(Edit(Some(edited.with_context(|| {
            format!("cannot register the MCP server in {}", self.path.display())
        })?)))
    }

    pub fn without_server(&self, project: Option<&Path>) -> Result<Edit> {
        let Some(text) = &self.text else { return Ok(Edit(None)) };
        let left = entries::remove_server(text, project)?;
        let original = read_if_exists(&self.backup)?.filter(|original| {
            let value = |text: &str| {
                serde_json::from_str::<Value>(split_bom(text).1)
                    .ok()
                    .filter(|value| *value != json!({}))
            };
            left != *text && value(original) == value(&left)
        });
        Ok(Edit(original.map_or(Some(left), |original| {
            Some(original).filter(|_| !self.was_absent_marker().exists())
        })))
    }

    pub fn is_changed_by(&self, edit: &Edit) -> bool {
        self.text != edit.0
    }

    /// Replaces the file whole. A symbolic link stays one, and its target changes.
    pub fn apply(&self, edit: &Edit) -> Result<()> {
        if !self.is_changed_by(edit) {
            return Ok(());
        }
        let settings = self.value()?;
        if Wiring::commands_in(&settings, None).is_empty() && !entries::has_server(&settings) {
            replace(&self.backup, self.text.as_deref().unwrap_or_default())?;
            match self.text {
                Some(_) => _ = fs::remove_file(self.was_absent_marker()),
                None => replace(&self.was_absent_marker(), "")?,
            }
        }
        ensure!(
            read_if_exists(&self.path)? == self.text,
            "{} changed just now. Nothing was written; try again",
            self.path.display()
        );
        let target = final_target(&self.path);
        match &edit.0 {
            Some(text) => replace(&target, text),
            None => Ok(fs::remove_file(&target)?),
        }
    }

    /// Removes the copy from before setup, once the hooks are out again.
    pub fn discard_backup(&self) {
        let _ = fs::remove_file(&self.backup);
        let _ = fs::remove_file(self.was_absent_marker());
    }

    /// Tells a file that setup created from one that it found empty.
    fn was_absent_marker(&self) -> PathBuf {
        self.backup.with_extension("absent")
    }
}

pub(crate) fn split_bom(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 })
}

pub(crate) fn read_if_exists(path: &Path) -> Result<Option<String>> {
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

pub(crate) fn replace(path: &Path, text: &str) -> Result<()> {
    let written = || {
        fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(text.as_bytes())?;
        file.commit()
    };
    written().with_context(|| format!("cannot write {}", path.display()))
}
