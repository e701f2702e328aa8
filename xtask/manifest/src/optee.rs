//! The keys of a TEE with `kind = "optee"`.

use crate::boot::KeyChoice;
use crate::error::{Error, Located, shorten};
use crate::memory::memory_size;
use crate::units::parse_milliseconds;
use crate::value::{Table, Value};
use lull_abi::MIB;
use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) const KEYS: [&str; 9] = [
    "watchdog",
    "source",
    "ta-signing-key",
    "ta-encryption-key",
    "tas",
    "early-tas",
    "clients",
    "options",
    ROLLBACK_PROTECTION,
];
const ROLLBACK_PROTECTION: &str = "rollback-protection";
/// Lets OP-TEE start a new index, whose versions the vault would never take.
const ALLOW_RESET: &str = "CFG_REE_FS_ALLOW_RESET";
/// The options whose values are lists of words.
const LISTS: [&str; 1] = ["CFG_IN_TREE_EARLY_TAS"];

const DEFAULT_PRIVATE_MEMORY: u64 = 32 * MIB;
const DEFAULT_SHARED_MEMORY: u64 = 16 * MIB;
pub(crate) const DEFAULT_WATCHDOG_MS: u32 = 5000;
const MAX_WATCHDOG_MS: u64 = 60 * 60 * 1000;

/// One OP-TEE instance's settings.
#[derive(Clone, Debug)]
pub struct Optee {
    /// The memory that it shares with Linux, in bytes.
    pub shared_memory: Located<u64>,
    /// How long it may keep one of Linux's interrupts waiting.
    pub watchdog_ms: u32,
    /// The user's `optee_os` folder, in place of Debian's source package.
    pub source: Option<Located<PathBuf>>,
    /// The key that TAs are signed with, in place of the user's own.
    pub ta_signing_key: Option<Located<KeyChoice>>,
    /// The key that encrypted TAs are read with.
    pub ta_encryption_key: Option<Located<KeyChoice>>,
    /// TAs to install: signed files, or folders to build.
    pub tas: Vec<Located<PathBuf>>,
    /// Likewise, TAs to build into the core.
    pub early_tas: Vec<Located<PathBuf>>,
    /// Folders of Linux programs to build and install.
    pub clients: Vec<Located<PathBuf>>,
    /// Variables for `make`. No name or value holds a character that `make` or a shell acts on.
    pub options: BTreeMap<String, Located<String>>,
    rollback_protection: Option<Located<bool>>,
    /// Whether the rest of the manifest allows rollback protection.
    can_guard_rollback: bool,
}

impl Optee {
    /// Whether a counter in the vault guards its secure storage. Unless the manifest says
    /// otherwise, one does wherever one can.
    pub fn guards_rollback(&self) -> bool {
        self.rollback_protection.as_ref().map_or(self.can_guard_rollback, |given| given.value)
    }

    /// Notes whether it can have rollback protection, and refuses that where it cannot be had.
    /// `no_counter` is the problem and its fix, if the system has no counter for it.
    pub(crate) fn resolve_protection(
        &mut self,
        no_counter: Option<(String, &str)>,
    ) -> Result<(), Error> {
        let resets = self.options.get(ALLOW_RESET).is_some_and(|value| **value == "y");
        let conflict = resets.then(|| (format!("does not go with {ALLOW_RESET}"), "remove one"));
        let obstacle = no_counter.or(conflict);
        self.can_guard_rollback = obstacle.is_none();
        match (obstacle, &self.rollback_protection) {
            (Some((problem, help)), Some(Located { value: true, at })) => {
                Err(at.error(format!("`{ROLLBACK_PROTECTION}` {problem}"), help))
            }
            _ => Ok(()),
        }
    }
}

/// Returns the settings and the size of the private memory.
pub(crate) fn read(name: &str, table: &Table) -> Result<(Optee, Located<u64>), Error> {
    let (private, shared) = table.read("memory", |value| memory(name, value))?.unwrap_or_default();
    let protection = table.read(ROLLBACK_PROTECTION, |value| Ok(value.locate(value.boolean()?)))?;
    let optee = Optee {
        shared_memory: shared.unwrap_or_else(|| table.default(DEFAULT_SHARED_MEMORY)),
        watchdog_ms: table.read("watchdog", watchdog)?.unwrap_or(DEFAULT_WATCHDOG_MS),
        source: table.read("source", Value::path)?,
        ta_signing_key: table.read("ta-signing-key", KeyChoice::read)?,
        ta_encryption_key: table.read("ta-encryption-key", KeyChoice::read)?,
        tas: table.read_list("tas", "my.ta", Value::path)?,
        early_tas: table.read_list("early-tas", "my.ta", Value::path)?,
        clients: table.read_list("clients", "my-client", Value::path)?,
        options: table.read("options", |value| options(name, value))?.unwrap_or_default(),
        rollback_protection: protection,
        can_guard_rollback: false,
    };
    Ok((optee, private.unwrap_or_else(|| table.default(DEFAULT_PRIVATE_MEMORY))))
}

type GivenSize = Option<Located<u64>>;

fn memory(name: &str, value: &Value) -> Result<(GivenSize, GivenSize), Error> {
    let size = |value: &Value| memory_size(name, value);
    if !value.is_table() {
        return Ok((Some(size(value)?), None));
    }
    let table = value.table(&format!("tee.{name}.memory"))?;
    table.allow(&["private", "shared"])?;
    Ok((table.read("private", size)?, table.read("shared", size)?))
}

pub(crate) fn watchdog(value: &Value) -> Result<u32, Error> {
    let time = value.string("").ok().and_then(parse_milliseconds);
    let time = time.filter(|time| (1..=MAX_WATCHDOG_MS).contains(time));
    time.map(|time| time as u32).ok_or_else(|| {
        value.mismatch("a time from 1 ms to 60 min", "give its unit, as in \"5 s\" or \"500 ms\"")
    })
}

fn options(name: &str, value: &Value) -> Result<BTreeMap<String, Located<String>>, Error> {
    value.table(&format!("tee.{name}.options"))?.entries.iter().map(option).collect()
}

fn option(entry: &Value) -> Result<(String, Located<String>), Error> {
    let name = shorten(entry.key);
    let is_name = entry.key.strip_prefix("CFG_").is_some_and(|rest| {
        !rest.is_empty() && rest.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    });
    if !is_name {
        return Err(entry.key_location().error(
            format!("`{name}` is not the name of an OP-TEE option"),
            "a name is `CFG_` and then capitals, digits and `_`, as in CFG_TEE_CORE_LOG_LEVEL",
        ));
    }
    let text = entry.make_value()?;
    // Only a list may have spaces: elsewhere they would start a new word of a command.
    let marks = if LISTS.contains(&entry.key) { "_.+-/ " } else { "_.+-/" };
    if let Some(bad) = text.chars().find(|&c| !c.is_ascii_alphanumeric() && !marks.contains(c)) {
        return Err(entry.error(
            format!("the value of `{name}` holds `{bad}`, which is not passed to `make`"),
            "use only letters, digits, `_`, `.`, `+`, `-` and `/`",
        ));
    }
    Ok((entry.key.to_owned(), entry.locate(text)))
}
