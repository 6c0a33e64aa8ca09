//! One word of a rule.

use super::vocabulary::is_program;
use crate::pattern;
use crate::text::listed;
use crate::text::terms::stem;

pub const PREPOSITIONS: &str =
    "to on in into onto against with from at under inside via through of for by as";
/// Verbs that only say that something is run.
pub const RUNS: &str = "use using used run running runs ran call calling called execute executing \
    executed invoke invoking pass passing do doing try type make";
const FILLER: &str = "a an the any anything anywhere everything nothing ever even again please pls \
    directly direct straight manually yourself myself automatically blindly just my our your own \
    here locally there repo project repository codebase machine laptop computer box command commands \
    cli tool flag flags option file files thing things stuff something kind entirely me us you hand \
    plain bare raw anymore more ok thanks whatsoever circumstances reason new up around work \
    changes alone untouched be side suite behalf settings";

pattern!(FILE_NAME = r"^[\w*.@+-]*[\w*]\.[A-Za-z*][A-Za-z0-9]{0,11}$|^\.[A-Za-z][\w.*-]*$");

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Token {
    /// In lower case, unless it is an option or a path.
    pub text: String,
    /// It was in backticks or in quotes.
    pub is_code: bool,
}

impl Token {
    pub fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), is_code: false }
    }

    pub fn is(&self, words: &str) -> bool {
        !self.is_code && listed(words, &self.text)
    }

    pub fn is_form_of(&self, word: &str) -> bool {
        !self.is_code && self.text.get(..2) == word.get(..2) && stem(&self.text) == stem(word)
    }

    pub fn is_filler(&self) -> bool {
        self.is(FILLER) || self.is(PREPOSITIONS)
    }

    /// Whether it can only be something of a command.
    pub fn is_literal(&self) -> bool {
        let is_a_task = self.text.split_once(':').is_some_and(|(_, task)| !task.starts_with('/'));
        self.is_code
            || self.text.starts_with('-')
            || is_a_task
            || is_program(&self.text) && !self.is("make go")
    }

    pub fn is_path(&self) -> bool {
        let text = self.text.as_str();
        let is_a_pair =
            text.split('/').all(is_program) || listed("and/or ci/cd e.g i.e", &text.to_lowercase());
        !text.starts_with('-')
            && !text.contains("://")
            && !is_a_pair
            && (text.contains('/') || is_file_name(text))
    }
}

pub fn is_file_name(text: &str) -> bool {
    FILE_NAME.is_match(text)
}

pub fn spelled<'a>(tokens: impl Iterator<Item = &'a Token>) -> Vec<String> {
    tokens.map(|token| token.text.clone()).collect()
}
