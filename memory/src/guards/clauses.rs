//! Cuts a user's words into clauses, and tells which of them forbid and which allow.

use super::token::{RUNS, Token};
use crate::pattern;
use crate::text::listed;

/// Words that may stand before a prohibition without being its subject or its condition.
const LEAD_INS: &str = "please pls plz you we i and also so but just really seriously again btw ok \
    okay hey ugh oh note rule important reminder remember that could can would will should must do \
    are to want need said told asked ask here now from on going forward in this our the repo \
    project repository codebase for future claude codex copilot absolutely definitely always prefer rather i'd \
    we'll you're we're ever kindly general fyi as a one more thing then actually team policy";
const CONDITIONS: &str =
    "when whenever if while during before after until once on in for inside within";
const CHOOSING: &str = "use uses using run always only prefer stick on";
const ALLOWS: &str = "use run always only prefer just stick go call";

// Inside a word, a comma or a colon is part of a name.
pattern!(TOKEN = r#"`[^`]+`|"[^"]{1,80}"|“[^”]{1,80}”|[^\s`()—–“”"]+|[()—–\n]"#);
pattern!(
    FORBIDS = r"(?:^| )(?P<opener>(?:do not|don't|dont|never|not) want (?:you|claude|codex|copilot|the agent)(?: to)?|never|do not|don't|dont|must not|mustn't|mustnt|should not|shouldn't|shouldnt",
    r"|cannot|can not|can't|may not|(?:it is |it's )?(?:not allowed|not supposed|forbidden|prohibited|not permitted) to|forbid you to|rather you (?:didn't|did not|not)|make no|stop|quit|avoid|refrain from|no more|no longer|under no circumstances(?: should you)?|no|not)(?: |$)",
);
pattern!(
    KEEP_AWAY = r"(?:^| )(?P<opener>(?:stay|keep) (?:out of|away from)|(?:keep your )?hands off(?: of)?|leave) "
);
pattern!(
    IS_FORBIDDEN = r" (?:(?:is|are)(?: strictly| completely| totally| absolutely)? (?:forbidden|banned|prohibited|not allowed|never allowed|not permitted|off[- ]limits|a no-go|a (?:hard )?no|not ok|out of bounds|(?P<frozen>read[- ]only|frozen|untouchable|immutable))",
    r"|(?:(?:must|should|may) (?:never|not)|mustn't|shouldn't|(?:is|are) (?:never|not) to) be (?P<verb>[a-z-]+)|(?:is|are) not yours to (?P<yours>[a-z]+)|(?:never|(?:is|are)(?: not|n't))$)",
);
pattern!(WE_NEVER = r"(?i)\bwe never\b");
pattern!(NOT_A_LIMIT = r"(?i) from now on| going forward| at all\b| of any kind|\*\*\b|\b\*\*");
pattern!(INTERJECTION = r"(?i)^(?:no|nope|nah) (don'?t|do not|never|use)\b");
pattern!(PATH_IN_BRACKETS = r"\((`?[\w*.~-]*[./][\w*./-]+`?)\)");
pattern!(
    IS_FINE =
        r"(?:^| )(?:(?:is|are|'s) )?(?:fine|ok|okay|allowed|yes|instead)$|^(?:\S+ ){1,3}only$"
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mood {
    Forbids,
    Allows,
    /// It says when or where what follows holds.
    Condition,
    /// It stands in brackets.
    Aside,
    Other,
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub mood: Mood,
    /// Without the words that give its mood.
    pub tokens: Vec<Token>,
    /// The number of its sentence.
    pub sentence: usize,
    /// It has a negation, whether or not that forbids something.
    pub is_negated: bool,
    pub is_question: bool,
}

/// A run of words as one clause or two.
type Parts = Vec<(Mood, Vec<Token>)>;

pub fn clauses(text: &str) -> Vec<Clause> {
    let mut found: Vec<Clause> = Vec::new();
    for (tokens, sentence, ending) in pieces(text) {
        let is_negated = FORBIDS.is_match(&joined(&tokens))
            || tokens.iter().any(|one| one.text.ends_with("n't"));
        // "Not npm" forbids after "use pnpm", and not after "it's a docker problem".
        let names_a_choice = |last: &Clause| {
            let is_bare = last.tokens.len() <= 3 && last.tokens[0].is_literal();
            is_bare
                || last.mood == Mood::Forbids
                || last.tokens.iter().any(|word| word.is(CHOOSING))
        };
        let goes_on = found.last().is_some_and(|last| {
            last.sentence == sentence && !last.tokens.is_empty() && names_a_choice(last)
        });
        let is_polite =
            tokens.len() > 1 && tokens[0].is("can could would will") && tokens[1].is("you we");
        let is_question = ending == '?' && !is_polite;
        let moods =
            if ending == ')' { vec![(Mood::Aside, tokens)] } else { moods_of(tokens, goes_on) };
        found.extend(moods.into_iter().map(|(mood, tokens)| Clause {
            is_negated: is_negated && mood != Mood::Allows || mood == Mood::Forbids,
            mood,
            tokens,
            sentence,
            is_question,
        }));
    }
    // "We never run the audit, which is a problem" says how things are.
    let laments =
        |clause: &Clause| clause.tokens.first().is_some_and(|word| word.is("which it's that's"));
    if WE_NEVER.is_match(text) && found.iter().any(laments) {
        found.iter_mut().for_each(|clause| clause.mood = Mood::Other);
    }
    found
}

/// Each run of words between two marks, with the number of its sentence and the mark after it.
fn pieces(text: &str) -> Vec<(Vec<Token>, usize, char)> {
    let (mut pieces, mut tokens, mut sentence) = (Vec::new(), Vec::<Token>::new(), 0);
    let text = text.replace('’', "'") + "\n";
    let text = NOT_A_LIMIT.replace_all(&text, "");
    let text = INTERJECTION.replace_all(&text, "$1");
    let text = PATH_IN_BRACKETS.replace_all(&text, "$1");
    for raw in TOKEN.find_iter(&text).map(|found| found.as_str()) {
        let inner =
            raw.strip_prefix(['`', '"', '“']).map(|rest| rest.trim_end_matches(['`', '"', '”']));
        let is_a_dot = raw.starts_with('.')
            && raw.trim_matches(['.', ',']).is_empty()
            && tokens.last().is_some_and(|last| last.is("add checkout restore --"));
        let word = match inner {
            Some(_) => "",
            None if is_a_dot => ".",
            None => raw.trim_end_matches(|c| ",;:.!?()—–\n".contains(c)),
        };
        let mut mark = raw[word.len()..].chars().next_back().filter(|_| inner.is_none());
        let word = word.trim_matches('\'');
        if listed("- -> => but because since cause cuz so", &word.to_lowercase()) && mark.is_none()
        {
            mark = Some(';');
        } else if !word.is_empty() {
            let keeps_case = word.starts_with('-') || word.contains(['/', '.']);
            tokens.push(Token::plain(&if keeps_case {
                word.to_owned()
            } else {
                word.to_lowercase()
            }));
        }
        let code = inner.into_iter().flat_map(str::split_whitespace);
        tokens.extend(code.map(|word| Token { text: word.to_owned(), is_code: true }));
        if let Some(mark) = mark {
            if !tokens.is_empty() {
                pieces.push((std::mem::take(&mut tokens), sentence, mark));
            }
            sentence += usize::from(".!?\n".contains(mark));
        }
    }
    join_lists(pieces)
}

/// The commas of "a, b or c" end no clause.
fn join_lists(pieces: Vec<(Vec<Token>, usize, char)>) -> Vec<(Vec<Token>, usize, char)> {
    let mut joined: Vec<(Vec<Token>, usize, char)> = Vec::new();
    let mut is_in_list = false;
    for (mut tokens, sentence, mark) in pieces.into_iter().rev() {
        let continues = mark == ',' && is_in_list;
        let opens = tokens
            .iter()
            .any(|token| token.is("never don't dont not no avoid stop use run always only"));
        let conjunction = tokens.iter().position(|token| token.is("or nor and"));
        let ends_a_list = |at: usize| match tokens[at].is("and") {
            true => (1..=2).contains(&at) && tokens.len() <= 2 * at + 1,
            false => at <= 3 && tokens.len() <= at + 6,
        };
        is_in_list =
            !opens && (conjunction.is_some_and(ends_a_list) || continues && tokens.len() <= 3);
        match joined.last_mut().filter(|_| continues) {
            Some((rest, ..)) => {
                if !rest[0].is("or nor") {
                    tokens.push(Token::plain("or"));
                }
                rest.splice(..0, tokens);
            }
            None => joined.push((tokens, sentence, mark)),
        }
    }
    joined.reverse();
    joined
}

/// Code is blanked, so that no pattern reads it as English.
fn joined(tokens: &[Token]) -> String {
    tokens
        .iter()
        .map(|token| if token.is_code { "_" } else { &token.text })
        .collect::<Vec<_>>()
        .join(" ")
}

fn is_lead_in(tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.is(LEAD_INS))
}

fn with_verb(verb: &str, object: &[Token]) -> Vec<Token> {
    [&[Token::plain(verb)], object].concat()
}

/// The token that a byte of `line` is in.
fn index(line: &str, byte: usize) -> usize {
    line[..byte].split_whitespace().count()
}

/// "X instead of Y".
fn contrasted(tokens: &[Token], line: &str) -> Option<Parts> {
    let find =
        |words: &str| Some((format!(" {line}").find(words)?, words.split_whitespace().count()));
    let over = find(" over ").filter(|_| line.contains("prefer"));
    let (byte, length) = find(" instead of ").or(find(" rather than ")).or(over)?;
    let (chosen, rejected) = tokens.split_at(index(line, byte.saturating_sub(1)));
    let parts = vec![
        (Mood::Allows, chosen.to_vec()),
        (Mood::Forbids, with_verb("use", &rejected[length..])),
    ];
    let describes = chosen.iter().any(|word| word.is("runs is was were are ran used does gets"));
    (!FORBIDS.is_match(&joined(chosen)) && !describes).then_some(parts)
}

/// "X is off limits".
fn declared(tokens: &[Token], line: &str) -> Option<Parts> {
    let found = IS_FORBIDDEN.captures(line)?;
    let subject = &tokens[..index(line, found.get_match().start())];
    let subject = &subject
        [subject.iter().take_while(|token| token.is(LEAD_INS) && !token.is("the this")).count()..];
    let mut rest = &tokens[index(line, found.get_match().end())..];
    let said = found.name("verb").or(found.name("yours")).map(|verb| verb.as_str());
    let mut verbs = vec![Token::plain(said.unwrap_or(if found.name("frozen").is_some() {
        "touch"
    } else {
        "use"
    }))];
    match rest {
        [or, verb, after @ ..] if or.is("or") => {
            (rest, _) = (after, verbs.extend([or.clone(), verb.clone()]))
        }
        [to, verb, after @ ..] if to.is("for") && verb.text.ends_with("ing") => {
            (rest, verbs) = (after, vec![verb.clone()])
        }
        _ => {}
    }
    let parts = vec![(Mood::Forbids, [&verbs, subject, rest].concat())];
    // "It is forbidden to…" has what it forbids after it.
    rest.first().is_none_or(|next| !next.is("to")).then_some(parts)
}

/// "Stay out of X", "leave X alone".
fn kept_away(tokens: &[Token], line: &str) -> Option<Parts> {
    let opener = KEEP_AWAY.captures(line)?.name("opener")?;
    let is_whole =
        opener.as_str() != "leave" || tokens.iter().any(|word| word.is("alone untouched"));
    let verb = if opener.as_str().contains("out of") { "enter" } else { "touch" };
    let parts = vec![(Mood::Forbids, with_verb(verb, &tokens[index(line, opener.end())..]))];
    (is_whole && is_lead_in(&tokens[..index(line, opener.start())])).then_some(parts)
}

/// "Never X", "use X, not Y". `goes_on` if the clause before it names what to use.
fn negated(tokens: &[Token], line: &str, goes_on: bool) -> Option<Parts> {
    let found = FORBIDS.captures(line)?.name("opener")?;
    let (before, rest) =
        (&tokens[..index(line, found.start())], &tokens[index(line, found.end())..]);
    let (opener, has) = (found.as_str(), |words| before.iter().any(|token| token.is(words)));
    let follows = |words| before.last().is_some_and(|last| last.is(words));
    let is_contrast = listed("not never no", opener)
        && !has("is are was were does did has have will it's that's am i'm")
        && (has("use using uses run always only with")
            || opener == "not"
                && before.len() <= 3
                && before.first().is_some_and(Token::is_literal));
    // "Stop the server" is a task, "I can't push" a complaint, and "not sure" neither.
    let is_an_order = match opener {
        "stop" | "quit" => rest
            .iter()
            .find(|word| !word.is("force hand"))
            .is_some_and(|verb| verb.text.ends_with("ing")),
        "cannot" | "can not" | "can't" => follows("you"),
        "not" => {
            is_contrast
                || follows("you")
                || before.len() <= 1
                    && is_lead_in(before)
                    && (goes_on || rest.first().is_some_and(|verb| verb.is(RUNS)))
        }
        "no" | "no more" => {
            is_contrast || !follows("i we you") && (!has("i we you") || has("said"))
        }
        _ if rest.first().is_some_and(|next| next.is("just only have need forget"))
            || has("used") =>
        {
            false
        }
        // "You never run the tests" is a complaint.
        "never" | "don't" | "dont" | "do not"
            if follows("you") && !has("could can would will rather") =>
        {
            false
        }
        _ => !follows("i") || opener.contains("you"),
    };
    let is_of_a_noun = ["not", "no", "no more", "make no"].contains(&opener);
    let forbidden =
        (Mood::Forbids, if is_of_a_noun { with_verb("use", rest) } else { rest.to_vec() });
    // "Tests never touch the network" has a subject of its own, and only says how things are.
    let is_imperative = follows("please you just")
        || before
            .iter()
            .rposition(|word| word.is("and"))
            .is_some_and(|at| is_lead_in(&before[at..]))
        || opener == "never"
            && rest.first().is_some_and(|verb| verb.is("run use"))
            && !follows("they")
            && !before
                .iter()
                .any(|word| word.text.ends_with('s') || word.is("said should must will to"));
    Some(match is_an_order {
        true if is_lead_in(before) => vec![forbidden],
        true if is_contrast => vec![(Mood::Allows, before.to_vec()), forbidden],
        true if before[0].is(CONDITIONS) => vec![(Mood::Condition, before.to_vec()), forbidden],
        true if is_imperative => vec![(Mood::Other, before.to_vec()), forbidden],
        _ => vec![(Mood::Other, tokens.to_vec())],
    })
}

fn moods_of(tokens: Vec<Token>, goes_on: bool) -> Parts {
    let line = joined(&tokens);
    let found = contrasted(&tokens, &line).or_else(|| declared(&tokens, &line));
    if let Some(parts) =
        found.or_else(|| kept_away(&tokens, &line)).or_else(|| negated(&tokens, &line, goes_on))
    {
        return parts;
    }
    let verb = tokens.iter().find(|token| token.is(ALLOWS) || !token.is(LEAD_INS));
    let mood = match tokens.first() {
        _ if is_lead_in(&tokens) => Mood::Other,
        _ if verb.is_some_and(|verb| verb.is(ALLOWS)) || IS_FINE.is_match(&line) => Mood::Allows,
        Some(first) if first.is(CONDITIONS) || first.is("except unless") => Mood::Condition,
        _ => Mood::Other,
    };
    vec![(mood, tokens)]
}
