//! The archive that `scripts/package` makes.

use std::fs;
use std::process::Command;

use aelf_hook_client::Home;

use crate::support::*;

#[test]
#[ignore = "needs pip, to fetch ONNX Runtime for the archive"]
fn the_archive_recalls_by_meaning_for_a_user_with_no_rights_and_no_other_program() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/package");
    let packed = Command::new(script).args([&home, &built()]).output().unwrap();
    assert!(packed.status.success(), "{packed:?}");

    // The model is what setup would download; the runtime has to come from the archive.
    let [ours, theirs] =
        [CACHE.clone(), home.join(".cache/aelf")].map(|cache| Home { dir: home.clone(), cache });
    write(&theirs.model(), fs::read(ours.model()).unwrap());
    write(&theirs.tokenizer(), fs::read(ours.tokenizer()).unwrap());
    assert!(Command::new("chmod").args(["-R", "a+rwX"]).arg(&home).status().unwrap().success());
    let session = r#"
        set -e
        tar -xzf aelf-*.tar.gz --strip-components=1
        ls share/doc/aelf/onnxruntime share/man/man1 share/zsh/site-functions
        mkdir shop && cd shop && PATH=$HOME/bin
        trap 'aelf daemon stop' EXIT
        aelf setup --no-learn
        aelf add factual "Customers are refunded within five business days." >/dev/null
        printf '{"hook_event_name": "UserPromptSubmit", "session_id": "one", "cwd": "%s", "prompt": "%s"}' \
            "$PWD" "How long until a buyer gets their money back?" | aelf-hook
    "#;
    let mut shell = unprivileged("/bin/sh", &home);
    shell.env_clear().env("HOME", &home).env("PATH", "/usr/bin:/bin").current_dir(&home);
    let done = shell.env("AELF_HOOK_BUDGET_MS", "20000").args(["-c", session]).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    let wanted = ["LICENSE", "aelf-search.1", "_aelf", "and by meaning", "five business days"];
    assert_text(&String::from_utf8(done.stdout).unwrap(), &wanted, &[]);
    assert!(!theirs.downloaded_runtime().exists());
}
