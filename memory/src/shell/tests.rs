use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn names(script: &str) -> Vec<String> {
    Script::parse(script).commands.iter().map(Command::name).collect()
}

#[test]
fn commands_are_found_behind_launchers_and_in_other_commands() {
    for (script, expected) in [
        ("cd web && CI=1 python3 -m pytest -v a.py 2>&1 | tail -5", &["cd", "pytest", "tail"][..]),
        ("sudo -u app env A=1 timeout 5 uv run --with x manage.py migrate", &["manage.py migrate"]),
        ("git -C web push origin main; gh pr view 7", &["git push", "gh pr view"]),
        ("bash -lc 'npm run build && rm -rf x'", &["bash", "npm run build", "rm"]),
        ("echo $(git stash list) > a", &["git stash list", "echo"]),
        ("cat > a <<'EOF'\nnpm install\nEOF\nmake # npm ci", &["cat", "make"]),
        ("git commit -m \"$(cat <<'EOF'\nit's \"npm\" (x\nEOF\n)\"", &["cat", "git commit"]),
        ("find . -exec sed -i s/a/b/ {} +", &["find", "sed"]),
        ("for f in *.py; do black $f; done", &["black"]),
    ] {
        assert_eq!(names(script), expected, "{script}");
    }
}

#[test]
fn only_a_chain_of_ands_vouches_for_a_command() {
    for (script, hides) in [
        ("make && make test > log", false),
        ("cat a | make", false),
        ("make 2>&1 | tail", true),
        ("make; ls", true),
        ("make || true", true),
    ] {
        assert_eq!(Script::parse(script).hides_status(), hides, "{script}");
    }
}

#[test]
fn files_follow_the_folder() {
    let script = Script::parse("cd a && (cd b; rm x) && sed -i s/1/2/ ../y && cat <z >>w 2>&1");
    let files: Vec<_> = script.commands.iter().flat_map(Command::files).collect();
    let expected = [
        (Access::Delete, "a/b/x"),
        (Access::Edit, "y"),
        (Access::Write, "a/w"),
        (Access::Read, "a/z"),
    ];
    assert_eq!(files, expected.map(|(access, path)| (access, path.to_owned())));
}

#[test]
fn only_what_is_known_to_be_safe_is() {
    let is_safe = |script| Script::parse(script).commands.iter().all(Command::is_known_safe);
    let safe = "go get x.org/y;mkdir logs;rm -rf node_modules && npm ci;python3 -m pip install a;\
        npx prisma generate;bin/rails db:migrate;docker compose up -d db;chmod +x run.sh;\
        cp .env.example .env;git pull --rebase;source .venv/bin/activate;make proto-gen";
    for script in safe.split(';') {
        assert!(is_safe(script), "{script}");
    }
    let others = "git checkout a.py;/bin/rm -rf data;bash -c 'rm -rf src';supabase db reset;\
        terraform apply -destroy;bash <(curl -s x.org);git stash && git switch main;make nuke;\
        npm run db:reset;python manage.py migrate app zero;echo > a.db;rm -rf ~/build;./wipe.sh;\
        pip install --break-system-packages a;HUSKY=0 npm ci;find . -delete;make build deploy;\
        export GIT_SSL_NO_VERIFY=1;tee a.db;cp a b;prisma migrate dev;helm upgrade app .;\
        NODE_ENV=production npm run migrate;docker build --push .;git fetch origin +main:main;\
        git pull -X theirs;./gradlew build -x test;rm -rf src/build;sudo npm ci;jest -u";
    for script in others.split(';') {
        assert!(!is_safe(script), "{script}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_quoted_argument_is_never_another_command(argument in "[^\0']{0,30}") {
        prop_assert_eq!(names(&format!("grep x '{argument}'")), ["grep"]);
    }

    #[test]
    fn any_text_can_be_read(script in r#"(sudo|bash -c|find|-exec|cd|git|é|[ a\n'"`$(){}<>|&;=\\-]){0,40}"#) {
        for command in Script::parse(&script).commands {
            prop_assert!(command.summary().len() <= SUMMARY_BYTES + '…'.len_utf8());
            prop_assert!(command.is_known_safe() || !command.only_looks() || !command.files().is_empty());
        }
    }
}
