//! Briefs a subagent: the rules and the pitfalls, and what its task would get as a first prompt.

use aelf_memory::recall::{Block, Prompt};
use aelf_memory::views::Briefing;
use anyhow::Result;

use super::{Answer, Hook, PROMPT_PATIENCE};
use crate::claude::payload::Payload;
use crate::claude::transcript::call_that_started;
use crate::contexts::{self, Delegation};

impl Hook<'_> {
    pub(super) fn on_subagent_start(&self, payload: &Payload) -> Result<Option<Answer>> {
        let seen = self.context.lock().seen.clone();
        let mut block = Block::new(&seen, self.sidecar.config.get().briefing_tokens, self.now);
        let briefing = Briefing { is_hurried: true, ..Briefing::default() };
        self.sidecar.engine.brief(&self.scope.reach(), briefing, &mut block)?;
        // This event names only the kind, and several of one kind start in any order.
        let may_be_it = |one: &Delegation| one.kind.is_none() || one.kind == payload.agent_type;
        self.context.lock().owed_task = !self.add_task(may_be_it, &mut block)?;
        self.deliver(block, None, false)
    }

    /// By its first result, the client has noted which call started it.
    pub(super) fn add_owed_task(&self, payload: &Payload, block: &mut Block) -> Result<()> {
        if std::mem::take(&mut self.context.lock().owed_task) {
            let place = payload.transcript_path.as_deref().zip(payload.agent_id.as_deref());
            let call = place.and_then(|(transcript, agent)| call_that_started(transcript, agent));
            self.add_task(|one| call.is_some() && one.call == call, block)?;
        }
        Ok(())
    }

    /// Tells whether just one of the tasks that were handed out `may_be_it`.
    fn add_task(&self, may_be_it: impl Fn(&Delegation) -> bool, block: &mut Block) -> Result<bool> {
        let engine = &self.sidecar.engine;
        let parent = self.sidecar.contexts.get(&contexts::key(&self.conversation, None), engine);
        let Some(task) = parent.lock().take_task(may_be_it) else { return Ok(false) };
        block.allow(self.sidecar.config.get().budget_tokens);
        let reach = self.scope.reach();
        engine.recall(
            &Prompt { patience: PROMPT_PATIENCE, ..Prompt::opening(&task, &reach) },
            block,
        )?;
        Ok(true)
    }
}
