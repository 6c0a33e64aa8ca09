//! `config.toml`. It is read again whenever it changes.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Every setting, with its default and its explanation. `aelf setup` writes it commented out.
pub const DEFAULTS: &str = include_str!("config.toml");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub budget_tokens: usize,
    pub briefing_tokens: usize,
    pub trust_unattended: bool,
    pub scan: bool,
    pub dream_at: jiff::civil::Time,
    pub backup_dir: PathBuf,
    pub backup_interval_hours: u32,
    pub backups_kept: usize,
    pub backup_passphrase_file: PathBuf,
}

impl Config {
    fn parse(text: &str) -> Result<Self> {
        let mut settings: toml::Table = DEFAULTS.parse()?;
        let chosen: toml::Table = text.parse()?;
        settings.extend(chosen.into_iter().map(|(name, value)| (name.to_lowercase(), value)));
        Ok(settings.try_into()?)
    }

    /// The file that a new installation starts with. It chooses nothing, so later defaults apply.
    pub fn template() -> String {
        let comment_out = |line: &str| {
            if line.contains(" = ") && !line.starts_with('#') {
                format!("# {line}\n")
            } else {
                format!("{line}\n")
            }
        };
        DEFAULTS.lines().map(comment_out).collect()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::parse("").expect("the defaults are valid")
    }
}

pub(crate) struct ConfigFile {
    path: PathBuf,
    read: Mutex<Read>,
}

#[derive(Default)]
struct Read {
    version: Option<(SystemTime, u64)>,
    /// The last one that was valid.
    config: Arc<Config>,
    problem: Option<String>,
}

impl ConfigFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, read: Mutex::default() }
    }

    pub fn get(&self) -> Arc<Config> {
        let version =
            self.path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        let mut read = self.read.lock();
        if read.version != version {
            let text =
                if version.is_some() { fs::read_to_string(&self.path) } else { Ok(String::new()) };
            let parsed = text.map_err(Into::into).and_then(|text| Config::parse(&text));
            match parsed.with_context(|| format!("{} is ignored", self.path.display())) {
                Ok(config) => *read = Read { version, config: Arc::new(config), problem: None },
                Err(cause) => {
                    (read.version, read.problem) =
                        (version, Some(format!("{cause:#}").trim().to_owned()))
                }
            }
        }
        read.config.clone()
    }

    pub fn problem(&self) -> Option<String> {
        self.get();
        self.read.lock().problem.clone()
    }
}
