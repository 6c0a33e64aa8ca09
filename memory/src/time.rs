//! Times as people write and read them.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use regex::Regex;

const SECONDS_PER_DAY: f64 = 86_400.0;
const MONTHS: &str =
    "January|February|March|April|May|June|July|August|September|October|November|December";

/// Days from `then` to `now`. Clocks get set back, so the future counts as "just now".
pub fn days_since(then: Timestamp, now: Timestamp) -> f64 {
    (now.duration_since(then).as_secs_f64() / SECONDS_PER_DAY).max(0.0)
}

pub fn days_before(now: Timestamp, days: u32) -> Timestamp {
    let span = jiff::SignedDuration::from_hours(24 * i64::from(days));
    now.checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// An age in few characters: `today`, `3d`, `5mo`, `2y`.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    match days_since(then, now) as u32 {
        0 => "today".to_owned(),
        days @ 1..60 => format!("{days}d"),
        days @ 60..730 => format!("{}mo", days / 30),
        days => format!("{}y", days / 365),
    }
}

pub fn local_date(at: Timestamp) -> Date {
    at.to_zoned_datetime(TimeZone::system()).date()
}

/// When that day begins here.
pub fn start_of(day: Date) -> Timestamp {
    TimeZone::system().to_timestamp(day.into()).unwrap_or(Timestamp::MAX)
}

/// Reads ISO 8601, RFC 2822, `2027/01/31`, `31.01.2027`, `31 Jan 2027` and `January 31, 2027`.
/// A time without a zone is UTC.
pub fn parse_time(text: &str) -> Result<Timestamp> {
    const DATES: [&str; 9] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%d-%b-%Y",
    ];
    const TIMES: [&str; 4] = ["", " %H:%M", " %H:%M:%S", " %I:%M %p"];
    let text = text.trim().trim_end_matches(" UTC");
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok(time);
    }
    if let Ok(time) = jiff::fmt::rfc2822::parse(text) {
        return Ok(time.timestamp());
    }
    let spelled = |dates: &[&str]| {
        let mut formats = dates.iter().flat_map(|date| TIMES.map(|time| format!("{date}{time}")));
        formats.find_map(|format| DateTime::strptime(format, text).ok().filter(|t| t.year() > 999))
    };
    let civil = match text.parse::<DateTime>().ok().or_else(|| spelled(&DATES)) {
        Some(civil) => civil,
        None => match (spelled(&["%m/%d/%Y"]), spelled(&["%d/%m/%Y"])) {
            (Some(month_first), Some(day_first)) if month_first != day_first => {
                let (a, b) = (month_first.date(), day_first.date());
                bail!("{text:?} could be {a} or {b}; write the one that you mean")
            }
            (month_first, day_first) => month_first.or(day_first).with_context(|| {
                format!("{text:?} is not a date; write it as 2027-01-31 or 2027-01-31T14:30:00Z")
            })?,
        },
    };
    Ok(TimeZone::UTC.to_timestamp(civil)?)
}

/// A date, or a span from now such as `30d` or `2 weeks`.
pub fn parse_deadline(text: &str, now: Timestamp) -> Result<Timestamp> {
    match text.parse::<Span>() {
        Ok(span) => Ok(now.to_zoned_datetime(TimeZone::system()).checked_add(span)?.timestamp()),
        Err(_) => parse_time(text),
    }
}

/// As [`parse_deadline`], for a day. A bare date is that day wherever one is.
pub fn parse_day(text: &str, now: Timestamp) -> Result<Date> {
    let at = parse_deadline(text, now)?;
    let is_bare = !text.contains(':') && text.parse::<Span>().is_err();
    Ok(if is_bare { TimeZone::UTC.to_datetime(at).date() } else { local_date(at) })
}

/// As [`parse_day`], with a span counted backwards.
pub fn parse_past_day(text: &str, now: Timestamp) -> Result<Date> {
    match text.trim().to_lowercase().as_str() {
        "today" => Ok(local_date(now)),
        "yesterday" => Ok(local_date(now).yesterday()?),
        text => match text.parse::<Span>() {
            Ok(span) => {
                Ok(now.to_zoned_datetime(TimeZone::system()).checked_sub(span.abs())?.date())
            }
            Err(_) => parse_day(&text.to_uppercase(), now),
        },
    }
}

