//! The `apply_patch` format, in which OpenAI's models edit files under any agent.

use std::path::Path;

use aelf_memory::capture::Call;

use crate::calls::{self, Request};

/// Each header, with the tool that does the same.
const HEADERS: [(&str, &str); 4] = [
    ("*** Add File: ", "Write"),
    ("*** Update File: ", "Edit"),
    ("*** Move to: ", "Write"),
    ("*** Delete File: ", "Edit"),
];

/// One edit for each file of the patch.
pub fn request(patch: &str, subagent: Option<&str>, root: &Path) -> Request {
    let mut files: Vec<(&str, &str, String)> = Vec::new();
    for line in patch.lines() {
        let header =
            HEADERS.iter().find_map(|(start, tool)| Some((*tool, line.strip_prefix(start)?)));
        if let Some((tool, path)) = header {
            files.push((tool, path.trim(), String::new()));
        } else if let (Some((.., added)), Some(line)) = (files.last_mut(), line.strip_prefix('+')) {
            added.extend([line, "\n"]);
        }
    }
    let edit = |(tool, path, added): (&str, &str, String)| Call {
        agent: subagent.map(String::from),
        ..Call::new(tool, calls::edit(path, Some(&added), root))
    };
    Request::Edits(files.into_iter().map(edit).collect())
}
