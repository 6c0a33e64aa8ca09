//! Gathers what the briefing needs to know about the place where a conversation starts.

use aelf_agents::Agent;
use aelf_hook_client::wire::Hello;
use aelf_memory::Scope;
use aelf_memory::recall::Block;
use aelf_memory::views::{Briefing, Start};
use anyhow::Result;

use crate::git;
use crate::projects::Site;
use crate::sidecar::Sidecar;

pub struct Occasion<'a> {
    /// The conversations whose work goes on. `None` if the agent still has its context.
    pub continues: Option<&'a [String]>,
    pub is_attended: bool,
    pub is_hurried: bool,
}

impl Sidecar {
    pub fn brief(
        &self,
        reach: &[Scope],
        site: &Site,
        (agent, hello): (&dyn Agent, &Hello),
        occasion: Occasion,
        block: &mut Block,
    ) -> Result<()> {
        let known =
            agent.instructions(agent.folder(hello).as_deref(), &site.root, site.main_checkout());
        let is_here = self.projects.find(site) == reach[0].project;
        let (checkout, branch) = (
            Some(site.checkout()).filter(|_| is_here),
            git::branch(&site.root).filter(|_| is_here),
        );
        let start = occasion.continues.map(|continues| Start {
            continues,
            checkout: checkout.as_deref(),
            branch: branch.as_deref(),
            invites_summaries: occasion.is_attended && self.config.get().remember_line,
        });
        self.engine.brief(
            reach,
            Briefing { start, known: &known, is_hurried: occasion.is_hurried },
            block,
        )
    }

    /// Ranks what was said while nobody waits, so that the next briefing finds it done.
    pub fn rank_guidance_soon(&self, scope: Scope) {
        self.later(0, move |sidecar| {
            sidecar.upkeep.push("ranking guidance", 0, move |sidecar| {
                sidecar.engine.guidance(&scope, true).map(drop)
            });
            Ok(())
        });
    }
}
