//! What a rule holds up.

use aelf_memory::Memory;
use aelf_memory::guards::Guard as Bans;
use aelf_memory::store::Action;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen};

/// Show or change which calls a rule of yours holds up
///
/// aelf reads that from the rule's words. An ACTION replaces its reading: `run` and the words that
/// a command must all have, or `read`, `change`, `write`, `edit`, `create`, `delete` or `commit`
/// and a path. With `except` before it, it is allowed. `guards = false` in the settings turns all off.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Guard {
    /// The rule's id, whole or short. Without it, every rule that holds something up
    id: Option<String>,
    /// Such as "run git push --force", "change vendor/" or "except change vendor/patches/"
    #[arg(value_name = "ACTION")]
    actions: Vec<String>,
    /// Keep the rule, and let every call pass
    #[arg(long, requires = "id", conflicts_with = "actions")]
    off: bool,
    /// Go back to what its words say
    #[arg(long, requires = "id", conflicts_with_all = ["actions", "off"])]
    auto: bool,
}

#[derive(Serialize)]
pub struct Guarded {
    memory: Memory,
    guarded: Vec<String>,
}

impl Guarded {
    fn of(memory: Memory) -> Self {
        Self { guarded: memory.guard().lines(), memory }
    }
}

impl Operation for Guard {
    type Output = Vec<Guarded>;

    fn run(&self, caller: &Caller) -> Result<Vec<Guarded>> {
        caller.wait_for_capture();
        let Some(id) = &self.id else {
            let rules = caller.engine.guarding_rules(&caller.hook_reach()?)?;
            return Ok(rules.into_iter().map(Guarded::of).collect());
        };
        let rule = caller.find(id)?;
        if self.actions.is_empty() && !self.off && !self.auto {
            return Ok(vec![Guarded::of(rule)]);
        }
        ensure!(
            rule.may_guard(),
            "{0} is no rule of yours; `aelf lock {0}` makes it one",
            rule.short_id()
        );
        let guards = Some(Bans::of_lines(&self.actions)?.lines()).filter(|_| !self.auto);
        caller.change(id, "what it guards was changed", |change, rule| {
            let rule = Memory { guards, ..rule };
            change.save(&rule, Action::Updated)?;
            Ok(vec![Guarded::of(rule)])
        })
    }

    fn show(&self, rules: &Vec<Guarded>, screen: &mut Screen) {
        for Guarded { memory, guarded } in rules {
            screen.memory(memory, false);
            screen.aside(format!("        {}", summary(guarded)));
        }
        if rules.is_empty() {
            screen
                .line("No rule holds up a call. Tell the agent one, such as \"never force-push\".");
        }
    }
}

pub fn summary(guarded: &[String]) -> String {
    match guarded {
        [] => "holds up no call".to_owned(),
        _ => format!("guards against: {}", guarded.join("; ")),
    }
}
