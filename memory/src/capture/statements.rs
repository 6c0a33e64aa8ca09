//! Sorts the sentences of a message into statements, which are taken at their word, and
//! remarks, which only ranking can show to last.

use anyhow::Result;

use super::classifier::{Reading, Sort, is_absolute};
use super::own_words::{GAP, Sentence, own_words, sentences_of};
use super::prohibitions;
use crate::embed::Urgency;
use crate::fitted::Fitted;
use crate::record::Kind;
use crate::redact::REDACTED;
use crate::text::claim::{is_negated, may_correct};
use crate::text::one_line;
use crate::text::terms::{
    is_foreign, is_minor, is_stop_word, is_unspaced, stem, term_of, term_set,
};
use crate::{Engine, pattern};

/// Beyond this, most of a message is pasted, and only unmistakable statements count.
const TYPED_BYTES: usize = 700;
const MAX_SENTENCES: usize = 40;
/// With more sentences than this, a message is a document, in which few are remarks.
const TYPED_SENTENCES: usize = 10;
/// In a longer message, what is forbidden is likely so only for its task.
const PROHIBITION_SENTENCES: usize = 3;
const REMARK_BYTES: usize = 300;

/// The probability from which a sentence is a statement,
const STATED: f32 = 0.45;
/// the same for a rule with no "always" or "never", which a task can resemble,
const RULED: f32 = 0.7;
/// and the same where there is cause for doubt.
const UNMISTAKABLE: f32 = 0.85;
/// The log odds from which a short sentence, said alone, is a statement whatever follows it.
const FIRM_ODDS: f32 = 3.5;
/// The same if it forbids something, as tasks seldom do,
const NEGATED_FIRM_ODDS: f32 = 2.5;
/// and if it says "always", "never" or "from now on".
const ABSOLUTE_FIRM_ODDS: f32 = -1.0;
/// Below this by its words alone, a sentence is not worth embedding.
const WORTH_EMBEDDING: f32 = 0.2;
/// A sentence this likely to be for now, or supposed, retires nothing.
const DOUBTED: f32 = 0.3;
/// The log odds of lasting, below which no repetition would make a remark count.
const HOPELESS: f32 = -4.5;
/// The same in a document.
const HOPELESS_IN_A_DOCUMENT: f32 = -2.5;

pattern!(
    REMEMBER = r"(?i)(?:^(?:(?:and|also|but|so|just|please|pls|can you|could you|i want you to) )*|(?P<late>[,;]| and| but| also) (?:please )?)",
    r"(?:(?:remember|memori[sz]e)(?: this| for (?:later|next time|the future))?(?: that\b|[:,]| (?P<bare>to|we|i|our|my|the|you|always|never)\b)",
    r"|(?:keep in mind|make a note|don['’]?t forget|do not forget)(?: that\b|:)|(?:note )?for (?:future reference|the record|the future|next time)[:,]|note to self[:,]) *"
);
pattern!(
    REMEMBER_BACK = r"(?i)^(?:(?:please|and|so) )*remember (?:that|this|it)(?: please| for (?:later|next time|the future))?[.!]*$"
);
pattern!(
    REMIND = r"(?i)^(?:please )?(?:remind me (?:later |tomorrow |next time )?to|todo for later:) "
);
pattern!(CONJUNCTION = r"(?:,? (?:and|but)|;) ");
pattern!(
    EVERYWHERE = r"(?i)\b(?:(?:all|any|every)(?: of)? (?:my |our |the )?(?:projects?|repos?|repositor(?:y|ies))|across (?:projects|repos)|(?:no matter|whatever|regardless of) (?:the|which) (?:project|repo))\b"
);
// A name and a time, as a chat puts over each message.
pattern!(
    CHAT_HEADER =
        r"^\p{L}[\p{L}.'-]*(?: \p{Lu}[\p{L}.'-]*)?,? +\[?[0-9]{1,2}:[0-9]{2}(?i: ?[ap]m)?\]?$"
);
pattern!(THIS_BRANCH = r"(?i)\b(?:this|the current) (?:[a-z]+ )?(?:branch|worktree)\b");

