//! Reads a prohibition that is about files.

use super::ban::{Ban, Verb};
use super::token::{PREPOSITIONS, Token, is_file_name};
use crate::text::{file_name, head, listed};

const VERBS: [(Verb, &str); 6] = [
    (Verb::Change, "touch mess enter"),
    (
        Verb::Write,
        "edit modify modification change alter write written overwrite update rewrite patch hand-edit tweak",
    ),
    (Verb::Read, "read open cat print look view access enter"),
    (Verb::Delete, "delete remove rm wipe erase clear"),
    (Verb::Create, "create add put generate save"),
    (Verb::Commit, "commit committed stage check push"),
];
const FOLDERS: &str = "folder folders directory directories dir dirs";
/// Sorts of file that people name in words.
const SORTS: [(&str, &str); 16] = [
    ("lockfile lockfiles lock", "{*.lock,*-lock.json,*-lock.yaml,*.lockb,go.sum}"),
    ("migration migrations", "{migrations,migrate}/"),
    ("workflow workflows", ".github/workflows/"),
    ("generated", "{generated,__generated__,*.generated.*,*.gen.*,*.pb.go,*_pb2.py,*.g.dart}"),
    ("test tests", "{test,tests,__tests__,*.test.*,*.spec.*,*_test.*,test_*}"),
    ("snapshot snapshots", "{__snapshots__,*.snap}"),
    ("vendor vendored", "vendor/"),
    ("node_modules", "node_modules/"),
    ("changelog", "{CHANGELOG,CHANGELOG.md,CHANGELOG.rst}"),
    ("readme", "{README,README.md,README.rst}"),
    ("license", "{LICENSE,LICENSE.md,LICENSE.txt}"),
    ("dockerfile dockerfiles", "{Dockerfile,Dockerfile.*}"),
    ("makefile makefiles", "Makefile"),
    ("jenkinsfile", "Jenkinsfile"),
    ("markdown", "*.md"),
    ("notebook notebooks", "*.ipynb"),
];
/// Folders that hold files of every sort.
const SOURCE_FOLDERS: &str = "src lib app apps packages pkg internal components source";
const OLD: &str = "existing old applied merged committed previous past already released";
/// Words around a path that take nothing away from it.
const IDLE: &str = "all code contents content entries ending named called have been are is";

fn verbs_of(word: &Token) -> Vec<Verb> {
    let verbs = VERBS.iter().filter(|(_, words)| words.split(' ').any(|one| word.is_form_of(one)));
    verbs.map(|(verb, _)| *verb).collect()
}

pub fn is_verb(word: &Token) -> bool {
    !verbs_of(word).is_empty()
}

pub fn is_change(word: &Token) -> bool {
    verbs_of(word).iter().any(|verb| *verb != Verb::Read)
}

/// `None` if it is not about whole files.
pub fn bans(phrase: &[Token]) -> Option<Vec<Ban>> {
    let is_word = |token: &Token| {
        !token.is_filler() && !token.is("make use using") || token.is("new changes")
    };
    let start = phrase.iter().position(is_word)?;
    let has = |words| phrase.iter().any(|token| token.is(words));
    let (mut verbs, object) = match verbs_of(&phrase[start]) {
        _ if has("entries") && phrase[start].is("add adding") => {
            (vec![Verb::Write], &phrase[start + 1..])
        }
        verbs if !verbs.is_empty() => (verbs, &phrase[start + 1..]),
        _ if has("new") || phrase[0].is("make making") && has("files") => {
            (vec![Verb::Create], &phrase[start..])
        }
        // It is off limits, and no script.
        _ if phrase[0].is("use")
            && (phrase[start].text.ends_with('/') || has("files folder directory")) =>
        {
            (vec![Verb::Change], &phrase[start..])
        }
        _ => return None,
    };
    let mut paths = paths_in(object, &verbs)?;
    if paths.is_empty() && verbs == [Verb::Delete] && has("files anything") {
        paths.push("*".to_owned());
    }
    // A change to the database comes as a new migration.
    let is_of_migrations =
        !phrase[start].is_form_of("write") && paths.iter().any(|path| path.contains("migrat"));
    match verbs[..] {
        [Verb::Write] if has("new") => verbs = vec![Verb::Create],
        [Verb::Write] if is_of_migrations => verbs = vec![Verb::Edit],
        [Verb::Write | Verb::Change] if has(OLD) => verbs = vec![Verb::Edit],
        _ => {}
    }
    let each = verbs
        .iter()
        .flat_map(|verb| paths.iter().filter_map(|path| Ban::of_path(*verb, path).ok()));
    Some(each.collect()).filter(|bans: &Vec<Ban>| !bans.is_empty())
}

