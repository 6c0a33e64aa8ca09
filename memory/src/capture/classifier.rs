//! Judges a sentence by its wording: a linear model over its words, word pairs and embedding.
//!
//! The words are hashed, so the model holds no text and needs no list for any language.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use crate::embed::{DIMENSIONS, Vector};
use crate::named_enum::named_enum;
use crate::pattern;
use crate::record::Kind;
use crate::text::head;
use crate::text::terms::is_unspaced;

const MAX_BYTES: usize = 400;
/// One for each [`Sort`], one for [`Reading::lasting`] and one for [`Reading::looks_back`].
const OUTPUTS: usize = Sort::ALL.len() + 2;
/// A feature's hash, its weights without an embedding, and those with one.
const ROW_BYTES: usize = 4 + 2 * OUTPUTS;
/// A stored byte is this many times its weight.
const WEIGHT_SCALE: f32 = 8.0;

named_enum! {
    /// What a sentence does.
    Sort, "sort of sentence" {
        Requirement = "requirement",
        Preference = "preference",
        Decision = "decision",
        Factual = "factual",
        /// A fact that matters in most conversations, such as the base branch.
        Convention = "convention",
        Correction = "correction",
        /// An order for now.
        Temporary = "temporary",
        Supposition = "supposition",
        /// It brings in words that are not the speaker's wish.
        Reported = "reported",
        /// It means nothing without what came before.
        Leaning = "leaning",
        /// It introduces a list of the speaker's own rules.
        Opening = "opening",
        /// It introduces a list of the speaker's own tasks.
        Steps = "steps",
        Passing = "passing",
    }
}

/// The sorts that state something lasting.
const STATEMENTS: [(Sort, Kind); 6] = [
    (Sort::Requirement, Kind::Requirement),
    (Sort::Preference, Kind::Preference),
    (Sort::Decision, Kind::Decision),
    (Sort::Factual, Kind::Factual),
    (Sort::Convention, Kind::Factual),
    (Sort::Correction, Kind::Correction),
];

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    chances: [f32; Sort::ALL.len()],
    /// The log odds that it would still guide work on other tasks.
    pub lasting: f32,
    /// The log odds that it asks about earlier work.
    pub looks_back: f32,
}

impl Reading {
    /// The probability that it is of one of these sorts.
    pub fn chance(&self, sorts: &[Sort]) -> f32 {
        sorts.iter().map(|sort| self.chances[*sort as usize]).sum()
    }

    /// The probability that it states a rule, a decision or a fact.
    pub fn states(&self) -> f32 {
        self.chance(&STATEMENTS.map(|(sort, _)| sort))
    }

    /// The probability that it states a rule.
    pub fn rules(&self) -> f32 {
        self.chance(&[Sort::Requirement, Sort::Preference])
    }

    pub fn likeliest(&self) -> Sort {
        let sorts = Sort::ALL.iter().copied();
        sorts
            .max_by(|a, b| self.chance(&[*a]).total_cmp(&self.chance(&[*b])))
            .unwrap_or(Sort::Passing)
    }

    /// Its kind, taken as a statement.
    pub fn kind(&self) -> Kind {
        let by_chance =
            |a: &(Sort, _), b: &(Sort, _)| self.chance(&[a.0]).total_cmp(&self.chance(&[b.0]));
        STATEMENTS.into_iter().max_by(by_chance).map_or(Kind::Factual, |(_, kind)| kind)
    }
}

pub struct Classifier {
    /// Rows, sorted by their big-endian hash.
    words: Cow<'static, [u8]>,
    /// For each output, the weights of the embedding.
    meaning: Vec<Vec<f32>>,
}

impl Classifier {
    pub(crate) fn new(words: Cow<'static, [u8]>, meaning: Vec<Vec<f32>>) -> Result<Self> {
        let fits = meaning.len() == OUTPUTS && meaning.iter().all(|one| one.len() == DIMENSIONS);
        ensure!(fits && words.len().is_multiple_of(ROW_BYTES), "the classifier has another shape");
        Ok(Self { words, meaning })
    }

