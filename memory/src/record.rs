//! The one record, the one link, and the scope that isolates them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ulid::Ulid;

use crate::capture::{ErrorDetails, Remedy, Snapshot};
use crate::confidence::Confidence;
use crate::redact::redact;
use crate::text::claim::is_directive;
use crate::text::topics::automatic_tags;
use crate::time::days_since;

/// Some twenty pages of prose. Anything longer is a document, not a memory.
pub const MAX_TEXT_BYTES: usize = 100_000;
pub const DEFAULT_PRIORITY: u8 = 5;
pub const MAX_PRIORITY: u8 = 10;
pub const SHORT_ID_CHARS: usize = 7;

const STALE_DAYS: i64 = 90;
const STALE_PENDING_DAYS: i64 = 30;
const PRIORITY_DAYS: f64 = 60.0;
/// Used this often, net of harm, a memory is hot.
const HOT_BALANCE: f64 = 5.0;

pub type Id = Ulid;

pub fn new_id(now: Timestamp) -> Id {
    Ulid::from_datetime(now.try_into().unwrap_or(std::time::UNIX_EPOCH))
}

/// The tail of an id. The head is a timestamp, which ids made together share.
pub fn short_id(id: Id) -> String {
    id.to_string()[ulid::ULID_LEN - SHORT_ID_CHARS..].to_ascii_lowercase()
}

/// Whether a word is more likely an id than anything that someone would say.
pub fn looks_like_id(word: &str) -> bool {
    let is_id_char =
        |byte: u8| byte.is_ascii_alphanumeric() && !b"ilou".contains(&byte.to_ascii_lowercase());
    [SHORT_ID_CHARS, ulid::ULID_LEN].contains(&word.len()) && word.bytes().all(is_id_char)
}

