//! How recall has been doing, day by day, from its logs and the history of fixes.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::log::{FOLDER, Via};
use crate::record::{Kind, Scope};
use crate::store::{Action, Filter, Reader};
use crate::time::local_date;

const MAX_LOGS: usize = 3000;
const MAX_FIXES: usize = 200;

#[derive(Debug, Default, Serialize)]
pub struct Day {
    pub date: Date,
    pub prompts: usize,
    pub silent_prompts: usize,
    pub tokens_injected: usize,
    pub median_milliseconds: Option<f32>,
    pub p95_milliseconds: Option<f32>,
    /// How often a known fix worked again.
    pub fixes_reused: usize,
}

/// A log without its results, which are most of it.
#[derive(Deserialize)]
struct Brief {
    at: Timestamp,
    via: Via,
    scope: Scope,
    tokens: usize,
    milliseconds: f32,
}

impl Reader<'_> {
    /// The days from `since` on which anything happened, oldest first.
    pub fn trends(&self, reach: &[Scope], since: Timestamp) -> Result<Vec<Day>> {
        let (mut days, mut read) = (BTreeMap::<Date, (Day, Vec<f32>)>::new(), 0);
        self.each_setting(FOLDER, |log: Brief| {
            if log.at >= since && log.via == Via::Prompt && reach.contains(&log.scope) {
                let (day, times) = days.entry(local_date(log.at)).or_default();
                day.silent_prompts += usize::from(log.tokens == 0);
                day.tokens_injected += log.tokens;
                times.push(log.milliseconds);
            }
            read += 1;
            Ok(log.at >= since && read < MAX_LOGS)
        })?;
        let fixes = Filter::of_kinds(&[Kind::Fix]).first(MAX_FIXES);
        for fix in self.list_where(reach, &fixes, |fix| fix.repeats > 1)? {
            for event in self
                .history(fix.id)?
                .iter()
                .filter(|event| event.action == Action::Repeated && event.at >= since)
            {
                days.entry(local_date(event.at)).or_default().0.fixes_reused += 1;
            }
        }
        let finish = |(date, (day, mut times)): (Date, (Day, Vec<f32>))| {
            times.sort_by(f32::total_cmp);
            let at = |percent: usize| times.get(times.len() * percent / 100).copied();
            Day {
                date,
                prompts: times.len(),
                median_milliseconds: at(50),
                p95_milliseconds: at(95),
                ..day
            }
        };
        Ok(days.into_iter().map(finish).collect())
    }
}
