//! Finds whole names in a text, at a cost that does not grow with how many names there are.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::terms::{is_minor, is_stop_word, is_unspaced, stem, term_of};

/// A name that this many things have tells none of them apart.
const MAX_BEARERS: usize = 3;

/// The hash of its first word, of its first two, and so on.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(Box<[u64]>);

#[derive(Hash)]
enum Spelling {
    AnyCase,
    Exact,
    InBackticks,
}

fn step(before: u64, word: &str, spelling: Spelling) -> u64 {
    FixedState::default().hash_one((before, word, spelling))
}

impl Name {
    /// Found in any letter case, unless it is also an everyday word, as `Go` and `Next` are.
    pub fn of(name: &str) -> Self {
        let words: Vec<&str> = words(name).map(|(_, word)| word).collect();
        let lower = name.trim().to_lowercase();
        if let [word] = words[..]
            && (word.len() <= 2 || is_stop_word(&lower) || is_minor(term_of(&stem(&lower))))
        {
            return Self([step(0, word, Spelling::Exact)].into());
        }
        let hashes = words.iter().scan(0, |hash, word| {
            *hash = step(*hash, &word.to_lowercase(), Spelling::AnyCase);
            Some(*hash)
        });
        Self(hashes.collect())
    }

    /// A name in code. One that could be a word counts only between backticks.
    pub fn of_code(name: &str) -> Self {
        let is_wordlike =
            name.chars().skip(1).all(char::is_lowercase) || name.chars().all(char::is_uppercase);
        if is_wordlike {
            Self([step(0, name, Spelling::InBackticks)].into())
        } else {
            Self::of(name)
        }
    }
}

/// Runs of letters and digits with their offsets. `C++` and `C#` keep their endings.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find(|c: char| c.is_alphanumeric())?;
        let rest = &text[start..];
        let length = match rest.chars().next().filter(|&c| is_unspaced(c)) {
            Some(c) => c.len_utf8(),
            None => {
                let tail = rest.trim_start_matches(|c: char| {
                    c == '_' || c.is_alphanumeric() && !is_unspaced(c)
                });
                let after = tail.trim_start_matches(['+', '#']);
                rest.len()
                    - if after.starts_with(char::is_alphanumeric) {
                        tail.len()
                    } else {
                        after.len()
                    }
            }
        };
        at = start + length;
        Some((start, &rest[..length]))
    })
}

/// Who bears which name. The start of a longer name has an entry without bearers.
pub struct Names<T>(HashMap<u64, Vec<T>>);

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Copy + PartialEq> Names<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, name: &Name, bearer: T) {
        for (at, hash) in name.0.iter().enumerate() {
            self.0.entry(*hash).or_default().extend((at + 1 == name.0.len()).then_some(bearer));
        }
    }

    pub fn remove(&mut self, name: &Name, bearer: T) {
        if let Some(bearers) = name.0.last().and_then(|hash| self.0.get_mut(hash)) {
            bearers.retain(|other| *other != bearer);
        }
    }

    /// In the order of the text, each once.
    pub fn found_in(&self, text: &str) -> Vec<T> {
        const MAX_FOUND: usize = 32;
        if self.is_empty() {
            return Vec::new();
        }
        let words: Vec<_> = words(text).map(|(at, word)| (at, word, word.to_lowercase())).collect();
        let mut found = Vec::new();
        for (first, &(at, word, _)) in words.iter().enumerate() {
            let is_code =
                text[..at].ends_with('`') && text[at + word.len()..].starts_with(['`', '(']);
            let alone = [Some(Spelling::Exact), is_code.then_some(Spelling::InBackticks)];
            let alone =
                alone.into_iter().flatten().filter_map(|how| self.0.get(&step(0, word, how)));
            let starting_here = words[first..].iter().scan(0, |hash, (_, _, lower)| {
                *hash = step(*hash, lower, Spelling::AnyCase);
                self.0.get(hash)
            });
            for bearer in
                alone.chain(starting_here).filter(|all| all.len() <= MAX_BEARERS).flatten()
            {
                if !found.contains(bearer) && found.len() < MAX_FOUND {
                    found.push(*bearer);
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn finds(name: Name, text: &str) -> bool {
        let mut names = Names::default();
        names.insert(&name, ());
        !names.found_in(text).is_empty()
    }

    #[test]
    fn only_whole_names_are_found() {
        for (name, text, found) in [
            ("Redis", "a REDIS-backed queue", true),
            ("Redis", "we redistribute redis_client", false),
            ("Priya Nair", "ask priya  nair.", true),
            ("Priya Nair", "Priya owns it, not Nair", false),
            ("Go", "let it go", false),
            ("Go", "written in Go.", true),
            ("C", "written in C++", false),
            ("C++", "written in C++, mostly", true),
            ("注文", "この注文は", true),
        ] {
            assert_eq!(finds(Name::of(name), text), found, "{name} in {text}");
        }
        assert!(
            finds(Name::of_code("cart"), "see `cart`") && !finds(Name::of_code("cart"), "a cart")
        );
        assert!(finds(Name::of_code("apply_coupon"), "apply_coupon() rounds down"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_name_is_found_between_any_words(name in "[A-Za-z]{1,8}( [a-z日é]{1,6}){0,2}", around in "\\PC{0,20}") {
            let text = format!("{around} {name} {around}");
            prop_assert!(finds(Name::of(&name), &text));
        }
    }
}
