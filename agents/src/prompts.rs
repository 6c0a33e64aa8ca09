//! Not everything that arrives as a prompt was typed by a person.

use std::borrow::Cow;

use aelf_memory::capture::own_words::without_elements;
use aelf_memory::capture::{Activity, ActivityKind, Message};
use aelf_memory::kinds::heard::Way;
use aelf_memory::redact::has_private_part;
use aelf_memory::text::head;
use jiff::Timestamp;

/// What a prompt really is.
pub enum Prompt<'a> {
    /// A note of the client's, which asks for nothing.
    FromClient,
    /// The agent's own plan, sent back to it.
    Plan(&'a str),
    /// One of aelf's slash commands.
    Own,
    /// Any other slash command.
    Command,
    Plain,
}

impl Prompt<'_> {
    pub(crate) fn typed(text: &str) -> Self {
        // `/review`, but not `/etc/hosts is managed by Puppet`.
        let command = text.split_whitespace().next().and_then(|first| first.strip_prefix('/'));
        match command.filter(|name| !name.contains('/')) {
            Some(name) if name.starts_with("aelf:") => Self::Own,
            Some(_) => Self::Command,
            None => Self::Plain,
        }
    }
}

/// A prompt without what an editor or a host program has put around it.
pub fn without_boilerplate(text: &str) -> Cow<'_, str> {
    without_elements(text, |name| name.starts_with("ide_") || name.starts_with("system"))
}

/// The same whether the prompt comes from a hook or from the transcript.
pub(crate) fn id_of(prompt: &Message, turn: &str) -> String {
    format!("prompt/{turn}/{}", head(prompt.text.trim(), 1000))
}

/// The start of a private turn, if `prompt` begins one.
pub(crate) fn privacy(prompt: &Message, at: Timestamp) -> Option<Activity> {
    has_private_part(&prompt.text).then_some(Activity { id: None, at, what: ActivityKind::Private })
}

/// Those of a prompt that was typed.
pub(crate) fn activities(prompt: Message, turn: &str, at: Timestamp) -> Vec<Activity> {
    let (id, privacy) = (Some(id_of(&prompt, turn)), privacy(&prompt, at));
    let what = match Prompt::typed(&prompt.text) {
        Prompt::Own => ActivityKind::OwnCommand,
        Prompt::Command => ActivityKind::Message(Message { way: Way::Command, ..prompt }),
        _ => ActivityKind::Message(prompt),
    };
    privacy.into_iter().chain([Activity { id, at, what }]).collect()
}
