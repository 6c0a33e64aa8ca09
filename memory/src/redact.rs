//! Removes secrets from text. The store runs every string that it writes through here.
//!
//! Hashes, UUIDs and identifiers are left alone: a secret is known by its provider's prefix
//! or by what stands before it, never by looking random.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};
use serde_json::Value;

pub const REDACTED: &str = "[redacted]";
/// What the user marks as private, up to the end of the text if the tag is never closed.
pub(crate) const PRIVATE: &str = r"(?is)<private>(?:.*?</private>|.*)";

/// Names whose value is a secret.
macro_rules! secret_name {
    () => {
        r"(?i:pass(?:word|wd|phrase)|[_.-]pwd|[_.-]pass|secret|token|credentials?|(?:api|access|account|private|secret|signing|encryption|license|master|auth|app)[_. -]?key(?:[_-]base)?)"
    };
}

/// A quoted or a bare value.
macro_rules! value {
    () => {
        r#"(?:\\?"(?P<double>[^"\n]*[^"\\\n])\\?"|'(?P<single>[^'\n]+)'|`(?P<tick>[^`\n]+)`|["']?(?P<bare>[^\s"'`=][^\s"'`]*))"#
    };
}

struct Rule {
    /// With capture groups, the one that matched is the secret; without, the whole match.
    pattern: &'static str,
    /// Tells a secret from code or prose in the same place, given it and the text before it.
    confirm: fn(&str, &str) -> bool,
}

const fn always(pattern: &'static str) -> Rule {
    Rule { pattern, confirm: |_, _| true }
}

const fn unless_placeholder(pattern: &'static str) -> Rule {
    Rule { pattern, confirm: |secret, _| !is_placeholder(secret) }
}

