//! `config.toml`. It is read again whenever it changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use aelf_memory::capture::Keeping;
use aelf_memory::text::decode;
use aelf_memory::time::days_before;
use anyhow::{Result, anyhow};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Every setting, with its default and its explanation. `aelf setup` writes it commented out.
pub const DEFAULTS: &str = include_str!("config.toml");

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub budget_tokens: usize,
    pub briefing_tokens: usize,
    pub remember_line: bool,
    pub guards: bool,
    pub exchange_days: u32,
    pub exchange_megabytes: u32,
    pub trust_unattended: bool,
    pub scan: bool,
    pub dream_at: jiff::civil::Time,
    pub backup_dir: PathBuf,
    pub backup_interval_hours: u32,
    pub backups_kept: usize,
    pub backup_passphrase_file: PathBuf,
    pub relationships: bool,
    pub openai_upstream: String,
    pub anthropic_upstream: String,
    #[serde(serialize_with = "only_whether_set")]
    pub postgres_url: String,
    pub author: String,
}

/// A URL can hold its password in several places, so none of it is shown.
fn only_whether_set<S: serde::Serializer>(url: &str, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(if url.is_empty() { "" } else { "(set, and not shown)" })
}

impl Config {
    /// A file that is not there gives the defaults.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = if path.exists() { fs::read(path)? } else { Vec::new() };
        Self::parse(&decode(&bytes)?)
    }

    fn parse(text: &str) -> Result<Self> {
        // The parser's own message would quote the line, which may hold a password.
        let chosen: toml::Table = text.parse().map_err(|cause: toml::de::Error| {
            let line = text[..cause.span().map_or(0, |span| span.start)].split('\n').count();
            anyhow!("line {line}: {}", cause.message())
        })?;
        Self::chosen(chosen)
    }

    fn chosen(chosen: toml::Table) -> Result<Self> {
        let mut settings: toml::Table = DEFAULTS.parse()?;
        settings.extend(chosen.into_iter().map(|(name, value)| (name.to_lowercase(), value)));
        Ok(settings.try_into()?)
    }

    /// The lines of a broken file that can be read. A setting that a broken line may have been
    /// meant for keeps and sends nothing.
    fn salvage(text: &str) -> Self {
        const CAUTIOUS: [(&str, &str); 4] = [
            ("exchange_days", "exchange_days = 0"),
            ("exchange_megabytes", "exchange_days = 0"),
            ("scan", "scan = false"),
            ("author", "postgres_url = ''"),
        ];
        let name_in = |line: &str| line.split('=').next().unwrap_or_default().trim().to_lowercase();
        let is_alone =
            |line: &str| text.lines().filter(|other| name_in(other) == name_in(line)).count() == 1;
        let (sound, broken): (Vec<_>, Vec<_>) =
            text.lines().partition(|line| Self::parse(line).is_ok() && is_alone(line));
        let is_meant = |name: &str| {
            let given = broken.iter().filter_map(|line| line.trim().split(['=', ':', ' ']).next());
            given.into_iter().any(|given| strsim::jaro_winkler(&given.to_lowercase(), name) > 0.8)
        };
        let cautious =
            CAUTIOUS.into_iter().filter(|(name, _)| is_meant(name)).map(|(_, line)| line);
        let lines = sound.into_iter().chain(cautious).flat_map(str::parse::<toml::Table>);
        Self::chosen(lines.flatten().collect()).unwrap_or_default()
    }

    /// Whose words the prompts of a client are.
    pub fn speaker(&self, is_attended: bool) -> aelf_memory::Source {
        if is_attended || self.trust_unattended {
            aelf_memory::Source::User
        } else {
            aelf_memory::Source::Unattended
        }
    }

    pub fn keeping(&self, now: Timestamp) -> Keeping {
        let keeps_any = self.exchange_days > 0 && self.exchange_megabytes > 0;
        Keeping {
            exchanges_since: keeps_any.then(|| days_before(now, self.exchange_days)),
            summaries: self.remember_line,
            resumed: Vec::new(),
        }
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
            *read = match Config::read(&self.path) {
                Ok(config) => Read { version, config: Arc::new(config), problem: None },
                Err(cause) => {
                    let text = fs::read(&self.path)
                        .ok()
                        .and_then(|bytes| Some(decode(&bytes).ok()?.into_owned()));
                    let problem = format!(
                        "{} has a fault, and no backup is made until it is mended: {cause:#}",
                        self.path.display()
                    );
                    // One that cannot be read at all may say anything.
                    let config =
                        Arc::new(Config::salvage(text.as_deref().unwrap_or("exchange_days\nscan")));
                    Read { version, config, problem: Some(problem.trim().to_owned()) }
                }
            };
        }
        read.config.clone()
    }

    /// For work that destroys or exposes, which must not guess at what the user wants.
    pub fn sound(&self) -> Result<Arc<Config>> {
        self.problem().map_or_else(|| Ok(self.get()), |problem| Err(anyhow!(problem)))
    }

    pub fn problem(&self) -> Option<String> {
        self.get();
        self.read.lock().problem.clone()
    }
}
