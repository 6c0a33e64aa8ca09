//! Runs: a task, its steps and its outcome. They are recalled like any other memory.

use aelf_memory::kinds::run::{Run, RunState};
use aelf_memory::policy::Actor;
use aelf_memory::{Kind, Memory};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::local_time;
use super::{Caller, Operation, Screen, operations, words};

const COMPLETED: u8 = 0;
const FAILED: u8 = 1;
const CANCELLED: u8 = 2;

operations! {
    /// Track a piece of work, step by step
    RunOps {
        Start(Start),
        Step(Step),
        /// Finish a run that succeeded
        Complete(Finish<COMPLETED>),
        /// Finish a run that failed
        Fail(Finish<FAILED>),
        /// Give a run up
        Cancel(Finish<CANCELLED>),
        List(ListRuns),
        Show(ShowRun),
    }
}

/// Start a run
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Start {
    /// What is to be done
    #[arg(value_parser = words)]
    task: String,
    /// Who does it
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Tags, separated by commas
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
}

impl Operation for Start {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let (task, agent) = (self.task.clone(), self.agent.clone());
        let mut run = caller.compose(Run {
            task,
            agent,
            state: RunState::Running,
            steps: Vec::new(),
            outcome: None,
            ended_at: None,
        })?;
        run.add_tags(&self.tags);
        caller.keep(run)
    }

    fn show(&self, run: &Memory, screen: &mut Screen) {
        screen.memory(run, false);
    }
}

impl Caller<'_> {
    /// Once an agent has written in a run, it is no longer the user's words alone.
    fn advance(&self, id: &str, edit: impl FnOnce(&mut Run)) -> Result<Memory> {
        let source =
            |run: &Memory| if self.actor == Actor::User { run.source } else { self.source() };
        let advanced = self.change(id, "advanced", |change, run| {
            change.advance(Memory { source: source(&run), ..run }, edit)
        })?;
        self.embedded(advanced)
    }
}

/// Add a step to a run
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Step {
    /// The run's id
    id: String,
    /// What was done or found
    #[arg(value_parser = words, allow_hyphen_values = true)]
    description: String,
}

impl Operation for Step {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.advance(&self.id, |run| {
            run.steps.push((caller.engine.now(), self.description.clone()))
        })
    }

    fn show(&self, run: &Memory, screen: &mut Screen) {
        screen.memory(run, true);
    }
}

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Finish<const HOW: u8> {
    /// The run's id
    id: String,
    /// How it ended
    #[arg(value_parser = words, allow_hyphen_values = true)]
    outcome: Option<String>,
}

impl<const HOW: u8> Operation for Finish<HOW> {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let state = match HOW {
            COMPLETED => RunState::Completed,
            FAILED => RunState::Failed,
            _ => RunState::Cancelled,
        };
        caller.advance(&self.id, |run| {
            (run.state, run.outcome, run.ended_at) =
                (state, self.outcome.clone(), Some(caller.engine.now()))
        })
    }

    fn show(&self, run: &Memory, screen: &mut Screen) {
        screen.memory(run, false);
    }
}

/// List runs, newest first
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListRuns {
    /// running, completed, failed or cancelled
    #[arg(long)]
    status: Option<RunState>,
    /// At most this many
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

impl Operation for ListRuns {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.listed(Kind::Run, self.limit, |one| {
            self.status.is_none_or(|state| one.run().is_some_and(|run| run.state == state))
        })
    }

    fn show(&self, runs: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(runs, false, "No such runs.");
    }
}

/// Show a run with its steps and how long it took
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowRun {
    /// Its id
    id: String,
}

impl Operation for ShowRun {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let found = caller.find(&self.id)?;
        ensure!(found.run().is_some(), "{} is no run; `aelf run list` lists them", self.id);
        Ok(found)
    }

    fn show(&self, memory: &Memory, screen: &mut Screen) {
        let Some(run) = memory.run() else { return };
        let took = jiff::SignedDuration::from_secs(
            run.ended_at.unwrap_or(screen.now).duration_since(memory.at).as_secs(),
        );
        screen.line(&run.task);
        screen.fields([
            ("status", Some(run.state.to_string())),
            ("agent", run.agent.clone()),
            ("started", Some(local_time(memory.at))),
            ("duration", Some(format!("{took:#}"))),
            ("outcome", run.outcome.clone()),
        ]);
        (1..).zip(&run.steps).for_each(|(number, (at, step))| {
            screen.line(format!("{number}. {} {step}", local_time(*at)))
        });
    }
}
