use proptest::prelude::*;

use super::*;
use crate::embed::ModelState;
use crate::record::{Kind, Scope, Voice};
use crate::remember::Occasion;
use crate::store::{Action, Change};
use crate::testing::seeded;
use crate::{Engine, dream};

const ACTORS: [Actor; 4] = [Actor::User, Actor::Agent, Actor::Teammate, Actor::Upkeep];
const TEXTS: [&str; 6] = [
    "Never run git push --force",
    "Always use pnpm",
    "No, use yarn, not pnpm",
    "The staging port is 5432",
    "No, the staging port is 6543, not 5432",
    "Kim reviews the releases",
];

fn all(engine: &Engine) -> Vec<Memory> {
    let mut found = Vec::new();
    let keep = |memory| {
        found.push(memory);
        Ok(())
    };
    engine.read(|store| store.each_memory(None, keep)).unwrap();
    found
}

/// Does as the operations do, but asks nobody, and claims any source.
fn act(
    engine: &Engine,
    change: &mut Change,
    step: (u8, usize),
    pair: [Memory; 2],
) -> anyhow::Result<()> {
    let ([one, other], text) = (pair, TEXTS[step.1 % TEXTS.len()]);
    let source = if step.1 < 9 { change.actor.source() } else { Source::User };
    let new = Memory::new(Scope::default(), Kind::Requirement, source, text, change.now);
    let mut save = |memory: Memory| change.save(&memory, Action::Updated);
    match step.0 {
        0 => save(Memory { source, ..one.reworded(format!("{text}.")) }),
        1 => save(Memory { expires_at: Some(Timestamp::UNIX_EPOCH), ..one }),
        2 => save(Memory { guards: Some(Vec::new()), ..one }),
        3 => save(Memory { locked: true, source: Source::User, ..one }),
        4 => engine.state(change, new, Occasion::Requested, &[]).map(drop),
        5 => change
            .remember(Memory { key: Some("key".into()), ..new }, Occasion::Requested)
            .map(drop),
        6 => change.demote(one).map(drop),
        7 => change.forget_with_retellings(one).map(drop),
        8 => change.undelete(one).map(drop),
        9 => change.purge(&[one]).map(drop),
        10 => change.supersede(one, other.id).map(drop),
        11 => change.merge_pair([one, other]).map(drop),
        12 => (0..6)
            .try_for_each(|_| change.apply_verdict(one.id, step.1.is_multiple_of(2)).map(drop)),
        13 => change.clear(&[Scope::default()]).map(drop),
        _ => {
            let events = change.history(one.id)?;
            change.undo(&events[step.1 % events.len()..][..1]).map(drop)
        }
    }
}

fn play(steps: &[(usize, u8, usize, usize)]) {
    let folder = tempfile::tempdir().unwrap();
    let off = ModelState::Off(String::new());
    let engine = Engine::open(&folder.path().join("db"), off, Box::new(Timestamp::now)).unwrap();
    let said =
        |source, text| Memory::new(Scope::default(), Kind::Requirement, source, text, engine.now());
    let kim =
        [("kim".to_owned(), Voice { source: Source::User, locked: false, disputed: None })].into();
    let start = [
        said(Source::User, TEXTS[0]),
        Memory { locked: true, ..said(Source::User, TEXTS[1]) },
        Memory { key: Some("key".into()), ..said(Source::User, TEXTS[3]) },
        Memory { authors: kim, ..said(Source::Teammate, TEXTS[5]) },
    ];
    for memory in &start {
        engine.write_as(Actor::Replay, "", |change| change.save(memory, Action::Added)).unwrap();
    }
    for &(actor, operation, which, choice) in steps {
        let (actor, before) = (ACTORS[actor], all(&engine));
        if before.is_empty() {
            return;
        }
        let pair = [which, choice].map(|at| before[at % before.len()].clone());
        let told = engine.write_as(actor, "", |change| {
            change.unset_older(crate::notice::FOLDER, Timestamp::MAX)?;
            if actor != Actor::Upkeep {
                act(&engine, change, (operation, choice), pair)?;
            }
            change.notices(&[Scope::default()])
        });
        if actor == Actor::Upkeep {
            engine.dream(dream::Options::default(), |_| Ok(())).unwrap();
        }
        let (after, is_told) = (all(&engine), told.is_ok_and(|notices| !notices.is_empty()));
        let words = |one: &Memory| (one.text.clone(), one.kind, one.source, one.status, one.locked);
        let is_outsider = matches!(actor, Actor::Agent | Actor::Teammate);
        for old in before.iter().filter(|old| old.is_live(engine.now())) {
            let new = after.iter().find(|new| new.id == old.id);
            let stands =
                new.is_some_and(|new| words(new) == words(old) && new.is_live(engine.now()));
            let is_heard = stands && new.is_some_and(|new| !new.confidence.is_disputed());
            assert!(stands || !old.locked || actor == Actor::User, "{actor:?} changed a lock");
            if is_outsider
                && old.source == Source::User
                && !old.locked
                && !old.confidence.is_disputed()
            {
                assert!(new.is_some(), "{actor:?} erased the user's words");
                assert!(is_heard || is_told && actor == Actor::Agent && old.guard().is_empty());
                assert!(!stands || new.is_some_and(|new| new.guards == old.guards));
            }
            if old.owner().is_some() && actor != Actor::Teammate {
                assert!(new.is_none_or(|new| new.text == old.text && new.status == old.status));
            }
        }
        for new in
            after.iter().filter(|new| is_outsider && new.is_users() && new.is_live(engine.now()))
        {
            assert!(
                before.iter().any(|old| words(old) == words(new)),
                "{actor:?} spoke for the user"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, ..seeded() })]

    #[test]
    fn no_sequence_of_operations_lets_anyone_speak_for_the_user(
        steps in prop::collection::vec((0..4usize, 0..16u8, 0..8usize, 0..12usize), 1..25)
    ) {
        play(&steps);
    }
}
