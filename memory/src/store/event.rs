//! The history: what changed, why, and what it was before.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::{Edge, Id, Memory};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Added,
    Updated,
    Repeated,
    Locked,
    Demoted,
    Feedback,
    Merged,
    Superseded,
    Expired,
    Forgotten,
    Restored,
    Linked,
    Unlinked,
    Undone,
}

impl Action {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Memory(Box<Memory>),
    Edge(Edge),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: Id,
    /// Shared by the events of one transaction.
    pub change: Id,
    pub at: Timestamp,
    /// The memory that changed, or that an edge starts from.
    pub memory: Id,
    pub action: Action,
    pub cause: String,
    /// The teammate who did it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The feedback given. Increments from two machines add up, where totals would not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valence: Option<f64>,
    /// Derived data, such as a counter or a rolling snapshot, has neither state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<State>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<State>,
}
