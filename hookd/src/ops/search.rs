//! The one recall, seen from outside: ranked, and as a hook would inject it.

use std::ops::Range;
use std::time::Instant;

use aelf_memory::recall::{
    self, Block, Lanes, Prompt, RecallLog, RecallOutcome, Seen, Signals, Via, tokens_in,
};
use aelf_memory::record::short_id;
use aelf_memory::time::{parse_past_day, start_of};
use aelf_memory::{Id, Kind, Memory};
use anyhow::Result;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen};

/// The days to look in.
#[derive(clap::Args, Default, Serialize, Deserialize)]
pub struct Period {
    /// Only from this day on: a date, or a span such as 7d
    #[arg(long, value_name = "DAY")]
    since: Option<String>,
    /// Only up to the end of this day
    #[arg(long, value_name = "DAY")]
    until: Option<String>,
}

impl Period {
    pub fn is_given(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub fn range(&self, now: Timestamp) -> Result<Range<Timestamp>> {
        let day = |text: &Option<String>| {
            text.as_deref().map(|text| parse_past_day(text, now)).transpose()
        };
        let end = day(&self.until)?.map(|day| start_of(day.saturating_add(1.day())));
        Ok(day(&self.since)?.map_or(Timestamp::MIN, start_of)..end.unwrap_or(Timestamp::MAX))
    }
}

/// Find memories and earlier exchanges by keyword and meaning
///
/// The results are ranked and not gated, so the last may have little to do with the query.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Search {
    /// What to look for; any punctuation is fine
    #[arg(required = true)]
    query: Vec<String>,
    /// By keyword alone
    #[arg(long, conflicts_with = "semantic")]
    keyword: bool,
    /// By meaning alone
    #[arg(long)]
    semantic: bool,
    /// Only these kinds, separated by commas
    #[arg(long, value_delimiter = ',')]
    kind: Vec<Kind>,
    #[command(flatten)]
    period: Period,
    /// Show whole texts, and of an exchange not just the passage that matches
    #[arg(long)]
    full: bool,
    /// At most this many
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Stop before the texts pass this many tokens
    #[arg(long, value_name = "TOKENS")]
    budget: Option<usize>,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    memory: Memory,
    score: f32,
    signals: Signals,
    /// The name of its project.
    project: Option<String>,
    search_id: Id,
}

impl Search {
    pub fn among(kind: Kind, query: &[String], keyword: bool, limit: u16) -> Self {
        Self {
            query: query.to_vec(),
            keyword,
            semantic: false,
            kind: vec![kind],
            period: Period::default(),
            full: false,
            limit,
            budget: None,
        }
    }
}

impl Operation for Search {
    type Output = Vec<Found>;

    fn run(&self, caller: &Caller) -> Result<Vec<Found>> {
        caller.wait_for_capture();
        let (text, reach, started) = (self.query.join(" "), caller.reach()?, Instant::now());
        let lanes = match (self.keyword, self.semantic) {
            (true, _) => Lanes::KEYWORD,
            (_, true) => Lanes::SEMANTIC,
            _ => Lanes::ALL,
        };
        let Range { start, end } = self.period.range(caller.engine.now())?;
        let ranking = caller.engine.search(recall::Search {
            lanes,
            kinds: &self.kind,
            period: (start, end),
            ..recall::Search::new(&text, &reach, self.limit.into())
        })?;
        let mut log = RecallLog {
            semantic: ranking.semantic,
            ..RecallLog::new(Via::Search, &text, &reach, caller.engine.now())
        };
        let (projects, mut found) = (caller.sidecar.projects.all(), Vec::new());
        for mut hit in ranking.hits {
            if let Some(passage) = hit.passage().filter(|_| !self.full) {
                hit.memory.text = passage.to_owned();
            }
            let tokens = log.tokens + tokens_in(&hit.memory.text);
            if self.budget.is_some_and(|budget| tokens > budget) {
                break;
            }
            log.tokens = tokens;
            log.push(&hit, None, RecallOutcome::Listed);
            let project =
                projects.iter().find(|project| Some(project.id) == hit.memory.scope.project);
            found.push(Found {
                project: project.map(|one| one.name.clone()),
                memory: hit.memory,
                score: hit.score,
                signals: hit.signals,
                search_id: log.id,
            });
        }
        caller.sidecar.log_later(
            log.took(started.elapsed()),
            &caller.site,
            caller.conversation.clone(),
        );
        Ok(found)
    }

    fn show(&self, found: &Vec<Found>, screen: &mut Screen) {
        found
            .iter()
            .for_each(|one| screen.memory(&one.memory, self.full || one.memory.turn().is_some()));
        match found.first().map(|one| short_id(one.search_id)) {
            Some(id) => screen.aside(format!("To say which helped: aelf feedback {id} ID…")),
            None => screen.line("Nothing found."),
        }
    }
}

/// Print exactly what the hook would inject for a conversation's first prompt
///
/// In a namespace, it is what the proxy would add to a call.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Context {
    /// The prompt
    #[arg(allow_hyphen_values = true)]
    prompt: String,
}

#[derive(Serialize)]
pub struct Injection {
    /// Empty if the hook would stay silent.
    pub(super) context: String,
    pub(super) tokens: usize,
}

impl Caller<'_> {
    /// Recalls as the prompt hook does, and leaves no trace.
    pub(super) fn rehearse(&self, prompt: &str, explains: bool) -> Result<(String, RecallLog)> {
        self.wait_for_capture();
        let (reach, seen, now) = (self.hook_reach()?, Seen::default(), self.engine.now());
        let is_excluded = self.sidecar.gaps.exclude(now, reach[0].project, &self.site);
        anyhow::ensure!(
            !is_excluded,
            "this project is excluded, so hooks inject nothing; `aelf include` ends that"
        );
        let mut block = Block::new(&seen, self.sidecar.config.get().budget_tokens, now);
        let log = self
            .engine
            .recall(&Prompt { explains, ..Prompt::opening(prompt, &reach) }, &mut block)?;
        let context = block.finish().0.unwrap_or_default();
        let tokens = tokens_in(&context);
        Ok((context, RecallLog { tokens, ..log }))
    }
}

impl Operation for Context {
    type Output = Injection;

    fn run(&self, caller: &Caller) -> Result<Injection> {
        if caller.base.namespace.is_some() {
            let (context, log) = caller.application_context(&self.prompt, &[], "")?;
            return Ok(Injection { context, tokens: log.tokens });
        }
        let (context, log) = caller.rehearse(&self.prompt, false)?;
        Ok(Injection { context, tokens: log.tokens })
    }

    fn show(&self, injection: &Injection, screen: &mut Screen) {
        if !injection.context.is_empty() {
            screen.line(&injection.context);
        }
    }
}
