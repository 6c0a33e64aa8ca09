//! A piece of work, with its steps and how it ended.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Composed, Kind};
use crate::named_enum::named_enum;
use crate::record::{Memory, Status};
use crate::store::{Action, Change};

/// Each step's event holds all earlier steps, so their cost grows with the square of this.
pub const MAX_STEPS: usize = 200;

named_enum! {
    RunState, "status of a run" {
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub task: String,
    pub agent: Option<String>,
    pub state: RunState,
    pub steps: Vec<(Timestamp, String)>,
    pub outcome: Option<String>,
    pub ended_at: Option<Timestamp>,
}

impl Composed for Run {
    const KIND: Kind = Kind::Run;

    fn text(&self) -> String {
        let outcome =
            self.outcome.as_ref().map(|outcome| format!(": {outcome}")).unwrap_or_default();
        let steps = (1..).zip(&self.steps).map(|(number, (_, step))| format!("\n{number}. {step}"));
        format!("{} ({}{outcome}){}", self.task, self.state, steps.collect::<String>())
    }
}

impl Change<'_> {
    /// Changes a run that is still going.
    pub fn advance(&mut self, memory: Memory, edit: impl FnOnce(&mut Run)) -> Result<Memory> {
        let id = memory.short_id();
        let run = memory.run().filter(|_| memory.status == Status::Live);
        let mut run =
            run.with_context(|| format!("{id} is no run; `aelf run list` lists them"))?.clone();
        ensure!(
            run.state == RunState::Running,
            "the run {id} is {}; `aelf run start` begins another",
            run.state
        );
        edit(&mut run);
        ensure!(
            run.steps.len() <= MAX_STEPS,
            "a run has at most {MAX_STEPS} steps; complete it, and start another"
        );
        let advanced = Memory { confirmed_at: self.now, ..memory.recomposed(run) };
        self.save(&advanced, Action::Updated)?;
        Ok(advanced)
    }
}
