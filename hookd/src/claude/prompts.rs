//! Not everything that arrives as a prompt was typed by a person.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use aelf_memory::Source;
use aelf_memory::capture::own_words::without_elements;
use aelf_memory::capture::{Activity, Message, Outcome, What};
use aelf_memory::kinds::heard::Way;
use aelf_memory::kinds::turn::Speaker;
use aelf_memory::pitfalls::shows_failure;
use aelf_memory::redact::has_private_part;
use aelf_memory::text::head;
use jiff::Timestamp;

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

/// What a prompt really is.
pub enum Prompt<'a> {
    FromClient,
    /// The agent's own plan, sent back to it.
    Plan(&'a str),
    /// One of aelf's slash commands.
    Own,
    /// Any other slash command.
    Command,
    Plain,
}

impl<'a> Prompt<'a> {
    pub fn of(text: &'a str) -> Self {
        let text = text.trim_start();
        // `/review`, but not `/etc/hosts is managed by Puppet`.
        let command = text.split_whitespace().next().and_then(|first| first.strip_prefix('/'));
        if CLIENT_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
            Self::FromClient
        } else if let Some(plan) = text.strip_prefix(PLAN_OPENING) {
            Self::Plan(plan.split(PLAN_CLOSING).next().unwrap_or(plan).trim())
        } else {
            match command.filter(|name| !name.contains('/')) {
                Some(name) if name.starts_with("aelf:") => Self::Own,
                Some(_) => Self::Command,
                None => Self::Plain,
            }
        }
    }
}

/// A prompt without what an editor or a host program has put around it.
pub fn without_boilerplate(text: &str) -> Cow<'_, str> {
    without_elements(text, |name| name.starts_with("ide_") || name.starts_with("system"))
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
    let id = format!("prompt/{turn}/{}", head(prompt.text.trim(), 1000));
    let activity = |id, what| Activity { id: Some(id), at, what };
    let is_private = has_private_part(&prompt.text);
    let mut activities = match Prompt::of(&prompt.text) {
        Prompt::FromClient if prompt.text.starts_with("[Request interrupted") => {
            vec![activity(format!("interrupt/{turn}/{at}"), What::Interrupted)]
        }
        Prompt::FromClient => background_ending(&prompt.text, at).into_iter().collect(),
        Prompt::Plan(plan) => {
            let title =
                plan.lines().next().unwrap_or_default().trim_start_matches('#').trim().to_owned();
            let said = Activity { id: None, at, what: What::Said(Speaker::Plan, plan.to_owned()) };
            let continued = PLANNED_IN.captures(&prompt.text).map(|found| Activity {
                id: None,
                at,
                what: What::Continues(found[1].to_owned()),
            });
            let message = Message { text: title, source: Source::Agent, ..prompt };
            continued.into_iter().chain([activity(id, What::Message(message)), said]).collect()
        }
        Prompt::Own => vec![activity(id, What::OwnCommand)],
        Prompt::Command => {
            vec![activity(id, What::Message(Message { way: Way::Command, ..prompt }))]
        }
        Prompt::Plain => vec![activity(id, What::Message(prompt))],
    };
    activities.splice(..0, is_private.then_some(Activity { id: None, at, what: What::Private }));
    activities
}

fn background_ending(notification: &str, at: Timestamp) -> Option<Activity> {
    // A result is anyone's text, and may hold tags like those before it.
    let header = notification.split("<result>").next().unwrap_or(notification);
    if let Some((task, report)) = field(header, "task-id").zip(field(notification, "result")) {
        let id = format!("report/{task}/{}", head(report, 200));
        return Some(Activity { id: Some(id), at, what: What::Reported(report.to_owned()) });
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
        .and_then(end_of)
        .filter(|output| !output.trim().is_empty())
        .unwrap_or_else(|| summary.to_owned());
    let outcome = match field("status")? {
        "failed" => Outcome::Failed(output),
        "completed" if shows_failure("run | tail", &output, false) => Outcome::Failed(output),
        "completed" => Outcome::Passed(output),
        _ => return None,
    };
    let what = What::BackgroundEnded {
        call: field("tool-use-id").unwrap_or_default().to_owned(),
        summary: summary.to_owned(),
        outcome,
    };
    Some(Activity { id: Some(format!("task/{task}")), at, what })
}

fn end_of(path: &Path) -> Option<String> {
    let size = path.metadata().ok().filter(|file| file.is_file())?.len();
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(size.saturating_sub(OUTPUT_BYTES))).ok()?;
    file.take(OUTPUT_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // A line that was cut could hold the unrecognisable half of a secret.
    Some(if size > OUTPUT_BYTES { text.split_once('\n')?.1.to_owned() } else { text.into_owned() })
}
