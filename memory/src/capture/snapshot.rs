//! Where a conversation stands: one rolling memory for each.
//!
//! A snapshot never repeats a statement or a memory. Those can be corrected and forgotten,
//! and must not come back inside a retelling.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::own_words::own_words;
use super::statements::{Judged, Verdict};
use super::{Call, Capture, Target, keep_last};
use crate::pattern;
use crate::record::{Details, Kind, Memory, Source};
use crate::redact::redact;
use crate::store::Action;
use crate::text::passages::sentences;
use crate::text::terms::{is_minor, term_set};
use crate::text::{clip, head, one_line, tail};

const ASKED_BYTES: usize = 240;
const OUTCOME_BYTES: usize = 500;
const BRIEF_BYTES: usize = 240;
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
    /// The question with which the agent stopped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub question: String,
    /// Tells the project's work trees apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<String>,
}

/// A change to one item of the agent's list.
#[derive(Clone, Debug)]
pub struct Task {
    /// `None` for a new one, which then takes the next number.
    pub id: Option<String>,
    pub subject: Option<String>,
    pub is_open: bool,
}

impl Snapshot {
    pub fn is_empty(&self) -> bool {
        let lists = [&self.files, &self.commits, &self.failing, &self.pending];
        self.outcome.is_empty() && lists.iter().all(|list| list.is_empty())
    }

    pub fn text(&self) -> String {
        let changes = [
            ("Files changed", latest(&self.files, ", ")),
            ("Branch", self.branch.clone().unwrap_or_default()),
            ("Commits", latest(&self.commits, "; ")),
        ];
        let told = [("Asked", self.asked.join(" / ")), ("Outcome", self.outcome.clone())];
        labelled(told.into_iter().chain(self.open()).chain(changes))
    }

    /// The outcome and what is open, for a briefing. Git knows the rest.
    pub fn brief(&self) -> String {
        if self.outcome.is_empty() {
            return self.text();
        }
        let whole = sentences(&self.outcome).into_iter().map(|range| range.end);
        let end =
            whole.take_while(|&end| end <= BRIEF_BYTES).last().filter(|&end| end >= ASIDE_BYTES);
        let outcome = end
            .map_or_else(|| clip(&self.outcome, BRIEF_BYTES), |end| self.outcome[..end].to_owned());
        let asked = self.asked.last().map(|asked| clip(asked, BRIEF_BYTES / 2)).unwrap_or_default();
        labelled([("Asked", asked), ("Outcome", outcome)].into_iter().chain(self.open()))
    }

    fn open(&self) -> [(&'static str, String); 3] {
        [
            ("Still failing", latest(&self.failing, "; ")),
            ("Pending", latest(&self.pending, "; ")),
            ("Open question", self.question.clone()),
        ]
    }
}

fn latest(items: &[String], separator: &str) -> String {
    let more = items.len().saturating_sub(MAX_LISTED);
    let latest = items[more..].join(separator);
    if more > 0 { format!("{latest} and {more} more") } else { latest }
}

fn labelled(parts: impl Iterator<Item = (&'static str, String)>) -> String {
    let filled = parts.filter(|(_, content)| !content.is_empty());
    filled.map(|(label, content)| format!("{label}: {content}")).collect::<Vec<_>>().join("\n")
}

/// The commits that git's output reports: each one's branch, and its hash with its subject.
pub(super) fn commits_in(output: &str) -> impl Iterator<Item = (String, String)> {
    COMMIT.captures_iter(output).map(|found| {
        let subject = clip(&redact(&found["subject"]), 80);
        (found["branch"].to_owned(), format!("{} {subject}", &found["commit"]))
    })
}

/// A snapshot between two stops.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    snapshot: Snapshot,
    pub stopped_at: Option<Timestamp>,
    /// The last prompt only stated things, so the reply only acknowledges them.
    nothing_asked: bool,
    /// A call has succeeded since the last prompt.
    worked: bool,
    /// The open items of the agent's list, by id, and how many it has had.
    tasks: Vec<(String, String)>,
    tasks_made: u32,
    /// The reply that the outcome is to come from.
    #[serde(skip)]
    reply: Option<String>,
    #[serde(skip)]
    due: bool,
}

impl Draft {
    pub fn files(&self) -> &[String] {
        &self.snapshot.files
    }

    /// Tells whether the prompt only stated things.
    pub fn ask(&mut self, judged: &[Judged]) -> bool {
        let states =
            |one: &Judged| one.stated_kind().is_some() || one.verdict == Verdict::Withdrawal;
        let requests = judged.iter().filter(|one| {
            let is_request =
                !states(one) && !matches!(one.verdict, Verdict::NotOwn | Verdict::Temporary);
            is_request && term_set(&one.text).iter().any(|&term| !is_minor(term))
        });
        let request: Vec<&str> = requests.take(4).map(|one| one.text.as_str()).collect();
        let request = clip(&request.join(" "), ASKED_BYTES);
        self.nothing_asked = request.is_empty() && judged.iter().any(states);
        self.snapshot.question.clear();
        self.worked = false;
        let asked = &mut self.snapshot.asked;
        if !request.is_empty() && !asked.contains(&request) {
            asked.push(request);
        }
        if asked.len() > MAX_ASKED {
            asked.remove(1);
        }
        self.nothing_asked
    }

