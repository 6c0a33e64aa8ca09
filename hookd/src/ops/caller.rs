//! Who asks for an operation, and so what it may see and in whose name it writes.

use std::path::PathBuf;
use std::sync::Arc;

use aelf_agents::Agent;
use aelf_hook_client::wire::{self, Hello};
use aelf_memory::capture::Privacy;
use aelf_memory::embed::Urgency;
use aelf_memory::kinds::Composed;
use aelf_memory::policy::{Actor, Right};
use aelf_memory::remember::Occasion;
use aelf_memory::store::{Action, Change, Filter, Reader};
use aelf_memory::text::{clip, head, one_line};
use aelf_memory::{Engine, Id, Kind, Memory, Scope, Source};
use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::contexts;
use crate::projects::Site;
use crate::sidecar::Sidecar;

const EVERY: &str = "Options of every command";

#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
pub struct Place {
    /// Use this project, and not the one of the current folder
    #[arg(long, global = true, value_name = "NAME", help_heading = EVERY)]
    pub project: Option<String>,
    /// Use only what holds in every project
    #[arg(long, global = true, conflicts_with = "project", help_heading = EVERY)]
    pub global: bool,
    /// Use this persona, and not the active one
    #[arg(long, global = true, value_name = "NAME", help_heading = EVERY)]
    pub persona: Option<String>,
    /// Use only what all personas share
    #[arg(long, global = true, conflicts_with = "persona", help_heading = EVERY)]
    pub shared: bool,
    /// Use this namespace, which shares nothing with any other [default: $AELF_NAMESPACE]
    #[arg(long, global = true, value_name = "NAME", help_heading = EVERY)]
    pub namespace: Option<String>,
}

#[derive(Clone)]
pub struct Caller<'a> {
    pub sidecar: &'a Sidecar,
    pub engine: &'a Engine,
    pub actor: Actor,
    /// The agent in whose shell it runs, or else the default one.
    pub agent: &'static dyn Agent,
    pub cwd: PathBuf,
    pub site: Site,
    pub conversation: Option<String>,
    /// The namespace and the persona, in no project.
    pub base: Scope,
    pub hello: &'a Hello,
    pub place: &'a Place,
    /// The project of the current folder or conversation, if there is one yet.
    here: Option<Id>,
    /// Whether `here` is where a conversation's hooks come from.
    is_hooked: bool,
    /// What a person should know besides the output.
    pub remarks: Arc<Mutex<Vec<String>>>,
    report: &'a (dyn Fn(String) -> bool + Sync),
}

impl<'a> Caller<'a> {
    pub fn new(
        sidecar: &'a Sidecar,
        actor: Actor,
        hello: &'a Hello,
        place: &'a Place,
        report: &'a (dyn Fn(String) -> bool + Sync),
    ) -> Result<Self> {
        let Sidecar { engine, projects, contexts, .. } = sidecar;
        let cwd = PathBuf::from(hello.variable("PWD").unwrap_or("/"));
        let (agent, shell) = aelf_agents::shell_of(hello);
        let site = Site::of(&cwd, hello.path(wire::LAUNCH_DIR).or(shell.launch_dir).as_deref());
        sidecar.sharing.hasten();
        let named = hello.variable(wire::CONVERSATION).or(shell.conversation.as_deref());
        let named = named.filter(|id| !id.is_empty()).map(|id| head(id, 200).to_owned());
        // The MCP server outlives a conversation, and knows only its client's process.
        let client = hello.variable(wire::CLIENT_PID);
        let conversation = client.and_then(|pid| contexts.conversation_of(pid)).or(named);
        let hooked = conversation
            .as_ref()
            .and_then(|id| contexts.get(&contexts::key(id, None), engine).lock().project);
        // A repository has its name from the start, so that `--project` cannot take it away.
        let here = hooked
            .or_else(|| projects.find(&site))
            .or_else(|| site.is_git().then(|| projects.find_or_create(&site, engine.now())));
        if let Some(name) = &place.project {
            ensure!(!name.trim().is_empty(), "--project needs a name; `aelf projects` lists them");
            let is_own = here.is_some() && projects.named(name) == here;
            if !is_own {
                actor.may(Right::OtherProjects).context("leave out --project")?;
            }
        }
        let namespace = place.namespace.as_deref().or(hello.variable(wire::NAMESPACE));
        let namespace = namespace.map(Scope::namespace_named).transpose()?.flatten();
        let project = place.project.as_ref().map_or(here, |name| projects.named(name));
        let mut base = sidecar
            .active_scope(conversation.as_deref(), Scope { namespace, persona: None, project })?
            .global();
        if let Some(name) = place.persona.as_deref().or(place.shared.then_some("shared")) {
            let chosen = sidecar.persona_named(&base, name)?;
            if chosen.is_some() && chosen != base.persona {
                actor.may(Right::OtherPersonas)?;
            }
            base.persona = chosen;
        }
        Ok(Self {
            sidecar,
            engine,
            actor,
            agent,
            cwd,
            site,
            conversation,
            base,
            hello,
            place,
            here,
            is_hooked: hooked.is_some(),
            remarks: Arc::default(),
            report,
        })
    }

