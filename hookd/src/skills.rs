//! Finds SKILL.md files: the user's, their plugins', the synced repositories' and the project's.

use std::fs;
use std::path::{Path, PathBuf};

use aelf_memory::Scope;
use aelf_memory::findings::Replaced;
use aelf_memory::kinds::skill::Skill;
use aelf_memory::text::decode;
use anyhow::{Result, ensure};

use crate::projects::Site;
use crate::sidecar::Sidecar;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FOLDERS: usize = 20_000;
const DEPTH: usize = 7;

impl Sidecar {
    pub fn index_skills_soon(&self, scope: &Scope, site: &Site, folders: [Vec<PathBuf>; 2]) {
        if self.config.get().scan && !self.gaps.cover(self.engine.now(), scope.project, site) {
            let scope = scope.clone();
            self.upkeep.push("indexing skills", 0, move |sidecar| {
                sidecar.index_skills(&scope, folders).map(drop)
            });
        }
    }

    /// `folders` are those of the user's skills, and of the project's.
    pub fn index_skills(&self, scope: &Scope, folders: [Vec<PathBuf>; 2]) -> Result<Replaced> {
        let [mut users, of_project] = folders;
        users.push(self.home.skills());
        let mut found = vec![(scope.widest(), skills_under(users))];
        if scope.project.is_some() && !of_project.is_empty() {
            self.projects.save(&self.engine)?;
            found.push((Scope { persona: None, ..scope.clone() }, skills_under(of_project)));
        }
        let mut total = Replaced::default();
        for (scope, skills) in found {
            let replaced =
                self.engine.write("indexed", |change| change.replace_skills(&scope, skills))?;
            total = Replaced {
                added: total.added + replaced.added,
                retired: total.retired + replaced.retired,
            };
        }
        self.embed_soon();
        Ok(total)
    }
}

/// In the order of `roots`. A file that cannot be read is no skill to the agent either.
fn skills_under(roots: Vec<PathBuf>) -> Vec<Skill> {
    let (mut skills, mut folders) =
        (Vec::new(), roots.into_iter().rev().map(|root| (root, DEPTH)).collect::<Vec<_>>());
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = folders.pop() else { break };
        let mut entries: Vec<PathBuf> = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let Some(file) = entries.iter().find(|path| name(path).eq_ignore_ascii_case("SKILL.md"))
        {
            let text = read_inside(&folder, file).ok();
            skills.extend(
                text.map(|text| Skill::read(&text, &name(&folder), file.display().to_string())),
            );
        } else if depth > 0 {
            entries.retain(|path| {
                path.is_dir() && !matches!(name(path).as_str(), ".git" | "node_modules")
            });
            entries.sort();
            folders.extend(entries.into_iter().map(|folder| (folder, depth - 1)));
        }
    }
    skills
}

/// A skill may be a stranger's, so no link or `..` leads out of its folder.
pub fn read_inside(folder: &Path, file: &Path) -> Result<String> {
    let file = folder.join(file).canonicalize()?;
    ensure!(
        file.starts_with(folder.canonicalize()?) && file.is_file(),
        "that is no file of this skill's"
    );
    ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, "it is over 1 MiB");
    Ok(decode(&fs::read(file)?)?.into_owned())
}
