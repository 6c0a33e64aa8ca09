//! Definitions, their doc comments, and comments that warn. One query for each language, in
//! `queries/`, drives the same code.

use std::ops::Range;
use std::sync::LazyLock;

use tree_sitter::{Node, Parser, Query, QueryCursor, StreamingIterator};

use crate::{Finding, Scanned, Shape, Sort, Symbol, pattern};

const NAMES_IN_A_SUMMARY: usize = 12;
/// Nodes around a definition that its comment stands before.
const WRAPPERS: &str = "export_statement lexical_declaration variable_declaration expression_statement \
    assignment_expression decorated_definition type_declaration const_declaration ambient_declaration";

pattern!(
    TEST_PATH = r"(?i)(?:^|[/_.-])(?:tests?|specs?|testdata|fixtures|benches|benchmarks?|__tests__|conftest)(?:[/_.-]|$)"
);
pattern!(
    WARNING = r"\b(?:SAFETY|HACK|XXX|FIXME|WARNING|IMPORTANT|CAUTION|WORKAROUND)\b|(?i:(?:^|[.:;] )(?:do not|don't|never|beware|careful)\b|\bmust not\b|\bwork ?around\b)"
);
pattern!(LEGAL = r"(?i)copyright|\blicen[cs]ed?\b|spdx|eslint|^!|coding[:=]|prettier-ignore|@ts-");
pattern!(
    END_OF_PROSE = r"^(?:```|@|:param|:raises|:return|>>>|\.\. |Args:|Arguments:|Returns:|Raises:|#+ (?:Examples?|Errors|Panics))"
);

pub struct Language {
    grammar: tree_sitter::Language,
    query: Query,
}

impl Language {
    fn new(grammar: impl Into<tree_sitter::Language>, queries: &[&str]) -> Self {
        let grammar = grammar.into();
        Self { query: Query::new(&grammar, &queries.concat()).expect("a valid query"), grammar }
    }
}

pub fn language_of(name: &str) -> Option<&'static Language> {
    const JAVASCRIPT: &str = include_str!("../queries/javascript.scm");
    const TYPESCRIPT: &str = include_str!("../queries/typescript.scm");
    macro_rules! once {
        ($grammar:expr, $($query:expr),+) => {{
            static LANGUAGE: LazyLock<Language> = LazyLock::new(|| Language::new($grammar, &[$($query),+]));
            Some(&LANGUAGE)
        }};
    }
    match name.rsplit_once('.')?.1 {
        "rs" => once!(tree_sitter_rust::LANGUAGE, include_str!("../queries/rust.scm")),
        "py" | "pyi" => once!(tree_sitter_python::LANGUAGE, include_str!("../queries/python.scm")),
        "go" => once!(tree_sitter_go::LANGUAGE, include_str!("../queries/go.scm")),
        "js" | "jsx" | "mjs" | "cjs" => once!(tree_sitter_javascript::LANGUAGE, JAVASCRIPT),
        "ts" | "mts" | "cts" => {
            once!(tree_sitter_typescript::LANGUAGE_TYPESCRIPT, JAVASCRIPT, TYPESCRIPT)
        }
        "tsx" => once!(tree_sitter_typescript::LANGUAGE_TSX, JAVASCRIPT, TYPESCRIPT),
        _ => None,
    }
}

struct Definition<'a> {
    /// "function", "class" and so on.
    what: &'a str,
    name: &'a str,
    name_end: usize,
    node: Node<'a>,
}

/// Comments on consecutive lines.
struct Comment {
    bytes: Range<usize>,
    lines: Range<usize>,
}

