//! Choosing what goes to the shared database.

use aelf_memory::Scope;
use aelf_memory::store::Filter;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen, words};
use crate::sharing;

impl Caller<'_> {
    fn scope_to_share(&self) -> Result<Scope> {
        ensure!(self.is_user(), "only the user chooses what is shared");
        Ok(if self.base.namespace.is_some() {
            self.base.widest()
        } else {
            Scope { persona: None, ..self.scope_to_write()? }
        })
    }
}

/// Share this project through PostgreSQL, with your other machines and whoever else shares it
///
/// With --namespace it shares that, but for any projects in it, and with --global your global memories and profile, which go
/// to your own machines only. What is private to a persona is never shared.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Share {
    /// The project's name there [default: that of the share with the same remote, else its own]
    #[arg(long = "as", value_name = "NAME", value_parser = words)]
    name: Option<String>,
}

impl Operation for Share {
    type Output = sharing::Share;

    fn run(&self, caller: &Caller) -> Result<sharing::Share> {
        let folder = caller.place.project.clone().unwrap_or_else(|| caller.site.name());
        caller.sidecar.start_sharing(caller.scope_to_share()?, self.name.as_deref(), &folder)
    }

    fn show(&self, share: &sharing::Share, screen: &mut Screen) {
        screen.line(format!("Shared as {}, and in step.", share.name));
    }
}

/// Stop sharing this project, on all your machines; each side keeps what it has
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Unshare {}

impl Operation for Unshare {
    type Output = sharing::Share;

    fn run(&self, caller: &Caller) -> Result<sharing::Share> {
        caller.sidecar.stop_sharing(&caller.scope_to_share()?)
    }

    fn show(&self, share: &sharing::Share, screen: &mut Screen) {
        screen.line(format!(
            "{} is no longer shared. What was sent stays in the database.",
            share.name
        ));
    }
}

/// Get in step with the database now, and list what is shared
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Shares {}

#[derive(Serialize)]
pub struct InStep {
    author: String,
    shares: Vec<(String, usize)>,
}

impl Operation for Shares {
    type Output = InStep;

    fn run(&self, caller: &Caller) -> Result<InStep> {
        ensure!(caller.is_user(), "only the user sees what is shared");
        caller.settle();
        let author = caller.sidecar.share_now()?;
        let counted = |share: sharing::Share| {
            Ok((
                share.name,
                caller.engine.read(|store| store.count(&[share.scope], &Filter::default()))?,
            ))
        };
        Ok(InStep {
            author,
            shares: caller.sidecar.shares()?.into_iter().map(counted).collect::<Result<_>>()?,
        })
    }

    fn show(&self, InStep { author, shares }: &InStep, screen: &mut Screen) {
        screen.line(format!("In step, as {author}."));
        shares.iter().for_each(|(name, count)| {
            screen.line(format!("{name:<32} {}", counted(*count, "memory")))
        });
        if shares.is_empty() {
            screen.aside("Nothing is shared yet. `aelf share` shares the current project.");
        }
    }
}
