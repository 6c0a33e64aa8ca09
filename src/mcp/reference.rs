//! Writes docs/mcp-reference.md.

use std::fmt::Write;

use anyhow::Result;

use super::pages::{PROMPTS, RESOURCES, TEMPLATES};
use super::tools::{self, Effect, Offered};

pub fn reference() -> Result<String> {
    let mut page = "# MCP reference\n\nWritten by `aelf reference --mcp`. Each tool is the [command](reference.md) of the same name. \
                    A `?` marks an optional parameter.\n".to_owned();
    for tools in tools::offered(&["all".to_owned()])?.chunk_by(|one, next| one.group == next.group)
    {
        writeln!(
            page,
            "\n## Tools: `{}`\n\n| Tool | Parameters | Hint | What it does |\n|---|---|---|---|",
            tools[0].group
        )?;
        for Offered { tool, effect, .. } in tools {
            let is_required = |name: &String| {
                tool.input_schema
                    .get("required")
                    .and_then(|all| all.as_array())
                    .is_some_and(|all| all.contains(&name.as_str().into()))
            };
            let mut names: Vec<_> = tool.input_schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys())
                .collect();
            names.sort_by_key(|name| !is_required(name));
            let names: Vec<_> = names
                .into_iter()
                .map(|name| format!("{name}{}", if is_required(name) { "" } else { "?" }))
                .collect();
            let hint = match effect {
                Effect::Reads => "read-only",
                Effect::Destroys => "destructive",
                Effect::Stores | Effect::Changes => "",
            };
            writeln!(
                page,
                "| `{}` | {} | {hint} | {} |",
                tool.name,
                names.join(", "),
                tool.description.as_deref().unwrap_or_default()
            )?;
        }
    }
    page += "\n## Resources\n\n| Address | Content |\n|---|---|\n";
    for (uri, about) in RESOURCES
        .map(|(uri, about, _)| (uri, about))
        .into_iter()
        .chain(TEMPLATES.map(|(uri, about, _)| (uri, about)))
    {
        writeln!(page, "| `{uri}` | {about} |")?;
    }
    page += "\n## Prompts\n\n| Name | Purpose |\n|---|---|\n";
    PROMPTS.iter().try_for_each(|(name, about, ..)| writeln!(page, "| `{name}` | {about} |"))?;
    Ok(page)
}
