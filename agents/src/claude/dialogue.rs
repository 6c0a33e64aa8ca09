//! Words that come as a tool's result: the user's refusals and answers, plans and reports.

use std::collections::BTreeMap;

use aelf_memory::Source;
use aelf_memory::capture::{ActivityKind, Message};
use aelf_memory::kinds::heard::Way;
use aelf_memory::kinds::turn::Speaker;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::calls::text_of;

const REFUSED: &str = "The user doesn't want to proceed with this tool use.";
/// What the client sends as the reason when the user wants to talk instead of answering.
const WANTS_TO_TALK: &str = "The user wants to clarify these questions.";
/// Where the client's own text goes on after the user's.
const CLIENT_NOTES: [&str; 2] = ["\n\nNote: The user's next message", "\n\n<system-reminder>"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    options: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
}

/// The reason that the user typed, if `result` is a refusal with one.
pub fn refusal_reason(result: &str) -> Option<&str> {
    let (_, said) = result.strip_prefix(REFUSED)?.split_once("the user said:\n")?;
    let end = CLIENT_NOTES.iter().filter_map(|note| said.find(note)).min();
    Some(&said[..end.unwrap_or(said.len())]).filter(|said| !said.starts_with(WANTS_TO_TALK))
}

pub fn refusal(reason: &str, refused: String, source: Source) -> ActivityKind {
    let message = Message::prompt(reason.to_owned(), source);
    ActivityKind::Message(Message { way: Way::Refusal, context: Some(refused), ..message })
}

pub fn choices(questions: Vec<Question>) -> Vec<String> {
    questions.into_iter().flat_map(|one| one.options).map(|choice| choice.label).collect()
}

pub fn answers(choices: &[String], response: &RawValue, source: Source) -> Vec<ActivityKind> {
    #[derive(Deserialize)]
    struct Response {
        answers: BTreeMap<String, String>,
    }
    let answers = serde_json::from_str(response.get()).map(|Response { answers }| answers);
    let message = |(question, answer): (String, String)| {
        let is_choice = choices
            .iter()
            .any(|choice| answer == *choice || answer.starts_with(&format!("{choice}, ")));
        let message = Message::prompt(answer.replace(" (Recommended)", ""), source);
        ActivityKind::Message(Message {
            way: if is_choice { Way::Choice } else { Way::Answer },
            context: Some(question),
            ..message
        })
    };
    answers.unwrap_or_default().into_iter().map(message).collect()
}

/// A plan that the user has approved. Newer clients have it in the response alone.
pub fn plan(proposed: Option<String>, response: &RawValue) -> Option<ActivityKind> {
    let response: Value = serde_json::from_str(response.get()).unwrap_or_default();
    let plan = response["plan"].as_str().map(String::from).or(proposed)?;
    Some(ActivityKind::Said(Speaker::Plan, plan))
}

/// `None` if the subagent has only been started.
pub fn report(response: &RawValue) -> Option<ActivityKind> {
    #[derive(Deserialize)]
    struct Response<'a> {
        #[serde(borrow)]
        content: &'a RawValue,
    }
    let content =
        serde_json::from_str(response.get()).ok().filter(|_| response.get().starts_with('{'));
    let text = text_of(content.map_or(response, |Response { content }| content));
    let report = text.split("\nagentId: ").next().unwrap_or_default();
    let is_receipt = report.is_empty()
        || ["Async agent launched", "Spawned "].iter().any(|start| report.starts_with(start));
    (!is_receipt).then(|| ActivityKind::Said(Speaker::Subagent, report.to_owned()))
}
