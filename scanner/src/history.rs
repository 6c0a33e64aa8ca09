//! What git knows and the files do not: why things were done, what was taken back, and
//! what changes together.

use std::collections::BTreeMap;
use std::path::Path;

use git2::{Commit, Oid, Repository, Tree};

use crate::{Finding, Sort, pattern};

const MESSAGES_READ: usize = 1000;
const DIFFS_READ: usize = 200;
/// A commit that touches more is a reformatting or a move.
const MAX_FILES_IN_A_CHANGE: usize = 15;
const MIN_CHANGES: usize = 4;
const MAX_PAIRS: usize = 20;
const HOT_SPOTS: usize = 8;

pattern!(
    EXPLAINS = r"(?i)\b(?:because|since|so that|instead of|rather than|in favou?r of|otherwise|in order to|to (?:avoid|prevent)|decided|trade-?off|the reason|due to|turn(?:s|ed) out|no longer|work ?around)\b"
);
pattern!(
    ROUTINE = r"(?i)typo|^(?:merge|bump|release|wip|chore|style|fixup!|squash!|build\(deps)\b"
);
pattern!(TRAILER = r"(?m)^[A-Za-z]+(?:-[A-Za-z]+)+: .*$|^This reverts commit.*$");
pattern!(ALWAYS_CHANGES = r"(?i)(?:^|/)(?:change(?:s|log)|history|news)\b|[.-]lock\b|go\.sum$");

pub struct History {
    repository: Repository,
}

impl History {
    /// `None` outside git.
    pub fn of(root: &Path) -> Option<Self> {
        Repository::open(root).ok().map(|repository| Self { repository })
    }

    pub fn is_bare(&self) -> bool {
        self.repository.is_bare()
    }

    /// The folder in which HEAD and the index change.
    pub fn folder(&self) -> &Path {
        self.repository.path()
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Option<String> {
        self.head_commit().map(|commit| commit.id().to_string())
    }

    fn head_commit(&self) -> Option<Commit<'_>> {
        self.repository.head().and_then(|head| head.peel_to_commit()).ok()
    }

    /// Newest first. A shallow clone just ends early.
    fn commits(&self) -> impl Iterator<Item = Commit<'_>> {
        let walk = self.repository.revwalk().and_then(|mut walk| walk.push_head().map(|()| walk));
        walk.into_iter().flatten().map_while(|id| self.repository.find_commit(id.ok()?).ok())
    }

    pub fn findings(&self) -> Vec<Finding> {
        let commits: Vec<Commit> =
            self.commits().take(MESSAGES_READ).filter(|commit| commit.parent_count() < 2).collect();
        let changes: Vec<Vec<String>> = commits
            .iter()
            .take(DIFFS_READ)
            .filter_map(|commit| self.files_changed_by(commit))
            .collect();
        commits.iter().filter_map(decision).chain(habits(&changes)).collect()
    }

    fn files_changed_by(&self, commit: &Commit) -> Option<Vec<String>> {
        let (before, after) = (commit.parent(0).ok()?.tree().ok()?, commit.tree().ok()?);
        let diff = self.repository.diff_tree_to_tree(Some(&before), Some(&after), None).ok()?;
        let paths = diff
            .deltas()
            .filter_map(|delta| Some(delta.new_file().path()?.to_string_lossy().into_owned()));
        let paths: Vec<String> = paths.filter(|path| !ALWAYS_CHANGES.is_match(path)).collect();
        (paths.len() <= MAX_FILES_IN_A_CHANGE).then_some(paths)
    }

    /// The short id of the commit that made the file what it is on disk, if one has.
    pub fn commit_that_changed(&self, path: &str) -> Option<String> {
        let blob_in = |tree: Tree| tree.get_path(Path::new(path)).ok().map(|entry| entry.id());
        let blob_at = |commit: &Commit| -> Option<Oid> { blob_in(commit.tree().ok()?) };
        let is_committed = match self.repository.status_file(Path::new(path)) {
            Ok(status) => status.is_empty(),
            Err(cause) => cause.code() == git2::ErrorCode::NotFound,
        };
        let head = self.head_commit().filter(|_| is_committed)?;
        let now = blob_at(&head);
        let mut line =
            std::iter::successors(Some(head), |commit| commit.parent(0).ok()).take(DIFFS_READ);
        line.find(|commit| commit.parent(0).is_ok_and(|parent| blob_at(&parent) != now))
            .map(|commit| short(commit.id()))
    }
}

fn short(id: Oid) -> String {
    format!("{:.7}", id.to_string())
}

fn decision(commit: &Commit) -> Option<Finding> {
    let message = String::from_utf8_lossy(commit.message_bytes());
    let (subject, id) = (message.lines().next()?, short(commit.id()));
    let told = TRAILER.replace_all(&message[subject.len()..], "");
    let explains = !ROUTINE.is_match(subject)
        && EXPLAINS.is_match(&message)
        && subject.len() + told.trim().len() >= 40;
    let text = format!("Commit {id}: {}. {told}", subject.trim_end_matches('.'));
    (explains || subject.starts_with("Revert")).then(|| Finding::new(Sort::History, &text, 0))
}

/// Hot spots, and pairs of files of which one seldom changes without the other.
fn habits(changes: &[Vec<String>]) -> Vec<Finding> {
    let (mut alone, mut together) =
        (BTreeMap::<&str, usize>::new(), BTreeMap::<(&str, &str), usize>::new());
    for paths in changes {
        for (at, path) in paths.iter().enumerate() {
            *alone.entry(path).or_default() += 1;
            paths[at + 1..]
                .iter()
                .for_each(|other| *together.entry((path, other)).or_default() += 1);
        }
    }
    fn commonest<T>(
        counts: impl Iterator<Item = (T, usize)>,
        limit: usize,
    ) -> impl Iterator<Item = T> {
        let mut counts: Vec<_> = counts.filter(|(_, count)| *count >= MIN_CHANGES).collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts.into_iter().take(limit).map(|(item, _)| item)
    }
    let coupled =
        together.into_iter().filter(|((a, b), both)| 3 * both >= 2 * alone[a].max(alone[b]));
    let pairs =
        commonest(coupled, MAX_PAIRS).map(|(a, b)| format!("{a} and {b} usually change together."));
    let hot: Vec<&str> =
        commonest(alone.iter().map(|(path, count)| (*path, *count)), HOT_SPOTS).collect();
    let hot = (!hot.is_empty())
        .then(|| format!("Hot spots, the files that change most often: {}.", hot.join(", ")));
    pairs.chain(hot).map(|text| Finding::new(Sort::History, &text, 0)).collect()
}
