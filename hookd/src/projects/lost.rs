//! Which project a folder belonged to that is gone, as a removed worktree is. Its transcripts tell:
//! by where it lay, the commits that were made and seen in it, and where it pushed to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use aelf_memory::pattern;
use aelf_memory::text::hex_hash;
use anyhow::Result;

use super::Site;
use crate::git::{Lineage, plain_remote};
use crate::sidecar::Sidecar;

/// Of each transcript.
const READ_BYTES: u64 = 8 << 20;
const MAX_COMMITS: usize = 400;
/// One line of a log can be another repository's.
const SHARED_LOG_LINES: usize = 3;
const COMMIT_CHARS: usize = 7;

// These match inside JSON strings, where a new line is `\n`.
pattern!(
    TRACE = r#"\[[^ \]\\"]+ (?:\(root-commit\) )?(?P<made>[0-9a-f]{7,12})\] |(?:\\n|")(?:commit )?(?P<logged>[0-9a-f]{7,12}|[0-9a-f]{40})(?: [(A-Za-z]|\\nAuthor)"#,
    r#"|(?:\\n|")(?:To |origin\\t)(?P<remote>(?:[a-z]+://|git@|[a-z0-9.-]+\.[a-z]+:)[^ \\"]+)"#,
    r#"|(?P<main>/[^ \\"':]+)/\.git/worktrees/(?P<worktree>[^ /\\"']+)|"gitBranch": ?"(?P<branch>[^"]+)""#,
);

#[derive(Default)]
struct Traces {
    folders: Vec<PathBuf>,
    /// Main checkouts that its place, or git's messages, name.
    mains: BTreeSet<PathBuf>,
    was_git: bool,
    made: BTreeSet<String>,
    logged: BTreeSet<String>,
    /// With how often each was named.
    remotes: BTreeMap<String, usize>,
}

/// Tools keep worktrees in `REPO/.worktrees/X`, `REPO/.claude/worktrees/X`, `REPO.worktrees/X`,
/// or `…/worktrees/REPO/X`. For the last, that folder stands for the repository. Codex has
/// `worktrees/X/REPO`.
fn main_by_place(folder: &Path) -> Option<PathBuf> {
    let is_home = |dir: &Path| {
        dir.components().count() <= 3 && !dir.starts_with("/srv")
            || std::env::home_dir().is_some_and(|home| home == dir)
    };
    let inside: Vec<&Path> = folder.ancestors().collect();
    inside.iter().enumerate().skip(1).rev().find_map(|(depth, dir)| {
        let (name, parent) = (dir.file_name()?.to_str()?, dir.parent()?);
        let beside = [".worktrees", "-worktrees", "_worktrees"]
            .iter()
            .find_map(|end| name.strip_suffix(end));
        if let Some(repository) =
            beside.filter(|repository| !repository.is_empty() && !repository.starts_with('.'))
        {
            return Some(parent.join(repository));
        }
        let is_hidden = |dir: &Path| {
            dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let owner = if is_hidden(parent) { parent.parent()? } else { parent };
        let is_within = (name.trim_start_matches('.') == "worktrees"
            || name == ".trees"
            || name == ".conductor")
            && (is_hidden(dir) || is_hidden(parent))
            && !is_home(owner);
        let is_by_repository = depth >= 2
            && (name.ends_with("worktrees")
                || name == "workspaces" && parent.ends_with("conductor"));
        if is_by_repository && parent.ends_with(".codex") {
            Some(dir.join(inside[depth - 2].file_name()?))
        } else if is_within {
            Some(owner.to_owned())
        } else {
            is_by_repository.then(|| inside[depth - 1].to_owned())
        }
    })
}

impl Traces {
    fn of(folder: &Path, transcripts: &[PathBuf]) -> Self {
        let mut traces = Self {
            folders: vec![folder.to_owned()],
            mains: main_by_place(folder).into_iter().collect(),
            ..Self::default()
        };
        for file in transcripts.iter().flat_map(File::open) {
            let mut bytes = Vec::new();
            let _ = file.take(READ_BYTES).read_to_end(&mut bytes);
            for trace in TRACE.captures_iter(&String::from_utf8_lossy(&bytes)) {
                let part = |name| trace.name(name).map(|part| part.as_str());
                for (name, commits) in [("made", &mut traces.made), ("logged", &mut traces.logged)]
                {
                    // At the start of a line, it may also be a number or a word.
                    let is_commit = |id: &&str| {
                        name == "made"
                            || id.contains(char::is_numeric) && id.contains(char::is_alphabetic)
                    };
                    let commit =
                        part(name).filter(is_commit).filter(|_| commits.len() < MAX_COMMITS);
                    commits.extend(commit.map(|id| id[..COMMIT_CHARS].to_owned()));
                }
                part("remote")
                    .inspect(|url| *traces.remotes.entry(plain_remote(url)).or_default() += 1);
                let is_own = part("worktree").is_some_and(|name| folder.ends_with(name));
                traces.mains.extend(part("main").filter(|_| is_own).map(PathBuf::from));
                traces.was_git |= part("branch").is_some_and(|branch| branch != "HEAD");
            }
        }
        traces
    }

    fn remote(&self) -> Option<&String> {
        self.remotes.iter().max_by_key(|(_, count)| **count).map(|(remote, _)| remote)
    }

    /// Whether `other`, or part of it, is of the same repository.
    fn leads_to(&self, other: &Self) -> bool {
        let is_inside = |folder: &PathBuf| {
            other.was_git
                && self.was_git
                && other.folders.iter().any(|outer| folder.starts_with(outer))
        };
        let is_named = self
            .mains
            .iter()
            .any(|main| other.mains.contains(main) || other.folders.contains(main));
        // A fork has its origin's history.
        let same_remote = self.remote().zip(other.remote()).map(|(own, theirs)| own == theirs);
        same_remote.unwrap_or_else(|| {
            is_named
                || self.folders.iter().any(is_inside)
                || !self.made.is_disjoint(&other.logged)
                || self.logged.intersection(&other.logged).count() >= SHARED_LOG_LINES
        })
    }

    fn join(&mut self, other: Self) {
        self.folders.extend(other.folders);
        self.mains.extend(other.mains);
        self.was_git |= other.was_git;
        self.made.extend(other.made);
        self.logged.extend(other.logged);
        other
            .remotes
            .into_iter()
            .for_each(|(remote, count)| *self.remotes.entry(remote).or_default() += count);
    }

    /// How much speaks for this repository; nothing at 0.
    fn evidence_for(&self, site: &Site) -> usize {
        let recorded = site.worktrees();
        let is_recorded =
            |folder: &PathBuf| recorded.iter().any(|worktree| folder.starts_with(worktree));
        if self.mains.contains(site.main_checkout()) || self.folders.iter().any(is_recorded) {
            return usize::MAX;
        }
        let Some(lineage) = Lineage::of(&site.root) else { return 0 };
        let same_remote = self
            .remote()
            .zip(lineage.remote.as_ref())
            .map(|(own, theirs)| hex_hash(&[own]) == *theirs);
        let [made, logged] = [&self.made, &self.logged]
            .map(|commits| commits.iter().filter(|id| lineage.has_short(id)).count());
        match same_remote {
            Some(true) => MAX_COMMITS + made + logged,
            Some(false) if made == 0 => 0,
            _ if made * 2 > self.made.len()
                || logged >= SHARED_LOG_LINES && logged * 2 > self.logged.len() =>
            {
                made + logged
            }
            _ => 0,
        }
    }

    /// The one repository here that is called as its tool's folder is, if nothing speaks against it.
    fn namesake<'a>(&self, sites: impl Iterator<Item = &'a Site>) -> Option<&'a Site> {
        let is_its_name = |site: &&Site| self.mains.iter().any(|main| main.ends_with(site.name()));
        let namesakes: Vec<&Site> = sites.filter(is_its_name).collect();
        namesakes.first().copied().filter(|_| namesakes.len() == 1 && self.remotes.is_empty())
    }

    fn name(&self) -> String {
        let folder = self
            .mains
            .first()
            .or(self.folders.iter().min_by_key(|folder| folder.components().count()));
        let names = folder
            .into_iter()
            .flat_map(|folder| folder.iter().rev())
            .map(|name| name.to_string_lossy());
        let of_remote = self
            .remote()
            .filter(|_| self.mains.is_empty())
            .and_then(|remote| remote.rsplit('/').next());
        let mut names = of_remote.map(Into::into).into_iter().chain(names);
        names
            .find(|name| name.chars().any(char::is_alphabetic))
            .map_or("unknown".into(), String::from)
    }
}

