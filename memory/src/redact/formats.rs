//! Secrets that their own format gives away.

use super::{Span, shapes};
use crate::pattern;
use crate::text::{head, tail};

pattern!(
    TOKEN =
        r"(?-u)(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,}|gh[pousr]_[A-Za-z0-9]{20,}",
    r"|(?:github_pat_|gl(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-|GR1348941|sk-(?:ant|proj|svcacct|admin|or|lf)-|ya29\.|1//0|GOCSPX-",
    r"|AIza|dckr_(?:pat|oat)_|hv[sbr]\.|pypi-|SG\.|dp\.(?:st|pt|ct|sa)\.|tskey-|x(?:ox[abcdeprs]|oxe\.xox[bp]|app)-|sq0(?:atp|csp)-|PMAK-|NRAK-",
    r"|pscale_(?:pw|tkn|oauth)_|sb_secret_|ops_eyJ|sk\.eyJ|sl\.u?\.?[A-Z])[A-Za-z0-9_.-]{16,}",
    r"|(?:sk-|[sr]k_(?:live|test|prod)_|npm_|hf_|gsk_|xai-|pplx-|r8_|lin_api_|ntn_|secret_|nfp_|rnd_|cio|key-|dapi|do[opr]_v1_|sbp_",
    r"|shp(?:at|ca|pa|ss)_|sq[apu]_|rubygems_|pul-|lsv2_(?:pt|sk)_|xkeysib-|SK|AKCp)[A-Za-z0-9]{20,}",
    r"|(?:whsec_|ATATT3|ATBB|ATCTT3|sntry[su]_|gl(?:sa|c)_|fm[12][ar]?_|AGE-SECRET-KEY-1)[A-Za-z0-9+/=_-]{20,}",
    r"|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]*|(?:[0-9]{6}-){7}[0-9]{6}|LS0tLS1CRUdJTi[A-Za-z0-9+/=]{20,}",
    r"|pat-(?:na|eu)[0-9]-[a-f0-9-]{36}|oy2[a-z0-9]{43}|pat[A-Za-z0-9]{14}\.[a-f0-9]{64}|live_[0-9]{6,}_[A-Za-z0-9]{20,}|[MNO][A-Za-z0-9]{23,27}\.[A-Za-z0-9_-]{6}\.[A-Za-z0-9_-]{27,}",
);
/// Each of these may start a [`HINT`].
pub(super) const CUES: &str = "-----b -----e private-lines :// :aa :*: :54 :64 :15 :25 :26 /services/ /webhook /workflows/ /hooks/catch \
    .atlasv1. q~ $2a$ $2b$ $2y$ $apr1$ $argon2 $1$ $5$ $6$ $y$";
pattern!(
    HINT = r"^(?:-----(?:BEGIN|END) [A-Z0-9 ]*PRIVATE KEY|Private-Lines:|://[^\s/@]*@|://[^\s/:@]*:[^\s@]*@|:AA[A-Za-z0-9_-]{33}",
    r"|:(?:[0-9]{4,5}|\*):[^\s:]+:[^\s:]+:|/(?:services|webhooks?|webhookb2|workflows|hooks/catch)/[A-Za-z0-9/_@-]{20,}",
    r"|\.atlasv1\.|Q~|\$(?:2[aby]|apr1|argon2(?:id|i|d)|[156y])\$)",
);
pattern!(PREFIX = r"^(?:[a-z][a-z0-9]{0,11}[_-]){1,3}");
pattern!(LONG_RUN = r"[A-Za-z0-9_-]*[A-Za-z0-9]{22}[A-Za-z0-9_-]*");
pattern!(
    KEY_LINES =
        r"^(?:[A-Z ]*-----)?(?:(?:\s|\\+[nr]|[>\x22',+]|[A-Za-z-]+: [^\n]*)*[A-Za-z0-9+/=]{16,})+"
);
pattern!(KEY_END = r"-----END [A-Z0-9 ]*-----|Private-MAC: *[a-f0-9]*");
pattern!(KEY_LINES_BEFORE = r"(?:[A-Za-z0-9+/=]{16,}(?:\s|\\n)+)+[A-Za-z0-9+/=]*(?:\s|\\n)*$");
pattern!(
    ESCAPE = r"(?:\\[nrtbf]|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\x[0-9A-Fa-f]{2}|\[[0-9;]*m|/bot| -[A-Za-z])$"
);

super::words!(
    /// Prefixes of objects' ids and of public keys, which are as random as any secret.
PUBLIC_PREFIXES = "pk pub cs pi cus sub price prod acct evt req msg toolu call chatcmpl resp id user org \
    sha1 sha256 sha384 sha512 phc publishable test run file thread asst"
);
/// A private key is at most this long.
const KEY_BYTES: usize = 16_000;
const WORD_BYTES: usize = 1000;
const SHORTEST_TOKEN: usize = 20;

