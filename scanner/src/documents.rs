//! Cuts Markdown, reStructuredText, AsciiDoc and plain text at headings and paragraphs.

use crate::{Finding, Sort, pattern};

/// Shorter paragraphs of one section are joined up to about this size.
const PASSAGE_BYTES: usize = 300;
const MIN_LETTERS: usize = 20;

pattern!(
    DOCUMENT = r"(?i)\.(?:md|mdx|markdown|rst|adoc|asciidoc|txt)$|^(?:README|CONTRIBUTING|INSTALL|HACKING)$"
);
// Lists of releases, people and legal terms answer no question about the code as it is.
pattern!(
    NOT_ABOUT_THE_CODE = r"(?i)^(?:change(?:s|log)|history|news|releases?|licen[cs]e|copying|notice|authors|contributors|code.of.conduct|requirements|constraints|cmakelists|robots|sources)\b"
);
pattern!(MARKED_HEADING = r"^(#{1,6}|={1,6}) +(.+?)[ #=]*$");
pattern!(
    NOT_PROSE = r"^\s*(?:\[[^\]]+\]: |\.\. _|\.\. [a-z-]+::\s*[a-z]*$|:[a-z-]+:(?: |$)|\|?[-:| ]+\|[-:| ]*$|\[source)"
);
pattern!(
    MARKUP = r"(?s)<!--.*?-->|\[?!\[[^\]]*\]\([^)]*\)(?:\]\([^)]*\))?|</?(?:a|p|div|img|br|span|h[1-6]|picture|source|details|summary)\b[^>]*>|\[(?P<label>[^\]]+)\]\([^)]*\)|:[a-z]+:(?P<role>`)~?"
);

pub fn is_document(name: &str) -> bool {
    DOCUMENT.is_match(name) && !NOT_ABOUT_THE_CODE.is_match(name)
}

pub fn findings(name: &str, text: &str) -> Vec<Finding> {
    let mut cutter = Cutter {
        headings: vec![(0, name.split('.').next().unwrap_or(name).to_owned())],
        ..Cutter::default()
    };
    let lines: Vec<&str> = text.lines().collect();
    let front_matter = lines
        .first()
        .filter(|line| **line == "---")
        .and_then(|_| lines.iter().skip(1).position(|line| *line == "---"));
    let (mut in_code, mut underlines) = (false, Vec::new());
    for (at, line) in lines.iter().enumerate().skip(front_matter.map_or(0, |length| length + 2)) {
        let underline = lines
            .get(at + 1)
            .and_then(|next| rule_character(next))
            .filter(|_| !line.trim().is_empty() && rule_character(line).is_none());
        let is_listing_edge = name.ends_with("doc") && *line == "----";
        if line.trim_start().starts_with("```")
            || line.starts_with("~~~") && name.ends_with("md")
            || is_listing_edge
        {
            in_code = !in_code;
        } else if in_code {
            cutter.add(line, at);
        } else if let Some(found) = MARKED_HEADING.captures(line) {
            cutter.heading(found[1].len(), &found[2]);
        } else if let Some(character) =
            underline.filter(|_| cutter.is_between_paragraphs && !name.ends_with("doc"))
        {
            // Underlined headings rank by the order in which their characters first appear.
            if !underlines.contains(&character) {
                underlines.push(character);
            }
            cutter.heading(
                underlines.iter().take_while(|known| **known != character).count() + 1,
                line,
            );
        } else if line.trim().is_empty() {
            cutter.end_paragraph();
        } else if rule_character(line).is_none() && !NOT_PROSE.is_match(line) {
            cutter.add(line, at);
        }
    }
    cutter.cut();
    cutter.findings
}

/// The character of a line such as `=====`.
fn rule_character(line: &str) -> Option<char> {
    let (line, first) = (line.trim_end(), line.chars().next()?);
    ("=-~^*+".contains(first) && line.len() >= 3 && line.chars().all(|c| c == first))
        .then_some(first)
}

