//! Resources and prompts. Each is the output of some operations, and a prompt has words before that.

use percent_encoding::percent_decode_str;

/// The address, what it is, and its command lines.
pub const RESOURCES: [(&str, &str, &[&str]); 15] = [
    ("memory://memories", "The latest memories", &["list --limit 100"]),
    ("memory://skills", "The indexed skills", &["skill list"]),
    ("memory://summary", "Counts of everything", &["stats"]),
    (
        "memory://all",
        "Counts, the latest memories and the skills",
        &["stats", "list --limit 100", "skill list"],
    ),
    ("skills://catalog", "Each skill with its description", &["skill list"]),
    ("skills://usage", "How skills were used, and which go together", &["skill usage"]),
    ("context://project", "What this project is, and the skills for it", &["project show"]),
    (
        "context://startup",
        "The persona, the briefing and the lessons to review",
        &["persona show", "briefing", "lesson review --limit 10"],
    ),
    ("persona://active", "The active persona", &["persona show"]),
    ("persona://all", "All personas", &["persona list"]),
    ("evolution://stats", "Scores by tone and skill", &["evolution stats"]),
    ("evolution://rules", "The rules inferred from the scores", &["evolution rules"]),
    ("user://profile", "The user in brief", &["profile show"]),
    ("project://active", "This project and its persona", &["projects"]),
    ("backup://status", "The backups", &["backup --list"]),
];

/// The template, what it is, and the command that takes its parts.
pub const TEMPLATES: [(&str, &str, &str); 3] = [
    ("memory://file/{name}", "The memory with this id", "get"),
    ("skills://file/{name}/{filename}", "A file in a skill's folder", "skill show"),
    ("skills://{name}", "A skill's SKILL.md", "skill show"),
];

/// The name, what it is for, its words, and its command lines.
pub const PROMPTS: [(&str, &str, &str, &[&str]); 7] = [
    (
        "memory",
        "Start with what awaits review, and the skills for this project",
        "Here is what the memory holds for this project. Bear the lessons in mind, and tell me which of them look right and which do not.",
        &["lesson review --limit 10", "project show"],
    ),
    (
        "reflect",
        "Keep what this conversation taught",
        "Look back over this conversation. For each surprise that will matter again, store what happened and what to do next time with \
         aelf_lesson_add. Rate each recalled memory that helped or misled with aelf_feedback. Store nothing that the code itself shows.",
        &[],
    ),
    (
        "context-inject",
        "Search the memory before each answer",
        "Until I say otherwise, call aelf_search with the gist of my request before you answer it, and say when a memory shaped the answer.",
        &[],
    ),
    (
        "skill-usage-recorder",
        "Record which skills are used",
        "Whenever you finish with a skill, record what it was for, the skills beside it and how it went: aelf_skill_used, or `aelf skill used`.",
        &["skill usage --limit 5"],
    ),
    (
        "persona-startup",
        "Take up the active persona",
        "Work as the persona below. If it is the default one, ask me whether I want one of my own, and make it with aelf_persona_create, or \
         `aelf persona create`.",
        &["persona show", "briefing"],
    ),
    (
        "evolution-loop",
        "Score the work, and learn from the scores",
        "After each finished task, score it honestly from 1 to 5, with the tone and skills used: aelf_evolution_log, or `aelf evolution log`. \
         Every tenth score updates the rules below.",
        &["evolution stats", "evolution rules"],
    ),
    (
        "mcp-error-handling",
        "Deal with a failing MCP tool",
        "When an MCP tool fails, read its manual first: aelf_tool_show, or `aelf tool show`. Note what fails and what works instead with \
         aelf_tool_note. If the fault is the server's, ask me before you report it anywhere.",
        &["tool errors --limit 10"],
    ),
];

pub fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

/// The command lines of the resource at `uri`.
pub fn lines_of(uri: &str) -> Option<Vec<Vec<String>>> {
    if let Some((.., lines)) = RESOURCES.iter().find(|(known, ..)| *known == uri) {
        return Some(lines.iter().map(|line| words(line)).collect());
    }
    TEMPLATES.iter().find_map(|(template, _, command)| {
        let parts = uri
            .strip_prefix(template.split('{').next()?)?
            .splitn(template.matches('{').count(), '/');
        let parts = parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        Some(vec![words(command).into_iter().chain(["--".to_owned()]).chain(parts).collect()])
    })
}
