//! Creating, listing and switching personas.

use aelf_memory::kinds::entity::checked_name;
use aelf_memory::kinds::persona::Persona;
use aelf_memory::policy::Right;
use aelf_memory::store::Filter;
use aelf_memory::{Memory, Scope};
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
            caller.source(),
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
            let mut own = change.scopes_in_use()?;
            own.retain(|scope| {
                scope.namespace == caller.base.namespace && scope.persona.as_ref() == Some(&name)
            });
            let locks = change.count(&own, &Filter { locked: true, ..Filter::default() })?;
            if locks > 0 {
                caller.may(Right::HideLocks)?;
            }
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
            change.undelete(deleted.with_context(|| {
                format!(
                    "no deleted persona is called {:?}; `aelf persona create` makes one, with any \
                     memories that it had",
                    self.name
                )
            })?)
        })?;
        caller.role(Persona::scope_name(&self.name).as_ref())
    }

    fn show(&self, role: &Role, screen: &mut Screen) {
        screen.role(role);
    }
}
