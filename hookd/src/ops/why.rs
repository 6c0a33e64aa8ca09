//! Why a prompt got what it got, and what became of its sentences.

use aelf_memory::Memory;
use aelf_memory::capture::statements::Verdict;
use aelf_memory::recall::{RecallLog, RecallOutcome, Signals, Via};
use aelf_memory::record::short_id;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::guidance::standing;
use super::screen::local_time;
use super::{Caller, Operation, Screen};

/// Explain a prompt: what was injected, what just missed, and which of its sentences are kept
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
    sentences: Vec<Sentence>,
}

#[derive(Serialize)]
struct Sentence {
    text: String,
    /// What becomes of it when the user types it.
    verdict: String,
}

impl Caller<'_> {
    fn sentences_of(&self, prompt: &str) -> Result<Vec<Sentence>> {
        let (mut sentences, reach) = (Vec::new(), self.hook_reach()?);
        for one in self.engine.judge_message(prompt)? {
            let stored = self.engine.read(|store| store.with_text(&one.text))?;
            let stored = stored.into_iter().find(|memory| reach.contains(&memory.scope));
            let items = stored
                .as_ref()
                .map(|memory| self.engine.guidance(&memory.scope, true))
                .transpose()?;
            let item = items.iter().flat_map(|items| items.iter()).find(|item| {
                stored
                    .as_ref()
                    .is_some_and(|memory| item.id == memory.id || item.alike.contains(&memory.id))
            });
            let state = match (&stored, item) {
                (_, Some(item)) => format!("; stored as {}, {}", short_id(item.id), standing(item)),
                (Some(memory), None) => {
                    format!("; stored as {}, {}", memory.short_id(), memory.status)
                }
                (None, None) => String::new(),
            };
            sentences.push(Sentence {
                verdict: format!("{}{state}", explained(one.verdict)),
                text: one.text,
            });
        }
        Ok(sentences)
    }
}

fn explained(verdict: Verdict) -> String {
    match verdict {
        Verdict::Asked(kind) => return format!("kept ({kind}), as it asks to be"),
        Verdict::Statement { kind, .. } => {
            return format!("kept ({kind}), as it reads like a lasting statement");
        }
        Verdict::PossibleCorrection => {
            "kept as a correction if aelf holds what it corrects, and else as a remark"
        }
        Verdict::Remark => "kept as a remark, which the briefing has only if it ranks high",
        Verdict::Leaning => "not kept, as it means nothing without what came before",
        Verdict::Withdrawal => "not kept, as it takes something back",
        Verdict::NotOwn => "not kept, as it reads like someone else's words",
        Verdict::Temporary => "not kept, as it reads like an order for now",
        Verdict::Supposition => "not kept, as it only supposes",
        Verdict::Passing => "not kept, as it is about the moment, or part of a long text",
    }
    .to_owned()
}

impl Operation for Why {
    type Output = Explanation;

    fn run(&self, caller: &Caller) -> Result<Explanation> {
        caller.wait_for_capture();
        let reach = caller.reach()?;
        let log = match &self.prompt {
            Some(id) if aelf_memory::record::looks_like_id(id) => {
                caller.engine.read(|store| store.recall_log(&reach, id))?
            }
            Some(prompt) => caller.rehearse(prompt, true)?.1,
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
        let typed =
            self.prompt.as_deref().filter(|prompt| !aelf_memory::record::looks_like_id(prompt));
        let sentences = if log.via == Via::Prompt {
            caller.sentences_of(typed.unwrap_or(&log.query))?
        } else {
            Vec::new()
        };
        Ok(Explanation { log, memories, sentences })
    }

    fn show(&self, Explanation { log, memories, sentences }: &Explanation, screen: &mut Screen) {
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
        let (shown, missed): (Vec<_>, Vec<_>) = log.results.iter().partition(|result| {
            matches!(result.fate, RecallOutcome::Injected | RecallOutcome::Listed)
        });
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
        if !sentences.is_empty() {
            screen.heading("Its sentences");
        }
        for Sentence { text, verdict } in sentences {
            screen.line(text);
            screen.aside(format!("        {verdict}"));
        }
    }
}

pub fn verdict(fate: RecallOutcome) -> &'static str {
    match fate {
        RecallOutcome::Injected => "injected",
        RecallOutcome::Listed => "listed",
        RecallOutcome::BelowGate => "below the gate",
        RecallOutcome::BehindBetter => "too far behind better matches",
        RecallOutcome::NearDuplicate => "says the same as a better match",
        RecallOutcome::AlreadyInContext => "the conversation already has it",
        RecallOutcome::Disputed => "feedback called it harmful",
        RecallOutcome::ContradictedByPrompt => "the prompt corrects it",
        RecallOutcome::ErrorWithoutFix => "an error that does not keep recurring",
        RecallOutcome::NothingToTell => "a bare name or a closed gap",
        RecallOutcome::OverBudget => "did not fit the budget",
    }
}
