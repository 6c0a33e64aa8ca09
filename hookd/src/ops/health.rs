//! The doctor. Each problem comes with its remedy, and the exit code tells.

use std::collections::BTreeMap;
use std::time::Duration;

use aelf_memory::embed::ModelState;
use aelf_memory::time::days_since;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen};
use crate::counters::{CAPTURED, Count, MISSED};
use crate::gaps::Reason;

/// Capture takes milliseconds, unless an import holds the writer for some seconds.
const STALLED_AFTER: Duration = Duration::from_secs(5);
const RECENT_DAYS: f64 = 1.0 / 24.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Check {
    pub fn passed(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), ok: true, detail: detail.into(), remedy: None }
    }

    pub fn failed(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { ok: false, remedy: Some(remedy.into()), ..Self::passed(name, detail) }
    }
}

impl Screen {
    fn checks(&mut self, checks: &[Check]) {
        for Check { name, ok, detail, remedy } in checks {
            self.verdict(*ok, name, detail);
            remedy.iter().for_each(|remedy| self.line(format!("{:18}{remedy}", "")));
        }
    }
}

/// Checks as `aelf health` prints them.
pub fn show_checks(checks: &[Check]) -> String {
    let mut screen = Screen::default();
    screen.checks(checks);
    screen.finish()
}

/// Check that everything works, and say how to mend what does not
///
/// Exits with 1 if something is wrong.
#[derive(clap::Args, Default, Serialize, Deserialize)]
pub struct Health {
    /// What only the client can check.
    #[arg(skip)]
    pub wiring: Vec<Check>,
}

#[derive(Serialize)]
pub struct Report {
    ok: bool,
    checks: Vec<Check>,
    counters: BTreeMap<String, Count>,
}

impl Operation for Health {
    type Output = Report;

    fn run(&self, caller: &Caller) -> Result<Report> {
        let sidecar = caller.sidecar;
        sidecar.collect_misses();
        caller.settle();
        let counters = sidecar.counters.all();
        let mut checks = self.wiring.clone();
        checks.push(Check::passed(
            "sidecar",
            format!("aelf {}, pid {}", env!("CARGO_PKG_VERSION"), std::process::id()),
        ));
        checks.push(match sidecar.config.problem() {
            Some(problem) => {
                Check::failed("config", problem, "Mend the file, or delete it to get the defaults.")
            }
            None => Check::passed("config", sidecar.home.config().display().to_string()),
        });
        checks.extend([model(caller), capture(caller, &counters)]);
        checks.push(Check::passed(
            "hooks",
            match counters.get(MISSED) {
                Some(missed) => format!(
                    "{} unanswered in time, the last at {}",
                    missed.total,
                    local_time(missed.last)
                ),
                None => "none has missed its budget".to_owned(),
            },
        ));
        if let Some((at, message)) = sidecar
            .last_failure
            .lock()
            .clone()
            .filter(|(at, _)| days_since(*at, caller.engine.now()) < RECENT_DAYS)
        {
            let remedy = format!(
                "{} has more. Once the cause is gone: aelf daemon stop",
                sidecar.home.log().display()
            );
            checks.push(Check::failed("jobs", format!("at {}, {message}", local_time(at)), remedy));
        }
        Ok(Report { ok: checks.iter().all(|check| check.ok), checks, counters })
    }

    fn is_well(report: &Report) -> bool {
        report.ok
    }

    fn show(&self, report: &Report, screen: &mut Screen) {
        screen.checks(&report.checks);
        for (what, count) in
            report.counters.iter().filter(|(what, _)| ![CAPTURED, MISSED].contains(&what.as_str()))
        {
            screen.aside(format!(
                "{:18}{what}: {}, the last at {}",
                "",
                count.total,
                local_time(count.last)
            ));
        }
    }
}

fn model(caller: &Caller) -> Check {
    match (
        caller.engine.model_state(aelf_memory::PATIENT),
        caller.engine.read(|store| store.backlog()).unwrap_or(0),
    ) {
        (ModelState::Off(reason), _) => Check::failed(
            "model",
            format!("the vector lane is off, and recall is by keyword alone: {reason}"),
            "Run `aelf setup` to fetch it.",
        ),
        (_, 0) => Check::passed("model", "semantic recall is on"),
        (_, backlog) => Check::passed(
            "model",
            format!(
                "semantic recall is on; {} still to embed",
                counted(backlog as usize, "memory")
            ),
        ),
    }
}

fn capture(caller: &Caller, counters: &BTreeMap<String, Count>) -> Check {
    let (waiting, oldest) = caller.sidecar.capture.backlog();
    if oldest > STALLED_AFTER {
        let detail = format!(
            "stalled: {} waiting, the oldest for {} s",
            counted(waiting, "event"),
            oldest.as_secs()
        );
        return Check::failed(
            "capture",
            detail,
            "Close other programs that have the store open, then: aelf daemon stop",
        );
    }
    let mut parts = vec![match counters.get(CAPTURED) {
        Some(handled) => format!(
            "{} handled, the last at {}",
            counted(handled.total as usize, "event"),
            local_time(handled.last)
        ),
        None => "no event has come yet".to_owned(),
    }];
    parts.extend(caller.sidecar.gaps.open().into_iter().filter_map(|reason| match reason {
        Reason::Paused => Some("PAUSED until `aelf resume`".to_owned()),
        Reason::Excluded { folder, .. } => {
            caller.is_user().then(|| format!("{} is excluded", folder.display()))
        }
        Reason::Declined => None,
    }));
    Check::passed("capture", parts.join("; "))
}