const RULES: [Rule; 14] = [
    always(PRIVATE),
    // The end may have been cut off, so it is optional.
    always(r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z0-9 ]*-----|.*)"),
    always(
        r"(?:[A-Za-z0-9+/=]{16,}\s+)+[A-Za-z0-9+/=]*\s*-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----",
    ),
    always(r"(?-u:\b)eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*"),
    always(concat!(
        r"(?-u:\b)(?:(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|gh[pousr]_[A-Za-z0-9]{20,}",
        r"|github_pat_[A-Za-z0-9_]{22,}|gl(?:pat|dt|rt|ptt)-[A-Za-z0-9_.-]{20,}",
        r"|sk-(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{16,}|sk-[A-Za-z0-9]{20,}",
        r"|[sr]k_(?:live|test)_[A-Za-z0-9]{12,}|whsec_[A-Za-z0-9+/=]{20,}",
        r"|x(?:ox[abeprs]|app)-[A-Za-z0-9-]{10,}|AIza[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_.-]{20,}",
        r"|GOCSPX-[A-Za-z0-9_-]{20,}|npm_[A-Za-z0-9]{30,}|pypi-[A-Za-z0-9_-]{40,}",
        r"|hf_[A-Za-z0-9]{30,}|SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}|do[opr]_v1_[a-f0-9]{40,}",
        r"|shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}|dckr_pat_[A-Za-z0-9_-]{20,}|hv[sb]\.[A-Za-z0-9_-]{24,}",
        r"|lin_api_[A-Za-z0-9]{30,}|ntn_[A-Za-z0-9]{30,}|gsk_[A-Za-z0-9]{40,}|xai-[A-Za-z0-9]{40,}",
        r"|sbp_[a-f0-9]{40}|dapi[a-f0-9]{32}|SK[a-f0-9]{32}|ATATT3[A-Za-z0-9_=-]{40,}",
        r"|sntry[su]_[A-Za-z0-9+/=_]{40,}|glsa_[A-Za-z0-9_]{32,}|tskey-[A-Za-z0-9-]{20,}",
        r"|AGE-SECRET-KEY-1[A-Z0-9]{40,})",
    )),
    always(r"[0-9]{8,10}:AA[A-Za-z0-9_-]{33}"),
    always(r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([A-Za-z0-9/_-]{20,})"),
    unless_placeholder(r#"://[^\s:/@"']*:([^\s/"']+)@"#),
    Rule {
        pattern: r#"(?i-u:authorization["']?\s*[:=]\s*["']?(?:(?:bearer|basic|token|digest|apikey)\s+)?|\bbearer\s+)([A-Za-z0-9._~+/=-]{8,})"#,
        confirm: |secret, _| looks_generated(secret),
    },
    unless_placeholder(r#"(?i-u:\bcookie["']?:\s*["']?)([A-Za-z0-9_.-]+=[^\n"']+)"#),
    unless_placeholder(concat!(
        r"(?:(?-u:\b)curl [^\n|;]*?(?:-u|--user) ?.?[^\s:]+:|(?-u:\b)(?:sshpass|(?:docker|az) login)(?: [^\n|;]*?)? -p ?",
        r"|(?-u:\b)(?:mysql[a-z]*|mariadb)(?: [^\n|;]*?)? -p|(?-u:\b)redis-cli(?: [^\n|;]*?)? -a )",
        value!()
    )),
    Rule {
        pattern: concat!(r"--[a-z-]*", secret_name!(), r" +", value!()),
        confirm: |secret, _| !secret.starts_with('-') && !is_placeholder(secret),
    },
    Rule {
        pattern: concat!(secret_name!(), r#"\\?["'\]]*[ \t]*(?::=|=>|[:=])[ \t]*"#, value!()),
        confirm: is_assigned_secret,
    },
    Rule {
        pattern: concat!(
            secret_name!(),
            r"(?:(?: (?:for|of|on|to|in)(?: [A-Za-z0-9_.@-]+){1,4}?)? (?:is|was|to)(?: now)?:? | )",
            value!()
        ),
        confirm: |secret, before| {
            let stated = before.trim_end_matches([' ', '"', '\'', '`', ':']);
            let shortest = if stated.ends_with(" is") || stated.ends_with(" now") { 6 } else { 10 };
            let is_location = secret.contains("://") || secret.starts_with(['/', '~', '.']);
            let has_digit = secret.bytes().any(|byte| byte.is_ascii_digit());
            let is_quoted_password = before.to_ascii_lowercase().starts_with("pass")
                && stated.ends_with(" is")
                && before.ends_with(['"', '\'']);
            let is_mixed = has_digit && secret.len() >= shortest && looks_generated(secret);
            (is_mixed || is_quoted_password) && !is_location && !is_placeholder(secret)
        },
    },
];

static ANY_RULE: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(RULES.iter().map(|rule| rule.pattern)).expect("valid patterns"));
static EACH_RULE: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    RULES.iter().map(|rule| Regex::new(rule.pattern).expect("a valid pattern")).collect()
});

/// Replaces each secret with [`REDACTED`]. Redacting again changes nothing.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut clean = Cow::Borrowed(text);
    if !ANY_RULE.is_match(text) {
        return clean;
    }
    for (rule, regex) in RULES.iter().zip(EACH_RULE.iter()) {
        if let Some(changed) = apply(rule, regex, &clean) {
            clean = Cow::Owned(changed);
        }
    }
    clean
}

fn apply(rule: &Rule, regex: &Regex, text: &str) -> Option<String> {
    let (mut clean, mut copied, mut from) = (String::new(), 0, 0);
    while let Some(found) = regex.captures_at(text, from) {
        let (whole, secret) = (found.get_match(), secret_span(&found));
        if (rule.confirm)(&text[secret.clone()], &text[whole.start()..secret.start]) {
            clean.push_str(&text[copied..secret.start]);
            clean.push_str(REDACTED);
            (copied, from) = (secret.end, whole.end());
        } else {
            // What was no secret may still hold one, as in `token: {password=…}`. Bounded, so
            // that one endless word is not searched again and again.
            from = text.ceil_char_boundary(secret.start.max(whole.end().saturating_sub(200)));
        }
    }
    (copied > 0).then(|| clean + &text[copied..])
}

