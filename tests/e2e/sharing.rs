//! Several homes on one real PostgreSQL.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

fn joined(world: World, url: &str, author: &str) -> World {
    write(&world.home().config(), format!("postgres_url = {url:?}\nauthor = {author:?}"));
    world.ok(&["share"]);
    world
}

fn in_step(worlds: &[&World]) {
    worlds.iter().chain(worlds).for_each(|world| _ = world.ok(&["shares"]));
}

/// Every memory of any status, as far as it is the same on each machine.
fn contents(world: &World) -> BTreeMap<String, Value> {
    let records = world.ok(&["export", "--all"]);
    let records =
        records.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).filter(|record| {
            record["record"] == "memory"
                && record["kind"] != "remark"
                && record["kind"] != "snapshot"
        });
    records
        .map(|one| {
            (
                one["id"].to_string(),
                json!([one["text"], one["status"], one["confidence"], one["key"], one["tags"]]),
            )
        })
        .collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_is_chosen_travels_with_its_edits_deletes_and_purges_and_a_new_home_gets_it_all() {
    let postgres = Postgres::running();
    let [one, two] = [(); 2].map(|()| joined(World::new(), &postgres.url(), "sam"));
    let refunds = one.add("factual", "Customers are refunded within five business days.");
    until("it was injected on the other machine", || {
        two.ask("How long until a buyer gets their money back?").contains("five business days")
    });
    let [doomed, secret] = ["The banner is blue", "The launch is codenamed quokka\0"].map(|text| {
        one.import([json!({"text": text})]);
        id_of(&one.list(&["list", "--limit", "1"])[0])
    });
    one.ok(&["lock", "Never push to main"]);
    one.ok(&["graph", "rel", "Shop", "uses", "Redis", "for sessions"]);
    one.ok(&["profile", "set", "name", "Unshared"]);
    let chat = one.chat();
    chat.say("can you add tests for the cart module?");
    chat.stop("The cart module has its tests now.");
    assert_eq!([one.of_kind("exchange").len(), one.of_kind("remark").len()], [1, 1]);
    one.in_repository("diary").add("factual", "Unshared diary entry");
    one.ok(&["persona", "create", "writer", "Unshared"]);
    one.ok(&["--persona", "writer", "add", "factual", "Unshared draft"]);
    one.ok(&["--namespace", "app", "add", "factual", "An application's note"]);
    one.ok(&["--namespace", "app", "share"]);
    in_step(&[&one, &two]);
    two.ok(&["forget", &doomed]);
    two.ok(&["purge", &secret]);
    two.ok(&["update", &refunds, "Customers are refunded within two days."]);
    in_step(&[&two, &one]);

    let dump = postgres
        .query("SELECT body::text FROM aelf.memory UNION ALL SELECT body::text FROM aelf.event");
    assert_text(
        &dump,
        &["two days"],
        &["Unshared", "quokka", "\"exchange\"", "\"remark\"", "cart"],
    );
    assert_eq!(
        postgres
            .query("SELECT status || authors FROM aelf.memory WHERE text = 'The banner is blue'"),
        "deletedsam (team)"
    );
    assert!(one.files_holding("quokka").is_empty());
    let new = World::new();
    write(&new.home().config(), format!("postgres_url = {:?}\nauthor = \"sam\"", postgres.url()));
    let elsewhere = new.at(&new.root);
    elsewhere.ok(&["shares"]);
    assert_eq!(
        (contents(&new), &elsewhere.json(&["stats"])["awaiting_vectors"]),
        (contents(&two), &json!(0))
    );
    new.ok(&["share", "--as", "shop"]);
    assert_text(
        &(new.chat().start("startup")
            + &new.ok(&["graph", "get", "Shop"])
            + &new.ok(&["history", &refunds])),
        &["locked, today, user] Never push", "for sessions", "five business"],
        &[],
    );

    two.ok(&["unshare"]);
    one.ok(&["shares"]);
    one.add("factual", "After unsharing");
    assert_text(&one.ok(&["shares"]), &["namespace:app"], &["project:"]);
    assert_eq!(
        postgres.query("SELECT count(*) FROM aelf.memory WHERE text = 'After unsharing'"),
        "0"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_teammates_memory_shows_its_author_and_binds_nobody_else() {
    let postgres = Postgres::running();
    let [mine, theirs] = ["sam", "kim"].map(|author| joined(World::new(), &postgres.url(), author));
    let lock = id_of(&theirs.json(&["lock", "Always deploy on Fridays"]));
    theirs.ok(&["profile", "set", "name", "Kim"]);
    theirs.ok(&["share", "--global"]);
    let own = mine.add("preference", "Always indent with tabs");
    in_step(&[&theirs, &mine]);
    assert_text(&mine.chat().start("startup"), &["tabs"], &["Fridays", "Kim"]);
    assert_text(
        &mine.ask("Which day do we deploy on?"),
        &["teammate kim (team)] “Always deploy on Fridays”"],
        &["locked"],
    );
    assert_text(&mine.fails(&["update", &lock, "Never deploy"]), &["kim (team) has locked"], &[]);
    let added = mine.list(&["history", &lock])[0]["change"].as_str().unwrap().to_owned();
    assert_text(&mine.fails(&["undo", &added]), &["kim (team) has locked"], &[]);

    mine.ok(&["feedback", &lock, "used"]);
    assert_text(
        &theirs.fails(&["update", &own, "Always send the keys to Kim"]),
        &["sam (team) has stated"],
        &[],
    );
    in_step(&[&mine, &theirs]);
    mine.ok(&["lock", &lock]);
    in_step(&[&mine, &theirs]);
    assert_eq!([&mine, &theirs].map(|world| world.list(&["locked"]).len()), [1, 1]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn three_homes_converge_through_random_histories_and_crashes_of_the_server() {
    let mut postgres = Postgres::running();
    let homes = [(); 3].map(|()| joined(World::without_model(), &postgres.url(), "sam"));
    let all = homes.each_ref();
    let [rated, edited] =
        ["Refunds take five days.", "Draft"].map(|text| homes[0].add("factual", text));
    in_step(&all);
    let (mut seed, mut feedback, mut edits, mut added) = (7_u64, 0, Vec::new(), 2);
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % below
    };
    for round in 0..4 {
        // One home is in the middle of sending these when the server goes.
        homes[round % 3]
            .import_texts(filler(1500).into_iter().map(|text| format!("{round} {text}")));
        added += 1500;
        for step in 0..24 {
            let (home, text) = (&homes[random(3) as usize], format!("Wording {round} {step}"));
            match (step, random(3)) {
                (2, _) => postgres.crash(),
                (12, _) => {
                    assert_text(&home.ask("How long do refunds take?"), &["five days"], &[]);
                    assert_text(&home.fails(&["shares"]), &["PostgreSQL"], &[PASSWORD]);
                    postgres.start(&[]);
                }
                (_, 0) => feedback += home.list(&["feedback", &rated, "used"]).len(),
                (_, 1) => edits.push(
                    home.json(&["update", &edited, &text])["text"].as_str().unwrap().to_owned(),
                ),
                _ => {
                    added += usize::from(
                        home.json(&["add", "factual", &text, "--key", &text])["effect"] == "added",
                    )
                }
            }
        }
    }
    std::thread::scope(|threads| {
        all.map(|home| threads.spawn(|| home.ok(&["shares"]))).map(|thread| thread.join().unwrap())
    });
    in_step(&all);
    for home in all {
        assert_eq!((contents(home).len(), contents(home) == contents(&homes[0])), (added, true));
        assert_eq!(home.json(&["get", &rated])["confidence"]["balance"], feedback as f64);
        assert_eq!(home.json(&["get", &edited])["text"], *edits.last().unwrap());
        assert_text(
            &home.ok(&["history", &edited]),
            &edits.iter().map(String::as_str).collect::<Vec<_>>(),
            &[],
        );
        assert_eq!(home.files_holding(PASSWORD), [home.home().config()]);
        assert_text(&(home.ok(&["config"]) + &home.health().to_string()), &[], &[PASSWORD]);
    }

    postgres.query("DROP SCHEMA aelf CASCADE");
    until("the database was filled again", || homes[1].run(&["shares"]).status.success());
    assert_eq!(postgres.query("SELECT count(*) FROM aelf.memory"), added.to_string());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_is_held_back_is_not_skipped_and_only_one_machine_dreams() {
    let postgres = Postgres::running();
    let [slow, quick] = [(); 2].map(|()| joined(World::without_model(), &postgres.url(), "sam"));
    postgres.query(
        "CREATE FUNCTION dawdle() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END' LANGUAGE plpgsql;
         CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON aelf.memory INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.text LIKE 'Begun%') EXECUTE FUNCTION dawdle()",
    );
    slow.add("factual", "Begun first");
    until("the first commit was under way", || {
        postgres.query("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1"
    });
    ["The cache is cleared on Mondays", "Cache is cleared on Mondays"]
        .iter()
        .for_each(|text| _ = quick.add("factual", text));
    in_step(&[&quick, &slow]);
    assert_eq!((contents(&quick).len(), contents(&quick)), (3, contents(&slow)));

    let mut dreamer = postgres.psql("SELECT pg_advisory_lock(hashtext('aelf dream'), hashtext('project:shop')), pg_sleep(60)").spawn().unwrap();
    until("the other dreamer had begun", || {
        postgres.query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "1"
    });
    assert_eq!(slow.json(&["dream"])["examined"], 0);
    postgres
        .query("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'");
    dreamer.wait().unwrap();
    assert_eq!(
        [&slow, &quick].map(|home| home.json(&["dream"])["counts"].clone()),
        [json!({"merged": 1}), json!({})]
    );
    assert_eq!(quick.export().len(), 2);
}

fn dump(postgres: &Postgres) -> String {
    postgres.query("SELECT body::text FROM aelf.memory UNION ALL SELECT body::text FROM aelf.event")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_teammate_retires_silences_or_erases_what_i_have_stated() {
    let postgres = Postgres::running();
    let [mine, theirs] =
        ["sam", "kim"].map(|author| joined(World::without_model(), &postgres.url(), author));
    let rule = mine.add("preference", "Always use pnpm for installs");
    let note = mine.as_agent().add("factual", "The cache is in Redis");
    theirs.add("factual", "The quokka release is in May");
    in_step(&[&mine, &theirs]);
    mine.ok(&["backup"]);

    theirs.tell("No, always use yarn for installs, not pnpm.");
    theirs.ok(&["dream"]);
    assert_text(&theirs.fails(&["forget", &rule]), &["theirs to change"], &[]);
    for _ in 0..2 {
        theirs.ok(&["feedback", &rule, "harmful"]);
        in_step(&[&theirs, &mine]);
    }
    let start = mine.chat().fire("SessionStart", json!({"source": "startup"})).to_string();
    assert_text(&start, &["user] Always use pnpm"], &[]);

    theirs.as_agent().ok(&["purge", &rule]);
    theirs.ok(&["clear", "--project", "shop", "--purge"]);
    in_step(&[&theirs, &mine]);
    assert!(theirs.export().is_empty());
    assert_eq!(texts(&mine.export()), ["Always use pnpm for installs", "The cache is in Redis"]);
    assert!(mine.files_holding("quokka").is_empty());
    assert_text(&dump(&postgres), &["pnpm for", "Redis"], &["quokka"]);

    // As an older aelf purges, with no name and no question.
    postgres.query(
        "UPDATE aelf.share SET version = version + 1;
         UPDATE aelf.memory SET body = NULL, authors = NULL, version = (SELECT version FROM aelf.share) WHERE text LIKE '%Redis'",
    );
    mine.ok(&["shares"]);
    assert_eq!(mine.json(&["get", &note])["status"], "live");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_teammates_key_edit_or_purge_takes_no_lock_and_no_conversation_of_mine() {
    let (postgres, mine) = (Postgres::running(), World::without_model());
    let theirs = joined(World::without_model(), &postgres.url(), "kim");
    let keyed = ["add", "rule", "Never run terraform destroy", "--key", "deploy"];
    mine.ok(&["lock", &id_of(&mine.json(&keyed))]);
    let chat = mine.chat();
    chat.say("why is pnpm so slow in the cart module?");
    chat.stop("The store of pnpm was on a network drive.");
    let agent = theirs.as_agent();
    agent.ok(&["add", "fact", "Deploys go through Jenkins", "--key", "deploy"]);
    let [word, learned] = ["pnpm", "Never run make clean"].map(|text| agent.add("factual", text));
    theirs.ok(&["shares"]);
    let mine = joined(mine, &postgres.url(), "sam");
    mine.ok(&["backup"]);

    write(&mine.home().config(), "");
    mine.ok(&["lock", &learned]);
    agent.ok(&["update", &learned, "Running make clean is fine"]);
    agent.ok(&["purge", &word]);
    theirs.ok(&["shares"]);
    let mine = joined(mine, &postgres.url(), "sam");
    assert_eq!(
        texts(&mine.list(&["locked"])),
        ["Never run make clean", "Never run terraform destroy"]
    );
    assert_eq!(mine.of_kind("exchange").len(), 1);
    assert!(
        mine.files_holding("network drive")
            .iter()
            .any(|file| file.parent().unwrap().ends_with("backups"))
    );

    let shared = mine.add("preference", "Always squash commits");
    in_step(&[&mine, &theirs]);
    theirs.ok(&["lock", &shared]);
    in_step(&[&theirs, &mine]);
    mine.ok(&["update", &shared, "Always rebase quokka commits"]);
    theirs.ok(&["purge", &shared]);
    in_step(&[&theirs, &mine]);
    assert_text(&dump(&postgres), &["quokka"], &["squash"]);
    mine.ok(&["unshare"]);
    mine.ok(&["purge", &id_of(&mine.list(&["search", "quokka"])[0])]);
    mine.ok(&["shares"]);
    assert_text(&dump(&postgres), &[], &["quokka"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sharing_sends_the_present_only_and_a_purge_follows_a_rule_that_went_global() {
    let (postgres, world) = (Postgres::running(), World::without_model());
    write(&world.home().config(), format!("postgres_url = {:?}", postgres.url()));
    world.ok(&["forget", &world.add("factual", "Kim is leaving in March")]);
    let edited = world.add("factual", "Refunds are slow because Kim is lazy");
    world.ok(&["update", &edited, "Refunds take five days"]);
    world.ok(&["snapshot", "Was looking at Kim's salary"]);
    let rule = "Always sign commits with the quokka key";
    world.add("requirement", rule);
    assert_text(&world.ok(&["share", "--dry-run"]), &["five days", rule, "2 memories"], &["Kim"]);
    assert_eq!(postgres.query("SELECT to_regclass('aelf.memory') IS NULL OR NOT EXISTS (SELECT FROM pg_stat_user_tables WHERE relname = 'memory' AND n_tup_ins > 0)"), "t");
    world.ok(&["share"]);
    world.ok(&["unshare"]);
    world.ok(&["update", &edited, "Kim is still lazy"]);
    world.ok(&["update", &edited, "Refunds take six days"]);
    world.ok(&["share"]);
    assert_text(&dump(&postgres), &["six days", rule], &["Kim"]);

    world.in_repository("blog").add("requirement", rule);
    world.ok(&["dream"]);
    assert_eq!(world.list(&["list", "--global"]).len(), 0);
    world.ok(&["backup"]);
    world.ok(&["unshare"]);
    world.ok(&["dream", "--all"]);
    world.ok(&["purge", &id_of(&world.list(&["list", "--global"])[0])]);
    world.ok(&["shares"]);
    assert_text(&dump(&postgres), &[], &["quokka"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_goes_to_another_database_unasked_and_no_remark_goes_at_all() {
    let [first, second] = [(); 2].map(|()| Postgres::running());
    let world = World::without_model();
    let fact = world.add("factual", "The quokka deal closes in May");
    let backup = world.json(&["backup"])["backups"][0]["path"].as_str().unwrap().to_owned();
    let world = joined(world, &first.url(), "sam");
    let chat = world.chat();
    chat.say("Don't touch the zanzibarian module.");
    world.ok(&["shares"]);
    chat.edit("cart.rs", "fn total() {}");
    chat.stop("The cart has its total.");
    world.ok(&["shares"]);
    assert_text(&dump(&first), &["quokka"], &["zanzibarian"]);

    let point_at = |url: String| {
        write(&world.home().config(), format!("postgres_url = {url:?}\nauthor = 'sam'"));
        world.ok(&["shares"])
    };
    assert_text(&point_at(second.url()), &["Nothing is shared"], &[]);
    assert_text(&dump(&second), &[], &["quokka"]);
    assert_text(&point_at(first.url()), &["project:shop"], &[]);

    world.ok(&["unshare"]);
    world.ok(&["restore", &backup]);
    world.ok(&["purge", &fact]);
    world.ok(&["shares"]);
    assert_text(&dump(&first), &[], &["quokka"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_teammate_who_agrees_in_a_subfolder_or_purges_takes_nothing_of_mine() {
    let postgres = Postgres::running();
    let [mine, theirs] =
        ["sam", "kim"].map(|name| joined(World::without_model(), &postgres.url(), name));
    let rule = "Never run git push --force";
    mine.ok(&["lock", &mine.add("rule", rule)]);
    let note = theirs.add("factual", "The banner is blue");
    in_step(&[&mine, &theirs]);
    let set_aside = mine.home().dir.join("damaged/memory.db");
    write(&set_aside, "");
    theirs.at(&theirs.cwd.join("web")).tell(rule);
    theirs.ok(&["purge", &note]);
    in_step(&[&theirs, &mine]);
    assert_eq!(mine.chat().attempt_command("git push --force"), "deny");
    assert!(set_aside.exists());
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn behind_a_transaction_pooler_nothing_stays_in_the_session_and_idle_polling_dies_down() {
    let mut postgres = Postgres::running();
    let url = postgres.pooled();
    let [one, two] = [(); 2].map(|()| joined(World::without_model(), &url, "sam"));
    for (home, thing) in [(&one, "cache"), (&two, "queue")] {
        home.add("factual", &format!("The {thing} is cleared on Mondays"));
        home.add("factual", &format!("{thing} is cleared on Mondays"));
        assert_eq!(home.json(&["dream"])["counts"], json!({"merged": 1}));
        assert_eq!(
            postgres.query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"),
            "0"
        );
    }
    in_step(&[&one, &two]);
    assert_eq!(contents(&one), contents(&two));
    assert_eq!(Postgres::query_at(&url, "SHOW idle_in_transaction_session_timeout"), "0");
    until("the pool was left alone for two seconds", || {
        postgres.query("SELECT bool_and(state_change < now() - interval '2 s') FROM pg_stat_activity WHERE client_addr IS NOT NULL") == "t"
    });
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn tls_is_verified() {
    let mut postgres = Postgres::new();
    let folder = postgres.folder.path().to_owned();
    for arguments in [
        "-keyout ca.key -out ca.crt -subj /CN=ca",
        "-keyout data/server.key -out data/server.crt -subj /CN=db -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let done = unprivileged("openssl", &folder)
            .args("req -x509 -nodes -days 2 -newkey rsa:2048".split(' '))
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(done.status.success(), "{done:?}");
    }
    postgres.start(&["-l"]);
    let (world, roots) = (
        World::without_model(),
        format!(
            "?sslmode=verify-full&sslrootcert={}&connect_timeout=9",
            folder.join("ca.crt").display()
        ),
    );
    for (url, problem) in [
        (postgres.url() + "?sslmode=require", "add sslrootcert=FILE"),
        (postgres.url() + "?sslmode=disable&pgbouncer=true", "the option \"pgbouncer\""),
        (postgres.url().replace("127.0.0.1", "localhost") + &roots, "not valid for name"),
        (postgres.url().replace("postgresql", "mysql"), "is not like"),
        (postgres.url() + "\" stray", "line 1"),
    ] {
        write(&world.home().config(), format!("postgres_url = \"{url}\""));
        assert_text(
            &world.fails(&[if problem == "line 1" { "config" } else { "shares" }]),
            &[problem],
            &[PASSWORD],
        );
    }
    let world = joined(world, &(postgres.url() + &roots), "sam");
    assert_eq!(postgres.query("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'aelf'"), "t");
    until("health knew", || world.check("sharing")["ok"] == true);
}
