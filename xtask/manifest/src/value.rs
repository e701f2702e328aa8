//! Typed access to a TOML document, with an error for each way that a value can be wrong.

use crate::error::{Error, Located, Location, nearest, shorten, suggest};
use crate::text::Source;
use crate::units::parse_size;
use std::path::PathBuf;
use std::sync::Arc;
use toml::de::{DeTable, DeValue};

/// The value of a key, or one item of its list.
pub(crate) struct Value<'a> {
    pub key: &'a str,
    source: &'a Arc<Source>,
    key_offset: usize,
    offset: usize,
    raw: &'a DeValue<'a>,
}

/// A table's entries, in the file's order.
pub(crate) struct Table<'a> {
    pub entries: Vec<Value<'a>>,
    title: String,
    location: Location,
}

impl<'a> Table<'a> {
    pub fn root(source: &'a Arc<Source>, document: &'a DeTable<'a>, title: &str) -> Self {
        Self::new(source, document, title.into(), Location::new(source, 0))
    }

    /// Refuses a file without `version`, or with another than `known`. A later version has other
    /// keys, so that is the first thing to complain of.
    pub fn allow_in_version(&self, known: u64, keys: &[&str]) -> Result<(), Error> {
        let title = &self.title;
        let version = self.read("version", |value| match value.integer(&known.to_string())? {
            other if other != known => Err(value.error(
                format!("{title} has version {other}, and this Lull reads version {known}"),
                format!("write `version = {known}`, or use the Lull that it was written for"),
            )),
            _ => Ok(()),
        })?;
        self.allow(&[&["version"], keys].concat())?;
        let help = format!("add `version = {known}` as its first line");
        version.ok_or_else(|| self.location.error(format!("{title} has no `version`"), help))
    }

    fn new(source: &'a Arc<Source>, raw: &'a DeTable<'a>, title: String, at: Location) -> Self {
        let mut entries: Vec<Value> = raw
            .iter()
            .map(|(key, value)| Value {
                key: key.get_ref(),
                source,
                key_offset: key.span().start,
                offset: value.span().start,
                raw: value.get_ref(),
            })
            .collect();
        entries.sort_by_key(|entry| entry.key_offset);
        Self { entries, title, location: at }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Refuses the first key that is not one of `keys`.
    pub fn allow(&self, keys: &[&str]) -> Result<(), Error> {
        let Some(unknown) = self.entries.iter().find(|entry| !keys.contains(&entry.key)) else {
            return Ok(());
        };
        let help = match nearest(unknown.key, keys) {
            None if unknown.key == "version" => "move it above the first `[table]`".into(),
            _ => suggest(unknown.key, keys),
        };
        let message = format!("unknown key `{}` in {}", shorten(unknown.key), self.title);
        Err(unknown.key_location().error(message, help))
    }

    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// Converts the value of `key`, if the table has one.
    pub fn read<T>(
        &self,
        key: &str,
        convert: impl FnOnce(&Value<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(key).map(convert).transpose()
    }

    /// Converts each item of the list at `key`. A missing list is empty.
    pub fn read_list<T>(
        &self,
        key: &str,
        example: &str,
        convert: impl Fn(&Value<'a>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let items = self.read(key, |value| value.list(example))?;
        items.unwrap_or_default().iter().map(convert).collect()
    }

    /// Gives a default the table's own place.
    pub fn default<T>(&self, value: T) -> Located<T> {
        Located { value, at: self.location.clone() }
    }
}

impl<'a> Value<'a> {
    pub fn location(&self) -> Location {
        Location::new(self.source, self.offset)
    }

    pub fn key_location(&self) -> Location {
        Location::new(self.source, self.key_offset)
    }

    pub fn error(&self, message: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.location().error(message, help)
    }

    pub fn locate<T>(&self, value: T) -> Located<T> {
        Located { value, at: self.location() }
    }

    pub fn is_table(&self) -> bool {
        self.raw.is_table()
    }

    /// `header` is what stands between the brackets that start this table.
    pub fn table(&self, header: &str) -> Result<Table<'a>, Error> {
        let Some(raw) = self.raw.as_table() else {
            let help = format!("start it with the line `[{header}]`, in single brackets");
            return Err(self.mismatch("a table", &help));
        };
        Ok(Table::new(self.source, raw, format!("`[{header}]`"), self.key_location()))
    }

    /// The tables that each start with the line `[[header]]`.
    pub fn tables(&self, header: &str) -> Result<Vec<Table<'a>>, Error> {
        let help = format!("start each with the line `[[{header}]]`, in double brackets");
        let mismatch = || self.mismatch("a list of tables", &help);
        let table = |item: &'a toml::Spanned<DeValue<'a>>| {
            let at = Location::new(self.source, item.span().start);
            let raw = item.get_ref().as_table().ok_or_else(mismatch)?;
            Ok(Table::new(self.source, raw, format!("`[[{header}]]`"), at))
        };
        self.raw.as_array().ok_or_else(mismatch)?.iter().map(table).collect()
    }

    pub fn list(&self, example: &str) -> Result<Vec<Self>, Error> {
        let Some(items) = self.raw.as_array() else {
            let example = shorten(self.raw.as_str().unwrap_or(example));
            return Err(self.mismatch("a list", &format!("write `{} = [{example:?}]`", self.key)));
        };
        let items = items.iter();
        Ok(items
            .map(|item| Self { offset: item.span().start, raw: item.get_ref(), ..*self })
            .collect())
    }

    pub fn string(&self, example: &str) -> Result<&'a str, Error> {
        let help = || format!("put it in quotes, as in \"{example}\"");
        self.raw.as_str().ok_or_else(|| self.mismatch("a string", &help()))
    }

