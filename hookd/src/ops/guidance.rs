//! The ranking behind the briefing.

use aelf_memory::Memory;
use aelf_memory::guidance::Item;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};

/// List what you have said, ranked by how likely it is to last
///
/// The briefing has the explicit rules and, as far as they fit, the items of strength 0 or more.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Guidance {
    /// List each remark by itself, and not those that say the same as one item
    #[arg(long)]
    unfolded: bool,
    /// At most this many
    #[arg(long, default_value_t = 40, value_name = "N")]
    limit: usize,
}

#[derive(Serialize)]
pub struct Ranked {
    #[serde(flatten)]
    item: Item,
    memory: Memory,
}

impl Operation for Guidance {
    type Output = Vec<Ranked>;

    fn run(&self, caller: &Caller) -> Result<Vec<Ranked>> {
        caller.wait_for_capture();
        let mut items = Vec::new();
        for scope in caller.hook_reach()? {
            match self.unfolded {
                true => items.extend(caller.engine.unfolded_guidance(&scope)?),
                false => items.extend(caller.engine.guidance(&scope, true)?.iter().cloned()),
            }
        }
        items.sort_by(|a, b| {
            b.is_explicit.cmp(&a.is_explicit).then(b.strength.total_cmp(&a.strength))
        });
        caller.engine.read(|store| {
            let read = |item: Item| Ok(store.get(item.id)?.map(|memory| Ranked { item, memory }));
            items.into_iter().take(self.limit).filter_map(|item| read(item).transpose()).collect()
        })
    }

    fn show(&self, ranked: &Vec<Ranked>, screen: &mut Screen) {
        for Ranked { item, memory } in ranked {
            screen.memory(memory, false);
            screen.aside(format!("        {}", standing(item)));
        }
        if ranked.is_empty() {
            screen.line("You have said nothing yet that may last.");
        }
    }
}

/// Where an item stands, in words.
pub fn standing(item: &Item) -> String {
    let said = counted(item.conversations, "conversation");
    match item {
        Item { is_explicit: true, .. } => format!("an explicit rule, said in {said}"),
        _ if item.is_strong() => format!("strength {:+.1}, said in {said}", item.strength),
        _ => format!("strength {:+.1}, said in {said}: too weak for the briefing", item.strength),
    }
}
