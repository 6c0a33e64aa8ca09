//! Tells whether a later statement takes the place of an earlier one.
//!
//! A statement is read as a subject ("staging port"), values ("6543"), what it rejects
//! ("not 5432") and a polarity. Similar wording alone never makes a contradiction.

#[cfg(test)]
mod tests;
mod vocabulary;

use std::collections::BTreeSet;

use foldhash::HashSet;
use vocabulary::{ALTERNATIVES, STEMMED, SYNONYMS, Shape, shape, token_of};

use super::listed;
use super::terms::{stem, words};
use crate::pattern;

/// A longer text makes several claims, and no one statement replaces it.
const MAX_CLAIM_BYTES: usize = 400;

pattern!(
    REASON = r"(?i)(?:[,;(]| -|—)? *\b(?:because|since|so that|for example|for instance|such as|e\.g\.|even if|which|to (?:ensure|keep|help|avoid|maintain|make|improve|indicate))(?:\b| ).*"
);
pattern!(
    CONTRAST = r"(?i)(?:\b(?:instead of|rather than)|(?:,| and| but) (?:not|never)",
    r"|\b(?:switch|mov|migrat|chang|upgrad|renam|port)[a-z]*\b[^,;]*?\b(?:from|off(?: of)?)|\b(?:replac[a-z]+|dropped|ditched|renamed|swapped(?: out)?)",
    r"|\bprefer[a-z]* [^,;]+? over|\b(?:is|are|s|use|using) [^ ]+ not) ",
    r"(?P<rejected>.+?)(?:$|[,;]|\.(?: |$)| (?:to|over|onto|and|with|for|in|on|when|as|from|anymore)\b)",
);
pattern!(
    CORRECTS = r"(?i)^(?:no|nope|actually|correction|wrong|update|sorry)\b[,.:! ]|^change of [a-z]+|\b(?:changed (?:my|our) minds?|no longer|any ?more|(?:is|are|we|s|re) now|now (?:use|run|live|on)|changed to|moved to|switch(?:ed|ing)? to|instead)\b"
);
pattern!(
    NEGATED = r"(?i)\b(?:never|not|cannot|dont|no longer|no more|avoid|stop|refrain)\b|n['’]t\b|^no [a-z]"
);
pattern!(
    FIGURE_OF_SPEECH = r"(?i)\b(?:start|begin)(?P<verb> [a-z]+ing)\b|\b(?:do not|don['’]t|never) forget\b|^no[,.:!]|^(?:that|this)(?:['’]s| is) (?:not )?[a-z]+[,.:;]|^change of [a-z]+|\bchanged (?:my|our) minds?\b"
);
pattern!(TOKEN = r#"(?:^|[\s(])['"`‘“](?P<quoted>[^'"`’”\n]{1,60})['"`’”]|[\w@/~][\w@./:~+#'’-]*"#);
pattern!(
    DIRECTIVE = r"(?i)\b(?:always|never|must|should|us(?:e|es|ing)|prefer|switch\w*|avoid|stop|don['’]?t|do not|from now on|go with|stick)\b"
);
pattern!(
    MOVES = r"(?i)\b(?:switched|moved|migrated|changed|upgraded|renamed|ported|replaced|dropped|ditched|swapped)\b"
);
pattern!(POSSESSES = r"(?i)\b(?:has|have|requires?|needs?|depends? on|(?:is|are) an?) ");
pattern!(FROM_NOW_ON = r"(?i)\b(?:from now on|going forward)\b");
pattern!(ABSOLUTE = r"(?i)\b(?:always|only|from now on|going forward)\b");

pattern!(
    RESTRICTS = r"(?i)\b(?:when(?:ever)?|for|in|on|at|to|with(?:out)?|before|after|if|unless|during|while|under|inside|that|where) "
);
pattern!(CONDITION = r"(?i)^(?:when|for|in|on|before|after|if) ");
pattern!(
    PREAMBLE = r"(?i)^.*?\b(?:(?:want|need|like|expect|recommend) you(?: to)?|is (?:that|to)) (?:(?:ensure|make sure)(?: that)? )?"
);

/// Whether a text says how to work, as against how things are.
pub fn is_directive(text: &str) -> bool {
    DIRECTIVE.is_match(super::head(text, MAX_CLAIM_BYTES))
}

pub fn is_negated(text: &str) -> bool {
    NEGATED.is_match(text)
}

/// Whether a sentence says that something earlier was wrong. Quicker than reading its claim.
pub fn may_correct(sentence: &str) -> bool {
    CORRECTS.is_match(sentence) || CONTRAST.is_match(sentence)
}

/// A text's numbers, names, paths and identifiers, in order and in lower case.
pub fn particulars(text: &str) -> Vec<String> {
    let particular = |(position, found): (usize, regex::Captures)| {
        let (token, lower, quoted) = token_of(&found);
        shape(token, &lower, quoted, position).map(|_| lower)
    };
    TOKEN.captures_iter(text).enumerate().filter_map(particular).collect()
}

/// A text's words in order, without what cannot change its meaning: articles, "please",
/// punctuation between words and the plural of plain words.
pub fn wording(text: &str) -> Vec<String> {
    let is_word = |token: &str| token.chars().all(|c| c.is_ascii_alphabetic() || c == '\'');
    let tokens = text.split_whitespace().map(|token| token.trim_end_matches(['.', ',', ';', '!']));
    let tokens = tokens.enumerate().filter(|(at, token)| {
        !listed("a an the please", token) && (*at > 0 || !listed("A An The Please", token))
    });
    let normal = |(_, token): (usize, &str)| match token.to_lowercase() {
        _ if !is_word(token) || token[1..].contains(char::is_uppercase) => token.to_owned(),
        lower => lower
            .strip_suffix('s')
            .filter(|singular| singular.len() > 3 && stem(singular) == stem(&lower))
            .unwrap_or(&lower)
            .to_owned(),
    };
    tokens.filter(|(_, token)| !token.is_empty()).map(normal).collect()
}

/// Whether two texts agree in every number, name, path, identifier and negation, in order.
pub fn have_same_particulars(a: &str, b: &str) -> bool {
    NEGATED.find_iter(a).count() == NEGATED.find_iter(b).count() && particulars(a) == particulars(b)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Compatible,
    /// They may disagree. Both stay, and are shown together.
    Conflicts,
    Replaces,
}

#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// In the order of the text.
    subject: Vec<String>,
    values: BTreeSet<(Shape, String)>,
    rejected: BTreeSet<String>,
    negated: bool,
    additive: bool,
    directive: bool,
    absolute: bool,
    /// How many times it says when or where it holds.
    conditions: usize,
    /// What it says "is" something, of which there is then just one.
    equated: Option<Vec<String>>,
    /// It says what something has or needs, of which there may be several.
    possesses: bool,
    /// It says that it holds from now on, and so that something else did.
    is_change: bool,
    /// Whether it says itself that something earlier was wrong.
    pub corrects: bool,
}

