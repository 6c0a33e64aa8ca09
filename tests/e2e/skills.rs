//! Skills from files, and when a prompt is pointed to one.

use crate::support::*;

#[test]
fn a_prompt_that_calls_for_a_skill_is_pointed_to_it_and_others_are_not() {
    let world = World::new();
    let (own, of_project) = (
        world.path("CLAUDE_CONFIG_DIR").join("skills/pdf/SKILL.md"),
        world.cwd.join(".claude/skills/release/skill.md"),
    );
    write(
        &own,
        "\u{feff}---\r\nName: pdf-forms\r\ndescription: Use when: filling in PDF forms or extracting their fields\r\n---\r\nCall pdftk with fill_form.\r\n",
    );
    write(&of_project, "# Release\n\nTag the version and publish the package to the registry.\n");
    world.chat().start("startup");
    world.ok(&["wait"]);

    assert_text(
        &world.ask("Fill in the fields of this PDF form"),
        &["The skill pdf-forms", "skills/pdf/SKILL.md"],
        &["pdftk", "release"],
    );
    for prompt in [
        "Why is the login form so slow?",
        "Rename the variable in cart.py",
        "Which version of Python is this?",
    ] {
        assert_eq!(world.ask(prompt), "", "{prompt}");
    }
    assert_text(&world.in_repository("blog").ok(&["skill", "list"]), &["pdf-forms"], &["release"]);

    write(&world.root.join("private.txt"), "not a skill's");
    std::os::unix::fs::symlink(world.root.join("private.txt"), own.with_file_name("link")).unwrap();
    for file in ["link", "../../../private.txt"] {
        assert_text(
            &world.fails(&["skill", "show", "pdf-forms", file]),
            &["no file of this skill"],
            &[],
        );
    }
    std::fs::remove_file(own).unwrap();
    assert_eq!(world.json(&["skill", "index"])["retired"], 1);
    assert_eq!(world.ask("Fill in the fields of this PDF form"), "");
}
