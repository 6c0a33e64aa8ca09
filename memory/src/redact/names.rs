//! What a name says of its value, judged by its parts: `DB_PASSWORD_PROD`, `apiKey`, `token-file`.

use super::Span;
use crate::text::listed;

/// One of these is in every name that can stand for a secret.
pub(super) const CUES: &str = "pass pasw pw psw psk secret token key cred auth pat sig salt pepper cookie sessid sid bearer \
    login pin hmac mnemonic seed licen otp appid jwt jsessionid encrypt";

/// The surer that its value is a secret, the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sort {
    /// It may be any key, so the value has to look random.
    Key,
    /// An account, with which a password may be given.
    Login,
    Token,
    Password,
}

super::words!(
    PASSWORDS = "password passwords pasword passwrod passowrd pasw passw masterauth passwd passphrase passcode pwd pw psw pswd pword psk mnemonic"
);
super::words!(
    TOKENS =
        "secret secrets token credential credentials apikey authorization bearer pepper hmac jwt"
);
super::words!(
    KEYS = "key keys tokens sig signature salt cookie phpsessid jsessionid sid license \
    licence totp otp seed pat appid encrypt"
);
super::words!(LOGINS = "login logins auth cred creds authenticate");
super::words!(
    /// With one of these before it, `key`, `pass` or `auth` is no other sort of key, pass or auth.
OF_ACCESS = "api access account private priv secret signing sign encryption encrypt crypto license master \
    auth app client admin root service subscription shared db database user my sql mysql pg postgres redis mongo smtp \
    mail email imap ftp sftp ssh sudo wifi wlan vpn ldap proxy store keystore key cert basic http mqtt require login \
    default new old temp webhook jwt deploy"
);
super::words!(
    OF_ANOTHER_PASS = "first second last next single multi tres over under encom render shadow depth lighting high band must should did all tests test"
);
super::words!(
    /// With one of these before it, a key is for finding things, or is meant to be seen.
NOT_SECRET = "public pub publishable cache foreign sort partition idempotency object s3 routing row kms \
    host site next page continuation cancellation max min num has is use no show hide reset forgot existing recv list"
);
super::words!(
    /// With one of these after it, the name is of something about a secret.
ABOUT_ONE = "file files path dir url uri name names id ids type types kind length len size min max count \
    limit ttl expiry expires expiration lifetime age timeout policy field label header env var variable endpoint \
    enabled required prompt regex pattern arn ref version method mode provider usage budget error message hint \
    placeholder input format algorithm alg encoding location source user username scope scopes prefix index stdin \
    command cmd helper manager rounds strength fingerprint alias at reset host port domain issuer audience description"
);

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// Rules out `path` and `signal` at a glance.
pub(super) fn may_be_a_part(text: &str, cue: Span) -> bool {
    let rest = &text.as_bytes()[cue.end..];
    let letters = rest.iter().take(12).take_while(|byte| byte.is_ascii_lowercase()).count();
    let ending = &text[cue.end..cue.end + letters];
    matches!(
        ending,
        "" | "s"
            | "d"
            | "wd"
            | "word"
            | "words"
            | "ord"
            | "w"
            | "wrod"
            | "owrd"
            | "phrase"
            | "code"
            | "ential"
            | "entials"
            | "orization"
            | "enticate"
            | "nature"
            | "se"
            | "ce"
    )
}

/// The whole name that `cue` is in.
pub(super) fn around(text: &str, cue: Span) -> Span {
    const LONGEST: usize = 100;
    let bytes = text.as_bytes();
    let before = bytes[..cue.start]
        .iter()
        .rev()
        .take(LONGEST)
        .take_while(|&&byte| is_name_byte(byte))
        .count();
    let after =
        bytes[cue.end..].iter().take(LONGEST).take_while(|&&byte| is_name_byte(byte)).count();
    let start = cue.start - before;
    // As in a JSON string's `\npassword`.
    let start = start
        + usize::from(
            before > 0
                && text[..start].ends_with('\\')
                && matches!(bytes[start], b'n' | b't' | b'r'),
        );
    start..start + text[start..cue.end + after].trim_end_matches(['.', '-']).len()
}