pub fn scan(language: &Language, path: &str, code: &str) -> Scanned {
    let mut parser = Parser::new();
    let Some(tree) =
        parser.set_language(&language.grammar).ok().and_then(|()| parser.parse(code, None))
    else {
        return Scanned { has_syntax_errors: true, ..Scanned::default() };
    };
    let (definitions, comments) = captures(language, tree.root_node(), code);
    let file = File { code, comments, is_rust: path.ends_with(".rs") };
    let mut scanned =
        Scanned { has_syntax_errors: tree.root_node().has_error(), ..Scanned::default() };
    let is_test_file = TEST_PATH.is_match(path);
    let (mut enclosing, mut top_level, mut documented) =
        (Vec::<&Definition>::new(), Vec::new(), Vec::new());
    for definition in &definitions {
        enclosing.retain(|outer| outer.node.end_byte() > definition.node.start_byte());
        let outer = enclosing.last().copied();
        enclosing.push(definition);
        if definition.what == "scope" {
            continue;
        }
        scanned
            .symbols
            .push(Symbol { name: definition.name.to_owned(), shape: file.shape(definition) });
        let comment = file.comment_above(definition.node);
        documented.extend(comment.map(|comment| comment.bytes.start));
        let doc = docstring(definition.node, code)
            .or(comment.map(|comment| &code[comment.bytes.clone()]))
            .map(prose)
            .unwrap_or_default();
        let is_test = is_test_file
            || enclosing.iter().any(|one| one.what == "module" && one.name.starts_with("test"));
        let is_local = outer.is_some_and(|outer| outer.what == "function");
        // Without a word of explanation, a member or a private helper is quicker found by grep.
        let is_minor = is_local
            || definition.name.starts_with('_')
            || definition.name == "main"
            || outer.is_some_and(|outer| outer.what != "module") && !file.is_telling(definition);
        if is_test || doc.is_empty() && is_minor {
            continue;
        }
        top_level.extend(outer.is_none().then_some(definition.name));
        let name = outer.map_or(definition.name.to_owned(), |outer| {
            format!("{}{}{}", outer.name, if file.is_rust { "::" } else { "." }, definition.name)
        });
        let text =
            format!("`{name}` {}{}{doc}", definition.what, if doc.is_empty() { "" } else { ": " });
        scanned.findings.push(Finding::new(
            Sort::Definition,
            &text,
            definition.node.start_position().row + 1,
        ));
    }
    if !is_test_file {
        let remarks = file
            .comments
            .iter()
            .filter(|comment| documented.binary_search(&comment.bytes.start).is_err());
        let opening =
            remarks.clone().take(3).find(|comment| file.opens_the_file(comment, &definitions));
        let about = docstring(tree.root_node(), code)
            .or(opening.map(|comment| &code[comment.bytes.clone()]));
        scanned.findings.splice(0..0, summary(path, about, &top_level));
        let warnings =
            remarks.filter(|comment| opening.is_none_or(|opening| opening.bytes != comment.bytes));
        scanned.findings.extend(warnings.filter_map(|comment| file.warning(comment, &definitions)));
    }
    scanned
}

fn captures<'a>(
    language: &'a Language,
    root: Node<'a>,
    code: &'a str,
) -> (Vec<Definition<'a>>, Vec<Comment>) {
    let (mut definitions, mut comments) = (Vec::new(), Vec::<Comment>::new());
    let mut cursor = QueryCursor::new();
    let mut matches = cursor.matches(&language.query, root, code.as_bytes());
    while let Some(found) = matches.next() {
        let named = found
            .captures()
            .iter()
            .map(|capture| (language.query.capture_names()[capture.index as usize], capture.node));
        let name = named.clone().find(|(label, _)| *label == "name").map(|(_, name)| name);
        let Some((what, node)) = named.into_iter().find(|(label, _)| *label != "name") else {
            continue;
        };
        if let Some(name) = name {
            definitions.push(Definition {
                what,
                name: &code[name.byte_range()],
                name_end: name.end_byte(),
                node,
            });
            continue;
        }
        let first = node.start_position().row;
        let lines = first..first + code[node.byte_range()].lines().count();
        match comments.last_mut() {
            Some(above)
                if above.lines.end == first
                    && code
                        .get(above.bytes.end..node.start_byte())
                        .is_some_and(|gap| gap.trim().is_empty()) =>
            {
                (above.bytes.end, above.lines.end) = (node.end_byte(), lines.end);
            }
            _ => comments.push(Comment { bytes: node.byte_range(), lines }),
        }
    }
    definitions.sort_by_key(|definition| definition.node.start_byte());
    (definitions, comments)
}

struct File<'a> {
    code: &'a str,
    /// In order.
    comments: Vec<Comment>,
    is_rust: bool,
}

