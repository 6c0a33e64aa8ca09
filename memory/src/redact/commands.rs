//! A secret that is known by its position in a command.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{Span, line_around, shapes, span_of};
use crate::text::{file_name, head, listed};

/// Programs that sign in, each with the options whose value is the password.
const PROGRAMS: [(&str, &str); 9] = [
    (
        "mysql mysqldump mysqladmin mariadb mongo mongosh mongodump mongorestore mongoimport mongoexport sshpass 7z 7za rar unrar \
      cypher-shell influx rabbitmqadmin rdesktop crackmapexec useradd usermod",
        "-p",
    ),
    ("sqlcmd bcp isql osql tsql ipmitool mosquitto_pub mosquitto_sub zip unzip security", "-P -w"),
    ("redis-cli valkey-cli keydb-cli redis-benchmark", "-a"),
    ("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", "-w -s"),
    ("plink pscp putty", "-pw"),
    ("snmpwalk snmpget", "-c -A -X"),
    ("openssl", "-k -K"),
    ("ssh-keygen", "-N -P"),
    (
        "htpasswd rabbitmqctl wpa_passphrase smbclient sqlplus expdp impdp lftp nmcli cmdkey signtool mosquitto_passwd \
      xfreerdp chpasswd kinit cqlsh clickhouse-client smbpasswd",
        "",
    ),
];
/// What any other command has if it signs in, or is given a secret.
const SIGNS: [&str; 27] = [
    " -ap ",
    "alias set ",
    "--secret ",
    "encrypt_string",
    " -a ",
    " -k ",
    " /p",
    " /rp ",
    " -u",
    " --user",
    "--proxy-user",
    " -p ",
    "curl ",
    "net use",
    "sudo -s",
    "sudo -ks",
    "-stdin",
    "-with-token",
    "passphrase-fd",
    "cryptsetup",
    "secret set",
    "secret put",
    "secret create",
    "create secret",
    "secrets ",
    "login -",
    "<<<",
];
/// Their `-p` is a package, a parent folder or the like.
const NEVER_SIGN_IN: [&str; 10] =
    ["mkdir", "cp", "install", "cargo", "tsc", "git", "patch", "pytest", "make", "gradle"];
const MAX_COMMAND_BYTES: usize = 1000;

static OPTIONS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let named = |(programs, options): (&'static str, _)| {
        programs.split_whitespace().map(move |name| (name, options))
    };
    PROGRAMS.into_iter().flat_map(named).collect()
});

pub(super) fn cues() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().flat_map(|(programs, _)| programs.split_whitespace()).chain(SIGNS)
}

/// A command's words without their quotes, and its `|`s. Gives where it ends, too.
fn words(text: &str) -> (Vec<&str>, usize) {
    let (mut words, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_start_matches([' ', '\t']);
        if let Some(next) = ["\\\n", "\\\r\n"].iter().find_map(|joint| rest.strip_prefix(joint)) {
            rest = next;
            continue;
        }
        if rest.is_empty() || rest.starts_with(['\n', '\r']) {
            return (words, text.len() - rest.len());
        }
        let mut quote = None;
        let is_end = |(at, c): &(usize, char)| {
            let closes = || rest[at + 1..].lines().next().is_some_and(|line| line.contains(*c));
            // A script in quotes, as after `ssh host`, is read as words too.
            let holds_a_command = || {
                rest[at + 1..].split(*c).next().is_some_and(|inside| {
                    inside == "[" || inside.contains(" -") || inside.contains(" | ")
                })
            };
            match quote {
                Some(open) if open == *c => quote = None,
                None if matches!(c, '"' | '\'') && closes() && !holds_a_command() => {
                    quote = Some(*c)
                }
                _ => {}
            }
            quote.is_none() && c.is_ascii_whitespace()
        };
        let (word, after) = rest.split_at(
            rest.char_indices()
                .find(is_end)
                .map_or(rest.len(), |(at, _)| at)
                .max(rest.ceil_char_boundary(1)),
        );
        words.push(word);
        rest = after;
    }
}

fn unquoted(word: &str) -> &str {
    word.trim_end_matches([';', ','])
        .trim_start_matches(['[', '\''])
        .trim_end_matches("']")
        .trim_matches(['"', '\'', '`'])
}

