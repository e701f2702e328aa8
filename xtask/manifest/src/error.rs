//! Errors that name a place, a cause and a fix.

use crate::text::Source;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

/// The most characters of a user's word or line that a message repeats.
const LONGEST_QUOTE: usize = 100;
/// How alike two words must be, from 0 to 1, for one to be suggested for the other.
const SIMILAR: f64 = 0.75;

/// A place in a manifest.
#[derive(Clone)]
pub struct Location {
    source: Arc<Source>,
    offset: usize,
}

impl Location {
    pub(crate) fn new(source: &Arc<Source>, offset: usize) -> Self {
        Self { source: Arc::clone(source), offset }
    }

    /// An error at this place. `help` says what to do about it.
    pub fn error(&self, message: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        let (line, _) = self.source.line_and_column(self.offset);
        let excerpt = shorten(self.source.line(line).trim()).replace('\t', " ");
        let mut error = Error::new(message.as_ref(), help.as_ref());
        error.place = Some(printable(&self.to_string()));
        error.excerpt = (!excerpt.is_empty()).then(|| format!("{line} | {}", printable(&excerpt)));
        error
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.source.line_and_column(self.offset);
        write!(f, "{}:{line}:{column}", self.source.path.display())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// A value and the place that set it. A default has the place of its table.
#[derive(Clone, Debug)]
pub struct Located<T> {
    /// What the manifest says, or the default.
    pub value: T,
    /// Where an error about it points.
    pub at: Location,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Why a manifest is refused. Its text is safe to show on a terminal.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    message: String,
    help: String,
    place: Option<String>,
    excerpt: Option<String>,
}

impl Error {
    pub(crate) fn new(message: &str, help: &str) -> Self {
        Self { message: printable(message), help: printable(help), place: None, excerpt: None }
    }

    /// An error in the file as a whole.
    pub(crate) fn in_file(path: &Path, message: impl AsRef<str>, help: impl AsRef<str>) -> Self {
        let place = Some(printable(&path.display().to_string()));
        Self { place, ..Self::new(message.as_ref(), help.as_ref()) }
    }

    /// The same error, at a place in a manifest.
    pub(crate) fn at(&self, location: &Location) -> Self {
        location.error(&self.message, &self.help)
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// `file:line:column`, or the file alone if no line is at fault.
    pub fn place(&self) -> Option<&str> {
        self.place.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n--> {place}")?;
        }
        self.excerpt.iter().try_for_each(|excerpt| write!(f, "\n{excerpt}"))
    }
}

impl std::error::Error for Error {}

impl miette::Diagnostic for Error {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(&self.help))
    }
}

fn printable(text: &str) -> String {
    lull_text::Escaped::line(text.as_bytes()).to_string()
}

/// Cuts a user's text down to a length that suits a message.
pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The choice that `word` is most likely a slip for.
pub(crate) fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word = shorten(word.trim()).to_lowercase();
    let scored = choices.iter().map(|&choice| (strsim::jaro_winkler(&word, choice), choice));
    let (score, choice) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= SIMILAR).then_some(choice)
}

/// Help for a `word` that is none of `choices`.
pub(crate) fn suggest(word: &str, choices: &[&str]) -> String {
    match nearest(word, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of `{}`", choices.join("`, `")),
    }
}
