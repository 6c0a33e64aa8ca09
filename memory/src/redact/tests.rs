use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// Text with the secret between `«»`. Built from pieces, so that scanners leave this file be.
fn samples() -> Vec<String> {
    let random = "q7Zp2Lm9Xw4Rt8Vb1Nc6Hd3Jf5Gk0SaYe2Ui4Oo6Pl8M";
    let prefixes = "ghp_ github_pat_ glpat- sk-ant-api03- sk-proj- sk- sk_live_ whsec_ xoxb- \
        AIza ya29. npm_ pypi- hf_ dckr_pat_ hvs. gsk_";
    let mut samples: Vec<String> =
        prefixes.split(' ').map(|prefix| format!("«{prefix}{random}»")).collect();
    let (begin, end) = ("-----BEGIN RSA PRIVATE", "-----END RSA PRIVATE");
    samples.extend([
        format!("«{}IOSFODNN7EXAMPLE»", "AKIA"),
        format!("«{begin} KEY-----\n{random}\n{end} KEY-----»"),
        format!("«{random}\n{random}\n{end} KEY-----»"),
        format!("«eyJ{random}.eyJ{random}.{random}»"),
        format!("«123456789:AA{}»", &random[..33]),
        format!("https://hooks.slack.com/services/«T000/B000/{random}»"),
        format!("curl -H 'Authorization: Bearer «{random}»'"),
        format!("X-Api-Key: «{random}»"),
        format!("aws_secret_access_key = «{random}»"),
        format!("our API key is «{random}»."),
        format!("use the token «{random}» for it"),
    ]);
    let literal = [
        "postgres://app:«p@ss-word»@db.internal:5432/shop",
        "my address is «<PRIVATE>12 Elm\nStreet</private>».",
        "redis://:«sesame»@cache",
        "see «<private>a <private>b</private> c</private>» too",
        "use the <private> tag, as in «<private>this</private>»",
        "«<private>a `</private>` b</private>»",
        "     1\tkind: Secret\n     2\tdata:\n     3\t  url: «c2VzYW1l»\n---",
        "+kind: Secret\n+data:\n+  url: «c2VzYW1l»\n---",
        "Authorization: Basic «dXNlcjpwYXNzd29yZA==»",
        "Cookie: «session=abc123; theme=dark»\n",
        "curl -s -u admin:«sesame» localhost",
        "mysql -u root -p«sesame» shop",
        "psql --password «sesame» shop",
        "export DB_PASSWORD=«sesame»",
        "STRIPE_SECRET=«opensesame»",
        "password: «sesame»",
        r#"{"client_secret": "«open sesame»"}"#,
        r#"{\"password\": \"«sesame»\"}"#,
        "password = '«pässwörd»'",
        "the password for the staging database is «hunter22».",
        "the admin password is \"«open sesame»\"",
    ];
    samples.extend(literal.map(String::from));
    samples
}

#[test]
fn just_the_secret_is_removed() {
    for sample in samples() {
        let (before, rest) = sample.split_once('«').unwrap();
        let (secret, after) = rest.split_once('»').unwrap();
        for (left, right) in [("", ""), ("見て: ", " (see above)")] {
            let text = format!("{left}{before}{secret}{after}{right}");
            assert_eq!(redact(&text), format!("{left}{before}{REDACTED}{after}{right}"));
        }
    }
}

#[test]
fn near_misses_are_left_alone() {
    for text in [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "id 123e4567-e89b-12d3-a456-426614174000",
        "max_tokens=4096 and token = lexer.next()",
        "fn login(password: &str, token: String)",
        "password = read_password()",
        "password=$DB_PASSWORD token: ${{ secrets.TOKEN }}",
        "Token::Identifier and the risk-assessment-of-the-new-release",
        "https://example.org:8080/a@b",
        "the password is hashed with Argon2id",
        "SyntaxError: Unexpected token '<'",
        "mysql --port 3306 and mkdir -p build",
        "Bearer authentication is required",
        "if token == expected_value_from_header",
        "Never call S3Client#putObject or Vector3#normalize directly",
        "The login page must use LoginFormV2Component",
        "Token refresh broke, so revert 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Never log in to prod-db-01a-eu2 by hand",
        "mkdir -p Build2024Output && gh secret set DEPLOY_KEY_2024",
        "The tests pass on iPhone15Pro",
        "Write about <private> in the docs, and close it with a </private> tag",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn a_list_is_removed_whole_and_a_long_command_wherever_its_password_is() {
    let list = "Recovery codes:\n\n1. 4f9a1-c07be  81d2e-99a0c\n2. 77310942\nThanks";
    let left = format!("Recovery codes:\n\n1. {REDACTED}  {REDACTED}\n2. {REDACTED}\nThanks");
    assert_eq!(redact(list), left);
    assert_eq!(redact("mail it to <private> Kim Lee"), format!("mail it to {REDACTED}"));
    for length in 950..1010 {
        let start = format!("curl -H {} -u kim:", "a".repeat(length));
        assert_eq!(redact(&format!("{start}quokka4711 host")), format!("{start}{REDACTED} host"));
    }
}

#[test]
fn json_fields_are_known_by_their_name() {
    let mut value = serde_json::json!({"a": [{"db_password": "abc"}], "key": "build-1"});
    redact_json(&mut value);
    assert_eq!(value, serde_json::json!({"a": [{"db_password": REDACTED}], "key": "build-1"}));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn ids_and_hashes_are_left_alone(seed: u128, cue in "(?i)(mdp|clave|senha|pw|pwd|key|pat|sid|7z|rar)") {
        let id = Id::from(seed).to_string();
        for text in [format!("{}{cue}{}", &id[..9], &id[9..20]), format!("{seed:032x}"), id] {
            prop_assert_eq!(redact(&text), text.as_str());
        }
    }

    #[test]
    fn redacting_twice_is_redacting_once(
        parts in prop::collection::vec(
            prop_oneof![prop::sample::select(samples()), "\\PC{0,12}"], 0..5
        )
    ) {
        let text = parts.join(" ").replace(['«', '»'], "");
        let once = redact(&text);
        prop_assert_eq!(redact(&once), once.as_ref());
    }
}
