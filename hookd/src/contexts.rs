//! What each agent's context window already holds, so that nothing is injected twice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use aelf_memory::recall::Seen;
use aelf_memory::{Engine, Scope};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub const FOLDER: &str = "context";
/// More are read back from the store when they return.
const MAX_HELD: usize = 200;
const MAX_FILES: usize = 6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Context {
    pub seen: Seen,
    /// When it was last compacted.
    pub since: Option<Timestamp>,
    /// A briefing was due and has not been printed.
    pub owed_briefing: bool,
    #[serde(skip)]
    pub previous_prompt: Option<String>,
    /// The names of the files last read or edited.
    #[serde(skip)]
    pub files: Vec<String>,
    #[serde(skip)]
    pub scope: Option<Scope>,
}

impl Context {
    pub fn touch_file(&mut self, path: &str) {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.files.retain(|known| known != name);
        self.files.insert(0, name.to_owned());
        self.files.truncate(MAX_FILES);
    }
}

pub type Shared = Arc<Mutex<Context>>;

#[derive(Default)]
pub struct Contexts(Mutex<HashMap<String, (Instant, Shared)>>);

pub fn key(conversation: &str, agent: Option<&str>) -> String {
    format!("{FOLDER}/{conversation}/{}", agent.unwrap_or_default())
}

impl Contexts {
    /// The context under `key`, and whether this sidecar had not met it yet.
    pub fn get(&self, key: &str, engine: &Engine) -> (Shared, bool) {
        let mut held = self.0.lock();
        if let Some((used, context)) = held.get_mut(key) {
            *used = Instant::now();
            return (context.clone(), false);
        }
        if held.len() >= MAX_HELD
            && let Some(oldest) = held.values().map(|(used, _)| *used).min()
        {
            held.retain(|_, (used, _)| *used > oldest);
        }
        // At worst, a record that cannot be read means that something is injected again.
        let stored = engine.read(|store| store.setting(key)).ok().flatten();
        let context = Shared::new(Mutex::new(stored.unwrap_or_default()));
        held.insert(key.to_owned(), (Instant::now(), context.clone()));
        (context, true)
    }

    /// The scope that a conversation's hooks last came from.
    pub fn scope_of(&self, conversation: &str) -> Option<Scope> {
        let context = self.0.lock().get(&key(conversation, None))?.1.clone();
        context.lock().scope.clone()
    }
}