/// How two subjects relate.
#[derive(Clone, Copy, PartialEq)]
enum Subjects {
    Same,
    /// One says this many words more than the other, which is not empty.
    Nested(usize),
    /// At least one names no subject.
    Unnamed,
    /// They share words, and each has words of its own.
    Overlapping,
    Apart,
    /// They are about different things of one sort: "orders port" and "billing port".
    Distinct,
}

impl Claim {
    pub fn of(text: &str) -> Option<Self> {
        if text.len() > MAX_CLAIM_BYTES {
            return None;
        }
        let mut claim = Self { corrects: CORRECTS.is_match(text), ..Self::default() };
        (claim.directive, claim.absolute) = (is_directive(text), ABSOLUTE.is_match(text));
        // A preamble can hold the polarity ("I don't want you to") or a condition ("when testing").
        let is_empty_talk = |preamble: &regex::Match| {
            !NEGATED.is_match(preamble.as_str()) && !CONDITION.is_match(preamble.as_str())
        };
        let preamble = PREAMBLE.find(text).filter(is_empty_talk);
        claim.directive |= preamble.is_some();
        let text = &text[preamble.map_or(0, |preamble| preamble.end())..];
        let stated = REASON
            .find(text)
            .filter(|reason| reason.start() > 0)
            .map_or(text, |r| &text[..r.start()]);
        let mut asserted = FIGURE_OF_SPEECH.replace_all(stated, "$verb").into_owned();
        if let Some(rejected) =
            CONTRAST.captures(&asserted).and_then(|found| found.name("rejected"))
        {
            let mut other = Self::default();
            other.read(&format!("use {}", rejected.as_str()));
            claim.rejected = match other.values.is_empty() {
                true => other.subject.into_iter().collect(),
                false => other.values.into_iter().map(|(_, value)| value).collect(),
            };
            claim.corrects = true;
            claim.is_change |= MOVES.is_match(&asserted);
            let before = asserted[..rejected.start()].trim_end();
            let before = before.trim_end_matches(" not").trim_end_matches(" never");
            asserted = format!(
                "{} {}",
                before.trim_end_matches(" rather than"),
                &asserted[rejected.end()..]
            );
        }
        claim.conditions = RESTRICTS.find_iter(&FROM_NOW_ON.replace(&asserted, "")).count();
        claim.is_change |= FROM_NOW_ON.is_match(text);
        claim.possesses = POSSESSES.is_match(&asserted);
        claim.negated = NEGATED.is_match(&asserted);
        claim.read(&asserted);
        Some(claim)
    }

