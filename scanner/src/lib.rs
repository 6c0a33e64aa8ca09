//! Repository in, findings out. It knows no store, and writes nothing.
//!
//! Broken input is ordinary: a file that cannot be read is skipped with a reason, and one
//! with syntax errors gives what can still be made out.

mod documents;
pub mod history;
mod manifests;
mod shape;
mod syntax;
mod tree;

use std::path::Path;

use serde::{Deserialize, Serialize};
pub use shape::Shape;
pub use tree::{Listed, Listing, MAX_FILES, Skip, list};

/// A larger file is data or generated.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FINDINGS_PER_FILE: usize = 400;
/// A finding points to its place, so it need not hold all that is there.
const FINDING_BYTES: usize = 450;

#[derive(Clone, Copy, Debug)]
pub enum Sort {
    Manifest,
    Warning,
    Document,
    History,
    Definition,
}

impl Sort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Manifest => "manifest",
            Self::Warning => "warning",
            Self::Document => "document",
            Self::History => "history",
            Self::Definition => "definition",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub sort: Sort,
    /// On one line, so that reformatting does not change it.
    pub text: String,
    pub line: u32,
}

impl Finding {
    fn new(sort: Sort, text: &str, line: usize) -> Self {
        let mut text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if text.len() > FINDING_BYTES {
            // At a blank, since half of a secret would not be recognised as one.
            text.truncate(
                text[..text.floor_char_boundary(FINDING_BYTES)]
                    .rfind(' ')
                    .unwrap_or(text.floor_char_boundary(FINDING_BYTES)),
            );
            text.push('…');
        }
        Self { sort, text, line: line as u32 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub shape: Shape,
}

#[derive(Debug, Default)]
pub struct Scanned {
    pub shape: Shape,
    pub findings: Vec<Finding>,
    pub symbols: Vec<Symbol>,
    pub has_syntax_errors: bool,
}

/// Reads the file at `path`, which is relative to `root`.
pub fn scan(root: &Path, path: &str) -> Result<Scanned, Skip> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let (language, is_manifest, is_document) =
        (syntax::language_of(name), manifests::is_manifest(path), documents::is_document(name));
    if language.is_none() && !is_manifest && !is_document {
        // Only that it exists is of interest.
        return Ok(Scanned::default());
    }
    let bytes = std::fs::read(root.join(path)).map_err(|_| Skip::Unreadable)?;
    let text = String::from_utf8(bytes).map_err(|cause| {
        if cause.as_bytes().contains(&0) { Skip::Binary } else { Skip::NotUtf8 }
    })?;
    let text = text.trim_start_matches('\u{feff}');
    // A published package's manifest is generated, and as true as any.
    tree::judge_content(text)
        .or_else(|skip| if is_manifest && skip == Skip::Generated { Ok(()) } else { Err(skip) })?;
    let mut scanned = match language {
        _ if is_manifest => {
            Scanned { findings: manifests::findings(path, text), ..Scanned::default() }
        }
        Some(language) => syntax::scan(language, path, text),
        None => Scanned { findings: documents::findings(name, text), ..Scanned::default() },
    };
    scanned.shape = Shape::of("", text);
    let mut texts = std::collections::HashSet::new();
    scanned.findings.retain(|finding| texts.insert(finding.text.clone()));
    scanned.findings.truncate(MAX_FINDINGS_PER_FILE);
    Ok(scanned)
}

macro_rules! pattern {
    ($name:ident = $($piece:expr),+ $(,)?) => {
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(concat!($($piece),+)).expect("a valid pattern")
        });
    };
}
pub(crate) use pattern;
