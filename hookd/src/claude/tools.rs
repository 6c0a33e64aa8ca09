//! Tool calls and their results, from a hook or a transcript alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use aelf_memory::capture::{Call, Outcome, Target, What, shows_failure};
use aelf_memory::pattern;
use aelf_memory::redact::{redact, redact_json};
use aelf_memory::text::{clip, head, tail};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Of a long output or command, this much of each end is read.
const END_BYTES: usize = 8000;

pattern!(
    NOT_RUN = r"^(?:<tool_use_error>)?(?:Error: )?(?:Claude requested permissions|The user (?:doesn't|does not) want|Permission (?:to use|for this)|User rejected",
    r"|This (?:Bash )?command (?:requires approval|contains)|(?:Exit code [0-9]+\s+)?\[Request interrupted|Interrupted|Cancelled|Sibling tool call|PreToolUse:)",
    r"|haven't granted it yet|was blocked\. For security|requires? approval",
);
pattern!(
    HOLDS_SECRETS =
        r"(?i)(?:^|/)\.(?:env|npmrc|netrc|pypirc|pgpass)|secret|credential|\.(?:pem|key)$"
);

/// The arguments that aelf reads, of any built-in tool.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input<'a> {
    command: Option<String>,
    #[serde(alias = "notebook_path")]
    file_path: Option<String>,
    /// Left undecoded unless it is short: it can be a whole file.
    #[serde(borrow, alias = "content", alias = "new_source")]
    new_string: Option<&'a RawValue>,
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Todo {
    content: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ShellResponse {
    stdout: String,
    stderr: String,
    interrupted: bool,
    background_task_id: Option<String>,
    exit_meaning: Option<String>,
    hidden_run_failure: Option<Value>,
}

/// A call whose result is not known yet.
pub enum Request {
    Call(Call),
    Plan(Vec<String>),
}

impl Request {
    /// `None` for a tool that teaches nothing. Paths are made relative to `root`.
    pub fn read(
        tool: &str,
        input: Option<&RawValue>,
        agent: Option<&str>,
        root: &Path,
    ) -> Option<Self> {
        let input = input.map_or("{}", RawValue::get);
        let built_in = || serde_json::from_str::<Input>(input).ok();
        let relative = |path: String| {
            Path::new(&path)
                .strip_prefix(root)
                .map_or(path.clone(), |inside| inside.to_string_lossy().into_owned())
        };
        let target = match tool {
            "Bash" | "PowerShell" => Target::Command(both_ends(&built_in()?.command?).into_owned()),
            "Read" => Target::Look(relative(built_in()?.file_path?)),
            "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
                let Input { file_path, new_string, .. } = built_in()?;
                let path = relative(file_path?);
                let added = new_string
                    .filter(|raw| raw.get().len() <= END_BYTES && !HOLDS_SECRETS.is_match(&path));
                Target::Edit {
                    added: added
                        .and_then(|raw| serde_json::from_str(raw.get()).ok())
                        .unwrap_or_default(),
                    path,
                }
            }
            "TodoWrite" if agent.is_none() => {
                let open = built_in()?.todos.into_iter().filter(|todo| todo.status != "completed");
                return Some(Self::Plan(open.map(|todo| todo.content).collect()));
            }
            _ if tool.starts_with("mcp__") => Target::Service(arguments(input)),
            _ => return None,
        };
        Some(Self::Call(Call { tool: tool.to_owned(), agent: agent.map(String::from), target }))
    }

    /// `None` if it was interrupted or refused, which is no error.
    pub fn failed(self, error: &str) -> Option<What> {
        let Self::Call(call) = self else { return None };
        (!NOT_RUN.is_match(head(error, 400)))
            .then(|| What::Call(call, Outcome::Failed(both_ends(error).into_owned())))
    }

    /// What a call comes to that the client did not report as failed.
    pub fn returned(self, response: Option<&RawValue>) -> Option<What> {
        let call = match self {
            Self::Plan(items) => return Some(What::Planned(items)),
            Self::Call(call) => call,
        };
        let command = match &call.target {
            Target::Command(command) => command,
            Target::Look(_) => return None,
            Target::Edit { .. } | Target::Service(_) => {
                return Some(What::Call(call, Outcome::Passed(String::new())));
            }
        };
        let response = response.map_or("{}", RawValue::get);
        let as_text = || ShellResponse {
            stdout: serde_json::from_str(response).unwrap_or_default(),
            ..Default::default()
        };
        let response: ShellResponse = serde_json::from_str(response).unwrap_or_else(|_| as_text());
        let output = format!("{}\n{}", both_ends(&response.stdout), both_ends(&response.stderr));
        let outcome = if response.interrupted || response.exit_meaning.is_some() {
            return None;
        } else if response.background_task_id.is_some() {
            Outcome::StillRunning
        } else if shows_failure(command, &output, response.hidden_run_failure.is_some()) {
            Outcome::Failed(output)
        } else {
            Outcome::Passed(if command.contains("commit") { output } else { String::new() })
        };
        Some(What::Call(call, outcome))
    }
}

fn arguments(input: &str) -> BTreeMap<String, String> {
    let mut input: Value = serde_json::from_str(input).unwrap_or_default();
    redact_json(&mut input);
    let shown =
        |value: &Value| clip(&value.as_str().map_or_else(|| value.to_string(), String::from), 100);
    input
        .as_object()
        .into_iter()
        .flatten()
        .take(8)
        .map(|(name, value)| (name.clone(), shown(value)))
        .collect()
}

/// Redacted before it is cut, as half a secret is not recognised.
fn both_ends(text: &str) -> Cow<'_, str> {
    if text.len() <= 2 * END_BYTES {
        return Cow::Borrowed(text);
    }
    let text = redact(text);
    let start = head(&text, END_BYTES);
    Cow::Owned(format!("{start}\n{}", tail(&text[start.len()..], END_BYTES)))
}

/// The text of a result, which is a string or a list of blocks.
pub fn text_of(content: &RawValue) -> String {
    #[derive(Deserialize)]
    struct Block {
        text: Option<String>,
    }
    serde_json::from_str(content.get()).unwrap_or_else(|_| {
        let blocks: Vec<Block> = serde_json::from_str(content.get()).unwrap_or_default();
        blocks.into_iter().filter_map(|block| block.text).collect::<Vec<_>>().join("\n")
    })
}
