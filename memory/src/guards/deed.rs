//! What a call does, in the terms that bans are written in. Messages, patterns and other free
//! text are no part of it.

use std::path::Path;
use std::sync::LazyLock;

use super::Situation;
use super::vocabulary::{ENVIRONMENTS, IMPLIED, term};
use crate::capture::{Call, Target};
use crate::pattern;
use crate::shell::{Access, Command, Script, Word, is_letter_group, join, program_name};
use crate::text::{file_name, listed};

/// After these, an operand names a package, a test or a container, and is no subcommand.
const TAKE_NAMES: &str = "install i add remove uninstall require get test exec logs";
/// Programs that take any number of tasks.
const TAKE_TASKS: &str = "make just rake rails gradle gradlew mvn mvnw sbt redis-cli aws gcloud az";
/// Their values are text for people, or say where to act and not what on.
const MESSAGE_OPTIONS: &str = "-m --message --title --body --grep -k -t --description";
const SCOPE_OPTIONS: &str = "--namespace --profile --context --resource-group";
const DATABASE_CLIENTS: &str =
    "psql mysql mariadb sqlite3 sqlcmd duckdb bq clickhouse-client snowsql";
const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun pip uv poetry pipenv conda cargo go gem bundle \
    composer dotnet pod flutter brew apt apt-get";

pattern!(
    STATEMENT = r"(?i)(?:^|;)\s*(?P<verb>drop|truncate|delete|update|insert|alter|create|grant)\s+(?P<object>[a-z]+)"
);
pattern!(NAME_PART = r"[A-Z]?[a-z0-9]+|[A-Z]+");

/// One command, or one call of a tool.
#[derive(Clone, Default)]
pub struct Deed {
    /// Each program, with its launchers.
    pub programs: Vec<String>,
    /// Subcommands, options and what they imply.
    pub actions: Vec<String>,
    /// The parts of those that have several, as `db:drop` has.
    pub parts: Vec<String>,
    /// The word of each option that is one.
    pub switches: Vec<String>,
    /// The words of each longer option. One alone says little: `--save-dev` is not "dev".
    pub phrases: Vec<Vec<String>>,
    /// Operands and values.
    pub objects: Vec<String>,
    /// As seen from the project's root, if they are in it.
    pub files: Vec<(Access, String)>,
    /// It changes nothing.
    pub is_passive: bool,
    /// Its operands are files.
    pub takes_files: bool,
    /// It reads no file, as a filter in a pipe, or `cat` in a commit's message.
    pub only_passes_text_on: bool,
}

impl Deed {
    pub fn all_of(call: &Call, script: &Script, situation: &Situation) -> Vec<Self> {
        let of_file = |access, path: &str| Self {
            files: vec![(access, situation.relative("", path))],
            ..Self::default()
        };
        match &call.target {
            Target::Command(_) => Self::of_script(script, situation),
            Target::Look(path) => vec![of_file(Access::Read, path)],
            Target::Edit { path, .. } if call.tool == "Write" => vec![of_file(Access::Write, path)],
            Target::Edit { path, .. } => vec![of_file(Access::Edit, path)],
            Target::Service(_) => vec![Self::of_tool(&call.tool)],
        }
    }

    pub fn of_script(script: &Script, situation: &Situation) -> Vec<Self> {
        let mut is_on_branch = true;
        let commands =
            script.commands.iter().filter(|command| !command.has_option("--help -help --version"));
        let deed = |command: &Command| {
            is_on_branch &= !["git checkout", "git switch"].contains(&command.name().as_str());
            let is_here = command.folder.is_empty() || situation.is_inside(&command.folder);
            Self::of_command(
                command,
                situation,
                is_on_branch && is_here && !command.has_option("-C"),
            )
        };
        commands.map(deed).collect()
    }

    fn of_tool(tool: &str) -> Self {
        let actions: Vec<String> =
            tool.split(['_', '-']).filter(|part| !part.is_empty()).map(term).collect();
        let is_passive = actions.iter().any(|word| listed("list get search read", word));
        Self { programs: vec![term(tool)], actions, is_passive, ..Self::default() }
    }

