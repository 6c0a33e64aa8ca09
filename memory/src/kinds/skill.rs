//! Skills, which live in SKILL.md files, and the record of using them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Composed, Kind, key_of};
use crate::findings::Replaced;
use crate::record::{Memory, Scope, Source, Status};
use crate::seeds::markdown::front_matter;
use crate::store::{Change, Filter, Reader};
use crate::text::{clip, one_line};

/// The start of a skill says what it is for. The rest is read from its file.
const BODY_BYTES: usize = 3000;
pub const USES_CONSIDERED: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Of its SKILL.md. One that evolution has found has none.
    pub path: Option<String>,
    /// Only to make the text from.
    #[serde(skip)]
    pub body: String,
}

impl Skill {
    /// `folder` is its name if the file gives none.
    pub fn read(text: &str, folder: &str, path: String) -> Self {
        let (fields, body) = front_matter(text);
        let opening = || {
            body.lines()
                .find(|line| !line.trim().is_empty() && !line.starts_with('#'))
                .unwrap_or_default()
        };
        Self {
            name: clip(&one_line(fields.get("name").map_or(folder, String::as_str)), 100),
            description: clip(
                &one_line(fields.get("description").map_or_else(opening, String::as_str)),
                1000,
            ),
            path: Some(path),
            body: clip(&crate::redact::redact(&body.trim().replace("\r\n", "\n")), BODY_BYTES),
        }
    }
}

impl Composed for Skill {
    const KIND: Kind = Kind::Skill;

    fn text(&self) -> String {
        format!("{}: {}\n\n{}", self.name, self.description, self.body).trim_end().to_owned()
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.name]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub skill: String,
    pub context: String,
    pub with_skills: Vec<String>,
    pub outcome: Option<String>,
}

impl Usage {
    /// Sorted, each once.
    pub fn skills(&self) -> Vec<String> {
        skill_set(self.with_skills.iter().chain([&self.skill]))
    }

    pub fn went_well(&self) -> bool {
        crate::pattern!(
            BAD = r"(?i)\b(?:not|no|fail\w*|in(?:effective)|un(?:helpful|successful)|useless|bad|poor|partial\w*|wrong)\b"
        );
        self.outcome.as_ref().is_none_or(|outcome| !BAD.is_match(outcome))
    }
}

pub fn skill_set<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let names =
        names.into_iter().map(|name| one_line(name).to_lowercase()).filter(|name| !name.is_empty());
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl Composed for Usage {
    const KIND: Kind = Kind::Usage;

    fn text(&self) -> String {
        let outcome =
            self.outcome.as_ref().map(|outcome| format!(" ({outcome})")).unwrap_or_default();
        format!("{}: {}{outcome}", self.skills().join(" + "), self.context)
    }
}

/// Two skills that were used together.
#[derive(Serialize)]
pub struct Pairing {
    pub skills: [String; 2],
    pub times: usize,
    pub went_well: usize,
}

impl Reader<'_> {
    pub fn skill(&self, reach: &[Scope], name: &str) -> Result<Option<Memory>> {
        self.keyed(reach, &key_of(Kind::Skill, &[name]))
    }

    /// The commonest first.
    pub fn skill_pairings(&self, reach: &[Scope]) -> Result<Vec<Pairing>> {
        const MAX_TOGETHER: usize = 10;
        let mut pairs: BTreeMap<[String; 2], (usize, usize)> = BTreeMap::new();
        for usage in self
            .list(reach, &Filter::of_kinds(&[Kind::Usage]).first(USES_CONSIDERED))?
            .iter()
            .filter_map(Memory::usage)
        {
            let skills: Vec<_> = usage.skills().into_iter().take(MAX_TOGETHER).collect();
            for (one, other) in skills
                .iter()
                .enumerate()
                .flat_map(|(at, one)| skills[at + 1..].iter().map(move |other| (one, other)))
            {
                let (times, went_well) = pairs.entry([one.clone(), other.clone()]).or_default();
                (*times, *went_well) = (*times + 1, *went_well + usize::from(usage.went_well()));
            }
        }
        let mut pairs: Vec<_> = pairs
            .into_iter()
            .map(|(skills, (times, went_well))| Pairing { skills, times, went_well })
            .collect();
        pairs.sort_by_key(|pair| std::cmp::Reverse(pair.times));
        Ok(pairs)
    }
}

impl Change<'_> {
    /// Makes `skills` the ones that `scope` has from files. Of two with one name, the first counts.
    pub fn replace_skills(&mut self, scope: &Scope, skills: Vec<Skill>) -> Result<Replaced> {
        let mut known = self.with_key_prefix(scope, &key_of(Kind::Skill, &[]))?;
        let (mut replaced, mut keys) = (Replaced::default(), foldhash::HashSet::default());
        for skill in skills.into_iter().filter(|skill| keys.insert(skill.key())) {
            let stored = Skill { body: String::new(), ..skill.clone() };
            let new = Memory {
                details: Some(stored.into()),
                ..Memory::composed(scope.clone(), Source::Repository, skill, self.now)
            };
            match known.extract_if(.., |old| old.key == new.key).next() {
                Some(old) if old.status == Status::Deleted || old.locked => {}
                Some(old) => {
                    let next = Memory {
                        text: new.text,
                        details: new.details,
                        status: Status::Live,
                        ..old.clone()
                    };
                    if next != old {
                        self.put(&next, Some(&old))?;
                        replaced.added += 1;
                    }
                }
                None if self.was_forgotten(&new)? => {}
                None => {
                    self.put(&new, None)?;
                    replaced.added += 1;
                }
            }
        }
        for old in known
            .iter()
            .filter(|old| old.status == Status::Live && old.source == Source::Repository)
        {
            self.put(&Memory { status: Status::Expired, ..old.clone() }, Some(old))?;
            replaced.retired += 1;
        }
        Ok(replaced)
    }
}
