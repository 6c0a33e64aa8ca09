//! The passes that look at one memory at a time.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::Date;

use super::Night;
use super::lookalikes::keeper_first;
use crate::kinds::belief::Verdict;
use crate::pattern;
use crate::record::{Kind, MAX_PRIORITY, Memory, Source, Status};
use crate::store::{Action, Change, Filter};
use crate::text::claim::{have_same_particulars, wording};
use crate::text::topics::canonical_tag;
use crate::time::local_date;

/// The balance of feedback that is worth one step of priority.
const BALANCE_PER_STEP: f64 = 3.0;
const RULES_CONSIDERED: usize = 500;

pattern!(CODE = r"(?s)```.*?```|`[^`]*`");
pattern!(
    RELATIVE_DATE = r"(?i)(?:^|[\s(])(?P<words>today|tonight|this (?:morning|afternoon|evening|week)|yesterday|tomorrow|(?:last|next) week|(?P<days>[0-9]{1,2}) days ago)(?:[\s,;:!?)]|\.(?:\s|$)|$)"
);

impl Night<'_> {
    /// Plans to change one memory.
    pub(super) fn revise(
        &mut self,
        what: &'static str,
        memory: &Memory,
        detail: &str,
        edit: impl Fn(&mut Memory) + Send + 'static,
    ) -> Result<()> {
        let apply = move |change: &mut Change, mut current: Vec<Memory>| {
            edit(&mut current[0]);
            change.save(
                &current[0],
                if current[0].status == Status::Expired {
                    Action::Expired
                } else {
                    Action::Updated
                },
            )
        };
        if !self.leaving.contains(&memory.id) {
            self.plan(what, &[memory], detail, apply)?;
        }
        Ok(())
    }
}

pub fn expiry(night: &mut Night) -> Result<()> {
    let overdue = Filter { expired_at: Some(night.now), ..Filter::default() };
    for memory in night.store.list(std::slice::from_ref(night.scope), &overdue)? {
        night.revise("expired", &memory, &format!("{:?}", memory.expires_at), |memory| {
            memory.status = Status::Expired
        })?;
    }
    // aelfrice's locks can be for a time.
    let has_lapsed = |lock: &Memory| lock.lock_has_lapsed(night.now);
    let locks = Filter { locked: true, ..Filter::default() };
    for lock in night.store.list_where(std::slice::from_ref(night.scope), &locks, has_lapsed)? {
        night.revise("released at the end of their lock", &lock, "", |lock| lock.locked = false)?;
    }
    Ok(())
}

/// A prediction that nobody resolved by its deadline counts a little against its belief.
pub fn overdue(night: &mut Night) -> Result<()> {
    let today = local_date(night.now);
    let is_overdue = |memory: &Memory| {
        memory.prediction().is_some_and(|one| one.state == Verdict::Open && one.is_overdue(today))
    };
    let all = Filter::of_kinds(&[Kind::Prediction]);
    for prediction in night.store.list_where(std::slice::from_ref(night.scope), &all, is_overdue)? {
        night.plan("past their deadline", &[&prediction], "", |change, mut current| {
            change.resolve(current.remove(0), Verdict::Expired, None).map(drop)
        })?;
    }
    Ok(())
}

pub fn names_a_relative_date(text: &str) -> bool {
    RELATIVE_DATE.is_match(text)
}

/// Notes the day that "yesterday" meant. The text itself is never touched.
pub fn dates(night: &mut Night) -> Result<()> {
    for memory in
        night.fresh.iter().filter(|memory| memory.dates.is_empty() && memory.details.is_none())
    {
        let said_on = local_date(memory.at);
        let date_of = |found: regex::Captures| {
            let words = found["words"].to_lowercase();
            let days = match words.as_str() {
                "yesterday" => -1,
                "tomorrow" => 1,
                "last week" => -7,
                "next week" => 7,
                _ => found
                    .name("days")
                    .map_or(Ok(0), |days| days.as_str().parse::<i32>().map(|days| -days))
                    .ok()?,
            };
            Some((words, said_on.checked_add(days.days()).ok()?))
        };
        let dates: BTreeMap<String, Date> = RELATIVE_DATE
            .captures_iter(&CODE.replace_all(&memory.text, ""))
            .filter_map(date_of)
            .take(3)
            .collect();
        if !dates.is_empty() {
            night.revise("tied to dates", memory, &format!("{dates:?}"), move |memory| {
                memory.dates.clone_from(&dates)
            })?;
        }
    }
    Ok(())
}

