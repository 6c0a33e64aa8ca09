//! A value that is given to a name, in any language, file format or option.

use super::names::{self, Sort};
use super::{Span, line_around, shapes, span_of};
use crate::pattern;
use crate::text::{head, listed, tail};

pattern!(
    SEPARATOR = r#"^(?:(?:\\*["'`\]*]|\)){0,4}[ \t]*(?:\[[0-9]*\][ \t]*)?(?:(?::[ ]?[&A-Za-z_.\[\]<>?' ]{3,24}?| string) +=|:=|\?=|=>|===?|<-|->|[:=：→])(?:\*\*|\x1b\[[0-9;]*m)?"#,
    r#"|\\*["']?,?(?:\s|\\n)+\\*["']?(?i:(?:parameter)?value|default)\\*["']? *[:=]|\\*["'] *,|\(|</key>\s*<string>|</(?i:name)>\s*<(?i:value)>|>\s*<(?i:value)>|" *\{[^}]{0,200}?\bdefault *=|["']?>|%3[Dd])[ \t]*"#,
);
pattern!(
    SCHEME = r"^(?i:bearer|basic|token|digest|apikey|api-key|bot|oauth|key|ssws|splunk|sharedkey|negotiate|ntlm|[a-z-]+key)[ +]+"
);
pattern!(
    QUOTE = r#"^(?:(?:[bfruLN@$]|String\(|SecretStr\(|\[\]byte\(|<!\[CDATA\[)?(\\*(?:"""|["'`]))|([“„«「‘]))"#
);
pattern!(
    NEXT_FIELD =
        r#"[&;,][ ]?[A-Za-z_][A-Za-z0-9_ .-]*=|\\+[nr"]|</|\x1b|["'`](?:$|[,;:)\]}>.])|%26"#
);
pattern!(BYTES = r"^[{\[](?:\s*0x[0-9A-Fa-f]{2},?){16,}\s*[}\]]");
pattern!(BLOCK = r"^[|>][+-]?[ \t]*\r?\n");

super::words!(
    /// Types, keywords and states that stand where a value could.
NOT_A_VALUE = "true false none null nil undefined str string int bool boolean any option bytes text varchar \
    number required optional password token secret self this await new the a an no yes not empty missing invalid \
    incorrect wrong expired unset set hidden ok done unknown same include omit always never write read env \
    enabled disabled on off default failed error valid unchanged changed prompt value"
);
const MAX_VALUE_BYTES: usize = 8000;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Quoted,
    /// `NAME=value` or `--name value`, where a word is no variable.
    Setting,
    /// `name: value` or `name = value`, with nothing after it.
    Line,
    /// Code or a sentence goes on after it.
    Running,
}

