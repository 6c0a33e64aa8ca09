//! The clones of skill repositories. git runs here, and not in the sidecar, which has neither the
//! user's keys nor their proxy settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use aelf_hook_client::Home;
use aelf_hook_client::platform::create_private_dir;
use aelf_memory::redact::redact;
use aelf_memory::text::hex_hash;
use anyhow::{Context, Result, ensure};

const PREFIX: &str = "repository-";

pub fn clones(home: &Home) -> Vec<PathBuf> {
    let entries = fs::read_dir(home.skills()).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.path())
        .collect()
}

/// Brings one repository up to date, or removes it; with none named, all that there are.
pub fn sync(home: &Home, repository: Option<&str>, remove: bool) -> Result<()> {
    let Some(repository) = repository else {
        ensure!(
            !clones(home).is_empty(),
            "no repository of skills has been named; the user does that with `aelf skill sync URL`"
        );
        return clones(home).iter().try_for_each(|clone| update(clone));
    };
    ensure!(
        redact(repository) == repository,
        "that URL holds a secret, which git would store; leave it to a credential helper"
    );
    let source = Path::new(repository)
        .canonicalize()
        .map_or(repository.to_owned(), |path| path.display().to_string());
    let clone = home.skills().join(format!("{PREFIX}{}", &hex_hash(&[&source])[..12]));
    if remove {
        return fs::remove_dir_all(clone).context("that repository has not been synced");
    }
    if clone.exists() {
        return update(&clone);
    }
    create_private_dir(&home.dir).and_then(|()| create_private_dir(&home.skills()))?;
    git(&home.skills(), &["clone", "--quiet", "--depth=1", "--", &source, &clone.to_string_lossy()])
}

fn update(clone: &Path) -> Result<()> {
    // Named outright, so that git cannot go up to a repository around aelf's home.
    git(clone, &["--git-dir=.git", "fetch", "--quiet", "--depth=1"])?;
    git(clone, &["--git-dir=.git", "--work-tree=.", "reset", "--quiet", "--hard", "@{upstream}"])
}

fn git(folder: &Path, args: &[&str]) -> Result<()> {
    let mut git = Command::new("git");
    git.args(args)
        .current_dir(folder)
        .stdin(Stdio::null())
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    let done = git.output().context("cannot run git; install it")?;
    ensure!(
        done.status.success(),
        "git failed: {}",
        redact(String::from_utf8_lossy(&done.stderr).trim())
    );
    Ok(())
}
