//! Fits the ranking weights to logged feedback, and keeps them only if they prove themselves.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::log::RecallLog;
use super::signals::{Signals, WEIGHTS_SETTING, Weights};
use crate::Engine;

/// With fewer rated recalls, the held-out third would be noise.
pub const MIN_RATED: usize = 30;
const MAX_RATED: usize = 1500;
/// The gain in mean reciprocal rank that new weights must show.
const MIN_GAIN: f32 = 0.02;
/// The pull back to the default weights, as if from this much evidence for them.
const PRIOR: f32 = 0.05;
const STEPS: usize = 300;
const STEP_SIZE: f32 = 2.0;

#[derive(Debug, Serialize)]
pub struct Tuning {
    pub rated_recalls: usize,
    pub needed: usize,
    /// Mean reciprocal rank on the newest third of the rated recalls, which the fit never saw.
    pub held_out_before: Option<f32>,
    pub held_out_after: Option<f32>,
    pub adopted: bool,
    /// The weights now in use.
    pub weights: BTreeMap<String, f32>,
}

impl Engine {
    pub fn tune_weights(&self, dry_run: bool) -> Result<Tuning> {
        let rated = self.read(|store| store.recall_logs(MAX_RATED, RecallLog::has_used_result))?;
        let current = *self.weights.read();
        let (held_out, fitted_to) = rated.split_at(rated.len() / 3);
        let trial =
            (rated.len() >= MIN_RATED).then(|| fit(fitted_to, Weights::fitted(&self.fitted())));
        let [before, after] =
            [trial.map(|_| current), trial].map(|w| w.map(|w| reciprocal_rank(&w, held_out)));
        let better = trial.filter(|_| after >= before.map(|before| before + MIN_GAIN));
        if let Some(weights) = better.filter(|_| !dry_run) {
            self.write("tuned", |change| change.set(WEIGHTS_SETTING, &weights.by_name()))?;
            *self.weights.write() = weights;
        }
        Ok(Tuning {
            rated_recalls: rated.len(),
            needed: MIN_RATED,
            held_out_before: before,
            held_out_after: after,
            adopted: better.is_some(),
            weights: better.unwrap_or(current).by_name(),
        })
    }

    pub fn reset_weights(&self) -> Result<()> {
        self.write("reset", |change| change.unset(WEIGHTS_SETTING))?;
        *self.weights.write() = Weights::fitted(&self.fitted());
        Ok(())
    }
}

/// Gradient descent on the softmax loss of the used results.
fn fit(logs: &[RecallLog], default: Weights) -> Weights {
    let mut weights = default;
    for _ in 0..STEPS {
        let mut gradient: [f32; Signals::COUNT] =
            std::array::from_fn(|at| PRIOR * (weights.0[at] - default.0[at]));
        for log in logs {
            let scores: Vec<f32> =
                log.results.iter().map(|result| weights.score(&result.signals)).collect();
            let top = scores.iter().copied().fold(f32::MIN, f32::max);
            let total: f32 = scores.iter().map(|score| (score - top).exp()).sum();
            let used = log.results.iter().filter(|result| result.used == Some(true)).count() as f32;
            for (result, score) in log.results.iter().zip(scores) {
                let error =
                    (score - top).exp() / total - f32::from(result.used == Some(true)) / used;
                gradient
                    .iter_mut()
                    .zip(result.signals.values())
                    .for_each(|(sum, signal)| *sum += error * signal);
            }
        }
        weights
            .0
            .iter_mut()
            .zip(gradient)
            .for_each(|(w, slope)| *w -= STEP_SIZE * slope / logs.len() as f32);
    }
    weights
}

fn reciprocal_rank(weights: &Weights, logs: &[RecallLog]) -> f32 {
    let of_log = |log: &RecallLog| {
        let scores = log
            .results
            .iter()
            .map(|result| (weights.score(&result.signals), result.used == Some(true)));
        let best_used = scores
            .clone()
            .filter(|(_, used)| *used)
            .fold(f32::MIN, |best, (score, _)| best.max(score));
        1.0 / (1 + scores.filter(|(score, _)| *score > best_used).count()) as f32
    };
    logs.iter().map(of_log).sum::<f32>() / logs.len() as f32
}