/// Tells whether the name has a value here, be that a secret or not.
pub(super) fn find(text: &str, name: Span, sort: Sort, found: &mut Vec<Span>) -> bool {
    let (own, rest) = (&text[name.clone()], head(&text[name.end..], MAX_VALUE_BYTES));
    let is_option = own.starts_with('-') && rest.starts_with(' ');
    let is_declared = || {
        ["ENV ", "ARG ", "#define ", "setx ", "setenv ", "set "]
            .iter()
            .any(|word| text[..name.start].ends_with(word))
            && own.contains('_')
    };
    let is_sentence = matches!(
        rest.as_bytes(),
        [b' ', b'a'..=b'c' | b'e'..=b'r' | b't' | b'u' | b'w'..=b'z', ..]
    );
    let (separator, value) = match if is_sentence { None } else { SEPARATOR.find(rest) } {
        Some(separator) => rest.split_at(separator.end()),
        None if is_option || rest.starts_with(' ') && is_declared() => {
            ("=", rest.trim_start_matches(' '))
        }
        None => return false,
    };
    let (sign, is_spaced) = (separator.trim(), separator.ends_with([' ', '\t']));
    if BLOCK.is_match(value) {
        find_in_block(text, name, value, sort, found);
        return true;
    }
    if let Some(bytes) = BYTES.find(value).filter(|_| sort != Sort::Login) {
        found.push(span_of(text, bytes.as_str()));
        return true;
    }
    // OpenSSL's way to give one.
    if let Some(quoted) = text[..name.start]
        .ends_with(['\'', '"'])
        .then(|| quoted(head(&text[name.start - 1..], 200)))
        .flatten()
        && let Some(password) = quoted
            .strip_prefix("pass:")
            .filter(|password| !password.starts_with(' ') && !shapes::is_placeholder(password))
    {
        found.push(span_of(text, password));
        return true;
    }
    let is_argument = sign.ends_with([',', '(']);
    if let Some(quoted) = quoted(value) {
        let secret = without_scheme(quoted);
        // `define('DB_PASSWORD', 'sesame')`, and not a list of names.
        let is_defined =
            sort == Sort::Password && own.contains('_') && names::sort_of(secret).is_none();
        let is_listed =
            is_argument && (sort < Sort::Token || !(shapes::is_mixed(secret) || is_defined));
        let is_secret = !is_listed && is_secret(own, secret, sort, Form::Quoted);
        found.extend(is_secret.then(|| span_of(text, secret)));
        return is_secret || sort != Sort::Login && !is_argument;
    }
    if is_argument || value.starts_with([':', '=', '-']) && !shapes::is_random(bare(value), 12) {
        return false;
    }
    let line = &value[..memchr::memchr2(b'\n', b'\r', value.as_bytes()).unwrap_or(value.len())];
    if own.to_lowercase().ends_with("cookie") && bare(line).contains('=') {
        let cookies = line.split(['"', '\'']).next().unwrap_or_default().trim_end();
        found.extend(
            (!cookies.split('=').skip(1).all(shapes::is_placeholder))
                .then(|| span_of(text, cookies)),
        );
        return true;
    }
    let secret = bare(without_scheme(line));
    let after = text[span_of(text, secret).end..span_of(text, line).end].trim();
    let is_kwarg = after.starts_with([',', ')']) && !own.contains(char::is_uppercase)
        || tail(&text[..name.start], 2).ends_with('(');
    let form = match sign {
        "=" if !is_spaced && !is_kwarg => Form::Setting,
        ">" if after.starts_with("</") => Form::Setting,
        _ if after.is_empty() || after.starts_with(['#', '\\', '(']) || after.starts_with("//") => {
            Form::Line
        }
        _ => Form::Running,
    };
    if sort == Sort::Password && form == Form::Running && is_phrase(own, line.trim_end()) {
        found.push(span_of(text, line.trim_end()));
        return true;
    }
    let is_secret = is_secret(own, secret, sort, form)
        && (!is_option
            || sort == Sort::Password && is_in_command(text, &name)
            || shapes::is_mixed(secret));
    found.extend(is_secret.then(|| span_of(text, secret)));
    is_secret || sort != Sort::Login && (form == Form::Setting || shapes::is_call(secret))
}

/// `psql --password sesame`, and not "never pass --password on the command line".
fn is_in_command(text: &str, option: &Span) -> bool {
    const SMALL_WORDS: &str = "on in to as is the a an for and or with flag option argument parameter instead when if \
        because at from was will should but it so was does can";
    let next = head(&text[option.end..], 40).split_whitespace().next().unwrap_or_default();
    !listed(SMALL_WORDS, next.trim_end_matches(['.', ',']))
}

/// Several words that fill the line after `passphrase:` or the like.
fn is_phrase(name: &str, line: &str) -> bool {
    let words = line.split(' ').collect::<Vec<_>>();
    let name = name.to_lowercase();
    let is_app_password = words.len() == 4 && words.iter().all(|word| word.len() == 4);
    (is_app_password
        || words.len() >= 3
            && (name.contains("phrase") || name.contains("mnemonic") || name.contains("psk")))
        && words
            .iter()
            .all(|word| word.chars().all(char::is_alphanumeric) && !NOT_A_VALUE.contains(word))
}

fn without_scheme(value: &str) -> &str {
    &value[SCHEME.find(value).map_or(0, |scheme| scheme.end())..]
}

/// What is inside the quotes that `value` starts with.
pub(super) fn quoted(value: &str) -> Option<&str> {
    let opening = QUOTE.captures(value)?;
    let inside = &value[opening.get_match().end()..];
    let line = inside.split('\n').next()?;
    let end = match opening.get(1).map(|quote| quote.as_str()) {
        Some(quote) => {
            line.match_indices(quote).map(|(at, _)| at).find(|&at| !line[..at].ends_with('\\'))?
        }
        None => line.find(['”', '“', '»', '」', '’'])?,
    };
    Some(&inside[..end])
}

fn bare(line: &str) -> &str {
    // As ODBC quotes a value.
    if let Some((inside, _)) = line
        .strip_prefix('{')
        .and_then(|rest| rest.split_once("};"))
        .filter(|(inside, _)| inside.contains(';'))
    {
        return inside;
    }
    let line = line.trim_start_matches(['"', '\'']);
    let word =
        line.split(|c: char| c.is_whitespace() || c >= '\u{2e80}').next().unwrap_or_default();
    let word = &word[..NEXT_FIELD.find(word).map_or(word.len(), |next| next.start())];
    let word = word.trim_end_matches(['.', ',', ';', '\\']);
    let word = if word.contains(['(', '{', '[']) {
        word
    } else {
        word.trim_end_matches([')', '}', ']', ',', ';'])
    };
    let word = word
        .strip_prefix('[')
        .and_then(|inner| inner.strip_suffix(']'))
        .filter(|inner| shapes::is_password_like(inner))
        .unwrap_or(word);
    word.strip_prefix("**").and_then(|bold| bold.strip_suffix("**")).unwrap_or(word)
}

