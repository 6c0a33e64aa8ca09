//! Holds the store, its in-memory indexes and the model together, and keeps them in step.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::RwLock;

use crate::capture::classifier::Reading;
use crate::embed::{Embedder, ModelState, Vector};
use crate::fitted::Fitted;
use crate::guidance::Rankings;
use crate::policy::Actor;
use crate::recall::{IndexCache, Weights};
use crate::store::{Change, Reader, Store};
use crate::text::terms::is_foreign;

/// Tells the time. Tests pass one that they move.
pub type Clock = Box<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Engine {
    pub(crate) store: Arc<Store>,
    pub(crate) index_cache: IndexCache,
    pub(crate) embedder: Embedder,
    pub(crate) weights: RwLock<Weights>,
    pub(crate) rankings: Rankings,
    fitted: RwLock<Arc<Fitted>>,
    clock: Clock,
}

impl Engine {
    /// Opens or creates a store. Pass [`ModelState::Loading`] if [`Engine::load_model`] will
    /// be called from another thread, so that callers with time to spare wait for it.
    pub fn open(path: &Path, model: ModelState, clock: Clock) -> Result<Self> {
        let store = Arc::new(Store::open(path)?);
        let fitted = Fitted::built_in().clone();
        let weights = RwLock::new(store.read(|store| Weights::stored(store, &fitted))?);
        let index_cache = IndexCache::new(store.clone());
        Ok(Self {
            store,
            index_cache,
            embedder: Embedder::new(model),
            weights,
            rankings: Rankings::default(),
            fitted: RwLock::new(fitted),
            clock,
        })
    }

    pub(crate) fn fitted(&self) -> Arc<Fitted> {
        self.fitted.read().clone()
    }

    pub(crate) fn use_fitted(&self, fitted: Fitted) -> Result<()> {
        *self.weights.write() = self.read(|store| Weights::stored(store, &fitted))?;
        *self.fitted.write() = Arc::new(fitted);
        Ok(())
    }

    /// Classifies a sentence, with its embedding where that can be trusted.
    pub(crate) fn read_sentence(&self, sentence: &str, meaning: Option<&Vector>) -> Reading {
        let meaning = meaning.filter(|_| self.is_calibrated() && !is_foreign(sentence));
        self.fitted().classifier.read(sentence, meaning)
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub fn read<T>(&self, query: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.store.read(query)
    }

    /// As [`Engine::write_as`], for aelf's own capture and upkeep.
    pub fn write<T>(&self, cause: &str, edit: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        self.write_as(Actor::Upkeep, cause, edit)
    }

    /// Applies `edit` whole or not at all. When this returns, recall sees the result.
    pub fn write_as<T>(
        &self,
        actor: Actor,
        cause: &str,
        edit: impl FnOnce(&mut Change) -> Result<T>,
    ) -> Result<T> {
        let (result, touched) = self.store.write(cause, self.now(), |change| {
            change.actor = actor;
            let result = edit(change)?;
            self.link_worded(change)?;
            Ok(result)
        })?;
        self.rankings.outdate(&touched.guided);
        self.index_cache.follow(&touched)?;
        Ok(result)
    }

    /// For work that writes thousands of memories.
    pub fn in_bulk<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.in_bulk(work)
    }

    /// Frees the indexes of scopes that are not in use, and tells whether there were any.
    pub fn evict_idle(&self) -> bool {
        let evicted = self.index_cache.evict();
        self.rankings.evict(&evicted);
        !evicted.is_empty()
    }

    /// How many scopes have their index in memory.
    pub fn indexes_loaded(&self) -> usize {
        self.index_cache.count()
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.store.bytes()
    }
}
