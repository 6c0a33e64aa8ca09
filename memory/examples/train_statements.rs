//! Fits the statement classifier to `data/statements.tsv` and rewrites its weights.
//!
//!     cargo run --release -p aelf-memory --example train_statements -- RUNTIME MODEL TOKENIZER

use std::path::{Path, PathBuf};

use aelf_memory::capture::classifier::{CUE_FEATURES, Cues, Fitted};
use aelf_memory::embed::{Model, ModelFiles, Urgency};
use anyhow::{Result, bail};

/// The embedding has hundreds of small inputs and the cues a few large ones.
const CUE_PENALTY: f32 = 0.4;
const MEANING_PENALTY: f32 = 0.12;
const FOLDS: usize = 5;

type Example = (Vec<f32>, bool);

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let Ok([runtime, model, tokenizer]) = <[PathBuf; 3]>::try_from(paths) else {
        bail!("give the paths of the ONNX Runtime library, the model and its tokenizer");
    };
    let model = Model::load(&ModelFiles { runtime, model, tokenizer })?;
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("data");
    let mut examples: Vec<Example> = Vec::new();
    for line in std::fs::read_to_string(data.join("statements.tsv"))?.lines() {
        let Some((label, sentence)) = line.split_once('\t') else { continue };
        let cues = Cues::of(sentence);
        // A sentence with no cue for keeping it never reaches the classifier.
        if cues.has_any_for() {
            examples
                .push((cues.features(Some(&model.embed(sentence, Urgency::Query)?)), label == "1"));
        }
    }
    let cues_only: Vec<Example> =
        examples.iter().map(|(x, y)| (x[..CUE_FEATURES].to_vec(), *y)).collect();
    for (name, examples) in [("with the model", &examples), ("cues only", &cues_only)] {
        println!(
            "{name}: {} of {} right in cross-validation",
            cross_validate(examples),
            examples.len()
        );
    }
    let fitted = Fitted { with_model: fit(&examples), cues_only: fit(&cues_only) };
    Ok(std::fs::write(
        data.join("statements.weights.json"),
        serde_json::to_string(&fitted)? + "\n",
    )?)
}

fn odds(weights: &[f32], features: &[f32]) -> f32 {
    weights.iter().zip(features).map(|(weight, x)| weight * x).sum()
}

/// Logistic regression with an L2 penalty, by gradient descent.
fn fit(examples: &[Example]) -> Vec<f32> {
    let mut weights = vec![0.0; examples[0].0.len()];
    for _ in 0..6000 {
        let penalty = |at| if at < CUE_FEATURES { CUE_PENALTY } else { MEANING_PENALTY };
        let mut gradient: Vec<f32> =
            weights.iter().enumerate().map(|(at, w)| penalty(at) * w).collect();
        for (features, durable) in examples {
            let error = 1.0 / (1.0 + (-odds(&weights, features)).exp()) - f32::from(*durable);
            gradient.iter_mut().zip(features).for_each(|(sum, x)| *sum += error * x);
        }
        weights
            .iter_mut()
            .zip(gradient)
            .for_each(|(w, slope)| *w -= 3.0 * slope / examples.len() as f32);
    }
    weights.iter().map(|weight| (weight * 1000.0).round() / 1000.0).collect()
}

fn cross_validate(examples: &[Example]) -> usize {
    let right_in_fold = |fold| {
        let part = |held: bool| {
            examples.iter().enumerate().filter(move |(at, _)| (at % FOLDS == fold) == held)
        };
        let weights = fit(&part(false).map(|(_, example)| example.clone()).collect::<Vec<_>>());
        part(true)
            .filter(|(_, (features, durable))| (odds(&weights, features) > 0.0) == *durable)
            .count()
    };
    (0..FOLDS).map(right_in_fold).sum()
}
