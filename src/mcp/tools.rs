//! Which operations are tools. Their descriptions and parameters are the operations' own.

use aelf_hookd::ops::CATALOGUE;
use anyhow::Result;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// Adds a memory, in the project and persona of the conversation unless it says otherwise.
    Stores,
    Changes,
    /// Retires or replaces something.
    Destroys,
}
use Effect::{Changes, Destroys, Reads, Stores};

pub const DAILY: &str = "daily";

pub const GROUPS: [(&str, &[(&str, Effect)]); 12] = [
    (
        DAILY,
        &[
            ("search", Reads),
            ("get", Reads),
            ("add", Stores),
            ("update", Destroys),
            ("forget", Destroys),
            ("feedback", Changes),
            ("lesson add", Stores),
            ("lock", Changes),
            ("locked", Reads),
            ("demote", Destroys),
            ("onboard", Changes),
            ("stats", Reads),
            ("health", Reads),
            ("profile show", Reads),
        ],
    ),
    (
        "memories",
        &[
            ("list", Reads),
            ("why", Reads),
            ("guidance", Reads),
            ("context", Reads),
            ("history", Reads),
            ("undelete", Changes),
            ("undo", Destroys),
            ("next", Reads),
            ("conflicts", Reads),
            ("merge", Destroys),
            ("supersede", Destroys),
            ("keep-both", Changes),
            ("snapshot", Stores),
            ("clear", Destroys),
        ],
    ),
    (
        "lessons",
        &[("lesson review", Reads), ("lesson apply", Changes), ("lesson dismiss", Destroys)],
    ),
    (
        "personas",
        &[
            ("persona create", Changes),
            ("persona list", Reads),
            ("persona show", Reads),
            ("persona switch", Changes),
            ("persona delete", Destroys),
            ("persona restore", Changes),
            ("project describe", Changes),
            ("project show", Reads),
            ("project map", Changes),
            ("project unmap", Changes),
            ("projects", Reads),
        ],
    ),
    (
        "skills",
        &[
            ("skill sync", Changes),
            ("skill index", Changes),
            ("skill list", Reads),
            ("skill search", Reads),
            ("skill show", Reads),
            ("skill used", Stores),
            ("skill usage", Reads),
        ],
    ),
    (
        "evolution",
        &[
            ("evolution log", Stores),
            ("evolve", Changes),
            ("evolution stats", Reads),
            ("evolution rules", Reads),
            ("evolution history", Reads),
        ],
    ),
    (
        "tools",
        &[
            ("tool note", Stores),
            ("tool show", Reads),
            ("tool list", Reads),
            ("tool recipe", Stores),
            ("tool outcome", Changes),
            ("tool gap", Stores),
            ("tool gaps", Reads),
            ("tool error", Stores),
            ("tool errors", Reads),
            ("tool resolve", Changes),
            ("server add", Changes),
            ("server show", Reads),
            ("server list", Reads),
        ],
    ),
    (
        "profile",
        &[
            ("profile set", Changes),
            ("profile get", Reads),
            ("profile list", Reads),
            ("profile unset", Destroys),
            ("profile analyse", Changes),
            ("profile analyses", Reads),
            ("relationships", Reads),
            ("identity", Changes),
        ],
    ),
    (
        "beliefs",
        &[
            ("believe", Stores),
            ("beliefs", Reads),
            ("predict", Stores),
            ("predictions", Reads),
            ("resolve", Changes),
            ("calibration", Reads),
        ],
    ),
    (
        "graph",
        &[
            ("graph add", Stores),
            ("graph rel", Stores),
            ("graph fact", Stores),
            ("graph get", Reads),
            ("graph list", Reads),
            ("graph spread", Reads),
            ("graph export", Reads),
            ("narrative", Reads),
        ],
    ),
    (
        "runs",
        &[
            ("run start", Stores),
            ("run step", Changes),
            ("run complete", Changes),
            ("run fail", Changes),
            ("run cancel", Changes),
            ("run list", Reads),
            ("run show", Reads),
        ],
    ),
    ("upkeep", &[("dream", Changes), ("reindex", Changes), ("backup", Changes), ("config", Reads)]),
];

/// Left out: where a tool works is the server's to say, and the rest is seldom worth its tokens.
fn is_withheld(path: &str, effect: Effect, parameter: &str) -> bool {
    match (path, parameter) {
        (_, "project" | "persona" | "namespace") => true,
        (_, "global" | "shared") => effect != Stores,
        ("add" | "update", "priority" | "untag" | "metadata") => {
            path == "update" || parameter == "priority"
        }
        ("update", "expires" | "entities" | "kind")
        | ("search", "semantic")
        | ("health", "deep")
        | ("onboard", "wait") => true,
        ("clear", "purge") | ("skill sync", _) => true,
        _ => false,
    }
}

pub struct Offered {
    pub group: &'static str,
    pub path: &'static str,
    pub effect: Effect,
    pub tool: Tool,
}

pub fn tool_name(path: &str) -> String {
    format!("aelf_{}", path.replace([' ', '-'], "_"))
}

/// The daily tools, and those of `groups`.
pub fn offered(groups: &[String]) -> Result<Vec<Offered>> {
    let is_wanted = |group: &str| {
        group == DAILY || groups.iter().any(|wanted| wanted == "all" || wanted == group)
    };
    let wanted = GROUPS.into_iter().filter(|(group, _)| is_wanted(group));
    wanted
        .flat_map(|(group, tools)| {
            tools.iter().map(move |&(path, effect)| {
                Ok(Offered { group, path, effect, tool: tool(path, effect)? })
            })
        })
        .collect()
}

fn tool(path: &str, effect: Effect) -> Result<Tool> {
    let (about, mut parameters) = CATALOGUE.describe(path)?;
    parameters.retain(|parameter| !is_withheld(path, effect, &parameter.name));
    let required: Vec<&String> =
        parameters.iter().filter(|one| one.is_required).map(|one| &one.name).collect();
    let properties: Map<String, Value> =
        parameters.iter().map(|one| (one.name.clone(), one.schema.clone())).collect();
    let mut schema = Map::from_iter([
        ("type".to_owned(), json!("object")),
        ("properties".to_owned(), properties.into()),
    ]);
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
    let hints = ToolAnnotations::new().read_only(effect == Reads).destructive(effect == Destroys);
    Ok(Tool::new(tool_name(path), about, schema).with_annotations(hints))
}
