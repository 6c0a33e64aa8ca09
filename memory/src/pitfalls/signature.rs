//! What stays the same when an error comes again.

use crate::pattern;
use crate::text::{file_name, head, listed, terms::words};

const MAX_BYTES: usize = 480;

pattern!(
    MISSING_FILE = r"(?i)no such file|does not exist|can't open|cannot (?:find|open|access|stat)|not found|no module named|ENOENT|permission denied"
);
pattern!(PATH = r#"(?:[A-Za-z0-9_.~@+-]*/)+[A-Za-z0-9_.@+-]+/?"#);
pattern!(
    SOURCE_FILE =
        r"[A-Za-z0-9_-]+\.(?:py|rs|[cm]?[jt]sx?|go|java|kt|rb|php|c|cc|cpp|h|cs|swift|sh)\b"
);
pattern!(
    VOLATILE = r"(?i)[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.,]+Z?)?|\b[0-9]{1,2}:[0-9]{2}:[0-9]{2}[.0-9]*|\b0x[0-9a-f]+",
    r"|\b[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]*(?:[0-9][a-f]|[a-f][0-9])[0-9a-f]{6,}\b|\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?::[0-9]+)?",
    r"|\b[0-9]+(?:\.[0-9]+)? ?(?:[nµmu]?s|secs?|seconds?|min|[kmg]i?b|bytes|tokens)\b|\b(?:line|col|column|char|position|pid|process|attempt|found)[ =][0-9]+",
    r"|(?::[0-9]+)+\b|\([0-9]+(?:, ?[0-9]+)?\)|\b[0-9]+ (?:failed|passed|errors?|tests?|previous)|\b[0-9]{6,}\b|\btmp[a-z0-9_.]{6,}",
);
pattern!(
    VERSION = r"\bv?[0-9]+(?:\.[0-9]+){2}(?:[-+][A-Za-z0-9.]+)*\b|(?:\bv|@|==)[0-9]+\.[0-9]+\b"
);
pattern!(
    LABELLED_ID = r"(?i)\b(req|request|trace|correlation)(?:[ _-]?id\W{1,4}|_)[a-z0-9_=-]{6,}"
);
// Kubernetes ends a pod's name with its template's hash and five more characters.
pattern!(POD_ENDING = r"-[a-z0-9]{8,10}-[a-z0-9]{5}\b|-[bcdfghjklmnpqrstvwxz0-9]{5}\b");
// A port of up to four digits is a service's. Longer ones are handed out at random.
pattern!(PORT = r"(?:localhost|\.[0-9]+\.[0-9]+|::1\]?|::):([0-9]{2,4})\b");
pattern!(
    OF_A_PACKAGE =
        r"(?i)\b(?:package|module|image|repository) [`'\x22]?[\w@.-]+/|\.(?:com|org|io|dev)/\S+@"
);
pattern!(PREFIXED_ID = r"\b([a-z]{2,6})_[a-z0-9]*[A-Z][A-Za-z0-9]{11,}\b");
pattern!(TOKEN = r"[A-Za-z0-9]{7,}");
// A task's name, and a failed assertion, say nothing of the cause.
pattern!(
    NOT_TELLING = r#"^\[[^\]]*\]|\bscript "[^"]*"|^ELIFECYCLE|.*\b(?:expect\(|(?i:assert)).*"#
);

pub fn is_about_a_missing_file(headline: &str) -> bool {
    MISSING_FILE.is_match(headline)
}

/// The headline without what changes from one run, checkout or machine to the next.
pub fn signature(headline: &str) -> String {
    let headline = head(headline, MAX_BYTES);
    let ports: String =
        PORT.captures_iter(headline).map(|found| format!(" {}", &found[1])).collect();
    let headline = without_ids(&VERSION.replace_all(headline, "#"));
    // Of a file that is missing, the name is the point. Elsewhere it is just the place.
    let names_count = is_about_a_missing_file(&headline) || OF_A_PACKAGE.is_match(&headline);
    let is_place = |path: regex::Match| {
        !names_count || headline[path.end()..].starts_with(['(', ':']) && path.start() == 0
    };
    let steady =
        PATH.replace_all(&headline, |path: &regex::Captures| match is_place(path.get_match()) {
            true => "<path>".to_owned(),
            false => file_name(&path[0]).to_owned(),
        });
    let steady = SOURCE_FILE.replace_all(&steady, |file: &regex::Captures| {
        match names_count && file.get_match().start() > 0 {
            true => file[0].to_owned(),
            false => "<path>".to_owned(),
        }
    });
    let steady = VOLATILE.replace_all(&steady, "#");
    let unless_random = |token: &regex::Captures| match is_random(&token[0]) {
        true => "#".to_owned(),
        false => token[0].to_owned(),
    };
    TOKEN.replace_all(&steady, unless_random).into_owned() + &ports
}

fn without_ids(text: &str) -> String {
    let is_ending = |found: &str| found.len() == 6 || found.contains(|c: char| c.is_ascii_digit());
    let text = LABELLED_ID.replace_all(text, "$1 #");
    let text = PREFIXED_ID.replace_all(&text, "$1 #");
    let unless_a_pod = |found: &regex::Captures| match is_ending(&found[0]) {
        true => "-#".to_owned(),
        false => found[0].to_owned(),
    };
    POD_ENDING.replace_all(&text, unless_a_pod).into_owned()
}

/// Names change between letters and digits once or twice. Ids keep changing, or are long.
fn is_random(token: &str) -> bool {
    let changes = token.as_bytes().windows(2);
    let changes =
        changes.filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    changes >= 4
        || changes >= 1 && token.len() >= 20 && token.starts_with(|c: char| c.is_ascii_digit())
}

/// The words of an error that are not the call's own. There are none if it only says that
/// something failed: each such failure has a cause of its own.
pub fn telling_words(call: &str, error: &str) -> Vec<String> {
    const OF_ANY_FAILURE: &str =
        "error err fail failur exit code status task script command test found output";
    let (call, mut error) = (words(call), words(&NOT_TELLING.replace_all(error, "")));
    error.retain(|word| {
        !call.contains(word) && !listed(OF_ANY_FAILURE, word) && word.parse::<u8>().is_err()
    });
    error
}
