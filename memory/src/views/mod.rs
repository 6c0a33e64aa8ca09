//! Reports computed from the store. They keep nothing of their own.

mod briefing;
mod memory_md;
mod regime;

pub use briefing::Briefing;
pub use memory_md::MEMORY_MD_BYTES;
pub use regime::Regime;