    fn of_command(command: &Command, situation: &Situation, is_on_branch: bool) -> Self {
        let program_at = |&at: &usize| term(program_name(&command.words[at].text));
        let folder = join(situation.folder, &command.folder);
        let is_undoing = command.has_option("--abort");
        let only_asks = Self::heads(command).iter().any(|head| listed("help can-i", head));
        let mut deed = Self {
            programs: command.programs.iter().map(program_at).collect(),
            is_passive: command.only_looks() || command.is_dry_run() || is_undoing || only_asks,
            takes_files: command.takes_files(),
            ..Self::default()
        };
        let files = command.files().into_iter().filter(|_| !command.is_dry_run());
        deed.files = files
            .map(|(access, path)| (access, situation.relative(situation.folder, &path)))
            .collect();
        deed.objects.extend(
            folder.split('/').filter(|part| !part.is_empty() && !folder.starts_with('/')).map(term),
        );
        deed.only_passes_text_on =
            (command.program() == "cat" || command.piped_from.is_some()) && deed.files.is_empty();
        deed.add_words(command);
        deed.add_implied(command);
        deed.add_statements(command);
        deed.add_branch(command, || (situation.branch)().filter(|_| is_on_branch));
        deed
    }

    fn add_action(&mut self, name: &str) {
        self.actions.push(term(name));
        if name.contains(|c: char| !c.is_ascii_lowercase()) {
            self.parts.extend(NAME_PART.find_iter(name).map(|part| term(part.as_str())));
            self.parts.extend(name.split(':').map(term));
        }
    }

    fn add_object(&mut self, value: &str) {
        self.objects.push(term(value.trim_start_matches("./").trim_end_matches(".exe")));
        if value.starts_with('0') && value.len() == 4 {
            self.objects.push(value[1..].to_owned());
        }
        let places = NAME_PART
            .find_iter(value)
            .filter(|part| part.as_str().starts_with(['p', 's', 'P', 'S']));
        let places =
            places.map(|part| term(part.as_str())).filter(|part| listed(ENVIRONMENTS, part));
        self.objects.extend(places);
    }

    /// The words that say what it is to do.
    fn heads(command: &Command) -> Vec<&str> {
        let (program, operands) = (command.program(), command.operands());
        let is_name = |word: &&Word| {
            let text = word.text.trim_start_matches(':');
            text.starts_with(char::is_alphabetic) && !text.contains(['/', '=', ' '])
        };
        let arguments = command.arguments().iter().take_while(|word| word.text != "--");
        let names = arguments.skip_while(|word| operands.first() != Some(word) || word.is_prose());
        let names: Vec<&Word> = match program {
            _ if command.takes_files() => Vec::new(),
            "git" => return command.subcommands().into_iter().take(1).collect(),
            _ if listed(TAKE_TASKS, program) => {
                names.filter(|word| operands.contains(word)).filter(is_name).take(4).collect()
            }
            _ if command.name().ends_with(" compose") || command.name().contains(" compose ") => {
                operands.into_iter().take(2).collect()
            }
            _ => names.take_while(is_name).take(3).collect(),
        };
        let count =
            names.iter().position(|name| listed(TAKE_NAMES, &name.text)).map_or(4, |at| at + 1);
        names.into_iter().take(count).map(|word| word.text.as_str()).collect()
    }

