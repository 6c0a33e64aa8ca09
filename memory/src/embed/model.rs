//! all-MiniLM-L6-v2 on ONNX Runtime.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use ort::environment::Environment;
use ort::session::Session;
use ort::value::TensorRef;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::vector::{DIMENSIONS, Vector};
use crate::text::head;

/// Time grows with the tokens, and beyond this, recall does not improve.
const MAX_TOKENS: usize = 128;
/// More than `MAX_TOKENS` ever take, so the rest of a long text is not even tokenised.
const MAX_BYTES: usize = 2000;
const BACKGROUND_KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct ModelFiles {
    /// The ONNX Runtime shared library.
    pub runtime: PathBuf,
    pub model: PathBuf,
    pub tokenizer: PathBuf,
}

/// Each has a session of its own, so a query never waits behind the backlog.
#[derive(Clone, Copy)]
pub enum Urgency {
    Query,
    Background,
}

pub struct Model {
    tokenizer: Tokenizer,
    path: PathBuf,
    query: Mutex<Session>,
    /// With its last use. It is a second copy of the weights, so it is loaded only while needed.
    background: Mutex<Option<(Session, Instant)>>,
    environment: Environment,
    /// Tells this model's vectors from any other's.
    pub fingerprint: String,
}

impl Model {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        for file in [&files.runtime, &files.model, &files.tokenizer] {
            ensure!(file.exists(), "{} is missing", file.display());
        }
        let environment = environment(&files.runtime)?;
        let tokenizer = tokenizers::from_file(&files.tokenizer)
            .map_err(|cause| anyhow!("cannot read {}: {cause}", files.tokenizer.display()))?;
        let digest = Sha256::digest(fs::read(&files.model)?);
        let model = Self {
            tokenizer,
            path: files.model.clone(),
            query: Mutex::new(session(&environment, &files.model, Urgency::Query)?),
            background: Mutex::new(None),
            environment,
            fingerprint: digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect(),
        };
        // The first run allocates, and shows whether this is a model that aelf can use.
        model.embed("warm up", Urgency::Query)?;
        Ok(model)
    }

    /// One text at a time: in a batch, 8-bit results would depend on the other texts.
    pub fn embed(&self, text: &str, urgency: Urgency) -> Result<Vector> {
        let options = EncodeOptions::default()
            .without_padding()
            .with_truncation(TruncationParams::new(MAX_TOKENS));
        let encoded = self.tokenizer.encode(head(text, MAX_BYTES), &options).wait();
        let encoded = encoded.map_err(|cause| anyhow!("cannot tokenise: {cause}"))?;
        let ids: Vec<i64> = encoded.iter().flat_map(|one| one.ids()).map(|&id| id.into()).collect();
        match urgency {
            Urgency::Query => run(&mut self.query.lock(), &ids),
            Urgency::Background => {
                let mut slot = self.background.lock();
                let loaded = match slot.take() {
                    Some((loaded, _)) => loaded,
                    None => session(&self.environment, &self.path, urgency)?,
                };
                run(&mut slot.insert((loaded, Instant::now())).0, &ids)
            }
        }
    }

    /// Unloads the background session if it is idle, and tells whether it did. It never waits.
    pub fn unload_idle(&self) -> bool {
        let is_idle = |(_, used): &mut (Session, Instant)| used.elapsed() > BACKGROUND_KEPT_FOR;
        self.background.try_lock().is_some_and(|mut slot| slot.take_if(is_idle).is_some())
    }
}

/// ONNX Runtime allows one environment in a process's life.
fn environment(library: &Path) -> Result<Environment> {
    static LOADED: Mutex<Option<Environment>> = Mutex::new(None);
    match &mut *LOADED.lock() {
        Some(environment) => Ok(environment.clone()),
        unloaded => {
            let builder = ort::init_from(library).map_err(|cause| anyhow!("{cause}"))?;
            Ok(unloaded.insert(builder.with_telemetry(false).build()?).clone())
        }
    }
}

fn session(environment: &Environment, model: &Path, urgency: Urgency) -> Result<Session> {
    // A second thread takes a quarter off a query's time, but only if it spins between the
    // model's steps. It stops with the run, so it costs nothing while idle.
    let threads = match urgency {
        Urgency::Query => std::thread::available_parallelism().map_or(1, |all| all.get().min(2)),
        Urgency::Background => 1,
    };
    let built = || -> ort::Result<Session> {
        let builder = Session::builder(environment)?.with_intra_threads(threads)?;
        let builder = builder.with_config_entry("session.force_spinning_stop", "1")?;
        builder.with_memory_pattern(false)?.commit_from_file(model)
    };
    built().with_context(|| format!("cannot load {}", model.display()))
}

fn run(session: &mut Session, ids: &[i64]) -> Result<Vector> {
    let (mask, types) = (vec![1_i64; ids.len()], vec![0_i64; ids.len()]);
    let shape = [1, ids.len()];
    let outputs = session.run(ort::inputs![
        "input_ids" => TensorRef::from_array_view((shape, ids))?,
        "attention_mask" => TensorRef::from_array_view((shape, mask.as_slice()))?,
        "token_type_ids" => TensorRef::from_array_view((shape, types.as_slice()))?,
    ])?;
    let (_, tokens) = outputs[0].try_extract_tensor::<f32>()?;
    ensure!(
        tokens.len() == ids.len() * DIMENSIONS,
        "the model's vectors are not {DIMENSIONS} long"
    );
    let mut sum = [0.0; DIMENSIONS];
    for token in tokens.chunks_exact(DIMENSIONS) {
        sum.iter_mut().zip(token).for_each(|(total, x)| *total += x);
    }
    Ok(Vector::towards(&sum))
}
