//! What single words mean to a claim: which are values, which frame it, which are the same.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use crate::text::listed;
use crate::text::terms::{is_stop_word, stem};

/// Tools of which a project uses one.
pub const ALTERNATIVES: [&str; 14] = [
    "npm yarn pnpm bun",
    "pip poetry uv pipenv conda pdm",
    "postgres mysql mariadb sqlite mongodb dynamodb",
    "react vue svelte angular",
    "jest vitest mocha",
    "pytest unittest",
    "django flask fastapi",
    "webpack vite esbuild rollup parcel",
    "typescript javascript",
    "tabs spaces",
    "camelcase snake_case pascalcase kebab-case",
    "docker podman",
    "black ruff yapf",
    "maven gradle",
];

/// Words of which a statement about one says nothing about another.
const QUALIFIERS: [&str; 8] = [
    "staging production development test local",
    "frontend backend",
    "client server",
    "minimum maximum",
    "read write",
    "before after",
    "start end",
    "function method class variable attribute argument constant module",
];

/// The first word of each stands for the others.
pub const SYNONYMS: [&str; 12] = [
    "postgres postgresql",
    "database db",
    "production prod",
    "development dev",
    "minimum min",
    "maximum max",
    "start begin prefix prepend",
    "end suffix append",
    "argument parameter arg param",
    "attribute field property",
    "repository repo",
    "configuration config",
];

/// Words that frame a statement and do not belong to its subject.
const FILLER: &str = "always never use want like make sure remember forward go going new convention \
    rule important need ensure follow today instead actually future team project code default \
    prefer switch change update move migrate set name avoid stop longer anymore ever every time \
    keep main primary primarily correction wrong decide decision choose chose let please really \
    first second third next finally additionally last lastly one thing well okay ok replace stick \
    utilize incorporate engage try get habit practice process workflow task work daily \
    consistently specific character string letter";

/// Verbs of which both "do X" and "do Y" can hold.
const ADDITIVE: &str = "add import include install run check ignore support allow mention call \
    read test enable disable skip expose also";

/// Verbs that lead up to a value. What stands before them is the subject.
const LINKING: &str = "is are was be use prefer switch move migrate run listen live expire take \
    start end set change stay go chose choose deploy store keep last work need require has have \
    limit target stick indent name put write follow ship cost default";

/// The lists above, by stem.
pub struct Stemmed {
    pub filler: HashSet<String>,
    pub additive: HashSet<String>,
    pub linking: HashSet<String>,
    synonyms: HashMap<String, &'static str>,
    /// Names, which are not stemmed, with their position in [`ALTERNATIVES`].
    alternatives: HashMap<&'static str, usize>,
    pub qualifiers: HashMap<String, (usize, &'static str)>,
}

pub static STEMMED: LazyLock<Stemmed> = LazyLock::new(|| {
    let stems = |list: &'static str| list.split(' ').map(|word| (stem(word).into_owned(), word));
    let [filler, additive, linking] =
        [FILLER, ADDITIVE, LINKING].map(|list| stems(list).map(|(stem, _)| stem).collect());
    let synonyms = SYNONYMS.into_iter().flat_map(|all| {
        stems(all).map(move |(stem, _)| (stem, all.split(' ').next().unwrap_or(all)))
    });
    let qualifiers = (0..)
        .zip(QUALIFIERS)
        .flat_map(|(sort, all)| stems(all).map(move |(stem, word)| (stem, (sort, word))));
    Stemmed {
        filler,
        additive,
        linking,
        synonyms: synonyms.collect(),
        alternatives: (0..)
            .zip(ALTERNATIVES)
            .flat_map(|(group, all)| all.split(' ').map(move |name| (name, group)))
            .collect(),
        qualifiers: qualifiers.collect(),
    }
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Number,
    /// `_x` or `x_`.
    Affix,
    /// A path, an identifier or anything in quotes.
    Code,
    Name,
    /// With its position in [`ALTERNATIVES`].
    Alternative(usize),
}

/// A token as written, in its one spelling, and whether it stood in quotes.
pub fn token_of<'a>(found: &regex::Captures<'a>) -> (&'a str, String, bool) {
    let quoted = found.name("quoted");
    let token = quoted.unwrap_or(found.get_match()).as_str().trim_end_matches(['.', ',', ':']);
    (token, canonical(token.to_lowercase()), quoted.is_some())
}

fn canonical(word: String) -> String {
    const NUMBERS: &str = "two three four five six seven eight nine ten";
    if let Some(position) = NUMBERS.split(' ').position(|number| number == word) {
        return (position + 2).to_string();
    }
    match STEMMED.synonyms.get(&*stem(&word)) {
        Some(first) => (*first).to_owned(),
        None if word == "twice" => "2".to_owned(),
        None => word,
    }
}

/// The sort of value that a token is, if it is no plain word.
pub fn shape(token: &str, lower: &str, quoted: bool, position: usize) -> Option<Shape> {
    if let Some(&group) = STEMMED.alternatives.get(lower) {
        Some(Shape::Alternative(group))
    } else if lower.starts_with('_') != lower.ends_with('_') {
        Some(Shape::Affix)
    } else if lower.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()) {
        Some(Shape::Number)
    } else if quoted
        || token.contains(['_', '/', '.', '@'])
        || token.contains(|c: char| c.is_ascii_digit())
    {
        Some(Shape::Code)
    } else if !token.starts_with(char::is_uppercase) {
        None
    } else {
        let is_pronoun = token == "I" || token.starts_with("I'") || token.starts_with("I’");
        let is_plain = is_pronoun || listed(FILLER, lower) || is_stop_word(lower);
        let is_capitalised = position > 0 && !is_plain;
        // "US" is a name; "NOT" and "ALWAYS" are emphasis.
        let is_acronym = token.len() > 1
            && token.chars().all(char::is_uppercase)
            && (!is_plain || token == "US");
        (is_capitalised || is_acronym).then_some(Shape::Name)
    }
}
