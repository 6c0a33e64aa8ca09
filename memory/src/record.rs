//! The one record, the one link, and the scope that isolates them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ulid::Ulid;

use crate::confidence::Confidence;
use crate::kinds::heard::Heard;
pub use crate::kinds::{Details, Kind};
use crate::named_enum::named_enum;
use crate::redact::{is_safe_name, redact};
use crate::text::claim::is_directive;
use crate::text::one_line;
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
        /// Said in an application's conversation, which the proxy passed on.
        Chat = "chat",
        /// Someone else's, from a shared database.
        Teammate = "teammate",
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
        /// A prediction puts a belief to the test.
        Tests = "tests",
        /// Someone said that this memory is about that entity.
        About = "about",
        /// Its text names that entity or that code. aelf derives these, and keeps no history of them.
        Mentions = "mentions",
        Knows = "knows",
        WorksOn = "works_on",
        Owns = "owns",
        DependsOn = "depends_on",
        BuiltBy = "built_by",
        Uses = "uses",
        Blocks = "blocks",
        LeadsTo = "leads_to",
        Prevents = "prevents",
        Requires = "requires",
    }
}

impl Relation {
    /// Those that a person draws between entities.
    pub const DRAWN: &[Self] = &[
        Self::Requires,
        Self::DependsOn,
        Self::Uses,
        Self::LeadsTo,
        Self::Prevents,
        Self::Resolves,
        Self::Blocks,
        Self::BuiltBy,
        Self::Owns,
        Self::WorksOn,
        Self::Knows,
        Self::RelatesTo,
        Self::Supports,
        Self::Cites,
    ];
    pub const CAUSAL: &[Self] = Self::DRAWN.split_at(8).0;

