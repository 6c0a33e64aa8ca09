//! Upkeep that runs unattended, and so must be unable to do harm.
//!
//! Each pass only plans. Its steps are applied as the events of one change, so one undo takes
//! the whole dream back, and each step is taken once ever, so what was undone stays undone.
//! A dream looks at what was written since the last, and one that is killed goes on from there.

pub mod evolution;
mod housekeeping;
mod lookalikes;
mod passes;
pub mod schedule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashSet;
pub use housekeeping::{GC_DAYS, Tidied};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::record::{Id, Kind, Memory, Scope, Status, new_id};
use crate::store::{Change, Filter, Reader};
use crate::text::{Hash, hash};

const SETTING: &str = "dream";
/// The memories that are planned for, and then committed, together.
const CHUNK: u32 = 1000;
/// A dream's own changes are looked at again. Others' may never stop coming.
const MAX_EXTRA_CHUNKS: usize = 50;

type Apply = Box<dyn Fn(&mut Change, Vec<Memory>) -> Result<()> + Send>;
type Pass = fn(&mut Night) -> Result<()>;

/// In order. Contradictions come before duplicates, because similar is not the same.
const PASSES: [Pass; 5] =
    [lookalikes::reconcile, passes::dates, passes::tags, passes::standing, passes::everywhere];

/// These look at a scope as a whole, and not at what is new in it.
const DUE: [Pass; 2] = [passes::expiry, passes::overdue];

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Shared scopes that another machine is dreaming over, or that cannot be reached.
    pub except: &'a [Scope],
    /// Projects whose rules are never made global: they may be one with any other, or are shared.
    pub kept_apart: &'a [Id],
    pub dry_run: bool,
    /// Look at every memory, and not just at those written since the last dream.
    pub all: bool,
}

/// One thing that a dream did, or would do.
#[derive(Serialize)]
pub struct Step {
    /// What sort of step, as a report's heading.
    pub what: &'static str,
    /// As they were before. The first is the one that stays.
    pub memories: Vec<Memory>,
    #[serde(skip)]
    identity: Hash,
    /// Takes the memories as they are by then.
    #[serde(skip)]
    apply: Apply,
}

#[derive(Default, Serialize)]
pub struct Report {
    /// For `aelf undo`.
    pub change: Id,
    pub examined: usize,
    pub counts: BTreeMap<&'static str, usize>,
    /// The first of each sort.
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub changed: Vec<Scope>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// For each scope, by its key, the last `rev` that was examined.
    examined: BTreeMap<String, i64>,
    /// The change of a dream that has not finished.
    unfinished: Option<Id>,
    /// When the last one finished, and its change.
    pub last: Option<(Timestamp, Id)>,
}

impl Reader<'_> {
    pub fn dream_journal(&self) -> Result<Journal> {
        Ok(self.setting(SETTING)?.unwrap_or_default())
    }
}

/// What the passes see of one scope, and what they plan.
struct Night<'a> {
    engine: &'a Engine,
    store: &'a Reader<'a>,
    now: Timestamp,
    scope: &'a Scope,
    /// The live memories to examine.
    fresh: &'a [Memory],
    /// Whether they are few enough to compare each with all of the scope.
    thorough: bool,
    kept_apart: &'a [Id],
    /// Those that a planned step retires.
    leaving: &'a mut HashSet<Id>,
    planned: &'a mut HashSet<Hash>,
    steps: Vec<Step>,
}

fn step_identity(what: &str, memories: impl IntoIterator<Item = Id>, detail: &str) -> Hash {
    let ids: std::collections::BTreeSet<String> =
        memories.into_iter().map(|id| id.to_string()).collect();
    hash(&[what, &ids.into_iter().collect::<String>(), detail])
}

/// What a dream has planned so far, which in a dry run the store does not tell.
#[derive(Default)]
struct Plans {
    kept_apart: Vec<Id>,
    steps: HashSet<Hash>,
    leaving: HashSet<Id>,
}

impl Night<'_> {
    /// Plans a step, unless one with the same memories and `detail` was ever taken.
    fn plan(
        &mut self,
        what: &'static str,
        memories: &[&Memory],
        detail: &str,
        apply: impl Fn(&mut Change, Vec<Memory>) -> Result<()> + Send + 'static,
    ) -> Result<bool> {
        let identity = step_identity(what, memories.iter().map(|memory| memory.id), detail);
        let is_new = !self.store.was_handled(identity)? && self.planned.insert(identity);
        if is_new {
            self.steps.push(Step {
                what,
                memories: memories.iter().copied().cloned().collect(),
                identity,
                apply: Box::new(apply),
            });
        }
        Ok(is_new)
    }
}

