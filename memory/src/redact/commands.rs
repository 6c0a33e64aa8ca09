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
const SIGNS: [&str; 26] = [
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
    "secrets ",
    "login -",
    "<<<",
];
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
    let (words, length) = words(head(&text[start..], cue.start - start + MAX_COMMAND_BYTES));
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
    (start + length).max(cue.end)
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

fn in_arguments<'a>(command: &[&'a str]) -> Vec<&'a str> {
    let has = |names: &[&str]| command.iter().any(|word| names.contains(&unquoted(word)));
    let has_options = command.iter().any(|word| word.starts_with(['-', '/']));
    let [is_curl, is_login] = [has(&["curl"]), has(&["login"])];
    let signs_in = (is_login || has(&["-u", "-U", "--user", "--username"])) && has_options;
    let sets_one = has(&["net"]) && has(&["use", "user"])
        || has(&["secret", "secrets", "--secret", "user-secrets", "alias"])
            && has(&["set", "create", "put"])
        || has(&["encrypt_string"]);
    let divider = if has(&["smbclient"]) {
        '%'
    } else if has(&["lftp"]) {
        ','
    } else {
        ':'
    };
    let (mut own, mut secrets) = (None, Vec::new());
    for (at, &word) in command.iter().enumerate().skip(1) {
        let program = file_name(unquoted(command[at - 1])).trim_end_matches(".exe");
        own = OPTIONS.get(program).map(|options| (at - 1, *options)).or(own);
        let (option, value) = (command[at - 1], unquoted(word));
        let is_short_user = option.starts_with('-')
            && !option.starts_with("--")
            && option.ends_with(['u', 'U'])
            && option.len() <= 6;
        let account = match word.split_once('=') {
            Some(("--user" | "--proxy-user" | "--auth", account)) => Some(account),
            _ if is_short_user || matches!(option, "--user" | "--proxy-user" | "--auth" | "-a") => {
                Some(value)
            }
            _ => word.strip_prefix("-u").filter(|_| is_curl),
        };
        if let Some((user, password)) =
            account.map(unquoted).and_then(|account| account.split_once(divider))
        {
            let is_owner = user == password
                || password.bytes().all(|byte| byte.is_ascii_digit())
                || password.starts_with('/');
            secrets.extend(
                (is_curl
                    || !is_owner
                        && !password.contains('%')
                        && (shapes::is_mixed(password) || shapes::is_compound(password)))
                .then_some(password),
            );
            secrets.extend(shapes::is_random(user, 20).then_some(user));
        }
        let takes = |option: &str| {
            own.is_some_and(|(start, options)| {
                let is_ssh = command[start].ends_with("sshpass") && at > start + 2;
                !is_ssh
                    && (listed(options, option)
                        || listed("-p -k", option) && command[start] == "security")
            })
        };
        let asks_itself = || {
            own.is_some_and(|(start, _)| {
                command[start].contains("mysql") || command[start].contains("mariadb")
            })
        };
        let attached = value.split_at_checked(2).filter(|(option, rest)| {
            option.starts_with('-') && *option != "--" && !rest.is_empty()
        });
        if !word.starts_with(['-', '|', '&', '<', '>'])
            && takes(option)
            && (!asks_itself() || shapes::is_password_like(value) && !value.contains('_'))
            || matches!(option, "-p" | "-P" | "-w" | "-pw" | "-ap" | "-a" | "-k" | "/p" | "/rp")
                && !value.contains([':', '=', '.', '/'])
                && (option == "-p"
                    && !word.starts_with('-')
                    && (is_login || signs_in && !asks_itself() && shapes::is_compound(value))
                    || shapes::is_password_like(value)
                        && (signs_in
                            || value.contains(char::is_uppercase) && !value.starts_with("Test")))
        {
            secrets.push(word);
        } else if let Some((option, value)) = attached.filter(|_| {
            !listed("-pass -passin -passout -password -pw -port -keyout -key -Port", word)
        }) && (takes(option) && (option == "-p" || shapes::is_mixed(value))
            || signs_in && option == "-p" && shapes::is_password_like(unquoted(value)))
        {
            secrets.push(value);
        } else if sets_one || own.is_some_and(|(_, options)| options.is_empty()) {
            let value = value
                .strip_prefix("/p:")
                .or(value.split_once('/').map(|(_, password)| {
                    password.rsplit_once('@').map_or(password, |(password, _)| password)
                }))
                .unwrap_or(value);
            let is_last = command.get(at + 1).is_none_or(|next| next.starts_with(['>', '|', '&']));
            let is_given = sets_one
                && matches!(option, "--body" | "-b" | "--value" | "encrypt_string")
                || is_last
                    && (has(&["wpa_passphrase"]) && at >= 2
                        || has(&["htpasswd", "mosquitto_passwd"])
                            && command
                                .iter()
                                .any(|word| word.starts_with('-') && word.contains('b'))
                        || has(&["add_user", "change_password"])
                        || has(&["mc"]) && at >= 6);
            secrets.extend(
                (is_given && !word.starts_with(['-', '>', '|', '&'])
                    || shapes::is_password_like(value) && !value.contains('='))
                .then_some(value),
            );
        }
    }
    secrets
}
