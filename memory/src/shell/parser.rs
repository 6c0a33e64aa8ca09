//! From a script's syntax tree to its commands.

use std::cell::RefCell;

use tree_sitter::{Node, Parser};

use super::{Command, Word, launchers};

/// Longer scripts are files being written, and parsing them would hold up a hook.
const MAX_BYTES: usize = 200_000;
const MAX_DEPTH: usize = 300;
const MAX_COMMANDS: usize = 300;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar is built in");
        parser
    });
}

pub fn commands_in(script: &str) -> Vec<Command> {
    let mut walk = Walk::default();
    walk.script(script, Place { decides_status: true, is_nested: false, depth: 0 });
    walk.commands
}

#[derive(Default)]
struct Walk {
    commands: Vec<Command>,
    folder: String,
}

#[derive(Clone, Copy)]
struct Place {
    decides_status: bool,
    is_nested: bool,
    depth: usize,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

impl Walk {
    fn script(&mut self, source: &str, place: Place) {
        let parse = |parser: &mut Parser| parser.parse(source, None);
        if let Some(tree) =
            (source.len() <= MAX_BYTES).then(|| PARSER.with_borrow_mut(parse)).flatten()
        {
            self.visit(tree.root_node(), source, place);
        }
    }

    fn visit(&mut self, node: Node, source: &str, place: Place) {
        if place.depth > MAX_DEPTH || self.commands.len() >= MAX_COMMANDS {
            return;
        }
        let place = Place { depth: place.depth + 1, ..place };
        let hidden = Place { decides_status: false, ..place };
        let parts = children(node);
        match node.kind() {
            "ERROR" | "function_definition" => {}
            "command" | "declaration_command" | "unset_command" => {
                self.command(node, source, place)
            }
            "list" => {
                let is_and = node.children(&mut node.walk()).any(|child| child.kind() == "&&");
                for part in parts {
                    self.visit(part, source, if is_and { place } else { hidden });
                }
            }
            "redirected_statement" => {
                let goes_on =
                    |part: &Node| children(*part).iter().any(|it| it.kind() == "pipeline");
                let is_piped = parts.iter().skip(1).any(goes_on);
                let mut redirected = None;
                for part in parts {
                    if part.kind().ends_with("_redirect") {
                        self.redirect(part, source, place, redirected);
                    } else {
                        let count = self.commands.len();
                        self.visit(part, source, if is_piped { hidden } else { place });
                        redirected = self.last_step().filter(|&at| at >= count);
                    }
                }
            }
            "command_substitution" | "process_substitution" => {
                let folder = self.folder.clone();
                for part in parts {
                    self.visit(part, source, Place { is_nested: true, ..hidden });
                }
                self.folder = folder;
            }
            kind @ ("program" | "pipeline" | "subshell" | "compound_statement") => {
                let (folder, count) = (self.folder.clone(), parts.len());
                for (at, part) in parts.into_iter().enumerate() {
                    let feeder = self.last_step().filter(|_| at > 0 && kind == "pipeline");
                    let first = self.commands.len();
                    self.visit(part, source, if at + 1 == count { place } else { hidden });
                    feeder.inspect(|&feeder| self.pipe(feeder, first));
                }
                if kind == "subshell" {
                    self.folder = folder;
                }
            }
            _ => parts.into_iter().for_each(|part| self.visit(part, source, hidden)),
        }
    }

    fn last_step(&self) -> Option<usize> {
        self.commands.iter().rposition(|command| !command.is_nested)
    }

    fn pipe(&mut self, from: usize, to: usize) {
        let feeder = self.commands[from].clone();
        let Some(reader) = self.commands[to..].iter_mut().find(|one| !one.is_nested) else {
            return;
        };
        reader.input_text.push_str(&feeder.input_text);
        if ["echo", "printf"].contains(&feeder.program()) {
            reader.input_text.extend(feeder.operands().iter().map(|word| word.text.as_str()));
        }
        reader.piped_from = Some(feeder.program().to_owned());
    }