impl File<'_> {
    /// The comment with nothing but attributes and decorators between it and `node`.
    fn comment_above(&self, node: Node) -> Option<&Comment> {
        let is_wrapper = |parent: &Node| {
            WRAPPERS.split_whitespace().any(|kind| kind == parent.kind())
                && parent.start_position().row + 8 > node.start_position().row
        };
        let start = std::iter::successors(Some(node), |node| node.parent().filter(is_wrapper))
            .last()?
            .start_byte();
        let comment = self.comments
            [..self.comments.partition_point(|comment| comment.bytes.end <= node.start_byte())]
            .last()?;
        let between = self
            .code
            .get(comment.bytes.end..start.max(comment.bytes.end))
            .filter(|gap| gap.len() < 400)?;
        let own_line = self.code[..comment.bytes.start].rsplit('\n').next()?.trim().is_empty();
        let text = &self.code[comment.bytes.clone()];
        let is_near =
            between.matches('\n').count() <= 1 || text.starts_with("/**") || between.contains("#[");
        let is_clear = between
            .lines()
            .all(|line| line.trim().is_empty() || line.trim_start().starts_with("#["));
        (own_line
            && is_near
            && is_clear
            && !text.starts_with("//!")
            && !LEGAL.is_match(text.lines().take(2).collect::<String>().as_str()))
        .then_some(comment)
    }

    /// A function whose name has several words says something even with no comment.
    fn is_telling(&self, definition: &Definition) -> bool {
        let name = definition.name;
        definition.what == "function" && (name.contains('_') || name.contains(char::is_uppercase))
    }

    fn opens_the_file(&self, comment: &Comment, definitions: &[Definition]) -> bool {
        let text = &self.code[comment.bytes.clone()];
        let is_first =
            definitions.first().is_none_or(|first| comment.bytes.end <= first.node.start_byte());
        text.starts_with("//!")
            || !self.is_rust
                && is_first
                && comment.lines.start < 8
                && !LEGAL.is_match(text.trim_start_matches('#'))
    }

    fn shape(&self, definition: &Definition) -> Shape {
        let node = definition.node;
        let function =
            node.child_by_field_name("value").or(node.child_by_field_name("right")).unwrap_or(node);
        let body = function
            .child_by_field_name("body")
            .map_or(node.end_byte(), |body| body.start_byte())
            .max(definition.name_end);
        let [signature, body] = [definition.name_end..body, body..node.end_byte()]
            .map(|range| self.without_comments(range));
        // For a constant, the value is the signature. Its shape needs a body to be known by.
        Shape::of(&signature, if body.is_empty() { &signature } else { &body })
    }

    fn without_comments(&self, range: Range<usize>) -> String {
        let first = self.comments.partition_point(|comment| comment.bytes.start < range.start);
        let (mut kept, mut from) = (String::new(), range.start);
        for comment in
            self.comments[first..].iter().take_while(|comment| comment.bytes.end <= range.end)
        {
            kept.extend(self.code.get(from..comment.bytes.start));
            from = comment.bytes.end;
        }
        kept + self.code.get(from..range.end).unwrap_or_default()
    }

    fn warning(&self, comment: &Comment, definitions: &[Definition]) -> Option<Finding> {
        let text = prose(&self.code[comment.bytes.clone()]);
        if text.len() < 25 || !WARNING.is_match(&text) || LEGAL.is_match(&text) {
            return None;
        }
        let before = &definitions
            [..definitions.partition_point(|one| one.node.start_byte() < comment.bytes.start)];
        let inside =
            before.iter().rev().take(20).find(|one| one.node.end_byte() > comment.bytes.end);
        let place = inside.map(|one| format!(" in `{}`", one.name)).unwrap_or_default();
        Some(Finding::new(
            Sort::Warning,
            &format!("Warning{place}: {text}"),
            comment.lines.start + 1,
        ))
    }
}

