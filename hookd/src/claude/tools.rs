//! Tool calls and their results, from a hook or a transcript alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use aelf_memory::capture::{Activity, Call, Outcome, Target, Task, What};
use aelf_memory::pitfalls::shows_failure;
use aelf_memory::redact::{Known, redact, redact_json};
use aelf_memory::text::{clip, head, tail};
use aelf_memory::{Source, pattern};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::dialogue::{self, Question};

/// Of a long output or command, this much of each end is read.
const END_BYTES: usize = 8000;

/// Of the output of a command that may have hidden its status, this much of each end is kept.
const GLIMPSE_BYTES: usize = 400;
/// Claude Code shows the model no more of a result than this.
pub const SCREENED_BYTES: usize = 300_000;
/// How aelf's reasons for holding up a call start, so that it does not take them for errors.
pub const OWN_REFUSAL: &str = "aelf stopped this call";

pattern!(
    NOT_RUN = r"^(?:<tool_use_error>)?(?:Error: )?(?:Claude requested permissions|The user (?:doesn't|does not) want|Permission (?:to use|for this)|User rejected",
    r"|This (?:Bash )?command (?:requires approval|contains)|(?:Exit code [0-9]+\s+)?\[Request interrupted|Interrupted|Cancelled|Sibling tool call)",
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
    #[serde(rename = "dangerouslyDisableSandbox")]
    unconfined: Option<Value>,
    #[serde(alias = "notebook_path")]
    file_path: Option<String>,
    /// Left undecoded unless it is short: it can be a whole file.
    #[serde(borrow, alias = "content", alias = "new_source")]
    new_string: Option<&'a RawValue>,
    todos: Vec<Todo>,
    questions: Vec<Question>,
    plan: Option<String>,
    prompt: Option<String>,
    subagent_type: Option<String>,
    model: Option<String>,
    subject: Option<String>,
    #[serde(rename = "taskId")]
    task_id: Option<Value>,
    status: Option<String>,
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
    Todos(Vec<String>),
    Task(Task),
    Questions(Vec<Question>),
    Plan(Option<String>),
    Subagent {
        call: Call,
        kind: Option<String>,
        task: String,
    },
    /// A prompt to be sent later.
    Schedule(String),
    /// A tool that teaches nothing, unless the user refuses it.
    Other(String),
}

