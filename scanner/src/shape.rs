//! A fingerprint of code that formatting does not move, and small edits move only a little.

use serde::{Deserialize, Serialize};

/// Unrelated texts differ in about 32 of the 64 bits.
const MATERIAL_BITS: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape(
    /// A hash of the signature, without the name.
    u32,
    /// A SimHash of the body's pairs of words.
    u64,
);

impl Shape {
    pub(crate) fn of(signature: &str, body: &str) -> Self {
        let exact = words(signature).fold(0_u64, |all, word| all.rotate_left(7) ^ word);
        let (mut votes, mut previous) = ([0_i32; 64], 0_u64);
        for word in words(body) {
            let feature = (word ^ previous.rotate_left(17)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let feature = feature ^ feature >> 29;
            votes
                .iter_mut()
                .enumerate()
                .for_each(|(bit, vote)| *vote += (feature >> bit & 1) as i32 * 2 - 1);
            previous = word;
        }
        Self(exact as u32, votes.iter().fold(0, |bits, &vote| bits << 1 | u64::from(vote > 0)))
    }

    /// Whether the signature changed, or much of the body.
    pub fn differs_materially(self, other: Self) -> bool {
        self.0 != other.0 || (self.1 ^ other.1).count_ones() > MATERIAL_BITS
    }

    /// Whether there is anything to know it by.
    pub fn is_blank(self) -> bool {
        self.1 == 0
    }
}

/// Punctuation is left out: formatters add and drop quotes, commas and brackets.
fn words(code: &str) -> impl Iterator<Item = u64> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    code.as_bytes()
        .split(move |byte| !is_word(byte))
        .filter(|word| !word.is_empty())
        .map(stable_hash)
}

/// FNV-1a: stored, so it has to be the same in every build.
fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn formatting_is_no_change_one_word_is_a_small_one_and_a_rewrite_is_material(
            body in prop::collection::vec("[a-z]{2,8}", 60), other in prop::collection::vec("[a-z]{2,8}", 60)
        ) {
            let shape = Shape::of("(a, b)", &body.join(" "));
            prop_assert_eq!(shape, Shape::of("(\n  a,\n  b,\n)", &body.join(",\r\n\t'")));
            prop_assert!(!shape.differs_materially(Shape::of("(a, b)", &(body.join(" ") + " more"))));
            prop_assert!(shape.differs_materially(Shape::of("(a)", &body.join(" "))));
            prop_assert!(shape.differs_materially(Shape::of("(a, b)", &other.join(" "))));
        }
    }
}
