//! Who asks for an operation, and so what it may see and in whose name it writes.

use std::path::{Path, PathBuf};

use aelf_hook_client::wire::Hello;
use aelf_memory::store::{Change, Filter};
use aelf_memory::text::{clip, one_line};
use aelf_memory::{Engine, Id, Memory, Scope, Source};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::projects::Site;
use crate::sidecar::Sidecar;

#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
pub struct Place {
    /// Use this project, and not the one of the current folder
    #[arg(long, global = true, value_name = "NAME", help_heading = "Options of every command")]
    pub project: Option<String>,
    /// Use only what holds in every project
    #[arg(
        long,
        global = true,
        conflicts_with = "project",
        help_heading = "Options of every command"
    )]
    pub global: bool,
}

pub struct Caller<'a> {
    pub sidecar: &'a Sidecar,
    pub engine: &'a Engine,
    /// The agent, if it runs the command, else the user.
    pub source: Source,
    pub cwd: PathBuf,
    pub site: Site,
    pub conversation: Option<String>,
    place: &'a Place,
    /// The project of the current folder or conversation, if there is one yet.
    here: Option<Id>,
    report: &'a (dyn Fn(String) -> bool + Sync),
}

impl<'a> Caller<'a> {
    pub fn new(
        sidecar: &'a Sidecar,
        hello: &Hello,
        place: &'a Place,
        report: &'a (dyn Fn(String) -> bool + Sync),
    ) -> Result<Self> {
        let cwd = PathBuf::from(hello.variable("PWD").unwrap_or("/"));
        let site = Site::of(&cwd, hello.variable("CLAUDE_PROJECT_DIR").map(Path::new));
        let source =
            if hello.variable("CLAUDECODE").is_some() { Source::Agent } else { Source::User };
        let conversation = hello.variable("CLAUDE_CODE_SESSION_ID").map(String::from);
        let of_conversation =
            conversation.as_ref().and_then(|id| sidecar.contexts.scope_of(id)?.project);
        let here = of_conversation.or_else(|| sidecar.projects.find(&site));
        // A repository has its name from the start, so that `--project` cannot take it away.
        let here = here.or_else(|| {
            site.is_git().then(|| sidecar.projects.find_or_create(&site, sidecar.engine.now()))
        });
        if let Some(name) = &place.project {
            ensure!(!name.trim().is_empty(), "--project needs a name; `aelf projects` lists them");
            let is_own = here.is_some() && sidecar.projects.named(name) == here;
            ensure!(
                is_own || source == Source::User,
                "an agent works in its own project only; leave out --project"
            );
        }
        Ok(Self {
            sidecar,
            engine: &sidecar.engine,
            source,
            cwd,
            site,
            conversation,
            place,
            here,
            report,
        })
    }

    pub fn is_user(&self) -> bool {
        self.source == Source::User
    }

    /// The scope that was asked for, if it exists.
    pub fn scope(&self) -> Result<Option<Scope>> {
        if self.place.global {
            return Ok(Some(Scope::default()));
        }
        let Some(name) = &self.place.project else { return Ok(self.here.map(Scope::of_project)) };
        match self.sidecar.projects.named(name) {
            Some(project) => Ok(Some(Scope::of_project(project))),
            None => bail!("there is no project {name:?}; `aelf projects` lists them"),
        }
    }

    /// The scope to store in. A project that is new comes into being.
    pub fn scope_to_write(&self) -> Result<Scope> {
        let (projects, now) = (&self.sidecar.projects, self.engine.now());
        let project = match &self.place.project {
            _ if self.place.global => return Ok(Scope::default()),
            Some(name) => projects.create_named(name, now),
            None => {
                let project = self.here.unwrap_or_else(|| projects.find_or_create(&self.site, now));
                if projects.find(&self.site) == Some(project) {
                    projects.refresh(project, &self.site);
                }
                project
            }
        };
        projects.save(self.engine)?;
        Ok(Scope::of_project(project))
    }

