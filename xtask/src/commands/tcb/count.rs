//! Counts the lines that hold code, and the `unsafe` blocks.

use std::collections::BTreeSet;
use std::iter::Sum;
use std::path::Path;

use miette::Result;
use proc_macro2::{Delimiter, LexError, Span, TokenStream, TokenTree};

use crate::host::files::{self, FileContext};

/// The size of some source, without its blank lines, comments and tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// Lines that hold code.
    pub lines: usize,
    /// `unsafe { ... }` blocks.
    pub unsafe_blocks: usize,
}

impl Count {
    /// A file that is not code, such as a README that a crate includes, counts for nothing.
    pub(super) fn of_file(file: &Path) -> Result<Self> {
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => Self::of_rust(&files::read_text(file)?).cannot("parse", file),
            Some("S" | "s" | "ld") => Ok(Self::of_assembly(&files::read_text(file)?)),
            _ => Ok(Self::default()),
        }
    }

    fn of_rust(source: &str) -> Result<Self, LexError> {
        let mut seen = Seen::default();
        seen.visit(source.parse()?);
        Ok(Self { lines: seen.lines.len(), unsafe_blocks: seen.unsafe_blocks })
    }

    fn of_assembly(source: &str) -> Self {
        let (mut code, mut rest) = (String::new(), source);
        while let Some(start) = ["/*", "//"].iter().filter_map(|mark| rest.find(mark)).min() {
            code += &rest[..start];
            let end = if rest[start..].starts_with("/*") { "*/" } else { "\n" };
            let (comment, after) = rest[start..].split_once(end).unwrap_or_default();
            if end == "\n" || comment.contains('\n') {
                code.push('\n');
            }
            rest = after;
        }
        code += rest;
        let lines = code.lines().filter(|line| !line.trim().is_empty()).count();
        Self { lines, unsafe_blocks: 0 }
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |total, count| Self {
            lines: total.lines + count.lines,
            unsafe_blocks: total.unsafe_blocks + count.unsafe_blocks,
        })
    }
}

#[derive(Default)]
struct Seen {
    lines: BTreeSet<usize>,
    unsafe_blocks: usize,
}

impl Seen {
    fn visit(&mut self, stream: TokenStream) {
        let tokens = Vec::from_iter(stream);
        let mut rest = tokens.as_slice();
        while let [token, after @ ..] = rest {
            rest = match attribute(rest) {
                // The lexer has turned documentation comments into attributes.
                Some((text, after)) if text.starts_with("doc =") => after,
                Some((text, after)) if text == "cfg (test)" => after_item(after),
                _ => {
                    self.note(token, after.first());
                    after
                }
            };
        }
    }

    fn note(&mut self, token: &TokenTree, next: Option<&TokenTree>) {
        let lines = |span: Span| span.start().line..=span.end().line;
        match token {
            TokenTree::Group(group) => {
                self.lines.extend(lines(group.span_open()).chain(lines(group.span_close())));
                self.visit(group.stream());
            }
            _ => self.lines.extend(lines(token.span())),
        }
        let is_unsafe = matches!(token, TokenTree::Ident(word) if word == "unsafe");
        self.unsafe_blocks += usize::from(is_unsafe && next.is_some_and(is_block));
    }
}

/// The text of the attribute that `tokens` start with, and what follows it.
fn attribute(tokens: &[TokenTree]) -> Option<(String, &[TokenTree])> {
    let (hash, rest) = tokens.split_first()?;
    let is_inner = rest.first().is_some_and(|token| is_mark(token, '!'));
    match &rest[usize::from(is_inner)..] {
        [TokenTree::Group(group), after @ ..] if is_mark(hash, '#') => {
            Some((group.stream().to_string(), after))
        }
        _ => None,
    }
}

/// A comma ends a field or an arm. It may also end an item early, which counts too much.
fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_end = |token| is_block(token) || is_mark(token, ';') || is_mark(token, ',');
    tokens.iter().position(is_end).map_or(&[], |end| &tokens[end + 1..])
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_outside_tests_counts() {
        let source = r#"//! A module.

/// A function. unsafe {}
#[inline]
unsafe fn f() {
    // A comment.
    /* Another,
       of two lines. */
    unsafe { g("// text
        unsafe { }") }
}

#[cfg(test)]
mod tests {
    fn t() { unsafe {} }
}
#[cfg(test)]
use x::y;
const AFTER: u8 = 0;
"#;
        assert_eq!(Count::of_rust(source).unwrap(), Count { lines: 6, unsafe_blocks: 1 });
    }

    #[test]
    fn assembly_has_both_kinds_of_comment() {
        let source = "// a /* b\nnop // c\n/* d\n// e */ isb\n\nmov /* f */ x0, x1\n// g";
        assert_eq!(Count::of_assembly(source).lines, 3);
    }
}
