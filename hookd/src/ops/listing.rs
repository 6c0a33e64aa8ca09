//! Listing memories, and showing one in full.

use aelf_memory::confidence::Confidence;
use aelf_memory::store::Filter;
use aelf_memory::{Edge, Kind, Memory, Relation, Source, Status};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::screen::{counted, local_time};
use super::search::Period;
use super::{Caller, Operation, Screen};

/// List memories, newest first
///
/// The scanner's findings are listed only with a filter, such as `--kind finding`, and a
/// conversation's exchanges and remarks only with `--kind`.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct List {
    /// Only these kinds, separated by commas
    #[arg(long, visible_alias = "category", value_delimiter = ',')]
    kind: Vec<Kind>,
    /// Only with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only from this source: user, agent, tool, import, unattended, repository or inferred
    #[arg(long)]
    source: Option<Source>,
    /// Only those that hold all of these words
    #[arg(long, value_name = "WORDS")]
    matching: Option<String>,
    #[command(flatten)]
    period: Period,
    /// Those that have gone unconfirmed for long
    #[arg(long, group = "state")]
    stale: bool,
    /// Those past their expiry
    #[arg(long, group = "state")]
    expired: bool,
    /// Those that a later statement replaced
    #[arg(long, group = "state")]
    superseded: bool,
    /// Those that were forgotten and can still be brought back
    #[arg(long, group = "state")]
    deleted: bool,
    /// Show whole texts
    #[arg(long)]
    full: bool,
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for List {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.wait_for_capture();
        let (reach, now) = (caller.reach()?, caller.engine.now());
        let is_narrowed = !self.kind.is_empty()
            || self.source.is_some()
            || self.tag.is_some()
            || self.matching.is_some();
        let is_application = caller.base.namespace.is_some();
        let is_listed = |kind: &Kind| match kind {
            Kind::Finding => is_narrowed || self.stale,
            Kind::Exchange => {
                is_application || self.period.is_given() || self.source == Some(Source::Chat)
            }
            _ => *kind != Kind::Remark,
        };
        let listed: Vec<Kind> = Kind::ALL.iter().copied().filter(is_listed).collect();
        let kinds = if self.kind.is_empty() { &listed } else { &self.kind };
        let filter = Filter {
            source: self.source,
            period: Some(self.period.range(now)?),
            tag: self.tag.as_ref().map(|tag| tag.to_lowercase()),
            words: self.matching.clone(),
            stale_at: self.stale.then_some(now),
            ..Filter::of_kinds(kinds).first(self.limit)
        };
        let retired = [
            (self.expired, Status::Expired),
            (self.superseded, Status::Superseded),
            (self.deleted, Status::Deleted),
        ];
        caller.engine.read(|store| match retired.into_iter().find(|(chosen, _)| *chosen) {
            None => store.list_where(&reach, &filter, |memory| memory.is_live(now)),
            Some((_, status)) => {
                let mut found =
                    store.list(&reach, &Filter { status: Some(status), ..filter.clone() })?;
                if self.expired {
                    found.extend(store.list(&reach, &Filter { expired_at: Some(now), ..filter })?);
                    found.iter_mut().for_each(|memory| memory.status = Status::Expired);
                }
                found.truncate(self.limit);
                Ok(found)
            }
        })
    }

    fn show(&self, memories: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(memories, self.full, "No such memories.");
        if memories.len() == self.limit {
            screen.aside(format!("These are the newest {}; --limit shows more.", self.limit));
        }
    }
}

/// Show one memory in full, with its links
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Get {
    /// Its id, whole or short
    id: String,
}

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    memory: Memory,
    /// After decay.
    confidence_now: Confidence,
    stale: bool,
    /// The calls that it holds up.
    guarded: Vec<String>,
    links: Vec<Link>,
}

#[derive(Serialize)]
struct Link {
    #[serde(flatten)]
    edge: Edge,
    other: Memory,
}

impl Operation for Get {
    type Output = Detail;

    fn run(&self, caller: &Caller) -> Result<Detail> {
        let (memory, reach, now) =
            (caller.find(&self.id)?, caller.reach_by_id()?, caller.engine.now());
        let mut links = Vec::new();
        caller.engine.read(|store| {
            for edge in store.edges_of(memory.id, Relation::ALL, 10)? {
                let other =
                    store.get(edge.other(memory.id))?.filter(|other| reach.contains(&other.scope));
                links.extend(other.map(|other| Link { edge, other }));
            }
            Ok(())
        })?;
        Ok(Detail {
            confidence_now: memory.confidence_at(now),
            stale: memory.is_stale(now),
            guarded: memory.guard().lines(),
            memory,
            links,
        })
    }

    fn show(
        &self,
        Detail { memory, confidence_now: sure, stale, guarded, links }: &Detail,
        screen: &mut Screen,
    ) {
        screen.line(format!("{}{}\n", memory.text.trim(), memory.remarks()));
        screen.field("id", format!("{} ({})", memory.short_id(), memory.id));
        let marks = [
            (memory.locked, ", locked"),
            (*stale, ", stale"),
            (sure.is_disputed(), ", not injected after harmful feedback"),
        ];
        let marks: String =
            marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect();
        screen.field("kind", format!("{}, {}{marks}", memory.kind, memory.status));
        screen.field("project", screen.scope_name(&memory.scope));
        screen.field(
            "source",
            format!(
                "{}, {}, {}",
                memory.speaker(),
                counted(memory.repeats as usize, "time"),
                local_time(memory.at)
            ),
        );
        screen.field(
            "confidence",
            format!("{:.2} (α {:.2}, β {:.2})", sure.mean(), sure.alpha, sure.beta),
        );
        screen.field("priority", memory.priority);
        screen.fields([
            ("persona", memory.scope.persona.clone()),
            ("key", memory.key.clone().filter(|_| memory.composed_by().is_none())),
            ("guards", Some(guarded.join("; "))),
            ("tags", Some(memory.tags.join(", "))),
            ("expires", memory.expires_at.map(local_time)),
            ("meaning", memory.interpretation.clone()),
            ("score", memory.priority_score.map(|score| score.to_string())),
            (
                "metadata",
                (!memory.metadata.is_empty())
                    .then(|| Value::Object(memory.metadata.clone()).to_string()),
            ),
        ]);
        for Link { edge, other } in links {
            let (from, to) =
                if edge.from == memory.id { ("This", "that") } else { ("That", "this") };
            screen.heading(format!("{from} {} {to}:", edge.relation.verb()));
            screen.memory(other, false);
        }
    }
}
