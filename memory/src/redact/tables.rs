//! A column of secrets, in CSV, Markdown or a database's output.

use super::names::{self, Sort};
use super::{Span, line_around, shapes, span_of};

const MAX_HEADER_BYTES: usize = 400;
const MAX_CELL_BYTES: usize = 40;

fn cells(row: &str, separator: char) -> impl Iterator<Item = &str> {
    row.split(separator).map(|cell| cell.trim().trim_matches(['"', '`']))
}

/// Takes the line of `name` for a header, and gives where its table ends.
pub(super) fn find(text: &str, name: Span, found: &mut Vec<Span>) -> usize {
    let line = line_around(text, name.start, MAX_HEADER_BYTES);
    let header = &text[line.clone()];
    let Some(separator) =
        ['|', '\t', ',', ';'].into_iter().find(|sign| header.trim().contains(*sign))
    else {
        return line.end.max(name.end);
    };
    let is_title = |cell: &str| {
        cell.len() <= MAX_CELL_BYTES
            && cell.chars().all(|c| c.is_alphanumeric() || " _-*/()".contains(c))
    };
    if !cells(header, separator).all(is_title) {
        return line.end.max(name.end);
    }
    let sorts: Vec<Option<Sort>> = cells(header, separator).map(names::sort_of).collect();
    let mut end = line.end;
    let is_row =
        |row: &&str| row.contains("--") || row.matches(separator).count() + 1 == sorts.len();
    for row in text[line.end..].lines().skip(1).take_while(is_row) {
        end = span_of(text, row).end;
        let is_secret = |(cell, sort): &(&str, &Option<Sort>)| match sort {
            _ if shapes::is_placeholder(cell) => false,
            Some(Sort::Password) => {
                cell.len() >= 6
                    && !cell.contains(' ')
                    && (shapes::is_mixed(cell) || !shapes::is_reference(cell) && cell.len() >= 10)
            }
            Some(Sort::Key) => shapes::is_random(cell, 20),
            Some(_) => shapes::is_random(cell, 16) || shapes::is_password_like(cell),
            None => false,
        };
        found.extend(
            cells(row, separator)
                .map(|cell| cell.rsplit(" / ").next().unwrap_or(cell))
                .zip(&sorts)
                .filter(is_secret)
                .map(|(cell, _)| span_of(text, cell)),
        );
    }
    end.max(name.end)
}