    /// The project of another folder, or the one that `--project` names.
    pub fn project_at(&self, site: &Site) -> Result<Id> {
        if self.place.project.is_some() || self.place.global || site.root == self.site.root {
            return self
                .scope_to_write()?
                .project
                .context("this is for one project; leave out --global");
        }
        let project = self.sidecar.projects.find_or_create(site, self.engine.now());
        ensure!(
            self.is_user() || Some(project) == self.here,
            "an agent works in its own project only"
        );
        self.sidecar.projects.refresh(project, site);
        Ok(project)
    }

    /// What a hook would see from here.
    pub fn hook_reach(&self) -> Result<Vec<Scope>> {
        Ok(self.scope()?.unwrap_or_default().reach())
    }

    /// What can be read. A person outside any project reads all of them.
    pub fn reach(&self) -> Result<Vec<Scope>> {
        if self.spans_projects() { Ok(self.everywhere()) } else { self.hook_reach() }
    }

    pub fn spans_projects(&self) -> bool {
        self.is_user() && self.here.is_none() && self.place.project.is_none() && !self.place.global
    }

    /// What an id can name. A person's reaches into any project.
    pub fn reach_by_id(&self) -> Result<Vec<Scope>> {
        if self.is_user() { Ok(self.everywhere()) } else { self.hook_reach() }
    }

    fn everywhere(&self) -> Vec<Scope> {
        let projects =
            self.sidecar.projects.all().into_iter().map(|project| Scope::of_project(project.id));
        std::iter::once(Scope::default()).chain(projects).collect()
    }

    pub fn find(&self, id: &str) -> Result<Memory> {
        self.settle();
        let reach = self.reach_by_id()?;
        self.engine.read(|store| store.find(&reach, id))
    }

    /// The memories that `names` stand for: ids, or words that just one memory holds.
    pub fn pick(&self, names: &[String]) -> Result<Vec<Memory>> {
        let by_id: Result<Vec<Memory>> = names.iter().map(|id| self.find(id)).collect();
        let Err(no_such_id) = by_id else { return by_id };
        let (reach, words) = (self.reach()?, names.join(" "));
        let filter = Filter { words: Some(words.clone()), ..Filter::default() }.first(10);
        let found = self.engine.read(|store| store.list(&reach, &filter))?;
        let describe = |memory: &Memory| {
            format!("\n  {} {}", memory.short_id(), clip(&one_line(&memory.text), 80))
        };
        match found.len() {
            1 => Ok(found),
            0 if names.iter().all(|name| aelf_memory::record::looks_like_id(name)) => {
                Err(no_such_id)
            }
            0 => bail!(
                "no memory has the id or the words {words:?}; `aelf search` finds it by meaning"
            ),
            _ => bail!(
                "several memories hold {words:?}; give the id of one:{}",
                found.iter().map(describe).collect::<String>()
            ),
        }
    }

    pub fn may_change(&self, memory: &Memory) -> Result<()> {
        ensure!(
            self.is_user() || !memory.locked,
            "{} is locked, and only the user changes a lock",
            memory.short_id()
        );
        Ok(())
    }

    /// Applies one change in the caller's name. `verb` is what the history will say was done.
    pub fn write<T>(&self, verb: &str, edit: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let mut scopes = Vec::new();
        let result = self.engine.write(&format!("{verb} by the {}", self.source), |change| {
            let result = edit(change)?;
            scopes = change.scopes();
            Ok(result)
        })?;
        scopes.iter().for_each(|scope| self.sidecar.after_write(scope));
        Ok(result)
    }

    /// Gives capture a moment to finish what the hooks have just delivered.
    pub fn settle(&self) {
        self.sidecar.capture.flush(std::time::Duration::from_secs(2));
    }

    /// Shows a line while the operation goes on. Fails if the client has gone.
    pub fn progress(&self, line: String) -> Result<()> {
        ensure!((self.report)(line), "the client has gone");
        Ok(())
    }
}