impl Request {
    /// `None` if its input cannot be read. Paths are made relative to `root`.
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
        let mut is_unconfined = false;
        let target = match tool {
            "Bash" | "PowerShell" => {
                let Input { command, unconfined, .. } = built_in()?;
                is_unconfined = unconfined.is_some_and(|flag| flag == true || flag == "true");
                Target::Command(command?)
            }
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
                return Some(Self::Todos(open.map(|todo| todo.content).collect()));
            }
            "TaskCreate" | "TaskUpdate" if agent.is_none() => {
                let Input { subject, task_id, status, .. } = built_in()?;
                let is_open = !matches!(status.as_deref(), Some("completed" | "deleted"));
                return Some(Self::Task(Task {
                    id: task_id.as_ref().and_then(id_of),
                    subject,
                    is_open,
                }));
            }
            "AskUserQuestion" => return Some(Self::Questions(built_in()?.questions)),
            "ExitPlanMode" => return Some(Self::Plan(built_in()?.plan)),
            "Agent" | "Task" if agent.is_none() => {
                let Input { subagent_type: kind, model, prompt, .. } = built_in()?;
                let given = [("subagent_type", kind.clone()), ("model", model)].into_iter();
                let arguments =
                    given.filter_map(|(name, value)| Some((name.to_owned(), clip(&value?, 100))));
                let call = Call::new(tool, Target::Service(arguments.collect()));
                let task = head(&prompt.unwrap_or_default(), END_BYTES).to_owned();
                return Some(Self::Subagent { call, kind, task });
            }
            "CronCreate" | "ScheduleWakeup" => return built_in()?.prompt.map(Self::Schedule),
            _ if tool.starts_with("mcp__") => Target::Service(arguments(input)),
            _ => return Some(Self::Other(tool.to_owned())),
        };
        let agent = agent.map(String::from);
        Some(Self::Call(Call { agent, is_unconfined, ..Call::new(tool, target) }))
    }

    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) | Self::Subagent { call, .. } => Some(call),
            _ => None,
        }
    }

    /// As a call of `tool`, whether or not aelf learns from its result.
    pub fn into_call(self, tool: &str) -> Call {
        match self {
            Self::Call(call) | Self::Subagent { call, .. } => call,
            _ => Call::new(tool, Target::Service(BTreeMap::new())),
        }
    }

    /// The user's words, if `result` is a refusal with a reason.
    pub fn refused(&self, result: &str, speaker: Source) -> Option<What> {
        let refused = match self {
            Self::Call(Call { target: Target::Command(command), .. }) => command.clone(),
            Self::Call(Call {
                tool,
                target: Target::Edit { path, .. } | Target::Look(path),
                ..
            }) => format!("{tool} {path}"),
            Self::Call(Call { tool, .. }) | Self::Other(tool) => tool.clone(),
            Self::Plan(plan) => format!(
                "the plan {}",
                plan.as_deref().and_then(|plan| plan.lines().next()).unwrap_or_default()
            ),
            _ => "a step".to_owned(),
        };
        Some(dialogue::refusal(dialogue::refusal_reason(result)?, refused, speaker))
    }

    /// Whether its error is an outside program's text, which could pass for a refusal.
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::Call(Call { target: Target::Service(_), .. }))
    }

    /// `None` if it was interrupted or refused, which is no error.
    pub fn failed(self, error: &str) -> Option<What> {
        let (Self::Call(call) | Self::Subagent { call, .. }) = self else { return None };
        let start = head(error, 400);
        let has_run = !NOT_RUN.is_match(start) && !start.contains(OWN_REFUSAL);
        has_run.then(|| What::Call(shortened(call), Outcome::Failed(both_ends(error).into_owned())))
    }

    /// What a call comes to that the client did not report as failed.
    pub fn returned(self, response: Option<&RawValue>, speaker: Source) -> Vec<What> {
        let what = match self {
            Self::Call(call) => Self::outcome(shortened(call), response),
            Self::Todos(items) => Some(What::Planned(items)),
            Self::Task(task) => {
                let response: Option<Value> =
                    response.and_then(|raw| serde_json::from_str(raw.get()).ok());
                Some(What::Task(Task {
                    id: task.id.or(response.and_then(|made| id_of(&made["task"]["id"]))),
                    ..task
                }))
            }
            Self::Questions(questions) => {
                return response
                    .map(|raw| dialogue::answers(&questions, raw, speaker))
                    .unwrap_or_default();
            }
            Self::Plan(plan) => dialogue::plan(plan, response.unwrap_or(RawValue::NULL)),
            Self::Subagent { call, .. } => {
                let passed = What::Call(call, Outcome::Passed(String::new()));
                return response.and_then(dialogue::report).into_iter().chain([passed]).collect();
            }
            Self::Schedule(prompt) => Some(What::Scheduled(prompt)),
            Self::Other(_) => None,
        };
        what.into_iter().collect()
    }

    fn outcome(call: Call, response: Option<&RawValue>) -> Option<What> {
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
        } else if command.contains("commit") || output.len() <= 2 * GLIMPSE_BYTES {
            Outcome::Passed(output)
        } else {
            Outcome::Passed(format!(
                "{}\n{}",
                head(&output, GLIMPSE_BYTES),
                tail(&output, GLIMPSE_BYTES)
            ))
        };
        Some(What::Call(call, outcome))
    }
}

/// The activities of one call. The first has the call's id.
pub fn activities(
    id: Option<&str>,
    at: Timestamp,
    all: Vec<What>,
) -> impl Iterator<Item = Activity> {
    let id = move |nth| id.map(|id| if nth == 0 { id.to_owned() } else { format!("{id}/{nth}") });
    all.into_iter().enumerate().map(move |(nth, what)| Activity { id: id(nth), at, what })
}

/// The secrets in a call's input or result, which the agent may repeat with nothing to mark them.
pub fn secrets_in<'a>(
    parts: impl Iterator<Item = &'a RawValue>,
    at: Timestamp,
) -> Option<Activity> {
    let mut known = Known::default();
    for part in parts.filter(|part| part.get().len() <= SCREENED_BYTES) {
        known.extend(&Known::of_json(&serde_json::from_str(part.get()).unwrap_or_default()));
    }
    (!known.is_empty()).then_some(Activity { id: None, at, what: What::Secrets(known) })
}

fn id_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or(value.as_u64().map(|number| number.to_string()))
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

fn shortened(mut call: Call) -> Call {
    if let Target::Command(command) = &mut call.target
        && let Cow::Owned(ends) = both_ends(command)
    {
        *command = ends;
    }
    call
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
