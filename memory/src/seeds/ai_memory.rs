//! ai-memory: a folder with one database for each persona, and a shared one.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::database::{Database, Row};
use super::{Belongs, Foreign};
use crate::confidence::Confidence;
use crate::kinds::interaction::Interaction;
use crate::kinds::lesson::{Lesson, Review};
use crate::kinds::persona::Persona;
use crate::kinds::profile::{Field, Origin};
use crate::kinds::skill::Usage;
use crate::kinds::tool::{Gap, Manual, Recipe, Server, reported_error};
use crate::record::{Details, Kind, Memory, Scope, Source, Status};
use crate::text::decode;

pub fn read_folder(folder: &Path, work: &Path, now: Timestamp) -> Result<Foreign> {
    let mut foreign = Foreign::new("ai-memory");
    let mut files: Vec<_> = folder
        .read_dir()?
        .map(|entry| entry.map(|entry| entry.path().join("memory.db")))
        .collect::<Result<_, _>>()?;
    files.sort();
    // A deleted persona's folder starts with a dot.
    for file in files.iter().filter(|file| file.is_file() && !persona_folder(file).starts_with('.'))
    {
        let read = Database::copy_of(file, work, now).and_then(|db| read(&db));
        foreign.items.extend(read.with_context(|| file.display().to_string())?.items);
    }
    for name in registry(folder)?.iter().filter_map(|persona| persona["name"].as_str()) {
        add_persona(&mut foreign, folder, name, now)?;
    }
    Ok(foreign)
}

fn persona_folder(file: &Path) -> String {
    file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

fn registry(folder: &Path) -> Result<Vec<Value>> {
    let read = || {
        anyhow::Ok(serde_json::from_str::<Value>(&decode(&std::fs::read(
            folder.join("personas.json"),
        )?)?)?)
    };
    Ok(read().context("personas.json")?["personas"].as_array().cloned().unwrap_or_default())
}

fn add_persona(foreign: &mut Foreign, folder: &Path, name: &str, now: Timestamp) -> Result<()> {
    let Some(own) =
        Persona::scope_name(name).filter(|own| foreign.items.iter().all(|item| item.name != *own))
    else {
        return Ok(());
    };
    let mut fields = registry(folder)?
        .into_iter()
        .find(|one| one["name"] == name)
        .unwrap_or(serde_json::json!({}));
    let at = fields["created_at"]
        .as_str()
        .and_then(|at| at.parse().ok())
        .unwrap_or(Timestamp::UNIX_EPOCH);
    fields
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null() && value != ""));
    let persona = Persona { name: own.clone(), ..serde_json::from_value(fields)? };
    foreign.add(
        own,
        Memory { at, ..Memory::composed(Scope::default(), Source::Import, persona, now) },
        Belongs::Everywhere,
    );
    Ok(())
}

pub fn read(db: &Database) -> Result<Foreign> {
    let mut foreign = Foreign::new("ai-memory");
    // Only in its own folder does a file's place say whose it is.
    let (name, root) = (
        persona_folder(&db.path),
        db.path.ancestors().nth(2).filter(|root| root.join("personas.json").exists()),
    );
    root.map(|root| add_persona(&mut foreign, root, &name, db.now)).transpose()?;
    let persona = root.and(Persona::scope_name(&name));
    type Convert = fn(&Row) -> Result<Memory>;
    let tables: [(_, Convert); 9] = [
        ("memories", lesson),
        ("skill_usage", usage),
        ("interaction_outcomes", interaction),
        ("tool_knowledge", manual),
        ("tool_recipes", recipe),
        ("tool_gaps", gap),
        ("tool_errors", error),
        ("mcp_servers", server),
        ("user_profiles", profile_field),
    ];
    for (table, convert) in tables {
        for row in db.rows(table)? {
            let mut memory = convert(&row).with_context(|| row.name())?;
            let is_common = matches!(memory.kind, Kind::Profile | Kind::Server);
            memory.scope.persona =
                persona.clone().filter(|_| !is_common && row.text("scope") != "shared");
            foreign.add(
                format!("{name} {}", row.name()),
                memory,
                if is_common { Belongs::Everywhere } else { Belongs::Here },
            );
        }
    }
    Ok(foreign)
}

