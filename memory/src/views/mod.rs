//! Reports computed from the store. They keep nothing of their own.

mod briefing;
pub mod identity;
pub mod map;
mod memory_md;
pub mod narrative;
pub mod portrait;
mod regime;
mod stances;

pub use briefing::{Briefing, Start};
pub use memory_md::MEMORY_MD_BYTES;
pub use regime::Regime;
