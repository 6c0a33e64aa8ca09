//! Where a conversation stands: one rolling memory for each.
//!
//! A snapshot never repeats a statement or a memory. Those can be corrected and forgotten,
//! and must not come back inside a retelling.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::statements::{Statement, own_words};
use super::{Call, Capture, Target, keep_last};
use crate::pattern;
use crate::recall::strip_blocks;
use crate::record::{Details, Kind, Memory, Source};
use crate::redact::redact;
use crate::store::Action;
use crate::text::passages::sentences;
use crate::text::terms::{is_minor, term_set};
use crate::text::{clip, head, one_line};

const ASKED_BYTES: usize = 240;
const OUTCOME_BYTES: usize = 500;
const ASIDE_BYTES: usize = 60;
const MAX_ASKED: usize = 3;
const MAX_FILES: usize = 40;
const MAX_LISTED: usize = 6;

pattern!(
    COMMIT = r"(?m)^\[(?P<branch>[^ \]]+)(?: \(root-commit\))? (?P<commit>[0-9a-f]{7,})\] (?P<subject>.+)"
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// The first request and the latest ones.
    pub asked: Vec<String>,
    pub outcome: String,
    pub files: Vec<String>,
    pub branch: Option<String>,
    pub commits: Vec<String>,
    pub failing: Vec<String>,
    pub pending: Vec<String>,
}

impl Snapshot {
    pub fn is_empty(&self) -> bool {
        let lists = [&self.files, &self.commits, &self.failing, &self.pending];
        self.outcome.is_empty() && lists.iter().all(|list| list.is_empty())
    }

    pub fn text(&self) -> String {
        let listed = |items: &[String], separator| {
            let more = items.len().saturating_sub(MAX_LISTED);
            let latest = items[more..].join(separator);
            if more > 0 { format!("{latest} and {more} more") } else { latest }
        };
        let parts = [
            ("Asked", self.asked.join(" / ")),
            ("Outcome", self.outcome.clone()),
            ("Still failing", listed(&self.failing, "; ")),
            ("Pending", listed(&self.pending, "; ")),
            ("Files changed", listed(&self.files, ", ")),
            ("Branch", self.branch.clone().unwrap_or_default()),
            ("Commits", listed(&self.commits, "; ")),
        ];
        let filled = parts.iter().filter(|(_, content)| !content.is_empty());
        filled.map(|(label, content)| format!("{label}: {content}")).collect::<Vec<_>>().join("\n")
    }
}

/// A snapshot between two stops.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    snapshot: Snapshot,
    stopped_at: Option<Timestamp>,
    /// The last prompt only stated things, so the reply only acknowledges them.
    nothing_asked: bool,
    /// A call has succeeded since the last prompt.
    worked: bool,
    #[serde(skip)]
    due: bool,
}

impl Draft {
    pub fn files(&self) -> &[String] {
        &self.snapshot.files
    }

    pub fn ask(&mut self, prompt: &str, statements: &[Statement]) {
        let words = own_words(head(prompt, 4000));
        let all = sentences(&words).into_iter().map(|range| &words[range]);
        let requests = all.filter(|sentence| {
            let is_stated = statements.iter().any(|statement| statement.sentence == *sentence);
            !is_stated && term_set(sentence).iter().any(|&term| !is_minor(term))
        });
        let request = clip(&one_line(&requests.take(4).collect::<Vec<_>>().join(" ")), ASKED_BYTES);
        self.nothing_asked = request.is_empty() && !statements.is_empty();
        self.worked = false;
        let asked = &mut self.snapshot.asked;
        if !request.is_empty() && !asked.contains(&request) {
            asked.push(request);
        }
        if asked.len() > MAX_ASKED {
            asked.remove(1);
        }
    }

    pub fn plan(&mut self, items: &[String]) {
        let item = |item: &String| clip(&one_line(&redact(item)), 120);
        self.snapshot.pending = items.iter().take(MAX_LISTED).map(item).collect();
    }