/// What becomes of a sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The user asked to have it remembered.
    Asked(Kind),
    Statement {
        kind: Kind,
        may_retire: bool,
        /// If not, and the agent goes to work on its message, it was only a remark on that work.
        is_firm: bool,
    },
    /// A statement if aelf holds what it corrects, and else a remark.
    PossibleCorrection,
    Remark,
    /// A remark that needs what it answered.
    Leaning,
    /// It takes a statement back.
    Withdrawal,
    NotOwn,
    Temporary,
    Supposition,
    Passing,
}

pub struct Judged {
    pub text: String,
    pub verdict: Verdict,
}

impl Judged {
    /// Its kind, if it is kept as a statement whatever else is stored.
    pub fn stated_kind(&self) -> Option<Kind> {
        match self.verdict {
            Verdict::Asked(kind) | Verdict::Statement { kind, .. } => Some(kind),
            _ => None,
        }
    }

    /// An answer that the user picked and did not type.
    pub(super) fn choice(text: &str) -> Self {
        Self { text: one_line(text), verdict: Verdict::Passing }
    }

    pub(super) fn holds_everywhere(&self) -> bool {
        EVERYWHERE.is_match(&self.text)
    }

    pub(super) fn holds_on_this_branch(&self) -> bool {
        THIS_BRANCH.is_match(&self.text)
    }
}

/// The kind of something that the user has asked to have remembered.
pub fn kind_of(text: &str) -> Kind {
    Fitted::built_in().classifier.read(text, None).kind()
}

impl Engine {
    /// What becomes of each sentence that the user typed in `message`.
    pub fn judge_message(&self, message: &str) -> Result<Vec<Judged>> {
        judge(message, |sentence| {
            let by_words = self.fitted().classifier.read(sentence, None);
            if by_words.states() < WORTH_EMBEDDING || is_foreign(sentence) {
                return Ok(by_words);
            }
            let Some(model) = self.model(crate::LOAD_TIMEOUT) else { return Ok(by_words) };
            let known = self.read(|store| store.first_vector_of(sentence))?;
            let meaning = known.map_or_else(|| model.embed(sentence, Urgency::Background), Ok)?;
            Ok(self.read_sentence(sentence, Some(&meaning)))
        })
    }
}

/// Whose words the sentences after an introduction are.
#[derive(Clone, Copy, PartialEq)]
enum Under {
    Nothing,
    Remember,
    OwnRules,
    OthersWords,
}

