//! When to dream: once for each local date, at the set time or as soon after it as aelf runs.

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::Engine;

const SETTING: &str = "last-night";
/// A clock that goes back further than this was wrong before, and is believed now.
const BELIEVABLE_DAYS_BACK: i32 = 3;

/// The latest date whose dream time has come. It goes by the wall clock, so an hour that
/// daylight saving skips or repeats makes no difference.
pub fn night_of(now: Timestamp, at: Time, zone: &TimeZone) -> Date {
    let local = zone.to_datetime(now);
    if local.time() >= at { local.date() } else { local.date().yesterday().unwrap_or(Date::MIN) }
}

impl Engine {
    /// Whether `night` has yet to be dreamt. A new store's first is the one after its first day.
    pub fn is_due(&self, night: Date) -> Result<bool> {
        let Some(last) = self.read(|store| store.setting::<Date>(SETTING))? else {
            return self.mark_dreamt(night).map(|()| false);
        };
        Ok(night > last || (last - night).get_days() > BELIEVABLE_DAYS_BACK)
    }

    pub fn mark_dreamt(&self, night: Date) -> Result<()> {
        self.write("", |change| change.set(SETTING, &night))
    }
}
