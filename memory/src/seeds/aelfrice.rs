//! aelfrice, 1.0.0 and 5.2.0.

use anyhow::Result;
use foldhash::HashMap;

use super::database::{Database, Row};
use super::{Belongs, Foreign, Step};
use crate::confidence::Confidence;
use crate::record::{Kind, Memory, Relation, Source, Status};

fn by_belief(rows: Vec<Row>) -> HashMap<String, Vec<Row>> {
    let mut grouped: HashMap<String, Vec<Row>> = HashMap::default();
    rows.into_iter()
        .for_each(|row| grouped.entry(row.text("belief_id").to_owned()).or_default().push(row));
    grouped
}

pub fn read(db: &Database) -> Result<Foreign> {
    let (mut foreign, mut superseded) = (Foreign::new("aelfrice"), foldhash::HashSet::default());
    for edge in db.rows("edges")? {
        let relation = match edge.text("type") {
            // These only record the order of turns, or a doubt that aelf works out for itself.
            "TEMPORAL_NEXT" | "DERIVED_FROM" | "POTENTIALLY_STALE" => continue,
            "TESTS" => Relation::RelatesTo,
            other => other.parse().unwrap_or(Relation::RelatesTo),
        };
        superseded.extend((relation == Relation::Supersedes).then(|| edge.text("dst").to_owned()));
        let link = foreign.link(
            edge.pointer("beliefs", "src"),
            relation,
            edge.pointer("beliefs", "dst"),
            None,
        );
        (link.weight, link.note) = (edge.number("weight").unwrap_or(1.0), edge.get("anchor_text"));
    }
    let [mut feedback, mut categories, mut documents] =
        [db.rows("feedback_history")?, db.rows("belief_categories")?, db.rows("belief_documents")?]
            .map(by_belief);
    for row in db.rows("beliefs")? {
        let (id, kind) = (row.text("id"), row.text("type").parse().unwrap_or(Kind::Factual));
        let status = if superseded.contains(id) {
            Status::Superseded
        } else if row.get("valid_to").is_some() {
            Status::Deleted
        } else {
            Status::Live
        };
        let has_lapsed = row.time("lock_expires_at").is_some_and(|end| end <= db.now);
        let locked = row.text("lock_level") == "user" && !has_lapsed && status == Status::Live;
        let source = match row.text("origin") {
            _ if locked => Source::User,
            "user_stated" | "user_corrected" | "user_transcript" => Source::User,
            // In 1.0.0 only the user's words get these types.
            "" if matches!(kind, Kind::Requirement | Kind::Correction) => Source::User,
            "speculative" => Source::Inferred,
            _ => Source::Import,
        };
        // The others are audit records, which moved nothing.
        let mut outcomes = feedback.remove(id).unwrap_or_default();
        outcomes.retain(|one| {
            one.text("source") != "user_retired"
                && one.number("valence").is_some_and(|valence| valence != 0.0)
        });
        let valences = || outcomes.iter().filter_map(|one| one.number("valence"));
        let [alpha, beta] = ["alpha", "beta"]
            .map(|column| row.number(column).filter(|count| *count > 0.0).unwrap_or(0.5));
        let mut memory = Memory {
            source,
            status,
            locked,
            pressure: row.count("demotion_pressure"),
            confidence: Confidence {
                alpha,
                beta,
                balance: valences().fold(0.0, |sum, valence| sum + valence),
            },
            metadata: row.extras(&["lock_expires_at"]),
            ..row.memory(kind, row.text("content"))
        };
        memory.add_tags(
            categories.remove(id).iter().flatten().map(|category| category.text("category_name")),
        );
        let anchors = documents
            .remove(id)
            .map(|all| all.iter().filter_map(|one| one.get("doc_uri")).collect::<Vec<_>>());
        memory.metadata.extend(anchors.map(|anchors| ("documents".to_owned(), anchors.into())));
        // α and β hold the feedback already, so the history is worked out backwards from them.
        let without = |count: f64, sign: f64| {
            (count - valences().map(|one| (sign * one).max(0.0)).sum::<f64>()).max(0.01)
        };
        let mut confidence =
            Confidence { alpha: without(alpha, 1.0), beta: without(beta, -1.0), balance: 0.0 };
        let mut past = Vec::new();
        for outcome in &outcomes {
            if past.is_empty() {
                past.push(Step {
                    at: memory.at,
                    cause: String::new(),
                    valence: None,
                    after: Memory { confidence, ..memory.clone() },
                });
            }
            let (cause, valence) =
                (format!("rated by {}", outcome.text("source")), outcome.number("valence"));
            confidence = if past.len() == outcomes.len() {
                memory.confidence
            } else {
                confidence.updated(valence.unwrap_or(0.0))
            };
            past.push(Step {
                at: outcome.created(),
                cause,
                valence,
                after: Memory { confidence, ..memory.clone() },
            });
        }
        let place = if row.text("scope") == "global" { Belongs::Everywhere } else { Belongs::Here };
        foreign.add(row.name(), memory, place).past = past;
    }
    Ok(foreign)
}
