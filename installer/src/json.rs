//! Edits of a JSON text that keep all other bytes as they are.

use anyhow::{Context, Result};
use jsonc_parser::cst::CstRootNode;
pub use jsonc_parser::cst::{CstInputValue as Input, CstObject as Object};
use serde_json::Value;

pub(crate) fn split_bom(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 })
}

/// Null if the text is no JSON.
pub fn value(text: &str) -> Value {
    serde_json::from_str(split_bom(text).1).unwrap_or_default()
}

pub fn input(value: &Value) -> Input {
    match value {
        Value::Array(items) => Input::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            Input::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
        Value::String(text) => Input::String(text.clone()),
        Value::Number(number) => Input::Number(number.to_string()),
        Value::Bool(flag) => Input::Bool(*flag),
        Value::Null => Input::Null,
    }
}

pub fn edit(text: &str, change: impl FnOnce(&Object) -> Result<()>) -> Result<String> {
    let (bom, json) = split_bom(text);
    let root = CstRootNode::parse(
        if json.trim().is_empty() { "{}\n" } else { json },
        &Default::default(),
    )?;
    change(&root.object_value().context("it holds no JSON object")?)?;
    let edited = root.to_string();
    // The editor would also write comments and trailing commas, which agents reject.
    serde_json::from_str::<Value>(&edited).context("the edit would not be valid JSON")?;
    Ok(format!("{bom}{edited}"))
}