/// Defines an enum whose variants are stored, printed and parsed (in any letter case) by name.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident, $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "&str")]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> Result<Self> {
                let found = Self::ALL.iter().find(|one| one.name().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    anyhow!("{text:?} is not a {}; use one of: {}", $what, [$($text),+].join(", "))
                })
            }
        }

        impl TryFrom<String> for $name {
            type Error = anyhow::Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for &str {
            fn from(value: $name) -> Self {
                value.name()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

named_enum! {
    Kind, "kind" {
        Factual = "factual",
        Requirement = "requirement",
        Preference = "preference",
        Correction = "correction",
        Decision = "decision",
        Learning = "learning",
        Architecture = "architecture",
        Workflow = "workflow",
        Project = "project",
        Contact = "contact",
        Pending = "pending",
        Error = "error",
        Fix = "fix",
        /// Where a conversation stands.
        Snapshot = "snapshot",
        /// Something that the scanner found in the repository.
        Finding = "finding",
    }
}

named_enum! {
    /// Whose words a memory is. Trust follows from it.
    Source, "source" {
        User = "user",
        Agent = "agent",
        /// Seen in tool calls and their output.
        Tool = "tool",
        Import = "import",
        /// The prompt of a run that nobody attended, which a stranger may have written.
        Unattended = "unattended",
        Repository = "repository",
        /// Worked out by aelf from other memories.
        Inferred = "inferred",
    }
}

named_enum! {
    Status, "status" {
        Live = "live",
        Superseded = "superseded",
        Expired = "expired",
        Deleted = "deleted",
    }
}

named_enum! {
    /// Read as "`from` relation `to`".
    Relation, "relation" {
        Supersedes = "supersedes",
        Contradicts = "contradicts",
        Resolves = "resolves",
        Supports = "supports",
        Cites = "cites",
        RelatesTo = "relates_to",
        /// They may say the same, but aelf is not sure enough to merge them.
        Resembles = "resembles",
    }
}

/// Where a memory holds. No persona or no project means all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    #[serde(default)]
    pub project: Option<Id>,
}

impl Scope {
    pub fn of_project(project: Id) -> Self {
        Self { project: Some(project), ..Self::default() }
    }

    /// The same namespace and persona, in every project.
    pub fn global(&self) -> Self {
        Self { project: None, ..self.clone() }
    }

    /// This scope and the wider ones whose memories hold in it.
    pub fn reach(&self) -> Vec<Self> {
        let shared = Self { persona: None, ..self.clone() };
        let mut reach = Vec::new();
        for scope in [self.clone(), self.global(), shared.clone(), shared.global()] {
            if !reach.contains(&scope) {
                reach.push(scope);
            }
        }
        reach
    }

    /// The scope as one string, by which the store groups memories.
    pub fn key(&self) -> String {
        serde_json::json!([self.namespace, self.persona, self.project]).to_string()
    }
}

/// What only some kinds of memory have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Details {
    Error(ErrorDetails),
    Fix(Remedy),
    Snapshot(Snapshot),
    /// `path` is empty for what comes from git's history.
    Finding {
        path: String,
        line: u32,
    },
}

/// A file or symbol that a memory names, and that has changed since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub name: String,
    pub path: String,
    /// The scanner's fingerprint of it as the memory knew it.
    pub shape: Value,
    /// What became of it, if that may have outdated the memory.
    pub fate: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: Id,
    /// The caller's own identifier, unique within the scope.
    pub key: Option<String>,
    pub kind: Kind,
    pub text: String,
    pub scope: Scope,
    pub source: Source,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    pub priority: u8,
    pub confidence: Confidence,
    #[serde(default, skip_serializing_if = "is_default")]
    pub locked: bool,
    /// How often evidence has gone against this lock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pressure: u32,
    /// How often it was stated or seen.
    pub repeats: u32,
    /// When it was last stated or seen. Of two statements, the later holds.
    pub at: Timestamp,
    /// When aelf stored or last confirmed it. Age counts from here.
    pub confirmed_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Details>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Anchor>,
    /// The days that words such as "yesterday" in its text stand for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dates: BTreeMap<String, Date>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Memory {
    /// A live memory with the prior of its kind and source.
    pub fn new(scope: Scope, kind: Kind, source: Source, text: &str, now: Timestamp) -> Self {
        Self {
            id: new_id(now),
            key: None,
            kind,
            text: redact(text).into_owned(),
            scope,
            source,
            status: Status::Live,
            tags: Vec::new(),
            priority: DEFAULT_PRIORITY,
            confidence: Confidence::prior(kind, source),
            locked: false,
            pressure: 0,
            repeats: 1,
            at: now,
            confirmed_at: now,
            expires_at: None,
            conversation: None,
            details: None,
            anchors: Vec::new(),
            dates: BTreeMap::new(),
            metadata: Map::new(),
        }
    }

    pub fn short_id(&self) -> String {
        short_id(self.id)
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.status == Status::Live && self.expires_at.is_none_or(|expiry| now < expiry)
    }

    /// When it counts as unconfirmed for too long, which lowers its rank and lists it for review.
    pub fn stale_from(&self) -> Option<Timestamp> {
        let days = if self.kind == Kind::Pending { STALE_PENDING_DAYS } else { STALE_DAYS };
        let is_immune = self.is_ageless();
        self.confirmed_at
            .checked_add(jiff::SignedDuration::from_hours(24 * days))
            .ok()
            .filter(|_| !is_immune)
    }

    /// What the user said, what keeps proving useful, and what the scanner keeps current.
    fn is_ageless(&self) -> bool {
        matches!(self.source, Source::User | Source::Repository)
            || self.locked
            || self.confidence.balance >= HOT_BALANCE
    }

    /// Its priority, less one for each whole spell that it has gone unconfirmed.
    pub fn priority_at(&self, now: Timestamp) -> u8 {
        let spells = if self.is_ageless() {
            0.0
        } else {
            days_since(self.confirmed_at, now) / PRIORITY_DAYS
        };
        self.priority.saturating_sub(spells.min(2.0) as u8)
    }

    /// What aelf knows of it beyond its text, to be shown after that.
    pub fn remarks(&self) -> String {
        let dates = self.dates.iter().map(|(words, date)| format!(" (\"{words}\" was {date})"));
        let fates = self.anchors.iter().filter_map(|anchor| {
            Some(format!(" (may be outdated: `{}` {})", anchor.name, anchor.fate.as_ref()?))
        });
        std::iter::once(self.track_record()).chain(dates).chain(fates.take(2)).collect()
    }

    /// It with other words, of which nothing that aelf worked out about the old ones holds.
    pub fn reworded(self, text: String) -> Self {
        let mut reworded = Self { text, anchors: Vec::new(), dates: BTreeMap::new(), ..self };
        reworded.add_tags(automatic_tags(&reworded.text));
        reworded
    }

    pub fn is_stale(&self, now: Timestamp) -> bool {
        self.stale_from().is_some_and(|from| from <= now)
    }

    /// Whether it tells the agent how to work, and is not just something to know.
    pub fn is_rule(&self) -> bool {
        let binds = || match self.kind {
            Kind::Requirement | Kind::Preference => true,
            Kind::Decision | Kind::Correction => is_directive(&self.text),
            _ => false,
        };
        self.locked || (self.source == Source::User && binds())
    }

    /// Adds tags in their one spelling: lower case, hyphens for blanks, sorted.
    pub fn add_tags<T: AsRef<str>>(&mut self, tags: impl IntoIterator<Item = T>) {
        for tag in tags {
            let words: Vec<&str> =
                tag.as_ref().trim_start_matches('#').split_whitespace().collect();
            if !words.is_empty() {
                self.tags.push(words.join("-").to_lowercase());
            }
        }
        self.tags.sort();
        self.tags.dedup();
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(!self.text.trim().is_empty(), "the text is empty");
        ensure!(
            self.text.len() <= MAX_TEXT_BYTES,
            "the text has {} bytes and a memory holds at most {MAX_TEXT_BYTES}; split it up",
            self.text.len()
        );
        ensure!(self.priority <= MAX_PRIORITY, "priority runs from 0 to {MAX_PRIORITY}");
        ensure!(self.confidence.is_valid(), "alpha and beta must be positive numbers");
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub from: Id,
    pub relation: Relation,
    pub to: Id,
    pub weight: f64,
}

impl Edge {
    pub fn new(from: Id, relation: Relation, to: Id) -> Self {
        Self { from, relation, to, weight: 1.0 }
    }

    /// The end that is not `end`.
    pub fn other(&self, end: Id) -> Id {
        if self.from == end { self.to } else { self.from }
    }
}
