//! What an agent is told before its first prompt.

use anyhow::Result;

use crate::Engine;
use crate::recall::Block;
use crate::record::{Kind, Memory, Scope, Source};
use crate::store::{Filter, Reader};
use crate::text::{clip, one_line};
use crate::time::days_since;

const MAX_RULES: usize = 12;
const MAX_PENDING: usize = 5;
const MAX_OVERDUE: usize = 3;
const MAX_PROFILE_FIELDS: usize = 8;
const RULE_BYTES: usize = 300;
const SNAPSHOT_BYTES: usize = 900;
/// Older work is not "where we left off". It still comes when a prompt is about it.
const SNAPSHOT_DAYS: f64 = 30.0;

#[derive(Clone, Copy)]
pub enum Briefing<'a> {
    /// For the main agent of this conversation, whose context is empty.
    Full(&'a str),
    /// For a subagent, or a conversation that is resumed with its context.
    Rules,
}

impl Engine {
    /// Adds the locks and standing rules and, in a full briefing, where work stands, who the
    /// user is and what has worked well.
    pub fn brief(&self, reach: &[Scope], briefing: Briefing, block: &mut Block) -> Result<()> {
        let now = block.now;
        let holds = |memory: &Memory| memory.is_live(now) && !memory.confidence.is_disputed();
        self.read(|store| {
            block.add_locks(store, reach)?;
            if let Some(persona) = reach[0]
                .persona
                .as_ref()
                .map(|name| store.persona(&reach[0], name))
                .transpose()?
                .flatten()
            {
                block.add(
                    &persona,
                    &clip(&one_line(&persona.text), SNAPSHOT_BYTES),
                    " (the active persona)",
                );
            }
            for rule in
                standing_rules(store, reach)?.iter().filter(|rule| holds(rule)).take(MAX_RULES)
            {
                block.add_with_rivals(
                    store,
                    reach,
                    rule,
                    &clip(&one_line(&rule.text), RULE_BYTES),
                    "",
                )?;
            }
            let Briefing::Full(conversation) = briefing else { return Ok(()) };
            let own = store.by_key(&reach[0], &format!("snapshot:{conversation}"))?;
            let latest = store
                .list_where(reach, &Filter::of_kinds(&[Kind::Snapshot]).first(1), |memory| {
                    holds(memory) && memory.source != Source::Teammate
                })?
                .pop();
            let is_recent = |snapshot: &Memory| days_since(snapshot.at, now) <= SNAPSHOT_DAYS;
            if let Some(snapshot) = own.filter(holds).or(latest).filter(is_recent) {
                block.add(
                    &snapshot,
                    &clip(&one_line(&snapshot.text.replace('\n', " | ")), SNAPSHOT_BYTES),
                    "",
                );
            }
            let listed = |kind, limit| {
                store.list_where(reach, &Filter::of_kinds(&[kind]).first(limit), holds)
            };
            let mut notes = listed(Kind::Pending, MAX_PENDING)?;
            notes.extend(store.overdue_predictions(reach, now)?.into_iter().take(MAX_OVERDUE));
            notes.extend(listed(Kind::Profile, MAX_PROFILE_FIELDS)?);
            notes.extend(store.evolved_rules(reach)?.into_iter().filter(holds));
            for note in notes {
                let is_late = note.prediction().is_some();
                block.add(
                    &note,
                    &clip(&one_line(&note.text), RULE_BYTES),
                    if is_late { " (overdue; `aelf resolve` settles it)" } else { "" },
                );
            }
            Ok(())
        })
    }
}

/// The user's rules that are not locks: those of high priority or often repeated first, then the newest.
fn standing_rules(store: &Reader, reach: &[Scope]) -> Result<Vec<Memory>> {
    let kinds = [Kind::Requirement, Kind::Preference, Kind::Correction, Kind::Decision];
    let filter = Filter { source: Some(Source::User), ..Filter::of_kinds(&kinds).first(200) };
    let mut rules =
        store.list_where(reach, &filter, |memory| memory.is_rule() && !memory.locked)?;
    rules.sort_by_key(|rule| std::cmp::Reverse((rule.priority, rule.repeats.min(3))));
    Ok(rules)
}