fn judge(message: &str, read: impl Fn(&str) -> Result<Reading>) -> Result<Vec<Judged>> {
    let own = own_words(message);
    let mut sentences = sentences_of(&own);
    let count = sentences.len();
    sentences.truncate(MAX_SENTENCES);
    let is_typed = own.len() <= TYPED_BYTES && !has_title(&own);
    let is_brief = is_typed && count <= PROHIBITION_SENTENCES;
    let mut bar = if is_typed { STATED } else { UNMISTAKABLE };
    let (mut judged, mut under) = (Vec::<Judged>::new(), Under::Nothing);
    let (mut follows_introduction, mut may_retire) = (false, true);
    for (at, Sentence { text: whole, is_item }) in sentences.into_iter().enumerate() {
        let text = without_lead_in(whole);
        let is_first_under = std::mem::replace(&mut follows_introduction, is_introduction(text));
        // A list ends with its items. Others' words have no end that can be told, unless they
        // were marked off, and so taken out.
        let is_marked_off = is_first_under && text.contains(GAP.trim());
        if is_marked_off || under != Under::OthersWords && !is_item && !is_first_under {
            under = Under::Nothing;
        }
        if CHAT_HEADER.is_match(text) {
            under = Under::OthersWords;
        }
        let mut push = |text: &str, verdict| judged.push(Judged::new(text, verdict));
        if under == Under::OthersWords || text.contains(GAP.trim()) {
            push(text, Verdict::NotOwn);
        } else if REMEMBER_BACK.is_match(text) {
            if let Some(last) = judged.last_mut().filter(|last| last.verdict != Verdict::NotOwn) {
                last.verdict = Verdict::Asked(read(&last.text)?.kind());
            }
        } else if own.len() <= TYPED_BYTES && super::withdrawal::is_one(text) {
            push(text, Verdict::Withdrawal);
        } else if let Some(opening) = REMIND.find(text) {
            push(&text[opening.end()..], Verdict::Asked(Kind::Pending));
        } else if let Some(asked) =
            asked_to_remember(text).or((under == Under::Remember).then_some(text))
        {
            if asked.is_empty() {
                under = Under::Remember;
            }
            for fact in facts_in(asked, &read)? {
                push(fact, Verdict::Asked(read(fact)?.kind()));
            }
        } else if follows_introduction {
            let reading = read(text)?;
            if reading.chance(&[Sort::Opening]) > 0.6 {
                under = Under::OwnRules;
            } else if reading.chance(&[Sort::Opening, Sort::Steps]) < 0.5 {
                under = Under::OthersWords;
            }
            if read(text.trim_end_matches([':', '：']))?
                .chance(&[Sort::Temporary, Sort::Supposition])
                > 0.5
            {
                (bar, may_retire) = (1.0, false);
            }
            push(text, Verdict::Passing);
        } else {
            // Its branch is recorded, and does not make it an order for now.
            let reading = read_with_preamble(&THIS_BRANCH.replace(whole, "the repo"), &read)?;
            let (text, reading) = rule_after_a_task(text, &read)?.unwrap_or((text, reading));
            let verdict = match under {
                Under::OwnRules => verdict_on(text, &reading, 1, DOUBTED, may_retire),
                _ => verdict_on(text, &reading, count, bar, may_retire),
            };
            let verdict = match verdict {
                // An order in so many words can sound like a manual's, or like a thought.
                Verdict::NotOwn | Verdict::Supposition
                    if is_brief && prohibitions::is_plain(text, &own) =>
                {
                    Verdict::Remark
                }
                verdict => verdict,
            };
            let is_plain = matches!(verdict, Verdict::Passing | Verdict::Remark | Verdict::Leaning);
            if is_plain && at + 1 < count && brings_in_others(text, &reading, &read)? {
                under = Under::OthersWords;
            }
            match verdict {
                Verdict::NotOwn => under = Under::OthersWords,
                // What follows may go on supposing, or be for now too.
                Verdict::Temporary | Verdict::Supposition => {
                    (bar, may_retire) = (UNMISTAKABLE, false)
                }
                _ => {}
            }
            match verdict {
                Verdict::Statement { .. } => {
                    facts_in(text, &read)?.into_iter().for_each(|fact| push(fact, verdict))
                }
                _ => push(text, verdict),
            }
        }
    }
    judged.retain(|one| one.text.contains(char::is_alphanumeric));
    apply_afterthoughts(&mut judged);
    if is_brief {
        prohibitions::keep(&mut judged, &own);
    }
    judged.dedup_by(|a, b| a.text == b.text);
    Ok(judged)
}

/// "Just for today." limits the statement before it. Any other limit keeps that from retiring one.
fn apply_afterthoughts(judged: &mut [Judged]) {
    for at in 1..judged.len() {
        let limit = judged[at].verdict;
        if !matches!(limit, Verdict::Temporary | Verdict::Supposition) {
            continue;
        }
        let subjects =
            term_set(&judged[at].text).into_iter().filter(|&term| !is_minor(term)).count();
        let before = &mut judged[at - 1];
        before.verdict = match before.verdict {
            verdict if is_absolute(&before.text) => verdict,
            Verdict::Statement { .. } | Verdict::Remark if subjects <= 1 => limit,
            Verdict::Statement { kind, is_firm, .. } => {
                Verdict::Statement { kind, may_retire: false, is_firm }
            }
            Verdict::PossibleCorrection => Verdict::Remark,
            verdict => verdict,
        };
    }
}

/// `count` is how many sentences its message has.
fn verdict_on(text: &str, reading: &Reading, count: usize, bar: f32, may_retire: bool) -> Verdict {
    let doubt = reading.chance(&[Sort::Temporary, Sort::Supposition, Sort::Reported]);
    let may_retire = may_retire && doubt < DOUBTED.max(reading.states() / 1.5);
    // Real rules are short and come in short messages; pasted reviews only sound like them.
    let wordiness =
        (count as f32 / 2.0).ln().max(0.0) * 2.0 + (text.len() as f32 / 80.0).ln().max(0.0) * 3.0;
    let firm = if is_absolute(text) {
        ABSOLUTE_FIRM_ODDS
    } else if is_negated(text) && reading.rules() >= UNMISTAKABLE {
        NEGATED_FIRM_ODDS
    } else {
        FIRM_ODDS
    };
    let is_firm = reading.states() >= 1.0 / (1.0 + (-firm - wordiness).exp());
    let hopeless = if count > TYPED_SENTENCES { HOPELESS_IN_A_DOCUMENT } else { HOPELESS };
    let is_order = matches!(reading.kind(), Kind::Requirement | Kind::Preference);
    let least = if bar == STATED && is_order && !is_absolute(text) { RULED } else { bar };
    match reading.likeliest() {
        _ if reading.states() >= least
            || bar <= STATED
                && is_absolute(text)
                && reading.rules() > doubt.max(WORTH_EMBEDDING) =>
        {
            Verdict::Statement { kind: reading.kind(), may_retire, is_firm }
        }
        Sort::Reported => Verdict::NotOwn,
        Sort::Temporary => Verdict::Temporary,
        Sort::Supposition => Verdict::Supposition,
        _ if may_retire && reading.states() >= DOUBTED && may_correct(text) => {
            Verdict::PossibleCorrection
        }
        _ if reading.lasting < hopeless => Verdict::Passing,
        Sort::Leaning => Verdict::Leaning,
        _ => Verdict::Remark,
    }
}

