//! Scored interactions, and what their scores say about tones and skills.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::skill::skill_set;
use super::{Composed, Kind};
use crate::record::Memory;
use crate::text::one_line;

pub const EVOLVE_EVERY: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interaction {
    pub summary: String,
    /// From 1, failed, to 5, excellent.
    pub score: u8,
    pub tone: Option<String>,
    pub skills: Vec<String>,
}

impl Composed for Interaction {
    const KIND: Kind = Kind::Interaction;

    fn text(&self) -> String {
        format!("{}/5: {}", self.score, self.summary)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Score {
    pub times: usize,
    pub mean: f64,
}

impl Score {
    fn add(&mut self, score: u8) {
        self.times += 1;
        self.mean += (f64::from(score) - self.mean) / self.times as f64;
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Scores {
    pub all: Score,
    pub tones: BTreeMap<String, Score>,
    pub skills: BTreeMap<String, Score>,
}

impl Scores {
    pub fn of(interactions: &[Memory]) -> Self {
        let mut scores = Self::default();
        for Interaction { score, tone, skills, .. } in
            interactions.iter().filter_map(Memory::interaction)
        {
            scores.all.add(*score);
            tone.iter().for_each(|tone| {
                scores.tones.entry(one_line(tone).to_lowercase()).or_default().add(*score)
            });
            skill_set(skills)
                .into_iter()
                .for_each(|skill| scores.skills.entry(skill).or_default().add(*score));
        }
        scores
    }
}
