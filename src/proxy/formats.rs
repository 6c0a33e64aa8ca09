//! The providers' requests and replies, read only as far as memory needs. A request is changed by
//! splicing, so that every other byte reaches the provider as it was sent.

use std::ops::Range;

use aelf_memory::pattern;
use aelf_memory::text::{head, hex_hash};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Recall reads no more of a message than its two ends.
const END_BYTES: usize = 16_000;
const MAX_REPLY_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    ChatCompletions,
    Responses,
    Messages,
}

impl Format {
    pub fn of(provider: &str, route: &str) -> Option<Self> {
        match (provider, route.trim_end_matches('/').rsplit('/').collect::<Vec<_>>().as_slice()) {
            ("openai", ["completions", "chat", ..]) => Some(Self::ChatCompletions),
            ("openai", ["responses", ..]) => Some(Self::Responses),
            ("anthropic", ["messages", ..]) => Some(Self::Messages),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow, alias = "input")]
    messages: &'a RawValue,
    #[serde(default)]
    user: Value,
    #[serde(default)]
    safety_identifier: Value,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    previous_response_id: Value,
    #[serde(default)]
    conversation: Value,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Part {
    #[serde(rename = "type")]
    sort: String,
    text: Option<String>,
}

pub struct Call {
    /// The user's messages, oldest first. One that holds only tool results or images is none.
    pub said: Vec<Said>,
    /// Whose call the program says that it is.
    pub end_user: Option<String>,
    /// The response or the conversation that the provider goes on from.
    pub continues: Option<String>,
    pub conversation: Option<String>,
}

pub struct Said {
    pub text: String,
    /// Where its content is in the body.
    pub content: Range<usize>,
    /// Stands for it and the user's messages before it.
    pub mark: String,
    /// `None` until the model has replied.
    pub answer: Option<Answer>,
}

/// What a reply is known by when it is sent back.
#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub call: Option<String>,
    /// The provider's name for the response.
    pub id: Option<String>,
}

impl Said {
    /// The same words can open many conversations, so the answer tells which block they had.
    pub fn marks_with(&self, answer: &Answer) -> Vec<String> {
        let text = Some(head(answer.text.trim(), 200)).filter(|text| !text.is_empty());
        let answers = || answer.call.as_deref().into_iter().chain(text);
        // By itself too, for a client that has dropped the messages before it.
        [&self.mark, &self.text]
            .into_iter()
            .flat_map(|said| answers().map(move |answer| hex_hash(&[said, answer])))
            .collect()
    }
}