    fn read(&mut self, text: &str) {
        let mut linked = false;
        for (position, found) in TOKEN.captures_iter(text).enumerate() {
            let (token, lower, quoted) = token_of(&found);
            let is_copula = listed("is are", &lower) || lower.ends_with("'s");
            if is_copula && !self.directive {
                // All before "is" is the subject, however it looks: "worker 3 is on port 80".
                self.subject
                    .extend(std::mem::take(&mut self.values).into_iter().map(|(_, value)| value));
                self.equated.get_or_insert_with(|| self.subject.clone());
            }
            match shape(token, &lower, quoted, position) {
                Some(shape)
                    if linked || !matches!(shape, Shape::Number | Shape::Name | Shape::Code) =>
                {
                    self.values.insert((shape, lower));
                }
                Some(_) => self.subject.push(lower),
                None => {
                    let (lists, stemmed) = (&*STEMMED, stem(&lower));
                    let is = |list: &HashSet<String>| list.contains(&*stemmed);
                    self.additive |=
                        is(&lists.additive) && (lower == "also" || self.subject.is_empty());
                    linked |= is_copula || is(&lists.linking);
                    if listed("before after", &lower) {
                        self.subject.push(lower);
                    } else if !is(&lists.filler) {
                        self.subject.extend(words(&lower));
                    }
                }
            }
        }
    }

    /// What it says not to use or believe.
    pub fn rejected_words(&self) -> BTreeSet<String> {
        let negated = self.values.iter().filter(|_| self.negated).map(|(_, value)| value);
        self.rejected.iter().chain(negated).cloned().collect()
    }

    /// The numbers, names and tools that it asserts.
    pub fn value_words(&self) -> BTreeSet<String> {
        self.values.iter().filter(|_| !self.negated).map(|(_, value)| value.clone()).collect()
    }

    pub fn subject_words(&self) -> impl Iterator<Item = &str> {
        let negated = self.values.iter().filter(|_| self.negated).map(|(_, value)| value);
        self.subject.iter().chain(negated).map(String::as_str)
    }

    /// Words by which to find the statements that this one could contradict.
    pub fn search_words(&self) -> String {
        let mut words: Vec<&str> =
            self.subject.iter().chain(&self.rejected).map(String::as_str).collect();
        for (shape, value) in &self.values {
            words.push(if let Shape::Alternative(group) = shape {
                ALTERNATIVES[*group]
            } else {
                value
            });
        }
        let synonyms =
            SYNONYMS.iter().filter(|all| all.split(' ').any(|word| words.contains(&&*stem(word))));
        synonyms.copied().chain(words.iter().copied()).collect::<Vec<_>>().join(" ")
    }

