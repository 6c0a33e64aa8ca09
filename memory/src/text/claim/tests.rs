use super::*;

fn assert_all(expected: Verdict, pairs: &[(&str, &str)]) {
    let verdict = |(earlier, later): &&(&str, &str)| {
        Claim::of(later).unwrap().against(&Claim::of(earlier).unwrap())
    };
    let wrong: Vec<_> =
        pairs.iter().map(|pair| (pair, verdict(&pair))).filter(|(_, v)| *v != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_later_statement_replaces_the_one_it_corrects() {
    assert_all(
        Verdict::Replaces,
        &[
            ("The staging database port is 5432.", "No, the staging port is 6543, not 5432."),
            ("The staging database listens on 5432.", "No, the staging port is 6543, not 5432"),
            ("The staging port is 5432.", "The staging port is 6543."),
            ("Always use yarn.", "switch from yarn to pnpm"),
            ("We use yarn for package management.", "Let's use pnpm instead of yarn."),
            ("Always use yarn.", "Always use pnpm."),
            ("We use Postgres.", "No, we use MySQL."),
            ("We use PostgreSQL for the database.", "Actually we use MySQL, not Postgres."),
            ("Use Slack for team chat.", "Use Discord for team chat from now on."),
            ("Always use a linter.", "Never use a linter."),
            (
                "Never use semicolons in tests.",
                "I changed my mind: always use semicolons in tests.",
            ),
            ("we track runs in wandb", "we dont use wandb anymore, we track runs in mlflow"),
            ("Use moment for dates.", "Replace moment with date-fns."),
            ("Indent with tabs.", "I prefer spaces over tabs."),
            (
                "Deploy from the main branch.",
                "Deploy from the release branch, not the main branch.",
            ),
            ("Start method names with 'a_'.", "From now on, prefix your methods with 'x_'."),
            ("The database is MariaDB", "That's wrong, the database is PostgreSQL."),
            ("The database is MariaDB", "We migrated from MariaDB to PostgreSQL last week."),
            ("Run migrations on deploy.", "Don't run migrations on deploy anymore."),
        ],
    );
}

#[test]
fn statements_about_different_things_both_stand() {
    assert_all(
        Verdict::Compatible,
        &[
            ("The production port is 5432.", "No, the staging port is 6543, not 5432."),
            ("The orders service port is 8001.", "The billing service port is 8002."),
            ("EU orders ship within 3 days.", "US orders ship within 9 days."),
            ("Orders from the EU ship within 3 days.", "Orders from the US ship within 9 days."),
            ("Worker 1 is on port 8001.", "Worker 2 is on port 8002."),
            ("The Redis port is 6379.", "The Postgres port is 5432."),
            ("Use Redis for caching.", "Use Postgres for orders."),
            ("We use Redis.", "We use Sentry."),
            ("The build requires Node", "The build requires Python"),
            ("Always use Terraform for infrastructure", "Always use AWS for infrastructure"),
            ("The table has an index on user_id", "The table has an index on created_at"),
            ("Never use eval.", "Never use exec."),
            ("Always import the 'gzip' module.", "Always import the 'os' module."),
            ("Start method names with 'a_'.", "End method names with '_b'."),
            ("End function names with '_a'.", "End function argument names with '_b'."),
            ("Always use pnpm, never yarn.", "Switch from yarn to pnpm."),
            ("Docker builds fail on ARM laptops.", "Never use Docker."),
            ("Run the linter before committing.", "Never run the linter after committing."),
        ],
    );
}

#[test]
fn unsure_cases_are_conflicts() {
    assert_all(
        Verdict::Conflicts,
        &[
            ("We use Postgres.", "We use SQLite."),
            ("We use Postgres.", "Use SQLite instead of Postgres for the tests."),
            (
                "Always run migrations before deploying.",
                "Never run migrations before deploying on Fridays.",
            ),
            ("Always run migrations.", "Never run migrations on Fridays."),
            ("The default branch is master.", "The default branch is now main."),
            ("Always indent with spaces.", "Always indent with tabs in Makefiles."),
            ("The timeout is 30 seconds.", "The payment gateway timeout is 5 seconds."),
        ],
    );
}
