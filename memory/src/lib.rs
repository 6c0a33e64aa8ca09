//! The aelf engine: one store, one recall, one confidence and one capture.
//!
//! It knows no socket and no agent's format, and starts no work of its own apart from
//! loading an index. Programs start at [`Memories`]; [`Engine`] is the sidecar's.

pub mod capture;
pub mod confidence;
pub mod cues;
pub mod dream;
pub mod embed;
mod engine;
pub mod feedback;
pub mod findings;
mod fitted;
pub mod forget;
pub mod guards;
pub mod guidance;
pub mod kinds;
mod library;
mod linking;
mod named_enum;
pub mod notice;
pub mod pitfalls;
pub mod policy;
pub mod purge;
pub mod recall;
pub mod record;
pub mod redact;
pub mod remember;
pub mod seeds;
pub mod sharing;
mod shell;
pub mod store;
pub mod text;
pub mod time;
pub mod transfer;
pub mod views;

use std::time::Duration;

pub use engine::{Clock, Engine};
pub use library::Memories;
pub use record::{Anchor, Details, Edge, Id, Kind, Memory, Relation, Scope, Source, Status};

/// How long a caller with no deadline waits for the model or an index to load.
pub const LOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// Compiles the patterns that answering a hook needs, so that the first answer does not have to.
pub fn compile_patterns() {
    let sample = "No, the token=a1b2c3d4 is in 'May', not <aelfrice-memory>";
    text::claim::Claim::of(&redact::redact(sample));
    redact::compile_patterns();
    fitted::Fitted::built_in();
    capture::own_words::own_words(sample);
    time::Period::named_in(sample, jiff::Timestamp::UNIX_EPOCH);
    let call = capture::Call::new("", capture::Target::Command("a | b".into()));
    pitfalls::Failure::read(&call, sample);
    guards::compile_patterns();
}

#[cfg(test)]
mod testing;
