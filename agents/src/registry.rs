//! The agents that aelf knows, and which of them is calling.

use aelf_hook_client::wire::{self, Hello};
use aelf_memory::policy::Actor;

use crate::agent::{Agent, Shell};

macro_rules! register {
    ($($folder:ident),+) => {
        /// The first is the default.
        pub const AGENTS: &[&dyn Agent] = &[$(crate::$folder::AGENT),+];
        /// The environment variables that each agent's code reads. No others leave a client.
        pub const VARIABLES: &[&[&str]] = &[$(crate::$folder::VARIABLES),+];
    };
}
register!(claude, codex, copilot);

/// With no name, the default agent.
pub fn agent_named(name: Option<&str>) -> Option<&'static dyn Agent> {
    AGENTS.iter().copied().find(|agent| name.is_none_or(|name| agent.name() == name))
}

/// The agent that a hook was wired for. `None` if that is unknown, or if another has run it.
pub fn agent_of_hook(hello: &Hello) -> Option<&'static dyn Agent> {
    let wired = agent_named(hello.variable(wire::AGENT))?;
    let is_borrowed =
        AGENTS.iter().any(|other| other.name() != wired.name() && other.has_run_hook(hello));
    (!is_borrowed).then_some(wired)
}

/// The agent in whose shell a command runs, or else the default one.
pub fn shell_of(hello: &Hello) -> (&'static dyn Agent, Shell) {
    let shells = AGENTS.iter().map(|agent| (*agent, agent.shell(hello)));
    let own = shells.rev().find(|(_, shell)| shell.is_agents);
    own.unwrap_or_else(|| (AGENTS[0], AGENTS[0].shell(hello)))
}

/// Who runs a command.
pub fn actor_of(hello: &Hello) -> Actor {
    let is_agent = hello.variable(wire::FROM_A_PROGRAM).is_some() || shell_of(hello).1.is_agents;
    if is_agent { Actor::Agent } else { Actor::User }
}
