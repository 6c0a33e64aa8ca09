//! The user takes a rule or a reminder back, by naming its subject.

use anyhow::Result;

use super::Capture;
use super::statements::{Judged, Verdict};
use crate::pattern;
use crate::record::{Kind, Memory, Source, Status, short_id};
use crate::store::{Action, Filter};
use crate::text::head;
use crate::text::terms::{is_minor, term_set};

const CONSIDERED: usize = 500;

pattern!(
    TAKES_BACK = r"(?i)^(?:(?:ok(?:ay)?|actually|also|and|so|please|you can),? )*",
    r"(?:(?:forget|disregard|scratch) (?:what|everything) I (?:said|told you)(?: earlier| before)? (?:about|on) (?P<said>[^,;:.!?]+)",
    r"|(?:forget|disregard|scratch|scrap|cancel)(?: about)? (?:the|my|our|that) ",
    r"(?:(?:rule|preference|reminder) (?:about|on|to|that) (?P<after>[^,;:.!?]+)|(?P<before>[^,;:.!?]+?) (?:rule|preference|reminder)(?:$|[,;:.!])))",
);
pattern!(
    DONE = r"(?i)\b(?:that|the|my|this) (?:[^ ]+ ){0,3}reminder(?: (?:about|to) [^,;]+)? is (?:done|handled|obsolete|no longer needed)\b"
);

pub(super) fn is_one(sentence: &str) -> bool {
    !sentence.ends_with('?') && (TAKES_BACK.is_match(sentence) || DONE.is_match(sentence))
}

impl Capture<'_, '_> {
    /// Retires a statement only if no other could be meant.
    pub(super) fn on_withdrawals(&mut self, judged: &[Judged]) -> Result<()> {
        for Judged { text: sentence, .. } in
            judged.iter().filter(|one| one.verdict == Verdict::Withdrawal)
        {
            if let Ok([meant]) = <[Memory; 1]>::try_from(self.meant_by(sentence)?) {
                self.change.cause = "the user took it back".to_owned();
                let notice = format!(
                    "aelf has dropped the {} {}. `aelf undo {}` brings it back.",
                    if meant.kind == Kind::Pending { "reminder" } else { "memory" },
                    meant.short_id(),
                    short_id(self.change.id),
                );
                self.change.notify(&notice, Some(meant.scope.clone()))?;
                // Not forgotten, whose tombstone would also swallow a later transcript's restatement.
                self.change.save(&meant.retired(Status::Expired), Action::Expired)?;
            }
        }
        Ok(())
    }

    fn meant_by(&self, sentence: &str) -> Result<Vec<Memory>> {
        let named =
            TAKES_BACK.captures(sentence).and_then(|found| found.iter().skip(1).flatten().next());
        let mut subject = term_set(named.map_or(sentence, |named| named.as_str()));
        if subject.iter().any(|&term| !is_minor(term)) {
            subject.retain(|&term| !is_minor(term));
        }
        let is_meant = |memory: &Memory| {
            let shared = term_set(head(&memory.text, 1000)).intersection(&subject).count();
            let matches = match named {
                Some(_) => shared > 0 && shared == subject.len(),
                None => memory.kind == Kind::Pending && shared >= 2,
            };
            matches && memory.at <= self.at && !memory.locked
        };
        let kinds: Vec<Kind> =
            Kind::ALL.iter().copied().filter(|kind| kind.can_be_withdrawn()).collect();
        let own =
            Filter { source: Some(Source::User), ..Filter::of_kinds(&kinds).first(CONSIDERED) };
        let mut meant = self.change.list(&self.scope.reach(), &own)?;
        meant.retain(is_meant);
        Ok(meant)
    }
}
