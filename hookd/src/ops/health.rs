//! The doctor. Each problem comes with its remedy, and the exit code tells.

use std::collections::BTreeMap;
use std::time::Duration;

use aelf_agents::wiring::Check;
use aelf_memory::embed::ModelState;
use aelf_memory::time::days_since;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::screen::{counted, local_time};
use super::{Caller, Operation, Screen};
use crate::backups::Backups;
use crate::counters::{CAPTURED, Count, MISSED};
use crate::gaps::Reason;
use crate::recovery;
use aelf_memory::views::Regime;
use jiff::Timestamp;

/// Capture takes milliseconds, unless an import holds the writer for some seconds.
const STALLED_AFTER: Duration = Duration::from_secs(5);
const OVERDUE_AFTER: Duration = Duration::from_secs(3600);
/// A whole check of this much takes some 25 ms.
const CHECKED_AT_ONCE_BYTES: u64 = 12 << 20;
const RECENT_DAYS: f64 = 1.0 / 24.0;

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
    /// Read all of a large store now; otherwise that is done in the background
    #[arg(long)]
    deep: bool,
    /// What only the client can check.
    #[arg(skip)]
    pub wiring: Vec<Check>,
}

#[derive(Serialize)]
pub struct Report {
    ok: bool,
    checks: Vec<Check>,
    counters: BTreeMap<String, Count>,
    #[serde(flatten)]
    regime: Option<Regime>,
}

impl Operation for Health {
    type Output = Report;

    fn run(&self, caller: &Caller) -> Result<Report> {
        let sidecar = caller.sidecar;
        sidecar.collect_misses();
        caller.wait_for_capture();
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
        let is_quick = caller.engine.bytes_on_disk() < CHECKED_AT_ONCE_BYTES;
        let damage = if self.deep || is_quick { sidecar.check_store()? } else { None };
        let checked_at = *sidecar.checked_at.lock();
        if checked_at.is_none_or(|at| days_since(at, caller.engine.now()) > RECENT_DAYS) {
            sidecar.check_store_soon();
        }
        checks.extend([
            store(caller, damage.as_deref(), checked_at),
            model(caller),
            capture(caller, &counters),
        ]);
        let regime =
            damage.is_none().then(|| caller.engine.regime(&caller.reach()?)).transpose()?;
        checks.extend(if damage.is_none() { upkeep(caller)? } else { Vec::new() });
        checks.extend(sidecar.sharing.state().map(|state| match state {
            Ok(at) => Check::passed("sharing", format!("in step at {}", local_time(at))),
            Err(problem) => Check::failed(
                "sharing",
                problem,
                "Work goes on here, and is sent when the database is back.",
            ),
        }));
        if sidecar.unpurged_marker().exists() {
            checks.push(Check::failed(
                "purge",
                "a backup may still hold what was purged",
                "Run `aelf gc` to see which.",
            ));
        }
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
        Ok(Report { ok: checks.iter().all(|check| check.ok), checks, counters, regime })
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

fn store(caller: &Caller, damage: Option<&str>, checked_at: Option<Timestamp>) -> Check {
    let home = &caller.sidecar.home;
    match (damage, recovery::last_account(home)) {
        (Some(damage), _) => Check::failed(
            "store",
            format!("damaged: {damage}"),
            "The next command or prompt mends it. Run `aelf health` again.",
        ),
        (None, Some(account)) => {
            let remedy = format!(
                "If nothing is missing, delete {}",
                recovery::set_aside_folder(home).display()
            );
            Check::failed("store", account, remedy)
        }
        (None, None) => Check::passed(
            "store",
            format!(
                "{}, {:.1} MB",
                checked_at.map_or("being checked".to_owned(), |at| format!(
                    "sound at {}",
                    local_time(at)
                )),
                caller.engine.bytes_on_disk() as f64 / 1e6
            ),
        ),
    }
}

fn upkeep(caller: &Caller) -> Result<Vec<Check>> {
    let (config, now) = (caller.sidecar.config.get(), caller.engine.now());
    let dream = caller.engine.read(|store| store.dream_journal())?.last;
    let backup = Backups { home: &caller.sidecar.home, config: &config }
        .list()
        .first()
        .map(|backup| backup.at);
    let check = |name: &str, last: Option<Timestamp>, every_days: f64| match last {
        // What falls due while aelf is not running is done soon after it starts.
        Some(at)
            if every_days > 0.0
                && days_since(at, now) > every_days + 2.0
                && caller.sidecar.started.elapsed() > OVERDUE_AFTER =>
        {
            Check::failed(
                name,
                format!("overdue: the last was at {}", local_time(at)),
                format!("Run `aelf {name}` to see why."),
            )
        }
        Some(at) => Check::passed(name, format!("the last was at {}", local_time(at))),
        None => Check::passed(name, "none yet"),
    };
    Ok(vec![
        check("dream", dream.map(|(at, _)| at), 1.0),
        check("backup", backup, f64::from(config.backup_interval_hours) / 24.0),
    ])
}

fn model(caller: &Caller) -> Check {
    match (
        caller.engine.model_state(aelf_memory::LOAD_TIMEOUT),
        caller.engine.read(|store| store.backlog()).unwrap_or(0),
    ) {
        (ModelState::Off(reason), _) => Check::failed(
            "model",
            format!("the vector lane is off, and recall is by keyword alone: {reason}"),
            "Run `aelf setup` to fetch it.",
        ),
        (ModelState::On(_), _) if !caller.engine.is_calibrated() => Check::passed(
            "model",
            "semantic recall is on, but aelf's weights were fitted to another model, so sentences are judged by their words alone",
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
        Reason::Excluded { folder, project } => {
            let name = project.and_then(|id| caller.sidecar.projects.get(id)).map(|one| one.name);
            let place = folder.map(|folder| folder.display().to_string()).or(name)?;
            caller.sees_other_projects().then(|| format!("{place} is excluded"))
        }
        Reason::Declined | Reason::DeclinedIn(_) => None,
    }));
    Check::passed("capture", parts.join("; "))
}
