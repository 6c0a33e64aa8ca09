//! The kinds of memory, and what only some of them have. A kind with rules of its own has a module.

pub mod belief;
pub mod entity;
pub mod exchange;
pub mod heard;
pub mod interaction;
pub mod lesson;
pub mod persona;
pub mod profile;
pub mod run;
pub mod skill;
pub mod tool;
pub mod turn;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::capture::{ErrorDetails, Snapshot};
use crate::named_enum::named_enum;
use crate::pitfalls::Pitfall;
use crate::record::{Memory, Scope, Source};
use crate::redact::redact;
use crate::text::{hex_hash, one_line};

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
        Lesson = "lesson",
        Belief = "belief",
        Prediction = "prediction",
        Entity = "entity",
        /// One named value of an entity.
        Fact = "fact",
        Run = "run",
        Skill = "skill",
        /// How to use a tool.
        Manual = "manual",
        Recipe = "recipe",
        /// A tool that is missing.
        Gap = "gap",
        /// One turn of a conversation, or a question and its answer from the proxy.
        Exchange = "exchange",
        /// Something that the user said, which may or may not last.
        Remark = "remark",
        Persona = "persona",
        /// One use of a skill.
        Usage = "usage",
        Interaction = "interaction",
        /// An MCP server.
        Server = "server",
        /// One field of the user's profile.
        Profile = "profile",
        /// The Big Five.
        Analysis = "analysis",
    }
}

/// What sort of thing a kind is, from which follows how it is made and recalled.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A text that says how things are or should be.
    Statement,
    /// Any other text that a person may write down.
    Note,
    /// A text that aelf mostly writes by itself.
    Derived,
    /// It has fields of its own, from which its text follows.
    Structured,
    Bookkeeping,
}

impl Kind {
    fn role(self) -> Role {
        use Kind::*;
        match self {
            Factual | Requirement | Preference | Correction | Decision | Learning
            | Architecture | Workflow | Project | Contact => Role::Statement,
            Pending | Error => Role::Note,
            Fix | Snapshot | Finding => Role::Derived,
            Lesson | Belief | Prediction | Entity | Fact | Run | Skill | Manual | Recipe | Gap
            | Exchange | Remark => Role::Structured,
            Persona | Usage | Interaction | Server | Profile | Analysis => Role::Bookkeeping,
        }
    }

    /// Whether it is only a text, so that `add` can make one.
    pub fn is_plain(self) -> bool {
        self.is_written_by_people() || self.role() == Role::Derived
    }

    pub fn is_written_by_people(self) -> bool {
        matches!(self.role(), Role::Statement | Role::Note)
    }

    /// Whether another memory can contradict it.
    pub fn is_statement(self) -> bool {
        self.role() == Role::Statement || self == Self::Belief
    }

    /// Whether the user can take it back in a later prompt.
    pub fn can_be_withdrawn(self) -> bool {
        self.role() == Role::Statement || self == Self::Pending
    }

    /// Whether it is kept for a view or the briefing, and recall never ranks it.
    pub fn is_bookkeeping(self) -> bool {
        self.role() == Role::Bookkeeping
    }
}

macro_rules! details {
    ($($variant:ident($details:ty) as $getter:ident,)+) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Details {
            Fix(Pitfall),
            Snapshot(Snapshot),
            /// `path` is empty for what comes from git's history.
            Finding { path: String, line: u32 },
            $($variant($details),)+
        }

        impl Memory {
            $(pub fn $getter(&self) -> Option<&$details> {
                if let Some(Details::$variant(details)) = &self.details { Some(details) } else { None }
            })+
        }

        $(impl From<$details> for Details {
            fn from(details: $details) -> Self {
                Self::$variant(details)
            }
        })+
    };
}

details! {
    Error(ErrorDetails) as error_details,
    Turn(turn::Turn) as turn,
    Lesson(lesson::Lesson) as lesson,
    Belief(belief::Belief) as belief,
    Prediction(belief::Prediction) as prediction,
    Entity(entity::Entity) as entity,
    Fact(entity::Fact) as fact,
    Run(run::Run) as run,
    Skill(skill::Skill) as skill,
    Usage(skill::Usage) as usage,
    Manual(tool::Manual) as manual,
    Recipe(tool::Recipe) as recipe,
    Gap(tool::Gap) as gap,
    Server(tool::Server) as server,
    Persona(persona::Persona) as persona,
    Workspace(persona::Workspace) as workspace,
    Interaction(interaction::Interaction) as interaction,
    Profile(profile::Field) as profile_field,
    Analysis(profile::Analysis) as analysis,
}

