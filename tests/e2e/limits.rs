//! Each stated limit, just under and just over.

use serde_json::json;

use crate::support::*;

#[test]
fn what_is_at_a_limit_is_taken_and_what_is_over_it_is_refused() {
    let world = World::without_model();
    let prediction = id_of(&world.json(&["predict", "Rain"]));
    for (command, limit) in [
        (&["add", "factual"][..], 100_000),
        (&["add", "factual", "x", "--interpretation"], 100_000),
        (&["graph", "add", "tool"], 200),
        (&["graph", "rel", "A", "uses", "B"], 2000),
        (&["list", "--namespace"], 200),
        (&["resolve", &prediction, "--confirmed"], 2000),
    ] {
        assert_text(
            &world.fails(&[command, &[&"é".repeat(limit / 2 + 1)]].concat()),
            &[&limit.to_string()],
            &[],
        );
        world.ok(&[command, &[&"é".repeat(limit / 2)]].concat());
    }
    for (command, limit) in [
        (&["search", "x", "--limit"][..], 1000),
        (&["graph", "spread", "A", "--depth"], 10),
        (&["graph", "spread", "A", "--limit"], 2000),
        (&["narrative", "--limit"], 2000),
    ] {
        world.fails(&[command, &[&(limit + 1).to_string()]].concat());
        world.ok(&[command, &[&limit.to_string()]].concat());
    }
    let (mut mcp, run) =
        (world.mcp(&["--tools", "runs"]), id_of(&world.json(&["run", "start", "Count"])));
    (0..200).for_each(|_| _ = mcp.text("run_step", json!({"id": run, "description": "one more"})));
    assert_text(
        &mcp.fails("run_step", json!({"id": run, "description": "too many"})),
        &["200 steps"],
        &[],
    );
}

#[test]
fn messages_and_files_are_taken_up_to_their_size() {
    let world = World::without_model();
    let padded = |text: &str, size: usize| text.to_owned() + &" ".repeat(size - text.len());
    let (mut mcp, list) = (world.mcp(&[]), format!("{}api/list", world.ok(&["ui"]).trim()));
    let (skill, notes) =
        (world.path("CLAUDE_CONFIG_DIR").join("skills/big/SKILL.md"), world.root.join("notes.md"));
    world.add("factual", "Refunds take five days.");
    for (over, is_taken) in [(1, false), (0, true)] {
        mcp.send(&padded(r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#, (4 << 20) - 1 + over));
        assert_eq!(mcp.receive()["result"].is_object(), is_taken);
        assert_eq!(
            http("POST", &list, &[], &padded("{}", (1 << 20) + over)).contains("200 OK"),
            is_taken
        );
        write(&skill, padded("A big skill", (1 << 20) + over));
        assert_eq!(world.json(&["skill", "index"])["skills"], u8::from(is_taken));
        write(&notes, padded("A long note", (16 << 20) + over));
        assert_eq!(world.run(&["import", "../notes.md"]).status.success(), is_taken);
        let prompt = world
            .chat()
            .payload("UserPromptSubmit", json!({"prompt": "How long do refunds take?"}));
        let prompt = padded(std::str::from_utf8(&prompt).unwrap(), (32 << 20) + over);
        assert_eq!(world.pipe("aelf-hook", &[], prompt.as_bytes()).stdout.is_empty(), !is_taken);
    }
}

#[test]
fn a_scanned_file_and_an_import_are_taken_up_to_their_size() {
    let world = World::without_model();
    let line = "Refunds are paid back to the original card within five days.\n\n";
    for (over, is_taken) in [(1, false), (0, true)] {
        let size = (1 << 20) + over;
        write(&world.cwd.join("notes.md"), line.to_owned() + &"\n".repeat(size - line.len()));
        world.ok(&["onboard"]);
        assert_eq!(world.ok(&["list", "--kind", "finding"]).contains("Refunds"), is_taken);

        let zeros = std::fs::File::create(world.root.join("big.jsonl")).unwrap();
        zeros.set_len((512 << 20) + over as u64).unwrap();
        // Under the limit it is read, and refused for what it holds.
        std::os::unix::fs::FileExt::write_at(&zeros, &[0xff], 5).unwrap();
        assert_eq!(world.fails(&["import", "../big.jsonl"]).contains("512 MiB"), !is_taken);
    }
}

#[test]
fn a_project_is_scanned_up_to_a_hundred_thousand_files() {
    let world = World::without_model();
    for folder in (0..100).map(|n| world.cwd.join(format!("images{n}"))) {
        write(&folder.join("0.png"), "");
        for n in 1..1000 {
            std::fs::hard_link(folder.join("0.png"), folder.join(format!("{n}.png"))).unwrap();
        }
    }
    world.ok(&["onboard"]);
    write(&world.cwd.join("one-more.png"), "");
    assert_text(&world.fails(&["onboard"]), &["over 100000 files"], &[]);
}