struct Cutter {
    /// The open headings, each with its level.
    headings: Vec<(usize, String)>,
    passage: String,
    first_line: usize,
    is_between_paragraphs: bool,
    findings: Vec<Finding>,
}

impl Default for Cutter {
    fn default() -> Self {
        Self {
            headings: Vec::new(),
            passage: String::new(),
            first_line: 0,
            is_between_paragraphs: true,
            findings: Vec::new(),
        }
    }
}

impl Cutter {
    fn heading(&mut self, level: usize, title: &str) {
        self.cut();
        self.headings.retain(|(open, _)| (1..level).contains(open));
        self.headings.push((level, plain(title)));
        self.is_between_paragraphs = true;
    }

    fn add(&mut self, line: &str, at: usize) {
        // Lists and tables can be long and have no blank lines. Prose is not cut at line
        // ends, which move when it is wrapped anew.
        let starts_item = line.trim_start().starts_with(['-', '*', '|']);
        if starts_item && self.passage.len() >= PASSAGE_BYTES {
            self.cut();
        }
        if self.passage.is_empty() {
            self.first_line = at + 1;
        }
        self.passage.extend(line.split_whitespace().flat_map(|word| [word, " "]));
        self.is_between_paragraphs = false;
    }

    fn end_paragraph(&mut self) {
        let leads_on = self.passage.ends_with(": ");
        if self.passage.len() >= if leads_on { PASSAGE_BYTES } else { PASSAGE_BYTES / 2 } {
            self.cut();
        }
        self.is_between_paragraphs = true;
    }

    fn cut(&mut self) {
        let passage = plain(&std::mem::take(&mut self.passage));
        let titles: Vec<&str> =
            self.headings.iter().rev().take(2).rev().map(|(_, title)| title.trim()).collect();
        let mut piece = String::new();
        let mut sentences = passage.split_inclusive(". ").peekable();
        while let Some(sentence) = sentences.next() {
            piece.push_str(sentence);
            if sentences
                .peek()
                .is_none_or(|next| piece.len() + next.len() > crate::FINDING_BYTES * 7 / 8)
            {
                if piece
                    .bytes()
                    .filter(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
                    .count()
                    >= MIN_LETTERS
                {
                    self.findings.push(Finding::new(
                        Sort::Document,
                        &format!("{}: {piece}", titles.join(" › ")),
                        self.first_line,
                    ));
                }
                piece.clear();
            }
        }
    }
}

fn plain(text: &str) -> String {
    MARKUP.replace_all(text, "$label$role").replace("``", "`").replace("**", "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_gives_the_passage_with_its_headings_and_line() {
        let body = "Refunds are paid within\nfive business days.";
        for (name, text, line) in [
            (
                "a.md",
                format!("---\ntitle: x\n---\n# Shop\n[![ci](a)](b)\n## Old\n## Refunds\n{body}"),
                8,
            ),
            (
                "a.rst",
                format!("Shop\n====\n\n.. _refunds:\n\nRefunds\n-------\n\n{body}")
                    .replace('\n', "\r\n"),
                9,
            ),
            ("a.adoc", format!("= Shop\n:toc:\n\n== Refunds\n{body}"), 5),
        ] {
            let found: Vec<_> = findings(name, &text)
                .into_iter()
                .map(|finding| (finding.text, finding.line))
                .collect();
            assert_eq!(
                found,
                [("Shop › Refunds: Refunds are paid within five business days.".to_owned(), line)],
                "{name}"
            );
        }
    }

    #[test]
    fn a_comment_in_a_code_block_is_no_heading() {
        let found = findings(
            "a.md",
            "# Setup\nInstall the dependencies:\n```sh\n# quickly\nmake deps\n```",
        );
        assert_eq!(found[0].text, "Setup: Install the dependencies: # quickly make deps");
    }
}
