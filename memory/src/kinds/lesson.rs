//! An experience with what to do next time, and its review.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::feedback::EXPLICIT;
use crate::named_enum::named_enum;
use crate::record::{Memory, Scope, Source, Status};
use crate::store::{Action, Change, Filter, Reader};

named_enum! {
    Review, "state of review" {
        UnderReview = "under_review",
        Applied = "applied",
        Dismissed = "dismissed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub review: Review,
}

impl Lesson {
    pub fn memory(
        scope: Scope,
        source: Source,
        experience: &str,
        lesson: &str,
        now: Timestamp,
    ) -> Memory {
        // The lesson first, as a long text is cut from its end.
        let lesson = lesson.trim();
        let stop = if lesson.ends_with(char::is_alphanumeric) { "." } else { "" };
        let text = format!("{lesson}{stop}\nLearned from: {}", experience.trim());
        let details = Some(Self { review: Review::UnderReview }.into());
        Memory { details, ..Memory::new(scope, Kind::Lesson, source, &text, now) }
    }
}

impl Reader<'_> {
    pub fn lessons_to_review(&self, reach: &[Scope], limit: usize) -> Result<Vec<Memory>> {
        let awaits =
            |memory: &Memory| memory.lesson().is_some_and(|one| one.review == Review::UnderReview);
        self.list_where(reach, &Filter::of_kinds(&[Kind::Lesson]).first(limit), awaits)
    }
}

impl Change<'_> {
    /// Applying a lesson is evidence for it, and dismissing one forgets it.
    pub fn review(&mut self, memory: Memory, review: Review) -> Result<Memory> {
        let id = memory.short_id();
        ensure!(memory.lesson().is_some(), "{id} is no lesson; `aelf lesson review` lists them");
        if memory.lesson().is_some_and(|lesson| lesson.review == review) {
            return Ok(memory);
        }
        let reviewed =
            Memory { details: Some(Lesson { review }.into()), status: Status::Live, ..memory };
        if review == Review::Dismissed {
            return self.forget(reviewed);
        }
        self.save(&reviewed, Action::Updated)?;
        let confidence = self.apply_feedback(reviewed.id, EXPLICIT)?.after;
        Ok(Memory { confidence, ..reviewed })
    }
}
