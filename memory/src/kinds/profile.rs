//! What is known of the user: named fields, and Big Five analyses.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::entity::checked_name;
use super::{Composed, Kind, key_of, value_of};
use crate::confidence::Confidence;
use crate::feedback::EXPLICIT;
use crate::named_enum::named_enum;
use crate::record::{Memory, Scope, Source, Status};
use crate::remember::Occasion;
use crate::store::{Action, Change, Reader};

named_enum! {
    Origin, "source of a profile field" {
        Stated = "stated",
        Conversation = "conversation",
        Inferred = "inferred",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub field: String,
    pub value: String,
    pub origin: Origin,
}

impl Field {
    pub fn new(field: &str, value: &str, origin: Origin) -> Result<Self> {
        ensure!(
            !value.trim().is_empty(),
            "the value is empty; `aelf profile unset` removes a field"
        );
        Ok(Self {
            field: checked_name(field)?.to_lowercase(),
            value: value_of(field, value),
            origin,
        })
    }
}

impl Composed for Field {
    const KIND: Kind = Kind::Profile;

    fn text(&self) -> String {
        format!("The user's {}: {}", self.field, self.value)
    }

    fn key(&self) -> Option<String> {
        Some(key_of(Self::KIND, &[&self.field]))
    }
}

/// Each from 0 to 1. aelf infers none of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub openness: f64,
    pub conscientiousness: f64,
    pub extraversion: f64,
    pub agreeableness: f64,
    pub neuroticism: f64,
    pub summary: String,
}

impl Analysis {
    pub fn traits(&self) -> [(&'static str, f64); 5] {
        [
            ("openness", self.openness),
            ("conscientiousness", self.conscientiousness),
            ("extraversion", self.extraversion),
            ("agreeableness", self.agreeableness),
            ("neuroticism", self.neuroticism),
        ]
    }
}

impl Composed for Analysis {
    const KIND: Kind = Kind::Analysis;

    fn text(&self) -> String {
        format!(
            "{}\n{}",
            self.summary,
            self.traits().map(|(name, score)| format!("{name} {score}")).join(", ")
        )
    }
}

impl Reader<'_> {
    pub fn profile_field(&self, reach: &[Scope], field: &str) -> Result<Option<Memory>> {
        self.keyed(reach, &key_of(Kind::Profile, &[field]))
    }
}

impl Change<'_> {
    /// Sets a field. Its confidence never falls by that, and the same value again is evidence for it.
    pub fn set_profile_field(
        &mut self,
        scope: Scope,
        source: Source,
        field: Field,
        sure: f64,
    ) -> Result<Memory> {
        let is_guess = field.origin != Origin::Stated;
        let mut new = Memory {
            confidence: Confidence::stated(sure),
            ..Memory::composed(scope, source, field, self.now)
        };
        let known = self.by_key(&new.scope, new.key.as_deref().unwrap_or_default())?;
        let Some(old) = known.filter(|old| old.status == Status::Live) else {
            return Ok(self.remember(new, Occasion::Requested)?.0);
        };
        let was_stated = old.profile_field().is_some_and(|old| old.origin == Origin::Stated);
        ensure!(
            old.text == new.text || !(is_guess && was_stated),
            "the user stated another value ({}), which only another that they state replaces; ask them",
            old.short_id()
        );
        if old.confidence.mean() > new.confidence.mean() {
            new.confidence = old.confidence;
        }
        if old.text != new.text {
            return Ok(self.remember(new, Occasion::Requested)?.0);
        }
        let details = if was_stated { old.details.clone() } else { new.details };
        let again = Memory { confidence: new.confidence, details, repeats: old.repeats + 1, ..old };
        self.save(&again, Action::Repeated)?;
        Ok(Memory { confidence: self.apply_feedback(again.id, EXPLICIT)?.after, ..again })
    }
}
