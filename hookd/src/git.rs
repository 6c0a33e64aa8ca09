//! What the sidecar asks of git. It only ever reads.

use std::path::{Path, PathBuf};
use std::process::Command;

use aelf_memory::capture::Snapshot;
use aelf_memory::text::{clip, hex_hash};
use anyhow::{Context, Result, ensure};
use git2::{Oid, Repository};
use jiff::Timestamp;

/// How far back the oldest landmark lies. The root can be a million commits away.
const LANDMARK_DEPTH: usize = 50;

/// The work tree that `dir` is in, and the git folder that all its worktrees share.
pub fn checkout_of(dir: &Path) -> Option<(PathBuf, PathBuf)> {
    let root = dir.ancestors().find(|ancestor| ancestor.join(".git").exists())?;
    // Opening the repository would read its configuration, which a prompt has no time for.
    let own = Repository::discover_path(root, root.parent()).ok()?;
    let shared = std::fs::read_to_string(own.join("commondir")).unwrap_or_default();
    Some((root.to_owned(), own.join(shared.trim_end()).canonicalize().ok()?))
}

/// What a repository keeps when it is moved or cloned again.
pub struct Lineage {
    repository: Repository,
    /// A hash, as the address can hold a password.
    pub remote: Option<String>,
}

impl Lineage {
    pub fn of(root: &Path) -> Option<Self> {
        let repository = Repository::open(root).ok()?;
        let url = repository
            .find_remote("origin")
            .ok()
            .map(|remote| String::from_utf8_lossy(remote.url_bytes()).into_owned());
        Some(Self { remote: url.map(|url| hex_hash(&[&plain_remote(&url)])), repository })
    }

    /// An old commit and the newest.
    pub fn landmarks(&self) -> Vec<String> {
        let head = self.repository.head().and_then(|head| head.peel_to_commit()).ok();
        let oldest = std::iter::successors(head.clone(), |commit| commit.parent(0).ok())
            .take(LANDMARK_DEPTH)
            .last();
        oldest.into_iter().chain(head).map(|commit| commit.id().to_string()).collect()
    }

    pub fn has_short(&self, commit: &str) -> bool {
        self.repository.find_commit_by_prefix(commit).is_ok()
    }

    pub fn has_any(&self, commits: &[String]) -> bool {
        commits
            .iter()
            .filter_map(|id| id.parse::<Oid>().ok())
            .any(|id| self.repository.find_commit(id).is_ok())
    }
}

/// `git@host:a/b.git` and `https://me@host/a/b` are both `host/a/b`.
pub fn plain_remote(url: &str) -> String {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let address = address.rsplit_once('@').map_or(address, |(_, address)| address);
    address.replace(':', "/").trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

pub fn branch(root: &Path) -> Option<String> {
    let repository = Repository::open(root).ok()?;
    let head = repository.find_reference("HEAD").ok()?;
    let target = String::from_utf8_lossy(head.symbolic_target_bytes()?).into_owned();
    target.strip_prefix("refs/heads/").map(String::from)
}

/// By git itself, as the library reads neither a split nor a sparse index.
fn uncommitted(root: &Path) -> Result<Vec<String>> {
    let status = [
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
    ];
    let done = Command::new("git")
        .args(status)
        .current_dir(root)
        .output()
        .context("cannot run git; is it installed?")?;
    ensure!(
        done.status.success(),
        "`git status` failed: {}",
        String::from_utf8_lossy(&done.stderr).trim()
    );
    let listed = String::from_utf8_lossy(&done.stdout);
    Ok(listed.split('\0').filter_map(|entry| entry.get(3..)).take(40).map(String::from).collect())
}

/// The uncommitted files, and the commits made after `since`.
pub fn recent_work(root: &Path, since: Timestamp) -> Result<Snapshot> {
    let repository = Repository::open(root)?;
    let head = repository.head().and_then(|head| head.peel_to_commit()).ok();
    let line = std::iter::successors(head, |commit| commit.parent(0).ok());
    let describe = |commit: git2::Commit| {
        let subject =
            String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned();
        format!(
            "{:.7} {}",
            commit.id().to_string(),
            clip(&aelf_memory::redact::redact(&subject), 80)
        )
    };
    let recent = line.take_while(|commit| commit.time().seconds() >= since.as_second()).take(40);
    let mut commits: Vec<String> = recent.map(describe).collect();
    commits.reverse();
    Ok(Snapshot { files: uncommitted(root)?, commits, branch: branch(root), ..Snapshot::default() })
}
