//! The one recall: keyword, vector and graph lanes, fused ([`rank`]), gated ([`gate`]) and
//! fitted to a budget ([`block`]). A search is the same ranking without the gate.

mod block;
mod earlier_work;
mod excerpt;
mod gate;
mod graph;
mod index;
mod index_cache;
mod log;
mod outdated;
mod passage_rank;
mod prompt;
mod query;
mod rank;
mod scorer;
mod signals;
mod trends;
mod tuning;
mod turn_index;

pub(crate) use block::NOTE_BYTES;
pub use block::{Block, Seen, enclosed, quoted, strip_blocks, tokens_in};
pub use earlier_work::EarlierWork;
pub use gate::RecallOutcome;
pub(crate) use index_cache::{IndexCache, ScopeIndex};
pub use log::{Logged, Quality, RecallLog, Via};
pub use prompt::Prompt;
pub use rank::{Hit, Lanes, Ranking, Search};
pub use signals::{Signals, Weights};
pub use trends::Day;
pub use tuning::Tuning;
