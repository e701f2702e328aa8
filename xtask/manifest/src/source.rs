//! Turns a file's bytes into text, and the text into a TOML document.

use crate::error::{Error, Location, shorten};
use crate::text::Source;
use lull_text::Text;
use std::fmt;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use toml::de::DeTable;

/// The largest manifest, in bytes.
pub const MAX_MANIFEST_SIZE: u64 = lull_abi::MIB;

/// A manifest's file as it was saved. The debug form leaves it out, and so shows only what it means.
#[derive(Clone)]
pub struct FileBytes(pub Vec<u8>);

impl fmt::Debug for FileBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileBytes").finish_non_exhaustive()
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    lull_text::read(path, MAX_MANIFEST_SIZE).map_err(|cause| match cause.kind() {
        ErrorKind::FileTooLarge => too_large(path),
        _ => {
            let message = format!("cannot read the manifest: {cause}");
            Error::in_file(path, message, "give the path of a TOML file that you can read")
        }
    })
}

fn too_large(path: &Path) -> Error {
    let help = "check that this is the right file; a manifest names images by their paths";
    Error::in_file(path, "the manifest is larger than 1 MiB", help)
}

impl Source {
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Arc<Self>, Error> {
        if bytes.len() as u64 > MAX_MANIFEST_SIZE {
            return Err(too_large(path));
        }
        let Text { text, is_damaged } = lull_text::decode(bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let source = Arc::new(Self { path: path.to_owned(), text });
        match source.text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
            Some(offset) => Err(Location::new(&source, offset).error(
                "the manifest is not UTF-8 text",
                "check that this is the right file, and save it as UTF-8",
            )),
            None => Ok(source),
        }
    }

    pub fn parse<'a>(self: &'a Arc<Self>) -> Result<DeTable<'a>, Error> {
        DeTable::parse(&self.text).map(|document| document.into_inner()).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let (line, _) = self.line_and_column(offset);
            let message = format!("the manifest is not valid TOML: {}", shorten(error.message()));
            Location::new(self, offset)
                .error(message, syntax_help(error.message(), self.line(line)))
        })
    }
}

fn syntax_help(message: &str, line: &str) -> &'static str {
    let value = line.split_once('=').map(|(_, value)| value.trim_start());
    if message.contains("duplicate") {
        "a key or table can be given once only; remove or rename one of the two"
    } else if line.trim_start().starts_with("```") {
        "remove the Markdown fence lines around the manifest"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains(|c: char| c.is_control() && c != '\t') {
        "remove the control character"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "replace the no-break or wide space with a plain one"
    } else if line.contains('\\') {
        "write paths with `/`; inside double quotes, `\\` starts an escape"
    } else if value.is_some_and(|value| !value.contains(['"', '\''])) {
        "put text and sizes in quotes, as in `memory = \"4 MiB\"`"
    } else {
        "a line is `[table]`, `key = value` or `# comment`, and quotes and brackets come in pairs"
    }
}
