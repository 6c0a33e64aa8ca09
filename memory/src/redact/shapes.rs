//! What a value looks like by itself.

use super::names;
use crate::pattern;

pattern!(
    PLACEHOLDER = r"^(?:(?:PASS(?:WORD)?|password)$|\$(?:[{(]|[A-Z_][A-Z0-9_]*$|[a-z_][A-Za-z_]*(?:$|->|\[|\.)|[0-9]$|env:|[A-Z_]+[^A-Za-z0-9])|[#@]\{|\{\{|\{[A-Za-z_0-9.\[\]'\x22()]*\}|<[^>]*(?:>|$)|\[[A-Za-z _-]*\]",
    r"|%[A-Za-z_]+%$|%[sdvq]$|%\(|@[A-Za-z_.]+@?$|:[a-z_]+$|\?$|ENC[(\[]|!(?:vault|Ref|Sub|GetAtt|secret|env))",
    r"|(?i:^(?:your|my-?own|insert|enter|replace|put)[ _-]|^your[a-z]*$|[ _-]here$|placeholder|redacted|^change[_-]?me$|^(?:todo|tbd|n/a|dummy|example)$)",
);
pattern!(MASK = r"\*\*\*|•••|(?i:xxxx)|\.\.\.|…|00000000");
pattern!(
    LOCATION = r"^(?:[a-z][a-z0-9+.-]*://|(?:~|\.\.?|\$[A-Z_]+)?/[A-Za-z0-9_.@-]+(?:/|$)|[A-Za-z]:\\|arn:|projects/|file:|classpath:)",
    r"|^[A-Za-z0-9_./-]+\.(?:json|ya?ml|toml|env|pem|key|crt|pub|p12|pfx|jks|keystore|txt|md|conf|cfg|ini|xml|html?|css|sh|sql|db|log|lock|csv|zip|gz|enc|gpg|age",
    r"|[jt]sx?|py|rs|go|rb|java|kt|cs|php|swift|vue|[ch]|cpp|com|org|net|io|dev|local|internal)(?::[0-9:-]+)?$|^[A-Za-z0-9_.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}$",
);
pattern!(
    TECHNICAL = r"^(?i:sha|md|argon|pbkdf|aes|base|oauth|utf|rsa|ed|curve|secp|ecdsa|bcrypt|scram|[hre]s|rfc|cve|iso|u?int|float|ipv|tls|ssl|http|wpa",
    r"|pkcs|ntlm|fido|chacha|blake|python|node|php|java|win|windows|ubuntu|debian|log|auth|hmac|latin|ec|arm|amd)[-_v]?[0-9][A-Za-z0-9._/+-]{0,18}$|^[A-Za-z][0-9]+(?:[._-][a-z0-9.]+)*$",
    r"|^[A-Z]{2,10}[-#][0-9]+$|^[A-Za-z@/._-]+[0-9]?[@#=:^~-]+v?[0-9]+\.[0-9x.]+|^[0-9][0-9.,:/_TZ+-]*[a-z%]{0,3}(?:-[a-z]+)*$|^(?i:1password|2fa|i18n|l10n|a11y)",
    r"|^(?:[0-9A-Fa-f]{2}:){5,}",
);
// A name such as `web-app-2`, `postgres:16` or `deploy@web1`.
pattern!(SLUG = r"^(?:[a-z]+[_:@-])+(?:[0-9]{1,3}|[a-z]+[0-9]{0,3})[a-z]{0,2}(?:[_-][a-z]+)*$");
pattern!(
    TECHNICAL_PART = r"(?i:sha|md|argon|pbkdf|aes|base|oauth|auth|utf|rsa|int|float|ipv|http|ec)-?[0-9]+|[VS][0-9](?:\b|[A-Z][a-z]{2})|E2E|K8s"
);
pattern!(
    NAMES_AN_ID = r"(?i)(?:commit|nonce|etag|address|h1|sha[0-9]*|hash|digest|checksum|fingerprint|ids?|uuid|kid|rev|trace|request|version|branch|public|pub|ssh-[a-z0-9]+|\bin|\bat|named|called)[\s:=`'\x22\\(]*$"
);
// How adjectives, participles and abstract nouns end.
pattern!(
    ENDING = r"(?:ed|ing|ly|[ai]ble|ive|ous|ful|less|[ea]nt|[ea]nce|al|ic|ary|ory|[st]ion|ity|ness|ure|n't|lich|ung|oire|ori[ao]|ad[ao]|ect[ao]?)s?$"
);
// A method, as Java's and Ruby's docs write it.
pattern!(MEMBER = r"^[A-Z][A-Za-z0-9]*#[a-z][A-Za-z_]*[?!]?$");
pattern!(CALL = r"^[&*!@]?[A-Za-z_$][A-Za-z_$.:>?-]*(?:[0-9]{1,3}[A-Za-z_.]*)?!?[(\[<{]|^[(\[{]");
pattern!(
    IDENTIFIER =
        r"^[&*!]?[A-Za-z_][A-Za-z_]*[0-9]?(?:(?:\??\.|::|->)[A-Za-z_][A-Za-z_0-9]*)*[!?]?$"
);

