//! Personas, and the projects that start with one.

use aelf_memory::kinds::entity::checked_name;
use aelf_memory::kinds::persona::{Persona, Workspace};
use aelf_memory::store::Filter;
use aelf_memory::{Kind, Memory, Scope};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen, operations, words};

operations! {
    /// Keep separate memories, and a voice, for each role that the agent plays
    PersonaOps {
        Create(Create),
        List(ListPersonas),
        Show(ShowPersona),
        Switch(Switch),
        Delete(Delete),
        Restore(RestorePersona),
    }
}

operations! {
    /// Describe this project, and choose its persona
    ProjectOps {
        Describe(Describe),
        Show(ShowProject),
        Map(MapPersona),
        Unmap(Unmap),
    }
}

#[derive(Serialize)]
pub struct Role {
    #[serde(flatten)]
    persona: Persona,
    active: bool,
}

impl Caller<'_> {
    /// The personas, after the one that stands for having none.
    fn roles(&self) -> Result<Vec<Role>> {
        let default = Persona {
            name: "default".into(),
            identity: "no persona; all personas share its memories".into(),
            ..Persona::default()
        };
        let mut personas: Vec<Persona> = self
            .engine
            .read(|store| store.personas(&self.base))?
            .iter()
            .filter_map(Memory::persona)
            .cloned()
            .collect();
        personas.sort_by(|a, b| a.name.cmp(&b.name));
        let role = |persona: Persona| Role {
            active: Persona::scope_name(&persona.name) == self.base.persona,
            persona,
        };
        Ok([default].into_iter().chain(personas).map(role).collect())
    }

    fn role(&self, name: Option<&String>) -> Result<Role> {
        let found = self
            .roles()?
            .into_iter()
            .find(|role| Persona::scope_name(&role.persona.name).as_ref() == name);
        found.context("that persona was deleted just now")
    }
}

impl Screen {
    fn role(&mut self, Role { persona, active }: &Role) {
        self.line(format!(
            "{} {}: {}",
            if *active { '*' } else { ' ' },
            persona.name,
            persona.identity
        ));
    }

    fn role_in_full(&mut self, role: &Role) {
        let Persona { tone, description, greeting, skills, adapted_tone, learned_skills, .. } =
            role.persona.clone();
        self.role(role);
        self.fields([
            ("tone", tone),
            ("best tone", adapted_tone),
            ("purpose", description),
            ("greeting", greeting),
            ("skills", Some(skills.join(", "))),
            ("best skills", Some(learned_skills.join(", "))),
        ]);
    }
}

/// Create a persona, or change one
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Create {
    /// Its name
    name: String,
    /// Who the agent is, as this persona
    #[arg(value_parser = words)]
    identity: String,
    /// How it speaks
    #[arg(long)]
    tone: Option<String>,
    /// What it is for
    #[arg(long)]
    description: Option<String>,
    /// A word that switches to it, among the first three of a prompt
    #[arg(long, value_parser = words)]
    greeting: Option<String>,
    /// Its skills, separated by commas
    #[arg(long, value_delimiter = ',')]
    skills: Vec<String>,
}

impl Operation for Create {
    type Output = Role;

    fn run(&self, caller: &Caller) -> Result<Role> {
        let name = Persona::scope_name(&checked_name(&self.name)?)
            .context("that name stands for having no persona; choose another")?;
        let (own, others): (Vec<_>, Vec<_>) =
            caller.roles()?.into_iter().map(|role| role.persona).partition(|one| one.name == name);
        let lower =
            |greeting: &Option<String>| greeting.as_ref().map(|greeting| greeting.to_lowercase());
        let rival = others.iter().find(|other| {
            self.greeting.is_some() && lower(&other.greeting) == lower(&self.greeting)
        });
        ensure!(
            rival.is_none(),
            "that is the greeting of {}; choose another",
            rival.map_or("", |rival| &rival.name)
        );
        let was = own.into_iter().next().unwrap_or_default();
        let persona = Persona {
            name: name.clone(),
            identity: self.identity.clone(),
            tone: self.tone.clone().or(was.tone),
            description: self.description.clone().or(was.description),
            greeting: self.greeting.clone().or(was.greeting),
            skills: if self.skills.is_empty() { was.skills } else { self.skills.clone() },
            ..was
        };
        caller.keep(Memory::composed(
            caller.base.widest(),
            caller.source,
            persona,
            caller.engine.now(),
        ))?;
        caller.role(Some(&name))
    }