/// Reads the line that `cue` is in, and gives where that ends.
pub(super) fn find(text: &str, cue: Span, found: &mut Vec<Span>) -> usize {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    if text[cue.start..].starts_with(is_letter)
        && text[..cue.start].ends_with(is_letter)
        && !text[..cue.start].ends_with("\\n")
    {
        return cue.end;
    }
    let mut start = line_around(text, cue.start, MAX_COMMAND_BYTES).start;
    while text[..start].ends_with("\\\n") && cue.start - start < MAX_COMMAND_BYTES {
        start = line_around(text, start - 1, MAX_COMMAND_BYTES).start;
    }
    let window = head(&text[start..], cue.start - start + MAX_COMMAND_BYTES);
    let (mut words, length) = words(window);
    let is_cut = length == window.len() && start + length < text.len();
    if is_cut {
        words.pop();
    }
    let mut last: &[&str] = &[];
    for command in
        words.split_inclusive(|word| matches!(*word, "|" | "&&" | "||") || word.ends_with(';'))
    {
        let is_set =
            |secret: &&str| !shapes::is_placeholder(secret) && !shapes::is_location(secret);
        let secrets = in_arguments(command).into_iter().chain(in_input(last, command));
        found.extend(secrets.map(unquoted).filter(is_set).map(|secret| span_of(text, secret)));
        last = command;
    }
    // What was near the cut is read again with the next cue.
    if is_cut { cue.start + MAX_COMMAND_BYTES / 2 } else { (start + length).max(cue.end) }
}

/// What `echo X |` or `<<< X` gives a program that asks for a secret.
fn in_input<'a>(last: &[&'a str], command: &[&'a str]) -> Option<&'a str> {
    let has = |list: &str| command.iter().any(|word| listed(list, unquoted(word)));
    let asks = || {
        has("sudo") && has("-S -kS -Sk")
            || has(
                "--password-stdin --with-token --stdin --passphrase-fd chpasswd kinit smbpasswd cryptsetup",
            )
            || has("secret secrets") && has("set create put add")
            || has("login") && has("docker podman helm npm vault")
    };
    let given = match last {
        [.., "|"] if last.iter().any(|word| listed("echo printf", unquoted(word))) => {
            last.get(last.len() - 2)
        }
        _ => command.iter().skip_while(|word| **word != "<<<").nth(1),
    };
    given.copied().filter(|_| asks())
}

/// The words of one command, with what they say of it as a whole.
struct Arguments<'a, 'b> {
    words: &'b [&'a str],
    is_curl: bool,
    is_login: bool,
    /// It names a user or a host.
    signs_in: bool,
    /// Its job is to store a secret.
    sets_one: bool,
    /// Its last argument is the password.
    ends_with_one: bool,
    /// What stands between a user and their password.
    divider: char,
    /// The last of [`PROGRAMS`] so far: its place, and its options.
    program: Option<(usize, &'static str)>,
}

fn in_arguments<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let (mut arguments, mut secrets) = (Arguments::of(words), Vec::new());
    for at in 1..words.len() {
        let program = file_name(unquoted(words[at - 1])).trim_end_matches(".exe");
        arguments.program =
            OPTIONS.get(program).map(|options| (at - 1, *options)).or(arguments.program);
        secrets.extend(arguments.in_account(at).into_iter().flatten());
        secrets.extend(
            arguments
                .after_option(at)
                .or_else(|| arguments.in_option(at))
                .or_else(|| arguments.as_operand(at)),
        );
    }
    secrets
}

fn is_syntax(word: &str) -> bool {
    word.starts_with(['-', '|', '&', '<', '>'])
}

