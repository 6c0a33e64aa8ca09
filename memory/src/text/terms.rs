//! Turns text into the terms by which it is indexed and searched. Memories and queries share it.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// Longer runs are data, not words.
const MAX_WORD_BYTES: usize = 80;
/// After this many terms, a term's position has cost it half of its squared weight.
const OPENING_TERMS: f32 = 10.0;
const MIN_POSITION_WEIGHT: f32 = 0.2;

const STOP_WORDS: &str = "a about above after again all also am an and any are aren as at be \
    because been before being below between both but by can cannot could couldn d did didn do \
    does doesn doing don down during each else for from further had hadn has hasn have haven \
    having he her here hers herself him himself his how i if in into is isn it its itself just \
    let ll m may me might more most must my myself no nor not now of off on once only or other \
    our ours out over own please re s same shall she should shouldn so some such t than that the \
    their theirs them then there these they this those through to too under until up us ve very \
    was wasn we were weren what when where which while who whom whose why will with won would \
    wouldn you your yours";

/// Words that steer a conversation and name no subject.
const CHATTER: &str = "yes yeah yep y n nope ok okay sure fine good great nice cool perfect \
    awesome thanks thank thx sorry go ahead continue proceed carry keep going try retry look lgtm \
    sounds right correct wrong think like want need make get see know one thing something \
    everything way still already really actually maybe well hi hello hey hmm oh wait stop commit \
    push run test fix check show explain undo revert work done next last change use";

/// The commonest function words of German, French, Spanish, Portuguese, Italian, Dutch and Russian.
const FOREIGN_FUNCTION_WORDS: &str = "der die das und ist nicht ein eine den dem mit von zu fur \
    auf wie wir ich sind werden wird bitte diese le la les des est une et du pas pour que qui \
    dans nous avec sur el los las es una por para con del como este esta nao uma il che di sono \
    het een van niet zijn voor de en и в не на что как это для по мы";

/// A term's number. It only lives in memory; the store keeps the words.
pub type Term = u32;

pub fn term_of(word: &str) -> Term {
    FixedState::default().hash_one(word) as Term
}

pub fn stem(word: &str) -> Cow<'_, str> {
    Stemmer::new(Algorithm::English).stem(word)
}

pub fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    SET.contains(word)
}

fn is_foreign_function_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> =
        LazyLock::new(|| FOREIGN_FUNCTION_WORDS.split(' ').collect());
    SET.contains(word)
}

/// Whether a text is not English. The model finds any two such texts alike.
pub fn is_foreign(text: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphabetic());
    // Technical terms stay in Latin letters, and take more of them than a word of Chinese does.
    if 5 * letters().filter(|&c| c > '\u{24f}').count() > letters().count() {
        return true;
    }
    let lower = text.to_lowercase();
    let count = |known: fn(&str) -> bool| {
        lower.split(|c: char| !c.is_alphabetic()).filter(|w| known(w)).count()
    };
    count(is_foreign_function_word) > count(is_stop_word)
}

/// Whether a term says little about the subject. It still counts in a search, at half weight.
pub fn is_minor(term: Term) -> bool {
    static SET: LazyLock<HashSet<Term>> = LazyLock::new(|| {
        let words = CHATTER.split(' ').chain(FOREIGN_FUNCTION_WORDS.split(' '));
        let mut minor: HashSet<Term> = words.map(|word| term_of(&stem(word))).collect();
        // Japanese writes its particles and endings in hiragana.
        let hiragana = || '\u{3041}'..='\u{3096}';
        let pairs = hiragana().flat_map(|a| hiragana().map(move |b| String::from_iter([a, b])));
        minor.extend(pairs.map(|pair| term_of(&pair)));
        minor
    });
    SET.contains(&term)
}

/// Rarity is judged as if there were this many more texts, so that a word is not common just
/// because both of two texts have it.
pub const UNSEEN_TEXTS: f32 = 50.0;

/// Inverse document frequency, scaled to about 1 for the rarest whatever the number of texts.
pub fn rarity(term: Term, holders: usize, texts: usize) -> f32 {
    let rarity = 1.0 - (holders as f32 + 0.5).max(1.0).ln() / (texts as f32 + UNSEEN_TEXTS).ln();
    if is_minor(term) { rarity / 2.0 } else { rarity }
}

/// Scripts that put no spaces between words, or glue endings on, as Korean does.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'
        | '\u{3041}'..='\u{30fa}' | '\u{30fc}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}')
        || is_han(c)
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3134f}')
}

/// Calls `emit` with each term, in order: stems, identifiers whole and in parts, and
/// overlapping pairs of characters for unspaced scripts.
pub fn for_each_term(text: &str, mut emit: impl FnMut(&str)) {
    let text = without_accents(text);
    let mut rest = text.as_ref();
    while let Some(start) = rest.find(|c: char| c.is_alphanumeric()) {
        rest = &rest[start..];
        let unspaced = rest.starts_with(is_unspaced);
        let length = if unspaced {
            rest.find(|c| !is_unspaced(c)).unwrap_or(rest.len())
        } else {
            word_length(rest)
        };
        let word;
        (word, rest) = rest.split_at(length);
        if unspaced {
            emit_pairs(word, &mut emit);
        } else if word.len() <= MAX_WORD_BYTES {
            emit_word(word.trim_end_matches('_'), &mut emit);
        }
    }
}

