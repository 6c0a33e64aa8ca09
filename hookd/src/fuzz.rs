//! Mangled transcripts and awkward texts, taken all the way into a store and out again.

use std::path::Path;
use std::sync::LazyLock;

use aelf_agents::AGENTS;
use aelf_agents::transcript::Surroundings;
use aelf_memory::capture::{Activity, ActivityKind, Call, Message, Outcome, Target};
use aelf_memory::embed::ModelState;
use aelf_memory::recall::Search;
use aelf_memory::store::Filter;
use aelf_memory::{Engine, Scope, Source};
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::config::Config;

const TRANSCRIPT: &str = include_str!("../../tests/fixtures/transcript.jsonl");
/// What the parsers look for, and characters whose length changes with their case.
const PIECES: &str = "No, ¦not ¦always ¦never use ¦Remember that ¦From now on, ¦instead of ¦ is ¦the port ¦5432¦\
    yesterday¦in May 2026¦99999999999999999999¦error: ¦Traceback (most recent call last):\n¦FAILED ¦E   ¦panicked at ¦\
    Exit code 1\n¦a/b.rs:1:2¦ && ¦ | ¦;¦cd ¦sudo ¦$(¦<<EOF\n¦2>&1¦'¦\"¦`¦```¦\\¦(¦)¦*¦^¦:¦=¦-¦. ¦?¦\n¦\r\n¦\t¦ ¦\0¦\
    \u{1b}[31m¦NEAR(¦ OR ¦password¦token=¦Bearer ¦https://u:p@h¦[redacted]¦<private>¦</private>¦<aelfrice-memory>¦\
    </aelfrice-memory>¦<task-notification>¦<system-reminder>¦İ¦ß¦ẞ¦ǅ¦K¦’¦é¦e\u{301}¦締め切り¦。¦\u{202e}¦\u{feff}¦👩‍💻";

fn awkward() -> impl Strategy<Value = String> {
    let known = select(Vec::from_iter(PIECES.split('¦'))).prop_map(String::from);
    let piece = prop_oneof![6 => known, 2 => "[a-zA-Z_]{1,9} ?", 1 => "\\PC{1,3}"];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

/// One store for all cases, each with a namespace of its own.
fn engine() -> (&'static Engine, Scope) {
    static STORE: LazyLock<(Engine, tempfile::TempDir)> = LazyLock::new(|| {
        let (folder, off) = (tempfile::tempdir().unwrap(), ModelState::Off(String::new()));
        let path = folder.path().join("memory.db");
        (Engine::open(&path, off, Box::new(Timestamp::now)).unwrap(), folder)
    });
    (&STORE.0, Scope { namespace: Some(crate::new_token().unwrap()), ..Scope::default() })
}

fn unmarked(what: ActivityKind) -> Activity {
    Activity { id: None, at: Timestamp::now(), what }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_mangled_row_is_read_or_refused(
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), 0..9usize, awkward()), 1..20)
    ) {
        let mut rows: Vec<String> =
            TRANSCRIPT.lines().filter(|row| row.contains("\"message\"")).map(String::from).collect();
        for (row, at, cut, text) in edits {
            let row = row.get_mut(&mut rows);
            let start = row.floor_char_boundary(at.index(row.len()));
            let quoted = serde_json::json!(text).to_string();
            row.replace_range(start..row.floor_char_boundary(start + cut), &quoted[1..quoted.len() - 1]);
        }
        let (mut reader, config, mut found) = (AGENTS[0].reader(Path::new(""), Default::default()), Config::default(), Vec::new());
        let now = Timestamp::now();
        let around = Surroundings { root: "/".into(), checkout: String::new(), folder: None, speaker: Source::User, changed: now, now };
        for row in &rows {
            let read = reader.read(row, 0, &mut |_| Some(around.clone()));
            found.extend(read.into_iter().flatten().map(|one| Activity { id: None, ..one }));
        }
        let (engine, scope) = engine();
        engine.observe(&scope, &scope.key(), found, config.keeping(Timestamp::now())).unwrap();
    }

    #[test]
    fn any_text_can_be_said_run_and_searched_for(
        [first, second, command, output] in prop::array::uniform4(awkward())
    ) {
        let (engine, scope) = engine();
        let said = |text: &str| ActivityKind::Message(Message::prompt(text.to_owned(), Source::User));
        let call = |command: &str| Call::new("Bash", Target::Command(command.into()));
        let activities = [
            said(&format!("Remember that {first}")),
            said(&second),
            ActivityKind::Call(call(&command), Outcome::Failed(output.clone())),
            ActivityKind::Call(call(&second), Outcome::Passed(output.clone())),
            ActivityKind::Call(call(&command), Outcome::Passed(String::new())),
            ActivityKind::Stopped { reply: output, branch: None, checkout: None },
        ];
        engine.observe(&scope, &scope.key(), activities.map(unmarked).into(), Config::default().keeping(Timestamp::now())).unwrap();
        let reach = [scope];
        engine.search(Search::new(&second, &reach, 5)).unwrap();
        engine.read(|store| {
            store.traits(&reach)?;
            store.list(&reach, &Filter { words: Some(command), tag: Some(second), ..Filter::default() })
        }).unwrap();
        if let (Some(block), _) = engine.context_for(&reach, &first, &[], "", 600).unwrap() {
            prop_assert_eq!(["<aelfrice", "</aelfrice"].map(|tag| block.matches(tag).count()), [1, 1], "{}", block);
        }
    }

    #[test]
    fn a_key_is_redacted_whatever_surrounds_it(before in awkward(), after in awkward()) {
        let key = format!("ghp_{}", "Zq7x".repeat(9));
        let redacted = aelf_memory::redact::redact(&format!("{before} {key} {after}")).into_owned();
        prop_assert!(!redacted.contains("Zq7xZq7x"), "{}", redacted);
    }
}
