//! Guards: the calls that a rule of the user's plainly forbids.

mod ban;
mod clauses;
mod commands;
mod deed;
mod ellipsis;
mod paths;
mod request;
mod token;
mod vocabulary;
mod wording;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ban::{Ban, Verb};
use deed::Deed;
pub use request::Request;
pub(crate) use request::is_permission;
pub(crate) use vocabulary::is_program;
pub(crate) use wording::{is_a_task, is_for_now};

use crate::Engine;
use crate::capture::classifier::is_absolute;
use crate::capture::{Call, Target};
use crate::record::{Id, Kind, Memory, Relation, Scope, Source, Status};
use crate::shell::{Access, Script};
use crate::store::Reader;

const EXCEPT: &str = "except ";
const MAX_LINES: usize = 20;
/// How long a call waits for rules that are still being loaded.
const TIMEOUT: Duration = Duration::from_millis(40);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard {
    bans: Vec<Ban>,
    exceptions: Vec<Ban>,
}

/// Where a call is made.
pub struct Situation<'a> {
    pub root: &'a Path,
    /// The working directory, from the root.
    pub folder: &'a str,
    pub branch: &'a dyn Fn() -> Option<String>,
}

impl Situation<'static> {
    /// For words and stored commands, which are in no checkout.
    fn nowhere() -> Self {
        Self { root: Path::new("/nowhere"), folder: "", branch: &|| None }
    }
}

impl Guard {
    pub(crate) fn of_words(rule: &str) -> Self {
        wording::guard_of(rule)
    }

    /// From lines such as `run git push --force` and `except change vendor/patches/`.
    pub fn of_lines(lines: &[String]) -> Result<Self> {
        ensure!(lines.len() <= MAX_LINES, "a rule guards at most {MAX_LINES} actions");
        let mut guard = Self::default();
        for line in lines {
            match line.trim().strip_prefix(EXCEPT) {
                Some(exception) => guard.exceptions.push(exception.parse()?),
                None => guard.bans.push(line.parse()?),
            }
        }
        ensure!(
            guard.exceptions.is_empty() || !guard.is_empty(),
            "name what is forbidden too, as these actions replace the rule's own"
        );
        Ok(guard)
    }

    pub fn lines(&self) -> Vec<String> {
        let exceptions = self.exceptions.iter().map(|ban| format!("{EXCEPT}{ban}"));
        self.bans.iter().map(Ban::to_string).chain(exceptions).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bans.is_empty()
    }

    /// Whether it forbids more than an everyday step such as "push", which is often only put off.
    pub(crate) fn is_specific(&self) -> bool {
        let is_specific = |ban: &Ban| match ban.words.as_slice() {
            _ if ban.verb != Verb::Run => true,
            [word] => is_program(word) || word.contains(['-', ':', '.', '/']),
            [git, action] if git == "git" => {
                !crate::text::listed("push commit pushing committing", action)
            }
            _ => true,
        };
        self.bans.iter().any(is_specific)
    }

    pub(crate) fn bans_an_action(&self) -> bool {
        self.bans.iter().any(|ban| ban.words.iter().any(|word| vocabulary::is_action(word)))
    }

    /// Whether it rules out a whole tool, which is seldom meant for one task.
    pub(crate) fn bans_a_program(&self) -> bool {
        self.bans.iter().any(|ban| {
            ban.verb == Verb::Run && matches!(&ban.words[..], [word] if is_program(word))
        })
    }

    fn breach<'a>(&self, deeds: &'a [Deed], root: &Path) -> Option<(&Ban, &'a Deed)> {
        deeds.iter().find_map(|deed| {
            let ban = self.bans.iter().find(|ban| ban.is_broken_by(deed, root))?;
            let is_excepted =
                self.exceptions.iter().any(|exception| exception.may_describe(deed, root));
            (!is_excepted).then_some((ban, deed))
        })
    }
}

pub(crate) fn compile_patterns() {
    let situation = Situation::nowhere();
    Deed::of_script(&Script::parse("psql --a-b c:d"), &situation);
    Guard::of_words("Never edit a.b, or leave c alone (d/e).");
}

impl Memory {
    /// Whether it is the user's own word, which alone can hold up a call.
    pub fn may_guard(&self) -> bool {
        self.locked
            || self.source == Source::User && self.kind.is_statement() && self.kind != Kind::Belief
    }

    /// What it holds up: as the user has set that, or else as its words say.
    pub fn guard(&self) -> Guard {
        // An earlier version took any likely sentence for a rule.
        let is_doubtful =
            self.heard.as_ref().is_some_and(|heard| heard.unchecked) && !is_absolute(&self.text);
        match &self.guards {
            _ if !self.may_guard() || self.status != Status::Live => Guard::default(),
            Some(lines) => Guard::of_lines(lines).unwrap_or_default(),
            None if is_doubtful && !self.locked => Guard::default(),
            None => Guard::of_words(&self.text),
        }
    }
}

/// The guards of one scope.
#[derive(Default)]
pub(crate) struct GuardIndex(BTreeMap<Id, Guard>);

impl GuardIndex {
    pub fn follow(&mut self, memory: &Memory) {
        match memory.guard() {
            guard if guard.is_empty() => self.0.remove(&memory.id),
            guard => self.0.insert(memory.id, guard),
        };
    }
}

