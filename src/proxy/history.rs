//! Puts each block back where it was, as a client resends its conversation without them. A provider
//! takes changed history for a new prompt, and may refuse the model's replayed thinking.

use aelf_hookd::ops::Added;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::formats::{Format, Said};

#[derive(Deserialize)]
struct Part<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
}

/// Where the closing quote of the last text among `parts` is.
fn end_of_last_text(parts: &[u8]) -> Option<usize> {
    let text = serde_json::from_slice::<Vec<Part>>(parts)
        .ok()?
        .into_iter()
        .rev()
        .find_map(|part| part.text)?
        .get();
    Some(text.as_ptr().addr() - parts.as_ptr().addr() + text.len() - 1)
}

/// A block goes last in its message: after any cache mark, so that what is cached stays so. It keeps
/// its first form, though clients change a message's when they move that mark on.
pub fn with_blocks<'a>(
    body: &[u8],
    format: Format,
    blocks: impl Iterator<Item = (&'a Said, &'a Added)>,
) -> Vec<u8> {
    let sort = if format == Format::Responses { "input_text" } else { "text" };
    let mut insertions = Vec::new();
    for (Said { content, .. }, Added { block, is_part }) in
        blocks.filter(|(_, added)| !added.block.is_empty())
    {
        let (part, appended) =
            (json!({"type": sort, "text": block}), json!(format!("\n\n{block}")).to_string());
        let appended = appended[1..appended.len() - 1].to_owned();
        match (body[content.start], is_part) {
            (b'"', false) => insertions.push((content.end - 1, appended)),
            (b'"', true) => insertions.extend([
                (content.start, format!(r#"[{{"type":"{sort}","text":"#)),
                (content.end, format!("}},{part}]")),
            ]),
            (_, true) => insertions.push((content.end - 1, format!(",{part}"))),
            (_, false) => insertions.extend(
                end_of_last_text(&body[content.clone()]).map(|end| (content.start + end, appended)),
            ),
        }
    }
    let (mut changed, mut copied) = (Vec::with_capacity(body.len()), 0);
    for (at, text) in insertions {
        changed.extend([&body[copied..at], text.as_bytes()].concat());
        copied = at;
    }
    changed.extend(&body[copied..]);
    changed
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::super::formats::Call;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_block_changes_nothing_but_its_own_message(said in "x\\PC{0,20}", block in "\\PC{1,20}", in_parts: bool, is_part: bool, pretty: bool) {
            let content = if in_parts { json!([{"type": "text", "text": said}]) } else { json!(said) };
            let mut request = json!({"a": 1.5, "messages": [{"role": "user", "content": "x"}, {"role": "user", "content": content}, {"role": "tool", "content": "y"}]});
            let body = if pretty { format!("{request:#}") } else { request.to_string() };
            let call = Call::read(body.as_bytes()).unwrap();
            prop_assert_eq!(&call.said[1].text, &said);
            let added = Added { block: block.clone(), is_part };
            let spliced: Value = serde_json::from_slice(&with_blocks(body.as_bytes(), Format::Messages, [(&call.said[1], &added)].into_iter()))?;
            request["messages"][1]["content"] = match (is_part, in_parts) {
                (true, _) => json!([{"type": "text", "text": said}, {"type": "text", "text": block}]),
                (false, true) => json!([{"type": "text", "text": format!("{said}\n\n{block}")}]),
                (false, false) => json!(format!("{said}\n\n{block}")),
            };
            prop_assert_eq!(spliced, request);
        }
    }
}