fn lesson(row: &Row) -> Result<Memory> {
    let review = row.text("impact").parse().unwrap_or(Review::UnderReview);
    let text = Lesson::memory(
        Scope::default(),
        Source::Import,
        row.text("experience"),
        row.text("lesson"),
        row.created(),
    )
    .text;
    let status = if review == Review::Dismissed { Status::Deleted } else { Status::Live };
    let mut memory = Memory {
        status,
        details: Some(Lesson { review }.into()),
        ..row.memory(Kind::Lesson, &text)
    };
    memory.add_tags(row.commas("tags"));
    Ok(memory)
}

fn usage(row: &Row) -> Result<Memory> {
    let [skill, context] = ["skill", "context"].map(|column| row.text(column).to_owned());
    Ok(row.composed(Usage {
        skill,
        context,
        with_skills: row.commas("with_skills"),
        outcome: row.get("outcome"),
    }))
}

fn interaction(row: &Row) -> Result<Memory> {
    let (summary, score) =
        (row.text("summary").to_owned(), row.count("outcome_score").clamp(1, 5) as u8);
    Ok(row.composed(Interaction {
        summary,
        score,
        tone: row.get("tone_used"),
        skills: row.commas("skills_used"),
    }))
}

fn manual(row: &Row) -> Result<Memory> {
    let [what_works, what_fails, params, examples] =
        ["what_works", "what_fails", "params", "examples"].map(|column| row.get(column));
    let [tool, how_to_use] = ["tool_name", "how_to_use"].map(|column| row.text(column).to_owned());
    Ok(row.composed(Manual { tool, how_to_use, what_works, what_fails, params, examples }))
}

fn recipe(row: &Row) -> Result<Memory> {
    let [tool, name, steps, use_case] =
        ["tool_name", "recipe_name", "steps", "use_case"].map(|column| row.text(column).to_owned());
    let (worked, failed) = (row.count("success_count"), row.count("fail_count"));
    let memory = row.composed(Recipe { tool, name, steps, use_case, worked, failed });
    Ok(Memory {
        confidence: memory.confidence.updated(worked.into()).updated(-f64::from(failed)),
        ..memory
    })
}

fn gap(row: &Row) -> Result<Memory> {
    let [need, context] = ["need", "context"].map(|column| row.text(column).to_owned());
    Ok(row.composed(Gap {
        need,
        context,
        suggested: row.get("suggested"),
        resolved: row.count("resolved") > 0,
    }))
}

fn error(row: &Row) -> Result<Memory> {
    let notes = [("While", &row.get("context")), ("With", &row.get("input_args"))];
    let mut error = reported_error(
        Scope::default(),
        Source::Import,
        row.text("tool_name"),
        row.text("error_msg"),
        &notes,
        row.now,
    );
    if let Some(Details::Error(details)) = &mut error.details {
        details.resolved = row.count("resolved") > 0;
    }
    Ok(Memory { at: row.created(), ..error })
}

fn server(row: &Row) -> Result<Memory> {
    let [description, source, creator, repo_url] =
        ["description", "source", "creator", "repo_url"].map(|column| row.get(column));
    let abilities = ["report", "screenshot", "ocr", "chain"]
        .into_iter()
        .filter(|one| row.count(&format!("has_{one}")) > 0);
    let (name, tool_count) =
        (row.text("name").to_owned(), row.number("tool_count").map(|count| count as u32));
    Ok(row.composed(Server {
        name,
        description,
        source,
        creator,
        repo_url,
        tool_count,
        abilities: abilities.map(String::from).collect(),
    }))
}

fn profile_field(row: &Row) -> Result<Memory> {
    let field = Field::new(
        row.text("field"),
        row.text("value"),
        row.text("source").parse().unwrap_or(Origin::Conversation),
    )?;
    Ok(Memory {
        confidence: Confidence::stated(row.number("confidence").unwrap_or(0.5)),
        ..row.composed(field)
    })
}
