//! aelfrice's regime report: whether a store looks like one in which corrections take the
//! place of older beliefs (`supersede`) or like one in which they are passed over (`ignore`).

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::Engine;
use crate::record::Scope;
use crate::store::Filter;

const MIN_MEMORIES: usize = 100;
const SAMPLE: usize = 500;

#[derive(Serialize)]
pub struct Regime {
    pub regime: &'static str,
    pub classification_confidence: f64,
    pub features: BTreeMap<&'static str, f64>,
}

impl Engine {
    /// From the newest memories in `reach`.
    pub fn regime(&self, reach: &[Scope]) -> Result<Regime> {
        let (memories, edges) = self.read(|store| {
            let memories = store.list(reach, &Filter::default().first(SAMPLE))?;
            let edges: Result<usize> =
                memories.iter().map(|memory| Ok(store.edges_from(memory.id)?.len())).sum();
            Ok((memories, edges?))
        })?;
        if memories.len() < MIN_MEMORIES {
            return Ok(Regime {
                regime: "insufficient_data",
                classification_confidence: 0.0,
                features: BTreeMap::new(),
            });
        }
        let count = memories.len() as f64;
        let confidences: Vec<_> =
            memories.iter().map(|memory| memory.confidence_at(self.now())).collect();
        let mut means: Vec<f64> = confidences.iter().map(|confidence| confidence.mean()).collect();
        means.sort_by(f64::total_cmp);
        // Each with its value in the two regimes.
        let features = [
            ("confidence_mean", means.iter().sum::<f64>() / count, 0.377, 0.501),
            ("confidence_median", means[means.len() / 2], 0.375, 0.5),
            (
                "mass_mean",
                confidences.iter().map(|one| one.alpha + one.beta).sum::<f64>() / count,
                1.616,
                2.007,
            ),
            (
                "locks_per_1000",
                1000.0 * memories.iter().filter(|memory| memory.locked).count() as f64 / count,
                0.0,
                0.113,
            ),
            ("edges_per_memory", edges as f64 / count, 2.41, 1.139),
        ];
        let scores = features.map(|(_, value, ignore, supersede)| {
            ((value - ignore) / (supersede - ignore)).clamp(0.0, 1.0)
        });
        let score = scores.iter().sum::<f64>() / scores.len() as f64;
        let regime = match score {
            0.7.. => "supersede",
            ..=0.3 => "ignore",
            _ => "mixed",
        };
        let features = features.into_iter().map(|(name, value, ..)| (name, value)).collect();
        Ok(Regime { regime, classification_confidence: 2.0 * (score - 0.5).abs(), features })
    }
}
