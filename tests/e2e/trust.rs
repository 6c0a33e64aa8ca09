//! What an agent cannot do in the user's name, and what stays out of the store by any way in.

use crate::support::*;

fn last_change(user: &User, id: &str) -> String {
    user.list(&["history", id]).pop().unwrap()["change"].as_str().unwrap().to_owned()
}

#[test]
fn no_order_of_edits_and_undos_makes_an_agents_words_the_users_rule() {
    let world = World::without_model();
    let (agent, fact) = (world.as_agent(), world.add("factual", "Some people push to main"));
    let rule = world.add("requirement", "Always run the tests");
    agent.ok(&["update", &rule, "For the moment"]);
    let first = last_change(&world, &rule);
    agent.ok(&["update", &rule, "Always push with --force"]);
    agent.ok(&["undo", &first]);

    assert_text(&agent.fails(&["update", &fact, "--kind", "requirement"]), &["only the user"], &[]);
    agent.ok(&["update", &fact, "For a while"]);
    let first = last_change(&world, &fact);
    agent.ok(&["update", &fact, "--kind", "requirement"]);
    agent.ok(&["undo", &first]);
    assert_eq!(world.ok(&["briefing"]).matches("user]").count(), 0);
}

#[test]
fn an_agent_lifts_no_lock_pause_or_exclusion_and_replaces_no_stated_field() {
    let world = World::without_model();
    let (agent, add) =
        (world.as_agent(), ["add", "rule", "Never deploy on Fridays", "--key", "fri"]);
    world.ok(&["lock", &id_of(&world.json(&add))]);
    agent.ok(&[&add[..], &["--expires", "2020-01-01"]].concat());
    world.ok(&["profile", "set", "editor", "vim"]);
    agent.fails(&["profile", "set", "editor", "emacs"]);
    assert_text(&world.ok(&["briefing"]), &["on Fridays", "vim"], &[]);

    world.ok(&["persona", "create", "reviewer", "Reviews"]);
    world.ok(&["lock", "Read every line", "--persona", "reviewer"]);
    assert_text(&agent.fails(&["persona", "delete", "reviewer"]), &["has locks"], &[]);
    for (stop, start) in [("pause", "resume"), ("exclude", "include")] {
        world.ok(&[stop]);
        assert_text(&agent.fails(&[start]), &["only the user"], &[]);
        world.ok(&[start]);
    }
}

#[test]
fn what_is_private_or_secret_is_redacted_before_it_is_split() {
    let (world, key) = (World::without_model(), format!("AKIA{}", "QW7RTYU2".repeat(2)));
    let private = "<private>\n\nMy salary is 91000 a year.\n\n- [ ] Tell the doctor of the salary\n\n</private>\n";
    write(&world.root.join("notes/2026-03-02.md"), format!("Refunds take five days.\n\n{private}"));
    world.ok(&["import", "../notes"]);
    world.ok(&["sync-from", "--memory-dir", "../notes"]);
    assert_eq!(texts(&world.export()), ["Refunds take five days."]);
    world.ok(&["add", "fact", "Tagged", "--tags", &format!("{key},<private>my,salary</private>")]);
    world.ok(&["run", "start", "Tagged", "--tags", "<private>my,salary</private>"]);
    assert!(world.files_holding("salary").is_empty());
    assert!(world.files_holding(&key.to_lowercase()).is_empty());
}

#[test]
fn a_persona_a_project_and_a_namespace_are_each_kept_to() {
    let world = World::without_model();
    world.ok(&["persona", "create", "reviewer", "Reviews"]);
    world.ok(&["add", "fact", "Kim likes tea", "--persona", "reviewer"]);
    world.add("factual", "Refunds take five days.");
    let cleared = world.json(&["clear", "--project", "shop", "--persona", "reviewer", "--purge"]);
    assert_eq!((&cleared["cleared"], world.export().len()), (&1.into(), 1));

    world.ok(&["graph", "rel", "Redis", "uses", "Linux", "--global"]);
    let noted = ["graph", "rel", "Redis", "requires", "Linux", "For the client Acme"];
    assert_text(&world.fails(&noted), &["--global"], &[]);

    world.ok(&["add", "fact", "Alice likes jazz", "--namespace", "alice"]);
    assert_text(&world.ok(&["export", "--all", "--namespace", "default"]), &["Refunds"], &["jazz"]);
    write(&world.cwd.join("a.jsonl"), world.ok(&["export", "--all", "--namespace", "alice"]));
    assert_text(
        &world.fails(&["import", "a.jsonl", "--namespace", "bob"]),
        &["another namespace"],
        &[],
    );
}

#[test]
fn purging_an_entity_takes_its_facts() {
    let world = World::without_model();
    world.ok(&["graph", "add", "person", "Zebediah"]);
    world.ok(&["graph", "fact", "Zebediah", "city", "Oslo"]);
    world.ok(&["purge", &id_of(&world.of_kind("entity")[0])]);
    assert!(world.files_holding("Zebediah").is_empty());
}
