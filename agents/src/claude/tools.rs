//! Claude Code's built-in tools: their arguments and their results.

use std::path::Path;

use aelf_memory::capture::{ActivityKind, Call, Outcome, Target, Task};
use aelf_memory::text::{clip, head};
use aelf_memory::{Source, pattern};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::dialogue::{self, Question};
use crate::calls::{self, END_BYTES, Request, both_ends};
use crate::event::{Ending, FinishedCall, ToolCall};

pattern!(
    NOT_RUN = r"^(?:<tool_use_error>)?(?:Error: )?(?:Claude requested permissions|The user (?:doesn't|does not) want|Permission (?:to use|for this)|User rejected",
    r"|This (?:Bash )?command (?:requires approval|contains)|(?:Exit code [0-9]+\s+)?\[Request interrupted|Interrupted|Cancelled|Sibling tool call)",
    r"|haven't granted it yet|was blocked\. For security|requires? approval",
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

pub fn request(call: &ToolCall, subagent: Option<&str>, root: &Path) -> Option<Request> {
    let (tool, input) = (call.tool.as_str(), call.input.map_or("{}", RawValue::get));
    let built_in = || serde_json::from_str::<Input>(input).ok();
    let with_target = |target| Request::of(tool, target, subagent);
    Some(match tool {
        "Bash" | "PowerShell" => {
            let Input { command, unconfined, .. } = built_in()?;
            Request::Call(Call {
                agent: subagent.map(String::from),
                is_unconfined: unconfined.is_some_and(|flag| flag == true || flag == "true"),
                ..Call::new(tool, Target::Command(command?))
            })
        }
        "Read" => with_target(Target::Look(calls::relative(&built_in()?.file_path?, root))),
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => {
            let Input { file_path, new_string, .. } = built_in()?;
            with_target(calls::edit(&file_path?, calls::short_text(new_string).as_deref(), root))
        }
        "TodoWrite" if subagent.is_none() => {
            let open = built_in()?.todos.into_iter().filter(|todo| todo.status != "completed");
            Request::Todos(open.map(|todo| todo.content).collect())
        }
        "TaskCreate" | "TaskUpdate" if subagent.is_none() => {
            let Input { subject, task_id, status, .. } = built_in()?;
            let is_open = !matches!(status.as_deref(), Some("completed" | "deleted"));
            Request::Task(Task { id: task_id.as_ref().and_then(id_of), subject, is_open })
        }
        "AskUserQuestion" => Request::Questions(dialogue::choices(built_in()?.questions)),
        "ExitPlanMode" => Request::Plan(built_in()?.plan),
        "Agent" | "Task" if subagent.is_none() => {
            let Input { subagent_type: role, model, prompt, .. } = built_in()?;
            let given = [("subagent_type", role.clone()), ("model", model)].into_iter();
            let arguments =
                given.filter_map(|(name, value)| Some((name.to_owned(), clip(&value?, 100))));
            let call = Call::new(tool, Target::Service(arguments.collect()));
            let task = head(&prompt.unwrap_or_default(), END_BYTES).to_owned();
            Request::Subagent { call, role, task }
        }
        "CronCreate" | "ScheduleWakeup" => Request::Schedule(built_in()?.prompt?),
        _ if tool.starts_with("mcp__") => with_target(Target::Service(calls::arguments(input))),
        _ => Request::Other(tool.to_owned()),
    })
}

pub fn outcome(request: Request, call: &FinishedCall, speaker: Source) -> Vec<ActivityKind> {
    match &call.ending {
        Ending::Passed => returned(request, call.response, speaker),
        Ending::Failed(error) => Vec::from_iter(failed(&request, error)),
        Ending::TurnedDown(result) => {
            Vec::from_iter(refused(&request, result, speaker).or_else(|| failed(&request, result)))
        }
        Ending::Unknown => Vec::new(),
    }
}

/// The user's words, if `result` is a refusal with a reason.
pub fn refused(request: &Request, result: &str, speaker: Source) -> Option<ActivityKind> {
    let refused = match request {
        Request::Call(Call { target: Target::Command(command), .. }) => command.clone(),
        Request::Call(Call {
            tool,
            target: Target::Edit { path, .. } | Target::Look(path),
            ..
        }) => format!("{tool} {path}"),
        Request::Call(Call { tool, .. }) | Request::Other(tool) => tool.clone(),
        Request::Plan(plan) => format!(
            "the plan {}",
            plan.as_deref().and_then(|plan| plan.lines().next()).unwrap_or_default()
        ),
        _ => "a step".to_owned(),
    };
    Some(dialogue::refusal(dialogue::refusal_reason(result)?, refused, speaker))
}

/// `None` if it was interrupted or refused, which is no error.
pub fn failed(request: &Request, error: &str) -> Option<ActivityKind> {
    request.failed(error).filter(|_| !NOT_RUN.is_match(head(error, 400)))
}

/// What a call comes to that the client did not report as failed.
pub fn returned(
    request: Request,
    response: Option<&RawValue>,
    speaker: Source,
) -> Vec<ActivityKind> {
    let what = match request {
        Request::Call(call @ Call { target: Target::Command(_), .. }) => ran(call, response),
        Request::Call(call) => calls::passed(call, "", false),
        Request::Todos(items) => Some(ActivityKind::Planned(items)),
        Request::Task(task) => {
            let made: Option<Value> = response.and_then(|raw| serde_json::from_str(raw.get()).ok());
            let id = task.id.or(made.and_then(|made| id_of(&made["task"]["id"])));
            Some(ActivityKind::Task(Task { id, ..task }))
        }
        Request::Questions(choices) => {
            return response
                .map(|raw| dialogue::answers(&choices, raw, speaker))
                .unwrap_or_default();
        }
        Request::Plan(plan) => dialogue::plan(plan, response.unwrap_or(RawValue::NULL)),
        Request::Subagent { call, .. } => {
            let passed = ActivityKind::Call(call, Outcome::Passed(String::new()));
            return response.and_then(dialogue::report).into_iter().chain([passed]).collect();
        }
        Request::Schedule(prompt) => Some(ActivityKind::Scheduled(prompt)),
        Request::Edits(_) | Request::Other(_) => None,
    };
    Vec::from_iter(what)
}

fn ran(command: Call, response: Option<&RawValue>) -> Option<ActivityKind> {
    let response = response.map_or("{}", RawValue::get);
    let as_text = || ShellResponse {
        stdout: serde_json::from_str(response).unwrap_or_default(),
        ..Default::default()
    };
    let response: ShellResponse = serde_json::from_str(response).unwrap_or_else(|_| as_text());
    if response.interrupted || response.exit_meaning.is_some() {
        return None;
    }
    if response.background_task_id.is_some() {
        return Some(ActivityKind::Call(calls::shortened(command), Outcome::StillRunning));
    }
    let output = format!("{}\n{}", both_ends(&response.stdout), both_ends(&response.stderr));
    calls::passed(command, &output, response.hidden_run_failure.is_some())
}

fn id_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or(value.as_u64().map(|number| number.to_string()))
}