impl Engine {
    /// The newest rule that the call breaks, unless the user's latest `requests` ask for just that.
    pub fn rule_broken_by(
        &self,
        reach: &[Scope],
        call: &Call,
        situation: &Situation,
        requests: &dyn Fn() -> Vec<Request>,
    ) -> Result<Option<Memory>> {
        let deeds = || match &call.target {
            Target::Command(command) => Deed::all_of(call, &Script::parse(command), situation),
            _ => Deed::all_of(call, &Script::default(), situation),
        };
        let is_asked_for = |rule: &Memory, ban: &Ban, deed: &Deed| {
            let requests = requests();
            let since =
                requests.iter().rev().filter(|one| one.at >= rule.at && !one.states(&rule.text));
            since.filter_map(|one| one.asks_for(ban, deed, situation)).next() == Some(true)
        };
        for (id, ban, deed) in self.breaches(reach, deeds, situation.root)? {
            let rule = self.read(|store| self.binding(store, reach, id, situation))?;
            if let Some(rule) = rule.filter(|rule| !is_asked_for(rule, &ban, &deed)) {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }

    /// The rules that hold something up, the newest first.
    pub fn guarding_rules(&self, reach: &[Scope]) -> Result<Vec<Memory>> {
        let scope_indexes = self.indexes_now(reach, Instant::now() + crate::LOAD_TIMEOUT)?;
        let ids = scope_indexes.iter().flat_map(|scope_index| {
            Vec::from_iter(scope_index.guards.read().0.keys().rev().copied())
        });
        self.read(|store| ids.filter_map(|id| store.get(id).transpose()).collect())
    }

    /// The rules whose action the sentence allows, or some of it.
    pub(crate) fn rules_lifted_by(&self, reach: &[Scope], sentence: &str) -> Result<Vec<Id>> {
        let mut lifted = Vec::new();
        for scope_index in self.indexes_now(reach, Instant::now() + crate::LOAD_TIMEOUT)? {
            let is_lifted = |ban: &Ban| request::lifts(sentence, ban, &Situation::nowhere());
            let guards = scope_index.guards.read();
            lifted.extend(
                guards
                    .0
                    .iter()
                    .filter(|(_, guard)| guard.bans.iter().any(is_lifted))
                    .map(|(id, _)| *id),
            );
        }
        Ok(lifted)
    }

    /// Whether a rule forbids running the script, or editing one of the files.
    pub(crate) fn is_forbidden<'a>(
        &self,
        store: &Reader,
        reach: &[Scope],
        script: &Script,
        edited: impl Iterator<Item = &'a str>,
    ) -> Result<bool> {
        let situation = Situation::nowhere();
        let edits = edited
            .map(|path| Deed { files: vec![(Access::Edit, path.to_owned())], ..Deed::default() });
        let deeds = || Deed::of_script(script, &situation).into_iter().chain(edits).collect();
        for (id, ..) in self.breaches(reach, deeds, situation.root)? {
            if self.binding(store, reach, id, &situation)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The rules that say not to change a file, or a folder that it is in.
    pub(crate) fn rules_over(&self, reach: &[Scope], path: &str, root: &Path) -> Result<Vec<Id>> {
        let deeds =
            || vec![Deed { files: vec![(Access::Edit, path.to_owned())], ..Deed::default() }];
        Ok(self.breaches(reach, deeds, root)?.into_iter().map(|(id, ..)| id).collect())
    }

    fn breaches(
        &self,
        reach: &[Scope],
        deeds: impl FnOnce() -> Vec<Deed>,
        root: &Path,
    ) -> Result<Vec<(Id, Ban, Deed)>> {
        let (deeds, mut found) = (std::cell::LazyCell::new(deeds), Vec::new());
        for scope_index in self.indexes_now(reach, Instant::now() + TIMEOUT)? {
            for (id, guard) in scope_index.guards.read().0.iter().rev() {
                found.extend(
                    guard.breach(&deeds, root).map(|(ban, deed)| (*id, ban.clone(), deed.clone())),
                );
            }
        }
        Ok(found)
    }

    /// The rule, if it surely holds here and now.
    fn binding(
        &self,
        store: &Reader,
        reach: &[Scope],
        id: Id,
        situation: &Situation,
    ) -> Result<Option<Memory>> {
        let now = self.now();
        let Some(rule) = store.get(id)?.filter(|rule| rule.is_live(now)) else { return Ok(None) };
        let heard = rule.heard.clone().unwrap_or_default();
        let is_here = heard.branch.is_none_or(|branch| Some(branch) == (situation.branch)())
            && heard.folder.is_none_or(|folder| Path::new(situation.folder).starts_with(folder));
        let is_exception = |other: &Memory| {
            other.may_guard()
                && other.at > rule.at
                && other.is_live(now)
                && reach.contains(&other.scope)
        };
        let is_in_doubt = rule.confidence.is_disputed()
            || store.related(id, Relation::Contradicts)?.iter().any(is_exception);
        Ok((is_here && (rule.locked || !is_in_doubt)).then_some(rule))
    }
}

#[cfg(test)]
mod tests;
