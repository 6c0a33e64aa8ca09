//! Projects do not mix.

use std::fs;

use crate::support::*;

const FACT: &str = "The staging database listens on port 6543.";

fn knows(user: &User) -> bool {
    user.ask("which port has the staging database?").contains("6543")
}

#[test]
fn worktrees_and_subfolders_share_a_project_that_survives_a_move() {
    let world = World::without_model();
    world.commit("first");
    let worktree = world.root.join("feature");
    world.git(&["worktree", "add", "--quiet", worktree.to_str().unwrap()]);
    world.at(&worktree).add("factual", FACT);
    assert!(knows(&world) && knows(&world.at(&world.cwd.join("src/deep"))));

    world.git(&["worktree", "remove", worktree.to_str().unwrap()]);
    world.ok(&["daemon", "stop"]);
    fs::rename(&world.cwd, world.root.join("renamed")).unwrap();
    assert!(!knows(&world.in_repository("elsewhere/shop")));
    assert!(!knows(&world.in_repository("shop")));
    assert!(knows(&world.at(&world.root.join("renamed"))));
}

#[test]
fn a_clone_is_known_by_remote_and_history_together() {
    let world = World::without_model();
    world.commit("first");
    world.git(&["remote", "add", "origin", "git@example.org:team/shop.git"]);
    world.add("factual", FACT);
    let clone = |name: &str, remote: &str| {
        world.git(&["clone", "--quiet", ".", world.root.join(name).to_str().unwrap()]);
        let clone = world.at(&world.root.join(name));
        clone.git(&["remote", "set-url", "origin", remote]);
        clone
    };
    assert!(knows(&clone("again", "https://example.org/team/shop")));
    assert!(!knows(&clone("from-template", "git@example.org:team/blog.git")));

    let unrelated = world.in_repository("unrelated");
    unrelated.commit("another first");
    unrelated.git(&["remote", "add", "origin", "git@example.org:team/shop.git"]);
    assert!(!knows(&unrelated));
}

#[test]
fn outside_git_the_launch_folder_is_the_project_and_a_repository_at_home_claims_nothing() {
    let world = World::without_model();
    world.in_repository("");
    let notes = world.at(&world.root.join("notes"));
    notes.add("factual", FACT);
    assert!(!knows(&world.at(&world.root.join("other"))));
    assert!(knows(&world.at(&notes.cwd.join("inner")).with("CLAUDE_PROJECT_DIR", &notes.cwd)));
    // The agent's `cd` does not take it into another project.
    assert!(!knows(&notes.with("CLAUDE_PROJECT_DIR", &world.cwd)));
    assert!(knows(&world.in_repository("notes")));
}

#[test]
fn a_person_outside_any_project_searches_all_and_an_agent_never_does() {
    let world = World::without_model();
    let id = world.add("factual", FACT);
    world.ok(&["add", "factual", "The blog's staging port is 80", "--project", "blog"]);
    world.ok(&["add", "preference", "Staging is spelled in lower case", "--global"]);
    let outside = world.at(&world.root.join("downloads"));

    assert_text(&outside.ok(&["search", "staging"]), &["(shop, ", "(blog, ", "(global, "], &[]);
    assert_text(&world.ok(&["search", "staging"]), &["6543", "lower case"], &["blog"]);
    assert_eq!(texts(&world.export()), [FACT]);

    let agent = outside.as_agent();
    assert_text(&agent.ok(&["search", "staging"]), &["lower case"], &["6543", "blog"]);
    for command in [
        &["get", &id][..],
        &["search", "staging", "--project", "shop"],
        &["export", "--all"],
        &["forget", &id],
    ] {
        assert_text(&agent.fails(command), &[], &["6543"]);
    }
}
