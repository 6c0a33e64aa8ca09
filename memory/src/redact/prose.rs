//! A secret that a sentence gives, near the word that says what it is.

use super::names::Sort;
use super::{Span, assignments, line_around, shapes, span_of};
use crate::pattern;
use crate::text::{head, listed, tail};

/// Only the case of ASCII letters is ignored, so some go without their first letter.
const PASSWORD_WORDS: &str = "passwort,kennwort,contraseña,contrasena,clave,senha,palavra-passe,mot de passe,mdp,wachtwoord,\
    hasło,haslo,heslo,lösenord,adgangskode,passord,salasana,jelszó,parola,şifre,Şifre,kata sandi,mật khẩu,κωδικός,ароль,ароля,\
    аролем,密码,密碼,口令,パスワード,暗証番号,비밀번호,비번,암호,पासवर्ड,كلمة المرور,كلمة السر,סיסמה,รหัสผ่าน,identified by,identified with,\
    community string,seed phrase,recovery phrase,securestring";
const TOKEN_WORDS: &str = "schlüssel,clé,chave,chiave,jeton,sleutel,klucz,anahtar,secreto,geheim,люч,окен,екрет,密钥,秘钥,金鑰,令牌,\
    トークン,キー,シークレット,秘密鍵,토큰,키,recovery code,backup code,unseal,http-basic,accounts:";
const LOGIN_WORDS: &str = "log in,logged in,logging in,sign in,signin,signed in,zugangsdaten,identifiants,credenciales,credenciais,\
    огин,账号,admin /,root /,protected by,snmp-server community,unlock,decrypt,encrypted with,connect(,connection(,.begin(,pdo(,construct(,mysqli(";

/// How many words after the cue, and before it, may be the secret.
const REACH: usize = 14;
const REACH_BACK: usize = 8;
const REACH_BYTES: usize = 400;

