//! Broad subjects of software work. They give memories their automatic tags, and bring a
//! standing rule to a task that shares no word with it.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::terms::{Term, stem, term_of, term_set};

const TOPICS: [(&str, &str); 14] = [
    ("api", "api endpoint graphql grpc webhook openapi swagger"),
    ("auth", "auth authentication authorization oauth jwt login signup password sso credential"),
    ("ci", "ci pipeline jenkins circleci"),
    ("database", "database db sql postgres postgresql mysql sqlite mongodb redis migration orm"),
    ("deploy", "deploy deployment release rollback staging production prod terraform pm2"),
    ("docker", "docker dockerfile container kubernetes k8s helm podman"),
    ("docs", "docs documentation readme docstring changelog"),
    ("frontend", "frontend react vue svelte angular css tailwind jsx tsx component"),
    ("git", "git commit branch rebase merge squash pr"),
    ("logging", "log logger telemetry"),
    ("network", "nginx dns tls ssl proxy vpn wireguard firewall"),
    ("packages", "npm pnpm yarn bun pip poetry uv dependency package install library lockfile"),
    ("style", "lint linter formatter eslint prettier ruff clippy rustfmt indent"),
    ("testing", "test pytest unittest jest vitest mock fixture coverage"),
];

/// A set of topics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Topics(u16);

impl Topics {
    pub fn of(terms: impl Iterator<Item = Term>) -> Self {
        static BITS: LazyLock<HashMap<Term, u16>> = LazyLock::new(|| {
            let topics = TOPICS.iter().enumerate();
            let words =
                topics.flat_map(|(bit, (_, words))| words.split(' ').map(move |w| (w, bit)));
            words.map(|(word, bit)| (term_of(&stem(word)), 1 << bit)).collect()
        });
        Self(terms.filter_map(|term| BITS.get(&term)).fold(0, |all, bit| all | bit))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// A tag's usual spelling: hyphens between words, and a topic's own name for its common variants.
pub fn canonical_tag(tag: &str) -> String {
    let tag = tag.replace('_', "-");
    let is_variant = |name: &str| {
        stem(name) == stem(&tag)
            || matches!(
                (name, tag.as_str()),
                ("database", "db")
                    | ("deploy", "deployment")
                    | ("docs", "documentation")
                    | ("auth", "authentication")
            )
    };
    TOPICS
        .iter()
        .map(|(name, _)| *name)
        .find(|name| is_variant(name))
        .map_or_else(|| tag.clone(), String::from)
}

pub fn automatic_tags(text: &str) -> impl Iterator<Item = &'static str> + use<> {
    let Topics(bits) = Topics::of(term_set(text).into_iter());
    let present = TOPICS.iter().enumerate().filter(move |(bit, _)| bits & (1 << bit) != 0);
    present.map(|(_, (name, _))| *name)
}