    /// Whose words the caller's are.
    pub fn source(&self) -> Source {
        self.actor.source()
    }

    pub fn may(&self, right: Right) -> Result<()> {
        Ok(self.actor.may(right)?)
    }

    pub fn sees_other_projects(&self) -> bool {
        self.actor.may(Right::OtherProjects).is_ok()
    }

    pub fn within(&self, project: Id) -> Scope {
        Scope { project: Some(project), ..self.base.clone() }
    }

    /// The scope that was asked for, if it exists.
    pub fn scope(&self) -> Result<Option<Scope>> {
        if self.place.global {
            return Ok(Some(self.base.clone()));
        }
        let Some(name) = &self.place.project else {
            return Ok(self.here.map(|id| self.within(id)));
        };
        Ok(Some(self.within(self.sidecar.projects.called(name)?)))
    }

    /// The scope to store in. A project that is new comes into being. An application's namespace
    /// has no projects, whatever folder it is written to from.
    pub fn scope_to_write(&self) -> Result<Scope> {
        let (projects, now) = (&self.sidecar.projects, self.engine.now());
        if self.base.namespace.is_none() && self.is_in_a_gap() {
            self.may(Right::LearnAgain).context("aelf is paused, or this project is excluded")?;
        }
        let project = match &self.place.project {
            Some(name) => projects.named(name).unwrap_or_else(|| {
                let near = projects.nearest(name).map(|near| {
                    format!(" If you meant {near}: aelf project join {name:?} {near:?}")
                });
                self.remark(format!(
                    "The project {name} is new, and no folder belongs to it.{}",
                    near.unwrap_or_default()
                ));
                projects.create_named(name, now)
            }),
            None if self.place.global || self.base.namespace.is_some() && !self.is_hooked => {
                return Ok(self.base.clone());
            }
            None => {
                let project = self.here.unwrap_or_else(|| projects.find_or_create(&self.site, now));
                if projects.find(&self.site) == Some(project) {
                    projects.refresh(project, &self.site);
                }
                project
            }
        };
        projects.save(self.engine)?;
        Ok(self.within(project))
    }

    pub fn is_in_a_gap(&self) -> bool {
        self.sidecar.gaps.cover(self.engine.now(), self.here, &self.site)
    }

    /// A memory in the caller's name and place, whose text follows from its details.
    pub fn compose(&self, details: impl Composed) -> Result<Memory> {
        let memory = Memory::composed(Scope::default(), self.source(), details, self.engine.now());
        memory.validate()?;
        Ok(Memory { scope: self.scope_to_write()?, ..memory })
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
        if Some(project) != self.here {
            self.may(Right::OtherProjects)?;
        }
        self.sidecar.projects.refresh(project, site);
        Ok(project)
    }

    /// What a hook would see from here.
    pub fn hook_reach(&self) -> Result<Vec<Scope>> {
        Ok(self.scope()?.unwrap_or(self.base.clone()).reach())
    }

    /// What can be read. A person outside any project reads all of them.
    pub fn reach(&self) -> Result<Vec<Scope>> {
        if self.spans_projects() { Ok(self.everywhere()) } else { self.hook_reach() }
    }

    pub fn spans_projects(&self) -> bool {
        let is_outside =
            self.here.is_none() || std::env::home_dir().is_some_and(|home| home == self.site.root);
        self.sees_other_projects()
            && is_outside
            && self.place.project.is_none()
            && !self.place.global
    }

    /// What an id can name. A person's reaches into any project.
    pub fn reach_by_id(&self) -> Result<Vec<Scope>> {
        if self.sees_other_projects() { Ok(self.everywhere()) } else { self.hook_reach() }
    }

    fn everywhere(&self) -> Vec<Scope> {
        let mut reach = self.base.reach();
        for project in self.sidecar.projects.all() {
            reach.extend(
                self.within(project.id).reach().into_iter().filter(|scope| scope.project.is_some()),
            );
        }
        reach
    }

