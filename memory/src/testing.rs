//! Shared by the unit tests.

use jiff::{SignedDuration, Timestamp};
use proptest::test_runner::{Config, RngSeed};

/// 2026-06-15, noon.
pub const NOW: Timestamp = Timestamp::constant(1_781_524_800, 0);

pub fn days_later(days: u32) -> Timestamp {
    NOW + SignedDuration::from_hours(24 * i64::from(days))
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
