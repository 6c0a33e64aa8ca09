//! A project's memory as one Markdown page.

use anyhow::Result;

use crate::Engine;
use crate::record::{Kind, Memory, Scope, Status};
use crate::store::Filter;
use crate::text::{clip, one_line};
use crate::time::local_date;

pub const MEMORY_MD_BYTES: usize = 5120;
/// Kept free for the closing lines.
const FOOTER_BYTES: usize = 160;

const SECTIONS: [(&str, &[Kind], usize); 9] = [
    ("Last Session", &[Kind::Snapshot], 1),
    ("Active Projects", &[Kind::Project], 5),
    ("Pending / TODO", &[Kind::Pending], 10),
    ("Key Decisions", &[Kind::Decision], 10),
    ("User Preferences", &[Kind::Preference, Kind::Requirement, Kind::Correction], 40),
    ("Errors & Learnings", &[Kind::Fix, Kind::Lesson, Kind::Learning, Kind::Error], 10),
    ("Architecture", &[Kind::Architecture], 8),
    ("Workflow", &[Kind::Workflow], 6),
    ("Facts", &[Kind::Factual, Kind::Fact, Kind::Belief, Kind::Contact], 10),
];

impl Engine {
    /// At most [`MEMORY_MD_BYTES`], cut between memories.
    pub fn memory_md(&self, reach: &[Scope], title: &str) -> Result<String> {
        let now = self.now();
        let mut page =
            format!("# Memory: {}\n\nUpdated {}\n", clip(&one_line(title), 100), local_date(now));
        self.read(|store| {
            let mut shown = 0;
            for (heading, kinds, limit) in SECTIONS {
                let mut heading = format!("\n## {heading}\n\n");
                let is_worth_it = |memory: &Memory| {
                    memory.is_live(now) && memory.error_details().is_none_or(|e| !e.slip)
                };
                for memory in
                    store.list_where(reach, &Filter::of_kinds(kinds).first(limit), is_worth_it)?
                {
                    let item = item(&memory, now);
                    if page.len() + heading.len() + item.len() + FOOTER_BYTES <= MEMORY_MD_BYTES {
                        page += &(std::mem::take(&mut heading) + &item);
                        shown += 1;
                    }
                }
            }
            let tallies = store.tallies(reach)?;
            let count = |status| {
                let learned =
                    tallies.iter().filter(|t| !matches!(t.kind, Kind::Exchange | Kind::Remark));
                learned.filter(|t| t.status == status).map(|t| t.count).sum::<u32>()
            };
            let (live, expired) = (count(Status::Live), count(Status::Expired));
            page += &format!(
                "\n{shown} of {live} memories shown, {expired} expired. `aelf search` finds the \
                 rest.\n"
            );
            Ok(())
        })?;
        Ok(page)
    }
}

fn item(memory: &Memory, now: jiff::Timestamp) -> String {
    let text = clip(&one_line(&memory.text), if memory.kind == Kind::Snapshot { 700 } else { 240 });
    let text = text + &memory.remarks();
    let checkbox = if memory.kind == Kind::Pending { "[ ] " } else { "" };
    let stale = if memory.is_stale(now) { ", stale" } else { "" };
    let due = memory.expires_at.map(|due| format!(", due {}", local_date(due))).unwrap_or_default();
    format!(
        "- {checkbox}{} ({}, {}{due}{stale})\n",
        text.replace('<', "\\<"),
        memory.short_id(),
        memory.speaker()
    )
}