    fn command(&mut self, node: Node, source: &str, place: Place) {
        let (mut variables, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        if node.kind() != "command" {
            words.extend(node.child(0).map(|keyword| word(keyword, source)));
        }
        for part in children(node) {
            match part.kind() {
                "variable_assignment" if words.is_empty() => {
                    variables.push(word(part, source).text)
                }
                kind if kind.ends_with("_redirect") => {
                    redirects.push(part);
                    continue;
                }
                _ => words.push(word(part, source)),
            }
            self.visit(part, source, place);
        }
        if words.is_empty() || node.has_error() && children(node).iter().any(Node::is_error) {
            return;
        }
        let Place { is_nested, decides_status, .. } = place;
        let folder = self.folder.clone();
        let command =
            Command { variables, words, folder, is_nested, decides_status, ..Command::default() };
        let at = self.commands.len();
        self.push(command, place);
        redirects.into_iter().for_each(|part| self.redirect(part, source, place, Some(at)));
    }

    fn push(&mut self, mut command: Command, place: Place) {
        command.programs = launchers::programs_in(&command.words);
        let assigned = command.words[..command.start()].iter().filter(|word| is_assignment(word));
        let assigned: Vec<String> = assigned.map(|word| word.text.clone()).collect();
        command.variables.extend(assigned);
        if ["cd", "pushd"].contains(&command.program()) {
            let to = command.operands().first().map_or("~", |word| &word.text);
            self.folder = super::effects::join(&self.folder, to);
        }
        let inner = launchers::script_in(&command);
        self.commands.push(command);
        if let Some(script) = inner {
            let folder = self.folder.clone();
            self.script(&script, Place { depth: place.depth + MAX_DEPTH / 5, ..place });
            self.folder = folder;
        }
    }

    /// `command` is the one that is redirected.
    fn redirect(&mut self, node: Node, source: &str, place: Place, command: Option<usize>) {
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named());
        let operator = operator.map_or("", |operator| operator.kind());
        let mut has_target = false;
        for part in children(node) {
            let target = command.and_then(|at| self.commands.get_mut(at));
            match (part.kind(), target) {
                ("file_descriptor" | "heredoc_start" | "heredoc_end", _) => {}
                (kind, _) if kind.ends_with("_redirect") => {
                    self.redirect(part, source, place, command)
                }
                ("heredoc_body", Some(target)) => target.input_text.push_str(text(part, source)),
                (_, Some(target)) if operator == "<<<" => {
                    target.input_text = word(part, source).text
                }
                (_, Some(target)) if node.kind() == "file_redirect" => {
                    let word = word(part, source);
                    match std::mem::replace(&mut has_target, true) {
                        // The grammar takes arguments after a redirection for more targets.
                        true => target.words.push(word),
                        false if operator.ends_with('&') || word.text.starts_with("/dev/") => {}
                        false if operator == "<" => target.inputs.push(word.text),
                        false => target.outputs.push(word.text),
                    }
                    self.visit(part, source, place);
                }
                _ => self.visit(part, source, place),
            }
        }
    }
}

pub(super) fn is_assignment(word: &Word) -> bool {
    word.text.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn word(node: Node, source: &str) -> Word {
    let written = text(node, source);
    let mut word = Word { written: written.to_owned(), ..Word::default() };
    match node.kind() {
        "command_name" | "concatenation" | "variable_assignment" => {
            for part in node.children(&mut node.walk()).map(|part| self::word(part, source)) {
                word.text.push_str(&part.text);
                word.is_pattern |= part.is_pattern;
            }
        }
        "word" | "raw_string" | "string" => {
            let unquoted = shlex::split(written).filter(|words| words.len() == 1);
            word.text = unquoted.map_or(written.trim_matches('"').to_owned(), |one| one.concat());
            let is_bare = |(at, _): (usize, &str)| !written[..at].ends_with('\\');
            word.is_pattern =
                node.kind() == "word" && written.match_indices(['*', '?', '[']).any(is_bare);
        }
        _ => word.text = written.to_owned(),
    }
    word
}