fn secret_span(found: &Captures) -> std::ops::Range<usize> {
    let secret = found.iter().skip(1).flatten().next().unwrap_or(found.get_match());
    let mut span = secret.range();
    if found.name("bare").is_some() {
        let kept = secret.as_str().trim_end_matches(['.', ',', ';', ')', '}']);
        span.end = span.start + kept.len();
    }
    span
}

/// Redacts every string of a JSON document, and whatever a secret's name stands for.
pub fn redact_json(value: &mut Value) {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(concat!(secret_name!(), "$")).expect("a valid pattern"));
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = redact(text) {
                *text = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(redact_json),
        Value::Object(fields) => {
            for (name, field) in fields {
                if field.is_string() && NAME.is_match(name) {
                    *field = REDACTED.into();
                }
                redact_json(field);
            }
        }
        _ => {}
    }
}

/// A variable, a template slot or a mask, where a secret could have been.
fn is_placeholder(value: &str) -> bool {
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
    });
    variable
        || value.starts_with(['{', '<', '[', '%'])
        || value.chars().all(|c| matches!(c, '*' | 'x' | 'X' | '.' | '…'))
}

/// Not a word, a number or a name in code.
fn looks_generated(value: &str) -> bool {
    let count = |class: fn(&u8) -> bool| value.bytes().filter(class).count();
    let (digits, upper, lower) =
        (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let mixed_case = upper.min(lower) * 4 >= value.len() && value.len() >= 12;
    (digits > 0 && upper + lower > 0) || mixed_case || value.ends_with('=')
}

fn is_assigned_secret(value: &str, before: &str) -> bool {
    const NOT_A_VALUE: &str = "true false none null nil undefined str string int bool any option \
        required optional password token secret self this await new the a an no yes";
    if is_placeholder(value)
        || value.starts_with(':')
        || NOT_A_VALUE.split(' ').any(|word| word.eq_ignore_ascii_case(value))
    {
        return false;
    }
    let name = before.to_ascii_lowercase();
    let is_password = name.contains("pass") || name.contains("pwd");
    if before.ends_with(['"', '\'', '`']) {
        return is_password || value.len() >= 8;
    }
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || "_.:&".contains(c);
    let head = value.split(['(', '[', '<']).next().unwrap_or_default();
    let is_expression = head.chars().all(is_name_char)
        && (head.len() < value.len() || head.contains(['.', '&']))
        && !looks_generated(head);
    let is_setting = before.ends_with('=') && before.starts_with(|c: char| !c.is_ascii_lowercase());
    let is_code = before.ends_with("= ") && !looks_generated(value);
    let is_long = value.len() >= 6 && (looks_generated(value) || is_setting) || value.len() >= 20;
    !is_expression && !is_code && (is_password || is_long)
}

#[cfg(test)]
mod tests {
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
    fn every_rule_has_a_sample_and_removes_just_the_secret() {
        let mut used = [false; RULES.len()];
        for sample in samples() {
            let (before, rest) = sample.split_once('«').unwrap();
            let (secret, after) = rest.split_once('»').unwrap();
            for (left, right) in [("", ""), ("見て: ", " (see above)")] {
                let text = format!("{left}{before}{secret}{after}{right}");
                assert_eq!(redact(&text), format!("{left}{before}{REDACTED}{after}{right}"));
                ANY_RULE.matches(&text).iter().for_each(|rule| used[rule] = true);
            }
        }
        assert_eq!(used, [true; RULES.len()]);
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
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn json_fields_are_known_by_their_name() {
        let mut value = serde_json::json!({"a": [{"db_password": "x"}], "key": "build-1"});
        redact_json(&mut value);
        assert_eq!(value, serde_json::json!({"a": [{"db_password": REDACTED}], "key": "build-1"}));
    }

    proptest! {
        #![proptest_config(seeded())]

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
}
