//! One command or call, in the form in which it is compared with a later try.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pattern;
use crate::shell::{Command, Word};
use crate::text::{clip, hex_hash};

const MAX_ARGUMENTS: usize = 40;
/// A longer argument is known by its hash, so that its text is not kept.
const ARGUMENT_BYTES: usize = 160;
pub const LONG: char = '…';

pattern!(
    VERBOSITY = r"^(?:-[xsvq]+|--verbos[a-z]+(?:=[0-9])?|--quiet|--tb=[a-z]+|--nocapture|--)$"
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    /// The launchers and the program as written, or the tool.
    pub launch: Vec<String>,
    /// The program and its subcommands.
    pub name: String,
    /// Variables and all else, as the program gets them. A tool's are `name=value`.
    pub arguments: Vec<String>,
    /// Those of them that the shell could have changed.
    pub unquoted: Vec<String>,
    pub folder: String,
    pub summary: String,
    pub is_command: bool,
    pub is_as_root: bool,
}

impl Attempt {
    pub fn of_command(command: &Command) -> Self {
        let mut subcommands = command.subcommands().into_iter().peekable();
        let is_own = |word: &&Word| subcommands.next_if_eq(&word.text.as_str()).is_none();
        let words = command.arguments().iter().filter(is_own);
        let words: Vec<&Word> = words.filter(|word| !VERBOSITY.is_match(&word.text)).collect();
        let all = command.variables.iter().chain(words.iter().map(|word| &word.text));
        let unquoted = words.iter().filter(|word| word.text == word.written);
        Self {
            launch: command.launch().into_iter().map(bounded).collect(),
            name: command.name(),
            arguments: all.take(MAX_ARGUMENTS).map(|text| bounded(text)).collect(),
            unquoted: unquoted.take(MAX_ARGUMENTS).map(|word| bounded(&word.text)).collect(),
            folder: command.folder.clone(),
            summary: command.summary(),
            is_command: true,
            is_as_root: command.is_as_root(),
        }
    }

    pub fn of_service(tool: &str, arguments: &BTreeMap<String, String>) -> Self {
        let shown: String =
            arguments.iter().map(|(name, value)| format!(" {name}={value:?}")).collect();
        Self {
            arguments: arguments.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            ..Self::of_tool(tool, shown.trim_start())
        }
    }

    pub fn of_tool(tool: &str, object: &str) -> Self {
        Self {
            launch: vec![tool.to_owned()],
            name: tool.to_owned(),
            summary: clip(format!("{tool} {object}").trim_end(), 200),
            ..Self::default()
        }
    }

    pub fn subcommands(&self) -> impl Iterator<Item = &str> {
        self.name.split(' ').skip(1)
    }

    /// How it is called, without arguments: `uv run alembic upgrade`.
    pub fn title(&self) -> String {
        self.launch
            .iter()
            .map(String::as_str)
            .chain(self.subcommands())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn bounded(text: &str) -> String {
    match text.len() > ARGUMENT_BYTES {
        true => format!("{LONG}{}", &hex_hash(&[text])[..8]),
        false => text.to_owned(),
    }
}