    fn show(&self, role: &Role, screen: &mut Screen) {
        screen.role_in_full(role);
        if !role.active {
            screen.aside(format!("To use it: aelf persona switch {}", role.persona.name));
        }
    }
}

/// List the personas; * marks the active one
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ListPersonas {}

impl Operation for ListPersonas {
    type Output = Vec<Role>;

    fn run(&self, caller: &Caller) -> Result<Vec<Role>> {
        caller.roles()
    }

    fn show(&self, roles: &Vec<Role>, screen: &mut Screen) {
        roles.iter().for_each(|role| screen.role(role));
    }
}

/// Show the active persona
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowPersona {}

impl Operation for ShowPersona {
    type Output = Role;

    fn run(&self, caller: &Caller) -> Result<Role> {
        caller.role(caller.base.persona.as_ref())
    }

    fn show(&self, role: &Role, screen: &mut Screen) {
        screen.role_in_full(role);
    }
}

/// Switch this conversation to a persona
///
/// What is learned from then on is private to it. In a terminal, this sets the persona of your
/// commands and of new conversations, unless their project has its own.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Switch {
    /// Its name, or `default` for none
    name: String,
}

impl Operation for Switch {
    type Output = Role;

    fn run(&self, caller: &Caller) -> Result<Role> {
        let scope = Scope {
            persona: caller.sidecar.persona_named(&caller.base, &self.name)?,
            ..caller.base.clone()
        };
        match &caller.conversation {
            Some(conversation) => {
                caller.sidecar.switch_persona(conversation, &scope, caller.engine.now())?
            }
            None => caller.sidecar.set_default_persona(&scope)?,
        }
        Ok(Role { active: true, ..caller.role(scope.persona.as_ref())? })
    }

    fn show(&self, role: &Role, screen: &mut Screen) {
        screen.role_in_full(role);
    }
}

/// Put a persona and its private memories out of sight, until it is restored
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Delete {
    /// Its name
    name: String,
}

impl Operation for Delete {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let name = caller
            .sidecar
            .persona_named(&caller.base, &self.name)?
            .context("that stands for having no persona, and stays")?;
        caller.write("deleted", |change| {
            let persona =
                change.persona(&caller.base, &name)?.context("it was deleted just now")?;
            change.forget(persona)
        })
    }

    fn show(&self, _: &Memory, screen: &mut Screen) {
        screen.line(format!(
            "Deleted. To bring it back with its memories: aelf persona restore {}",
            self.name
        ));
    }
}

/// Bring back a deleted persona, with its memories
#[derive(clap::Args, Serialize, Deserialize)]
pub struct RestorePersona {
    /// Its name
    name: String,
}

impl Operation for RestorePersona {
    type Output = Role;

    fn run(&self, caller: &Caller) -> Result<Role> {
        caller.write("restored", |change| {
            let deleted = change.deleted_persona(&caller.base, &self.name)?;
            change.undelete(deleted.with_context(|| format!("no deleted persona is called {:?}; `aelf persona create` makes one, with any memories that it had", self.name))?)
        })?;
        caller.role(Persona::scope_name(&self.name).as_ref())
    }

    fn show(&self, role: &Role, screen: &mut Screen) {
        screen.role(role);
    }
}

/// Say what this project is
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Describe {
    /// What it is called
    #[arg(value_parser = words)]
    name: String,
    /// Its folder [default: the current project's]
    #[arg(long, value_name = "DIR")]
    root: Option<String>,
    /// What sort of project it is
    #[arg(long = "type", id = "type", value_name = "TYPE")]
    sort: Option<String>,
    /// Its main language
    #[arg(long)]
    lang: Option<String>,
}

