//! Notes in Markdown, such as Claude Code's own memory folder.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Belongs, FILE, Foreign};
use crate::pattern;
use crate::record::{Kind, Memory, Scope, Source};
use crate::redact::{REDACTED, redact};
use crate::text::{decode, hex_hash};

const MAX_FILE_BYTES: u64 = 16 << 20;

pattern!(FRONT_MATTER = r"(?s)\A\s*---[ \t]*\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|\z)");
pattern!(BULLET = r"\A\s*(?:[-*+]|[0-9]+[.)])\s+(?:\[(?P<box>[ xX])\]\s+)?");
pattern!(INDEX_LINE = r"(?i)\A\[[^\]]*\]\((?:\./)?([^)/]+\.md)\)[^\n]*\z");

pub fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("md") || end.eq_ignore_ascii_case("markdown"))
}

/// The text fields of its YAML head, by their names in lower case, and the rest.
pub fn front_matter(text: &str) -> (BTreeMap<String, String>, &str) {
    let Some(found) = FRONT_MATTER.captures(text) else { return (BTreeMap::new(), text) };
    let fields: Vec<(String, String)> =
        match serde_saphyr::from_str::<BTreeMap<String, serde_json::Value>>(&found[1]) {
            Ok(fields) => fields
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.as_str()?.to_owned())))
                .collect(),
            // A description often holds a bare colon, which YAML forbids and Claude Code takes.
            Err(_) => found[1]
                .lines()
                .filter_map(|line| line.split_once(": "))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        };
    (
        fields
            .into_iter()
            .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            .collect(),
        &text[found[0].len()..],
    )
}

pub(super) fn read_folder(folder: &Path, now: Timestamp) -> Result<Foreign> {
    let mut files =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|path| is_markdown(path) && path.is_file());
    files.sort();
    ensure!(!files.is_empty(), "the folder has no Markdown files, and is not ai-memory's");
    let mut foreign = Foreign::new("Markdown");
    for path in &files {
        let file = read_file(path, now).with_context(|| path.display().to_string())?;
        let mut notes = file.items;
        foreign.files.extend(file.files);
        // MEMORY.md lists the other files, which say it better themselves.
        notes.retain(|item| {
            let own = item.memory.metadata.get("heading").and_then(|heading| {
                item.memory.text.strip_prefix(heading.as_str()?)?.strip_prefix(": ")
            });
            INDEX_LINE
                .captures(own.unwrap_or(&item.memory.text))
                .is_none_or(|link| !files.contains(&folder.join(&link[1])))
        });
        foreign.items.extend(notes);
    }
    Ok(foreign)
}

/// A file whose head describes it is one memory. In any other, each paragraph and list item is one.
pub fn read_file(path: &Path, now: Timestamp) -> Result<Foreign> {
    let file = path.metadata()?;
    ensure!(file.len() <= MAX_FILE_BYTES, "it is over {} MiB; split it up", MAX_FILE_BYTES >> 20);
    let text = decode(&std::fs::read(path)?)?.replace("\r\n", "\n").replace('\r', "\n");
    // As a whole, for a private part or a key may span several notes.
    let text = redact(&text);
    let (at, (fields, body)) = (Timestamp::try_from(file.modified()?)?, front_matter(&text));
    let origin = hex_hash(&[&path.canonicalize()?.to_string_lossy()]);
    let mut foreign = Foreign { files: vec![origin.clone()], ..Foreign::new("Markdown") };
    let mut add = |kind, heading: &str, note: &str| {
        if note.trim() == REDACTED {
            return;
        }
        let text = if heading.is_empty() { note.to_owned() } else { format!("{heading}: {note}") };
        let mut memory =
            Memory { at, ..Memory::new(Scope::default(), kind, Source::Import, text.trim(), now) };
        memory
            .metadata
            .extend((!heading.is_empty()).then(|| ("heading".to_owned(), heading.into())));
        memory.metadata.insert(FILE.to_owned(), origin.as_str().into());
        foreign.add(format!("note {}", foreign.items.len() + 1), memory, Belongs::Here);
    };
    if let Some(description) = fields.get("description") {
        let kind = match fields.get("type").map(|sort| sort.to_lowercase()).as_deref() {
            Some("feedback") => Kind::Preference,
            Some("project") => Kind::Project,
            _ => Kind::Factual,
        };
        add(kind, "", &format!("{description}\n{}", body.trim()));
        return Ok(foreign);
    }
    for (heading, note) in notes(body) {
        let bullet = BULLET.captures(&note);
        let bare = &note[bullet.as_ref().map_or(0, |bullet| bullet[0].len())..];
        match bullet.as_ref().and_then(|bullet| bullet.name("box")).map(|mark| mark.as_str()) {
            Some(" ") => add(Kind::Pending, &heading, bare),
            Some(_) => add(Kind::Factual, &heading, &format!("Done: {bare}")),
            None => add(Kind::Factual, &heading, bare),
        }
    }
    Ok(foreign)
}

/// Each with the heading that it stands under. What follows a colon stays with what leads up to it.
fn notes(body: &str) -> Vec<(String, String)> {
    use pulldown_cmark::HeadingLevel::H1;
    let (mut notes, mut heading, mut depth) = (Vec::<(String, String)>::new(), String::new(), 0);
    let mut goes_on = false;
    for (event, range) in Parser::new_ext(body, Options::ENABLE_TABLES).into_offset_iter() {
        let source = body[range].lines().map(str::trim_end).filter(|line| !line.is_empty());
        let source = || source.collect::<Vec<_>>().join("\n");
        match event {
            Event::Start(Tag::List(_)) | Event::End(TagEnd::List(_)) => {}
            Event::Start(tag) => {
                depth += 1;
                match tag {
                    _ if depth > 1 => {}
                    // A title says what the file is, and nothing about a note.
                    Tag::Heading { level, .. } => {
                        heading = source()
                            .lines()
                            .next()
                            .filter(|_| level != H1)
                            .unwrap_or_default()
                            .trim_matches(['#', ' ', ':'])
                            .to_owned();
                        goes_on = false;
                    }
                    Tag::HtmlBlock => {}
                    tag => {
                        let source = source();
                        let leads_on = source.trim_end_matches('*').ends_with(':')
                            || goes_on && tag == Tag::Item;
                        match notes.last_mut().filter(|_| goes_on && tag != Tag::Paragraph) {
                            Some((_, note)) => *note += &format!("\n{source}"),
                            None => notes.push((heading.clone(), source)),
                        }
                        goes_on = leads_on;
                    }
                }
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    notes
}
