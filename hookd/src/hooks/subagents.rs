//! Briefs a subagent: the rules and the pitfalls, and what its task would get as a first prompt.

use aelf_memory::recall::{Block, Prompt};
use aelf_memory::views::Briefing;
use anyhow::Result;

use super::{Answer, Hook, PROMPT_TIMEOUT};
use crate::contexts::{self, Delegation};

impl Hook<'_> {
    pub(super) fn on_subagent_start(&self, role: &Option<String>) -> Result<Option<Answer>> {
        let seen = self.context.lock().seen.clone();
        let mut block = Block::new(&seen, self.sidecar.config.get().briefing_tokens, self.now);
        let briefing = Briefing { is_hurried: true, ..Briefing::default() };
        self.sidecar.engine.brief(&self.scope.reach(), briefing, &mut block)?;
        // This event names only the role, and several of one role start in any order.
        let may_be_it = |one: &Delegation| one.role.is_none() || one.role == *role;
        self.context.lock().owed_task = !self.add_task(may_be_it, &mut block)?;
        self.deliver(block, None, false)
    }

    /// By its first result, the client has noted which call started it.
    pub(super) fn add_owed_task(&self, block: &mut Block) -> Result<()> {
        if std::mem::take(&mut self.context.lock().owed_task) {
            let place = self.event.subagent.as_deref().zip(self.event.transcript.as_deref());
            let call =
                place.and_then(|(subagent, path)| self.agent.call_that_started(subagent, path));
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
        engine
            .recall(&Prompt { timeout: PROMPT_TIMEOUT, ..Prompt::opening(&task, &reach) }, block)?;
        Ok(true)
    }
}