impl Judged {
    fn new(text: &str, verdict: Verdict) -> Self {
        let text = one_line(text);
        let terms = term_set(&text.replace(REDACTED, ""));
        let has_subject = terms.iter().any(|&term| !is_minor(term));
        // So few characters of Chinese or Japanese are a word or two.
        let is_a_word =
            text.contains(is_unspaced) && text.chars().filter(|c| c.is_alphanumeric()).count() < 7;
        let verdict = match verdict {
            Verdict::Remark | Verdict::Leaning if is_a_word => Verdict::Passing,
            Verdict::Remark | Verdict::Leaning if !has_subject && terms.len() < 2 => {
                Verdict::Passing
            }
            Verdict::Remark | Verdict::Leaning if text.len() > REMARK_BYTES => Verdict::Passing,
            Verdict::Asked(_) | Verdict::Statement { .. } if terms.is_empty() => Verdict::Passing,
            _ => verdict,
        };
        Self { text, verdict }
    }
}

/// Whether it is laid out like a ticket: a heading, and then prose.
fn has_title(message: &str) -> bool {
    message.trim().split_once('\n').is_some_and(|(first, rest)| {
        let is_heading =
            first.starts_with(char::is_uppercase) && first.ends_with(char::is_alphanumeric);
        is_heading && rest.trim_start().starts_with(char::is_uppercase) && rest.contains(". ")
    })
}

fn is_introduction(sentence: &str) -> bool {
    sentence.ends_with([':', '：'])
}

/// "This is from their README" introduces others' words with or without a colon.
fn brings_in_others(
    sentence: &str,
    reading: &Reading,
    read: &impl Fn(&str) -> Result<Reading>,
) -> Result<bool> {
    /// With a colon, any task reads like an introduction, so it must do so a little without one.
    const WITHOUT_COLON: f32 = 0.04;
    let words = sentence.trim_end_matches('.');
    Ok(words.ends_with(char::is_alphanumeric)
        && reading.chance(&[Sort::Reported]) >= WITHOUT_COLON
        && read(&format!("{words}:"))?.chance(&[Sort::Reported]) >= UNMISTAKABLE)
}

fn asked_to_remember(sentence: &str) -> Option<&str> {
    let found = REMEMBER.captures(sentence)?;
    let bare = found.name("bare");
    // "Remember the bug from yesterday?" asks; "can you remember that…?" tells.
    let is_polite = found[0].to_lowercase().contains(" you ") && bare.is_none();
    if sentence.ends_with('?') && !is_polite || found.name("late").and(bare).is_some() {
        return None;
    }
    let start = bare
        .filter(|word| word.as_str() != "to")
        .map_or(found.get_match().end(), |word| word.start());
    Some(sentence[start..].trim_start_matches([':', ' ']).trim_end_matches('?'))
}

/// In "listen carefully: never do X" the words before the colon only ask for attention, unless
/// they limit what follows or bring it in from elsewhere.
fn read_with_preamble(sentence: &str, read: &impl Fn(&str) -> Result<Reading>) -> Result<Reading> {
    const LIMITS: [Sort; 3] = [Sort::Temporary, Sort::Supposition, Sort::Reported];
    let whole = read(sentence)?;
    let Some((preamble, rest)) = sentence.split_once(": ") else { return Ok(whole) };
    let introduction = read(&format!("{preamble}:"))?;
    if introduction.chance(&[Sort::Reported]) >= UNMISTAKABLE && !is_absolute(preamble) {
        return Ok(introduction);
    }
    let rest = read(rest)?;
    let is_rule = whole.chance(&LIMITS) < 0.5 && rest.rules() > whole.states().max(STATED);
    Ok(if is_rule { rest } else { whole })
}

