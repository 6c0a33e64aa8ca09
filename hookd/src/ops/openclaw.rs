//! Sync with OpenClaw, in its own file layout.

use std::io::Write;
use std::path::PathBuf;

use aelf_memory::seeds::openclaw::{read, with_block};
use aelf_memory::transfer::Imported;
use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};

use super::screen::counted;
use super::{Caller, Operation, Screen};

#[derive(clap::Args, Serialize, Deserialize)]
pub struct Files {
    /// OpenClaw's memory folder [default: ~/.openclaw/workspace/memory]
    #[arg(long, value_name = "DIR", env = "OPENCLAW_MEMORY_DIR", hide_env_values = true)]
    memory_dir: Option<PathBuf>,
    /// Its graph database, which is used if it exists [default: ~/.openclaw/memory-graph.db]
    #[arg(long, value_name = "FILE", env = "OPENCLAW_GRAPH_DB", hide_env_values = true)]
    graph_db: Option<PathBuf>,
}

#[derive(Default, Serialize)]
pub struct Synced {
    #[serde(skip_serializing_if = "Option::is_none")]
    imported: Option<Imported>,
    #[serde(skip_serializing_if = "Option::is_none")]
    written: Option<Vec<PathBuf>>,
}

impl Files {
    fn locate(&self, caller: &Caller) -> Result<(PathBuf, Option<PathBuf>)> {
        let place = |given: &Option<PathBuf>, default| {
            given.as_ref().map_or_else(
                || std::env::home_dir().unwrap_or_default().join(default),
                |path| caller.cwd.join(path),
            )
        };
        let folder = place(&self.memory_dir, ".openclaw/workspace/memory");
        ensure!(
            folder.is_dir(),
            "{} is not a folder; set OPENCLAW_MEMORY_DIR to OpenClaw's memory folder",
            folder.display()
        );
        Ok((
            folder,
            Some(place(&self.graph_db, ".openclaw/memory-graph.db")).filter(|file| file.is_file()),
        ))
    }

    fn import(&self, caller: &Caller) -> Result<Imported> {
        let (folder, graph) = self.locate(caller)?;
        caller.adopt(read(&folder, graph.as_deref(), &caller.work_folder()?, caller.engine.now())?)
    }

    /// Gives the files that changed. What is private to a persona stays here.
    fn export(&self, caller: &Caller) -> Result<Vec<PathBuf>> {
        let ((folder, graph), now, mut reach) =
            (self.locate(caller)?, caller.engine.now(), caller.reach()?);
        reach.retain(|scope| scope.persona.is_none());
        let project = reach[0]
            .project
            .and_then(|id| caller.sidecar.projects.get(id))
            .map(|project| project.name);
        let title = project
            .or(caller.base.namespace.clone())
            .unwrap_or(if caller.spans_projects() { "all projects" } else { "global" }.to_owned());
        let pages = caller.engine.read(|store| {
            Ok([
                ("claude-code-bridge.md", store.bridge_page(&reach, &title, now)?),
                ("graph-sync.md", store.graph_page(&reach, &title)?),
            ])
        })?;
        let mut written = Vec::new();
        for (path, page) in pages.map(|(name, page)| (folder.join(name), page)) {
            let was =
                if path.exists() { std::fs::read_to_string(&path) } else { Ok(String::new()) };
            let was = was
                .with_context(|| format!("cannot read {}, so it was left alone", path.display()))?;
            let text = with_block(&was, &title, &page);
            if text != was {
                let mut file = AtomicWriteFile::open(path.canonicalize().unwrap_or(path.clone()))?;
                file.write_all(text.as_bytes()).and_then(|()| file.commit())?;
                written.push(path);
            }
        }
        if let Some(graph) = graph
            && caller.engine.read(|store| store.write_graph(&reach, &graph))? > 0
        {
            written.push(graph);
        }
        Ok(written)
    }
}

impl Screen {
    fn synced(&mut self, Synced { imported, written }: &Synced) {
        imported.iter().for_each(|imported| self.imported(imported));
        if let Some(files) = written {
            self.line(format!("Changed {} of OpenClaw's.", counted(files.len(), "file")));
            files.iter().for_each(|file| self.aside(file.display()));
        }
    }
}

/// Sync with OpenClaw, both ways
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Sync {
    #[command(flatten)]
    files: Files,
}

impl Operation for Sync {
    type Output = Synced;

    fn run(&self, caller: &Caller) -> Result<Synced> {
        Ok(Synced {
            imported: Some(self.files.import(caller)?),
            written: Some(self.files.export(caller)?),
        })
    }

    fn show(&self, synced: &Synced, screen: &mut Screen) {
        screen.synced(synced);
    }
}

/// Write this project's decisions, tasks and graph to OpenClaw
///
/// aelf changes only its own marked block of each file, and only if nobody has edited it.
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SyncTo {
    #[command(flatten)]
    files: Files,
}

impl Operation for SyncTo {
    type Output = Synced;

    fn run(&self, caller: &Caller) -> Result<Synced> {
        Ok(Synced { written: Some(self.files.export(caller)?), imported: None })
    }

    fn show(&self, synced: &Synced, screen: &mut Screen) {
        screen.synced(synced);
    }
}

/// Import the decisions and open tasks of OpenClaw's daily notes, and its graph
#[derive(clap::Args, Serialize, Deserialize)]
pub struct SyncFrom {
    #[command(flatten)]
    files: Files,
}

impl Operation for SyncFrom {
    type Output = Synced;

    fn run(&self, caller: &Caller) -> Result<Synced> {
        Ok(Synced { imported: Some(self.files.import(caller)?), written: None })
    }

    fn show(&self, synced: &Synced, screen: &mut Screen) {
        screen.synced(synced);
    }
}
