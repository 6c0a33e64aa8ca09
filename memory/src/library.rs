//! The engine for other Rust programs.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use crate::Engine;
use crate::embed::{ModelFiles, ModelState, Urgency};
use crate::policy::Actor;
use crate::recall::Search;
use crate::record::{Id, Kind, Memory, Scope, Source};
use crate::remember::Occasion;

const CONTEXT_TOKENS: usize = 600;

/// A store of memories in a folder. Every call names a namespace, and sees no other.
///
/// ```
/// # fn main() -> anyhow::Result<()> {
/// # let folder = tempfile::tempdir()?;
/// let memories = aelf_memory::Memories::open(folder.path())?;
/// let stored = memories.add("alice", "Alice prefers dark mode in every editor.")?;
///
/// assert_eq!(memories.search("alice", "dark mode", 5)?[0].id, stored.id);
/// assert!(memories.search("bob", "dark mode", 5)?.is_empty());
/// assert!(memories.context("alice", "Does Alice prefer dark mode?")?.contains("every editor"));
///
/// memories.feedback("alice", stored.id, true)?;
/// assert_eq!(memories.clear("alice")?, 1);
/// # Ok(())
/// # }
/// ```
pub struct Memories {
    engine: Engine,
    /// Held for life, as a sidecar holds it.
    _lock: File,
}

impl Memories {
    /// Opens or creates the store in `folder`, which may be an `AELF_HOME` whose sidecar is not
    /// running. Recall is by keyword until [`Memories::with_model`].
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        use std::os::unix::fs::DirBuilderExt;
        let folder = folder.as_ref();
        let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let lock = created.and_then(|()| {
            File::options().create(true).append(true).open(folder.join("sidecar.lock"))
        });
        let lock = lock.with_context(|| format!("cannot use {}", folder.display()))?;
        lock.try_lock().map_err(|_| {
            anyhow!(
                "a sidecar or another program has {} open; use another folder, or `aelf daemon \
                 stop`",
                folder.display()
            )
        })?;
        let off = ModelState::Off("no model was given".to_owned());
        Ok(Self {
            engine: Engine::open(&folder.join("memory.db"), off, Box::new(Timestamp::now))?,
            _lock: lock,
        })
    }

    /// Adds recall by meaning, and embeds what has no vector yet.
    pub fn with_model(self, files: &ModelFiles) -> Result<Self> {
        self.engine.load_model(files);
        if let ModelState::Off(reason) = self.engine.model_state(crate::LOAD_TIMEOUT) {
            return Err(anyhow!(reason));
        }
        while self.engine.embed_backlog()? {}
        Ok(self)
    }

    /// Stores a text, with its secrets redacted. The same text again counts up on the one memory.
    pub fn add(&self, namespace: &str, text: &str) -> Result<Memory> {
        let memory = Memory::new(
            scope(namespace)?,
            Kind::Factual,
            Source::Agent,
            text.trim(),
            self.engine.now(),
        );
        let stored = self.engine.write_as(Actor::Agent, "added by a program", |change| {
            self.engine.state(change, memory, Occasion::Requested, &[])
        })?;
        self.engine.embed(std::slice::from_ref(&stored.memory), Urgency::Query)?;
        Ok(stored.memory)
    }

    /// Best first. The results are ranked and not gated.
    pub fn search(&self, namespace: &str, query: &str, limit: usize) -> Result<Vec<Memory>> {
        let ranking =
            self.engine.search(Search::new(query, &[scope(namespace)?], limit.min(1000)))?;
        Ok(ranking.hits.into_iter().map(|hit| hit.memory).collect())
    }

    /// A block of what bears on `prompt`, to put before a model. Mostly it is empty.
    pub fn context(&self, namespace: &str, prompt: &str) -> Result<String> {
        Ok(self
            .engine
            .context_for(&[scope(namespace)?], prompt, &[], "", CONTEXT_TOKENS)?
            .0
            .unwrap_or_default())
    }

    /// Says whether a memory helped, and gives its confidence after that.
    pub fn feedback(&self, namespace: &str, id: Id, helped: bool) -> Result<f64> {
        let reach = [scope(namespace)?];
        // The program passes on the verdict of its own user.
        self.engine.write_as(Actor::User, "rated by a program", |change| {
            let id = change.find(&reach, &id.to_string())?.id;
            Ok(change.apply_verdict(id, helped)?.after.mean())
        })
    }

    /// Forgets all but the locks of a namespace, and tells how many memories that was.
    pub fn clear(&self, namespace: &str) -> Result<usize> {
        let scope = scope(namespace)?;
        Ok(self
            .engine
            .write_as(Actor::Agent, "cleared by a program", |change| change.clear(&[scope]))?
            .len())
    }
}

fn scope(namespace: &str) -> Result<Scope> {
    Ok(Scope { namespace: Scope::namespace_named(namespace)?, ..Scope::default() })
}