    /// A whole number that is not negative. It may be in quotes.
    pub fn integer(&self, example: &str) -> Result<u64, Error> {
        let number = match self.raw {
            DeValue::Integer(number) => u64::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(text) => text.trim().parse().ok(),
            _ => None,
        };
        number.ok_or_else(|| {
            let key = shorten(self.key);
            let message = format!("`{key}` must be a whole number, and is {}", self.describe());
            self.error(message, format!("write `{key} = {example}`"))
        })
    }

    /// `true` or `false`. It may be in quotes.
    pub fn boolean(&self) -> Result<bool, Error> {
        let quoted = || self.raw.as_str()?.trim().to_ascii_lowercase().parse().ok();
        let help = || format!("write `{} = true`", shorten(self.key));
        let truth = self.raw.as_bool().or_else(quoted);
        truth.ok_or_else(|| self.mismatch("`true` or `false`", &help()))
    }

    /// A size or an address. `what` is "a size" or "an address".
    pub fn bytes(&self, what: &str, example: &str) -> Result<u64, Error> {
        let bytes = match self.raw {
            DeValue::String(text) => parse_size(text),
            _ => self.integer(example).ok(),
        };
        bytes.ok_or_else(|| self.mismatch(what, &format!("write it like \"{example}\"")))
    }

    /// A string, or a number or truth value as `make` spells it.
    pub fn make_value(&self) -> Result<String, Error> {
        match self.raw {
            DeValue::Boolean(on) => Ok(if *on { "y" } else { "n" }.into()),
            DeValue::Integer(_) => Ok(self.integer("2")?.to_string()),
            _ => self.string("y").map(String::from),
        }
    }

    /// One of `choices`, whatever its case. `what` says what they are.
    pub fn choice<'c>(&self, what: &str, choices: &[&'c str]) -> Result<&'c str, Error> {
        let word = self.string(choices[0])?;
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(word.trim()));
        choice.copied().ok_or_else(|| {
            self.error(format!("unknown {what} `{}`", shorten(word)), suggest(word, choices))
        })
    }

    /// The one of `all` that this names.
    pub fn variant<T: Copy>(
        &self,
        what: &str,
        all: &[T],
        name_of: fn(T) -> &'static str,
    ) -> Result<T, Error> {
        let name = self.choice(what, &all.iter().copied().map(name_of).collect::<Vec<_>>())?;
        Ok(*all.iter().find(|&&one| name_of(one) == name).expect("it is one of the choices"))
    }

    pub fn path(&self) -> Result<Located<PathBuf>, Error> {
        let text = self.string("some/path")?;
        if text.is_empty() || text.contains(char::is_control) {
            return Err(self.mismatch("a path", "give a path from the manifest's folder, with `/`"));
        }
        Ok(self.locate(self.source.resolve(text)))
    }

    pub fn mismatch(&self, wanted: &str, help: &str) -> Error {
        let key = shorten(self.key);
        self.error(format!("`{key}` needs {wanted} here, not {}", self.describe()), help)
    }

    fn describe(&self) -> String {
        match self.raw {
            DeValue::String(text) => format!("the string \"{}\"", shorten(text)),
            DeValue::Integer(number) => format!("the number {}", shorten(&number.to_string())),
            DeValue::Float(number) => format!("the number {}", shorten(number.as_str())),
            DeValue::Boolean(truth) => format!("`{truth}`"),
            DeValue::Datetime(_) => "a date".into(),
            DeValue::Array(_) => "a list".into(),
            DeValue::Table(_) => "a table".into(),
        }
    }
}
