//! Where work stands.

use std::path::PathBuf;

use aelf_memory::recall::{Block, Seen, tokens_in};
use aelf_memory::remember::Remembered;
use aelf_memory::{Details, Kind, Memory, Source};
use anyhow::{Result, ensure};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::search::Injection;
use super::{Caller, Operation, Screen};
use crate::briefing::Occasion;
use crate::git;

/// Note where work stands, for the next conversation's briefing
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Snapshot {
    /// What was done and what is left
    summary: String,
}

impl Operation for Snapshot {
    type Output = Remembered;

    fn run(&self, caller: &Caller) -> Result<Remembered> {
        let snapshot = Memory::new(
            caller.scope_to_write()?,
            Kind::Snapshot,
            caller.source(),
            self.summary.trim(),
            caller.engine.now(),
        );
        caller.state(snapshot)
    }

    fn show(&self, stated: &Remembered, screen: &mut Screen) {
        screen.remembered(stated);
    }
}

/// Take a snapshot from git: the uncommitted files and the last two hours' commits
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AutoSnapshot {}

impl Operation for AutoSnapshot {
    type Output = Option<Memory>;

    fn run(&self, caller: &Caller) -> Result<Option<Memory>> {
        ensure!(
            caller.site.is_git(),
            "this folder is in no git repository; `aelf snapshot \"…\"` works anywhere"
        );
        let now = caller.engine.now();
        let work = git::recent_work(&caller.site.root, now - SignedDuration::from_hours(2))?;
        if work.is_empty() {
            return Ok(None);
        }
        let snapshot =
            Memory::new(caller.scope_to_write()?, Kind::Snapshot, Source::Tool, &work.text(), now);
        Ok(Some(
            caller.state(Memory { details: Some(Details::Snapshot(work)), ..snapshot })?.memory,
        ))
    }

    fn show(&self, snapshot: &Option<Memory>, screen: &mut Screen) {
        screen.memories(
            snapshot.as_slice(),
            true,
            "Nothing is uncommitted, and nothing was committed in the last two hours.",
        );
    }
}

/// Print what a new conversation is told before its first prompt
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Briefing {}

impl Operation for Briefing {
    type Output = Injection;

    fn run(&self, caller: &Caller) -> Result<Injection> {
        caller.wait_for_capture();
        let seen = Seen::default();
        let mut block =
            Block::new(&seen, caller.sidecar.config.get().briefing_tokens, caller.engine.now());
        let occasion = Occasion { continues: Some(&[]), is_attended: true, is_hurried: false };
        caller.sidecar.brief(
            &caller.hook_reach()?,
            &caller.site,
            (caller.agent, caller.hello),
            occasion,
            &mut block,
        )?;
        let context = block.finish().0.unwrap_or_default();
        Ok(Injection { tokens: tokens_in(&context), context })
    }

    fn show(&self, briefing: &Injection, screen: &mut Screen) {
        screen.line(if briefing.tokens > 0 {
            &briefing.context
        } else {
            "There is nothing to tell yet."
        });
    }
}

/// Print this project's MEMORY.md
///
/// aelf keeps the file current in its own folder, and puts none in your repository.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct MemoryMd {
    /// Print where the file is
    #[arg(long)]
    path: bool,
}

#[derive(Serialize)]
pub struct Page {
    path: Option<PathBuf>,
    markdown: String,
}

impl Operation for MemoryMd {
    type Output = Page;

    fn run(&self, caller: &Caller) -> Result<Page> {
        caller.wait_for_capture();
        let reach = caller.hook_reach()?;
        let project = caller
            .sidecar
            .projects
            .all()
            .into_iter()
            .find(|project| Some(project.id) == reach[0].project);
        ensure!(
            project.is_some() || !self.path,
            "only a project has a MEMORY.md; go to one, or give --project"
        );
        let markdown = caller
            .engine
            .memory_md(&reach, project.as_ref().map_or("global", |project| &project.name))?;
        let path = project.map(|project| caller.sidecar.write_page(&project)).transpose()?;
        Ok(Page { path, markdown })
    }

    fn show(&self, page: &Page, screen: &mut Screen) {
        match page.path.as_ref().filter(|_| self.path) {
            Some(path) => screen.line(path.display()),
            None => screen.page(&page.markdown),
        }
    }
}
