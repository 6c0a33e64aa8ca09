//! Memory before and after each call that an application makes to its model.

use aelf_memory::recall::RecallLog;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::search::Injection;
use super::{Caller, Operation, Screen};

impl Caller<'_> {
    pub(super) fn application_context(
        &self,
        said: &str,
        earlier: &[String],
    ) -> Result<(String, RecallLog)> {
        let (text, log) = self.engine.context_for(
            &self.hook_reach()?,
            said,
            earlier,
            self.sidecar.config.get().budget_tokens,
        )?;
        Ok((text.unwrap_or_default(), log))
    }
}

/// The proxy asks what to add to a call.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct BeforeCall {
    pub said: String,
    pub earlier: Vec<String>,
}

impl Operation for BeforeCall {
    type Output = Injection;

    fn run(&self, caller: &Caller) -> Result<Injection> {
        let (context, log) = caller.application_context(&self.said, &self.earlier)?;
        let tokens = log.tokens;
        caller.sidecar.log_later(log, &caller.site);
        Ok(Injection { context, tokens })
    }

    fn show(&self, injection: &Injection, screen: &mut Screen) {
        screen.page(&injection.context);
    }
}

/// The proxy reports an exchange.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AfterCall {
    pub said: String,
    pub answered: String,
}

impl Operation for AfterCall {
    type Output = ();

    fn run(&self, caller: &Caller) -> Result<()> {
        let scope = caller.scope_to_write()?;
        if caller.sidecar.gaps.cover(caller.engine.now(), scope.project, &caller.site.root) {
            return Ok(());
        }
        let memories = caller.engine.read_exchange(&scope, &self.said, &self.answered)?;
        caller
            .engine
            .write("said in a chat", |change| caller.engine.keep_exchange(change, memories))?;
        caller.sidecar.after_write(&scope);
        Ok(())
    }

    fn show(&self, (): &(), _: &mut Screen) {}
}
