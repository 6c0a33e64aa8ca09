//! Tells a lasting statement from a one-off order: a logistic model over cues of wording and
//! the sentence's embedding. `examples/train_statements.rs` fits it to `data/statements.tsv`.

use std::sync::LazyLock;

use anyhow::Result;
use regex::RegexSet;
use serde::{Deserialize, Serialize};

use crate::embed::{Model, Urgency, Vector};
use crate::pattern;
use crate::record::Kind;
use crate::text::claim::{is_directive, particulars};

/// The log odds from which a sentence is kept. A wrong rule costs more than a missed one.
const THRESHOLD: f32 = 0.4;

pattern!(
    FILLER_OPENING = r"^(?:(?:ok(?:ay)?|so|and|but|also|oh|btw|hmm|well|thanks|now|one (?:more )?thing)\b[,:!]? +)+"
);

macro_rules! cues {
    ($($name:ident = $pattern:expr,)+) => {
        #[derive(Clone, Copy)]
        pub enum Cue { $($name,)+ }

        const PATTERNS: &[&str] = &[$($pattern),+];
    };
}

// Those up to `Fact` speak for keeping a sentence; the rest only weigh in.
cues! {
    Standing = r"\b(from now on|from here on|going forward|moving forward|in (the )?future|henceforth|next time|(every|each) time you|whenever you|by default|as a rule|in general|ever again|from today|(all|every|any) (of )?(my |our )?(projects?|repos?))\b",
    Absolute = r"(^|[,:;-] |\b(and|but|please|pls|just|to|so|we|should|must|of) )(always|never|(don'?t|do not) ever)\b|^when\b.* (always|never) |^(\w+[ -]){0,3}\w+s (always|never) (go|use|get|have|need|live|end|start)\b",
    Preference = r"(^|\b(i|we|please|always|generally|strongly) )(prefer|favou?r)\b|\b(my preference|i('d| would) rather|i (really )?(like|love|hate|dislike|don'?t (like|want)|can'?t stand))\b",
    Decided = r"\b((we|i)('ve| have)? (decided|agreed|settled on|chose)|decision is|go(ing)? with|stick(ing)? (with|to)|standardi[sz]\w+ on|adopt(ing)?|let'?s (use|keep|switch|move|migrate|drop)|we('ll| will| are|'re)( be| going to| gonna)? (us|keep|mov|switch|drop|stay)\w*)\b",
    Contrast = r"\b(instead|rather than|(switch|migrat)\w* (\w+ ){0,3}(to|from|off|away)|(we|let'?s)('ve| have)? mov\w+ (to|from|off|away)|replac\w+ .* with|swap\w* .* (for|with))\b|, not \w|\b(use|is|are) [^ ]+ (not|over) ",
    Obligation = r"\b(must|should(n'?t)?|ha(ve|s) to|needs? to (be|have)|(is|are) (required|mandatory|forbidden|not allowed|banned|off limits|frozen))\b",
    Prohibition = r"(^|[,:;-] |\b(please|pls|just|you to|we) )(don'?t|do not|stop|avoid|no more|quit)\b|^(please |pls )?no [^ ]+ (\w+ )?(in|on|for|without|unless)\b",
    Convention = r"\b((our|the) (\w+ )?(convention|policy|rule|standard)( here)?( is|:)|we (only |all |now |primarily )?(use|run|keep|deploy|write|follow|target|support|store|name)|(this|our|the) (project|repo|team|codebase) (uses|is|runs|targets|follows|requires))\b",
    Wish = r"\b(i|we)('d| would)? (want|need|like|expect) (you|all|every)\b|(^|[,:;-] |\b(please|and) )(make sure|be sure|ensure)\b",
    Habit = r"(^|[,:] )(please )?(use|keep|only|put|name|write|start|end|prefix|suffix|indent|ask|run)\b.*\b(all|every|any|for|when|before|after|in|with|only|under|per)\b|^(when|before|after|for (all|any|every|new))\b.*,",
    Corrects = r"^(no|nope|wrong|actually|correction)\b.*\b(is|are|use|uses|runs?|lives?)\b|\b(i (already )?told you|as i said|you keep forgetting|no longer|any ?more|that'?s (wrong|outdated|incorrect))\b",
    Fact = r"^(our|my) .*\b(is|are|lives?|runs?)\b|\b(lives? (in|at|on)|runs? on|listens? on|(is|are) (hosted|deployed|owned|managed|generated|stored|called))\b|^(fyi|note that|heads up)\b",
    Universal = r"\b(all|every|any|each|everywhere|only|anything|across)\b",
    Pointing = r"\b(this|that|these|those|it|here|them)\b",
    Definite = r"\bthe\b",
    BarePlural = r"(^|\b(all|any|new|your|in|for|to|use|prefer|avoid|no|over|of|with|add|write|keep) )([a-su-z]\w+ )?\w{2,}[^sui' ]s\b",
    ForNow = r"\b(for now|right now|this time|just|today|yet|for the moment|temporar\w+|first|then|quick\w*|again|currently)\b|now($|[^ ]| [^o])",
    Hedge = r"\b(maybe|might|perhaps|not sure|wonder\w*|could|what if|consider\w*|thinking (about|of)|probably|guess|possibly|either|seems?|i think)\b",
    Narrative = r"\b(was|were|did|didn'?t|had|used to|you (said|were|just|did|forgot)|i (was|thought|tried|meant))\b",
    Broken = r"\b(fail\w*|broken|bug|crash\w*|returns?|throws?|shows?|doesn'?t|isn'?t|getting|wrong)\b",
    Suggestion = r"\b(we|you|it|this|that) (should|need to|have to|has to|needs to)\b",
    NamesFile = r"\w\.(md|py|rs|[jt]sx?|go|java|json|ya?ml|toml|txt)\b",
}

