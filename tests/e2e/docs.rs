//! The docs say what the product does.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::*;

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

#[test]
fn the_reference_pages_are_current() {
    let world = World::without_model();
    assert!(
        page("docs/reference.md") == world.ok(&["reference"]),
        "run: cargo run -- reference > docs/reference.md"
    );
    assert!(
        page("docs/mcp-reference.md") == world.ok(&["reference", "--mcp"]),
        "run: cargo run -- reference --mcp > docs/mcp-reference.md"
    );
    assert!(page("docs/configuration.md").contains(aelf_hookd::config::DEFAULTS));
}

#[test]
fn each_tool_of_the_earlier_systems_maps_to_an_operation_with_those_parameters() {
    let (world, text) = (World::without_model(), page("docs/migrating.md"));
    let tools = world.mcp(&["--tools", "all"]).tools();
    for (system, count) in [("aelfrice", 8), ("ai-memory", 55), ("aigpt", 12)] {
        let table = text
            .split_once(&format!("| {system}'s tool |"))
            .unwrap()
            .1
            .lines()
            .skip(2)
            .take_while(|row| row.starts_with('|'));
        let mut mapped = BTreeSet::new();
        for row in table {
            let cells: Vec<&str> = row.split('|').collect();
            mapped.extend(cells[1].split('`').skip(1).step_by(2));
            let words: Vec<&str> = cells[2]
                .split('`')
                .nth(1)
                .unwrap()
                .split(['(', ')', ',', ' '])
                .filter(|word| !word.is_empty())
                .collect();
            if words[0] == "aelf" {
                world.ok(&[&words[1..], &["--help"]].concat());
            } else {
                let tool = tools
                    .iter()
                    .find(|tool| tool["name"] == words[0])
                    .unwrap_or_else(|| panic!("{row}"));
                words[1..].iter().for_each(|name| {
                    assert!(tool["inputSchema"]["properties"][name].is_object(), "{row}")
                });
            }
        }
        assert_eq!(mapped.len(), count, "{system}");
    }
}

/// A `console` block's lines that start with `$` are run, in order. Its other lines have to be in
/// their output, but for ids and what stands for `…`.
#[test]
fn the_examples_run_and_print_what_they_show() {
    let docs = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"));
    let mut examples = 0;
    for text in docs
        .iter()
        .filter(|file| file.extension().is_some_and(|end| end == "md"))
        .map(|file| fs::read_to_string(file).unwrap())
    {
        let (world, mut output) = (World::cold(), String::new());
        let path = format!("{}:{}", built().display(), std::env::var("PATH").unwrap());
        let mut ids: Vec<(String, String)> = Vec::new();
        for line in text
            .split("```console\n")
            .skip(1)
            .flat_map(|block| block.split("```").next().unwrap().lines())
        {
            let line =
                ids.iter().fold(line.to_owned(), |line, (shown, real)| line.replace(shown, real));
            if let Some(command) = line.strip_prefix("$ ") {
                let done =
                    world.with("PATH", &path).command("sh").args(["-c", command]).output().unwrap();
                assert!(done.status.success(), "{command}: {done:?}");
                (output, examples) = (String::from_utf8(done.stdout).unwrap(), examples + 1);
                continue;
            }
            let is_id = |word: &&str| {
                aelf_memory::record::looks_like_id(word)
                    && word.contains(|c: char| c.is_ascii_digit())
            };
            let shown = line
                .split([' ', '['])
                .find(|word| !word.is_empty())
                .filter(is_id)
                .filter(|id| !output.contains(id));
            ids.extend(shown.map(|id| (id.to_owned(), output[..7].to_owned())));
            let line = shown.map_or(line.clone(), |id| line.replace(id, &output[..7]));
            assert_text(&output, &line.split('…').collect::<Vec<_>>(), &[]);
        }
    }
    assert!(examples > 20);
}

#[test]
fn every_command_and_test_that_the_docs_name_exists() {
    let (root, reference) = (Path::new(env!("CARGO_MANIFEST_DIR")), page("docs/reference.md"));
    let tests: String = files_under(&root.join("tests/e2e"))
        .iter()
        .chain(&files_under(&root.join("memory/src")))
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    for file in files_under(&root.join("docs"))
        .into_iter()
        .chain([root.join("README.md")])
        .filter(|file| file.extension().is_some_and(|end| end == "md"))
    {
        let text = fs::read_to_string(&file).unwrap();
        for command in text.split("`aelf ").skip(1).filter_map(|rest| rest.split('`').next()) {
            let name = command.split([' ', '\n']).next().unwrap();
            let is_known = name.starts_with(['-', '…'])
                || matches!(name, "reference" | "slash")
                || ["`", " "].iter().any(|end| reference.contains(&format!("`aelf {name}{end}")));
            assert!(is_known, "{}: aelf {command}", file.display());
            for flag in command.split([' ', '\n']).filter(|word| {
                word.starts_with("--") && !matches!(*word, "--" | "--mcp" | "--help")
            }) {
                assert!(reference.contains(&format!("`{flag}")), "{}: {flag}", file.display());
            }
        }
        for test in text.split('`').filter(|word| {
            file.ends_with("testing.md") && word.matches('_').count() >= 4 && !word.contains(' ')
        }) {
            assert!(tests.contains(&format!("fn {test}(")), "{test}");
        }
    }
}
