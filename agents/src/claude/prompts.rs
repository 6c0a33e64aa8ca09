//! The prompts that Claude Code sends by itself: notifications, interruptions and approved plans.

use std::path::Path;

use aelf_memory::Source;
use aelf_memory::capture::{Activity, ActivityKind, Message, Outcome};
use aelf_memory::kinds::turn::Speaker;
use aelf_memory::pitfalls::shows_failure;
use aelf_memory::text::head;
use jiff::Timestamp;

use crate::prompts::{self, Prompt};
use crate::transcript::end_of;

const OUTPUT_BYTES: u64 = 16_000;
/// Notes of the client's, which ask for nothing.
const CLIENT_OPENINGS: [&str; 7] = [
    "<task-notification>",
    "<command-name>",
    "<local-command-",
    "<bash-",
    "[Request interrupted",
    "Tool loaded.",
    "This session is being continued from a previous conversation",
];
const PLAN_OPENING: &str = "Implement the following plan:";
const PLAN_CLOSING: &str = "If you need specific details from before exiting plan mode";

aelf_memory::pattern!(PLANNED_IN = r"read the full transcript at:[^\n]*\n?.*/([^/\s]+)\.jsonl");

pub fn sort_of(text: &str) -> Prompt<'_> {
    let text = text.trim_start();
    if CLIENT_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
        Prompt::FromClient
    } else if let Some(plan) = text.strip_prefix(PLAN_OPENING) {
        Prompt::Plan(plan.split(PLAN_CLOSING).next().unwrap_or(plan).trim())
    } else {
        Prompt::typed(text)
    }
}

/// A transcript has a slash command in tags, where a hook gets it as it was typed.
pub fn as_typed(text: String) -> String {
    match field(&text, "command-name").filter(|_| text.starts_with("<command-message>")) {
        Some(name) => {
            format!("{name} {}", field(&text, "command-args").unwrap_or_default()).trim().to_owned()
        }
        None => text,
    }
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    rest.rsplit_once(&format!("</{name}>")).map(|(value, _)| value)
}

/// `turn` is the prompt's id, or the conversation's if it has none.
pub fn activities(prompt: Message, turn: &str, at: Timestamp) -> Vec<Activity> {
    let id = prompts::id_of(&prompt, turn);
    let activity = |id, what| Activity { id: Some(id), at, what };
    let privacy = prompts::privacy(&prompt, at);
    let activities = match sort_of(&prompt.text) {
        Prompt::FromClient if prompt.text.starts_with("[Request interrupted") => {
            vec![activity(format!("interrupt/{turn}/{at}"), ActivityKind::Interrupted)]
        }
        Prompt::FromClient => background_ending(&prompt.text, at).into_iter().collect(),
        Prompt::Plan(plan) => {
            let title =
                plan.lines().next().unwrap_or_default().trim_start_matches('#').trim().to_owned();
            let said =
                Activity { id: None, at, what: ActivityKind::Said(Speaker::Plan, plan.to_owned()) };
            let continued = PLANNED_IN.captures(&prompt.text).map(|found| Activity {
                id: None,
                at,
                what: ActivityKind::Continues(found[1].to_owned()),
            });
            let message = Message { text: title, source: Source::Agent, ..prompt };
            continued
                .into_iter()
                .chain([activity(id, ActivityKind::Message(message)), said])
                .collect()
        }
        _ => return prompts::activities(prompt, turn, at),
    };
    privacy.into_iter().chain(activities).collect()
}

fn background_ending(notification: &str, at: Timestamp) -> Option<Activity> {
    // A result is anyone's text, and may hold tags like those before it.
    let header = notification.split("<result>").next().unwrap_or(notification);
    if let Some((task, report)) = field(header, "task-id").zip(field(notification, "result")) {
        let id = format!("report/{task}/{}", head(report, 200));
        return Some(Activity {
            id: Some(id),
            at,
            what: ActivityKind::Reported(report.to_owned()),
        });
    }
    let field = |name| field(header, name);
    let (task, summary) = (
        field("task-id")?,
        field("summary").filter(|text| text.starts_with("Background command"))?,
    );
    // The path comes in a prompt, so nothing but the task's own output is opened.
    let file = field("output-file")
        .map(Path::new)
        .filter(|path| path.ends_with(format!("tasks/{task}.output")));
    let output = file
        .and_then(|file| end_of(file, OUTPUT_BYTES))
        .filter(|output| !output.trim().is_empty())
        .unwrap_or_else(|| summary.to_owned());
    let outcome = match field("status")? {
        "failed" => Outcome::Failed(output),
        "completed" if shows_failure("run | tail", &output, false) => Outcome::Failed(output),
        "completed" => Outcome::Passed(output),
        _ => return None,
    };
    let what = ActivityKind::BackgroundEnded {
        call: field("tool-use-id").unwrap_or_default().to_owned(),
        summary: summary.to_owned(),
        outcome,
    };
    Some(Activity { id: Some(format!("task/{task}")), at, what })
}