impl Sidecar {
    /// Gives a project to each folder that is gone and has none. `launched` has the transcripts by the
    /// folder that their client was started in.
    pub fn place_lost_folders(&self, launched: &BTreeMap<PathBuf, Vec<PathBuf>>) -> Result<()> {
        let mut sites: BTreeMap<PathBuf, Site> = BTreeMap::new();
        let (mut groups, mut found) = (Vec::<Traces>::new(), Vec::new());
        for (folder, transcripts) in launched {
            let site = Site::of(folder, None);
            if site.is_git() {
                found.push(site);
            } else if !folder.exists() {
                let mut own = Traces::of(folder, transcripts);
                while let Some(at) =
                    groups.iter().position(|other| own.leads_to(other) || other.leads_to(&own))
                {
                    own.join(groups.swap_remove(at));
                }
                groups.push(own);
            }
        }
        let named =
            groups.iter().flat_map(|group| group.mains.clone()).chain(self.gaps.excluded_folders());
        for site in found
            .into_iter()
            .chain(named.map(|folder| Site::of(&folder, None)).filter(Site::is_git))
        {
            sites.entry(site.anchor().to_owned()).or_insert(site);
        }
        let (projects, now) = (&self.projects, self.engine.now());
        // Those that exist get their names first.
        sites.values().for_each(|site| projects.refresh(projects.find_or_create(site, now), site));
        for group in groups {
            let own = |folder: &PathBuf| projects.find(&Site::of(folder, None));
            let new: Vec<_> = group.folders.iter().filter(|folder| own(folder).is_none()).collect();
            if new.is_empty() {
                continue;
            }
            let best = sites
                .values()
                .map(|site| (group.evidence_for(site), site))
                .max_by_key(|(evidence, _)| *evidence);
            let best = best.filter(|(evidence, _)| *evidence > 0).map(|(_, site)| site);
            let project = match best.or_else(|| group.namesake(sites.values())) {
                Some(site) => projects.find_or_create(site, now),
                None => group
                    .folders
                    .iter()
                    .chain(&group.mains)
                    .find_map(own)
                    .unwrap_or_else(|| projects.create(&group.name(), now)),
            };
            projects.note_worktrees(project, new.into_iter().cloned());
        }
        projects.save(&self.engine)
    }
}