    /// What this claim means for an `earlier` one.
    pub fn against(&self, earlier: &Self) -> Verdict {
        let subjects = self.subjects(earlier);
        if subjects == Subjects::Distinct {
            Verdict::Compatible
        } else if self.rejects(earlier) {
            self.after_rejecting(earlier, subjects)
        } else if self.negated != earlier.negated {
            self.after_negating(earlier)
        } else if self.negated || self.additive || earlier.additive {
            Verdict::Compatible
        } else {
            self.after_other_value(earlier, subjects)
        }
    }

    fn rejects(&self, earlier: &Self) -> bool {
        let asserted = earlier.asserted();
        let is_value = |word: &String| earlier.values.iter().any(|(_, value)| value == word);
        let names_it = self.rejected.iter().any(is_value)
            || !self.rejected.is_empty()
                && self.rejected.iter().all(|word| asserted.contains(word.as_str()));
        let agrees = !self.values.is_empty() && self.values.is_subset(&earlier.values);
        names_it && !agrees && !earlier.negated
    }

    /// "6543, not 5432" against a statement that says 5432.
    fn after_rejecting(&self, earlier: &Self, subjects: Subjects) -> Verdict {
        let is_choice =
            earlier.directive || earlier.values.iter().any(|(_, v)| self.rejected.contains(v));
        let is_number = |word: &String| word.starts_with(|c: char| c.is_ascii_digit());
        match subjects {
            _ if !self.qualifiers().is_subset(&earlier.qualifiers()) && self.directive => {
                Verdict::Conflicts
            }
            Subjects::Same | Subjects::Nested(_) | Subjects::Overlapping => Verdict::Replaces,
            Subjects::Unnamed if is_choice || self.is_change => Verdict::Replaces,
            // "We moved off Jenkins" need not say what Jenkins was for, as a number would.
            Subjects::Apart if self.directive && is_choice => Verdict::Conflicts,
            Subjects::Apart if !self.rejected.iter().any(is_number) => {
                if self.conditions == 0 || self.is_change {
                    Verdict::Replaces
                } else {
                    Verdict::Conflicts
                }
            }
            _ => Verdict::Compatible,
        }
    }

    /// "Never X" against "always X".
    fn after_negating(&self, earlier: &Self) -> Verdict {
        let (now, then) = (self.asserted(), earlier.asserted());
        let same_mood = self.directive == earlier.directive;
        if now.is_empty() || then.is_empty() {
            Verdict::Compatible
        } else if now == then || now.is_subset(&then) && same_mood {
            Verdict::Replaces
        } else if then.is_subset(&now) && (same_mood || self.corrects && then.len() > 1) {
            // It may be an exception: "never deploy on Fridays".
            let is_exception = !self.corrects
                && (self.conditions > earlier.conditions
                    || earlier.conditions > 0
                    || now.len() > then.len() + 1);
            if is_exception { Verdict::Conflicts } else { Verdict::Replaces }
        } else {
            Verdict::Compatible
        }
    }

