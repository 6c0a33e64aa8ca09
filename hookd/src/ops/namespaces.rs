//! Listing namespaces, and clearing one.

use std::collections::BTreeMap;

use aelf_memory::policy::Right;
use aelf_memory::record::short_id;
use aelf_memory::store::Filter;
use aelf_memory::{Id, Memory, Scope, Source, Status};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Place, Screen};

/// List the namespaces that have memories, apart from the default one
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Namespaces {}

impl Operation for Namespaces {
    type Output = BTreeMap<String, usize>;

    fn run(&self, caller: &Caller) -> Result<Self::Output> {
        caller.may(Right::AllNamespaces)?;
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
    /// Erase it for good, as `aelf purge` does, with all that was forgotten there before and
    /// your copies of teammates' memories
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
        let Place { project, persona, shared, .. } = caller.place;
        let project = match project {
            Some(_) if caller.sees_other_projects() => caller.hook_reach()?[0].project,
            _ => None,
        };
        ensure!(
            caller.base.namespace.is_some() || project.is_some(),
            "say what to clear: --namespace NAME or, as the user, --project NAME"
        );
        let names_a_persona = persona.is_some() || *shared;
        let mut scopes = caller.engine.read(|store| store.scopes_in_use())?;
        let prefix = caller.base.namespace.as_ref().map(|name| format!("{name}/"));
        let is_an_end_users = |scope: &Scope| {
            scope
                .namespace
                .as_ref()
                .zip(prefix.as_ref())
                .is_some_and(|(name, prefix)| name.starts_with(prefix))
        };
        if scopes.iter().any(is_an_end_users) {
            caller.remark("Its end users have namespaces of their own, which stay; `aelf namespaces` lists them.".to_owned());
        }
        scopes.retain(|scope| {
            scope.namespace == caller.base.namespace
                && project.is_none_or(|id| scope.project == Some(id))
                && (!names_a_persona || scope.persona == caller.base.persona)
        });
        let (cleared, change) =
            caller.write("cleared", |change| Ok((change.clear(&scopes)?.len(), change.id)))?;
        if self.purge {
            let mut retired = Vec::new();
            let mut take = |memory: Memory| {
                let is_gone = memory.status != Status::Live || memory.source == Source::Teammate;
                retired.extend(is_gone.then_some(memory));
                Ok(())
            };
            caller.engine.read(|store| {
                scopes.iter().try_for_each(|scope| store.each_memory(Some(scope), &mut take))
            })?;
            caller.sidecar.purge(caller.actor, &retired)?;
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