/// The runs that are long enough for a token. Most bytes are skipped unread.
fn long_words(text: &str) -> impl Iterator<Item = Span> {
    let is_part = |byte: &u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'/' | b'+' | b'=')
    };
    let (bytes, mut start) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        while let Some(gap) =
            bytes.get(start..start + SHORTEST_TOKEN)?.iter().rposition(|byte| !is_part(byte))
        {
            start += gap + 1;
        }
        let word = start..start + bytes[start..].iter().take_while(|byte| is_part(byte)).count();
        start = word.end;
        Some(word)
    })
}

fn find_tokens(text: &str, word: Span, found: &mut Vec<Span>) {
    let (until, mut from) = (&text[..word.end], word.start);
    while let Some(token) = TOKEN.find_at(until, from) {
        let (before, body) =
            (tail(&text[..token.start()], 12), token.as_str().trim_end_matches('.'));
        let starts_a_word =
            !before.ends_with(|c: char| c.is_ascii_alphanumeric()) || ESCAPE.is_match(before);
        let is_made_up = || {
            shapes::holds_random(body)
                || body.starts_with("AKIA")
                || !body.contains(char::is_alphabetic)
        };
        let is_real = starts_a_word && is_made_up() && !shapes::is_masked(body);
        found.extend(is_real.then_some(token.start()..token.start() + body.len()));
        from = if is_real {
            token.end()
        } else {
            (token.start() + 2).max(token.end().saturating_sub(200))
        };
    }
}

pub(super) fn holds_a_token(text: &str) -> bool {
    let mut found = Vec::new();
    long_words(text).for_each(|word| find_tokens(text, word, &mut found));
    !found.is_empty()
}

fn find_unknown_tokens(text: &str, word: Span, found: &mut Vec<Span>) {
    if word.len() >= 30 && text[word.clone()].bytes().any(|byte| byte.is_ascii_digit()) {
        let runs = LONG_RUN.find_iter(&text[word]).map(|run| super::span_of(text, run.as_str()));
        found.extend(runs.filter_map(|run| unknown_providers(text, run)));
    }
}

pub(super) fn find(text: &str, found: &mut Vec<Span>) {
    for word in long_words(text) {
        find_tokens(text, word.clone(), found);
        find_unknown_tokens(text, word, found);
    }
    let mut end = 0;
    for at in memchr::memchr3_iter(b'!', b'#', b'@', text.as_bytes()) {
        if at >= end && text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            let own = word_around(text, at..at + 1, |c| {
                c.is_ascii_alphanumeric() || "!#^@$%&*_+-".contains(c)
            });
            end = own.end;
            found.extend(with_a_sign(text, own));
        }
    }
}

/// The secret that the cue at `at` is part of, or leads to.
pub(super) fn find_at(text: &str, at: usize) -> Option<Span> {
    read(text, at..at + HINT.find(head(&text[at..], WORD_BYTES))?.end())
}

fn word_around(text: &str, part: Span, is_part: fn(char) -> bool) -> Span {
    let (before, after) =
        (tail(&text[..part.start], WORD_BYTES), head(&text[part.end..], WORD_BYTES));
    part.start - (before.len() - before.trim_end_matches(is_part).len())
        ..part.end + after.len() - after.trim_start_matches(is_part).len()
}