super::words!(
    /// What code reads its settings from.
RECEIVERS = "process os env self this config cfg conf settings req request var local data args opts options \
    params props form body user ctx context import state values module res response input e r c s"
);

/// A variable, a template slot or a mask, where a secret could have been.
pub(super) fn is_placeholder(value: &str) -> bool {
    !value.contains(char::is_alphanumeric)
        || value.starts_with("*.")
        || PLACEHOLDER.is_match(value)
        || is_masked(value)
}

pub(super) fn is_masked(value: &str) -> bool {
    MASK.is_match(value) && !holds_random_run(value, 24)
        || value.bytes().all(|byte| byte.eq_ignore_ascii_case(&b'x'))
}

/// A path, a file or an address.
pub(super) fn is_location(value: &str) -> bool {
    LOCATION.is_match(value)
        && !(value.starts_with('/') && !value.contains(['.', '-', '_']) && is_random(value, 30))
}

/// `Tiger(Lily)7`: no call is followed at once by a digit or a letter.
fn is_bracketed_password(value: &str) -> bool {
    value.starts_with(char::is_uppercase)
        && value.ends_with(char::is_alphanumeric)
        && value.contains(char::is_numeric)
        && !value.contains(['.', ',', ':', '\\', '='])
        && value.matches(['(', '[', '{', '<']).count()
            == value.matches([')', ']', '}', '>']).count()
}

/// Several words that have been joined to one, as no language's own word is.
pub(super) fn is_compound(word: &str) -> bool {
    let parts = word.split(['-', '.', '_']).filter(|part| part.len() >= 2).count()
        + word.chars().skip(1).filter(|c| c.is_uppercase()).count();
    word.chars().all(|c| c.is_alphanumeric() || "-._".contains(c))
        && word.contains(char::is_lowercase)
        && (parts >= 3
            || word.len() >= 11
                && word.chars().all(|c| c.is_ascii_lowercase())
                && !ENDING.is_match(word))
}

pub(super) fn has_an_ending(word: &str) -> bool {
    ENDING.is_match(word)
}

pub(super) fn is_call(value: &str) -> bool {
    CALL.is_match(value)
        && !is_bracketed_password(value)
        && !value.split(['(', '[', '<', '{']).next().is_some_and(|name| is_random(name, 8))
}

pub(super) fn is_identifier(value: &str) -> bool {
    IDENTIFIER.is_match(value) && !is_random(value, 10)
}

/// A name in code for the secret, such as `user.password` or `API_KEY`.
pub(super) fn is_reference(value: &str) -> bool {
    let receiver = value
        .split_once(['.', ':', '?'])
        .is_some_and(|(first, _)| RECEIVERS.contains(&*first.to_lowercase()));
    is_identifier(value)
        && (receiver
            || value.contains("::")
            || value.starts_with(['&', '*'])
            || names::sort_of(value).is_some())
}

/// How often a run of letters and digits changes between digits, capitals and small letters,
/// other than at the capital of a word.
fn changes(run: &[u8]) -> usize {
    let class =
        |byte: u8| u8::from(byte.is_ascii_digit()) + 2 * u8::from(byte.is_ascii_uppercase());
    let starts_a_word = |at: usize| {
        run[at].is_ascii_uppercase()
            && run.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase))
    };
    (1..run.len())
        .filter(|&at| {
            class(run[at - 1]) != class(run[at]) && !starts_a_word(at) && !starts_a_word(at - 1)
        })
        .count()
}

/// Whether it is mostly words that start with capitals, as names in code are.
fn is_camel_case(run: &[u8]) -> bool {
    let is_word = |rest: &&[u8]| {
        rest.len() >= 2 && rest.iter().any(|byte| b"aeiouy".contains(byte)) || rest.len() >= 4
    };
    let in_words: usize = run
        .split(|byte| !byte.is_ascii_lowercase())
        .filter(is_word)
        .map(|rest| rest.len() + 1)
        .sum();
    run.iter().any(u8::is_ascii_uppercase)
        && in_words * 100 >= run.len() * if run.iter().any(u8::is_ascii_digit) { 85 } else { 65 }
}

/// Its runs of letters and digits, but for names.
fn runs(value: &str) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).filter(|run| !is_camel_case(run))
}

