//! A record of each recall: it explains the result, and feedback on it teaches the weights.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::earlier_work::EarlierWork;
use super::gate::{GateSignals, RecallOutcome};
use super::rank::Hit;
use super::signals::Signals;
use crate::fitted::rounded;
use crate::record::{Id, Scope, new_id, short_id};
use crate::redact::{has_private_part, redact};
use crate::store::{Change, Reader};
use crate::text::{clip, head, one_line};

pub(crate) const FOLDER: &str = "recall";
const QUERY_BYTES: usize = 200;
const MAX_RESULTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Prompt,
    Search,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    pub id: Id,
    #[serde(serialize_with = "rounded")]
    pub score: f32,
    /// The gate's log odds. At 0 it opens.
    pub odds: Option<f32>,
    pub fate: RecallOutcome,
    pub signals: Signals,
    /// What the gate saw, if that was asked for.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateSignals>,
    /// What feedback said of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecallLog {
    pub id: Id,
    pub at: Timestamp,
    pub via: Via,
    pub scope: Scope,
    /// The start of the query.
    pub query: String,
    /// Whether the vector lane took part.
    pub semantic: bool,
    /// Best first.
    pub results: Vec<Logged>,
    /// How exchanges were judged, if that was asked for.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub earlier_work: Option<EarlierWork>,
    pub tokens: usize,
    #[serde(serialize_with = "rounded")]
    pub milliseconds: f32,
}

impl RecallLog {
    pub fn new(via: Via, query: &str, reach: &[Scope], at: Timestamp) -> Self {
        // Judged before any cut, which could lose a tag.
        let query = if has_private_part(query) { "" } else { query };
        Self {
            id: new_id(at),
            at,
            via,
            scope: reach.first().cloned().unwrap_or_default(),
            // Cut to size when it is stored: after redaction, which a cut could defeat.
            query: head(query, 10 * QUERY_BYTES).to_owned(),
            semantic: false,
            results: Vec::new(),
            earlier_work: None,
            tokens: 0,
            milliseconds: 0.0,
        }
    }

    pub fn push(&mut self, hit: &Hit, odds: Option<f32>, fate: RecallOutcome) {
        if self.results.len() < MAX_RESULTS {
            let (id, score, signals) = (hit.memory.id, hit.score, hit.signals);
            self.results.push(Logged { id, score, odds, fate, signals, gate: None, used: None });
        }
    }

    pub fn took(self, time: Duration) -> Self {
        Self { milliseconds: time.as_secs_f32() * 1000.0, ..self }
    }

    /// The results that someone got to see.
    pub fn shown(&self) -> impl Iterator<Item = &Logged> {
        self.results
            .iter()
            .filter(|result| matches!(result.fate, RecallOutcome::Injected | RecallOutcome::Listed))
    }

    pub(super) fn has_used_result(&self) -> bool {
        self.results.iter().any(|result| result.used == Some(true))
    }
}

/// How recall has been doing, from its logs.
#[derive(Debug, Default, Serialize)]
pub struct Quality {
    pub prompts: usize,
    pub silent_prompts: usize,
    pub tokens_injected: usize,
    pub median_milliseconds: f32,
    pub searches: usize,
    /// Recalls in which some result is known to have been used.
    pub with_feedback: usize,
    /// Of those, how often each ordering had a used result first.
    pub first_by: BTreeMap<&'static str, usize>,
}

