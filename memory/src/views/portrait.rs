//! The user in brief, and how close they are to each person that they speak of.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::kinds::entity::EntityType;
use crate::pattern;
use crate::record::{Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::store::{Filter, Reader};
use crate::text::head;
use crate::text::terms::{is_minor, is_stop_word, stem, term_of};
use crate::time::days_since;

const CONSIDERED: usize = 200;
const WORDS_SHOWN: usize = 5;
/// A bond is at its fullest long before this many memories.
const MAX_INTERACTIONS: u32 = 100;

pattern!(WORD = r"[\p{L}][\p{L}+#]{3,}");
pattern!(
    VALUE = r"^(?:simpl|effici|qualit|stab|creativ|maintain|reliab|secur|priva|clarit|honest|speed|perform|safe|consisten|readab|pragmat|innovat|learn|strateg|fair|autonom|collabor|correct|robust|transparen|independ)"
);

#[derive(Serialize)]
pub struct TraitScore {
    pub name: &'static str,
    pub score: f64,
}

#[derive(Serialize)]
pub struct Portrait {
    pub fields: Vec<Memory>,
    pub dominant_traits: Vec<TraitScore>,
    pub core_interests: Vec<String>,
    pub core_values: Vec<String>,
    pub key_memory_ids: Vec<Id>,
    /// From 0 to 1: half for having 50 memories, and half for having an analysis.
    pub data_quality: f64,
}

#[derive(Debug, Serialize)]
pub struct Bond {
    pub entity_id: String,
    pub interaction_count: usize,
    pub avg_priority: f64,
    pub days_since_last: Option<u32>,
    pub bond_strength: f64,
    pub relationship_type: &'static str,
    pub confidence: f64,
}

impl Reader<'_> {
    /// Newest first.
    pub fn analyses(&self, reach: &[Scope], limit: usize) -> Result<Vec<Memory>> {
        self.list(reach, &Filter::of_kinds(&[Kind::Analysis]).first(limit))
    }

    pub fn portrait(&self, reach: &[Scope]) -> Result<Portrait> {
        let kinds: Vec<Kind> = Kind::ALL
            .iter()
            .copied()
            .filter(|kind| kind.is_statement() || *kind == Kind::Lesson)
            .collect();
        let mut memories =
            self.list(reach, &Filter { weighty: true, ..Filter::default() }.first(CONSIDERED))?;
        for source in [Source::User, Source::Agent, Source::Import, Source::Chat] {
            memories.extend(self.list(
                reach,
                &Filter { source: Some(source), ..Filter::of_kinds(&kinds).first(CONSIDERED) },
            )?);
        }
        memories.retain(|memory| {
            kinds.contains(&memory.kind)
                && !matches!(memory.source, Source::Inferred | Source::Teammate)
        });
        memories.sort_by(|a, b| b.importance().total_cmp(&a.importance()).then(b.id.cmp(&a.id)));
        memories.dedup_by_key(|memory| memory.id);
        let interpreted = |memory: &Memory| memory.interpretation.clone();
        let texts = memories
            .iter()
            .flat_map(|one| [Some(one.text.clone()), interpreted(one), interpreted(one)]);
        let weighty = memories.iter().filter(|memory| memory.importance() >= 0.7).map(interpreted);
        let analysis = self.analyses(reach, 1)?.pop();
        let mut traits: Vec<_> =
            analysis.iter().filter_map(Memory::analysis).flat_map(|one| one.traits()).collect();
        traits.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(Portrait {
            fields: self.list(reach, &Filter::of_kinds(&[Kind::Profile]))?,
            dominant_traits: traits
                .into_iter()
                .take(3)
                .map(|(name, score)| TraitScore { name, score })
                .collect(),
            core_interests: commonest(texts.flatten(), |_| true),
            core_values: commonest(weighty.flatten(), |word| VALUE.is_match(word)),
            key_memory_ids: memories.iter().take(10).map(|memory| memory.id).collect(),
            data_quality: 0.5 * (memories.len() as f64 / 50.0).min(1.0)
                + if analysis.is_some() { 0.5 } else { 0.0 },
        })
    }

    /// The strongest first, among the latest people.
    pub fn bonds(&self, reach: &[Scope], now: Timestamp) -> Result<Vec<Bond>> {
        let is_person =
            |memory: &Memory| memory.entity().is_some_and(|one| one.sort == EntityType::Person);
        let people = self.list_where(
            reach,
            &Filter::of_kinds(&[Kind::Entity]).first(CONSIDERED),
            is_person,
        )?;
        let mut bonds = people
            .iter()
            .map(|person| self.bond(reach, person, now))
            .collect::<Result<Vec<_>>>()?;
        bonds.retain(|bond| bond.interaction_count > 0);
        bonds.sort_by(|a, b| b.bond_strength.total_cmp(&a.bond_strength));
        Ok(bonds)
    }

    pub fn bond(&self, reach: &[Scope], entity: &Memory, now: Timestamp) -> Result<Bond> {
        let linked = self.neighbours(
            reach,
            entity.id,
            &[Relation::About, Relation::Mentions],
            MAX_INTERACTIONS,
        )?;
        let linked = linked
            .into_iter()
            .filter(|(_, one)| one.status == Status::Live && one.kind != Kind::Fact);
        let memories: BTreeMap<Id, Memory> =
            linked.map(|(_, memory)| (memory.id, memory)).collect();
        let extraversion =
            self.analyses(reach, 1)?.iter().find_map(|one| Some(one.analysis()?.extraversion));
        let priority = if memories.is_empty() {
            0.5
        } else {
            memories.values().map(Memory::importance).sum::<f64>() / memories.len() as f64
        };
        let days_since_last =
            memories.values().map(|memory| days_since(memory.at, now) as u32).min();
        Ok(Bond {
            entity_id: entity.label(),
            days_since_last,
            ..Bond::of(memories.len(), priority, extraversion.unwrap_or(0.5))
        })
    }
}

