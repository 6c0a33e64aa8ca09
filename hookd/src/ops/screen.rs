//! Output for a terminal. Whatever is passed in is printed as text and cannot steer it;
//! the client removes aelf's own colours where there is no terminal.

use std::fmt::{Display, Write};

use aelf_memory::policy::Actor;
use aelf_memory::text::{clip, is_steering, one_line};
use aelf_memory::time::age;
use aelf_memory::{Memory, Scope, Status};
use anstyle::{AnsiColor, Style};
use jiff::Timestamp;

use super::Caller;
use crate::projects::Project;

const ID: Style = AnsiColor::Yellow.on_default();
const KIND: Style = AnsiColor::Cyan.on_default();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();
const QUIET: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const ROW_BYTES: usize = 100;
/// An agent has no narrow window, and would have to ask again for the rest.
const AGENT_ROW_BYTES: usize = 600;

#[derive(Default)]
pub struct Screen {
    text: String,
    pub now: Timestamp,
    projects: Vec<Project>,
    labels_projects: bool,
    is_for_agent: bool,
}

pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c| is_steering(c) && c != '\n' && c != '\t', "\u{fffd}")
}

/// "1 memory", "2 memories".
pub fn counted(count: usize, thing: &str) -> String {
    match thing.strip_suffix('y').filter(|stem| !stem.ends_with('a')) {
        _ if count == 1 => format!("1 {thing}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {thing}s"),
    }
}

pub fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

impl Screen {
    pub fn new(caller: &Caller) -> Self {
        let (now, projects) = (caller.engine.now(), caller.sidecar.projects.all());
        Self {
            text: String::new(),
            now,
            projects,
            labels_projects: caller.spans_projects(),
            is_for_agent: caller.actor != Actor::User,
        }
    }

    fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let _ = write!(self.text, "{style}{}{style:#}", printable(&text.to_string()));
        self
    }

    pub fn line(&mut self, text: impl Display) {
        self.put(Style::new(), text).text.push('\n');
    }

    /// Text that has its own line ends.
    pub fn page(&mut self, text: &str) {
        self.put(Style::new(), text);
    }

    /// Something of less weight, such as what to do next.
    pub fn aside(&mut self, text: impl Display) {
        self.put(QUIET, text).line("");
    }

    pub fn heading(&mut self, text: impl Display) {
        if !self.text.is_empty() {
            self.line("");
        }
        self.put(STRONG, text).line("");
    }

    pub fn field(&mut self, label: &str, value: impl Display) {
        self.put(QUIET, format!("{label:<13} ")).line(value);
    }

    /// The fields that have a value.
    pub fn fields<const N: usize>(&mut self, fields: [(&str, Option<String>); N]) {
        for (label, value) in fields {
            value.filter(|value| !value.is_empty()).inspect(|value| self.field(label, value));
        }
    }

    pub fn verdict(&mut self, is_good: bool, label: &str, text: impl Display) {
        let (style, mark) = if is_good { (GOOD, "ok  ") } else { (BAD, "FAIL") };
        self.put(style, mark).line(format!(" {label:<12} {text}"));
    }

    pub fn scope_name(&self, scope: &Scope) -> String {
        let project = self.projects.iter().find(|project| Some(project.id) == scope.project);
        project.map_or("global".to_owned(), |project| project.name.clone())
    }

    /// A memory on one line, or with all its text if `full`.
    pub fn memory(&mut self, memory: &Memory, full: bool) {
        let kind = match memory.status {
            Status::Live if memory.locked => "locked",
            Status::Live => memory.kind.name(),
            retired => retired.name(),
        };
        let when =
            if memory.turn().is_some() { local_time(memory.at) } else { age(memory.at, self.now) };
        let mut about = format!("{when}, {}", memory.speaker());
        about.extend(memory.scope.persona.as_ref().map(|name| format!(", private to {name}")));
        if self.labels_projects
            || memory.scope.project.is_none() && memory.scope.namespace.is_none()
        {
            about = format!("{}, {about}", self.scope_name(&memory.scope));
        }
        let text = if full {
            memory.text.trim().replace('\n', "\n        ")
        } else {
            clip(
                &memory
                    .pointer()
                    .filter(|_| memory.skill().is_some())
                    .unwrap_or_else(|| one_line(&memory.text)),
                if self.is_for_agent { AGENT_ROW_BYTES } else { ROW_BYTES },
            )
        };
        self.put(ID, memory.short_id())
            .put(KIND, format!(" {kind:<12} "))
            .put(Style::new(), text + &memory.remarks());
        self.aside(format!("  ({about})"));
    }

    /// Each memory on a line, or `if_none`.
    pub fn memories(&mut self, memories: &[Memory], full: bool, if_none: &str) {
        memories.iter().for_each(|memory| self.memory(memory, full));
        if memories.is_empty() {
            self.line(if_none);
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
