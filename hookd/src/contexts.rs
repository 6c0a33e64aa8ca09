//! What each agent's context window already holds, so that nothing is injected twice.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use aelf_memory::guards::Request;
use aelf_memory::recall::Seen;
use aelf_memory::text::tail;
use aelf_memory::{Engine, Id};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::ops::Slashed;

pub const FOLDER: &str = "context";
/// More are read back from the store when they return.
const MAX_HELD: usize = 200;
const MAX_FILES: usize = 6;
const MAX_CALLS_RUN: usize = 100;
/// How many of the user's messages count as what they have just asked for.
const MAX_REQUESTS: usize = 4;
const REPLY_BYTES: usize = 1000;
const MAX_DELEGATIONS: usize = 20;

/// A task that has been given to a subagent that has yet to start.
#[derive(Clone)]
pub struct Delegation {
    pub call: Option<String>,
    pub role: Option<String>,
    pub task: String,
}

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
    /// Whether a person was at its client when a hook last came.
    #[serde(default)]
    pub is_attended: Option<bool>,
    /// The rules for which a call has been denied.
    #[serde(default)]
    pub denied: BTreeSet<Id>,
    /// What the user has lately typed, oldest first.
    #[serde(skip)]
    pub requests: VecDeque<Request>,
    /// The end of the agent's last reply.
    #[serde(skip)]
    reply: Option<String>,
    #[serde(skip)]
    pub delegations: VecDeque<Delegation>,
    /// It is a subagent's, whose task was not known at its start.
    #[serde(skip)]
    pub owed_task: bool,
    /// The slash command of aelf's that the current prompt is.
    #[serde(skip)]
    pub slash: Option<Arc<Slashed>>,
    /// The process id of its client.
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

    pub fn note_reply(&mut self, reply: &str) {
        self.reply = Some(tail(reply, REPLY_BYTES).to_owned());
    }

    pub fn note_prompt(&mut self, text: &str, at: Timestamp) {
        self.delegations.clear();
        let request = Request::new(text, self.reply.take().as_deref(), at);
        self.note_request(request);
    }

    pub fn note_request(&mut self, request: Request) {
        self.requests.push_back(request);
        self.requests.drain(..self.requests.len().saturating_sub(MAX_REQUESTS));
    }

    pub fn delegate(&mut self, delegation: Delegation) {
        self.delegations.push_back(delegation);
        self.delegations.drain(..self.delegations.len().saturating_sub(MAX_DELEGATIONS));
    }

    /// The task, if just one `may_be_it`.
    pub fn take_task(&mut self, may_be_it: impl Fn(&Delegation) -> bool) -> Option<String> {
        let at = self.delegations.iter().position(&may_be_it)?;
        let is_alone = !self.delegations.iter().skip(at + 1).any(may_be_it);
        is_alone.then(|| self.delegations.remove(at))?.map(|delegation| delegation.task)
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

    /// The conversation that a client's process is in now.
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
