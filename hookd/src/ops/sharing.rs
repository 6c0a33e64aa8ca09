//! Choosing what goes to the shared database.

use aelf_memory::policy::Right;
use aelf_memory::store::Filter;
use aelf_memory::{Memory, Scope};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen, words};
use crate::sharing;

impl Caller<'_> {
    fn scope_to_share(&self) -> Result<Scope> {
        self.may(Right::Share)?;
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
/// to your own machines only. Only what is live goes, and without its past. Conversations, and what is
/// private to a persona, are never shared. In a terminal it first shows what would go, and asks.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Share {
    /// The project's name there [default: that of the share with the same remote, else its own]
    #[arg(long = "as", value_name = "NAME", value_parser = words)]
    name: Option<String>,
    /// List what would be sent, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, conflicts_with = "dry_run")]
    pub yes: bool,
}

impl Share {
    pub fn preview() -> Self {
        Self { name: None, dry_run: true, yes: false }
    }
}

#[derive(Serialize)]
pub struct Shared {
    /// `None` in a dry run.
    #[serde(flatten)]
    share: Option<sharing::Share>,
    memories: Vec<Memory>,
}

impl Operation for Share {
    type Output = Shared;

    fn run(&self, caller: &Caller) -> Result<Shared> {
        let (scope, now) = (caller.scope_to_share()?, caller.engine.now());
        caller.wait_for_capture();
        let goes = |memory: &Memory| memory.is_for_others() && memory.is_live(now);
        let memories = caller.engine.read(|store| {
            store.list_where(std::slice::from_ref(&scope), &Filter::default(), goes)
        })?;
        let folder = caller.place.project.clone().unwrap_or_else(|| caller.site.name());
        let start = || caller.sidecar.start_sharing(scope, self.name.as_deref(), &folder);
        Ok(Shared { share: (!self.dry_run).then(start).transpose()?, memories })
    }

    fn show(&self, Shared { share, memories }: &Shared, screen: &mut Screen) {
        let count = counted(memories.len(), "memory");
        match share {
            Some(share) => screen.line(format!(
                "Shared as {}, and in step: {count}. `aelf share --dry-run` lists them.",
                share.name
            )),
            None => {
                memories.iter().for_each(|memory| screen.memory(memory, false));
                screen.line(format!(
                    "Sharing sends these {count}, and from then on what is added or changed."
                ));
            }
        }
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
        caller.may(Right::Share)?;
        caller.wait_for_capture();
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
