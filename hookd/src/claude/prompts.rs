//! Not everything that arrives as a prompt was typed by a person.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use aelf_memory::Source;
use aelf_memory::capture::{Activity, Outcome, What, shows_failure};
use aelf_memory::text::head;
use jiff::Timestamp;

use crate::config::Config;

const OUTPUT_BYTES: u64 = 16_000;
const CLIENT_OPENINGS: [&str; 7] = [
    "<task-notification>",
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "[Request interrupted",
];

pub fn is_from_client(prompt: &str) -> bool {
    CLIENT_OPENINGS.iter().any(|opening| prompt.trim_start().starts_with(opening))
}

/// Whose words the prompts of a client are, by its `CLAUDE_CODE_ENTRYPOINT`.
pub fn speaker(entrypoint: Option<&str>, config: &Config) -> Source {
    let is_unattended = entrypoint
        .is_some_and(|name| name.starts_with("sdk") || name == "mcp" || name.contains("action"));
    if is_unattended && !config.trust_unattended { Source::Unattended } else { Source::User }
}

/// `turn` is the prompt's id, or the conversation's if it has none.
pub fn activity(prompt: String, turn: &str, source: Source, at: Timestamp) -> Option<Activity> {
    if is_from_client(&prompt) {
        return background_ending(&prompt, at);
    }
    let id = format!("prompt/{turn}/{}", head(prompt.trim(), 1000));
    Some(Activity { id: Some(id), at, what: What::Prompt { text: prompt, source } })
}

fn background_ending(notification: &str, at: Timestamp) -> Option<Activity> {
    let field = |name: &str| {
        notification
            .split_once(&format!("<{name}>"))?
            .1
            .split_once(&format!("</{name}>"))
            .map(|(value, _)| value)
    };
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