/// `None` if other words narrow it down: "the port in config.yaml".
fn paths_in(object: &[Token], verbs: &[Verb]) -> Option<Vec<String>> {
    let mut paths = Vec::<String>::new();
    let mut description: Vec<&Token> = Vec::new();
    let mut is_a_part = false;
    for (at, token) in object.iter().enumerate() {
        let is_idle = token.is_filler() || token.is(OLD) || token.is(FOLDERS) || token.is(IDLE);
        let Some(path) = path_at(object, at).filter(|_| !is_idle) else {
            is_a_part |= token.is(PREPOSITIONS) && !description.is_empty();
            description.extend(Some(token).filter(|_| !is_idle));
            continue;
        };
        let is_folder =
            !is_file_name(file_name(&path)) && !path.starts_with('{') && !path.ends_with('*');
        // "The migrations in db/migrate" is all that is there, and "the auth code in src/" is not.
        let names_it = |word: &&Token| path.to_lowercase().contains(head(&word.text, 4));
        let is_of_its_own = object[..at].iter().any(|word| word.is("files"))
            && !listed(SOURCE_FOLDERS, file_name(&path));
        let is_all_of_it = is_folder && (description.iter().any(names_it) || is_of_its_own);
        if is_a_part && !is_all_of_it || !description.is_empty() && verbs == [Verb::Create] {
            return None;
        }
        (description, is_a_part) = (Vec::new(), false);
        let is_their_place = is_folder
            && object[at.saturating_sub(2)..at].iter().any(|word| word.is("in under inside"));
        paths = match paths.pop_if(|_| is_their_place) {
            Some(files) if is_file_name(&files) => {
                vec![format!("{}/**/{files}", path.trim_end_matches('/'))]
            }
            Some(_) => vec![path],
            None => [paths, vec![path]].concat(),
        };
    }
    description.is_empty().then_some(paths)
}

/// The path or the pattern that a word stands for.
fn path_at(object: &[Token], at: usize) -> Option<String> {
    let (token, text) = (&object[at], object[at].text.as_str());
    let next_is = |words| object.get(at + 1).is_some_and(|next| next.is(words));
    let follows = |words| at > 0 && object[at - 1].is(words);
    let is_ending = next_is("files") || follows("a any") || at > 1 && object[at - 2].is("ending");
    let is_the_only_name =
        !object[at + 1..].iter().any(|later| later.is_path() && !later.text.starts_with('*'));
    let sort = SORTS.iter().find(|(names, _)| listed(names, &text.to_lowercase()));
    Some(match sort {
        _ if text.starts_with('.') && !text.contains(['/', '*']) && is_ending && text != ".env" => {
            format!("*{text}")
        }
        _ if text == ".env" && is_ending => "{.env,.env.local,.env.prod*,.env.dev*}".to_owned(),
        _ if (next_is(FOLDERS) || follows(FOLDERS)) && !text.ends_with('/') => format!("{text}/"),
        _ if token.is_path() || token.is_code => text.to_owned(),
        Some((_, pattern)) if is_the_only_name => (*pattern).to_owned(),
        None if next_is("files") && (is_the_only_name && !follows("the") || text.len() <= 3) => {
            format!("*.{text}")
        }
        None if follows("in under inside") && at + 1 == object.len() => format!("{text}/"),
        _ => return None,
    })
}