    fn add_words(&mut self, command: &Command) {
        let program = command.program();
        Self::heads(command).into_iter().for_each(|head| self.add_action(head));
        // `git merge-base` is no sort of merge.
        self.parts.retain(|_| program != "git");
        // A rule may tell `python3` from `python`.
        self.actions
            .extend(command.programs.iter().map(|&at| term(file_name(&command.words[at].text))));
        let launching = command.programs.windows(2).filter(|pair| pair[1] > pair[0] + 1);
        self.actions.extend(launching.map(|pair| term(&command.words[pair[0] + 1].text)));
        match program.rsplit_once('.') {
            Some((script, _)) => self.add_action(script),
            None => self.objects.extend(program.split('-').map(term)),
        }
        let is_adding = listed(PACKAGE_MANAGERS, program)
            && command.subcommands().iter().any(|name| listed("install i add", name));
        let mut previous = "";
        for word in command.arguments() {
            let is_message =
                listed(MESSAGE_OPTIONS, previous) || listed(MESSAGE_OPTIONS, word.name());
            if word.is_option() {
                self.add_option(word);
            }
            let value = word
                .text
                .split_once('=')
                .filter(|_| word.is_option() || !word.text.contains("://"));
            let value = value.map(|(_, value)| value).or((!word.is_option()).then_some(&word.text));
            // A branch or a file that has "prod" in its name is not production.
            match value.filter(|_| !is_message && !word.is_prose()) {
                Some(value)
                    if program == "git" || command.only_looks() && command.takes_files() =>
                {
                    self.objects.push(term(value))
                }
                // A package called "globals" is not "global".
                Some(value) if is_adding && !value.contains('/') => {
                    self.objects.push(value.to_lowercase())
                }
                Some(value) => self.add_object(value),
                None => {}
            }
            if previous.starts_with('-') && !word.is_option() && !word.is_prose() {
                let is_namespace = previous == "-n" && listed("kubectl helm oc", program);
                self.actions.push(format!(
                    "{}={}",
                    if is_namespace { "--namespace" } else { previous },
                    word.text
                ));
            }
            previous = &word.text;
        }
        for variable in &command.variables {
            let (name, value) = variable.split_once('=').unwrap_or_default();
            let option = name.rsplit('_').next().unwrap_or_default().to_lowercase();
            self.actions.extend([variable.to_lowercase(), format!("--{option}={value}")]);
            self.objects.extend(name.split('_').chain([name]).map(term));
            self.add_object(value);
        }
    }

    fn add_option(&mut self, word: &Word) {
        if word.text.ends_with("=false") {
            return self.actions.push(word.text.clone());
        }
        let name = word.name();
        self.actions.extend([name.to_owned(), word.text.clone()]);
        match name.strip_prefix("--") {
            Some(long) if long.starts_with("no-") || listed(SCOPE_OPTIONS, name) => {}
            Some(long) if long.contains('-') => {
                self.phrases.push(long.split('-').map(term).collect())
            }
            Some(long) => self.switches.push(term(long)),
            None if is_letter_group(&name[1..]) => {
                self.actions.extend(name[1..].chars().map(|c| format!("-{c}")))
            }
            None => self.add_action(&name[1..]),
        }
    }

