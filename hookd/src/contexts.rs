//! What each agent's context window already holds, so that nothing is injected twice.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use aelf_memory::recall::Seen;
use aelf_memory::{Engine, Id, Source};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub const FOLDER: &str = "context";
/// More are read back from the store when they return.
const MAX_HELD: usize = 200;
const MAX_FILES: usize = 6;
const MAX_CALLS_RUN: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Context {
    pub seen: Seen,
    /// When it was last compacted.
    pub since: Option<Timestamp>,
    /// A briefing was due and has not been printed.
    pub owed_briefing: bool,
    #[serde(default)]
    pub namespace: Option<String>,
    /// Each persona that has been active, and since when. The transcript is learned by this.
    #[serde(default)]
    pub personas: Vec<(Timestamp, Option<String>)>,
    /// The slash command of aelf's that the current prompt is, and whose words it is.
    #[serde(skip)]
    pub typed: Option<(String, Source)>,
    /// The process id of its Claude Code.
    #[serde(skip)]
    pub client: Option<String>,
    /// The latest calls that were run, and so were not refused whatever their result says.
    #[serde(skip)]
    pub calls_run: VecDeque<String>,
    #[serde(skip)]
    pub previous_prompt: Option<String>,
    /// The names of the files last read or edited.
    #[serde(skip)]
    pub files: Vec<String>,
    /// The project that its hooks last came from.
    #[serde(skip)]
    pub project: Option<Id>,
}

impl Context {
    pub fn note_run(&mut self, call: Option<String>) {
        self.calls_run.push_front(call.unwrap_or_default());
        self.calls_run.truncate(MAX_CALLS_RUN);
    }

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
    pub fn get(&self, key: &str, engine: &Engine) -> Shared {
        let mut held = self.0.lock();
        if let Some((used, context)) = held.get_mut(key) {
            *used = Instant::now();
            return context.clone();
        }
        if held.len() >= MAX_HELD
            && let Some(oldest) = held.values().map(|(used, _)| *used).min()
        {
            held.retain(|_, (used, _)| *used > oldest);
        }
        let context = Shared::new(Mutex::new(stored(key, engine)));
        held.insert(key.to_owned(), (Instant::now(), context.clone()));
        context
    }

    /// As [`Contexts::get`], for a conversation that may be long over.
    pub fn peek(&self, key: &str, engine: &Engine) -> Context {
        let held = self.0.lock().get(key).map(|(_, context)| context.clone());
        held.map_or_else(|| stored(key, engine), |context| context.lock().clone())
    }

    /// The conversation that a Claude Code process is in now. Its MCP server outlives a `/clear`.
    pub fn conversation_of(&self, client: &str) -> Option<String> {
        let held = self.0.lock();
        let its = held
            .iter()
            .filter(|(_, (_, context))| context.lock().client.as_deref() == Some(client));
        let (key, _) = its.max_by_key(|(_, (used, _))| *used)?;
        Some(key.strip_prefix(FOLDER)?.trim_matches('/').to_owned())
    }
}

/// At worst, a record that cannot be read means that something is injected again.
fn stored(key: &str, engine: &Engine) -> Context {
    engine.read(|store| store.setting(key)).ok().flatten().unwrap_or_default()
}
