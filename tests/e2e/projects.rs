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

fn names(world: &World) -> Vec<String> {
    let listed = world.at(&world.root).list(&["projects"]);
    listed.iter().map(|project| project["name"].as_str().unwrap().to_owned()).collect()
}

/// A conversation in a folder that is no more, whose one command printed `output`.
fn left_behind(world: &World, folder: &str, output: &str, rule: &str) {
    let chat = world.chat();
    let said = chat.row("user", serde_json::json!(format!("Remember: {rule}")));
    let rows =
        [said].into_iter().chain(chat.rows_of_call(&unique("call"), "git show", output, false));
    chat.record(rows.map(|mut row| {
        (row["cwd"], row["gitBranch"]) = (world.root.join(folder).to_str().into(), "topic".into());
        row
    }));
}

#[test]
fn removed_worktrees_join_their_repository_and_an_unknown_project_promotes_nothing() {
    let world = World::without_model();
    let (rule, chat) = ("always squash commits before merging", world.chat());
    world.commit("Start");
    world.git(&["worktree", "add", "--quiet", "../deleted/1"]);
    fs::remove_dir_all(world.root.join("deleted")).unwrap();
    chat.record([chat.row("user", serde_json::json!("hello"))]);
    let made = format!("[topic {}] Start", world.git(&["rev-parse", "--short", "HEAD"]));
    for (folder, output) in [
        ("deleted/1", ""),
        ("pruned/2", &made),
        ("gone/api", "To example.org:team/api.git"),
        ("gone/api/packages/core", ""),
        ("gone/api/.claude/worktrees/1", "[topic 4f2a9c1] Add carts"),
        ("trees/2", "4f2a9c1 Add carts"),
        ("copies/3", "To https://example.org/team/api"),
        ("conductor/workspaces/site/oslo", ""),
        ("conductor/workspaces/site/lima", ""),
        ("scratch/7", ""),
    ] {
        left_behind(&world, folder, output, rule);
    }
    world.offline().ok(&["setup"]);
    world.ok(&["backfill"]);
    world.ok(&["dream"]);
    assert_eq!(names(&world), ["api", "scratch", "shop", "site"]);
    assert!(world.list(&["list", "--global"]).is_empty());

    world.ok(&["project", "rename", "site", "website"]);
    assert_text(&world.fails(&["project", "rename", "api", "shop"]), &["project join"], &[]);
    world.as_agent().fails(&["project", "join", "scratch", "shop"]);
    left_behind(&world, "scratch/7", "", "the mascot is a heron");
    world.ok(&["project", "join", "scratch", "shop"]);
    world.ok(&["daemon", "stop"]);
    assert_text(&texts(&world.export()).concat(), &["heron"], &[]);
    assert_eq!(names(&world), ["api", "shop", "website"]);
}

#[test]
fn a_whole_export_lands_in_the_clone_on_a_new_machine() {
    let (old, new) = (World::without_model(), World::without_model());
    old.commit("Start");
    old.ok(&["lock", "Never push to main"]);
    old.in_repository("blog").add("factual", "Posts go out on Mondays");
    let forgotten = old.add("factual", "The banner is blue");
    old.ok(&["purge", &forgotten]);
    write(&new.root.join("all.jsonl"), old.ok(&["export", "--all"]));
    fs::remove_dir_all(&new.cwd).unwrap();
    new.at(&new.root).git(&["clone", "--quiet", old.cwd.to_str().unwrap(), "shop"]);
    new.add("factual", "Refunds take five days");
    new.in_repository("blog").add("factual", "Another blog");

    assert_text(&new.ok(&["import", "../all.jsonl"]), &["aelf project join blog-2 blog"], &[]);
    new.ok(&["import", "../all.jsonl"]);
    new.ok(&["daemon", "stop"]);
    new.import_texts(["The banner is blue".to_owned()]);
    assert_text(&new.chat().start("startup"), &["Never push to main"], &[]);
    assert_eq!(new.export().len(), 2);
    assert_eq!(names(&new), ["blog", "blog-2", "shop"]);
}

#[test]
fn a_slip_in_a_projects_name_is_pointed_out() {
    let world = World::without_model();
    let said = world.ok(&["lock", "Never push to main", "--project", "shpo"]);
    assert_text(
        &said,
        &["shpo is new", "If you meant shop: aelf project join \"shpo\" \"shop\""],
        &[],
    );
    world.ok(&["project", "join", "shpo", "shop"]);
    assert_eq!(world.list(&["locked"]).len(), 1);
}

#[test]
fn a_snapshot_reads_split_and_sparse_indexes() {
    for change in [
        &["update-index", "--split-index"][..],
        &["sparse-checkout", "set", "--sparse-index", "web"],
    ] {
        let world = World::without_model();
        ["web/cart.js", "api/main.go"].iter().for_each(|file| write(&world.cwd.join(file), "1"));
        world.commit("Start");
        world.git(change);
        write(&world.cwd.join("web/cart.js"), "22");
        assert_text(&world.ok(&["auto-snapshot"]), &["web/cart.js"], &["main.go"]);
    }
}

#[test]
fn a_folder_that_is_gone_takes_in_no_repository_that_lay_below_or_beside_it() {
    let world = World::without_model();
    world.commit("Start");
    left_behind(&world, "shop", "", "the banner is blue");
    for (folder, output) in [
        ("old/code/.worktrees/a", "To example.org:team/alpha.git"),
        ("old/code/.worktrees/b", "To example.org:team/beta.git"),
        ("old/code/blog", "To example.org:team/blog.git"),
        (".cursor/worktrees/shop/x1", ""),
        (".codex/worktrees/1a2b/shop", ""),
    ] {
        left_behind(&world, folder, output, &unique("the mascot is heron"));
    }
    let outside = world.chat();
    let mut row = outside.row("user", serde_json::json!("Remember: the cat is called Tom"));
    row["cwd"] = world.root.join("old").to_str().into();
    outside.record([row]);
    world.offline().ok(&["setup"]);
    world.ok(&["backfill"]);
    assert_eq!(names(&world).len(), 5, "{:?}", names(&world));
    assert_text(&world.ok(&["export"]), &["banner", "heron"], &["Tom"]);
}

#[test]
fn a_restore_parts_what_was_joined() {
    let world = World::without_model();
    let blog = world.in_repository("blog");
    blog.ok(&["lock", "Never publish on Sundays"]);
    world.ok(&["lock", "Never push to main"]);
    world.ok(&["project", "join", "blog", "shop"]);
    assert_eq!(blog.list(&["locked"]).len(), 2);
    world.ok(&[
        "restore",
        world.json(&["backup", "--list"])["backups"][0]["path"].as_str().unwrap(),
    ]);
    assert_eq!(texts(&blog.list(&["locked"])), ["Never publish on Sundays"]);
    assert_eq!(texts(&world.list(&["locked"])), ["Never push to main"]);
}

#[test]
fn each_project_that_is_set_up_alone_decides_on_its_own_past() {
    let world = World::without_model();
    let projects = ["shop", "blog", "wiki"].map(|name| {
        let project = world.offline().in_repository(name);
        left_behind(&world, name, "", "the mascot is a heron");
        project
    });
    projects[0].ok(&["setup", "--scope", "project", "--no-learn"]);
    for project in &projects[1..] {
        project.ok(&["setup", "--scope", "project"]);
        project.ok(&["wait"]);
    }
    assert_eq!(
        projects.map(|project| project.ok(&["export"]).contains("heron")),
        [false, true, true]
    );
}