/// A password before the `@` of an address that is no URL, or a word that can only be a password.
fn with_a_sign(text: &str, word: Span) -> Option<Span> {
    let (before, own, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    if let Some((password, host)) = own.rsplit_once('@') {
        let is_socket =
            matches!(host, "tcp" | "unix") && after.starts_with('(') && before.ends_with(':');
        let has_user = before
            .strip_suffix([':', '/'])
            .is_some_and(|user| user.ends_with(char::is_alphanumeric) && !user.ends_with("mailto"));
        let is_chosen = || {
            password.contains(char::is_uppercase) && shapes::is_password_like(password)
                || shapes::is_random(password, 12) && before.ends_with(':')
        };
        if is_socket && !shapes::is_placeholder(password) || has_user && is_chosen() {
            return Some(word.start..word.start + password.len());
        }
    }
    let is_part = before.ends_with(['.', '\\'])
        || before.ends_with('/') && !own.contains('!')
        || after.starts_with(['/', '(', '['])
        || after.strip_prefix('.').is_some_and(|next| next.starts_with(char::is_alphanumeric));
    (!is_part && shapes::is_strong_password(own)).then_some(word)
}

fn read(text: &str, hint: Span) -> Option<Span> {
    let word = |is_part| word_around(text, hint.clone(), is_part);
    let is_plain: fn(char) -> bool = |c| c.is_ascii_alphanumeric() || "_-~.".contains(c);
    let is_set = |span: &Span| !shapes::is_placeholder(&text[span.clone()]);
    match &text.as_bytes()[hint.clone()] {
        [b'-', _, _, _, _, b'B', ..] | [b'P', ..] => {
            let rest = head(&text[hint.end..], KEY_BYTES);
            let lines = KEY_LINES.find(
                rest.trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9']),
            );
            let lines = lines.map(|lines| super::span_of(rest, lines.as_str()).end);
            // The end may have been cut off.
            let end = KEY_END
                .find(rest)
                .filter(|end| lines.is_some() || shapes::holds_random(&rest[..end.start()]));
            Some(hint.start..hint.end + end.map(|end| end.end()).or(lines)?)
        }
        [b'-', b'-', ..] => {
            let before = tail(&text[..hint.start], KEY_BYTES);
            let end = KEY_END.find(head(&text[hint.start..], 100));
            let end = end.map_or(hint.end, |end| hint.start + end.end());
            Some(hint.start - KEY_LINES_BEFORE.find(before)?.len()..end)
        }
        [b':', b'/', b'/', ..] => in_url(text, hint),
        [b':', b'A', b'A', ..] => {
            let bot =
                text[..hint.start].bytes().rev().take(12).take_while(u8::is_ascii_digit).count();
            (bot >= 6).then(|| hint.start - bot..word(is_plain).end)
        }
        // A line of .pgpass.
        [b':', ..] => {
            let line = word(|c| !c.is_whitespace() && !"\"'`".contains(c));
            let fields = &text[hint.start + 1..line.end];
            let has_names = text[hint.clone()]
                .split(':')
                .skip(2)
                .take(2)
                .all(|name| name == "*" || name.starts_with(char::is_alphabetic));
            let is_host = !text[line.start..hint.start].contains([':', '/'])
                || text[line.start..hint.start].contains('\\');
            Some(hint.end..line.end)
                .filter(|span| has_names && is_host && !fields.starts_with('0') && is_set(span))
        }
        [b'/', ..] => {
            let path = hint.start + 1 + text[hint.start + 1..].find('/')? + 1..hint.end;
            let host = &text[word(is_plain).start..hint.start];
            let is_hook = host.contains("hook")
                || text[hint.clone()].starts_with("/webhook") && host == "api";
            is_hook.then_some(path).filter(|path| {
                shapes::holds_random(&text[path.clone()]) && !shapes::is_masked(&text[path.clone()])
            })
        }
        [b'$', ..] => {
            Some(hint.start..word(|c| c.is_ascii_alphanumeric() || "$./+=,".contains(c)).end)
                .filter(|hash| hash.len() >= 30)
        }
        _ => Some(word(is_plain)).filter(|token| shapes::is_random(&text[token.clone()], 30)),
    }
}

/// The password in a URL, or a token in the user's place.
fn in_url(text: &str, hint: Span) -> Option<Span> {
    let start = hint.start + "://".len();
    // A password may hold an `@` of its own.
    let host = head(&text[hint.end..], 200)
        .split(|c: char| c.is_whitespace() || "/\"'`,".contains(c))
        .next()?;
    let account = &text[start..host.rfind('@').map_or(hint.end - 1, |at| hint.end + at)];
    let Some((user, password)) = account.split_once(':') else {
        return shapes::is_random(account, 16).then_some(start..start + account.len());
    };
    let port = password.split(['/', '?', '#', '"', '\'', ',', ')']).next()?;
    let is_address = port.len() < password.len()
        && (port.bytes().all(|byte| byte.is_ascii_digit()) || port.starts_with(['$', '{']));
    if shapes::is_random(user, 20) {
        return Some(start..start + account.len());
    }
    let is_secret =
        !is_address && !user.contains(['"', '\'', '[']) && !shapes::is_placeholder(password);
    is_secret.then(|| start + user.len() + 1..start + account.len())
}

/// A long run of random capitals, small letters and digits, alone or after a short name.
fn unknown_providers(text: &str, token: Span) -> Option<Span> {
    let (prefix, body) = PREFIX
        .find(&text[token.clone()])
        .map_or(("", &text[token.clone()]), |prefix| text[token.clone()].split_at(prefix.end()));
    let is_public =
        prefix.split(['_', '-']).next().is_some_and(|first| PUBLIC_PREFIXES.contains(first));
    let is_mixed = [char::is_uppercase, char::is_lowercase, char::is_numeric]
        .iter()
        .all(|class| body.contains(class));
    let (before, after) = (tail(&text[..token.start], 24), &text[token.end..]);
    let is_part = before.ends_with(['/', '+'])
        || after.starts_with(['/', '+'])
        || prefix.is_empty()
            && (after.starts_with('=')
                || body.len() > 64
                || body.len() == 64 && before.ends_with('\n'));
    let is_secret = !is_public && !is_part && is_mixed && shapes::is_random(body, 30);
    (is_secret && !shapes::follows_an_ids_name(before)).then_some(token)
}
