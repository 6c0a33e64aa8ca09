//! Does this machine's unsent changes again, on a memory that another has changed meanwhile.

use anyhow::Result;
use serde_json::json;

use crate::confidence::Confidence;
use crate::record::{Kind, Memory};
use crate::store::fields::{OF_THE_WORDING, take_fields};
use crate::store::{Event, State};

pub fn rebased(arrived: &Memory, local: Option<&Memory>, pending: &[Event]) -> Result<Memory> {
    let mut current = arrived.clone();
    for event in pending {
        if let (Some(State::Memory(before)), Some(State::Memory(after))) =
            (&event.before, &event.after)
        {
            current = replayed(before, after, event.valence, current)?;
        }
    }
    // Counters and rolling snapshots have no events to replay.
    let is_further = |local: &&Memory| {
        matches!(local.kind, Kind::Error | Kind::Fix | Kind::Snapshot) && local.at > current.at
    };
    if let Some(Memory { text, details, at, repeats, conversation, .. }) =
        local.filter(is_further).cloned()
    {
        current = Memory {
            text,
            details,
            at,
            conversation,
            repeats: repeats.max(current.repeats),
            ..current
        };
    }
    Ok(current)
}

fn replayed(
    before: &Memory,
    after: &Memory,
    valence: Option<f64>,
    current: Memory,
) -> Result<Memory> {
    let (rewords, was_reworded) = (before.text != after.text, before.text != current.text);
    let [old, new, mut merged] = [before, after, &current].map(|memory| json!(memory));
    // Of two wordings the later holds. The other stays in the history.
    let takes_wording = rewords && (!was_reworded || after.at >= current.at);
    take_fields(&mut merged, &new, &old, |field, _| match field {
        "scope" => false,
        _ if OF_THE_WORDING.contains(&field) && (rewords || was_reworded) => takes_wording,
        _ => old.get(field) != new.get(field),
    });
    let mut merged: Memory = serde_json::from_value(merged)?;
    // Evidence and counts add up, where other fields are replaced.
    let moved = |part: fn(&Confidence) -> f64| {
        part(&current.confidence) + part(&after.confidence) - part(&before.confidence)
    };
    merged.confidence = match valence {
        _ if rewords || was_reworded => merged.confidence,
        Some(valence) => current.confidence.updated(valence),
        None if before.confidence == after.confidence => current.confidence,
        None => Confidence {
            alpha: moved(|one| one.alpha).max(0.01),
            beta: moved(|one| one.beta).max(0.01),
            balance: moved(|one| one.balance),
        },
    };
    merged.repeats = current.repeats.saturating_add(after.repeats.saturating_sub(before.repeats));
    merged.tags = current
        .tags
        .into_iter()
        .filter(|tag| after.tags.contains(tag) || !before.tags.contains(tag))
        .collect();
    merged.add_tags(after.tags.iter().filter(|tag| !before.tags.contains(tag)));
    Ok(merged)
}
