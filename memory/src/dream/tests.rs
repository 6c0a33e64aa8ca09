//! What takes a year, or hundreds of stores, and so is tested without the executables.

use std::sync::Arc;

use jiff::civil::time;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use proptest::prelude::*;
use tempfile::TempDir;

use super::schedule::night_of;
use super::*;
use crate::embed::ModelState;
use crate::record::{Edge, Kind, Relation, Source};
use crate::remember::Occasion;
use crate::testing::{NOW, days_later, seeded};

struct Bench {
    folder: TempDir,
    clock: Arc<Mutex<Timestamp>>,
}

impl Bench {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), clock: Arc::new(Mutex::new(NOW)) }
    }

    fn open(&self) -> Engine {
        let clock = self.clock.clone();
        Engine::open(
            &self.folder.path().join("memory.db"),
            ModelState::Off(String::new()),
            Box::new(move || *clock.lock()),
        )
        .unwrap()
    }
}

fn store(engine: &Engine, kind: Kind, source: Source, text: &str) -> Memory {
    let memory = Memory::new(Scope::default(), kind, source, text, engine.now());
    engine.write("test", |change| change.remember(memory, Occasion::Requested)).unwrap().0
}

fn dream(engine: &Engine, all: bool) -> Report {
    engine.dream(Options { all, ..Options::default() }, |_| Ok(())).unwrap()
}

fn contents(engine: &Engine) -> (Vec<Memory>, Vec<Edge>) {
    let mut memories = Vec::new();
    engine
        .read(|store| {
            store.each_memory(None, |memory| {
                memories.push(memory);
                Ok(())
            })
        })
        .unwrap();
    (memories, engine.read(|store| store.all_edges()).unwrap())
}

#[test]
fn a_year_of_restarts_sleeps_and_clock_changes_has_one_dream_for_each_night_awake() {
    let (bench, zone) = (Bench::new(), TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
    // This time does not exist in March, and comes twice in October.
    let at = time(2, 30, 0, 0);
    let (mut engine, mut dreamt, mut nights_awake, mut sizes) =
        (bench.open(), Vec::new(), Vec::new(), Vec::new());
    for tick in 0..365 * 48 {
        let (day, asleep) =
            (tick / 48, tick / 48 % 30 >= 27 || tick / 48 % 7 == 3 && tick % 48 < 40);
        // For one evening in forty, the clock is a day behind.
        let error = if day % 40 == 9 && tick % 48 < 12 { -24 * 60 } else { 0 };
        *bench.clock.lock() = NOW + SignedDuration::from_mins(30 * tick + error);
        if asleep {
            continue;
        }
        if tick % 500 == 0 {
            engine = bench.open();
        }
        let night = night_of(engine.now(), at, &zone);
        nights_awake.extend(nights_awake.last().is_none_or(|last| *last < night).then_some(night));
        if !engine.is_due(night).unwrap() {
            continue;
        }
        // Each day brings notes, and those of the day before are forgotten.
        let yesterdays =
            engine.read(|store| store.list(&[Scope::default()], &Default::default())).unwrap();
        engine
            .write("test", |change| {
                yesterdays.into_iter().try_for_each(|note| change.forget(note).map(drop))
            })
            .unwrap();
        (0..3).for_each(|n| {
            _ = store(
                &engine,
                Kind::Learning,
                Source::Agent,
                &format!("{} {day} {n}", "note ".repeat(400)),
            )
        });
        dream(&engine, false);
        engine.collect_garbage(GC_DAYS, &[]).unwrap();
        engine.mark_dreamt(night).unwrap();
        dreamt.push(night);
        if day % 30 == 20 {
            drop(engine);
            sizes.push(bench.folder.path().join("memory.db").metadata().unwrap().len());
            engine = bench.open();
        }
    }
    assert!(dreamt.len() > 300);
    assert_eq!(dreamt, nights_awake[1..]);
    let (at_gc_horizon, at_end) = (sizes[6], sizes[11]);
    assert!(sizes[0] < at_gc_horizon / 2 && at_end < at_gc_horizon * 11 / 10, "{sizes:?}");
}

#[test]
fn age_makes_stale_and_lowers_priority_but_spares_the_user_and_what_is_hot() {
    let engine = Bench::new().open();
    let new = |kind, source| Memory::new(Scope::default(), kind, source, "text", engine.now());
    let state = |memory: &Memory, days| {
        (memory.is_stale(days_later(days)), memory.priority_at(days_later(days)))
    };
    let (pending, general) =
        (new(Kind::Pending, Source::Agent), new(Kind::Learning, Source::Agent));
    assert_eq!([state(&pending, 29), state(&pending, 30)], [(false, 5), (true, 5)]);
    assert_eq!([59, 60, 90].map(|days| state(&general, days)), [(false, 5), (false, 4), (true, 4)]);
    let hot = Memory { confidence: general.confidence.updated(5.0), ..general };
    assert_eq!([state(&hot, 999), state(&new(Kind::Pending, Source::User), 999)], [(false, 5); 2]);
}

#[test]
fn a_dream_that_is_stopped_goes_on_as_the_same_change() {
    let bench = Bench::new();
    let engine = bench.open();
    let lines: String =
        (0..1500).map(|n| format!("{{\"text\": \"Job {n} ran yesterday\"}}\n")).collect();
    engine.import(&lines, &Scope::default(), crate::policy::Actor::User, None).unwrap();
    assert!(engine.dream(Options::default(), |_| anyhow::bail!("killed")).is_err());

    let report = dream(&bench.open(), false);
    assert_eq!(report.counts["tied to dates"], 500);
    assert_eq!(
        engine.read(|store| store.events_of_change(&report.change.to_string())).unwrap().len(),
        1500
    );
}

fn statement() -> impl Strategy<Value = (Kind, Source, String, i8, bool)> {
    let text = "(The |A |No, the )?(cache|queue) (is|was) (ready|full|5|7)( yesterday|, not 5)?";
    let kinds = prop::sample::select(vec![Kind::Factual, Kind::Correction, Kind::Preference]);
    (kinds, prop::sample::select(vec![Source::User, Source::Agent]), text, -4..5_i8, any::<bool>())
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 40, ..seeded() })]

    #[test]
    fn a_second_dream_changes_nothing_and_undo_restores_every_memory_and_edge(
        statements in prop::collection::vec(statement(), 2..16)
    ) {
        let bench = Bench::new();
        let (engine, mut previous) = (bench.open(), None);
        for (kind, source, text, feedback, is_linked) in statements {
            *bench.clock.lock() += SignedDuration::from_secs(1);
            let memory = store(&engine, kind, source, &text);
            engine.write("test", |change| {
                if feedback != 0 {
                    change.apply_feedback(memory.id, feedback.into())?;
                }
                let other = previous.replace(memory.id).filter(|other| is_linked && *other != memory.id);
                other.map_or(Ok(()), |other| change.link(Edge::new(memory.id, Relation::Supports, other)))
            }).unwrap();
        }
        let before = contents(&engine);
        let change = dream(&engine, false).change.to_string();
        let after = contents(&engine);

        dream(&engine, true);
        prop_assert_eq!(&contents(&engine), &after);

        engine.write("test", |undoing| undoing.undo(&undoing.events_of_change(&change)?)).unwrap();
        prop_assert_eq!(contents(&engine), before);
    }
}
