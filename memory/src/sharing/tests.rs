use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::Kind;
use crate::embed::ModelState;
use crate::remember::Occasion;
use crate::store::Filter;
use crate::testing::seeded;

/// The database: each memory's latest record and its version.
#[derive(Default)]
struct Record(BTreeMap<Id, (i64, SyncRecord)>, i64);

impl Record {
    /// With `crashes`, the machine dies after the database has its records and before it notes that.
    fn exchange(&mut self, side: Side, crashes: bool) -> Result<()> {
        let from = side.position("epoch", self.1)?.version;
        let mut new: Vec<_> =
            self.0.values().filter(|(version, _)| *version > from).cloned().collect();
        new.sort_by_key(|(version, _)| *version);
        for (version, record) in new {
            side.take_in(vec![record], version)?;
        }
        let mut outgoing = side.outgoing(1000)?;
        outgoing.withhold_the_past(|id| self.0.contains_key(&id));
        for mut record in outgoing.records.clone() {
            self.1 += 1;
            record
                .events
                .splice(..0, self.0.remove(&record.id).into_iter().flat_map(|(_, old)| old.events));
            self.0.insert(record.id, (self.1, record));
        }
        if crashes { Ok(()) } else { side.sent(&outgoing, self.1) }
    }
}

fn act(change: &mut Change, action: u8, which: usize, step: usize, first: Id) -> Result<()> {
    let all = change.list(&[Scope::default()], &Filter::default())?;
    let others: Vec<_> = all.into_iter().filter(|memory| memory.id != first).collect();
    let new = |text: String| {
        Memory::new(Scope::default(), Kind::Factual, Source::User, &text, change.now)
    };
    let (keyed, same) = (
        Memory { key: Some(format!("key {which}")), ..new(format!("value {step}")) },
        new(format!("note {which}")),
    );
    match (action, others.get(which % others.len().max(1)).cloned()) {
        (0, _) => change.apply_feedback(first, 1.0).map(drop),
        (1, _) => change.remember(keyed, Occasion::Requested).map(drop),
        (2, Some(one)) => change.save(
            &Memory { at: change.now, ..one.reworded(format!("edit {step}")) },
            Action::Updated,
        ),
        (3, Some(one)) => change.forget(one).map(drop),
        (4, Some(one)) => change.link(Edge::new(one.id, Relation::Cites, first)),
        _ => change.remember(same, Occasion::Requested).map(drop),
    }
}

fn play(steps: &[(usize, u8, usize)]) -> Result<()> {
    let (folder, scope, mut record) = (tempfile::tempdir()?, Scope::default(), Record::default());
    let open = |name| {
        Engine::open(
            &folder.path().join(name),
            ModelState::Off(String::new()),
            Box::new(jiff::Timestamp::now),
        )
    };
    let engines = [open("a")?, open("b")?, open("c")?];
    let sides = engines.each_ref().map(|engine| Side {
        engine,
        scope: &scope,
        me: "me",
        since: Timestamp::MIN,
    });
    let first = Memory::new(scope.clone(), Kind::Factual, Source::User, "first", engines[0].now());
    engines[0].write("", |change| change.save(&first, Action::Added))?;
    sides.iter().try_for_each(|side| record.exchange(*side, false))?;
    for (step, &(machine, action, which)) in steps.iter().enumerate() {
        match action {
            0..6 => {
                engines[machine].write("", |change| act(change, action, which, step, first.id))?
            }
            _ => record.exchange(sides[machine], action == 6)?,
        }
    }
    sides.iter().cycle().take(9).try_for_each(|side| record.exchange(*side, false))?;
    let settled = record.1;
    sides.iter().try_for_each(|side| record.exchange(*side, false))?;
    assert_eq!(record.1, settled, "the machines go on sending");

    let state = |engine: &Engine| {
        engine.read(|store| {
            let (mut memories, mut events) = (BTreeMap::new(), Vec::new());
            store.each_memory(None, |memory| {
                events.extend(store.history(memory.id)?.iter().map(|event| event.id));
                memories.extend((memory.status == Status::Live).then_some((memory.id, memory)));
                Ok(())
            })?;
            events.sort();
            assert!(events.windows(2).all(|pair| pair[0] != pair[1]));
            let edges = store.all_edges()?.into_iter().filter(|edge| {
                memories.contains_key(&edge.from) && memories.contains_key(&edge.to)
            });
            let edges: Vec<_> = edges.map(|edge| (edge.from, edge.relation, edge.to)).collect();
            Ok((memories, edges))
        })
    };
    let (memories, edges) = state(&engines[0])?;
    assert_eq!(
        memories[&first.id].confidence.balance,
        steps.iter().filter(|(_, action, _)| *action == 0).count() as f64
    );
    for other in &engines[1..] {
        assert_eq!(state(other)?, (memories.clone(), edges.clone()));
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..seeded() })]

    #[test]
    fn three_machines_converge_and_feedback_adds_up(steps in prop::collection::vec((0..3usize, 0..9u8, 0..3usize), 0..40)) {
        play(&steps).unwrap();
    }
}