    /// As `from_str`, and with the other spellings of `relates_to`.
    pub fn spelled(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "related" | "related_to" | "related-to" | "related to" => Ok(Self::RelatesTo),
            _ => text.parse(),
        }
    }

    /// As the verb of a sentence.
    pub fn verb(self) -> String {
        let is = if matches!(self, Self::About | Self::BuiltBy) { "is " } else { "" };
        format!("{is}{}", self.name().replace('_', " "))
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
    /// The namespace that a person's name for it stands for. `default` is the one without a name.
    pub fn namespace_named(name: &str) -> Result<Option<String>> {
        const MAX_BYTES: usize = 200;
        let name = name.trim();
        ensure!(
            (1..=MAX_BYTES).contains(&name.len()) && !name.contains(char::is_control),
            "a namespace's name has 1 to {MAX_BYTES} bytes, on one line"
        );
        ensure!(is_safe_name(name), "that namespace's name looks like a secret; use a user's id");
        Ok((name != "default").then(|| name.to_owned()))
    }

    pub fn of_project(project: Id) -> Self {
        Self { project: Some(project), ..Self::default() }
    }

    /// The same namespace and persona, in every project.
    pub fn global(&self) -> Self {
        Self { project: None, ..self.clone() }
    }

    /// The same namespace, for every persona and project.
    pub fn widest(&self) -> Self {
        Self { namespace: self.namespace.clone(), ..Self::default() }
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

/// How someone who shares this memory's scope holds it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Voice {
    pub source: Source,
    #[serde(default, skip_serializing_if = "is_default")]
    pub locked: bool,
    /// Whether it stands as harmful for them. Others' verdicts do not silence one's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disputed: Option<bool>,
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
    /// `None` unless aelf picked it up in a conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heard: Option<Heard>,
    /// The calls that it holds up, if the user has set them. `None` leaves that to its words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guards: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<Anchor>,
    /// The days that words such as "yesterday" in its text stand for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dates: BTreeMap<String, Date>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
    /// What the agent makes of it. It is searched, and never injected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interpretation: Option<String>,
    /// How much the agent thinks that it matters, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority_score: Option<f64>,
    /// The teammates who have stated it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub authors: BTreeMap<String, Voice>,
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
            heard: None,
            guards: None,
            anchors: Vec::new(),
            dates: BTreeMap::new(),
            metadata: Map::new(),
            interpretation: None,
            priority_score: None,
            authors: BTreeMap::new(),
        }
    }

    pub fn short_id(&self) -> String {
        short_id(self.id)
    }

    /// Its source, or the teammate whose words it is.
    pub fn speaker(&self) -> String {
        match self.authors.keys().next().filter(|_| self.source == Source::Teammate) {
            Some(name) => format!("teammate {}", crate::text::one_line(name)),
            None => self.source.to_string(),
        }
    }

    /// All that the keyword lane finds it by.
    pub(crate) fn searchable(&self) -> std::borrow::Cow<'_, str> {
        match &self.interpretation {
            Some(interpretation) => format!("{}\n{interpretation}", self.text).into(),
            None => self.text.as_str().into(),
        }
    }

    pub fn set_priority_score(&mut self, score: f64) {
        self.priority_score = Some(score);
        self.priority = (score * f64::from(MAX_PRIORITY)).round() as u8;
    }

    /// How much it matters, from 0 to 1.
    pub fn importance(&self) -> f64 {
        self.priority_score.unwrap_or(f64::from(self.priority) / f64::from(MAX_PRIORITY))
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
            || matches!(self.kind, Kind::Entity | Kind::Run | Kind::Exchange)
            || self.kind.is_bookkeeping()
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
        [self.track_record(), self.outcome(), self.place()]
            .into_iter()
            .chain(dates)
            .chain(fates.take(2))
            .collect()
    }

    /// It with other words, of which nothing that aelf worked out about the old ones holds.
    pub fn reworded(self, text: String) -> Self {
        let mut reworded = Self {
            text,
            guards: None,
            anchors: Vec::new(),
            dates: BTreeMap::new(),
            authors: BTreeMap::new(),
            ..self
        };
        reworded.add_tags(automatic_tags(&reworded.text));
        reworded
    }

    /// It with this status. If a teammate has stated it too, only the user's own voice goes.
    pub(crate) fn retired(self, status: Status) -> Self {
        match self.owner() {
            Some(_) if self.source != Source::Teammate => {
                Self { source: Source::Teammate, locked: false, ..self }
            }
            _ => Self { status, ..self },
        }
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

    /// Whether the scanner made it of a module or a symbol.
    pub(crate) fn is_definition(&self) -> bool {
        self.kind == Kind::Finding && self.tags.iter().any(|tag| tag == "definition")
    }

    /// Adds tags in their one spelling: lower case, hyphens for blanks, sorted.
    pub fn add_tags<T: AsRef<str>>(&mut self, tags: impl IntoIterator<Item = T>) {
        let lines: Vec<String> = tags.into_iter().map(|tag| one_line(tag.as_ref())).collect();
        // Together and as given: a private part can span commas, and a key is known by its case.
        for tag in redact(&lines.join("\n")).lines() {
            let words: Vec<&str> = tag.trim_start_matches('#').split_whitespace().collect();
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
        let extras = self.interpretation.as_ref().map_or(0, String::len)
            + self.tags.iter().map(String::len).sum::<usize>()
            + if self.metadata.is_empty() { 0 } else { serde_json::to_vec(&self.metadata)?.len() };
        ensure!(
            extras <= MAX_TEXT_BYTES,
            "tags, metadata and interpretation have {extras} bytes, and may have {MAX_TEXT_BYTES}"
        );
        ensure!(
            self.priority_score.is_none_or(|score| (0.0..=1.0).contains(&score)),
            "a priority score runs from 0 to 1"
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
    /// When it was drawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Edge {
    pub fn new(from: Id, relation: Relation, to: Id) -> Self {
        Self { from, relation, to, weight: 1.0, at: None, note: None }
    }

    /// The end that is not `end`.
    pub fn other(&self, end: Id) -> Id {
        if self.from == end { self.to } else { self.from }
    }
}