impl Reader<'_> {
    /// The latest logs that pass `keep`, newest first.
    pub fn recall_logs(
        &self,
        limit: usize,
        keep: impl Fn(&RecallLog) -> bool,
    ) -> Result<Vec<RecallLog>> {
        let mut found = Vec::new();
        self.each_setting(FOLDER, |log| {
            found.extend(Some(log).filter(&keep));
            Ok(found.len() < limit)
        })?;
        Ok(found)
    }

    /// The log with this id, whole or short.
    pub fn recall_log(&self, reach: &[Scope], id: &str) -> Result<RecallLog> {
        let is_it = |log: &RecallLog| {
            [short_id(log.id), log.id.to_string()].iter().any(|one| one.eq_ignore_ascii_case(id))
        };
        match self.recall_logs(1, |log| is_it(log) && reach.contains(&log.scope))?.pop() {
            Some(log) => Ok(log),
            None => bail!("no recall has the id {id}; `aelf search` and `aelf why` print one"),
        }
    }

    pub fn recall_quality(&self, reach: &[Scope], limit: usize) -> Result<Quality> {
        let logs = self.recall_logs(limit, |log| reach.contains(&log.scope))?;
        let prompts: Vec<&RecallLog> = logs.iter().filter(|log| log.via == Via::Prompt).collect();
        let mut times: Vec<f32> = prompts.iter().map(|log| log.milliseconds).collect();
        times.sort_by(f32::total_cmp);
        let rated = || logs.iter().filter(|log| log.has_used_result());
        let firsts = |by: fn(&Logged) -> f32| {
            let first =
                |log: &RecallLog| log.results.iter().max_by(|a, b| by(a).total_cmp(&by(b)))?.used;
            rated().filter(|log| first(log) == Some(true)).count()
        };
        Ok(Quality {
            prompts: prompts.len(),
            silent_prompts: prompts.iter().filter(|log| log.tokens == 0).count(),
            tokens_injected: prompts.iter().map(|log| log.tokens).sum(),
            median_milliseconds: times.get(times.len() / 2).copied().unwrap_or(0.0),
            searches: logs.iter().filter(|log| log.via == Via::Search).count(),
            with_feedback: rated().count(),
            first_by: BTreeMap::from([
                ("fused", firsts(|result| result.score)),
                ("keyword", firsts(|result| result.signals.keyword)),
                ("semantic", firsts(|result| result.signals.semantic)),
            ]),
        })
    }
}

impl Change<'_> {
    pub fn log_recall(&self, log: &RecallLog) -> Result<()> {
        let query = clip(&one_line(&redact(&log.query)), QUERY_BYTES);
        // Ids of one millisecond are in no order, so the key starts with the finer time.
        self.set(
            &format!("{FOLDER}/{:020}-{}", log.at.as_microsecond(), log.id),
            &RecallLog { query, ..log.clone() },
        )
    }

    /// Notes on the latest recall that showed this memory whether it was of use.
    pub fn rate_last_showing(&self, id: Id, used: bool) -> Result<()> {
        const RECENT: usize = 200;
        let recent = self.recall_logs(RECENT, |_| true)?;
        let Some(mut log) =
            recent.into_iter().find(|log| log.shown().any(|result| result.id == id))
        else {
            return Ok(());
        };
        log.results
            .iter_mut()
            .filter(|result| result.id == id)
            .for_each(|result| result.used = Some(used));
        self.log_recall(&log)
    }

    /// Drops all but the newest logs. Those with feedback get as much room again, to tune with.
    pub(crate) fn prune_recall_logs(&self) -> Result<usize> {
        const KEPT: usize = 1500;
        let (mut rated, mut pruned) = (0, 0);
        for key in self.setting_keys(FOLDER)?.into_iter().skip(KEPT) {
            let is_rated = self
                .setting::<RecallLog>(&key)
                .ok()
                .flatten()
                .is_some_and(|log| log.has_used_result());
            rated += usize::from(is_rated);
            if !is_rated || rated > KEPT {
                self.unset(&key)?;
                pruned += 1;
            }
        }
        Ok(pruned)
    }

    pub(crate) fn blank_logged_queries(&self) -> Result<()> {
        for log in self.recall_logs(usize::MAX, |log| !log.query.is_empty())? {
            self.log_recall(&RecallLog { query: String::new(), ..log })?;
        }
        Ok(())
    }
}
