//! A secret that a sentence gives, near the word that says what it is.

use super::names::Sort;
use super::{Span, assignments, line_around, shapes, span_of};
use crate::pattern;
use crate::text::{head, listed, tail};

/// Only the case of ASCII letters is ignored, so some go without their first letter.
const PASSWORD_WORDS: &str = "passwort,kennwort,contraseña,contrasena,clave,senha,palavra-passe,mot de passe,mdp,wachtwoord,\
    hasło,haslo,heslo,lösenord,adgangskode,passord,salasana,jelszó,parola,şifre,Şifre,kata sandi,mật khẩu,κωδικός,ароль,ароля,\
    аролем,密码,密碼,口令,パスワード,暗証番号,비밀번호,비번,암호,पासवर्ड,كلمة المرور,كلمة السر,סיסמה,รหัสผ่าน,identified by,identified with,\
    community string,wpa key,wpa2 key,wpa3 key,wifi key,wi-fi key,network key,sudo asks,seed phrase,recovery phrase,securestring";
const TOKEN_WORDS: &str = "schlüssel,clé,chave,chiave,jeton,sleutel,klucz,anahtar,secreto,geheim,люч,окен,екрет,密钥,秘钥,金鑰,令牌,\
    トークン,キー,シークレット,秘密鍵,토큰,키,recovery code,backup code,unseal,http-basic,accounts:";
const LOGIN_WORDS: &str = "log in,logged in,logging in,sign in,signin,signed in,zugangsdaten,identifiants,credenciales,credenciais,\
    огин,账号,admin /,root /,protected by,community ,unlock,decrypt,encrypted,opens with, p: ,connect(,connection(,.begin(,pdo(,construct(,mysqli(";

/// How many words after the cue, and before it, may be the secret.
const REACH: usize = 14;
const REACH_BACK: usize = 8;
const REACH_BYTES: usize = 400;
const MAX_WORD_BYTES: usize = 2000;
const SHORT_LINE_BYTES: usize = 100;

// A user and a password as arguments, as in `login("kim", "sesame")`.
pattern!(ACCOUNT = r#"^ ?=? ?\(\s*["'][^"' ]+["'], *["']([^"']{6,})["']\s*\)"#);
// As in `jwt.sign(claims, "sesame")`.
pattern!(SIGNING = r#"^\((?:\{[^}]*\}|[A-Za-z_.]+), *["']([^"']{6,})["']"#);
// As in "the tests pass on …".
pattern!(AS_A_VERB = r"^ (?:on|in|with|under|against|after|when|through|along|a|an|locally)\b");
// A list's line, up to its first word.
pattern!(ITEM = r"^\s*(?:[-*•]\s+|[0-9]{1,2}[.)]\s+)?");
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
    let name = &text[cue.clone()];
    if sort == Sort::Key && !name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return;
    }
    let line = line_around(text, cue.end, REACH_BYTES);
    let rest = &text[cue.end..line.end];
    if name.eq_ignore_ascii_case("pass") && AS_A_VERB.is_match(rest) {
        return;
    }
    let is_in_code = name.contains(['_', '.', '-'])
        && name.contains(char::is_lowercase)
        && !rest.starts_with(' ');
    let sentence =
        Sentence { text, cue: cue.clone(), sort, end: sentence_end(text, cue.end..line.end) };
    let following = words(&text[cue.end..sentence.end]).take(if is_in_code { 3 } else { REACH });
    let mut secrets: Vec<&str> =
        following.enumerate().filter_map(|(nth, word)| sentence.secret_at(nth, word)).collect();
    secrets.extend(in_call(name, rest).filter(|_| sort >= Sort::Login));
    let before = tail(&text[line.start.min(cue.start)..cue.start], 200);
    if !is_in_code && sort != Sort::Login && before.ends_with(|c: char| c == ' ' || !c.is_ascii()) {
        // A commit is often named before what it does.
        let is_no_commit =
            |word: &&str| sort == Sort::Password || !shapes::is_hex(word) || word.len() == 32;
        secrets.extend(
            words(before)
                .rev()
                .take(REACH_BACK)
                .filter_map(|word| near(text, word, sort))
                .filter(is_no_commit),
        );
    }
    let is_a_verdict = name.eq_ignore_ascii_case("pass");
    if matches!(sort, Sort::Login | Sort::Password)
        && !is_in_code
        && !is_a_verdict
        && secrets.is_empty()
    {
        secrets.extend(in_lines_around(text, line.clone()));
    }
    for mut span in secrets.into_iter().map(|secret| span_of(text, secret)) {
        // The rest of the word, which may be beyond what was read.
        if span.end == sentence.end {
            let rest = head(&text[span.end..], MAX_WORD_BYTES);
            span.end += rest.find(char::is_whitespace).unwrap_or(rest.len());
        }
        found.push(span);
    }
    if sort >= Sort::Token && ends_with_a_colon(rest) && rest.len() < SHORT_LINE_BYTES {
        found.extend(in_list(&text[line.end..]).map(|item| span_of(text, item)));
    }
}

fn ends_with_a_colon(line: &str) -> bool {
    line.trim_end().trim_end_matches('*').ends_with([':', '：'])
}