    pub fn work(&mut self, call: &Call, output: &str) {
        self.worked = true;
        let Snapshot { files, commits, branch, .. } = &mut self.snapshot;
        match &call.target {
            Target::Edit { path, .. } => {
                files.retain(|known| known != path);
                files.push(path.clone());
                keep_last(files, MAX_FILES);
            }
            Target::Command(command) if command.contains("commit") => {
                for found in COMMIT.captures_iter(output) {
                    commits.push(format!(
                        "{} {}",
                        &found["commit"],
                        clip(&redact(&found["subject"]), 80)
                    ));
                    *branch = Some(found["branch"].to_owned());
                }
                keep_last(commits, MAX_FILES);
            }
            _ => {}
        }
    }
}

impl Capture<'_, '_> {
    pub(super) fn on_stop(&mut self, reply: &str, branch: Option<&str>) -> Result<()> {
        let draft = &self.progress.snapshot;
        // A transcript repeats stops that a hook already delivered.
        if draft.stopped_at.is_none_or(|last| last <= self.at) {
            let is_told = !draft.nothing_asked && !self.progress.private_turn;
            let outcome = if is_told { self.news_in(reply)? } else { String::new() };
            let draft = &mut self.progress.snapshot;
            // A closing word does not take the place of what came of the work.
            let is_aside =
                !draft.worked && outcome.len() < draft.snapshot.outcome.len().min(ASIDE_BYTES);
            if !outcome.is_empty() && !is_aside {
                draft.snapshot.outcome = outcome;
            }
            draft.snapshot.branch = branch.map(String::from).or(draft.snapshot.branch.take());
            draft.stopped_at = Some(self.at);
        }
        self.progress.snapshot.due = true;
        Ok(())
    }

    /// The start of a reply, without the sentences that echo a memory.
    fn news_in(&self, reply: &str) -> Result<String> {
        let reply = own_words(&strip_blocks(head(reply, 8 * OUTCOME_BYTES)));
        let mut news = String::new();
        for sentence in sentences(&reply).into_iter().take(10).map(|range| &reply[range]) {
            if news.len() < OUTCOME_BYTES && !self.is_echo(sentence)? {
                news = format!("{news} {}", sentence.replace("**", ""));
            }
        }
        let has_subject = term_set(&news).iter().any(|&term| !is_minor(term));
        Ok(if has_subject { clip(&one_line(&news), OUTCOME_BYTES) } else { String::new() })
    }

    fn is_echo(&self, sentence: &str) -> Result<bool> {
        let said = term_set(sentence);
        let similar = self.engine.keyword_matches(&self.scope.reach(), sentence, 3)?;
        for &id in similar.iter().chain(self.stated.iter().rev().take(8)) {
            if let Some(memory) = self
                .change
                .get(id)?
                .filter(|m| !matches!(m.kind, Kind::Snapshot | Kind::Error | Kind::Finding))
            {
                let known = term_set(head(&memory.text, 1000));
                let shared = known.intersection(&said).count();
                if shared >= 2 && 3 * shared >= 2 * known.len().min(said.len()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(super) fn save_snapshot(&mut self) -> Result<()> {
        let Draft { snapshot, stopped_at: Some(at), due: true, .. } = &self.progress.snapshot
        else {
            return Ok(());
        };
        let failing = self.progress.failures.iter().filter(|open| !open.overcome);
        let failing =
            failing.map(|open| clip(&format!("`{}`: {}", open.since.failed, open.headline), 160));
        let mut snapshot = Snapshot { failing: failing.collect(), ..snapshot.clone() };
        keep_last(&mut snapshot.failing, 2);
        let key = format!("snapshot:{}", self.conversation);
        let known = self.change.by_key(self.scope, &key)?;
        if snapshot.is_empty() && known.is_none() || snapshot.text().is_empty() {
            return Ok(());
        }
        let fresh = Memory {
            key: Some(key),
            at: *at,
            ..self.new_memory(Kind::Snapshot, Source::Agent, &snapshot.text())
        };
        if self.change.was_forgotten(&fresh)?
            || known.as_ref().is_some_and(|known| known.text == fresh.text)
        {
            return Ok(());
        }
        let (details, action) = (
            Some(Details::Snapshot(snapshot)),
            if known.is_some() { Action::Updated } else { Action::Added },
        );
        let memory = match known {
            Some(known) => Memory {
                text: fresh.text,
                at: fresh.at,
                confirmed_at: fresh.confirmed_at,
                details,
                ..known
            },
            None => Memory { details, ..fresh },
        };
        self.change.cause = "the conversation stopped".into();
        self.change.save_derived(&memory, action)
    }
}