    /// `meaning` is the sentence's embedding, if it is English and the weights are for its model.
    pub fn read(&self, sentence: &str, meaning: Option<&Vector>) -> Reading {
        let (rows, _) = self.words.as_chunks::<ROW_BYTES>();
        let first = if meaning.is_some() { 4 + OUTPUTS } else { 4 };
        let mut odds = [0.0; OUTPUTS];
        for (feature, value) in features(sentence) {
            if let Ok(at) = rows.binary_search_by(|row| row[..4].cmp(&feature.to_be_bytes())) {
                for (sum, weight) in odds.iter_mut().zip(&rows[at][first..]) {
                    *sum += value * f32::from(weight.cast_signed()) / WEIGHT_SCALE;
                }
            }
        }
        if let Some(meaning) = meaning {
            for (sum, weights) in odds.iter_mut().zip(&self.meaning) {
                *sum += weights.iter().zip(meaning.components()).map(|(w, x)| w * x).sum::<f32>();
            }
        }
        let [sorts @ .., lasting, looks_back] = odds;
        let top = sorts.into_iter().fold(f32::MIN, f32::max);
        let raised = sorts.map(|one| (one - top).exp());
        let total: f32 = raised.iter().sum();
        Reading { chances: raised.map(|one| one / total), lasting, looks_back }
    }
}

/// Whether it says in so many words that it always holds.
pub fn is_absolute(sentence: &str) -> bool {
    pattern!(
        ABSOLUTE = r"(?i)(?:^|[,:;] |\b(?:and|but|also|btw|please|we|you|should|must) )(?:always|never) [a-z]|\b(?:from now on|going forward)\b"
    );
    ABSOLUTE.is_match(sentence)
}

/// The classifier's inputs other than the embedding: hashes, with their values.
pub fn features(sentence: &str) -> Vec<(u32, f32)> {
    let tokens = tokens(head(sentence.trim(), MAX_BYTES));
    let words: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let edged = [&["^"], &words[..], &["$"]].concat();
    let is_characters = |run: &&[&str]| run.iter().all(|one| one.starts_with(is_unspaced));
    let runs =
        words.chunks(1).chain(edged.windows(2)).chain(words.windows(3).filter(is_characters));
    let mut hashes: Vec<u32> = runs.map(fnv).collect();
    hashes.sort_unstable();
    hashes.dedup();
    // A long sentence is to count for no more than a short one.
    let value = 2.0 / (hashes.len() as f32 + 3.0).sqrt();
    let length = words.iter().map(|word| if word.starts_with(is_unspaced) { 0.5 } else { 1.0 });
    let length: f32 = length.sum();
    let signs = sentence.chars().filter(char::is_ascii_punctuation).count();
    let shape = [
        ("constant", 1.0),
        ("length", length.ln_1p() / 2.0),
        ("short", f32::from(length < 3.0)),
        ("asks", f32::from(sentence.ends_with(['?', '？']))),
        ("introduces", f32::from(sentence.ends_with([':', '：']))),
        ("absolute", is_absolute(sentence).into()),
        ("signs", (3.0 * signs as f32 / (sentence.len() as f32 + 1.0)).min(1.0)),
    ];
    let shape = shape.into_iter().map(|(name, value)| (fnv(&["shape", name]), value));
    // How a sentence opens tells most of what it does, however long it goes on.
    let openings =
        (1..=2).filter_map(|count| Some((fnv(&[&["opens"], words.get(..count)?].concat()), 0.8)));
    hashes.into_iter().map(|hash| (hash, value)).chain(shape).chain(openings).collect()
}

/// Words in lower case, single characters of unspaced scripts, and a few marks. Numbers, paths
/// and identifiers become one token each, as which they are does not matter.
fn tokens(sentence: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in sentence.chars().filter(|c| !"'’".contains(*c)) {
        match c {
            _ if is_unspaced(c) || ",?!:;、？：，".contains(c) => spaced.extend([' ', c, ' ']),
            _ => spaced.push(c),
        }
    }
    let token = |piece: &str| {
        let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
        match word {
            "" => piece.starts_with(|c| ",?!:;、？：，".contains(c)).then(|| piece.to_owned()),
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => Some("0".to_owned()),
            _ if word.contains(|c: char| !c.is_alphabetic() && c != '-')
                || piece.contains(['`', '/']) =>
            {
                Some("_".to_owned())
            }
            _ => Some(word.to_lowercase()),
        }
    };
    spaced.split_whitespace().filter_map(token).collect()
}

/// FNV-1a, which unlike the maps' hashers is the same in every build.
fn fnv(parts: &[&str]) -> u32 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0]));
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fitted::Fitted;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_sorts_of_any_text_add_up_to_one(text in "\\PC{0,200}") {
            let reading = Fitted::built_in().classifier.read(&text, None);
            prop_assert!((reading.chance(Sort::ALL) - 1.0).abs() < 1e-3);
            prop_assert!(reading.lasting.is_finite() && reading.looks_back.is_finite());
        }
    }
}