impl<'a, 'b> Arguments<'a, 'b> {
    fn of(words: &'b [&'a str]) -> Self {
        let has = |names: &[&str]| words.iter().any(|word| names.contains(&unquoted(word)));
        let is_batch = || words.iter().any(|word| word.starts_with('-') && word.contains('b'));
        let has_options = words.iter().any(|word| word.starts_with(['-', '/']));
        Self {
            words,
            is_curl: has(&["curl"]),
            is_login: has(&["login"]),
            signs_in: has_options
                && has(&["login", "-u", "-U", "--user", "--username", "-H", "--host"]),
            sets_one: has(&["net"]) && has(&["use", "user"])
                || has(&["secret", "secrets", "--secret", "user-secrets", "alias"])
                    && has(&["set", "create", "put"])
                || has(&["encrypt_string"]),
            ends_with_one: has(&["wpa_passphrase", "add_user", "change_password"])
                || has(&["htpasswd", "mosquitto_passwd"]) && is_batch()
                || has(&["mc"]) && words.len() > 6,
            divider: if has(&["smbclient"]) {
                '%'
            } else if has(&["lftp"]) {
                ','
            } else {
                ':'
            },
            program: None,
        }
    }

    fn takes_password(&self, option: &str, at: usize) -> bool {
        self.program.is_some_and(|(start, options)| match self.words[start] {
            // What follows its own options are ssh's.
            "sshpass" if at > start + 2 => false,
            "security" => listed("-w -p -k", option),
            _ => listed(options, option),
        })
    }

    /// With a blank after `-p`, MySQL asks for the password, and the next word is a database.
    fn is_mysql(&self) -> bool {
        self.program.is_some_and(|(start, _)| {
            ["mysql", "mariadb"].iter().any(|name| self.words[start].contains(name))
        })
    }

    /// `-u USER:PASSWORD`, where the user can be a token too.
    fn in_account(&self, at: usize) -> [Option<&'a str>; 2] {
        let (option, word) = (self.words[at - 1], self.words[at]);
        let is_short = option.starts_with('-')
            && !option.starts_with("--")
            && option.len() <= 6
            && option.ends_with(['u', 'U']);
        let account = match word.split_once('=') {
            Some(("--user" | "--proxy-user" | "--auth", account)) => Some(account),
            _ if is_short || matches!(option, "--user" | "--proxy-user" | "--auth" | "-a") => {
                Some(word)
            }
            _ => word.strip_prefix("-u").filter(|_| self.is_curl),
        };
        let Some((user, password)) =
            account.and_then(|account| unquoted(account).split_once(self.divider))
        else {
            return [None; 2];
        };
        // Elsewhere it may be a file's owner, or a format of `date -u`.
        let is_chosen = user != password
            && !password.contains(['%', '/'])
            && (shapes::is_mixed(password) || shapes::is_compound(password));
        [
            shapes::is_random(user, 20).then_some(user),
            (self.is_curl || is_chosen).then_some(password),
        ]
    }

    /// `-p PASSWORD`.
    fn after_option(&self, at: usize) -> Option<&'a str> {
        let (option, word, value) = (self.words[at - 1], self.words[at], unquoted(self.words[at]));
        let is_usual =
            matches!(option, "-p" | "-P" | "-w" | "-pw" | "-ap" | "-a" | "-k" | "/p" | "/rp");
        let is_secret = match self.takes_password(option, at) {
            _ if is_syntax(word) => false,
            true => !self.is_mysql() || shapes::is_password_like(value) && !value.contains('_'),
            false if at >= 2 && NEVER_SIGN_IN.contains(&self.words[at - 2]) => false,
            false if !is_usual || value.contains([':', '=', '.', '/']) => false,
            false
                if option == "-p"
                    && (self.is_login || self.signs_in && shapes::is_compound(value)) =>
            {
                true
            }
            false => {
                shapes::is_password_like(value)
                    && (self.signs_in
                        || value.contains(char::is_uppercase) && !value.starts_with("Test"))
            }
        };
        is_secret.then_some(word)
    }

    /// `-pPASSWORD`.
    fn in_option(&self, at: usize) -> Option<&'a str> {
        let word = unquoted(self.words[at]);
        let (option, value) = word
            .split_at_checked(2)
            .filter(|(option, _)| option.starts_with('-') && *option != "--")?;
        let is_secret = match self.takes_password(option, at) {
            _ if listed("-pass -passin -passout -password -pw -port -keyout -key -Port", word) => {
                false
            }
            true => option == "-p" || shapes::is_mixed(value),
            false => self.signs_in && option == "-p" && shapes::is_password_like(unquoted(value)),
        };
        is_secret.then_some(value)
    }

    /// Of a program that takes its password with no option of its own.
    fn as_operand(&self, at: usize) -> Option<&'a str> {
        if !self.sets_one && self.program.is_none_or(|(_, options)| !options.is_empty()) {
            return None;
        }
        let (option, value) = (self.words[at - 1], unquoted(self.words[at]));
        let is_last =
            at >= 2 && self.words.get(at + 1).is_none_or(|next| next.starts_with(['>', '|', '&']));
        let is_given =
            self.sets_one && matches!(option, "--body" | "-b" | "--value" | "encrypt_string");
        if !is_syntax(value) && (is_given || is_last && self.ends_with_one) {
            return Some(value);
        }
        // The secret's name.
        if self.sets_one && matches!(option, "set" | "create" | "put" | "generic") {
            return None;
        }
        if let Some(literal) = value.strip_prefix("--from-literal=") {
            return literal
                .split_once('=')
                .map(|(_, value)| unquoted(value))
                .filter(|value| shapes::is_password_like(value));
        }
        // Oracle's `USER/PASSWORD@HOST`.
        let in_login = value
            .split_once('/')
            .map(|(_, rest)| rest.rsplit_once('@').map_or(rest, |(password, _)| password));
        let value = value.strip_prefix("/p:").or(in_login).unwrap_or(value);
        (shapes::is_password_like(value) && !value.contains('=')).then_some(value)
    }
}