pub fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for_each_term(text, |word| words.push(word.to_owned()));
    words
}

pub fn term_set(text: &str) -> HashSet<Term> {
    let mut terms = HashSet::default();
    for_each_term(text, |word| _ = terms.insert(term_of(word)));
    terms
}

/// A text's terms with how much each matters to it, sorted by term.
#[derive(Clone, Debug, Default)]
pub struct Bag {
    pub weights: Box<[(Term, f32)]>,
    /// The first term, which tends to be the subject.
    pub opening: Option<Term>,
}

impl Bag {
    /// A term weighs more the more often and the earlier it comes: texts open with their point.
    pub fn of(text: &str) -> Self {
        let mut seen: HashMap<Term, (f32, f32)> = HashMap::default();
        let (mut position, mut opening) = (0.0, None);
        for_each_term(text, |word| {
            let term = term_of(word);
            opening.get_or_insert(term);
            seen.entry(term).or_insert((0.0, position)).0 += 1.0;
            position += 1.0;
        });
        let weigh = |(term, (count, first)): (Term, (f32, f32))| {
            let early = (OPENING_TERMS / (OPENING_TERMS + first)).sqrt().max(MIN_POSITION_WEIGHT);
            (term, (1.0 + count.ln()) * early)
        };
        let mut weights: Box<[_]> = seen.into_iter().map(weigh).collect();
        weights.sort_unstable_by_key(|(term, _)| *term);
        Self { weights, opening }
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.weights.iter().map(|(term, _)| *term)
    }

    pub fn has(&self, term: Term) -> bool {
        self.weights.binary_search_by_key(&term, |(term, _)| *term).is_ok()
    }
}

fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    // Most of such a text is ASCII all the same, with an arrow or a dash here and there.
    let mut plain = String::with_capacity(text.len());
    for word in text.split_inclusive([' ', '\n']) {
        match word.is_ascii() {
            true => plain.push_str(word),
            false => {
                plain.extend(word.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc())
            }
        }
    }
    plain.into()
}

/// Letters, digits and underscores; and dots between digits, so that `2.9.10` stays whole.
fn word_length(text: &str) -> usize {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let belongs = |at: usize, c: char| match c {
        '_' => true,
        '.' => is_digit(at - 1) && is_digit(at + 1),
        _ => {
            (c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c))
                && !is_unspaced(c)
        }
    };
    text.char_indices().find(|&(at, c)| !belongs(at, c)).map_or(text.len(), |(at, _)| at)
}

fn emit_word(word: &str, emit: &mut impl FnMut(&str)) {
    // The usual word needs no copy.
    if word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        && !word.is_empty()
    {
        if !is_stop_word(word) {
            emit(&stem(word));
        }
        return;
    }
    let parts = identifier_parts(word);
    if parts.len() > 1 {
        // Without its separators, so that `user_id` and `userId` meet.
        emit(&stem(&parts.concat().to_lowercase()));
    }
    for part in parts {
        let part = part.to_lowercase();
        if !is_stop_word(&part) {
            emit(&stem(&part));
        }
    }
}

/// `parseHTTPResponse_v2` is `parse`, `HTTP`, `Response` and `v2`.
fn identifier_parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let (bytes, mut start) = (piece.as_bytes(), 0);
        for at in 1..bytes.len() {
            let lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
            // Two lower-case letters, so that the plural of `URLs` starts no word.
            let ends_acronym = bytes[at - 1].is_ascii() && lower(at + 1) && lower(at + 2);
            if bytes[at].is_ascii_uppercase() && (lower(at - 1) || ends_acronym) {
                parts.push(&piece[start..at]);
                start = at;
            }
        }
        parts.push(&piece[start..]);
    }
    parts
}

fn emit_pairs(run: &str, emit: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (at, c) in run.char_indices() {
        let end = at + c.len_utf8();
        if let Some(start) = previous.replace(at) {
            emit(&run[start..end]);
        }
        // One Han character can be a whole word.
        if is_han(c) || run.len() == c.len_utf8() {
            emit(&run[at..end]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_query_finds_each_way_of_writing_a_word() {
        for (query, text) in [
            ("user_id", "the userId column"),
            ("http response", "parseHTTPResponse()"),
            ("cart.py", "src/shop/cart.py:12"),
            ("deploying", "Deployed on Friday"),
            ("café", "CAFE"),
            ("2.9.10", "jackson 2.9.10."),
            ("締め切り", "注文の締め切りは午後三時です。"),
            ("订单", "所有订单必须审核"),
            ("猫", "我的猫很好"),
            ("배포", "금요일에는 배포하지 않습니다"),
            ("getUser", "関数getUserを呼ぶ"),
        ] {
            let (query, found) = (term_set(query), term_set(text));
            assert!(!query.is_empty() && query.is_subset(&found), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_term_is_empty_or_holds_query_syntax(text in "\\PC{0,80}|[a-cA-C0-9_.\" 日é]{0,30}") {
            for word in words(&text) {
                prop_assert!(!word.is_empty() && !word.contains([' ', '"', '*', '(']), "{word:?}");
            }
        }
    }
}
