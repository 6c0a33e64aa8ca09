//! Holds the store, its in-memory indexes and the model together, and keeps them in step.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::RwLock;

use crate::embed::{Embedder, ModelState};
use crate::recall::{Shelves, Weights};
use crate::store::{Change, Reader, Store};

/// Tells the time. Tests pass one that they move.
pub type Clock = Box<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Engine {
    pub(crate) store: Arc<Store>,
    pub(crate) shelves: Shelves,
    pub(crate) embedder: Embedder,
    pub(crate) weights: RwLock<Weights>,
    clock: Clock,
}

impl Engine {
    /// Opens or creates a store. Pass [`ModelState::Loading`] if [`Engine::load_model`] will
    /// be called from another thread, so that callers with time to spare wait for it.
    pub fn open(path: &Path, model: ModelState, clock: Clock) -> Result<Self> {
        let store = Arc::new(Store::open(path)?);
        let weights = RwLock::new(store.read(Weights::stored)?);
        let shelves = Shelves::new(store.clone());
        Ok(Self { store, shelves, embedder: Embedder::new(model), weights, clock })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub fn read<T>(&self, query: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.store.read(query)
    }

    /// Applies `edit` whole or not at all. When this returns, recall sees the result.
    pub fn write<T>(&self, cause: &str, edit: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let (result, touched) = self.store.write(cause, self.now(), |change| {
            let result = edit(change)?;
            self.link_worded(change)?;
            Ok(result)
        })?;
        self.shelves.follow(&touched)?;
        Ok(result)
    }

    /// For work that writes thousands of memories.
    pub fn in_bulk<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.in_bulk(work)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.store.bytes()
    }
}