    fn add_implied(&mut self, command: &Command) {
        static TERMS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
            IMPLIED.iter().map(|(.., terms)| terms.split(' ').map(term).collect()).collect()
        });
        let operands: Vec<&str> =
            command.operands().iter().map(|word| word.text.as_str()).collect();
        if command.program() == "docker-compose" {
            self.programs.push("docker".into());
            self.actions.push(term("compose"));
        }
        let called = format!(
            "{} {} ",
            command.program().replace("docker-", "docker "),
            operands[..operands.len().min(2)].join(" ")
        );
        let is_it = |name: &str| {
            called.strip_prefix(name).is_some_and(|rest| rest.starts_with(' '))
                || self.programs.iter().any(|one| one == name)
        };
        let has = |sign: &str| match sign {
            "+" | ":" => operands.iter().any(|operand| operand.starts_with(sign)),
            _ if sign.starts_with('-') => command.has_option(sign),
            _ => {
                operands.contains(&sign)
                    || command.variables.iter().any(|one| one.split('=').next() == Some(sign))
            }
        };
        let rows = IMPLIED.iter().zip(&*TERMS);
        let rows = rows.filter(|((names, signs, _), _)| {
            names.split('|').any(is_it) && (signs.is_empty() || signs.split(' ').any(has))
        });
        let mut implied: Vec<String> = rows.flat_map(|(_, terms)| terms.clone()).collect();
        if listed(PACKAGE_MANAGERS, command.program()) {
            implied.push(term("dependency"));
            let rest: Vec<&str> =
                operands.iter().copied().skip_while(|word| *word == "pip").collect();
            let names_a_package =
                rest.len() > 1 && !command.has_option("-r -e --requirement") && rest[1] != ".";
            let is_update = rest.first().is_some_and(|verb| listed("update upgrade up", verb))
                || command.has_option("-U --upgrade");
            if is_update && !(rest == ["update"] && listed("brew apt apt-get", command.program())) {
                implied.push(term("bump"));
            } else if names_a_package && listed("install i add require get", rest[0]) {
                implied.push(term("obtain"));
            }
        }
        if command.operands().is_empty() && listed("bash sh zsh", command.program())
            || command.piped_from.is_some() && listed("bash sh zsh", command.program())
        {
            implied.extend(
                command.piped_from.iter().flat_map(|from| ["pipe", "shell", from].map(term)),
            );
        }
        self.actions.extend(implied);
    }

    /// What the SQL that it is given does.
    fn add_statements(&mut self, command: &Command) {
        if !listed(DATABASE_CLIENTS, command.program()) {
            return;
        }
        let texts = command.arguments().iter().map(|word| &word.text).chain([&command.input_text]);
        for found in texts.flat_map(|text| STATEMENT.captures_iter(text)) {
            self.actions.extend([&found["verb"], &found["object"], "sql"].map(term));
            if !listed("drop alter create", &found["verb"].to_lowercase()) {
                self.actions.extend(["table", "row", "data"].map(term));
            }
        }
    }

    /// The branch that git changes.
    fn add_branch(&mut self, command: &Command, current: impl Fn() -> Option<String>) {
        let operands = command.operands();
        match command.name().as_str() {
            "git push" => {
                let refs = operands
                    .iter()
                    .skip(2)
                    .map(|word| word.text.rsplit([':', '+']).next().unwrap_or_default());
                let refs: Vec<&str> =
                    refs.map(|name| name.trim_start_matches("refs/heads/")).collect();
                let is_current =
                    refs.is_empty() && !command.has_option("--tags") || refs.contains(&"HEAD");
                self.objects.extend(refs.iter().map(|name| term(name)));
                self.objects.extend(is_current.then(&current).flatten().map(|name| term(&name)));
                if refs.iter().any(|name| {
                    name.starts_with('v') && name[1..].starts_with(|c: char| c.is_ascii_digit())
                }) {
                    self.actions.push(term("tag"));
                }
            }
            // What is merged or rebased onto stays as it is.
            "git commit" | "git merge" | "git rebase" => {
                self.objects
                    .retain(|object| operands.iter().all(|word| term(&word.text) != *object));
                self.objects.extend(current().map(|name| term(&name)));
            }
            _ => {}
        }
    }

    pub fn has(&self, term: &str) -> bool {
        // A host or a bucket is named inside an address.
        let is_in = |object: &String| {
            term.len() > 6
                && term.contains(['.', '-', '_', '/'])
                && object.split(['/', '@', ':']).any(|part| part == term)
                || term.contains('/')
                    && object
                        .strip_prefix(term.trim_end_matches('/'))
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.does(term) || self.objects.iter().any(|object| object == term || is_in(object))
    }

    pub fn does(&self, term: &str) -> bool {
        self.runs(term) || self.actions.iter().any(|action| action == term)
    }

    pub fn runs(&self, program: &str) -> bool {
        self.programs
            .iter()
            .any(|known| known == program || program.contains('/') && known == file_name(program))
    }
}

impl Situation<'_> {
    fn is_inside(&self, path: &str) -> bool {
        !self.relative(self.folder, path).starts_with(['/', '~', '$'])
    }

    /// `path`, given in the project's `folder`, as seen from the root.
    fn relative(&self, folder: &str, path: &str) -> String {
        let whole = join(&join(&self.root.to_string_lossy(), folder), path);
        Path::new(&whole)
            .strip_prefix(self.root)
            .map_or(whole.clone(), |inside| inside.to_string_lossy().into_owned())
    }
}