/// Details from which a memory's text and key follow.
pub trait Composed: Into<Details> {
    const KIND: Kind;

    fn text(&self) -> String;

    /// `None` if each is a record of its own.
    fn key(&self) -> Option<String> {
        None
    }
}

impl Memory {
    pub fn composed<C: Composed>(scope: Scope, source: Source, details: C, now: Timestamp) -> Self {
        let memory = Self::new(scope, C::KIND, source, &details.text(), now);
        Self { key: details.key(), details: Some(details.into()), ..memory }
    }

    /// It with other details, and the text that follows from them.
    pub fn recomposed<C: Composed>(self, details: C) -> Self {
        Self { text: redact(&details.text()).into_owned(), details: Some(details.into()), ..self }
    }

    /// The command that changes its text, if that follows from its details.
    pub fn composed_by(&self) -> Option<&'static str> {
        Some(match self.details.as_ref()? {
            Details::Entity(_) => "graph add",
            Details::Fact(_) => "graph fact",
            Details::Run(_) => "run",
            Details::Skill(_) => "skill index",
            Details::Usage(_) => "skill used",
            Details::Manual(_) => "tool note",
            Details::Recipe(_) => "tool recipe",
            Details::Gap(_) => "tool gap",
            Details::Server(_) => "server add",
            Details::Persona(_) => "persona create",
            Details::Workspace(_) => "project describe",
            Details::Interaction(_) => "evolution log",
            Details::Profile(_) => "profile set",
            Details::Analysis(_) => "profile analyse",
            _ => return None,
        })
    }

    /// Whether it is raw material from a conversation. That stays on this machine, has no
    /// history, and is left alone by the dream.
    pub fn is_evidence(&self) -> bool {
        self.kind == Kind::Remark || self.turn().is_some()
    }

    /// The pieces of its text that get a vector each.
    pub(crate) fn passages(&self) -> Vec<std::ops::Range<usize>> {
        match self.turn() {
            Some(_) => turn::passages(&self.text).into_iter().map(|one| one.range).collect(),
            None => crate::text::passages::passages(&self.text),
        }
    }

    /// How it has fared, to go after its text.
    pub(crate) fn outcome(&self) -> String {
        let outcome = match &self.details {
            Some(Details::Belief(belief)) => belief.outcome(self.confidence),
            Some(Details::Prediction(prediction)) => prediction.outcome(),
            Some(Details::Lesson(lesson)) => lesson.review.name().replace('_', " "),
            Some(Details::Recipe(recipe)) if recipe.worked + recipe.failed > 0 => {
                format!("worked {} of {} times", recipe.worked, recipe.worked + recipe.failed)
            }
            Some(Details::Profile(field)) => {
                format!("{}, {:.0}% sure", field.origin, 100.0 * self.confidence.mean())
            }
            Some(
                Details::Gap(tool::Gap { resolved: true, .. })
                | Details::Error(ErrorDetails { resolved: true, .. }),
            ) => "resolved".to_owned(),
            _ => return String::new(),
        };
        format!(" ({outcome})")
    }
}

/// A key from names, whatever their letter case and spacing. It ends in a colon, so the key of
/// the first names is the prefix of all under them. Hashed, so that redaction never changes it.
pub(crate) fn key_of(kind: Kind, names: &[&str]) -> String {
    let hashed =
        names.iter().map(|name| hex_hash(&[&one_line(name).to_lowercase()])[..16].to_owned() + ":");
    format!("{kind}:{}", hashed.collect::<String>())
}

/// Each part that is there, as a line `label: text`.
fn labelled(parts: &[(&str, &Option<String>)]) -> String {
    parts
        .iter()
        .filter_map(|(label, text)| Some(format!("\n{label}: {}", text.as_ref()?)))
        .collect()
}

/// A value that is stored apart from its name, which alone may show it to be a secret.
fn value_of(name: &str, value: &str) -> String {
    let mut named = serde_json::json!({ name.trim().replace(' ', "_"): value.trim() });
    crate::redact::redact_json(&mut named);
    let together = format!("{name}: {value}");
    let is_secret = redact(&together) != together && redact(value) == value;
    let kept =
        named.as_object().and_then(|all| all.values().next()?.as_str()).filter(|_| !is_secret);
    kept.unwrap_or(crate::redact::REDACTED).to_owned()
}