/// The items of the list that `below` starts with, if each is like a secret.
fn in_list(below: &str) -> impl Iterator<Item = &str> {
    let lines = head(below, MAX_WORD_BYTES).trim_start().lines();
    let items = lines.filter(|line| !line.contains("```")).map(|line| {
        words(&line[ITEM.find(line).map_or(0, |item| item.end())..]).map(core).collect::<Vec<_>>()
    });
    let is_secret = |word: &&str| {
        let is_code = word.len() >= 8
            && word.contains(char::is_numeric)
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            && (shapes::is_varied(word) || shapes::is_hex(word));
        is_code || shapes::is_password_like(word) && !word.contains(['_', '/', '='])
    };
    items.take_while(move |item| !item.is_empty() && item.iter().all(is_secret)).flatten()
}

/// What the `rest` of a line announces may follow on the next.
fn sentence_end(text: &str, rest: Span) -> usize {
    let (own, after) = (text[rest.clone()].trim_end(), head(&text[rest.end..], REACH_BYTES));
    let announces =
        own.is_empty() || ends_with_a_colon(own) || own.len() < 60 && own.ends_with(" is");
    let is_value = |next: &&str| {
        (words(next).count() <= 3 || head(after, 8).contains("```")) && !next.contains(": ")
    };
    let next =
        || after.lines().map(str::trim).find(|next| !next.is_empty() && !next.starts_with("```"));
    announces.then(next).flatten().filter(is_value).map_or(rest.end, |next| span_of(text, next).end)
}

/// Passwords in the short lines next to this one, as when an account is given line by line.
fn in_lines_around(text: &str, line: Span) -> impl Iterator<Item = &str> {
    let is_short = |line: &&str| {
        line.len() <= SHORT_LINE_BYTES
            && words(line).count() <= 4
            && !line.contains(['(', '{', '='])
    };
    let above = tail(&text[..line.start], REACH_BYTES).lines().next_back().filter(is_short);
    let below = head(&text[line.end..], REACH_BYTES).lines().skip(1).take(3).take_while(is_short);
    let values = above
        .into_iter()
        .chain(below)
        .filter_map(|line| words(line).next_back()?.rsplit(':').next());
    values.filter(move |value| {
        shapes::is_varied(value)
            && !shapes::is_random(value, 20)
            && near(text, value, Sort::Login).is_some()
    })
}

/// An argument of the call whose name the cue is.
fn in_call<'a>(name: &str, rest: &'a str) -> Option<&'a str> {
    let arguments = if name.contains("jwt.") { &SIGNING } else { &ACCOUNT };
    let value = arguments.captures(rest)?.get(1)?.as_str();
    (assignments::is_field_secret(value, Sort::Password) && !shapes::is_reference(value))
        .then_some(value)
}

/// From a cue to the end of what it can refer to.
struct Sentence<'a> {
    text: &'a str,
    cue: Span,
    sort: Sort,
    end: usize,
}

impl<'a> Sentence<'a> {
    /// The secret that is, or starts at, the `nth` word after the cue.
    fn secret_at(&self, nth: usize, word: &'a str) -> Option<&'a str> {
        let (Self { text, cue, sort, end }, at) = (self, span_of(self.text, word));
        let (value, before) = (core(word), text[..at.start].trim_end_matches(['`', '(']));
        let is_commit = value.len() == 40
            && shapes::is_hex(value)
            && nth > 1
            && !STATES.is_match(tail(before.trim_end_matches(['"', '\'']), 16));
        let is_host = *sort == Sort::Login
            && value.contains('-')
            && !value.contains(char::is_uppercase)
            && ["to ", " on ", " at "].iter().any(|word| before.ends_with(word));
        if is_commit || is_host {
            return None;
        }
        if *sort != Sort::Password || nth > 8 {
            return near(text, word, *sort);
        }
        let between = &text[cue.end..at.start];
        let opening = between
            .char_indices()
            .next_back()
            .filter(|(_, c)| "\"'`“„«‘「".contains(*c))
            .map(|(quote, _)| quote);
        let lead = between[..opening.unwrap_or(between.len())].trim_end_matches("```").trim_end();
        let is_stated = nth == 0
            || STATES.is_match(tail(lead, 16)) && !between.contains(". ") && !lead.ends_with('=');
        let in_quotes = || {
            // Not an apostrophe, nor the quote that closes the cue.
            let opens = |quote: &usize| {
                !between[..*quote].ends_with(|c: char| c.is_ascii_alphanumeric())
                    && (*quote > 0 || !between.is_ascii())
            };
            let quoted = assignments::quoted(&text[cue.end + opening.filter(opens)?..*end])?;
            is_quoted_password(quoted, &text[cue.clone()], lead, between).then_some(quoted)
        };
        let bare = || {
            Some(core(word)).filter(|word| is_stated_password(word, nth, lead, &text[at.end..*end]))
        };
        let stated = is_stated.then(|| in_quotes().or_else(bare)).flatten();
        let is_app_password =
            text[..cue.start].ends_with("app ") || text[..cue.start].ends_with("App ");
        let rest = text[at.start..*end].trim_start_matches('(');
        let in_words = || {
            (is_stated && nth > 0 || is_app_password)
                .then(|| phrase(&text[cue.start..at.start], rest))
                .flatten()
        };
        stated.or_else(|| near(text, word, *sort)).or_else(in_words)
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
    let is_name = shapes::is_technical(word)
        || word.contains('/')
        || word.contains(':') && shapes::is_slug(word);
    let is_mixed = shapes::is_mixed(word.trim_end_matches(['?', '!']))
        && !is_name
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
            .any(|word| listed("that with from when then this only used each into will work does must have been here",word)) =>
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
