//! One forbidden action, as the line that `aelf get` shows and `aelf guard` takes.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobMatcher};

use super::deed::Deed;
use super::vocabulary::{ENVIRONMENTS, is_action, is_program, term};
use crate::named_enum::named_enum;
use crate::shell::{Access, is_letter_group, is_looking_subcommand, is_standard_tool};
use crate::text::{file_name, listed};

/// Folders that a project has in many places, and that are the same to a rule in each.
const REPEATED_FOLDERS: &str = "migrations generated __generated__ gen dist build node_modules \
    __snapshots__ snapshots vendor third_party Pods fixtures .git";
const MAX_WORDS: usize = 8;

named_enum! {
    Verb, "action" {
        Run = "run",
        Read = "read",
        /// To edit, create or delete.
        Change = "change",
        /// To edit or create.
        Write = "write",
        Edit = "edit",
        Create = "create",
        Delete = "delete",
        Commit = "commit",
    }
}

#[derive(Clone, Debug)]
pub struct Ban {
    pub verb: Verb,
    /// As written: the words of a command, or one path.
    pub words: Vec<String>,
    /// Of a command, all that it must have.
    terms: Vec<String>,
    /// It names a place and nothing to do there, or a way of looking, so looking breaks it too.
    covers_looking: bool,
    starts_with_program: bool,
    path: Option<GlobMatcher>,
}

impl PartialEq for Ban {
    fn eq(&self, other: &Self) -> bool {
        self.verb == other.verb && self.words == other.words
    }
}

impl Ban {
    pub fn of_command(words: Vec<String>) -> Self {
        let names_a_package = words.iter().any(|word| term(word) == term("dependency"));
        let term_of = |word: &String| match term(word) {
            _ if is_program(word) => term(file_name(word)),
            // With no program named, each package manager's word for it will do.
            verb if names_a_package && listed("add instal", &verb) => term("obtain"),
            verb if names_a_package && listed("updat upgrad", &verb) => term("bump"),
            term => term,
        };
        let terms: Vec<String> = words.iter().map(term_of).collect();
        let is_of_a_place = terms
            .iter()
            .any(|term| listed(ENVIRONMENTS, term) || term.starts_with("--") && term.contains('='))
            && !words.iter().any(|word| is_action(word));
        let covers_looking = is_of_a_place || words.iter().any(|word| is_looking_subcommand(word));
        let starts_with_program = words.first().is_some_and(|word| is_program(word));
        Self { verb: Verb::Run, words, terms, covers_looking, starts_with_program, path: None }
    }

    pub fn of_path(verb: Verb, path: &str) -> Result<Self> {
        let path = path.trim_start_matches("./");
        let glob = path.trim_start_matches("~/").trim_matches('/').replace('[', "[[]");
        let glob = GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build();
        let matcher =
            glob.with_context(|| format!("{path} is not a path or a pattern"))?.compile_matcher();
        Ok(Self {
            verb,
            words: vec![path.to_owned()],
            terms: Vec::new(),
            covers_looking: false,
            starts_with_program: false,
            path: Some(matcher),
        })
    }

    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    fn is_done(&self, term: &String, deed: &Deed) -> bool {
        let letters = term.strip_prefix('-').filter(|rest| is_letter_group(rest));
        let is_spelled_out = |phrase: &Vec<String>| {
            phrase.contains(term)
                && phrase.iter().filter(|word| self.terms.contains(word)).count() > 1
        };
        // `make deploy` is not `make deploy-docs`, but "never deploy" is about `deploy:prod`.
        let is_loose = || {
            !self.starts_with_program
                || deed.parts.iter().any(|part| part != term && self.terms.contains(part))
        };
        deed.does(term)
            || deed.switches.contains(term)
            || deed.parts.contains(term) && is_loose()
            || letters.is_some_and(|all| all.chars().all(|c| deed.does(&format!("-{c}"))))
            || deed.phrases.iter().any(is_spelled_out)
    }

    /// Whether the deed has all that it names, be it harmless or not.
    fn describes(&self, deed: &Deed, root: &Path) -> bool {
        match self.verb {
            Verb::Run => self.terms.iter().zip(&self.words).all(|(term, word)| {
                deed.has(term) || deed.objects.contains(word) || self.is_done(term, deed)
            }),
            _ => deed.files.iter().any(|(access, path)| {
                self.covers(path, root) && self.forbids(*access, &root.join(path))
            }),
        }
    }

    /// As an exception. `-p` may well be `--package`, and what is in doubt passes.
    pub fn may_describe(&self, deed: &Deed, root: &Path) -> bool {
        let is_short = |term: &String| term.len() == 2 && term.starts_with('-');
        let has_long =
            |short: &String| deed.actions.iter().any(|long| long.starts_with(&format!("-{short}")));
        self.describes(deed, root)
            || matches!(&self.terms[..], [term] if is_short(term) && has_long(term))
    }

