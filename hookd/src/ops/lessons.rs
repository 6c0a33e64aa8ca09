//! Lessons and their review.

use aelf_memory::Memory;
use aelf_memory::kinds::lesson::{self, Review};
use aelf_memory::remember::Remembered;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Caller, Operation, Screen, operations, words};

operations! {
    /// Keep what an experience taught, and review it
    LessonOps {
        Add(AddLesson),
        Review(ReviewLessons),
        Apply(Apply),
        Dismiss(Dismiss),
    }
}

/// Store an experience with its lesson, for review
#[derive(clap::Args, Serialize, Deserialize)]
pub struct AddLesson {
    /// What happened
    #[arg(value_parser = words, allow_hyphen_values = true)]
    experience: String,
    /// What to do next time
    #[arg(value_parser = words, allow_hyphen_values = true)]
    lesson: String,
    /// Tags, separated by commas
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
}

impl Operation for AddLesson {
    type Output = Remembered;

    fn run(&self, caller: &Caller) -> Result<Remembered> {
        let (scope, now) = (caller.scope_to_write()?, caller.engine.now());
        let mut memory =
            lesson::Lesson::memory(scope, caller.source(), &self.experience, &self.lesson, now);
        memory.add_tags(&self.tags);
        caller.state(Memory { conversation: caller.conversation.clone(), ..memory })
    }

    fn show(&self, stated: &Remembered, screen: &mut Screen) {
        screen.remembered(stated);
    }
}

/// List the lessons that await review
#[derive(clap::Args, Serialize, Deserialize)]
pub struct ReviewLessons {
    /// At most this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
}

impl Operation for ReviewLessons {
    type Output = Vec<Memory>;

    fn run(&self, caller: &Caller) -> Result<Vec<Memory>> {
        caller.read(|store, reach| store.lessons_to_review(reach, self.limit))
    }

    fn show(&self, lessons: &Vec<Memory>, screen: &mut Screen) {
        screen.memories(lessons, true, "No lesson awaits review.");
    }
}

/// Mark a lesson as applied, which counts for it
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Apply {
    /// Its id
    id: String,
}

impl Operation for Apply {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.change(&self.id, "applied", |change, lesson| change.review(lesson, Review::Applied))
    }

    fn show(&self, lesson: &Memory, screen: &mut Screen) {
        screen.memory(lesson, false);
    }
}

/// Dismiss a lesson, which forgets it; applying it brings it back
#[derive(clap::Args, Serialize, Deserialize)]
pub struct Dismiss {
    /// Its id
    id: String,
}

impl Operation for Dismiss {
    type Output = Memory;

    fn run(&self, caller: &Caller) -> Result<Memory> {
        caller.change(&self.id, "dismissed", |change, lesson| {
            change.review(lesson, Review::Dismissed)
        })
    }

    fn show(&self, lesson: &Memory, screen: &mut Screen) {
        screen.memory(lesson, false);
    }
}