    pub fn ask_nothing(&mut self) {
        self.nothing_asked = true;
    }

    pub fn plan(&mut self, items: &[String]) {
        let item = |item: &String| clip(&one_line(&redact(item)), 120);
        self.snapshot.pending = items.iter().take(MAX_LISTED).map(item).collect();
    }

    pub fn update_task(&mut self, Task { id, subject, is_open }: &Task) {
        let known = self.tasks.iter().position(|(known, _)| Some(known) == id.as_ref());
        match (known, subject) {
            (Some(at), _) if !is_open => drop(self.tasks.remove(at)),
            (Some(at), Some(subject)) => self.tasks[at].1 = subject.clone(),
            (None, Some(subject)) if *is_open => {
                self.tasks_made += 1;
                self.tasks
                    .push((id.clone().unwrap_or(self.tasks_made.to_string()), subject.clone()));
                keep_last(&mut self.tasks, MAX_FILES);
            }
            _ => return,
        }
        self.plan(&self.tasks.iter().map(|(_, subject)| subject.clone()).collect::<Vec<_>>());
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
                for (on, commit) in commits_in(output) {
                    commits.push(commit);
                    *branch = Some(on);
                }
                keep_last(commits, MAX_FILES);
            }
            _ => {}
        }
    }
}

pub(crate) fn snapshot_key(conversation: &str) -> String {
    format!("snapshot:{conversation}")
}

impl Capture<'_, '_> {
    pub(super) fn on_stop(&mut self, reply: &str, branch: Option<&str>, checkout: Option<&str>) {
        let draft = &mut self.progress.snapshot;
        // A transcript repeats stops that a hook already delivered.
        if draft.stopped_at.is_none_or(|last| last <= self.at) {
            let known = draft.reply.as_ref().unwrap_or(&draft.snapshot.outcome);
            // A closing word does not take the place of what came of the work.
            let is_aside = !draft.worked && reply.len() < known.len().min(ASIDE_BYTES);
            if !draft.nothing_asked && !is_aside && !reply.is_empty() {
                draft.reply = Some(reply.to_owned());
            }
            let Snapshot { branch: known_branch, checkout: known_checkout, .. } =
                &mut draft.snapshot;
            *known_branch = branch.map(String::from).or(known_branch.take());
            *known_checkout = checkout.map(String::from).or(known_checkout.take());
            draft.stopped_at = Some(self.at);
        }
        draft.due = true;
    }

    /// Whether the user has since had this conversation's snapshot forgotten, or something in it purged.
    pub(super) fn is_snapshot_forgotten(&self) -> Result<bool> {
        let snapshot = self.new_memory(Kind::Snapshot, Source::User, "");
        self.change
            .was_forgotten(&Memory { key: Some(snapshot_key(self.conversation)), ..snapshot })
    }

    /// The start of a reply, without the sentences that echo a memory.
    fn news_in(&self, reply: &str) -> Result<String> {
        let reply = own_words(head(reply, 8 * OUTCOME_BYTES));
        let mut news = String::new();
        for sentence in sentences(&reply).into_iter().take(10).map(|range| &reply[range]) {
            if news.len() < OUTCOME_BYTES && !self.is_echo(sentence)? {
                news = format!("{news} {}", sentence.trim_start_matches('#').replace("**", ""));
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
        if let Some(reply) = self.progress.snapshot.reply.take() {
            let (news, end) = (self.news_in(&reply)?, own_words(tail(&reply, OUTCOME_BYTES)));
            let last = sentences(&end).pop().map_or("", |range| &end[range]);
            let snapshot = &mut self.progress.snapshot.snapshot;
            if last.ends_with(['?', '？']) && last.len() <= ASKED_BYTES && !news.contains(last) {
                snapshot.question = one_line(last).replace("**", "");
            }
            if !news.is_empty() {
                snapshot.outcome = news;
            }
        }
        let Draft { snapshot, stopped_at: Some(at), due: true, .. } = &self.progress.snapshot
        else {
            return Ok(());
        };
        let failing = self.progress.failures.iter().filter(|open| !open.is_overcome());
        let failing = failing.map(|open| {
            clip(&format!("`{}`: {}", open.failure.attempt.summary, open.failure.headline), 160)
        });
        let mut snapshot = Snapshot { failing: failing.collect(), ..snapshot.clone() };
        keep_last(&mut snapshot.failing, 2);
        let key = snapshot_key(self.conversation);
        let source = if self.progress.unattended { Source::Unattended } else { Source::Agent };
        let known = self.change.by_key(self.scope, &key)?;
        if snapshot.is_empty() && known.is_none() || snapshot.text().is_empty() {
            return Ok(());
        }
        let fresh = Memory {
            key: Some(key),
            at: *at,
            ..self.new_memory(Kind::Snapshot, source, &snapshot.text())
        };
        if self.change.was_forgotten(&fresh)? {
            // The draft may repeat what was purged.
            self.progress.snapshot.snapshot = Snapshot::default();
            return Ok(());
        }
        if known.as_ref().is_some_and(|known| known.text == fresh.text || known.at > fresh.at) {
            return Ok(());
        }
        let (details, action) = (
            Some(Details::Snapshot(snapshot)),
            if known.is_some() { Action::Updated } else { Action::Added },
        );
        let memory = match known {
            Some(known) => Memory {
                text: fresh.text,
                source,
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
