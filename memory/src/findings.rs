//! What the scanner found, as memories. They are derived data: replaced file by file, with no
//! history, and never a rule.

use anyhow::Result;

use crate::record::{Details, Kind, Memory, Scope, Source, Status};
use crate::redact::redact;
use crate::store::Change;
use crate::text::{clip, hex_hash, one_line};

const POINTER_BYTES: usize = 260;

pub struct Finding<'a> {
    pub text: &'a str,
    pub line: u32,
    /// Its tag: `document`, `definition` and so on.
    pub sort: &'a str,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Replaced {
    pub added: usize,
    pub retired: usize,
}

impl Change<'_> {
    /// Makes `findings` the live ones of the file at `path`. A finding is known by its text, so
    /// one that comes back, as after a switch of branch, has its feedback and its vector still.
    pub fn replace_findings<'a>(
        &mut self,
        scope: &Scope,
        path: &str,
        findings: impl Iterator<Item = Finding<'a>>,
    ) -> Result<Replaced> {
        let prefix = format!("finding:{}:", &hex_hash(&[path])[..12]);
        let (mut known, mut replaced) =
            (self.with_key_prefix(scope, &prefix)?, Replaced::default());
        let mut keys = foldhash::HashSet::default();
        for Finding { text, line, sort } in findings {
            // The path comes last: it is worth finding by, but is not the point of the text.
            let text = if path.is_empty() { text.to_owned() } else { format!("{text} ({path})") };
            let key = format!("{prefix}{}", &hex_hash(&[&redact(&text)])[..16]);
            let details = Some(Details::Finding { path: path.to_owned(), line });
            if !keys.insert(key.clone()) {
                continue;
            }
            if let Some(old) = known.extract_if(.., |old| old.key.as_ref() == Some(&key)).next() {
                let status = if old.status == Status::Expired { Status::Live } else { old.status };
                replaced.added += usize::from(status != old.status);
                if status != old.status || details != old.details {
                    self.put(&Memory { status, details, ..old.clone() }, Some(&old))?;
                }
                continue;
            }
            let new =
                Memory::new(scope.clone(), Kind::Finding, Source::Repository, &text, self.now);
            let new = Memory { key: Some(key), details, tags: vec![sort.to_owned()], ..new };
            if !self.was_forgotten(&new)? {
                self.put(&new, None)?;
                replaced.added += 1;
            }
        }
        // One that the user has locked or reworded is theirs now.
        for old in known
            .into_iter()
            .filter(|old| old.status == Status::Live && old.source == Source::Repository)
        {
            self.put(&Memory { status: Status::Expired, ..old.clone() }, Some(&old))?;
            replaced.retired += 1;
        }
        Ok(replaced)
    }
}

impl Memory {
    /// A finding or a skill in short, with its place first. The agent can read the rest there.
    pub fn pointer(&self) -> Option<String> {
        if let Some(skill) = self.skill() {
            let place = skill.path.as_ref().map(|path| format!(" ({path})")).unwrap_or_default();
            return Some(one_line(&format!(
                "The skill {}{place}: {}",
                skill.name,
                clip(&skill.description, POINTER_BYTES)
            )));
        }
        let Some(Details::Finding { path, line }) = &self.details else { return None };
        let text = self.text.strip_suffix(&format!(" ({path})"));
        Some(one_line(&text.map_or_else(
            || clip(&self.text, POINTER_BYTES),
            |text| format!("{path}:{line} {}", clip(text, POINTER_BYTES)),
        )))
    }
}