/// A moment, or for a bare date the end of that day here.
pub fn parse_moment(text: &str, now: Timestamp) -> Result<Timestamp> {
    if text.contains(':') {
        return parse_time(text);
    }
    Ok(TimeZone::system().to_timestamp(parse_day(text, now)?.at(23, 59, 59, 999_999_999))?)
}

/// The days that a prompt asks about: "yesterday", "last week", "in May 2026".
#[derive(Clone, Debug, PartialEq)]
pub enum Period {
    Days(Range<Date>),
    /// That month of any year.
    Month(i8),
}

impl Period {
    pub fn named_in(prompt: &str, now: Timestamp) -> Option<Self> {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            let month = format!(r"\s({MONTHS})(?-u:\b)(?:[ ,0-9a-z]{{0,7}}?(20[0-9]{{2}}))?");
            let recent = r"(?i-u:\b(yesterday|last week|last month)\b)";
            Regex::new(&format!("{month}|{recent}")).expect("a valid pattern")
        });
        let found = NAMED.captures(prompt)?;
        if let Some(recent) = found.get(3) {
            let today = local_date(now);
            let back = match recent.as_str().to_ascii_lowercase().as_str() {
                "yesterday" => 1,
                "last week" => 14,
                _ => 62,
            };
            return Some(Self::Days(today.saturating_sub(back.days())..today));
        }
        let month = MONTHS.split('|').position(|name| name == &found[1])? as i8 + 1;
        let Some(year) = found.get(2) else { return Some(Self::Month(month)) };
        let first = Date::new(year.as_str().parse().ok()?, month, 1).ok()?;
        Some(Self::Days(first..first.saturating_add(1.month())))
    }

    /// Its latest occurrence that has begun by `now`.
    pub fn range_up_to(&self, now: Timestamp) -> Range<Timestamp> {
        let days = match self {
            Self::Days(days) => days.clone(),
            Self::Month(month) => {
                let today = local_date(now);
                let first = today
                    .first_of_month()
                    .saturating_sub((today.month() - month).rem_euclid(12).months());
                first..first.saturating_add(1.month())
            }
        };
        start_of(days.start)..start_of(days.end)
    }

    pub fn contains(&self, at: Timestamp) -> bool {
        match self {
            Self::Days(days) => days.contains(&local_date(at)),
            Self::Month(month) => local_date(at).month() == *month,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_of_a_date_agree() {
        let expected: Timestamp = "2026-03-25T00:00:00Z".parse().unwrap();
        let spellings = "2026-03-25|2026-03-25 00:00:00|2026-03-25T01:00:00+01:00|2026/03/25|\
            25.03.2026|25 Mar 2026|March 25, 2026|3/25/2026|25/03/2026|2026-3-25|\
            Wed, 25 Mar 2026 00:00:00 GMT|2026-03-25t00:00:00z|2026-03-25 00:00:00 UTC";
        for text in spellings.split('|') {
            assert_eq!(parse_time(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn ambiguous_and_impossible_dates_are_refused() {
        let error = parse_time("01/02/2026").unwrap_err().to_string();
        assert!(error.contains("2026-01-02 or 2026-02-01"), "{error}");
        assert!(parse_time("2026-02-30").is_err());
        assert!(parse_time("25/03/26").is_err());
    }

    #[test]
    fn a_prompt_can_name_a_period() {
        let now = parse_time("2026-06-15 12:00").unwrap();
        let holds = |prompt, day| {
            Period::named_in(prompt, now).map(|period| period.contains(parse_time(day).unwrap()))
        };
        assert_eq!(holds("what broke in May 2025?", "2025-05-10 12:00"), Some(true));
        assert_eq!(holds("what broke in May 2025?", "2026-05-10 12:00"), Some(false));
        assert_eq!(holds("what did we do last week", "2026-06-09 12:00"), Some(true));
        assert_eq!(holds("May I ask something", "2026-05-10 12:00"), None);
    }
}