pub fn tags(night: &mut Night) -> Result<()> {
    for memory in
        night.fresh.iter().filter(|memory| memory.tags.iter().any(|tag| canonical_tag(tag) != *tag))
    {
        night.revise(
            "given their tags' usual spelling",
            memory,
            &memory.tags.join(","),
            |memory| {
                let tags = std::mem::take(&mut memory.tags);
                memory.add_tags(tags.iter().map(|tag| canonical_tag(tag)));
            },
        )?;
    }
    Ok(())
}

/// Priority follows feedback: one step for each mark that its balance reaches.
pub fn standing(night: &mut Night) -> Result<()> {
    for memory in night.fresh {
        let level = (memory.confidence.balance / BALANCE_PER_STEP).clamp(-3.0, 3.0) as i8;
        if level != 0 && memory.priority != if level > 0 { MAX_PRIORITY } else { 0 } {
            let what = if level > 0 {
                "strengthened for proving useful"
            } else {
                "weakened for proving harmful"
            };
            night.revise(what, memory, &level.to_string(), move |memory| {
                memory.priority =
                    memory.priority.saturating_add_signed(level.signum()).min(MAX_PRIORITY);
            })?;
        }
    }
    Ok(())
}

/// A rule that the user has stated in two projects holds in all.
pub fn everywhere(night: &mut Night) -> Result<()> {
    let kept_apart = night.kept_apart;
    let is_own_rule = |memory: &Memory| {
        memory.is_rule()
            && memory.scope.project.is_none_or(|project| !kept_apart.contains(&project))
            && !memory.locked
            && memory.key.is_none()
            && memory.place().is_empty()
            && !memory.confidence.is_disputed()
    };
    let rules: Vec<&Memory> = night
        .fresh
        .iter()
        .filter(|memory| is_own_rule(memory) && memory.scope.project.is_some())
        .collect();
    if rules.is_empty() {
        return Ok(());
    }
    let mut elsewhere = night.store.scopes_in_use()?;
    elsewhere.retain(|scope| scope != night.scope && scope.global() == night.scope.global());
    let filter = Filter {
        source: Some(Source::User),
        ..Filter::of_kinds(&[Kind::Preference, Kind::Requirement]).first(RULES_CONSIDERED)
    };
    let others: Vec<_> = night
        .store
        .list_where(&elsewhere, &filter, is_own_rule)?
        .into_iter()
        .map(|other| (wording(&other.text), other))
        .collect();
    for rule in rules {
        let words = wording(&rule.text);
        let is_twin = |(theirs, other): &&(_, Memory)| {
            *theirs == words
                && have_same_particulars(&rule.text, &other.text)
                && !night.leaving.contains(&other.id)
        };
        let Some((_, twin)) =
            others.iter().find(is_twin).filter(|_| !night.leaving.contains(&rule.id))
        else {
            continue;
        };
        let [kept, merged] =
            if twin.scope.project.is_none() { [twin, rule] } else { keeper_first([rule, twin]) };
        let spread = |change: &mut Change, mut pair: Vec<Memory>| {
            let kept = pair.remove(0);
            change
                .merge(
                    Memory { scope: kept.scope.global(), anchors: Vec::new(), ..kept },
                    pair.remove(0),
                )
                .map(drop)
        };
        if night.plan(
            "made global, as it was stated in two projects",
            &[kept, merged],
            "",
            spread,
        )? {
            night.leaving.insert(merged.id);
        }
    }
    Ok(())
}
