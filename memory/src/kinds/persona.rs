//! Personas, and the description of a project that one may be mapped to.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Composed, Kind, key_of, labelled};
use crate::record::{Memory, Scope};
use crate::store::Reader;
use crate::text::head;

/// A greeting counts only this near the start of a prompt, so that using the word is not one.
const GREETING_WITHIN_WORDS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Persona {
    /// In lower case, as scopes have it.
    pub name: String,
    pub identity: String,
    pub tone: Option<String>,
    pub description: Option<String>,
    pub greeting: Option<String>,
    pub skills: Vec<String>,
    /// What evolution has found. It stays out of the text, which may be the user's own words.
    pub adapted_tone: Option<String>,
    pub learned_skills: Vec<String>,
}

impl Persona {
    /// What a scope calls the persona of this name. `default` and `shared` stand for none.
    pub fn scope_name(name: &str) -> Option<String> {
        Some(crate::text::one_line(name).to_lowercase())
            .filter(|name| name != "default" && name != "shared")
    }

    fn is_greeted_by(&self, prompt: &str) -> bool {
        let words = |text: &str| {
            let words =
                text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_' && c != '/');
            words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect::<Vec<_>>()
        };
        let (said, greeting) =
            (words(head(prompt, 300)), words(self.greeting.as_deref().unwrap_or_default()));
        !greeting.is_empty()
            && said
                .windows(greeting.len())
                .take(GREETING_WITHIN_WORDS)
                .any(|words| words == greeting)
    }
}

impl Composed for Persona {
    const KIND: Kind = Kind::Persona;

    fn text(&self) -> String {
        let skills = Some(self.skills.join(", ")).filter(|skills| !skills.is_empty());
        let more =
            labelled(&[("Tone", &self.tone), ("Purpose", &self.description), ("Skills", &skills)]);
        format!("{}: {}{}", self.name, self.identity, more.replace('\n', "; "))
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.name]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub name: String,
    pub root: Option<String>,
    #[serde(rename = "type")]
    pub sort: Option<String>,
    pub language: Option<String>,
}

impl Composed for Workspace {
    const KIND: Kind = Kind::Project;

    fn text(&self) -> String {
        let more = labelled(&[("type", &self.sort), ("language", &self.language)]);
        format!("This project is {}{}", self.name, more.replace('\n', "; "))
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &["workspace"]))
    }
}

impl Reader<'_> {
    /// The personas of `scope`'s namespace.
    pub fn personas(&self, scope: &Scope) -> Result<Vec<Memory>> {
        self.keyed_under(&[scope.widest()], &key_of(Kind::Persona, &[]))
    }

    pub fn persona(&self, scope: &Scope, name: &str) -> Result<Option<Memory>> {
        self.keyed(&[scope.widest()], &key_of(Kind::Persona, &[name]))
    }

    pub fn deleted_persona(&self, scope: &Scope, name: &str) -> Result<Option<Memory>> {
        let found = self.by_key(&scope.widest(), &key_of(Kind::Persona, &[name]))?;
        Ok(found.filter(|persona| persona.status != crate::Status::Live))
    }

    /// The persona whose greeting opens this prompt.
    pub fn greeted_persona(&self, scope: &Scope, prompt: &str) -> Result<Option<Memory>> {
        let is_greeted =
            |memory: &Memory| memory.persona().is_some_and(|one| one.is_greeted_by(prompt));
        Ok(self.personas(scope)?.into_iter().find(is_greeted))
    }

    pub fn workspace(&self, scope: &Scope) -> Result<Option<Memory>> {
        self.keyed(
            &[Scope { persona: None, ..scope.clone() }],
            &key_of(Kind::Project, &["workspace"]),
        )
    }
}