pattern!(CALL_ID = r#""((?:toolu|call)_[A-Za-z0-9_-]+)"\s*[,}]"#);

fn call_in(json: &str) -> Option<String> {
    CALL_ID.captures(json).map(|found| found[1].to_owned())
}

fn text_of(content: &RawValue) -> Option<String> {
    let text = serde_json::from_str::<String>(content.get()).ok().or_else(|| {
        let parts: Vec<Part> = serde_json::from_str(content.get()).ok()?;
        Some(
            parts
                .into_iter()
                .filter(|part| part.sort.ends_with("text"))
                .filter_map(|part| part.text)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    })?;
    if text.len() <= 2 * END_BYTES {
        return Some(text).filter(|text| !text.trim().is_empty());
    }
    // Before it is cut, as half a secret is not recognised, nor a private part without its tag.
    let mark =
        if aelf_memory::redact::has_private_part(&text) { "<private></private>" } else { "" };
    let text = aelf_memory::redact::redact(&text);
    let start = head(&text, END_BYTES);
    Some(format!("{start}\n{mark}{}", aelf_memory::text::tail(&text[start.len()..], END_BYTES)))
}

impl Call {
    pub fn read(body: &[u8]) -> Option<Self> {
        let Body {
            messages,
            user,
            safety_identifier,
            metadata,
            previous_response_id,
            conversation,
        } = serde_json::from_slice(body).ok()?;
        let mut said: Vec<Said> = Vec::new();
        let add = |said: &mut Vec<Said>, content: &RawValue| {
            let start = content.get().as_ptr().addr() - body.as_ptr().addr();
            if let Some(text) = text_of(content) {
                let mark = hex_hash(&[said.last().map_or("", |last| &last.mark), &text]);
                said.push(Said {
                    text,
                    content: start..start + content.get().len(),
                    mark,
                    answer: None,
                });
            }
        };
        if messages.get().starts_with('"') {
            add(&mut said, messages);
        }
        for item in serde_json::from_str::<Vec<&RawValue>>(messages.get()).unwrap_or_default() {
            let Ok(Message { role, content }) = serde_json::from_str(item.get()) else { continue };
            match (role.as_deref(), content, said.last_mut()) {
                (Some("user"), Some(content), _) => add(&mut said, content),
                (Some("assistant") | None, _, Some(last)) => {
                    let answer = last.answer.get_or_insert_default();
                    answer.call = answer.call.take().or_else(|| call_in(item.get()));
                    if answer.text.is_empty() {
                        answer.text = content.and_then(text_of).unwrap_or_default();
                    }
                }
                _ => {}
            }
        }
        let name = |value: &Value| match value {
            Value::Number(number) => Some(number.to_string()),
            _ => value.as_str().filter(|name| !name.trim().is_empty()).map(String::from),
        };
        let conversation = name(&conversation).or(name(&conversation["id"]));
        let mut names: Vec<String> = [&user, &safety_identifier, &metadata["user_id"]]
            .into_iter()
            .filter_map(name)
            .collect();
        names.dedup();
        Some(Self {
            said,
            end_user: (!names.is_empty()).then(|| names.join("/")),
            continues: name(&previous_response_id).or(conversation.clone()),
            conversation,
        })
    }
}

/// Gathers a reply's text from its bytes as they pass.
pub struct Reply {
    is_stream: bool,
    unread: Vec<u8>,
    answer: Answer,
    is_complete: bool,
}

impl Reply {
    pub fn new(is_stream: bool) -> Self {
        Self { is_stream, unread: Vec::new(), answer: Answer::default(), is_complete: false }
    }

    /// Tells whether a stream's last event has come.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.unread.len() + self.answer.text.len() < MAX_REPLY_BYTES {
                self.unread.extend(piece);
            }
            if self.is_stream && piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unread);
                line.strip_prefix(b"data:").inspect(|data| self.on_event(data.trim_ascii()));
            }
        }
        self.is_complete
    }

    fn on_event(&mut self, data: &[u8]) {
        let event: Value = serde_json::from_slice(data).unwrap_or_default();
        let choice = Some(&event["choices"][0])
            .filter(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
            .unwrap_or(&Value::Null);
        let delta = match event["type"].as_str() {
            Some("response.output_text.delta") => &event["delta"],
            Some("content_block_delta") => &event["delta"]["text"],
            _ => &choice["delta"]["content"],
        };
        self.answer.text += delta.as_str().unwrap_or_default();
        self.answer.call =
            self.answer.call.take().or_else(|| call_in(&String::from_utf8_lossy(data)));
        self.answer.id =
            self.answer.id.take().or(event["response"]["id"].as_str().map(String::from));
        self.is_complete |= data == b"[DONE]"
            || matches!(
                event["type"].as_str(),
                Some("message_stop" | "response.completed" | "response.incomplete")
            );
    }

    /// `None` for one that broke off, or that is no reply at all.
    pub fn finish(self) -> Option<Answer> {
        if self.is_stream {
            return self.is_complete.then_some(self.answer);
        }
        let reply: Value = serde_json::from_slice(&self.unread).ok()?;
        let messages = reply["output"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|item| item["type"] == "message");
        let parts = messages
            .chain([&reply])
            .filter_map(|message| message["content"].as_array())
            .flatten()
            .map(|part| &part["text"]);
        Some(Answer {
            text: parts
                .chain([&reply["choices"][0]["message"]["content"]])
                .filter_map(Value::as_str)
                .collect(),
            call: call_in(&String::from_utf8_lossy(&self.unread)),
            id: reply["id"].as_str().map(String::from),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_stream_reads_the_same_however_it_is_cut(words in prop::collection::vec("\\PC{0,6}", 0..5), size in 1..40usize) {
            let events = words.iter().map(|word| format!("data: {}\r\n\r\n", json!({"choices": [{"delta": {"content": word}}]})));
            let (stream, mut reply) = (events.collect::<String>() + "data: [DONE]\n\n", Reply::new(true));
            stream.as_bytes().chunks(size).for_each(|chunk| _ = reply.push(chunk));
            prop_assert_eq!(reply.finish().map(|answer| answer.text), Some(words.concat()));
        }
    }
}
