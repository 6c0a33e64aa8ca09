//! Looking in: the web page, the views that it is made of, and the status line.

use std::collections::BTreeMap;

use aelf_memory::policy::Right;
use aelf_memory::recall::{Day, RecallLog, Via};
use aelf_memory::record::short_id;
use aelf_memory::store::{Action, Filter, Reader};
use aelf_memory::time::days_before;
use aelf_memory::{Id, Kind, Memory};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::why::verdict;
use super::{Caller, Operation, Place, Screen};
use crate::contexts;
use crate::gaps::Reason;

/// Open a web page to see and correct the memory
///
/// The sidecar serves it on loopback, at an address with a token, until ten minutes after the
/// page is closed.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Ui {
    /// The port [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    pub no_open: bool,
    /// Stop serving it now
    #[arg(long, conflicts_with_all = ["port", "no_open"])]
    stop: bool,
}

#[derive(Serialize)]
pub struct Address {
    url: Option<String>,
}

impl Operation for Ui {
    type Output = Address;

    fn run(&self, caller: &Caller) -> Result<Address> {
        if self.stop {
            caller.sidecar.web.close();
            return Ok(Address { url: None });
        }
        caller.may(Right::OpenPage)?;
        let place = Place {
            namespace: caller.base.namespace.clone(),
            persona: Some(caller.base.persona.clone().unwrap_or("default".into())),
            ..Place::default()
        };
        Ok(Address { url: Some(caller.sidecar.web.open(caller.sidecar, self.port, place)?) })
    }

    fn show(&self, address: &Address, screen: &mut Screen) {
        screen.line(address.url.as_deref().unwrap_or("The page is no longer served."));
    }
}

/// List the latest prompts, each with what it got and why
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Activity {
    /// At most this many
    #[arg(long, default_value_t = 20, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=500))]
    limit: u16,
}

#[derive(Serialize)]
pub struct Prompted {
    id: Id,
    at: Timestamp,
    project: Option<Id>,
    prompt: String,
    tokens: usize,
    milliseconds: f32,
    /// What was injected, and then the nearest misses.
    results: Vec<Judged>,
}

#[derive(Serialize)]
struct Judged {
    memory: Memory,
    injected: bool,
    verdict: &'static str,
    odds: Option<f32>,
    signals: aelf_memory::recall::Signals,
}

impl Operation for Activity {
    type Output = Vec<Prompted>;

    fn run(&self, caller: &Caller) -> Result<Vec<Prompted>> {
        const MISSES: usize = 2;
        caller.read(|store, reach| {
            let prompted = |log: RecallLog| {
                let shown: Vec<_> = log.shown().collect();
                let missed = log
                    .results
                    .iter()
                    .filter(|result| shown.iter().all(|one| one.id != result.id))
                    .take(MISSES);
                let mut results = Vec::new();
                for (result, injected) in
                    shown.iter().map(|one| (*one, true)).chain(missed.map(|one| (one, false)))
                {
                    let judged = |memory| Judged {
                        memory,
                        injected,
                        verdict: verdict(result.fate),
                        odds: result.odds,
                        signals: result.signals,
                    };
                    results.extend(store.get(result.id)?.map(judged));
                }
                Ok(Prompted {
                    id: log.id,
                    at: log.at,
                    project: log.scope.project,
                    tokens: log.tokens,
                    milliseconds: log.milliseconds,
                    prompt: log.query,
                    results,
                })
            };
            store
                .recall_logs(self.limit.into(), |log| {
                    log.via == Via::Prompt && reach.contains(&log.scope)
                })?
                .into_iter()
                .map(prompted)
                .collect()
        })
    }

    fn show(&self, prompts: &Vec<Prompted>, screen: &mut Screen) {
        for one in prompts {
            screen.heading(format!(
                "{} {}",
                local_time(one.at),
                if one.prompt.is_empty() { "(not kept)" } else { &one.prompt }
            ));
            one.results
                .iter()
                .filter(|result| result.injected)
                .for_each(|result| screen.memory(&result.memory, false));
            screen.aside(format!(
                "{}, {:.1} ms; aelf why {}",
                counted(one.tokens, "token"),
                one.milliseconds,
                short_id(one.id)
            ));
        }
        if prompts.is_empty() {
            screen.line("No prompt has come yet.");
        }
    }
}

/// Show recall day by day: prompts, silence, tokens, time, and fixes that worked again
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Trends {
    /// How far back
    #[arg(long, default_value_t = 30, value_name = "N")]
    days: u32,
}

impl Operation for Trends {
    type Output = Vec<Day>;

    fn run(&self, caller: &Caller) -> Result<Vec<Day>> {
        caller.read(|store, reach| store.trends(reach, days_before(caller.engine.now(), self.days)))
    }