fn holds_random_run(value: &str, shortest: usize) -> bool {
    runs(value).any(|run| run.len() >= shortest && changes(run) >= 3.max(run.len().min(40) / 8))
}

pub(super) fn holds_random(value: &str) -> bool {
    holds_random_run(value, 8) || is_random(value, 16)
}

/// Whether a machine made it up.
pub(super) fn is_random(value: &str, shortest: usize) -> bool {
    value.len() >= shortest
        && !value.contains(char::is_whitespace)
        && runs(value).map(changes).sum::<usize>() >= 3.max(value.len().min(48) / 7)
}

pub(super) fn is_hex(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Whether it has more than words have: a digit or a sign among its letters.
pub(super) fn is_mixed(value: &str) -> bool {
    let has_more = value.contains(|c: char| c.is_ascii_digit() || "!#$%&*+?@^~=".contains(c));
    has_more && value.contains(char::is_alphabetic) || is_random(value, 10)
}

/// Whether it is like a password even with nothing but a nearby word to say so.
pub(super) fn is_password_like(value: &str) -> bool {
    let is_code = || {
        is_call(value)
            || value.contains(['(', ')', '<', '>', '{', '}', '[', '\\', '|'])
                && !is_bracketed_password(value)
                && (!is_random(value, 10) || value.contains('.'))
    };
    let has_digits = || {
        let digits =
            TECHNICAL_PART.replace_all(value, "").bytes().filter(u8::is_ascii_digit).count();
        let has_both_cases =
            value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
        digits >= 2
            || digits == 1
                && (has_both_cases && value.len() >= 9 || runs(value).any(|run| changes(run) >= 2))
    };
    let inner = value
        .trim_start_matches(['@', '#', '$', '*', '&', '!', '~', '+'])
        .trim_end_matches(['?', '*', '+', '%', '=']);
    let has_sign = !inner.contains("*.")
        && inner.trim_end_matches('!').contains(|c| "!#$%&*@^".contains(c))
        || inner.ends_with('!')
            && inner.chars().skip(1).any(|c| c.is_uppercase() || c.is_numeric())
            && inner.contains(char::is_lowercase);
    (7..=200).contains(&value.len())
        && value.chars().filter(|c| c.is_alphabetic()).count() >= 3
        && (has_sign || value.contains(char::is_numeric) && has_digits() || is_random(value, 12))
        && !value.starts_with('-')
        && !(is_placeholder(value)
            || is_location(value)
            || is_technical(value)
            || SLUG.is_match(value)
            || is_code())
}

/// Whether what comes after `before` is said to be an id, a hash or the like.
pub(super) fn follows_an_ids_name(before: &str) -> bool {
    NAMES_AN_ID.is_match(before)
}

/// Whether it could be little else than a password, wherever it stands.
pub(super) fn is_strong_password(value: &str) -> bool {
    let has = |class: fn(char) -> bool| value.contains(class);
    let is_reference = value.split_once(['#', '@']).is_some_and(|(name, rest)| {
        name.chars().all(char::is_alphabetic)
            && rest.trim_start_matches(['v', 'L']).parse::<u32>().is_ok()
    });
    value.len() >= 10
        && has(char::is_uppercase)
        && has(char::is_lowercase)
        && has(char::is_numeric)
        && value.starts_with(char::is_alphanumeric)
        && !is_reference
        && !MEMBER.is_match(value)
        && (!value.contains(['%', '&', '$', '*']) || value.contains('!'))
        && is_password_like(value)
}

/// Whether it has digits among its letters, or capitals as well as small letters and digits.
pub(super) fn is_varied(value: &str) -> bool {
    let has_both_cases = value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
    value.contains(char::is_numeric) && (has_both_cases || runs(value).any(|run| changes(run) >= 2))
}

pub(super) fn is_slug(value: &str) -> bool {
    SLUG.is_match(value)
}

/// An algorithm, a version, a ticket, a date or a quantity.
pub(super) fn is_technical(value: &str) -> bool {
    TECHNICAL.is_match(value)
        && !(is_random(value, 14) && value.matches(char::is_alphabetic).count() > 3)
}

/// Whether it would not turn up as an ordinary word or name.
pub(super) fn is_distinctive(secret: &str) -> bool {
    let words = secret.split(|c: char| !c.is_alphabetic()).count();
    secret.len() >= 6 && is_mixed(secret) && !is_technical(secret)
        || secret.len() >= 8 && secret.bytes().all(|byte| byte.is_ascii_digit())
        || (words > 2 && secret.len() >= 12 || words == 1 && secret.len() >= 16)
            && !is_reference(secret)
}
