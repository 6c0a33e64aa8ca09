//! The one recall, seen from outside: ranked, as a hook would inject it, and explained.

use std::time::Instant;

use aelf_memory::recall::{
    self, Block, Fate, Lanes, Prompt, RecallLog, Seen, Signals, Via, tokens_in,
};
use aelf_memory::record::short_id;
use aelf_memory::{Id, Kind, Memory};
use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use super::screen::local_time;
use super::{Caller, Operation, Screen};

/// Find memories by keyword and meaning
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
    /// Show whole texts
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
            full: false,
            limit,
            budget: None,
        }
    }
}

impl Operation for Search {
    type Output = Vec<Found>;

    fn run(&self, caller: &Caller) -> Result<Vec<Found>> {
        caller.settle();
        let (text, reach, started) = (self.query.join(" "), caller.reach()?, Instant::now());
        let lanes = match (self.keyword, self.semantic) {
            (true, _) => Lanes::KEYWORD,
            (_, true) => Lanes::SEMANTIC,
            _ => Lanes::ALL,
        };
        let ranking = caller.engine.search(recall::Search {
            lanes,
            kinds: &self.kind,
            ..recall::Search::new(&text, &reach, self.limit.into())
        })?;
        let mut log = RecallLog {
            semantic: ranking.semantic,
            ..RecallLog::new(Via::Search, &text, &reach, caller.engine.now())
        };
        let (projects, mut found) = (caller.sidecar.projects.all(), Vec::new());
        for hit in ranking.hits {
            let tokens = log.tokens + tokens_in(&hit.memory.text);
            if self.budget.is_some_and(|budget| tokens > budget) {
                break;
            }
            log.tokens = tokens;
            log.push(&hit, None, Fate::Listed);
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
        caller.sidecar.log_later(log.took(started.elapsed()), &caller.site);
        Ok(found)
    }

    fn show(&self, found: &Vec<Found>, screen: &mut Screen) {
        found.iter().for_each(|one| screen.memory(&one.memory, self.full));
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
    fn rehearse(&self, prompt: &str) -> Result<(String, RecallLog)> {
        self.settle();
        let (reach, seen, now) = (self.hook_reach()?, Seen::default(), self.engine.now());
        let is_excluded = self.sidecar.gaps.exclude(now, reach[0].project, &self.site.root);
        anyhow::ensure!(
            !is_excluded,
            "this project is excluded, so hooks inject nothing; `aelf include` ends that"
        );
        let mut block = Block::new(&seen, self.sidecar.config.get().budget_tokens, now);
        let log = self.engine.recall(&Prompt::opening(prompt, &reach), &mut block)?;
        let context = block.finish().0.unwrap_or_default();
        let tokens = tokens_in(&context);
        Ok((context, RecallLog { tokens, ..log }))
    }
}

impl Operation for Context {
    type Output = Injection;

    fn run(&self, caller: &Caller) -> Result<Injection> {
        if caller.base.namespace.is_some() {
            let (context, log) = caller.application_context(&self.prompt, &[])?;
            return Ok(Injection { context, tokens: log.tokens });
        }
        let (context, log) = caller.rehearse(&self.prompt)?;
        Ok(Injection { context, tokens: log.tokens })
    }

    fn show(&self, injection: &Injection, screen: &mut Screen) {
        if !injection.context.is_empty() {
            screen.line(&injection.context);
        }
    }
}

/// Explain a recall: what was injected, what just missed, and why
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Why {
    /// A prompt to try out, or the id of an earlier recall [default: the last prompt]
    prompt: Option<String>,
}

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    log: RecallLog,
    /// Those of `results` that still exist.
    memories: Vec<Memory>,
}

impl Operation for Why {
    type Output = Explanation;

    fn run(&self, caller: &Caller) -> Result<Explanation> {
        caller.settle();
        let reach = caller.reach()?;
        let log = match &self.prompt {
            Some(id) if aelf_memory::record::looks_like_id(id) => {
                caller.engine.read(|store| store.recall_log(&reach, id))?
            }
            Some(prompt) => caller.rehearse(prompt)?.1,
            None => {
                let is_prompt_here =
                    |log: &RecallLog| log.via == Via::Prompt && reach.contains(&log.scope);
                let last = caller.engine.read(|store| store.recall_logs(1, is_prompt_here))?.pop();
                last.context(
                    "no prompt has come from this project yet; `aelf why \"PROMPT\"` tries one out",
                )?
            }
        };
        let memories = caller.engine.read(|store| {
            log.results.iter().filter_map(|result| store.get(result.id).transpose()).collect()
        })?;
        Ok(Explanation { log, memories })
    }

    fn show(&self, Explanation { log, memories }: &Explanation, screen: &mut Screen) {
        screen.field(
            "prompt",
            if log.query.is_empty() {
                "(not kept)"
            } else {
                log.query.lines().next().unwrap_or_default()
            },
        );
        screen.field("recall", format!("{} at {}", short_id(log.id), local_time(log.at)));
        let lanes =
            if log.semantic || log.results.is_empty() { "" } else { ", without the vector lane" };
        screen.field("cost", format!("{} tokens, {:.1} ms{lanes}", log.tokens, log.milliseconds));
        if log.results.is_empty() {
            screen.line(
                "\nNothing was ranked: the prompt names no subject, or there are no memories here.",
            );
        }
        let (shown, missed): (Vec<_>, Vec<_>) = log
            .results
            .iter()
            .partition(|result| matches!(result.fate, Fate::Injected | Fate::Listed));
        for (heading, results) in
            [("Shown", &shown[..]), ("Just missed", &missed[..missed.len().min(3)])]
        {
            if !results.is_empty() {
                screen.heading(heading);
            }
            for result in results {
                memories
                    .iter()
                    .filter(|memory| memory.id == result.id)
                    .for_each(|memory| screen.memory(memory, false));
                let gate = result.odds.map(|odds| format!(", gate {odds:+.1}")).unwrap_or_default();
                screen.line(format!(
                    "        {}: score {:.1}{gate}",
                    verdict(result.fate),
                    result.score
                ));
                let signals = Signals::NAMES
                    .iter()
                    .zip(result.signals.values())
                    .filter(|(_, value)| value.abs() >= 0.005);
                screen.aside(format!(
                    "        {}",
                    signals
                        .map(|(name, value)| format!("{name} {value:.2}"))
                        .collect::<Vec<_>>()
                        .join(", ")
                ));
            }
        }
    }
}

pub fn verdict(fate: Fate) -> &'static str {
    match fate {
        Fate::Injected => "injected",
        Fate::Listed => "listed",
        Fate::BelowGate => "below the gate",
        Fate::BehindBetter => "too far behind better matches",
        Fate::NearDuplicate => "says the same as a better match",
        Fate::AlreadyInContext => "the conversation already has it",
        Fate::Disputed => "feedback called it harmful",
        Fate::ContradictedByPrompt => "the prompt corrects it",
        Fate::ErrorWithoutFix => "an error that does not keep recurring",
        Fate::NothingToTell => "a bare name or a closed gap",
        Fate::OverBudget => "did not fit the budget",
    }
}
