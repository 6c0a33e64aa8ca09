//! What applications need: namespaces, and memory before and after each call to their model.

use std::collections::BTreeMap;

use aelf_memory::Id;
use aelf_memory::recall::RecallLog;
use aelf_memory::record::short_id;
use aelf_memory::store::Filter;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::search::Injection;
use super::{Caller, Operation, Screen};

/// List the namespaces that have memories, apart from the default one
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Namespaces {}

impl Operation for Namespaces {
    type Output = BTreeMap<String, usize>;

    fn run(&self, caller: &Caller) -> Result<Self::Output> {
        ensure!(caller.is_user(), "an agent sees its own namespace only");
        caller.engine.read(|store| {
            let mut counts = BTreeMap::new();
            for scope in store.scopes_in_use()? {
                let Some(name) = scope.namespace.clone() else { continue };
                *counts.entry(name).or_default() += store.count(&[scope], &Filter::default())?;
            }
            counts.retain(|_, count| *count > 0);
            Ok(counts)
        })
    }

    fn show(&self, counts: &Self::Output, screen: &mut Screen) {
        counts.iter().for_each(|(name, count)| {
            screen.line(format!("{name:<32} {}", counted(*count, "memory")))
        });
        if counts.is_empty() {
            screen.line("There is only the default namespace.");
        }
    }
}

/// Forget all of a namespace, or of the project that --project names
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Clear {
    /// Erase it for good, as `aelf purge` does, with all that was forgotten there before
    #[arg(long)]
    purge: bool,
}

#[derive(Serialize)]
pub struct Cleared {
    cleared: usize,
    /// For `aelf undo`.
    change: Option<Id>,
}

impl Operation for Clear {
    type Output = Cleared;

    fn run(&self, caller: &Caller) -> Result<Cleared> {
        let project = caller
            .place
            .project
            .as_ref()
            .filter(|_| caller.is_user())
            .map(|_| caller.hook_reach())
            .transpose()?;
        let project = project.and_then(|reach| reach[0].project);
        caller
            .base
            .namespace
            .as_ref()
            .map(drop)
            .or(project.map(drop))
            .context("say what to clear: --namespace NAME or, as the user, --project NAME")?;
        let mut scopes = caller.engine.read(|store| store.scopes_in_use())?;
        scopes.retain(|scope| {
            scope.namespace == caller.base.namespace
                && project.is_none_or(|id| scope.project == Some(id))
        });
        let (cleared, change) = caller.write("cleared", |change| {
            Ok((change.clear(&scopes, caller.is_user())?.len(), change.id))
        })?;
        if self.purge {
            let mut retired = Vec::new();
            let mut take = |memory: aelf_memory::Memory| {
                retired.extend((memory.status != aelf_memory::Status::Live).then_some(memory));
                Ok(())
            };
            caller.engine.read(|store| {
                scopes.iter().try_for_each(|scope| store.each_memory(Some(scope), &mut take))
            })?;
            caller.sidecar.purge(&retired)?;
        }
        Ok(Cleared { cleared, change: (!self.purge && cleared > 0).then_some(change) })
    }

    fn show(&self, Cleared { cleared, change }: &Cleared, screen: &mut Screen) {
        screen.line(format!(
            "{} {}.",
            if self.purge { "Erased" } else { "Forgot" },
            counted(*cleared, "memory")
        ));
        change.inspect(|id| screen.aside(format!("To take it back: aelf undo {}", short_id(*id))));
    }
}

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