    pub fn is_broken_by(&self, deed: &Deed, root: &Path) -> bool {
        if !self.describes(deed, root) {
            return false;
        }
        let [first, rest @ ..] = self.terms.as_slice() else { return true };
        let is_done = |term: &String| self.is_done(term, deed);
        let is_named = deed.runs(first);
        let is_subcommand = |term: &String| {
            term.chars().all(char::is_alphabetic)
                && !listed(ENVIRONMENTS, term)
                && !deed.takes_files
        };
        let is_the_action = match rest {
            // `poetry run update.py` is no `poetry update`.
            [next, ..]
                if is_named
                    && deed.programs.last() != Some(first)
                    && deed.programs.iter().any(|one| one == first) =>
            {
                rest.iter().any(|term| deed.runs(term))
                    || next.starts_with('-')
                    || next == "run"
                    || first == "sudo"
            }
            // Unlike npm's, Bun's own subcommands are not its scripts of the same name.
            [next, ..] if first == "bun" && next != "run" && deed.does("run") => false,
            // `cargo clippy --tests` is no `cargo test`.
            [next] if is_named && is_subcommand(next) && is_action(next) && first != "git" => {
                deed.does(next)
            }
            [next, ..] if is_named && is_subcommand(next) => rest.iter().any(is_done),
            // `git rm` is no `rm`.
            _ if self.starts_with_program && !is_named => {
                deed.does(first) && !is_standard_tool(first)
            }
            _ => self.terms.iter().any(is_done),
        };
        let is_about_looking = if deed.takes_files {
            is_named && !deed.only_passes_text_on
        } else {
            self.covers_looking
        };
        is_the_action && (!deed.is_passive || is_about_looking || first == "sudo")
    }

    fn forbids(&self, access: Access, file: &Path) -> bool {
        match (self.verb, access) {
            (Verb::Edit, Access::Write) => file.exists(),
            (Verb::Create, Access::Write) => !file.exists(),
            (Verb::Change | Verb::Write | Verb::Edit, Access::Edit)
            | (Verb::Change | Verb::Write, Access::Write)
            | (Verb::Change | Verb::Delete, Access::Delete)
            | (Verb::Read, Access::Read)
            | (Verb::Commit, Access::Commit) => true,
            _ => false,
        }
    }

    /// Whether `path`, or a folder that it is in, is what this names.
    pub fn covers(&self, path: &str, root: &Path) -> bool {
        let (Some(glob), [named]) = (&self.path, self.words.as_slice()) else { return false };
        let literal = named
            .split(['*', '/', '~', '?', '{', '}', ','])
            .max_by_key(|piece| piece.len())
            .unwrap_or_default();
        let is_outside = path.starts_with(['/', '~', '$']);
        let has_literal = path
            .as_bytes()
            .windows(literal.len().max(1))
            .any(|bytes| bytes.eq_ignore_ascii_case(literal.as_bytes()));
        if !has_literal && !literal.is_empty() && !named.contains('{')
            || is_outside && !named.starts_with(['/', '~'])
        {
            return false;
        }
        let parts: Vec<&str> = path.trim_start_matches('/').split('/').collect();
        let is_anywhere = |end: usize| {
            !named.contains('/') && end == parts.len()
                || named.starts_with('~') && is_outside
                || named.trim_end_matches('/').contains('/') && !named.starts_with(['/', '~'])
                || listed(REPEATED_FOLDERS, named.trim_end_matches('/'))
                || named.starts_with('{')
                || named.contains('*') && !named.contains('/')
                || !root.join(named).exists() && root.join(parts[..end].join("/")).is_dir()
        };
        let is_at = |start: usize, end: usize| glob.is_match(parts[start..end].join("/"));
        (1..=parts.len()).any(|end| {
            is_at(0, end) && !named.starts_with('~')
                || (1..end).any(|start| is_at(start, end) && is_anywhere(end))
        })
    }
}

impl fmt::Display for Ban {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.words.join(" "))
    }
}

impl FromStr for Ban {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Self> {
        let (verb, object) = line.trim().split_once(' ').with_context(|| {
            format!("{line:?} needs an action and its object, as in \"run git push --force\" or \"change vendor/\"")
        })?;
        let words: Vec<String> = object.split_whitespace().map(String::from).collect();
        match verb.parse()? {
            Verb::Run => {
                ensure!(words.len() <= MAX_WORDS, "name a command by at most {MAX_WORDS} words");
                Ok(Self::of_command(words))
            }
            verb => Self::of_path(verb, object.trim()),
        }
    }
}
