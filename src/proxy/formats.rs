//! The providers' requests and replies, read only as far as memory needs. A request is changed by
//! splicing, so that every other byte reaches the provider as it was sent.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const MAX_EARLIER: usize = 30;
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

/// A request with a user's message in it.
pub struct Call {
    pub said: String,
    /// The user's messages before it, the latest first.
    pub earlier: Vec<String>,
    /// Where its content's closing quote or bracket is.
    end: usize,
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
    let mark = if aelf_memory::capture::own_words::has_private_part(&text) {
        "<private></private>"
    } else {
        ""
    };
    let text = aelf_memory::redact::redact(&text);
    let start = aelf_memory::text::head(&text, END_BYTES);
    Some(format!("{start}\n{mark}{}", aelf_memory::text::tail(&text[start.len()..], END_BYTES)))
}

impl Call {
    /// A message that holds only tool results or images is not the user's last word.
    pub fn read(body: &[u8]) -> Option<Self> {
        let messages = serde_json::from_slice::<Body>(body).ok()?.messages;
        let contents: Vec<&RawValue> = match serde_json::from_str::<Vec<Message>>(messages.get()) {
            Ok(all) => all
                .into_iter()
                .filter(|one| one.role.as_deref() == Some("user"))
                .filter_map(|one| one.content)
                .collect(),
            Err(_) => Vec::from_iter(messages.get().starts_with('"').then_some(messages)),
        };
        let mut said = contents
            .into_iter()
            .rev()
            .filter_map(|content| Some((content.get(), text_of(content)?)));
        let (content, text) = said.next()?;
        let end = content.as_ptr().addr() - body.as_ptr().addr() + content.len() - 1;
        Some(Self {
            said: text,
            earlier: said.take(MAX_EARLIER).map(|(_, text)| text).collect(),
            end,
        })
    }

    /// The block goes last in that message: after any cache mark, so that what is cached stays so.
    pub fn with_block(&self, body: &[u8], format: Format, block: &str) -> Vec<u8> {
        let added = if body[self.end] == b'"' {
            let quoted = json!(format!("\n\n{block}")).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        } else {
            format!(
                ",{}",
                json!({"type": if format == Format::Responses { "input_text" } else { "text" }, "text": block})
            )
        };
        [&body[..self.end], added.as_bytes(), &body[self.end..]].concat()
    }
}

/// Gathers a reply's text from its bytes as they pass.
pub struct Reply {
    is_stream: bool,
    unread: Vec<u8>,
    text: String,
    is_complete: bool,
}

impl Reply {
    pub fn new(is_stream: bool) -> Self {
        Self { is_stream, unread: Vec::new(), text: String::new(), is_complete: false }
    }

    /// Tells whether a stream's last event has come.
    pub fn push(&mut self, bytes: &[u8]) -> bool {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.unread.len() + self.text.len() < MAX_REPLY_BYTES {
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
        self.text += delta.as_str().unwrap_or_default();
        self.is_complete |= data == b"[DONE]"
            || matches!(
                event["type"].as_str(),
                Some("message_stop" | "response.completed" | "response.incomplete")
            );
    }

    /// `None` for one that broke off, or that is no reply at all.
    pub fn finish(self) -> Option<String> {
        if self.is_stream {
            return self.is_complete.then_some(self.text);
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
        Some(
            parts
                .chain([&reply["choices"][0]["message"]["content"]])
                .filter_map(Value::as_str)
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_block_changes_nothing_but_the_last_user_message(said in "x\\PC{0,20}", block in "\\PC{1,20}", in_parts: bool, pretty: bool) {
            let content = if in_parts { json!([{"type": "text", "text": said}]) } else { json!(said) };
            let mut request = json!({"a": 1.5, "messages": [{"role": "user", "content": "x"}, {"role": "user", "content": content}, {"role": "tool", "content": "y"}]});
            let body = if pretty { format!("{request:#}") } else { request.to_string() };
            let call = Call::read(body.as_bytes()).unwrap();
            prop_assert_eq!(&call.said, &said);
            let spliced: Value = serde_json::from_slice(&call.with_block(body.as_bytes(), Format::Messages, &block))?;
            request["messages"][1]["content"] = if in_parts { json!([{"type": "text", "text": said}, {"type": "text", "text": block}]) } else { json!(format!("{said}\n\n{block}")) };
            prop_assert_eq!(spliced, request);
        }

        #[test]
        fn a_stream_reads_the_same_however_it_is_cut(words in prop::collection::vec("\\PC{0,6}", 0..5), size in 1..40usize) {
            let events = words.iter().map(|word| format!("data: {}\r\n\r\n", json!({"choices": [{"delta": {"content": word}}]})));
            let (stream, mut reply) = (events.collect::<String>() + "data: [DONE]\n\n", Reply::new(true));
            stream.as_bytes().chunks(size).for_each(|chunk| _ = reply.push(chunk));
            prop_assert_eq!(reply.finish(), Some(words.concat()));
        }
    }
}
