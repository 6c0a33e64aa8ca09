//! How and where a statement or a remark was picked up in a conversation.

use serde::{Deserialize, Serialize};

use crate::named_enum::named_enum;
use crate::record::{Id, Memory, is_default};

const MAX_CONVERSATIONS: usize = 30;

named_enum! {
    #[derive(Default)]
    Way, "way of saying" {
        #[default]
        Prompt = "prompt",
        /// The arguments of a slash command.
        Command = "command",
        /// The prompt after the user stopped the agent.
        Interruption = "interruption",
        /// The reason for refusing a call or a plan.
        Refusal = "refusal",
        /// A typed answer to a question of the agent's.
        Answer = "answer",
        /// One of the answers that the agent offered, which are its words.
        Choice = "choice",
    }
}

impl Way {
    pub fn is_answer(self) -> bool {
        matches!(self, Self::Answer | Self::Choice)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heard {
    #[serde(skip_serializing_if = "is_default")]
    pub way: Way,
    /// The user asked to have it remembered.
    #[serde(skip_serializing_if = "is_default")]
    pub asked: bool,
    /// It was picked up by a version that took any likely sentence for a rule.
    #[serde(skip_serializing_if = "is_default")]
    pub unchecked: bool,
    /// The question that it answered, or the call that it refused.
    #[serde(skip_serializing_if = "is_default")]
    pub context: Option<String>,
    /// How many other sentences its message had.
    #[serde(skip_serializing_if = "is_default")]
    pub company: u32,
    /// The one branch that it holds on.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The project's subfolder that it was said in.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: Option<String>,
    /// Hashes of the latest conversations that it was said in.
    #[serde(skip_serializing_if = "is_default")]
    pub conversations: Vec<u32>,
    /// The agent's wording of it.
    #[serde(skip_serializing_if = "is_default")]
    pub summary: Option<Id>,
}

impl Heard {
    /// It, after the same words came `again`. Said in two places, it is tied to neither.
    pub(crate) fn repeated(mut self, again: Self) -> Self {
        self.conversations.retain(|known| !again.conversations.contains(known));
        self.conversations.extend(again.conversations);
        self.conversations.drain(..self.conversations.len().saturating_sub(MAX_CONVERSATIONS));
        Self {
            asked: self.asked || again.asked,
            unchecked: self.unchecked && again.unchecked,
            company: self.company.min(again.company),
            branch: self.branch.filter(|branch| Some(branch) == again.branch.as_ref()),
            folder: self.folder.filter(|folder| Some(folder) == again.folder.as_ref()),
            ..self
        }
    }
}

impl Memory {
    fn branch(&self) -> Option<&str> {
        self.heard.as_ref()?.branch.as_deref()
    }

    fn folder(&self) -> Option<&str> {
        self.heard.as_ref()?.folder.as_deref()
    }

    /// Whether both can hold, each in its own place. One said in a subfolder and one said above
    /// it may be about the same thing, if the later one `corrects`.
    pub(crate) fn is_placed_apart(&self, other: &Self, corrects: bool) -> bool {
        let [mine, theirs] =
            [self, other].map(|one| std::path::Path::new(one.folder().unwrap_or_default()));
        let are_nested = mine.starts_with(theirs) || theirs.starts_with(mine);
        self.branch() != other.branch() || mine != theirs && !(are_nested && corrects)
    }

    /// Where it holds or was said, to go after its text.
    pub(crate) fn place(&self) -> String {
        match (self.branch(), self.folder()) {
            (Some(branch), _) => format!(" (on the branch {branch})"),
            (_, Some(folder)) => format!(" (said in {folder}/)"),
            _ => String::new(),
        }
    }
}
