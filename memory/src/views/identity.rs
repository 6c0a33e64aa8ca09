//! The user's traits, each with the memories for and against it, and snapshots of them.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stances::{opposite_of, stances};
use crate::confidence::Confidence;
use crate::record::{Id, Kind, Scope, Source};
use crate::store::{Change, Filter, Reader};
use crate::text::hex_hash;
use crate::text::topics::automatic_tags;

/// Snapshots are settings, because a person's covers all projects and so belongs in no scope.
pub const FOLDER: &str = "identity";
const CONSIDERED: usize = 1000;
const ERROR_PRONE_FROM: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trait {
    pub name: String,
    pub confidence: f64,
    pub evidence: Vec<Id>,
    pub counter_evidence: Vec<Id>,
    /// The trait that it is at odds with: another that has evidence, or itself.
    pub conflict: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub at: Timestamp,
    pub description: String,
    pub traits: Vec<Trait>,
}

/// Whose view of the store a snapshot was taken from.
pub fn viewer(scope: &Scope, sees_all_projects: bool) -> String {
    let scope =
        if sees_all_projects { format!("all of {}", scope.global().key()) } else { scope.key() };
    format!("{FOLDER}/{}", hex_hash(&[&scope]))
}

impl Reader<'_> {
    /// Those with the most evidence first.
    pub fn traits(&self, reach: &[Scope]) -> Result<Vec<Trait>> {
        let mut traits: BTreeMap<String, Trait> = BTreeMap::new();
        let kinds = [
            Kind::Decision,
            Kind::Preference,
            Kind::Requirement,
            Kind::Correction,
            Kind::Belief,
            Kind::Workflow,
            Kind::Architecture,
        ];
        for source in [Source::User, Source::Import] {
            let own = Filter { source: Some(source), ..Filter::of_kinds(&kinds).first(CONSIDERED) };
            for memory in self.list_where(reach, &own, |memory| !memory.confidence.is_disputed())? {
                for (name, is_for) in stances(&memory.text) {
                    let found = traits.entry(name).or_default();
                    if is_for { &mut found.evidence } else { &mut found.counter_evidence }
                        .push(memory.id);
                }
            }
        }
        let mut errors: BTreeMap<&str, Vec<Id>> = BTreeMap::new();
        let real =
            |error: &crate::Memory| error.error_details().is_none_or(|details| !details.slip);
        for error in
            self.list_where(reach, &Filter::of_kinds(&[Kind::Error]).first(CONSIDERED / 5), real)?
        {
            automatic_tags(&error.text)
                .for_each(|topic| errors.entry(topic).or_default().push(error.id));
        }
        for (topic, evidence) in
            errors.into_iter().filter(|(_, errors)| errors.len() >= ERROR_PRONE_FROM)
        {
            traits.insert(format!("error_prone_{topic}"), Trait { evidence, ..Trait::default() });
        }
        let finish = |(name, found): (&String, &Trait)| {
            let (pro, contra) = (found.evidence.len(), found.counter_evidence.len());
            let opposite = opposite_of(name)
                .filter(|other| traits.get(*other).is_some_and(|other| !other.evidence.is_empty()));
            let conflict = opposite
                .map(String::from)
                .or((contra > 0).then(|| name.clone()))
                .filter(|_| pro > 0);
            Trait {
                name: name.clone(),
                confidence: Confidence::counted(pro, contra).mean(),
                conflict,
                ..found.clone()
            }
        };
        let mut traits: Vec<Trait> = traits.iter().map(finish).collect();
        traits.sort_by_key(|one| {
            std::cmp::Reverse((one.evidence.len() + one.counter_evidence.len(), one.evidence.len()))
        });
        Ok(traits)
    }

    /// Oldest first.
    pub fn identity_snapshots(&self, viewer: &str) -> Result<Vec<Snapshot>> {
        Ok(self.settings(viewer)?.into_iter().rev().collect())
    }
}

impl Change<'_> {
    pub fn save_identity_snapshot(&self, viewer: &str, snapshot: &Snapshot) -> Result<()> {
        self.set(&format!("{viewer}/{:020}", snapshot.at.as_microsecond()), snapshot)
    }

    /// A trait's name is a word of the memories behind it, so it goes when they are purged.
    pub(crate) fn drop_traits_from(&self, purged: &[Id]) -> Result<()> {
        for key in self.setting_keys(FOLDER)? {
            let Some(mut snapshot) = self.setting::<Snapshot>(&key)? else { continue };
            snapshot.traits.retain(|one| {
                let mut behind = one.evidence.iter().chain(&one.counter_evidence).peekable();
                behind.peek().is_none() || !behind.all(|id| purged.contains(id))
            });
            self.set(&key, &snapshot)?;
        }
        Ok(())
    }
}
