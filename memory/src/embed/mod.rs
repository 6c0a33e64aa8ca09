//! Gives texts their vectors. Without a model everything else still works, by keyword.

mod model;
mod vector;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use model::{Model, ModelFiles, Urgency};
use parking_lot::{Condvar, Mutex};
pub use vector::{DIMENSIONS, Signs, Vector};

use crate::Engine;
use crate::fitted::Fitted;
use crate::record::Memory;
use crate::text::repeat_hash;

pub(crate) const MODEL_SETTING: &str = "model";
/// Few enough that what the user just said never waits long behind an import.
const BATCH: u32 = 32;
const BATCH_BYTES: usize = 16_000;

#[derive(Clone)]
pub enum ModelState {
    Loading,
    On(Arc<Model>),
    /// With the reason.
    Off(String),
}

pub(crate) struct Embedder {
    state: Mutex<ModelState>,
    settled: Condvar,
}

impl Embedder {
    pub fn new(state: ModelState) -> Self {
        Self { state: Mutex::new(state), settled: Condvar::new() }
    }
}

impl Engine {
    /// Turns the vector lane on, or records why it is off. Vectors of another model are dropped,
    /// and made again from the backlog.
    pub fn load_model(&self, files: &ModelFiles) {
        let loaded = Model::load(files).and_then(|model| {
            if let Some(fitted) = Fitted::beside(&files.model)? {
                self.use_fitted(fitted)?;
            }
            let stored: Option<String> = self.read(|store| store.setting(MODEL_SETTING))?;
            if stored.as_ref() != Some(&model.fingerprint) {
                self.write("new model", |change| {
                    change.drop_vectors()?;
                    change.set(MODEL_SETTING, &model.fingerprint)
                })?;
                if stored.is_some() {
                    self.index_cache.clear();
                }
            }
            Ok(model)
        });
        *self.embedder.state.lock() = match loaded {
            Ok(model) => ModelState::On(Arc::new(model)),
            Err(cause) => ModelState::Off(format!("{cause:#}")),
        };
        self.embedder.settled.notify_all();
    }

    pub fn has_had_a_model(&self) -> bool {
        self.read(|store| store.setting::<String>(MODEL_SETTING)).is_ok_and(|model| model.is_some())
    }

    /// The model's state, after waiting at most `timeout` for it to load.
    pub fn model_state(&self, timeout: Duration) -> ModelState {
        let mut state = self.embedder.state.lock();
        let loading = |state: &mut ModelState| matches!(state, ModelState::Loading);
        self.embedder.settled.wait_while_for(&mut state, loading, timeout);
        state.clone()
    }

    pub fn model(&self, timeout: Duration) -> Option<Arc<Model>> {
        match self.model_state(timeout) {
            ModelState::On(model) => Some(model),
            _ => None,
        }
    }

    /// Whether the fitted weights were made for the model that is loaded.
    pub fn is_calibrated(&self) -> bool {
        self.model(Duration::ZERO).is_some_and(|model| model.fingerprint == self.fitted().model)
    }

    /// Embeds the most urgent part of the backlog, and tells whether there was any.
    pub fn embed_backlog(&self) -> Result<bool> {
        let batch = self.read(|store| store.most_urgent_backlog(BATCH, BATCH_BYTES))?;
        self.embed(&batch, Urgency::Background)
    }

    /// Gives these memories their vectors now, and tells whether any were stored.
    pub fn embed(&self, memories: &[Memory], urgency: Urgency) -> Result<bool> {
        let Some(model) = self.model(crate::LOAD_TIMEOUT) else { return Ok(false) };
        let mut embedded = Vec::new();
        for memory @ Memory { text, .. } in
            memories.iter().filter(|memory| !memory.kind.is_bookkeeping())
        {
            if !self.read(|store| store.has_vectors(repeat_hash(text)))? {
                let each =
                    memory.passages().into_iter().map(|range| model.embed(&text[range], urgency));
                embedded.push((text, Vector::encode(&each.collect::<Result<Vec<_>>>()?)));
            }
        }
        if !embedded.is_empty() {
            self.write("embedded", |change| {
                embedded.iter().try_for_each(|(text, vectors)| change.put_vectors(text, vectors))
            })?;
        }
        Ok(!embedded.is_empty())
    }

    /// Drops all vectors, so that the backlog makes them again.
    pub fn reindex(&self) -> Result<()> {
        self.write("reindex", |change| change.drop_vectors())?;
        self.index_cache.clear();
        Ok(())
    }
}