    fn show(&self, days: &Vec<Day>, screen: &mut Screen) {
        screen.aside("date        prompts  silent  tokens  median ms  fixes reused");
        for Day {
            date,
            prompts,
            silent_prompts,
            tokens_injected,
            median_milliseconds,
            fixes_reused,
            ..
        } in days
        {
            let median = median_milliseconds.map(|time| format!("{time:.1}")).unwrap_or_default();
            screen.line(format!(
                "{date}  {prompts:>7}  {silent_prompts:>6}  {tokens_injected:>6}  {median:>9}  \
                 {fixes_reused:>12}"
            ));
        }
    }
}

/// Show what the last dream did
#[derive(clap::Args, Serialize, Deserialize)]
pub struct LastDream {}

#[derive(Serialize)]
pub struct Dreamed {
    at: Timestamp,
    change: Id,
    undone: bool,
    /// The first few memories of each sort of step, as they are now.
    steps: BTreeMap<String, Vec<Memory>>,
}

impl Operation for LastDream {
    type Output = Option<Dreamed>;

    fn run(&self, caller: &Caller) -> Result<Option<Dreamed>> {
        const EVENTS_READ: u32 = 500;
        const SHOWN_OF_EACH: usize = 10;
        caller.read(|store, reach| {
            let Some((at, change)) = store.dream_journal()?.last else { return Ok(None) };
            let mut dreamed = Dreamed { at, change, undone: false, steps: BTreeMap::new() };
            for event in store.first_events_of_change(change, EVENTS_READ)? {
                let Some(memory) =
                    store.get(event.memory)?.filter(|memory| reach.contains(&memory.scope))
                else {
                    continue;
                };
                if dreamed.steps.is_empty() {
                    let undid = |later: &aelf_memory::store::Event| {
                        later.at >= event.at
                            && later.cause.starts_with("undone")
                            && later.action != Action::Added
                    };
                    dreamed.undone = store
                        .history(memory.id)?
                        .iter()
                        .filter(|later| undid(later))
                        .map(|later| later.change)
                        .collect::<std::collections::BTreeSet<_>>()
                        .len()
                        % 2
                        == 1;
                }
                let shown = dreamed
                    .steps
                    .entry(event.cause.trim_start_matches("the dream: ").to_owned())
                    .or_default();
                if shown.len() < SHOWN_OF_EACH && !shown.contains(&memory) {
                    shown.push(memory);
                }
            }
            Ok(Some(dreamed))
        })
    }

    fn show(&self, dreamed: &Option<Dreamed>, screen: &mut Screen) {
        let Some(Dreamed { at, change, undone, steps }) = dreamed else {
            return screen.line("There has been no dream yet.");
        };
        let outcome = match (steps.is_empty(), undone) {
            (true, _) => "It changed nothing here.".to_owned(),
            (_, true) => "It has been undone.".to_owned(),
            _ => format!("To take it back: aelf undo {}", short_id(*change)),
        };
        screen.line(format!("The last dream was at {}. {outcome}", local_time(*at)));
        for (what, memories) in steps {
            screen.heading(what);
            screen.memories(memories, false, "");
        }
    }
}

/// Print one short line for Claude Code's status bar
///
/// It reads Claude Code's JSON on standard input, and starts no sidecar. `aelf setup --statusline` wires it.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Statusline {}

#[derive(Serialize)]
pub struct Glance {
    memories: usize,
    /// In this conversation's context.
    recalled: usize,
    persona: Option<String>,
    /// `paused`, `excluded` or `keyword only`.
    warning: Option<&'static str>,
}

impl Operation for Statusline {
    type Output = Glance;

    fn run(&self, caller: &Caller) -> Result<Glance> {
        let (sidecar, reach) = (caller.sidecar, caller.hook_reach()?);
        let recalled = caller.conversation.as_ref().map(|id| {
            sidecar.contexts.get(&contexts::key(id, None), caller.engine).lock().seen.count()
        });
        let warnings = [
            (sidecar.gaps.exclude(caller.engine.now(), reach[0].project, &caller.site), "excluded"),
            (sidecar.gaps.open().contains(&Reason::Paused), "paused"),
            (
                matches!(
                    caller.engine.model_state(Default::default()),
                    aelf_memory::embed::ModelState::Off(_)
                ),
                "keyword only",
            ),
        ];
        // Every turn leaves these, so they would only count the turns.
        let evidence = Filter::of_kinds(&[Kind::Exchange, Kind::Remark]);
        let learned = |store: &Reader| {
            Ok(store.count(&reach, &Filter::default())? - store.count(&reach, &evidence)?)
        };
        Ok(Glance {
            memories: caller.engine.read(learned)?,
            recalled: recalled.unwrap_or(0),
            persona: caller.base.persona.clone(),
            warning: warnings.into_iter().find(|(applies, _)| *applies).map(|(_, warning)| warning),
        })
    }

    fn show(&self, glance: &Glance, screen: &mut Screen) {
        let parts = [
            Some("aelf".to_owned()),
            glance.persona.as_ref().map(|name| aelf_memory::text::clip(name, 20)),
            Some(counted(glance.memories, "memory")),
            (glance.recalled > 0).then(|| format!("{} recalled", glance.recalled)),
            glance.warning.map(String::from),
        ];
        screen.line(parts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
    }
}