    /// The live memories of a kind, newest first.
    pub fn listed(
        &self,
        kind: Kind,
        limit: usize,
        keep: impl Fn(&Memory) -> bool,
    ) -> Result<Vec<Memory>> {
        self.read(|store, reach| {
            store.list_where(reach, &Filter::of_kinds(&[kind]).first(limit), keep)
        })
    }

    /// Reads from what the caller can see.
    pub fn read<T>(&self, query: impl FnOnce(&Reader, &[Scope]) -> Result<T>) -> Result<T> {
        let reach = self.reach()?;
        self.engine.read(|store| query(store, &reach))
    }

    /// Changes the memory with this id, as it is once the writer is held.
    pub fn change<T>(
        &self,
        id: &str,
        verb: &str,
        edit: impl FnOnce(&mut Change, Memory) -> Result<T>,
    ) -> Result<T> {
        let reach = self.reach_by_id()?;
        self.write(verb, |change| {
            let memory = change.find(&reach, id)?;
            edit(change, memory)
        })
    }

    /// As [`Caller::change`], for each of several memories.
    pub fn change_each(
        &self,
        memories: &[Memory],
        verb: &str,
        edit: impl Fn(&mut Change, Memory) -> Result<Memory>,
    ) -> Result<Vec<Memory>> {
        self.write(verb, |change| {
            let edit = |found: &Memory| {
                let current = change.get(found.id)?.context("it has just been purged")?;
                edit(change, current)
            };
            memories.iter().map(edit).collect()
        })
    }

    /// Stores a memory under its key, or as a record of its own, and returns once it can be found.
    pub fn keep(&self, memory: Memory) -> Result<Memory> {
        let kept = self.write("added", |change| match memory.key {
            Some(_) => Ok(change.remember(memory, Occasion::Requested)?.0),
            None => change.save(&memory, Action::Added).map(|()| memory),
        })?;
        self.embedded(kept)
    }

    /// Gives it back as it was stored, once the vector lane can find it.
    pub fn embedded(&self, memory: Memory) -> Result<Memory> {
        let stored = self.engine.read(|store| store.get(memory.id))?.unwrap_or(memory);
        self.engine.embed(std::slice::from_ref(&stored), Urgency::Query)?;
        Ok(stored)
    }

    pub fn find(&self, id: &str) -> Result<Memory> {
        self.wait_for_capture();
        let reach = self.reach_by_id()?;
        self.engine.read(|store| store.find(&reach, id))
    }

    /// The memories that `names` stand for: ids, or words that just one memory holds.
    pub fn pick(&self, names: &[String]) -> Result<Vec<Memory>> {
        let by_id: Result<Vec<Memory>> =
            names.iter().flat_map(|ids| ids.split(' ')).map(|id| self.find(id)).collect();
        let Err(no_such_id) = by_id else { return by_id };
        let (reach, words) = (self.reach()?, names.join(" "));
        let filter = Filter { words: Some(words.clone()), ..Filter::default() }.first(10);
        let is_learned = |memory: &Memory| memory.kind != Kind::Finding && !memory.is_evidence();
        let found =
            self.engine.read(|store| match store.list_where(&reach, &filter, is_learned)? {
                none if none.is_empty() => {
                    store.list_where(&reach, &filter, |memory| memory.turn().is_none())
                }
                learned => Ok(learned),
            })?;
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

    /// Applies one change in the caller's name. `verb` is what the history will say was done.
    pub fn write<T>(&self, verb: &str, edit: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let mut scopes = Vec::new();
        let privacy = self.privacy()?;
        let result = self.engine.write_as(
            self.actor,
            &format!("{verb} by the {}", self.source()),
            |change| {
                change.screen = privacy;
                let result = edit(change)?;
                scopes = change.scopes_written();
                Ok(result)
            },
        )?;
        scopes.iter().for_each(|scope| self.sidecar.after_write(scope));
        Ok(result)
    }

    /// What the caller's conversation must not give away.
    pub(super) fn privacy(&self) -> Result<Option<Privacy>> {
        let Some(conversation) = &self.conversation else { return Ok(None) };
        self.wait_for_capture();
        self.engine.privacy_of(conversation).map(Some)
    }

    pub fn remark(&self, remark: String) {
        self.remarks.lock().push(remark);
    }

    /// Gives capture a moment to finish what the hooks have just delivered.
    pub fn wait_for_capture(&self) {
        self.sidecar.capture.flush(std::time::Duration::from_secs(2));
    }

    /// Shows a line while the operation goes on. Fails if the client has gone.
    pub fn progress(&self, line: String) -> Result<()> {
        ensure!((self.report)(line), "the client has gone");
        Ok(())
    }
}
