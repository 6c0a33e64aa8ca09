//! What a project is, and the persona that it starts with.

use aelf_memory::kinds::persona::Workspace;
use aelf_memory::store::Filter;
use aelf_memory::{Kind, Memory, Scope};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen, operations, words};

operations! {
    /// Describe, rename or join a project, and choose its persona
    ProjectOps {
        Describe(Describe),
        Show(ShowProject),
        Map(MapPersona),
        Unmap(Unmap),
        Rename(super::projects::Rename),
        Join(super::projects::Join),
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
        caller.keep(Memory::composed(scope, caller.source(), workspace, caller.engine.now()))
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
