//! What a command does to files, and whether it does anything at all.

use super::{Command, Word};
use crate::text::listed;

/// Programs that print files.
const READERS: &str = "cat head tail less more nl od xxd strings bat tac wc sort uniq cut diff cmp";
/// The same, after a first operand that is a pattern or a program.
const SEARCHERS: &str = "grep egrep fgrep rg ag awk sed jq yq";
/// Others that change nothing.
const LOOKERS: &str = "ls find fd pwd which whereis type command echo printf tree stat file du df \
    test [ true false date whoami uname ps pgrep printenv env tr tee sleep cd pushd popd realpath \
    readlink basename dirname lsof column base64 man id hostname set read wait shasum sha256sum";
const FILE_TOOLS: &str = "rm rmdir mv cp mkdir touch chmod chown ln unlink shred truncate trash \
    tar zip unzip rsync curl wget open kill pkill killall source . export xargs perl";
/// A status of 1 with no output is their way of saying "no".
const ANSWERING: &str = "grep egrep rg which type test [ pgrep diff cmp command find fd lsof";
/// Subcommands that change nothing, whichever program has them.
const LOOKING_SUBCOMMANDS: &str = "status diff log logs show blame list ls info tree view freeze \
    rev-parse ps describe inspect version help outdated why explain search history grep ls-files \
    checks whoami";
/// Programs whose `get` only prints.
const GETTERS: &str = "kubectl oc helm gh aws az gcloud argocd";

/// What is done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// A file that is there gets other contents.
    Edit,
    /// It gets all its contents, whether or not it was there.
    Write,
    Delete,
    /// It is staged or committed.
    Commit,
}

/// Whether it comes with the machine, so that what it accepts is the same in every project.
pub fn is_standard_tool(program: &str) -> bool {
    [READERS, SEARCHERS, LOOKERS, FILE_TOOLS].iter().any(|list| listed(list, program))
}

pub fn is_looking_subcommand(name: &str) -> bool {
    listed(LOOKING_SUBCOMMANDS, name)
}

/// `path` as seen from where `folder` is, without `.` and `..` where they can go.
pub fn join(folder: &str, path: &str) -> String {
    let is_anchored = path.starts_with(['/', '~', '$']) || folder.is_empty();
    let whole = if is_anchored { path.to_owned() } else { format!("{folder}/{path}") };
    let mut parts: Vec<&str> = Vec::new();
    for part in whole.split('/').filter(|part| !["", "."].contains(part)) {
        match (part, parts.last()) {
            ("..", Some(&last)) if last != ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if whole.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

impl Command {
    /// Whether its operands are files or text, and never subcommands.
    pub fn takes_files(&self) -> bool {
        is_standard_tool(self.program())
    }

    fn edits_in_place(&self) -> bool {
        let is_in_place = |word: &Word| word.text.starts_with("-i") || word.name() == "--in-place";
        listed("sed perl yq", self.program())
            && (self.options().any(is_in_place) || self.has_option("-i"))
    }

    /// Whether the program itself changes nothing. Its output may still go to a file.
    pub fn only_looks(&self) -> bool {
        let program = self.program();
        if self.takes_files() {
            let changes = self.edits_in_place() || program == "find" && self.has_option("-delete");
            return !changes && !listed(FILE_TOOLS, program);
        }
        let (operands, subcommands) = (self.operands(), self.subcommands());
        let looks = |name: &&str| {
            let last = name.rsplit(':').next().unwrap_or(name);
            listed(LOOKING_SUBCOMMANDS, last) || *name == "get" && listed(GETTERS, program)
        };
        let asks_about_itself = self.has_option("--help --version")
            || operands.is_empty() && self.options().any(|word| listed("-h -v -V", &word.text));
        asks_about_itself
            || subcommands.iter().any(looks)
            || match self.name().as_str() {
                "git branch" | "git tag" | "git remote" => {
                    operands.len() == 1 || self.has_option("-l --list --contains --merged")
                }
                "git config" => {
                    self.has_option("-l --list --get --get-all --get-regexp")
                        || operands.len() == 2 && !self.has_option("--unset --unset-all")
                }
                "gh api" => !self.has_option("-X --method -f -F --field --raw-field --input"),
                _ => false,
            }
    }

    /// Whether it only shows what it would do.
    pub fn is_dry_run(&self) -> bool {
        let is_said = |word: &Word| word.name().to_lowercase().replace('-', "").contains("dryrun");
        let has_letter = ["git clean", "git add", "git push", "git rm"].contains(&&*self.name())
            || listed("make rsync", self.program());
        self.options().any(is_said) || has_letter && self.has_option("-n")
    }

    /// Whether a silent failure of it is just an answer.
    pub fn fails_to_say_no(&self) -> bool {
        listed(ANSWERING, self.program()) || self.has_option("--quiet")
    }

    /// The files that it names, as seen from where its script started.
    pub fn files(&self) -> Vec<(Access, String)> {
        let operands: Vec<&str> = self.operands().iter().map(|word| word.text.as_str()).collect();
        let after_first = operands.get(1..).unwrap_or_default();
        let (sources, target) = operands.split_at(operands.len().saturating_sub(1));
        let program = self.program();
        let named: &[(Access, &[&str])] = match (program, operands.first().copied()) {
            _ if self.edits_in_place() => &[(Access::Edit, after_first)],
            _ if listed(READERS, program) => &[(Access::Read, &operands)],
            _ if listed(SEARCHERS, program) => &[(Access::Read, after_first)],
            ("source" | ".", _) => &[(Access::Read, &operands)],
            ("rm" | "rmdir" | "unlink" | "shred" | "trash", _) => &[(Access::Delete, &operands)],
            ("find", _) if self.has_option("-delete") => {
                &[(Access::Delete, operands.get(..1).unwrap_or_default())]
            }
            ("mv", _) => &[(Access::Delete, sources), (Access::Write, target)],
            ("cp" | "ln" | "rsync", _) => &[(Access::Write, target)],
            ("tee" | "touch", _) => &[(Access::Write, &operands)],
            ("truncate", _) => &[(Access::Edit, &operands)],
            ("git", Some("rm")) if !self.has_option("--cached") => &[(Access::Delete, after_first)],
            ("git", Some("mv")) => &[(Access::Delete, sources.get(1..).unwrap_or_default())],
            ("git", Some("add" | "commit")) => &[(Access::Commit, after_first)],
            _ => &[],
        };
        let named =
            named.iter().flat_map(|(access, paths)| paths.iter().map(|path| (*access, *path)));
        let written = self.outputs.iter().map(|path| (Access::Write, path.as_str()));
        let read = self.inputs.iter().map(|path| (Access::Read, path.as_str()));
        let is_message = |(access, path): &(Access, &str)| {
            *access == Access::Commit && path.contains(char::is_whitespace)
        };
        let files = named.filter(|file| !is_message(file)).chain(written).chain(read);
        files.map(|(access, path)| (access, join(&self.folder, path))).collect()
    }
}