/// For a value that a parser has given.
pub(super) fn is_field_secret(value: &str, sort: Sort) -> bool {
    match sort {
        Sort::Password => !shapes::is_placeholder(value) && !shapes::is_location(value),
        _ => is_secret("secret", without_scheme(value), sort, Form::Quoted),
    }
}

fn is_secret(name: &str, value: &str, sort: Sort, form: Form) -> bool {
    if shapes::is_placeholder(value)
        || shapes::is_location(value)
        || value.starts_with('|')
        || value.contains("@<")
        || NOT_A_VALUE.contains(&*value.to_lowercase())
    {
        return false;
    }
    let (is_literal, is_mixed) =
        (matches!(form, Form::Quoted | Form::Setting), shapes::is_mixed(value));
    let is_variable = !name.contains(char::is_lowercase);
    let is_named_secret = || {
        shapes::is_reference(value)
            && (!is_literal
                || !value.contains(char::is_lowercase)
                || value.contains('.')
                || !is_variable && form == Form::Setting)
    };
    if form != Form::Quoted && shapes::is_call(value) && !(form == Form::Setting && is_variable)
        || is_named_secret()
    {
        return false;
    }
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_sentence = value.contains(' ')
        && (value.split(' ').any(|word| names::sort_of(word) >= Some(Sort::Token))
            || value.ends_with(['.', ':', '?', ' '])
            || value.starts_with(' '));
    let is_code = !is_literal
        && shapes::is_identifier(value)
        && (form == Form::Running
            || value.contains(char::is_uppercase)
                && !is_mixed
                && value.matches(char::is_uppercase).count() < 3
            || value.contains('_'));
    match sort {
        _ if is_sentence
            || sort == Sort::Token
                && value.contains('/')
                && !shapes::holds_random(value.rsplit('/').next().unwrap_or_default())
                && !shapes::is_random(value, 30)
            || is_code && !(is_mixed && value.len() >= 8) =>
        {
            false
        }
        Sort::Password if is_literal => value.len() >= 3,
        Sort::Password if form == Form::Line => {
            value.len() >= 4 && (is_number || !shapes::is_technical(value))
        }
        Sort::Password => {
            value.len() >= 6
                && (is_number
                    || is_mixed && !shapes::is_technical(value)
                    || value.split(['-', '.']).count() >= 3)
        }
        Sort::Token if value.len() < 6 || is_number && value.len() < 12 => false,
        Sort::Token if shapes::is_random(value, 10) || shapes::is_password_like(value) => true,
        // Words can sign things, but a key or a token of words is the name of one.
        Sort::Token => {
            let signs = ["secret", "pepper"].iter().any(|word| name.to_lowercase().contains(word));
            value.len() >= 8
                && (is_literal || is_variable && form == Form::Line)
                && (signs
                    || is_variable
                        && names::sort_of(value).is_none()
                        && !value.contains(['/', ':'])
                        && !shapes::is_technical(value))
                || signs && form == Form::Line && name.len() > "secrets".len() && value.len() >= 12
        }
        Sort::Login if name.to_lowercase().ends_with("pin") => is_number && value.len() >= 4,
        Sort::Login => {
            shapes::is_password_like(value)
                || name.eq_ignore_ascii_case("pass")
                    && (shapes::is_compound(value)
                        || form != Form::Line && shapes::is_mixed(value) && value.len() >= 8)
        }
        Sort::Key => {
            shapes::is_random(value, 16)
                && !shapes::is_technical(value)
                && !value.contains([':', '('])
                || !value.contains(['/', ':'])
                    && shapes::is_password_like(value)
                    && value.contains(['!', '#', '$', '%', '&', '@'])
        }
    }
}

/// A YAML block under the name.
fn find_in_block(text: &str, name: Span, value: &str, sort: Sort, found: &mut Vec<Span>) {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let own = indent(&text[line_around(text, name.start, 200)]);
    let lines =
        value.lines().skip(1).take_while(|line| indent(line) > own || line.trim().is_empty());
    let is_secret = |line: &&str| {
        !shapes::is_placeholder(line) && (sort >= Sort::Token || shapes::is_random(line, 16))
    };
    found.extend(lines.map(str::trim).filter(is_secret).map(|line| span_of(text, line)));
}
