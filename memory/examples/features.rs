//! Gives `bench/fit.py` the inputs of the classifier: one line of JSON for each `Request` on stdin.
//!
//!     features RUNTIME MODEL TOKENIZER

use std::path::PathBuf;

use aelf_memory::capture::classifier::features;
use aelf_memory::capture::own_words::{own_words, sentences_of};
use aelf_memory::embed::{Model, ModelFiles, Urgency};
use aelf_memory::text::terms::is_foreign;
use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Fingerprint,
    /// The sentences that a person typed in this message.
    Split(String),
    Features(String),
}

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let Ok([runtime, model, tokenizer]) = <[PathBuf; 3]>::try_from(paths) else {
        bail!("give the paths of the ONNX Runtime library, the model and its tokenizer");
    };
    let model = Model::load(&ModelFiles { runtime, model, tokenizer })?;
    for line in std::io::stdin().lines() {
        let answer = match serde_json::from_str(&line?)? {
            Request::Fingerprint => json!(model.fingerprint),
            Request::Split(message) => {
                sentences_of(&own_words(&message)).iter().map(|one| one.text).collect()
            }
            Request::Features(text) => {
                let meaning: Vec<f32> = model.embed(&text, Urgency::Query)?.components().collect();
                json!({"words": features(&text), "meaning": meaning, "foreign": is_foreign(&text)})
            }
        };
        println!("{answer}");
    }
    Ok(())
}