impl Operation for Describe {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        let site = caller.site_at(self.root.as_ref().map(std::path::Path::new));
        ensure!(site.root.is_dir(), "{} is not a folder", site.root.display());
        let scope = Scope { project: Some(caller.project_at(&site)?), ..caller.base.widest() };
        caller.sidecar.projects.save(caller.engine)?;
        let workspace = Workspace {
            name: self.name.clone(),
            root: Some(site.root.display().to_string()),
            sort: self.sort.clone(),
            language: self.lang.clone(),
        };
        caller.keep(Memory::composed(scope, caller.source, workspace, caller.engine.now()))
    }

    fn show(&self, described: &Memory, screen: &mut Screen) {
        screen.memory(described, false);
    }
}

/// Show this project: its description, its persona, what its manifests say and its skills
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ShowProject {}

#[derive(Serialize)]
pub struct ProjectContext {
    name: Option<String>,
    persona: Option<String>,
    context: Option<Workspace>,
    /// From the scanner.
    manifests: Vec<Memory>,
    skills: Vec<Memory>,
}

impl Operation for ShowProject {
    type Output = ProjectContext;

    fn run(&self, caller: &Caller) -> Result<ProjectContext> {
        let reach = caller.hook_reach()?;
        let (name, persona) = reach[0]
            .project
            .and_then(|id| caller.sidecar.projects.get(id))
            .map(|one| (one.name, one.persona))
            .unzip();
        let about = Filter {
            words: Some("What this project is".into()),
            tag: Some("manifest".into()),
            ..Filter::of_kinds(&[Kind::Finding]).first(3)
        };
        let (described, manifests) = caller
            .engine
            .read(|store| Ok((store.workspace(&reach[0])?, store.list(&reach, &about)?)))?;
        let words: Vec<&str> =
            described.iter().chain(&manifests).map(|memory| memory.text.as_str()).collect();
        let words = words.join(" ");
        let search = aelf_memory::recall::Search {
            kinds: &[Kind::Skill],
            ..aelf_memory::recall::Search::new(&words, &reach, 3)
        };
        let skills = caller.engine.search(search)?.hits.into_iter().map(|hit| hit.memory).collect();
        Ok(ProjectContext {
            name,
            persona: persona.flatten(),
            context: described.and_then(|one| one.workspace().cloned()),
            manifests,
            skills,
        })
    }

    fn show(&self, project: &ProjectContext, screen: &mut Screen) {
        screen.field("project", project.name.as_deref().unwrap_or("none here yet"));
        screen.fields([("persona", project.persona.clone())]);
        if let Some(Workspace { name, root, sort, language }) = project.context.clone() {
            screen.fields([
                ("called", Some(name)),
                ("root", root),
                ("type", sort),
                ("language", language),
            ]);
        }
        project
            .manifests
            .iter()
            .chain(&project.skills)
            .for_each(|memory| screen.memory(memory, false));
    }
}

/// Have this project's conversations start with a persona
#[derive(clap::Args, Serialize, Deserialize)]
pub struct MapPersona {
    /// The persona's name
    name: String,
}

impl Operation for MapPersona {
    type Output = Option<String>;

    fn run(&self, caller: &Caller) -> Result<Option<String>> {
        let persona = caller.sidecar.persona_named(&caller.base, &self.name)?;
        caller.sidecar.projects.map_persona(caller.project_at(&caller.site)?, persona.clone());
        caller.sidecar.projects.save(caller.engine).map(|()| persona)
    }

    fn show(&self, persona: &Option<String>, screen: &mut Screen) {
        screen.line(format!(
            "New conversations here start with the persona {}.",
            persona.as_deref().unwrap_or("that is your default")
        ));
    }
}

/// Have this project's conversations start with the default persona again
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Unmap {}

impl Operation for Unmap {
    type Output = Option<String>;

    fn run(&self, caller: &Caller) -> Result<Option<String>> {
        MapPersona { name: "default".into() }.run(caller)
    }

    fn show(&self, _: &Option<String>, screen: &mut Screen) {
        screen.line("This project has no persona of its own now.");
    }
}