// A user and a password as arguments, as in `login("kim", "sesame")`.
pattern!(ACCOUNT = r#"^ ?=? ?\(\s*["'][^"' ]+["'], *["']([^"']{6,})["']\s*\)"#);
// The word after one of these is what the sentence is about.
pattern!(
    STATES = r"(?i)(?:^|[\s'’])(?:is|s|its|was|be|to|type|enter|now|just|still|as|ist|lautet|es|est|é|è|er|är|это|теперь|jest|adalah|là|by)[\s:]*$|[:：=—–是为為はが는은][\s、]*$|\s-\s*$"
);

super::words!(
    /// What is said of a password when it is not being given.
SAID_OF_ONE = "wrong incorrect correct invalid valid empty blank missing null none unknown weak strong short long \
    right fine okay same there here secret private secure insecure unsafe safe plaintext cleartext plain random unique \
    hidden shown known given written chosen taken stolen broken forgotten reset unset stale below above elsewhere \
    default temporary simple complex though again today anymore either password string hashes bcrypt scrypt argon login \
    falsch abgelaufen korrekt richtig incorrecta correcta obligatoria obligatoire vault keychain disk stdin console \
    database server client stdout logs output users anyone someone everyone"
);

pub(super) fn cues() -> impl Iterator<Item = (&'static str, Sort)> {
    let lists =
        [(PASSWORD_WORDS, Sort::Password), (TOKEN_WORDS, Sort::Token), (LOGIN_WORDS, Sort::Login)];
    lists.into_iter().flat_map(|(words, sort)| words.split(',').map(move |word| (word, sort)))
}

pub(super) fn find_after_word(text: &str, cue: Span, sort: Sort, found: &mut Vec<Span>) {
    let ending =
        head(&text[cue.end..], 12).chars().take_while(|c| c.is_alphabetic() && *c < '\u{2e80}');
    let has_spaces = text[cue.clone()].ends_with(|c: char| c.is_alphabetic() && c < '\u{2e80}');
    let word = cue.start..cue.end + if has_spaces { ending.map(char::len_utf8).sum() } else { 0 };
    // `mdp` is also in ids, and `clave` in `enclave`. `getConnection(` is meant.
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let is_inside = text[cue.clone()].starts_with(is_letter)
        && text[..cue.start].ends_with(is_letter)
        && cue.len() <= 6;
    if is_inside
        || has_spaces && text[word.end..].starts_with(|c: char| c.is_ascii_alphabetic())
        || cue.len() <= 3 && has_spaces && word != cue
    {
        return;
    }
    if !assignments::find(text, word.clone(), sort, found) {
        find(text, word, sort, found);
    }
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || c >= '\u{2e80}' || "\"'`“”„«»‘’".contains(c);
    text.split(is_gap).filter(|word| word.contains(char::is_alphanumeric))
}

/// A word without the sentence's punctuation and Markdown.
fn core(word: &str) -> &str {
    let word = word
        .trim_start_matches(['(', '[', ':', ','])
        .trim_end_matches(['.', ',', ';', ':', ')', ']', '\\']);
    word.trim_start_matches("**").trim_end_matches("**")
}

pub(super) fn find(text: &str, cue: Span, sort: Sort, found: &mut Vec<Span>) {
    let line = line_around(text, cue.end, REACH_BYTES);
    if sort >= Sort::Login
        && let Some(password) =
            ACCOUNT.captures(&text[cue.end..line.end]).and_then(|account| account.get(1))
    {
        let is_secret = assignments::is_field_secret(password.as_str(), Sort::Password)
            && !shapes::is_reference(password.as_str());
        found.extend(is_secret.then(|| span_of(text, password.as_str())));
    }
    let own = &text[cue.end..line.end];
    // What a line announces may follow on the next.
    let announces = own.trim_end().trim_end_matches('*').ends_with([':', '：'])
        || own.len() < 60 && own.trim_end().ends_with(" is")
        || own.trim().is_empty();
    let next = head(&text[line.end..], REACH_BYTES)
        .lines()
        .map(str::trim)
        .find(|next| !next.is_empty() && !next.starts_with("```"));
    let next = next.filter(|next| {
        announces
            && (words(next).count() <= 3 || head(&text[line.end..], 8).contains("```"))
            && !next.contains(": ")
    });
    let end = next.map_or(line.end, |next| span_of(text, next).end);
    if sort == Sort::Key && !text[cue.clone()].bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return;
    }
    let is_plain_word = !text[cue.clone()].contains(['_', '.', '-'])
        || !text[cue.clone()].contains(char::is_lowercase)
        || own.starts_with(' ');
    for (nth, word) in
        words(&text[cue.end..end]).take(if is_plain_word { REACH } else { 3 }).enumerate()
    {
        let at = span_of(text, word);
        let between = &text[cue.end..at.start];
        let opening = between.char_indices().next_back().filter(|(_, c)| "\"'`“„«‘「".contains(*c));
        let lead = opening
            .map_or(between, |(quote, _)| &between[..quote])
            .trim_end_matches("```")
            .trim_end();
        let is_stated = sort == Sort::Password
            && (nth == 0
                || nth <= 8
                    && STATES.is_match(tail(lead, 16))
                    && !between.contains(". ")
                    && !lead.ends_with('='));
        let quoted = opening.filter(|(quote, _)| {
            !between[..*quote].ends_with(|c: char| c.is_ascii_alphanumeric())
                && (*quote > 0 || !between.is_ascii())
        });
        let quoted = quoted.and_then(|(quote, _)| assignments::quoted(&text[cue.end + quote..end]));
        let secret = match quoted {
            Some(quoted)
                if is_stated && is_quoted_password(quoted, &text[cue.clone()], lead, between) =>
            {
                Some(quoted)
            }
            _ if is_stated && is_stated_password(core(word), nth, lead, &text[at.end..end]) => {
                Some(core(word))
            }
            _ => near(text, word, sort),
        };
        if let Some(secret) = secret {
            let mut span = span_of(text, secret);
            // The rest of the word, which may be beyond what was read.
            span.end += if span.end == end {
                text[end..].find(char::is_whitespace).unwrap_or(text.len() - end)
            } else {
                0
            };
            found.push(span);
        } else if is_stated
            && nth > 0
            && let Some(phrase) = phrase(&text[cue.start..at.start], &text[at.start..end])
        {
            found.push(span_of(text, phrase));
        }
    }
    let before = tail(&text[line.start.min(cue.start)..cue.start], 200);
    if is_plain_word && before.ends_with(|c: char| c == ' ' || !c.is_ascii()) {
        let secrets =
            words(before).rev().take(REACH_BACK).filter_map(|word| near(text, word, sort));
        found.extend(
            secrets
                .filter(|secret| {
                    sort != Sort::Login
                        && (sort == Sort::Password || !shapes::is_hex(secret) || secret.len() == 32)
                })
                .map(|secret| span_of(text, secret)),
        );
    }
}