    /// "The port is 6543" against "the port is 5432".
    fn after_other_value(&self, earlier: &Self, subjects: Subjects) -> Verdict {
        let of_shape = |claim: &Self, shape| -> BTreeSet<String> {
            claim
                .values
                .iter()
                .filter(|(s, _)| *s == shape)
                .map(|(_, value)| value.clone())
                .collect()
        };
        let differs = |shape: &Shape| {
            let (now, then) = (of_shape(self, *shape), of_shape(earlier, *shape));
            !now.is_subset(&then) && !then.is_subset(&now)
        };
        let changed: BTreeSet<Shape> =
            self.values.iter().map(|(shape, _)| *shape).filter(differs).collect();
        let Some(&shape) = changed.first() else {
            // "The default branch is now main" has no value that can be told by its shape.
            let is_same_thing = self.equated == earlier.equated
                && self.equated.as_ref().is_some_and(|thing| !thing.is_empty());
            let (now, then) = (self.asserted(), earlier.asserted());
            let is_one_word = now.len() <= then.len() && then.difference(&now).count() == 1;
            let differs = is_one_word || self.corrects && now != then;
            let is_unsure = is_same_thing && differs && earlier.values.is_empty();
            return if is_unsure { Verdict::Conflicts } else { Verdict::Compatible };
        };
        let qualified_alike = self.qualifiers() == earlier.qualifiers();
        if changed.contains(&Shape::Affix) && qualified_alike && self.qualifiers().len() > 1 {
            return Verdict::Replaces;
        }
        if changed.len() > 1
            || of_shape(self, shape).difference(&of_shape(earlier, shape)).count() > 1
        {
            return Verdict::Compatible;
        }
        let unsure = if self.corrects { Verdict::Replaces } else { Verdict::Conflicts };
        let are_alternatives = matches!(shape, Shape::Alternative(_));
        let shared = self.subject.iter().filter(|word| earlier.subject.contains(word)).count();
        // "Requires Node" and "requires Python" can both hold, as can two tools for one job.
        let may_be_several = !self.is_change
            && (shape == Shape::Name && (self.equated.is_none() || earlier.equated.is_none())
                || matches!(shape, Shape::Name | Shape::Code) && self.possesses);
        // "Tabs in Makefiles" leaves "spaces" standing for all else.
        let is_exception = self.directive
            && self.conditions > earlier.conditions
            && self.subject.len() + self.values.len()
                > earlier.subject.len() + earlier.values.len()
            && !(self.corrects || self.is_change);
        let sure = if is_exception { Verdict::Conflicts } else { Verdict::Replaces };
        match subjects {
            Subjects::Same | Subjects::Nested(_) if may_be_several && !self.corrects => {
                Verdict::Compatible
            }
            Subjects::Same => sure,
            Subjects::Nested(1) if qualified_alike && shared > 1 => sure,
            Subjects::Nested(_) => unsure,
            Subjects::Overlapping if shared > 1 || are_alternatives => unsure,
            Subjects::Unnamed if are_alternatives && !qualified_alike => Verdict::Conflicts,
            Subjects::Unnamed if are_alternatives && self.absolute => sure,
            Subjects::Unnamed if are_alternatives => unsure,
            _ => Verdict::Compatible,
        }
    }

    fn asserted(&self) -> BTreeSet<&str> {
        self.subject
            .iter()
            .chain(self.values.iter().map(|(_, value)| value))
            .map(String::as_str)
            .collect()
    }

    /// Each with its position in [`QUALIFIERS`].
    fn qualifiers(&self) -> BTreeSet<(usize, &'static str)> {
        self.subject.iter().filter_map(|word| STEMMED.qualifiers.get(word).copied()).collect()
    }

    fn subjects(&self, other: &Self) -> Subjects {
        let (mine, theirs) = (self.qualifiers(), other.qualifiers());
        let sorts =
            |all: &BTreeSet<(usize, &str)>| all.iter().map(|(sort, _)| *sort).collect::<Vec<_>>();
        let clashes = |(sort, _): &(usize, &str)| {
            sorts(&mine).contains(sort) && sorts(&theirs).contains(sort)
        };
        if mine.symmetric_difference(&theirs).any(clashes) || self.modifies_differently(other) {
            return Subjects::Distinct;
        }
        let [mine, theirs] = [self, other].map(|claim| {
            let rejected = |word: &&String| self.rejected.contains(*word);
            claim.subject.iter().filter(|word| !rejected(word)).collect::<BTreeSet<_>>()
        });
        match (mine.difference(&theirs).count(), theirs.difference(&mine).count()) {
            _ if mine.is_empty() || theirs.is_empty() => Subjects::Unnamed,
            (0, 0) => Subjects::Same,
            (0, more) | (more, 0) => Subjects::Nested(more),
            _ if mine.is_disjoint(&theirs) => Subjects::Apart,
            _ => Subjects::Overlapping,
        }
    }

    /// Whether each puts a word of its own right before the same word, in a plain fact.
    fn modifies_differently(&self, other: &Self) -> bool {
        let modified = |claim: &Self, other: &Self| -> BTreeSet<String> {
            let is_own =
                |word: &String| !other.subject.contains(word) && !other.rejected.contains(word);
            claim
                .subject
                .windows(2)
                .filter(|pair| is_own(&pair[0]))
                .map(|pair| pair[1].clone())
                .collect()
        };
        let is_affix_rule = self.values.iter().any(|(shape, _)| *shape == Shape::Affix);
        !is_affix_rule && !modified(self, other).is_disjoint(&modified(other, self))
    }
}