impl Engine {
    /// `go_on` is told how many memories have been examined, and can stop the dream with an error.
    pub fn dream(&self, options: Options, go_on: impl Fn(usize) -> Result<()>) -> Result<Report> {
        let (mut journal, scopes) =
            self.read(|store| Ok((store.dream_journal()?, store.scopes_in_use()?)))?;
        let mut report = Report {
            change: *journal.unfinished.get_or_insert_with(|| new_id(self.now())),
            ..Report::default()
        };
        let mut plans = Plans { kept_apart: options.kept_apart.to_vec(), ..Plans::default() };
        if options.all {
            journal.examined.clear();
        }
        for scope in scopes.iter().filter(|scope| !options.except.contains(scope)) {
            self.dream_chunk(
                scope,
                &[],
                &[&DUE[..], &evolution::PASSES].concat(),
                &mut plans,
                &mut report,
                (!options.dry_run).then_some(&journal),
            )?;
            let (started, mut extra_chunks) = (self.read(|store| store.last_rev())?, 0);
            while extra_chunks < MAX_EXTRA_CHUNKS {
                let examined = journal.examined.entry(scope.key()).or_default();
                let rows = self.read(|store| store.written_after(scope, *examined, CHUNK))?;
                let Some(last) = rows.last().map(|row| row.rev) else { break };
                let is_first_look = |row: &&crate::store::IndexRow| {
                    row.rev <= started && row.memory.status == Status::Live
                };
                report.examined += rows.iter().filter(is_first_look).count();
                (*examined, extra_chunks) = (last, extra_chunks + usize::from(last > started));
                let fresh: Vec<Memory> = rows
                    .into_iter()
                    .map(|row| row.memory)
                    .filter(|memory| memory.is_live(self.now()) && !memory.is_evidence())
                    .collect();
                self.dream_chunk(
                    scope,
                    &fresh,
                    &PASSES,
                    &mut plans,
                    &mut report,
                    (!options.dry_run).then_some(&journal),
                )?;
                go_on(report.examined)?;
            }
        }
        if !options.dry_run {
            let journal =
                Journal { unfinished: None, last: Some((self.now(), report.change)), ..journal };
            self.write("", |change| change.set(SETTING, &journal))?;
        }
        Ok(report)
    }

    /// Retires what is past its expiry, as a dream does, and nothing else.
    pub fn expire(&self) -> Result<Report> {
        let mut report = Report { change: new_id(self.now()), ..Report::default() };
        let (journal, scopes) =
            self.read(|store| Ok((store.dream_journal()?, store.scopes_in_use()?)))?;
        for scope in &scopes {
            self.dream_chunk(scope, &[], &DUE, &mut Plans::default(), &mut report, Some(&journal))?;
        }
        Ok(report)
    }

    /// The passes that learn from scored interactions, and consolidation of the latest lessons,
    /// for one scope. Its cost does not grow with the store.
    pub fn evolve(&self, scope: &Scope) -> Result<Report> {
        const LESSONS: usize = 40;
        let mut report = Report { change: new_id(self.now()), ..Report::default() };
        let latest = Filter::of_kinds(&[Kind::Lesson]).first(LESSONS);
        let (journal, lessons) = self.read(|store| {
            Ok((store.dream_journal()?, store.list(std::slice::from_ref(scope), &latest)?))
        })?;
        let passes = [&evolution::PASSES[..], &[lookalikes::reconcile]].concat();
        self.dream_chunk(
            scope,
            &lessons,
            &passes,
            &mut Plans::default(),
            &mut report,
            Some(&journal),
        )?;
        Ok(report)
    }

    /// Plans, and with a `journal` to save along with them, applies the steps.
    fn dream_chunk(
        &self,
        scope: &Scope,
        fresh: &[Memory],
        passes: &[Pass],
        plans: &mut Plans,
        report: &mut Report,
        journal: Option<&Journal>,
    ) -> Result<()> {
        let thorough = report.examined < CHUNK as usize;
        let mut steps = self.read(|store| {
            let mut night = Night {
                engine: self,
                store,
                now: self.now(),
                scope,
                fresh,
                thorough,
                kept_apart: &plans.kept_apart,
                leaving: &mut plans.leaving,
                planned: &mut plans.steps,
                steps: Vec::new(),
            };
            passes.iter().try_for_each(|pass| pass(&mut night))?;
            Ok(night.steps)
        })?;
        if let Some(journal) = journal.filter(|_| !fresh.is_empty() || !steps.is_empty()) {
            self.write("", |change| {
                change.id = report.change;
                let taken: Result<Vec<bool>> =
                    steps.iter().map(|step| take(change, step)).collect();
                let mut taken = taken?.into_iter();
                steps.retain(|_| taken.next() == Some(true));
                report.changed.extend(change.scopes_written());
                change.set(SETTING, journal)
            })?;
        }
        for step in steps {
            const SHOWN_OF_EACH: usize = 20;
            let count = report.counts.entry(step.what).or_default();
            *count += 1;
            report.steps.extend((*count <= SHOWN_OF_EACH).then_some(step));
        }
        Ok(())
    }
}

/// Applies a step, unless one of its memories has been retired or reworded since the planning.
fn take(change: &mut Change, step: &Step) -> Result<bool> {
    let mut current = Vec::new();
    for planned in &step.memories {
        let is_as_planned = |now: &Memory| {
            now.status == Status::Live && now.text == planned.text && now.locked == planned.locked
        };
        let Some(memory) = change.get(planned.id)?.filter(is_as_planned) else { return Ok(false) };
        current.push(memory);
    }
    change.cause = format!("the dream: {}", step.what);
    change.mark_for_good(step.identity)?;
    Ok(change.if_allowed(|change| (step.apply)(change, current))?.is_some())
}
