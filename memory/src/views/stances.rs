//! What a sentence is for and against. The things come from the sentence, so any stack is covered;
//! only the verbs, and a few habits of work, are listed.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::pattern;
use crate::text::terms::{is_minor, is_stop_word, stem, term_of};
use crate::text::{head, listed};

pattern!(CLAUSE_END = r"[.;!?](?:\s|$)|\n|,? (?:but|because|since|so|unless|when|if) ");
pattern!(TOKEN = r"[\p{L}\p{N}][\p{L}\p{N}+#'’_./-]*|,");

type Words = LazyLock<HashSet<&'static str>>;

fn set(words: &str) -> HashSet<&str> {
    words.split(' ').collect()
}

static NEGATIONS: Words = Words::new(|| {
    set(
        "never not no don't dont doesn't won't shouldn't mustn't can't cannot stop stopped quit without",
    )
});
static FOR: Words = Words::new(|| {
    set(
        "use uses using used prefer prefers preferred choose chose chosen pick picked adopt adopted love favour favor",
    )
});
static AGAINST: Words = Words::new(|| {
    set(
        "avoid avoiding drop dropped ditch ditched ban banned hate dislike abandon abandoned replace replaced",
    )
});
static MOVES: Words = Words::new(|| {
    set(
        "switch switched switching migrate migrated migrating move moved moving upgrade upgraded port ported",
    )
});
/// These count only before a proper name: "deploy with Docker", but not "deploy with care".
static BEFORE_A_NAME: Words = Words::new(|| set("with in on via through like"));
static DETERMINERS: Words = Words::new(|| set("a an the our my only just always plain using"));

/// Each with the words that show it, and the habit that it is at odds with.
const HABITS: [(&str, &str, Option<&str>); 6] = [
    (
        "tests_first",
        r"tests? first|tdd|test-driven|(?:write|add|run)\w* (?:the |a )?(?:\w+ )?tests?|failing test",
        None,
    ),
    ("automation_first", r"automat\w+|cron|ci pipeline|by script", None),
    ("docs_writer", r"document(?:s|ed|ation)?|docstrings?|readme|changelog", None),
    (
        "cautious_deployer",
        r"roll ?backs?|canary|dry[- ]run|staging first|back ?up before|feature flags?",
        Some("ships_fast"),
    ),
    (
        "ships_fast",
        r"mvp|quick (?:fix|hack)|ship (?:it|fast|early|now)|good enough|prototype|keep it simple",
        Some("over_engineers"),
    ),
    (
        "over_engineers",
        r"abstraction|future-proof\w*|plugin (?:system|architecture)|generic framework",
        Some("ships_fast"),
    ),
];

pub fn opposite_of(habit: &str) -> Option<&'static str> {
    HABITS.iter().find(|(name, ..)| *name == habit)?.2
}

/// Traits, each with whether the text is for it.
pub fn stances(text: &str) -> Vec<(String, bool)> {
    static ANY_HABIT: LazyLock<regex::RegexSet> = LazyLock::new(|| {
        regex::RegexSet::new(HABITS.map(|(_, words, _)| format!(r"(?i-u:\b(?:{words})\b)")))
            .expect("valid patterns")
    });
    let mut found = Vec::new();
    for clause in CLAUSE_END.split(head(text, 1000)) {
        let tokens: Vec<&str> =
            TOKEN.find_iter(clause).map(|token| token.as_str().trim_end_matches('.')).collect();
        let lower: Vec<String> =
            tokens.iter().map(|token| token.to_lowercase().replace('’', "'")).collect();
        found.extend(things(&tokens, &lower));
        // "Never deploy without a rollback" is for it.
        let negations = lower
            .iter()
            .filter(|word| NEGATIONS.contains(word.as_str()) || listed("skip avoid", word))
            .count();
        found.extend(
            ANY_HABIT
                .matches(clause)
                .iter()
                .map(|at| (HABITS[at].0.to_owned(), negations % 2 == 0)),
        );
    }
    found.sort();
    found.dedup();
    found
}

fn things(tokens: &[&str], lower: &[String]) -> Vec<(String, bool)> {
    let (mut found, mut negated, mut moving, mut replacing) = (Vec::new(), false, false, false);
    for (at, word) in lower.iter().map(String::as_str).enumerate() {
        let before = at.checked_sub(1).map_or("", |at| lower[at].as_str());
        let has_choice = found.last().is_some_and(|(_, is_for)| *is_for);
        let (stance, needs_a_name) = match (before, word) {
            ("instead", "of") | ("rather", "than") => (Some(false), false),
            (_, "over" | "not" | "never") if has_choice => (Some(false), false),
            (_, "to")
                if has_choice
                    && lower[..at].iter().any(|word| word.starts_with("prefer"))
                    && lower.len() <= at + 2 =>
            {
                (Some(false), false)
            }
            (_, "from" | "off") if moving && !negated => (Some(false), true),
            (_, "to") if moving => (Some(!negated), true),
            (_, "with" | "by") if replacing => (Some(!negated), false),
            ("go" | "going" | "went" | "stick" | "stay", "with") => (Some(!negated), false),
            _ if FOR.contains(word) => (Some(!negated), false),
            _ if AGAINST.contains(word) && !negated => (Some(false), !word.starts_with("avoid")),
            (_, "no") => (Some(false), true),
            _ if BEFORE_A_NAME.contains(word) && found.is_empty() && !negated => (Some(true), true),
            _ => (None, false),
        };
        negated = word != "," && (negated || NEGATIONS.contains(word) || word.starts_with("avoid"));
        moving |= MOVES.contains(word);
        replacing |= word.starts_with("replac");
        let Some(is_for) = stance else { continue };
        let thing = (at + 1..lower.len())
            .find(|&next| !DETERMINERS.contains(&*lower[next]))
            .filter(|&next| {
                let is_name = tokens[next].contains(|c: char| c.is_uppercase())
                    || tokens[next].contains(|c: char| c.is_ascii_digit());
                let is_word = lower[next].starts_with(char::is_alphabetic)
                    && !is_stop_word(&lower[next])
                    && !FOR.contains(&*lower[next]);
                let is_day = lower[next].trim_end_matches('s').ends_with("day");
                is_word
                    && !is_day
                    && (is_name
                        || (!needs_a_name || moving || replacing)
                            && !is_minor(term_of(&stem(&lower[next]))))
            });
        found.extend(thing.map(|thing| (format!("prefers_{}", lower[thing]), is_for)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_is_read_for_what_it_chooses_and_rejects() {
        for (text, expected) in [
            ("Never use Docker.", "-prefers_docker"),
            ("Deploy with Docker on Fridays", "+prefers_docker"),
            ("Use SQLite instead of PostgreSQL for this", "-prefers_postgresql +prefers_sqlite"),
            ("I prefer Elixir over Ruby", "+prefers_elixir -prefers_ruby"),
            ("We switched from webpack to vite", "+prefers_vite -prefers_webpack"),
            ("Replace moment with dayjs", "+prefers_dayjs -prefers_moment"),
            ("Use httpx, not requests", "+prefers_httpx -prefers_requests"),
            ("Don't use npm, use pnpm", "-prefers_npm +prefers_pnpm"),
            ("Avoid using Kubernetes", "-prefers_kubernetes"),
            ("Never deploy without a rollback plan", "+cautious_deployer"),
            ("Don't write tests for prototypes", "-tests_first"),
            ("Handle it with care", ""),
        ] {
            let found: Vec<_> = stances(text)
                .into_iter()
                .map(|(name, is_for)| format!("{}{name}", if is_for { '+' } else { '-' }))
                .collect();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }
}
