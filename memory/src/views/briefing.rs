//! What an agent is told before its first prompt.

use std::time::Instant;

use anyhow::Result;
use foldhash::HashSet;

use crate::Engine;
use crate::capture::Snapshot;
use crate::guidance::Item;
use crate::kinds::heard::Way;
use crate::recall::{Block, quoted};
use crate::record::{Details, Kind, Memory, Scope, Source};
use crate::store::{Filter, Reader};
use crate::text::claim::is_negated;
use crate::text::passages::sentences;
use crate::text::terms::{Term, is_minor, term_set};
use crate::text::{clip, one_line};
use crate::time::days_since;

/// More than fit, as some are left out.
const MAX_REMARKS: usize = 40;
const MAX_PENDING: usize = 5;
const MAX_OVERDUE: usize = 3;
const MAX_PROFILE_FIELDS: usize = 8;
const RULE_BYTES: usize = 400;
const SNAPSHOT_BYTES: usize = 700;
/// Older work is not "where we left off". It still comes when a prompt is about it.
const SNAPSHOT_DAYS: f64 = 30.0;
/// The share of the budget that remarks may take, as they are less sure than all else in it.
const REMARKS_SHARE: f32 = 0.42;

const ABOUT_REMARKS: &str = "The remarks are from earlier conversations and show what this user tends to want. None is a request now.";
const ABOUT_SUMMARIES: &str = "aelf keeps a reply's last line if it reads `Remember: …`, in one sentence that stands alone. It is only for the rare lasting correction, decision or hard-won cause that will matter in a month and that no file or tool would show.";

#[derive(Clone, Copy, Default)]
pub struct Briefing<'a> {
    /// For a main agent whose context is empty. A subagent, or a conversation that is resumed,
    /// gets only the rules and the pitfalls.
    pub start: Option<Start<'a>>,
    /// What the agent reads anyway, such as the project's instructions.
    pub known: &'a str,
    /// There is no time to rank what was said since the last briefing.
    pub is_hurried: bool,
}

/// Where a conversation starts.
#[derive(Clone, Copy, Default)]
pub struct Start<'a> {
    /// The conversations whose work it goes on with, if they have any: itself, and the one that
    /// was cleared for it.
    pub continues: &'a [String],
    pub checkout: Option<&'a str>,
    pub branch: Option<&'a str>,
    /// Whether to tell the agent of the `Remember:` line.
    pub invites_summaries: bool,
}

impl Engine {
    /// Adds the locks, the rules and the pitfalls that keep coming and, at a start, where work stands, who the user is, what has
    /// worked well and the strongest remarks.
    pub fn brief(&self, reach: &[Scope], briefing: Briefing, block: &mut Block) -> Result<()> {
        let (now, remarks_room) = (block.now, (block.room() as f32 * REMARKS_SHARE) as usize);
        let mut items: Vec<Item> = Vec::new();
        for scope in reach {
            let ranked = self.guidance(scope, !briefing.is_hurried)?;
            items.extend(ranked.iter().filter(|item| item.is_strong()).cloned());
        }
        let (rules, mut remarks): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.is_explicit);
        remarks.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        remarks.truncate(MAX_REMARKS);
        let (known, scope_indexes) =
            (Known::of(briefing.known), self.indexes_now(reach, Instant::now())?);
        let holds = |memory: &Memory| memory.is_live(now) && !memory.confidence.is_disputed();
        self.read(|store| {
            block.add_locks(store, reach)?;
            let persona = reach[0].persona.as_ref().map(|name| store.persona(&reach[0], name));
            if let Some(persona) = persona.transpose()?.flatten() {
                block.add(
                    &persona,
                    &clip(&one_line(&persona.text), SNAPSHOT_BYTES),
                    " (the active persona)",
                );
            }
            let add_item = |block: &mut Block, item: &Item| -> Result<()> {
                let Some(memory) = store.get(item.id)?.filter(holds) else { return Ok(()) };
                let is_outdated = |scope_index: &std::sync::Arc<crate::recall::ScopeIndex>| {
                    scope_index.outdated.read().wrong_in(&memory.text, memory.at).is_some()
                };
                if known.says(&memory.text) && !memory.locked {
                    block.skip(&memory);
                } else if memory.kind != Kind::Remark || !scope_indexes.iter().any(is_outdated) {
                    add_guidance(store, reach, item, &memory, block)?;
                }
                Ok(())
            };
            rules.iter().try_for_each(|item| add_item(block, item))?;
            self.brief_pitfalls(store, reach, block)?;
            if let Some(start) = briefing.start {
                add_state(store, reach, start, &holds, block)?;
                block.if_it_fits(remarks_room, |block| {
                    remarks.iter().try_for_each(|item| add_item(block, item))
                })?;
                if block.has_kind(Kind::Remark) {
                    block.explain(ABOUT_REMARKS);
                }
                if start.invites_summaries {
                    block.tell(ABOUT_SUMMARIES);
                }
            }
            Ok(())
        })
    }
}

