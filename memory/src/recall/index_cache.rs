//! Keeps an [`Index`] for each scope in use, in step with the store.
//!
//! Loading and updating are one thing: apply the rows whose `rev` is above the last one seen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::index::{Index, Prepared};
use super::outdated::Outdated;
use super::turn_index::TurnIndex;
use crate::cues::CueIndex;
use crate::guards::GuardIndex;
use crate::record::{Id, Scope, Status};
use crate::store::{IndexRow, Store, Touched};

/// Rows applied under one lock: a fraction of a millisecond, which a prompt may have to wait.
const CHUNK: u32 = 128;
/// A scope with no more rows than this is loaded by the caller, without a thread.
const SMALL: u32 = 512;
const STAND_IN_MATCHES: u32 = 200;
/// An application has a scope for each of its users.
const MAX_OPEN: usize = 200;
const MAX_IDLE: Duration = Duration::from_hours(4);

pub(crate) struct IndexCache {
    store: Arc<Store>,
    /// With when each was last asked for.
    open: Mutex<HashMap<Scope, (Instant, Arc<ScopeIndex>)>>,
}

#[derive(Default)]
pub(crate) struct ScopeIndex {
    pub(super) index: RwLock<Index>,
    pub(super) turns: RwLock<TurnIndex>,
    pub outdated: RwLock<Outdated>,
    pub cues: RwLock<CueIndex>,
    pub guards: RwLock<GuardIndex>,
    /// The last `rev` applied. Held while catching up.
    rev: Mutex<i64>,
    complete: AtomicBool,
    loading: AtomicBool,
}

impl IndexCache {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, open: Mutex::default() }
    }

    /// A scope's index. If it cannot be loaded by `deadline`, a stand-in that holds just the
    /// full-text matches for `words`, so that a prompt never waits for a large scope.
    pub fn get(
        &self,
        scope: &Scope,
        deadline: Instant,
        words: impl Fn() -> Vec<String>,
    ) -> Result<Arc<ScopeIndex>> {
        let scope_index = self.scope_index(scope);
        if scope_index.complete.load(Ordering::Acquire) {
            return Ok(scope_index);
        }
        if !scope_index.loading.swap(true, Ordering::AcqRel)
            && !scope_index.catch_up(&self.store, scope, SMALL)?
        {
            let (scope_index, store, scope) =
                (scope_index.clone(), self.store.clone(), scope.clone());
            thread::spawn(move || {
                if let Err(cause) = scope_index.catch_up(&store, &scope, u32::MAX) {
                    tracing::error!("cannot load an index: {cause:#}");
                }
            });
        }
        while !scope_index.complete.load(Ordering::Acquire) {
            if !scope_index.loading.load(Ordering::Acquire) {
                // The loader failed. Trying again here gives the caller its error.
                scope_index.catch_up(&self.store, scope, u32::MAX)?;
            } else if Instant::now() >= deadline {
                return self.stand_in(scope, &words());
            }
            drop(scope_index.rev.try_lock_until(deadline));
        }
        Ok(scope_index)
    }

    fn scope_index(&self, scope: &Scope) -> Arc<ScopeIndex> {
        let (mut open, now) = (self.open.lock(), Instant::now());
        let (used, scope_index) =
            open.entry(scope.clone()).or_insert_with(|| (now, Arc::default()));
        *used = now;
        scope_index.clone()
    }

    /// Drops those that have been idle for long, and the idlest of too many. Gives their scopes.
    pub fn evict(&self) -> Vec<Scope> {
        let mut open = self.open.lock();
        let mut idle: Vec<Duration> = open.values().map(|(used, _)| used.elapsed()).collect();
        idle.sort();
        let longest = idle.get(MAX_OPEN).map_or(MAX_IDLE, |idle| MAX_IDLE.min(*idle));
        let evicted: Vec<_> = open.extract_if(|_, (used, _)| used.elapsed() >= longest).collect();
        drop(open);
        evicted.into_iter().map(|(scope, _)| scope).collect()
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    fn stand_in(&self, scope: &Scope, words: &[String]) -> Result<Arc<ScopeIndex>> {
        let scope_index = ScopeIndex::default();
        for row in self.store.read(|store| store.matching(scope, words, STAND_IN_MATCHES))? {
            scope_index.index.write().apply(row.into());
        }
        Ok(Arc::new(scope_index))
    }

    /// Brings the open indexes up to a committed change.
    pub fn follow(&self, touched: &Touched) -> Result<()> {
        self.open.lock().retain(|scope, _| !touched.shrunk.contains(scope));
        for scope in &touched.written {
            let Some(scope_index) =
                self.open.lock().get(scope).map(|(_, scope_index)| scope_index.clone())
            else {
                continue;
            };
            let followed = scope_index.catch_up(&self.store, scope, u32::MAX);
            if followed.is_err()
                || scope_index.index.read().is_mostly_holes()
                || scope_index.turns.read().is_mostly_holes()
            {
                self.open.lock().remove(scope);
            }
            followed?;
        }
        Ok(())
    }

    /// Whether an index that is loaded knows this memory to have been called harmful.
    pub fn is_disputed(&self, reach: &[Scope], id: Id) -> bool {
        let open = self.open.lock();
        reach
            .iter()
            .filter_map(|scope| open.get(scope))
            .any(|(_, scope_index)| scope_index.outdated.read().is_disputed(id))
    }

    pub fn clear(&self) {
        self.open.lock().clear();
    }
}

impl ScopeIndex {
    /// Takes a row into all but the index of memories.
    fn follow(&self, IndexRow { seq, changed, memory, vectors, .. }: &IndexRow) {
        self.outdated.write().follow(memory, *changed);
        self.cues.write().follow(memory);
        self.guards.write().follow(memory);
        match memory.turn() {
            Some(_) if memory.status == Status::Live => {
                let cut = self.turns.read().cut(memory);
                self.turns.write().insert(
                    memory,
                    *seq,
                    cut,
                    vectors.as_deref().unwrap_or_default(),
                );
            }
            Some(_) => self.turns.write().remove(memory.id),
            None => {}
        }
    }

    /// Applies at most about `limit` rows, and tells whether that was all of them.
    fn catch_up(&self, store: &Store, scope: &Scope, limit: u32) -> Result<bool> {
        let mut rev = self.rev.lock();
        for _ in 0..limit / CHUNK {
            let rows = store.read(|store| store.written_after(scope, *rev, CHUNK));
            let rows = rows.inspect_err(|_| self.loading.store(false, Ordering::Release))?;
            let is_last = rows.len() < CHUNK as usize;
            *rev = rows.last().map_or(*rev, |row| row.rev);
            rows.iter().for_each(|row| self.follow(row));
            let prepared: Vec<Prepared> = rows.into_iter().map(Prepared::from).collect();
            let mut index = self.index.write();
            prepared.into_iter().for_each(|row| index.apply(row));
            if is_last {
                self.complete.store(true, Ordering::Release);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