impl Bond {
    /// An introvert bonds by how often, and an extravert by how much it mattered.
    fn of(count: usize, priority: f64, extraversion: f64) -> Self {
        let times = count as f64;
        let (often, full_at) = if extraversion < 0.5 { (0.6, 20.0) } else { (0.4, 50.0) };
        let strength = often * (times / full_at).min(1.0) + (1.0 - often) * priority;
        let relationship_type = match strength {
            0.8.. => "close_friend",
            0.6.. => "friend",
            0.4.. if priority >= 0.6 => "valued_acquaintance",
            0.4.. => "acquaintance",
            0.2.. => "regular_contact",
            _ => "distant",
        };
        let confidence = match count {
            0..5 => [0.0, 0.2, 0.3, 0.4, 0.45][count],
            5..10 => 0.5 + 0.05 * (times - 5.0),
            _ => (0.8 + 0.02 * (times - 10.0)).min(1.0),
        };
        Self {
            entity_id: String::new(),
            interaction_count: count,
            avg_priority: priority,
            days_since_last: None,
            bond_strength: strength,
            relationship_type,
            confidence,
        }
    }
}

/// The words that the most texts have.
fn commonest(texts: impl Iterator<Item = String>, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut counts: foldhash::HashMap<String, usize> = Default::default();
    for text in texts {
        let words: BTreeSet<String> =
            WORD.find_iter(head(&text, 400)).map(|word| word.as_str().to_lowercase()).collect();
        words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
    let is_telling = |word: &String| {
        !is_stop_word(word)
            && !is_minor(term_of(&stem(word)))
            && !crate::text::listed("always never prefer", word)
    };
    counts
        .into_iter()
        .map(|(word, _)| word)
        .filter(|word| is_telling(word) && wanted(word))
        .take(WORDS_SHOWN)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_bond_stays_within_bounds_and_never_weakens_by_meeting(count in 0..150usize, priority in 0.0..=1.0, extraversion in 0.0..=1.0) {
            let [now, later] = [count, count + 1].map(|count| Bond::of(count, priority, extraversion));
            prop_assert!((0.0..=1.0).contains(&later.bond_strength) && later.confidence <= 1.0);
            prop_assert!(now.bond_strength <= later.bond_strength && now.confidence <= later.confidence);
        }
    }
}