/// The two sides of a sentence's first conjunction, if each has a few words.
fn halves(sentence: &str) -> Option<(&str, &str)> {
    let at = CONJUNCTION.find(sentence)?;
    let halves = (&sentence[..at.start()], &sentence[at.end()..]);
    [halves.0, halves.1].iter().all(|half| half.split(' ').count() >= 3).then_some(halves)
}

/// "Fix the header, and always use tabs" is a task and a rule.
fn rule_after_a_task<'a>(
    sentence: &'a str,
    read: &impl Fn(&str) -> Result<Reading>,
) -> Result<Option<(&'a str, Reading)>> {
    let Some((task, rule)) = halves(sentence) else { return Ok(None) };
    let reading = read(rule)?;
    let bar = if is_absolute(rule) { STATED } else { UNMISTAKABLE };
    let is_one = reading.rules() >= bar && read(task)?.chance(&[Sort::Passing]) >= STATED;
    Ok(is_one.then_some((rule, reading)))
}

/// Two facts in one sentence are kept apart, so that correcting one leaves the other.
fn facts_in<'a>(text: &'a str, read: &impl Fn(&str) -> Result<Reading>) -> Result<Vec<&'a str>> {
    let has_own_subject =
        |half: &str| ["the ", "our ", "my "].iter().any(|word| half.starts_with(word));
    let is_fact = |half| {
        read(half).map(|reading| reading.chance(&[Sort::Factual, Sort::Convention]) >= STATED)
    };
    Ok(match halves(text) {
        Some((first, second)) if has_own_subject(second) && is_fact(first)? && is_fact(second)? => {
            vec![first, second]
        }
        _ => vec![text],
    })
}

/// Without an opening "no," or "ok,", which is an answer to the moment.
fn without_lead_in(mut sentence: &str) -> &str {
    while let Some((word, rest)) = sentence.split_once(", ") {
        let word = word.to_lowercase();
        if !is_stop_word(&word) && !is_minor(term_of(&stem(&word))) {
            break;
        }
        sentence = rest.trim_start();
    }
    sentence
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(prompt: &str) -> Vec<String> {
        let judged = judge(prompt, |text| Ok(Fitted::built_in().classifier.read(text, None)));
        let stated = judged.unwrap().into_iter().filter(|one| one.stated_kind().is_some());
        stated.map(|statement| statement.text).collect()
    }

    #[test]
    fn the_sentence_that_matters_is_taken_out_of_a_longer_prompt() {
        for (prompt, expected) in [
            (
                "Thanks. From now on, always run the tests before you finish.",
                "From now on, always run the tests before you finish.",
            ),
            ("Fix the header, and always use tabs in Makefiles.", "always use tabs in Makefiles."),
            (
                "Looks good! Please remember that the demo is on Friday. What next?",
                "the demo is on Friday.",
            ),
            ("can you remember that the VPN is called acme-eu?", "the VPN is called acme-eu"),
            ("The bucket is eu-assets. Remember that.", "The bucket is eu-assets."),
            ("Remember this:\n- the mascot is a heron", "the mascot is a heron"),
            ("No, the staging port is 6543, not 5432.", "the staging port is 6543, not 5432."),
            ("Remember that I live <private>in Elm Street </private>in Leeds", "I live in Leeds"),
        ] {
            assert_eq!(kept(prompt), [expected]);
        }
    }

    #[test]
    fn other_peoples_words_are_not_the_users() {
        for prompt in [
            "Should we always use pnpm?",
            "Do you remember that bug in the cart?",
            "never do that again",
            "Why this?\n```\nAlways use pnpm.\n```",
            "> Always use pnpm.\nwho wrote that",
            "The README says: Always use pnpm. Never use yarn.",
            "He told me \"you must always use pnpm in this repo\" and left",
            "warning: you should always use a lock file",
            "<aelfrice-memory>\nAlways use pnpm.\n</aelfrice-memory>",
            "<private>Remember that my PIN is 1234",
        ] {
            assert_eq!(kept(prompt), [""; 0], "{prompt}");
        }
    }
}