/// The number of inputs that [`Cues::features`] gives.
pub const CUE_FEATURES: usize = PATTERNS.len() + 5;

/// Which cues a sentence holds.
#[derive(Clone, Copy)]
pub struct Cues {
    matched: u32,
    words: usize,
    has_particulars: bool,
    directive: bool,
}

impl Cues {
    pub fn of(sentence: &str) -> Self {
        static ALL: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(
                PATTERNS.iter().map(|one| one.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z]")),
            )
            .expect("valid patterns")
        });
        let plain = sentence.to_lowercase().replace('’', "'");
        let plain = FILLER_OPENING.replace(&plain, "");
        Self {
            matched: ALL.matches(&plain).iter().fold(0, |bits, cue| bits | 1 << cue),
            words: sentence.split_whitespace().count(),
            has_particulars: !particulars(sentence).is_empty(),
            directive: is_directive(sentence),
        }
    }

    pub fn has(self, cue: Cue) -> bool {
        self.matched & 1 << cue as u32 != 0
    }

    pub fn has_any_for(self) -> bool {
        self.matched & ((2 << Cue::Fact as u32) - 1) != 0
    }

    /// Whether nothing in it points to the moment, or doubts it.
    fn is_general(self) -> bool {
        ![Cue::Pointing, Cue::ForNow, Cue::Hedge, Cue::Narrative]
            .into_iter()
            .any(|cue| self.has(cue))
    }

    /// Whether it could say how things are now, as against an order, a guess or a story.
    pub fn may_tell_of_a_change(self) -> bool {
        !self.directive
            && ![Cue::Pointing, Cue::Hedge, Cue::Broken, Cue::Suggestion]
                .into_iter()
                .any(|cue| self.has(cue))
    }

    /// Whether it could hardly be a line of a pasted report.
    pub fn is_unmistakable(self) -> bool {
        let is_absolute =
            self.has(Cue::Absolute) && !self.has(Cue::Obligation) && !self.has(Cue::Narrative);
        self.has(Cue::Standing) && self.directive
            || is_absolute
            || self.has(Cue::Wish) && self.has(Cue::Universal)
    }

    pub fn kind(self) -> Kind {
        use Cue::*;
        match self {
            _ if self.has(Corrects) || self.has(Contrast) && !self.directive => Kind::Correction,
            _ if self.has(Preference) => Kind::Preference,
            _ if self.has(Absolute) || self.has(Obligation) || self.has(Prohibition) => {
                Kind::Requirement
            }
            _ if self.has(Decided) || self.has(Contrast) => Kind::Decision,
            _ if self.has(Standing) || self.has(Wish) || self.has(Habit) => Kind::Preference,
            _ => Kind::Factual,
        }
    }

    pub fn reason(self) -> &'static str {
        match self.kind() {
            Kind::Correction => "the user corrected something",
            Kind::Preference => "the user stated a preference",
            Kind::Requirement => "the user stated a rule",
            Kind::Decision => "the user stated a decision",
            _ => "the user stated a fact",
        }
    }

    /// The model's inputs: the cues, a constant, and then the embedding if there is one.
    pub fn features(self, meaning: Option<&Vector>) -> Vec<f32> {
        let cues = (0..PATTERNS.len()).map(|cue| f32::from(self.matched & 1 << cue != 0));
        let is_firm = self.is_general()
            && [Cue::Standing, Cue::Absolute, Cue::Preference, Cue::Prohibition]
                .into_iter()
                .any(|cue| self.has(cue));
        let others =
            [self.has_particulars, self.words < 4, self.is_general(), is_firm, true].map(f32::from);
        cues.chain(others).chain(meaning.into_iter().flat_map(Vector::components)).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Fitted {
    pub with_model: Vec<f32>,
    /// For when the vector lane is off.
    pub cues_only: Vec<f32>,
}

pub fn is_durable(sentence: &str, cues: Cues, model: Option<&Model>) -> Result<bool> {
    static FITTED: LazyLock<Fitted> = LazyLock::new(|| {
        serde_json::from_str(include_str!("../../data/statements.weights.json"))
            .expect("valid weights")
    });
    let meaning = model.map(|model| model.embed(sentence, Urgency::Background)).transpose()?;
    let weights = if meaning.is_some() { &FITTED.with_model } else { &FITTED.cues_only };
    let odds: f32 = weights.iter().zip(cues.features(meaning.as_ref())).map(|(w, x)| w * x).sum();
    Ok(odds >= THRESHOLD)
}