/// Without digits. `lower` is the name in lower case.
fn parts<'a>(name: &str, lower: &'a str) -> Vec<&'a str> {
    let (bytes, mut parts, mut start) = (name.as_bytes(), Vec::with_capacity(4), 0);
    for at in 0..=bytes.len() {
        let is_letter = bytes.get(at).is_some_and(u8::is_ascii_alphabetic);
        let is_hump = is_letter
            && at > start
            && bytes[at].is_ascii_uppercase()
            && (bytes[at - 1].is_ascii_lowercase()
                || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase));
        if !is_letter || is_hump {
            parts.extend((at > start).then(|| &lower[start..at]));
            start = at + usize::from(!is_letter);
        }
    }
    parts
}

/// As [`sort_of`], with the word before, as in `API key`.
pub(super) fn sort_at(text: &str, name: Span) -> Option<Sort> {
    // A test's verdict.
    let own = sort_of(&text[name.clone()]).filter(|_| {
        !text[name.start..].starts_with("PASS: ") && !text[name.start..].starts_with("PASS\n")
    })?;
    let before = crate::text::tail(&text[..name.start], 16).strip_suffix(' ');
    let word = before.and_then(|before| before.rsplit(|c: char| !c.is_ascii_alphabetic()).next());
    match word.filter(|word| {
        !word.is_empty()
            && own < Sort::Password
            && text[name.clone()].bytes().all(|byte| byte.is_ascii_alphabetic())
    }) {
        Some(word) if !listed("is use no has", word) => {
            sort_of(&text[name.start - word.len() - 1..name.end])
        }
        _ => Some(own),
    }
}

pub(super) fn sort_of(name: &str) -> Option<Sort> {
    let lower = name.to_ascii_lowercase();
    let (parts, is_setting) =
        (parts(name, &lower), name.contains('_') && !name.contains(char::is_lowercase));
    let sort_of_part = |at: usize| {
        let (part, before) = (parts[at], at.checked_sub(1).map_or("", |before| parts[before]));
        // `DBPASS` and `accesstoken` are two parts.
        let ending = ["password", "passwd", "pwd", "pass", "pw", "secret", "token", "key", "auth"]
            .into_iter()
            .find_map(|end| {
                let start = part.strip_suffix(end).filter(|start| !start.is_empty())?;
                (end.len() > 4
                    || OF_ACCESS.contains(start)
                    || end.starts_with('p') && start.len() > 3 && !OF_ANOTHER_PASS.contains(start))
                .then_some((end, start))
            });
        let (part, before) = ending.unwrap_or((part, before));
        let is_of_access = OF_ACCESS.contains(before) || ending.is_some();
        match part {
            _ if NOT_SECRET.contains(before) && !PASSWORDS.contains(part)
                || matches!(before, "has" | "is" | "use" | "no" | "show" | "hide" | "forgot") =>
            {
                None
            }
            "pass" if is_of_access || is_setting && !OF_ANOTHER_PASS.contains(before) => {
                Some(Sort::Password)
            }
            "pass" | "pin" => Some(Sort::Login),
            "key" | "auth" if is_of_access => Some(Sort::Token),
            "key" | "pat" | "auth" | "salt" if is_setting && at + 1 == parts.len() => {
                Some(Sort::Token)
            }
            _ if PASSWORDS.contains(part) => Some(Sort::Password),
            _ if TOKENS.contains(part) => Some(Sort::Token),
            _ if LOGINS.contains(part) => Some(Sort::Login),
            _ => KEYS.contains(part).then_some(Sort::Key),
        }
    };
    if parts.starts_with(&["public", "key"]) {
        return None;
    }
    let (sort, at) = (0..parts.len()).filter_map(|at| Some((sort_of_part(at)?, at))).max()?;
    let last = parts.last().copied().filter(|_| at + 1 < parts.len());
    match last {
        Some(last) if last == "id" && parts[at] == "secret" => Some(Sort::Key),
        Some(last) if ABOUT_ONE.contains(last) => None,
        Some(_) if sort == Sort::Password && !is_setting => Some(Sort::Token),
        _ => Some(sort),
    }
}

/// Whether a field of a secret, such as its `name`, only describes it.
pub(super) fn is_about_one(name: &str) -> bool {
    parts(name, &name.to_ascii_lowercase()).last().is_some_and(|last| ABOUT_ONE.contains(last))
}