/// Python's: the string that a body starts with.
fn docstring<'a>(node: Node, code: &'a str) -> Option<&'a str> {
    let body = Some(node.child_by_field_name("body").unwrap_or(node))
        .filter(|body| matches!(body.kind(), "block" | "module"))?;
    let first =
        (0..8).filter_map(|at| body.named_child(at)).find(|child| child.kind() != "comment")?;
    let string = first
        .named_child(0)
        .filter(|string| first.kind() == "expression_statement" && string.kind() == "string")?;
    Some(
        &code[string
            .named_child(1)
            .filter(|content| content.kind() == "string_content")?
            .byte_range()],
    )
}

/// A comment without its markers, up to its first example or list of parameters.
fn prose(comment: &str) -> String {
    let is_hash_comment = comment.starts_with('#');
    let is_marker =
        |c: char| matches!(c, '/' | '*' | '!') || is_hash_comment && matches!(c, '#' | ':');
    let lines = comment
        .lines()
        .map(|line| line.trim().trim_end_matches("*/").trim_start_matches(is_marker).trim());
    lines
        .take_while(|line| !END_OF_PROSE.is_match(line))
        .collect::<Vec<_>>()
        .join(" ")
        .trim()
        .to_owned()
}

fn summary(path: &str, about: Option<&str>, names: &[&str]) -> Option<Finding> {
    let about = about.map(prose).unwrap_or_default();
    let mut parts = path.rsplit('/').map(|part| part.split('.').next().unwrap_or(part));
    let module = parts
        .find(|part| !matches!(*part, "mod" | "index" | "__init__" | "lib" | "src"))
        .unwrap_or("root");
    let defined = names.iter().take(NAMES_IN_A_SUMMARY).copied().collect::<Vec<_>>().join(", ");
    let text = format!(
        "`{module}` module: {about}{}{defined}",
        if defined.is_empty() { "" } else { " Defines " }
    );
    (!about.is_empty() || names.len() > 1).then(|| Finding::new(Sort::Definition, &text, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(path: &str, code: &str) -> Vec<String> {
        let findings = scan(language_of(path).unwrap(), path, code).findings;
        findings.into_iter().map(|finding| format!("{} {}", finding.line, finding.text)).collect()
    }

    #[test]
    fn rust() {
        let code = "//! Sums carts.\n\n/// A basket.\n#[derive(Debug)]\npub struct Cart { n: u8 }\nimpl Cart {\n    /// Adds up.\n    /// ```\n    /// x\n    fn total(&self) {\n        \
            // SAFETY: the pointer outlives the call.\n    }\n    fn new() {}\n}\nmod tests { fn sums_up() {} }";
        let expected = [
            "1 `cart` module: Sums carts. Defines Cart",
            "5 `Cart` struct: A basket.",
            "10 `Cart::total` function: Adds up.",
            "11 Warning in `total`: SAFETY: the pointer outlives the call.",
        ];
        assert_eq!(found("src/cart.rs", code), expected);
    }

    #[test]
    fn python_even_with_a_syntax_error() {
        let code = "\"\"\"Taxes.\"\"\"\n#: In percent.\nRATE = 19\nclass Tax:\n    @cache\n    def vat(self):\n        \"\"\"Adds VAT.\n\n        :param x: y\n        \"\"\"\ndef broken(:";
        let expected = [
            "1 `tax` module: Taxes. Defines RATE, Tax",
            "3 `RATE` constant: In percent.",
            "4 `Tax` class",
            "6 `Tax.vat` function: Adds VAT.",
        ];
        assert_eq!(
            found("tax/__init__.py", code)
                .iter()
                .map(|text| text.replace(", broken", ""))
                .take(4)
                .collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn typescript_javascript_and_go() {
        for (path, code, expected) in [
            (
                "a.ts",
                "let x;\n/** A line. */\nexport interface Item {}",
                "3 `Item` interface: A line.",
            ),
            (
                "a.tsx",
                "let x;\n// Shows it.\nexport const Row = () => <p/>;",
                "3 `Row` function: Shows it.",
            ),
            (
                "a.js",
                "let x;\n/**\n * Sends it.\n * @param x\n */\n\nres.send = function () {};",
                "7 `send` function: Sends it.",
            ),
            (
                "a.go",
                "package a\n// Pay charges.\nfunc (c *Cart) Pay() {}",
                "3 `Pay` function: Pay charges.",
            ),
        ] {
            assert_eq!(found(path, code), [expected]);
        }
    }
}