/// An item's line, with what it answered, and after it the agent's wording.
fn add_guidance(
    store: &Reader,
    reach: &[Scope],
    item: &Item,
    memory: &Memory,
    block: &mut Block,
) -> Result<()> {
    let heard = memory.heard.clone().unwrap_or_default();
    let needs_context = heard.way.is_answer()
        || memory.kind == Kind::Remark && (item.signals.momentary > 0.2 || item.signals.thin > 0.0);
    let context = heard.context.filter(|_| needs_context).map(|context| match heard.way {
        Way::Answer | Way::Choice => format!(" (answering {})", quoted(&context)),
        _ => format!(" (refusing {})", quoted(&context)),
    });
    let repeated = Memory { repeats: item.conversations as u32, ..memory.clone() };
    block.add_with_rivals(
        store,
        reach,
        &repeated,
        &clip(&one_line(&memory.text), RULE_BYTES),
        &context.unwrap_or_default(),
    )?;
    let summary = heard.summary.map(|id| store.get(id)).transpose()?.flatten();
    if let Some(summary) = summary
        .filter(|one| block.has(memory) && one.is_live(block.now) && !one.confidence.is_disputed())
    {
        block.add(&summary, &one_line(&summary.text), "");
    }
    Ok(())
}

/// Where we left off, what is pending or overdue, the profile and the evolved rules.
fn add_state(
    store: &Reader,
    reach: &[Scope],
    start: Start,
    holds: &impl Fn(&Memory) -> bool,
    block: &mut Block,
) -> Result<()> {
    let now = block.now;
    if let Some(snapshot) =
        left_off(store, reach, start, holds)?.filter(|one| days_since(one.at, now) <= SNAPSHOT_DAYS)
    {
        let text = match &snapshot.details {
            Some(Details::Snapshot(details)) if snapshot.key.is_some() => details.brief(),
            _ => snapshot.text.clone(),
        };
        block.add(&snapshot, &clip(&one_line(&text.replace('\n', " | ")), SNAPSHOT_BYTES), "");
    }
    let listed =
        |kind, limit| store.list_where(reach, &Filter::of_kinds(&[kind]).first(limit), holds);
    let mut notes = listed(Kind::Pending, MAX_PENDING)?;
    notes.extend(store.overdue_predictions(reach, now)?.into_iter().take(MAX_OVERDUE));
    notes.extend(listed(Kind::Profile, MAX_PROFILE_FIELDS)?);
    notes.extend(store.evolved_rules(reach)?.into_iter().filter(holds));
    for note in notes {
        let remark =
            if note.prediction().is_some() { " (overdue; `aelf resolve` settles it)" } else { "" };
        block.add(&note, &clip(&one_line(&note.text), RULE_BYTES), remark);
    }
    Ok(())
}

fn left_off(
    store: &Reader,
    reach: &[Scope],
    start: Start,
    holds: &impl Fn(&Memory) -> bool,
) -> Result<Option<Memory>> {
    for conversation in start.continues {
        if let Some(own) =
            store.by_key(&reach[0], &format!("snapshot:{conversation}"))?.filter(holds)
        {
            return Ok(Some(own));
        }
    }
    let agree = |theirs: &Option<String>, ours: Option<&str>| {
        theirs.as_deref().zip(ours).is_none_or(|(theirs, ours)| theirs == ours)
    };
    let is_here = |memory: &Memory| match &memory.details {
        Some(Details::Snapshot(Snapshot { checkout, branch, .. })) => {
            agree(checkout, start.checkout) && agree(branch, start.branch)
        }
        _ => true,
    };
    let is_ours = |memory: &Memory| !matches!(memory.source, Source::Teammate | Source::Unattended);
    let latest = Filter::of_kinds(&[Kind::Snapshot]).first(1);
    Ok(store
        .list_where(reach, &latest, |memory| holds(memory) && is_ours(memory) && is_here(memory))?
        .pop())
}

/// The sentences of what the agent reads anyway: their terms, and whether they are negated.
struct Known(Vec<(HashSet<Term>, bool)>);

impl Known {
    fn of(text: &str) -> Self {
        let all = sentences(text).into_iter().map(|range| &text[range]);
        Self(all.map(|sentence| (term_set(sentence), is_negated(sentence))).collect())
    }

    fn says(&self, text: &str) -> bool {
        let Some(claim) = crate::text::claim::Claim::of(text).filter(|_| !self.0.is_empty()) else {
            return false;
        };
        let value = term_set(&Vec::from_iter(claim.value_words()).join(" "));
        let mut gist = term_set(&claim.subject_words().collect::<Vec<_>>().join(" "));
        gist.extend(&value);
        // One word in common is no more than a topic, unless it is a name.
        let is_telling =
            gist.len() > 1 || !value.is_empty() && gist.iter().all(|&term| !is_minor(term));
        let says_it = |(terms, negated): &(HashSet<Term>, bool)| {
            *negated == is_negated(text)
                && value.is_subset(terms)
                && 5 * gist.intersection(terms).count() >= 4 * gist.len()
        };
        is_telling && self.0.iter().any(says_it)
    }
}