/// The word, if its shape alone makes it a secret this near to the cue.
fn near<'a>(text: &str, word: &'a str, sort: Sort) -> Option<&'a str> {
    let value = core(word);
    if value.len() < 7
        || value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        || value.contains(['<', '>'])
            && (value.contains("@<") || value.contains(">:") || !shapes::is_random(value, 10))
    {
        return None;
    }
    let is_id = || shapes::follows_an_ids_name(tail(&text[..span_of(text, value).start], 24));
    let is_assignment = value.trim_end_matches('=').contains('=')
        && !shapes::is_random(value.split('=').next()?, 4);
    let is_path = value.starts_with('@')
        || value.matches('/').count() >= 2 && value.contains(['.', '-', '_'])
        || value.contains("://")
        || value.contains("\\n")
        || value.contains("\\u")
        || value.matches('|').count() > 1
        || value.contains("::")
        || value.to_lowercase().starts_with("sha256:");
    let is_machines = || {
        shapes::is_random(value, if sort == Sort::Key { 20 } else { 16 })
            && !value.contains(['(', '{', '[', '<', ','])
            && !shapes::is_location(value)
            && !shapes::is_placeholder(value)
            && !shapes::is_technical(value)
    };
    let has_sign =
        value.trim_matches(['#', '@', '$']).contains(['!', '#', '$', '%', '&', '@', '*', '^']);
    let is_chosen = || {
        shapes::is_password_like(value)
            && (has_sign
                || !shapes::is_hex(value)
                    && !value.contains('/')
                    && (!value.contains('.')
                        || value.starts_with(char::is_uppercase)
                            && value.ends_with(char::is_numeric))
                    && (!value.contains('_')
                        || value.contains(char::is_uppercase)
                            && value.contains(char::is_lowercase)
                            && !value.starts_with("Test"))
                    && value.matches('-').count() < 4)
    };
    let follows_is =
        || text[..span_of(text, value).start].trim_end_matches(['`', '"', '\'']).ends_with(" is ");
    let is_secret = match sort {
        Sort::Password | Sort::Login => {
            is_chosen()
                || is_machines()
                    && !(sort == Sort::Login
                        && shapes::is_hex(value)
                        && !text[..span_of(text, value).start].ends_with("login "))
        }
        Sort::Token => is_machines() || (has_sign || follows_is()) && is_chosen(),
        Sort::Key => {
            is_machines() && !(shapes::is_hex(value) && value.contains('-'))
                || follows_is() && is_chosen() && !value.contains(['-', '_', ':'])
        }
    };
    (is_secret && !is_assignment && !is_path && (has_sign || !is_id())).then_some(value)
}

/// `the password is "open sesame"`, and SQL's `PASSWORD 'sesame'`.
fn is_quoted_password(quoted: &str, cue: &str, lead: &str, between: &str) -> bool {
    let is_code = between.ends_with('`')
        && (shapes::is_identifier(quoted)
            && !shapes::is_password_like(quoted)
            && !shapes::is_compound(quoted)
            || quoted.contains([' ', '(', '"'])
            || shapes::is_technical(quoted));
    let is_stated = !lead.is_empty() || !cue.starts_with('-');
    is_stated
        && quoted.len() >= 4
        && !is_code
        && !quoted.starts_with([' ', ',', '-'])
        && assignments::is_field_secret(quoted, Sort::Password)
        && !shapes::is_reference(quoted)
        && !SAID_OF_ONE.contains(quoted)
        && !quoted.to_lowercase().contains("password ")
}

/// `rest` is what follows the word on its line.
fn is_stated_password(word: &str, nth: usize, lead: &str, rest: &str) -> bool {
    let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
    let is_value = word.len() >= 6
        && !shapes::is_placeholder(word)
        && !shapes::is_location(word)
        && !shapes::is_call(word)
        && !shapes::is_reference(word)
        && !word.starts_with('-');
    let ends_sentence = rest.trim().is_empty()
        || rest.starts_with([',', ';'])
        || rest.starts_with(" and ") && word.len() >= 12;
    let is_last_word = ends_sentence
        && lead.ends_with(" is")
        && word.chars().all(char::is_alphabetic)
        && !shapes::has_an_ending(word)
        && !SAID_OF_ONE.contains(&*word.to_lowercase());
    let is_mixed = shapes::is_mixed(word.trim_end_matches(['?', '!']))
        && !shapes::is_technical(word)
        && !word.contains('/')
        && (!word.contains('=')
            || word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase));
    is_value
        && (is_mixed
            || nth > 0 && (is_number || is_last_word)
            || shapes::is_compound(word) && (nth > 0 || ends_sentence))
}

/// The words of a passphrase, or the four groups of an app password, at the start of `rest`.
fn phrase<'a>(lead: &str, rest: &'a str) -> Option<&'a str> {
    let length = rest.find(|c: char| !c.is_ascii_lowercase() && c != ' ').unwrap_or(rest.len());
    let words: Vec<&str> = rest[..length].split_whitespace().collect();
    let is_content =
        |word: &&&str| word.len() >= 3 && !listed("the and for not that with from you", word);
    let count = match words.iter().take_while(|word| word.len() == 4).count() {
        4.. if !words[..4]
            .iter()
            .any(|word| listed("that with from when then this only used each", word)) =>
        {
            4
        }
        _ if lead.contains("phrase")
            || lead.contains("mnemonic")
            || lead.ends_with('\n') && length == rest.len() =>
        {
            Some(words.iter().take_while(is_content).count())
                .filter(|count| *count >= 4 && !shapes::has_an_ending(words[0]))?
        }
        _ => return None,
    };
    Some(&rest[..span_of(rest, words[count - 1]).end])
}
