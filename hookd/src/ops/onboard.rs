//! The scan on demand, and an agent's verdict on what it found.

use std::path::PathBuf;

use aelf_memory::confidence::Confidence;
use aelf_memory::policy::Actor;
use aelf_memory::record::{new_id, short_id};
use aelf_memory::store::{Action, Filter};
use aelf_memory::{Id, Kind, Memory, Scope, Source};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};
use crate::projects::Site;
use crate::scanning::Summary;

const OFFERED: usize = 15;
const CLASSIFIED: &str = "classified";

/// Scan a repository: its documents, manifests, definitions and history
///
/// This also happens by itself when a conversation starts in a git repository, and when its
/// files change. It returns once all can be found by keyword.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Onboard {
    /// [default: the current project]
    path: Option<PathBuf>,
    /// Return only once all of it can be found by meaning too
    #[arg(long)]
    wait: bool,
    /// To answer an earlier scan, and not scan again
    #[arg(long, value_name = "ID", requires = "classifications", conflicts_with = "path")]
    session_id: Option<String>,
    /// Verdicts on its sentences: {"index": 0, "belief_type": "requirement", "persist": true}
    #[arg(long, value_name = "JSON", requires = "session_id", value_parser = |text: &str| serde_json::from_str::<Classification>(text))]
    classifications: Vec<Classification>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Classification {
    index: usize,
    belief_type: Option<Kind>,
    persist: bool,
}

/// The sentences that an agent was last offered in a project.
#[derive(Serialize, Deserialize)]
struct Session {
    id: String,
    sentences: Vec<Id>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Onboarded {
    Scanned {
        #[serde(flatten)]
        summary: Summary,
        #[serde(skip_serializing_if = "Option::is_none")]
        session_id: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        sentences: Vec<Sentence>,
    },
    Classified {
        kept: usize,
        forgotten: usize,
    },
}

#[derive(Serialize)]
pub struct Sentence {
    index: usize,
    text: String,
}

fn session_key(project: Id) -> String {
    format!("onboarding/{project}")
}

impl Caller<'_> {
    fn offer_sentences(&self, project: Id) -> Result<(String, Vec<Sentence>)> {
        let is_open = |finding: &Memory| finding.tags.iter().all(|tag| tag != CLASSIFIED);
        let documents = Filter {
            tag: Some("document".into()),
            ..Filter::of_kinds(&[Kind::Finding]).first(OFFERED)
        };
        let found = self
            .engine
            .read(|store| store.list_where(&[Scope::of_project(project)], &documents, is_open))?;
        let session = Session {
            id: short_id(new_id(self.engine.now())),
            sentences: found.iter().map(|one| one.id).collect(),
        };
        self.engine.write("", |change| change.set(&session_key(project), &session))?;
        Ok((
            session.id,
            found
                .iter()
                .map(Memory::label)
                .enumerate()
                .map(|(index, text)| Sentence { index, text })
                .collect(),
        ))
    }

    /// What is kept gets the prior of its type. It stays the repository's words, and so is no rule.
    fn classify(&self, session_id: &str, verdicts: &[Classification]) -> Result<Onboarded> {
        let project = self.project_at(&self.site)?;
        self.write("classified", |change| {
            let session = change
                .setting::<Session>(&session_key(project))?
                .filter(|session| session.id == session_id);
            let session = session.context(
                "that is not this project's latest session; call onboard with a path for a new one",
            )?;
            for Classification { index, belief_type, persist } in verdicts {
                let id = session
                    .sentences
                    .get(*index)
                    .with_context(|| format!("that session has no sentence {index}"))?;
                let Some(mut finding) = change.get(*id)?.filter(|finding| !finding.locked) else {
                    continue;
                };
                if *persist {
                    let kind = belief_type.unwrap_or(Kind::Factual);
                    finding.add_tags([CLASSIFIED, kind.name()]);
                    change.save(
                        &Memory {
                            confidence: Confidence::prior(kind, Source::Repository),
                            ..finding
                        },
                        Action::Updated,
                    )?;
                } else {
                    change.forget(finding)?;
                }
            }
            let kept = verdicts.iter().filter(|verdict| verdict.persist).count();
            Ok(Onboarded::Classified { kept, forgotten: verdicts.len() - kept })
        })
    }
}

impl Operation for Onboard {
    type Output = Onboarded;

    fn run(&self, caller: &Caller) -> Result<Onboarded> {
        if let Some(session) = &self.session_id {
            return caller.classify(session, &self.classifications);
        }
        ensure!(
            caller.base.namespace.is_none(),
            "a repository is scanned into the default namespace only"
        );
        let (sidecar, folder) =
            (caller.sidecar, caller.cwd.join(self.path.clone().unwrap_or_default()));
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        let site = if self.path.is_some() { Site::of(&folder, None) } else { caller.site.clone() };
        let project = caller.project_at(&site)?;
        ensure!(
            !sidecar.gaps.exclude(caller.engine.now(), Some(project), &site),
            "this project is excluded; `aelf include` ends that"
        );
        let summary = caller.at_low_priority(|go_on| sidecar.scan(project, &site.root, go_on))?;
        if self.wait {
            caller.wait_for_work(true)?;
        }
        let (session_id, sentences) = (caller.actor == Actor::Agent)
            .then(|| caller.offer_sentences(project))
            .transpose()?
            .unzip();
        Ok(Onboarded::Scanned { summary, session_id, sentences: sentences.unwrap_or_default() })
    }

    fn show(&self, onboarded: &Onboarded, screen: &mut Screen) {
        let (summary, session, sentences) = match onboarded {
            Onboarded::Scanned { summary, session_id, sentences } => {
                (summary, session_id, sentences)
            }
            Onboarded::Classified { kept, forgotten } => {
                return screen.line(format!("Kept {kept}, and forgot {forgotten}."));
            }
        };
        let Summary {
            files,
            files_read,
            with_syntax_errors,
            findings_added,
            findings_retired,
            memories_flagged,
            skipped,
        } = summary;
        screen.field("files", format!("{files}, of which {files_read} were new or changed"));
        screen.field("findings", format!("{findings_added} added, {findings_retired} retired"));
        if *with_syntax_errors > 0 {
            screen.field(
                "read in part",
                format!("{} with syntax errors", counted(*with_syntax_errors, "file")),
            );
        }
        let reasons = skipped.iter().map(|(reason, count)| {
            format!("{count} {}", serde_json::json!(reason).as_str().unwrap_or_default())
        });
        if !skipped.is_empty() {
            screen.field("skipped", reasons.collect::<Vec<_>>().join(", "));
        }
        if *memories_flagged > 0 {
            screen.field(
                "outdated",
                format!("{} may be; `aelf stale` lists them", counted(*memories_flagged, "memory")),
            );
        }
        if let Some(id) = session.as_ref().filter(|_| !sentences.is_empty()) {
            screen.heading(format!(
                "All is stored. These sentences can be classified, if you wish, with the \
                 session_id {id}:"
            ));
            sentences
                .iter()
                .for_each(|Sentence { index, text }| screen.line(format!("{index}. {text}")));
        }
    }
}
